"""The facts that a bug report needs. It imports none of the packages, which may be broken."""

import locale
import os
import platform
import shutil
import site
import sys
from collections.abc import Iterator
from dataclasses import replace
from importlib.machinery import PathFinder
from pathlib import Path

from qgis.core import Qgis, QgsApplication, QgsProjUtils
from qgis.PyQt.QtCore import qVersion

from sdm_engine import Cancelled, Progress, SdmError, __version__

from .first_kernel import has_passed
from .interpreter import find_interpreter
from .plan import versions_on
from .privacy import without_private_text
from .requirements import REQUIRED, missing
from .second_qgis import SecondQgis, trial_program
from .store import Store
from .trial import run_trial

# Only whether these are set is told.
_VARIABLES = """CONDA_PREFIX GDAL_DATA HTTP_PROXY HTTPS_PROXY NUMBA_CACHE_DIR NUMBA_DISABLE_JIT
OSGEO4W_ROOT PIP_CERT PIP_INDEX_URL PROJ_DATA PROJ_LIB PROJ_NETWORK PYTHONHOME PYTHONPATH"""


def diagnostic(proxy: dict[str, str], progress: Progress) -> str:
    """The text of the diagnostic. `proxy` is QGIS's proxy, as environment variables."""
    store = Store(QgsApplication.qgisSettingsDirPath())
    sections = {
        f"Species Distribution Modelling {__version__}": _system(bool(proxy)),
        "Packages": _packages(store),
        "Test": _test(store, proxy, progress),
    }
    return "\n".join(
        "\n".join([title, "-" * len(title), *lines, ""]) for title, lines in sections.items()
    )


def _system(has_proxy: bool) -> Iterator[str]:
    profile = QgsApplication.qgisSettingsDirPath()
    variables = sorted(set(_VARIABLES.split()) & {name.upper() for name in os.environ})
    yield f"QGIS: {Qgis.version()} ({QgsApplication.platform()}), Qt {qVersion()}"
    yield f"PROJ: {QgsProjUtils.projVersionMajor()}.{QgsProjUtils.projVersionMinor()}"
    yield f"Python: {platform.python_version()}, encoding {locale.getpreferredencoding(False)}"
    yield f"System: {platform.platform()}, {platform.machine()}, {os.cpu_count()} cores"
    yield f"Memory: {QgsApplication.systemMemorySizeMb() / 1024:.1f} GB"
    if os.path.isdir(profile):
        yield f"Free disk for the profile: {shutil.disk_usage(profile).free / 2**30:.1f} GB"
    yield f"Profile: {_folder_facts(profile)}"
    yield f"Plugin's folder: {_folder_facts(str(Path(__file__).parents[2]))}"
    yield f"Proxy in QGIS: {'yes' if has_proxy else 'no'}"
    yield f"Variables that are set: {', '.join(variables) or 'none'}"


def _folder_facts(folder: str) -> str:
    access = "writable" if os.access(folder, os.W_OK) else "read-only"
    letters = "only ASCII" if folder.isascii() else "not only ASCII"
    return f"{access}; its path has {len(folder)} characters, {letters}"


def _packages(store: Store) -> Iterator[str]:
    versions = versions_on(sys.path)
    lacking = missing()
    homes = {
        "installed by this plugin": store.folder,
        "from another plugin": store.folder.parents[1],
        "from the user's own Python folder": Path(site.getusersitepackages()),
    }
    modules = {item.name: item.module for item in REQUIRED} | {"llvmlite": "llvmlite", "pip": "pip"}
    for name, module in modules.items():
        spec = PathFinder.find_spec(module)
        if spec and spec.origin:
            file = Path(spec.origin)
            home = next((k for k, v in homes.items() if file.is_relative_to(v)), "on QGIS's path")
            age = ", too old" if name in lacking else ""
            yield f"{name}: {versions.get(name, 'unknown version')}{age}, {home}"
        else:
            yield f"{name}: missing"


def _test(store: Store, proxy: dict[str, str], progress: Progress) -> Iterator[str]:
    python = find_interpreter(progress)
    program = trial_program(python)
    yield f"QGIS's separate Python: {'found' if python else 'not found'}"
    yield f"Compiled code passed an earlier test in this program: {'yes' if has_passed() else 'no'}"
    if program is None:
        return
    yield f"Tested in: {'a second QGIS' if isinstance(program, SecondQgis) else 'that Python'}"
    progress.log("Testing the packages in a separate program. This can take a minute.")
    said: list[str] = []
    try:
        listening = replace(progress, log=said.append)
        run_trial(program, store.installations()[-1:], listening, "diagnosis")
        said.append("The test passed.")
    except Cancelled:
        raise
    except SdmError as error:
        said.append(str(error))
    yield without_private_text("\n".join(filter(None, said)), proxy.values())
