"""One pass over the cells: every ensemble, climate, consensus rule and threshold at once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.outputs import safe_names
from sdm_engine.base.progress import Progress
from sdm_engine.data import geodesy
from sdm_engine.maps.comparison import Similarity, overlay_classes
from sdm_engine.maps.consensus import skill_weights
from sdm_engine.maps.files import write_maps
from sdm_engine.maps.pooling import Pool
from sdm_engine.maps.range_details import Extent, shifts
from sdm_engine.projection.forecast import correlations_under, lattice_of
from sdm_engine.projection.projector import CHUNK_ROWS, SUITABILITY
from sdm_engine.raster import tags
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.stack import Stack
from sdm_engine.raster.writer import Content
from sdm_engine.scenarios.labels import Labels
from sdm_engine.study.bouts import Row
from sdm_engine.study.design import ALL, Comparison
from sdm_engine.study.ensemble import Ensemble
from sdm_engine.study.spec import Study

_OVERLAY = "overlay"
# Members' scores that a thread holds at once.
_SCORES_HELD = 2**23
_CORRELATED_CELLS = 25_000

# The numbers of some climates that are pooled.
View = tuple[int, ...]
Totals = dict[tuple[Any, ...], Any]


@dataclass(frozen=True, eq=False)
class _Plan:
    """A group of climates is scored together. The first holds the baselines."""

    comparisons: list[Comparison]
    groups: list[View]
    views: list[View]
    periods: dict[str, View]
    mapped: dict[Labels, View]

    @classmethod
    def of(cls, study: Study) -> "_Plan":
        comparisons, mapped = study.comparisons(), study.mapped()
        bases = tuple(i for i, labels in enumerate(study.climates) if not i or labels.is_hindcast)
        periods = {c.labels.period: c.after for c in comparisons if c.labels.gcm == ALL}
        futures = list(periods.values()) or [c.after for c in comparisons]
        views = [(0,), *mapped.values(), *(v for c in comparisons for v in (c.before, c.after))]
        periods = {"baseline": (0,), **periods}
        return cls(comparisons, [bases, *futures], list(dict.fromkeys(views)), periods, mapped)

    def within(self, group: View) -> list[View]:
        return [view for view in self.views if view[0] in group]


def project_all(
    study: Study,
    ensembles: Mapping[str, Ensemble],
    stack: Stack,
    names: Sequence[str],
    folder: Path,
    progress: Progress,
    threads: int,
) -> dict[str, list[Row]]:
    """Write the maps of ensembles by file name, and give rows by table.

    `stack` holds the variables in `names` under each of the study's climates in turn.
    """
    from sdm_engine.kernels.blocks import pack

    plan, grid, count = _Plan.of(study), stack.grid, len(study.climates)
    pools = _pools(plan, ensembles, stack, names, progress.part(0, 0.1), threads)
    files = {
        (stem, rule, labels): (f"{stem}_{rule}_{name}", _content(ensemble, rule, labels))
        for stem, ensemble in ensembles.items()
        for rule in (*ensemble.cuts, *[_OVERLAY] * (len(ensemble.cuts) > 1))
        for name, labels in zip(_file_names(plan), plan.mapped, strict=True)
    }
    held = max(len(e.voices) for e in ensembles.values()) * (
        len(plan.groups[0]) + max(map(len, plan.groups))
    )
    step = min(max(_SCORES_HELD // held, 256), CHUNK_ROWS)

    def work(tile: Tile, values: Singles) -> tuple[dict[str, Singles], Totals]:
        size = tile.height, tile.width
        products = {name: np.full((1, *size), np.nan, np.float32) for name, _ in files.values()}
        cells, columns = pack(values)
        areas, totals = grid.areas_km2(tile).ravel()[cells], Totals()
        lon, lat = (np.broadcast_to(axis, size).ravel()[cells] for axis in grid.lonlat(tile))
        moments = geodesy.directions(np.nan_to_num(lon), np.nan_to_num(lat)) * areas[:, None]
        for part in (slice(first, first + step) for first in range(0, len(cells), step)):
            climates, area = np.split(columns[:, part], count), areas[part]
            sums = np.array([own @ area for own in climates])
            found: Totals = {("area",): area.sum(), ("cells",): len(area), ("climate",): sums}
            for stem, ensemble in ensembles.items():
                maps = _maps(plan, ensemble, pools[stem], names, climates, progress)
                for rule, cuts in ensemble.cuts.items():
                    for item in plan.comparisons:
                        pair = maps[rule, item.before], maps[rule, item.after]
                        found[stem, rule, item] = _change(*pair, cuts, area, moments[part])
                for view in plan.views if len(ensemble.cuts) > 1 else ():
                    scores = np.stack([maps[rule, view] for rule in ensemble.cuts])
                    ranges = scores >= np.array([cuts[:1] for cuts in ensemble.cuts.values()])
                    maps[_OVERLAY, view] = ranges.sum(axis=0, dtype=np.float32)
                    if view in plan.periods.values():
                        found[stem, view] = Similarity.of(scores, ranges.astype(np.float32), area)
                for (owner, rule, labels), (name, _) in files.items():
                    if owner == stem:
                        products[name].reshape(-1)[cells[part]] = maps[rule, plan.mapped[labels]]
            _add(totals, found)
        return products, totals

    targets = {name: (folder / f"{name}.tif", content) for name, content in files.values()}
    totals: Totals = {}
    for found in write_maps(stack, targets, work, progress.part(0.1, 1), threads):
        _add(totals, found)
    if not totals:
        raise InputError("No cell has data in every climate; check that they cover the same area.")
    progress.log(f"Ranges are measured on the {totals['cells',]:,} cells that every climate has.")
    means = totals["climate",] / totals["area",]
    tables: dict[str, list[Row]] = {"results": [], "similarity": [], "picks": []}
    for stem, ensemble in ensembles.items():
        tables["results"] += _results(plan, stem, ensemble, totals, study.options.centroid)
        tables["similarity"] += _similarity(plan, stem, ensemble, totals)
        tables["picks"] += [
            ensemble.about | asdict(study.climates[view[0]]) | {"consensus": rule, "choice": text}
            for (rule, view), pool in pools[stem].items()
            for text in (pool.choices() if len(view) == 1 else ())
        ]
    tables["climates"] = [
        asdict(item.labels) | {"variable": name, "mean_change": float(change)}
        for item in plan.comparisons
        if item.labels.gcm != ALL
        for name, change in zip(names, means[item.after[0]] - means[item.before[0]], strict=True)
    ]
    return tables


def _file_names(plan: _Plan) -> list[str]:
    return safe_names(own.period if own.gcm == ALL else own.name for own in plan.mapped)


def _add(totals: Totals, more: Totals) -> None:
    for key, value in more.items():
        totals[key] = totals[key] + value if key in totals else value


def _content(ensemble: Ensemble, rule: str, labels: Labels) -> Content:
    about = {tags.SPECIES: ensemble.about["species"], tags.KIND: _OVERLAY}
    known = zip((tags.GCM, tags.EMISSIONS, tags.PERIOD), asdict(labels).values(), strict=True)
    about |= {key: text for key, text in known if text not in ("", ALL)}
    if rule == _OVERLAY:
        return Content(["rules that agree on presence"], overlay_classes(len(ensemble.cuts)), about)
    about |= {tags.KIND: SUITABILITY, tags.THRESHOLD: repr(float(ensemble.cuts[rule][0]))}
    return Content([f"{ensemble.about['species']} {SUITABILITY}"], tags=about)


def _pools(
    plan: _Plan,
    ensembles: Mapping[str, Ensemble],
    stack: Stack,
    names: Sequence[str],
    progress: Progress,
    threads: int,
) -> dict[str, dict[tuple[str, View], Pool]]:
    """Each rule, ready for each view. Members are correlated on a lattice of a large grid."""
    first = next(iter(ensembles.values()))
    lattice = np.empty((len(stack.bands), 0), np.float32)
    if any(first.pooling(rule).needs_correlations for rule in first.cuts):
        lattice = lattice_of(stack, _CORRELATED_CELLS, progress, threads)
    climates = np.split(lattice, len(lattice) // len(names))
    found: dict[str, dict[tuple[str, View], Pool]] = {stem: {} for stem in ensembles}
    for stem, ensemble in ensembles.items():
        for group in plan.groups:
            voices = [replace(v, run=f"{k}/{v.run}") for k in group for v in ensemble.voices]
            alike = None
            if any(ensemble.pooling(rule).needs_correlations for rule in ensemble.cuts):
                own, scores = [climates[k] for k in group], partial(ensemble.member_scores, names)
                alike = correlations_under(own, scores, len(ensemble.voices), progress)
            weights = np.tile(skill_weights(ensemble.skills), len(group))
            for rule in ensemble.cuts:
                whole = Pool(ensemble.pooling(rule), voices, alike, weights)
                for view in plan.within(group):
                    own_voices = np.repeat(np.isin(group, view), len(ensemble.voices))
                    found[stem][rule, view] = whole.among(np.flatnonzero(own_voices))
    return found


def _maps(
    plan: _Plan,
    ensemble: Ensemble,
    pools: Mapping[tuple[str, View], Pool],
    names: Sequence[str],
    climates: Sequence[Singles],
    progress: Progress,
) -> dict[tuple[str, View], Singles]:
    """Each consensus of some cells. A member is scored once under each climate."""
    maps: dict[tuple[str, View], Singles] = {}
    for group in plan.groups:
        progress.check()
        scores = {k: ensemble.member_scores(names, climates[k]) for k in group}
        for view in plan.within(group):
            members = np.vstack([scores[k] for k in view]) if len(view) > 1 else scores[view[0]]
            maps |= {(rule, view): pools[rule, view].combine(members) for rule in ensemble.cuts}
    return maps


def _change(
    before: Singles, after: Singles, cuts: Singles, areas: Floats, moments: Floats
) -> Floats:
    """For each cut: the km² lost, gained and kept, and the moments of the two ranges."""
    now, later = before >= cuts[:, None], after >= cuts[:, None]
    sizes = [cells @ areas for cells in (now & ~later, later & ~now, now & later)]
    centres = [
        (np.where(cells, np.maximum(scores, 0), 0) if by_score else cells) @ moments
        for by_score in (False, True)
        for cells, scores in ((now, before), (later, after))
    ]
    return np.column_stack([*sizes, *centres])


def _results(
    plan: _Plan, stem: str, ensemble: Ensemble, totals: Totals, centroid: str
) -> Iterator[Row]:
    for rule, cuts in ensemble.cuts.items():
        for item in plan.comparisons:
            sums = totals[stem, rule, item]
            for name, cut, own in zip(ensemble.decisions.thresholds, cuts, sums, strict=True):
                lost, gained, kept = own[:3].tolist()
                now, later = lost + kept, gained + kept
                plain, weighted = (
                    shifts(*(replace(Extent.nothing(), moment=m) for m in pair))
                    for pair in own[3:].reshape(2, 2, 3)
                )
                moved = plain if centroid == "area" else weighted
                yield {
                    **ensemble.about,
                    "consensus": rule,
                    "threshold": name,
                    **asdict(item.labels),
                    "cut": float(cut),
                    "current_km2": now,
                    "future_km2": later,
                    "lost_km2": lost,
                    "gained_km2": gained,
                    "rci": later / now - 1 if now else np.nan,
                    "rci_no_dispersal": kept / now - 1 if now else np.nan,
                    "north_km": moved["north_km"],
                    "east_km": moved["east_km"],
                    "shift_km": plain["weighted_shift_km"],
                    "shift_bearing": plain["weighted_shift_bearing"],
                    "weighted_shift_km": weighted["weighted_shift_km"],
                    "weighted_shift_bearing": weighted["weighted_shift_bearing"],
                    "cell_km2": float(totals["area",] / totals["cells",]),
                }


def _similarity(plan: _Plan, stem: str, ensemble: Ensemble, totals: Totals) -> Iterator[Row]:
    for period, view in plan.periods.items() if len(ensemble.cuts) > 1 else ():
        likeness = totals[stem, view]
        for (first, second), pair in zip(
            combinations(ensemble.cuts, 2), likeness.pairs(), strict=True
        ):
            own = {"period": period, "first": first, "second": second}
            yield ensemble.about | own | pair | {"incongruent_ratio": likeness.incongruent_ratio}
