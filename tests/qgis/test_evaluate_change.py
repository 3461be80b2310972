"""A forecast against a real resurvey, through the real command."""

import pandas as pd
import pytest


def test_a_southern_dragonfly_spread_as_forecast(qgis_process, data, tmp_path):
    before, after = (data / "dragonflies" / f"{when}_1990.csv" for when in ("before", "after"))
    now, later = (before.with_name(f"climate_{x}.tif") for x in ("1967-1997", "1987-2017"))
    species = {"SPECIES": "Crocothemis erythraea"}
    qgis_process("fitensemble", OCCURRENCES=before, PREDICTORS=now, OUTPUT="m.sdmz", **species)
    scores = qgis_process(
        "evaluatechange",
        SURVEY=before,
        RESURVEY=after,
        MODEL="m.sdmz",
        PREDICTORS=now,
        LATER_PREDICTORS=later,
        EFFORT_FIELD="species_recorded",
        OUTPUT="scores.csv",
        SITES="sites.gpkg",
    )
    assert scores["BRIER"] < scores["BRIER_NO_CHANGE"]
    assert 0 < scores["PREDICTED_CHANGE"] < scores["OBSERVED_CHANGE"]
    table = pd.read_csv(tmp_path / "scores.csv")
    assert table.skill[0] == pytest.approx(scores["SKILL"]) and table.effort[0] == "allowed for"
    assert "gain caught" in (tmp_path / "sites.qml").read_text()
