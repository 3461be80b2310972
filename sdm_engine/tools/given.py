"""Models that come from knowledge rather than from a fit: Maxent's files, and physiology."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from sdm_engine.algorithms.common.algorithm import Finding
from sdm_engine.algorithms.envelope.limits import limits_finding, with_typed_limits
from sdm_engine.algorithms.learning.maxent import OUTPUT_LINKS
from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, Value, option
from sdm_engine.base.outputs import PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.climate.year import MONTHLY_VARIABLES, for_each_chunk
from sdm_engine.data.delimited import TableLike, as_table
from sdm_engine.data.sample import as_columns
from sdm_engine.models.lambdas import read_lambdas
from sdm_engine.models.member import given_member
from sdm_engine.models.model import Model, given_model
from sdm_engine.predictors.climate_match import ClimateMatch
from sdm_engine.predictors.ecoclimatic import Ecoclimatic, Tolerances
from sdm_engine.predictors.establishment import Establishment, Requirements
from sdm_engine.predictors.florida import INDICES, Florida, indices_of
from sdm_engine.predictors.monthly import Monthly
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import locate
from sdm_engine.prepare.records.screening import screened
from sdm_engine.prepare.records.species import read_records
from sdm_engine.raster.inputs import Layers, optional_bands
from sdm_engine.scenarios.matching import Matching, scenario_sites

MOST_HOMES = 100


@dataclass(frozen=True)
class SpeciesName(Options):
    species: str = option("", "Species", "The name that the model and its maps carry.")


@dataclass(frozen=True)
class ImportOptions(Options):
    output_format: str = option(
        "cloglog",
        "Output format",
        "The one that was chosen in Maxent, so that the scores match.",
        choices=OUTPUT_LINKS,
    )


@dataclass(frozen=True)
class FloridaLimits(Options):
    limits: str = option(
        "",
        "Your own limits",
        f"On {', '.join(INDICES)}, such as: coldest_month >= 2, precipitation = 600 to 2000",
    )


@takes(SpeciesName, ImportOptions)
def import_maxent(lambdas: PathLike, *, threshold: float = np.nan, **settings: Value) -> Model:
    """A model that the Maxent program fitted, from its `.lambdas` file."""
    output_format = ImportOptions.among(settings).output_format
    species = SpeciesName.among(settings).species
    return read_lambdas(Path(lambdas), output_format, species, threshold)


@takes(SpeciesName, Tolerances)
def climex(*, threshold: float = 0.01, **settings: Value) -> Model:
    """An ecoclimatic index from 0 to 1, for monthly climate."""
    tolerances, species = Tolerances.among(settings), SpeciesName.among(settings).species
    predictor, scale = Ecoclimatic(tolerances), "ecoclimatic index"
    return _monthly_model("climex", predictor, scale, species, threshold, asdict(tolerances))


@takes(SpeciesName, Requirements)
def stash(*, threshold: float = 0.01, **settings: Value) -> Model:
    """A degree of establishment from 0 to 1, for monthly climate."""
    needs, species = Requirements.among(settings), SpeciesName.among(settings).species
    predictor, scale = Establishment(needs), "degree of establishment"
    return _monthly_model("stash", predictor, scale, species, threshold, asdict(needs))


@takes(Fields, Matching)
def match_climates(
    homes: TableLike,
    predictors: Layers | None = None,
    *,
    threshold: float = 0.7,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> Model:
    """The match, from 0 to 1, to the monthly climate of the most similar home site."""
    species, values = _climate_at(homes, predictors, settings, progress)
    if values.shape[1] > MOST_HOMES:
        raise InputError(
            f"There are {values.shape[1]:,} home sites and the limit is {MOST_HOMES}; thin them."
        )
    return _monthly_model("match", ClimateMatch(values), "climate match", species, threshold, {})


@takes(Fields, FloridaLimits, Matching)
def florida(
    occurrences: TableLike | None = None,
    predictors: Layers | None = None,
    *,
    threshold: float = 0.5,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> Model:
    """A box on physiological indices: the presences' extremes, or typed limits, or both."""
    species, limits = Fields.among(settings).species, FloridaLimits.among(settings).limits
    high = np.full(len(INDICES), np.inf)
    low = -high
    if occurrences is not None:
        species, values = _climate_at(occurrences, predictors, settings, progress)
        indices = for_each_chunk(values, 100, indices_of).astype(np.float64)
        low, high = indices.min(axis=1), indices.max(axis=1)
    elif not limits:
        raise InputError("The box has no limits; give occurrences, or type some.")
    box = with_typed_limits(low, high, limits, list(INDICES))
    finding = limits_finding(box, list(INDICES))
    for name, least, most in finding.rows:
        progress.log(f"{name}: {least:.5g} to {most:.5g}")
    scale, typed = "envelope (1 inside)", {"limits": limits}
    return _monthly_model("florida", Florida(box), scale, species, threshold, typed, finding)


def _monthly_model(
    name: str,
    predictor: Monthly,
    scale: str,
    species: str,
    threshold: float,
    settings: Mapping[str, Value],
    *findings: Finding,
) -> Model:
    member = given_member(name, predictor, len(MONTHLY_VARIABLES), scale, settings, findings)
    return given_model(species, MONTHLY_VARIABLES, member, threshold)


def _climate_at(
    source: TableLike, predictors: Layers | None, settings: Mapping[str, Value], progress: Progress
) -> tuple[str, Singles]:
    """The species, and the distinct monthly climates (variables, sites) of its presences."""
    fields, matching = Fields.among(settings), Matching.among(settings)
    records = read_records(as_table(source, "the sites"), fields, progress)
    bands = optional_bands(predictors)
    points, grid = (locate(records.table, fields), bands[0].grid) if bands else (None, None)
    records = screened(records, points, grid, fields)
    table = records.table if records.response is None else records.table.take(records.response > 0)
    # Any model on monthly climate knows how to find and check those variables.
    sites = scenario_sites(climex().training, table, fields, bands, (), matching, progress)
    for item in (*records.dropped, *sites.losses("records", [v.name for v in MONTHLY_VARIABLES])):
        progress.log(str(item))
    if not sites.complete.any():
        raise InputError(f"No presence in {table.name} has every monthly value; add some.")
    return records.species, as_columns(np.unique(sites.values[sites.complete], axis=0))
