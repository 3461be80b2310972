"""The one answer for a pathway and period: the median over climate models, and its interval."""

from collections.abc import Mapping, Sequence
from statistics import NormalDist

import numpy as np

from sdm_engine.data.rows import Row

_QUANTILES = 0.1, 0.9
_NORMAL = np.array([NormalDist().inv_cdf(share) for share in (np.arange(45) + 0.5) / 45])
_INTERVAL_COLUMNS = "lost_share_low", "lost_share_high", "rci_low", "rci_high"


def headline_of(rows: Mapping[int, Row], errors: Mapping[int, float]) -> Row:
    """The medians and intervals of a range or a zone, from its rows and errors by scenario."""
    own = list(rows.values())
    return median_change(own) | intervals(own, [errors[index] for index in rows])


def median_change(rows: Sequence[Row]) -> Row:
    """The median of each number in some scenarios' rows of range change.

    Areas follow from the median loss and index, so they still add up, and lie within the rows'.
    """
    numbers = [name for name, value in rows[0].items() if isinstance(value, float)]
    middle: Row = {name: _median([row[name] for row in rows]) for name in numbers}
    if middle["current_km2"] > 0:
        area, rci = middle["current_km2"], middle["rci"]
        lost = area * middle["lost_share"]
        middle |= {"lost_km2": lost, "kept_km2": area - lost, "future_km2": area * (1 + rci)}
        middle["gained_km2"] = max(area * rci + lost, 0.0)
    for name in (name for name in numbers if name.endswith("bearing")):
        angles = np.radians([row[name] for row in rows])
        east, north = _median(np.sin(angles).tolist()), _median(np.cos(angles).tolist())
        middle[name] = float(np.degrees(np.arctan2(east, north)) % 360)
    return middle


def intervals(rows: Sequence[Row], errors: Sequence[float]) -> Row:
    """80% intervals of the share lost and of the index, if each scenario is as likely as another.

    `errors` are the standard errors of the shares lost, on the angular scale: arcsin √share.
    The root of the share gained is taken to be as uncertain.
    """
    cases = np.array([(r["lost_share"], r["rci"], e) for r, e in zip(rows, errors, strict=True)])
    cases = cases[~np.isnan(cases).any(axis=1)]
    if not len(cases):
        return dict.fromkeys(_INTERVAL_COLUMNS, np.nan)
    lost, rci, error = cases.T[:, :, None]
    losses = np.sin(np.clip(angle_of(lost) + error * _NORMAL, 0, np.pi / 2)) ** 2
    roots = np.sqrt(np.maximum(rci + lost, 0)) + error * _NORMAL
    changes = np.maximum(roots, 0)[:, :, None] ** 2 - losses[:, None, :]
    ends = []
    for draws, middle in (losses, np.median(lost)), (changes, np.median(rci)):
        low, high = np.quantile(draws, _QUANTILES, method="hazen")
        ends += [float(min(low, middle)), float(max(high, middle))]
    return dict(zip(_INTERVAL_COLUMNS, ends, strict=True))


def angle_of(shares: np.ndarray) -> np.ndarray:
    """The scale on which the errors of shares are about alike, from 0 to π/2."""
    return np.arcsin(np.sqrt(np.clip(shares, 0, 1)))


def _median(values: Sequence[float]) -> float:
    known = [value for value in values if not np.isnan(value)]
    return float(np.median(known)) if known else np.nan
