"""Machine-learning methods: trees, networks, Maxent and GARP."""
