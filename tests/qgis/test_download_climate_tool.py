"""`sdm:downloadclimate` against a stand-in server, alone and as a step of a graphical model."""

import numpy as np
import pandas as pd
import pytest
import shapely
from climate_server import climate_server, plain_climate
from numpy.testing import assert_allclose
from qgis.core import (
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProcessingModelOutput,
)
from support import values_at

FEW = {"VARIABLES": "bio1,bio12", "GCMS": "MRI-ESM2-0", "PERIODS": "2050"}


@pytest.fixture
def server(tmp_path):
    with climate_server(tmp_path) as server:
        yield server


def test_the_command_downloads_a_study_area(qgis_process, server, tmp_path):
    (tmp_path / "area.geojson").write_text(shapely.to_geojson(shapely.box(19, 49, 21, 51)))
    found = qgis_process(
        "downloadclimate", STUDY_AREA="area.geojson", SERVER=server.address, OUTPUT="out", **FEW
    )
    expected = plain_climate(1, 20.04, 50.04, 0)
    assert_allclose(values_at(tmp_path / found["CURRENT"], 20.04, 50.04), expected, atol=0.06)
    names = sorted(path.name for path in (tmp_path / found["SCENARIOS"]).iterdir())
    assert names == [f"MRI-ESM2-0_ssp{ssp}_2041-2070.tif" for ssp in (126, 370)]
    assert 0 < found["BYTES"] <= server.bytes_sent


def test_a_graphical_model_feeds_the_fit_and_the_forecast(run, server, tmp_path):
    import processing

    records, source = str(tmp_path / "records.csv"), QgsProcessingModelChildParameterSource
    places = np.random.default_rng(0).uniform((19, 49), (21, 51), (60, 2))
    pd.DataFrame(places, columns=["lon", "lat"]).to_csv(records, index=False)
    given = {"OCCURRENCES": records, "SERVER": server.address, "OUTPUT": str(tmp_path / "c"), **FEW}
    size = run("downloadclimate", **given, DRY_RUN=True)
    assert size["BYTES"] > 0 and "CHELSA" in size["SUMMARY"] and not (tmp_path / "c").exists()
    model = QgsProcessingModelAlgorithm("download and forecast")
    for name, values in {
        "downloadclimate": given,
        "fitbioclim": {"OCCURRENCES": records, "PREDICTORS": ("downloadclimate", "CURRENT")},
        "projectscenarios": {
            "MODEL": ("fitbioclim", "OUTPUT"),
            "SCENARIOS": ("downloadclimate", "SCENARIOS"),
        },
    }.items():
        child = QgsProcessingModelChildAlgorithm(f"sdm:{name}")
        child.setChildId(name)
        for key, value in values.items():
            is_link = isinstance(value, tuple)
            link = source.fromChildOutput(*value) if is_link else source.fromStaticValue(value)
            child.addParameterSources(key, [link])
        if name == "projectscenarios":
            output = QgsProcessingModelOutput("forecast", "forecast")
            output.setChildOutputName("OUTPUT")
            child.setModelOutputs({"forecast": output})
        model.addChildAlgorithm(child)
    model.updateDestinationParameters()
    (folder,) = model.destinationParameterDefinitions()
    processing.run(model, {folder.name(): str(tmp_path / "f")})
    changes = pd.read_csv(tmp_path / "f" / "range_change.csv")
    assert set(changes.emissions) == {"ssp126", "ssp370"} and (changes.lost_km2 > 0).all()
