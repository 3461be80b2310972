"""Take the manual's pictures in a real QGIS window, by following the tutorial under Xvfb.

Run `python -m scripts.screenshots [folder]`. QGIS then runs this same file.
"""

import faulthandler
import os
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

WIDTH, HEIGHT = 1366, 768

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


def picture(name: str, widget: Any) -> None:
    """With 256 colours a picture takes a third of the space."""
    from PIL import Image
    from qgis.utils import iface

    pause(0.5)
    until(lambda: not iface.mapCanvas().isDrawing())
    path = os.path.join(os.environ["SDM_PICTURES"], f"{name}.png")
    widget.grab().save(path)
    reduced = Image.open(path).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, 1)
    reduced.save(path, optimize=True)


def tutorial() -> None:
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
    once_started(tutorial)
elif __name__ == "__main__":
    folder = Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parents[1] / "docs" / "images")
    folder.mkdir(parents=True, exist_ok=True)
    sys.exit(in_window(Path(__file__).resolve(), SDM_PICTURES=str(folder.resolve())))
