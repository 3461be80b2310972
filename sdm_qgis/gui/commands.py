"""The window that shows a run as commands."""

import os

from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QFontDatabase
from qgis.PyQt.QtWidgets import (
    QApplication,
    QDialog,
    QDialogButtonBox,
    QLabel,
    QPlainTextEdit,
    QVBoxLayout,
    QWidget,
)

from sdm_engine.base.errors import listing

from ..translation import tr
from . import texts


class CommandsDialog(QDialog):
    def __init__(self, commands: str, layers_unlike_files: list[str], parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(tr("The same run as commands"))
        introduction = texts.paragraph(
            tr("Paste these into the OSGeo4W Shell, which is beside QGIS in the Start menu.")
            if os.name == "nt"
            else tr("Paste these into a terminal.")
        )
        introduction += texts.paragraph(
            tr("They use QGIS's default profile, so the plugin must be enabled there.")
        )
        if layers_unlike_files:
            text = tr(
                "Commands read only files, and these layers differ from theirs or have none: "
                "{names}. Export them, and choose the exported files."
            )
            introduction += texts.cautions([text.format(names=listing(layers_unlike_files))])
        label = QLabel(introduction)
        label.setTextFormat(Qt.TextFormat.RichText)
        label.setWordWrap(True)
        box = QPlainTextEdit(commands.replace("\n", "\n\n"))
        box.setReadOnly(True)
        box.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        copy = buttons.addButton(tr("Copy"), QDialogButtonBox.ButtonRole.ActionRole)
        copy.clicked.connect(lambda: QApplication.clipboard().setText(f"{commands}\n"))
        buttons.rejected.connect(self.close)
        layout = QVBoxLayout(self)
        for widget in (label, box, buttons):
            layout.addWidget(widget)
        self.resize(760, 420)
