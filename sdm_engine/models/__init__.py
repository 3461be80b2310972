"""A fitted model, its members, its scores and its file."""
