"""A session with the panel in a real QGIS window of 1366 by 768."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from qgis.core import QgsVectorLayer
from support import ROOT

import sdm_engine as sdm
from scripts.screenshots import HEIGHT, in_window
from sdm_engine.maps.range_change import CHANGE_CLASSES, KEPT

pytestmark = pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs Xvfb")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("laptop")


@pytest.fixture(scope="module")
def seen(run, example, folder):
    records = pd.read_csv(example.occurrences)
    records[records["species"] == example.species[0]].to_csv(folder / "records.csv", index=False)
    (folder / "future").mkdir()
    shutil.copy(example.futures[3], folder / "future")
    inputs = {
        "folder": str(folder),
        "records": str(folder / "records.csv"),
        "climate": str(example.climate),
        "futures": str(folder / "future"),
        "dialogs": ["projectscenarios", "fitensemble", "rangechange", "forecastscenarios"],
    }
    return in_a_new_qgis(inputs)


def in_a_new_qgis(inputs):
    script = Path(__file__).with_name("laptop_checks.py")
    assert not in_window(script, SDM_ROOT=str(ROOT), SDM_LAPTOP_INPUTS=json.dumps(inputs))
    return json.loads(Path(inputs["folder"], "seen.json").read_text(encoding="utf-8"))


def test_a_moved_run_reopens_whole_after_a_restart(seen, folder, tmp_path):
    moved = tmp_path / "moved"
    shutil.copytree(folder, moved, ignore=shutil.ignore_patterns("Virtualis_montana_*"))
    later = in_a_new_qgis({"folder": str(moved), "restarted": True})
    assert later["reopened"].splitlines()[:2] == seen["first run"].splitlines()[:2]
    assert all(later["valid"]) and f"{moved}/Virtualis_montana/brief.pdf" in later["links"]
    assert later["form"]["OCCURRENCES"] == str(moved / "records.csv")
    assert later["form"]["ALGORITHMS"] == ["bioclim"] and "ALGORITHMS=bioclim" in later["commands"]
    cells = later["compared"].split("\n")
    assert cells[cells.index("AUC") - 3 :][:3] == ["Range anywhere", "no", "yes"]
    assert "Algorithms" not in later["compared"]


def test_more_settings_keep_the_futures_and_the_folder(seen, folder):
    run = folder / "Virtualis_montana"
    assert "Range in 2081-2100, ssp585" in seen["first run"] and (run / "forecast.html").exists()
    assert len(sdm.load_model(run / "model.sdmz").members) == 1


def test_the_sliders_colours_can_be_undone_after_reopening(seen):
    original, reopened, restored = seen["colours"]
    assert reopened[0] == "Unsuitable" and restored == original != reopened


def test_a_new_project_empties_the_form(seen):
    assert seen["left in the form"] == [{}, ""]


def test_maps_are_drawn_after_a_project_with_dated_layers(seen):
    assert CHANGE_CLASSES[KEPT].colour in seen["drawn"]


def test_one_map_of_the_latest_run_shows_under_its_presences(seen, folder):
    latest = folder / "Virtualis_montana_3"
    points, change = seen["sources"]
    assert Path(change).parent == latest / "forecast" / "change"
    assert Path(points).parent == latest and seen["drawn again"] == seen["drawn"]
    presences = sdm.load_model(latest / "model.sdmz").sample.n_presences
    layer = QgsVectorLayer(points)
    assert layer.featureCount() == presences and layer.crs().authid() == "EPSG:4326"
    assert seen["ground's opacity"] < 0.1


def test_the_panel_chooses_a_map_by_period_and_pathway(seen):
    assert len(seen["offered"]) == 3 and "2081-2100 ssp585" in seen["offered"][-1]
    assert seen["after choosing another"][1:] == seen["offered"][-1:]
    assert seen["offered after reopening"].startswith("Baseline suitability")


def test_run_stays_on_the_screen_beside_the_toolbox_and_the_results_viewer(seen):
    assert seen["docks"] == 4 and seen["run's bottom"] < HEIGHT - 25


def test_dialogs_hide_no_button_beyond_their_edge(seen):
    assert set(seen["hidden width"].values()) == {0}


def test_labels_are_not_raw(seen):
    assert seen["legend"][:2] == ["Range change", "Unsuitable in both"]
    numbers = seen["projectscenarios"]
    assert numbers and not [text for text in numbers if text.endswith("00000")]
