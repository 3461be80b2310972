"""Write a study file from a preset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, option
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.study.presets import PRESETS, study_text
from sdm_engine.study.spec import read_study


@dataclass(frozen=True)
class PresetOptions(Options):
    preset: str = option(
        PRESETS[0],
        "Design to start from",
        "general: one ensemble for each species. zhang: 72 models and three consensus rules "
        "(Zhang et al. 2015). steen: three collinearity levels and twelve thresholds (Steen et "
        "al. 2017).",
        choices=PRESETS,
    )


@takes(PresetOptions)
def create_study(
    output: PathLike,
    occurrences: PathLike,
    predictors: PathLike | Sequence[PathLike] = (),
    scenarios: PathLike | Sequence[PathLike] = (),
    *,
    elevation: PathLike | None = None,
    preset: str = PresetOptions.preset,
    keys: Mapping[str, Any] | None = None,
    progress: Progress = DEFAULT_PROGRESS,
) -> Path:
    """Write a study file with absolute paths. A warning says what to edit if it cannot yet run.

    `keys` gives any of its other keys a value.
    """
    records, layers, climates, heights = map(
        _paths, (occurrences, predictors, scenarios, elevation)
    )
    more = {"elevation": heights[0] if heights else None, **(keys or {})}
    text = study_text(preset, records, layers, climates, **more)
    with Outputs([*records, *layers, *climates, *heights]) as outputs:
        outputs.stage(output).write_text(text, encoding="utf-8")
    try:
        progress.log(f"Wrote a study of {len(read_study(output).species):,} species to {output}.")
    except InputError as error:
        progress.warn(f"Edit {output} before you run it. {error}")
    return Path(output)


def _paths(given: PathLike | Sequence[PathLike] | None) -> list[Path]:
    items = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    return [Path(item).absolute() for item in items if item]
