"""Processing's own dialogs, batch dialog and model designer, in a real QGIS without a screen."""

import json
import os
import shutil
import subprocess

from qgis.PyQt.QtCore import QUrl
from support import ROOT

import sdm_engine as sdm
from scripts.qgis_session import tools
from sdm_qgis.manual import tool_url

SETTINGS = """[PythonPlugins]
processing=true
species_distribution={}
[fonts]
downloadMissingFonts=false
"""
HEAVY = "numba sklearn statsmodels pygam rasterio pandas matplotlib scipy pyproj shapely jinja2"


def use_dialogs(example, folder, script="dialog_checks.py", plugin="true"):
    settings = folder / "profiles" / "default" / "QGIS" / "QGIS3.ini"
    settings.parent.mkdir(parents=True)
    settings.write_text(SETTINGS.format(plugin))
    (folder / "plugins").mkdir()
    (folder / "plugins" / "species_distribution").symlink_to(ROOT)
    inputs = {
        "folder": str(folder),
        "occurrences": str(example.occurrences),
        "climate": str(example.climate),
        "future": str(example.futures[3]),
        "species": example.species,
        "models": str(ROOT / "sdm_qgis" / "models"),
        "heavy": HEAVY.split(),
    }
    env = {k: v for k, v in os.environ.items() if k != "QGIS_CUSTOM_CONFIG_PATH"}
    env |= {"QGIS_PLUGINPATH": str(folder / "plugins"), "SDM_DIALOG_INPUTS": json.dumps(inputs)}
    script = ROOT / "tests" / "qgis" / script
    command = ["qgis", "--nologo", "--noversioncheck", "--profiles-path", folder, "--code", script]
    if shutil.which("xvfb-run"):
        command, env = ["xvfb-run", "-a", *command], env | {"QT_QPA_PLATFORM": "xcb"}
    else:  # QGIS only checks that DISPLAY is set; 3.40 cannot start this way
        env |= {"QT_QPA_PLATFORM": "offscreen", "DISPLAY": ""}
    done = subprocess.run(command, env=env, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr[-5000:]
    return json.loads((folder / "seen.json").read_text(encoding="utf-8"))


def test_dialogs_lists_batches_and_the_designer(example, model, tmp_path):
    """One test, because each needs a QGIS of its own to start."""
    seen = use_dialogs(example, tmp_path)
    assert not seen["errors"], seen["errors"]
    assert sorted(seen["opened"]) == sorted(tool.id() for tool in tools())
    pages = (QUrl(tool_url(name.removeprefix("sdm:"))).toLocalFile() for name in seen["opened"])
    assert list(map(os.path.realpath, seen["help"])) == list(map(os.path.realpath, pages))
    assert "sdm:installdependencies" in seen["without packages"][0]

    assert seen["species"] == sorted(example.species)
    assert set(seen["variables"]) == set(seen["model's variables"]) == set(model.sample.names)
    assert seen["workflow"] == [seen["species"], seen["variables"]]
    assert seen["picked"] == [example.species[1], "bio12, bio1"]
    assert seen["offered model"] == seen["model"]

    choices = seen["choices"]
    assert choices["projectscenarios METHOD"]["model"] == "The rule that the model was fitted with"
    assert choices["projectscenarios REACH"]["limited"] == "Suitable ground linked to the records"
    assert choices["forecast RULE"]["mtp"] == "Minimum training presence"
    for shown in choices.values():
        assert len(set(shown.values())) == len(shown)
        assert not [value for value, words in shown.items() if value.islower() and value == words]
    assert seen["chosen"] == ["Random folds", "random", ["glm", "rf"]]
    assert seen["step's choice"] == "anywhere"

    title = f"Suitability 2081-2100 GCM-A ssp585 – {example.species[1]}"
    assert seen["reopened"] == [title, "singlebandpseudocolor", 2081]
    assert seen["reopened points"] == [
        f"Rows and folds – {example.species[1]}",
        "categorizedSymbol",
    ]

    assert seen["batch results"] == [*(f"Report [{n}]" for n in range(3)), "fitbioclim [summary]"]
    for row, species in enumerate(example.species):
        assert sdm.load_model(tmp_path / f"{row}.sdmz").species == species

    assert seen["designer"].pop("nametoforecast") == [True, ""]  # its records hold one species
    assert list(seen["designer"].values()) == [[True, "SPECIES"]] * 4
    ours, after_a_change = seen["headings"]
    assert ours == "Annual mean temperature (bio1)" and after_a_change.startswith("Band 2")
    assert not seen["left behind"]


def test_every_tool_loads_and_runs_without_the_optional_parts(example, tmp_path):
    seen = use_dialogs(example, tmp_path, "newer_qgis_checks.py", plugin="false")
    assert not seen["errors"], seen["errors"]
    assert sorted(seen["opened"]) == sorted(tool.id() for tool in tools())
    assert sdm.load_model(seen["model"]).species == example.species[1]
    assert len(seen["logged"]) == 3 and "WidgetWrapper" in "".join(seen["logged"])
