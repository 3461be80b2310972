"""The climate files in a folder, in a single raster, or in a table that names them."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from sdm_engine.base import names
from sdm_engine.base.errors import InputError
from sdm_engine.base.pairing import HandPairs, distinctive_parts, name_in
from sdm_engine.data.delimited import read_table
from sdm_engine.raster import tags
from sdm_engine.raster.band import RASTER_SUFFIXES, Band, bands_of
from sdm_engine.scenarios.band_names import is_self_named, match_bands
from sdm_engine.scenarios.labels import Labels, PathText, labels_above, read_path
from sdm_engine.scenarios.path_labels import ClimateFile

COLUMNS = {
    "gcm": ("gcm", "model", "climatemodel"),
    "emissions": ("emissions", "ssp", "rcp", "pathway"),
    "period": ("period", "year", "years"),
    "file": ("file", "path", "files", "layer"),
    "variable": ("variable",),
}

_MOST_FILES = 50_000


def files_in(source: Path, variables: Sequence[str], by_hand: HandPairs) -> Iterator[ClimateFile]:
    """Every file of a source. One that shows no sign of the variables `holds` nothing."""
    if not os.path.exists(source):
        raise InputError(f"There is no folder or table {source}; check the path.")
    if source.is_dir():
        folder, paths = source, _rasters_in(source)
    elif source.name.lower().endswith(RASTER_SUFFIXES):
        folder, paths = source.parent, [source]
    else:
        yield from _in_table(source)
        return
    parts, above = distinctive_parts(variables), folder.resolve()
    for path in paths:
        for year, bands in _by_year(bands_of(path)).items():
            relative = path.relative_to(folder)
            stem, bands, holds = _without_variable(relative.stem, bands, variables, by_hand, parts)
            text = read_path([stem, *reversed(relative.parent.parts)])
            if year and not text.is_present:
                text = replace(text, periods=(year,))
            if not text.periods and not text.is_present:
                outer = labels_above(above)
                if text.labels == Labels():
                    text = replace(read_path([above.name]), is_present=False)
                periods = tuple(filter(None, [outer.period])) or text.periods
                pathways = text.pathways or tuple(filter(None, [outer.emissions]))
                text = replace(text, periods=periods, pathways=pathways)
            # Our own maps know their scenario, however their names were made safe.
            stated = Labels.in_tags(bands[0].tags)
            known = tags.PERIOD in bands[0].tags or tags.GCM in bands[0].tags
            yield ClimateFile(path, tuple(bands), text, holds, stated if known else None)


def _without_variable(
    stem: str, bands: list[Band], variables: Sequence[str], by_hand: HandPairs, parts: Sequence[str]
) -> tuple[str, list[Band], str]:
    """A file's name less its variable, its bands, and what it holds if it may serve the model."""
    matches = zip(variables, match_bands(variables, bands, by_hand), strict=True)
    held = [name for name, places in matches if places]
    if len(bands) == 1 and not (names.bioclim_within(stem) or names.monthly_key(stem)):
        spelt = [*variables, *(other for others in by_hand.values() for other in others)]
        name, rest = name_in(stem, spelt)
        if name and (held or not is_self_named(bands[0])):
            return rest, bands if held else [replace(bands[0], name=name)], (held or [name])[0]
        for part in parts:
            pattern = r"[ _.0-]*".join(map(re.escape, part)) + r"(?!\d)" * part[-1].isdigit()
            if found := re.search(pattern, stem, re.IGNORECASE):
                return f"{stem[: found.start()]}/{stem[found.end() :]}", bands, part
    # A file of thetao_mean may be called thetao_ssp245.
    own = {word for band in bands for word in names.tokens(band.name)}
    unusual = [name for name in held if not (names.bioclim_within(name) or names.monthly_key(name))]
    for word in sorted(own & {word for name in unusual for word in names.tokens(name)}):
        if len(word) > 1 and word.isalpha() and len(held) < len(variables):
            stem = name_in(stem, [word])[1]
    return stem, bands, ",".join(held)


def _by_year(bands: list[Band]) -> dict[str, list[Band]]:
    """The bands of each period on a time axis, less the year in their names; or all, under ''."""
    years: dict[str, list[Band]] = {}
    undated = []
    for band in bands:
        year = str(band.date[0]) if band.date else ""
        name = re.sub(rf"_{year}(?=(_\d\d){{0,2}}$)", "", band.name) if year else band.name
        if name == band.name:
            undated.append(band)
        else:
            years.setdefault(year, []).append(replace(band, name=name))
    # Single years are weather, not climates.
    if len(years) < 2 or any(str(int(year) + 1) in years for year in years):
        return {"": bands}
    return {year: [*dated, *undated] for year, dated in years.items()}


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


def _in_table(path: Path) -> Iterator[ClimateFile]:
    """The file in each row, with its labels. Paths are relative to the table's folder."""
    table = read_table(path)
    places = {role: names.positions_named(usual, table.columns) for role, usual in COLUMNS.items()}
    if not places["file"]:
        raise InputError(
            f"{table.name} has no column 'file'; give it gcm, emissions, period and file."
        )
    texts = {
        role: list(table.texts(columns[0])) if columns else [""] * len(table)
        for role, columns in places.items()
    }
    for row, gcm, emissions, period, file, variable in zip(
        table.rows, *texts.values(), strict=True
    ):
        target = path.parent / file.replace("\\", "/")
        if not file or not os.path.isfile(target):
            raise InputError(
                f"Row {row} of {table.name} names '{file}', which is not a file; correct it."
            )
        years = _by_year(bands_of(target))
        for year, bands in ({period: years[period]} if period in years else years).items():
            named = [replace(bands[0], name=variable)] if variable and len(bands) == 1 else bands
            text = PathText(is_present=not (gcm or emissions) and read_path([period]).is_present)
            labels = Labels(gcm, emissions, year or period)
            yield ClimateFile(target, tuple(named), text, file, labels)
