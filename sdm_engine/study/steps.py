"""A study file's preparation steps: tools that run first, and again when their inputs change."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options
from sdm_engine.base.output_record import StudyFolder, folder_name
from sdm_engine.base.outputs import new_folder
from sdm_engine.base.progress import Progress
from sdm_engine.raster.inputs import Layers
from sdm_engine.study.document import listed, refuse_unknown, step_entries
from sdm_engine.study.spec import digest_of, stamps_of
from sdm_engine.tools import (
    align_layers,
    background,
    bias_surface,
    climate_variables,
    collinearity,
    downscale,
    extract_values,
    occurrences,
    study_area,
    summarise_years,
    survey,
)
from sdm_engine.version import VERSION

FOLDER = "prepared"

_SETTINGS: dict[Callable[..., object], Sequence[type[Options]]] = {
    occurrences.import_occurrences: occurrences.IMPORT_SETTINGS,
    occurrences.clean_occurrences: occurrences.CLEAN_SETTINGS,
    occurrences.thin_occurrences: occurrences.THIN_SETTINGS,
    study_area.study_area: study_area.SETTINGS,
    background.background: background.SETTINGS,
    bias_surface.bias_surface: bias_surface.SETTINGS,
    extract_values.extract_values: extract_values.SETTINGS,
    climate_variables.climate_variables: climate_variables.SETTINGS,
    summarise_years.summarise_years: summarise_years.SETTINGS,
    align_layers.align_layers: align_layers.SETTINGS,
    downscale.downscale: downscale.SETTINGS,
    collinearity.collinearity: collinearity.SETTINGS,
    survey.survey_design: survey.DESIGN_SETTINGS,
    survey.survey_gaps: survey.GAP_SETTINGS,
}
TOOLS = {tool.__name__: tool for tool in _SETTINGS}
_SEVERAL = (Layers, Layers | None, Sequence[str])
_OUTPUTS = ("output", "rejected", "report", "novelty")
_OTHER_OUTPUTS = {"collinearity": ("layers", "scenario_layers")}


@dataclass(frozen=True)
class Step:
    """`outputs` count from the `folder`, whose ledger knows the step as `part`."""

    title: str
    tool: Callable[..., object]
    inputs: Mapping[str, list[Path]]
    outputs: Mapping[str, Path]
    settings: Mapping[str, Any]
    folder: StudyFolder
    part: str

    @property
    def fingerprint(self) -> str:
        stamps = {key: stamps_of(paths) for key, paths in self.inputs.items()}
        given = (sorted(item.items()) for item in (stamps, self.outputs, self.settings))
        return digest_of(VERSION, self.tool.__name__, *given)

    @property
    def is_done(self) -> bool:
        return self.folder.is_finished(self.part, self.fingerprint)

    def run(self, scratch: Path, progress: Progress) -> None:
        staged = {key: scratch / path for key, path in self.outputs.items()}
        for path in staged.values():
            path.parent.mkdir(parents=True, exist_ok=True)
        inputs = {key: own if len(own) > 1 else own[0] for key, own in self.inputs.items()}
        fingerprint = self.fingerprint
        progress.log(f"{self.title}:")
        try:
            self.tool(**inputs, **staged, **self.settings, progress=progress)
        except InputError as error:
            raise InputError(f"{self.title}: {error}") from error
        self.folder.publish(self.part, scratch, fingerprint=fingerprint)


def read_steps(path: Path) -> list[Step]:
    """Check every step's tool, keys, values and files, without running any."""
    steps: list[Step] = []
    made: set[Path] = set()
    for number, entry in enumerate(step_entries(path), 1):
        try:
            steps.append(_step(path.absolute(), number, entry, made))
        except InputError as error:
            raise InputError(f"Preparation step {number}: {error}") from error
    return steps


def run_steps(steps: Sequence[Step], progress: Progress) -> None:
    if all(step.is_done for step in steps):
        return
    with steps[0].folder.locked() as scratch:
        for index, step in enumerate(steps):
            if not step.is_done:
                share = progress.part(index / len(steps), (index + 1) / len(steps))
                step.run(new_folder(scratch), share)


def _step(path: Path, number: int, entry: Mapping[str, Any], made: set[Path]) -> Step:
    """Adds its outputs to `made`, the files of the earlier steps."""
    refuse_unknown([name := str(entry.get("tool", ""))], TOOLS, "preparation tool")
    tool, folder = TOOLS[name], StudyFolder(path.parent / FOLDER)
    arguments = dict(inspect.signature(tool).parameters)
    del arguments["progress"], arguments["settings"]
    known = [key for kind in _SETTINGS[tool] for key in kind.settings()]
    refuse_unknown(entry, ("tool", *arguments, *known), f"{name} key")
    for key, argument in arguments.items():
        if key not in entry and (key == "output" or argument.default is argument.empty):
            raise InputError(f"{name} needs '{key}'; give it.")
    settings = {key: value for key, value in entry.items() if key in known}
    for kind in _SETTINGS[tool]:
        kind.among(settings)
    inputs, outputs = {}, {}
    for key in (key for key in arguments if key in entry):
        texts = listed(entry, key, empty=False)
        if len(texts) > 1 and arguments[key].annotation not in _SEVERAL:
            raise InputError(f"'{key}' names {len(texts)} files; give one.")
        paths = [Path(os.path.normpath(path.parent / text.replace("\\", "/"))) for text in texts]
        if key == "predictor_fields":
            settings[key] = texts
        elif key in (*_OUTPUTS, *_OTHER_OUTPUTS.get(name, ())):
            outputs[key] = paths[0]
        elif missing := [file for file in paths if file not in made and not os.path.isfile(file)]:
            raise InputError(
                f"'{key}' names {str(missing[0])!r}, which is no file and which no earlier "
                "step writes; correct the path."
            )
        else:
            inputs[key] = paths
    home, read = Path(os.path.normpath(folder.path)), [f for own in inputs.values() for f in own]
    for key, file in outputs.items():
        if home not in file.parents or file in made or file in read:
            raise InputError(f"'{key}' is {entry[key]!r}; name a file of its own in '{FOLDER}/'.")
        made.add(file)
        outputs[key] = file.relative_to(home)
    # Another study beside this one must not replace its files.
    part = folder_name(f"{path.stem} {outputs['output'].as_posix()}")
    folder.check_free(part, [file.as_posix() for file in outputs.values()])
    return Step(
        f"Preparation step {number} ({name})", tool, inputs, outputs, settings, folder, part
    )
