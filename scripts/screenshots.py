"""Take the manual's pictures in a real QGIS window, by following the tutorials under Xvfb.

Run `python -m scripts.screenshots [folder] --data DATA`. QGIS then runs this same file. No real
service is contacted: the tests' stand-ins serve the records and climate in DATA/global_cmip6.
"""

import argparse
import faulthandler
import itertools
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

WIDTH, HEIGHT = 1366, 768
LIZARD = "Lacerta schreiberi"
# For each of CHELSA's periods, the stand-in serves the nearest one of ISIMIP3b.
_PERIODS = {"2041-2070": "2036-2065", "2071-2100": "2066-2095"}

_SETTINGS = """[PythonPlugins]
species_distribution=true
[fonts]
downloadMissingFonts=false
[core]
NewsFeed\\httpsfeedqgisorg\\disabled=true
"""


def in_window(script: Path, **variables: str) -> int:
    """Run a script in QGIS on a laptop's screen, with this checkout's plugin in a new profile."""
    with tempfile.TemporaryDirectory(prefix="sdm-") as home:
        profile = Path(home, "profiles", "default")
        (profile / "QGIS").mkdir(parents=True)
        (profile / "QGIS" / "QGIS3.ini").write_text(_SETTINGS)
        plugin = profile / "python" / "plugins" / "species_distribution"
        plugin.parent.mkdir(parents=True)
        plugin.symlink_to(Path(__file__).resolve().parents[1])
        screen = ["xvfb-run", "-a", "-s", f"-screen 0 {WIDTH}x{HEIGHT}x24 -dpi 96"]
        qgis = ["qgis", "--nologo", "--noversioncheck", "--profiles-path", home, "--code", script]
        # QGIS marks every layer inside the temporary folder with a warning.
        env = os.environ | variables | {"QT_QPA_PLATFORM": "xcb", "TMPDIR": str(profile)}
        return subprocess.run([*screen, *qgis], env=env, cwd=home).returncode


@contextmanager
def stand_ins(data: Path) -> Iterator[dict[str, str]]:
    """Serve the lizard's records and real climates locally, and give the variables that say so."""
    import numpy as np
    import pandas as pd
    import rasterio

    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
    from climate_server import GCMS, climate_server, warming_of
    from gbif_server import serving_gbif

    # The stand-in tells its climates apart by their warming.
    files = {0.0: data / "current_1980-2009.tif"}
    for gcm, ssp, period in itertools.product(GCMS, ("126", "370"), _PERIODS):
        name = f"{gcm}_ssp{ssp}_{_PERIODS[period]}.tif"
        files[warming_of(gcm, ssp, period)] = data / "future" / name

    def climate(number: int, lon: Any, lat: Any, warming: float) -> Any:
        with rasterio.open(files[warming]) as source:
            band = source.read(source.descriptions.index(f"bio{number}") + 1, masked=True)
            columns, rows = ~source.transform * (lon, lat)
        return band.astype(float).filled(np.nan)[rows.astype(int), columns.astype(int)]

    records = pd.read_csv(data / "occ_lacerta_schreiberi.csv").dropna()
    taxa = {"FAMILY": "Lacertidae", "ORDER": "Squamata", "CLASS": "Reptilia"}
    species = {LIZARD: (records["longitude"].to_numpy(), records["latitude"].to_numpy(), taxa)}
    with (
        tempfile.TemporaryDirectory() as folder,
        serving_gbif(species) as gbif,
        climate_server(folder, climate, bounds=(-20, 28, 15, 54), cell=0.5, overviews=0) as layers,
    ):
        servers = {"GBIF": gbif, "CHELSA": layers, "WORLDCLIM": layers}
        addresses = {f"SDM_{name}_SERVER": server.address for name, server in servers.items()}
        yield addresses | {"SDM_CACHE": folder}


def pause(seconds: float) -> None:
    from qgis.PyQt.QtCore import QEventLoop, QTimer

    loop = QEventLoop()
    QTimer.singleShot(int(seconds * 1000), loop.quit)
    loop.exec()


def until(done: Callable[[], object], seconds: float = 200) -> None:
    deadline = time.monotonic() + seconds
    while not done():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still waiting after {seconds} s.")
        pause(0.02)


def open_panel() -> Any:
    from qgis.PyQt.QtWidgets import QAction, QDockWidget
    from qgis.utils import iface

    window = iface.mainWindow()
    window.setGeometry(0, 0, WIDTH, HEIGHT)
    window.findChild(QDockWidget, "Browser").hide()
    iface.newProject()
    window.findChild(QAction, "SdmOpenPanel").trigger()
    return window.findChild(QDockWidget, "SdmPanel")


def shrink(path: Path) -> None:
    """With 256 colours a picture takes a third of the space."""
    from PIL import Image

    image = Image.open(path).convert("RGB")
    image.thumbnail((1400, 1400))  # figures come at 300 dpi
    image.quantize(256, Image.Quantize.MAXCOVERAGE, 1).save(path, optimize=True)


def picture(name: str, widget: Any) -> None:
    from qgis.utils import iface

    iface.messageBar().clearWidgets()
    pause(0.5)
    until(lambda: not iface.mapCanvas().isDrawing())
    path = Path(os.environ["SDM_PICTURES"], f"{name}.png")
    widget.grab().save(str(path))
    shrink(path)


def by_name() -> None:
    from qgis.PyQt.QtCore import QUrl
    from qgis.PyQt.QtWidgets import QPushButton, QTextBrowser
    from qgis.utils import iface

    panel, window = open_panel(), iface.mainWindow()
    guide, run = panel.guide, panel.findChild(QPushButton, "run")
    guide.form.folder.setFilePath(os.getcwd())
    find, said = panel.findChild(QPushButton, "find"), guide.findChild(QTextBrowser)
    find.parent().name.setText(LIZARD)
    find.click()
    until(lambda: "download the climate" in said.toPlainText())
    picture("name", window)
    said.anchorClicked.emit(QUrl("sdm:download"))
    until(run.isEnabled)
    picture("name-form", window)
    run.click()
    until(run.isEnabled)
    picture("name-result", window)
    brief, page = next(Path.cwd().glob("*/brief.pdf")), Path(os.environ["SDM_PICTURES"], "brief")
    subprocess.run(["pdftoppm", "-png", "-singlefile", "-r", "100", brief, page], check=True)
    shrink(page.with_suffix(".png"))


def example() -> None:
    from qgis.core import QgsPointXY
    from qgis.PyQt.QtCore import QPoint, Qt
    from qgis.PyQt.QtTest import QTest
    from qgis.PyQt.QtWidgets import QPushButton
    from qgis.utils import iface

    panel, window, canvas = open_panel(), iface.mainWindow(), iface.mapCanvas()
    guide, explorer, run = panel.guide, panel.explorer, panel.findChild(QPushButton, "run")
    guide.form.folder.setFilePath(os.getcwd())
    panel.findChild(QPushButton, "example").click()
    until(run.isEnabled)
    picture("example", window)
    run.click()
    until(run.isEnabled)
    picture("result", window)

    panel.show_explorer()
    until(explorer.pick.isEnabled)
    explorer.model_threshold.click()
    explorer.pick.click()
    at = canvas.getCoordinateTransform().transform(QgsPointXY(-37.5, 49.5))
    button, keys = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    QTest.mouseClick(canvas.viewport(), button, keys, QPoint(int(at.x()), int(at.y())))
    until(lambda: "Score here" in explorer.answer.toPlainText(), 30)
    picture("explorer", window)


def gallery(folder: Path) -> None:
    """Run the gallery's code, and keep the figures that it saves."""
    page = Path(__file__).resolve().parents[1] / "docs" / "gallery" / "figures.md"
    with tempfile.TemporaryDirectory() as work:
        env = os.environ | {"PYTHONPATH": str(page.parents[2])}
        for code in re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.S):
            subprocess.run([sys.executable, "-c", code], cwd=work, env=env, check=True)
        for figure in Path(work).glob("*.png"):
            shrink(Path(shutil.copy(figure, folder)))


def once_started(work: Callable[[], None]) -> None:
    """QGIS shows an error in a dialog and waits, so errors and hangs end the process instead."""
    from qgis.PyQt.QtCore import QTimer

    def fail(*error: Any) -> None:
        traceback.print_exception(*error)
        os._exit(1)

    def start() -> None:
        sys.excepthook = fail
        work()
        sys.stdout.flush()
        os._exit(0)

    faulthandler.enable()
    faulthandler.dump_traceback_later(500, exit=True)
    QTimer.singleShot(1000, start)


if "SDM_PICTURES" in os.environ and __name__ != "scripts.screenshots":
    once_started({"example": example, "name": by_name}[os.environ["SDM_TUTORIAL"]])
elif __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default="docs/images")
    parser.add_argument("--data", type=Path, default="../shared/data")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    gallery(arguments.folder)
    with stand_ins(arguments.data / "global_cmip6") as variables:
        variables["SDM_PICTURES"] = str(arguments.folder.resolve())
        for tutorial in ("name", "example"):
            if status := in_window(Path(__file__).resolve(), SDM_TUTORIAL=tutorial, **variables):
                sys.exit(status)
