"""How unlike the training data a climate is: MESS (Elith et al. 2010), ExDet and distance."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Singles
from sdm_engine.numerics.whitening import independent_variables, on_all_variables, whitening
from sdm_engine.predictors.ellipsoids import Ellipsoids
from sdm_engine.raster.writer import MapClass

UNSEEN_CLASS = -100.0
DETAIL_BANDS = ("MESS", "most dissimilar variable", "ExDet", "distance to the training data")
EXTRAPOLATION_CLASSES = (
    MapClass(0, "Within the training range", "#ebebeb"),
    MapClass(1, "Beyond the training range", "#d55e00"),
    MapClass(2, "A class that is new", "#cc79a7"),
)


@dataclass(frozen=True, eq=False)
class Reference:
    """The training values of each variable, in order (variables, rows)."""

    ranked: Singles
    categorical: Flags
    columns: Singles

    @classmethod
    def of(cls, columns: Singles, categorical: Flags) -> "Reference":
        return cls(np.sort(columns, axis=1), categorical, columns)

    def similarities(self, columns: Singles) -> Floats:
        """For each variable and row: 100 at the median, 0 at either end, and negative beyond.

        Beyond the range it is the distance in percent of the range. A class is 100 if it was
        seen, and -100 if not.
        """
        from sdm_engine.kernels.ranks import count_below

        out = np.empty(columns.shape)
        for index, (ranked, values) in enumerate(zip(self.ranked, columns, strict=True)):
            below = count_below(ranked, np.ascontiguousarray(values))
            if self.categorical[index]:
                seen = ranked[np.minimum(below, len(ranked) - 1)] == values
                out[index] = np.where(seen, 100, UNSEEN_CLASS)
                continue
            low, high, values = float(ranked[0]), float(ranked[-1]), values.astype(np.float64)
            beyond = np.minimum(values - low, high - values) / (high - low)
            within = 2 * np.minimum(below, len(ranked) - below) / len(ranked)
            out[index] = 100 * np.where(beyond < 0, beyond, within)
        return out

    def mess(self, columns: Singles) -> Floats:
        """The similarity of each row's least similar variable."""
        return self.similarities(columns).min(axis=0)

    @cached_property
    def _metrics(self) -> tuple[Ellipsoids, float, Ellipsoids]:
        """The training data's ellipsoid, its largest D², and the training sites in scaled units."""
        values = self.columns.astype(np.float64)
        measured = np.flatnonzero(~self.categorical)
        covariance = np.atleast_2d(np.cov(values[measured]))
        kept = independent_variables(covariance)
        axes = whitening(covariance[np.ix_(kept, kept)])
        axes = on_all_variables(axes, measured[kept].tolist(), len(values))
        ellipsoid = Ellipsoids(axes, values.mean(axis=1))
        scales = np.diag(1 / np.sqrt(np.diag(covariance)))
        scales = on_all_variables(scales, measured.tolist(), len(values))
        largest = float(ellipsoid.squared_distances(self.columns).max())
        return ellipsoid, largest, Ellipsoids(scales, ellipsoid.centre, self.columns)

    def details(self, columns: Singles) -> Floats:
        """The `DETAIL_BANDS` of each row.

        ExDet (Mesgaran et al. 2014) is negative beyond the ranges, by the summed excess; within
        them it is D² over the largest in training, so that above 1 is a new combination.
        """
        columns = np.ascontiguousarray(columns)
        similar, measured = self.similarities(columns), ~self.categorical
        exdet = distance = np.full(columns.shape[1], np.nan)
        if measured.any():
            ellipsoid, largest, sites = self._metrics
            excess = sum(np.minimum(similar[measured], 0) / 100, np.zeros(columns.shape[1]))
            exdet = np.where(excess < 0, excess, ellipsoid.squared_distances(columns) / largest)
            distance = np.sqrt(sites.squared_distances(columns)) / math.sqrt(measured.sum())
        return np.stack([similar.min(axis=0), similar.argmin(axis=0) + 1, exdet, distance])

    def extrapolation(self, columns: Singles) -> Singles:
        """The code in `EXTRAPOLATION_CLASSES` of each row: a quick test of MESS < 0."""
        codes = np.zeros(columns.shape[1], np.float32)
        for index in np.argsort(self.categorical, kind="stable"):
            ranked, values = self.ranked[index], columns[index]
            if self.categorical[index]:
                codes[~np.isin(values, np.unique(ranked))] = 2
            else:
                codes[(values < ranked[0]) | (values > ranked[-1])] = 1
        return codes
