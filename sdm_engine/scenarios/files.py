"""The scenarios in a folder, in single rasters, or in a table that names their files."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from sdm_engine.base import names
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.outputs import PathLike
from sdm_engine.base.progress import Progress
from sdm_engine.data.delimited import read_table
from sdm_engine.raster import tags
from sdm_engine.raster.band import RASTER_SUFFIXES, Band, bands_of
from sdm_engine.scenarios.labels import Labels, is_present, labels_of

MOST_SCENARIOS = 1000

_MOST_FILES = 50_000
_COLUMNS = {
    "gcm": ("gcm", "model", "climatemodel"),
    "emissions": ("emissions", "ssp", "rcp", "pathway"),
    "period": ("period", "year", "years"),
    "file": ("file", "path", "files", "layer"),
    "variable": ("variable",),
}


@dataclass(frozen=True, eq=False)
class Scenario:
    labels: Labels
    bands: tuple[Band, ...]


def find_scenarios(
    sources: Sequence[PathLike],
    variables: Sequence[str],
    baseline: Sequence[Band],
    progress: Progress,
) -> list[Scenario]:
    """Find the scenarios, sorted by period, emissions and GCM. Files with equal labels are one."""
    scenarios: dict[tuple[str, ...], Scenario] = {}
    for source in map(Path, sources):
        if not os.path.exists(source):
            raise InputError(f"There is no folder or table {source}; check the path.")
        if source.is_dir():
            entries = _in_folder(source, _rasters_in(source), variables, baseline, progress)
        elif source.name.lower().endswith(RASTER_SUFFIXES):
            entries = _in_folder(source.parent, [source], variables, baseline, progress)
        else:
            entries = _in_table(source)
        for labels, bands in entries:
            progress.check()
            key = tuple(map(names.plain, astuple(labels)))
            known = scenarios.get(key, Scenario(labels, ()))
            scenarios[key] = replace(known, bands=(*known.bands, *bands))
            if len(scenarios) > MOST_SCENARIOS:
                raise InputError(
                    f"{source} holds over {MOST_SCENARIOS:,} scenarios; run them in parts."
                )
    if all(item.labels.is_hindcast for item in scenarios.values()):
        raise InputError(
            f"No scenario in {listing(sources)} holds any of {listing(variables)}; check the "
            "folder and the names of the layers."
        )

    def order(item: Scenario) -> tuple[object, ...]:
        labels = item.labels
        return labels.year or 0, labels.period, labels.emissions, labels.gcm.casefold()

    return sorted(scenarios.values(), key=order)


def _in_folder(
    folder: Path,
    paths: Sequence[Path],
    variables: Sequence[str],
    baseline: Sequence[Band],
    progress: Progress,
) -> Iterator[tuple[Labels, list[Band]]]:
    used, skipped = {os.path.realpath(band.layer.path) for band in baseline}, []
    keys = {names.variable_key(name) for name in variables}
    for path in paths:
        relative = path.relative_to(folder)
        if os.path.realpath(path) in used or is_present(relative):
            progress.log(f"{relative} is taken for a baseline, not a scenario.")
            continue
        bands = bands_of(path)
        labels, variable = labels_of(relative, variables if len(bands) == 1 else ())
        if variable and len(bands) == 1 and names.variable_key(bands[0].name) not in keys:
            bands = [replace(bands[0], name=variable)]
        if any(names.variable_key(band.name) in keys for band in bands):
            # Our own maps know their scenario, however their names were made safe.
            if tags.PERIOD in bands[0].tags or tags.GCM in bands[0].tags:
                labels = Labels.in_tags(bands[0].tags)
            if labels == Labels():
                labels = labels_of(Path(f"{folder.resolve().name}.tif"))[0]
            yield labels, bands
        else:
            skipped.append(relative)
    if skipped:
        progress.log(f"These files hold none of the model's variables: {listing(skipped)}.")


def _rasters_in(folder: Path) -> list[Path]:
    paths: list[Path] = []
    for seen, (place, folders, files) in enumerate(os.walk(folder)):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        visible = (name for name in files if not name.startswith("."))
        paths += [Path(place, name) for name in visible if name.lower().endswith(RASTER_SUFFIXES)]
        if len(paths) + seen > _MOST_FILES:
            raise InputError(
                f"{folder} holds over {_MOST_FILES:,} files; choose a folder inside it."
            )
    return sorted(paths)


def _in_table(path: Path) -> Iterator[tuple[Labels, list[Band]]]:
    """The labels and bands of the file in each row. Paths are relative to the table's folder."""
    table = read_table(path)
    places = {role: names.positions_named(usual, table.columns) for role, usual in _COLUMNS.items()}
    if not places["file"]:
        raise InputError(
            f"{table.name} has no column 'file'; give it gcm, emissions, period and file."
        )
    texts = {
        role: list(table.texts(columns[0])) if columns else [""] * len(table)
        for role, columns in places.items()
    }
    for row, *labels, file, variable in zip(table.rows, *texts.values(), strict=True):
        target = path.parent / file.replace("\\", "/")
        if not file or not os.path.isfile(target):
            raise InputError(
                f"Row {row} of {table.name} names '{file}', which is not a file; correct it."
            )
        bands = bands_of(target)
        named = [replace(bands[0], name=variable)] if variable and len(bands) == 1 else bands
        yield Labels(*labels), named


def scenario_table(scenarios: Sequence[Scenario]) -> dict[str, list[object]]:
    """The table that gives these scenarios again."""
    rows = []
    for item in scenarios:
        for path in dict.fromkeys(band.layer.path for band in item.bands):
            variables = [band.name for band in item.bands if band.layer.path == path]
            rows.append((*astuple(item.labels), path, variables[0] if len(variables) == 1 else ""))
    return dict(zip(_COLUMNS, map(list, zip(*rows, strict=True)), strict=True))
