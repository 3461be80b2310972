"""Writing GeoTIFFs tile by tile."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field
from pathlib import Path
from xml.etree import ElementTree  # nosec B405: only writes

import numpy as np

from sdm_engine.base.errors import OutputError
from sdm_engine.raster import tags
from sdm_engine.raster.grid import Grid, Tile

CLASS_NODATA = 255

WriteTile = Callable[[Tile, np.ndarray], None]


@dataclass(frozen=True)
class MapClass:
    code: int
    label: str
    colour: str


@dataclass(frozen=True)
class Content:
    """What a raster holds: float32 with NaN for nodata, or bytes if it has classes."""

    bands: Sequence[str]
    classes: Sequence[MapClass] = ()
    tags: Mapping[str, str] = field(default_factory=dict)
    band_tags: Sequence[Mapping[str, str]] = field(default=(), kw_only=True)
    units: Sequence[str] = ()


@dataclass
class _Statistics:
    """A band's statistics. Stored in the file, they spare a GIS from reading it all to draw it."""

    count: int = 0
    total: float = 0.0
    squares: float = 0.0
    low: float = np.inf
    high: float = -np.inf

    def add(self, values: np.ndarray) -> None:
        values = values[~np.isnan(values)].astype(np.float64)
        if values.size:
            self.count += values.size
            self.total += values.sum()
            self.squares += np.square(values).sum()
            self.low, self.high = min(self.low, values.min()), max(self.high, values.max())

    def tags(self) -> dict[str, float]:
        if not self.count:
            return {}
        mean = self.total / self.count
        spread = np.sqrt(max(self.squares / self.count - mean**2, 0))
        statistics = {"MINIMUM": self.low, "MAXIMUM": self.high, "MEAN": mean, "STDDEV": spread}
        return {f"STATISTICS_{name}": float(value) for name, value in statistics.items()}


@contextmanager
def raster_writer(
    path: Path, grid: Grid, content: Content, tile_shape: tuple[int, int]
) -> Iterator[WriteTile]:
    """Give a function that writes one tile: an array (bands, height, width) with NaN for nodata.

    The file's blocks follow `tile_shape`, so each is compressed once. Tiles narrower than the grid
    must be 128 or multiples of 256 cells each way. Tiles that are never written hold nodata.
    """
    import rasterio

    if path.suffix.lower() not in (".tif", ".tiff"):
        raise OutputError(f"Maps are written as GeoTIFF; change '{path.name}' to end in .tif.")
    if tile_shape[1] < grid.width:
        side = min(tile_shape[1], 256)
        layout = {"tiled": True, "blockxsize": side, "blockysize": side}
    else:
        layout = {"blockysize": int(np.gcd(tile_shape[0], 16))}
    with rasterio.open(
        path,
        "w",
        driver="GTiff",
        width=grid.width,
        height=grid.height,
        count=len(content.bands),
        crs=grid.crs,
        transform=grid.transform,
        dtype="uint8" if content.classes else "float32",
        nodata=CLASS_NODATA if content.classes else np.nan,
        compress="deflate",
        zlevel=1,
        interleave="band",
        bigtiff="if_safer",
        **layout,
    ) as dataset:
        dataset.descriptions = tuple(content.bands)
        if any(content.units):
            dataset.units = tuple(content.units)
        dataset.update_tags(**content.tags)
        for index, band_tags in enumerate(content.band_tags, 1):
            dataset.update_tags(index, **band_tags)
        if content.classes:
            colours = {item.code: tuple(bytes.fromhex(item.colour[1:])) for item in content.classes}
            dataset.write_colormap(1, colours)
            dataset.update_tags(**{tags.CLASSES: json.dumps(list(map(astuple, content.classes)))})

        def write(tile: Tile, values: np.ndarray) -> None:
            if content.classes:
                values = np.where(np.isnan(values), CLASS_NODATA, values)
            values = values.astype(dataset.dtypes[0], copy=False).reshape(-1, *tile[2:])
            dataset.write(values, window=tile.ranges)
            if not content.classes:
                for summary, band in zip(summaries, values, strict=True):
                    summary.add(band)

        summaries = [_Statistics() for _ in content.bands]
        yield write
        for index, summary in enumerate(summaries, 1):
            dataset.update_tags(index, **summary.tags())
    _check_complete(path)
    if content.classes:
        _write_labels(path, content.classes)


def _check_complete(path: Path) -> None:
    """Refuse a cut-off file. GDAL writes its last blocks on closing, where rasterio is silent."""
    import rasterio

    size = os.path.getsize(path)
    with rasterio.open(path) as dataset:
        for band in dataset.indexes:
            for (row, column), _ in dataset.block_windows(band):
                start, length = (
                    int(dataset.get_tag_item(f"BLOCK_{item}_{column}_{row}", "TIFF", band) or 0)
                    for item in ("OFFSET", "SIZE")
                )
                if not length or start + length > size:
                    raise OSError("the file was cut short")


def _write_labels(path: Path, classes: Sequence[MapClass]) -> None:
    """Write the class names to GDAL's sidecar file, since GeoTIFF has no place for them."""
    labels = {item.code: item.label for item in classes}
    root = ElementTree.Element("PAMDataset")
    band = ElementTree.SubElement(root, "PAMRasterBand", band="1")
    names = ElementTree.SubElement(band, "CategoryNames")
    for code in range(max(labels) + 1):
        ElementTree.SubElement(names, "Category").text = labels.get(code, "")
    ElementTree.ElementTree(root).write(f"{path}.aux.xml", encoding="utf-8")
