"""The ZIP in Debian 13's own QGIS, for a user without rights: the installer, then the example."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from support import ROOT, read_raster


@pytest.fixture(scope="module")
def home(tmp_path_factory, plugin_zip):
    home = tmp_path_factory.mktemp("home")
    profile = home / ".local/share/QGIS/QGIS3/profiles/default"
    shutil.unpack_archive(plugin_zip, profile / "python" / "plugins")
    done = qgis_process(home, "plugins", "enable", "species_distribution")
    assert done.returncode == 0, done.stderr
    return home


def qgis_process(home, *arguments):
    command = [ROOT / "scripts" / "in-debian", home, "qgis_process", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def run(home, tool, **parameters):
    pairs = (f"{name}={value}" for name, value in parameters.items())
    done = qgis_process(home, "--json", "run", f"sdm:{tool}", "--", *pairs)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["results"]


@pytest.fixture(scope="module")
def installed(home):
    refused = qgis_process(home, "run", "sdm:createexample", "--", "OUTPUT=example")
    assert refused.returncode and "sdm:installdependencies" in refused.stderr, refused.stderr
    return run(home, "installdependencies")["INSTALLED"]


def test_the_installer_adds_to_debians_packages(installed):
    assert "numba==" in installed and "pygam==0.12" in installed and "numpy" not in installed


def test_the_example_gives_the_true_map_and_a_forecast(home, installed):
    run(home, "createexample", OUTPUT="example")
    futures = {
        f"FUTURE_{number}": f"example/future/GCM-{name}_ssp585_2081-2100.tif"
        for number, name in enumerate("AB", 1)
    }
    outputs = {
        **{name: f"{name}.tif" for name in ("suitability_now", "suitability_in_future")},
        **{"range_change": "change.tif", "scores": "scores.csv"},
        **{"model": "model.sdmz", "report": "report.html"},
    }
    inputs = {"OCCURRENCES": "example/occurrences.csv", "CURRENT": "example/current.tif"}
    run(home, "forecast", SPECIES="Virtualis montana", **inputs, **futures, **outputs)
    mapped, truth = (
        read_raster(home / "suitability_now.tif"),
        read_raster(home / "example/truth/current.tif"),
    )
    land = np.isfinite(truth)
    assert np.corrcoef(mapped[land], truth[land])[0, 1] > 0.7
    lost, gained = ((read_raster(home / "change.tif") == code).sum() for code in (1, 2))
    assert lost > gained
    assert "Virtualis montana" in (home / "report.html").read_text(encoding="utf-8")
