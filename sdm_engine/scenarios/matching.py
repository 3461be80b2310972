"""Lining a climate up with a model: its variables by name, and its static layers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sdm_engine.base import names
from sdm_engine.base.errors import InputError, known, listing
from sdm_engine.base.options import option
from sdm_engine.base.pairing import (
    HandPairs,
    match,
    only_matches,
    pairs_option,
    read_pairs,
    unmatched_error,
)
from sdm_engine.base.progress import Progress
from sdm_engine.data.geodesy import LONLAT
from sdm_engine.data.tables import Table
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import locate_on
from sdm_engine.prepare.training import Training
from sdm_engine.prepare.values.dating import joined_by_variable
from sdm_engine.prepare.values.extraction import Sites, sites_in, sites_on
from sdm_engine.raster.band import COORDINATES, Band
from sdm_engine.raster.stack import Stack
from sdm_engine.scenarios.band_names import find_bands, lacking_in, require_bands
from sdm_engine.scenarios.conversions import ANY, BASELINE, UnitOptions
from sdm_engine.scenarios.faults import Review, conclude
from sdm_engine.scenarios.files import Scenario
from sdm_engine.scenarios.lining_up import lined_up
from sdm_engine.scenarios.values import checked_sites, training_bands


@dataclass(frozen=True)
class Matching(UnitOptions):
    static: str = option(
        "",
        "Variables that do not change",
        "Names, separated by commas, of variables such as soil to take from the baseline layers.",
    )
    name_pairs: str = pairs_option()

    def static_among(self, variables: Sequence[str]) -> list[str]:
        """The static variables, spelt and ordered as these are."""
        listed = names.split_list(self.static)
        places = {names.require(name, variables, "the model's variables") for name in listed}
        return [variables[place] for place in sorted(places)]


def scenario_stack(
    training: Training,
    bands: Sequence[Band],
    baseline: Sequence[Band],
    options: Matching,
    progress: Progress,
    threads: int = 0,
    onto: Stack | None = None,
) -> Stack:
    """The model's variables in its order and units. Static ones default to the training layers."""
    is_baseline = bands is baseline
    options.check_scopes(training.sample.names, [BASELINE])
    review = Review(scopes=(ANY, BASELINE) if is_baseline else (ANY,))
    stack = reviewed_stack(training, bands, baseline, options, review, progress, threads, onto)
    conclude([review], progress)
    return known(stack)


def reviewed_stack(
    training: Training,
    bands: Sequence[Band],
    baseline: Sequence[Band],
    options: Matching,
    review: Review,
    progress: Progress,
    threads: int = 0,
    onto: Stack | None = None,
) -> Stack | None:
    """As much of a climate as can be lined up. What is wrong with it goes to the `review`."""
    wanted = training.sample.names
    if training.dated:
        bands, baseline = joined_by_variable(bands), joined_by_variable(baseline)
    static, by_hand = options.static_among(wanted), read_pairs(options.name_pairs, wanted)
    found, where = _static_bands(training, static, baseline, by_hand), "the predictor layers"
    with review.noting_faults():
        # The variables that are there are checked even if others are missing.
        pairs = zip(wanted, find_bands(wanted, bands, by_hand, where), strict=True)
        found |= {name: band for name, band in pairs if band and name not in static}
        found |= require_bands(wanted, bands, by_hand, where, static)
    with review.noting_faults():
        if found:
            return lined_up(training, found, static, options, review, progress, threads, onto)
    return None


def scenario_stacks(
    training: Training,
    scenarios: Sequence[Scenario],
    baseline: Sequence[Band],
    options: Matching,
    progress: Progress,
    threads: int = 0,
    onto: Stack | None = None,
    of_baseline: Review | None = None,
) -> list[Stack]:
    """Line every scenario up with a model. One error gives all their faults, and the baseline's."""
    reviews, stacks = [Review.of_scenario(scenario.labels) for scenario in scenarios], []
    scopes = [scope for review in reviews for scope in review.scopes]
    options.check_scopes(training.sample.names, [BASELINE, *scopes])
    for scenario, review in zip(scenarios, reviews, strict=True):
        labels, files = scenario.labels, dict.fromkeys(band.file_name for band in scenario.bands)
        progress.log(
            f"GCM {labels.gcm or '?'}, emissions {labels.emissions or '?'}, period "
            f"{labels.period or '?'}: {listing(files)}"
        )
        if stack := reviewed_stack(
            training, scenario.bands, baseline, options, review, progress, threads, onto
        ):
            stacks.append(stack)
            with review.noting_faults():
                _check_overlap(stack)
    conclude([of_baseline, *reviews] if of_baseline else reviews, progress)
    return stacks


def _check_overlap(stack: Stack) -> None:
    """Refuse a layer that lies wholly outside the grid, as one with the wrong CRS does."""
    for grid, band in {band.grid: band for band in stack.bands}.items():
        if not grid.overlaps(stack.grid):
            raise InputError(
                f"{band.file_name} does not overlap the baseline; check its extent and its CRS."
            )


def _static_bands(
    training: Training, static: Sequence[str], baseline: Sequence[Band], by_hand: HandPairs
) -> dict[str, Band]:
    """Each static variable's band in the baseline, or else in the training layers."""
    if not static:
        return {}
    wanted = training.sample.names
    absent = lacking_in(baseline, wanted, by_hand) if baseline else wanted
    lacking = [name for name in static if name in absent]
    others = [name for name in wanted if name in lacking or name not in static]
    found = require_bands(wanted, baseline, by_hand, "the baseline layers", others)
    if not lacking:
        return found
    if not (trained := training_bands(training)):
        raise InputError(
            f"The layers that the model was fitted to are not at hand, so {listing(lacking)} "
            "cannot be held constant; give them as the baseline."
        )
    return found | require_bands(lacking, trained, None, "the training layers")


def scenario_sites(
    training: Training,
    table: Table,
    fields: Fields,
    bands: Sequence[Band],
    baseline: Sequence[Band],
    options: Matching,
    progress: Progress,
    threads: int = 0,
) -> Sites:
    """The model's variables at a table's rows: from the layers if given, else its columns."""
    if bands:
        stack = scenario_stack(training, bands, baseline, options, progress, threads)
        return sites_on(stack, table, fields, progress, threads)
    sample = training.sample
    table = _with_coordinates(table, fields, sample.names)
    columns = _columns_of(table, sample.names, read_pairs(options.name_pairs, sample.names))
    renamed = [replace(v, name=name) for v, name in zip(sample.variables, columns, strict=True)]
    sites = sites_in(table, renamed)
    pairs = zip(sample.names, columns, strict=True)
    progress.log(f"Variables in {table.name}: " + "; ".join(f"{n} = {c}" for n, c in pairs) + ".")
    return checked_sites(sample, sites, table, fields, options, progress)


def _columns_of(table: Table, wanted: Sequence[str], by_hand: HandPairs) -> list[str]:
    offered, where = [*table.columns, *table.unread], f"the columns of {table.name}"
    places = only_matches(wanted, match(wanted, offered, by_hand), offered, where)
    if lacking := [name for name, place in zip(wanted, places, strict=True) if place is None]:
        raise unmatched_error(lacking, offered, where, "add that column, or give predictor layers")
    return [offered[place] for place in places if place is not None]


def _with_coordinates(table: Table, fields: Fields, wanted: Sequence[str]) -> Table:
    """Add the columns `longitude` and `latitude`, if a model needs them and they are lacking."""
    needed = [name for name in COORDINATES if name in wanted]
    missing = [name for name in needed if names.find(name, table.columns, table.name) is None]
    if not missing:
        return table
    points = locate_on(table, fields, LONLAT)
    values = dict(zip(COORDINATES, (points.x, points.y), strict=True))
    return replace(table, frame=table.frame.assign(**{name: values[name] for name in missing}))
