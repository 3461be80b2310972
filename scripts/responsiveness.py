"""Measure, in a real QGIS window, the longest stalls of the panel and how soon Cancel acts.

Run `python -m scripts.responsiveness [records folder-of-layers]`; by default it uses the example.
"""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path


def measure() -> None:
    from qgis.core import QgsPointXY
    from qgis.PyQt.QtCore import Qt, QTimer
    from qgis.PyQt.QtWidgets import QPushButton

    from scripts.screenshots import open_panel, pause, until
    from sdm_engine import layers_in

    panel, ticks, clock = open_panel(), [], QTimer(interval=10)
    form, explorer = panel.guide.form, panel.explorer
    run, example, cancel = (panel.findChild(QPushButton, n) for n in ("run", "example", "cancel"))
    clock.timeout.connect(lambda: ticks.append(time.monotonic()))
    clock.start()
    pause(1)

    def timed(name: str, start: Callable[[], object], done: Callable[[], object]) -> float:
        ticks[:] = [time.monotonic()]
        start()
        until(done)
        ticks.append(time.monotonic())
        stall, seconds = max(map(float.__sub__, ticks[1:], ticks)), ticks[-1] - ticks[0]
        print(f"{name}: {seconds:.2f} s, longest stall {stall:.2f} s", flush=True)
        return seconds

    form.folder.setFilePath(os.getcwd())
    if data := os.environ["SDM_DATA"]:
        records, folder = data.split(os.pathsep)
        form.records.set_value(records)
        timed("look", lambda: form.layers.add(layers_in(folder)), run.isEnabled)
    else:
        timed("example", example.click, run.isEnabled)
    print(panel.guide.summary.toPlainText())
    timed("first run", run.click, run.isEnabled)
    seconds = timed("second run", run.click, run.isEnabled)
    print(panel.guide.summary.toPlainText())
    for tenth in range(1, 10):
        run.click()
        pause(seconds * tenth / 10)
        timed(f"cancel at {tenth}0%", cancel.click, run.isEnabled)
    timed("read the map", panel.show_explorer, explorer.pick.isEnabled)
    timed("100 slider moves", lambda: [explorer.slider.setValue(i) for i in range(100)], lambda: 1)
    sites = explorer._explainer.model.sample.points
    place = QgsPointXY(sites.x[0], sites.y[0])
    timed(
        "explain",
        lambda: explorer.tool.canvasClicked.emit(place, Qt.MouseButton.LeftButton),
        lambda: "Score here" in explorer.answer.toPlainText(),
    )


if "SDM_DATA" in os.environ:
    sys.path.append(os.environ["SDM_ROOT"])
    from scripts.screenshots import once_started

    once_started(measure)
elif __name__ == "__main__":
    from scripts.screenshots import in_window

    here, paths = Path(__file__).resolve(), os.pathsep.join(map(os.path.abspath, sys.argv[1:3]))
    sys.exit(in_window(here, SDM_DATA=paths, SDM_ROOT=str(here.parents[1]), GDAL_PAM_ENABLED="NO"))
