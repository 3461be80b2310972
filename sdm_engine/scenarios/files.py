"""Sorting climate files into scenarios and a present-day baseline."""

import os
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from sdm_engine.base import names
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.outputs import PathLike
from sdm_engine.base.pairing import read_pairs, unmatched_error
from sdm_engine.base.progress import Progress
from sdm_engine.raster.band import RASTER_SUFFIXES, Band
from sdm_engine.scenarios.band_names import match_bands
from sdm_engine.scenarios.groups import (
    FileGroup,
    bands_once,
    check_none_is_lost,
    file_names,
    group_of,
    grouped,
    repeats,
    without_copies,
)
from sdm_engine.scenarios.labels import HINDCAST, PRESENT, UNDATED, Labels, read_path
from sdm_engine.scenarios.path_labels import ClimateFile
from sdm_engine.scenarios.sources import COLUMNS, files_in

MOST_SCENARIOS = 1000


@dataclass(frozen=True, eq=False)
class Scenario:
    labels: Labels
    bands: tuple[Band, ...]


@dataclass(frozen=True, eq=False)
class FoundClimates:
    """Scenarios by period, emissions and GCM, and any `present` to compare them with."""

    scenarios: list[Scenario]
    present: tuple[Band, ...]


def find_climates(
    sources: Sequence[PathLike],
    variables: Sequence[str],
    baseline: Sequence[Band],
    progress: Progress,
    name_pairs: str = "",
    baseline_is_chosen: bool = False,
) -> FoundClimates:
    """Find the scenarios, and a present-day climate that replaces a `baseline` not chosen."""
    by_hand = read_pairs(name_pairs, variables)
    used = {os.path.realpath(band.layer.path) for band in baseline}
    futures: list[ClimateFile] = []
    present: list[ClimateFile] = []
    others: list[ClimateFile] = []
    for source in map(Path, sources):
        is_table = source.is_file() and not source.name.lower().endswith(RASTER_SUFFIXES)
        for file in files_in(source, variables, by_hand):
            progress.check()
            is_used = os.path.realpath(file.path) in used
            if file.text.is_present:
                present += [file] * bool(file.holds)
            elif is_used and not is_table:
                progress.log(f"{file.path.name} is a baseline layer, so it is no scenario.")
            else:
                (futures if file.holds else others).append(file)
    groups = grouped(futures, variables, by_hand)
    hindcasts = {file: own for file in present if (own := _as_hindcast(file, groups, used))}
    groups += grouped(list(hindcasts.values()), variables, by_hand)
    present = [file for file in present if file not in hindcasts]
    others += [file for group in groups if not group.held for file in group.files]
    groups = [group for group in groups if group.held]
    if all(group.labels.is_hindcast for group in groups):
        found = [band.name for file in others for band in file.bands] or ["no future"]
        where = f"any scenario of {listing(sources)}"
        raise unmatched_error(variables, found, where, "check the folder")
    if len(groups) > MOST_SCENARIOS:
        raise InputError(
            f"{listing(sources)} holds over {MOST_SCENARIOS:,} scenarios; run them in parts."
        )
    check_none_is_lost(others, groups, progress)
    groups = without_copies(groups, progress)
    scenarios = [Scenario(group.labels, bands_once(group, progress)) for group in groups]
    now: tuple[Band, ...] = ()
    if present and not baseline_is_chosen:
        now = _present(group_of(PRESENT, present, variables, by_hand), groups, baseline, progress)
    taken = {band.layer.path for band in now}
    for file in present:
        if file.bands[0].layer.path in taken:
            progress.log(f"{file.path.name} is the baseline that the scenarios are compared with.")
        else:
            layers = listing(dict.fromkeys(band.file_name for band in baseline))
            progress.log(f"{file.path.name} is no scenario. The baseline is {layers}.")

    def order(item: Scenario) -> tuple[object, ...]:
        labels = item.labels
        return labels.year or 0, labels.period, labels.emissions, labels.gcm.casefold()

    return FoundClimates(sorted(_undated_apart(scenarios, progress), key=order), now)


def _as_hindcast(
    file: ClimateFile, groups: Sequence[FileGroup], used: set[str]
) -> ClimateFile | None:
    """A present-day file that names one of several GCMs is that one's own."""
    gcms = {group.labels.gcm for group in groups if group.labels.period and group.held}
    own = [gcm for gcm in gcms if names.plain(gcm) in file.text.words]
    if len(gcms) < 2 or len(own) != 1 or os.path.realpath(file.path) in used:
        return None
    return replace(file, stated=Labels(own[0], HINDCAST, file.text.labels.period))


def _present(
    present: FileGroup, groups: Sequence[FileGroup], baseline: Sequence[Band], progress: Progress
) -> tuple[Band, ...]:
    """The present-day files' bands, unless they add nothing to the baseline."""
    variables = list(present.held)
    matches = zip(variables, match_bands(variables, baseline), strict=True)
    known = {name: [baseline[i] for i in places] for name, places in matches if places}
    changes = any(name in group.held for group in groups for name in variables)
    if not changes or repeats(present, known):
        return ()
    bands = bands_once(present, progress)
    # A present that lies among some of the scenarios may not be meant for the others.
    home = next(p for p in present.files[0].path.parents if not read_path([p.name]).is_present)
    beside = [any(home in file.path.parents for file in group.files) for group in groups]
    if any(beside) and not all(beside) and not present.files[0].stated:
        raise InputError(
            f"{file_names(present.files)} in {home} is a baseline for only some of the scenarios; "
            "run that folder on its own, or choose the baseline."
        )
    return bands


def _undated_apart(scenarios: list[Scenario], progress: Progress) -> list[Scenario]:
    """Give each future of unknown period a period of its own, so that none is pooled."""
    undated = [item for item in scenarios if not (item.labels.period or item.labels.is_hindcast)]
    if len(undated) < 2:
        return scenarios
    progress.log(
        f"The periods of {listing(item.labels.name for item in undated)} are unknown, so each is "
        "kept apart. To pool them, put them in a folder named for their period, such as 2050."
    )
    return [
        replace(item, labels=replace(item.labels, period=UNDATED + item.labels.name))
        if item in undated
        else item
        for item in scenarios
    ]


def scenario_table(climates: FoundClimates) -> dict[str, list[object]]:
    """The table that gives these climates again."""
    rows = []
    for item in [*climates.scenarios, Scenario(Labels(period=PRESENT.gcm), climates.present)]:
        for path in dict.fromkeys(band.layer.path for band in item.bands):
            variables = [band.name for band in item.bands if band.layer.path == path]
            rows.append((*astuple(item.labels), path, variables[0] if len(variables) == 1 else ""))
    return dict(zip(COLUMNS, map(list, zip(*rows, strict=True)), strict=True))
