"""`sdm:rangechange`."""

from typing import Any

from qgis.core import QgsProcessingParameterFileDestination

import sdm_engine as sdm

from .. import parameters, symbols
from ..call import Call
from ..tool import MAP, Results, SdmTool
from ..translation import tr

CHANGE_CODES = (
    "0 unsuitable in both, 1 lost, 2 gained, 3 kept, 4 suitable elsewhere, 5 newly suitable but "
    "out of reach."
)
_NUMBERS = {
    "CURRENT_KM2": "Current range (km²)",
    "FUTURE_KM2": "Future range (km²)",
    "LOST_KM2": "Lost (km²)",
    "KEPT_KM2": "Kept (km²)",
    "GAINED_KM2": "Gained (km²)",
    "LOST_SHARE": "Share of the current range that is lost",
    "ELSEWHERE_KM2": "Suitable elsewhere now (km²)",
    "LEFT_OUT_KM2": "Area with data in one period only (km²)",
    "RCI": "Range change index (future / current − 1)",
    "SHIFT_KM": "Shift of the range's centre (km)",
    "SHIFT_BEARING": "Direction of the shift (degrees from north)",
}


class RangeChange(SdmTool):
    """Map where a range is lost, kept and gained, and measure it in km².

    Only cells with data in both periods count. On this plugin's maps, the range is the suitable
    ground that links to the records, and gains count within reach of it. On other maps, every
    suitable cell counts. With no dispersal, only the kept area remains.
    """

    NAME = "rangechange"
    TITLE = "Measure range change"
    GROUP = MAP

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        help = "Suitability, or 1 and 0."
        add(parameters.raster_input("CURRENT", "Current map", help))
        add(parameters.raster_input("FUTURE", "Future map", help))
        help = "Not needed for maps of 1 and 0, or for this plugin's maps, which carry theirs."
        add(parameters.optional_number("THRESHOLD", "Threshold", help))
        self.add_settings(sdm.range_change)
        add_detail_inputs(self)
        help = "From 'Map novel climate', for the share of the range that is extrapolated."
        novel = parameters.raster_input("EXTRAPOLATION", "Extrapolation map", help, optional=True)
        add(parameters.with_help(novel, help, advanced=True))
        add(parameters.raster_output("OUTPUT", "Range change", CHANGE_CODES))
        add(
            parameters.table_output("TABLE", "Areas and shift", "One row of totals.", optional=True)
        )
        by_zone = parameters.table_output(
            "ZONE_TABLE", "Totals by zone", "A row for each.", optional=True
        )
        by_zone.setCreateByDefault(False)
        add(by_zone)
        add_patches_output(self)
        self.add_numbers(**_NUMBERS)

    def execute(self, call: Call) -> Results:
        current = call.required_raster("CURRENT")
        future = call.required_raster("FUTURE")
        details = detail_inputs(call)
        novel = call.raster("EXTRAPOLATION")
        sinks = {name: call.sink(name) for name in ("TABLE", "ZONE_TABLE") if call.is_set(name)}
        if "ZONE_TABLE" in sinks and details["zones"] is None:
            raise sdm.InputError("Totals by zone need zones; give them, or leave that output out.")
        change = sdm.range_change(
            current,
            future,
            call.required_output("OUTPUT"),
            threshold=call.number("THRESHOLD"),
            extrapolation=novel,
            patches=patches_output(call),
            progress=call.progress,
            **details,
            **call.settings(sdm.range_change),
        )
        results: Results = {name: getattr(change, name.lower()) for name in _NUMBERS}
        for name, sink in sinks.items():
            rows: list[Any] = [change.row()] if name == "TABLE" else change.zone_rows()
            columns = {key: [row[key] for row in rows] for key in (rows or [["zone"]])[0]}
            results[name] = sink.write_columns(columns)
        return results


def add_detail_inputs(tool: SdmTool) -> None:
    for parameter in (
        parameters.raster_input(
            "ELEVATION", "Elevation", "For shifts uphill, in metres.", optional=True
        ),
        parameters.polygons_input("ZONES", "Zones", "Such as protected areas, for totals in each."),
        parameters.field_input(
            "ZONE_FIELD", "Zone names", "Without it, all the polygons are one zone.", table="ZONES"
        ),
        parameters.raster_input(
            "ZONE_RASTER", "Zones as a raster", "Whole numbers.", optional=True
        ),
    ):
        tool.addParameter(parameters.with_help(parameter, parameter.help(), advanced=True))


def add_patches_output(tool: SdmTool) -> None:
    output = QgsProcessingParameterFileDestination(
        "PATCHES",
        "Range polygons",
        "GeoJSON files (*.geojson)",
        optional=True,
        createByDefault=False,
    )
    help = "Each patch of the present and future ranges, with its area in km²."
    tool.addParameter(parameters.with_help(output, help))


def patches_output(call: Call) -> str | None:
    """The path of the range polygons, if they are wanted. They open when the run ends."""
    if path := call.output("PATCHES"):
        call.open_points(path, tr("Range polygons"), "", symbols.area)
    return path


def detail_inputs(call: Call) -> dict[str, Any]:
    zones = call.table("ZONES") if call.is_set("ZONES") else call.raster("ZONE_RASTER")
    return {
        "elevation": call.raster("ELEVATION"),
        "zones": zones,
        "zone_field": call.text("ZONE_FIELD"),
    }
