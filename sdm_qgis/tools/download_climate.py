"""`sdm:downloadclimate`."""

from qgis.core import (
    QgsProcessingOutputFolder,
    QgsProcessingOutputRasterLayer,
    QgsProcessingOutputString,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFolderDestination,
)

import sdm_engine as sdm

from .. import parameters
from ..call import Call
from ..tool import PREPARE, Results
from ..translation import tr
from .network import NetworkTool


class DownloadClimate(NetworkTool):
    """Download the present and future climate around a species' records, ready for a forecast.

    It takes only the region and the ground that the species could reach, from CHELSA or WorldClim,
    and leaves the sea empty. The log gives the size first. Give current.tif to a fit tool, and the
    folder to 'Forecast under many scenarios'.

    What has arrived is kept, so a stopped run resumes and a second run needs no network. It uses
    the proxy in QGIS's network options. Cite the source as citation.txt says.
    """

    NAME = "downloadclimate"
    TITLE = "Download climate"
    GROUP = PREPARE
    ADVANCED = "RESPONSE_FIELD", "SPECIES_FIELD", "LOAD"

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        help = "Points, or a table with coordinates. The region is drawn around the presences."
        add(parameters.table_input("OCCURRENCES", "Occurrences", help, optional=True))
        help = "Replaces the region around the records."
        add(parameters.polygons_input("STUDY_AREA", "Study area", help))
        self.add_settings(sdm.download_climate)
        self.add_fields("OCCURRENCES", parameters.CLEANED_RECORD_FIELDS)
        load = QgsProcessingParameterBoolean("LOAD", "Open the present climate", True)
        add(parameters.with_help(load, "The futures stay in the folder."))
        folder = QgsProcessingParameterFolderDestination("OUTPUT", "Climate folder")
        add(parameters.with_help(folder, "current.tif, the folder 'future' and citation.txt."))
        self.addOutput(QgsProcessingOutputRasterLayer("CURRENT", "Present climate"))
        self.addOutput(QgsProcessingOutputFolder("SCENARIOS", "Folder of futures"))
        self.add_numbers(BYTES="Size of the download (bytes)")
        self.addOutput(QgsProcessingOutputString("SUMMARY", "Size, region and contents"))

    def execute(self, call: Call) -> Results:
        climate = sdm.download_climate(
            call.table("OCCURRENCES"),
            call.required_output("OUTPUT"),
            study_area=call.table("STUDY_AREA"),
            proxies=self._proxies,
            progress=call.progress,
            **call.settings(sdm.download_climate),
        )
        results: Results = {"BYTES": climate.bytes, "SUMMARY": climate.summary}
        if call.flag("DRY_RUN"):
            return results
        call.add_map(
            climate.current, tr("Present climate"), climate.citation, load=call.flag("LOAD")
        )
        scenarios = str(climate.scenarios) if climate.futures else None
        return results | {"CURRENT": str(climate.current), "SCENARIOS": scenarios}
