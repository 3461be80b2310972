"""Checks that download packages, with pip as it is configured here."""

import os
import subprocess
import sys

import pytest
from support import ROOT


@pytest.fixture
def clean_python(tmp_path):
    """Runs the Python of a new virtual environment, with none of QGIS's variables."""
    ours = ("PYTHON", "PROJ_", "GDAL_", "QGIS_", "QT_", "CONDA_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], env=env, check=True)

    def run(*arguments):
        command = [tmp_path / "venv" / "bin" / "python", *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
        return done.stdout

    return run


@pytest.fixture(scope="session")
def plugin_zip(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zip")
    subprocess.run([ROOT / "scripts" / "build-zip", folder], check=True, capture_output=True)
    return folder / "species_distribution.zip"
