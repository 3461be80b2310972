"""`sdm:createexample`."""

from qgis.core import (
    QgsProcessingOutputMultipleLayers,
    QgsProcessingOutputRasterLayer,
    QgsProcessingOutputString,
    QgsProcessingOutputVectorLayer,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFolderDestination,
)

import sdm_engine as sdm

from .. import parameters, symbols
from ..call import Call
from ..tool import START, Results, SdmTool
from ..translation import tr

_MAPS = {
    "CLIMATE": "Current climate",
    "ELEVATION": "Elevation",
    "LANDCOVER": "Land cover",
    "TRUTH": "True probability of presence",
}
_TABLES = {"OCCURRENCES": "Presence-only records", "SURVEYS": "Surveys"}
_CSV = "type=csv&xField=longitude&yField=latitude&crs=EPSG:4326"
_LISTS = {"FUTURES": "Future climates", "HINDCASTS": "Hindcasts"}


class CreateExample(SdmTool):
    """Make a virtual country to practise on: climate, futures, records and surveys.

    Its species are made up, so their true distributions are known and any model can be checked
    against them. Next, run 'Fit an ensemble' on the records of Virtualis montana
    (occurrences.csv) and the current climate (current.tif).
    """

    NAME = "createexample"
    TITLE = "Create example data"
    GROUP = START
    ADVANCED = "COLUMNS", "ROWS", "SPECIES", "RECORDS", "SITES", "GCMS"

    def initAlgorithm(self, config: dict | None = None) -> None:
        self.add_settings(sdm.create_example)
        load = QgsProcessingParameterBoolean("LOAD", "Open the records and today's layers", True)
        self.addParameter(parameters.with_help(load, "The futures stay in the folder."))
        folder = QgsProcessingParameterFolderDestination("OUTPUT", "Example folder")
        self.addParameter(parameters.with_help(folder, "It is created if need be."))
        for kind, outputs in (
            (QgsProcessingOutputRasterLayer, _MAPS),
            (QgsProcessingOutputVectorLayer, _TABLES),
            (QgsProcessingOutputMultipleLayers, _LISTS),
        ):
            for name, label in outputs.items():
                self.addOutput(kind(name, label))
        self.addOutput(QgsProcessingOutputString("FIRST_SPECIES", "Name of the first species"))

    def execute(self, call: Call) -> Results:
        folder = call.required_output("OUTPUT")
        files = sdm.create_example(
            folder, progress=call.progress, **call.settings(sdm.create_example)
        )
        load = call.flag("LOAD")
        group = tr("Example data")
        for name in _MAPS:
            call.add_map(getattr(files, name.lower()), tr(_MAPS[name]), load=load, group=group)
        for name, make_renderer in ("OCCURRENCES", symbols.records), ("SURVEYS", symbols.sites):
            if load:
                source = (
                    f"delimitedtext://{getattr(files, name.lower()).absolute().as_uri()}?{_CSV}"
                )
                call.open_points(source, tr(_TABLES[name]), group, make_renderer)
        return {
            **{name: str(getattr(files, name.lower())) for name in _MAPS | _TABLES},
            **{name: list(map(str, getattr(files, name.lower()))) for name in _LISTS},
            "FIRST_SPECIES": files.species[0],
        }
