"""Virtual species: niches in closed form, fitted to the country so that each has a fair range."""

from dataclasses import dataclass, replace

import numpy as np

from sdm_engine.base.arrays import Floats
from sdm_engine.base.seeds import generator
from sdm_engine.raster.writer import MapClass
from sdm_engine.virtual.climate import Layers
from sdm_engine.virtual.landcover import CROPLAND, FOREST, GRASSLAND, SCRUB

# Keeps the probability within float32's normal range.
LOWEST_LOGIT = -60.0
_CALIBRATION_CELLS = 5000


@dataclass(frozen=True)
class Tolerance:
    """The best value of one variable, and the departure from it that costs half a logit."""

    variable: str
    optimum: float
    breadth: float


@dataclass(frozen=True)
class Species:
    """A Gaussian-logit niche, less a penalty outside the preferred land cover, if any."""

    name: str
    tolerances: tuple[Tolerance, ...]
    cover: MapClass | None
    peak_logit: float = 2.5
    outside_cover_logit: float = -2.5

    def probability(self, layers: Layers) -> Floats:
        """The true probability of presence, in the shape of the layers."""
        logit = np.full(layers["landcover"].shape, self.peak_logit)
        for item in self.tolerances:
            departure = layers[item.variable].astype(np.float64) - item.optimum
            logit -= 0.5 * (departure / item.breadth) ** 2
        if self.cover:
            logit += self.outside_cover_logit * (layers["landcover"] != self.cover.code)
        return 1 / (1 + np.exp(-np.maximum(logit, LOWEST_LOGIT)))


@dataclass(frozen=True)
class _NicheTemplate:
    """A niche for any country. Each variable has its optimum's quantile and a relative breadth."""

    name: str
    prevalence: float
    variables: dict[str, tuple[float, float]]
    cover: MapClass | None = None


_NAMED_TEMPLATES = (
    _NicheTemplate("Virtualis montana", 0.18, {"bio1": (0.2, 1.0), "bio12": (0.88, 1.8)}),
    _NicheTemplate("Virtualis arida", 0.14, {"bio1": (0.99, 1.0), "bio12": (0.1, 1.0)}),
    _NicheTemplate(
        "Virtualis sylvatica",
        0.2,
        {"bio6": (0.65, 1.0), "bio12": (0.7, 1.0), "bio4": (0.2, 1.3)},
        FOREST,
    ),
)


def virtual_species(seed: int, count: int, overview: Layers) -> list[Species]:
    """The first `count` species of a seed, for the country with these layers."""
    land = np.flatnonzero(np.isfinite(overview["landcover"]))
    cells = land[:: max(1, len(land) // _CALIBRATION_CELLS)]
    sample = {name: values.ravel()[cells] for name, values in overview.items()}
    templates = list(_NAMED_TEMPLATES[:count])
    templates += [_random_template(seed, number, sample) for number in range(len(templates), count)]
    return [_calibrated(template, sample) for template in templates]


def _random_template(seed: int, number: int, sample: Layers) -> _NicheTemplate:
    rng = generator(seed, "species", number)
    names = [str(rng.choice(["bio1", "bio5", "bio6"])), "bio12"]
    if rng.random() < 0.5:
        names.append(str(rng.choice(["bio4", "bio15"])))
    # The optimum is the climate of some cell, so it is a combination that exists.
    home = rng.integers(len(sample["landcover"]))
    variables = {
        name: (float(np.mean(sample[name] < sample[name][home])), rng.uniform(0.8, 1.6))
        for name in names
    }
    covers = {item.code: item for item in (FOREST, GRASSLAND, SCRUB, CROPLAND)}
    cover = covers.get(int(sample["landcover"][home])) if rng.random() < 0.4 else None
    return _NicheTemplate(f"Virtualis sp{number + 1:03}", rng.uniform(0.08, 0.3), variables, cover)


def _calibrated(template: _NicheTemplate, sample: Layers) -> Species:
    """Scale the breadths until the mean probability over the land is the template's prevalence."""
    unscaled = []
    for name, (quantile, breadth) in template.variables.items():
        optimum = round(float(np.quantile(sample[name], quantile)), 1)
        unscaled.append(Tolerance(name, optimum, breadth * float(sample[name].std())))
    low, high = 0.01, 10.0
    for _ in range(14):
        scale = (low * high) ** 0.5
        # Rounded here, so that the table of niches holds the exact values.
        scaled = (replace(item, breadth=float(f"{item.breadth * scale:.3g}")) for item in unscaled)
        species = Species(template.name, tuple(scaled), template.cover)
        too_rare = species.probability(sample).mean() < template.prevalence
        low, high = (scale, high) if too_rare else (low, scale)
    return species
