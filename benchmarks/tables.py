"""Running our side in child processes, and printing the comparisons."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.job import Job
from benchmarks.measure import Run, measure

QGIS_PROCESS = Path(__file__).resolve().parents[1] / "scripts" / "qgis-process"


def show(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(len(row[i]) for row in (header, *rows)) for i in range(len(header))]
    print(f"\n{title}\n")
    for row in (header, ["-" * width for width in widths], *rows):
        print("| " + " | ".join(map(str.ljust, row, widths)) + " |", flush=True)


def seconds(value: float) -> str:
    return f"{value:.3g} s"


def megabytes(value: float) -> str:
    return f"{value / 1e6:,.0f} MB"


def compared(
    what: str, theirs: float, ours: float, unit: Callable[[float], str] = seconds
) -> list[str]:
    return [what, unit(theirs), unit(ours), f"{theirs / ours:.1f}×"]


def engine(function: Callable[..., object], job: Job, cores: int, *rest: str) -> Run:
    """Run `function(job, cores, *rest)` in a child process; it returns the stages."""
    name = f"{function.__module__}:{function.__name__}"
    return measure(
        [sys.executable, "-m", "benchmarks.child", name, job.folder, str(cores), *rest], cores
    )


def tool(name: str, cores: int, **parameters: object) -> Run:
    """One tool, or a graphical model's file, through qgis_process. A list repeats its parameter."""
    pairs = [
        f"{key}={item}"
        for key, value in parameters.items()
        for item in (value if isinstance(value, list | tuple) else [value])
    ]
    # Or QGIS would write statistics beside the data that it opens.
    env = os.environ | {"GDAL_PAM_ENABLED": "NO"}
    name = name if name.endswith(".model3") else f"sdm:{name}"
    return measure([QGIS_PROCESS, "run", name, "--", *pairs], cores, env)
