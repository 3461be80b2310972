"""Preparation steps give what the single tools give, once, and spare other people's files."""

import re
import shutil

import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support import read_raster

import sdm_engine as sdm

FILE = """version = 1
[[prepare]]
tool = "align_layers"
layers = ["now.tif", "elevation.tif"]
output = "prepared/layers/now.tif"
[[prepare]]
tool = "thin_occurrences"
occurrences = "records.csv"
method = "cell"
predictors = "prepared/layers/now.tif"
output = "prepared/thin.csv"
[[prepare]]
tool = "study_area"
occurrences = "prepared/thin.csv"
species = "Virtualis montana"
distance_km = 300
output = "prepared/area.geojson"
[data]
occurrences = "prepared/thin.csv"
predictors = "prepared/layers/now.tif"
study_area = "prepared/area.geojson"
species = "Virtualis montana"
[decisions]
algorithms = "glm"
[settings]
background_points = 300
folds = 2
"""


@pytest.fixture
def run(example, tmp_path):
    shutil.copy(example.climate, tmp_path / "now.tif")
    shutil.copy(example.elevation, tmp_path / "elevation.tif")
    shutil.copy(example.occurrences, tmp_path / "records.csv")

    def run(text=FILE, name="study", **settings):
        (tmp_path / f"{name}.toml").write_text(text)
        return sdm.run_study(tmp_path / f"{name}.toml", tmp_path / name, **settings)

    return run


def test_steps_equal_the_single_tools_and_are_redone_only_when_needed(run, example, tmp_path):
    assert not run(dry_run=True).pending and not (tmp_path / "prepared").exists()
    assert run().pending == ("Virtualis montana",)
    layers, thinned = tmp_path / "prepared/layers/now.tif", tmp_path / "prepared/thin.csv"
    assert_array_equal(read_raster(layers, None)[:-1], read_raster(example.climate, None))
    sdm.thin_occurrences(example.occurrences, layers, tmp_path / "t.csv", method="cell")
    assert pd.read_csv(thinned).equals(pd.read_csv(tmp_path / "t.csv"))

    def times():
        return [path.stat().st_mtime_ns for path in (layers, thinned)]

    before = times()
    assert run().reused and run(dry_run=True).counts["fits"] == 3 and times() == before
    assert run(FILE.replace("= 300\noutput", "= 400\noutput")).pending and times() == before
    pd.read_csv(example.occurrences)[::2].to_csv(tmp_path / "records.csv", index=False)
    assert run().pending and times()[0] == before[0] and times()[1] != before[1]
    with pytest.raises(sdm.OutputError, match="not in the folder's record"):
        run(name="another")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"study_area"\n', '"studyarea"\n', "step 3.*did you mean 'study_area'"),
        ("distance_km", "distance", "did you mean 'distance_km'"),
        ("distance_km = 300", "distance_km = -1", "step 3"),
        ('"records.csv"', '"record.csv"', "no earlier step writes"),
        ('"records.csv"', '["records.csv", "now.tif"]', "give one"),
        ('output = "prepared/area.geojson"', "", "needs 'output'"),
        ('output = "prepared/area.geojson"', 'output = "prepared/../records.csv"', "of its own"),
        ('output = "prepared/area.geojson"', 'output = "prepared/thin.csv"', "of its own"),
        ("folds", "fols", "did you mean 'folds'"),
    ],
)
def test_a_fault_is_found_before_any_step_runs(run, tmp_path, old, new, message):
    with pytest.raises(sdm.InputError, match=message):
        run(FILE.replace(old, new))
    assert not (tmp_path / "prepared").exists()


def test_a_file_that_no_step_wrote_is_kept(run, tmp_path):
    (tmp_path / "prepared").mkdir()
    (tmp_path / "prepared/thin.csv").write_text("mine")
    with pytest.raises(sdm.OutputError, match=re.escape("thin.csv")):
        run()
    assert (tmp_path / "prepared/thin.csv").read_text() == "mine"
