"""What a forecast's one-page brief says, in plain words and round numbers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sdm_engine.algorithms.table import REFITTABLE
from sdm_engine.analysis.reliance import Driver
from sdm_engine.base.errors import listing
from sdm_engine.climate.labels import label_of
from sdm_engine.models.assessment import cautions, skill_word
from sdm_engine.models.member import Member
from sdm_engine.models.model import Model
from sdm_engine.prepare.background.around import AT_EDGE
from sdm_engine.projection.projector import Projection
from sdm_engine.report.odmap import title_of
from sdm_engine.report.sentences import Rows, period_title, round_km2
from sdm_engine.version import VERSION

_MOST_CITATIONS, _MOST_HORIZONS, _MOST_ZONES = 3, 4, 3
# A variable is named if it moves the scores by this share of all variables' effects.
_SHARE_TO_NAME = 0.15
# By the forcing in 2100 that ends a pathway's name.
_EMISSIONS = {"19": "very low", "26": "low", "45": "moderate", "70": "high", "85": "very high"}


@dataclass(frozen=True, eq=False)
class BriefFacts:
    """A forecast's `result` and how it was made. The `drivers` are of its `hardest` pathway."""

    model: Model
    result: Mapping[str, Any]
    drivers: Sequence[Driver]
    rule: str
    threshold: float
    projection: Projection
    static: Sequence[str]
    has_habitat: bool
    has_hindcasts: bool
    has_zones: bool


def hardest(periods: Rows) -> Mapping[str, Any]:
    """The pathway and period that loses most."""
    return max(periods, key=lambda row: np.nan_to_num(row["lost_share"]))


def mildest(periods: Rows) -> Mapping[str, Any]:
    """The pathway that loses least in the period of the hardest."""
    rows = [row for row in periods if row["period"] == hardest(periods)["period"]]
    return min(rows, key=lambda row: np.nan_to_num(row["lost_share"]))


def plain_title(row: Mapping[str, Any]) -> str:
    """Such as 'high emissions (ssp370), 2090'."""
    match = re.fullmatch(r"(?:ssp\d|rcp)(\d\d)", row["emissions"].lower())
    level = _EMISSIONS.get(match[1]) if match else None
    named = f"{level} emissions ({row['emissions']})" if level else row["emissions"]
    return period_title({"emissions": named, "period": row["period"]})


def percent(share: float, sign: str = "") -> str:
    """A share to the nearest 5%, or 1% near none and all, which it is never rounded to."""
    if np.isnan(share):
        return "unknown"
    step = 1 if abs(share) < 0.1 or 0.95 < abs(share) < 1 else 5
    rounded = step * round(100 * share / step)
    if not rounded:
        return "under 1%" if share > 0 and not sign else "0%"
    if abs(share) < 1:
        rounded = max(min(rounded, 99), -99)
    return f"{rounded:{sign}d}%"


def with_interval(row: Mapping[str, Any], name: str, sign: str = "") -> str:
    middle, low, high = (percent(row[name + end], sign) for end in ("", "_low", "_high"))
    return middle if np.isnan(row[f"{name}_low"]) else f"{middle} ({low} to {high})"


def summary(facts: BriefFacts) -> str:
    periods = facts.result["periods"]
    worst, best = hardest(periods), mildest(periods)
    if np.isnan(worst["lost_share"]):
        return "The model finds no present range, so it cannot say how much would be lost."
    text = (
        f"The modelled range covers about {round_km2(worst['current_km2'], 2)} today. For "
        f"{plain_title(worst)}, {with_interval(worst, 'lost_share')} of it becomes unsuitable"
    )
    if best is not worst:
        text += f"; for {plain_title(best)}, {with_interval(best, 'lost_share')}"
    changes = " and ".join(
        percent(row["rci"], "+") for row in (worst, best)[: 1 + (best is not worst)]
    )
    return f"{text}. If the species spreads to new ground, its range changes by {changes}."


def sections(facts: BriefFacts) -> dict[str, str]:
    """The paragraphs under the figure, by heading."""
    texts = {
        "In the report area": _report_area(facts),
        "For an assessment": _assessment(facts),
        "What drives it": _drivers(facts),
        "How far to trust it": _trust(facts),
        "What was assumed": _assumed(facts),
    }
    return {heading: text for heading, text in texts.items() if text}


def _report_area(facts: BriefFacts) -> str:
    """The result of the zones that hold most range, for the pathways that the page maps."""
    periods = facts.result["periods"]
    mapped = {row["scenario"]: row for row in (hardest(periods), mildest(periods))}
    zones: dict[str, list[dict[str, Any]]] = {}
    for name, pathway in mapped.items():
        for row in (row for row in facts.result["zones"] if row["scenario"] == name):
            zones.setdefault(row["zone"], []).append({**pathway, **row})
    if not zones:
        return "The report area lies outside the layers' data." if facts.has_zones else ""

    def size(zone: str) -> tuple[float, float]:
        return zones[zone][0]["current_km2"], max(row["future_km2"] for row in zones[zone])

    ranked = sorted((zone for zone in zones if any(size(zone))), key=size, reverse=True)
    if not ranked:
        return "The report area holds none of the range, today or under the mapped pathways."
    if len(zones) == 1:
        parts = [_zone_result("The report area", zones[ranked[0]])]
    else:
        parts = [f"The range lies in {len(ranked):,} of {len(zones):,} zones."]
        # For room on the page, several zones get only the pathway that loses most.
        for zone in ranked[:_MOST_ZONES]:
            name = f"Zone {zone}" if zone.isdigit() else zone or "The unnamed zone"
            parts.append(_zone_result(name, zones[zone][:1]))
        parts += ["The others are in the forecast's tables."] * (len(ranked) > _MOST_ZONES)
    parts.append("A small area is less certain than its brackets say.")
    return " ".join([*parts, "All other figures are for the whole range."])


def _zone_result(name: str, rows: Rows) -> str:
    if not rows[0]["current_km2"]:
        gains = (f"{round_km2(row['future_km2'], 2)} for {plain_title(row)}" for row in rows)
        return f"{name} holds none of the range today, and gains {' and '.join(gains)}."
    results = (
        f"{plain_title(row)}, {with_interval(row, 'lost_share')} of that is lost, and the net "
        f"change is {with_interval(row, 'rci', '+')}"
        for row in rows
    )
    area = round_km2(rows[0]["current_km2"], 2)
    return f"{name} holds about {area} of the range today. For {'; for '.join(results)}."


def _assessment(facts: BriefFacts) -> str:
    area, horizon, parts = facts.model.training.occupied, facts.result["horizon"], []
    if area:
        extent = (
            ""
            if np.isnan(area.eoo_km2)
            else f"span {round_km2(area.eoo_km2, 2)} (extent of occurrence) and "
        )
        parts.append(
            f"The records {extent}occupy {round_km2(area.aoo_km2, 2)} (area of occupancy)."
        )
    if horizon:
        losses = (
            f"{with_interval(row, 'lost_share')} for {row['emissions'] or 'this future'}"
            for row in horizon
        )
        parts.append(
            f"From {horizon[0]['from_year']} to {horizon[0]['to_year']}, the loss is "
            f"{listing(losses, _MOST_HORIZONS)}, if it is steady between the modelled periods."
        )
    return " ".join([*parts, "No Red List category is assigned."]) if parts else ""


def _drivers(facts: BriefFacts) -> str:
    if not facts.drivers:
        return "This cannot be told, because the model has no located records on these layers."

    def named(driver: Driver) -> str:
        words = label_of(driver.name)
        if words != driver.name:
            words = f"the {words[0].lower()}{words[1:]} ({driver.name})"
        way = "a rise" if driver.change > 0 else "a fall" if driver.change < 0 else "a change"
        return f"{way} in {words}"

    least = _SHARE_TO_NAME * sum(abs(driver.effect) for driver in facts.drivers)
    if not least:
        return "No variable on its own changes the suitability where the species was recorded."
    first, last = facts.drivers[0], facts.drivers[-1]
    harm = [d for d in facts.drivers[:3] if d.effect < -least or (d is first and d.effect < 0)]
    where = f"For {plain_title(hardest(facts.result['periods']))}, where the species was recorded,"
    text = f"{where} no variable on its own lowers suitability."
    if harm:
        text = f"{where} suitability is lowered most by {', then '.join(map(named, harm))}."
    if last.effect > least:
        text += f" It is raised by {named(last)}."
    return f"{text} These are associations in the model, not proven causes."


def _trust(facts: BriefFacts) -> str:
    model, periods = facts.model, facts.result["periods"]
    auc, worst = model.metrics.auc, hardest(periods)
    parts = ["The model was not tested against records."]
    if not np.isnan(auc):
        seen = model.held_out.kind == "resubstitution"
        test = "its own records, which flatters it" if seen else "records that it had not seen"
        parts = [
            f"The model rests on {model.sample.n_presences:,} presences. Tested on {test}, its "
            f"skill is rated '{skill_word('AUC', auc)}' (AUC {auc:.2f}; 0.5 is chance and 1 is "
            "perfect)."
        ]
    if not np.isnan(worst["lost_share_low"]):
        parts.append("Brackets and lines are 80% intervals: about one case in five falls outside.")
    if min(row["scenarios"] for row in periods) == 1:
        some = "Each" if max(row["scenarios"] for row in periods) == 1 else "At least one"
        parts.append(f"{some} result uses one climate model, and others would differ.")
    if (beyond := worst.get("extrapolated_share", 0)) > 0.1:
        parts.append(
            f"For {plain_title(worst)}, {percent(beyond)} of the present and future range has "
            "conditions beyond those that the model learnt from, so there it is a guess."
        )
    uncovered = worst["uncovered_km2"] / (worst["uncovered_km2"] + worst["current_km2"] or 1)
    if uncovered >= 0.01:
        parts.append(
            f"The future has no data for {percent(uncovered)} of the range, which is not counted."
        )
    if AT_EDGE in model.training.cautions:
        parts.append("The records run to the edge of the layers, so the loss may be overstated.")
    if count := len(cautions(model)):
        parts.append(f"The model's own report has {count} caution{'s' * (count > 1)}.")
    parts.append(
        "In resurveys of other species, such maps foretold single sites no better than assuming "
        "no change, so do not decide about one site from this map alone."
    )
    return " ".join(parts)


def _assumed(facts: BriefFacts) -> str:
    worst = hardest(facts.result["periods"])
    reach = "Every suitable place counts, however far it lies from the records."
    if not np.isnan(worst["reach_km"]):
        km = float(f"{worst['reach_km']:.2g}")
        reach = (
            "The range is the suitable ground that links to the records; ground that is suitable "
            "elsewhere is in no total. Gains count within "
            f"{km:,g} km of the range ({worst['period'] or 'the future'})."
        )
    parts = [reach]
    if len(facts.model.sample):
        parts.append(
            "The records cover all the conditions that the species can live in; if they come from "
            "part of its range, the loss is overstated."
        )
    if facts.static:
        parts.append(f"These do not change: {listing(facts.static, 5)}.")
    if facts.has_habitat:
        parts.append("Only the chosen classes of land cover are usable, now and later.")
    parts.append(
        "The species follows the climate without delay and does not adapt. Threats that are not "
        "among the variables are left out. Area is not population size."
    )
    return " ".join(parts)


def methods(facts: BriefFacts) -> str:
    """A paragraph that says what this run did, with its sources."""
    model, result, sample = facts.model, facts.result, facts.model.sample
    members = listing(dict.fromkeys(map(_cited, model.members)), 10)
    text = f"Suitability was modelled in sdm-engine {VERSION} with {members}"
    if len(sample):
        text += f", fitted to {sample.description} on {listing(sample.names, 20)}. "
        text += f"Test: {model.held_out.design}. "
    else:
        text += f", on {listing(sample.names, 20)}, and was not fitted to records. "
    if len(model.members) > 1:
        text += f"Members were combined by {facts.rule}. "
    text += f"Scores of {facts.threshold:.3g} or more count as suitable. "
    if facts.projection.mask_novel:
        text += "Conditions beyond the training range were left unscored. "
    elif facts.projection.clamp and any(np.isfinite(m.low).any() for m in model.members):
        text += "Members that allow it were clamped to the training range. "
    gcms = listing(dict.fromkeys(filter(None, (row["gcm"] for row in result["scenarios"]))), 8)
    count = len(result["scenarios"])
    text += f"The model was projected to {count} scenario{'s' * (count > 1)}"
    text += f" from {gcms}" * bool(gcms)
    text += ", each compared with its model's hindcast if it has one" * facts.has_hindcasts + ". "
    if max(row["scenarios"] for row in result["periods"]) > 1:
        text += "Figures are medians over climate models, and maps pool them. "
    if not np.isnan(hardest(result["periods"])["lost_share_low"]):
        text += "The intervals were calibrated on simulated species, with the default settings. "
    text += "Areas are on the WGS84 ellipsoid."
    if area := model.training.occupied:
        text += (
            f" Extent and occupancy are the convex hull and 2 km cells of {area.records:,} usable "
            "records (IUCN 2012)."
        )
    if cited := result["citations"]:
        text += f" Data: {' '.join(cited[:_MOST_CITATIONS])}"
        if len(cited) > _MOST_CITATIONS:
            text += f" The forecast's report cites {len(cited) - _MOST_CITATIONS} more."
    return text


def _cited(member: Member) -> str:
    kind = REFITTABLE.get(member.algorithm)
    return (
        f"{title_of(member).partition(' (')[0]} ({kind.paper})"
        if kind and kind.paper
        else title_of(member)
    )
