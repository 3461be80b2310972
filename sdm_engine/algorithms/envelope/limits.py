"""Limits on variables, taken from the presences or typed by the user."""

import re
from collections.abc import Sequence

import numpy as np

from sdm_engine.algorithms.common.algorithm import Finding, Fit
from sdm_engine.base import names
from sdm_engine.base.arrays import Floats
from sdm_engine.base.errors import FitError, InputError
from sdm_engine.data.sample import Sample
from sdm_engine.predictors.box import Box

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_LIMIT = re.compile(
    rf"(?P<name>[^<>=]+?)\s*(?:=\s*(?P<low>{_NUMBER})\s*to\s*(?P<high>{_NUMBER})"
    rf"|>=?\s*(?P<least>{_NUMBER})|<=?\s*(?P<most>{_NUMBER}))"
)


def presence_values(sample: Sample) -> Floats:
    """The presences' values (variables, presences), rounded as a raster would hold them."""
    return sample.take(sample.present).columns.astype(np.float64)


def with_typed_limits(low: Floats, high: Floats, text: str, variables: Sequence[str]) -> Box:
    """A sharp box from `low` to `high`, but for the limits that are typed in `text`."""
    low, high = low.copy(), high.copy()
    for item in names.split_list(text.replace("−", "-")):
        match = _LIMIT.fullmatch(item[:200])
        if not match:
            raise InputError(
                f"Cannot read the limit '{item}'; write it like 'x >= -5' or 'x = 600 to 2000'."
            )
        index = names.require(match["name"], variables, "the variables")
        low[index] = float(match["low"] or match["least"] or low[index])
        high[index] = float(match["high"] or match["most"] or high[index])
    for name, least, most in zip(variables, low, high, strict=True):
        if least > most:
            raise InputError(
                f"The limits of {name} run from {least:g} down to {most:g}; correct them."
            )
    return Box.sharp(low, high)


def box_fit(box: Box, sample: Sample, scale: str = "envelope (1 inside)") -> Fit:
    """The fit of an envelope, with a note if its limits together exclude many presences."""
    inside = int((box.predict(sample.take(sample.present).columns) > 0).sum())
    if not inside:
        raise FitError(
            "The envelope holds none of the presences; widen it, or use fewer variables."
        )
    note = f"The envelope holds only {inside:,} of the {sample.n_presences:,} presences."
    notes = (note,) if inside < 0.75 * sample.n_presences else ()
    return Fit(box, notes, (limits_finding(box, sample.names),), scale)


def limits_finding(box: Box, variables: Sequence[str]) -> Finding:
    fuzzy = (box.corners[:, 0] < box.corners[:, 1]).any()
    header = ("0 at", "1 from", "1 to", "0 at") if fuzzy else ("From", "To")
    corners = (box.corners if fuzzy else box.corners[:, 1:3]).tolist()
    rows = tuple((name, *row) for name, row in zip(variables, corners, strict=True))
    return Finding("Limits", ("Variable", *header), rows)
