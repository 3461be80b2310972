"""`sdm:studyarea`, `sdm:background` and `sdm:biassurface`."""

from typing import ClassVar

from qgis.core import (
    Qgis,
    QgsProcessingParameterFeatureSink,
)

import sdm_engine as sdm

from .. import parameters, symbols
from ..call import Call
from ..tool import RECORDS, Results, SdmTool


class StudyArea(SdmTool):
    """Outline where a species could have been found: a buffer, a hull, or polygons with records.

    Give the result to a fit tool as its study area. Background from places that the species could
    never reach makes a model look better than it is.

    Distances are on the ground, in any CRS and across the antimeridian.
    """

    NAME = "studyarea"
    TITLE = "Make a study area"
    GROUP = RECORDS
    SYMBOLS: ClassVar = {"OUTPUT": symbols.area}
    ADVANCED = "RESPONSE_FIELD", "SPECIES_FIELD"

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        help = "Points, or a table with coordinates. Only the presences count."
        add(parameters.table_input("OCCURRENCES", "Occurrences", help))
        self.add_settings(sdm.study_area)
        help = "Such as ecoregions or catchments. Those that hold a presence are merged."
        add(parameters.polygons_input("POLYGONS", "Polygons", help))
        self.add_fields("OCCURRENCES", parameters.CLEANED_RECORD_FIELDS)
        kind = Qgis.ProcessingSourceType.VectorPolygon
        output = QgsProcessingParameterFeatureSink("OUTPUT", "Study area", kind)
        add(parameters.with_help(output, "One feature. Buffers and hulls are in EPSG:4326."))
        self.add_numbers(AREA_KM2="Area (km²)")

    def execute(self, call: Call) -> Results:
        table = call.source("OCCURRENCES").table
        polygons = call.table("POLYGONS")
        sink = call.sink("OUTPUT")
        settings = call.settings(sdm.study_area)
        area = sdm.study_area(table, polygons=polygons, progress=call.progress, **settings)
        layer = sink.write_polygon(area.shape.wkb, area.crs, {"area_km2": [area.area_km2]})
        return {"OUTPUT": layer, "AREA_KM2": area.area_km2}


class Background(SdmTool):
    """Draw background points or pseudo-absences, to look at or to use again.

    The fit tools have the same settings and draw the same points, so this step is optional. The
    study area, a bias layer, a distance band and the strategy can be combined.

    Keeping background away from the presences, or outside their envelope, inflates accuracy.
    """

    NAME = "background"
    TITLE = "Draw background or pseudo-absences"
    GROUP = RECORDS
    SYMBOLS: ClassVar = {"OUTPUT": symbols.background}
    ADVANCED = "RESPONSE_FIELD", "SPECIES_FIELD", "TARGET_GROUP", "BIAS", "CATEGORICAL"

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        help = "Points fall on cells where every layer has data."
        add(parameters.rasters_input("PREDICTORS", "Predictor layers", help))
        help = "Points, range polygons or a table. Needed for a distance band or an envelope."
        add(parameters.table_input("OCCURRENCES", "Occurrences", help, optional=True))
        self.add_fields("OCCURRENCES", parameters.CLEANED_RECORD_FIELDS)
        for parameter in parameters.background_inputs():
            add(parameter)
        self.add_settings(sdm.background)
        for name in ("BACKGROUND_POINTS", "BACKGROUND_STRATEGY", "DRAWS"):
            parameter = self.parameterDefinition(name)
            parameter.setFlags(parameter.flags() & ~Qgis.ProcessingParameterFlag.Advanced)
        help = "Points with their draw, their weight and the layers' values."
        add(parameters.table_output("OUTPUT", "Background", help))
        self.add_numbers(POINTS="Points in all draws")

    def execute(self, call: Call) -> Results:
        layers = call.rasters("PREDICTORS")
        bias = call.raster("BIAS")
        records, area, group = map(call.table, ("OCCURRENCES", "STUDY_AREA", "TARGET_GROUP"))
        sink = call.sink("OUTPUT")
        drawn = sdm.background(
            layers,
            records,
            study_area=area,
            bias=bias,
            target_group=group,
            progress=call.progress,
            **call.settings(sdm.background),
        )
        return {"OUTPUT": sink.write_columns(drawn.columns, drawn.points), "POINTS": len(drawn)}


class BiasSurface(SdmTool):
    """Map sampling effort as the smoothed density of records, for use as a bias layer.

    Give all records that were collected in the same way, of any species. One species' own records
    mix up where it lives with where people looked, and so correct too much.
    """

    NAME = "biassurface"
    TITLE = "Make a bias surface"
    GROUP = RECORDS

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.table_input("INPUT", "Records", "Every row counts as a visit."))
        help = "The surface takes their grid and their nodata."
        add(parameters.rasters_input("PREDICTORS", "Predictor layers", help))
        self.add_fields("INPUT", parameters.COORDINATE_FIELDS)
        self.add_settings(sdm.bias_surface)
        add(parameters.raster_output("OUTPUT", "Bias surface", "Effort, with 1 at its peak."))
        self.add_numbers(BANDWIDTH="Bandwidth used (km)")

    def execute(self, call: Call) -> Results:
        bandwidth = sdm.bias_surface(
            call.source("INPUT").table,
            call.rasters("PREDICTORS"),
            call.required_output("OUTPUT"),
            progress=call.progress,
            **call.settings(sdm.bias_surface),
        )
        return {"BANDWIDTH": bandwidth}
