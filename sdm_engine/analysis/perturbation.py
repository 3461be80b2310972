"""How far scores move under a stated error in the variables, by simulation (Heuvelink 1998)."""

import re
from dataclasses import dataclass

import numpy as np

from sdm_engine.base import names, seeds
from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.errors import InputError
from sdm_engine.base.options import Options, option, seed_option, threads_option
from sdm_engine.base.progress import Progress
from sdm_engine.models.model import Model

_ERROR = re.compile(r"(?P<name>.+?)\s*=\s*(?P<size>(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(?P<of>%?)")
_DRAWS_PER_VARIABLE = 4
_LARGEST = 1e30


@dataclass(frozen=True)
class SensitivityOptions(Options):
    errors: str = option(
        "",
        "Errors in the variables",
        "The standard deviation of each, in the model's units or as a share of the value, such "
        "as: bio1 = 0.5, bio12 = 10%. Variables that are not named have none.",
    )
    draws: int = option(
        100, "Simulated errors", "Each takes as long as one map.", low=10, high=5000, advanced=True
    )
    seed: int = seed_option()
    threads: int = threads_option()


@dataclass(frozen=True, eq=False)
class Perturbation:
    """Simulated errors: value × factor + shift, where both are (draws, variables).

    Every cell gets the same draws. That changes nothing in a cell's own distribution, and makes
    its result independent of tiles and threads.
    """

    model: Model
    factors: Floats
    shifts: Floats

    @classmethod
    def of(cls, model: Model, options: SensitivityOptions) -> "Perturbation":
        stated = _parse_errors(model, options.errors)
        if options.draws < _DRAWS_PER_VARIABLE * len(stated):
            raise InputError(
                f"{options.draws} draws are too few for errors in {len(stated)} variables; use at "
                f"least {_DRAWS_PER_VARIABLE * len(stated)}."
            )
        normals = _normal_draws(options.draws, len(stated), seeds.generator(options.seed, "errors"))
        shifts = np.zeros((len(normals), len(model.sample.variables)))
        factors = np.ones_like(shifts)
        for draws, (index, (size, relative)) in zip(normals.T, sorted(stated.items()), strict=True):
            if relative:
                factors[:, index] = np.maximum(1 + draws * size / 100, 0)
            else:
                shifts[:, index] = draws * size
        return cls(model, factors, shifts)

    def effects(
        self, columns: Singles, threshold: float, clamp: bool, progress: Progress
    ) -> Singles:
        """The score, its standard deviation, and its chance of crossing the threshold (3, rows).

        Draws for which the model is undefined, as for the logarithm of 0, do not count.
        """
        score = self.model.scores(columns, clamp)
        cut = np.float32(threshold)
        count, total, squares, crossed = np.zeros((4, columns.shape[1]))
        for factor, shift in zip(self.factors, self.shifts, strict=True):
            progress.check()
            moved = np.clip(columns * factor[:, None] + shift[:, None], -_LARGEST, _LARGEST)
            perturbed = self.model.scores(moved.astype(np.float32), clamp)
            gap = perturbed.astype(np.float64) - score
            defined = ~np.isnan(gap)
            gap[~defined] = 0
            count += defined
            total += gap
            squares += gap**2
            crossed += defined & ((perturbed >= cut) != (score >= cut))
        count[count == 0] = np.nan
        sd = np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0))
        return np.stack([score, sd, crossed / count]).astype(np.float32)


def _parse_errors(model: Model, text: str) -> dict[int, tuple[float, bool]]:
    """Parse the typed errors: by each variable's index, a size and whether it is in percent."""
    stated: dict[int, tuple[float, bool]] = {}
    for entry in names.split_list(text) or [""]:
        match = _ERROR.fullmatch(entry[:200])
        if not match or not 0 < float(match["size"]) < _LARGEST:
            raise InputError(
                f"'{entry}' states no error above 0; write errors like 'bio1 = 0.5, bio12 = 10%'."
            )
        index = names.require(match["name"], model.sample.names, "the model's variables")
        if model.sample.variables[index].categorical:
            raise InputError(f"{match['name']} holds classes, which have no ± error; leave it out.")
        if index in stated:
            raise InputError(f"{match['name']} is given two errors; keep one.")
        stated[index] = float(match["size"]), bool(match["of"])
    return stated


def _normal_draws(draws: int, variables: int, rng: np.random.Generator) -> Floats:
    """Normal draws, stratified, mirrored and whitened so that a linear model's SD is exact."""
    from scipy.special import ndtri

    half = (draws + 1) // 2
    sizes = ndtri(0.5 + (np.arange(half) + 0.5) / (2 * half))
    drawn = [rng.permutation(sizes) * rng.choice([-1, 1], half) for _ in range(variables)]
    left, _, right = np.linalg.svd(np.column_stack(drawn), full_matrices=False)
    white = left @ right * np.sqrt(half)
    return np.vstack([white, -white])
