"""Short cuts that must not change an answer, and long fits that must stop when asked."""

from dataclasses import replace
from functools import partial
from itertools import count
from threading import current_thread, main_thread

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import read_raster, write_raster

import sdm_engine as sdm
from sdm_engine.base.threads import in_parallel
from sdm_engine.data import delimited
from sdm_engine.data.geodesy import Points
from sdm_engine.data.places import Places
from sdm_engine.raster.grid import Grid, Tile
from sdm_engine.tools import summarise_years

# Its corners lie off the globe.
WORLD = Grid(-18e6, 9e6, 3e5, 3e5, 120, 60, "ESRI:54009")


@pytest.mark.parametrize("grid", [WORLD, Grid(0, 80, 1, 1, 120, 60, "EPSG:4326")])
def test_a_few_cells_have_the_areas_of_their_tile(grid):
    tile, rng = Tile(2, 3, 40, 100), np.random.default_rng(0)
    rows, columns = rng.integers(40, size=300), rng.integers(100, size=300)
    assert_array_equal(grid.areas_at(tile, rows, columns), grid.areas_km2(tile)[rows, columns])


def test_a_tile_is_remembered_only_for_its_own_grid():
    tile = Tile(28, 58, 4, 4)
    assert_allclose(WORLD.areas_km2(tile), 9e4, 0.01)
    assert_allclose(replace(WORLD, cell_height=2e5).areas_km2(tile), 6e4, 0.01)
    assert WORLD.lonlat(tile)[1].max() > 0 > WORLD.lonlat(Tile(32, 58, 4, 4))[1].max()


def test_years_are_summarised_a_part_of_a_tile_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(summarise_years, "_VALUES_AT_ONCE", 50)
    values = np.random.default_rng(0).random((3, 9, 7), np.float32)
    paths = [write_raster(tmp_path / f"ndvi_{2000 + n}.tif", v) for n, v in enumerate(values)]
    sdm.summarise_years(paths, tmp_path / "out.tif")
    expected = values.mean(axis=0), values.std(axis=0, ddof=1)
    assert_allclose(read_raster(tmp_path / "out.tif", None), expected, 1e-5)


def test_numbers_are_written_in_parts_with_their_own_digits(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_WRITTEN_ROWS", 2)
    values = np.array([0.1, np.nan, -1e-7])
    columns = {"a": values, "b": values.astype(np.float32), "c": np.array([-1, 0, 2**60 + 1])}
    delimited.write_table(tmp_path / "t.csv", columns)
    lines = (tmp_path / "t.csv").read_text().splitlines()
    assert lines[1:] == ["0.1,0.1,-1", ",,0", f"-1e-07,-1e-07,{2**60 + 1}"]


@pytest.mark.parametrize("name", ["gls", "sar"])
def test_a_spatial_regression_stops_midway(name):
    rng, asked = np.random.default_rng(0), count()
    places = Places.of(Points(*rng.random((2, 50)), "EPSG:4326"))
    data = np.column_stack([np.ones(50), rng.normal(size=(50, 2))])
    progress = sdm.Progress(
        cancelled=lambda: current_thread() is not main_thread() and next(asked) == 3
    )
    fit = partial(sdm.algorithm(name).errors, places)
    with pytest.raises(sdm.Cancelled), in_parallel(fit, [data], progress) as results:
        list(results)
