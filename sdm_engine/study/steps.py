"""A study file's preparation steps: tools that run first, and again when their inputs change."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sdm_engine.base.errors import InputError
from sdm_engine.base.options import options_of
from sdm_engine.base.output_record import StudyFolder, folder_name
from sdm_engine.base.outputs import new_folder
from sdm_engine.base.progress import Progress
from sdm_engine.raster.inputs import Layers
from sdm_engine.study.document import listed, refuse_unknown, step_entries
from sdm_engine.study.spec import digest_of, stamps_of
from sdm_engine.tools.align_layers import align_layers
from sdm_engine.tools.background import background
from sdm_engine.tools.bias_surface import bias_surface
from sdm_engine.tools.climate_variables import climate_variables
from sdm_engine.tools.collinearity import collinearity
from sdm_engine.tools.download_climate import download_climate
from sdm_engine.tools.download_occurrences import download_occurrences
from sdm_engine.tools.downscale import downscale
from sdm_engine.tools.extract_values import extract_values
from sdm_engine.tools.occurrences import clean_occurrences, import_occurrences, thin_occurrences
from sdm_engine.tools.study_area import study_area
from sdm_engine.tools.summarise_years import summarise_years
from sdm_engine.tools.survey import survey_design, survey_gaps
from sdm_engine.version import VERSION

FOLDER = "prepared"

_TOOLS: tuple[Callable[..., object], ...] = (
    *(import_occurrences, clean_occurrences, thin_occurrences, study_area, background),
    *(bias_surface, extract_values, climate_variables, summarise_years, align_layers, downscale),
    *(collinearity, survey_design, survey_gaps, download_occurrences, download_climate),
)
TOOLS = {tool.__name__: tool for tool in _TOOLS}
_SEVERAL = (Layers, Layers | None, Sequence[str])
_OUTPUTS = ("output", "rejected", "report", "novelty")
_OTHER_OUTPUTS = {
    "collinearity": ("layers", "scenario_layers"),
    "download_occurrences": ("target_group", "datasets"),
}
# A study file is passed around, so it may hold no password.
_NOT_IN_FILES = "progress", "settings", "account", "proxies"


@dataclass(frozen=True)
class PreparationStep:
    """One call of a tool. `outputs` count from the `folder`, whose record names the step `part`."""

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
        parts = (sorted(item.items()) for item in (stamps, self.outputs, self.settings))
        return digest_of(VERSION, self.tool.__name__, *parts)

    @property
    def is_done(self) -> bool:
        return self.folder.is_finished(self.part, self.fingerprint)

    def run(self, scratch: Path, progress: Progress) -> None:
        staged = {key: scratch / path for key, path in self.outputs.items()}
        for path in staged.values():
            path.parent.mkdir(parents=True, exist_ok=True)
        inputs = {key: files if len(files) > 1 else files[0] for key, files in self.inputs.items()}
        fingerprint = self.fingerprint
        progress.log(f"{self.title}:")
        try:
            self.tool(**inputs, **staged, **self.settings, progress=progress)
        except InputError as error:
            raise InputError(f"{self.title}: {error}") from error
        self.folder.publish(self.part, scratch, fingerprint=fingerprint)


def read_steps(path: Path) -> list[PreparationStep]:
    """Check every step's tool, keys, values and files, without running any."""
    steps: list[PreparationStep] = []
    made: set[Path] = set()
    for number, entry in enumerate(step_entries(path), 1):
        try:
            steps.append(_step(path.absolute(), number, entry, made))
        except InputError as error:
            raise InputError(f"Preparation step {number}: {error}") from error
    return steps


def run_steps(steps: Sequence[PreparationStep], progress: Progress) -> None:
    if all(step.is_done for step in steps):
        return
    with steps[0].folder.locked() as scratch:
        for index, step in enumerate(steps):
            if not step.is_done:
                share = progress.part(index / len(steps), (index + 1) / len(steps))
                step.run(new_folder(scratch), share)


def _will_exist(file: Path, made: set[Path]) -> bool:
    return os.path.isfile(file) or not made.isdisjoint((file, *file.parents))


def _step(path: Path, number: int, entry: Mapping[str, Any], made: set[Path]) -> PreparationStep:
    """Check one step, and add its outputs to `made`, the files of the earlier steps."""
    refuse_unknown([name := str(entry.get("tool", ""))], TOOLS, "preparation tool")
    tool, folder = TOOLS[name], StudyFolder(path.parent / FOLDER)
    parameters = inspect.signature(inspect.unwrap(tool)).parameters
    arguments = {key: item for key, item in parameters.items() if key not in _NOT_IN_FILES}
    known = [key for kind in options_of(tool) for key in kind.settings()]
    refuse_unknown(entry, ("tool", *arguments, *known), f"{name} key")
    for key, argument in arguments.items():
        if key not in entry and (key == "output" or argument.default is argument.empty):
            raise InputError(f"{name} needs '{key}'; give it.")
    settings = {key: value for key, value in entry.items() if key in known}
    for kind in options_of(tool):
        kind.among(settings)
    inputs, outputs = {}, {}
    for key in (key for key in arguments if key in entry):
        texts = listed(entry, key, empty=False)
        if len(texts) > 1 and arguments[key].annotation not in _SEVERAL:
            raise InputError(f"'{key}' names {len(texts)} files; give one.")
        paths = [Path(os.path.normpath(path.parent / text.replace("\\", "/"))) for text in texts]
        if key == "predictor_fields":
            settings[key] = texts
        elif arguments[key].annotation is str:
            settings[key] = texts[0]
        elif key in (*_OUTPUTS, *_OTHER_OUTPUTS.get(name, ())):
            outputs[key] = paths[0]
        elif missing := [file for file in paths if not _will_exist(file, made)]:
            raise InputError(
                f"'{key}' names {str(missing[0])!r}, which is no file and which no earlier "
                "step writes; correct the path."
            )
        else:
            inputs[key] = paths
    home = Path(os.path.normpath(folder.path))
    read = [file for files in inputs.values() for file in files]
    for key, file in outputs.items():
        if home not in file.parents or file in made or file in read:
            raise InputError(f"'{key}' is {entry[key]!r}; name a file of its own in '{FOLDER}/'.")
        made.add(file)
        outputs[key] = file.relative_to(home)
    # Another study beside this one must not replace its files.
    part = folder_name(f"{path.stem} {outputs['output'].as_posix()}")
    # A folder's files are checked when they are known.
    files = [file.as_posix() for file in outputs.values() if not (home / file).is_dir()]
    folder.check_free(part, files)
    title = f"Preparation step {number} ({name})"
    return PreparationStep(title, tool, inputs, outputs, settings, folder, part)
