"""What release 0.1.0 wrote must always open. Never rewrite the files in tests/stored."""

import json
import os
import shutil

import pandas as pd
import pytest
from support import ROOT, read_raster

import sdm_engine as sdm
from sdm_engine.base.output_record import STATE, StudyFolder, folder_name

STORED = ROOT / "tests" / "stored"
SPECIES = ("Virtualis arida", "Virtualis montana")


@pytest.fixture
def study(tmp_path):
    """A study knows its inputs by their times, which git does not keep."""
    folder = shutil.copytree(STORED / "version_1_study", tmp_path / "study")
    for path in folder.rglob("*"):
        os.utime(path, (1e9, 1e9))
    return folder


def test_every_form_of_predictor_still_gives_its_scores():
    model = sdm.load_model(STORED / "version_1_forms.sdmz")
    scores = model.member_scores(model.sample.columns[:, :6])
    found = model.labelled(scores, model.combined(scores))
    expected = json.loads((STORED / "version_1_forms.json").read_text())
    assert found.keys() == expected.keys()
    for label, values in expected.items():
        assert list(found[label]) == pytest.approx(values, abs=1e-6), label


def test_a_stored_study_resumes(study):
    """Another release or new settings redo the species, but the folder must still be its own."""
    lost = min(study.glob("output/species/Virtualis_montana*/*.tif"))
    lost.unlink()
    run = sdm.run_study(study / "study.toml", study / "output", threads=1)
    assert SPECIES[1] in run.pending and not run.failed and lost.exists()
    before = pd.read_csv(STORED / "version_1_study" / "output" / "results.csv")
    after = pd.read_csv(run.tables["results"])
    labels = ["species", "gcm", "emissions", "period"]
    assert set(before) <= set(after) and after[labels].equals(before[labels])


def test_a_stored_studys_ledger_is_still_understood(study):
    folder = StudyFolder(study / "output")
    for part in map(folder_name, SPECIES):
        entry = json.loads((folder.path / STATE / f"{part}.json").read_text())
        assert folder.is_finished(part, entry["fingerprint"]) and "results" in folder.tables(part)


def test_a_stored_study_gives_its_analyses_again(study, tmp_path):
    again = sdm.analyse_study(study / "output", tmp_path / "again")
    for name in ("rci_by_species", "accuracy_by_algorithm", "change_and_shift"):
        before = pd.read_csv(study / "output" / "analyses" / f"{name}.csv")
        pd.testing.assert_frame_equal(pd.read_csv(again.tables[name])[list(before)], before)


def test_a_stored_studys_models_give_its_maps(study, tmp_path):
    for folder in study.glob("output/species/*"):
        sdm.project(folder / "x1_two_none_draw1.sdmz", study / "current.tif", tmp_path / "a.tif")
        before = read_raster(folder / "x1_two_none_mean_baseline.tif")
        assert read_raster(tmp_path / "a.tif") == pytest.approx(before, abs=1e-6, nan_ok=True)
