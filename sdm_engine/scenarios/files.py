"""Sorting climate files into scenarios and a present-day baseline."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, replace
from itertools import permutations
from pathlib import Path

from sdm_engine.base import names
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.outputs import PathLike
from sdm_engine.base.pairing import HandPairs, read_pairs, unmatched_error
from sdm_engine.base.progress import Progress
from sdm_engine.raster import tags
from sdm_engine.raster.band import RASTER_SUFFIXES, Band
from sdm_engine.scenarios.band_names import match_bands
from sdm_engine.scenarios.copies import are_copies, original_among
from sdm_engine.scenarios.labels import HINDCAST, PRESENT, UNDATED, Labels, read_path
from sdm_engine.scenarios.path_labels import TABLE_ADVICE, ClimateFile, label_files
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


@dataclass(frozen=True, eq=False)
class _Group:
    """Files with equal labels, and the bands among them of each variable that they hold."""

    labels: Labels
    files: list[ClimateFile]
    held: dict[str, list[Band]]

    @property
    def words(self) -> set[str]:
        return {word for file in self.files for word in file.text.words}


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
    groups = _grouped(futures, variables, by_hand)
    hindcasts = {file: own for file in present if (own := _as_hindcast(file, groups, used))}
    groups += _grouped(list(hindcasts.values()), variables, by_hand)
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
    _check_none_is_lost(others, groups, progress)
    groups = _without_copies(groups, progress)
    scenarios = [Scenario(group.labels, _bands_once(group, progress)) for group in groups]
    now: tuple[Band, ...] = ()
    if present and not baseline_is_chosen:
        now = _present(_group(PRESENT, present, variables, by_hand), groups, baseline, progress)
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


def _group(
    labels: Labels, files: list[ClimateFile], variables: Sequence[str], by_hand: HandPairs
) -> _Group:
    bands = list(dict.fromkeys(band for file in files for band in file.bands))
    matches = zip(variables, match_bands(variables, bands, by_hand), strict=True)
    held = {name: [bands[i] for i in places] for name, places in matches if places}
    return _Group(labels, files, held)


def _grouped(
    files: Sequence[ClimateFile], variables: Sequence[str], by_hand: HandPairs
) -> list[_Group]:
    groups: dict[tuple[str, ...], tuple[Labels, list[ClimateFile]]] = {}
    for file, labels in zip(files, label_files(files), strict=True):
        key = tuple(map(names.plain, astuple(labels)))
        groups.setdefault(key, (labels, []))[1].append(file)
    return [_group(labels, members, variables, by_hand) for labels, members in groups.values()]


def _as_hindcast(file: ClimateFile, groups: Sequence[_Group], used: set[str]) -> ClimateFile | None:
    """A present-day file that names one of several GCMs is that one's own."""
    gcms = {group.labels.gcm for group in groups if group.labels.period and group.held}
    own = [gcm for gcm in gcms if names.plain(gcm) in file.text.words]
    if len(gcms) < 2 or len(own) != 1 or os.path.realpath(file.path) in used:
        return None
    return replace(file, stated=Labels(own[0], HINDCAST, file.text.labels.period))


def _check_none_is_lost(
    others: Sequence[ClimateFile], groups: Sequence[_Group], progress: Progress
) -> None:
    """Refuse files that hold none of the variables, yet are laid out as the scenarios are."""
    folders = {file.path.parent for group in groups for file in group.files}
    sets: dict[tuple[object, ...], list[ClimateFile]] = defaultdict(list)
    for file in others:
        own, several = file.text.labels, len(file.bands) > 1
        is_map = file.bands[0].tags.get(tags.KIND, tags.VARIABLES) != tags.VARIABLES
        is_extra = not several and file.path.parent in folders and not file.text.is_complete
        # Such as the wind that goes with a scenario's temperatures.
        is_part = any(
            (own.emissions, own.period) == (group.labels.emissions, group.labels.period)
            and group.words <= file.text.words
            and (group.words or not several)
            for group in groups
        )
        if not (is_map or is_extra or is_part):
            sets[file.path if several else file.path.parent, own.emissions, own.period].append(file)
    lost = [
        file
        for (_, emissions, period), files in sets.items()
        if (emissions and period)
        or any(
            sum(len(file.bands) for file in files) >= len(group.held)
            and bool(emissions) >= bool(group.labels.emissions)
            and bool(period) >= bool(group.labels.period)
            for group in groups
        )
        for file in files
    ]
    if lost:
        found = [band.name for file in lost for band in file.bands]
        where = listing(dict.fromkeys(file.path for file in lost))
        remedy = "name the bands as in the other scenarios, or move what is no scenario elsewhere"
        raise unmatched_error(list(groups[0].held), found, where, remedy)
    if others:
        progress.log(f"These files hold none of the model's variables: {_names(others)}.")


def _names(files: Iterable[ClimateFile]) -> str:
    return listing(dict.fromkeys(file.path.name for file in files))


def _without_copies(groups: Sequence[_Group], progress: Progress) -> list[_Group]:
    """Leave out a scenario that has another's values, and that one's name with more added."""
    pools: dict[tuple[str, str], list[_Group]] = defaultdict(list)
    for group in groups:
        pools[group.labels.emissions, group.labels.period].append(group)
    copies = set()
    for pool in pools.values():
        for (first, words), (second, more) in permutations([(g, g.words) for g in pool], 2):
            if words < more and second not in copies and _repeats(second, first.held):
                progress.log(f"{_names(second.files)} repeats {_names(first.files)}: left out.")
                copies.add(second)
    return [group for group in groups if group not in copies]


def _repeats(group: _Group, held: dict[str, list[Band]]) -> bool:
    return all(
        name in held and are_copies(band, held[name][0])
        for name, bands in group.held.items()
        for band in bands
    )


def _bands_once(group: _Group, progress: Progress) -> tuple[Band, ...]:
    """A group's bands, less copies. Files that disagree on a variable are refused."""
    spare: dict[Band, None] = {}
    for name, bands in group.held.items():
        kept = original_among(bands)
        if all(are_copies(kept, band) for band in bands):
            spare |= dict.fromkeys(band for band in bands if band != kept)
            continue
        paths = list(dict.fromkeys(band.layer.path for band in bands))
        remedy = f"keep one, or name each for its GCM, pathway and period, or {TABLE_ADVICE}"
        if group.labels == PRESENT:
            remedy = "keep one of them there, or choose the baseline"
        elif len(paths) == 1 and kept.date:
            remedy = "average each period's years first, with 'Multi-year means and variability'"
        raise InputError(
            f"'{name}' occurs more than once in the climate {group.labels.name}, with different "
            f"values ({listing(paths)}); {remedy}."
        )
    copies = {band.layer.path for band in spare}
    every = dict.fromkeys(band for file in group.files for band in file.bands)
    copies -= {b.layer.path for bands in group.held.values() for b in bands if b not in spare}
    if copies:
        progress.log(f"These files are copies, and are left out: {listing(sorted(copies))}.")
    return tuple(b for b in every if b not in spare and b.layer.path not in copies)


def _present(
    present: _Group, groups: Sequence[_Group], baseline: Sequence[Band], progress: Progress
) -> tuple[Band, ...]:
    """The present-day files' bands, unless they add nothing to the baseline."""
    variables = list(present.held)
    matches = zip(variables, match_bands(variables, baseline), strict=True)
    known = {name: [baseline[i] for i in places] for name, places in matches if places}
    changes = any(name in group.held for group in groups for name in variables)
    if not changes or _repeats(present, known):
        return ()
    bands = _bands_once(present, progress)
    # A present that lies among some of the scenarios may not be meant for the others.
    home = next(p for p in present.files[0].path.parents if not read_path([p.name]).is_present)
    beside = [any(home in file.path.parents for file in group.files) for group in groups]
    if any(beside) and not all(beside) and not present.files[0].stated:
        raise InputError(
            f"{_names(present.files)} in {home} is a baseline for only some of the scenarios; "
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
