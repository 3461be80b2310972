"""Large layers: a GeoPackage read in bulk gives what its features do, and an export can stop."""

import numpy as np
import pandas as pd
import pytest
from osgeo import gdal, ogr, osr
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsRasterDataProvider,
    QgsRasterLayer,
    QgsVectorLayer,
)
from support import write_raster

from sdm_engine import Cancelled, InputError, Progress
from sdm_engine.base.outputs import Outputs
from sdm_qgis import geopackages, vectors
from sdm_qgis.rasters import engine_layer
from sdm_qgis.sinks import Sink

PLACES = ["POINT (1.5 -2)", None, "POINT EMPTY", "POINT (0.1 80)", "POINT (-170 3)"]
FIELDS = {
    "whole": (ogr.OFTInteger, [1, 2, 3, 4, 5]),
    "long": (ogr.OFTInteger64, [2**60 + 1, None, 0, -1, 7]),
    "real": (ogr.OFTReal, [0.1, 1e300, 3.0, 4.0, 5.0]),
    "gaps": (ogr.OFTReal, [None, 0.0, 2.5, None, None]),
    "text": (ogr.OFTString, ["Abies × borisii", "", None, "a " * 3000, "007"]),
    "same": (ogr.OFTString, ["ab", "cd", "ab", "é", "cd"]),
    "none": (ogr.OFTString, [None] * 5),
    "date": (ogr.OFTDate, ["2020-02-29", None, "1850-01-01", "1970-01-01", None]),
}


@pytest.fixture
def layer(run, tmp_path, monkeypatch):
    """The second table of a file, with gaps between its ids, read in several batches."""
    monkeypatch.setattr(geopackages, "_BATCH", 2)
    path = tmp_path / "two.gpkg"
    with gdal.ExceptionMgr(), gdal.GetDriverByName("GPKG").Create(path, 0, 0, 0, 0) as file:
        crs = osr.SpatialReference(osr.SRS_WKT_WGS84_LAT_LONG)
        file.CreateLayer("first", crs, ogr.wkbPoint)
        table = file.CreateLayer("second", crs, ogr.wkbPoint)
        for name, (kind, _) in FIELDS.items():
            table.CreateField(ogr.FieldDefn(name, kind))
        for row, place in enumerate(PLACES):
            feature = ogr.Feature(table.GetLayerDefn())
            feature.SetFID(3 * row + 2)
            feature.SetGeometry(place and ogr.CreateGeometryFromWkt(place))
            for name, (_, values) in FIELDS.items():
                feature[name] = values[row]
            table.CreateFeature(feature)
    return QgsVectorLayer(f"{path}|layername=second", "records")


def read(layer, **restrictions):
    context = QgsProcessingContext()
    context.temporaryLayerStore().addMapLayer(layer)
    given = QgsProcessingFeatureSourceDefinition(layer.id(), **restrictions)
    tool = QgsApplication.processingRegistry().createAlgorithmById("sdm:thinoccurrences")
    source = vectors.read_source(tool, {"INPUT": given}, "INPUT", context, Progress())
    context.temporaryLayerStore().takeMapLayer(layer)
    return source


def test_both_routes_give_the_same_table(layer, monkeypatch):
    slow = read(layer, featureLimit=100)
    monkeypatch.delattr(vectors, "_feature_batches")
    quick = read(layer)
    pd.testing.assert_frame_equal(quick.table.frame, slow.table.frame, check_exact=True)
    for name, (_, values) in FIELDS.items():
        assert quick.table.frame[name].tolist() == values
    assert quick.ids.tolist() == slow.ids.tolist() == [2, 5, 8, 11, 14]
    for found in (quick.table.geometry, slow.table.geometry):
        np.testing.assert_array_equal(found.x, [1.5, np.nan, np.nan, 0.1, -170])
        np.testing.assert_array_equal(found.y, [-2, np.nan, np.nan, 80, 3])


def test_what_the_user_did_to_the_layer_counts(layer):
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:3035"))
    assert "LAEA" in read(layer).table.geometry.crs
    layer.selectByIds([5, 14])
    assert sorted(read(layer, selectedFeaturesOnly=True).ids) == [5, 14]
    assert read(layer, filterExpression="whole = 4").ids.tolist() == [11]
    layer.setSubsetString("whole > 3")
    assert read(layer).ids.tolist() == [11, 14]
    layer.setSubsetString("")
    layer.startEditing()
    layer.changeAttributeValue(2, 1, 99)
    assert read(layer).table.frame["whole"].tolist() == [99, 2, 3, 4, 5]
    layer.rollBack()


def test_a_selection_knows_its_file_so_that_no_output_replaces_it(layer, tmp_path):
    layer.selectByIds([5])
    assert read(layer, selectedFeaturesOnly=True).table.path == str(tmp_path / "two.gpkg")


def test_exporting_a_virtual_raster_stops_midway(run, tmp_path):
    path = write_raster(tmp_path / "a.tif", np.ones((4, 5), np.float32))
    source, parts = QgsRasterLayer(str(path)), QgsRasterDataProvider.VirtualRasterParameters()
    item = QgsRasterDataProvider.VirtualRasterInputLayers()
    item.name, item.uri, item.provider = "a", str(path), "gdal"
    parts.crs, parts.extent, parts.width, parts.height = source.crs(), source.extent(), 20_000, 10
    parts.formula, parts.rInputLayers = '"a@1" * 2', [item]
    uri = QgsRasterDataProvider.encodeVirtualRasterProviderUri(parts)
    virtual, asked = QgsRasterLayer(uri, "twice", "virtualraster"), []
    engine_layer(virtual, Progress(cancelled=lambda: asked.append("whole")))
    with pytest.raises(Cancelled):
        engine_layer(virtual, Progress(cancelled=lambda: not asked.append("stopped")))
    assert asked.count("stopped") < asked.count("whole")


def test_an_output_that_a_workflow_leaves_unset_is_named(run):
    tool = QgsApplication.processingRegistry().createAlgorithmById("sdm:thinoccurrences")
    sink = Sink(tool, {}, "REJECTED", QgsProcessingContext(), Outputs(), Progress())
    with pytest.raises(InputError, match="REJECTED is not set"):
        sink.write_columns({"reason": ["none"]})
