"""Reading, cleaning and thinning a species' records."""
