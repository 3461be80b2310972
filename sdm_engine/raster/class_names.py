"""Whether a raster's file says that its values are classes."""

from collections.abc import Sequence
from typing import Any

from sdm_engine.raster import tags
from sdm_engine.raster.band import Band, Layer

# GDAL's codes for a column of text, and for one that holds the lower end of a range of values.
_TEXT, _LOWER_END = "2", "3"


def have_class_names(bands: Sequence[Band]) -> list[bool]:
    """For each band, whether its tags, its category names or its attribute table name classes."""
    named = {layer: _named_bands(layer) for layer in dict.fromkeys(band.layer for band in bands)}
    return [
        band.index in named[band.layer]
        or band.name in band.tags.get(tags.CATEGORICAL, "").split(",")
        or tags.CLASSES in band.tags
        or _has_flags(band)
        for band in bands
    ]


def _has_flags(band: Band) -> bool:
    """NetCDF's class names. A measurement can have a few too, for its special values."""
    unitless = band.units.strip().lower() in ("", "1", "none", "class")
    return "flag_meanings" in band.tags and unitless and band.scale == 1


def _named_bands(layer: Layer) -> set[int]:
    """rasterio gives neither category names nor attribute tables, but a VRT lists both."""
    from defusedxml import ElementTree
    from rasterio.io import MemoryFile
    from rasterio.shutil import copy

    with layer.open() as dataset, MemoryFile(ext=".vrt") as description:
        copy(dataset, description.name, driver="VRT")
        root = ElementTree.fromstring(description.read().decode(errors="replace"))
    return {int(b.get("band")) for b in root.findall("VRTRasterBand") if len(_names_in(b)) > 1}


def _names_in(band: Any) -> set[str]:
    texts = [item.text for item in band.findall("CategoryNames/Category")]
    fields = band.findall("GDALRasterAttributeTable/FieldDefn")
    if all(field.findtext("Usage") != _LOWER_END for field in fields):
        for row in band.findall("GDALRasterAttributeTable/Row"):
            cells = zip(fields, row, strict=False)
            texts += [cell.text for field, cell in cells if field.findtext("Type") == _TEXT]
    return {text for text in texts if text and any(map(str.isalpha, text))}
