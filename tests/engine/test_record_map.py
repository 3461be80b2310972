"""Leaving records out by their place, and the map of those that are kept."""

import numpy as np
import pandas as pd
import pytest

import sdm_engine as sdm


@pytest.fixture(scope="module")
def survey(example):
    return pd.read_csv(example.surveys).query("species == @example.species[0] and year == 2006")


def as_set(points):
    return set(zip(points.x.tolist(), points.y.tolist(), strict=True))


@pytest.mark.parametrize("spelling", ["{} {}; ", "{}, {};", " {}\t{} ;;"])
def test_listed_places_are_left_out_in_any_order_of_rows(survey, example, spelling):
    gone = survey.sample(5, random_state=1)[["longitude", "latitude"]].to_numpy().tolist()
    text = "".join(spelling.format(*place) for place in gone)
    for table, places in (survey, text), (survey[::-1], text.replace(".", ",")):
        inputs = sdm.inspect_inputs(table, example.climate, left_out_places=places)
        assert as_set(inputs.map.left_out[sdm.BY_HAND]) == set(map(tuple, gone))
        sample = inputs.training.sample
        assert len(sample) == len(survey) - 5 and inputs.map.region is None
        assert as_set(inputs.map.absences) == as_set(sample.points.take(~sample.present))
        assert as_set(inputs.map.presences) == as_set(sample.points.take(sample.present))


@pytest.mark.parametrize("text", ["12", "1 2 3", "east north", "nan 4"])
def test_what_is_no_place_is_refused(survey, example, text):
    with pytest.raises(sdm.InputError, match=f"'{text}' is not a place"):
        sdm.inspect_inputs(survey, example.climate, left_out_places=f"1 2; {text}")


def test_a_model_file_counts_the_rows_left_out_without_listing_them(survey, example, tmp_path):
    place = "{} {}".format(*survey[["longitude", "latitude"]].to_numpy()[0])
    fitted = sdm.fit(
        survey, example.climate, "glm", left_out_places=place, output=tmp_path / "m.sdmz"
    )
    stored = sdm.load_model(tmp_path / "m.sdmz").training.dropped
    assert stored == fitted.training.dropped and stored[0].numbers is None
    assert np.array_equal(fitted.training.dropped[0].numbers, [1])
