"""`sdm:surveydesign`, `sdm:surveygaps` and `sdm:samplesize`."""

from dataclasses import asdict
from typing import ClassVar

import sdm_engine as sdm

from .. import parameters, symbols
from ..call import Call
from ..tool import SURVEY, Results, SdmTool


class _SurveyTool(SdmTool):
    GROUP = SURVEY

    def add_inputs(self, sites: str, help: str, *, optional: bool) -> None:
        add = self.addParameter
        add(parameters.rasters_input("PREDICTORS", "Predictor layers", "The conditions to cover."))
        add(parameters.table_input(sites, "Surveyed sites", help, optional=optional))
        add(parameters.polygons_input("STUDY_AREA", "Study area", "Only its cells count."))
        self.add_fields(sites, parameters.COORDINATE_FIELDS)


class SurveyDesign(_SurveyTool):
    """Choose survey sites that cover the range of the predictors.

    Cells are grouped into strata of similar conditions, and each stratum gets equally many sites,
    at random within it. Sites that are already surveyed count, so new ones go to the gaps.

    If you cannot visit them all, go by priority.
    """

    NAME = "surveydesign"
    TITLE = "Design a survey"
    SYMBOLS: ClassVar = {"OUTPUT": symbols.sites}

    def initAlgorithm(self, config: dict | None = None) -> None:
        self.add_inputs("EXISTING", "Those that the new sites should complement.", optional=True)
        self.add_settings(sdm.survey_design)
        help = "Points with their priority, their stratum and the layers' values."
        self.addParameter(parameters.table_output("OUTPUT", "Survey sites", help))

    def execute(self, call: Call) -> Results:
        layers = call.rasters("PREDICTORS")
        existing = call.table("EXISTING")
        area = call.table("STUDY_AREA")
        settings = call.settings(sdm.survey_design)
        sink = call.sink("OUTPUT")
        sites = sdm.survey_design(
            layers, existing=existing, study_area=area, progress=call.progress, **settings
        )
        return {"OUTPUT": sink.write_columns(sites.columns, sites.points)}


class SurveyGaps(_SurveyTool):
    """Map the conditions that a survey has not sampled.

    Each cell gets its difference from the most similar site, in standard deviations. That finds
    unsampled combinations and gaps within the sites' range, as well as conditions beyond it.
    """

    NAME = "surveygaps"
    TITLE = "Map unsampled conditions"

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        self.add_inputs("INPUT", "Every row counts, whatever was found there.", optional=False)
        self.add_settings(sdm.survey_gaps)
        help = "0 where a site has the same conditions; higher is less well sampled."
        add(parameters.raster_output("OUTPUT", "Unsampled conditions", help))
        help = "Below 0, some variable is beyond the range of the sites."
        add(parameters.raster_output("NOVELTY", "Similarity (MESS)", help, optional=True))
        self.add_numbers(UNSAMPLED_SHARE="Share of the area beyond the sites' range")

    def execute(self, call: Call) -> Results:
        share = sdm.survey_gaps(
            call.source("INPUT").table,
            call.rasters("PREDICTORS"),
            call.required_output("OUTPUT"),
            study_area=call.table("STUDY_AREA"),
            novelty=call.output("NOVELTY"),
            progress=call.progress,
            **call.settings(sdm.survey_gaps),
        )
        return {"UNSAMPLED_SHARE": share}


class SampleSize(SdmTool):
    """Find how many sites a target standard error needs, from a pilot or from the prevalence.

    Four times the sites halve a standard error. Sites are taken to be independent, and the species
    to be found wherever it lives; otherwise you need more.
    """

    NAME = "samplesize"
    TITLE = "Find the sample size"
    GROUP = SURVEY

    def initAlgorithm(self, config: dict | None = None) -> None:
        self.add_settings(sdm.sample_size)
        self.add_numbers(
            SITES="Sites needed",
            MORE_SITES="Sites needed beyond the pilot",
            FOR_PRECISION="Sites for the standard error",
            FOR_MODEL="Sites for the degrees of freedom",
        )

    def execute(self, call: Call) -> Results:
        size = sdm.sample_size(progress=call.progress, **call.settings(sdm.sample_size))
        return {name.upper(): value for name, value in asdict(size).items()}
