"""Run a study: every species that is not yet done, then the joined tables and their analyses."""

import shutil
import zipfile
from collections.abc import Iterable
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from sdm_engine.base.errors import Cancelled, FitError, InputError, OutputError
from sdm_engine.base.options import Options, option, threads_option
from sdm_engine.base.output_record import RECORD, StudyFolder, Tables, folder_name
from sdm_engine.base.outputs import Outputs, PathLike, new_folder
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.data.delimited import read_table, write_table
from sdm_engine.data.rows import Row, columns_of, rows_of
from sdm_engine.report.page import PAGE_IN_ZIP, is_zip
from sdm_engine.study.analysis import analyse_study
from sdm_engine.study.checks import check_shared_inputs
from sdm_engine.study.mantel import composition_test
from sdm_engine.study.methods import methods_of
from sdm_engine.study.richness import write_richness
from sdm_engine.study.spec import Study, read_study
from sdm_engine.study.steps import read_steps, run_steps
from sdm_engine.study.workers import on_cluster, on_threads

ANALYSED = ("results", "accuracy", "similarity", "variables", "climates", "traits", "resurveys")
TABLES = (*ANALYSED, "models", "maps", "picks", "citations", "failures")
REPORT = "report.html"
OUTDATED = "OUT_OF_DATE.txt"

# Rounded from the presets on the example data, on one core.
_SECONDS_PER_FIT = 0.1
_SECONDS_PER_PROJECTED_CELL = 5e-8
_BYTES_PER_FIT = 50_000
_BYTES_PER_MAP_CELL = 2
_BYTES_PER_OUTCOME = 500


@dataclass(frozen=True)
class RunOptions(Options):
    dry_run: bool = option(
        False,
        "Only check and estimate",
        "Checks the file and gives the counts, time and disk space. Nothing is fitted or written.",
    )
    scheduler: str = option(
        "",
        "Dask scheduler",
        "An address such as tcp://host:8786, whose workers share this machine's files. Empty "
        "runs the study here.",
        advanced=True,
    )
    threads: int = threads_option()


@dataclass(frozen=True)
class StudyRun:
    """A study's work and its results.

    `counts` are for one species, and the estimates for those that were `pending`. `reused` were
    finished by an earlier run, and `failed` gives each failure's reason.
    """

    counts: dict[str, int]
    pending: tuple[str, ...]
    reused: tuple[str, ...]
    failed: dict[str, str] = field(default_factory=dict)
    tables: dict[str, Path] = field(default_factory=dict)
    report: Path | None = None

    @property
    def core_seconds(self) -> float:
        if not self.pending:
            return 0
        cells = self.counts["projections"] * self.counts["cells"]
        each = self.counts["fits"] * _SECONDS_PER_FIT + cells * _SECONDS_PER_PROJECTED_CELL
        return len(self.pending) * each

    @property
    def disk_bytes(self) -> int:
        if not self.pending:
            return 0
        each = self.counts["fits"] * _BYTES_PER_FIT + self.counts["outcomes"] * _BYTES_PER_OUTCOME
        maps = self.counts["maps"] * self.counts["cells"] * _BYTES_PER_MAP_CELL
        return len(self.pending) * (each + maps)


@takes(RunOptions)
def run_study(
    path: PathLike,
    output: PathLike,
    *,
    report: PathLike | None = None,
    dry_run: bool = False,
    scheduler: str = "",
    threads: int = 0,
    progress: Progress = DEFAULT_PROGRESS,
) -> StudyRun:
    """Run or resume the study file `path` in the folder `output`.

    The report is the folder's report.html; `report` names a copy of it, or a .zip with its figures.
    """
    options = RunOptions(dry_run, scheduler, threads)
    steps, folder = read_steps(Path(path)), StudyFolder(Path(output).absolute())
    if report is not None:
        _check_report(Path(report), folder)
    folder.check_free("tables", [f"{name}.csv" for name in TABLES])
    folder.check_free("analyses", [REPORT])
    if options.dry_run and not all(step.is_done for step in steps):
        progress.log(
            "The file's keys and values are right. Its data can be checked and counted only "
            "after its preparation steps have run."
        )
        return StudyRun({}, (), ())
    run_steps(steps, progress.part(0, 0))
    study = read_study(Path(path))
    check_shared_inputs(study, progress, options.threads)
    if options.dry_run:
        return _plan(study, folder, progress)[0]
    try:
        with folder.locked() as scratch:
            run, pending = _plan(study, folder, progress)
            failed = _run_pending(study, pending, folder, scratch, options, progress.part(0, 0.95))
            _mark_outdated(failed, folder, new_folder(scratch), progress)
            rows = joined(folder.tables(folder_name(s)) for s in study.species if s not in failed)
            tables = _write_tables(study, rows, failed, folder, new_folder(scratch))
            if len(failed) == len(study.species):
                first, reason = next(iter(failed.items()))
                raise FitError(
                    f"Every species failed (see {tables['failures']}), so no other table or map "
                    f"was changed. {first}: {reason}"
                )
            _map_richness(study, failed, folder, new_folder(scratch), progress.part(0.95, 0.95))
            methods, step = methods_of(study, rows, failed), progress.part(0.95, 1)
            zipped = scratch / "report.zip" if report and is_zip(Path(report)) else None
            _analyse(study, tables, methods, failed, folder, new_folder(scratch), step, zipped)
            if report is not None and Path(report).resolve() != (folder.path / REPORT).resolve():
                with Outputs([path]) as outputs:
                    shutil.copyfile(zipped or folder.path / REPORT, outputs.stage(report))
    except Cancelled:
        raise Cancelled(
            "Cancelled; finished species are kept, so run it again to resume."
        ) from None
    done = len(study.species) - len(failed)
    progress.log(f"{done:,} of {len(study.species):,} species are in {folder.path / REPORT}.")
    return replace(run, failed=failed, tables=tables, report=folder.path / REPORT)


def _check_report(report: Path, folder: StudyFolder) -> None:
    has_folder = report.parent.is_dir() or report.parent.resolve() == folder.path.resolve()
    if report.suffix.lower() not in (".html", ".htm", ".zip") or report.is_dir() or not has_folder:
        raise OutputError(
            f"Cannot write the report to {report}; name an .html file in an existing folder, or "
            "a .zip."
        )


def _plan(study: Study, folder: StudyFolder, progress: Progress) -> tuple[StudyRun, dict[str, str]]:
    """Log the work to do, and give it with the fingerprints of the unfinished species."""
    fingerprints = {species: study.fingerprint(species) for species in study.species}
    pending = {s: f for s, f in fingerprints.items() if not folder.is_finished(folder_name(s), f)}
    reused = tuple(species for species in study.species if species not in pending)
    run = StudyRun(study.counts(), tuple(pending), reused)
    counts = ", ".join(f"{count:,} {name}" for name, count in run.counts.items())
    progress.log(f"{len(fingerprints):,} species, each with {counts}.")
    minutes = max(run.core_seconds / 60, 1)
    time = f"{minutes:.0f} min" if minutes < 120 else f"{minutes / 60:,.0f} h"
    cost = f": roughly {time} on one core and {max(run.disk_bytes / 1e6, 1):,.0f} MB of disk"
    progress.log(f"{len(run.reused):,} finished and {len(pending):,} to run{cost * bool(pending)}.")
    existing = next(path for path in (folder.path, *folder.path.parents) if path.exists())
    if (free := shutil.disk_usage(existing).free) < run.disk_bytes:
        progress.warn(f"{existing} has only {free / 1e6:,.0f} MB free; ask for fewer maps.")
    return run, pending


def _run_pending(
    study: Study,
    pending: dict[str, str],
    folder: StudyFolder,
    scratch: Path,
    options: RunOptions,
    progress: Progress,
) -> dict[str, str]:
    """Publish each species as it finishes. Gives the failures, in the study's order."""
    job = study, pending, scratch, options.threads, progress
    scheduler = options.scheduler.strip()
    outcomes = on_cluster(*job, scheduler) if scheduler and pending else on_threads(*job)
    failed = {}
    with closing(outcomes):
        for number, outcome in enumerate(outcomes, 1):
            for text in outcome.warnings:
                progress.warn(f"{outcome.species}: {text}")
            if outcome.folder is None:
                failed[outcome.species] = outcome.error
                progress.warn(f"{outcome.species} failed: {outcome.error}")
            else:
                name, fingerprint = folder_name(outcome.species), pending[outcome.species]
                folder.publish(name, outcome.folder, f"species/{name}", fingerprint, outcome.tables)
                progress.log(f"Finished {outcome.species} ({number:,} of {len(pending):,}).")
    return {species: failed[species] for species in pending if species in failed}


def _mark_outdated(
    failed: dict[str, str], folder: StudyFolder, scratch: Path, progress: Progress
) -> None:
    """Put a note, and its rows of the old tables, beside each failed species' earlier maps.

    They are kept, since nothing replaces them, but must not pass for this run's.
    """
    for species, reason in failed.items():
        if tables := folder.tables(name := folder_name(species)):
            (scratch / name).mkdir()
            for table, columns in tables.items():
                write_table(scratch / name / f"earlier_{table}.csv", columns)
            note = f"The files here are from earlier inputs. {species} has since failed: {reason}\n"
            (scratch / name / OUTDATED).write_text(note, encoding="utf-8")
            progress.warn(f"species/{name} still holds the results of its earlier inputs.")
    folder.publish("outdated", scratch, "species")


def _write_tables(
    study: Study, rows: Tables, failed: dict[str, str], folder: StudyFolder, scratch: Path
) -> dict[str, Path]:
    """Write the finished species' rows. If there are none, only the failures are replaced."""
    tables = rows | {"failures": {"species": list(failed), "reason": list(failed.values())}}
    for name, columns in tables.items():
        write_table(scratch / f"{name}.csv", columns)
    folder.publish("tables", scratch, keep_others=len(failed) == len(study.species))
    return {name: folder.path / f"{name}.csv" for name in tables}


def joined(parts: Iterable[Tables]) -> Tables:
    """Stack tables by name. A missing column is left empty.

    A table with no species column describes the study, so rows that species repeat are kept once.
    """
    tables: dict[str, dict[object, Row]] = {}
    for part in parts:
        for name, columns in part.items():
            rows = tables.setdefault(name, {})
            for row in rows_of(columns):
                rows[len(rows) if "species" in row else repr(row)] = row
    return {name: columns_of(list(rows.values())) for name, rows in tables.items()}


def _map_richness(
    study: Study, failed: dict[str, str], folder: StudyFolder, scratch: Path, progress: Progress
) -> None:
    species = [name for name in study.species if name not in failed]
    fingerprint = " ".join(map(study.fingerprint, species))
    if folder.is_finished("richness", fingerprint):
        return
    if study.options.richness and study.mapped:
        write_richness(study, species, folder.path / "species", scratch, progress)
    elif study.options.richness:
        progress.warn("There is no map of richness, because the study writes no species' maps.")
    folder.publish("richness", scratch, fingerprint=fingerprint)


def _analyse(
    study: Study,
    tables: dict[str, Path],
    methods: list[str],
    failed: dict[str, str],
    folder: StudyFolder,
    scratch: Path,
    progress: Progress,
    zipped: Path | None,
) -> None:
    composition = _mantel_sentence(study, failed, folder, scratch.parent, progress.part(0, 0.3))
    cited = read_table(tables["citations"]).distinct(0)[1] if "citations" in tables else []
    where = f"{study.path.name} holds the settings. In the study's folder, models.csv lists each "
    where += "species' models" + ", and maps.csv its maps" * ("maps" in tables) + "."
    if any(folder.path.glob("richness/*.tif")):
        where += " Richness and turnover are in richness/, and each species' change in change/."
    analyse_study(
        [path for name, path in tables.items() if name in ANALYSED],
        scratch / "analyses",
        report=zipped or scratch / REPORT,
        methods=[*methods, composition, where, *(f"Data: {text}" for text in cited)],
        progress=progress.part(0.3, 1),
    )
    if zipped:
        with zipfile.ZipFile(zipped) as archive:
            (scratch / REPORT).write_bytes(archive.read(PAGE_IN_ZIP))
    (scratch / "analyses" / RECORD).unlink()  # the study keeps its own
    folder.publish("analyses", scratch)


def _mantel_sentence(
    study: Study, failed: dict[str, str], folder: StudyFolder, scratch: Path, progress: Progress
) -> str:
    """The Mantel test in a sentence. It reads every species' records, so its result is kept."""
    species = [name for name in study.species if name not in failed]
    fingerprint = " ".join(map(study.fingerprint, species))
    if not folder.is_finished("mantel", fingerprint):
        staged = new_folder(scratch)
        try:
            test = composition_test(study, species, progress)
            write_table(staged / "mantel.csv", {k: [v] for k, v in asdict(test).items()})
            text = str(test)
        except (FitError, InputError) as reason:
            text = f"The Mantel test is left out. {reason}"
        folder.publish("mantel", staged, "analyses", fingerprint, {"mantel": {"text": [text]}})
    return folder.tables("mantel")["mantel"]["text"][0]
