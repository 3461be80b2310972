"""The engine reads what QGIS shows, and the tools for layers run from the toolbox."""

import shutil

import numpy as np
import pandas as pd
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsGeometry,
    QgsPointXY,
    QgsProcessingException,
    QgsRasterDataProvider,
    QgsRasterLayer,
    QgsRasterRange,
    QgsVectorLayer,
)
from rasterio import Affine
from scipy.io import netcdf_file
from support import read_raster, write_raster

from sdm_engine.tools.align_layers import align_layers

VALUES = np.arange(60).reshape(3, 4, 5)


def assert_read_as_shown(run, folder, layer):
    """Compare extraction with the identify tool at random places. Gives the extracted values."""
    box, rng = layer.extent(), np.random.default_rng(0)
    x = rng.uniform(box.xMinimum(), box.xMaximum(), 120)
    y = rng.uniform(box.yMinimum(), box.yMaximum(), 120)
    pd.DataFrame({"x": x, "y": y}).to_csv(folder / "sites.csv", index=False)
    crs = {"CRS": layer.crs()} if layer.crs().isValid() else {}
    out = folder / "values.csv"
    run("extractvalues", INPUT=folder / "sites.csv", PREDICTORS=[layer], OUTPUT=out, **crs)
    identify, kind = layer.dataProvider().identify, Qgis.RasterIdentifyFormat.Value
    shown = [identify(QgsPointXY(*place), kind).results() for place in zip(x, y, strict=True)]
    numbers = range(1, layer.bandCount() + 1)
    expected = [[row[n] if isinstance(row[n], float) else np.nan for n in numbers] for row in shown]
    found = pd.read_csv(out).iloc[:, 2:]
    assert_allclose(found, expected, rtol=1e-6)
    return found


@pytest.mark.parametrize("case", ["plain", "south-up", "east", "crs", "user nodata", "no nodata"])
def test_packed_bands_are_read_as_shown(run, tmp_path, case):
    place = {"south-up": {"transform": Affine(1, 0, 3, 0, 1, 6)}, "east": {"west": 178}}
    path = write_raster(tmp_path / "a.tif", VALUES, dtype="int16", nodata=7, **place.get(case, {}))
    with rasterio.open(path, "r+") as dataset:
        dataset.scales, dataset.offsets = [0.5, 1, 0.1], [100, 0, -3]
    layer = QgsRasterLayer(str(path))
    if case == "crs":
        layer.setCrs(QgsCoordinateReferenceSystem("EPSG:32631"))
    if case == "user nodata":
        above = QgsRasterRange(35, np.nan, QgsRasterRange.BoundsType.Exclusive)
        layer.dataProvider().setUserNoDataValue(1, [QgsRasterRange(101, 102), QgsRasterRange(9, 9)])
        layer.dataProvider().setUserNoDataValue(2, [above])
    if case == "no nodata":
        layer.dataProvider().setUseSourceNoDataValue(1, False)
    found = assert_read_as_shown(run, tmp_path, layer)
    counts = {"user nodata": [16, 16, 20], "no nodata": [20, 20, 20]}
    assert found.nunique().tolist() == counts.get(case, [19, 20, 20])


def test_a_mask_band_hides_cells_and_is_no_variable(run, tmp_path):
    path = write_raster(tmp_path / "a.tif", VALUES[0], nodata=None)
    with rasterio.open(path, "r+") as dataset:
        dataset.write_mask(VALUES[0] % 3 > 0)
    layer = QgsRasterLayer(str(path))
    run("alignlayers", INPUT=[layer], OUTPUT=tmp_path / "out.tif")
    shown = [layer.dataProvider().block(n, layer.extent(), 5, 4).as_numpy() for n in (1, 2)]
    assert_array_equal(
        read_raster(tmp_path / "out.tif", None), [np.where(shown[1], shown[0], np.nan)]
    )


def test_a_virtual_raster_is_read_under_its_name(run, tmp_path):
    path = write_raster(tmp_path / "a.tif", VALUES[0], nodata=7)
    source, parts = QgsRasterLayer(str(path)), QgsRasterDataProvider.VirtualRasterParameters()
    item = QgsRasterDataProvider.VirtualRasterInputLayers()
    item.name, item.uri, item.provider = "a", str(path), "gdal"
    parts.crs, parts.extent, parts.width, parts.height = source.crs(), source.extent(), 5, 4
    parts.formula, parts.rInputLayers = '"a@1" * 2', [item]
    uri = QgsRasterDataProvider.encodeVirtualRasterProviderUri(parts)
    found = assert_read_as_shown(run, tmp_path, QgsRasterLayer(uri, "twice", "virtualraster"))
    assert (found["twice"].max(), found["twice"].nunique()) == (38, 19)


def test_rendered_tiles_are_refused(run, tmp_path):
    tiles = QgsRasterLayer(f"type=xyz&url={tmp_path.as_uri()}/{{z}}/{{x}}/{{y}}.png", "map", "wms")
    with pytest.raises(QgsProcessingException, match="picture of a map"):
        run("alignlayers", INPUT=[tiles], OUTPUT=tmp_path / "out.tif")


def test_the_tables_of_a_geopackage(run, tmp_path):
    path = tmp_path / "both.gpkg"
    for name, values in zip(("heat", "rain"), VALUES, strict=False):
        source = write_raster(tmp_path / "a.tif", values, nodata=-1)
        options = [f"RASTER_TABLE={name}", "APPEND_SUBDATASET=YES"]
        gdal.Translate(str(path), str(source), format="GPKG", creationOptions=options)
    assert list(assert_read_as_shown(run, tmp_path, QgsRasterLayer(f"GPKG:{path}:rain"))) == [
        "rain"
    ]
    align_layers(path, tmp_path / "out.tif")
    assert_array_equal(read_raster(tmp_path / "out.tif", None), VALUES[:2])


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("{}/Bio12.bil", "Bio12"),
        ("{}/asc_without_crs/pca1.asc", "pca1"),
        ('NETCDF:"{}/packed_0_to_360.nc":tmax', "tmax_01"),
    ],
)
def test_awkward_files_are_read_as_shown(run, data, tmp_path, source, name):
    # QGIS writes statistics beside what it opens.
    folder = shutil.copytree(data / "awkward", tmp_path / "copy", copy_function=shutil.copyfile)
    layer = QgsRasterLayer(source.format(folder))
    assert assert_read_as_shown(run, tmp_path, layer).columns[0] == name


def test_a_netcdf_container_gives_every_variable_with_its_dates(run, tmp_path):
    axes = {
        "time": ([180, 540, 900], "days since 2041-01-01"),
        "lat": (np.arange(4) + 0.5, "degrees_north"),
        "lon": (np.arange(5) + 178.5, "degrees_east"),
    }
    with netcdf_file(tmp_path / "model.nc", "w") as file:
        for name, (values, units) in axes.items():
            file.createDimension(name, len(values))
            axis = file.createVariable(name, "d", [name])
            axis[:], axis.units = values, units
        file.createDimension("ends", 2)
        file.createVariable("time_bounds", "d", ["time", "ends"])[:] = 0
        file.createVariable("snow", "f", list(axes))[:] = VALUES
        file.createVariable("wind", "f", list(axes))[:] = -VALUES
    assert_read_as_shown(run, tmp_path, QgsRasterLayer(f'NETCDF:"{tmp_path}/model.nc":wind'))
    out = tmp_path / "out.csv"
    pd.DataFrame({"lon": [-178.5], "lat": 3.5, "year": 2042}).to_csv(
        tmp_path / "a.csv", index=False
    )
    layers = [str(tmp_path / "model.nc")]
    run("extractvalues", INPUT=tmp_path / "a.csv", PREDICTORS=layers, YEARS="own", OUTPUT=out)
    assert pd.read_csv(out).iloc[0, 3:].to_dict() == {"snow": 38, "wind": -38}


def test_half_floats_are_read_although_qgis_garbles_them(run, tmp_path):
    path = write_raster(tmp_path / "a.tif", [[1.5, np.nan, -20.25]], nbits=16)
    run("alignlayers", INPUT=[str(path)], OUTPUT=tmp_path / "out.tif")
    assert_array_equal(read_raster(tmp_path / "out.tif"), [[1.5, np.nan, -20.25]])


def test_a_packed_container_gives_climate_variables(run, data, tmp_path):
    sources = data / "awkward" / "packed_0_to_360.nc", data / "neotropics" / "ecuador_tmin.tif"
    layers = [str(shutil.copyfile(path, tmp_path / path.name)) for path in sources]
    run("climatevariables", INPUT=layers, OUTPUT=tmp_path / "out.tif")
    hottest = read_raster(data / "neotropics" / "ecuador_tmax.tif", None).max(axis=0)
    assert_allclose(read_raster(tmp_path / "out.tif", 5), hottest, atol=0.0051)


def test_from_a_monthly_series_to_a_downscaled_and_masked_scenario(run, tmp_path):
    dates = [f"{year}_{month:02}" for year in (2001, 2002) for month in range(1, 13)]
    labels = [f"{word}_{date}" for word in ("tmin", "tmax", "prcp") for date in dates]
    values = np.repeat([4, 6, 14, 16, 40, 60], 12)[:, None, None] + np.zeros((4, 4))
    normals, now, later, out = (tmp_path / f"{name}.tif" for name in ("n", "now", "later", "out"))
    run(
        "summariseyears",
        INPUT=[str(write_raster(tmp_path / "s.tif", values, labels))],
        OUTPUT=normals,
    )
    run("climatevariables", INPUT=[str(normals)], BIOCLIM=False, SEASONS="1-12", OUTPUT=now)
    before, after = (
        [
            str(
                write_raster(
                    tmp_path / f"{heat}.tif",
                    [[[heat]], [[rain]]],
                    ["tmean_annual", "prcp_annual"],
                    size=4,
                )
            )
        ]
        for heat, rain in ((7, 99), (9, 49))
    )
    run("downscale", BASELINE=[str(now)], COARSE_BASELINE=before, SCENARIO=after, OUTPUT=later)
    area, feature = QgsVectorLayer("Polygon?crs=EPSG:4326", "area", "memory"), QgsFeature()
    feature.setGeometry(QgsGeometry.fromWkt("POLYGON((1 9, 3 9, 3 8, 1 8, 1 9))"))
    area.dataProvider().addFeature(feature)
    assert run("alignlayers", INPUT=[str(later)], POLYGONS=area, OUTPUT=out)["CELLS"] == 2
    assert_array_equal(read_raster(out, None), [[[12, 12]], [[300, 300]]])
    styled = QgsRasterLayer(str(out))
    assert styled.renderer().classificationMin() == 12


def test_aligned_classes_get_a_colour_each(run, tmp_path):
    path, out = write_raster(tmp_path / "soil.tif", [[3, 8, 3]]), tmp_path / "out.tif"
    run("alignlayers", INPUT=[str(path)], CATEGORICAL="soil", OUTPUT=out)
    styled = QgsRasterLayer(str(out))
    assert {item.value for item in styled.renderer().classes()} == {3, 8}
    assert len({item.color.name() for item in styled.renderer().classes()}) == 2
