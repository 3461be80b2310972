"""Analysing a study's tables: a CSV file for each analysis, and one report."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sdm_engine.base.errors import FitError, InputError, listing
from sdm_engine.base.output_record import output_folder
from sdm_engine.base.outputs import PathLike, safe_names
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.data.delimited import write_table
from sdm_engine.report.page import Block, Heading, Picture, Text, table_of, write_page
from sdm_engine.study.analyses import accuracy, agreement, example_maps, ranges, resurveys
from sdm_engine.study.analyses.tables import (
    AnalysisOptions,
    AnalysisOutput,
    ResultTable,
    StudyTables,
    read_study_tables,
)

ANALYSES: dict[str, Callable[[StudyTables], AnalysisOutput]] = {
    "Range change": ranges.spread,
    "Sources of uncertainty": ranges.deviance,
    "Effects of decisions": ranges.effects,
    "Vulnerability ranks": ranges.ranks,
    "Best and worst case": example_maps.contrast,
    "Change and shift": ranges.changes,
    "Consensus rules": ranges.consensus_rules,
    "Where the rules agree": example_maps.overlay,
    "Map similarity": agreement.similarity,
    "Incongruent area": agreement.congruence,
    "Accuracy": accuracy.accuracy,
    "Variation between splits": accuracy.bouts,
    "Differences between algorithms": accuracy.repeated_measures,
    "Algorithm by species": accuracy.interaction,
    "Extrapolation test": accuracy.extrapolation,
    "Decisions and extrapolation": accuracy.extrapolation_effects,
    "Random splits as a guide": accuracy.transferability,
    "Forecasts against a resurvey": resurveys.observed_change,
    "Traits and accuracy": agreement.traits_and_accuracy,
    "Traits and map agreement": agreement.traits_and_agreement,
    "Climates": ranges.climates,
    "Variables kept": ranges.variables,
}
# Programs know an analysis by its title, but the splits need not be random.
HEADINGS = {title: title.replace("Random splits", "Test splits") for title in ANALYSES}
_ANALYSIS_METHODS = {
    "Range change": "Range change is future over current area, minus 1.",
    "Sources of uncertainty": (
        "A source's share of deviance is what dropping it from a model of main effects on "
        "log(future / current) adds, over the null deviance."
    ),
    "Effects of decisions": (
        "Effects on that logarithm come from a linear mixed model with an intercept for each "
        "species, fitted by REML, with Wald intervals. An effect on range loss is none if its "
        "interval covers 0, low down to −0.2, moderate to −0.4, high to −0.6, and very high beyond."
    ),
    "Differences between algorithms": "Algorithms are compared by sequential F tests.",
    "Decisions and extrapolation": (
        "Mixed models of held-out accuracy are of its logit, taken within 0.001-0.999. Prevalence "
        "match is 1 − |predicted − observed prevalence|."
    ),
}
_ROWS_SHOWN = 60


@dataclass(frozen=True)
class AnalysisResults:
    """The CSV files by name, and the reason for each analysis that was left out, by title."""

    tables: dict[str, Path]
    left_out: dict[str, str]


@takes(AnalysisOptions)
def analyse_study(
    tables: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    report: PathLike | None = None,
    methods: Sequence[str] = (),
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Any,
) -> AnalysisResults:
    """Run every analysis that a study's folder, or tables from elsewhere, can support.

    `output` is a folder for the CSV files, of which `analyses.csv` lists the others. `methods` are
    paragraphs for the report.
    """
    import pandas as pd

    study = read_study_tables(tables, AnalysisOptions.among(settings), progress.part(0, 0.1))
    _check_example_species(study)
    blocks: list[Block] = []
    written: dict[str, Path] = {}
    left_out, index_rows = {}, []
    with output_folder(output, list(study.paths.values())) as folder:
        staged_index, (page,) = folder.stage("analyses.csv"), folder.outputs.stage_optional(report)
        for number, (title, analysis) in enumerate(ANALYSES.items()):
            progress.update(0.1 + 0.8 * number / len(ANALYSES))
            try:
                parts = list(analysis(study))
            except FitError as reason:
                left_out[title] = str(reason)
                index_rows.append({"analysis": title, "file": "", "note": f"Left out. {reason}"})
                progress.log(f"{title} is left out. {reason}")
                continue
            blocks.append(Heading(HEADINGS[title]))
            for part in parts:
                if isinstance(part, Text):
                    blocks.append(part)
                    index_rows.append({"analysis": title, "file": "", "note": part.text})
                elif len(frame := pd.DataFrame(part.data)):
                    # A user's column is part of some names.
                    name = safe_names([*written, part.name])[-1]
                    written[name] = path = Path(output, f"{name}.csv")
                    write_table(folder.stage(path.name), frame.to_dict("list"))
                    index_rows.append({"analysis": title, "file": path.name, "note": part.caption})
                    if page:
                        blocks += _result_blocks(part, frame, path.name)
        write_table(staged_index, pd.DataFrame(index_rows).to_dict("list"))
        if page:
            progress.update(0.9)
            write_page(page, "Study report", [*blocks, *_closing_blocks(left_out, methods)])
        progress.update(1)
    return AnalysisResults(written, left_out)


def _check_example_species(study: StudyTables) -> None:
    wanted = study.options.example_species
    if wanted and "accuracy" in study.frames:
        known = sorted(study.frames["accuracy"]["species"].unique())
        if wanted not in known:
            raise InputError(f"'{wanted}' has no accuracy; choose one of {listing(known)}.")


def _result_blocks(result: ResultTable, frame: Any, file: str) -> Iterator[Block]:
    if result.draw:
        yield Picture(result.name, result.draw(frame), result.caption, frame.to_dict("list"))
        return
    head = frame.head(_ROWS_SHOWN).rename(columns=lambda name: name.replace("_", " "))
    yield table_of(result.caption, head.to_dict("list"))
    cut = f"The first {_ROWS_SHOWN} of {len(frame):,} rows. " if len(frame) > _ROWS_SHOWN else ""
    yield Text(f"{cut}Data: {file}", "note")


def _closing_blocks(left_out: dict[str, str], methods: Sequence[str]) -> Iterator[Block]:
    if left_out:
        yield Heading("Left out")
        titles = [HEADINGS[title] for title in left_out]
        yield table_of("", {"Analysis": titles, "Reason": list(left_out.values())})
    yield Heading("Methods")
    yield from map(Text, methods)
    used = [text for title, text in _ANALYSIS_METHODS.items() if title not in left_out]
    source = (
        "The analyses follow Zhang et al. (2015) and Steen et al. (2017). A caption's 'Zhang' or "
        "'Steen' names its counterpart in that paper."
    )
    yield Text(" ".join([source, *used]))
