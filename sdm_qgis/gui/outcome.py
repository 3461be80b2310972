"""What a run found, as rich text: alone, or beside another run."""

import csv
import os
from pathlib import Path

from qgis.core import QgsProject

from sdm_engine.base.errors import listing

from ..translation import tr
from . import plan, texts
from .runs import Run

_MOST_AREAS = 5
_POOLED = "all"

Row = dict[str, str]


def _rows(table: Path) -> list[Row]:
    if not table.is_file():
        return []
    with table.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def pathways(run: Run) -> list[Row]:
    """The forecast's row for each pathway and period."""
    return _rows(run.folder / plan.FORECAST / "consensus_change.csv")


def _species_rows(run: Run) -> list[Row]:
    """The study's row for each species, pathway and period."""
    rows = _rows(run.folder / plan.STUDY_RESULTS / "results.csv")
    return [row for row in rows if row["gcm"] == _POOLED]


def when(row: Row) -> str:
    parts = (text for text in (row["period"], row["emissions"]) if text not in ("", _POOLED))
    return ", ".join(parts) or tr("the future")


def _changes(run: Run) -> dict[str, str]:
    """Each change in words, by its title: the whole range's, and then each report area's."""
    if run.choices.all_species:
        return {f"{r['species']}, {when(r)}:": texts.range_change(r) for r in _species_rows(run)}
    whole = {row["scenario"]: row for row in pathways(run)}
    changes = {tr("Range in {period}:").format(period=when(r)): r for r in whole.values()}
    zones = [r for r in _rows(run.folder / plan.FORECAST / "zones.csv") if r["scenario"] in whole]
    zones = [r for r in zones if float(r["current_km2"]) or float(r["future_km2"])]
    by_size = sorted(zones, key=lambda row: -float(row["current_km2"]))
    for zone in list(dict.fromkeys(row["zone"] for row in by_size))[:_MOST_AREAS]:
        name = zone if run.choices.area_field else tr("Report area")
        rows = (row for row in zones if row["zone"] == zone)
        changes |= {f"{name}, {when(whole[row['scenario']])}:": row for row in rows}
    return {title: texts.range_change(row) for title, row in changes.items()}


def _assumptions(run: Run) -> str:
    rows, sentences = pathways(run) or _species_rows(run), []
    if rows and rows[0]["reach_km"]:
        sentences.append(
            tr(
                "The range is the suitable ground that links to the records, and gains count only "
                "within reach of it. Brackets hold 80% intervals."
            )
        )
    if rows and run.choices.report_area:
        text = tr("Up to {count} report areas that hold any range are listed; zones.csv has all.")
        sentences.append(text.format(count=_MOST_AREAS))
    if run.settings:
        text = tr("Set in the full tool: {settings}.")
        given = [f"{label} = {value}" for label, value in run.settings.items()]
        sentences.append(text.format(settings=listing(given, 40)))
    return "".join(map(texts.paragraph, sentences))


def described(run: Run, more_links: dict[str, Path | str]) -> str:
    paths = {
        tr("One-page brief"): run.folder / plan.BRIEF,
        tr("Report") if run.choices.all_species else tr("Model report"): Path(run.report),
        tr("Table"): run.folder / plan.STUDY_RESULTS / "results.csv",
        tr("Forecast report"): run.folder / plan.FORECAST_REPORT,
    }
    verdict, meaning = texts.score_words(run.auc, run.background)
    if run.choices.all_species:
        verdict, meaning = tr("All species:"), tr("The report has each one's test scores.")
    targets: dict[str, Path | str] = {k: path for k, path in paths.items() if path.exists()}
    return (
        texts.paragraph(meaning, verdict)
        + "".join(texts.paragraph(text, title) for title, text in _changes(run).items())
        + _assumptions(run)
        + texts.links(targets | {tr("Folder"): run.folder} | more_links)
        + texts.paragraph(str(run.folder), tr("Saved in"))
        + texts.cautions(run.warnings)
    )


def _labels() -> dict[str, str]:
    """The form's word for each of its choices."""
    return {
        "records": tr("Records"),
        "crs": tr("Their CRS"),
        "species_field": tr("Species field"),
        "species": tr("Species"),
        "all_species": tr("All species"),
        "response_field": tr("Response field"),
        "ignored": tr("Ignored fields"),
        "allow_loss": tr("Go on when most records are left out"),
        "left_out": tr("Places left out"),
        "target_group": tr("Other species"),
        "layers": tr("Layers"),
        "classes": tr("Classes"),
        "futures": tr("Futures"),
        "unused": tr("Variables left out"),
        "region": tr("Region"),
        "report_area": tr("Report area"),
        "area_field": tr("Totals for"),
        "anywhere": tr("Range anywhere"),
        "threshold": tr("Threshold"),
        "horizon_start": tr("Loss from"),
        "horizon_year": tr("Loss to"),
    }


def _in_words(value: object, short: bool) -> str:
    if isinstance(value, bool):
        return tr("yes") if value else tr("no")
    if not value:
        return tr("not set")
    if isinstance(value, tuple):
        return listing([_in_words(item, short) for item in value], 40)
    if (layer := QgsProject.instance().mapLayer(str(value))) is not None:
        return layer.name() if short else layer.publicSource()
    return os.path.basename(str(value)) if short and os.path.isabs(str(value)) else str(value)


def compared(first: Run, second: Run) -> str:
    """The choices that differ, and then both runs' numbers."""
    runs, differing = (first, second), []
    for key, label in _labels().items():
        values = [getattr(run.choices, key) for run in runs]
        if values[0] != values[1]:
            short = _in_words(values[0], True) != _in_words(values[1], True)
            differing.append([label, *(_in_words(value, short) for value in values)])
    for label in first.settings | second.settings:
        if first.settings.get(label) != second.settings.get(label):
            differing.append([label, *(run.settings.get(label, tr("not set")) for run in runs)])
    numbers = [[tr("AUC"), *("" if run.auc is None else f"{run.auc:.2f}" for run in runs)]]
    changes = list(map(_changes, runs))
    for title in changes[0] | changes[1]:
        numbers.append([title.removesuffix(":"), *(own.get(title, "") for own in changes)])
    same = "" if differing else texts.paragraph(tr("The two were run with the same choices."))
    caution = ""
    if first.settings != second.settings or any(
        getattr(first.choices, k) != getattr(second.choices, k) for k in plan.TESTED_ON
    ):
        caution = texts.cautions([tr("They may be tested on other rows, so AUC cannot rank them.")])
    return same + texts.grid([["", first.name, second.name], *differing, *numbers]) + caution


def maps_of(run: Run) -> dict[str, tuple[Path, str]]:
    """The file and caption of each map that is still there, by its title."""
    if run.choices.all_species:
        return _study_maps(run.folder / plan.STUDY_RESULTS)
    maps = {}
    for row in pathways(run):
        path = run.folder / plan.FORECAST / "change" / f"{row['scenario']}.tif"
        caption = tr("The range: {change} Brackets hold an 80% interval.")
        title = tr("Change by {period}").format(period=when(row))
        maps[title] = path, caption.format(change=texts.range_change(row))
    caption = tr("Higher scores are more suitable. A score alone does not show presence.")
    present = plan.BASELINE if run.choices.futures else plan.PRESENT
    maps[tr("Suitability now")] = run.folder / present, caption
    trust = " ".join(texts.score_words(run.auc, run.background))
    return {k: (path, f"{text} {trust}") for k, (path, text) in maps.items() if path.is_file()}


def _study_maps(folder: Path) -> dict[str, tuple[Path, str]]:
    maps = {}
    for path in sorted(folder.glob("richness/*.tif"), key=lambda path: path.stem != "baseline"):
        caption = tr("The number of species whose modelled range covers each cell.")
        maps[tr("Richness, {when}").format(when=path.stem.replace("_", " "))] = path, caption
    for path in sorted(folder.glob("change/*/*.tif")):
        title = f"{path.parent.name}, {path.stem}".replace("_", " ")
        maps[title] = path, tr("Change in the modelled range, pooled over the climate models.")
    return maps
