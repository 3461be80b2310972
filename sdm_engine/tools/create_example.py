"""Write a virtual country with species whose true distributions are known."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sdm_engine.base.options import Options, Value, option, seed_option, threads_option
from sdm_engine.base.output_record import output_folder
from sdm_engine.base.outputs import PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.base.reprs import short_repr
from sdm_engine.base.seeds import generator
from sdm_engine.base.threads import in_parallel, thread_count
from sdm_engine.calling.takes import takes
from sdm_engine.raster.grid import Grid, Tile
from sdm_engine.raster.writer import Content, raster_writer
from sdm_engine.virtual import observation
from sdm_engine.virtual.climate import VARIABLES, Layers, Simulation, simulations
from sdm_engine.virtual.country import Country
from sdm_engine.virtual.landcover import CLASSES
from sdm_engine.virtual.landscape import OVERVIEW, country_grid, mesh_of
from sdm_engine.virtual.observation import CandidateSites
from sdm_engine.virtual.species import Species, virtual_species

_TILE_SHAPE = 256, 256
# These two bound the memory. One thread compresses, so more workers would only wait for it.
_BANDS_PER_PASS = 128
_MOST_THREADS = 4

Row = Sequence[object]


@dataclass(frozen=True)
class Example(Options):
    """The size of the example. One seed gives the same country and species at any size."""

    columns: int = option(
        360,
        "Cells from west to east",
        "The country is always 18° wide, so more cells give a finer grid. 2,160 is 30 arc-seconds.",
        low=20,
        high=50_000,
    )
    rows: int = option(
        300,
        "Cells from north to south",
        "The country is always 15° high. Five rows to six columns give square cells.",
        low=20,
        high=50_000,
    )
    species: int = option(
        3,
        "Number of species",
        "The first three live in cool, wet uplands, in warm, dry lowlands and in mild forests. "
        "The others have random niches.",
        low=1,
        high=100,
    )
    records: int = option(
        300,
        "Records of each species",
        "Presence-only records, which cluster near towns and roads and include repeat visits.",
        low=1,
        high=100_000,
    )
    sites: int = option(
        400,
        "Survey sites",
        "Placed at random, and searched for every species in each of five years.",
        low=1,
        high=100_000,
    )
    gcms: int = option(
        3,
        "Number of climate models (GCMs)",
        "Each gives a hindcast and four futures: two emission scenarios for two periods. "
        "0 gives only the current climate.",
        low=0,
        high=26,
    )
    seed: int = seed_option()
    threads: int = threads_option()


@dataclass(frozen=True)
class ExampleFiles:
    """Where everything is. `future_truths` is in the order of `futures`."""

    folder: Path
    climate: Path
    elevation: Path
    landcover: Path
    occurrences: Path
    surveys: Path
    niches: Path
    truth: Path
    futures: tuple[Path, ...]
    hindcasts: tuple[Path, ...]
    future_truths: tuple[Path, ...]
    species: tuple[str, ...]

    __repr__ = short_repr


@dataclass(frozen=True)
class _Map:
    """A raster to write: which climate it belongs to (None for today's), and its bands."""

    path: Path
    simulation: Simulation | None
    content: Content
    bands: Callable[[Layers], np.ndarray]


@takes(Example)
def create_example(
    folder: PathLike, *, progress: Progress = DEFAULT_PROGRESS, **settings: Value
) -> ExampleFiles:
    """Write the example into `folder`, replacing an earlier one and files of the same names."""
    options = Example.among(settings)
    progress.update(0)
    grid, country = country_grid(options.columns, options.rows), Country(options.seed)
    species = virtual_species(options.seed, options.species, country.at(OVERVIEW))
    runs = simulations(options.seed, options.gcms)
    files = _layout(Path(folder), runs, species)
    maps = _maps(files, runs, species)
    targets = [*(item.path for item in maps), files.occurrences, files.surveys, files.niches]
    with output_folder(files.folder) as output:
        relative = {target: target.relative_to(files.folder).as_posix() for target in targets}
        staged = {path: output.stage(name, replace_any=True) for path, name in relative.items()}
        names = [*VARIABLES, "landcover", "effort"]
        n_localities = min(max(100_000, 40 * options.records), 1_000_000)
        n_sites, seed = 2 * options.sites + 100, options.seed
        localities = CandidateSites(grid, n_localities, names, generator(seed, "localities"))
        sites = CandidateSites(grid, n_sites, names, generator(seed, "sites"))
        passes = _passes(maps)
        for number, group in enumerate(passes):
            step = progress.part(0, 0.9).part(number / len(passes), (number + 1) / len(passes))
            places = () if number else (localities, sites)
            _write_maps(group, staged, grid, country, places, options.threads, step)
        records = _record_rows(species, localities, options, progress.part(0.9, 0.95))
        _write_table(staged[files.occurrences], records)
        surveys = _survey_rows(species, sites, options, progress.part(0.95, 1))
        _write_table(staged[files.surveys], surveys)
        _write_table(staged[files.niches], _niche_rows(species))
        progress.update(1)
    progress.log(
        f"Wrote {len(species)} virtual species and {len(files.futures)} future climates on "
        f"{grid.width:,} × {grid.height:,} cells to {files.folder}."
    )
    return files


def _layout(folder: Path, runs: list[Simulation], species: list[Species]) -> ExampleFiles:
    futures = [f"{run.name}.tif" for run in runs if run.is_future]
    hindcasts = [f"{run.name}.tif" for run in runs if not run.is_future]
    return ExampleFiles(
        folder=folder,
        climate=folder / "current.tif",
        elevation=folder / "elevation.tif",
        landcover=folder / "landcover.tif",
        occurrences=folder / "occurrences.csv",
        surveys=folder / "surveys.csv",
        niches=folder / "species.csv",
        truth=folder / "truth" / "current.tif",
        futures=tuple(folder / "future" / name for name in futures),
        hindcasts=tuple(folder / "hindcast" / name for name in hindcasts),
        future_truths=tuple(folder / "truth" / name for name in futures),
        species=tuple(item.name for item in species),
    )


def _maps(files: ExampleFiles, runs: list[Simulation], species: list[Species]) -> list[_Map]:
    def copied(path: Path, run: Simulation | None, content: Content) -> _Map:
        return _Map(path, run, content, lambda layers: np.stack([layers[n] for n in content.bands]))

    def probabilities(layers: Layers) -> np.ndarray:
        return np.stack([item.probability(layers).astype(np.float32) for item in species])

    climate, truth = Content(tuple(VARIABLES)), Content(files.species)
    maps = [
        copied(files.climate, None, climate),
        copied(files.elevation, None, Content(["elevation"])),
        copied(files.landcover, None, Content(["landcover"], CLASSES)),
        _Map(files.truth, None, truth, probabilities),
    ]
    by_name = {run.name: run for run in runs}
    maps += [copied(path, by_name[path.stem], climate) for path in files.hindcasts]
    for path, truth_path in zip(files.futures, files.future_truths, strict=True):
        run = by_name[path.stem]
        maps += [copied(path, run, climate), _Map(truth_path, run, truth, probabilities)]
    return maps


def _passes(maps: list[_Map]) -> list[list[_Map]]:
    """Groups of maps that are written together, so that a tile of each fits in memory."""
    groups: list[list[_Map]] = [[]]
    for item in maps:
        if sum(len(other.content.bands) for other in (*groups[-1], item)) > _BANDS_PER_PASS:
            groups.append([])
        groups[-1].append(item)
    return groups


def _write_maps(
    maps: list[_Map],
    staged: dict[Path, Path],
    grid: Grid,
    country: Country,
    places: Sequence[CandidateSites],
    threads: int,
    progress: Progress,
) -> None:
    def work(tile: Tile) -> tuple[Layers, list[np.ndarray]]:
        mesh = mesh_of(grid, tile)
        today = country.at(mesh)
        climates = {
            run: today | run.at(mesh, today) if run else today
            for run in {item.simulation for item in maps}
        }
        return today, [item.bands(climates[item.simulation]) for item in maps]

    tiles = grid.tiles(*_TILE_SHAPE)
    threads = min(thread_count(threads), _MOST_THREADS)
    with ExitStack() as stack:
        writers = [
            stack.enter_context(raster_writer(staged[item.path], grid, item.content, _TILE_SHAPE))
            for item in maps
        ]
        results = stack.enter_context(in_parallel(work, tiles, progress, threads, ahead=1))
        for tile, (today, arrays) in zip(tiles, results, strict=True):
            for write, values in zip(writers, arrays, strict=True):
                write(tile, values)
            for item in places:
                item.collect(tile, today)


def _record_rows(
    species: list[Species], localities: CandidateSites, options: Example, progress: Progress
) -> Iterator[Row]:
    points, layers = localities.on_land()
    yield "species", "longitude", "latitude", "year"
    for number, item in enumerate(species):
        progress.update(number / len(species))
        rng = generator(options.seed, "records", item.name)
        chance = item.probability(layers) * layers["effort"]
        places, years = observation.draw_records(chance, options.records, rng)
        columns = points.x[places].tolist(), points.y[places].tolist(), years.tolist()
        yield from ((item.name, *row) for row in zip(*columns, strict=True))


def _survey_rows(
    species: list[Species], sites: CandidateSites, options: Example, progress: Progress
) -> Iterator[Row]:
    points, layers = sites.on_land(options.sites)
    names = [f"S{number + 1:0{len(str(options.sites))}}" for number in range(len(points))]
    places = np.column_stack([points.x, points.y]).tolist()
    yield "site", "year", "longitude", "latitude", "species", "presence", "count"
    for number, item in enumerate(species):
        progress.update(number / len(species))
        rng = generator(options.seed, "surveys", item.name)
        counts = observation.draw_counts(item.probability(layers), rng)
        for site, place, series in zip(names, places, counts.tolist(), strict=True):
            for year, count in zip(observation.SURVEY_YEARS, series, strict=True):
                yield site, year, *place, item.name, int(count > 0), count


def _niche_rows(species: list[Species]) -> Iterator[Row]:
    parameters = [f"{name}_{part}" for name in VARIABLES for part in ("optimum", "breadth")]
    yield "species", "peak_logit", *parameters, "landcover", "outside_landcover_logit"
    for item in species:
        niche = {part.variable: (part.optimum, part.breadth) for part in item.tolerances}
        values = [value for name in VARIABLES for value in niche.get(name, ("", ""))]
        cover = (item.cover.code, item.outside_cover_logit) if item.cover else ("", "")
        yield item.name, item.peak_logit, *values, *cover


def _write_table(path: Path, rows: Iterable[Row]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
