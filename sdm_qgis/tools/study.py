"""`sdm:createstudy` and `sdm:runstudy`."""

from pathlib import Path

from qgis.core import (
    Qgis,
    QgsProcessingOutputFile,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterFolderDestination,
)

import sdm_engine as sdm
from sdm_engine.raster import tags
from sdm_engine.raster.band import bands_of

from .. import parameters
from ..call import Call
from ..parameters import with_help
from ..tool import STUDY, Results, SdmTool
from ..translation import tr

_FILTER = "Study files (*.toml *.TOML *.Toml)"


class CreateStudy(SdmTool):
    """Write a commented study file, which sets out a whole study of many species.

    Edit it in any text editor, then give it to 'Run a study'. It refers to the inputs by their
    files, so a layer's selection, filter or assigned CRS does not count.
    """

    NAME = "createstudy"
    TITLE = "Create a study file"
    GROUP = STUDY

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        folder = Qgis.ProcessingFileParameterBehavior.Folder
        self.add_settings(sdm.create_study)
        records = QgsProcessingParameterFile("OCCURRENCES", "Occurrences")
        add(with_help(records, "A file of points, sites or range polygons, of all the species."))
        help = "The training climate and any static layers."
        add(parameters.rasters_input("PREDICTORS", "Predictors", help, optional=True))
        for name, label, help in (
            ("SCENARIOS", "Folder of scenarios", "Future climates. Subfolders count."),
            ("MORE_SCENARIOS", "Second folder", "Such as hindcasts."),
        ):
            add(with_help(QgsProcessingParameterFile(name, label, folder, optional=True), help))
        help = "For each species' elevation range."
        add(parameters.raster_input("ELEVATION", "Elevation", help, optional=True))
        output = QgsProcessingParameterFileDestination("OUTPUT", "Study file", _FILTER)
        add(with_help(output, "Save it to a .toml file to edit it."))

    def execute(self, call: Call) -> Results:
        elevation = call.raster("ELEVATION")
        sdm.create_study(
            call.required_output("OUTPUT"),
            call.file("OCCURRENCES"),
            [layer.path for layer in call.rasters("PREDICTORS")],
            [call.file(name) for name in ("SCENARIOS", "MORE_SCENARIOS") if call.is_set(name)],
            elevation=elevation.path if elevation else None,
            progress=call.progress,
            **call.settings(sdm.create_study),
        )
        return {}


class RunStudy(SdmTool):
    """Model every species of a study file under every decision, and analyse the results.

    A species that fails is recorded, and the rest go on. To resume, run it again with the same
    folder: only species that are unfinished, or whose inputs changed, are redone.
    """

    NAME = "runstudy"
    TITLE = "Run a study"
    GROUP = STUDY

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        study = QgsProcessingParameterFile("STUDY", "Study file", fileFilter=_FILTER)
        add(with_help(study, "A .toml file, such as one from 'Create a study file'."))
        self.add_settings(sdm.run_study)
        output = QgsProcessingParameterFolderDestination("OUTPUT", "Output folder")
        add(with_help(output, "Tables, models and maps. A temporary folder cannot be resumed."))
        add(with_help(parameters.report_output(), "A copy of the folder's report.html."))
        self.addOutput(QgsProcessingOutputFile("TABLE", "Range change of every combination"))
        self.add_numbers(SPECIES="Species", REUSED="Species already done", FAILED="Failed species")

    def execute(self, call: Call) -> Results:
        result = sdm.run_study(
            call.file("STUDY"),
            call.required_output("OUTPUT"),
            report=None if call.flag("DRY_RUN") else call.output("REPORT"),
            progress=call.progress,
            **call.settings(sdm.run_study),
        )
        folder = Path(call.required_output("OUTPUT"))
        for path in sorted([*folder.glob("species/*/*.tif"), *folder.glob("change/*/*.tif")]):
            style = path.with_suffix(".qml")
            if not (style.exists() and style.stat().st_mtime >= path.stat().st_mtime):
                overlay = bands_of(path)[0].tags.get(tags.KIND) == "overlay"
                kind = tr("Overlay of ranges") if overlay else tr("Suitability")
                is_change = path.parents[1].name == "change"
                call.add_map(path, tr("Range change") if is_change else kind)
        for path in [] if call.flag("DRY_RUN") else sorted(folder.glob("richness/*.tif")):
            kind = tr("Species richness {when}").format(when=path.stem.replace("_", " "))
            call.add_map(path, kind, load=True)
        return {
            "TABLE": str(result.tables.get("results", "")),
            "SPECIES": len(result.pending) + len(result.reused),
            "REUSED": len(result.reused),
            "FAILED": len(result.failed),
        }
