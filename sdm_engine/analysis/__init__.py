"""What drives a model, and how far to trust it."""
