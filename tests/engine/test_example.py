"""The virtual example: its files agree with its stated truth, and it behaves like real data."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
import rasterio
from scipy.special import expit

from sdm_engine.base.errors import Cancelled, InputError, OutputError
from sdm_engine.base.progress import Progress
from sdm_engine.raster.grid import Tile
from sdm_engine.tools import create_example as tool
from sdm_engine.tools.create_example import Example, create_example
from sdm_engine.virtual.climate import simulations
from sdm_engine.virtual.country import Country
from sdm_engine.virtual.landscape import OVERVIEW, country_grid, mesh_of
from sdm_engine.virtual.noise import spline
from sdm_engine.virtual.species import virtual_species

TINY = Example(columns=20, rows=20, records=30, sites=10, gcms=1)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    options = Example(columns=300, rows=100, species=6, records=2000, sites=2000, gcms=2)
    return create_example(tmp_path_factory.mktemp("example") / "new" / "folder", **asdict(options))


def bands(path):
    with rasterio.open(path) as dataset:
        values = dataset.read(masked=True).astype(float).filled(np.nan)
        return dict(zip(dataset.descriptions, values, strict=True))


def cells(path, table):
    with rasterio.open(path) as dataset:
        rows, columns = rasterio.transform.rowcol(
            dataset.transform, table.longitude, table.latitude
        )
    return np.array(rows), np.array(columns)


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


def test_layout(tmp_path):
    files = create_example(tmp_path, **asdict(TINY))
    futures = [
        f"GCM-A_{ssp}_{period}.tif"
        for ssp in ("ssp126", "ssp585")
        for period in ("2041-2060", "2081-2100")
    ]
    assert set(contents(tmp_path)) - {".sdm-files.json"} == {
        *("current.tif", "elevation.tif", "landcover.tif", "landcover.tif.aux.xml"),
        *("occurrences.csv", "surveys.csv", "species.csv", "truth/current.tif"),
        "hindcast/GCM-A_historical_1981-2010.tif",
        *(f"{folder}/{name}" for folder in ("future", "truth") for name in futures),
    }
    assert [path.name for path in files.futures] == futures
    assert [path.name for path in files.future_truths] == futures
    assert list(bands(files.climate)) == ["bio1", "bio4", "bio5", "bio6", "bio12", "bio15"]
    assert tuple(bands(files.truth)) == files.species
    assert len(pd.read_csv(files.occurrences)) == 3 * 30
    assert len(pd.read_csv(files.surveys)) == 3 * 10 * 5


def test_no_gcms_means_no_futures(tmp_path):
    files = create_example(tmp_path, **asdict(replace(TINY, gcms=0, species=1, records=1, sites=1)))
    assert files.futures == files.hindcasts == files.future_truths == ()
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["truth"]


def test_truth_follows_from_the_files(example):
    niches = pd.read_csv(example.niches, index_col="species")
    landcover = bands(example.landcover)["landcover"]
    climates, truths = (example.climate, *example.futures), (example.truth, *example.future_truths)
    for climate, truth in zip(map(bands, climates), map(bands, truths), strict=True):
        for species, niche in niches.iterrows():
            logit = niche.peak_logit - 0.5 * sum(
                ((values - niche[f"{name}_optimum"]) / niche[f"{name}_breadth"]) ** 2
                for name, values in climate.items()
                if pd.notna(niche[f"{name}_optimum"])
            )
            if pd.notna(niche.landcover):
                logit += niche.outside_landcover_logit * (landcover != niche.landcover)
            np.testing.assert_allclose(truth[species], expit(logit), rtol=1e-7, atol=1e-25)


def test_every_climate_is_consistent_and_shares_one_coast(example):
    sea = np.isnan(bands(example.elevation)["elevation"])
    assert 0.25 < sea.mean() < 0.35
    assert np.array_equal(np.isnan(bands(example.landcover)["landcover"]), sea)
    for climate in map(bands, (example.climate, *example.futures, *example.hindcasts)):
        assert all(np.array_equal(np.isnan(values), sea) for values in climate.values())
        land = {name: values[~sea] for name, values in climate.items()}
        assert np.all((land["bio6"] < land["bio1"]) & (land["bio1"] < land["bio5"]))
        assert np.all((land["bio12"] > 200) & (land["bio12"] % 1 == 0))
        np.testing.assert_allclose(land["bio1"], land["bio1"].round(1), atol=1e-5)


def test_temperature_falls_with_height_and_the_east_is_dry_and_continental(example):
    climate, elevation = bands(example.climate), bands(example.elevation)["elevation"]
    rise, change = np.diff(elevation) / 1000, np.diff(climate["bio1"])
    assert np.nansum(rise * change) / np.nansum(rise**2) == pytest.approx(-5.8, abs=0.3)
    west, east = np.s_[:50, :110], np.s_[:50, 190:]
    assert np.nanmean(climate["bio12"][west]) > 1.3 * np.nanmean(climate["bio12"][east])
    assert np.nanmean(climate["bio4"][west]) + 100 < np.nanmean(climate["bio4"][east])


def test_hindcasts_are_slightly_biased_and_futures_warm_in_order(example):
    def mean(path):
        return np.nanmean(bands(path)["bio1"])

    hindcasts = np.array([mean(path) for path in example.hindcasts])
    bias = np.abs(hindcasts - mean(example.climate))
    assert np.all((bias > 0.02) & (bias < 0.6))
    warming = np.reshape([mean(path) for path in example.futures], (2, 4)) - hindcasts[:, None]
    np.testing.assert_allclose(warming, np.outer([1, 0.75], [1, 1.2, 1.8, 3.8]), rtol=0.15)


def test_surveys_are_calibrated_and_unbiased(example):
    surveys, truth = pd.read_csv(example.surveys), bands(example.truth)
    assert surveys.presence.eq(surveys["count"] > 0).all()
    assert len(surveys[["site", "longitude", "latitude"]].drop_duplicates()) == 2000
    area = np.cos(np.radians(np.linspace(55, 40, 100)))[:, None]
    for species, rows in surveys.groupby("species"):
        chance = truth[species][cells(example.truth, rows)]
        assert np.isfinite(chance).all()
        for chosen in (chance < 0.2, (chance >= 0.2) & (chance < 0.7), chance >= 0.7):
            error = np.sum(rows.presence[chosen] - chance[chosen])
            assert abs(error) < 4 * np.sqrt(np.sum(chance[chosen] * (1 - chance[chosen])))
        overall = np.nansum(truth[species] * area) / np.sum(np.isfinite(truth[species]) * area)
        assert chance.mean() == pytest.approx(overall, abs=0.03)


def test_records_follow_the_truth_but_favour_lowlands_and_repeat(example):
    records, truth = pd.read_csv(example.occurrences), bands(example.truth)
    elevation = bands(example.elevation)["elevation"]
    for species, rows in records.groupby("species"):
        # A record at sea would make this NaN.
        assert truth[species][cells(example.truth, rows)].mean() > 2 * np.nanmean(truth[species])
        assert rows.duplicated(["longitude", "latitude"]).mean() >= 0.15
    montana = truth["Virtualis montana"]
    recorded = elevation[cells(example.truth, records[records.species == "Virtualis montana"])]
    assert recorded.mean() < np.nansum(montana * elevation) / np.nansum(montana) - 40


@pytest.mark.parametrize("seed", range(5))
def test_species_keep_their_character_in_any_country(seed):
    today = Country(seed).at(OVERVIEW)
    species = virtual_species(seed, 20, today)
    assert len({item.name for item in species}) == 20
    assert all(0.05 < np.nanmean(item.probability(today)) < 0.35 for item in species)
    future = today | simulations(seed, 1)[-1].at(OVERVIEW, today)
    before, after = (species[0].probability(layers) > 0.5 for layers in (today, future))
    assert 0.2 < after.sum() / before.sum() < 0.8
    assert today["elevation"][after].mean() > today["elevation"][before].mean() + 100
    assert np.nonzero(after)[0].mean() < np.nonzero(before)[0].mean()
    assert np.nansum(species[1].probability(future)) > np.nansum(species[1].probability(today))


def test_the_spline_reproduces_a_plane():
    nodes = np.add.outer(3 * np.arange(9), np.arange(9)).astype(np.float32)
    rows, columns = np.linspace(1, 6, 17), np.linspace(2, 5.5, 11)
    np.testing.assert_allclose(spline(nodes, rows, columns), 3 * rows[:, None] + columns, rtol=1e-6)


def test_a_fine_grid_is_rough_from_cell_to_cell():
    mesh = mesh_of(country_grid(12_000, 12_000), Tile(4000, 5000, 64, 64))
    assert np.abs(np.diff(Country(0).at(mesh)["elevation"], 2)).mean() > 2


def test_threads_change_nothing_and_the_seed_does(tmp_path):
    options = replace(TINY, columns=600, threads=1)
    create_example(tmp_path / "one", **asdict(options))
    create_example(tmp_path / "three", **asdict(replace(options, threads=3)))
    create_example(tmp_path / "other", **asdict(replace(options, seed=1)))
    one, three, other = (contents(tmp_path / name) for name in ("one", "three", "other"))
    assert one == three
    assert [name for name in one if one[name] == other[name]] == ["landcover.tif.aux.xml"]


def test_tiles_and_passes_change_nothing(tmp_path, monkeypatch):
    options = replace(TINY, columns=300, rows=40)
    first = create_example(tmp_path / "first", **asdict(options))
    monkeypatch.setattr(tool, "_TILE_SHAPE", (16, 512))
    monkeypatch.setattr(tool, "_BANDS_PER_PASS", 20)
    second = create_example(tmp_path / "second", **asdict(options))
    for path in first.folder.rglob("*.tif"):
        np.testing.assert_equal(bands(path), bands(second.folder / path.relative_to(first.folder)))
    assert first.occurrences.read_text() == second.occurrences.read_text()
    assert first.surveys.read_text() == second.surveys.read_text()


@pytest.mark.parametrize("share", [0.5, 0.96])
def test_cancelling_leaves_nothing(tmp_path, share):
    shown = [0]
    progress = Progress(show=shown.append, cancelled=lambda: shown[-1] > share)
    with pytest.raises(Cancelled):
        create_example(tmp_path / "new" / "folder", progress=progress, **asdict(TINY))
    assert not list(tmp_path.iterdir())


def test_other_files_are_kept_and_stale_climates_are_removed(tmp_path):
    first = create_example(tmp_path, **asdict(replace(TINY, gcms=2)))
    (tmp_path / "notes.txt").write_text("mine")
    second = create_example(tmp_path, **asdict(TINY))
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert [path for path in first.futures if path.exists()] == list(second.futures)


def test_bad_folders_and_sizes_are_refused(tmp_path):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(OutputError, match="Cannot create the folder"):
        create_example(tmp_path / "file" / "example", **asdict(TINY))
    with pytest.raises(InputError, match="columns"):
        Example(columns=5)
