"""The report of a run over many scenarios."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sdm_engine.algorithms.common.algorithm import Finding
from sdm_engine.models.model import Model
from sdm_engine.prepare.background.around import AT_EDGE
from sdm_engine.report.drawing import COLOURS, literal, new_plot
from sdm_engine.report.forecast_pictures import (
    ForecastMaps,
    baseline_picture,
    change_maps,
    extrapolation_maps,
)
from sdm_engine.report.page import (
    Block,
    Heading,
    Picture,
    Text,
    citation_blocks,
    shown,
    stacked,
    write_page,
)
from sdm_engine.report.sentences import (
    TRACK_RECORD,
    Rows,
    headline,
    horizon_loss,
    occupied_area,
    period_title,
    reach_assumptions,
)
from sdm_engine.scenarios.labels import middle_year

_MOST_PANELS = 60
_MOST_ZONES = 50
_COLUMNS = {
    "zone": "Zone",
    "scenario": "Scenario",
    "current_km2": "Baseline km²",
    "future_km2": "Future km²",
    "extrapolated_share": "Extrapolated",
    "lost_share": "Lost",
    "lost_share_lagged": "Lost so far, with a lag",
    "rci": "Change",
    "rci_limited": "With limited dispersal",
    "weighted_shift_km": "Shift km",
    "weighted_shift_bearing": "Bearing",
}
_PERCENTS = ("extrapolated_share", "rci", "rci_limited", "lost_share", "lost_share_lagged")

_LAG = (
    " The maps of expected occurrence allow for a lag, and did a little better. Their smaller loss "
    "is what a survey might find at the time, and the rest may still follow."
)


def write_forecast_report(
    path: Path,
    model: Model,
    rule: str,
    threshold: float,
    result: Mapping[str, Any],
    maps: ForecastMaps,
) -> None:
    scenarios, periods = result["scenarios"], result["periods"]
    changes, occupied = maps.changes, model.training.occupied
    titles = {row["scenario"]: period_title(row) for row in periods}
    by_period = {title: changes[name] for name, title in titles.items()}
    beyond = {titles[name]: item for name, item in maps.extrapolation.items()}
    by_scenario = {row["scenario"]: changes[row["scenario"]] for row in scenarios[:_MOST_PANELS]}
    n_novel = sum(row.get("extrapolated_share", 0) > 0.1 for row in scenarios)
    caution = (
        f"In {n_novel} of the {len(scenarios)} scenarios, over a tenth of the lost, kept and "
        "gained range lies beyond the training data, where the model is a guess."
    )
    note = (
        f"Members are combined by {rule}, and cut at {shown(threshold)}. A pathway's figures "
        "are medians over its climate models, and its map pools them. Change is the future area "
        "over the baseline's, less 1. The intervals allow for the records, the members, the "
        "threshold and the climate models, but not for adaptation, lags or land use."
    )
    blocks: list[Block | None] = [
        *(Text(headline(row, scenarios), "verdict") for row in periods),
        *(Text(horizon_loss(row)) for row in result["horizon"]),
        Text(caution, "caution") if n_novel else None,
        Text(AT_EDGE, "caution") if AT_EDGE in model.training.cautions else None,
        Text(reach_assumptions(periods), "note"),
        Text(note, "note"),
        Text(TRACK_RECORD + _LAG * ("lost_share_lagged" in periods[0]), "note"),
        *map(Text, result["notes"]),
        Text(occupied_area(occupied)) if occupied else None,
        Heading("By pathway and period"),
        _table(periods),
        baseline_picture(maps, model.scale),
        change_maps("Consensus change", by_period, most_across=3),
        _area_through_time(scenarios),
        Heading("Extrapolation") if beyond else None,
        extrapolation_maps(beyond) if beyond else None,
        *_zone_blocks(result["zones"], titles),
        Heading("Sources of uncertainty"),
        _shares_picture(result["shares"]),
        Heading("Each scenario"),
        change_maps("Change by scenario", by_scenario, most_across=5),
        _table(scenarios),
        *citation_blocks(result["citations"]),
    ]
    write_page(path, f"{model.species or 'A species'} under {len(scenarios)} scenarios", blocks)


def _zone_blocks(zones: Rows, titles: Mapping[str, str]) -> list[Block]:
    """Each pathway's totals in the zones that hold the most range."""
    if not zones:
        return []
    rows = [
        {**row, "scenario": titles[row["scenario"]]} for row in zones if row["scenario"] in titles
    ]
    sizes: dict[str, float] = {}
    for row in rows:
        sizes[row["zone"]] = max(sizes.get(row["zone"], 0), row["current_km2"], row["future_km2"])
    listed = sorted(filter(sizes.__getitem__, sizes), key=lambda zone: -sizes[zone])[:_MOST_ZONES]
    note = (
        f"The range lies in {sum(map(bool, sizes.values())):,} of {len(sizes):,} zones. The table "
        f"has up to {_MOST_ZONES} with the most of it, as medians over the climate models; "
        "zones.csv has all. Brackets are 80% intervals. They use the whole range's error, so they "
        "are too narrow for a zone that holds little of it."
    )
    kept = [row for zone in listed for row in rows if row["zone"] == zone]
    return [
        Heading("By zone"),
        Text(note, "note"),
        *([_table(kept, with_intervals=True)] if kept else []),
    ]


def _table(rows: Rows, with_intervals: bool = False) -> Finding:
    kept = [name for name in _COLUMNS if name in rows[0]]

    def cell(name: str, row: Mapping[str, Any]) -> Any:
        value, low = row.get(name, np.nan), row.get(f"{name}_low", np.nan)
        if with_intervals and not np.isnan(low):
            return f"{100 * value:z.0f} ({100 * low:z.0f} to {100 * row[f'{name}_high']:z.0f})"
        if name == "scenario":  # so that a line breaks between its parts
            return value.replace("_", " ")
        return round(100 * value) if name in _PERCENTS and not np.isnan(value) else value

    body = tuple(tuple(cell(name, row) for name in kept) for row in rows)
    return Finding("", tuple(_COLUMNS[name] + " %" * (name in _PERCENTS) for name in kept), body)


def _area_through_time(scenarios: Rows) -> Picture:
    periods = list(dict.fromkeys(row["period"] for row in scenarios))
    figure, axes = new_plot(7, 3.8, (0.11, 0.12, 0.68, 0.84))
    parts = []
    past = (middle_year(periods[0]) or 0) < 0
    labels = [*periods, "baseline"] if past else ["baseline", *periods]
    for turn, emissions in enumerate(dict.fromkeys(row["emissions"] for row in scenarios)):
        rows = [row for row in scenarios if row["emissions"] == emissions]
        areas = {p: [row["future_km2"] for row in rows if row["period"] == p] for p in periods}
        areas["baseline"] = [row["current_km2"] for row in rows]
        x = [place for place, label in enumerate(labels) if areas[label]]
        shown_areas = [areas[labels[i]] for i in x]
        low, middle, high = (
            np.array(list(map(pick, shown_areas))) for pick in (min, np.median, max)
        )
        colour = COLOURS[turn % len(COLOURS)]
        axes.fill_between(x, low / 1000, high / 1000, color=colour, alpha=0.18, linewidth=0)
        axes.plot(x, middle / 1000, "o-", color=colour, label=literal(emissions or "scenarios"))
        spread = {"least_km2": low, "median_km2": middle, "most_km2": high}
        parts.append({"emissions": emissions, "period": [labels[i] for i in x], **spread})
    axes.set_xticks(range(len(labels)), [literal(label or "scenarios") for label in labels])
    axes.set(ylabel="Range (1,000 km²)", ylim=(0, None))
    figure.legend(loc="center right", frameon=False, fontsize=9)
    caption = "The median of the GCMs, and their spread."
    return Picture("Area through time", figure, caption, stacked(parts))


def _shares_picture(shares: Rows) -> Picture:
    periods = list(dict.fromkeys(row["period"] for row in shares))
    sources = list(dict.fromkeys(row["source"] for row in shares))
    share_of = {(row["period"], row["source"]): np.nan_to_num(row["share"]) for row in shares}
    height = 1.1 + 0.4 * len(periods)
    figure, axes = new_plot(7, height, (0.14, 0.5 / height, 0.83, 1 - 0.95 / height))
    labels, left = [literal(period) for period in periods], np.zeros(len(periods))
    for turn, source in enumerate(sources):
        widths = np.array([share_of.get((period, source), 0) for period in periods])
        colour = "#999999" if source == "interactions" else COLOURS[turn]
        axes.barh(labels, widths, left=left, color=colour, label=source)
        left = left + widths
    axes.set(xlabel="Share of the variance in scores", xlim=(0, 1))
    axes.invert_yaxis()
    figure.legend(loc="upper center", ncols=5, frameon=False, fontsize=9)
    caption = "Why the maps of one period differ, over all cells and weighted by area."
    return Picture("Variance shares", figure, caption, stacked(shares))
