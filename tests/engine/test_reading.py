"""Tables, rasters and names as people have them."""

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine
from support import listener, write_raster

from sdm_engine import InputError, Layer, Progress
from sdm_engine.base.names import variable_key
from sdm_engine.data.delimited import read_table, write_table
from sdm_engine.data.geodesy import Points
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import locate
from sdm_engine.prepare.records.species import read_records
from sdm_engine.raster.band import NodataRange
from sdm_engine.raster.stack import open_bands, stack_of

CLEAN = "species,lon,lat\nPinus é,12.5,45.1\nPinus é,-3.25,40\n"
SAVED = {
    "clean": CLEAN.encode(),
    "Windows line ends and a BOM": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac line ends": CLEAN.replace("\n", "\r").encode(),
    "Excel's Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "French Excel": CLEAN.replace(",", ";").replace(".", ",").encode("cp1252"),
    "title and empty rows": f"My pines, 2024,\n,,\n\n{CLEAN},,\n\n".encode(),
    "separator line": ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
    "capitals": " LAT , Species, Long \n45.1, Pinus é ,12.5\n40,PINUS É, -3.25\n".encode(),
    "quoted decimal commas": 'species,x,y\nPinus é,"12,5","45,1"\nPinus é,"−3,25",40\n'.encode(),
    "R's row names": '"","species","x","y"\n1,"Pinus é",12.5,45.1\n2,Pinus é,-3.25,40\n'.encode(),
    "semicolons in notes": (
        "species,x,y,issue\nPinus é,12.5,45.1,A;B\nPinus é,-3.25,40,C;D\n"
    ).encode(),
    "trailing separators": CLEAN.replace("\n", ",,\n").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, form):
    (tmp_path / "t.csv").write_bytes(SAVED[form])
    records = read_records(read_table(tmp_path / "t.csv"), Fields(), Progress())
    points = locate(records.table, Fields())
    assert records.species.casefold() == "pinus é" and points.crs == "EPSG:4326"
    assert (list(points.x), list(points.y)) == ([12.5, -3.25], [45.1, 40])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('a,b\n"1,234.5",1\nNA,2\n', [1234.5, np.nan]),
        ("a;b\n1.234;0,5\n987;2\n", [1234, 987]),
        ("a;b\n1 234,5;1\n1e3;2\n", [1234.5, 1000]),
        ("a;b\n12,345;1\n7,125;2\n", [12.345, 7.125]),
    ],
)
def test_number_formats(tmp_path, text, expected):
    (tmp_path / "t.csv").write_text(text)
    assert_array_equal(read_table(tmp_path / "t.csv").numbers(0), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title\n\nx,y\n1,2\n\nabc,3\n", "Row 6 of t.csv has 'abc' in 'x'"),
        ("x\ty\n1,234\t2\n", "decimals or thousands"),
        ("x,y\n1,2\n12,5,45,1\n3,4\n", "Row 3 .* more values"),
        ("1,2\n3,4\n", "not a text table with a header"),
        ("", "not a text table with a header"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "t.csv").numbers(0)


@given(st.text('xy12,.;\t"\n -\r', max_size=60))
def test_any_text_gives_a_table_or_our_own_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(text)
    try:
        table = read_table(path)
        assert table.numbers(0).shape == (len(table),)
    except InputError as error:
        assert "any.csv" in str(error)


def test_written_text_is_never_a_formula(tmp_path):
    write_table(tmp_path / "t.csv", {"=a": ["=1+1", "-2", "@x"], "b": [-1.5, np.nan, 2]})
    assert (tmp_path / "t.csv").read_text("utf-8-sig") == "'=a,b\n'=1+1,-1.5\n-2,\n'@x,2\n"


@pytest.mark.parametrize(
    "group",
    [
        ["bio1", "bio_1", "BIO01", "wc2.1_10m_bio_1", "bio1_2050", "CHELSA_bio10_01"],
        ["bio10", "CHELSA_bio10_1981-2010_V.2.1", "wc2.1_10m_bioc_MIROC6_ssp126_2041-2060_10"],
        ["Soil type", "soil_type", "SoilType_current"],
        ["tmin_01", "tmin1"],
    ],
)
def test_spellings_of_one_variable(group):
    assert len({variable_key(name) for name in group}) == 1


def test_different_variables_stay_apart():
    names = ["bio1", "bio10", "bio12", "bio1_sd", "biome", "biomass_1", "current_1", "future_1"]
    assert len({variable_key(name) for name in names}) == len(names)


def everything(layers, progress=None):
    stack = stack_of(open_bands(layers), progress or Progress())
    return stack.at_cells(np.arange(stack.grid.width * stack.grid.height)).T.squeeze()


def test_bands_are_named_by_description_or_file(tmp_path):
    one = write_raster(tmp_path / "rain.tif", [[1]], ["Band1"])
    two = write_raster(tmp_path / "soil.tif", [[[1]], [[2]]], ["clay", ""])
    assert [band.name for band in open_bands([one, two])] == ["rain", "clay", "soil_2"]


def test_scale_nodata_and_south_up_rows(tmp_path):
    south_up = {"transform": Affine(1, 0, 0, 0, 1, 8), "dtype": "int16", "nodata": -1}
    path = write_raster(tmp_path / "a.tif", [[10, 20], [-1, 40]], **south_up)
    with rasterio.open(path, "r+") as dataset:
        dataset.scales, dataset.offsets = [0.5], [100]
    assert_array_equal(everything(path), [np.nan, 120, 105, 110])
    overridden = Layer(str(path), None, (NodataRange(1, 15, 25),), (1,))
    assert_array_equal(everything(overridden), [99.5, 120, 105, np.nan])


def test_longitudes_from_0_to_360(tmp_path):
    stack = stack_of(
        open_bands(write_raster(tmp_path / "a.tif", [[1, 2, 3, 4]], north=45, size=90))
    )
    found = stack.at(Points(np.array([-10.0, 10, 350, 700]), np.zeros(4), "EPSG:4326"))
    assert_array_equal(found.ravel(), [4, 1, 4, np.nan])


def test_a_finer_layer_is_averaged_onto_the_common_grid(tmp_path):
    coarse = write_raster(tmp_path / "a.tif", [[[1, 2]], [[3, 4]]])
    fine = write_raster(tmp_path / "b.tif", [[1, 3, 5, np.nan], [1, 3, 7, 9]], size=0.5)
    progress, messages = listener()
    assert_allclose(everything([fine, coarse], progress), [[2, 7], [1, 2], [3, 4]])
    assert messages == ["Resampled to the grid of a.tif: b (average)."]
