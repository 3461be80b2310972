"""The analyses of a forecast, as tools on any rasters."""

from qgis.core import Qgis, QgsProcessingParameterMultipleLayers, QgsProcessingParameterString

import sdm_engine as sdm

from .. import parameters
from ..call import Call
from ..tool import ANALYSE, FIT, Results, SdmTool

_THRESHOLD = "Not needed for maps of 1 and 0, or for this plugin's maps, which carry theirs."


class _Analysis(SdmTool):
    GROUP = ANALYSE

    def add_threshold(self) -> None:
        self.addParameter(parameters.optional_number("THRESHOLD", "Threshold", _THRESHOLD))


class Uncertainty(_Analysis):
    """Map how much several maps of one period disagree, and which source causes it.

    The sources are algorithm, replicate, GCM and emissions, read from the maps and their names,
    or the columns of your own table.
    """

    NAME = "uncertainty"
    TITLE = "Map uncertainty and its sources"

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.rasters_input("INPUT", "Suitability maps", "Every band counts as a map."))
        help = "A row for each map, in order, and a column for each source."
        add(parameters.table_input("DESIGN", "Table of sources", help, optional=True))
        self.add_settings(sdm.uncertainty)
        add(
            parameters.raster_output(
                "OUTPUT", "Spread among maps", "Bands: SD, range and two quantiles."
            )
        )
        add(
            parameters.raster_output(
                "SHARES", "Shares of variance", "A band for each source.", optional=True
            )
        )
        add(
            parameters.raster_output(
                "DOMINANT",
                "Dominant source",
                "The source with the largest share of the variance.",
                optional=True,
            )
        )
        add(parameters.table_output("TABLE", "Overall shares", "Weighted by area.", optional=True))

    def execute(self, call: Call) -> Results:
        maps = call.rasters("INPUT")
        design = call.table("DESIGN")
        sink = call.optional_sink("TABLE")
        shares = sdm.uncertainty(
            maps,
            call.required_output("OUTPUT"),
            design=design,
            shares=call.output("SHARES"),
            dominant=call.output("DOMINANT"),
            progress=call.progress,
            **call.settings(sdm.uncertainty),
        )
        columns: dict[str, list] = {"source": list(shares), "share": list(shares.values())}
        return {"TABLE": sink.write_columns(columns)} if sink else {}


class Agreement(_Analysis):
    """Map the share of futures that gain, lose and keep each place, and the refugia that last."""

    NAME = "agreement"
    TITLE = "Map agreement and refugia"

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.rasters_input("CURRENT", "Current map", "One, or one for each future."))
        add(parameters.rasters_input("FUTURES", "Future maps", "Suitability, or 1 and 0."))
        self.add_threshold()
        self.add_settings(sdm.agreement)
        add(
            parameters.raster_output(
                "OUTPUT", "Agreement among futures", "Bands: gain, loss and keeping."
            )
        )
        add(parameters.raster_output("REFUGIA", "Refugia", "Where the range lasts.", optional=True))
        self.add_numbers(REFUGIA_KM2="Refugia (km²)")

    def execute(self, call: Call) -> Results:
        area = sdm.agreement(
            call.rasters("CURRENT"),
            call.rasters("FUTURES"),
            call.required_output("OUTPUT"),
            refugia=call.output("REFUGIA"),
            threshold=call.number("THRESHOLD"),
            progress=call.progress,
            **call.settings(sdm.agreement),
        )
        return {"REFUGIA_KM2": area}


class Novelty(_Analysis):
    """Map where a climate is unlike a model's training data, or unlike the baseline layers.

    The bands are MESS, its most dissimilar variable, ExDet (below 0 beyond the ranges, above 1 a
    new combination), the distance to the nearest training row, and what clamping changes.
    """

    NAME = "novelty"
    TITLE = "Map novel climate"

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.model_input(optional=True))
        add(parameters.rasters_input("PREDICTORS", "Predictor layers", "The climate to judge."))
        help = "What to compare with if there is no model, and any static layers."
        add(parameters.rasters_input("BASELINE", "Baseline layers", help, optional=True))
        self.add_settings(sdm.fit, only=["categorical"])
        self.add_settings(sdm.novelty)
        add(
            parameters.raster_output(
                "OUTPUT",
                "Novel climate (MESS)",
                "The first band is MESS: below 0, some variable is beyond its range.",
            )
        )
        add(
            parameters.raster_output(
                "EXTRAPOLATION",
                "Extrapolation",
                "Classes: within the training range, beyond it, or a class that is new.",
                optional=True,
            )
        )
        help = "The variable that is furthest beyond its range."
        add(parameters.raster_output("VARIABLE", "Most dissimilar variable", help, optional=True))
        self.add_numbers(
            NOVEL_SHARE="Share of the area that is novel", NOVEL_CLASS_KM2="New classes (km²)"
        )

    def execute(self, call: Call) -> Results:
        share, area = sdm.novelty(
            call.rasters("PREDICTORS"),
            call.required_output("OUTPUT"),
            model=call.optional_file("MODEL"),
            baseline=call.rasters("BASELINE"),
            categorical=call.text("CATEGORICAL"),
            extrapolation=call.output("EXTRAPOLATION"),
            variable=call.output("VARIABLE"),
            progress=call.progress,
            **call.settings(sdm.novelty),
        )
        return {"NOVEL_SHARE": share, "NOVEL_CLASS_KM2": area}


class Dispersal(_Analysis):
    """Step a range through successive futures, at a limited speed and around barriers."""

    NAME = "dispersal"
    TITLE = "Limit a range by dispersal"

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.raster_input("CURRENT", "Current map", "Suitability, or 1 and 0."))
        add(parameters.rasters_input("FUTURES", "Future maps", "One for each period."))
        years = QgsProcessingParameterString("YEARS", "Their years", optional=True)
        add(parameters.with_help(years, "Such as 2050, 2090. By default, from the maps' periods."))
        add(
            parameters.raster_input(
                "BARRIERS", "Barriers", "Cells above 0 cannot be crossed.", optional=True
            )
        )
        self.add_threshold()
        self.add_settings(sdm.dispersal)
        add(parameters.raster_output("OUTPUT", "Occupied range", "A band for each period."))
        self.add_numbers(OCCUPIED_KM2="Occupied in the last period (km²)", RCI="Range change index")

    def execute(self, call: Call) -> Results:
        years = sdm.dispersal(
            call.required_raster("CURRENT"),
            call.rasters("FUTURES"),
            call.required_output("OUTPUT"),
            years=call.numbers("YEARS"),
            barriers=call.raster("BARRIERS"),
            threshold=call.number("THRESHOLD"),
            progress=call.progress,
            **call.settings(sdm.dispersal),
        )
        last = years.iloc[-1]
        return {"OCCUPIED_KM2": last["occupied_km2"], "RCI": last["rci_limited"]}


class HabitatFilter(_Analysis):
    """Set climatic suitability to 0 wherever the land cover does not suit the species."""

    NAME = "habitatfilter"
    TITLE = "Filter a map by land cover"

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.raster_input("INPUT", "Suitability map", "Its grid and threshold are kept."))
        add(
            parameters.raster_input(
                "HABITAT", "Land cover", "Finer cells give their commonest class."
            )
        )
        self.add_settings(sdm.filter_by_habitat)
        add(parameters.raster_output("OUTPUT", "Filtered suitability", "0 outside the habitat."))

    def execute(self, call: Call) -> Results:
        sdm.filter_by_habitat(
            call.required_raster("INPUT"),
            call.required_raster("HABITAT"),
            call.required_output("OUTPUT"),
            progress=call.progress,
            **call.settings(sdm.filter_by_habitat),
        )
        return {}


class CompareMaps(_Analysis):
    """Give Pearson's r, kappa and Schoener's D for each pair of maps, and overlay their ranges."""

    NAME = "comparemaps"
    TITLE = "Compare maps"

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.rasters_input("INPUT", "Suitability maps", "Every band counts as a map."))
        self.add_threshold()
        add(parameters.table_output("OUTPUT", "Likeness of maps", "A row for each pair."))
        add(
            parameters.raster_output(
                "OVERLAY", "Overlay of ranges", "How many call each cell suitable.", optional=True
            )
        )
        self.add_numbers(
            INCONGRUENT_SHARE="Share of all the ranges' area on which they disagree",
            INCONGRUENT_RATIO="Area of disagreement over that of full agreement",
        )

    def execute(self, call: Call) -> Results:
        maps = call.rasters("INPUT")
        sink = call.sink("OUTPUT")
        threshold = call.number("THRESHOLD")
        pairs, totals = sdm.compare_maps(
            maps, call.output("OVERLAY"), threshold=threshold, progress=call.progress
        )
        return {
            "OUTPUT": sink.write_columns(pairs),
            "INCONGRUENT_SHARE": totals.incongruent_share,
            "INCONGRUENT_RATIO": totals.incongruent_ratio,
        }


class Richness(_Analysis):
    """Add up several species' maps; with their futures, also map gain, loss and turnover."""

    NAME = "richness"
    TITLE = "Map species richness"

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        add(parameters.rasters_input("CURRENT", "Current maps", "One band for each species."))
        help = "Paired by species or band name, or else in order."
        add(parameters.rasters_input("FUTURE", "Future maps", help, optional=True))
        self.add_threshold()
        self.add_settings(sdm.richness)
        add(
            parameters.raster_output(
                "OUTPUT",
                "Species richness",
                "Species in each cell. Futures add bands: richness, gain, loss and turnover.",
            )
        )

    def execute(self, call: Call) -> Results:
        sdm.richness(
            call.rasters("CURRENT"),
            call.required_output("OUTPUT"),
            future=call.rasters("FUTURE"),
            threshold=call.number("THRESHOLD"),
            progress=call.progress,
            **call.settings(sdm.richness),
        )
        return {}


class CombineModels(SdmTool):
    """Make one ensemble from models that were fitted separately, or drop a model's weak members.

    Models that were tested on the same rows and folds keep their held-out scores.
    """

    NAME = "combinemodels"
    TITLE = "Combine or filter models"
    GROUP = FIT

    def initAlgorithm(self, config: dict | None = None) -> None:
        files = QgsProcessingParameterMultipleLayers(
            "MODELS", "Models", Qgis.ProcessingSourceType.File
        )
        self.addParameter(parameters.with_help(files, "One of them must have all the variables."))
        self.add_settings(sdm.combine_models)
        self.addParameter(parameters.model_output("OUTPUT", "Model"))
        self.add_numbers(AUC="Held-out AUC", TSS="Held-out TSS", THRESHOLD="Threshold")

    def execute(self, call: Call) -> Results:
        settings = call.settings(sdm.combine_models)
        model = sdm.combine_models(
            call.files("MODELS"), call.required_output("OUTPUT"), progress=call.progress, **settings
        )
        return {"AUC": model.metrics.auc, "TSS": model.metrics.tss, "THRESHOLD": model.threshold}
