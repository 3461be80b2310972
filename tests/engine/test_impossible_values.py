"""Undeclared codes, impossible climates and odd layouts are cleared, refused or read rightly."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.shutil
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import netcdf_file
from support import listener, read_raster, rewrite_raster, write_raster

import sdm_engine as sdm
from sdm_engine.data.geodesy import Points
from sdm_engine.prepare.training import training_stack
from sdm_engine.raster.stack import open_bands, stack_of
from sdm_engine.raster.time_axis import date_of

QUIET = sdm.Progress().quiet()
ROWS, COLUMNS = np.mgrid[:60, :80]
NOISE = np.random.default_rng(0).normal(size=(3, 60, 80))
HEAT = (5 + ROWS / 4 + NOISE[0] / 2).astype("float32")
RAIN = np.round(300 + 20 * COLUMNS + 30 * NOISE[1]).astype("float32")
HEIGHT = np.round(np.abs(NOISE[2]) * 700).astype("float32")
SEA = ROWS + COLUMNS < 30
RECORDS = pd.DataFrame({"lon": np.linspace(3.05, 5.05, 21), "lat": np.linspace(5.05, 7.05, 21)})


def whole(stack):
    cells = np.arange(stack.grid.width * stack.grid.height)
    return stack.at_cells(cells).T.reshape(-1, stack.grid.height, stack.grid.width)


def cleared(path):
    return whole(training_stack(open_bands(path), "", QUIET)[0])


def layers(folder, bands, names=("bio1", "bio12", "height"), file="now.tif", **profile):
    return write_raster(folder / file, bands, names, size=0.1, **profile)


@pytest.mark.parametrize("code", [65535, -32767, 9999, -99, -9999, -999.9, -3000, 31000, 1e20])
@pytest.mark.parametrize("chosen", [(0, 1, 2), (0,), (1,)], ids=["all", "bio1", "bio12"])
def test_an_undeclared_code_is_nodata(tmp_path, code, chosen):
    bands = np.array([HEAT, RAIN, HEIGHT])
    coded = np.isin(np.arange(3), chosen)[:, None, None] & SEA
    found = cleared(layers(tmp_path, np.where(coded, code, bands)))
    assert_array_equal(np.isnan(found).any(axis=0), SEA)
    assert_array_equal(found[:, ~SEA], bands[:, ~SEA])


def test_several_codes_and_rare_ones_are_nodata(tmp_path):
    heat = np.where(SEA, -9999, HEAT)
    heat[30:35, 40:], heat[1, 70], heat[58, 3] = 9999, -999, 32767
    found = cleared(layers(tmp_path, [heat], ["bio1"]))[0]
    assert_array_equal(found, np.where(heat == HEAT, HEAT, np.nan))


def test_a_code_in_packed_whole_numbers_is_nodata(tmp_path):
    packed = np.where(SEA, 65535, np.round((HEAT + 273.15) * 10))
    path = layers(tmp_path, [packed], ["bio1"], dtype="uint16", nodata=None)
    with rasterio.open(path, "r+") as dataset:
        dataset.scales, dataset.offsets = [0.1], [-273.15]
    assert_allclose(cleared(path)[0], np.where(SEA, np.nan, HEAT), atol=0.06)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("bio14", np.maximum(RAIN - 900, 0)),
        ("bio6", np.round(HEAT * 10 - 200)),
        ("distance", np.minimum(RAIN * 8, 9999)),
        ("lakes", np.where(SEA, 100, np.abs(NOISE[0]))),
        ("height", np.where(SEA, 0, HEIGHT / 10 + 3000)),
        ("people", np.round(np.exp(3 * NOISE[0]))),
        ("shade", np.minimum(np.round(200 + 30 * NOISE[0]), 255)),
        ("mask", np.where(SEA, 255, 0)),
    ],
)
def test_real_zeros_caps_and_tails_are_kept(tmp_path, name, values):
    path = layers(tmp_path, [values, RAIN], [name, "bio12"])
    assert_array_equal(cleared(path), read_raster(path, None))


@pytest.mark.parametrize("code", [-999, -99, 9999, -5555])
def test_a_code_in_a_column_costs_its_rows(code):
    table = pd.DataFrame({"heat": HEAT[::3, ::8].ravel(), "rain": RAIN[::3, ::8].ravel()})
    table["pa"], bad = (table["heat"] > 12).astype(int), table.index % 17 == 0
    table.loc[bad, "heat"] = code
    model = sdm.fit(table, None, "bioclim", predictor_fields=["heat", "rain"], response_field="pa")
    assert_array_equal(model.sample.ids, table.index[~bad] + 1)


def test_a_code_in_one_band_of_a_finer_future_does_not_bleed(tmp_path):
    model = sdm.fit(RECORDS, layers(tmp_path, [HEAT, RAIN, HEIGHT]), "bioclim")
    maps = []
    for code in (np.nan, -99):
        finer = np.kron(np.where(SEA, code, HEAT + 1), np.ones((3, 3)))[1:, 1:]
        heat = write_raster(tmp_path / "bio1.tif", finer, size=0.1 / 3)
        rest = layers(tmp_path, [RAIN, HEIGHT], ["bio12", "height"], "rest.tif")
        sdm.project(model, [heat, rest], tmp_path / "map.tif")
        maps.append(read_raster(tmp_path / "map.tif"))
    assert_array_equal(*maps)


@pytest.mark.parametrize(
    ("bands", "message"),
    [
        ({"bio12": HEAT, "bio13": HEAT + 30}, "'bio13' in now.tif is above 'bio12'"),
        ({"bio5": HEAT - 9, "bio6": HEAT + 9}, "'bio6' in now.tif is above 'bio5'"),
        ({"bio_1": HEAT * 10 + 90, "bio_10": HEAT * 10}, "'bio_1' in now.tif is above 'bio_10'"),
        ({"tmin_07": HEAT + 8, "tmax_07": HEAT}, "'tmin_07' in now.tif is above 'tmax_07'"),
        ({"bio16": RAIN / 9, "bio17": RAIN / 3}, "'bio17' in now.tif is above 'bio16'"),
        ({"bio1": HEAT, "bio12": -RAIN}, "'bio12' in now.tif is mostly negative"),
        ({"bio1": HEAT, "bio12": RAIN * np.nan}, "now.tif is empty: every cell of 'bio12'"),
        ({"bio1": HEAT, "bio12": RAIN * 0 - 9999}, "now.tif is empty: every cell of 'bio12'"),
    ],
)
def test_impossible_layers_are_refused_by_name(tmp_path, bands, message):
    with pytest.raises(sdm.InputError, match=message):
        sdm.fit(RECORDS, layers(tmp_path, list(bands.values()), list(bands)), "bioclim")


def test_impossible_columns_are_refused_by_name():
    table = pd.DataFrame({"bio12": RAIN[0] / 5, "bio13": RAIN[0], "pa": COLUMNS[0] % 2})
    with pytest.raises(sdm.InputError, match=r"'bio13' .* is above 'bio12'"):
        sdm.fit(table, None, "glm", predictor_fields=["bio12", "bio13"], response_field="pa")


@pytest.mark.parametrize(
    "bands",
    [
        {"bio12": NOISE[0] - 1, "bio13": NOISE[1] + 1},
        {"bio1": HEAT * 10, "bio5": HEAT + 9},
        {"wet": np.log(RAIN), "bio13": RAIN / 5},
        {"bio1": np.where((ROWS == 1) & (COLUMNS < 5), HEAT, np.nan)},
    ],
    ids=["standard scores", "mixed units", "renamed", "a small island"],
)
def test_harmless_layers_pass(tmp_path, bands):
    path = layers(tmp_path, list(bands.values()), list(bands))
    assert_array_equal(cleared(path), read_raster(path, None))


@pytest.mark.parametrize("word", ["-nan(ind)", "nan", "NA", "-1.#IND", "1.#QNAN", "*"])
@pytest.mark.parametrize("declared", ["", "NODATA_value -9999\n", "NODATA_value {}\n"])
def test_a_word_in_an_ascii_grid_is_nodata(tmp_path, word, declared):
    header = "ncols 3\nnrows 2\nxllcorner 0\nyllcorner 0\ncellsize 1\n" + declared.format(word)
    (tmp_path / "a.asc").write_text(f"{header}{word} 0 2\n3 {word} 5e1\n", newline="\r\n")
    (tmp_path / "a.prj").write_text(rasterio.CRS.from_epsg(32633).to_wkt())
    stack = stack_of(open_bands(tmp_path / "a.asc"))
    assert_array_equal(whole(stack)[0], [[np.nan, 0, 2], [3, np.nan, 50]])
    assert "33N" in stack.grid.crs and stack.bands[0].layer.path == str(tmp_path / "a.asc")


@pytest.mark.parametrize("order", [("lon", "lat"), ("lat", "lon"), ("time", "lon", "lat")])
@pytest.mark.parametrize("version", [3, 4])
@pytest.mark.parametrize(
    ("lon", "lat"),
    [(range(10, 15), range(10, 15)), (range(100, 106), range(14, 10, -1))],
    ids=["alike", "falling"],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_netcdf_axes_are_read_in_either_order(tmp_path, order, version, lon, lat):
    path, axes = tmp_path / "a.nc", {"time": [0, 400], "lon": lon, "lat": lat}
    units = {"time": "days since 2000-01-01", "lon": "degrees_east", "lat": "degrees_north"}
    with netcdf_file(path, "w") as file:
        for name in order:
            file.createDimension(name, len(axes[name]))
            axis = file.createVariable(name, "d", (name,))
            axis[:], axis.units = axes[name], units[name]
        mesh = dict(zip(order, np.meshgrid(*map(axes.get, order), indexing="ij"), strict=True))
        file.createVariable("heat", "f", order)[:] = 100 * mesh["lon"] + mesh["lat"]
    if version == 4:
        gdal = pytest.importorskip("osgeo.gdal")
        gdal.UseExceptions()
        path, classic = tmp_path / "b.nc", path
        gdal.MultiDimTranslate(str(path), str(classic), creationOptions=["FORMAT=NC4"])
    stack = stack_of(open_bands(path))
    assert_array_equal(whole(stack)[-1], np.add.outer(sorted(lat)[::-1], 100 * np.array(lon)))
    place = Points(np.array([lon[1] + 0.2]), np.array([lat[3] - 0.2]), "EPSG:4326")
    assert stack.at(place)[0, 0] == 100 * lon[1] + lat[3]


def test_a_time_axis_from_the_year_1_follows_its_calendar():
    def dated(calendar):
        tags = {"time#units": "hours since 1-1-1 00:00:0.0", "time#calendar": calendar}
        return date_of(tags, {"NETCDF_DIM_time": "17067072"})

    # The NCEP reanalysis begins at this hour.
    assert dated("") == dated("standard") == (1948, 1, 1)
    assert date(*dated("proleptic_gregorian")) == date.fromordinal(1 + 17067072 // 24)


def test_an_unreadable_netcdf_path_with_accents_gets_advice(tmp_path):
    (tmp_path / "Łódź.nc").write_bytes(b"CDF")
    with pytest.raises(sdm.InputError, match="plain letters"):
        open_bands(tmp_path / "Łódź.nc")


def test_a_tie_between_grids_goes_to_the_coarser_in_any_order(tmp_path):
    fine, coarse = layers(tmp_path, HEAT, ["a"]), write_raster(tmp_path / "b.tif", RAIN, size=0.2)
    for order in ([fine, coarse], [coarse, fine]):
        assert stack_of(open_bands(order)).grid.cell_width == 0.2


COVER = (COLUMNS // 7 % 3 + 1).astype("uint8")
CATEGORIES = "<CategoryNames>{}</CategoryNames>".format(
    "".join(f"<Category>{name}</Category>" for name in ("", "wood", "heath", "bog"))
)


def attribute_table(kind, cells):
    fields = "".join(
        f'<FieldDefn index="{i}"><Name>f{i}</Name><Type>{code}</Type><Usage>0</Usage></FieldDefn>'
        for i, code in enumerate((0, kind))
    )
    rows = "".join(f'<Row index="{i}"><F>{i + 1}</F><F>{c}</F></Row>' for i, c in enumerate(cells))
    return f"<GDALRasterAttributeTable>{fields}{rows}</GDALRasterAttributeTable>"


@pytest.mark.parametrize(
    ("sidecar", "suffix", "classes"),
    [
        (CATEGORIES, ".tif", True),
        (CATEGORIES, ".vrt", True),
        (attribute_table(2, ["wood", "forêt", "bog"]), ".tif", True),
        (attribute_table(2, ["wood", "heath", "bog"]), ".img", True),
        (attribute_table(2, ["wood", "heath", "bog"]), ".grd", True),
        ('<Metadata><MDI key="flag_meanings">wood heath bog</MDI></Metadata>', ".tif", True),
        (attribute_table(0, [1600, 1600, 1600]), ".tif", False),
        ("", ".tif", False),
    ],
    ids=["names", "vrt", "table", "erdas", "r", "flags", "counts", "plain"],
)
def test_a_raster_with_class_names_is_fitted_as_classes(tmp_path, sidecar, suffix, classes):
    cover = layers(tmp_path, COVER, ["cover"], "cover.tif", dtype="uint8", nodata=255)
    text = f'<PAMDataset><PAMRasterBand band="1">{sidecar}</PAMRasterBand></PAMDataset>'
    (tmp_path / "cover.tif.aux.xml").write_text(text, encoding="utf-8")
    if driver := {".vrt": "VRT", ".img": "HFA", ".grd": "RRASTER"}.get(suffix):
        rasterio.shutil.copy(cover, cover.with_suffix(suffix), driver=driver)
    model = sdm.fit(RECORDS, [layers(tmp_path, HEAT, ["bio1"]), cover.with_suffix(suffix)], "glm")
    assert list(model.sample.categorical) == [False, classes]


def test_cells_of_an_unseen_class_are_counted(tmp_path):
    now = layers(tmp_path, [HEAT, COVER], ["bio1", "cover"])
    model, (progress, messages) = sdm.fit(RECORDS, now, "glm", categorical="cover"), listener()
    later = rewrite_raster(now, tmp_path / "later.tif", lambda v: [v[0], np.where(SEA, 7, v[1])])
    sdm.project(model, later, tmp_path / "map.tif", progress=progress)
    assert any(text.startswith(f"{SEA.sum()} cells hold a class of 'cover'") for text in messages)


def test_a_daily_rate_of_rain_is_not_taken_for_a_month(tmp_path):
    months = range(1, 13)
    names = [f"{word}_{month:02}" for word in ("tmin", "tmax", "prcp") for month in months]
    path = layers(tmp_path, [HEAT] * 12 + [HEAT + 9] * 12 + [RAIN / 360] * 12, names)
    with pytest.raises(sdm.InputError, match="set the units of precipitation"):
        sdm.climate_variables(path, tmp_path / "bio.tif")
    sdm.climate_variables(path, tmp_path / "bio.tif", precipitation_units="mm/day")
    assert_allclose(read_raster(tmp_path / "bio.tif", 12), RAIN / 360 * 365, rtol=1e-5)
