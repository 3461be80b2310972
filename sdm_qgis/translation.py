"""The plugin's text in the user's language."""

from qgis.PyQt.QtCore import QCoreApplication

CONTEXT = "SpeciesDistribution"


def tr(text: str) -> str:
    """The translation of a text, or the text itself where there is none."""
    return QCoreApplication.translate(CONTEXT, text)
