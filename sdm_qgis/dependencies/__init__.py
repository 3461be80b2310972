"""The engine's Python packages: which are missing, and installing them into the user's profile."""

from .requirements import missing

__all__ = ["missing"]
