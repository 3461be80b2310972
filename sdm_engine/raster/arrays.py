"""xarray's objects as layers, and maps as xarray's objects. Both packages are optional.

An array is written once to a temporary GeoTIFF, so that it is read exactly as a file is.
"""

import hashlib
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.outputs import Outputs, safe_names
from sdm_engine.base.scratch import new_scratch_folder, scratch_path
from sdm_engine.data import geodesy
from sdm_engine.raster import time_axis
from sdm_engine.raster.band import Layer, LayerLike, bands_of
from sdm_engine.raster.grid import GRID_TOLERANCE, Grid
from sdm_engine.raster.reading import Reader
from sdm_engine.raster.writer import Content, raster_writer

_AXES = ("x", "lon", "longitude", "easting"), ("y", "lat", "latitude", "northing")
# Dimensions along which the variables lie, in rioxarray and in `Dataset.to_array`.
_BANDS = "band", "variable"


def is_array(value: object) -> bool:
    library = sys.modules.get("xarray")
    return library is not None and isinstance(value, library.Dataset | library.DataArray)


def as_layer(data: Any, argument: str) -> Layer:
    """A layer with a band for each variable, and for each of its dates. Equal arrays share one."""
    grid, content, values = _contents(data, argument)
    digest = hashlib.sha256(repr((grid, content)).encode())
    digest.update(values.data)
    stem = content.bands[0] if len(content.bands) == 1 else "xarray"
    path = scratch_path(digest.hexdigest()[:16]) / f"{safe_names([stem])[0]}.tif"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        _write(path, grid, content, values)
    return Layer(str(path))


def scenario_folder(climates: Any) -> Path:
    """Write a file for each scenario: a mapping's items, or each label of an array's dimensions."""
    if is_array(climates):
        dimensions = [x for x in climates.dims if x not in (*_axes(climates, "scenarios"), *_BANDS)]
        if unlabelled := [x for x in dimensions if x not in climates.coords]:
            raise InputError(f"The scenarios have no labels along {listing(unlabelled)}; add them.")
        labels = [_labels(climates[x], years=True) for x in dimensions]
        places = product(*(range(len(item)) for item in labels))
        parts = (climates.isel(dict(zip(dimensions, place, strict=True))) for place in places)
        names = ("_".join(words) or "future" for words in product(*labels))
        climates = dict(zip(names, parts, strict=True))
    folder = new_scratch_folder()
    for name, data in zip(safe_names(list(map(str, climates))), climates.values(), strict=True):
        if not is_array(data):
            raise InputError(f"The scenario '{name}' is no xarray Dataset; give one for each name.")
        grid, content, values = _contents(data, f"scenarios ({name})")
        # Joining climate models leaves gaps where one of them lacks a pathway.
        if not np.isnan(values).all():
            _write(folder / f"{name}.tif", grid, content, values)
    return folder


def read_map(layer: LayerLike) -> Any:
    """A raster as an xarray DataArray, with NaN for no data. Several bands lie along `band`.

    Its `attrs` keep what other functions need, such as the threshold.
    """
    import rioxarray  # noqa: F401 (it gives arrays their `rio`)
    import xarray

    bands = bands_of(layer)
    grid, names = bands[0].grid, [band.name for band in bands]
    with ExitStack() as handles:
        values = Reader(bands, grid, (), handles).read(grid.whole)
    coordinates = {
        "band": names,
        "y": grid.north - (np.arange(grid.height) + 0.5) * grid.cell_height,
        "x": grid.west + (np.arange(grid.width) + 0.5) * grid.cell_width,
    }
    array = xarray.DataArray(values, coordinates, attrs=_own_tags(bands[0].tags))
    if len(bands) == 1:
        array = array.squeeze("band", drop=True).rename(names[0])
    array = array.rio.write_crs(grid.crs) if grid.crs else array
    return array.rio.write_transform(grid.transform)


def _own_tags(attributes: Mapping[str, Any]) -> dict[str, str]:
    return {key: str(value) for key, value in attributes.items() if str(key).startswith("SDM_")}


def _write(path: Path, grid: Grid, content: Content, values: np.ndarray) -> None:
    with (
        Outputs() as outputs,
        raster_writer(outputs.stage(path), grid, content, (16, grid.width)) as write,
    ):
        write(grid.whole, values)


def _contents(data: Any, argument: str) -> tuple[Grid, Content, np.ndarray]:
    x, y = _axes(data, argument)
    data = data.sortby(x).sortby(y, ascending=False)
    grid = _grid_of(data, x, y, argument)
    variables = data.data_vars.values() if hasattr(data, "data_vars") else [data]
    maps = [item for item in variables if {x, y} <= set(item.dims)]
    bands = [band for item in maps for band in _bands(item, x, y, argument)]
    if not bands:
        raise InputError(f"No variable of {argument} lies along both {x} and {y}; give maps.")
    values = np.empty((len(bands), grid.height, grid.width), np.float32)
    for target, (_, band) in zip(values, bands, strict=True):
        stored, stated = band.transpose(y, x).to_numpy(), band.attrs
        # These stay among the attributes only if xarray has not applied them.
        empty = np.isin(stored, [stated.get(k, np.nan) for k in ("_FillValue", "missing_value")])
        target[:] = np.where(empty, np.nan, stored) * stated.get("scale_factor", 1)
        target += stated.get("add_offset", 0)
    units = [band.attrs.get("units") for _, band in bands]
    content = Content(
        [name for name, _ in bands],
        tags=_own_tags(data.attrs),
        band_tags=[_own_tags(band.attrs) for _, band in bands],
        units=[item if isinstance(item, str) else "" for item in units],
    )
    return grid, content, values


def _axes(data: Any, argument: str) -> tuple[str, str]:
    def named(words: tuple[str, ...], axis: str) -> str:
        for name in (name for name in data.dims if name in data.coords):
            if str(name).lower() in words or data[name].attrs.get("axis") == axis:
                return name
        raise InputError(
            f"The dimensions of {argument} are {listing(data.dims) or 'none'}; name those of the "
            "map x and y, or lon and lat, and give them coordinates."
        )

    return named(_AXES[0], "X"), named(_AXES[1], "Y")


def _grid_of(data: Any, x: str, y: str, argument: str) -> Grid:
    """The grid whose cells' centres are the sorted coordinates."""
    steps = []
    for name in x, y:
        centres = data[name].to_numpy().astype(float)
        even, step = np.linspace(centres[0], centres[-1], len(centres), retstep=True)
        if not abs(step) > 0 or np.abs(centres - even).max() > GRID_TOLERANCE * abs(step):
            raise InputError(
                f"The coordinates {name} of {argument} are not two or more in even steps; "
                "interpolate it to a regular grid."
            )
        steps.append(float(abs(step)))
    west, north = float(data[x][0]) - steps[0] / 2, float(data[y][0]) + steps[1] / 2
    return Grid(west, north, steps[0], steps[1], data.sizes[x], data.sizes[y], _crs_of(data, x))


def _crs_of(data: Any, x: str) -> str | None:
    """The CRS as rioxarray and the CF conventions state it, or else by the axes' names."""
    for item in [*data.coords.values(), *getattr(data, "data_vars", {}).values()]:
        if stated := item.attrs.get("crs_wkt") or item.attrs.get("spatial_ref"):
            return stated
    if stated := data.attrs.get("crs"):
        return geodesy.crs_text(stated)
    in_degrees = x.lower().startswith("lon") or data[x].attrs.get("units") == "degrees_east"
    return geodesy.LONLAT if in_degrees else None


def _bands(array: Any, x: str, y: str, argument: str) -> Iterator[tuple[str, Any]]:
    """A variable's maps with their names."""
    if array.dtype.kind not in "biuf":
        raise InputError(f"'{array.name}' in {argument} holds {array.dtype}; give real numbers.")
    labelled = [name for name in _BANDS if name in array.coords and array[name].dtype.kind in "UO"]
    single = [name for name in array.dims if array.sizes[name] == 1]
    array = array.squeeze(single)
    others = [name for name in array.dims if name not in (x, y)]
    if len(others) > 1:
        raise InputError(
            f"Besides the map's, {argument} has the dimensions {listing(others)}; select along "
            "them until at most one is left."
        )
    parts = (
        [array.isel({others[0]: k}) for k in range(array.sizes[others[0]])] if others else [array]
    )
    # rioxarray keeps a file's band names here, also after some bands have been selected.
    described = array.attrs.get("long_name")
    own = "" if array.name in (None, "band_data") else str(array.name)
    if labelled and set(others) <= set(labelled):
        names = [str(part[labelled[0]].item()) for part in parts]
    elif isinstance(described, tuple | list) and "band" in array.coords:
        names = [described[int(part["band"]) - 1] for part in parts]
    elif not (own := own or (described if isinstance(described, str) else "")):
        raise InputError(f"An array in {argument} has no name; give it one with rename().")
    else:
        names = [f"{own}_{label}" for label in _labels(array[others[0]])] if others else [own]
    yield from zip(names, parts, strict=True)


def _labels(coordinate: Any, years: bool = False) -> list[str]:
    """A dimension's labels as text. Dates are as short as they can be, or only their `years`."""
    if hasattr(coordinate, "dt") and hasattr(dates := coordinate.dt, "year"):
        parts = [x.to_numpy().tolist() for x in (dates.year, dates.month, dates.day)]
        labels = time_axis.labels_of(list(zip(*parts, strict=True)))
        if labels is None or (years and labels != list(map(str, parts[0]))):
            step = "year" if years else "day"
            raise InputError(f"'{coordinate.name}' has several steps in a {step}; average them.")
        return labels
    labels = list(map(str, coordinate.to_numpy().tolist()))
    return [label.zfill(2) for label in labels] if coordinate.name == "month" else labels
