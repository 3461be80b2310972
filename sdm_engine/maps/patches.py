"""The ranges in maps of change as polygons: one for each patch of cells that touch."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sdm_engine.base.arrays import Floats, Integers, Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.progress import Progress
from sdm_engine.data.rows import Row
from sdm_engine.maps.files import write_maps
from sdm_engine.maps.range_change import GAINED, KEPT, LOST
from sdm_engine.prepare.region.study_area import write_features
from sdm_engine.raster.grid import Grid, Tile
from sdm_engine.raster.polygons import outlines
from sdm_engine.raster.stack import Stack, open_bands, stack_of

_MOST_CELLS = 100_000_000
_MOST_PATCHES = 200_000


def write_patches(path: Path, changes: Mapping[str, Path], progress: Progress) -> None:
    """Write the present range of the first map of change, and each one's future range by name."""
    stacks = {name: stack_of(open_bands(change)) for name, change in changes.items()}
    first = next(iter(stacks.values()))
    features = list(_patches("present", first, LOST, progress))
    for name, stack in stacks.items():
        features += _patches(name, stack, GAINED, progress)
    write_features(path, features, first.grid.crs)


def _patches(name: str, stack: Stack, code: int, progress: Progress) -> Iterator[tuple[Any, Row]]:
    """The patches of the cells that are kept or have the `code`, from the largest down."""
    grid = stack.grid

    def work(tile: Tile, values: Singles) -> tuple[dict[str, Singles], tuple[Integers, Floats]]:
        rows, columns = np.nonzero(np.isin(values[0], (KEPT, code)))
        areas = grid.areas_at(tile, rows, columns) if rows.size else np.empty(0)
        return {}, (grid.cells_in(tile, rows, columns), areas)

    tiles = write_maps(stack, {}, work, progress.quiet(), 0)
    cells, areas = map(np.concatenate, zip(*tiles, strict=True))
    if not cells.size:
        return
    rows, columns = np.divmod(cells, grid.width)
    window = Tile.around(rows, columns)
    if window.height * window.width > _MOST_CELLS:
        raise InputError(
            f"The range spans {window.height * window.width:,} cells, and polygons are made of at "
            f"most {_MOST_CELLS:,}; use coarser layers, or leave the polygons out."
        )
    inside, places = np.zeros(window[2:], bool), (rows - window.row, columns - window.column)
    inside[places] = True
    labels = _labelled(inside, grid.cropped(window))
    found, owners, counts = np.unique(labels[places], return_inverse=True, return_counts=True)
    if len(found) > _MOST_PATCHES:
        raise InputError(
            f"The range has {len(found):,} patches, and at most {_MOST_PATCHES:,} become "
            "polygons; use coarser layers, or leave the polygons out."
        )
    sizes, shapes = np.bincount(owners, areas), outlines(labels, grid.cropped(window))
    for rank, index in enumerate(np.argsort(-sizes, kind="stable").tolist(), 1):
        row: Row = {"range": name, "patch": rank, "area_km2": float(sizes[index])}
        yield shapes[int(found[index])], row | {"cells": int(counts[index])}


def _labelled(inside: np.ndarray, grid: Grid) -> np.ndarray:
    """Number the groups of cells that share an edge or a corner, even across the antimeridian."""
    from scipy import ndimage
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    labels, count = ndimage.label(inside, np.ones((3, 3)), output=np.int32)
    if not grid.circles_globe:
        return labels
    east, west = np.tile(labels[:, -1], 3), np.pad(labels[:, 0], 1)
    west = np.r_[west[:-2], west[1:-1], west[2:]]
    meet = (east > 0) & (west > 0)
    links = coo_matrix((np.ones(meet.sum()), (east[meet], west[meet])), (count + 1, count + 1))
    joined = connected_components(links, directed=False)[1].astype(np.int32) + 1
    joined[0] = 0
    return joined[labels]
