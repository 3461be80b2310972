"""`sdm:alignlayers`."""

import sdm_engine as sdm

from .. import parameters
from ..call import Call
from ..tool import PREPARE, Results, SdmTool


class AlignLayers(SdmTool):
    """Put layers on one grid, in one file, with data in the same cells.

    Finer layers are averaged and others interpolated; classes take the commonest or the nearest.
    The fit and project tools align layers as they read them, so use this to choose the grid, to
    mask, or to do it only once.
    """

    NAME = "alignlayers"
    TITLE = "Align and mask layers"
    GROUP = PREPARE

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.rasters_input("INPUT", "Layers", "On any grids and in any CRSs."))
        help = "Gives the CRS, extent and cell size. By default, those of most layers."
        add(parameters.raster_input("TEMPLATE", "Template", help, optional=True))
        help = "Cells where it is 0 or has no data are left out."
        add(parameters.raster_input("MASK", "Mask raster", help, optional=True))
        help = "The grid is cropped to them, and cells with their centres outside are left out."
        add(parameters.table_input("POLYGONS", "Mask polygons", help, optional=True))
        self.add_settings(sdm.align_layers)
        add(parameters.raster_output("OUTPUT", "Aligned layers", "A band for each variable."))
        self.add_numbers(CELLS="Cells with data")

    def execute(self, call: Call) -> Results:
        cells = sdm.align_layers(
            call.rasters("INPUT"),
            call.required_output("OUTPUT"),
            template=call.raster("TEMPLATE"),
            mask=call.raster("MASK"),
            polygons=call.table("POLYGONS"),
            progress=call.progress,
            **call.settings(sdm.align_layers),
        )
        return {"CELLS": cells}
