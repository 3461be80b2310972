"""Installing what is missing, whole or not at all, and testing the result."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QLockFile

from sdm_engine import Cancelled, InputError, OutputError, Progress, SdmError
from sdm_engine.base.errors import listing
from sdm_engine.self_test import self_test

from .first_kernel import remember_pass
from .interpreter import find_interpreter
from .pip import Pip
from .plan import make_plan
from .requirements import REQUIRED, missing
from .second_qgis import trial_program
from .store import Store, qgis_path
from .trial import failed_test, run_trial


def install(wheels: str, afresh: bool, proxy: dict[str, str], progress: Progress) -> list[str]:
    """Install and test what is missing, and give what was installed as `name==version`."""
    folder = Path(wheels).absolute() if wheels else None
    if folder and not any(folder.glob("*.whl")):
        raise InputError(f"{folder} holds no .whl file; choose the folder that pip downloaded to.")
    store = Store(QgsApplication.qgisSettingsDirPath())
    python = find_interpreter(progress)
    tester = trial_program(python)
    installed: list[str] = []
    if missing() or afresh:
        with _locked(store, progress):
            if missing():
                store.activate()  # another QGIS may have installed them by now
            plan = make_plan(qgis_path())
            if (missing() or afresh) and plan.wanted:
                if python is None:
                    raise SdmError(
                        f"There is no Python program in {sys.prefix}; install "
                        f"{listing(plan.wanted + plan.alone, 20)} as you installed QGIS."
                    )
                progress.log(f"Installing into {store.folder}.")
                with store.staging() as staged:
                    pip = Pip(python, plan, folder, proxy)
                    installed = pip.install(staged, progress.part(0, 0.4))
                    run_trial(tester or python, [staged], progress.part(0.4, 0.95))
                store.activate()
    if not installed:
        progress.log("No package is missing.")
        if tester:
            run_trial(tester, store.installations()[-1:], progress.part(0, 0.95))
    if tester:
        remember_pass()
    if installed and _uses_any(store.installations()[:-1]):
        progress.warn("QGIS has loaded the earlier packages; restart it to use the new ones.")
    else:
        _test_inside_qgis(tester is None, progress.part(0.95 if tester else 0, 1))
    return installed


def _uses_any(folders: list[Path]) -> bool:
    files = (getattr(sys.modules.get(item.module), "__file__", None) or "" for item in REQUIRED)
    return any(Path(file).is_relative_to(folder) for file in files for folder in folders)


def _test_inside_qgis(every_kernel: bool, progress: Progress) -> None:
    """Run the self-test in this process, beside the libraries that QGIS itself has loaded."""
    progress.log("Testing inside QGIS.")
    try:
        self_test(progress, every_kernel)
    except Cancelled:
        raise Cancelled("Cancelled during the last test; the packages are installed.") from None
    except Exception as error:
        progress.log(traceback.format_exc())
        raise failed_test(error) from error
    progress.log("The test passed: every tool is ready to use.")


@contextmanager
def _locked(store: Store, progress: Progress) -> Iterator[None]:
    """Hold the store's lock, waiting for any other QGIS that is installing.

    The lock of one that crashed is taken over.
    """
    lock = QLockFile(str(store.folder / "lock"))
    lock.setStaleLockTime(0)
    try:
        store.folder.mkdir(parents=True, exist_ok=True)
        if not lock.tryLock(0):
            progress.log("Waiting for another installation to finish.")
            while not lock.tryLock(100):
                if lock.error() != QLockFile.LockError.LockFailedError:
                    raise OSError("no file can be created there")
                progress.check()
        yield
    except OSError as error:
        raise OutputError(
            f"Cannot write to {store.folder} ({error.strerror or error}); check that you may "
            "write there and that 1 GB is free."
        ) from error
    finally:
        lock.unlock()
