"""Downloading records and climate. Nothing here contacts a host until it is called."""
