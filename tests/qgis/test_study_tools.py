"""A study from the dialog to its report."""

import tomllib

import pandas as pd
import pytest
from qgis.core import QgsProcessingException

from sdm_engine.study.presets import PRESETS, study_text
from sdm_engine.study.spec import read_study


@pytest.mark.parametrize("preset", PRESETS)
def test_the_dialog_writes_a_study_that_passes_a_dry_run(run, example, tmp_path, preset):
    path = run(
        "createstudy",
        PRESET=preset,
        OCCURRENCES=example.occurrences,
        PREDICTORS=[str(example.climate)],
        SCENARIOS=example.folder / "future",
        MORE_SCENARIOS=example.folder / "hindcast",
        ELEVATION=example.elevation,
        OUTPUT=tmp_path / "study.toml",
    )["OUTPUT"]
    study = read_study(path)
    assert len(study.climates) == 1 + len(example.futures) + len(example.hindcasts)
    assert study.inputs.elevation == example.elevation
    written = tomllib.loads((tmp_path / "study.toml").read_text(encoding="utf-8"))
    assert written["decisions"] == tomllib.loads(study_text(preset, "any.csv"))["decisions"]
    found = run("runstudy", STUDY=path, DRY_RUN=True, OUTPUT=tmp_path / "out")
    assert found["SPECIES"] == 3 and not list(tmp_path.glob("out/*"))


def test_a_study_runs_and_resumes(run, example, tmp_path):
    path, small = tmp_path / "study.toml", {"algorithms": ["bioclim"], "background_points": 300}
    text = study_text(
        "general", example.occurrences, example.climate, example.futures[0].parent, **small
    )
    path.write_text(text, encoding="utf-8")
    found = run("runstudy", STUDY=path, OUTPUT=tmp_path / "out", REPORT=tmp_path / "copy.html")
    assert (found["REUSED"], found["FAILED"]) == (0, 0)
    assert set(pd.read_csv(found["TABLE"])["species"]) == set(example.species)
    assert (tmp_path / "copy.html").read_bytes() == (tmp_path / "out" / "report.html").read_bytes()
    maps = list((tmp_path / "out").rglob("*.tif"))
    assert maps and all("Virtualis" in p.with_suffix(".qmd").read_text("utf-8") for p in maps)
    assert run("runstudy", STUDY=path, OUTPUT=tmp_path / "out")["REUSED"] == 3
    path.write_text(text.replace("algorithms =", "algoritms ="), encoding="utf-8")
    with pytest.raises(QgsProcessingException, match="algoritms"):
        run("runstudy", STUDY=path, OUTPUT=tmp_path / "out")
