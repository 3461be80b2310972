"""The checks of values, through the real command."""

import re
import shutil

import numpy as np
import pandas as pd
from support import read_raster, rewrite_raster

import sdm_engine as sdm


def test_codes_are_nodata_and_named_values_are_classes(example, qgis_process, tmp_path):
    coded = rewrite_raster(
        example.climate, tmp_path / "c.tif", lambda v: np.nan_to_num(v, nan=9999)
    )
    qgis_process(
        "fitglm",
        OCCURRENCES=example.occurrences,
        SPECIES=example.species[0],
        PREDICTORS=[coded, example.landcover],
        OUTPUT="m.sdmz",
    )
    sample = sdm.load_model(tmp_path / "m.sdmz").sample
    assert sample.values.max() <= np.nanmax(read_raster(example.climate, None))
    assert np.array(sample.names)[sample.categorical].tolist() == ["landcover"]


def test_a_changed_baseline_is_noticed_and_the_advice_works(example, qgis_process, tmp_path):
    now = shutil.copy(example.climate, tmp_path / "now.tif")
    settings = {"species": example.species[0], "background_points": 500}
    sdm.fit(example.occurrences, now, "glm", output=tmp_path / "m.sdmz", **settings)
    shutil.copy(example.futures[-1], now)
    (tmp_path / "f").mkdir()
    future = shutil.copy(example.futures[0], tmp_path / "f" / "A_ssp245_2050.tif")
    rewrite_raster(future, tmp_path / "f" / "B_ssp245_2050.tif", lambda v: [v[0] * 10, *v[1:]])
    inputs = {"MODEL": "m.sdmz", "SCENARIOS": "f", "OUTPUT": "out"}
    error = qgis_process("projectscenarios", fails=True, **inputs)
    assert "now.tif has changed" in error
    text = re.search(r"conversions to '(.*)';", error)[1]
    qgis_process("projectscenarios", BASELINE=example.climate, CONVERSIONS=text, **inputs)
    first, second = pd.read_csv(tmp_path / "out" / "range_change.csv")["future_km2"]
    assert abs(first / second - 1) < 0.01
