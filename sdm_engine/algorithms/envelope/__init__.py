"""Envelope and distance methods, which describe the presences alone."""
