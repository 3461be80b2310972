"""Locations as spatial statistics need them: great-circle distances, and nearest neighbours."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Integers
from sdm_engine.data.geodesy import MEAN_RADIUS_KM, Points, directions


@dataclass(frozen=True, eq=False)
class Places:
    """Positions (3, rows) in km, on a sphere or, where `radius_km` is 0, on a plane."""

    xyz: Floats
    radius_km: float

    @classmethod
    def of(cls, points: Points) -> "Places":
        """Convert points, taken as metres if they have no CRS. An unknown one is not finite."""
        with np.errstate(invalid="ignore"):
            positions = np.ascontiguousarray(points.in_space().T)
        if points.crs is None:
            return cls(positions / 1000, 0.0)
        return cls(positions * MEAN_RADIUS_KM, MEAN_RADIUS_KM)

    @classmethod
    def at(cls, lon: np.ndarray, lat: np.ndarray) -> "Places":
        units = directions(lon.astype(np.float64), lat.astype(np.float64))
        return cls(np.ascontiguousarray(units.T) * MEAN_RADIUS_KM, MEAN_RADIUS_KM)

    def __len__(self) -> int:
        return self.xyz.shape[1]

    @property
    def known(self) -> Flags:
        return np.isfinite(self.xyz).all(axis=0)

    def take(self, rows: Flags | Integers | slice | list[int]) -> "Places":
        return Places(np.ascontiguousarray(self.xyz[:, rows]), self.radius_km)

    def distances_km(self, others: "Places") -> Floats:
        """The distances (these, others). Places within a millimetre are 0 apart."""
        from sdm_engine.kernels.pairs import distances

        return distances(self.xyz, others.xyz, self.radius_km)

    def spread_out(self, most: int) -> Integers:
        """Rows at different places, each the farthest from those before it (Gonzalez 1985)."""
        chosen, gaps = [0], self.take([0]).distances_km(self)[0]
        while len(chosen) < most and gaps.max() > 0:
            # On a grid many are equally far, and rounding error must not choose among them.
            chosen.append(int((gaps >= gaps.max() * (1 - 1e-9)).argmax()))
            gaps = np.minimum(gaps, self.take(chosen[-1:]).distances_km(self)[0])
        return np.array(chosen)

    @property
    def span_km(self) -> float:
        """Close to the greatest distance between two of the places."""
        return float(self.take(self.spread_out(8)).distances_km(self).max())

    @cached_property
    def tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.xyz.T)

    def distinct(self) -> tuple["Places", Integers]:
        """Each place once, and which of them each row is at."""
        sites, where = np.unique(self.xyz, axis=1, return_inverse=True)
        return Places(np.ascontiguousarray(sites), self.radius_km), where.ravel()

    def nearest_to(self, others: "Places", count: int) -> Integers:
        """For each of the others, the nearest of these `distinct` places, leaving out its own.

        The shape is (others, count). `count` must be less than the number of these places.
        """
        from sdm_engine.kernels.pairs import SAME_PLACE_KM

        gaps, nearest = self.tree.query(others.xyz.T, count + 1)
        return np.where(gaps[:, :1] <= SAME_PLACE_KM, nearest[:, 1:], nearest[:, :-1])

    def neighbours(self, count: int) -> Integers:
        """Each row's nearest other rows (rows, count), which may be at the same place."""
        nearest = self.tree.query(self.xyz.T, count + 1)[1]
        itself = nearest == np.arange(len(self))[:, None]
        itself[~itself.any(axis=1), -1] = True
        return nearest[~itself].reshape(len(self), count)
