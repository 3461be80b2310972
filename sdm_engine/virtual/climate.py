"""Today's climate as it follows from the terrain, and what virtual GCMs make of it."""

from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np

from sdm_engine.base.arrays import Singles
from sdm_engine.base.seeds import generator
from sdm_engine.virtual.landscape import HEIGHT_KM, Terrain
from sdm_engine.virtual.noise import Mesh, Noise

Layers = dict[str, Singles]

# Each variable, in the units of WorldClim 2, and the decimals that it is rounded to.
VARIABLES = {"bio1": 1, "bio4": 1, "bio5": 1, "bio6": 1, "bio12": 0, "bio15": 1}
LAPSE_C_PER_KM = 5.8

_HINDCAST = "historical", "1981-2010"
_WARMING_C = {
    ("ssp126", "2041-2060"): 1.0,
    ("ssp126", "2081-2100"): 1.2,
    ("ssp585", "2041-2060"): 1.8,
    ("ssp585", "2081-2100"): 3.8,
}
# Warming relative to the above, and the relative change of precipitation for each °C.
_FIRST_GCMS = (1.0, 0.0), (0.75, 0.025), (1.25, -0.025)
# bio4 is 100 times the standard deviation of twelve monthly means; these follow a sine wave.
_BIO4_PER_AMPLITUDE_C = 100 * (6 / 11) ** 0.5


class Climate:
    """The current climate of one seed."""

    def __init__(self, seed: int) -> None:
        self._warmth = Noise.seeded(seed, "warmth", 300, 10, 0.5)
        self._seasons = Noise.seeded(seed, "seasons", 300, 10, 0.5)
        self._days = Noise.seeded(seed, "days", 200, 10, 0.55)
        self._rain = Noise.seeded(seed, "rain", 260, 5, 0.55)
        self._drought = Noise.seeded(seed, "drought", 280, 10, 0.5)

    def at(self, mesh: Mesh, terrain: Terrain) -> Layers:
        """The `VARIABLES` (height, width), NaN over the sea."""
        south = _southness(mesh)
        height_km = np.where(terrain.land, terrain.elevation_m / 1000, np.float32(np.nan))
        inland, shelter = terrain.inland, terrain.shelter
        mean = 8 + 10 * south - LAPSE_C_PER_KM * height_km - 0.8 * inland + 0.7 * shelter
        mean += 0.45 * self._warmth.at(mesh)
        amplitude = 6 + 5 * inland + 1.6 * shelter - south - 0.45 * height_km
        amplitude += 0.45 * self._seasons.at(mesh)
        wetness = 0.8 * np.tanh(height_km / 1.1) - 0.6 * shelter - 0.5 * inland - 0.55 * south**2
        wetness += 0.1 * self._rain.at(mesh)
        half_day = 4 + 1.3 * inland + 0.8 * south - wetness + 0.35 * self._days.at(mesh)
        seasonality = (17 + 38 * south**2 + 12 * shelter) * np.exp(
            0.18 * self._drought.at(mesh) - 0.12 * height_km
        )
        return _rounded(
            bio1=mean,
            bio4=_BIO4_PER_AMPLITUDE_C * amplitude,
            bio5=mean + amplitude + 1.2 * half_day,
            bio6=mean - amplitude - 0.8 * half_day,
            bio12=1150 * np.exp(wetness),
            bio15=seasonality,
        )


@dataclass(frozen=True, eq=False)
class Gcm:
    """A virtual climate model: how strongly it responds, where, and how it errs."""

    name: str
    sensitivity: float
    wetting_per_c: float
    bias_c: float
    rain_bias: float
    warming_pattern: Noise
    wetting_pattern: Noise
    bias_pattern: Noise


@dataclass(frozen=True)
class Simulation:
    """One GCM's climate for one period. Without warming it is the hindcast."""

    gcm: Gcm
    emissions: str
    period: str
    warming_c: float

    @property
    def name(self) -> str:
        return f"{self.gcm.name}_{self.emissions}_{self.period}"

    @property
    def is_future(self) -> bool:
        return (self.emissions, self.period) != _HINDCAST

    def at(self, mesh: Mesh, current: Layers) -> Layers:
        """The `VARIABLES`: the current ones with the GCM's bias and its change."""
        gcm = self.gcm
        south = _southness(mesh) - 0.5
        error = np.tanh(gcm.bias_pattern.at(mesh))
        overall = self.warming_c * gcm.sensitivity
        warming = overall * (1 - 0.25 * south + 0.12 * np.tanh(gcm.warming_pattern.at(mesh)))
        # The north gets wetter and milder in winter; the south gets drier and hotter in summer.
        wetting = overall * (gcm.wetting_per_c - 0.07 * south + 0.01 * gcm.wetting_pattern.at(mesh))
        amplitude = warming * (0.08 + 0.35 * south) + 0.1 * error
        shift = warming + gcm.bias_c + 0.2 * error
        return _rounded(
            bio1=current["bio1"] + shift,
            bio4=current["bio4"] + _BIO4_PER_AMPLITUDE_C * amplitude,
            bio5=current["bio5"] + shift + amplitude,
            bio6=current["bio6"] + shift - amplitude,
            bio12=current["bio12"] * np.exp(wetting + gcm.rain_bias - 0.02 * error),
            bio15=current["bio15"] * (1 + 0.025 * warming + 0.02 * error),
        )


def simulations(seed: int, gcms: int) -> list[Simulation]:
    """Each GCM's hindcast and futures."""
    periods = {_HINDCAST: 0.0, **_WARMING_C}
    return [
        Simulation(gcm, emissions, period, warming_c)
        for gcm in (_gcm(seed, number) for number in range(gcms))
        for (emissions, period), warming_c in periods.items()
    ]


def _gcm(seed: int, number: int) -> Gcm:
    name = f"GCM-{ascii_uppercase[number]}"
    rng = generator(seed, name)
    if number < len(_FIRST_GCMS):
        sensitivity, wetting_per_c = _FIRST_GCMS[number]
    else:
        sensitivity, wetting_per_c = rng.uniform(0.7, 1.3), rng.uniform(-0.03, 0.03)
    bias_c, rain_bias = (rng.choice([-1, 1], 2) * rng.uniform([0.2, 0.02], [0.4, 0.05])).tolist()
    patterns = (Noise.seeded(seed, f"{name} {part}", 400, 400) for part in ("heat", "rain", "bias"))
    return Gcm(name, sensitivity, wetting_per_c, bias_c, rain_bias, *patterns)


def _southness(mesh: Mesh) -> Singles:
    """From 0 at the northern edge to 1 at the southern, as a column."""
    return (mesh.south_km[:, None] / HEIGHT_KM).astype(np.float32)


def _rounded(**layers: np.ndarray) -> Layers:
    return {
        name: np.round(layers[name], decimals).astype(np.float32, copy=False)
        for name, decimals in VARIABLES.items()
    }
