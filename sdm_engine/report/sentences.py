"""The sentences about a forecast that its log, report and brief share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sdm_engine.maps.reach import assumption
from sdm_engine.prepare.region.occupied import OccupiedArea

Rows = Sequence[Mapping[str, Any]]

_UNCOVERED_TO_MENTION = 0.01
TRACK_RECORD = (
    "On resurveys of 82 species after 6 to 28 years, maps of suitability like these foretold "
    "single sites no better than a map that never changes; no test reaches further ahead."
)


def headline(pathway: Mapping[str, Any], scenarios: Rows) -> str:
    """Say what a pathway does to the range by a period, from its row and every scenario's."""
    when, lost = period_title(pathway), pathway["lost_share"]
    if np.isnan(lost):
        later = round_km2(pathway["future_km2"])
        return f"{when}: the baseline has no range, and the future has {later}."

    def interval(name: str, sign: str) -> str:
        low, high = pathway[f"{name}_low"], pathway[f"{name}_high"]
        return "" if np.isnan(low) else f" (80% interval {low:{sign}z.0%} to {high:{sign}z.0%})"

    text = (
        f"{when}: {lost:.0%} of the range of {round_km2(pathway['current_km2'])} is lost"
        f"{interval('lost_share', '')}, which is the change if the species cannot move. With "
        f"gains, it changes by {pathway['rci']:+z.0%}{interval('rci', '+')}."
    )
    rows = [
        row for row in scenarios if period_title(row) == when and not np.isnan(row["lost_share"])
    ]
    uncovered = max(r["uncovered_km2"] / (r["uncovered_km2"] + r["current_km2"]) for r in rows)
    if uncovered >= _UNCOVERED_TO_MENTION:
        text += f" Up to {uncovered:.0%} of the range has no future data, and is not counted."
    if len(rows) < 2:
        return f"{text} This rests on one climate model."
    losses = [row["lost_share"] for row in rows]
    return f"{text} Its {len(rows)} climate models lose {min(losses):.0%} to {max(losses):.0%}."


def period_title(row: Mapping[str, Any]) -> str:
    return ", ".join(filter(None, (row["emissions"], row["period"]))) or "The future"


def round_km2(area: float, digits: int = 3) -> str:
    return f"{float(f'{area:.{digits}g}'):,.{int(0 < area < 10 ** (digits - 1))}f} km²"


def reach_assumptions(pathways: Rows) -> str:
    reaches = {row["period"] or "the future": row["reach_km"] for row in pathways}
    if np.isnan(list(reaches.values())).any():
        return assumption(np.nan)
    by_period = ", ".join(f"{km:,.0f} km for {period}" for period, km in reaches.items())
    elsewhere = round_km2(pathways[0]["elsewhere_km2"])
    return (
        "The range is the suitable ground that links to the records; another "
        f"{elsewhere} are suitable elsewhere, and are in no total. "
        f"Gains count only within reach of the range: {by_period}."
    )


def horizon_loss(row: Mapping[str, Any]) -> str:
    """Say what a pathway loses by the user's horizon."""
    when = f"{row['emissions'] or 'The future'}, from {row['from_year']} to {row['to_year']}"
    if np.isnan(row["lost_share"]):
        return f"{when}: no loss is given, as there is no range or no period reaches that far."
    low, high = row["lost_share_low"], row["lost_share_high"]
    interval = "" if np.isnan(low) else f" ({low:z.0%} to {high:z.0%})"
    return f"{when}: {row['lost_share']:z.0%} of the range is lost{interval}, by interpolation."


def occupied_area(area: OccupiedArea) -> str:
    """Give the records' extent of occurrence and area of occupancy, and their limits."""
    extent = f"an extent of occurrence of {area.eoo_km2:,.0f} km² (their convex hull)"
    if np.isnan(area.eoo_km2):
        extent = "no extent of occurrence, as they span more than a hemisphere,"
    return (
        f"The {area.records:,} usable presences, before thinning to cells, have {extent} and an "
        f"area of occupancy of {area.aoo_km2:,.0f} km² (cells of 2 km). Ground that nobody "
        "surveyed is missing from these, and they assign no Red List category."
    )
