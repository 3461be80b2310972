import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import (
    as_frame,
    listener,
    model_of,
    read_raster,
    rewrite_raster,
    virtual_sample,
    write_raster,
)

import sdm_engine as sdm
from sdm_engine.raster.stack import Stack
from sdm_engine.scenarios.units import suspected_conversion

NAMES = ["bio1", "bio4", "bio5", "bio6", "bio12", "bio15"]


@pytest.fixture
def mapped(model, tmp_path):
    def project(layers, model=model, **settings):
        sdm.project(model, layers, tmp_path / "map.tif", **settings)
        return read_raster(tmp_path / "map.tif")

    return project


def test_all_products_come_from_the_same_members(example, model, mapped, tmp_path):
    extra = {
        name: tmp_path / f"{name}.tif" for name in ("binary", "uncertainty", "novelty", "members")
    }
    found = mapped(example.futures[-1], **extra)
    land, members = ~np.isnan(found), read_raster(extra["members"], None)
    assert_allclose(found, members.mean(axis=0), atol=1e-6)
    assert_allclose(read_raster(extra["uncertainty"]), members.std(axis=0, ddof=1), atol=1e-6)
    assert_array_equal(
        read_raster(extra["binary"]), np.where(land, found >= model.threshold, np.nan)
    )
    future, trained = read_raster(example.futures[-1], None).T, model.sample.columns
    beyond = ((future < trained.min(axis=1)) | (future > trained.max(axis=1))).any(axis=2).T
    assert beyond.any()
    assert_array_equal(read_raster(extra["novelty"]) < 0, beyond)
    assert_array_equal(
        mapped(example.futures[-1], mask_novel=True), np.where(beyond, np.nan, found)
    )
    mapped(example.futures[-1], clamp=False, members=extra["members"])
    moved = (read_raster(extra["members"], None) != members) & land
    moved = dict(zip([member.label for member in model.members], moved, strict=True))
    assert moved["glm"][beyond].any() and not moved["glm"][~beyond].any()
    # Maxent also clamps products of variables that are each within their range.
    assert moved["maxent"][~beyond].any() and not (moved["bioclim"] | moved["domain"]).any()


def test_raw_scores_stay_available(example, model):
    settings = {"add_members": True, "predictors": example.climate}
    sites = pd.read_csv(example.occurrences)[:50]
    assert (sdm.predict(model, sites, raw_members=True, **settings)["domain"] == 1).all()
    assert (sdm.predict(model, sites, **settings)["domain"] < 1).all()


def test_tiles_and_threads_do_not_change_a_map(example, mapped, monkeypatch):
    whole = mapped(example.climate, threads=1)
    monkeypatch.setattr(Stack, "tile_shape", (7, 144))
    assert_array_equal(mapped(example.climate, threads=3), whole)


def test_a_wide_tiled_raster_maps_as_its_parts_do(example, mapped, tmp_path):
    wide = rewrite_raster(
        example.climate, tmp_path / "w.tif", lambda v: np.tile(v, (1, 5, 5)), tiled=True
    )
    assert_array_equal(mapped(wide), np.tile(mapped(example.climate), (5, 5)))


def test_variables_are_matched_by_name(example, mapped, tmp_path):
    names = ["BIO01", "bio_4", "wc2.1_10m_bio_5", "CHELSA_bio6_2041-2070", "bio12_2050", "Bio15"]
    layers = [
        rewrite_raster(example.climate, tmp_path / f"{name}.tif", lambda v, i=i: v[i], ["layer"])
        for i, name in enumerate(names)
    ]
    progress, messages = listener()
    assert_array_equal(mapped(layers[::-1], progress=progress), mapped(example.climate))
    assert "bio12 = bio12_2050" in messages[0]
    with pytest.raises(sdm.InputError, match=r"no 'bio15' (?!.*static)"):
        mapped(layers[:-1])
    with pytest.raises(sdm.InputError, match=r"more than once|given twice"):
        mapped([example.climate, layers[0]])


def test_static_variables_come_from_the_baseline(example, mapped, tmp_path):
    future, now = example.futures[0], read_raster(example.climate, 6)
    partial = rewrite_raster(future, tmp_path / "p.tif", lambda v: v[:5], NAMES[:5])
    expected = mapped(rewrite_raster(future, tmp_path / "e.tif", lambda v: [*v[:5], now]))
    assert_array_equal(mapped(partial, static="bio15"), expected)
    assert_array_equal(mapped(future, static="bio15", baseline=example.climate), expected)


@pytest.mark.parametrize(
    ("change", "cause", "conversion"),
    [
        (lambda v: v * 10, "factor of about 10", "bio1 * 0.1"),
        (lambda v: v / 10, "factor of about 10", "bio1 * 10"),
        (lambda v: v + 273.15, "kelvin", "bio1 - 273.15"),
        (lambda v: v * 10 + 2731.5, "kelvin", "bio1 * 0.1 - 273.15"),
    ],
)
def test_other_units_are_refused_until_converted(
    example, mapped, tmp_path, change, cause, conversion
):
    layers = rewrite_raster(
        example.futures[-1], tmp_path / "u.tif", lambda v: [change(v[0]), *v[1:]]
    )
    with pytest.raises(sdm.InputError, match=f"'bio1' in u.tif .*{cause}") as caught:
        mapped(layers)
    assert f"'{conversion}'" in str(caught.value) and not (tmp_path / "map.tif").exists()
    assert (
        np.nanmean(np.abs(mapped(layers, conversions=conversion) - mapped(example.futures[-1])))
        < 1e-3
    )
    assert np.isfinite(mapped(layers, check_units=False)).any()


def test_real_changes_are_not_taken_for_units():
    dry_month = np.maximum(np.linspace(-1, 2, 30), 0)
    assert suspected_conversion(dry_month, dry_month / 8) is None
    assert suspected_conversion(dry_month, dry_month * 100).remedy == "* 0.01"
    rng = np.random.default_rng(0)
    winter, rain = rng.normal(-3, 0.6, 200), rng.uniform(900, 2000, 200)
    for before, after in (
        (winter, winter + 2.8),
        (winter, winter - 25),
        (rain, rain + 273),
        (rain, rain / 3),
    ):
        assert suspected_conversion(before, after) is None


def test_a_table_in_other_units_is_refused_at_the_training_sites():
    model = model_of([sdm.algorithm("glm")], virtual_sample())
    frame = as_frame(model.sample)
    with pytest.raises(sdm.InputError, match=r"'rain' .*factor of about 10"):
        sdm.predict(model, frame.assign(rain=frame["rain"] / 10))


def test_a_zero_sea_is_nodata_but_new_land_is_kept(example, mapped, tmp_path):
    future = example.futures[0]
    progress, messages = listener()
    flooded = rewrite_raster(future, tmp_path / "zero.tif", np.nan_to_num)
    assert_array_equal(mapped(flooded, progress=progress), mapped(future))
    assert any("undeclared fill value" in text for text in messages)
    noise = np.random.default_rng(0).normal(1, 0.02, (6, 120, 144))
    shelf = rewrite_raster(
        future,
        tmp_path / "s.tif",
        lambda v: np.where(np.isnan(v), noise * np.nanmean(v, (1, 2), keepdims=True), v),
    )
    assert np.isfinite(mapped(shelf)).all()


def test_true_zeros_on_land_survive_a_zero_sea(mapped, tmp_path):
    rain = np.tile(np.maximum(np.arange(40.0) - 20, 0), (20, 1))
    rain[:, :10] = np.nan
    now = write_raster(tmp_path / "now.tif", [rain, rain**2], ["dry", "wet"], size=0.1)
    model = sdm.fit(pd.DataFrame({"lon": [3.05, 3.55], "lat": 9.5}), now, "bioclim")
    future = rewrite_raster(now, tmp_path / "future.tif", np.nan_to_num)
    assert_array_equal(np.isnan(mapped(future, model)), np.isnan(rain))


def test_an_envelope_finds_nothing_in_a_climate_outside_it(example, mapped, tmp_path):
    model = sdm.fit(example.occurrences, example.climate, "bioclim", species=example.species[0])
    hot = rewrite_raster(example.climate, tmp_path / "hot.tif", lambda v: [v[0] + 30, *v[1:]])
    assert np.nanmax(mapped(hot, model, binary=tmp_path / "b.tif")) == 0
    assert np.nanmax(read_raster(tmp_path / "b.tif")) == 0


def test_an_unseen_class_is_scored_and_flagged():
    members = [sdm.algorithm("maxent"), sdm.algorithm("rf", trees=20)]
    model = model_of(members, virtual_sample(classes=True))
    rows = pd.DataFrame({"heat": 15, "rain": 1000, "noise": 0.5, "soil": [2, 9, np.nan]})
    found = sdm.predict(model, rows, add_novelty=True)
    assert found["novelty"][0] > 0 and found["novelty"][1] == -100
    assert list(np.isfinite(found["suitability"])) == [True, True, False]


def test_a_cancelled_run_keeps_the_earlier_file(example, mapped, tmp_path):
    before, shares = mapped(example.climate), []
    late = sdm.Progress(show=shares.append, cancelled=lambda: 1.0 in shares)
    written = sdm.Progress(cancelled=lambda: any(tmp_path.glob(".sdm*/[0-9]/map.tif")))
    with pytest.raises(sdm.Cancelled):
        mapped(example.futures[0], binary=tmp_path / "b.tif", progress=written)
    assert [path.name for path in tmp_path.iterdir()] == ["map.tif"]
    assert_array_equal(read_raster(tmp_path / "map.tif"), before)
    mapped(example.climate, progress=late)
    assert shares == sorted(shares) and shares[-1] == 1


def test_bad_outputs_are_refused_and_inputs_survive(example, model, tmp_path):
    layers = rewrite_raster(example.climate, tmp_path / "layers.tif")
    before = layers.read_bytes()
    for output, extra, message in [
        (layers, {}, "also an input"),
        (tmp_path / "no" / "map.tif", {}, "Cannot write"),
        (tmp_path, {}, "is a folder"),
        (tmp_path / "map.png", {}, "GeoTIFF"),
        (tmp_path / "map.tif", {"binary": tmp_path / "map.tif"}, "both named"),
    ]:
        with pytest.raises(sdm.OutputError, match=message):
            sdm.project(model, layers, output, **extra)
    assert list(tmp_path.iterdir()) == [layers] and layers.read_bytes() == before


def test_a_damaged_raster_is_named(example, mapped, tmp_path):
    (tmp_path / "cut.tif").write_bytes(example.climate.read_bytes()[:40_000])
    with pytest.raises(sdm.InputError, match=r"cut\.tif"):
        mapped(tmp_path / "cut.tif")
