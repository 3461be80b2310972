"""Write the bundled graphical models: python -m scripts.graphical_model"""

from qgis.core import (
    Qgis,
    QgsApplication,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProcessingModelOutput,
    QgsProcessingModelParameter,
)
from qgis.PyQt.QtCore import QPointF

from scripts.qgis_session import ROOT, start_qgis

given = QgsProcessingModelChildParameterSource.fromModelParameter
result = QgsProcessingModelChildParameterSource.fromChildOutput
computed = QgsProcessingModelChildParameterSource.fromExpression
fixed = QgsProcessingModelChildParameterSource.fromStaticValue

# Each input copies a tool's parameter: name, (tool, parameter, label, whether it is required).
RECORDS = {
    "OCCURRENCES": ("fitensemble", "OCCURRENCES", "Occurrences", True),
    "SPECIES": ("fitensemble", "SPECIES", "Species", False),
    "CURRENT": ("project", "PREDICTORS", "Current layers", True),
    "CATEGORICAL": ("fitensemble", "CATEGORICAL", "Categorical variables", False),
    "CRS": ("fitensemble", "CRS", "CRS of the coordinates", False),
}
FITTED = {"OUTPUT": "Model", "REPORT": "Report"}
SCORES = {"OUTPUT": "Scores", "REPORT": "Report"}
HELP = {
    "OCCURRENCES": "Points, or a table with columns of coordinates.",
    "CURRENT": "The climate and other conditions when the records were made. Each band is one "
    "variable.",
    "DISTANCE_KM": "Leave it unset to keep one record in each cell. Thinning further usually makes "
    "the map worse.",
    "SURVEY": "Presences and absences that were not used in the fit.",
    "SCENARIOS": "Files with names such as GFDL-ESM4_ssp370_2066-2095.tif. Subfolders count.",
}


def new_model(name, help, inputs) -> QgsProcessingModelAlgorithm:
    model = QgsProcessingModelAlgorithm(name, "1 Get started", "start")
    helps = {"ALG_DESC": help}
    for index, (key, (tool, parameter, label, required)) in enumerate(inputs.items()):
        definition = parameter_of(tool, parameter).clone()
        definition.setName(key)
        definition.setMetadata({})  # it names a Python class, which the file must not rely on
        definition.setDescription(label)
        if required:
            definition.setFlags(definition.flags() & ~Qgis.ProcessingParameterFlag.Optional)
        helps[key] = HELP.get(key, definition.help())
        component = QgsProcessingModelParameter(key)
        component.setPosition(QPointF(120 + 230 * index, 50))
        model.addModelParameter(definition, component)
    model.setParameterOrder(list(inputs))
    model.setHelpContent(helps)
    return model


def parameter_of(tool, name):
    return (
        QgsApplication.processingRegistry().algorithmById(f"sdm:{tool}").parameterDefinition(name)
    )


def fit_inputs() -> dict:
    records = {name: given(name) for name in ("OCCURRENCES", "SPECIES", "CATEGORICAL", "CRS")}
    return records | {"PREDICTORS": given("CURRENT")}


def add_step(model, name, tool, title, place, inputs, outputs=None) -> None:
    step = QgsProcessingModelChildAlgorithm(f"sdm:{tool}")
    step.setChildId(name)
    step.setDescription(title)
    step.setPosition(QPointF(*place))
    for parameter, source in inputs.items():
        step.addParameterSources(parameter, source if isinstance(source, list) else [source])
    kept = {}
    for index, (parameter, label) in enumerate((outputs or {}).items()):
        kept[label] = output = QgsProcessingModelOutput(label, label)
        output.setChildId(name)
        output.setChildOutputName(parameter)
        output.setPosition(QPointF(place[0] + 150, place[1] + 55 + 40 * index))
        help = {label.lower().replace(" ", "_"): parameter_of(tool, parameter).help()}
        model.setHelpContent(model.helpContent() | help)
    step.setModelOutputs(kept)
    model.addChildAlgorithm(step)


def records_to_map() -> QgsProcessingModelAlgorithm:
    help = (
        "From raw records to a map: sets faulty records aside, keeps one in each cell, "
        "fits an ensemble and maps it."
    )
    spacing = {"DISTANCE_KM": ("thinoccurrences", "DISTANCE_KM", "Least distance (km)", False)}
    model = new_model("recordstomap", help, RECORDS | spacing)
    distance = model.parameterDefinition("DISTANCE_KM")
    distance.setDefaultValue(None)
    distance.setFlags(distance.flags() | Qgis.ProcessingParameterFlag.Optional)
    shared = {name: source for name, source in fit_inputs().items() if name != "OCCURRENCES"}
    raw, rejected = shared | {"INPUT": given("OCCURRENCES")}, {"REJECTED": "Rejected records"}
    add_step(model, "clean", "cleanoccurrences", "Clean", (150, 220), raw, rejected)
    del shared["CRS"]  # the clean records state theirs
    clean = shared | {"INPUT": result("clean", "OUTPUT"), "DISTANCE_KM": given("DISTANCE_KM")}
    clean["METHOD"] = computed("if(@DISTANCE_KM > 0, 'distance', 'cell')")
    add_step(
        model, "thin", "thinoccurrences", "Thin", (450, 350), clean, {"OUTPUT": "Records used"}
    )
    thinned = shared | {"OCCURRENCES": result("thin", "OUTPUT")}
    add_step(model, "fit", "fitensemble", "Fit", (750, 480), thinned, FITTED)
    now = {"MODEL": result("fit", "OUTPUT"), "PREDICTORS": given("CURRENT")}
    add_step(model, "map", "project", "Map", (1100, 640), now, {"OUTPUT": "Suitability"})
    cut = {"MODEL": now["MODEL"], "INPUT": result("map", "OUTPUT"), "ONLY_RANGE": fixed(True)}
    add_step(model, "range", "threshold", "Range", (1100, 820), cut, {"OUTPUT": "Suitable range"})
    return model


def fit_and_test() -> QgsProcessingModelAlgorithm:
    help = (
        "Fits an ensemble to records, maps it, and tests it on an independent survey, which is a "
        "stricter test than holding records out."
    )
    survey = {"SURVEY": ("evaluate", "OCCURRENCES", "Survey", True)}
    model = new_model("surveytest", help, RECORDS | survey)
    add_step(model, "fit", "fitensemble", "Fit", (350, 220), fit_inputs(), {"OUTPUT": "Model"})
    now = {"MODEL": result("fit", "OUTPUT"), "PREDICTORS": given("CURRENT")}
    add_step(model, "map", "project", "Map", (350, 420), now, {"OUTPUT": "Suitability"})
    test = now | {"OCCURRENCES": given("SURVEY"), "CRS": given("CRS")}
    add_step(model, "test", "evaluate", "Test", (850, 420), test, SCORES)
    return model


def name_to_forecast() -> QgsProcessingModelAlgorithm:
    help = (
        "From a species' name to a forecast: downloads its records and its relatives' from GBIF, "
        "and the climate of their region, then fits an ensemble and maps each pathway. It needs a "
        "network, the first time."
    )
    inputs = {
        "SPECIES": ("downloadoccurrences", "SPECIES", "Species", True),
        "ACCOUNT": ("downloadoccurrences", "ACCOUNT", "GBIF account", False),
        "SOURCE": ("downloadclimate", "SOURCE", "Source of the climate", True),
        "PATHWAYS": ("downloadclimate", "PATHWAYS", "Emissions pathways", False),
        "GBIF_SERVER": ("downloadoccurrences", "SERVER", "Address of GBIF", False),
        "CLIMATE_SERVER": ("downloadclimate", "SERVER", "Address of the climate's source", False),
        "CACHE_FOLDER": ("downloadclimate", "CACHE_FOLDER", "Cache folder", False),
    }
    model = new_model("nametoforecast", help, inputs)
    name = {
        "SPECIES": given("SPECIES"),
        "ACCOUNT": given("ACCOUNT"),
        "SERVER": given("GBIF_SERVER"),
        "CACHE_FOLDER": given("CACHE_FOLDER"),
    }
    add_step(
        model, "records", "downloadoccurrences", "Records", (150, 220), name, {"OUTPUT": "Records"}
    )
    records = {"OCCURRENCES": result("records", "OUTPUT")}
    choice = {key: given(key) for key in ("SOURCE", "PATHWAYS", "CACHE_FOLDER")} | {
        "SERVER": given("CLIMATE_SERVER")
    }
    folder = {"OUTPUT": "Climate folder"}
    add_step(model, "climate", "downloadclimate", "Climate", (500, 340), records | choice, folder)
    data = {
        "TARGET_GROUP": result("records", "TARGET_GROUP"),
        "PREDICTORS": result("climate", "CURRENT"),
    }
    add_step(model, "fit", "fitensemble", "Fit", (850, 460), records | data, FITTED)
    futures = {"MODEL": result("fit", "OUTPUT"), "SCENARIOS": result("climate", "SCENARIOS")}
    outputs = {"OUTPUT": "Output folder", "REPORT": "Forecast report"}
    add_step(model, "forecast", "projectscenarios", "Forecast", (1200, 640), futures, outputs)
    return model


def forecast_scenarios() -> QgsProcessingModelAlgorithm:
    help = (
        "Fits an ensemble, maps it under every climate in a folder, and says for each period how "
        "the range changes and how surely."
    )
    futures = {
        "SCENARIOS": ("projectscenarios", "SCENARIOS", "Folder of scenarios", True),
        "STATIC": ("projectscenarios", "STATIC", "Variables that do not change", False),
        "NAME_PAIRS": ("projectscenarios", "NAME_PAIRS", "Variables under other names", False),
    }
    model = new_model("forecastscenarios", help, RECORDS | futures)
    add_step(model, "fit", "fitensemble", "Fit", (350, 220), fit_inputs(), FITTED)
    inputs = {name: given(name) for name in futures}
    inputs |= {"MODEL": result("fit", "OUTPUT")}
    outputs = {"OUTPUT": "Output folder", "REPORT": "Forecast report"}
    add_step(model, "forecast", "projectscenarios", "Forecast", (900, 420), inputs, outputs)
    return model


def forecast() -> QgsProcessingModelAlgorithm:
    help = (
        "The whole job in one run: fits an ensemble, tests it, maps it now and under two climate "
        "models for one period and pathway, and measures how the range changes."
    )
    inputs = {
        "RULE": ("threshold", "RULE", "Threshold rule", False),
        "FUTURE_1": ("project", "PREDICTORS", "Future layers, first GCM", True),
        "FUTURE_2": ("project", "PREDICTORS", "Future layers, second GCM", True),
        "NAME_PAIRS": ("project", "NAME_PAIRS", "Variables under other names", False),
    }
    model = new_model("forecast", help, RECORDS | inputs)
    add_step(model, "fit", "fitensemble", "Fit", (350, 180), fit_inputs(), {"OUTPUT": "Model"})
    fitted = {"MODEL": result("fit", "OUTPUT")}
    add_step(model, "evaluate", "evaluate", "Evaluate", (150, 340), fitted, SCORES)
    now = fitted | {"PREDICTORS": given("CURRENT")}
    add_step(
        model, "now", "project", "Map the present", (600, 340), now, {"OUTPUT": "Suitability now"}
    )
    for number in (1, 2):
        later = fitted | {
            "PREDICTORS": given(f"FUTURE_{number}"),
            "NAME_PAIRS": given("NAME_PAIRS"),
        }
        place = 1000 + 250 * number, 340
        add_step(model, f"gcm{number}", "project", f"Map future {number}", place, later)
    cut = fitted | {"RULE": given("RULE"), "INPUT": result("now", "OUTPUT")}
    cut["ONLY_RANGE"] = fixed(True)
    add_step(model, "threshold", "threshold", "Threshold", (900, 500), cut, {"OUTPUT": "Range now"})
    futures = {"INPUT": [result("gcm1", "OUTPUT"), result("gcm2", "OUTPUT")]}
    future = {"OUTPUT": "Suitability in future"}
    add_step(model, "consensus", "consensus", "Consensus", (1370, 500), futures, future)
    maps = {
        "CURRENT": result("now", "OUTPUT"),
        "FUTURE": result("consensus", "OUTPUT"),
        "THRESHOLD": result("threshold", "THRESHOLD"),
    }
    change = {"OUTPUT": "Range change", "TABLE": "Areas"}
    add_step(model, "change", "rangechange", "Range change", (1100, 680), maps, change)
    return model


if __name__ == "__main__":
    start_qgis()
    for build in (records_to_map, fit_and_test, forecast, forecast_scenarios, name_to_forecast):
        built = build()
        built.updateDestinationParameters()
        if not built.toFile(str(ROOT / "sdm_qgis" / "models" / f"{built.name()}.model3")):
            raise SystemExit(f"Cannot write the model {built.name()}.")
