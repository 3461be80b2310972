"""Study files are checked whole, and say what they will cost."""

import re
import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, write_raster

from sdm_engine.base.errors import InputError
from sdm_engine.study.design import SETTINGS, StudyOptions
from sdm_engine.study.presets import PRESETS, study_text
from sdm_engine.study.spec import read_study
from sdm_engine.study.steps import read_steps

RECORDS = "species,lon,lat,year\nAus bus,1,9,2000\nAus bus,2,8,2001\nCus dus,1,8,2000\n"
FILE = """version = 1
[data]
occurrences = "records.csv"
predictors = "now.tif"
scenarios = "future"
[decisions]
algorithms = ["glm", { name = "rf", trees = 50 }]
[settings]
seed = 1
[predictor_sets]
"""


def climate(path, names=("heat", "rain")):
    path.parent.mkdir(exist_ok=True)
    write_raster(path, np.arange(12 * len(names)).reshape(-1, 3, 4), names)


@pytest.fixture
def read(tmp_path):
    (tmp_path / "records.csv").write_text(RECORDS)
    climate(tmp_path / "now.tif")
    climate(tmp_path / "future" / "A_ssp245_2050.tif")

    def read(text=FILE, encoding="utf-8"):
        (tmp_path / "study.toml").write_text(text, encoding=encoding)
        return read_study(tmp_path / "study.toml")

    return read


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seed", "sead", "did you mean 'seed'"),
        ("seed = 1", "seed = 1.5", "a whole number"),
        ("seed = 1", "thresholds = 'tss'", r"move it under \[decisions\]"),
        ("[settings]", "[setings]", "did you mean 'settings'"),
        ("version = 1", "", "version = 1"),
        ("version = 1", "version = 2", "update the software"),
        ('"now.tif"', "now.tif", "not valid TOML.*line 4"),
        ('"now.tif"', '"then.tif"', "does not exist"),
        ('"now.tif"', "3", "text in quotes"),
        ('predictors = "now.tif"', "", "either 'predictors' or"),
        ('predictors = "now.tif"', 'predictor_fields = "year"', "need rasters"),
        ('occurrences = "records.csv"', "", "names no records"),
        ("[data]", "[data]\nspecies = 'Aus bos'", "did you mean 'Aus bus'"),
        ('"glm"', '"gml"', "did you mean"),
        ('"glm"', '"glm", "glm"', "twice"),
        ("trees", "tres", "did you mean 'trees'"),
        ('name = "rf", ', "", "has no name"),
        ("[decisions]", "[decisions]\nconsensus = 'meen'", "did you mean 'mean'"),
        ("[decisions]", "[decisions]\nthresholds = []", "is empty"),
        ("[decisions]", "[decisions]\ncollinearity = 'vif 0.5'", "vif_limit"),
        ("[decisions]", "[decisions]\ncollinearity = 'VIF=10'", "did you mean 'vif 10'"),
        ("[decisions]", "[decisions]\nresolutions = [0.5]", "whole multiples"),
        ("seed = 1", "design = 'bootstrap'\nmembers = 'splits'", "members = 'final'"),
        ("seed = 1", "holdout = 2001", "give both"),
        ("seed = 1", "holdout = 2001\nholdout_field = 'yr'", "'yr'"),
        ("seed = 1", "static = ['soil']", "correct 'static'"),
        ("seed = 1", "tune = 'rf.leaves = 1'", "names no setting"),
        ("[predictor_sets]", "[predictor_sets]\na = ['snow']", "no 'snow'"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(FILE.replace(old, new))


def test_a_scenario_needs_every_variable_that_is_not_static(read, tmp_path):
    climate(tmp_path / "future" / "B_ssp245_2050.tif", ["heat"])
    with pytest.raises(InputError, match=r"'rain' in the scenario B_ssp245_2050(?!.*static)"):
        read()
    assert len(read(FILE.replace("seed = 1", "static = 'rain'")).climates) == 3


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_from_windows_editors(read, encoding):
    expected = read().fingerprint("Aus bus")
    assert read(f"# Étude\r\n{FILE}", encoding).fingerprint("Aus bus") == expected


def test_fingerprints_follow_only_what_a_species_uses(read, tmp_path):
    def prints(text=FILE):
        study = read(text)
        return np.array([study.fingerprint(name) for name in ("Aus bus", "Cus dus")])

    first = prints()
    assert (prints(FILE.replace("seed = 1", "seed = 2")) != first).all()
    assert (prints(FILE.replace("trees = 50", "trees = 60")) != first).all()
    (tmp_path / "records.csv").write_text(RECORDS + "Cus dus,3,8,2000\n")
    assert list((second := prints()) == first) == [True, False]
    climate(tmp_path / "future" / "A_ssp245_2050.tif", ["heat", "rain", "snow"])
    assert (prints() != second).all()


def test_the_presets_have_the_sizes_of_the_papers(read, tmp_path):
    (tmp_path / "future" / "A_ssp245_2050.tif").unlink()
    for gcm in "ABC":
        for emissions in 126, 245, 585:
            for year in 2020, 2050, 2080:
                climate(tmp_path / "future" / f"{gcm}_ssp{emissions}_{year}.tif")
    zhang = read(study_text("zhang", "records.csv", "now.tif", "future"))
    assert (zhang.counts()["fits"], zhang.counts()["projections"]) == (72, 72 * 28)

    for gcm in "ABCDEFGHIJ":
        for name in "historical_1990", "rcp85_2070":
            climate(tmp_path / "ten" / f"{gcm}_{name}.tif")
    sets = {"a": ["heat"], "b": ["rain"], "c": ["heat", "rain"]}
    steen = read(study_text("steen", "records.csv", "now.tif", "ten", predictor_sets=sets))
    # The paper's 1,080 outcomes, and the 108 of the pooled period.
    assert steen.counts()["outcomes"] == 1080 + 108 and steen.counts()["fits"] == 9 * 7 * 11
    *single, pooled = steen.comparisons
    assert len(single) == len(pooled.before) == 10
    for item in single:
        base = steen.climates[item.before[0]]
        assert base.is_hindcast and base.gcm == item.labels.gcm


@given(st.sampled_from(PRESETS), st.text(st.characters(codec="utf-8"), min_size=1))
def test_any_path_survives_being_written(preset, path):
    assert tomllib.loads(study_text(preset, path + "\x7f"))["data"]["occurrences"] == path + "\x7f"


def test_the_manual_lists_every_setting_and_its_example_is_read(read):
    page = (ROOT / "docs" / "reference" / "study-file.md").read_text(encoding="utf-8")
    assert [name for name in (*SETTINGS, *StudyOptions.settings()) if f"`{name}`" not in page] == []
    study = read(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    assert study.counts()["outcomes"] == 2 * 2 * 2 * 2 * 2 * 2


@pytest.mark.parametrize(("name", "fits", "steps"), [("zhang", 72, 0), ("steen", 3 * 7 * 11, 1)])
def test_stored_study_files_still_open(read, name, fits, steps):
    study = read((ROOT / "tests" / "stored" / f"version_1_{name}.toml").read_text(encoding="utf-8"))
    assert study.counts()["fits"] == fits and len(read_steps(study.path)) == steps
