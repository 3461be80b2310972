"""Species' traits, against R's values and closed forms."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import virtual_sample

from sdm_engine.data.geodesy import Points
from sdm_engine.data.sample import Sample
from sdm_engine.study.traits import TRAITS, species_traits


def test_the_traits_of_bradypus_are_those_from_r(shared):
    expected = json.loads((shared / "reference" / "enfa.json").read_text())
    table = pd.read_csv(shared / "reference" / "bradypus.csv")
    points = Points(table["lon"].to_numpy(), table["lat"].to_numpy(), "EPSG:4326")

    def traits(variables):
        return species_traits(Sample.of(variables, table[variables], table["pa"], True, points))

    niche, found = traits(expected["variables"]), traits([*expected["variables"], "bio7"])
    assert niche["marginality"] == pytest.approx(expected["marginality_hirzel"])
    assert niche["specialization"] == pytest.approx(expected["S_trace"])
    assert found["prevalence"] == 116 / 1116
    assert found["latitudinal_range"] == pytest.approx(expected["traits"]["latitudinal_range"])
    assert found["thermal_range"] == pytest.approx(expected["traits"]["thermal_range_weighted"])
    assert found["thermal_range_pc1"] == pytest.approx(expected["traits"]["thermal_range_pc1"])


def lattice(present):
    """20 × 20 sites a tenth of a degree apart, from the equator northwards."""
    column, row = (axis.ravel() for axis in np.meshgrid(np.arange(20.0), np.arange(20.0)))
    points = Points(column / 10, row / 10, "EPSG:4326")
    return Sample.of(["bio1", "bio12"], np.c_[row, column], present(column, row), False, points)


def test_the_traits_of_a_rectangular_range():
    sample = lattice(lambda column, row: row < 10)
    row = sample.values[:, 0]
    found = species_traits(sample, 100 * row)
    assert tuple(found) == TRAITS and found["prevalence"] == 0.5
    assert found["latitudinal_range"] == pytest.approx(0.9)
    assert found["elevation_range"] == 900
    assert found["thermal_range"] == pytest.approx(9 / row.std(ddof=1))
    assert found["marginality"] == pytest.approx(5 / row.std() / 1.96)
    assert found["specialization"] == pytest.approx(np.sqrt((399 / 99 + 1) / 2))
    assert found["occupancy_km2"] == 200 * 4
    assert found["extent_km2"] == pytest.approx(1.9 * 111.32 * 0.9 * 110.57, rel=1e-3)
    # Along the range's edge, 3 of the 8 neighbours of 40 sites differ.
    assert found["clumping"] == pytest.approx(1 - 2 * 40 * 3 / 8 / 400, abs=0.005)


def test_stripes_are_the_opposite_of_clumped():
    assert species_traits(lattice(lambda column, row: row % 2))["clumping"] < -0.35


def test_a_trait_that_the_sample_cannot_give_is_missing():
    sample = replace(virtual_sample(classes=True), points=None)
    found = species_traits(sample, np.full(len(sample), np.nan))
    known = [name for name, value in found.items() if np.isfinite(value)]
    assert known == ["prevalence", "marginality", "specialization"]
    assert species_traits(sample, thermal=["heat"])["thermal_range"] > 0
    single = species_traits(lattice(lambda column, row: row + column == 0))
    assert np.isnan(single["marginality"]) and single["latitudinal_range"] == 0
