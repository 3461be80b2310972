"""All of a search's records, or a sample of them.

GBIF's own order goes by date and data set, so its first records are no sample. The map is cut into
boxes, which are counted, and each box gives its share.
"""

import numpy as np

from sdm_engine.base.arrays import Floats, Integers
from sdm_engine.base.progress import Progress
from sdm_engine.sources.gbif.boxes import Box
from sdm_engine.sources.gbif.search import Row, Search

# Each cut and each box costs a request.
_BOXES, _MOST_CUTS = 64, 160


def fetch_rows(
    search: Search, counts: dict[Box, int], most: int, evenly: bool, progress: Progress
) -> list[Row]:
    """At most `most` records from some counted boxes, in the order of their ids.

    A sample takes `evenly` the same number for each km², or else the same share everywhere.
    """
    quotas = counts
    if sum(counts.values()) > most:
        counts = _cut(search, counts, most, evenly)
        available = np.array(list(counts.values()))
        weights = np.array([box.area_km2 for box in counts]) if evenly else available
        quotas = dict(zip(counts, _shares(available, weights, most).tolist(), strict=True))
    rows: dict[int, Row] = {}
    done, total = 0, sum(quotas.values())
    for box, quota in quotas.items():
        if quota:
            part = progress.part(done / total, (done + quota) / total)
            shuffled = search.gbif.options.shuffle and quota < counts[box]
            # A record may come twice if GBIF's index changes between two pages.
            rows |= {int(row["gbifID"]): row for row in search.rows(box, quota, shuffled, part)}
            done += quota
    return [rows[key] for key in sorted(rows)]


def _cut(search: Search, counts: dict[Box, int], most: int, evenly: bool) -> dict[Box, int]:
    """Halve the largest or the fullest box, until the records lie in enough boxes."""
    counts = {box: count for box, count in counts.items() if count}
    for _ in range(_MOST_CUTS):
        crowded = [box for box in counts if counts[box] > most / _BOXES and box.can_be_halved]
        if not 0 < len(crowded) < _BOXES:
            break
        box = max(crowded, key=lambda box: box.area_km2 if evenly else counts[box])
        (first, second), whole = box.halves(), counts.pop(box)
        part = search.count(first)
        counts |= {half: n for half, n in ((first, part), (second, whole - part)) if n > 0}
    return counts


def _shares(available: Integers, weights: Floats, total: int) -> Integers:
    """Divide a total by weight. What a box cannot fill goes to the others."""
    shares, full = available.astype(np.float64), np.zeros(len(available), bool)
    while not full.all():
        shares[~full] = (total - available[full].sum()) * weights[~full] / weights[~full].sum()
        if not (shares > available).any():
            break
        full |= shares > available
        shares[full] = available[full]
    return np.diff(np.rint(np.r_[0, np.cumsum(shares)])).astype(np.int64)
