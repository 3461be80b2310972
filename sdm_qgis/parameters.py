"""Processing parameters, for the engine's settings and for the inputs that tools share."""

import os
import textwrap
from collections import deque
from collections.abc import Callable, Iterable
from decimal import Decimal
from enum import Enum, auto
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import qgis.utils
from qgis.core import (
    Qgis,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterCrs,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
)

import sdm_engine as sdm
from sdm_engine.base.options import Setting

from .optional import optional_part

_MODEL_FILTER = "Species distribution models (*.sdmz)"
_REPORT_FILTER = "HTML files (*.html);;Report with its figures as SVG and PDF (*.zip)"

Parameter = Any
# A public function of the engine, or a class of settings such as an algorithm.
SettingsOwner = Callable[..., object]

_latest_model: deque[str] = deque(maxlen=1)
# A dialog shows these settings as a bare 0, which would read as none at all.
_ZERO_MEANS = {
    "UNCERTAINTY_LIMIT_M": "0: automatic",
    **dict.fromkeys(("BANDWIDTH_KM", "COMPLEXITY", "FACTORS", "REACH_KM", "TREES"), "0: automatic"),
    **dict.fromkeys(("EARLIEST_YEAR", "FIRST_YEAR", "LAST_YEAR", "MOST_TERMS"), "0: no limit"),
}
# Where a choice is shown as the value that scripts give, these say little alone.
_CHOICE_MEANS = {"model": "the rule that it was fitted with", "limited": "linked to the records"}
_LABEL_WIDTH = 42
_QGIS_DECIMALS = 6
# Numbers with these words in their names can be tiny or exact, whatever their default.
_FINE = {"COMPLEXITY", "ERROR", "LASSO", "RATE", "SE", "THRESHOLD", "VALUE"}

COORDINATE_FIELDS = "x_field", "y_field", "crs"
RECORD_FIELDS = "response_field", "species_field", "species", "ignored_fields", *COORDINATE_FIELDS
CLEANED_RECORD_FIELDS = (
    *RECORD_FIELDS,
    "clean",
    "uncertainty_limit_m",
    "left_out_places",
    "allow_loss",
)
QUANTITY_SCORES = {
    "CORRELATION": "Correlation, for counts and measurements",
    "RMSE": "Root mean squared error, for counts and measurements",
    "EXPLAINED": "Share explained, for counts and measurements",
}


class Offer(Enum):
    SPECIES = auto()
    VARIABLES = auto()
    COLUMNS = auto()


class Picking(Enum):
    ONE = auto()
    SEVERAL = auto()
    AT_CURSOR = auto()


class Listing(NamedTuple):
    """What the list beside a text parameter offers, and what picking from it does."""

    offer: Offer
    picking: Picking


_SEVERAL = "CATEGORICAL STATIC PROTECTED DIFFERENCES RATIOS"
_IN_TEXT = "TERMS MODELS SUBSETS ERRORS PAIRS GROUPS DIAGRAM CONVERSIONS NAME_PAIRS"
_LISTINGS = {
    **dict.fromkeys(("SPECIES", "SECOND_SPECIES"), Listing(Offer.SPECIES, Picking.ONE)),
    "FACTOR": Listing(Offer.VARIABLES, Picking.ONE),
    **dict.fromkeys(_SEVERAL.split(), Listing(Offer.VARIABLES, Picking.SEVERAL)),
    **dict.fromkeys(_IN_TEXT.split(), Listing(Offer.VARIABLES, Picking.AT_CURSOR)),
    "DETECTION_COVARIATES": Listing(Offer.COLUMNS, Picking.SEVERAL),
    "IGNORED_FIELDS": Listing(Offer.COLUMNS, Picking.SEVERAL),
    "DETECTION_TERMS": Listing(Offer.COLUMNS, Picking.AT_CURSOR),
    # These are text only where the records are a file and not a layer.
    **dict.fromkeys(
        (f"{name}_FIELD" for name in ("RESPONSE", "SPECIES", "DATE", "X", "Y")),
        Listing(Offer.COLUMNS, Picking.ONE),
    ),
}


def listing_of(parameter: Parameter) -> Listing:
    return _LISTINGS[parameter.name()]


def offer_names(parameter: Parameter) -> None:
    """Give a text that names species or variables its list. It stays text for scripts."""
    if parameter.name() in _LISTINGS and parameter.type() == "string" and _has_own_widgets():
        _use_widget(parameter, "name_list.NameList")


def _use_widget(parameter: Parameter, widget: str) -> None:
    parameter.setMetadata({"widget_wrapper": {"class": f"{__package__}.{widget}"}})


def fit_to_dialog(parameter: Parameter) -> None:
    """Spare a number its row of zeros, put choices in words, and break a tick box's long label.

    Qt never wraps that label, so it would push the other fields' buttons out of the dialog.
    """
    if parameter.type() == "boolean" and qgis.utils.iface is not None:
        parameter.setDescription(textwrap.fill(parameter.description(), _LABEL_WIDTH))
    elif parameter.type() == "enum" and _has_own_widgets():
        kind = "TickList" if parameter.allowMultiple() else "ChoiceList"
        _use_widget(parameter, f"choice_list.{kind}")
    elif parameter.type() == "number" and (decimals := _decimals(parameter)) < _QGIS_DECIMALS:
        parameter.setMetadata({"widget_wrapper": {"decimals": decimals}})


def _decimals(number: Parameter) -> int:
    """Enough decimals for a number's limits, and for a hundredth of its default."""
    if _FINE.intersection(number.name().split("_")):
        return _QGIS_DECIMALS
    default = number.defaultValue() or 0.1
    limits = [limit for limit in (number.minimum(), number.maximum()) if abs(limit) < 1e9]
    exact = (-int(Decimal(str(x)).normalize().as_tuple().exponent) for x in (default, *limits))
    return max(2, 2 - Decimal(str(default)).adjusted(), *exact)


@cache
def _has_own_widgets() -> bool:
    """Whether this QGIS has a window, and the kind of widget that the lists are built on."""
    if qgis.utils.iface is not None:
        with optional_part("the Pick lists of names, nor choices in words"):
            import_module(".name_list", __package__)
            import_module(".choice_list", __package__)
            return True
    return False


def quantity_scores(errors: object) -> dict[str, float]:
    return {name: getattr(errors, name.lower()) for name in QUANTITY_SCORES}


def with_help(parameter: Parameter, help: str = "", *, advanced: bool = False) -> Parameter:
    parameter.setHelp(help)
    if advanced:
        parameter.setFlags(parameter.flags() | Qgis.ProcessingParameterFlag.Advanced)
    return parameter


def settings_of(owner: SettingsOwner) -> dict[str, Setting]:
    """List the engine's settings by name. Where two groups share a name, the first counts."""
    groups: Any = [owner] if isinstance(owner, type) else sdm.options_of(owner)
    settings: dict[str, Setting] = {}
    for group in groups:
        for name, setting in group.settings().items():
            settings.setdefault(name, setting)
    return settings


def setting_parameter(name: str, setting: Setting) -> Parameter:
    label = setting.label
    default = setting.default
    if default == 0 and name in _ZERO_MEANS:
        label = f"{label} [{_ZERO_MEANS[name]}]"
    elif setting.choices and default in _CHOICE_MEANS and not _has_own_widgets():
        label = f"{label} [{default}: {_CHOICE_MEANS[str(default)]}]"
    if isinstance(default, bool):
        parameter = QgsProcessingParameterBoolean(name, label, default)
    elif setting.choices:
        parameter = QgsProcessingParameterEnum(
            name, label, setting.choices, defaultValue=default, usesStaticStrings=True
        )
    elif isinstance(default, str):
        parameter = QgsProcessingParameterString(name, label, default or None, optional=not default)
    else:
        kinds = Qgis.ProcessingNumberParameterType
        kind = kinds.Integer if isinstance(default, int) else kinds.Double
        parameter = QgsProcessingParameterNumber(name, label, kind, default)
        if setting.low is not None:
            parameter.setMinimum(setting.low)
        if setting.high is not None:
            parameter.setMaximum(setting.high)
    return with_help(parameter, setting.help, advanced=setting.advanced)


def table_setting_parameter(name: str, setting: Setting, table: str | None) -> Parameter:
    """Make a parameter that picks a CRS, or one of the columns of the parameter `table`."""
    if name.endswith("_FIELD") and table:
        parameter = field_input(name, setting.label, setting.help, table=table)
    elif name == "CRS":
        parameter = QgsProcessingParameterCrs(name, setting.label, optional=True)
    else:
        parameter = setting_parameter(name, setting)
    return with_help(parameter, setting.help, advanced=setting.advanced)


def field_input(
    name: str, label: str, help: str, *, table: str, several: bool = False
) -> Parameter:
    parameter = QgsProcessingParameterField(
        name, label, parentLayerParameterName=table, allowMultiple=several, optional=True
    )
    return with_help(parameter, help)


def optional_number(name: str, label: str, help: str) -> Parameter:
    kind = Qgis.ProcessingNumberParameterType.Double
    return with_help(QgsProcessingParameterNumber(name, label, kind, optional=True), help)


def table_input(name: str, label: str, help: str, *, optional: bool = False) -> Parameter:
    kinds = [Qgis.ProcessingSourceType.Vector]
    return with_help(
        QgsProcessingParameterFeatureSource(name, label, kinds, optional=optional), help
    )


def raster_input(name: str, label: str, help: str, *, optional: bool = False) -> Parameter:
    return with_help(QgsProcessingParameterRasterLayer(name, label, optional=optional), help)


def rasters_input(name: str, label: str, help: str, *, optional: bool = False) -> Parameter:
    kind = Qgis.ProcessingSourceType.Raster
    return with_help(
        QgsProcessingParameterMultipleLayers(name, label, kind, optional=optional), help
    )


def baseline_input() -> Parameter:
    help = "Where the variables that do not change come from. By default, the training layers."
    return with_help(
        rasters_input("BASELINE", "Baseline layers", help, optional=True), help, advanced=True
    )


def remember_model(written: Iterable[str]) -> None:
    _latest_model.extend(path for path in written if path.lower().endswith(".sdmz"))


def model_input(*, optional: bool = False) -> Parameter:
    """Make the parameter MODEL.

    A dialog starts with the latest model, which is hard to find in a temporary folder.
    """
    parameter = QgsProcessingParameterFile(
        "MODEL", "Model", fileFilter=f"{_MODEL_FILTER};;All files (*.*)", optional=optional
    )
    if not optional and _latest_model and os.path.isfile(_latest_model[-1]):
        parameter.setGuiDefaultValueOverride(_latest_model[-1])
    return with_help(parameter, "A .sdmz file from one of the fit tools.")


def model_output(name: str, label: str, *, optional: bool = False) -> Parameter:
    parameter = QgsProcessingParameterFileDestination(
        name, label, _MODEL_FILTER, optional=optional, createByDefault=not optional
    )
    return with_help(parameter, "Save it to a .sdmz file to use it again.")


def report_output() -> Parameter:
    parameter = QgsProcessingParameterFileDestination(
        "REPORT", "Report", _REPORT_FILTER, optional=True
    )
    return with_help(parameter, "The data used, the scores, ROC curves and response curves.")


def raster_output(name: str, label: str, help: str, *, optional: bool = False) -> Parameter:
    parameter = QgsProcessingParameterRasterDestination(
        name, label, optional=optional, createByDefault=not optional
    )
    return with_help(parameter, help)


def table_output(name: str, label: str, help: str, *, optional: bool = False) -> Parameter:
    kind = Qgis.ProcessingSourceType.Vector
    return with_help(QgsProcessingParameterFeatureSink(name, label, kind, optional=optional), help)


def polygons_input(name: str, label: str, help: str) -> Parameter:
    kinds = [Qgis.ProcessingSourceType.VectorPolygon]
    return with_help(QgsProcessingParameterFeatureSource(name, label, kinds, optional=True), help)


def background_inputs() -> list[Parameter]:
    """The layers that say where background comes from."""
    area = "Background comes only from these polygons, and records outside them are left out."
    group = (
        "All records that were collected in the same way, of any species. Their sites become the "
        "background, which corrects for where people looked."
    )
    bias = "Sampling effort, from 0 up. Background is drawn in proportion to it."
    return [
        polygons_input("STUDY_AREA", "Study area", area),
        table_input("TARGET_GROUP", "Target group", group, optional=True),
        raster_input("BIAS", "Bias layer", bias, optional=True),
    ]
