"""`sdm:importoccurrences`, `sdm:cleanoccurrences` and `sdm:thinoccurrences`."""

from collections.abc import Callable
from typing import Any, ClassVar

from qgis.core import (
    Qgis,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFile,
)

import sdm_engine as sdm
from sdm_engine.data.delimited import SUFFIXES

from .. import parameters, symbols
from ..call import Call
from ..tool import RECORDS, Results, SdmTool


def _points_output(name: str, label: str, help: str, optional: bool = False) -> object:
    kind = Qgis.ProcessingSourceType.VectorPoint
    sink = QgsProcessingParameterFeatureSink(name, label, kind, optional=optional)
    return parameters.with_help(sink, help)


class ImportOccurrences(SdmTool):
    """Make a point layer from a download or a spreadsheet of records.

    It reads GBIF downloads and Darwin Core archives, iNaturalist and eBird exports, Maxent
    samples, CSV files and Excel workbooks, with decimal degrees or degrees and minutes. A table
    with a column for each species gives a row for each site and species.

    Absences stay marked as absences. Rows without coordinates are left out, and counted in the log.
    """

    NAME = "importoccurrences"
    TITLE = "Import occurrences"
    GROUP = RECORDS

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        kinds = f"Records ({' '.join('*' + suffix for suffix in SUFFIXES)});;All files (*.*)"
        file = QgsProcessingParameterFile("INPUT", "File of records", fileFilter=kinds)
        add(parameters.with_help(file, "Give a zipped download as it is."))
        self.add_fields(
            None, ["crs", *(name for name in parameters.RECORD_FIELDS if name != "crs")]
        )
        self.add_settings(sdm.import_occurrences)
        add(_points_output("OUTPUT", "Occurrences", "A point for each record, with its columns."))
        self.add_numbers(RECORDS="Records imported")

    def execute(self, call: Call) -> Results:
        path = call.file("INPUT")
        sink = call.sink("OUTPUT")
        settings = call.settings(sdm.import_occurrences)
        table = sdm.import_occurrences(path, progress=call.progress, **settings)
        return {"OUTPUT": sink.write_table(table, {}, table.geometry), "RECORDS": len(table)}


class _RecordFilter(SdmTool):
    GROUP = RECORDS
    FUNCTION: Callable[..., Any]
    SYMBOLS: ClassVar = {"REJECTED": symbols.reasons}

    def add_inputs(self, predictors_help: str) -> None:
        add = self.addParameter
        add(parameters.table_input("INPUT", "Occurrences", "Points, or a table with coordinates."))
        add(
            parameters.rasters_input(
                "PREDICTORS", "Predictor layers", predictors_help, optional=True
            )
        )
        self.add_fields("INPUT", parameters.RECORD_FIELDS)

    def add_outputs(self, label: str) -> None:
        self.addParameter(_points_output("OUTPUT", label, "The records that stay, unchanged."))
        help = "The other records, each with its reason."
        self.addParameter(_points_output("REJECTED", "Rejected records", help, optional=True))
        self.add_numbers(RECORDS="Records kept", REMOVED="Records rejected")

    def execute(self, call: Call) -> Results:
        source = call.source("INPUT")
        layers = call.rasters("PREDICTORS")
        kept = call.sink("OUTPUT")
        rejected = call.optional_sink("REJECTED")
        settings = call.settings(self.FUNCTION)
        selection = self.FUNCTION(source.table, layers, progress=call.progress, **settings)
        keep = selection.keep
        results = {"OUTPUT": kept.write_rows(source, keep, {}, selection.points)}
        if rejected is not None:
            reasons = {"reason": selection.reasons[~keep]}
            results["REJECTED"] = rejected.write_rows(source, ~keep, reasons, selection.points)
        return {**results, "RECORDS": keep.sum(), "REMOVED": (~keep).sum()}


class CleanOccurrences(_RecordFilter):
    """Set aside faulty records, each with its reason.

    It finds missing, zero, impossible and swapped coordinates, duplicates, imprecise places,
    centroids, wrong countries, and fossil or captive records. With predictors it finds records off
    their grid. Old records and environmental outliers are rejected only if you ask. Each species is
    judged on its own.
    """

    NAME = "cleanoccurrences"
    TITLE = "Clean occurrences"
    FUNCTION = staticmethod(sdm.clean_occurrences)
    ADVANCED = (
        "RESPONSE_FIELD",
        "SPECIES_FIELD",
        "DATE_FIELD",
        "UNCERTAINTY_FIELD",
        "CATEGORICAL",
        "OUTLIER_RANGES",
    )

    def initAlgorithm(self, config: dict | None = None) -> None:
        self.add_inputs("To find records that are off the grid, swapped, or outliers.")
        for name in ("date_field", "uncertainty_field"):
            self.add_column_setting(sdm.clean_occurrences, name, "INPUT")
        self.add_settings(sdm.clean_occurrences, without=["date_order"])
        self.add_outputs("Clean records")


class ThinOccurrences(_RecordFilter):
    """Drop records until none are too close together, on the ground or in their environment.

    Use it before fitting when collecting effort clusters along roads or near towns. Each species
    is thinned on its own, and absences apart from presences. No removed record could be put back.
    """

    NAME = "thinoccurrences"
    TITLE = "Thin occurrences"
    FUNCTION = staticmethod(sdm.thin_occurrences)
    ADVANCED = "RESPONSE_FIELD", "SPECIES_FIELD", "CATEGORICAL"

    def initAlgorithm(self, config: dict | None = None) -> None:
        self.add_inputs("For thinning by cell or by environment.")
        self.add_settings(sdm.thin_occurrences)
        self.add_outputs("Thinned records")
