"""Real species from CSV to maps, judged by what is known of their ranges."""

import numpy as np
import pytest
from support import read_raster, values_at

import sdm_engine as sdm


def test_the_tick_lives_in_the_south_east_and_moves_north(qgis_process, data, tmp_path):
    folder = data / "global_cmip6"
    current = folder / "current_1980-2009.tif"
    fit = qgis_process(
        "fitensemble",
        OCCURRENCES=folder / "occ_amblyomma_americanum.csv",
        PREDICTORS=current,
        OUTPUT="m.sdmz",
    )
    # The test is against the tick's own region, not the rest of the world.
    assert fit["AUC"] > 0.78 and fit["PRESENCES"] == 177
    qgis_process("project", MODEL="m.sdmz", PREDICTORS=current, OUTPUT="now.tif")
    future = folder / "future" / "GFDL-ESM4_ssp370_2066-2095.tif"
    qgis_process("project", MODEL="m.sdmz", PREDICTORS=future, OUTPUT="future.tif")
    change = qgis_process(
        "rangechange", CURRENT="now.tif", FUTURE="future.tif", OUTPUT="change.tif"
    )
    assert change["RCI"] > 0 and np.cos(np.radians(change["SHIFT_BEARING"])) > 0
    # Arkansas and Virginia; then the Sahara, Siberia, the Amazon and Nevada.
    scores = values_at(
        tmp_path / "now.tif", [-92, -78, 10, 110, -62, -117], [35, 37, 24, 65, -4, 39]
    )
    assert (scores[:2] > fit["THRESHOLD"]).all() and (scores[2:] < fit["THRESHOLD"]).all()
    # Going north through eastern North America, the last suitable cells are newly gained.
    for lon in (-95, -89, -79):
        classes = values_at(tmp_path / "change.tif", np.full(50, lon), np.arange(35.25, 60, 0.5))
        assert classes[0] == 3 and classes[np.isin(classes, (1, 2, 3))][-1] == 2


def test_the_sloth_lives_in_the_wet_tropics(qgis_process, data, tmp_path):
    layers = sorted((data / "bradypus").glob("*.grd"))
    records = data / "bradypus" / "bradypus.csv"
    fit = qgis_process(
        "fitensemble", OCCURRENCES=records, PREDICTORS=layers, CATEGORICAL="biome", OUTPUT="m.sdmz"
    )
    assert (
        fit["PRESENCES"] == 94
        and sdm.load_model(tmp_path / "m.sdmz").sample.variables[-1].categorical
    )
    qgis_process("project", MODEL="m.sdmz", PREDICTORS=layers, OUTPUT="now.tif", BINARY="range.tif")
    # Costa Rica and the Amazon; then Patagonia, the Atacama and Texas.
    found = values_at(
        tmp_path / "range.tif", [-83.7, -70, -69, -69.5, -100], [10.2, -4, -46, -24, 32]
    )
    assert list(found) == [1, 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("folder", "records", "current", "scenarios", "fitting", "settings"),
    [
        (
            "global_cmip6",
            "occ_lacerta_schreiberi.csv",
            "current_1980-2009.tif",
            "future/*.tif",
            {},
            {},
        ),
        (
            "koala_australia",
            "occurrences_epsg7856.csv",
            "current.tif",
            "ssp*.tif",
            {"crs": "EPSG:7856"},
            {},
        ),
        (
            "world_mammals",
            "presence_absence.csv",
            "current.tif",
            "future.tif",
            {"response_field": "GuloGulo"},
            {},
        ),
        (
            "myrcia_gcm",
            "occurrences.csv",
            "Current_variables.tif",
            "*/*.tif",
            {"categorical": "SoilType"},
            {"static": "SoilType"},
        ),
    ],
)
def test_every_real_climate_passes_the_check_of_units(
    data, tmp_path, folder, records, current, scenarios, fitting, settings
):
    folder = data / folder
    model = sdm.fit(folder / records, folder / current, "glm", folds=2, **fitting)
    land = np.isfinite(read_raster(folder / current)).sum()
    found = sorted(folder.glob(scenarios))
    assert found
    for scenario in found:
        sdm.project(model, scenario, tmp_path / "map.tif", **settings)
        # The koala's futures hold 0 over the sea, which would double the count.
        assert np.isfinite(read_raster(tmp_path / "map.tif")).sum() == pytest.approx(land, rel=0.08)
