"""The files of each scenario: grouping them, leaving out copies, and losing none."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from itertools import permutations

from sdm_engine.base import names
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.pairing import HandPairs, unmatched_error
from sdm_engine.base.progress import Progress
from sdm_engine.raster import tags
from sdm_engine.raster.band import Band
from sdm_engine.scenarios.band_names import match_bands
from sdm_engine.scenarios.copies import are_copies, original_among
from sdm_engine.scenarios.labels import PRESENT, Labels
from sdm_engine.scenarios.path_labels import TABLE_ADVICE, ClimateFile, label_files


@dataclass(frozen=True, eq=False)
class FileGroup:
    """Files with equal labels, and the bands among them of each variable that they hold."""

    labels: Labels
    files: list[ClimateFile]
    held: dict[str, list[Band]]

    @property
    def words(self) -> set[str]:
        return {word for file in self.files for word in file.text.words}


def group_of(
    labels: Labels, files: list[ClimateFile], variables: Sequence[str], by_hand: HandPairs
) -> FileGroup:
    bands = list(dict.fromkeys(band for file in files for band in file.bands))
    matches = zip(variables, match_bands(variables, bands, by_hand), strict=True)
    held = {name: [bands[i] for i in places] for name, places in matches if places}
    return FileGroup(labels, files, held)


def grouped(
    files: Sequence[ClimateFile], variables: Sequence[str], by_hand: HandPairs
) -> list[FileGroup]:
    groups: dict[tuple[str, ...], tuple[Labels, list[ClimateFile]]] = {}
    for file, labels in zip(files, label_files(files), strict=True):
        key = tuple(map(names.plain, astuple(labels)))
        groups.setdefault(key, (labels, []))[1].append(file)
    return [group_of(labels, members, variables, by_hand) for labels, members in groups.values()]


def check_none_is_lost(
    others: Sequence[ClimateFile], groups: Sequence[FileGroup], progress: Progress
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
        progress.log(f"These files hold none of the model's variables: {file_names(others)}.")


def file_names(files: Iterable[ClimateFile]) -> str:
    return listing(dict.fromkeys(file.path.name for file in files))


def without_copies(groups: Sequence[FileGroup], progress: Progress) -> list[FileGroup]:
    """Leave out a scenario that has another's values, and that one's name with more added."""
    pools: dict[tuple[str, str], list[FileGroup]] = defaultdict(list)
    for group in groups:
        pools[group.labels.emissions, group.labels.period].append(group)
    copies = set()
    for pool in pools.values():
        for (first, words), (second, more) in permutations([(g, g.words) for g in pool], 2):
            if words < more and second not in copies and repeats(second, first.held):
                progress.log(
                    f"{file_names(second.files)} repeats {file_names(first.files)}: left out."
                )
                copies.add(second)
    return [group for group in groups if group not in copies]


def repeats(group: FileGroup, held: dict[str, list[Band]]) -> bool:
    """Whether all of the group's variables are copies of these."""
    return all(
        name in held and are_copies(band, held[name][0])
        for name, bands in group.held.items()
        for band in bands
    )


def bands_once(group: FileGroup, progress: Progress) -> tuple[Band, ...]:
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
