"""Labelling a set of files together: what varies between them tells their scenarios apart."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sdm_engine.base import names
from sdm_engine.base.errors import InputError, listing
from sdm_engine.raster.band import Band
from sdm_engine.scenarios.labels import Labels, PathText

TABLE_ADVICE = "give a table with the columns gcm, emissions, period and file"


@dataclass(frozen=True, eq=False)
class ClimateFile:
    """A file's bands for one period, what its path says, and any labels that are `stated`.

    `holds` stands for its variables: two files of one scenario differ in it.
    """

    path: Path
    bands: tuple[Band, ...]
    text: PathText
    holds: str = ""
    stated: Labels | None = None


def label_files(files: Sequence[ClimateFile]) -> list[Labels]:
    """Each file's labels. The GCM is the nearest text in its path that is not in every path."""
    unstated = [file for file in files if file.stated is None]
    _check_one_reading(unstated)
    texts = [set(map(names.plain, file.text.rests)) for file in unstated]
    shared = set.intersection(*texts) if texts else set()
    periods = {file.text.labels.period for file in unstated}
    claims = Counter((file.text.labels, file.holds) for file in unstated)
    clashing = max(claims.values(), default=0) > 1

    def labels(file: ClimateFile) -> Labels:
        own = file.text.labels
        # A past year that all the folders share is as likely to be the project's.
        if len(periods) == 1 and own.period.isdigit() and not own.is_another_time:
            own = own if file.text.is_complete else replace(own, period="")
        varying = [rest for rest in file.text.rests if names.plain(rest) not in shared]
        # A name that is complete in itself means the same in any folder.
        if not varying or (file.text.is_complete and not clashing):
            return own
        # With no period, any of the texts may stand for one.
        dated = own.period or own.is_hindcast
        return replace(own, gcm=varying[0] if dated else "_".join(reversed(varying)))

    return [file.stated or labels(file) for file in files]


def _check_one_reading(files: Sequence[ClimateFile]) -> None:
    """Refuse files that agree in one period or pathway of their paths, but differ in another."""
    for kind in ("periods", "pathways"):
        others: dict[str, dict[frozenset[str], Path]] = defaultdict(dict)
        for file in files:
            first, *rest = getattr(file.text, kind) or [""]
            if further := frozenset(rest) - {first}:
                others[first][further] = file.path
        for first, paths in others.items():
            if len(paths) > 1:
                raise InputError(
                    f"{listing(paths.values(), 4)} all say {first}, but also name different "
                    f"{kind}; leave one in each path, or {TABLE_ADVICE}."
                )
