"""How often the tests of niche overlap reject a true null, and how often a false one.

Run it with `python -m benchmarks.overlap LAYERS [PAIRS]`, on the world's climate. It prints the
figures of docs/how-to/niche-overlap.md.
"""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from pyproj import Geod
from scipy.spatial import KDTree
from scipy.special import expit

from sdm_engine import niche_overlap
from sdm_engine.analysis.niche_comparison import OverlapOptions, compare_niches
from sdm_engine.analysis.niche_space import Conditions
from sdm_engine.base.arrays import Floats
from sdm_engine.base.progress import DEFAULT_PROGRESS
from sdm_engine.data.geodesy import positions_km
from sdm_engine.raster.stack import open_bands, stack_of

# West, south, east and north.
EUROPE, AMERICA, ASIA = (-10, 36, 40, 62), (-125, 28, -65, 55), (95, 22, 145, 52)


# A region's values (rows, variables) and places (rows, axes).
Region = tuple[Floats, Floats]


def virtual_set(
    region: Region, optimum: Floats, records: int, case: str, rng: np.random.Generator
) -> Conditions:
    """Records of a niche in standardised variables, of which it ignores those that are NaN.

    It is Gaussian, or a plateau with steep sides. Clustered records come in fives, each within
    the 12 cells nearest to a visit. A cell keeps one record, as in a fit.
    """
    values, places = region
    distances = np.nan_to_num(values - optimum) / 0.6
    suitability = np.exp(-0.5 * (distances**2).sum(axis=1))
    if case == "plateau":
        suitability = expit(6 * (1.3 - np.abs(distances))).prod(axis=1)
    rows = rng.choice(len(values), records, p=suitability / suitability.sum())
    if case == "clustered":
        near = KDTree(places).query(places[rows[: records // 5]], 12)[1]
        rows = rng.permuted(near, axis=1)[:, :5]
    rows = np.unique(rows)
    weights = np.full(len(values), 1 / len(values))
    return Conditions(values[rows], values, weights, (places[rows], places))


def p_values(
    regions: list[Region], case: str, pairs: int, options: OverlapOptions, records: int = 100
) -> Iterator[dict[str, float]]:
    """Pairs of virtual species, whose niches are equal unless `shifted` or `unrelated`."""
    both = np.vstack([values for values, _ in regions])
    first, second = (((v - both.mean(axis=0)) / both.std(axis=0), places) for v, places in regions)
    for seed in range(pairs):
        rng = np.random.default_rng([seed, 1])
        used = np.where(rng.permutation(both.shape[1]) < 2, 1, np.nan)
        optimum = other = rng.choice(first[0]) * used
        if case == "unrelated":
            other = rng.choice(second[0]) * used
        elif case == "shifted":
            other = optimum + rng.choice([-0.6, 0.6], len(used))
        sets = [
            virtual_set(region, centre, records, case, rng)
            for region, centre in ((first, optimum), (second, other))
        ]
        yield compare_niches(sets, replace(options, seed=seed), DEFAULT_PROGRESS).p_values


def through_the_tool(layers: str, regions: list[Region], pairs: int) -> Iterator[float]:
    """P of equivalency for equal niches, with the regions that the tool makes from the records."""
    both = np.vstack([values for values, _ in regions])
    scaled = [((v - both.mean(axis=0)) / both.std(axis=0), places) for v, places in regions]
    for seed in range(pairs):
        rng = np.random.default_rng([seed, 2])
        optimum = rng.choice(scaled[0][0]) * np.where(rng.permutation(both.shape[1]) < 2, 1, np.nan)
        tables = []
        for region in scaled:
            places = virtual_set(region, optimum, 100, "equal", rng).places
            assert places is not None
            x, y, z = places[0].T
            latitude = np.arctan2(z, np.hypot(x, y) * (1 - Geod(ellps="WGS84").es))
            lonlat = np.degrees([np.arctan2(y, x), latitude]).round(4)
            tables.append(pd.DataFrame(lonlat.T, columns=["lon", "lat"]))
        quiet = DEFAULT_PROGRESS.quiet()
        found = niche_overlap(tables[0], tables[1], layers, repeats=39, seed=seed, progress=quiet)
        yield found.table["equivalency_p"][0]


def _rate(p_values: Iterable[float]) -> str:
    made = np.array([p for p in p_values if not np.isnan(p)])
    return f"{np.mean(made <= 0.05):.1%} of {len(made)}"


def main(layers: str, pairs: int) -> None:
    stack = stack_of(open_bands(layers))
    cells = np.arange(stack.grid.width * stack.grid.height)
    values, places = stack.at_cells(cells).astype(np.float64), stack.grid.centres(cells)

    def within(west: float, south: float, east: float, north: float) -> Region:
        inside = (west < places.x) & (places.x < east) & (south < places.y) & (places.y < north)
        inside &= ~np.isnan(values).any(axis=1)
        return values[inside], positions_km(places.take(inside))

    usual = OverlapOptions(repeats=39)
    runs = [
        ("equal", usual, 100, "equivalency"),
        ("equal", usual, 20, "equivalency"),
        ("equal", usual, 500, "equivalency"),
        ("equal", replace(usual, equivalency="pooled"), 100, "equivalency"),
        ("plateau", usual, 100, "equivalency"),
        ("clustered", usual, 100, "equivalency"),
        ("clustered", replace(usual, equivalency="pooled"), 100, "equivalency"),
        ("shifted", usual, 100, "equivalency"),
        ("unrelated", usual, 100, "similarity"),
        ("equal", usual, 100, "similarity"),
    ]
    rates = [
        _rate(through_the_tool(layers, [within(*EUROPE), within(*box)], pairs // 2))
        for box in (EUROPE, AMERICA, ASIA)
    ]
    print("equivalency, in regions made from the records", *rates, sep=" | ", flush=True)
    for case, options, records, test in runs:
        rates = []
        for box in EUROPE, AMERICA, ASIA:
            found = p_values([within(*EUROPE), within(*box)], case, pairs, options, records)
            rates.append(_rate(item[test] for item in found))
        print(test, options.equivalency, case, records, *rates, sep=" | ", flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 200)
