"""Virtual species with a known range and a known loss, and the records that people have of them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.special import expit

from benchmarks.ranges.worlds import World, australia, globe, tropics

COUNT = 300
SHAPES = "bell", "skewed", "box", "gradual"
_WORLDS = globe, australia, globe, tropics, globe
_GEOGRAPHIES = "whole", "whole", "whole", "whole", "barrier", "split", "island"
_TEMPERATURES = "bio1", "bio5", "bio6"
_LEAST_CELLS = 40


@dataclass(frozen=True, eq=False)
class Species:
    """`records` are cells. `lost_shares` has the true loss under each of the `futures`."""

    traits: dict[str, object]
    world: World
    range: np.ndarray
    records: np.ndarray
    futures: dict[str, np.ndarray]
    lost_shares: np.ndarray
    crop: tuple[slice, slice]
    newly_suitable: list[np.ndarray]

    def gained_shares(self, reach_km: float) -> np.ndarray:
        """The true gain under each future, if the species spreads this far."""
        world = self.world
        tree, gains = KDTree(world.positions_km[self.range]), []
        for cells in self.newly_suitable:
            distances = tree.query(world.positions_km[cells], distance_upper_bound=5000)[0]
            gains.append(world.areas_km2[cells][distances <= reach_km + world.cell_km].sum())
        return np.array(gains) / world.areas_km2[self.range].sum()


def is_set_aside(number: int) -> bool:
    """A third of the species played no part in choosing the defaults."""
    return number % 3 == 2


def virtual_species(data: Path, number: int) -> Species:
    """The same species for the same number. Every shape, world and geography occurs together."""
    rng, world = np.random.default_rng([2027, number]), _WORLDS[number % 5](data)
    shape, geography = SHAPES[number % 4], _GEOGRAPHIES[number % 7]
    hidden, biased, wrong = rng.random(3) < (0.3, 0.5, 0.3)
    futures = world.pathways[rng.integers(len(world.pathways))]
    if rng.random() < 0.4:
        futures = dict([list(futures.items())[rng.integers(len(futures))]])
    while (made := _range(world, shape, geography, hidden, rng)) is None:
        pass
    niche, reached, radius_km = made
    margin = niche(world.now)
    occupied = reached & (margin >= 0)
    areas = world.areas_km2 * occupied
    later = [niche(future) for future in futures.values()]
    lost = np.array([areas[future < 0].sum() / areas.sum() for future in later])
    opened = [(future >= 0) & (margin < 0) for future in later]

    if shape == "gradual":  # occupancy fades across the edge, so some records lie outside
        chances = expit(margin * rng.uniform(4, 10)) * reached
    else:  # evenly spread, or commoner towards the optimum
        chances = np.exp(margin * rng.uniform(0, 1.5)) * occupied
    if biased:
        chances = chances * np.exp(rng.uniform(0.8, 1.6) * _field(world, radius_km / 4, rng))
    count = round(np.exp(rng.uniform(np.log(15), np.log(2000))))
    records = _draw(np.nan_to_num(chances) * world.areas_km2, count, rng)
    if wrong:
        records = np.r_[records, _draw(world.areas_km2, rng.integers(1, 3 + count // 100), rng)]

    spans = [(int(side.min()), int(side.max()) + 1) for side in np.nonzero(occupied)]
    pad = round(max(high - low for low, high in spans) * rng.uniform(0.1, 0.6)) + 2
    rows, columns = (slice(max(low - pad, 0), high + pad) for low, high in spans)
    traits = {"world": world.name, "shape": shape, "geography": geography, "records": count}
    traits |= {"hidden": hidden, "biased": biased, "wrong": wrong, "futures": len(futures)}
    return Species(traits, world, occupied, records, futures, lost, (rows, columns), opened)


def _range(world: World, shape: str, geography: str, hidden: bool, rng: np.random.Generator):
    """Try a niche. Gives its function, the ground that was reached, and the radius; or None."""
    radius_km = np.exp(rng.uniform(*np.log(world.radius_km)))
    homes = (world.islands if geography == "island" else world.land) & (world.now[0] > -6)
    origin = _draw(world.areas_km2 * homes, 1, rng)[0]
    distances = world.distances_km(origin)
    flaws = _field(world, radius_km / 10, rng) * rng.uniform(0.2, 0.5) if hidden else 0
    niche = _niche(world, origin, world.land & (distances < radius_km), shape, flaws, rng)
    suitable = niche(world.now) >= 0

    # It has crossed gaps of up to a tenth of the radius.
    gap = max(radius_km * rng.uniform(0, 0.1) / world.cell_km / 2, 0.9)
    groups = ndimage.label(ndimage.distance_transform_edt(~suitable) <= gap, np.ones((3, 3)))[0]
    linked = (groups == groups.flat[origin]) & suitable
    reached = distances * np.exp(0.15 * _field(world, radius_km / 2, rng)) < 1.5 * radius_km
    kept = world.areas_km2[linked & reached].sum() / max(world.areas_km2[linked].sum(), 1)
    if not suitable.flat[origin] or not (
        0.3 < kept < 0.8 if geography == "barrier" else kept > 0.9
    ):
        return None
    if geography == "split":
        apart = suitable & ~linked & (distances > 1.5 * radius_km) & (distances < 5 * radius_km)
        if not apart.any():
            return None
        second = _draw(world.areas_km2 * apart, 1, rng)[0]
        other = (groups == groups.flat[second]) & suitable
        near = world.distances_km(second) < 1.5 * radius_km
        if not 0.1 < other.sum() / linked.sum() < 2 or (other & near).sum() < 0.8 * other.sum():
            return None
        linked, reached = linked | other, reached | near
    # A gradual edge lies in the unsuitable ground just around the range.
    around = ndimage.distance_transform_edt(~linked) <= max(radius_km / 8 / world.cell_km, 1.5)
    reached &= linked | (around & ~suitable)
    return (niche, reached, radius_km) if (reached & suitable).sum() >= _LEAST_CELLS else None


def _niche(world: World, origin: int, local: np.ndarray, shape: str, flaws, rng):
    """A function of climate that is 1 at the optimum, 0 at the limit, and negative beyond it."""
    heat = world.variables.index(rng.choice(_TEMPERATURES))
    others = rng.permutation(np.delete(np.arange(len(world.variables)), heat))
    bands = [heat, *others[: rng.integers(1, 4)]]
    spreads = world.now[bands][:, local].std(axis=1) + 1e-3
    # Even in a flat landscape, a species tolerates a few degrees.
    spreads[0] = max(spreads[0], 2.0)
    widths = spreads * rng.uniform(0.6, 1.8, len(bands)) * np.sqrt(len(bands) / 2)
    best = world.now[bands].reshape(len(bands), -1)[:, origin]
    skews = np.exp(rng.normal(0, 0.8, len(bands))) if shape == "skewed" else np.ones(len(bands))
    open_sides = (rng.random(len(bands)) < 0.25) * rng.choice([-1, 1], len(bands))
    open_sides[0] = 0
    # A third of the niches lie at a slant, so that no variable has limits of its own.
    slant = np.eye(len(bands)) + (rng.random() < 1 / 3) * rng.normal(0, 0.4, (len(bands),) * 2)

    def margin(climate: np.ndarray) -> np.ndarray:
        steps = (np.moveaxis(climate[bands], 0, -1) - best) / widths @ slant
        steps = np.where(steps > 0, steps * skews, steps / skews) * (np.sign(steps) != open_sides)
        distance = 1.2 * np.abs(steps).max(-1) if shape == "box" else np.linalg.norm(steps, axis=-1)
        return 1 - distance**2 + flaws

    return margin


def _field(world: World, scale_km: float, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise of unit variance."""
    step = max(scale_km / world.cell_km, 1)
    knots = rng.normal(size=[int(side / step) + 4 for side in world.land.shape])
    field = ndimage.map_coordinates(knots, np.indices(world.land.shape) / step + 1, order=1)
    return field / field.std()


def _draw(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(weights.size, count, p=weights.ravel() / weights.sum())
