"""`sdm:nicheoverlap`, and a report with its figures as files."""

import json
import zipfile

import pandas as pd
import pytest

import sdm_engine as sdm


def test_one_species_in_two_study_areas_with_figures(run, example, tmp_path):
    records = pd.read_csv(example.occurrences).query("species == @example.species[0]")
    middle, areas = records.filter(regex="(?i)lon").iloc[:, 0].median(), []
    for name, (west, east) in {"w": (middle - 30, middle), "e": (middle, middle + 30)}.items():
        ring = [[west, -80], [east, -80], [east, 80], [west, 80], [west, -80]]
        areas.append(tmp_path / f"{name}.geojson")
        areas[-1].write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    settings = {"species": example.species[0], "repeats": 39, "background_points": 1000}
    found = run(
        "nicheoverlap",
        OCCURRENCES=example.occurrences,
        PREDICTORS=[str(example.climate)],
        STUDY_AREA=areas[0],
        SECOND_STUDY_AREA=areas[1],
        OUTPUT=tmp_path / "o.csv",
        REPORT=tmp_path / "o.zip",
        **{name.upper(): value for name, value in settings.items()},
    )
    regions = {"study_area": areas[0], "second_study_area": areas[1]}
    row = sdm.niche_overlap(example.occurrences, None, example.climate, **regions, **settings).table
    assert found["SCHOENER_D"] == pytest.approx(row["schoener_d"][0])
    assert found["EQUIVALENCY_P"] > 0.05  # the species has one niche
    pd.testing.assert_frame_equal(pd.read_csv(found["OUTPUT"]), row, check_dtype=False)
    with zipfile.ZipFile(found["REPORT"]) as archive:
        assert {"figures/01_niches.svg", "figures/02_equivalency.pdf"} <= set(archive.namelist())


def test_a_model_overlaps_itself_wholly(run, model_path, tmp_path):
    models = {"MODEL": model_path, "SECOND_MODEL": model_path}
    found = run("nicheoverlap", **models, REPEATS=19, OUTPUT=tmp_path / "o.csv")
    assert (found["SCHOENER_D"], found["EQUIVALENCY_P"]) == pytest.approx((1, 1))
