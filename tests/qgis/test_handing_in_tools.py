"""The brief, the range polygons and the records' areas through Processing."""

import pytest
from qgis.core import QgsVectorLayer


def test_a_forecast_hands_in_a_brief_and_polygons(run, example, model, model_path, tmp_path):
    outputs = {"BRIEF": "b.pdf", "PATCHES": "p.geojson", "OUTPUT": "out"}
    paths = {name: str(tmp_path / file) for name, file in outputs.items()}
    inputs = {"MODEL": str(model_path), "SCENARIOS": str(example.folder / "future")}
    found = run("projectscenarios", HORIZON_YEAR=2050, **inputs, **paths)
    assert found["EOO_KM2"] == model.training.occupied.eoo_km2 > found["AOO_KM2"] > 0
    assert found["BRIEF"] == paths["BRIEF"] and (tmp_path / "b.pdf").read_bytes()[:4] == b"%PDF"
    assert (tmp_path / "out" / "horizon.csv").exists()
    maps = {"CURRENT": str(tmp_path / "out/suitability/baseline.tif"), "FUTURE": found["LAYERS"][0]}
    change = run(
        "rangechange", OUTPUT="TEMPORARY_OUTPUT", PATCHES=str(tmp_path / "c.geojson"), **maps
    )
    for path in found["PATCHES"], change["PATCHES"]:
        layer = QgsVectorLayer(path, "", "ogr")
        present = [item for item in layer.getFeatures() if item["range"] == "present"]
        assert all(item.geometry().isGeosValid() for item in present) and layer.crs().isValid()
        assert sum(item["area_km2"] for item in present) == pytest.approx(change["CURRENT_KM2"])
