import json
import os
import subprocess
import sys

import pytest
from panel_support import Window, gui
from qgis.core import QgsProject
from support import ROOT, SHARED

from scripts.qgis_session import start_qgis


def leaving_shared_alone(parameters):
    """Or QGIS would write statistics beside the real data that it opens."""
    return {"GDAL_PAM_ENABLED": "NO"} if str(SHARED) in str(parameters) else {}


@pytest.fixture(scope="session")
def run():
    """Run a tool by its public id, in this process, as the toolbox does."""
    start_qgis()
    import processing
    from osgeo import gdal

    def run(tool, feedback=None, context=None, **parameters):
        plain = {k: str(v) if isinstance(v, os.PathLike) else v for k, v in parameters.items()}
        with gdal.config_options(leaving_shared_alone(plain)):
            return processing.run(f"sdm:{tool}", plain, feedback=feedback, context=context)

    return run


@pytest.fixture
def qgis_process(tmp_path):
    """Run the real command in the test's folder. Gives its results, or with `fails` its errors."""

    def run(tool, fails=False, **parameters):
        pairs = [
            f"{key}={item}"
            for key, value in parameters.items()
            for item in (value if isinstance(value, list | tuple) else [value])
        ]
        name = tool if os.path.isabs(tool) else f"sdm:{tool}"
        command = [ROOT / "scripts" / "qgis-process", "--json", "run", name, "--", *pairs]
        env = os.environ | leaving_shared_alone(pairs)
        done = subprocess.run(
            command, capture_output=True, text=True, cwd=tmp_path, timeout=300, env=env
        )
        assert bool(done.returncode) == fails, done.stderr
        assert "Traceback" not in done.stderr and "Warning:" not in done.stderr
        return done.stderr if fails else json.loads(done.stdout)["results"]

    return run


@pytest.fixture
def interface(run, monkeypatch):
    errors = []
    monkeypatch.setattr(sys, "excepthook", lambda *error: errors.append(error))
    window = Window()
    window.show()
    interface = gui("interface").Interface(window)
    yield interface
    interface.unload()
    QgsProject.instance().clear()
    assert not errors


@pytest.fixture
def panel(interface, tmp_path):
    interface.load()
    panel = interface.panel()
    panel.show_guide()
    panel.guide.form.folder.setFilePath(str(tmp_path / "my runs, été"))
    return panel
