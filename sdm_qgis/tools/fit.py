"""`sdm:fitensemble`, and `sdm:fit<id>` for each algorithm."""

import inspect

from qgis.core import QgsProcessingParameterEnum

import sdm_engine as sdm
from sdm_engine.base import names
from sdm_engine.data.sample import CONTINUOUS, PRESENCE

from .. import parameters
from ..call import Call
from ..columns import chosen_columns, columns_input
from ..tool import FIT, Group, Results, SdmTool

_CONSENSUS_SETTINGS = "method", "cutoff"
_SHARED_HELP = """
Give raster layers or, under Advanced, the columns that hold the variables. With presences only,
repeats within a cell are dropped and background cells are drawn from the layers.

The scores come from spatial blocks that the model did not see. Next, map the model with
'Project a model onto layers'.
"""


class _Fit(SdmTool):
    ADVANCED: tuple[str, ...] = (
        "PREDICTOR_FIELDS",
        "SPECIES_FIELD",
        "BACKGROUND",
        "BIAS",
    )

    def help_text(self) -> str:
        return f"{self.method_help()}\n{_SHARED_HELP}"

    def method_help(self) -> str:
        return super().help_text()

    def add_method_parameters(self) -> None:
        raise NotImplementedError

    def algorithms(self, call: Call) -> list[sdm.Algorithm | str] | None:
        raise NotImplementedError

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        help = (
            "Points, range polygons, or a table with columns of coordinates. Needed unless you "
            "give a presence raster."
        )
        add(parameters.table_input("OCCURRENCES", "Occurrences", help, optional=True))
        help = "Above 0 is a presence, 0 an absence, and nodata is unknown."
        raster = parameters.raster_input(
            "PRESENCE_RASTER", "Presence raster, instead of occurrences", help, optional=True
        )
        add(parameters.with_help(raster, help, advanced=True))
        add(
            parameters.rasters_input(
                "PREDICTORS", "Predictor layers", "Each band is one variable.", optional=True
            )
        )
        help = "Columns of the occurrences that hold the variables."
        add(columns_input("PREDICTOR_FIELDS", "Predictor fields, instead of layers", help))
        self.add_fields("OCCURRENCES")
        self.add_column_setting(sdm.fit, "date_field", "OCCURRENCES")
        self.add_column_setting(sdm.fit, "fold_field", "OCCURRENCES")
        self.add_settings(sdm.fit, without=_CONSENSUS_SETTINGS)
        self.add_method_parameters()
        help = "Your own, instead of random cells. Several draws are pooled."
        add(parameters.table_input("BACKGROUND", "Background points", help, optional=True))
        for parameter in parameters.background_inputs():
            add(parameter)
        add(parameters.model_output("OUTPUT", "Model"))
        add(parameters.report_output())
        self.add_numbers(
            AUC="Held-out AUC",
            TSS="Held-out TSS",
            THRESHOLD="Threshold",
            PRESENCES="Presences used",
            **parameters.QUANTITY_SCORES,
        )

    def execute(self, call: Call) -> Results:
        if call.is_set("OCCURRENCES") == call.is_set("PRESENCE_RASTER"):
            raise sdm.InputError("Give either occurrences or a presence raster.")
        table = call.table("OCCURRENCES")
        model = sdm.fit(
            call.required_raster("PRESENCE_RASTER") if table is None else table,
            call.rasters("PREDICTORS"),
            self.algorithms(call),
            predictor_fields=chosen_columns(call, "PREDICTOR_FIELDS", table),
            background=call.table("BACKGROUND"),
            target_group=call.table("TARGET_GROUP"),
            study_area=call.table("STUDY_AREA"),
            bias=call.raster("BIAS"),
            output=call.required_output("OUTPUT"),
            report=call.output("REPORT"),
            progress=call.progress,
            **call.settings(sdm.fit),
        )
        return {
            "AUC": model.metrics.auc,
            "TSS": model.metrics.tss,
            "THRESHOLD": model.threshold,
            "PRESENCES": model.sample.n_presences,
            **(parameters.quantity_scores(model.errors) if model.sample.is_quantity else {}),
        }


class FitEnsemble(_Fit):
    """Fit several algorithms and combine them. Start here: it is usually better than any one.

    Algorithms that the records are too few for are left out, and the report says so.

    If you have records of other species that were collected in the same way, give them as the
    target group. Nothing else improves the map as much.
    """

    NAME = "fitensemble"
    TITLE = "Fit an ensemble (recommended)"
    GROUP = FIT
    ADVANCED = (*_Fit.ADVANCED, "RESPONSE_TYPE", "METHOD")

    def add_method_parameters(self) -> None:
        choice = QgsProcessingParameterEnum(
            "ALGORITHMS",
            "Algorithms, if not the recommended ones",
            list(sdm.ALGORITHMS),
            allowMultiple=True,
            optional=True,
            usesStaticStrings=True,
        )
        titles = "; ".join(f"{name}: {kind.title}" for name, kind in sdm.ALGORITHMS.items())
        help = f"Leave it empty for the members that suit your data. Or choose among {titles}."
        self.addParameter(parameters.with_help(choice, help))
        self.add_settings(sdm.fit, only=_CONSENSUS_SETTINGS)

    def algorithms(self, call: Call) -> list[sdm.Algorithm | str] | None:
        return list(call.choices("ALGORITHMS")) if call.is_set("ALGORITHMS") else None


class FitAlgorithm(_Fit):
    def __init__(self, algorithm: type[sdm.Algorithm]) -> None:
        super().__init__()
        self._algorithm = algorithm
        self.ADVANCED = (*self.ADVANCED, "STUDY_AREA")
        if PRESENCE in algorithm.response_types:
            self.ADVANCED = (*self.ADVANCED, "RESPONSE_TYPE")
        else:
            self.ADVANCED = (*self.ADVANCED, "TARGET_GROUP")
        self.NAME = f"fit{algorithm.name}"
        self.TITLE = f"Fit {algorithm.title}"
        self.GROUP = Group(
            f"fit{names.plain(algorithm.family)}", f"{FIT.title}: {algorithm.family.lower()}"
        )

    def createInstance(self) -> "FitAlgorithm":
        return FitAlgorithm(self._algorithm)

    def method_help(self) -> str:
        return inspect.cleandoc(self._algorithm.__doc__ or "")

    def add_method_parameters(self) -> None:
        self.add_settings(self._algorithm)
        if PRESENCE not in self._algorithm.response_types:
            self.parameterDefinition("RESPONSE_TYPE").setGuiDefaultValueOverride(CONTINUOUS)

    def algorithms(self, call: Call) -> list[sdm.Algorithm | str]:
        return [self._algorithm(**call.settings(self._algorithm))]
