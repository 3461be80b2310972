"""Inputs that tools take either as objects or as files."""

import os
from collections.abc import Iterable

from sdm_engine.data.tables import Table
from sdm_engine.raster.band import Band, Layer, LayerLike, layers_of
from sdm_engine.raster.stack import open_bands

Layers = LayerLike | Iterable[LayerLike]


def optional_bands(layers: Layers | None) -> list[Band]:
    return open_bands(layers) if layers else []


def paths_of(*inputs: object) -> list[str]:
    """The files behind these inputs, which no output may replace."""
    paths = []
    for item in inputs:
        if isinstance(item, list | tuple):
            paths += paths_of(*item)
        elif isinstance(item, Band):
            paths += [layer.path for layer in layers_of([item])]
        elif isinstance(item, Layer | Table):
            paths.append(item.path)
        elif isinstance(item, str | os.PathLike):
            paths.append(os.fspath(item))
    return paths
