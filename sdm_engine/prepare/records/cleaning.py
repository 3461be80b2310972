"""The tests that find faulty records. Each row gets the reason of the first one that it fails."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Flags, Floats, Integers
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, option
from sdm_engine.base.progress import Progress
from sdm_engine.data import geodesy
from sdm_engine.data.geodesy import Points
from sdm_engine.data.tables import Table
from sdm_engine.prepare.records.columns import possible_responses
from sdm_engine.prepare.records.dates import date_columns, years_of
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.georeferencing import georeferencing_faults
from sdm_engine.prepare.records.locating import unreadable
from sdm_engine.prepare.records.species import doubtful_species, wide_columns
from sdm_engine.prepare.records.tidy import species_and_response
from sdm_engine.raster.stack import Stack

NO_COORDINATES = "no coordinates"
USUAL_UNCERTAINTY_M = 10_000.0

Fault = tuple[str, Flags]

_UNCERTAINTIES = (
    ("coordinateuncertaintyinmeters",),
    # iNaturalist widens this one where it hides a place.
    ("publicpositionalaccuracy",),
    ("positionalaccuracy", "coorduncertaintym", "coordinateuncertainty", "uncertaintym"),
)
_LENGTH = re.compile(r"[~<>±]? ?(\d+(?:\.\d+)?) ?(k?)m", re.IGNORECASE)
# Patterns of a column's name, and of the values in it that mark a record.
_NOT_WILD = {
    "(dwc)?basisofrecord": ".*fossil.*|living|.*livingspecimen",
    "(is)?(captive|cultivated|captivecultivated|fossil)": "true|t|yes|y|10?",
    "(dwc)?(establishmentmeans|degreeofestablishment)": "managed|captive|cultivated",
    "exoticcode": "x",  # eBird's escapees
}
# A zero coordinate is believed if the species has another record this near to that line, or if
# there are too few records to tell.
_NEAR_ZERO_DEGREES = 5
_LEAST_FOR_ZEROS = 5
_LEAST_FOR_OUTLIERS = 10


@dataclass(frozen=True)
class Cleaning(Options):
    max_uncertainty_m: float = option(
        USUAL_UNCERTAINTY_M,
        "Largest uncertainty of a place (m)",
        "Records that state none are kept. 0 keeps all.",
        low=0,
    )
    uncertainty_field: str = option(
        "", "Uncertainty field", "In metres. Usual names are found.", advanced=True
    )
    earliest_year: int = option(
        0, "Earliest year", "Such as the start of the climate's period. 0 keeps all.", low=0
    )
    keep_undated: bool = option(
        True, "Keep records with no year", "Matters only with an earliest year.", advanced=True
    )
    duplicates: str = option(
        "same place and year",
        "Duplicates are records with the",
        "Within one species. An absence never duplicates a presence. The first one stays.",
        choices=("same place and year", "same place", "keep all"),
    )
    only_wild: bool = option(
        True, "Reject fossils and captive or cultivated organisms", "Where the table marks them."
    )
    check_places: bool = option(
        True,
        "Reject centroids and wrong countries",
        "Records at the centre of a country or province, or far from the country that they name.",
        advanced=True,
    )
    outlier_ranges: float = option(
        0.0,
        "Outliers lie beyond (interquartile ranges)",
        "Rejects a presence this far outside its species' quartiles of any predictor; 3 is usual. "
        "0 keeps all, since true records at the edge of a niche matter most.",
        low=0,
    )
    categorical: str = option(
        "",
        "Categorical variables",
        "Names of predictors that hold classes, which have no outliers.",
    )


def reasons_to_reject(
    table: Table,
    points: Points,
    stack: Stack | None,
    fields: Fields,
    date_field: str,
    options: Cleaning,
    progress: Progress,
) -> np.ndarray:
    """Why each row is rejected, or "" to keep it."""
    if options.outlier_ranges and stack is None:
        raise InputError("Outliers are found in the predictors; give predictor layers.")
    species, response = species_and_response(table, fields, progress)
    years = _years(table, date_field, options, progress)
    values = None if stack is None else stack.at(points, progress)
    faults = faults_of_rows(table, points, species, fields, options, stack=stack, values=values)
    reasons = first_reasons(len(table), faults)
    kept = reasons == ""

    def reject(reason: str, rows: Flags) -> None:
        progress.check()
        reasons[rows & kept] = reason
        kept[rows] = False

    if options.earliest_year:
        reject("too old", years < options.earliest_year)
        reject("no year", np.isnan(years) & (not options.keep_undated))
    if options.duplicates != "keep all":
        keys = [points.x, points.y, species, response]
        keys += [years] if options.duplicates == "same place and year" else []
        keys += [table.numbers(column) for column in wide_columns(table, fields)]
        # Rows that may differ in species or in presence are no duplicates.
        doubtful = doubtful_species(table, fields) + possible_responses(table, fields)
        keys += [table.distinct(column)[0] for column in doubtful]
        reject("duplicate", repeats(keys, kept))
    if options.outlier_ranges and stack is not None and values is not None:
        groups = np.where(kept & (response > 0), species, -1)
        for band, column in zip(stack.bands, values.T, strict=True):
            if not band.categorical:
                reject(f"outlier in {band.name}", _outliers(column, groups, options.outlier_ranges))
    return reasons


def faults_of_rows(
    table: Table,
    points: Points | None,
    species: Integers,
    fields: Fields,
    options: Cleaning,
    *,
    stack: Stack | None = None,
    values: np.ndarray | None = None,
    on_map: bool = True,
) -> Iterator[Fault]:
    """The rules that are safe for any records. Rows that are not `on_map` may be a plot's grid."""
    if points is not None:
        yield from missing_places(table, points, fields)
        yield "zero coordinate", _zeros(points, species, on_map)
        yield from location_faults(points, stack, values)
    if options.only_wild:
        yield "fossil, captive or cultivated", _not_wild(table)
    if options.max_uncertainty_m or options.check_places:
        column = table.find(options.uncertainty_field, _UNCERTAINTIES, "uncertainty")
        metres = np.full(len(table), np.nan) if column is None else _metres(table, column)
        yield "imprecise", metres > (options.max_uncertainty_m or np.inf)
        if options.check_places and points is not None:
            yield from georeferencing_faults(table, points, metres)


def missing_places(table: Table, points: Points, fields: Fields) -> Iterator[Fault]:
    yield "unreadable coordinates", unreadable(table, points, fields)
    yield NO_COORDINATES, ~points.located


def first_reasons(count: int, faults: Iterable[Fault]) -> np.ndarray:
    """Each row's first fault, or "" if it has none."""
    reasons = np.full(count, "", object)
    for reason, rows in reversed(list(faults)):
        reasons[rows] = reason
    return reasons


def repeats(keys: list[np.ndarray], among: Flags) -> Flags:
    """Which of the rows in `among` have the same keys as an earlier one of them."""
    import pandas as pd

    repeated = np.zeros(len(among), bool)
    repeated[among] = pd.DataFrame({i: key[among] for i, key in enumerate(keys)}).duplicated()
    return repeated


def _years(table: Table, date_field: str, options: Cleaning, progress: Progress) -> Floats:
    if options.earliest_year and not date_columns(table, date_field):
        raise InputError(f"{table.name} has no date or year that we recognise; set the date field.")
    try:
        return years_of(table, date_field)
    except InputError as error:
        if options.earliest_year or date_field:
            raise
        progress.warn(f"Dates are compared as text. {error}")
        return table.distinct(date_columns(table)[-1])[0].astype(np.float64)


def _metres(table: Table, column: int) -> Floats:
    """Lengths, which may carry their unit. Other text states none."""
    metres, unread = table.parsed(column)
    if unread.any():
        codes, texts = table.only([column]).take(unread).distinct(0)
        matches = map(_LENGTH.fullmatch, texts)
        lengths = [float(m[1]) * (1000 if m[2] else 1) if m else np.nan for m in matches]
        metres[unread] = np.array(lengths)[codes]
    return metres


def _zeros(points: Points, species: Integers, on_map: bool) -> Flags:
    """The rows in which a zero stands for an unknown coordinate."""
    x, y = points.x, points.y
    zeros = (x == 0) & (y == 0)
    # A plot's grid has rows along both axes, and a transect has all its rows on one.
    along = (x == 0) & ~zeros, (y == 0) & ~zeros
    if not on_map and (all(rows.any() for rows in along) or not (x.any() and y.any())):
        zeros[:] = False
    judged = geodesy.in_degrees(points.crs) and len(points) >= _LEAST_FOR_ZEROS
    for axis in (x, y) if judged else ():
        near = (axis != 0) & (np.abs(axis) <= _NEAR_ZERO_DEGREES)
        if on_map or axis.any():
            zeros |= (axis == 0) & ~np.isin(species, species[near])
    return zeros


def location_faults(
    points: Points, stack: Stack | None, values: np.ndarray | None
) -> Iterator[Fault]:
    x, y, degrees = points.x, points.y, geodesy.in_degrees(points.crs)
    impossible = degrees & ((np.abs(y) > 90) | (x < -180) | (x > 360))
    if stack is None or values is None:
        yield "swapped coordinates", impossible & (np.abs(x) <= 90) & (np.abs(y) <= 180)
        yield "out of range", impossible
        return
    empty = np.isnan(values).any(axis=1)
    swapped = empty.copy()
    swapped[empty] = ~np.isnan(stack.at(Points(y[empty], x[empty], points.crs))).any(axis=1)
    outside = stack.grid.cells_at(points) < 0
    # On world layers, many a point just off the coast would be on land somewhere if swapped.
    yield "swapped coordinates", swapped & (outside | _in_bounding_box(y, x, points.take(~empty)))
    yield "out of range", impossible
    yield "outside the layers", outside
    yield "on a cell with no data", empty


def _in_bounding_box(x: Floats, y: Floats, others: Points) -> Flags:
    if not len(others):
        return np.ones(len(x), bool)
    across = (x >= others.x.min()) & (x <= others.x.max())
    return across & (y >= others.y.min()) & (y <= others.y.max())


def _not_wild(table: Table) -> Flags:
    marked = np.zeros(len(table), bool)
    for column, label in enumerate(map(names.plain, table.columns)):
        for marks in (marks for name, marks in _NOT_WILD.items() if re.fullmatch(name, label)):
            codes, texts = table.distinct(column)
            marked |= np.array([re.fullmatch(marks, names.plain(t)) for t in texts], bool)[codes]
    return marked


def _outliers(values: np.ndarray, groups: Integers, ranges: float) -> Flags:
    """The values beyond Tukey's fences of their group. Equal quartiles, or group -1, give none."""
    import pandas as pd

    grouped = pd.Series(values, dtype=np.float64).groupby(groups)
    low, high = (grouped.transform("quantile", share).to_numpy() for share in (0.25, 0.75))
    judged = (groups >= 0) & (grouped.transform("size").to_numpy() >= _LEAST_FOR_OUTLIERS)
    reach = ranges * (high - low)
    return judged & (reach > 0) & ((values < low - reach) | (values > high + reach))
