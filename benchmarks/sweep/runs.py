"""Timing a case through each interface, on one core."""

import logging
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import tables
from benchmarks.sweep import api
from benchmarks.sweep.cases import CASES, Case
from benchmarks.sweep.inputs import regions

SIZES = {"small": 0.1, "usual": 1, "tenfold": 10}
INTERFACES = "api", "qgis"

_LIBRARIES = "numba scipy.stats sklearn.ensemble statsmodels.api pygam matplotlib.figure"


class Row(NamedTuple):
    case: str
    interface: str
    size: str
    count: int
    wall_seconds: float
    cpu_seconds: float
    peak_megabytes: float


Jobs = dict[str, tuple[int, dict[str, Any]]]


def run_case(
    case: Case, folder: Path, sizes: Sequence[str], interfaces: Sequence[str]
) -> Iterator[Row]:
    """A case with no size runs once, as the usual one."""
    sizes = [size for size in SIZES if size in sizes and (case.usual or size == "usual")]
    jobs = _apart(_prepared, case.name, folder, sizes)
    if "api" in interfaces and jobs and api.function_of(case.tool):
        yield from _apart(_through_api, case.name, case.tool, jobs)
    for size, (count, parameters) in jobs.items() if "qgis" in interfaces else ():
        with _scratch():
            before = _cpu_seconds(resource.RUSAGE_CHILDREN)
            run = tables.tool(
                case.tool, 1, **{name: _typed(name, value) for name, value in parameters.items()}
            )
            used = _cpu_seconds(resource.RUSAGE_CHILDREN) - before
        yield Row(case.name, "qgis", size, count, run.seconds, used, run.peak_bytes / 1e6)


def _typed(name: str, value: Any) -> Any:
    return ", ".join(map(str, value)) if name == "YEARS" else value


def _apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """Work in a new process, which has the libraries loaded but none of another case's memory."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, *_LIBRARIES.split()])
    with ProcessPoolExecutor(1, context, logging.disable) as pool:
        return pool.submit(function, *arguments).result()


def _prepared(name: str, folder: Path, sizes: Sequence[str]) -> Jobs:
    case = next(case for case in CASES if case.name == name)
    region = regions(folder)[case.region]
    counts = {size: max(round(case.usual * SIZES[size]), 1) for size in sizes}
    return {size: (count, case.parameters(region, count)) for size, count in counts.items()}


def _through_api(name: str, tool: str, jobs: Jobs) -> list[Row]:
    """The first size runs twice, to load the kernels. Sizes rise, so the peak is the latest's."""
    rows = {}
    for size in (next(iter(jobs)), *jobs):
        count, parameters = jobs[size]
        with _scratch():
            wall, cpu = time.perf_counter(), time.process_time()
            api.call(tool, parameters)
            times = time.perf_counter() - wall, time.process_time() - cpu
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
        rows[size] = Row(name, "api", size, count, *times, peak)
    return list(rows.values())


@contextmanager
def _scratch() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield


def _cpu_seconds(who: int) -> float:
    usage = resource.getrusage(who)
    return usage.ru_utime + usage.ru_stime
