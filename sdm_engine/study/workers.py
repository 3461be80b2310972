"""Running a study's species, here or on a Dask cluster. Either way, only scratch is written."""

import time
from collections.abc import Generator, Mapping
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from pathlib import Path

from sdm_engine.base.errors import Cancelled, InputError, OutputError, SdmError
from sdm_engine.base.output_record import Tables
from sdm_engine.base.outputs import new_folder
from sdm_engine.base.progress import Progress
from sdm_engine.study.spec import Study, read_study
from sdm_engine.study.species import run_species

_CONNECT_SECONDS = 15
_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Outcome:
    """A species' files and tables, or why it failed."""

    species: str
    folder: Path | None = None
    tables: Tables = field(default_factory=dict)
    error: str = ""
    warnings: tuple[str, ...] = ()


def on_threads(
    study: Study, pending: Mapping[str, str], scratch: Path, threads: int, progress: Progress
) -> Generator[Outcome, None, None]:
    """Run one species at a time on all the threads, so memory does not grow with the cores."""
    for index, species in enumerate(pending):
        step = progress.part(index / len(pending), (index + 1) / len(pending))
        step.update(0)
        yield _attempt(study, species, scratch, threads, step)


def on_cluster(
    study: Study,
    pending: Mapping[str, str],
    scratch: Path,
    threads: int,
    progress: Progress,
    scheduler: str,
) -> Generator[Outcome, None, None]:
    """Run a task for each species, and yield them as they finish. `pending` has fingerprints."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError(
            "A scheduler needs the package 'distributed'; install it, or give no scheduler."
        ) from None
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at '{scheduler}'; start one, and give its address in the "
            "form tcp://host:8786."
        ) from error
    try:
        if not client.nthreads():
            progress.warn("The cluster has no workers yet; the study waits for them.")
        path = study.path
        waiting = {
            client.submit(_task, path, species, digest, scratch, threads or 1, pure=False): species
            for species, digest in pending.items()
        }
        while waiting:
            progress.update(1 - len(waiting) / len(pending))
            time.sleep(_POLL_SECONDS)
            for future in [item for item in waiting if item.done()]:
                species = waiting.pop(future)
                try:
                    outcome = future.result()
                except KilledWorker:
                    reason = "Every worker that ran it died; give the workers more memory."
                    outcome = Outcome(species, error=reason)
                future.release()
                yield outcome
    except (CancelledError, OSError) as error:
        raise SdmError(
            f"The cluster at {scheduler} was lost; start it again, and run the study to resume."
        ) from error
    finally:
        client.close()


def _task(path: Path, species: str, fingerprint: str, scratch: Path, threads: int) -> Outcome:
    study = read_study(path) if scratch.is_dir() else None
    if study is None or species not in study.species or study.fingerprint(species) != fingerprint:
        raise InputError(
            f"A worker does not see {path}, its inputs and the output folder as this run does; "
            "keep them unchanged on shared storage, and install one version of the engine."
        )
    # A run that ends takes its scratch folder away, which stops the tasks that it leaves.
    progress = Progress(cancelled=lambda: not scratch.is_dir())
    return _attempt(study, species, scratch, threads, progress)


def _attempt(
    study: Study, species: str, scratch: Path, threads: int, progress: Progress
) -> Outcome:
    warnings: list[str] = []
    step = Progress(lambda text: None, warnings.append, progress.show, progress.cancelled)
    folder = new_folder(scratch)
    try:
        tables = run_species(study, species, folder, step, threads)
    except (Cancelled, OutputError, ImportError):
        # These would befall every species.
        raise
    except Exception as error:
        reason = str(error) if isinstance(error, SdmError) else f"{type(error).__name__}: {error}"
        return Outcome(species, error=reason)
    return Outcome(species, folder, tables, warnings=tuple(dict.fromkeys(warnings)))
