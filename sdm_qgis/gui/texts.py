"""The panel's messages, as rich text. Whatever comes from the user's data is escaped."""

import html
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from qgis.PyQt.QtCore import QUrl

from sdm_engine import InputSummary, Place, skill_word, with_name
from sdm_engine.base.errors import listing

from ..translation import tr

# These can be told apart by the colour-blind, and read on light and dark themes.
_RAISES = "#2b8cbe"
_LOWERS = "#d55e00"


def escape(text: object) -> str:
    return html.escape(str(text))


def paragraph(text: str, title: str = "", colour: str = "") -> str:
    style = f' style="color:{colour}"' if colour else ""
    head = f"<b{style}>{escape(title)}</b> " if title else ""
    return f'<p style="margin:0 0 4px 0">{head}{escape(text).replace(chr(10), "<br>")}</p>'


def problem(text: str) -> str:
    return paragraph(text, tr("Problem:"), _LOWERS)


def unwritable(folder: Path, error: OSError) -> str:
    text = tr("Cannot create {folder} ({reason}); choose a folder that you may write to.")
    return problem(text.format(folder=folder, reason=error.strerror))


def cautions(texts: Iterable[str]) -> str:
    return "".join(paragraph(text, tr("Note:"), _LOWERS) for text in dict.fromkeys(texts))


def links(targets: dict[str, Path | str]) -> str:
    anchors = []
    for label, target in targets.items():
        url = QUrl.fromLocalFile(str(target)) if isinstance(target, Path) else QUrl(target)
        text = escape(label).replace(" ", "&nbsp;")
        anchors.append(f'<a href="{escape(bytes(url.toEncoded()).decode())}">{text}</a>')
    return f'<p style="margin:0 0 4px 0">{" · ".join(anchors)}</p>'


def input_summary(inputs: InputSummary) -> str:
    training = inputs.training
    sample = inputs.training.sample
    others = len(sample) - sample.n_presences
    kept = (
        tr("{presences:,} of {records:,} kept, to compare with {others:,} background points.")
        if sample.background
        else tr("{presences:,} presences and {others:,} absences kept, of {records:,}.")
    ).format(presences=sample.n_presences, records=inputs.records, others=others)
    reasons: dict[str, list[str]] = {}
    for item in training.dropped:
        reasons.setdefault(item.what, []).append(f"{item.count:,} ({item.reason})")
    dropped = [
        paragraph(listing(counts, 6), tr("Left out of the {what}:").format(what=what))
        for what, counts in reasons.items()
    ]
    variables = [
        tr("{name} (classes)").format(name=item.name)
        if item.categorical
        else with_name(item.name, inputs.labels)
        for item in sample.variables
    ]
    parts = [
        paragraph(kept, tr("Records:")),
        *dropped,
        paragraph("; ".join(variables), tr("Variables:")),
    ]
    if pairs := [f"{a} ~ {b} ({r:.2f})" for a, b, r in inputs.correlated()]:
        parts.append(paragraph(listing(pairs, 4), tr("Closely correlated:")))
    if futures := [labels for labels in inputs.scenarios if not labels.is_hindcast]:
        facets = [
            dict.fromkeys(getattr(x, k) for x in futures) for k in ("gcm", "emissions", "period")
        ]
        named = "; ".join(listing(filter(None, facet)) for facet in facets if any(facet))
        parts.append(paragraph(f"{len(futures)} ({named})", tr("Futures:")))
    if inputs.baseline:
        parts.append(paragraph(listing(inputs.baseline), tr("The futures are compared with:")))
    if inputs.static:
        parts.append(paragraph(listing(inputs.static), tr("Not in the futures, so held constant:")))
    return "".join(parts) + cautions(inputs.cautions)


def score_words(auc: float | None, background: bool) -> tuple[str, str]:
    """The verdict on a model's test and what it means, in plain text."""
    if auc is None:
        return tr("Not tested."), tr("There were too few records to test the model.")
    meaning = (
        tr(
            "In places it had not seen, the model put a record above a background point "
            "{share:.0%} of the time; guessing gives 50%."
        )
        if background
        else tr(
            "In places it had not seen, the model put a presence above an absence "
            "{share:.0%} of the time; guessing gives 50%."
        )
    )
    words = {
        "excellent": tr("excellent"),
        "good": tr("good"),
        "fair": tr("fair"),
        "poor": tr("poor"),
        "a fail": tr("a fail"),
    }
    word = skill_word("AUC", auc)
    title = tr("The test score is {word} (AUC {auc:.2f}).").format(
        word=words.get(word, word), auc=auc
    )
    return title, meaning.format(share=auc)


def range_change(row: dict[str, str]) -> str:
    """A row of a forecast's table in plain text."""

    def number(name: str) -> float:
        return float(row.get(name) or "nan")

    now, later = area(number("current_km2")), area(number("future_km2"))
    text = tr("from {now} to {later}").format(now=now, later=later)
    if number("current_km2"):
        low, high = number("lost_share_low"), number("lost_share_high")
        interval = tr(" ({low:.0%} to {high:.0%})").format(low=low, high=high) if high >= 0 else ""
        text = tr("{lost:.0%} lost{interval}. With gains, {change:+z.0%}, {areas}.").format(
            lost=number("lost_share"), interval=interval, change=number("rci"), areas=text
        )
    if number("uncovered_km2") > 0.01 * number("current_km2"):
        more = tr("Another {area} of the range has no future data, and is not counted.")
        text = f"{text} {more.format(area=area(number('uncovered_km2')))}"
    return text


def grid(rows: Sequence[Sequence[str]]) -> str:
    """A table of plain texts, whose first row is its heading."""
    lines = [
        "".join(f"<{tag} align='left'>{escape(text)}</{tag}>" for text in cells)
        for tag, cells in (("th", rows[0]), *(("td", cells) for cells in rows[1:]))
    ]
    style = 'width="100%" border="1" cellpadding="3" style="border-collapse:collapse"'
    return f"<table {style}><tr>{'</tr><tr>'.join(lines)}</tr></table>"


def target_group_tip() -> str:
    text = tr(
        "If you have records of many species that were collected in the same way, choose them "
        "under Other species. That corrects for where people looked."
    )
    return paragraph(text, tr("Tip:"))


def area(km2: float) -> str:
    return (
        tr("unknown")
        if math.isnan(km2)
        else f"{km2:,.{2 if 0 < km2 < 100 else 0}f}\N{NO-BREAK SPACE}km²"
    )


def share(value: float) -> str:
    return tr("unknown") if math.isnan(value) else f"{value:.1%}"


def explanation(place: Place, labels: dict[str, str]) -> str:
    parts = [paragraph("", tr("Score here: {score:.3f}").format(score=place.mapped))]
    if place.climates > 1:
        text = tr("Below are means over the period's {count} futures.")
        parts.append(paragraph(text.format(count=place.climates)))
    elif not place.matches_map:
        text = tr(
            "The model gives {score:.3f} here, so the map comes from other layers or settings. "
            "Add the layers that it was made from, above."
        )
        parts.append(cautions([text.format(score=place.score)]))
    if place.drivers:
        text = tr("What moves it from the average place's {average:.2f}:")
        parts.append(paragraph(text.format(average=place.average)))
        parts.append(_contributions(place, labels))
    if any(item.novel for item in place.drivers):
        parts.append(paragraph(tr("* Beyond the conditions that the model was fitted to.")))
    parts.append(paragraph(tr("Each member's score:")))
    longest = max(1, *map(abs, place.members.values()))
    rows = [[escape(k), f"{v:.3f}", _bar(v, longest)] for k, v in place.members.items()]
    return "".join([*parts, _table(rows)])


def _contributions(place: Place, labels: dict[str, str]) -> str:
    longest = max(abs(item.contribution) for item in place.drivers)
    rows = []
    for item in place.drivers:
        variable = item.variable
        value = variable.class_name(item.value) if variable.categorical else f"{item.value:.5g}"
        name = escape(f"{with_name(variable.name, labels)}: {value}{' *' if item.novel else ''}")
        rows.append([name, f"{item.contribution:+z.3f}", _bar(item.contribution, longest)])
    return _table(rows)


def _bar(value: float, longest: float) -> str:
    width = round(99 * abs(value) / longest) if longest > 0 and math.isfinite(value) else 0
    filled = f'<td width="{width}%" bgcolor="{_RAISES if value > 0 else _LOWERS}"></td>'
    return (
        f'<table width="100%" cellspacing="1"><tr>{filled}<td></td></tr></table>' if width else ""
    )


def _table(rows: Sequence[Sequence[str]]) -> str:
    lines = (
        f'<tr><td width="45%">{name}</td><td width="18%" align="right">{value}&nbsp;</td>'
        f"<td>{bar}</td></tr>"
        for name, value, bar in rows
    )
    return f'<table width="100%" cellspacing="0" style="margin-bottom:4px">{"".join(lines)}</table>'
