"""One pass over the cells: every ensemble, climate, consensus rule and threshold at once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations, product
from pathlib import Path
from typing import Any

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.progress import Progress
from sdm_engine.data.rows import Row
from sdm_engine.maps.comparison import Similarity, overlay_classes
from sdm_engine.maps.consensus import Consensus, combine
from sdm_engine.maps.files import write_maps
from sdm_engine.maps.headline import intervals, median_change
from sdm_engine.maps.linkage import RangeRule, find_linkages
from sdm_engine.maps.range_change import Cells, RangeChange, binary, check_cover
from sdm_engine.maps.reach import Reach
from sdm_engine.projection.forecast import Period, futures_by_period, joined_stacks
from sdm_engine.projection.loss_error import LossErrors
from sdm_engine.projection.projector import MEMBERS, SUITABILITY, Projection, Projector
from sdm_engine.raster import tags
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.stack import Stack
from sdm_engine.raster.writer import Content
from sdm_engine.scenarios.labels import Labels
from sdm_engine.study.analyses.map_names import (
    ALL,
    BASELINE,
    OVERLAY,
    map_names,
    map_tags,
    species_file,
)
from sdm_engine.study.design import Climates, Comparison
from sdm_engine.study.ensemble import Ensemble
from sdm_engine.study.spec import Study
from sdm_engine.study.support import FittedRows, Support

Totals = dict[Any, Any]


@dataclass(frozen=True, eq=False)
class _Forecast:
    """One ensemble under the baselines and each period. `keys` are its rows' first columns.

    `rules` find the range, by consensus rule, comparison and threshold, unless all cells count.
    """

    study: Study
    keys: Row
    ensemble: Ensemble
    periods: dict[Climates, Period]
    errors: LossErrors
    rules: Mapping[tuple[int, Comparison, str], RangeRule]
    fitted: FittedRows

    @property
    def map_cuts(self) -> list[float]:
        """For each consensus rule, the first threshold, which its maps carry."""
        return [next(iter(cuts.values())) for cuts in self.ensemble.thresholds]

    @property
    def has_overlay(self) -> bool:
        return len(self.map_cuts) > 1 and not np.isnan(self.map_cuts[0])

    def on_tile(
        self, tile: Tile, climates: Sequence[Singles], at_cells: Sequence[Singles], cells: Cells
    ) -> tuple[dict[Climates, Singles], Totals]:
        """Give the maps (rules and any overlay, cells) of each climate and period, and totals.

        `climates` have any margin around the tile, and `at_cells` are their values at its `cells`.
        """
        maps: dict[Climates, Singles] = {}
        for group, period in self.periods.items():
            values = np.concatenate([climates[index] for index in group])
            extra = (values.shape[1] - tile.height) // 2 - period.projector.margin
            inner = slice(extra, -extra or None)
            for (_, places), bands in period.on_tile(tile, values[:, inner, inner])[0].items():
                maps[tuple(group[place] for place in places)] = cells.pick(bands)
        totals: Totals = {}
        counts, novel = self.fitted.counts(tile, cells), list(map(self.fitted.beyond, at_cells))
        for item in _measured(self.study):
            beyond = np.mean([novel[index] for index in item.after], axis=0)
            baseline = _mean_baseline([maps[index,] for index in item.before])
            for rule, cuts in enumerate(self.ensemble.thresholds):
                scores = np.stack([baseline[rule], maps[item.after][rule]])
                for name, cut in cuts.items():
                    ranges = suitable = binary(scores, cut)
                    if found := self.rules.get((rule, item, name)):
                        ranges = found.ranges(suitable, tile, cells.places)
                    totals[rule, item, name] = RangeChange.of(ranges, suitable, scores, cells)
                    totals[rule, item, name, Support] = Support.of(ranges, beyond, counts, cells)
        for group, scores in maps.items() if self.has_overlay else ():
            ranges = np.stack(list(map(binary, scores, self.map_cuts)))
            maps[group] = np.vstack([scores, ranges.sum(axis=0)])
            if group == (0,) or group in self.study.pooled.values():
                totals[group] = Similarity.of(scores, ranges, cells.areas_km2)
        return maps, totals

    def contents(self, labels: Labels) -> dict[str, Content]:
        """What each rule's map of a climate or period holds, and then any overlay."""
        species = self.keys["species"]
        common = {tags.SPECIES: species} | map_tags(labels)
        contents = {}
        for rule, cut in zip(self.study.decisions.consensus, self.map_cuts, strict=True):
            score_tags = common | {tags.KIND: SUITABILITY, tags.THRESHOLD: repr(cut)}
            if sites := Reach.among(self.study.settings).is_limited and self.ensemble.joined.sites:
                score_tags |= sites.as_tags
            contents[rule] = Content([f"{species} {SUITABILITY}"], tags=score_tags)
        if self.has_overlay:
            bands, classes = ["rules that agree on presence"], overlay_classes(len(contents))
            contents[OVERLAY] = Content(bands, classes, common | {tags.KIND: OVERLAY})
        return contents

    def results(self, totals: Totals, cell_km2: float) -> Iterator[Row]:
        members = {
            "members_kept": len(self.ensemble.all_skills),
            "members_fitted": sum(self.ensemble.n_fitted.values()),
        }
        for rule, cuts in enumerate(self.ensemble.thresholds):
            known = {name: cut for name, cut in cuts.items() if not np.isnan(cut)}
            changes = {name: self._changes(totals, rule, name) for name in known}
            for item, (name, cut) in product(self.study.comparisons, known.items()):
                labels = {"consensus": self.study.poolings[rule].method, "threshold": name}
                row = self.keys | labels | asdict(item.labels) | {"cut": cut} | changes[name][item]
                yield row | {"cell_km2": cell_km2} | members

    def _changes(self, totals: Totals, rule: int, name: str) -> dict[Comparison, Row]:
        """Each comparison's range change, under one consensus rule and threshold."""
        by_score = self.study.options.centroid == "suitability"
        cut = self.ensemble.thresholds[rule][name]
        pools = {i: p.pools[k,][rule] for g, p in self.periods.items() for k, i in enumerate(g)}
        changes: dict[Comparison, Row] = {}
        scenarios: dict[int, tuple[Row, float]] = {}
        for item in self.study.comparisons:
            if (change := totals.get((rule, item, name))) is None:
                rows, errors = zip(*(scenarios[index] for index in item.after), strict=True)
                changes[item] = median_change(rows) | intervals(rows, errors)
                continue
            if not change.areas_km2.any():
                raise InputError(
                    f"{item.labels.name} and its baseline have no cell with data in common; "
                    "check that they cover the same area."
                )
            check_cover(change, f"The scenario {item.labels.name}")
            found = self.rules.get((rule, item, name))
            row = change.row() | change.shifts(by_score)
            row |= totals[rule, item, name, Support].row(self.fitted)
            row["reach_km"], error = found.reach_km if found else np.nan, np.nan
            if item.labels.gcm != ALL:
                (before,), (after,) = item.before, item.after
                error = self.errors.between(before, after, pools[after], cut)
                scenarios[after] = row, error
            changes[item] = row | intervals([row], [error])
        return changes

    def similarity(self, totals: Totals) -> Iterator[Row]:
        groups = {replace(BASELINE, emissions=ALL): (0,), **self.study.pooled}
        for climate, group in groups.items() if self.has_overlay else ():
            rules = combinations(self.study.decisions.consensus, 2)
            when = {"emissions": climate.emissions, "period": climate.period}
            ratio = {"incongruent_ratio": totals[group].incongruent_ratio}
            for (first, second), pair in zip(rules, totals[group].pairs(), strict=True):
                yield self.keys | when | {"first": first, "second": second} | pair | ratio

    def picks(self) -> Iterator[Row]:
        for period in self.periods.values():
            for place, labels in enumerate(period.labels):
                for pool in period.pools[place,]:
                    row = self.keys | asdict(labels) | {"consensus": pool.options.method}
                    texts = replace(pool, skills=period.skills).choices()
                    yield from (row | {"choice": text} for text in texts)


def _measured(study: Study) -> list[Comparison]:
    """The comparisons that are totalled on maps. The others are medians of these."""
    return [c for c in study.comparisons if c.labels.gcm != ALL or study.options.pool_pathways]


def _mean_baseline(baselines: Sequence[Singles]) -> Singles:
    """The mean of some baselines' maps (rules, cells)."""
    return np.stack([combine(maps, Consensus()) for maps in np.stack(baselines, axis=1)])


def _range_rules(
    study: Study, ensemble: Ensemble, period: Period, baselines: Climates
) -> dict[tuple[int, Comparison, str], RangeRule]:
    """Link the baselines to the records, in a first pass over the cells near them."""
    reach, sites, projector = Reach.among(study.settings), ensemble.joined.sites, period.projector
    starts = list(dict.fromkeys(item.before for item in _measured(study)))
    if not (reach.is_limited and sites and starts):
        return {}

    def scores_of(tile: Tile, values: Singles) -> Singles:
        products = period.on_tile(tile, values)[0]
        maps = {index: products[SUITABILITY, (place,)] for place, index in enumerate(baselines)}
        return np.vstack([_mean_baseline([maps[index] for index in start]) for start in starts])

    run = projector.progress, projector.options.threads, projector.margin
    linkages = find_linkages(period.stack, sites, scores_of, *run)
    return {
        (rule, item, name): RangeRule(
            linkages[starts.index(item.before) * len(study.poolings) + rule],
            cut,
            reach.km_by(item.labels.period),
        )
        for item in _measured(study)
        for rule, cuts in enumerate(ensemble.thresholds)
        for name, cut in cuts.items()
        if linkages
    }


def project_all(
    study: Study,
    ensembles: Mapping[str, tuple[Row, Ensemble]],
    stacks: Sequence[Stack],
    surveyed: bool,
    folder: Path,
    progress: Progress,
    threads: int,
) -> dict[str, list[Row]]:
    """Write the maps of the ensembles, whose keys begin the files' names, and give rows by table.

    There is a stack for each of the study's climates. With `surveyed`, the rows are sites where
    the species was looked for.
    """
    options = Projection(bool(study.settings.get("clamp", True)), threads=threads)
    futures = [tuple(group) for group in futures_by_period(study.climates).values()]
    baselines = tuple(sorted(set(range(len(stacks))).difference(*futures)))
    forecasts, files = {}, {}
    margin, listed = 0, []
    for stem, (keys, ensemble) in ensembles.items():
        projector = Projector(ensemble.joined, [MEMBERS], options, progress.part(0, 0))
        periods = {
            group: Period(
                projector=projector,
                skills=ensemble.all_skills,
                weights=ensemble.weights,
                rules=study.poolings,
                labels=[study.climates[index] for index in group],
                stack=joined_stacks([stacks[index] for index in group]),
                groups=[tuple(map(group.index, g)) for g in study.pooled.values() if g[0] in group],
            )
            for group in (baselines, *futures)
        }
        errors = LossErrors.of(ensemble.joined, stacks, options, projector.progress)
        rules = _range_rules(study, ensemble, periods[baselines], baselines)
        fitted = FittedRows.of(ensemble, stacks[0].grid, surveyed)
        forecast = _Forecast(study, keys, ensemble, periods, errors, rules, fitted)
        forecasts[stem] = forecast
        margin = max(margin, projector.margin)
        for labels, name in zip(study.mapped, map_names(study.mapped), strict=True):
            for band, (rule, content) in enumerate(forecast.contents(labels).items()):
                files[f"{stem}_{rule}_{name}"] = stem, study.mapped[labels], band, content
                file = species_file(keys["species"], f"{stem}_{rule}_{name}.tif")
                listed.append(keys | {"consensus": rule} | asdict(labels) | {"file": file})
    stack = joined_stacks(stacks)

    def work(tile: Tile, values: Singles) -> tuple[dict[str, Singles], dict[str, Totals]]:
        inner = values[:, margin : margin + tile.height, margin : margin + tile.width]
        cells, climates = Cells.with_data(inner, stack.grid, tile), np.split(values, len(stacks))
        at_cells = np.split(cells.pick(inner), len(stacks))
        totals = {"": _climate_sums(at_cells, cells)}
        products = {name: np.full((1, inner[0].size), np.nan, np.float32) for name in files}
        for stem, forecast in forecasts.items():
            maps, totals[stem] = forecast.on_tile(tile, climates, at_cells, cells)
            for name, (owner, group, band, _) in files.items():
                if owner == stem:
                    products[name][0, cells.places] = maps[group][band]
        return products, totals

    targets = {name: (folder / f"{name}.tif", file[-1]) for name, file in files.items()}
    first, *others = write_maps(stack, targets, work, progress, threads, margin)
    totals = {
        stem: {key: sum((tile[stem][key] for tile in others), part) for key, part in parts.items()}
        for stem, parts in first.items()
    }
    area = totals[""]["area"] or np.nan
    cell_km2 = area / max(totals[""]["cells"], 1)
    return {
        "results": [r for k, f in forecasts.items() for r in f.results(totals[k], cell_km2)],
        "similarity": [row for k, f in forecasts.items() for row in f.similarity(totals[k])],
        "maps": listed,
        "picks": [row for forecast in forecasts.values() for row in forecast.picks()],
        "climates": list(_climate_rows(study, ensemble.sample.names, totals[""]["values"] / area)),
    }


def _climate_rows(study: Study, variables: Sequence[str], means: Floats) -> Iterator[Row]:
    """Each scenario's change from its baseline, from the means (climates, variables)."""
    for item in study.comparisons:
        changes = means[item.after[0]] - means[item.before[0]]
        for name, change in zip(variables, changes.tolist(), strict=True):
            if item.labels.gcm != ALL and name in study.inputs.variables:
                yield asdict(item.labels) | {"variable": name, "mean_change": change}


def _climate_sums(climates: Sequence[Singles], cells: Cells) -> Totals:
    """Sum each variable by area over the cells that every climate has."""
    shared = ~np.any([np.isnan(climate).any(axis=0) for climate in climates], axis=0)
    areas = cells.areas_km2[shared]
    sums = np.array([climate[:, shared] @ areas for climate in climates])
    return {"values": sums, "area": areas.sum(), "cells": len(areas)}
