"""One band of a raster file: its name, its grid and how its values are stored."""

import os
import re
import threading
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.outputs import PathLike
from sdm_engine.data import geodesy
from sdm_engine.raster import time_axis
from sdm_engine.raster.ascii_grid import with_numbers_only
from sdm_engine.raster.axis_order import is_transposed
from sdm_engine.raster.codes import Codes
from sdm_engine.raster.grid import Grid

RASTER_SUFFIXES = (".tif", ".tiff", ".asc", ".bil", ".grd", ".img", ".nc", ".vrt", ".sdat", ".rst")

COORDINATES = ("longitude", "latitude")

_GENERIC_NAME = re.compile(r"((layer|band|lyr|b)[ _.]*\d*|z|value|data|variable)?", re.IGNORECASE)
_SUBDATASET = re.compile(r"[A-Za-z]\w+:(?P<path>.+):(?P<name>[^:\\]+)")
_WARNING_FILTERS = threading.Lock()


@dataclass(frozen=True)
class NodataRange:
    """Stored values, before scale and offset, that mean no data. Both ends are included."""

    band: int
    low: float
    high: float


@dataclass(frozen=True)
class Layer:
    """Anything that GDAL opens, with what the user has overridden in a GIS."""

    source: str
    crs: str | None = None
    extra_nodata: tuple[NodataRange, ...] = ()
    bands_without_file_nodata: tuple[int, ...] = ()
    open_options: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "source", os.fspath(self.source))
        object.__setattr__(self, "crs", geodesy.crs_text(self.crs))

    @property
    def path(self) -> str:
        subdataset = _SUBDATASET.fullmatch(self.source)
        return subdataset["path"].strip('"') if subdataset else self.source

    @property
    def name(self) -> str:
        subdataset = _SUBDATASET.fullmatch(self.source)
        inner = subdataset["name"].strip("/") if subdataset else ""
        return PurePath(self.path).stem if _GENERIC_NAME.fullmatch(inner) else inner

    def open(self) -> Any:
        import rasterio

        options = dict(item.split("=", 1) for item in self.open_options)
        try:
            dataset = rasterio.open(self.source, **options)
            if dataset.driver == "AAIGrid" and (copy := with_numbers_only(self.path)) != self.path:
                dataset.close()
                return rasterio.open(copy, **options | {"DATATYPE": "Float32"})
            return dataset
        except rasterio.errors.RasterioError as error:
            raise InputError(f"Cannot open {self.source} as a raster; {self._remedy}.") from error

    @property
    def _remedy(self) -> str:
        netcdf = self.path.lower().endswith((".nc", ".nc4")) and os.path.isfile(self.path)
        if netcdf and not self.path.isascii():
            return (
                "on Windows the NetCDF library cannot follow a path with some accents or scripts, "
                "so give the file and its folders names in plain letters (a-z); if that does not "
                "help, the file is damaged"
            )
        return "check that it exists and is not damaged"


LayerLike = Layer | PathLike


@dataclass(frozen=True)
class Band:
    """A named variable. Its values are the stored ones times `scale`, plus `offset`.

    With a `series` of dated bands, the stored values are their mean, or the last one's classes.
    """

    layer: Layer
    index: int
    name: str
    grid: Grid
    block_shape: tuple[int, int]
    scale: float = 1.0
    offset: float = 0.0
    categorical: bool = False
    tags: Mapping[str, str] = field(default_factory=dict, compare=False)
    coordinate: str = ""
    stored_type: str = ""
    nodata: float | None = field(default=None, compare=False)
    masked: bool = False
    units: str = ""
    date: time_axis.Date | None = None
    transposed: bool = False
    codes: Codes = field(default_factory=Codes, compare=False)
    series: tuple["Band", ...] = field(default=(), compare=False)

    def as_coordinate(self, name: str) -> "Band":
        """The longitude or latitude of each cell, in place of this band's values."""
        return replace(
            self, name=name, coordinate=name, scale=1, offset=0, categorical=False, series=()
        )

    @property
    def file_name(self) -> str:
        return PurePath(self.layer.path).name


def layers_of(bands: Iterable[Band]) -> tuple[Layer, ...]:
    """The distinct layers that some bands are read from."""
    return tuple(dict.fromkeys(part.layer for band in bands for part in band.series or (band,)))


def bands_of(layer: LayerLike) -> list[Band]:
    """The bands of a raster, or of every raster in a container such as a NetCDF file."""
    if not isinstance(layer, Layer):
        layer = Layer(os.path.abspath(layer) if os.path.exists(layer) else os.fspath(layer))
    bands = _georeferenced_bands(layer)
    if not bands:
        raise InputError(
            f"{layer.source} does not say where its cells lie on a regular grid; georeference it "
            "or warp it to one."
        )
    return bands


def _georeferenced_bands(layer: Layer) -> list[Band]:
    """The bands of a layer or its subdatasets, less arrays that are no maps, like time bounds."""
    from rasterio.errors import NotGeoreferencedWarning

    # rasterio warns on opening any container, and has no way to ask first.
    with _WARNING_FILTERS, warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        dataset = layer.open()
        transposed = bool(dataset.count) and is_transposed(layer.path, dataset)
    with dataset:
        if dataset.count:
            unplaced = dataset.transform.is_identity and not dataset.crs
            return [] if unplaced else _dataset_bands(layer, dataset, transposed)
        sources = [v for k, v in dataset.tags(ns="SUBDATASETS").items() if k.endswith("_NAME")]
    return [
        band for source in sources for band in _georeferenced_bands(replace(layer, source=source))
    ]


def _dataset_bands(layer: Layer, dataset: Any, transposed: bool) -> list[Band]:
    """Describe each band, named by its description or else by the variable or file and date."""
    from rasterio.enums import ColorInterp, MaskFlags

    grid, tags = _grid_of(layer, dataset, transposed), dataset.tags()
    colours = dataset.colorinterp
    indexes = [i for i in dataset.indexes if colours[i - 1] != ColorInterp.alpha]
    dates = [time_axis.date_of(tags, dataset.tags(index)) for index in indexes]
    labels = time_axis.labels_of(dates) or indexes
    masks, bands = dataset.mask_flag_enums, []
    for index, date, label in zip(indexes, dates, labels, strict=True):
        band_tags, at = dataset.tags(index), index - 1
        if dataset.dtypes[at].startswith("complex"):
            raise InputError(f"{layer.source} holds complex numbers; give a layer of real ones.")
        name = (dataset.descriptions[at] or "").strip()
        # A GeoPackage calls every grid of numbers so, unless it is told otherwise.
        if _GENERIC_NAME.fullmatch(name) or (dataset.driver, name) == ("GPKG", "Height"):
            name = band_tags.get("NETCDF_VARNAME", "")
            name = layer.name if _GENERIC_NAME.fullmatch(name) else name
            name = name if len(indexes) == 1 else f"{name}_{label}"
        band = Band(
            layer,
            index,
            name,
            grid,
            block_shape=dataset.block_shapes[at][:: -1 if transposed else 1],
            scale=dataset.scales[at],
            offset=dataset.offsets[at],
            tags=tags | band_tags,
            stored_type=dataset.dtypes[at],
            nodata=None if index in layer.bands_without_file_nodata else dataset.nodatavals[at],
            masked=not masks[at] or MaskFlags.per_dataset in masks[at],
            units=dataset.units[at] or band_tags.get("units", ""),
            date=date,
            transposed=transposed,
        )
        bands.append(band)
    return bands


def _grid_of(layer: Layer, dataset: Any, transposed: bool) -> Grid:
    width, shear_x, west, shear_y, height, top = dataset.transform[:6]
    rows, columns = dataset.shape
    if transposed:
        rows, columns = columns, rows
        width, west, height, top = abs(height), min(top, top + height * columns), width, west
    if shear_x or shear_y or width <= 0:
        raise InputError(f"The grid of {layer.source} is rotated; warp it to a north-up grid.")
    north = max(top, top + height * rows)
    crs = layer.crs or (dataset.crs.to_wkt() if dataset.crs else None)
    grid = Grid(west, north, width, abs(height), columns, rows, crs)
    # Climate models give the units of their axes in place of a CRS.
    if crs is None and grid.fits_in_degrees and "degrees_east" in dataset.tags().values():
        return replace(grid, crs=geodesy.LONLAT)
    return grid


def single_band(layer: LayerLike) -> Band:
    """The one band of a map."""
    bands = bands_of(layer)
    if len(bands) > 1:
        raise InputError(
            f"{bands[0].file_name} has {len(bands)} bands ({listing(b.name for b in bands)}); "
            "give a map with one band."
        )
    return bands[0]
