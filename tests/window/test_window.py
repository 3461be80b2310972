"""From the ZIP to a map in a real QGIS window that lacks the packages: `make test-window`.

Timings and screenshots are left in build/window/.
"""

import json
import os
import shlex
import shutil
import socket
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from support import ROOT

from sdm_qgis.dependencies.requirements import REQUIRED

BARE, RESULTS = ROOT / ".env-bare", ROOT / "build" / "window"
FIVE = {"scikit-learn", "statsmodels", "rasterio", "numba", "pygam"}
SETTINGS = (
    "[fonts]\ndownloadMissingFonts=false\n[core]\nNewsFeed\\httpsfeedqgisorg\\disabled=true\n"
)

LOOK_UP_CRS = """
import sys
from concurrent.futures import ThreadPoolExecutor
from sdm_qgis.dependencies import projections
if sys.argv[1] == "guarded":
    projections.guard()
def look_up():
    import rasterio
    with rasterio.Env():
        return rasterio.crs.CRS.from_epsg(27200).to_wkt()
print(ThreadPoolExecutor().submit(look_up).result(), look_up())
"""


def in_bare_qgis(folder, *command, **variables):
    """pip has no index unless a test gives one."""
    others = ("PYTHON", "PROJ_", "GDAL_", "QGIS_", "QT_", "PIP_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(others)}
    env["PATH"] = env["PATH"].replace(f"{sys.prefix}/bin:", "")
    env |= {"SDM_ENV": BARE, "PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1"} | variables
    command = [ROOT / "scripts" / "in-env", *command]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def new_profile(folder, settings=""):
    path = folder / "profiles" / "default" / "QGIS" / "QGIS3.ini"
    path.parent.mkdir(parents=True)
    path.write_text(SETTINGS + settings)
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("window")
    subprocess.run([ROOT / "scripts" / "build-zip", folder], check=True, capture_output=True)
    old = zipfile.ZipFile(folder / "species_distribution.zip")
    with old, zipfile.ZipFile(folder / "upgrade.zip", "w") as new:
        for name in old.namelist():
            later = b'VERSION = "99"\n' if name.endswith("/version.py") else b""
            new.writestr(name, old.read(name) + later)
    return folder


@pytest.fixture(scope="module")
def headless(folder):
    profile = new_profile(folder / "headless", "[PythonPlugins]\nspecies_distribution=true\n")
    shutil.unpack_archive(folder / "species_distribution.zip", profile / "plugins")

    def run(tool, *pairs, **variables):
        variables |= {"QGIS_CUSTOM_CONFIG_PATH": profile, "QGIS_PLUGINPATH": profile / "plugins"}
        return in_bare_qgis(
            folder, "qgis_process", "--json", "run", tool, "--", *pairs, **variables
        )

    return run


@pytest.fixture(scope="module")
def wheels(folder, headless):
    """Filled by the commands that the plugin gives when it finds itself offline."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        index = f"http://127.0.0.1:{closed.getsockname()[1]}/simple"
        said = headless("sdm:installdependencies", PIP_NO_INDEX="0", PIP_INDEX_URL=index).stderr
    assert "cannot be reached" in said
    for line in said.splitlines():
        if line.startswith("python -m pip download"):
            subprocess.run([sys.executable, *shlex.split(line)[1:]], cwd=folder, check=True)
    return folder / "wheels"


@pytest.fixture(scope="module")
def window(folder, wheels):
    profile = new_profile(folder / "Zoë's profiles")
    RESULTS.mkdir(parents=True, exist_ok=True)

    def start(stage):
        (RESULTS / f"{stage}.json").unlink(missing_ok=True)
        done = in_bare_qgis(
            folder,
            *("xvfb-run", "-a", "-s", "-screen 0 1600x900x24 -dpi 96", "qgis", "--nologo"),
            *("--noversioncheck", "--profiles-path", profile),
            *("--code", Path(__file__).with_name("driver.py")),
            HOME=folder,
            QT_QPA_PLATFORM="xcb",
            PIP_FIND_LINKS=wheels,
            SDM_RESULTS=RESULTS,
            SDM_STAGE=stage,
        )
        assert done.returncode == 0, done.stderr
        seen = json.loads((RESULTS / f"{stage}.json").read_text())
        assert not seen["errors"], "\n".join(seen["errors"])
        return seen

    return start


@pytest.fixture(scope="module")
def seen(window):
    return window("first")


def test_every_dialog_opens_without_the_packages(seen):
    assert set(seen["missing"]) >= FIVE
    assert {"fitensemble", "forecast", "installdependencies"} <= set(seen["dialogs"])


def test_cancelling_leaves_qgis_as_it_was(seen):
    assert seen["cancel"]["missing"] == seen["missing"] and not seen["cancel"]["left"]


def test_the_button_installs_beside_qgiss_own_packages(seen):
    assert not seen["install"]["missing"]
    assert "sdm_packages" in seen["origins"]["rasterio"]
    assert Path(seen["origins"]["numpy"]).is_relative_to(BARE)
    assert not list(BARE.glob("lib/python*/site-packages/numba"))


def test_the_panel_gives_styled_maps_and_compiles_nothing(seen):
    styles = set(seen["run"]["layers"].values())
    assert styles == {"singlebandpseudocolor", "paletted"}, seen["run"]["said"]
    assert seen["run"]["kernels"] > 30 and not seen["run"]["compiled"]


def test_upgrading_and_unloading_leave_nothing_stale(seen):
    upgrade = seen["upgrade"]
    assert (upgrade["version"], upgrade["kernels"]) == ("99", 0)
    assert set(upgrade["traces"].values()) == {1}
    assert len(upgrade["layers"]) == len(seen["run"]["layers"])
    assert not any(seen["unloaded"].values()), seen["unloaded"]


def test_the_next_start_finds_the_packages_and_imports_none(seen, window):
    later = window("second")
    assert not later["missing"]
    assert {item.module for item in REQUIRED} & set(later["imported"]) <= {"numpy"}


def test_qgis_process_installs_from_a_folder(headless, wheels):
    refused = headless("sdm:createexample", "OUTPUT=example")
    assert refused.returncode and "sdm:installdependencies" in refused.stderr
    done = headless("sdm:installdependencies", f"WHEELS={wheels}")
    assert done.returncode == 0, done.stderr
    installed = json.loads(done.stdout)["results"]["INSTALLED"]
    assert "pygam==0.12" in installed and "numpy" not in installed
    assert headless("sdm:createexample", "OUTPUT=example").returncode == 0


def test_rasterios_wheel_ignores_an_old_database_of_qgiss(seen, folder):
    old = folder / "old-proj"
    old.mkdir()
    shutil.copy(BARE / "share" / "proj" / "proj.db", old)
    with closing(sqlite3.connect(old / "proj.db")) as database, database:
        database.execute("UPDATE metadata SET value = 1 WHERE key LIKE '%LAYOUT.VERSION.MINOR'")
    packages = Path(seen["origins"]["rasterio"]).parents[1]
    command = "env", f"PROJ_DATA={old}", f"PYTHONPATH={ROOT}:{packages}", "python", "-c"
    assert "another PROJ" in in_bare_qgis(folder, *command, LOOK_UP_CRS, "unguarded").stderr
    done = in_bare_qgis(folder, *command, LOOK_UP_CRS, "guarded")
    assert done.stdout.count('PROJCS["NZGD49') == 2, done.stderr
