"""The bundled graphical models, as tools of the toolbox."""

from pathlib import Path

from qgis.core import QgsProcessingModelAlgorithm
from qgis.PyQt.QtGui import QIcon

from .manual import tool_url
from .parameters import fit_to_dialog, offer_names
from .search_words import search_words
from .tool import START
from .translation import tr

FOLDER = Path(__file__).parent / "models"
TITLES = {
    "nametoforecast": "Workflow: from a species' name to a forecast",
    "recordstomap": "Workflow: clean, thin, fit and map",
    "surveytest": "Workflow: fit, then test on a survey",
    "forecast": "Workflow: fit and forecast one period",
    "forecastscenarios": "Workflow: fit and forecast many scenarios",
}


class Workflow(QgsProcessingModelAlgorithm):
    """A bundled graphical model with a title, group and icon. A plain one would show its id."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setName(name)
        self.fromFile(str(FOLDER / f"{name}.model3"))
        self.setHelpContent({key: tr(text) for key, text in self.helpContent().items()})
        for parameter in self.parameterDefinitions():
            parameter.setDescription(tr(parameter.description()))
            parameter.setHelp(self.helpContent().get(parameter.name(), ""))
            fit_to_dialog(parameter)
            if self.parameterDefinition("OCCURRENCES"):  # the names are read from them
                offer_names(parameter)

    def createInstance(self) -> "Workflow":
        return Workflow(self.name())

    def displayName(self) -> str:
        return tr(TITLES[self.name()])

    def group(self) -> str:
        return tr(START.title)

    def groupId(self) -> str:
        return START.id

    def icon(self) -> QIcon:
        return START.icon()

    def tags(self) -> list[str]:
        return search_words(self.name())

    def helpUrl(self) -> str:
        return tool_url(self.name())

    def shortDescription(self) -> str:
        return self.helpContent().get("ALG_DESC", "")

    def shortHelpString(self) -> str:
        note = tr(
            'To adapt it, open its file in <a href="{}">this folder</a> in the Model Designer.'
        )
        return f"{self.shortDescription()}\n{note.format(FOLDER.absolute().as_uri())}"
