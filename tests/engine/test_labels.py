"""Variables in words, with a unit only where it is true."""

import json

import numpy as np
import pandas as pd
import pytest
import rasterio

import sdm_engine as sdm
from sdm_engine.analysis.explanation import response_curves
from sdm_engine.climate.labels import label_of, variable_labels
from sdm_engine.data.sample import Sample
from sdm_engine.raster import tags
from sdm_engine.report.correlations import correlation_picture
from sdm_engine.report.explanations import reliance_picture
from sdm_engine.report.figures import response_picture

RNG = np.random.default_rng(0)
MEAN, HIGH, RAIN = (RNG.uniform(*ends, 400) for ends in ((6, 26), (27, 33), (300, 2500)))


def standard(values):
    return (values - values.mean()) / values.std()


@pytest.mark.parametrize(
    ("columns", "units"),
    [
        ((MEAN, HIGH, RAIN), ["°C", "°C", "mm"]),
        ((np.rint(10 * MEAN), np.rint(10 * HIGH), RAIN), ["°C × 10", "°C × 10", "mm"]),
        ((MEAN + 273.15, HIGH + 273.15, RAIN), ["", "", ""]),
        ((np.rint(10 * MEAN + 2731), np.rint(10 * HIGH + 2731), 10 * RAIN), ["", "", ""]),
        ((1.8 * MEAN + 32, 1.8 * HIGH + 32, RAIN / 25.4), ["", "", ""]),
        ((standard(MEAN), standard(HIGH), standard(RAIN)), ["", "", ""]),
        ((MEAN / 5, HIGH / 5, RAIN - 1000), ["", "", ""]),  # anomalies
        ((MEAN - MEAN.mean(), HIGH, np.log(RAIN)), ["", "°C", ""]),
        ((MEAN, HIGH, RAIN / 25.4), ["°C", "°C", ""]),
        ((MEAN, np.rint(10 * HIGH), RAIN), ["", "°C × 10", "mm"]),
        ((np.rint(10 * MEAN), HIGH + 273.15, RAIN), ["°C × 10", "", "mm"]),
    ],
)
def test_a_unit_is_inferred_only_where_the_values_leave_no_doubt(columns, units):
    sample = Sample.of(["bio1", "BIO_05", "bio12"], np.column_stack(columns), np.zeros(400))
    assert [text.partition(", ")[2] for text in variable_labels(sample).values()] == units


def test_words_go_by_any_spelling_and_other_variables_keep_their_names():
    assert label_of("wc2.1_10m_bio_5", "°C") == "Max temperature of the warmest month, °C"
    assert label_of("tmin_07") == "Min temperature of July"
    assert [label_of(name) for name in ("soil", "bio1_anomaly")] == ["soil", "bio1_anomaly"]


def test_stated_units_count_unless_impossible_and_unused_layers_have_labels(tmp_path):
    bands = {"bio1": MEAN + 273.15, "bio5": 10 * HIGH, "bio12": RAIN, "height": RAIN[::-1]}
    place = "EPSG:4326", rasterio.Affine(1, 0, 0, 0, -1, 20), "float32"
    with rasterio.open(path := tmp_path / "now.tif", "w", "GTiff", 20, 20, 4, *place) as file:
        file.write(np.reshape(list(bands.values()), (4, 20, 20)))
        file.descriptions, file.units = tuple(bands), ("kelvin", "degC", "kg m-2", "m")
    records = pd.DataFrame(RNG.uniform(1, 19, (60, 2)), columns=["lon", "lat"])
    expected = {
        "bio1": "Annual mean temperature, K",
        "bio5": "Max temperature of the warmest month",
        "bio12": "Annual precipitation, mm",
        "height": "height, m",
    }
    assert sdm.inspect_inputs(records, path, unused_variables="bio12").labels == expected
    sdm.fit(records, path, "bioclim", output=tmp_path / "m.sdmz")
    assert sdm.load_model(tmp_path / "m.sdmz").labels == expected
    path.write_bytes(b"damaged")
    assert sdm.load_model(tmp_path / "m.sdmz").labels["bio12"] == "Annual precipitation"


def test_real_tenths_of_a_degree_in_figures_and_legends(data, tmp_path):
    layers = sorted((data / "bradypus").glob("*.grd"))
    model = sdm.fit(data / "bradypus" / "bradypus.csv", layers, "cart", categorical="biome")
    assert model.labels["biome"] == "biome"
    wanted, names = "Max temperature of the warmest month, °C × 10 (bio5)", model.sample.names
    pictures = (
        response_picture(response_curves(model), model),
        reliance_picture(dict.fromkeys(names, 0.1), model.labels),
        correlation_picture(names, np.eye(len(names)), model.labels),
    )
    for picture in pictures:
        figure = picture.figure
        figure.draw_without_rendering()
        axes = figure.axes
        texts = [a.xaxis.label for a in axes] if len(axes) > 2 else axes[0].get_yticklabels()
        assert wanted in [" ".join(text.get_text().split()) for text in texts]
        boxes = [text.get_window_extent() for text in texts]
        assert all(box.count_overlaps(boxes) == 1 for box in boxes)
        assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
        assert "bio5" in next(iter(picture.data.values()))

    assert "bio5" in sdm.limiting_factor(model, layers, tmp_path / "limits.tif")
    with rasterio.open(tmp_path / "limits.tif") as file:
        assert wanted in [label for _, label, _ in json.loads(file.tags()[tags.CLASSES])]
