"""Runs inside a QGIS window: does what a newcomer does, and writes down what it sees."""

import faulthandler
import json
import os
import sys
import time
import traceback
from itertools import pairwise
from pathlib import Path

import processing
import pyplugin_installer
from qgis import utils
from qgis.core import QgsApplication, QgsProject, QgsRasterLayer, QgsSettings
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QEventLoop, QTimer
from qgis.PyQt.QtWidgets import QAction, QApplication, QDockWidget, QPushButton, QTextBrowser

NAME = "species_distribution"
FOLDER, RESULTS = Path.cwd(), Path(os.environ["SDM_RESULTS"])
PROFILE = Path(QgsApplication.qgisSettingsDirPath())
WINDOW = utils.iface.mainWindow()
seen = {"errors": []}


def wait(until, seconds=400):
    """Gives the time taken and the longest that the window went without answering."""
    loop, timer, ticks = QEventLoop(), QTimer(interval=10), [time.perf_counter()]

    def tick():
        ticks.append(time.perf_counter())
        if until() or ticks[-1] - ticks[0] > seconds:
            loop.quit()

    timer.timeout.connect(tick)
    timer.start()
    loop.exec()
    timer.stop()
    assert until(), summary()
    stall = max(after - before for before, after in pairwise(ticks))
    return {"seconds": round(ticks[-1] - ticks[0], 2), "longest_stall": round(stall, 2)}


def photograph(name):
    WINDOW.setGeometry(0, 0, 1600, 900)  # no window manager keeps it on the screen
    soon = time.perf_counter() + 1
    wait(lambda: time.perf_counter() > soon)
    QApplication.primaryScreen().grabWindow(0).save(str(RESULTS / f"{name}.png"))


def panel():
    return WINDOW.findChild(QDockWidget, "SdmPanel")


def button(name):
    return panel().findChild(QPushButton, name)


def summary():
    return panel().findChild(QTextBrowser, "summary").toPlainText()


def is_idle():
    return not button("cancel").isVisible()


def press(name, until=is_idle):
    wait(lambda: button(name).isVisible() and button(name).isEnabled(), 60)
    button(name).click()
    return wait(until)


def install_zip(name):
    pyplugin_installer.instance().installFromZipFile(str(FOLDER / name))


def missing():
    return sys.modules[f"{NAME}.sdm_qgis.dependencies"].missing()


def compiled():
    return {path.name: path.stat().st_mtime for path in (PROFILE / "python").rglob("*.nbc")}


def run_example():
    press("example")
    before = set(QgsProject.instance().mapLayers())
    figures = press("run") | {"said": summary()}
    layers = [v for k, v in QgsProject.instance().mapLayers().items() if k not in before]
    rasters = [layer for layer in layers if isinstance(layer, QgsRasterLayer) and layer.isValid()]
    return figures | {"layers": {layer.name(): layer.renderer().type() for layer in rasters}}


def traces():
    return {
        "provider": bool(QgsApplication.processingRegistry().providerById("sdm")),
        "panels": len(WINDOW.findChildren(QDockWidget, "SdmPanel")),
        "actions": len(WINDOW.findChildren(QAction, "SdmOpenPanel")),
        "paths": sum("sdm_packages" in entry for entry in sys.path),
        "modules": any(name.startswith(("sdm_", NAME)) for name in sys.modules),
    }


def first():
    install_zip(f"{NAME}.zip")
    seen["missing"] = missing()
    tools = QgsApplication.processingRegistry().providerById("sdm").algorithms()
    seen["dialogs"] = []
    for tool in tools:
        dialog = processing.createAlgorithmDialog(tool.id())
        dialog.show()
        wait(dialog.isVisible)
        if tool.name() == "installdependencies":
            photograph("dialog")
        dialog.close()
        wait(lambda closed=dialog: sip.isdeleted(closed) or not closed.isVisible())
        seen["dialogs"].append(tool.name())
    WINDOW.findChild(QAction, "SdmOpenPanel").trigger()
    photograph("before")

    press("install", lambda: is_idle() or "Testing" in summary())
    seen["cancel"] = press("cancel") | {"missing": missing()}
    seen["cancel"]["left"] = [path.name for path in PROFILE.glob("sdm_packages/*/*")]
    seen["install"] = press("install") | {"missing": missing(), "said": summary()}
    photograph("installed")

    kernels = compiled()
    seen["run"] = run_example() | {"kernels": len(kernels), "compiled": compiled() != kernels}
    seen["origins"] = {name: sys.modules[name].__file__ for name in ("numpy", "rasterio")}
    photograph("mapped")

    install_zip("upgrade.zip")
    WINDOW.findChild(QAction, "SdmOpenPanel").trigger()
    version = sys.modules["sdm_engine"].__version__
    seen["upgrade"] = {"version": version, "kernels": len(compiled()), "traces": traces()}
    seen["upgrade"] |= run_example()
    utils.unloadPlugin(NAME)
    seen["unloaded"] = traces()
    QgsSettings().setValue(f"PythonPlugins/{NAME}", False)
    QgsSettings().sync()


def second():
    """The plugin is disabled, so this does what QGIS's start would."""
    before, start, cpu = set(sys.modules), time.perf_counter(), time.thread_time()
    assert utils.loadPlugin(NAME) and utils.startPlugin(NAME)
    seen["seconds"], seen["cpu_seconds"] = time.perf_counter() - start, time.thread_time() - cpu
    seen["imported"] = sorted({name.partition(".")[0] for name in set(sys.modules) - before})
    seen["missing"] = missing()


def main():
    # QGIS would show an error in a dialog, and wait.
    def note(kind, error, trace, *_, **__):
        seen["errors"].append("".join(traceback.format_exception(kind, error, trace)))

    sys.excepthook = utils.showException = note
    stage = os.environ["SDM_STAGE"]
    try:
        {"first": first, "second": second}[stage]()
    except Exception:
        note(*sys.exc_info())
    (RESULTS / f"{stage}.json").write_text(json.dumps(seen, indent=1))
    os._exit(0)


faulthandler.enable(sys.__stderr__)
faulthandler.dump_traceback_later(900, exit=True, file=sys.__stderr__)
QTimer.singleShot(1500, main)
