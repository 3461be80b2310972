"""The plugin's text in the user's language."""

from pathlib import Path

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QCoreApplication, QLocale, QTranslator

CONTEXT = "SpeciesDistribution"
FOLDER = Path(__file__).parent / "i18n"


def tr(text: str) -> str:
    """The translation of a text, or the text itself where there is none."""
    return QCoreApplication.translate(CONTEXT, text)


def install_translator() -> QTranslator | None:
    """Load sdm_pt_BR.qm or else sdm_pt.qm, say, for the language that QGIS is set to."""
    translator = QTranslator()
    if not translator.load(QLocale(QgsApplication.locale()), "sdm", "_", str(FOLDER)):
        return None
    QCoreApplication.installTranslator(translator)
    return translator
