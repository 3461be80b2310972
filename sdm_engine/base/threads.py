"""Running pieces of work on threads. Process pools would start new QGIS windows on Windows."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import lru_cache, wraps
from itertools import islice
from typing import Any, ParamSpec, TypeVar

from sdm_engine.base.progress import Progress

Arguments = ParamSpec("Arguments")
Item = TypeVar("Item")
Result = TypeVar("Result")

_CANCEL_POLL_SECONDS = 0.1
_PYTHON_THREAD = ThreadPoolExecutor(1)


def thread_count(requested: int) -> int:
    """The requested number of threads, or for 0 the cores that this process may use."""
    if requested:
        return requested
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_python_thread(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make a function hand its work to a thread of Python's, when called from any other.

    QGIS reuses its threads, but Python forgets each between tasks. pyproj then frees the thread's
    context while keeping a pointer to it, and the next task on that thread crashes QGIS.
    """

    @wraps(function)
    def call(*positional: Arguments.args, **named: Arguments.kwargs) -> Result:
        if type(threading.current_thread()).__name__ == "_DummyThread":
            return _PYTHON_THREAD.submit(function, *positional, **named).result()
        return function(*positional, **named)

    return call


@lru_cache(maxsize=1)
def _thread_controller(n_modules: int) -> Any:
    """Find the loaded BLAS and OpenMP libraries (30 ms in QGIS), again only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def in_parallel(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    progress: Progress,
    threads: int = 0,
    ahead: int = 3,
) -> Iterator[Iterator[Result]]:
    """Give `work(item)` for each item, in order, with `ahead` results a thread in memory.

    BLAS and OpenMP libraries that are already loaded are held to one thread, so that results do not
    depend on the machine's cores. No work is still running once the block is left.
    """
    threads = thread_count(threads)
    libraries = _thread_controller(len(sys.modules))
    # OpenMP keeps its limit for each thread, BLAS for the process.
    openmp = libraries.select(user_api="openmp")

    def start_worker() -> None:
        openmp.limit(limits=1)
        progress.watch_this_thread()

    pool = ThreadPoolExecutor(threads, initializer=start_worker)

    def results() -> Iterator[Result]:
        submitted = (pool.submit(work, item) for item in items)
        pending: deque[Future[Result]] = deque(islice(submitted, ahead * threads))
        for done in range(len(items)):
            progress.update(done / len(items))
            while wait([pending[0]], _CANCEL_POLL_SECONDS).not_done:
                progress.update(done / len(items))
            pending.extend(islice(submitted, 1))
            yield pending.popleft().result()
        progress.update(1.0)

    with libraries.select(user_api="blas").limit(limits=1):
        try:
            yield results()
        finally:
            pool.shutdown(cancel_futures=True)
