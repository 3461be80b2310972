"""How closely the species' composition follows climate (Mantel 1967; Araújo & Pearson 2005)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sdm_engine.base import names, seeds
from sdm_engine.base.arrays import Flags, Floats
from sdm_engine.base.errors import FitError
from sdm_engine.base.progress import Progress
from sdm_engine.base.seeds import cell_uniform
from sdm_engine.fitting.assembly import label_fields
from sdm_engine.prepare.background.sources import PreparationLog
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.ranges import RangeOptions, open_occurrences, records_of
from sdm_engine.prepare.region.study_area import as_study_area
from sdm_engine.prepare.training import Sampling, training_stack
from sdm_engine.prepare.usable import usable_records
from sdm_engine.scenarios.matching import Matching
from sdm_engine.study.spec import Study, bands_used

MOST_SITES = 300
PERMUTATIONS = 999

_LEAST_SITES = 10
_WHOLE_RANGE = RangeOptions(range_cells=1_000_000)


@dataclass(frozen=True)
class Mantel:
    """Pearson's `r` between two distances, and the one-sided `p` from shuffling the sites."""

    r: float
    p: float
    sites: int
    species: int

    def __str__(self) -> str:
        return (
            f"Over {self.sites} occupied cells, the Jaccard distance in the composition of "
            f"{self.species} species and the distance in scaled climate have a Mantel correlation "
            f"of {self.r:.3f} (P = {self.p:.3f}, {PERMUTATIONS} permutations); spatial "
            "autocorrelation makes this P too small."
        )


def mantel_test(present: Flags, climate: Floats, rng: np.random.Generator) -> Mantel:
    """Correlate distances in composition (sites, species) and in climate (sites, variables)."""
    from scipy.spatial.distance import pdist, squareform

    climate = climate[:, np.ptp(climate, axis=0) > 0]
    if len(present) < _LEAST_SITES or not climate.size or (present == present[0]).all():
        raise FitError(f"It needs {_LEAST_SITES} cells that differ in species and in climate.")
    distances = pdist(present, "jaccard"), pdist(climate / climate.std(axis=0))
    if not all(np.ptp(item) for item in distances):
        raise FitError("Every pair of cells differs equally.")
    first, second = (squareform((d - d.mean()) / d.std() / np.sqrt(2 * len(d))) for d in distances)
    orders = [np.arange(len(first)), *(rng.permutation(len(first)) for _ in range(PERMUTATIONS))]
    r = np.array([np.einsum("ij,ij", first[order].take(order, 1), second) for order in orders])
    return Mantel(float(r[0]), float(np.mean(r >= r[0] - 1e-12)), *present.shape)


def composition_test(study: Study, species: Sequence[str], progress: Progress) -> Mantel:
    """Run the Mantel test on a random sample of the cells that hold any of the species."""
    if len(species) < 2 or not study.inputs.predictors:
        raise FitError("It needs two species and raster predictors.")
    quiet, seed = progress.quiet(), int(study.settings.get("seed", 0))
    bands, fields = bands_used(study.inputs), Fields.among(study.settings)
    stack = training_stack(bands, Sampling.among(study.settings).categorical, quiet)[0]
    area = as_study_area(study.inputs.study_area, fields.crs) if study.inputs.study_area else None
    rng = seeds.generator(seed, "mantel")
    salt = np.uint64(rng.integers(2**62))

    def drawn(cells: np.ndarray) -> np.ndarray:
        # One order for all species, so a cell drawn overall is drawn for each species that has it.
        cells = np.unique(cells)
        return cells[np.argsort(cell_uniform(cells, salt))[:MOST_SITES]]

    occupied, opened = [], {}
    for index, name in enumerate(species):
        progress.update(index / len(species))
        source = study.sources[name]
        if source.path not in opened:
            opened = {source.path: open_occurrences(source.path)}
        columns = replace(fields, species=source.name).ignoring(*label_fields(study.settings))
        records = records_of(opened[source.path], bands, columns, _WHOLE_RANGE, seed, quiet)
        sites, response = usable_records(stack, records, area, columns, PreparationLog(), quiet)
        if len(records.table) == _WHOLE_RANGE.range_cells:
            raise FitError(f"{name} covers {_WHOLE_RANGE.range_cells:,} cells or more.")
        occupied.append(drawn(np.asarray(sites.cells)[response > 0]))
    cells = drawn(np.concatenate(occupied))
    static = {names.plain(n) for n in names.split_list(Matching.among(study.settings).static)}
    climatic = [not b.categorical and names.plain(b.name) not in static for b in stack.bands]
    present = np.column_stack([np.isin(cells, species_cells) for species_cells in occupied])
    return mantel_test(present, stack.at_cells(cells, quiet)[:, climatic].astype(float), rng)
