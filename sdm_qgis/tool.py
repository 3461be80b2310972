"""What every Processing tool shares: its identity, its settings and its handling of errors."""

import html
import inspect
import math
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from qgis.core import (
    Qgis,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFeatureSource,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QIcon

from sdm_engine import Fields, SdmError, options_of

from . import symbols
from .call import Call
from .garbage import rare_collections
from .manual import tool_url
from .parameters import (
    Parameter,
    SettingsOwner,
    fit_to_dialog,
    offer_names,
    remember_model,
    setting_parameter,
    settings_of,
    table_setting_parameter,
)
from .search_words import search_words
from .translation import tr
from .vectors import is_text_file

Results = dict[str, Any]


class Group(NamedTuple):
    id: str
    title: str

    def icon(self) -> QIcon:
        """The group's icon. The families of algorithms share that of fitting."""
        return _icon(FIT.id if self.id.startswith(FIT.id) else self.id)


@cache
def _icon(name: str) -> QIcon:
    return QIcon(str(Path(__file__).parent / "icons" / f"{name}.svg"))


START = Group("start", "1 Get started")
RECORDS = Group("records", "2 Prepare: records")
PREPARE = Group("prepare", "2 Prepare: layers")
SURVEY = Group("survey", "2 Prepare: surveys")
FIT = Group("fit", "3 Fit")
GIVEN = Group("given", "3 Fit: or use what is known")
EVALUATE = Group("evaluate", "4 Evaluate")
MAP = Group("map", "5 Map and forecast")
ANALYSE = Group("analyse", "6 Analyse maps")
STUDY = Group("study", "7 Whole studies")


class SdmTool(QgsProcessingAlgorithm):
    """The base of every tool. A subclass's docstring is its help."""

    NAME: str
    TITLE: str
    GROUP: Group
    # Parameters that go under Advanced in this tool, besides those that always do.
    ADVANCED: tuple[str, ...] = ()
    # Texts that the engine leaves empty by default, but that this tool cannot run without.
    REQUIRED: tuple[str, ...] = ()
    # The symbols of each vector output that is not plain records.
    SYMBOLS: ClassVar[Mapping[str, symbols.MakeRenderer]] = {}
    # False for the tools that test the packages themselves, and so must run when those are broken.
    NEEDS_TESTED_PACKAGES = True

    def name(self) -> str:
        return self.NAME

    def displayName(self) -> str:
        return tr(self.TITLE)

    def group(self) -> str:
        return tr(self.GROUP.title)

    def groupId(self) -> str:
        return self.GROUP.id

    def icon(self) -> QIcon:
        return self.GROUP.icon()

    def tags(self) -> list[str]:
        return search_words(self.NAME)

    def helpUrl(self) -> str:
        return tool_url(self.NAME)

    def help_text(self) -> str:
        return inspect.cleandoc(type(self).__doc__ or "")

    def shortDescription(self) -> str:
        return self._paragraphs()[0]

    def shortHelpString(self) -> str:
        texts = [*self._paragraphs(), tr("Rest the pointer on a setting to see its help.")]
        return "\n".join(html.escape(text, quote=False) for text in texts)

    def _paragraphs(self) -> list[str]:
        return [tr(" ".join(text.split())) for text in self.help_text().split("\n\n")]

    def createInstance(self) -> "SdmTool":
        return type(self)()

    def addParameter(self, parameter: Parameter, createOutput: bool = True) -> bool:
        """Add a parameter, translating its texts and setting its flags and list of names."""
        parameter.setDescription(tr(parameter.description()))
        parameter.setHelp(tr(parameter.help()))
        if parameter.name() in self.ADVANCED:
            parameter.setFlags(parameter.flags() | Qgis.ProcessingParameterFlag.Advanced)
        if parameter.name() in self.REQUIRED:
            parameter.setFlags(parameter.flags() & ~Qgis.ProcessingParameterFlag.Optional)
        offer_names(parameter)
        fit_to_dialog(parameter)
        return super().addParameter(parameter, createOutput)

    def addOutput(self, output: Any) -> bool:
        output.setDescription(tr(output.description()))
        return super().addOutput(output)

    def add_settings(
        self, owner: SettingsOwner, *, only: Collection[str] = (), without: Collection[str] = ()
    ) -> None:
        """Add a parameter, named in capitals, for each setting of a function or an algorithm.

        It skips those that the tool already has, and those that `add_fields` is for.
        """
        skipped = {*without, *settings_of(Fields)} if Fields in options_of(owner) else without
        for name, setting in settings_of(owner).items():
            wanted = name in only if only else name not in skipped
            if wanted and not self.parameterDefinition(name.upper()):
                self.addParameter(setting_parameter(name.upper(), setting))

    def add_fields(self, table: str | None, names: Sequence[str] = ()) -> None:
        """Add the settings, by default all, that say how to read the parameter `table`."""
        settings = settings_of(Fields)
        for name in names or settings:
            self.addParameter(table_setting_parameter(name.upper(), settings[name], table))

    def add_column_setting(self, owner: SettingsOwner, name: str, table: str) -> None:
        """Add a setting that names a column, as a list of the columns of the parameter `table`."""
        self.addParameter(table_setting_parameter(name.upper(), settings_of(owner)[name], table))

    def add_numbers(self, **descriptions: str) -> None:
        for name, description in descriptions.items():
            self.addOutput(QgsProcessingOutputNumber(name, description))

    def checkParameterValues(
        self, parameters: dict[str, Any], context: QgsProcessingContext
    ) -> tuple[bool, str]:
        """Check the values as QGIS does, except for the paths of text tables.

        The engine reads those itself, including ones that QGIS cannot open.
        """
        placeholder = QgsVectorLayer("None", "table", "memory")
        for definition in self.parameterDefinitions():
            value = parameters.get(definition.name())
            is_source = isinstance(definition, QgsProcessingParameterFeatureSource)
            if is_source and is_text_file(value):
                parameters = {**parameters, definition.name(): placeholder}
        return super().checkParameterValues(parameters, context)

    def execute(self, call: Call) -> Results:
        raise NotImplementedError

    def processAlgorithm(
        self,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback | None,
    ) -> Results:
        call = Call(self, parameters, context, feedback or QgsProcessingFeedback())
        try:
            if self.NEEDS_TESTED_PACKAGES:
                from .dependencies.first_kernel import check_first_kernel

                check_first_kernel(call.progress)
            with rare_collections(), call.outputs:
                results = self.execute(call)
            call.finish_layers(results, self.SYMBOLS)
            remember_model(call.destinations.values())
        except ModuleNotFoundError as error:
            raise QgsProcessingException(missing_packages(error)) from None
        except SdmError as error:
            raise QgsProcessingException(str(error)) from None
        except MemoryError:
            raise QgsProcessingException(
                "There is not enough memory; close other programs or use fewer rows or variables."
            ) from None
        return call.destinations | {name: _result_value(value) for name, value in results.items()}


def missing_packages(error: ImportError) -> str:
    from .dependencies import missing

    return tr(
        "QGIS's Python lacks {}; run the tool 'Install dependencies' (sdm:installdependencies), or "
        "press 'Download and install' in the Species distribution panel."
    ).format(", ".join(missing()) or error.name)


def _result_value(value: Any) -> Any:
    """Give a number as Python's own, or None if it is not finite.

    QGIS turns numpy's numbers into empty text, and NaN breaks expressions.
    """
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value) if math.isfinite(value) else None
    return value
