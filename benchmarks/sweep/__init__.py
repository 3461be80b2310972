"""Every tool, through the API and `qgis_process`, at a small size, a usual one and ten times it."""

import csv
import os
from collections.abc import Sequence
from pathlib import Path

from benchmarks.job import Job
from benchmarks.sweep.cases import CASES
from benchmarks.sweep.runs import INTERFACES, SIZES, Row, run_case
from benchmarks.sweep.summary import summarise


def sweep(job: Job, data: Path) -> None:
    path = job.folder / "sweep.csv"
    path.unlink(missing_ok=True)
    run_sweep(job.folder / "sweep", path)


def run_sweep(
    folder: Path,
    path: Path,
    tools: Sequence[str] = (),
    sizes: Sequence[str] = tuple(SIZES),
    interfaces: Sequence[str] = INTERFACES,
) -> None:
    """Add rows to the CSV file at `path`. Inputs stay in `folder`. A failure ends only its case."""
    cores, failures = os.sched_getaffinity(0), []
    path.parent.mkdir(parents=True, exist_ok=True)
    os.sched_setaffinity(0, {min(cores)})
    try:
        with path.open("a", 1, newline="") as file:
            writer = csv.writer(file)
            if not file.tell():
                writer.writerow(Row._fields)
            for case in (case for case in CASES if not tools or case.tool in tools):
                try:
                    for row in run_case(case, folder.resolve(), sizes, interfaces):
                        writer.writerow(round(x, 3) if isinstance(x, float) else x for x in row)
                except Exception as error:
                    failures.append(f"{case.name} failed: {str(error)[-600:]}")
    finally:
        os.sched_setaffinity(0, cores)
    summarise(path)
    if failures:
        raise SystemExit("\n".join(failures))
