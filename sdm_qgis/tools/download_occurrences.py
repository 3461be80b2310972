"""`sdm:downloadoccurrences`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

from qgis.core import (
    Qgis,
    QgsApplication,
    QgsAuthMethodConfig,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputString,
    QgsProcessingParameterAuthConfig,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterString,
)

import sdm_engine as sdm

from .. import parameters, symbols
from ..call import Call
from ..parameters import with_help
from ..tool import RECORDS, Results
from .network import NetworkTool


class DownloadOccurrences(NetworkTool):
    """Download and clean a species' records from GBIF, with those of related species.

    A synonym is followed, and the log says what the name matched. The related species are the
    target group: give it to a fit, to correct for where people looked.

    GBIF asks you to cite a DOI. For one, give a free GBIF account, and allow some more minutes.
    This tool contacts api.gbif.org. A second run reads the cache, and needs no network.
    """

    NAME = "downloadoccurrences"
    TITLE = "Download occurrences"
    GROUP = RECORDS
    SYMBOLS: ClassVar = {"REJECTED": symbols.reasons}

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        species = QgsProcessingParameterString("SPECIES", "Species")
        add(with_help(species, "The scientific name, such as Lynx pardinus."))
        species.setMetadata({})  # there is no table yet from which to pick a name
        area = "Only records inside it are kept. A model needs the species' whole range."
        add(parameters.polygons_input("STUDY_AREA", "Study area", area))
        account = QgsProcessingParameterAuthConfig("ACCOUNT", "GBIF account", optional=True)
        login = "For a DOI. Add a Basic authentication with your GBIF user name and password."
        add(with_help(account, login))
        self.add_settings(sdm.download_occurrences)
        self._add_points("OUTPUT", "Occurrences", "The cleaned records, with their licences.")
        group = "Related species' records in the region. Skip it for a quicker run."
        self._add_points("TARGET_GROUP", "Target group", group, optional=True)
        rest = "The species' other records, each with its reason."
        self._add_points("REJECTED", "Rejected records", rest, optional=True, createByDefault=False)
        sets = "The count of records from each data set, and its licence."
        add(parameters.table_output("DATASETS", "Data sets", sets, optional=True))
        self.add_numbers(RECORDS="Records kept")
        self.addOutput(QgsProcessingOutputString("NAME", "Accepted name"))
        self.addOutput(QgsProcessingOutputString("MATCH", "What the name matched"))
        self.addOutput(QgsProcessingOutputString("CITATION", "Citation"))

    def _add_points(self, name: str, label: str, help: str, **flags: bool) -> None:
        kind = Qgis.ProcessingSourceType.VectorPoint
        sink = QgsProcessingParameterFeatureSink(name, label, kind, **flags)
        self.addParameter(with_help(sink, help))

    def prepareAlgorithm(
        self,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback | None,
    ) -> bool:
        # QGIS may ask for its master password, which it can do only on the main thread.
        entry = self.parameterAsString(parameters, "ACCOUNT", context)
        self._account = _stored_account(entry) if entry else None
        return super().prepareAlgorithm(parameters, context, feedback)

    def execute(self, call: Call) -> Results:
        if self._account and not all(self._account):
            # The entry is not repeated, in case a password was typed in its place.
            raise sdm.InputError(
                "The GBIF account cannot be read from QGIS's authentication store; choose a Basic "
                "authentication with a user name and password, and give QGIS's master password."
            )
        kept = call.sink("OUTPUT")
        group, rejected, datasets = map(
            call.optional_sink, ("TARGET_GROUP", "REJECTED", "DATASETS")
        )
        with TemporaryDirectory() as folder:
            result = sdm.download_occurrences(
                call.text("SPECIES"),
                target_group=Path(folder, "group.csv") if group else None,
                study_area=call.table("STUDY_AREA"),
                account=self._account,
                proxies=self._proxies,
                progress=call.progress,
                **call.settings(sdm.download_occurrences),
            )
        results: Results = {}
        for name, sink, table in (
            ("OUTPUT", kept, result.table),
            ("TARGET_GROUP", group, result.group),
            ("REJECTED", rejected, result.rejected),
        ):
            if sink is not None:
                results[name] = sink.write_columns(table.as_columns({}), table.geometry)
        if group is not None and not len(result.group):
            results["TARGET_GROUP"] = None  # so that a model's next step fits without one
        if datasets is not None:
            results["DATASETS"] = datasets.write_columns(result.datasets)
        facts = {"NAME": result.name, "MATCH": result.match, "CITATION": result.citation}
        return results | facts | {"RECORDS": result.records}


def _stored_account(entry: str) -> tuple[str, str]:
    """The user name and password, which are empty if QGIS cannot give them."""
    manager, config = QgsApplication.authManager(), QgsAuthMethodConfig()
    if entry in manager.configIds():
        manager.loadAuthenticationConfig(entry, config, True)
    return config.config("username"), config.config("password")
