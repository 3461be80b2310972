"""What each species' range change rests on, and why figures of it can disagree."""

from typing import TYPE_CHECKING

from sdm_engine.base.errors import listing
from sdm_engine.data.rows import Row
from sdm_engine.report.page import Text
from sdm_engine.report.sentences import round_km2
from sdm_engine.study.analyses.map_names import ALL
from sdm_engine.study.analyses.tables import AnalysisOutput, ResultTable, StudyTables

if TYPE_CHECKING:
    from pandas import DataFrame

SUPPORT = (
    *("members_kept", "members_fitted", "current_km2", "occupied_km2", "presences"),
    *("presences_in_range", "sites_in_range", "extrapolated_share", "extrapolated_land_share"),
)
_MOST_EXTRAPOLATED = 0.1
# An outcome of less than this either way does not contradict one of the other sign.
_LEAST_CHANGE = 0.05
_MOST_NAMED = 8


def has_support(frame: "DataFrame") -> bool:
    """Whether the results say what they rest on, as older ones and others' do not."""
    return {"members_kept", "members_fitted"} <= set(frame)


def _summed_up(rows: "DataFrame") -> Row:
    """The fewest members, the most extrapolation, and the medians of the rest. NaN if unknown."""
    known = rows.reindex(columns=SUPPORT)
    most = known.filter(like="extrapolated").max().to_dict()
    return known.median().to_dict() | most | {"members_kept": known["members_kept"].min()}


def in_words(rows: "DataFrame") -> str:
    """What some results of one species rest on: members and extrapolation; then the baseline."""
    row, first, second = _summed_up(rows), [], ""
    if row["members_kept"] > 0:
        first.append(f"{row['members_kept']:.0f} of {row['members_fitted']:.0f} members")
    if row["extrapolated_share"] >= 0:
        first.append(f"{'up to ' * (len(rows) > 1)}{row['extrapolated_share']:.0%} extrapolated")
    if row["sites_in_range"] >= 0:
        second = f"mapped at {row['sites_in_range']:,.0f} sites, found at {row['presences']:,.0f}"
    elif row["occupied_km2"] >= 0:
        second = (
            f"{round_km2(row['current_km2'])} mapped, {round_km2(row['occupied_km2'])} occupied"
        )
    return "; ".join(filter(None, (", ".join(first), second)))


def _weaknesses(rows: "DataFrame") -> list[str]:
    """Each of a species' worst cases that a reader should be warned of."""
    known, found = rows.reindex(columns=SUPPORT), []
    low, high = known.min(), known.max()
    if 2 * low["members_kept"] < low["members_fitted"]:
        found.append(f"only {low['members_kept']:.0f} of {low['members_fitted']:.0f} members")
    if 2 * low["presences_in_range"] < low["presences"]:
        held = f"{low['presences_in_range']:,.0f} of its {low['presences']:,.0f} presences"
        found.append(f"a baseline range that holds as few as {held}")
    if high["sites_in_range"] > 2 * high["presences"]:
        found.append(
            f"a baseline range that covers up to {high['sites_in_range']:,.0f} surveyed sites, "
            f"though it was found at {high['presences']:,.0f}"
        )
    if (beyond := high["extrapolated_share"]) > _MOST_EXTRAPOLATED:
        found.append(f"extrapolation over up to {beyond:.0%} of its lost, kept and gained area")
    return found


def _weak_species(frame: "DataFrame") -> dict[str, list[str]]:
    return {k: found for k, rows in frame.groupby("species") if (found := _weaknesses(rows))}


def reminder(tables: StudyTables) -> AnalysisOutput:
    """Name the doubtful species again, beside a result that ranks or sums them."""
    if weak := _weak_species(tables.table("results")):
        text = f"The results for {listing(weak, _MOST_NAMED)} are doubtful; see 'Range change'."
        yield Text(text, "caution")


def _extremes(species: str, rows: "DataFrame") -> Row:
    is_pooled = rows.reindex(columns=["gcm"])["gcm"] == ALL
    row: Row = {"species": species}
    for name, part in ("", rows[~is_pooled]), ("pooled_", rows[is_pooled]):
        if len(part):
            low, middle, high = 100 * part["rci"].quantile([0, 0.5, 1])
            row |= {f"{name}lowest": low, f"{name}median": middle, f"{name}highest": high}
    return row


def _contradiction(tables: StudyTables, species: str, rows: "DataFrame") -> str:
    """Say what sets apart a species' extremes, if one is a loss and the other a gain."""
    ends = rows.loc[[rows["rci"].idxmin(), rows["rci"].idxmax()]]
    if ends["rci"].iloc[0] > -_LEAST_CHANGE or ends["rci"].iloc[1] < _LEAST_CHANGE:
        return ""
    decisions, cases = tables.decisions(ends), []
    for row in ends.to_dict("records"):
        levels = [f"{name} {row[name]}" for name in decisions]
        if "current_km2" in row and ends["current_km2"].nunique() > 1:
            levels.append(f"from a baseline of {round_km2(row['current_km2'])}")
        cases.append(f"{row['rci']:+.0%}" + f" ({', '.join(levels)})" * bool(levels))
    return f"{species} shrinks in some outcomes and grows in others: from {cases[0]} to {cases[1]}."


def _cautions(texts: list[str], file: str) -> AnalysisOutput:
    yield from (Text(text, "caution") for text in texts[:_MOST_NAMED])
    if more := len(texts[_MOST_NAMED:]):
        yield Text(f"The same holds for {more:,} more species; see {file}.", "caution")


def evidence(tables: StudyTables) -> AnalysisOutput:
    """Each species' whole spread of outcomes, and what they rest on."""
    frame = tables.table("results", "rci")
    groups = list(frame.dropna(subset="rci").groupby("species"))
    yield ResultTable(
        "change_extremes",
        "Each species' range change over all decisions, in percent",
        [_extremes(species, rows) for species, rows in groups],
    )
    if "gcm" in frame and 0 < 2 * (frame["gcm"] == ALL).sum() < len(frame):
        yield Text(
            "The boxes, effects and ranks use each scenario's own outcome. 'Change and shift', the "
            "consensus rules and the maps use the pooled ones, and can differ from them.",
            "note",
        )
    texts = [text for species, rows in groups if (text := _contradiction(tables, species, rows))]
    yield from _cautions(texts, "change_extremes.csv")
    if not has_support(frame):
        text = "These tables do not say how many members were kept, or how much is extrapolated."
        yield Text(text, "note")
        return
    summaries = [{"species": k} | _summed_up(rows) for k, rows in frame.groupby("species")]
    yield ResultTable("range_support", "What each species' results rest on", summaries)
    yield Text(
        "Members kept are the fewest of any ensemble, extrapolated shares the highest of any "
        "outcome, and the rest medians. The current area is the mapped baseline range, and the "
        "occupied area that of the cells with a presence, which is far less where few cells were "
        "surveyed. With absences, compare the surveyed sites in range with the presences. "
        "Extrapolated is the share of the lost, kept and gained area, or of all the land, whose "
        "future lies beyond the training range of a variable.",
        "note",
    )
    weak = _weak_species(frame)
    texts = [f"The results for {k} rest on {'; and on '.join(found)}." for k, found in weak.items()]
    yield from _cautions(texts, "range_support.csv")
