"""Records that the user leaves out by their place, which outlasts any sorting of the table."""

import math

import numpy as np

from sdm_engine.base.arrays import Flags
from sdm_engine.base.errors import InputError
from sdm_engine.data.geodesy import Points

BY_HAND = "left out by hand"
# Ten digits of a coordinate suffice to name it.
_TOLERANCE = 1e-9


def at_listed_places(points: Points, places: str) -> Flags:
    """Which points lie at one of the places of a text such as "-3.5 40.25; 12 47"."""
    listed = np.zeros(len(points), bool)
    for place in filter(str.strip, places.split(";")):
        x, y = _coordinates(place)
        listed |= np.isclose(points.x, x, _TOLERANCE, 0) & np.isclose(points.y, y, _TOLERANCE, 0)
    return listed


def _coordinates(place: str) -> tuple[float, float]:
    try:
        x, y = (float(part.rstrip(",").replace(",", ".")) for part in place.split())
    except ValueError:
        x = y = math.nan
    if not math.isfinite(x + y):
        raise InputError(
            f"'{place.strip()[:60]}' is not a place to leave out; write X and Y with a space "
            "between, and a semicolon between places: -3.5 40.25; 12 47."
        )
    return x, y
