"""Planning a survey: where to go, which conditions are still unsampled, and how many sites."""

import math
from dataclasses import dataclass

import numpy as np

from sdm_engine.base import seeds
from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import InputError, known
from sdm_engine.base.options import Options, Value, option
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.data.delimited import TableLike, as_table
from sdm_engine.data.point_table import PointTable, staged_csv
from sdm_engine.data.sample import as_columns
from sdm_engine.data.tables import Table
from sdm_engine.maps.files import write_maps
from sdm_engine.maps.novelty import UNSEEN_CLASS, Reference
from sdm_engine.prepare.background.cells import Background, draw_background
from sdm_engine.prepare.background.eligible import Region
from sdm_engine.prepare.background.options import categorical_option
from sdm_engine.prepare.background.sources import first_of_each
from sdm_engine.prepare.background.strata import (
    POOL_CELLS,
    Space,
    Strata,
    choose_evenly,
    strata_option,
)
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.region.study_area import AreaLike, as_study_area
from sdm_engine.prepare.training import training_stack
from sdm_engine.prepare.values.extraction import Sites, sites_on
from sdm_engine.raster.band import Band
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.inputs import Layers, paths_of
from sdm_engine.raster.stack import Stack, open_bands
from sdm_engine.raster.tags import GAPS, NOVELTY
from sdm_engine.raster.writer import Content
from sdm_engine.tools.background import SeedAndThreads

MOST_SITES = 1_000_000_000

_PER_DEGREE_OF_FREEDOM = 10


@dataclass(frozen=True)
class SurveyOptions(SeedAndThreads):
    categorical: str = categorical_option()


@dataclass(frozen=True)
class SurveySize(Options):
    sites: int = option(100, "New sites", "How many to choose.", low=1, high=100_000)
    strata: int = strata_option()


@dataclass(frozen=True)
class Precision(Options):
    target_se: float = option(
        0.05,
        "Target standard error",
        "Of the pilot's estimate, in its units; without a pilot, of the share of occupied sites.",
        low=1e-6,
        high=1e9,
    )
    pilot_se: float = option(
        0.0, "Standard error in a pilot", "0 if there was no pilot.", low=0, high=1e9
    )
    pilot_sites: int = option(
        0, "Sites in the pilot", "0 if there was no pilot.", low=0, high=MOST_SITES
    )
    prevalence: float = option(
        0.5,
        "Expected prevalence",
        "The share of sites that are occupied.",
        low=1e-6,
        high=1 - 1e-6,
    )
    degrees_of_freedom: int = option(
        0,
        "Degrees of freedom of the planned model",
        "Its coefficients, apart from the intercept. Each needs 10 sites of the rarer class.",
        low=0,
        high=10_000,
    )


@dataclass(frozen=True)
class SampleSize:
    """The sites needed for precision, for the model and for both, and how many after a pilot."""

    sites: int
    more_sites: int
    for_precision: int
    for_model: int


@dataclass(frozen=True, eq=False)
class _Inputs:
    bands: list[Band]
    visited: Table | None
    region: Region
    fields: Fields
    options: SurveyOptions

    @classmethod
    def of(
        cls,
        predictors: Layers,
        visited: TableLike | None,
        area: AreaLike | None,
        settings: dict[str, Value],
    ) -> "_Inputs":
        fields, options = Fields.among(settings), SurveyOptions.among(settings)
        table = None if visited is None else as_table(visited, "the surveyed sites")
        region = Region(None if area is None else as_study_area(area, fields.crs))
        return cls(open_bands(predictors), table, region, fields, options)

    @property
    def paths(self) -> list[str]:
        return paths_of(self.bands, self.visited, self.region.area and self.region.area.path)

    def read(self, count: int, progress: Progress) -> tuple[Stack, Background, Sites | None]:
        """The layers, random cells that stand for the region, and the usable surveyed sites."""
        threads, sites = self.options.threads, None
        stack, _ = training_stack(self.bands, self.options.categorical, progress, threads)
        if self.visited is not None:
            sites = sites_on(stack, self.visited, self.fields, progress.part(0, 0.2), threads)
            sites.log_losses("surveyed sites", stack.names, progress.log)
            sites = sites.take(sites.complete)
        rng = seeds.generator(self.options.seed, "survey")
        pool = draw_background(stack, count, rng, progress.part(0.2, 1), threads, self.region)
        if not pool.cells.size:
            raise InputError(
                "No cell has data in every layer; check that the layers and any study area overlap."
            )
        return stack, pool, sites


@takes(Fields, SurveySize, SurveyOptions)
def survey_design(
    predictors: Layers,
    *,
    existing: TableLike | None = None,
    study_area: AreaLike | None = None,
    output: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> PointTable:
    """New sites, equally many in each environmental stratum once `existing` ones are counted.

    Each has its `priority`, its `stratum`, and that stratum's `area_share`. `output` is a CSV file.
    """
    design = SurveySize.among(settings)
    inputs = _Inputs.of(predictors, existing, study_area, settings)
    with Outputs(inputs.paths) as outputs:
        path = staged_csv(outputs, output)
        stack, pool, sites = inputs.read(max(POOL_CELLS, 10 * design.sites), progress.part(0, 0.9))
        rng = seeds.generator(inputs.options.seed, "strata")
        count = design.strata if sites else min(design.strata, design.sites)
        strata = Strata.of(stack, pool, count, rng)
        labels = strata.assign(pool.values)
        free, visited = np.arange(len(labels)), np.empty(0, np.int64)
        if sites is not None:
            free = np.flatnonzero(~np.isin(pool.cells, known(sites.cells)))
            area = inputs.region.area
            sites = sites.take(area.holds(known(sites.points))) if area else sites
            visited = strata.assign(sites.values[first_of_each(sites)])
            progress.log(f"{len(visited):,} surveyed cells count towards their strata.")
        if len(free) < design.sites:
            raise InputError(
                f"Only {len(free):,} cells are free for {design.sites:,} sites; ask for fewer."
            )
        rows = free[choose_evenly(labels[free], pool.weights[free], design.sites, visited, rng)]
        shares = np.bincount(labels, pool.weights) / pool.weights.sum()
        attributes = {
            "priority": np.arange(1, len(rows) + 1),
            "stratum": labels[rows] + 1,
            "area_share": shares[labels[rows]],
        }
        points = stack.grid.centres(pool.cells[rows])
        table = PointTable.of(points, attributes, stack.names, pool.values[rows])
        used = len(np.unique(labels[rows]))
        progress.log(f"Chose {len(rows):,} sites in {used} of the {len(shares)} strata.")
        if path:
            table.write(path)
        progress.update(1)
    return table


@takes(Fields, SurveyOptions)
def survey_gaps(
    sites: TableLike,
    predictors: Layers,
    output: PathLike,
    *,
    study_area: AreaLike | None = None,
    novelty: PathLike | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> float:
    """Map how unlike the most similar surveyed site each cell is, in standard deviations.

    That is the root mean square over the variables. `novelty` is MESS against the sites. Gives the
    share of the area where some variable is beyond the sites' range, or has an unsurveyed class.
    """
    from scipy.spatial import KDTree

    inputs = _Inputs.of(predictors, sites, study_area, settings)
    with Outputs(inputs.paths) as outputs:
        targets = {GAPS: output} | ({NOVELTY: novelty} if novelty else {})
        maps = {kind: (outputs.stage(path), Content([kind])) for kind, path in targets.items()}
        stack, pool, visited = inputs.read(POOL_CELLS, progress.part(0, 0.3))
        visited = known(visited)
        surveyed, space = visited.values[first_of_each(visited)], Space.of(stack, pool)
        tree, grid = KDTree(space.place(surveyed)), stack.grid
        reference = Reference.of(
            as_columns(surveyed), np.array([b.categorical for b in stack.bands])
        )

        def work(tile: Tile, values: Singles) -> tuple[dict[str, Singles], list[float]]:
            rows, columns = np.nonzero(~np.isnan(values).any(axis=0))
            inside = inputs.region.admits(grid, grid.cells_in(tile, rows, columns))
            rows, columns = rows[inside], columns[inside]
            cells, out = values[:, rows, columns], np.full((2, *tile[2:]), np.nan, np.float32)
            nearest = np.concatenate([tree.query(chunk)[0] for chunk in space.chunks(cells.T)])
            # Where all the sites share one value, any other is infinitely many ranges away.
            with np.errstate(divide="ignore", invalid="ignore"):
                mess = np.nan_to_num(reference.mess(cells), neginf=UNSEEN_CLASS)
            out[:, rows, columns] = nearest / math.sqrt(len(space.variables)), mess
            areas = grid.areas_at(tile, rows, columns)
            return {GAPS: out[0], NOVELTY: out[1]}, [areas[mess < 0].sum(), areas.sum()]

        totals = write_maps(stack, maps, work, progress.part(0.3, 1), inputs.options.threads)
    beyond, whole = np.sum(totals, axis=0)
    progress.log(f"{beyond / whole:.1%} of the area has conditions beyond those of the sites.")
    return float(beyond / whole)


@takes(Precision)
def sample_size(*, progress: Progress = DEFAULT_PROGRESS, **settings: Value) -> SampleSize:
    """The independent sites that a target standard error needs. Four times as many halve it."""
    options = Precision.among(settings)
    if bool(options.pilot_se) != bool(options.pilot_sites):
        raise InputError(
            f"The pilot has {options.pilot_sites:,} sites and a standard error of "
            f"{options.pilot_se:g}; give both, or neither."
        )
    share = options.prevalence
    variance = options.pilot_sites * options.pilot_se**2 or share * (1 - share)
    needs = (
        variance / options.target_se**2,
        _PER_DEGREE_OF_FREEDOM * options.degrees_of_freedom / min(share, 1 - share),
    )
    if needs[0] > MOST_SITES:
        raise InputError(
            f"A standard error of {options.target_se:g} needs over {MOST_SITES:,} sites; raise it."
        )
    # Rounding must not turn exactly 400 into 401.
    precise, fitted = (math.ceil(need * (1 - 1e-12)) for need in needs)
    sites = max(precise, fitted)
    progress.log(f"A standard error of {options.target_se:g} needs {precise:,} independent sites.")
    if fitted:
        progress.log(f"{options.degrees_of_freedom} degrees of freedom need {fitted:,} sites.")
    return SampleSize(sites, max(sites - options.pilot_sites, 0), precise, fitted)
