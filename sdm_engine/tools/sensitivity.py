"""Maps of how far a model's scores move under a stated error in its variables."""

from dataclasses import asdict, dataclass

import numpy as np

from sdm_engine.analysis.perturbation import Perturbation, SensitivityOptions
from sdm_engine.analysis.uncertain_maps import (
    ClampOptions,
    on_cells,
    require_scores,
    threshold_of,
    warn_of_spatial_steps,
)
from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.options import Value
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.data.delimited import write_table
from sdm_engine.maps.files import write_maps
from sdm_engine.maps.range_change import binary
from sdm_engine.models.model_file import ModelLike, as_model
from sdm_engine.raster import tags
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.inputs import Layers, optional_bands, paths_of
from sdm_engine.raster.stack import open_bands
from sdm_engine.raster.tags import CHANCE, UNCERTAINTY
from sdm_engine.raster.writer import Content
from sdm_engine.scenarios.matching import Matching, scenario_stack


@dataclass(frozen=True)
class SensitivityTotals:
    """The area-weighted mean SD, and the expected changes of area (NaN with no threshold)."""

    mean_sd: float
    suitable_km2: float
    lost_km2: float
    gained_km2: float
    changed_km2: float

    @property
    def columns(self) -> dict[str, list[float]]:
        return {name: [value] for name, value in asdict(self).items()}


@takes(SensitivityOptions, Matching, ClampOptions)
def sensitivity(
    model: ModelLike,
    predictors: Layers,
    output: PathLike | None = None,
    *,
    chance: PathLike | None = None,
    table: PathLike | None = None,
    threshold: float | None = None,
    baseline: Layers | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> SensitivityTotals:
    """Map the score's standard deviation under the `errors`, and its `chance` of changing class."""
    options, clamp = SensitivityOptions.among(settings), ClampOptions.among(settings).clamp
    fitted, bands, static = as_model(model), open_bands(predictors), optional_bands(baseline)
    cut = threshold_of(fitted, threshold, needed=bool(chance))
    errors = Perturbation.of(fitted, options)
    matching = Matching.among(settings)
    stack = scenario_stack(fitted.training, bands, static, matching, progress, options.threads)
    warn_of_spatial_steps(fitted, progress)

    def work(tile: Tile, values: Singles) -> tuple[dict[str, Singles], Floats]:
        score, spread, crossing = on_cells(
            values, 3, lambda _, columns: errors.effects(columns, cut, clamp, progress)
        )
        inside, areas = binary(score, cut), stack.grid.areas_km2(tile)
        parts = 1, spread, inside, crossing * inside, crossing * (1 - inside)
        totals = [np.sum(areas * part, where=~np.isnan(spread)) for part in parts]
        return {UNCERTAINTY: spread, CHANCE: crossing}, np.array(totals)

    with Outputs(paths_of(model, bands, static, stack.bands)) as outputs:
        species = {tags.SPECIES: fitted.species}
        wanted = (UNCERTAINTY, output, "standard deviation"), (CHANCE, chance, CHANCE)
        maps = {
            kind: (outputs.stage(path), Content([f"{name} under {options.errors}"], tags=species))
            for kind, path, name in wanted
            if path
        }
        table_path = outputs.stage(table) if table else None
        totals = np.sum(write_maps(stack, maps, work, progress, options.threads), axis=0)
        require_scores(totals[0])
        areas = np.where(np.isnan(cut), np.nan, np.r_[totals[2:], totals[3:].sum()])
        moved = SensitivityTotals(float(totals[1] / totals[0]), *areas.tolist())
        if table_path:
            write_table(table_path, moved.columns)
    progress.log(f"The {fitted.scale} has a mean standard deviation of {moved.mean_sd:.3g}.")
    if not np.isnan(cut):
        progress.log(
            f"Of {moved.suitable_km2:,.0f} suitable km², the errors are expected to take away "
            f"{moved.lost_km2:,.0f} and to add {moved.gained_km2:,.0f}."
        )
    return moved
