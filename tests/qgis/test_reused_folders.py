"""Old files and other species' maps, through the real command."""

import shutil

import sdm_engine as sdm


def test_a_folder_holds_one_forecast_and_two_species_have_no_change(
    qgis_process, example, tmp_path
):
    (tmp_path / "one").mkdir()
    shutil.copy(example.futures[0], tmp_path / "one")
    for name, futures in zip(example.species, (example.folder / "future", "one"), strict=False):
        data = example.occurrences, example.climate, "glm"
        model = sdm.fit(*data, species=name, background_points=500, output=tmp_path / "m.sdmz")
        sdm.project(model, example.climate, tmp_path / f"{name}.tif")
        qgis_process("projectscenarios", MODEL="m.sdmz", SCENARIOS=futures, OUTPUT="out")
    maps = list((tmp_path / "out").rglob("*.tif"))
    assert {sdm.open_bands(path)[0].tags["SDM_SPECIES"] for path in maps} == {name}
    assert len(list((tmp_path / "out").rglob("*.qml"))) == len(maps)
    pair = {"CURRENT": f"{example.species[0]}.tif", "FUTURE": f"{name}.tif"}
    assert "different species" in qgis_process("rangechange", fails=True, OUTPUT="c.tif", **pair)
