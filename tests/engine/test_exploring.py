"""What the panel shows before a run and after it, against the tools that do the real work."""

import numpy as np
import pandas as pd
import pytest
import rasterio
from support import read_raster, rewrite_raster, values_at, write_raster

import sdm_engine as sdm
from sdm_engine.prepare.background.around import AT_EDGE
from sdm_engine.tools.inspection import layers_in, species_in


@pytest.fixture(scope="module")
def forecast(example, model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("forecast")
    sdm.project_scenarios(model, example.folder / "future", folder)
    return folder


@pytest.fixture(scope="module")
def now(forecast):
    return forecast / "suitability" / "baseline.tif"


@pytest.fixture(scope="module")
def site(model):
    return model.sample.points.x[0], model.sample.points.y[0]


def test_the_inventory_is_the_fits_own_sample(example, model):
    found = sdm.inspect_inputs(
        example.occurrences, example.climate, species=model.species, background_points=2000
    )
    np.testing.assert_array_equal(found.training.sample.values, model.sample.values)
    dropped = sum(item.count for item in found.training.dropped if item.what == "records")
    assert found.records == 300 == model.sample.n_presences + dropped and dropped
    assert found.cautions == (AT_EDGE,) and not (found.static or found.scenarios)


def test_land_cover_is_held_constant_but_climate_never(example, tmp_path, tmp_path_factory):
    inputs = example.occurrences, [example.climate, example.landcover]
    one = {"species": example.species[0], "background_points": 1000}
    found = sdm.inspect_inputs(*inputs, scenarios=example.folder / "future", **one)
    assert found.static == ("landcover",) and len(found.scenarios) == len(example.futures)
    assert found.cautions == (AT_EDGE,) and found.training.sample.categorical[-1]
    inputs[1][1] = rewrite_raster(
        example.landcover, tmp_path_factory.mktemp("bare") / "landcover.tif"
    )
    assert "'landcover' has only" in sdm.inspect_inputs(*inputs, **one).cautions[-1]
    assert sdm.inspect_inputs(*inputs, categorical="landcover", **one).cautions == (AT_EDGE,)
    rewrite_raster(example.futures[0], tmp_path / "A_2050.tif", lambda v: v[0], ["bio1"])
    with pytest.raises(sdm.InputError, match="hold bio1 but not bio4"):
        sdm.inspect_inputs(*inputs, scenarios=tmp_path, **one)


def test_futures_in_other_units_are_refused_before_the_fit(example, tmp_path):
    rewrite_raster(example.futures[0], tmp_path / "A_2050.tif", lambda values: values * 10)
    with pytest.raises(sdm.InputError, match="In the scenario A_2050"):
        sdm.inspect_inputs(
            example.occurrences, example.climate, scenarios=tmp_path, species=example.species[0]
        )


def test_a_target_group_of_the_species_alone_is_doubted(example):
    own = pd.read_csv(example.occurrences).query("species == @example.species[0]")
    assert "few sites" in sdm.inspect_inputs(own, example.climate, target_group=own).cautions[-1]


def test_species_and_layers_are_listed(example, tmp_path):
    long = pd.DataFrame({"species": ["Bufo bufo", "Anas crecca", "Bufo bufo L.", ""]})
    assert species_in(long) == {"Anas crecca": 1, "Bufo bufo": 2}
    wide = pd.DataFrame({"lon": [1, 2], "lat": [1, 2], "fox": [0, 1], "hare": [1, 0]})
    assert species_in(wide) == {"fox": 1, "hare": 1} and not species_in(wide[["lon", "lat"]])
    expected = example.climate, example.elevation, example.landcover
    assert layers_in(example.folder) == list(map(str, expected))
    with pytest.raises(sdm.InputError, match="holds no raster"):
        layers_in(tmp_path)


def test_the_curve_agrees_with_range_change_and_with_counting(model, now):
    curve, evidence = sdm.threshold_curve(model, now), model.evidence()
    assert curve.thresholds[curve.own] == model.threshold
    for at in (0, 200, curve.own, 700):
        cut = curve.thresholds[at]
        change = sdm.range_change(now, now, threshold=float(cut))
        assert curve.areas_km2[at] == pytest.approx(change.current_km2, rel=1e-9)
        assert curve.sensitivity[at] == np.mean(evidence.scores[evidence.present] >= cut)
        assert curve.specificity[at] == np.mean(evidence.scores[~evidence.present] < cut)


def test_the_curve_of_a_given_model_has_areas_only(tmp_path):
    write_raster(tmp_path / "map.tif", [[-2, 0.5], [8, np.nan]], size=1000, crs="EPSG:6933")
    curve = sdm.threshold_curve(sdm.equation("2 * heat"), tmp_path / "map.tif")
    assert curve.own is None and np.isnan(curve.sensitivity).all()
    assert curve.thresholds[[0, 250, -1]].tolist() == [-2, 0.5, 8]
    assert curve.areas_km2[[0, 1, 250, 251, -1]] == pytest.approx([3, 2, 2, 1, 1], rel=1e-4)


def test_other_maps_are_refused(example, model, forecast, now, tmp_path):
    with pytest.raises(sdm.InputError, match="choose a map of suitability"):
        sdm.threshold_curve(model, next((forecast / "change").glob("*.tif")))
    rewrite_raster(now, tmp_path / "other.tif")
    with rasterio.open(tmp_path / "other.tif", "r+") as file:
        file.update_tags(SDM_SPECIES="Bufo bufo")
    with pytest.raises(sdm.InputError, match="a map of Bufo bufo"):
        sdm.explainer(model, tmp_path / "other.tif")


@pytest.mark.parametrize(
    ("name", "climates"),
    [
        ("suitability/baseline", 1),
        ("suitability/GCM-B_ssp585_2081-2100", 1),
        ("consensus/consensus_ssp585_2081-2100", 2),
    ],
)
def test_a_places_contributions_add_up_to_the_maps_value(model, forecast, site, name, climates):
    path = forecast / f"{name}.tif"
    place = sdm.explainer(model, path).at(*site)
    assert place.mapped == values_at(path, *site) and place.matches_map
    total = place.average + sum(item.contribution for item in place.drivers)
    assert total == pytest.approx(place.mapped, abs=1e-5) and place.climates == climates


def test_a_map_from_other_layers_is_noticed_until_they_are_given(example, model, site, tmp_path):
    later, members = tmp_path / "later.tif", tmp_path / "members.tif"
    sdm.project(model, example.futures[-1], later, members=members)
    assert not sdm.explainer(model, later).at(*site).matches_map
    ready = sdm.explainer(model, later, example.futures[-1])
    place = ready.at(*site)
    assert place.matches_map
    assert list(place.members.values()) == [values_at(members, *site, k) for k in range(1, 6)]
    assert np.isnan(read_raster(later)[-1, 0])
    for x, y in (-44.99, 40.01), (0, 0):
        with pytest.raises(sdm.InputError, match="no score at this place"):
            ready.at(x, y)
