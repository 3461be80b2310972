"""One pass over the cells: every ensemble, climate, consensus rule and threshold at once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations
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
from sdm_engine.maps.range_change import Cells, RangeChange, binary
from sdm_engine.projection.contents import climate_tags
from sdm_engine.projection.forecast import Period, futures_by_period, joined_stacks
from sdm_engine.projection.projector import MEMBERS, SUITABILITY, Projection, Projector
from sdm_engine.raster import tags
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.stack import Stack
from sdm_engine.raster.writer import Content
from sdm_engine.scenarios.labels import Labels
from sdm_engine.study.analyses.map_names import ALL, OVERLAY, map_names
from sdm_engine.study.design import Climates
from sdm_engine.study.ensemble import Ensemble
from sdm_engine.study.spec import Study

Totals = dict[Any, Any]


@dataclass(frozen=True, eq=False)
class _Forecast:
    """One ensemble under the baselines and each period. `keys` are its rows' first columns."""

    study: Study
    keys: Row
    ensemble: Ensemble
    periods: dict[Climates, Period]

    @property
    def map_cuts(self) -> list[float]:
        """For each consensus rule, the first threshold, which its maps carry."""
        return [next(iter(cuts.values())) for cuts in self.ensemble.thresholds]

    @property
    def has_overlay(self) -> bool:
        return len(self.map_cuts) > 1 and not np.isnan(self.map_cuts[0])

    def on_tile(
        self, tile: Tile, climates: Sequence[Singles], cells: Cells
    ) -> tuple[dict[Climates, Singles], Totals]:
        """Give the maps (rules and any overlay, cells) of each climate and period, and totals."""
        maps: dict[Climates, Singles] = {}
        for group, period in self.periods.items():
            values = np.concatenate([climates[index] for index in group])
            extra = (values.shape[1] - tile.height) // 2 - period.projector.margin
            inner = slice(extra, -extra or None)
            for (_, place), bands in period.on_tile(tile, values[:, inner, inner])[0].items():
                maps[group if place is None else (group[place],)] = cells.pick(bands)
        totals: Totals = {}
        for item in self.study.comparisons:
            baselines = np.stack([maps[index,] for index in item.before], axis=1)
            for rule, cuts in enumerate(self.ensemble.thresholds):
                scores = np.stack([combine(baselines[rule], Consensus()), maps[item.after][rule]])
                for name, cut in cuts.items():
                    totals[rule, item, name] = RangeChange.of(binary(scores, cut), scores, cells)
        for group, scores in maps.items() if self.has_overlay else ():
            ranges = np.stack(list(map(binary, scores, self.map_cuts)))
            maps[group] = np.vstack([scores, ranges.sum(axis=0)])
            if group in self.study.periods.values():
                totals[group] = Similarity.of(scores, ranges, cells.areas_km2)
        return maps, totals

    def contents(self, labels: Labels) -> dict[str, Content]:
        """What each rule's map of a climate or period holds, and then any overlay."""
        species = self.keys["species"]
        climate = {key: text for key, text in climate_tags(labels).items() if text != ALL}
        common = {tags.SPECIES: species} | climate
        contents = {}
        for rule, cut in zip(self.study.decisions.consensus, self.map_cuts, strict=True):
            score_tags = common | {tags.KIND: SUITABILITY, tags.THRESHOLD: repr(cut)}
            contents[rule] = Content([f"{species} {SUITABILITY}"], tags=score_tags)
        if self.has_overlay:
            bands, classes = ["rules that agree on presence"], overlay_classes(len(contents))
            contents[OVERLAY] = Content(bands, classes, common | {tags.KIND: OVERLAY})
        return contents

    def results(self, totals: Totals, cell_km2: float) -> Iterator[Row]:
        by_score = self.study.options.centroid == "suitability"
        for rule, cuts in enumerate(self.ensemble.thresholds):
            for item in self.study.comparisons:
                for name, cut in (pair for pair in cuts.items() if not np.isnan(pair[1])):
                    change = totals[rule, item, name]
                    if not change.areas_km2.any():
                        raise InputError(
                            f"{item.labels.name} and its baseline have no cell with data in "
                            "common; check that they cover the same area."
                        )
                    labels = {"consensus": self.study.poolings[rule].method, "threshold": name}
                    row = self.keys | labels | asdict(item.labels) | {"cut": cut} | change.row()
                    yield row | change.shifts(by_score) | {"cell_km2": cell_km2}

    def similarity(self, totals: Totals) -> Iterator[Row]:
        for period, group in self.study.periods.items() if self.has_overlay else ():
            rules = combinations(self.study.decisions.consensus, 2)
            ratio = {"incongruent_ratio": totals[group].incongruent_ratio}
            for (first, second), pair in zip(rules, totals[group].pairs(), strict=True):
                labels = {"period": period, "first": first, "second": second}
                yield self.keys | labels | pair | ratio

    def picks(self) -> Iterator[Row]:
        for period in self.periods.values():
            for labels, pools in zip(period.labels, period.scenario_pools, strict=True):
                for pool in pools:
                    row = self.keys | asdict(labels) | {"consensus": pool.options.method}
                    texts = replace(pool, skills=period.skills).choices()
                    yield from (row | {"choice": text} for text in texts)


def project_all(
    study: Study,
    ensembles: Mapping[str, tuple[Row, Ensemble]],
    stacks: Sequence[Stack],
    folder: Path,
    progress: Progress,
    threads: int,
) -> dict[str, list[Row]]:
    """Write the maps of the ensembles, whose keys begin the files' names, and give rows by table.

    There is a stack for each of the study's climates.
    """
    options = Projection(bool(study.settings.get("clamp", True)), threads=threads)
    futures = [tuple(group) for group in futures_by_period(study.climates).values()]
    baselines = tuple(sorted(set(range(len(stacks))).difference(*futures)))
    forecasts, files = {}, {}
    margin = 0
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
                pooled=group != baselines and study.options.pool_periods,
            )
            for group in (baselines, *futures)
        }
        forecasts[stem] = forecast = _Forecast(study, keys, ensemble, periods)
        margin = max(margin, projector.margin)
        for labels, name in zip(study.mapped, map_names(study.mapped), strict=True):
            for band, (rule, content) in enumerate(forecast.contents(labels).items()):
                files[f"{stem}_{rule}_{name}"] = stem, study.mapped[labels], band, content
    stack = joined_stacks(stacks)

    def work(tile: Tile, values: Singles) -> tuple[dict[str, Singles], dict[str, Totals]]:
        inner = values[:, margin : margin + tile.height, margin : margin + tile.width]
        cells, climates = Cells.with_data(inner, stack.grid, tile), np.split(values, len(stacks))
        totals = {"": _climate_sums(np.split(cells.pick(inner), len(stacks)), cells)}
        products = {name: np.full((1, inner[0].size), np.nan, np.float32) for name in files}
        for stem, forecast in forecasts.items():
            maps, totals[stem] = forecast.on_tile(tile, climates, cells)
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
