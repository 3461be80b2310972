"""The tables that the analyses read, from a study or from elsewhere, and what they give back."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sdm_engine.base.errors import FitError, InputError, listing
from sdm_engine.base.options import Options, option
from sdm_engine.base.outputs import PathLike
from sdm_engine.base.progress import Progress
from sdm_engine.data.delimited import read_table
from sdm_engine.data.tables import Table, unguarded
from sdm_engine.report.page import Text
from sdm_engine.study.analyses.map_names import ALL

if TYPE_CHECKING:
    from pandas import DataFrame

METRICS = "auc", "kappa", "tss", "prevalence_match"
DECISIONS = (
    *("resolution", "predictors", "collinearity", "algorithm", "consensus", "threshold"),
    *("gcm", "emissions", "period"),
)
# A table with another name is recognised by the first of these kinds that it has a column of.
_KINDS = {
    "results": ("rci", "future_km2"),
    "similarity": ("pearson", "incongruent_ratio"),
    "resurveys": ("observed_change",),
    "accuracy": METRICS,
    "variables": ("kept",),
    "climates": ("mean_change",),
    "traits": ("species",),
}
_LABELS = {*DECISIONS, "species", "bout", "test", "first", "second", "variable", "kept"}
_LABELS |= {"test_design", "cut_rows"}
_NUMBERS = {
    *(*METRICS, "rci", "pearson", "incongruent_ratio", "mean_change", "shift_bearing"),
    *(f"{name}_km2" for name in ("current", "future", "lost", "gained", "cell")),
    *(f"{name}_km" for name in ("north", "east", "shift", "weighted_shift")),
}
_ALIASES = {"model": "algorithm", "current": "current_km2", "future": "future_km2"}
_LIMITS = {"rci": (-1, np.inf), "auc": (0, 1), "kappa": (-1, 1), "tss": (-1, 1)}


@dataclass(frozen=True)
class AnalysisOptions(Options):
    """How a study's tables are analysed."""

    decisions: str = option(
        "",
        "Columns that are decisions",
        "Separated by commas. By default, a study's own decisions and any other column of text.",
    )
    example_species: str = option(
        "", "Species to map, and to show split by split", "By default, the first.", advanced=True
    )
    bouts_within_species: bool = option(
        False,
        "Each species has its own splits",
        "In the ANOVA of accuracy, give each species' split its own random effect. Zhang et al. "
        "share them between species, which overstates the differences between species.",
        advanced=True,
    )
    logit: str = option(
        "clip",
        "Kappa and TSS before the logit",
        "They can be negative. Either clip them to 0.001-0.999, or first rescale to (x + 1) / 2.",
        choices=("clip", "rescale"),
        advanced=True,
    )
    stepwise: str = option(
        "p",
        "Stepwise selection of traits",
        "Enter at P < 0.05 and remove at P > 0.10, or follow AIC.",
        choices=("p", "aic"),
        advanced=True,
    )


@dataclass(frozen=True, eq=False)
class ResultTable:
    """A data frame, or its rows, for `<name>.csv`. The report shows `draw(data)`, or the table."""

    name: str
    caption: str
    data: Any
    draw: Callable[["DataFrame"], Any] | None = None


AnalysisOutput = Iterator[ResultTable | Text]


@dataclass(frozen=True, eq=False)
class StudyTables:
    """Tables by kind. A column holds either floats or text."""

    frames: dict[str, "DataFrame"]
    paths: dict[str, Path]
    options: AnalysisOptions

    def table(self, kind: str, *columns: str) -> "DataFrame":
        if kind not in self.frames:
            raise FitError(f"There is no table of {kind}.")
        frame = self.frames[kind]
        if missing := [name for name in columns if name not in frame]:
            raise FitError(f"The table of {kind} has no values of {listing(missing)}.")
        return frame

    def decisions(self, frame: "DataFrame") -> list[str]:
        """The decisions that have more than one level in these rows."""
        candidates = _named_decisions(self.options) or [
            name
            for name in frame
            if name in DECISIONS or (name not in _LABELS and frame[name].dtype.kind != "f")
        ]
        return [name for name in candidates if name in frame and frame[name].nunique() > 1]


def by_pathway(frame: "DataFrame") -> "DataFrame":
    """Add any pathway to its period's label, so that no analysis by period averages pathways."""
    if not {"emissions", "period"} <= set(frame) or frame["emissions"].dtype.kind == "f":
        return frame
    named = frame["period"].astype(str) + " " + frame["emissions"]
    return frame.assign(period=named.where(frame["emissions"] != ALL, frame["period"]))


def present(frame: "DataFrame", columns: Sequence[str]) -> list[str]:
    """Those of the columns that have a value, of which there must be one."""
    filled = [name for name in columns if name in frame and frame[name].notna().any()]
    if not filled:
        raise FitError(f"There are no values of {listing(columns)}.")
    return filled


def read_study_tables(
    tables: PathLike | Sequence[PathLike], options: AnalysisOptions, progress: Progress
) -> StudyTables:
    """Read studies' folders (`results.csv`, `accuracy.csv` and so on) and tables with any name."""
    paths: list[Path] = []
    for path in map(Path, [tables] if isinstance(tables, str | os.PathLike) else tables):
        inside = (path / f"{kind}.csv" for kind in _KINDS)
        paths += filter(_has_rows, inside) if path.is_dir() else [path]
    frames: dict[str, DataFrame] = {}
    sources = {}
    for path in paths:
        frame = _typed_frame(read_table(path, progress), _named_decisions(options))
        kinds = (kind for kind, marks in _KINDS.items() if set(marks) & set(frame))
        kind = path.stem if path.stem in _KINDS else next(kinds, "")
        if not kind or (kind not in ("climates", "variables") and "species" not in frame):
            raise InputError(f"{path.name} has no column 'species'; add or rename one.")
        if kind in frames:
            raise InputError(f"{path.name} is a second table of {kind}; join the two into one.")
        frames[kind], sources[kind] = frame, path
    if not frames:
        raise InputError(
            "There are no tables to analyse; give a study's folder, which holds results.csv or "
            "accuracy.csv, or a table."
        )
    for name in _named_decisions(options):
        if not any(name in frame for frame in frames.values()):
            raise InputError(f"No table has the decision '{name}'; name one of their columns.")
    return StudyTables(frames, sources, options)


def _has_rows(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(file.readline() and file.readline().strip())


def _column_key(name: str) -> str:
    key = "_".join(name.lower().split())
    return _ALIASES.get(key, key)


def _named_decisions(options: AnalysisOptions) -> list[str]:
    return list(dict.fromkeys(filter(None, map(_column_key, options.decisions.split(",")))))


def _typed_frame(table: Table, decisions: Sequence[str]) -> "DataFrame":
    import pandas as pd

    columns = {}
    for index, name in enumerate(map(_column_key, table.columns)):
        if name in columns:
            raise InputError(f"{table.name} has two columns for '{name}'; remove or rename one.")
        is_label = name in _LABELS or name in decisions
        if name not in _NUMBERS and (is_label or table.parsed(index)[1].any()):
            # Not `Table.texts`, for which a level called "none" is a missing value.
            texts = table.frame.iloc[:, index].fillna("").astype(str).str.strip().map(unguarded)
            columns[name] = texts.replace("", "(blank)").to_numpy()
            continue
        numbers = table.numbers(index)
        low, high = _LIMITS.get(name, (-np.inf, np.inf))
        if (outside := (numbers < low - 1e-6) | (numbers > high + 1e-6)).any():
            raise InputError(
                f"{table.cell(index, outside)}, which is impossible; give a fraction, not a "
                "percentage."
            )
        if not np.isnan(numbers).all():
            columns[name] = numbers
    frame = pd.DataFrame(columns)
    if "rci" not in frame and {"current_km2", "future_km2"} <= set(frame):
        frame["rci"] = frame["future_km2"] / frame["current_km2"].where(lambda x: x > 0) - 1
    return frame
