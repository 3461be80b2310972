"""The engine's Python packages: which are missing, and installing them into the user's profile.

`diagnostic`, `first_kernel`, `install`, `proxy` and `second_qgis` need QGIS; the other modules also
run in a plain Python.
"""

from .requirements import missing

__all__ = ["missing"]
