"""Lining a climate up with a model: its variables by name, and its static layers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from sdm_engine.base import names
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.options import option
from sdm_engine.base.progress import Progress
from sdm_engine.data.geodesy import LONLAT
from sdm_engine.data.tables import Table
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import locate_on
from sdm_engine.prepare.training import Training
from sdm_engine.prepare.values.extraction import Sites, sites_in, sites_on
from sdm_engine.raster.band import COORDINATES, Band
from sdm_engine.raster.stack import Stack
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
    assert stack is not None
    return stack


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
    listed = names.split_list(options.static)
    static = {wanted[names.require(name, wanted, "the model's variables")] for name in listed}
    found = _found_bands(training, bands, baseline, static, review)
    with review.noting_faults():
        if found:
            return lined_up(training, found, static, options, review, progress, threads, onto)
    return None


def _found_bands(
    training: Training,
    bands: Sequence[Band],
    baseline: Sequence[Band],
    static: Collection[str],
    review: Review,
) -> dict[str, Band]:
    """The band of each variable that has one."""
    at_hand, found = [band.name for band in baseline], {}
    lacking = [name for name in static if names.find(name, at_hand, "the baseline") is None]
    if lacking:
        baseline = [*baseline, *(b for b in training_bands(training) if b.name in lacking)]
        if not baseline:
            raise InputError(
                f"The layers that the model was fitted to are not at hand, so {listing(lacking)} "
                "cannot be held constant; give them as the baseline."
            )
    for name in training.sample.names:
        with review.noting_faults():
            found[name] = _find_band(name, baseline if name in static else bands, name in static)
    with review.noting_faults():
        _check_one_to_one(list(found), list(found.values()))
    return found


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


def lacking_in(bands: Sequence[Band], variables: Sequence[str]) -> list[str]:
    """The variables that no band holds, under any spelling."""
    keys = {names.variable_key(band.name) for band in bands}
    return [name for name in variables if names.variable_key(name) not in keys]


def _find_band(name: str, bands: Sequence[Band], static: bool) -> Band:
    labels = [band.name for band in bands]
    if name in COORDINATES and names.find(name, labels, "the layers") is None:
        return bands[0].as_coordinate(name)
    remedy = "add that layer" + ("" if static else ", or list it as static to hold it constant")
    where = "the baseline layers" if static else "the predictor layers"
    band = bands[names.require(name, labels, where, remedy)]
    key = names.bioclim_key(name) or ""
    alike = [other for other in bands if other is band or names.bioclim_key(other.name) == key]
    names.check_distinct([b.name for b in alike], [b.file_name for b in alike])
    return band


def _check_one_to_one(wanted: Sequence[str], matched: Sequence[Band]) -> None:
    sources = [(band.layer, band.index, band.coordinate) for band in matched]
    shared = [name for name, key in zip(wanted, sources, strict=True) if sources.count(key) > 1]
    if shared:
        raise InputError(
            f"The model's variables {listing(shared)} match the same layer; give each its own "
            "layer, named as in the model."
        )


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
    sites = sites_in(table, sample.variables, "add that column, or give predictor layers")
    columns = [table.columns[table.position(name)] for name in sample.names]
    pairs = zip(sample.names, columns, strict=True)
    progress.log(f"Variables in {table.name}: " + "; ".join(f"{n} = {c}" for n, c in pairs) + ".")
    return checked_sites(sample, sites, table, fields, options, progress)


def _with_coordinates(table: Table, fields: Fields, wanted: Sequence[str]) -> Table:
    """Add the columns `longitude` and `latitude`, if a model needs them and they are lacking."""
    needed = [name for name in COORDINATES if name in wanted]
    missing = [name for name in needed if names.find(name, table.columns, table.name) is None]
    if not missing:
        return table
    points = locate_on(table, fields, LONLAT)
    values = dict(zip(COORDINATES, (points.x, points.y), strict=True))
    return replace(table, frame=table.frame.assign(**{name: values[name] for name in missing}))
