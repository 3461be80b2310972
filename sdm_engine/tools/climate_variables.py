"""Bioclimatic, degree-day, water and seasonal variables from monthly layers."""

from collections.abc import Sequence

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.options import Threads, Value
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.calling.takes import takes
from sdm_engine.climate.units import Units, check_values, in_standard_units
from sdm_engine.climate.variables import ClimateSets
from sdm_engine.climate.year import Year, for_each_chunk
from sdm_engine.maps.files import write_variables
from sdm_engine.prepare.values.fill import without_fills
from sdm_engine.raster.band import Band
from sdm_engine.raster.grid import Tile
from sdm_engine.raster.inputs import Layers, paths_of
from sdm_engine.raster.reading import positions_by
from sdm_engine.raster.stack import open_bands, stack_of
from sdm_engine.raster.writer import Content


@takes(ClimateSets, Units, Threads)
def climate_variables(
    monthly: Layers, output: PathLike, *, progress: Progress = DEFAULT_PROGRESS, **settings: Value
) -> list[str]:
    """Write a band for each variable, and give their names. A cell needs data in every month."""
    sets, threads = ClimateSets.among(settings), Threads.among(settings).threads
    groups, layers = sets.groups(), open_bands(monthly)
    needs = {need for group in groups for need in group.needs}
    bands, rows = _months_of(layers, needs)
    months = [names.month_of(band.name) for band in bands]
    if "latitude" in needs:
        rows[-1], months = len(bands), [*months, None]
        bands.append(bands[0].as_coordinate("latitude"))
    units = {name: unit for group in groups for name, unit in group.units.items()}

    def compute(year: Year) -> np.ndarray:
        return np.concatenate([np.array(group.compute(year), np.float32) for group in groups])

    def work(tile: Tile, values: Singles) -> tuple[Singles, tuple[int, int]]:
        values = values.reshape(len(values), -1)
        land = ~np.isnan(values).any(axis=0)
        values = values.compress(land, axis=1)
        for band, month, row in zip(stack.bands, months, values, strict=True):
            if month:
                check_values(band, row)
        year = Year(values[rows])
        np.maximum(year.prcp, 0, out=year.prcp)
        result = np.full((len(units), land.size), np.nan, np.float32)
        computed = for_each_chunk(year.values, sets.capacity_mm, compute)
        for row, variable in zip(result, computed, strict=True):
            row[land] = variable
        return result, (int(land.sum()), int((year.tmin > year.tmax).any(axis=0).sum()))

    with Outputs(paths_of(layers)) as outputs:
        path = outputs.stage(output)
        content = Content(list(units), units=list(units.values()))
        stack = without_fills(stack_of(bands, progress), progress, threads)
        stack = in_standard_units(stack, months, Units.among(settings), progress, threads)
        counts = write_variables(stack, path, content, work, progress, threads)
        cells, inverted = np.sum(counts, axis=0)
        message = (
            f"The minimum temperature is above the maximum in {inverted:,} of {cells:,} cells; "
            "check the layers' names and units."
        )
        if inverted > cells / 2:
            raise InputError(message)
        if inverted:
            progress.warn(message)
    progress.log(f"Computed {listing(units, 60)} in {cells:,} cells.")
    return list(units)


def _months_of(layers: Sequence[Band], needs: set[str]) -> tuple[list[Band], list[int]]:
    """The bands to read, and which of them gives each row of a `Year`. Unused rows take any."""
    places = positions_by(names.monthly_key(band.name) for band in layers)
    extremes = "tmin" in needs or "tmean1" not in places or {"tmin1", "tmax1"} <= places.keys()
    words = ["tmin", "tmax"] if extremes else ["tmean"]
    bands = []
    for word in words + ["prcp"] * ("prcp" in needs):
        for month in range(1, 13):
            matches = [layers[place] for place in places.get(f"{word}{month}", [])]
            if not matches:
                raise InputError(
                    f"No layer holds {word} for month {month} (found: "
                    f"{listing(band.name for band in layers)}); add it as {word}_{month:02}."
                )
            if len(matches) > 1:
                raise InputError(
                    f"Several layers hold {word} for month {month} "
                    f"({listing(band.name for band in matches)}); give one year or period, or "
                    "first make normals with 'Multi-year means and variability'."
                )
            bands += matches
    last = len(bands) - 12
    starts = 0, 12 * extremes, last
    return bands, [start + month for start in starts for month in range(12)] + [0]
