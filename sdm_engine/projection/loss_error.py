"""How far a forecast's share of the range lost may be from the truth, under one climate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Singles
from sdm_engine.base.progress import Progress
from sdm_engine.data import geodesy
from sdm_engine.data.sample import as_columns
from sdm_engine.maps.headline import angle_of
from sdm_engine.maps.pooling import Pool
from sdm_engine.models.model import Model
from sdm_engine.projection.forecast import joined_stacks
from sdm_engine.projection.projector import Projection
from sdm_engine.raster.stack import Stack

_MOST_POINTS = 1500
_LEAST_POINTS = 5
# Other thresholds make the range this many times smaller and larger.
_OTHER_AREA = 1.3
# The weights of the variances: among members, among thresholds, of 1 / presences, and of the
# change itself. They were fitted to virtual species, and `make ranges` scores them.
_WEIGHTS = np.array([0.6, 0.5, 0.5, 0.008])


@dataclass(frozen=True, eq=False)
class LossErrors:
    """The members' `scores` (climates, members, points) at sample points around the records."""

    scores: Singles
    n_presences: int

    @classmethod
    def of(
        cls, model: Model, stacks: Sequence[Stack], options: Projection, progress: Progress
    ) -> "LossErrors":
        """Score the points under each climate. A model with no located records has none."""
        sample, sites = model.sample, model.sites
        shape = len(stacks), len(model.members)
        if sites is None or sample.points is None:
            return cls(np.empty((*shape, 0), np.float32), 0)
        distances = geodesy.NearestSites(sites.points).distances_km(sample.points)
        near = distances <= sites.limit_km + sites.step_km
        # Background stands for the ground evenly, and forests flatter their own presences.
        others = near & ~sample.present
        rows = np.flatnonzero(others if sample.background and others.sum() > 100 else near)
        points = sample.points.take(rows[:: max(-(-len(rows) // _MOST_POINTS), 1)])
        values = as_columns(joined_stacks(stacks).at(points, progress, options.threads))
        scores = np.full((*shape, len(points)), np.nan, np.float32)
        for climate, columns in zip(scores, np.split(values, len(stacks)), strict=True):
            if (known := ~np.isnan(columns).any(axis=0)).any():
                climate[:, known] = model.member_scores(columns[:, known], options.clamp)
        return cls(scores, sample.n_presences)

    def between(self, before: int, after: int, pool: Pool, threshold: float) -> float:
        """The standard error of the share lost between two climates, as an angle; or NaN."""
        return float(np.sqrt(_WEIGHTS @ self.variances(before, after, pool, threshold)))

    def variances(self, before: int, after: int, pool: Pool, threshold: float) -> np.ndarray:
        if not self.n_presences:
            return np.full(len(_WEIGHTS), np.nan)
        pair = self.scores[[before, after]]
        now, later = pair[:, :, ~np.isnan(pair).any(axis=(0, 1))]
        if now.shape[1] < _LEAST_POINTS:
            return np.array([0, 0, 1 / self.n_presences, 1])
        pooled = pool.combine(now), pool.combine(later)
        size = max(int((pooled[0] >= np.float32(threshold)).sum()), _LEAST_POINTS)
        used = pool.weights > 0
        by_member = [_loss(*scores, size) for scores in zip(now[used], later[used], strict=True)]
        by_area = [_loss(*pooled, round(size * k)) for k in (1 / _OTHER_AREA, 1, _OTHER_AREA)]
        # An unchanged climate loses nothing for certain.
        changed = float((now != later).any())
        spreads = angle_of(np.array(by_member)).var(), angle_of(np.array(by_area)).var()
        return np.array([*spreads, changed / self.n_presences, changed])


def _loss(now: Singles, later: Singles, size: int) -> float:
    """The share of the `size` best points that falls below the worst of them."""
    cut = np.sort(now)[-min(size, len(now))]
    return float((later[now >= cut] < cut).mean())
