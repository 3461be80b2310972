"""QGIS raster layers as the engine's, with what the user has overridden."""

import os
import re
import shutil
from typing import Any

import numpy as np
from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsProcessingUtils,
    QgsProviderRegistry,
    QgsRasterBlockFeedback,
    QgsRasterFileWriter,
    QgsRasterLayer,
    QgsRasterPipe,
    QgsRasterRange,
)
from qgis.PyQt.QtCore import Qt

from sdm_engine import InputError, Layer, Progress
from sdm_engine.raster.band import NodataRange

MOST_EXPORTED_VALUES = 500_000_000

_PICTURES = Qgis.DataType.ARGB32, Qgis.DataType.ARGB32_Premultiplied


def crs_text(crs: QgsCoordinateReferenceSystem) -> str | None:
    """Give a valid CRS as WKT, because a custom CRS has no code."""
    return crs.toWkt(Qgis.CrsWktVariant.Preferred) if crs.isValid() else None


def engine_layer(layer: Any, progress: Progress) -> Layer:
    """Convert a QGIS layer. One that GDAL cannot open, such as a virtual raster, is exported."""
    if not isinstance(layer, QgsRasterLayer) or layer.dataProvider() is None:
        # QGIS opens a NetCDF file with several variables as a table.
        parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
        if (parts.get("path") or "").lower().endswith((".nc", ".nc4")):
            return Layer(os.path.abspath(parts["path"]))
        raise InputError(f"The layer '{layer.name()}' is not a raster; choose a raster layer.")
    provider = layer.dataProvider()
    bands = range(1, layer.bandCount() + 1)
    crs = crs_text(layer.crs()) if layer.crs() != provider.crs() else None
    is_file = layer.providerType() == "gdal"
    nodata = tuple(
        _stored_range(band, item, provider.bandScale(band), provider.bandOffset(band))
        if is_file
        else _stored_range(band, item, 1, 0)
        for band in bands
        for item in provider.userNoDataValues(band)
    )
    if not is_file:
        return Layer(_exported(layer, progress), crs, nodata)
    parts = QgsProviderRegistry.instance().decodeUri("gdal", layer.source())
    return Layer(
        source=layer.source().split("|option:")[0],
        crs=crs,
        extra_nodata=nodata,
        bands_without_file_nodata=tuple(
            band
            for band in bands
            if provider.sourceHasNoDataValue(band) and not provider.useSourceNoDataValue(band)
        ),
        open_options=tuple(parts.get("openOptions") or ()),
    )


def _stored_range(band: int, shown: QgsRasterRange, scale: float, offset: float) -> NodataRange:
    """Convert a range of nodata from the values that QGIS shows to those that the file stores.

    The values shown are after scale and offset. NaN marks an open end.
    """
    kinds = QgsRasterRange.BoundsType
    ends = []
    for value, outwards, half_open in (
        (shown.min(), -np.inf, kinds.IncludeMin),
        (shown.max(), np.inf, kinds.IncludeMax),
    ):
        outwards *= np.sign(scale)
        stored = np.float32(
            np.clip(outwards if value != value else (value - offset) / scale, -1e38, 1e38)
        )
        if shown.bounds() not in (kinds.IncludeMinAndMax, half_open):
            stored = np.nextafter(stored, np.float32(-outwards))
        ends.append(float(stored))
    return NodataRange(band, *(ends if scale > 0 else ends[::-1]))


def _exported(layer: QgsRasterLayer, progress: Progress) -> str:
    """Write the layer's values to a temporary GeoTIFF under its name, and give the path."""
    provider = layer.dataProvider()
    width, height = provider.xSize(), provider.ySize()
    if provider.dataType(1) in _PICTURES:
        raise InputError(
            f"The layer '{layer.name()}' is a picture of a map, with colours in place of values; "
            "download the data as a raster file and use that."
        )
    if not 0 < width * height * layer.bandCount() <= MOST_EXPORTED_VALUES:
        raise InputError(
            f"The layer '{layer.name()}' has no fixed grid or over {MOST_EXPORTED_VALUES:,} "
            "values; export the part that you need as a GeoTIFF and use that."
        )
    folder = QgsProcessingUtils.generateTempFilename("layer")
    os.makedirs(folder)
    path = os.path.join(
        folder, re.sub(r'[<>:"/\\|?*]', "_", layer.name()[:100] or "layer") + ".tif"
    )
    pipe = QgsRasterPipe()
    pipe.set(provider.clone())
    # The writer reports after each block, which is the only chance to stop it.
    feedback = QgsRasterBlockFeedback()
    feedback.progressChanged.connect(
        lambda share: progress.cancelled() and feedback.cancel(), Qt.ConnectionType.DirectConnection
    )
    error = QgsRasterFileWriter(path).writeRaster(
        pipe, width, height, provider.extent(), provider.crs(), layer.transformContext(), feedback
    )
    feedback.progressChanged.disconnect()
    if progress.cancelled():
        shutil.rmtree(folder, ignore_errors=True)
        progress.check()
    if error != Qgis.RasterFileWriterResult.Success:
        raise InputError(
            f"The layer '{layer.name()}' cannot be read; export it as a GeoTIFF and use that."
        )
    return path
