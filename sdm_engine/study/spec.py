"""A study file, read and checked whole before any work."""

import hashlib
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

from sdm_engine.algorithms.table import DEFAULT_ENSEMBLE
from sdm_engine.base import names
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Value
from sdm_engine.base.outputs import PathLike
from sdm_engine.base.pairing import read_pairs
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.data.tables import Table
from sdm_engine.evaluation.thresholds import Thresholding
from sdm_engine.fitting.assembly import open_background_sources
from sdm_engine.fitting.options import Fitting
from sdm_engine.maps.pooling import Pooling
from sdm_engine.prepare.background.sources import BackgroundSources
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.ranges import open_occurrences
from sdm_engine.prepare.records.species import species_column, wide_columns
from sdm_engine.prepare.records.taxa import Taxa
from sdm_engine.prepare.training import Sampling
from sdm_engine.projection.forecast import futures_by_pathway, futures_by_period
from sdm_engine.raster.band import Band, single_band
from sdm_engine.raster.inputs import paths_of
from sdm_engine.raster.stack import open_bands, stack_of
from sdm_engine.scenarios.band_names import require_bands
from sdm_engine.scenarios.files import Scenario, find_climates
from sdm_engine.scenarios.labels import PRESENT, Labels, baseline_among
from sdm_engine.scenarios.matching import Matching
from sdm_engine.study.analyses.map_names import ALL, BASELINE
from sdm_engine.study.design import (
    Climates,
    Comparison,
    Decisions,
    StudyInputs,
    StudyOptions,
    folding_of,
)
from sdm_engine.study.document import parse, refuse_unknown
from sdm_engine.version import VERSION

# One pass holds every climate's files and every map open.
MOST_CLIMATES = 250
MOST_MAPS = 400

# Raised when a species gives new tables or columns, so that one without them is redone.
_TABLES_VERSION = 2
_QUIET = DEFAULT_PROGRESS.quiet()


@dataclass(frozen=True)
class Source:
    """A species' file, its name there if the file names it, and a digest of its records."""

    path: Path
    name: str
    digest: str


@dataclass(frozen=True)
class Study:
    """A checked study. `climates` start with the training one, and are empty without rasters."""

    path: Path
    sources: Mapping[str, Source]
    inputs: StudyInputs
    decisions: Decisions
    settings: Mapping[str, Value]
    climates: tuple[Labels, ...]
    shape: tuple[int, int]
    digest: str

    @property
    def species(self) -> tuple[str, ...]:
        return tuple(self.sources)

    @cached_property
    def options(self) -> StudyOptions:
        return StudyOptions.among(self.settings)

    @cached_property
    def poolings(self) -> list[Pooling]:
        return [Pooling.among({**self.settings, "method": k}) for k in self.decisions.consensus]

    @cached_property
    def thresholds(self) -> list[Thresholding]:
        return [Thresholding.among({**self.settings, "rule": k}) for k in self.decisions.thresholds]

    def background_sources(self) -> BackgroundSources:
        files, fields = self.inputs, Fields.among(self.settings)
        return open_background_sources(
            files.background, files.target_group, files.study_area, files.bias, fields
        )

    def fingerprint(self, species: str) -> str:
        """A digest of the species' records, the settings, the other inputs and the version."""
        return digest_of(self.digest, species, self.sources[species].digest)

    @cached_property
    def pooled(self) -> dict[Labels, Climates]:
        """The futures that are pooled: by period, and by pathway if several are kept apart."""
        apart = len({labels.emissions for labels in futures_by_pathway(self.climates)}) > 1
        apart = apart and not self.options.pool_pathways
        climates = [
            c if apart or c.is_hindcast else replace(c, emissions=ALL) for c in self.climates
        ]
        groups = futures_by_pathway(climates) if self.options.pool_periods else {}
        return {replace(labels, gcm=ALL): tuple(group) for labels, group in groups.items()}

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """Each future against its GCM's hindcast or the training climate, then the pooled ones."""
        futures = sorted(chain(*futures_by_period(self.climates).values()))
        compared: dict[Labels, Climates] = {self.climates[index]: (index,) for index in futures}
        return [
            Comparison(labels, tuple(baseline_among(self.climates, i) for i in group), group)
            for labels, group in (compared | self.pooled).items()
        ]

    @cached_property
    def mapped(self) -> dict[Labels, Climates]:
        """The climates and periods whose maps are written."""
        if not self.climates or self.options.maps == "none":
            return {}
        maps: dict[Labels, Climates] = {BASELINE: (0,)}
        maps |= self.pooled
        if self.options.maps == "all":
            maps |= {labels: (i,) for i, labels in enumerate(self.climates) if i}
        return maps

    def counts(self) -> dict[str, int]:
        """Estimate the work for each species. A projection is one member under one climate."""
        decisions, folding = self.decisions, folding_of(self.settings)
        levels = decisions.resolutions, decisions.predictors, decisions.collinearity
        ensembles = math.prod(map(len, levels))
        repeats = {"repeated": folding.repeats or 10, "bootstrap": folding.repeats or 100}
        splits = repeats.get(folding.design, folding.folds)
        algorithms, rules = len(decisions.algorithms or DEFAULT_ENSEMBLE), len(decisions.consensus)
        each = ensembles * Sampling.among(self.settings).draws * algorithms
        final = Fitting.among(self.settings).replicates * (self.options.members == "final")
        cells = [math.prod(-(-side // k) for side in self.shape) for k in decisions.resolutions]
        return {
            "fits": each * (splits + final),
            "projections": each * (final or splits) * len(self.climates),
            "outcomes": ensembles * rules * len(decisions.thresholds) * len(self.comparisons),
            "cells": sum(cells) // len(cells),
            "maps": ensembles * (rules + (rules > 1)) * len(self.mapped),
        }


def read_study(path: PathLike) -> Study:
    """Read a study file, and check its keys, values, files, variables and species."""
    path = Path(path).absolute()
    files, chosen, inputs, decisions, settings = parse(path)
    others = [inputs.elevation, inputs.background, inputs.target_group, inputs.study_area]
    used = paths_of(others, inputs.bias, inputs.resurvey, inputs.resurvey_predictors)
    for layer in filter(None, (inputs.elevation, inputs.bias)):
        single_band(layer)
    climates: list[Labels] = []
    shape, layout = (0, 0), []
    if bands := bands_used(inputs):
        grid = stack_of(bands, _QUIET).grid
        shape, climates, used = (grid.height, grid.width), [Labels()], used + paths_of(bands)
    matching = Matching.among(settings)
    static = matching.static_among(inputs.variables)
    by_hand = read_pairs(matching.name_pairs, inputs.variables)
    for item in scenarios_of(inputs, _QUIET):
        held, where = [band.name for band in item.bands], f"the scenario {item.labels.name}"
        require_bands(inputs.variables, item.bands, by_hand, where, static)
        climates.append(item.labels)
        layout.append((astuple(item.labels), held))
        used += paths_of(item.bands)
    stamps = stamps_of(dict.fromkeys(used))
    roles = [file and file.name for file in (*others, inputs.bias)]
    versions = VERSION, _TABLES_VERSION
    digest = digest_of(versions, decisions, sorted(settings.items()), layout, roles, stamps)
    sources = _sources(files, chosen, inputs, settings)
    study = Study(path, sources, inputs, decisions, settings, tuple(climates), shape, digest)
    maps = study.counts()["maps"] // len(decisions.resolutions)
    for count, most, what in (len(climates), MOST_CLIMATES, "climates"), (maps, MOST_MAPS, "maps"):
        if count > most:
            raise InputError(
                f"The study has {count:,} {what} for each species and grid, and the limit is "
                f"{most}; ask for fewer."
            )
    return study


def bands_used(inputs: StudyInputs) -> list[Band]:
    bands = inputs.dating.variables_of(open_bands(inputs.predictors)) if inputs.predictors else []
    return [band for band in bands if band.name in inputs.variables]


def scenarios_of(inputs: StudyInputs, progress: Progress) -> list[Scenario]:
    """The scenarios, after any present-day climate among them, which is their baseline."""
    if not inputs.scenarios:
        return []
    bands, quiet = bands_used(inputs), progress.quiet()
    found = find_climates(inputs.scenarios, inputs.variables, bands, quiet, inputs.name_pairs)
    return [Scenario(PRESENT, found.present)] * bool(found.present) + found.scenarios


def _sources(
    files: Iterable[Path],
    chosen: tuple[str, ...],
    inputs: StudyInputs,
    settings: Mapping[str, Value],
) -> dict[str, Source]:
    sources: dict[str, Source] = {}
    for file in files:
        table = open_occurrences(file)
        digests = {"": digest_of(stamps_of([file]))}
        if isinstance(table, Table):
            needed = [str(settings.get(key, "")) for key in ("holdout_field", "fold_field")]
            for column in filter(None, [*needed, *(() if inputs.predictors else inputs.variables)]):
                table.position(column)
            digests = _digests(table, Fields.among(settings), digests[""], inputs.variables)
        for name, digest in digests.items():
            if (label := name or file.stem) in sources:
                raise InputError(
                    f"{label} is in both {sources[label].path.name} and {file.name}; keep each "
                    "species in one file."
                )
            sources[label] = Source(file, name, digest)
    spelt = {names.plain(name): name for name in sources}
    chosen = tuple(n if n in sources else spelt.get(names.plain(n), n) for n in chosen)
    refuse_unknown(chosen, sources, "species")
    return {name: sources[name] for name in chosen or sources}


def _digests(table: Table, fields: Fields, whole: str, variables: Iterable[str]) -> dict[str, str]:
    """A digest by species. In a plain long table, it covers only the species' own rows."""
    column = species_column(table, fields)
    if column is None:
        wide = [table.columns[index] for index in wide_columns(table, fields)]
        return dict.fromkeys([name for name in wide if name not in variables] or [""], whole)
    taxa = Taxa.of(table, column)
    if table.geometry is not None or table.shapes is not None or len(taxa.named) < 2:
        return dict.fromkeys(taxa.named or [""], whole)
    return {
        name: digest_of(table.take(taxa.rows_of(name)[0]).frame.to_csv(index=False))
        for name in taxa.named
    }


def stamps_of(files: Iterable[PathLike]) -> list[tuple[str, int, int]]:
    """Names, sizes and times, with those of side files such as a shapefile's table."""
    sides = ".dbf", ".prj", ".hdr", ".gri"
    paths = (path for file in map(Path, files) for path in (file, *map(file.with_suffix, sides)))
    return [(p.name, p.stat().st_size, p.stat().st_mtime_ns) for p in paths if os.path.exists(p)]


def digest_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
