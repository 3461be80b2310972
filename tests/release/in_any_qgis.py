"""From build/species_distribution.zip to a fitted model, for `qgis --code` on any system.

It answers in files in build/, since QGIS on Windows has no standard output.
"""

import os
import traceback
from pathlib import Path

import pyplugin_installer
from qgis.core import QgsProcessingFeedback

BUILD = Path("build").absolute()
feedback = QgsProcessingFeedback()


def run(tool, **parameters):
    import processing

    plain = {name: str(value) for name, value in parameters.items()}
    return processing.run(f"sdm:{tool}", plain, feedback=feedback)


def install_and_fit():
    pyplugin_installer.instance().installFromZipFile(str(BUILD / "species_distribution.zip"))
    try:
        run("installdependencies")
    finally:
        run("diagnostic", OUTPUT=BUILD / "diagnostic.txt")
    example = run("createexample", SPECIES=1, COLUMNS=96, ROWS=80, OUTPUT=BUILD / "example")
    inputs = {"OCCURRENCES": example["OCCURRENCES"], "PREDICTORS": example["CLIMATE"]}
    fitted = run("fitensemble", **inputs, OUTPUT=BUILD / "model.sdmz")
    assert fitted["AUC"] > 0.6, fitted


failure = ""
try:
    (BUILD / "in_any_qgis.passed").unlink(missing_ok=True)
    install_and_fit()
    (BUILD / "in_any_qgis.passed").touch()
except Exception:
    failure = traceback.format_exc()
finally:
    (BUILD / "in_any_qgis.log").write_text(feedback.textLog() + failure, encoding="utf-8")
    os._exit(bool(failure))
