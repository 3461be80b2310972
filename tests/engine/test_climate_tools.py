"""Climate variables, multi-year summaries, aligning, downscaling and extraction."""

import numpy as np
import pandas as pd
import pytest
import shapely
from numpy.testing import assert_allclose, assert_array_equal
from support import listener, read_raster, values_at, write_raster

import sdm_engine as sdm
from sdm_engine import InputError
from sdm_engine.base import names
from sdm_engine.climate.bioclim import bioclim
from sdm_engine.climate.periods import period_of
from sdm_engine.climate.year import MONTH_DAYS
from sdm_engine.data.geodesy import Points
from sdm_engine.data.tables import Shapes, Table
from sdm_engine.raster.band import bands_of
from sdm_engine.tools.align_layers import align_layers
from sdm_engine.tools.climate_variables import climate_variables
from sdm_engine.tools.downscale import downscale
from sdm_engine.tools.extract_values import extract_values
from sdm_engine.tools.summarise_years import summarise_years

NAN = np.nan
MONTHS = np.arange(1, 13)
TMIN = np.array([-4, -3, 0, 4, 8, 12, 14, 13, 10, 5, 1, -2]) + 0.5
RAIN = 10.0 * MONTHS
EVERYTHING = {"zhang": True, "water": True, "degree_days": "-2.5, 0", "seasons": "12-2, 5-9"}


def named(path):
    return {b.name: v for b, v in zip(bands_of(path), read_raster(path, None), strict=True)}


def monthly(folder, **variables):
    """A file for each variable, with a cell of land and one of sea, on the equator."""
    return [
        write_raster(
            folder / f"{word}.tif",
            np.broadcast_to(months, 12)[:, None, None] * [1, NAN],
            [f"{word}_{month}" for month in MONTHS],
            north=0.5,
        )
        for word, months in variables.items()
    ]


def variables(folder, layers, **settings):
    climate_variables(layers, folder / "out.tif", **settings)
    assert np.isnan(read_raster(folder / "out.tif", None)[:, 0, 1]).all()
    return {name: values[0, 0] for name, values in named(folder / "out.tif").items()}


def test_the_19_equal_dismo(shared):
    table = pd.read_csv(shared / "reference" / "biovars.csv")
    months = (table.filter(regex=f"^{word}").to_numpy().T for word in ("tmin", "tmax", "prec"))
    assert_allclose(bioclim(*months), table.filter(regex="^bio").to_numpy().T, rtol=0, atol=1e-6)


def test_variables_worked_by_hand(tmp_path):
    layers = monthly(tmp_path, tasmin=TMIN, tasmax=TMIN + 10, pr=RAIN)
    found = variables(tmp_path, layers, **EVERYTHING)
    mean = TMIN.mean() + 5
    expected = [mean, 10, 1000 / 28, 100 * TMIN.std(ddof=1), 24.5, -3.5, 28, 41 / 6, 19 / 6, 18.5]
    expected += [2.5, 780, 120, 10, 100 * RAIN.std(ddof=1) / 66, 330, 60, 210, 150]
    assert_allclose([found[f"bio{number}"] for number in range(1, 20)], expected, rtol=1e-6)
    others = {"mat": mean, "mwmt": 19.5, "mcmt": 1.5, "td": 18, "map": 780, "msp": 350}
    others |= {"tmean_djf": 2.5, "prcp_djf": 150, "prcp_mjjas": 350}
    assert {name: found[name] for name in others} == pytest.approx(others)
    assert found["dd0"] == pytest.approx((TMIN + 5) @ MONTH_DAYS, rel=2e-3)
    assert found["dd_minus2p5"] - found["dd0"] == pytest.approx(2.5 * 365)
    assert len({names.variable_key(name) for name in found}) == len(found) == 35


@pytest.mark.parametrize("rain", [0, 20, 500])
def test_evapotranspiration_on_the_equator(tmp_path, rain):
    layers = monthly(tmp_path, tmin=20, tmax=29, prcp=rain)
    found = variables(tmp_path, layers, bioclim=False, water=True)
    # Allen et al. (1998) tabulate a mean of 36.0 MJ a square metre and day there.
    pet = 0.0023 * 0.408 * 36.0 * (24.5 + 17.8) * 3 * 365
    assert found["pet"] == pytest.approx(pet, rel=0.005)
    assert found["aet"] == pytest.approx(min(12 * rain, pet), rel=0.005, abs=0.01)
    assert found["moisture_index"] == pytest.approx(12 * rain / pet, rel=0.005)


@pytest.mark.parametrize(
    ("heat", "rain", "settings", "refusal"),
    [
        (lambda t: t + 273.15, RAIN, {}, None),
        (lambda t: t * 10, RAIN, {"temperature_units": "celsius x 10"}, "cannot be"),
        (lambda t: t * 1.8 + 32, RAIN, {"temperature_units": "fahrenheit"}, "cannot be"),
        (lambda t: t, RAIN / MONTH_DAYS / 86400, {"precipitation_units": "kg/m2/s"}, "a rate"),
    ],
)
def test_other_units_are_converted_or_refused(tmp_path, heat, rain, settings, refusal):
    expected = variables(tmp_path, monthly(tmp_path, tmin=TMIN, tmax=TMIN + 10, prcp=RAIN))
    layers = monthly(tmp_path, tmin=heat(TMIN), tmax=heat(TMIN + 10), prcp=rain)
    if refusal:
        with pytest.raises(InputError, match=refusal):
            variables(tmp_path, layers)
    assert variables(tmp_path, layers, **settings) == pytest.approx(expected, rel=1e-4)


def test_only_the_months_that_are_needed_must_be_right(tmp_path):
    layers = monthly(tmp_path, tavg=TMIN, prec=RAIN)
    assert variables(tmp_path, layers, bioclim=False, zhang=True)["mwmt"] == 14.5
    assert list(variables(tmp_path, layers[:1], bioclim=False, degree_days="10")) == ["dd10"]
    with pytest.raises(InputError, match="No layer holds tmin for month 1"):
        variables(tmp_path, layers)
    with pytest.raises(InputError, match="Several layers hold tmean"):
        variables(tmp_path, layers * 2, bioclim=False, zhang=True)
    with pytest.raises(InputError, match="minimum temperature is above"):
        variables(tmp_path, monthly(tmp_path, tmin=TMIN + 10, tmax=TMIN, prcp=RAIN))
    for wrong in ({"seasons": "summer"}, {"degree_days": "five"}, {"bioclim": False}):
        with pytest.raises(InputError, match=r"is not a|No climate variable"):
            variables(tmp_path, layers, **wrong)


def test_packed_kelvin_gives_the_same_variables_and_models(data, tmp_path):
    plain = [data / "neotropics" / f"ecuador_{name}.tif" for name in ("tmin", "tmax", "prcp")]
    first, second = tmp_path / "plain.tif", tmp_path / "packed.tif"
    climate_variables(plain, first, **EVERYTHING)
    climate_variables([plain[0], data / "awkward" / "packed_0_to_360.nc"], second, **EVERYTHING)
    one, other = named(first), named(second)
    for name in ("bio1", "bio5", "bio12", "bio15", "pet", "aet", "dd5"):
        assert_allclose(other[name], one[name], rtol=2e-3, atol=0.01)
    records = pd.DataFrame({"lon": np.linspace(-79, -78, 20), "lat": np.linspace(-3, 0, 20)})
    sdm.project(sdm.fit(records, first, "bioclim"), second, tmp_path / "map.tif")
    assert np.nanmax(read_raster(tmp_path / "map.tif")) > 0


@pytest.mark.parametrize(
    ("file", "band", "expected"),
    [
        ("modis_umd_2014-2022", "2015", ("modis_umd", 2015, 2015, None)),
        ("cover", "y2015", ("cover", 2015, 2015, None)),
        ("ndvi_2015", "greenness", ("greenness", 2015, 2015, None)),
        ("CHELSA_pr_03_2005_V.2.1", "", ("prcp_03", 2005, 2005, 3)),
        ("wc2.1_2.5m_tmin_1961-12", "", ("tmin_12", 1961, 1961, 12)),
        ("tmax", "X2005.02.16", ("tmax_02", 2005, 2005, 2)),
        ("a", "bio1_1981-2010", ("bio1", 1981, 2010, None)),
        ("forest_2000m", "", None),
    ],
)
def test_dates_in_names(tmp_path, file, band, expected):
    assert period_of(bands_of(write_raster(tmp_path / f"{file}.tif", [[1]], [band]))[0]) == expected


def test_means_and_variability_over_years_and_seasons(tmp_path):
    values = np.random.default_rng(0).uniform(10, 60, (2, 4, 12, 1, 2))
    values[0, 2, :, 0, 1] = NAN
    dates = [f"{year}_{month:02}" for year in range(2001, 2005) for month in MONTHS]
    labels = [f"{word}_{date}" for word in ("pr", "tas") for date in dates]
    series, out = (
        write_raster(tmp_path / "a.tif", values.reshape(96, 1, 2), labels),
        tmp_path / "b.tif",
    )
    summarise_years(series, out, statistics="mean, sd, cv, min, max", first_year=2002)
    found, march = named(out), values[0, 1:, 2]
    mean, spread = march.mean(axis=0), march.std(axis=0, ddof=1)
    expected = [mean, spread, 100 * spread / mean, march.min(axis=0), march.max(axis=0)]
    ends = ("", "_sd", "_cv", "_min", "_max")
    assert_allclose([found[f"prcp_03{end}"] for end in ends], expected, rtol=1e-5)
    assert "mat" in climate_variables(out, tmp_path / "c.tif", bioclim=False, zhang=True)

    summarise_years(series, out, seasons="12-2, 1-12")
    found, winters = named(out), values[:, :-1, 11] + values[:, 1:, 0] + values[:, 1:, 1]
    assert_allclose(found["prcp_djf"], winters[0].mean(axis=0), rtol=1e-5)
    assert_allclose(found["tmean_djf_sd"], winters[1].std(axis=0, ddof=1) / 3, rtol=1e-5)
    assert_allclose(found["prcp_annual"], values[0].sum(axis=1).mean(axis=0), rtol=1e-5)
    with pytest.raises(InputError, match="too few"):
        summarise_years(series, out, first_year=2004)
    with pytest.raises(InputError, match="not of one year"):
        summarise_years(out, tmp_path / "c.tif")


def test_aligning_gives_one_mask_and_counts_the_losses(tmp_path):
    template = write_raster(tmp_path / "t.tif", [[0, 0, 0, 0, NAN]])
    heat = write_raster(tmp_path / "heat.tif", [[1, 2, NAN, 4, 5]])
    soil = write_raster(tmp_path / "soil.tif", [[1, 9] * 5, [9, 9] * 5], size=0.5)
    mask = write_raster(tmp_path / "m.tif", [[1, 0, 1, 1, 1]])
    (progress, messages), out = listener(), tmp_path / "out.tif"
    settings = {"template": template, "mask": mask, "categorical": "soil", "progress": progress}
    assert align_layers([soil, heat], out, **settings) == 2
    assert_array_equal(named(out)["soil"], [[9, NAN, NAN, 9, NAN]])
    assert_array_equal(named(out)["heat"], [[1, NAN, NAN, 4, NAN]])
    assert "soil (mode)" in messages[0] and messages[-1].endswith("heat 1.")
    with pytest.raises(InputError, match="No cell has data"):
        align_layers(heat, tmp_path / "no.tif", mask=write_raster(mask, [[0]]))
    assert not (tmp_path / "no.tif").exists()


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857"])
@pytest.mark.parametrize("west", [-20, 340])
def test_polygons_crop_and_mask(tmp_path, crs, west):
    values = np.arange(100).reshape(10, 10)
    path, out = write_raster(tmp_path / "a.tif", values, west=west), tmp_path / "out.tif"
    corners = Points(np.array([-18, -14.8, -18]), np.array([8, 8, 4.8]), "EPSG:4326").to(crs)
    shape = shapely.to_wkb([shapely.Polygon(zip(corners.x, corners.y, strict=True))])
    area = Table("area", pd.DataFrame(index=[1]), shapes=Shapes(shape, crs))
    align_layers(path, out, polygons=area)
    found = read_raster(out)
    assert found[~np.isnan(found)].tolist() == [22, 23, 24, 32, 33, 42] and found.size <= 25
    assert values_at(out, west + 2.5, 7.5) == 22
    with pytest.raises(InputError, match="outside the layers"):
        align_layers(write_raster(path, values, west=100), out, polygons=area)


def downscaled(folder, fine, before, after, labels=("bio1", "bio12"), **settings):
    coarse = [name.replace("bio", "BIO_") for name in labels]
    downscale(
        write_raster(folder / "fine.tif", fine, labels, size=0.25),
        write_raster(folder / "before.tif", before, coarse),
        write_raster(folder / "after.tif", after[::-1], coarse[::-1]),
        folder / "out.tif",
        **settings,
    )
    assert tuple(named(folder / "out.tif")) == labels
    return read_raster(folder / "out.tif", None)


def test_downscaling_keeps_the_detail_and_reaches_the_coast(tmp_path):
    fine = np.random.default_rng(0).uniform(5, 25, (2, 16, 16))
    fine[:, 0, 0], fine[1, 5, 5] = NAN, 0
    before, after = np.ones((2, 2, 4, 4)) * np.reshape([280.15, 99, 283.15, 149], (2, 2, 1, 1))
    before[:, :, 2:], after[:, 3] = NAN, NAN
    assert_allclose(downscaled(tmp_path, fine, before, after), [fine[0] + 3, fine[1] * 1.5], 1e-5)
    with pytest.raises(InputError, match="units of temperature"):
        downscaled(tmp_path, fine * 10, before, after)
    tenths = downscaled(
        tmp_path, fine * 10, before, after, baseline_temperature_units="celsius x 10"
    )
    assert_allclose(tenths[0], fine[0] * 10 + 30, 1e-5)
    progress, messages = listener()
    found = downscaled(tmp_path, fine, before, after, reach_cells=1, progress=progress)
    assert np.isnan(found[:, :, 12:]).all() and messages[-1].startswith("64 of")


@pytest.mark.parametrize("offset", [0, 1])
def test_ratios_are_safe_at_zero(tmp_path, offset):
    for old, new, expected in ((0, 0, 10), (0, 80, 50), (9, 0, offset)):
        sides = np.full((1, 4, 4), 10), np.full((1, 1, 1), old), np.full((1, 1, 1), new)
        assert_allclose(downscaled(tmp_path, *sides, ("bio14",), ratio_offset=offset), expected)


def test_the_change_is_interpolated_and_unknown_variables_must_be_declared(tmp_path):
    sides = np.zeros((1, 4, 12)), np.zeros((1, 1, 3)), np.array([[[0.5, 1.5, 2.5]]])
    with pytest.raises(InputError, match="not known how wind"):
        downscaled(tmp_path, *sides, ("wind",))
    found = downscaled(tmp_path, *sides, ("wind",), differences="wind")
    assert_allclose(found[0, 0, 2:10], (np.arange(2, 10) + 0.5) / 4)


def test_no_extracted_column_replaces_another(tmp_path):
    layers = write_raster(tmp_path / "a.tif", [[[10]], [[20]]], ["soil", "soil_2"])
    extract_values(pd.DataFrame({"lon": [0.7], "lat": 9.2, "soil": 5}), layers, tmp_path / "v.csv")
    assert pd.read_csv(tmp_path / "v.csv").iloc[0, 2:].tolist() == [5, 10, 20]


def test_values_in_each_rows_own_year_or_period(tmp_path):
    layers = [
        write_raster(tmp_path / "cover.tif", [[[1]], [[7]], [[7]]], ["2001", "2002", "2003"]),
        write_raster(tmp_path / "a.tif", [[[10]], [[20]]], ["bio1_1991-2001", "bio1_2002-2010"]),
        write_raster(tmp_path / "height.tif", [[3, 4], [5, 6]], size=0.5),
    ]
    when = ["2001-06-01", "2003", "2001-2003", "2009", "", "2002"]
    rows = pd.DataFrame({"lon": [0.7] * 5 + [50], "lat": 9.2, "when": when})
    (progress, messages), out = listener(), tmp_path / "out.csv"
    found = extract_values(rows, layers, out, date_field="when", progress=progress)
    assert_array_equal(found["cover"], [1, 7, 5, NAN, NAN, NAN])
    assert_array_equal(found["bio1"], [10, 20, NAN, 20, NAN, NAN])
    assert_array_equal(pd.read_csv(out)["height"], [6] * 5 + [NAN])
    assert "cover for 2 of the rows: no year" in messages[0]
    found = extract_values(rows, layers, date_field="when", years="nearest", categorical="cover")
    assert_array_equal(found["cover"], [1, 7, 7, 7, NAN, NAN])
    assert len(extract_values(rows, layers)) == 6
    with pytest.raises(InputError, match="has a year"):
        extract_values(rows, layers, years="own")
    with pytest.raises(InputError, match="swapped"):
        extract_values(rows.rename(columns={"lon": "lat", "lat": "lon"}), layers)


def test_land_cover_of_each_records_year(data):
    cover = data / "landcover_georgia" / "modis_umd_2014-2022.tif"
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"lon": rng.uniform(-84, -83, 45), "lat": rng.uniform(32, 33, 45)})
    rows["year"] = np.arange(45) % 9 + 2014
    found = extract_values(rows, [cover, cover.with_name("elevation_1km.tif")], years="own")
    at = Points(rows.lon.to_numpy(), rows.lat.to_numpy(), "EPSG:4326").to(
        bands_of(cover)[0].grid.crs
    )
    assert list(found) == ["modis_umd", "elevation"]
    for band in range(9):
        expected = values_at(cover, at.x, at.y, band + 1)
        assert_array_equal(found["modis_umd"][band::9], expected[band::9])
