"""Samples, tables and points on the globe."""
