"""`sdm:importoccurrences`, `sdm:cleanoccurrences` and `sdm:thinoccurrences`."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from qgis.core import (
    Qgis,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
)

import sdm_engine as sdm
from sdm_engine.base.options import Options
from sdm_engine.data.delimited import SUFFIXES
from sdm_engine.prepare.records.cleaning import Cleaning
from sdm_engine.prepare.records.dates import DateOptions
from sdm_engine.prepare.records.thinning import Thinning
from sdm_engine.tools import occurrences

from .. import marks, parameters
from ..call import Call
from ..tool import RECORDS, Results, SdmTool


def _points_output(name: str, label: str, help: str, optional: bool = False) -> object:
    kind = Qgis.ProcessingSourceType.VectorPoint
    sink = QgsProcessingParameterFeatureSink(name, label, kind, None, optional)
    return parameters.described(sink, help)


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
        add(parameters.described(file, "Give a zipped download as it is."))
        add(*parameters.field_parameters("", "crs"))
        self.add_options(*sdm.options_of(sdm.import_occurrences), without=("response_type",))
        add(_points_output("OUTPUT", "Occurrences", "A point for each record, with its columns."))
        self.add_numbers(RECORDS="Records imported")

    def execute(self, call: Call) -> Results:
        path, sink = call.file("INPUT"), call.sink("OUTPUT")
        settings = call.settings(sdm.options_of(sdm.import_occurrences))
        table = occurrences.import_occurrences(path, progress=call.progress, **settings)
        return {"OUTPUT": sink.write_table(table, {}, table.geometry), "RECORDS": len(table)}


class _Select(SdmTool):
    GROUP = RECORDS
    MARKS: ClassVar = {"REJECTED": marks.reasons}

    def add_inputs(self, predictors_help: str) -> None:
        add = self.addParameter
        add(parameters.table_input("INPUT", "Occurrences", "Points, or a table with coordinates."))
        add(parameters.rasters_input("PREDICTORS", "Predictor layers", predictors_help, True))
        for parameter in parameters.field_parameters("INPUT", *parameters.RECORD_FIELDS):
            add(parameter)

    def add_outputs(self, label: str) -> None:
        self.addParameter(_points_output("OUTPUT", label, "The records that stay, unchanged."))
        help = "The other records, each with its reason."
        self.addParameter(_points_output("REJECTED", "Rejected records", help, optional=True))
        self.add_numbers(RECORDS="Records kept", REMOVED="Records rejected")

    def select(
        self, call: Call, tool: Callable[..., occurrences.Selection], kinds: Sequence[type[Options]]
    ) -> Results:
        source, layers = call.source("INPUT"), call.rasters("PREDICTORS")
        sink = call.sink("OUTPUT")
        others = call.sink("REJECTED") if call.given("REJECTED") else None
        found = tool(source.table, layers, progress=call.progress, **call.settings(kinds))
        keep = found.keep
        results = {"OUTPUT": sink.write_rows(source, keep, {}, found.points)}
        if others is not None:
            added = {"reason": found.reasons[~keep]}
            results["REJECTED"] = others.write_rows(source, ~keep, added, found.points)
        return {**results, "RECORDS": keep.sum(), "REMOVED": (~keep).sum()}


class CleanOccurrences(_Select):
    """Set aside faulty records, each with its reason.

    It finds missing, zero, impossible and swapped coordinates, duplicates, imprecise places, and
    fossil or captive records. With predictors it finds records off their grid. Old records and
    environmental outliers are rejected only if you ask. Each species is judged on its own.
    """

    NAME = "cleanoccurrences"
    TITLE = "Clean occurrences"
    RARE = "RESPONSE_FIELD", "SPECIES_FIELD", "CATEGORICAL", "OUTLIER_RANGES"

    def initAlgorithm(self, config: dict | None = None) -> None:
        self.add_inputs("To find records that are off the grid, swapped, or outliers.")
        for name, setting in (DateOptions.settings() | Cleaning.settings()).items():
            if name.endswith("_field"):
                field = QgsProcessingParameterField(
                    name.upper(), setting.label, None, "INPUT", optional=True
                )
                self.addParameter(parameters.described(field, setting.help, advanced=True))
        self.add_options(Cleaning)
        self.add_outputs("Clean records")

    def execute(self, call: Call) -> Results:
        return self.select(
            call, occurrences.clean_occurrences, sdm.options_of(sdm.clean_occurrences)
        )


class ThinOccurrences(_Select):
    """Drop records until none are too close together, on the ground or in their environment.

    Use it before fitting when collecting effort clusters along roads or near towns. Each species
    is thinned on its own, and absences apart from presences. No removed record could be put back.
    """

    NAME = "thinoccurrences"
    TITLE = "Thin occurrences"
    RARE = "RESPONSE_FIELD", "SPECIES_FIELD", "CATEGORICAL"

    def initAlgorithm(self, config: dict | None = None) -> None:
        self.add_inputs("For thinning by cell or by environment.")
        self.add_options(Thinning)
        self.add_outputs("Thinned records")

    def execute(self, call: Call) -> Results:
        return self.select(call, occurrences.thin_occurrences, sdm.options_of(sdm.thin_occurrences))
