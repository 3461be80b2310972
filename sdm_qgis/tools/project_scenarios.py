"""`sdm:projectscenarios`."""

from pathlib import Path

from qgis.core import (
    Qgis,
    QgsProcessingOutputFile,
    QgsProcessingOutputMultipleLayers,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterFolderDestination,
)

import sdm_engine as sdm
from sdm_engine.tools.scenario_run import BASELINE

from .. import parameters
from ..call import Call
from ..periods import years_of
from ..tool import MAP, Results, SdmTool
from ..translation import tr
from .range_change import (
    CHANGE_CODES,
    add_detail_inputs,
    add_patches_output,
    detail_inputs,
    patches_output,
)

# The title and meaning of the maps in each subfolder.
MAP_KINDS = {
    "suitability": ("Suitability", "The model's score for each cell."),
    "consensus": ("Suitability", "The scores of one pathway's climate models, pooled."),
    "expected": ("Expected occurrence", "The chance of finding it, which lags behind the climate."),
    "change": ("Range change", CHANGE_CODES),
    "uncertainty": ("Spread among maps", "Bands: SD, range and two quantiles."),
    "variance": ("Shares of variance", "A band for each source."),
    "dominant": ("Dominant source", "The source with the largest share of the variance."),
    "agreement": ("Agreement among futures", "Bands: gain, loss and keeping."),
    "clusters": ("Each cluster's mean", "A band for each cluster, named with its share."),
    "novelty": ("Novel climate (MESS)", "Below 0, some variable is beyond its range."),
    "extrapolation": ("Extrapolation", "Where the climate is beyond the training range."),
    "dispersal": ("Occupied range", "A band for each period."),
    "refugia": ("Refugia", "Where the range lasts."),
}


class ProjectScenarios(SdmTool):
    """Map a model under every climate in a folder, and say how the range changes and how surely.

    Names such as GFDL-ESM4_ssp370_2066-2095.tif, and WorldClim's and CHELSA's, are understood. The
    log shows what was inferred; to correct it, edit the output's scenarios.csv and give that.

    Climate models are pooled within each pathway and period. A GCM's own hindcast, if there is one,
    is its baseline.
    """

    NAME = "projectscenarios"
    TITLE = "Forecast under many scenarios"
    GROUP = MAP
    ADVANCED = ("HABITAT_CLASSES",)

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        folder = Qgis.ProcessingFileParameterBehavior.Folder
        add(parameters.model_input())
        help = (
            "The present climate, and any static layers. By default, a present-day file among "
            "the scenarios, or else the training layers."
        )
        add(parameters.rasters_input("BASELINE", "Baseline layers", help, optional=True))
        for name, label, help, advanced in (
            (
                "SCENARIOS",
                "Folder of scenarios",
                "Subfolders count. A table's path works too.",
                False,
            ),
            (
                "MORE_SCENARIOS",
                "Second folder",
                "Such as hindcasts, or another species' forecast.",
                True,
            ),
        ):
            parameter = QgsProcessingParameterFile(name, label, folder, optional=True)
            add(parameters.with_help(parameter, help, advanced=advanced))
        table = QgsProcessingParameterFile("SCENARIO_TABLE", "Table of scenarios", optional=True)
        add(parameters.with_help(table, "Columns gcm, emissions, period and file.", advanced=True))
        self.add_settings(sdm.project_scenarios, without=["raw_members"])
        help = "By default, the model's."
        threshold = parameters.optional_number("THRESHOLD", "Threshold", help)
        add(parameters.with_help(threshold, help, advanced=True))
        add_detail_inputs(self)
        for name, label, help in (
            ("BARRIERS", "Barriers to dispersal", "Cells above 0 cannot be crossed."),
            ("HABITAT", "Land cover", "Scores become 0 outside its usable classes."),
        ):
            raster = parameters.raster_input(name, label, help, optional=True)
            add(parameters.with_help(raster, help, advanced=True))
        load = QgsProcessingParameterBoolean(
            "LOAD", "Open the baseline, and each pathway's consensus and change", True
        )
        add(parameters.with_help(load, "The other maps stay in the folder, with their styles."))
        output = QgsProcessingParameterFolderDestination("OUTPUT", "Output folder")
        add(
            parameters.with_help(output, "Maps, and range_change.csv with a row for each scenario.")
        )
        add(
            parameters.with_help(
                parameters.report_output(), "Maps, areas and sources of uncertainty."
            )
        )
        formats = "HTML files (*.html);;PDF files (*.pdf)"
        brief = QgsProcessingParameterFileDestination(
            "BRIEF", "One-page brief", formats, optional=True, createByDefault=False
        )
        add(parameters.with_help(brief, "For a manager. End its name in .html or .pdf."))
        add_patches_output(self)
        self.addOutput(QgsProcessingOutputMultipleLayers("LAYERS", "Each scenario's suitability"))
        self.addOutput(QgsProcessingOutputFile("TABLE", "Range change of each scenario"))
        self.add_numbers(
            EOO_KM2="The records' extent of occurrence (km²)",
            AOO_KM2="The records' area of occupancy (km²)",
        )

    def execute(self, call: Call) -> Results:
        sources = [
            call.file(name)
            for name in ("SCENARIOS", "SCENARIO_TABLE", "MORE_SCENARIOS")
            if call.is_set(name)
        ]
        if not sources:
            raise sdm.InputError("There are no scenarios; choose their folder, or a table of them.")
        folder = call.required_output("OUTPUT")
        forecast = sdm.project_scenarios(
            call.file("MODEL"),
            sources,
            folder,
            baseline=call.rasters("BASELINE"),
            report=call.output("REPORT"),
            brief=call.output("BRIEF"),
            patches=patches_output(call),
            threshold=call.number("THRESHOLD"),
            barriers=call.raster("BARRIERS"),
            habitat=call.raster("HABITAT"),
            progress=call.progress,
            **detail_inputs(call),
            **call.settings(sdm.project_scenarios),
        )
        _add_maps(call, forecast)
        return {
            "LAYERS": list(map(str, forecast.layers)),
            "TABLE": str(Path(folder, "range_change.csv")),
            "EOO_KM2": forecast.occupied and forecast.occupied.eoo_km2,
            "AOO_KM2": forecast.occupied and forecast.occupied.aoo_km2,
        }


def _add_maps(call: Call, forecast: sdm.Forecast) -> None:
    """Style every map, and open the baseline's and each period's, with the changes on top."""
    period_names = {row["scenario"] for row in forecast.periods}
    starts = [years[0] for row in forecast.periods if (years := years_of(row["period"]))]
    # A baseline with no years of its own lasts until the first future, or the controller would
    # show it in every period.
    default = parameters.settings_of(sdm.project_scenarios)["baseline_year"].default
    baseline_year = int(call.settings(sdm.project_scenarios).get("baseline_year", default))
    future_starts = [year for year in starts if year > baseline_year]
    for path in sorted(forecast.maps, key=lambda path: path.parent.name != "change"):
        folder = path.parent.name if path.parent.name in MAP_KINDS else path.stem
        kind, meaning = map(tr, MAP_KINDS.get(folder, (path.stem, "")))
        if (folder, path.stem) == ("suitability", BASELINE):
            kind = tr("Baseline suitability")
            years = (baseline_year, min(future_starts)) if future_starts else None
            call.add_map(path, kind, meaning, load=call.flag("LOAD"), years=years)
        else:
            shown = (
                call.flag("LOAD")
                and path.stem in period_names
                and folder in ("consensus", "change")
            )
            call.add_map(path, kind, meaning, load=shown)
