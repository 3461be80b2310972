"""Random surfaces that are pure functions of position, so that any tile can be computed alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from sdm_engine.base.arrays import Floats, Integers, Singles
from sdm_engine.base.seeds import generator

_LATTICE_SIZE = 211
# Not 2, so that the lattices of successive octaves never line up.
_OCTAVE_RATIO = 1.93
# Gives a spline through standard normal nodes a standard deviation of about 1.
_SPLINE_GAIN = 2.09


@dataclass(frozen=True, eq=False)
class Mesh:
    """Cell centres, in km east (width,) and south (height,) of the north-west corner."""

    east_km: Floats
    south_km: Floats
    cell_km: float


def spline(nodes: Singles, rows: Floats, columns: Floats) -> Singles:
    """A cubic B-spline (rows, columns) at rising, fractional positions. The nodes wrap around."""
    row_nodes, row_starts, row_weights = _stencil(rows)
    column_nodes, column_starts, column_weights = _stencil(columns)
    near = nodes.take(row_nodes, 0, mode="wrap").take(column_nodes, 1, mode="wrap")
    # Not matrix products: their rounding depends on the shape of the tile.
    across = near.take(column_starts, 1) * column_weights[0]
    for step in (1, 2, 3):
        across += near.take(column_starts + step, 1) * column_weights[step]
    values = across[row_starts] * row_weights[0, :, None]
    for step in (1, 2, 3):
        values += across[row_starts + step] * row_weights[step, :, None]
    return values


def _stencil(positions: Floats) -> tuple[Integers, Integers, Singles]:
    """The nodes in reach, each position's first of four among them, and the weights (4, n)."""
    whole = np.floor(positions).astype(np.int64)
    after = positions - whole
    before = 1 - after
    inner = [3 * part * part * (part - 2) + 4 for part in (after, before)]
    weights = np.array([before * before * before, *inner, after * after * after]) / 6
    nodes = np.arange(whole[0] - 1, whole[-1] + 3)
    return nodes, whole - whole[0], weights.astype(np.float32)


@dataclass(frozen=True, eq=False)
class Noise:
    """Fractal noise with features from `largest_km` down to the size of a cell.

    Each octave is `roughness` times as strong as the one before. A finer mesh adds octaves and
    leaves the others as they were, so it shows the same country in more detail.
    """

    nodes: Singles
    largest_km: float
    smallest_km: float
    roughness: float

    @classmethod
    def seeded(
        cls, seed: int, name: str, largest_km: float, smallest_km: float = 0, roughness: float = 0.6
    ) -> Self:
        shape = _LATTICE_SIZE, _LATTICE_SIZE
        nodes = generator(seed, "noise", name).standard_normal(shape, dtype=np.float32)
        return cls(nodes * _SPLINE_GAIN, largest_km, smallest_km, roughness)

    def at(self, mesh: Mesh) -> Singles:
        """Values (height, width) with a mean of 0 and a standard deviation of about 1."""
        total = np.zeros((len(mesh.south_km), len(mesh.east_km)), np.float32)
        for weight, octave in self._octaves(mesh):
            total += weight * octave
        return total * (1 - self.roughness**2) ** 0.5

    def ridges(self, mesh: Mesh) -> Singles:
        """Values (height, width) from 0 to 1, with sharp crests and smoother valleys."""
        total = np.zeros((len(mesh.south_km), len(mesh.east_km)), np.float32)
        crest = np.ones_like(total)
        for weight, octave in self._octaves(mesh):
            # Spurs grow on the crests of the octave before.
            crest = (0.5 + 0.5 * crest) / (1 + np.abs(octave)) ** 2
            total += weight * crest
        return total * (1 - self.roughness)

    def _octaves(self, mesh: Mesh) -> Iterator[tuple[float, Singles]]:
        spacing_km, weight, shift = self.largest_km, 1.0, 0.0
        smallest_km = min(max(self.smallest_km, 0.6 * mesh.cell_km), self.largest_km)
        while spacing_km >= smallest_km:
            rows, columns = mesh.south_km / spacing_km, mesh.east_km / spacing_km
            yield weight, spline(self.nodes, rows + shift, columns + 2 * shift)
            spacing_km /= _OCTAVE_RATIO
            weight *= self.roughness
            shift += 37.31
