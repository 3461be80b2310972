"""Sets of cells as polygons."""

from typing import Any

import numpy as np

from sdm_engine.raster.grid import Grid


def outlines(labels: np.ndarray, grid: Grid) -> dict[int, Any]:
    """A shapely multipolygon for each label above 0 in int32 `labels` (height, width)."""
    import shapely
    from rasterio.features import shapes
    from shapely.geometry import shape

    parts: dict[int, list[Any]] = {}
    # Cells that meet only at a corner become separate parts, as a valid polygon needs.
    for part, label in shapes(labels, labels > 0, connectivity=4, transform=grid.transform):
        parts.setdefault(int(label), []).append(shape(part))
    return {label: shapely.MultiPolygon(polygons) for label, polygons in parts.items()}
