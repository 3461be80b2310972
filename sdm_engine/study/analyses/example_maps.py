"""One species' maps for the report, from the files that a study's run left beside its tables."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sdm_engine.base.errors import FitError
from sdm_engine.base.output_record import folder_name
from sdm_engine.maps.comparison import overlay_classes
from sdm_engine.raster.thumbnails import thumbnail
from sdm_engine.report import study_figures as draw
from sdm_engine.scenarios.labels import Labels
from sdm_engine.study.analyses.map_names import (
    ALL,
    BASELINE,
    ENSEMBLE_COLUMNS,
    OVERLAY,
    ensemble_names,
    map_names,
)
from sdm_engine.study.analyses.support import in_words
from sdm_engine.study.analyses.tables import AnalysisOutput, ResultTable, StudyTables, by_pathway

if TYPE_CHECKING:
    from pandas import DataFrame

_CELLS = 20_000
# What `StudyTables` holds in place of an empty label.
_BLANK = "(blank)"


def _pooled_rows(tables: StudyTables) -> tuple[str, "DataFrame", Path]:
    """The species, its rows that pool a period, each with its maps' `stem`, and their folder."""
    frame = tables.table("results", "rci")
    needed = {*ENSEMBLE_COLUMNS, "consensus", "threshold", "gcm", "period", "cut"}
    ranged = frame.dropna(subset="rci")["species"]
    species = tables.options.example_species or min(ranged, default="")
    folder = tables.paths["results"].parent / "species" / folder_name(species)
    if not needed <= set(frame) or not any(folder.glob("*.tif")):
        raise FitError("There are no maps from a study's run beside the table of results.")
    of_species = frame[frame["species"] == species]
    levels = of_species[list(ENSEMBLE_COLUMNS)].drop_duplicates()
    of_species = of_species.merge(levels.assign(stem=ensemble_names(levels.to_numpy())), how="left")
    rows = of_species[of_species["gcm"] == ALL].dropna(subset="rci")
    if rows.empty:
        raise FitError(
            f"{species} has no range that is pooled over a period; set pool_periods = true."
        )
    return species, rows, folder


def _period_names(rows: "DataFrame") -> dict[str, str]:
    """The ends of the map files' names, for the baseline and these rows' pathways and periods."""
    groups = rows.reindex(columns=["emissions", "period"], fill_value=ALL).drop_duplicates()
    groups = groups.sort_values(["period", "emissions"])
    pooled = [Labels(ALL, *texts) for texts in groups.replace(_BLANK, "").to_numpy()]
    titles = [BASELINE.period, *by_pathway(groups)["period"]]
    return dict(zip(titles, map_names([BASELINE, *pooled]), strict=True))


def _map_table(maps: Mapping[str, tuple[Path, float | None]]) -> tuple["DataFrame", str | None]:
    """x, y and a column for each map, cut if it has a threshold, on a lattice around the ranges."""
    import pandas as pd

    layers, grids = {}, []
    for label, (path, cut) in maps.items():
        if not path.is_file():
            raise FitError(f"The map {path.name} is missing; run the study again.")
        small = thumbnail(path)
        values = small.values
        layers[label] = values if cut is None else np.where(np.isnan(values), np.nan, values >= cut)
        grids.append(small.grid)
    grid = max(grids, key=lambda item: item.width)
    # A study's resolutions differ, so every map is read at the cells of the finest.
    centres = grid.centres(np.arange(grid.width * grid.height))
    for (label, values), layer_grid in zip(layers.items(), grids, strict=True):
        cells = layer_grid.cells_at(centres)
        layers[label] = np.where(cells < 0, np.nan, values.ravel()[cells])
    occupied = np.any([values > 0 for values in layers.values()], axis=0)
    places = np.divmod(np.flatnonzero(occupied | ~occupied.any()), grid.width)
    spans = [
        np.arange(max(axis.min() - margin, 0), min(axis.max() + margin + 1, size))
        for axis, size in zip(places, (grid.height, grid.width), strict=True)
        for margin in [np.ptp(axis) // 8 + 2]
    ]
    step = int(np.ceil(np.sqrt(len(spans[0]) * len(spans[1]) / _CELLS)))
    cells = (spans[0][::step, None] * grid.width + spans[1][::step]).ravel()
    columns = {"x": centres.x, "y": centres.y, **layers}
    return pd.DataFrame({name: values[cells] for name, values in columns.items()}), grid.crs


def overlay(tables: StudyTables) -> AnalysisOutput:
    if (rules := tables.table("results", "consensus")["consensus"].nunique()) < 2:
        raise FitError("There are not two consensus rules to compare.")
    species, rows, folder = _pooled_rows(tables)
    periods = _period_names(rows)
    first = rows.iloc[0]
    files = {period: f"{first['stem']}_{OVERLAY}_{name}.tif" for period, name in periods.items()}
    frame, crs = _map_table({period: (folder / file, None) for period, file in files.items()})
    classes = {item.label: item.colour for item in overlay_classes(rules)}
    yield ResultTable(
        "consensus_overlay",
        f"How many consensus rules call a place suitable for {species} (Zhang Fig. 3), with "
        f"predictors '{first['predictors']}' and the first threshold. The species' "
        "folders hold these maps in full.",
        frame,
        partial(draw.class_maps, crs=crs, classes=classes),
    )


def contrast(tables: StudyTables) -> AnalysisOutput:
    species, rows, folder = _pooled_rows(tables)
    latest = by_pathway(rows)["period"]
    rows = rows[latest == latest.max()].sort_values("rci", kind="stable")
    if len(rows) < 2:
        raise FitError("There is only one set of decisions.")
    maps, cases, decisions = {}, [], tables.decisions(rows.drop(columns="stem"))
    for label, place in ("Best case", -1), ("Worst case", 0):
        row = rows.iloc[place]
        for time, name in _period_names(rows).items():
            path = folder / f"{row['stem']}_{row['consensus']}_{name}.tif"
            maps[f"{label}: {time}"] = path, row["cut"]
        levels = ", ".join(f"{name} {row[name]}" for name in decisions)
        details = "; ".join(filter(None, (levels, in_words(rows.iloc[[place]]))))
        cases.append(f"{label} ({row['rci']:+.0%}): {details}.")
    frame, crs = _map_table(maps)
    yield ResultTable(
        "contrasting_ranges",
        f"All the ground that suits {species} under the sets of decisions that differ most, with "
        f"the period's scenarios pooled (Steen Fig. 2). {' '.join(cases)} The baseline shown is "
        "the observed climate, even where change is measured from hindcasts. The percentages are "
        "those of the results, which may count only the range and be medians over climate models.",
        frame,
        partial(draw.class_maps, crs=crs, classes={"unsuitable": "#ebebeb", "suitable": "#009e73"}),
    )
