"""`sdm:nicheoverlap`."""

from typing import Any

import sdm_engine as sdm

from .. import parameters
from ..call import Call
from ..tool import EVALUATE, Results, SdmTool

_NUMBERS = {
    "SCHOENER_D": "Schoener's D",
    "WARREN_I": "Warren's I",
    "EXPANSION": "Expansion",
    "STABILITY": "Stability",
    "UNFILLING": "Unfilling",
    "EQUIVALENCY_P": "P of equivalency",
    "SIMILARITY_P": "P of similarity",
}


class NicheOverlap(SdmTool):
    """Compare the niches of two species, or of a native and an invaded range.

    Give two sets of records, or one with two species or two study areas, or two fitted models.
    The native range comes first. Each set is cleaned and gets its region as in a fit.

    It gives Schoener's D, Warren's I, expansion and unfilling on two principal components
    (Broennimann et al. 2012), with tests of equivalency and similarity.
    """

    NAME = "nicheoverlap"
    TITLE = "Compare two niches"
    GROUP = EVALUATE
    ADVANCED = (
        "RESPONSE_FIELD",
        "RESPONSE_TYPE",
        "SPECIES_FIELD",
        "CATEGORICAL",
        "SECOND_PREDICTORS",
        "TARGET_GROUP",
    )

    def initAlgorithm(self, config: dict | None = None) -> None:
        add = self.addParameter
        help = "The first species, or the native range. Or give a model below."
        add(parameters.table_input("OCCURRENCES", "Occurrences", help, optional=True))
        self.add_fields("OCCURRENCES")
        help = "The second species, or the invaded range. By default, the same records."
        add(parameters.table_input("SECOND_OCCURRENCES", "Second occurrences", help, optional=True))
        self.add_settings(sdm.niche_overlap, only=["second_species"])
        help = "Each band is one variable. Classes are left out."
        add(parameters.rasters_input("PREDICTORS", "Predictor layers", help, optional=True))
        help = "The same variables in the same units, if the second set lies on other layers."
        add(parameters.rasters_input("SECOND_PREDICTORS", "Second layers", help, optional=True))
        help = "The set's region, outside which its records are left out. By default, near them."
        add(parameters.polygons_input("STUDY_AREA", "Study area", help))
        add(parameters.polygons_input("SECOND_STUDY_AREA", "Second study area", help))
        help = "Records collected in the same way. Their sites then stand for the regions."
        add(parameters.table_input("TARGET_GROUP", "Target group", help, optional=True))
        help = "Instead of that set's occurrences: the model's rows are used."
        for name, label in ("MODEL", "Model"), ("SECOND_MODEL", "Second model"):
            model = parameters.model_input(optional=True)
            model.setName(name)
            model.setDescription(label)
            add(parameters.with_help(model, help))
        self.add_settings(sdm.niche_overlap)
        add(parameters.table_output("OUTPUT", "Niche overlap", "One row, of every measure and P."))
        add(parameters.with_help(parameters.report_output(), "The niches, measures and tests."))
        self.add_numbers(**_NUMBERS)

    def execute(self, call: Call) -> Results:
        first, second = _given(call, ""), _given(call, "SECOND_")
        if first is None:
            raise sdm.InputError("Give occurrences or a model for the first set.")
        sink = call.sink("OUTPUT")
        table = sdm.niche_overlap(
            first,
            second,
            call.rasters("PREDICTORS"),
            second_predictors=call.rasters("SECOND_PREDICTORS") or None,
            study_area=call.table("STUDY_AREA"),
            second_study_area=call.table("SECOND_STUDY_AREA"),
            target_group=call.table("TARGET_GROUP"),
            report=call.output("REPORT"),
            progress=call.progress,
            **call.settings(sdm.niche_overlap),
        ).table
        numbers = {name: table[name.lower()][0] for name in _NUMBERS}
        return {"OUTPUT": sink.write_columns(table), **numbers}


def _given(call: Call, prefix: str) -> Any:
    records, model = f"{prefix}OCCURRENCES", f"{prefix}MODEL"
    if call.is_set(records) and call.is_set(model):
        raise sdm.InputError(f"Give either {records} or {model}, not both.")
    return sdm.load_model(call.file(model)) if call.is_set(model) else call.table(records)
