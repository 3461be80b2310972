"""Checking the inputs of a fit and a forecast, without fitting."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import combinations
from pathlib import Path

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.options import Value
from sdm_engine.base.outputs import PathLike
from sdm_engine.base.pairing import read_pairs
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.base.reprs import short_repr
from sdm_engine.calling.takes import takes
from sdm_engine.climate.labels import layer_labels
from sdm_engine.data.delimited import TableLike, as_table
from sdm_engine.data.sample import Sample
from sdm_engine.fitting.assembly import FitInputs, open_background_sources
from sdm_engine.fitting.options import Fitting
from sdm_engine.prepare.collinearity import correlations, varying_continuous
from sdm_engine.prepare.record_map import RecordMap
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.ranges import RangeOptions
from sdm_engine.prepare.records.species import species_column, wide_columns
from sdm_engine.prepare.records.taxa import Taxa
from sdm_engine.prepare.region.study_area import AreaLike
from sdm_engine.prepare.training import Sampling, Training
from sdm_engine.prepare.values.choice import VariableChoice
from sdm_engine.prepare.values.dating import Dating
from sdm_engine.raster.band import RASTER_SUFFIXES, LayerLike
from sdm_engine.raster.inputs import Layers
from sdm_engine.raster.stack import open_bands
from sdm_engine.scenarios.band_names import lacking_in, match_bands
from sdm_engine.scenarios.files import FoundClimates, Scenario, find_climates
from sdm_engine.scenarios.labels import PRESENT, Labels
from sdm_engine.scenarios.matching import Matching, scenario_stacks

_FEW_VALUES = 30


@dataclass(frozen=True, eq=False)
class InputSummary:
    """The `training` data of the species' `records`, and the `scenarios` that were found.

    `static` names the variables that no scenario holds, which a forecast must keep as they are.
    `baseline` names any present-day files among the scenarios, which they are compared with.
    `map` has the places of the records, kept or not, and the region.
    """

    records: int
    training: Training
    scenarios: tuple[Labels, ...]
    static: tuple[str, ...]
    cautions: tuple[str, ...]
    baseline: tuple[str, ...]
    map: RecordMap
    # Every layer's variable in words, with its unit where that is known.
    labels: dict[str, str]

    __repr__ = short_repr

    def correlated(self, limit: float = 0.7) -> list[tuple[str, str, float]]:
        """The pairs of variables that are more strongly correlated than this, strongest first."""
        sample = self.training.sample
        places = varying_continuous(sample)
        if len(places) < 2:
            return []
        matrix = correlations(sample.columns[places].T.astype(float))
        pairs = [
            (sample.names[places[i]], sample.names[places[j]], float(matrix[i, j]))
            for i, j in combinations(range(len(places)), 2)
            if abs(matrix[i, j]) > limit
        ]
        return sorted(pairs, key=lambda pair: -abs(pair[2]))


@takes(Fields)
def species_in(occurrences: TableLike, **settings: Value) -> dict[str, int]:
    """Count each species' rows in a long table, or its presences in a wide one."""
    table, fields = as_table(occurrences, "the occurrences"), Fields.among(settings)
    column = species_column(table, fields)
    if column is None:
        wide = wide_columns(table, fields)
        return {table.columns[i]: int((table.parsed(i)[0] > 0).sum()) for i in wide}
    taxa = Taxa.of(table, column)
    counts = dict(zip(taxa.species, np.bincount(taxa.of_rows).tolist(), strict=True))
    return {name: counts[name] for name in taxa.named}


def layers_in(folder: PathLike) -> list[str]:
    """The raster files of a folder. Its subfolders often hold futures, so they are left out."""
    try:
        paths = [p for p in Path(folder).iterdir() if p.is_file() and not p.name.startswith(".")]
    except OSError as error:
        raise InputError(f"Cannot read the folder {folder}; check the path.") from error
    rasters = [str(path) for path in paths if path.name.lower().endswith(RASTER_SUFFIXES)]
    if not rasters:
        raise InputError(f"{folder} holds no raster file; choose the folder that the files are in.")
    return sorted(rasters, key=names.natural_order)


@takes(Fields, Sampling, Fitting, RangeOptions, Dating, Matching, VariableChoice)
def inspect_inputs(
    occurrences: TableLike,
    predictors: Layers,
    *,
    background: TableLike | None = None,
    target_group: TableLike | None = None,
    study_area: AreaLike | None = None,
    bias: LayerLike | None = None,
    scenarios: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> InputSummary:
    """Assemble the sample as `fit` does and line the scenarios up with it, with the same errors."""
    cautions: list[str] = []
    progress = replace(progress, warn=cautions.append)
    table, bands = as_table(occurrences, "the occurrences"), open_bands(predictors)
    fields = Fields.among(settings)
    sources = open_background_sources(background, target_group, study_area, bias, fields)
    inputs = FitInputs.read(table, bands, (), sources, settings, progress)
    training = inputs.assemble(settings, None, progress)
    cautions += [*training.cautions, *_sample_cautions(training.sample, target_group is not None)]
    variables, matching = training.sample.names, Matching.among(settings)
    found = FoundClimates([], ())
    if scenarios:
        found = find_climates([scenarios], variables, bands, progress, matching.name_pairs)
    futures = found.scenarios
    static = _static_variables(training.sample, futures, matching) if futures else ()
    checked = [Scenario(PRESENT, found.present)] * bool(found.present) + futures
    scenario_stacks(training, checked, bands, replace(matching, static=",".join(static)), progress)
    # Range polygons stand for the cells that they cover.
    mapped = table if inputs.records.are_points else inputs.records.table
    return InputSummary(
        records=len(inputs.records.table) + sum(item.count for item in inputs.records.dropped),
        training=training,
        scenarios=tuple(item.labels for item in futures),
        static=static,
        cautions=tuple(dict.fromkeys(cautions)),
        baseline=tuple(dict.fromkeys(band.layer.path for band in found.present)),
        map=RecordMap.of(mapped, fields, training, sources.area, progress),
        labels=layer_labels(bands, training.sample, progress.quiet()),
    )


def _sample_cautions(sample: Sample, from_target_group: bool) -> Iterator[str]:
    if from_target_group and len(sample) < 3 * sample.n_presences:
        yield (
            "The records that were collected in the same way add few sites to the species' own, "
            "so they say little of where people looked; give those of many species, or none."
        )
    for variable, values in zip(sample.variables, sample.values.T, strict=True):
        distinct = np.unique(values)
        few = 2 < len(distinct) <= min(_FEW_VALUES, len(values) / 10) and not (distinct % 1).any()
        if few and not variable.categorical and not names.is_climate(variable.name):
            yield (
                f"'{variable.name}' has only {len(distinct)} values, all whole numbers; if they "
                "are codes, mark it as classes."
            )


def _static_variables(
    sample: Sample, scenarios: Sequence[Scenario], options: Matching
) -> tuple[str, ...]:
    """The variables that no scenario holds. Climate is refused: it would understate the change."""
    variables, chosen = sample.names, options.static_among(sample.names)
    by_hand = read_pairs(options.name_pairs, variables)
    lacking, spare = set(variables), set()
    for item in scenarios:
        lacking &= set(lacking_in(item.bands, variables, by_hand))
        used = {place for places in match_bands(variables, item.bands, by_hand) for place in places}
        spare |= {names.plain(b.name) for place, b in enumerate(item.bands) if place not in used}
    # A name much like one that the futures have to spare may be another spelling of it.
    changing = [
        item.name
        for item in sample.variables
        if item.name in lacking - set(chosen)
        and not item.categorical
        and (
            names.is_climate(item.name) or get_close_matches(names.plain(item.name), spare, 1, 0.7)
        )
    ]
    if changing:
        held = list(dict.fromkeys(band.name for item in scenarios for band in item.bands))
        raise InputError(
            f"The futures hold {listing(held)} but not {listing(changing)}; add that to the "
            "futures, name it alike in both, or take it out of the layers."
        )
    return tuple(name for name in variables if name in lacking or name in chosen)
