"""Reading the form's inputs before a run, as the tools will."""

from pathlib import Path
from typing import Any

from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from sdm_engine import (
    Fields,
    InputError,
    InputSummary,
    column_roles,
    inspect_inputs,
    open_bands,
    species_in,
    with_name,
)
from sdm_engine.base.errors import RecordsLost, listing

from ..call import Call
from ..translation import tr
from . import jobs, texts
from .form import Form
from .more_settings import in_words
from .plan import Choices
from .record_preview import RecordPreview

LOOK_AGAIN, SETTINGS, RESET, KEEP_ALL = "sdm:check", "sdm:settings", "sdm:reset", "sdm:keep"

_DELAY_MS = 250


class FormCheck(QObject):
    """Reads the form in the background, fills its lists, and maps its records.

    `inputs` is None until the form can be run.
    """

    said = pyqtSignal(str)

    def __init__(self, form: Form, canvas: QgsMapCanvas) -> None:
        super().__init__(form)
        self._form = form
        self._job: jobs.Job | None = None
        self.inputs: InputSummary | None = None
        self.preview = RecordPreview(canvas, form.leave_out)
        self.preview.picked.connect(form.toggle_place)
        self._delay = QTimer(self, singleShot=True, interval=_DELAY_MS)
        self._delay.timeout.connect(self._read)

    def start(self) -> None:
        choices = self._form.choices()
        if choices.records or choices.layers:
            self._delay.start()
            text = tr("Looking at the data…")
        else:
            self._form.list_variables({})
            self.preview.hide()
            text = tr("Type a name, or choose records and layers, or press Load the example.")
        self.said.emit(texts.paragraph(text))

    def stop(self) -> None:
        self.inputs = None
        self._delay.stop()
        if self._job is not None:
            self._job.abandon()
            self._job = None

    def _read(self) -> None:
        choices = self._form.choices()
        self._job = jobs.run_query(
            lambda call, answers: _inspect(choices, call, answers), choices.for_fit(), self._ended
        )

    def _ended(self, answers: dict[str, Any], error: str) -> None:
        form, choices = self._form, self._form.choices()
        self._job, self.inputs = None, answers.get("summary")
        if "variables" in answers:
            labels = self.inputs.labels if self.inputs else {}
            form.list_variables({name: with_name(name, labels) for name in answers["variables"]})
        if "columns" in answers:
            form.list_columns(*answers["columns"])
        if answers.get("loses_most"):
            form.allow_loss.show()
        if "species" in answers:
            form.list_species(answers["species"], choices.species)
        if answers.get("lacks_crs"):
            form.ask_for_crs(True)
        if self.inputs is None:
            self.preview.hide()
            text = texts.problem(error) + _links(choices) if error else _next_step(choices)
        else:
            self.preview.show(self.inputs.map, (choices.records, self.inputs.training.species))
            text = _summary(self.inputs, choices, len(answers["species"])) + _links(choices)
        self.said.emit(text)


def _next_step(choices: Choices) -> str:
    if not choices.records:
        return texts.paragraph(tr("Next, choose the records."))
    if not choices.layers:
        return texts.paragraph(tr("Next, add the layers of the present climate with the + button."))
    return texts.paragraph(tr("Next, choose the species."))


def _summary(inputs: InputSummary, choices: Choices, species: int) -> str:
    if choices.all_species:
        text = tr("{count:,} will be modelled. Below is the most recorded, {name}.")
        text = text.format(count=species, name=inputs.training.species)
        return texts.paragraph(text, tr("Species:")) + texts.input_summary(inputs)
    needs_tip = inputs.training.sample.background and not choices.target_group
    return texts.input_summary(inputs) + (texts.target_group_tip() if needs_tip else "")


def _links(choices: Choices) -> str:
    links: dict[str, Path | str] = {tr("Look again"): LOOK_AGAIN}
    if choices.left_out:
        links[tr("Bring back those left out by hand")] = KEEP_ALL
    if not choices.all_species:
        links[tr("More settings, in the full tool")] = SETTINGS
    if not choices.settings:
        return texts.links(links)
    given = [f"{label} = {value}" for label, value in in_words(choices.settings).items()]
    links[tr("Reset them")] = RESET
    return texts.paragraph(listing(given, 40), tr("More settings:")) + texts.links(links)


def _inspect(choices: Choices, call: Call, answers: dict[str, Any]) -> None:
    """Read the inputs into `answers`.

    The form's lists come first, so that an error later on still leaves them.
    """
    layers = call.rasters("PREDICTORS")
    answers["variables"] = [band.name for band in open_bands(layers)] if layers else []
    if (table := call.table("OCCURRENCES")) is None:
        return
    reading = call.settings(Fields)
    answers["columns"] = column_roles(table, Fields(**reading), answers["variables"])
    answers["species"] = species = species_in(table, **reading)
    if choices.all_species and species:
        reading["species"] = max(species, key=species.__getitem__)
    if not layers or (len(species) > 1 and reading.get("species") not in species):
        return
    target_group = call.table("TARGET_GROUP")
    settings = call.settings(inspect_inputs) | reading
    for name, listed in ("categorical", choices.used_classes), ("unused_variables", choices.unused):
        settings[name] = ",".join(item for item in listed if item in answers["variables"])
    try:
        answers["summary"] = inspect_inputs(
            table,
            layers,
            background=call.table("BACKGROUND"),
            target_group=target_group,
            bias=call.raster("BIAS"),
            study_area=call.table("STUDY_AREA"),
            scenarios=choices.futures,
            progress=call.progress,
            **settings,
        )
    except InputError as error:
        answers["loses_most"] = isinstance(error, RecordsLost)
        locations = [call.locate(item) for item in (table, target_group) if item is not None]
        answers["lacks_crs"] = any(
            points is not None and points.crs is None for points in locations
        )
        raise
