import numpy as np
import pytest

from sdm_engine.data.geodesy import Points
from sdm_engine.data.places import Places
from sdm_engine.evaluation.moran import spatial_structure
from sdm_engine.evaluation.residuals import residuals_of


@pytest.mark.parametrize("kind", ["pa", "response", "pearson", "deviance"])
def test_morans_i_the_correlogram_and_the_semivariogram(reference, kind):
    table, fitted = reference.table("gulo"), reference.table("glm_predictions")
    values = table["pa"].to_numpy(float)
    if kind != "pa":
        chances = fitted[fitted["period"] == "current"].set_index("id")["p"][table["id"]]
        values, kind = (
            residuals_of(values, chances.to_numpy(), "presence", kind),
            f"{kind}_residual",
        )
    expected = reference.json("moran")[kind]
    classes = expected["correlogram"]
    places = Places.of(Points(table["lon"].to_numpy(), table["lat"].to_numpy(), "EPSG:4326"))
    found = spatial_structure(places, values, np.array([0, *(row["to_km"] for row in classes)]))
    pairs = [
        (found.plain, expected["inverse_distance"]),
        (found.row_standardised, expected["inverse_distance_row_standardised"]),
    ]
    for ours, theirs in zip(found.classes, classes, strict=True):
        assert ours.pairs == theirs["pairs"]
        assert ours.semivariance == pytest.approx(theirs["semivariance"], rel=1e-6)
        pairs.append((ours.moran, theirs))
    for ours, theirs in pairs:
        for name in ("I", "expected", "sd_randomisation", "sd_normality"):
            assert getattr(ours, name.lower()) == pytest.approx(theirs[name], rel=1e-6)
