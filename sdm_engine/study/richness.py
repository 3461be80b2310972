"""Each species' map of change, and how many species' ranges cover each cell."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.output_record import folder_name
from sdm_engine.base.outputs import safe_names
from sdm_engine.base.progress import Progress
from sdm_engine.maps.comparison import RICHNESS_BANDS, richness
from sdm_engine.maps.files import write_maps
from sdm_engine.maps.presence import RangeFinder, measured_stack
from sdm_engine.maps.range_change import GAINED, KEPT, LOST
from sdm_engine.maps.reach import Reach
from sdm_engine.raster import tags
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.stack import open_bands
from sdm_engine.raster.writer import Content
from sdm_engine.scenarios.labels import Labels
from sdm_engine.study.analyses.map_names import BASELINE, ensemble_names, map_names, map_tags
from sdm_engine.study.spec import Study
from sdm_engine.tools.range_change import ChangeDetails, measure_change


def write_richness(
    study: Study, species: Sequence[str], source: Path, output: Path, progress: Progress
) -> None:
    """Write `richness/` and `change/` in `output`, from the species' folders in `source`.

    They are of the first level of every decision.
    """
    decisions, climates = study.decisions, _climates(study, progress)
    levels = decisions.resolutions, decisions.predictors, decisions.collinearity
    stem = (
        f"{ensemble_names([[next(iter(level)) for level in levels]])[0]}_{decisions.consensus[0]}"
    )
    changes: dict[Labels, list[Path]] = {labels: [] for labels in climates}
    for done, (name, label) in enumerate(zip(species, safe_names(species), strict=True)):
        progress.update(done / len(species))
        maps = {k: source / folder_name(name) / f"{stem}_{end}.tif" for k, end in climates.items()}
        paths = {k: output / "change" / label / f"{end}.tif" for k, end in climates.items()}
        paths[BASELINE].parent.mkdir(parents=True)
        finder = RangeFinder(Reach.among(study.settings), progress.quiet().part(0, 0), 0)
        try:
            for labels, path in paths.items():
                details = ChangeDetails(None, None, "")
                measure_change(maps[BASELINE], maps[labels], path, finder, details, None)
        except InputError as error:
            progress.warn(f"{name} is left out of richness. {error}")
            continue
        for labels, path in paths.items():
            changes[labels].append(path)
    (output / "richness").mkdir()
    for labels, found in changes.items():
        if found:
            _count(found, labels, output / "richness" / f"{climates[labels]}.tif", progress)
    # The baseline against itself only served to find the present range.
    for path in output.glob(f"change/*/{climates[BASELINE]}.tif*"):
        path.unlink()


def _climates(study: Study, progress: Progress) -> Mapping[Labels, str]:
    """The end of the file names of the baseline, and of each pathway that is measured from it."""
    names = dict(zip(study.mapped, map_names(study.mapped), strict=True))
    own = [c.labels for c in study.comparisons if c.labels in study.pooled and not any(c.before)]
    if len(own) < len(study.pooled):
        progress.warn("Futures that have baselines of their own get no map of richness.")
    return {labels: names[labels] for labels in (BASELINE, *own)}


def _count(changes: Sequence[Path], labels: Labels, path: Path, progress: Progress) -> None:
    """A future's map starts with its own richness, so that this is the band that is drawn."""
    bands = slice(0, 1) if labels == BASELINE else slice(1, None)

    def work(tile: Tile, values: Singles) -> tuple[dict[str, Singles], None]:
        classes = values.reshape(len(values), -1)
        now, later = (
            np.where(np.isnan(classes), classes, np.isin(classes, (KEPT, code)))
            for code in (LOST, GAINED)
        )
        return {"richness": richness(now, later)[bands]}, None

    quiet = progress.quiet().part(0, 0)
    content = Content(RICHNESS_BANDS[bands], tags=map_tags(labels) | {tags.KIND: tags.VARIABLES})
    stack = measured_stack(open_bands(changes), (), quiet)
    write_maps(stack, {"richness": (path, content)}, work, quiet)
