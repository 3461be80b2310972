"""Fitting any algorithm with spatial terms, made from its own training rows alone."""

from dataclasses import replace

import numpy as np

from sdm_engine.algorithms.common.algorithm import ENVELOPE, TERMS_TITLE, Algorithm, Finding
from sdm_engine.base.arrays import Floats
from sdm_engine.base.errors import InputError
from sdm_engine.data import geodesy
from sdm_engine.data.places import Places
from sdm_engine.data.sample import CONTINUOUS, COUNT, Sample, Variable
from sdm_engine.fitting.options import Fitting
from sdm_engine.models.member import Member, fit_member
from sdm_engine.predictors.spatial import Level, Spatial
from sdm_engine.predictors.spatial_terms import SpatialTerms, pattern_of
from sdm_engine.prepare.collinearity import Reduction, reduce
from sdm_engine.prepare.training import Training
from sdm_engine.raster.band import COORDINATES

# What spatial terms import, which must be done before any threads start.
LIBRARIES = (
    "scipy.optimize",
    "scipy.sparse.csgraph",
    "scipy.spatial",
    "sdm_engine.kernels.affine",
    "sdm_engine.kernels.pairs",
)

_NEIGHBOURS = 8
_GREATEST_SHIFT = 60.0


def _keeps_terms(options: SpatialTerms) -> bool:
    return options.keep_spatial_terms and options.spatial_terms != "none"


def with_coordinates(training: Training, options: SpatialTerms) -> Training:
    """Add the variables `longitude` and `latitude`, which a model that keeps its terms needs."""
    sample = training.sample
    if not _keeps_terms(options) or sample.points is None or sample.points.crs is None:
        return training
    lonlat = sample.points.to(geodesy.LONLAT)
    for name, values in zip(COORDINATES, (lonlat.x, lonlat.y), strict=True):
        if name not in sample.names and np.isfinite(values).all():
            sample = _with_variables(sample, [name], values[None])
    return replace(training, sample=sample)


def coordinates_in(sample: Sample, options: SpatialTerms) -> list[int]:
    """The places of longitude and latitude, if the model keeps its spatial terms."""
    if not _keeps_terms(options):
        return []
    if not set(COORDINATES) <= set(sample.names):
        raise InputError(
            "Keeping spatial terms needs the variables longitude and latitude; give the records a "
            "CRS and coordinates that vary, or add both to the predictors."
        )
    return [sample.names.index(name) for name in COORDINATES]


def environment_in(sample: Sample, options: SpatialTerms) -> list[int]:
    located = coordinates_in(sample, options)
    return [index for index in range(len(sample.variables)) if index not in located]


def reduce_environment(sample: Sample, options: Fitting) -> Reduction:
    """Reduce collinearity among the variables, leaving any coordinates of spatial terms alone."""
    return reduce(with_coordinates_as_classes(sample, options), options)


def with_coordinates_as_classes(sample: Sample, options: SpatialTerms) -> Sample:
    """Mark the coordinates of spatial terms as classes, which pass through a reduction."""
    located = coordinates_in(sample, options)
    marked = list(sample.variables)
    for index in located:
        marked[index] = replace(marked[index], categorical=True)
    return replace(sample, variables=tuple(marked)) if located else sample


def fit_with_terms(
    algorithm: Algorithm,
    label: str,
    sample: Sample,
    calibrated: bool,
    options: SpatialTerms,
    rng: np.random.Generator,
) -> Member:
    """Fit without spatial terms, choose terms from the residuals, and fit again with them."""
    coordinates = coordinates_in(sample, options)
    environment = np.array(environment_in(sample, options), int)
    places = Places.at(*sample.columns[coordinates]) if coordinates else _places_of(sample)
    plain = fit_member(algorithm, label, sample.select(environment), calibrated, rng)
    plain = replace(plain, variables=environment[plain.variables])
    if algorithm.family == ENVELOPE:
        return plain.with_note("It only describes the presences, so it takes no spatial terms.")
    before, weights = plain.predict(sample.columns), sample.fit_weights
    pattern = pattern_of(options, places, sample.response, weights, sample.response - before)
    terms = pattern.at(places).astype(np.float32)
    if not len(terms):
        return plain.with_note("No spatial term matched its residuals, so it has none.")

    used = plain.variables
    labels = [f"spatial_{number + 1}" for number in range(len(terms))]
    extended = _with_variables(sample.select(used), labels, terms)
    full = fit_member(algorithm, label, extended, calibrated, rng)
    predictor = Spatial(
        full.predictor,
        full.variables,
        terms.min(axis=1),
        terms.max(axis=1),
        pattern if coordinates else None,
    )
    limit = np.full(len(coordinates), np.inf, np.float32)
    member = replace(
        full,
        predictor=predictor,
        variables=np.r_[used, np.array(coordinates, np.int64)],
        low=np.r_[plain.low, -limit],
        high=np.r_[plain.high, limit],
    )
    after = full.predict(extended.columns)
    if not coordinates:
        if np.array_equal(member.predict(sample.columns), after):
            member = member.with_note("It made no use of the spatial terms; typed terms omit them.")
        mean_score = float(np.average(after, weights=weights))
        member = _with_mean_score(member, predictor, sample, mean_score)
    finding = _moran_finding(places, sample.response - before, sample.response - after, len(terms))
    return replace(member, findings=(finding, *member.findings))


def _places_of(sample: Sample) -> Places:
    places = None if sample.points is None else Places.of(sample.points)
    if places is None or not places.known.all():
        raise InputError(
            "Spatial terms need coordinates for every row; add them, or set the terms to 'none'."
        )
    return places


def _with_variables(sample: Sample, labels: list[str], columns: np.ndarray) -> Sample:
    variables = (*sample.variables, *map(Variable, labels))
    return replace(sample, variables=variables, values=np.column_stack([sample.values, *columns]))


def _with_mean_score(member: Member, predictor: Spatial, sample: Sample, target: float) -> Member:
    """Shift the scores to a mean of `target`, which holding a curved term at its mean misses."""
    from scipy.optimize import brentq

    columns, weights = sample.columns[member.variables], sample.fit_weights
    if member.calibration is None:
        scores = predictor.predict(columns)
    else:
        scores = member.calibration.apply(predictor.linear(columns))
    if sample.response_type == CONTINUOUS:
        level = Level(target - float(np.average(scores, weights=weights)))
    else:
        high = np.inf if sample.response_type == COUNT else float(sample.response.max())
        level = Level(0.0, 0.0 if np.isinf(high) else float(sample.response.min()), high)

        def excess(shift: float) -> float:
            moved = replace(level, shift=shift).apply(scores)
            return float(np.average(moved, weights=weights)) - target

        if excess(-_GREATEST_SHIFT) < 0 < excess(_GREATEST_SHIFT):
            level = replace(level, shift=brentq(excess, -_GREATEST_SHIFT, _GREATEST_SHIFT))
    if member.calibration is None:
        return replace(member, predictor=replace(predictor, level=level))
    intercept = member.calibration.intercept + level.shift
    return replace(member, calibration=replace(member.calibration, intercept=intercept))


def _moran_finding(places: Places, before: Floats, after: Floats, n_terms: int) -> Finding:
    count = min(_NEIGHBOURS, len(places) - 1)
    near = places.neighbours(count)
    rows = [("Number of terms", float(n_terms))]
    for name, residuals in (("without", before), ("with", after)):
        centred = residuals - residuals.mean()
        moran = centred @ centred[near].mean(axis=1) / (centred @ centred or np.nan)
        measure = f"Moran's I of fitted residuals, {count} neighbours, {name} them"
        rows.append((measure, float(moran)))
    return Finding(TERMS_TITLE, ("Measure", "Value"), tuple(rows))
