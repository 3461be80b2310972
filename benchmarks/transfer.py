"""How well models carry over to another climate or another region."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from rasterio.transform import xy
from scipy.special import expit

from benchmarks.job import Job
from benchmarks.skill import Case, paired, results
from benchmarks.tables import show
from sdm_engine.evaluation.calibration import miller

# West, east, south and north.
_CONTINENTS = (-82, -34, -56, 13), (-18, 52, -35, 20), (-11, 60, 35, 71), (-130, -60, 15, 60)
_SPECIES_OF_A_CONTINENT = 8
_RIVALS = "maxent", "rf"


def virtual_cases(data: Path, seed: int = 0) -> Iterator[Case]:
    """Species with a known niche are fitted today, and tested in the hottest future."""
    folder, rng = data / "global_cmip6", np.random.default_rng(seed)
    now = _cells(folder / "current_1980-2009.tif")
    later = _cells(folder / "future" / "IPSL-CM6A-LR_ssp585_2066-2095.tif")
    variables = list(now.columns[2:])
    for (west, east, south, north), _ in product(_CONTINENTS, range(_SPECIES_OF_A_CONTINENT)):
        inside = now["longitude"].between(west, east) & now["latitude"].between(south, north)
        rows = now.index[inside].intersection(later.index)
        today, future = now.loc[rows], later.loc[rows]
        chance, outlook = _niche(today[variables], future[variables], rng)
        present, fields = rng.random(len(rows)) < outlook, {"predictor_fields": variables}
        for count in (20, 100, 500):
            records = today.sample(count, replace=True, weights=chance, random_state=rng)
            labels = {"data": f"Virtual, {count} presences"}
            yield Case(labels, records, future, present, fields | {"background": today})
        survey = today.assign(found=1 * (rng.random(len(rows)) < chance)).sample(
            500, random_state=rng
        )
        labels = {"data": "Virtual, 500 surveyed sites"}
        yield Case(labels, survey, future, present, fields | {"response_field": "found"})


def _niche(
    today: pd.DataFrame, future: pd.DataFrame, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Humps and thresholds on two to four variables, common enough in both periods to be scored."""
    while True:
        chosen = rng.choice(today.columns, rng.integers(2, 5), replace=False)
        both = pd.concat([today, future])[chosen]
        offsets = (both - today[chosen].iloc[rng.integers(len(today))]) / today[chosen].std()
        steps = offsets.to_numpy() / rng.uniform(0.4, 1.2, len(chosen))
        limits = expit(3 * (1 + steps * rng.choice([-1, 1], len(chosen))))
        responses = np.where(rng.random(len(chosen)) < 0.65, np.exp(-(steps**2) / 2), limits)
        combined = responses.min(axis=1) if rng.random() < 0.5 else responses.prod(axis=1)
        chances = np.split(0.9 * combined / combined.max(), 2)
        if all(0.04 < part.mean() < 0.45 for part in chances):
            return chances[0], chances[1]


def regional_cases(data: Path) -> Iterator[Case]:
    """Each bird in each quarter of France, and each mammal on each side of its range's middle."""
    birds = pd.read_csv(data / "france_stoc" / "counts.csv")
    east, north = (birds[axis] > birds[axis].median() for axis in ("X_WGS84", "Y_WGS84"))
    for species, quarter in product(birds.columns[10:], range(4)):
        yield from _held_out("French birds", birds, species, 2 * east + north == quarter, 4, 10)
    mammals = pd.read_csv(data / "world_mammals" / "presence_absence.csv")
    with rasterio.open(data / "world_mammals" / "current.tif") as raster:
        values = list(raster.sample(mammals[["X_WGS84", "Y_WGS84"]].to_numpy()))
        table = mammals.join(pd.DataFrame(values, columns=raster.descriptions))
    for species in mammals.columns[2:]:
        for axis in ("X_WGS84", "Y_WGS84"):
            beyond = table[axis] > table[axis][table[species] > 0].median()
            for side in (beyond, ~beyond):
                yield from _held_out("World mammals", table, species, side, 8, None)


def _held_out(
    name: str, table: pd.DataFrame, species: str, region: pd.Series, first: int, last: int | None
) -> Iterator[Case]:
    """As a survey, and as presences among background. Five of them are needed on each side."""
    variables = list(table.columns[first:last])
    table = table[["X_WGS84", "Y_WGS84", *variables]].assign(found=1 * (table[species] > 0))
    train, test = table[~region], table[region]
    if (
        min(
            part["found"].value_counts().reindex([0, 1], fill_value=0).min()
            for part in (train, test)
        )
        >= 5
    ):
        present, fields = test["found"].to_numpy() > 0, {"predictor_fields": variables}
        labels = {"data": f"{name}, with absences"}
        yield Case(labels, train, test, present, fields | {"response_field": "found"})
        records, labels = train[train["found"] > 0], {"data": f"{name}, presences only"}
        yield Case(labels, records, test, present, fields | {"background": train})


def _cells(path: Path) -> pd.DataFrame:
    with rasterio.open(path) as raster:
        values = raster.read(masked=True).reshape(raster.count, -1).T.filled(np.nan)
        x, y = xy(raster.transform, *np.indices(raster.shape).reshape(2, -1))
        bands = dict(zip(raster.descriptions, values.T, strict=True))
    return pd.DataFrame({"longitude": x, "latitude": y, **bands}).dropna()


def transfer(job: Job, data: Path) -> None:
    """The default against our Maxent and forest. Seed 0 chose the members; this is another."""
    found = results([*virtual_cases(data, seed=1), *regional_cases(data)], _skills)
    found.to_csv(job.folder / "transfer.csv")
    parts = list(found.groupby("data", sort=False))
    rows = [
        [name, str(len(part)), f"{part['auc'].mean():.4f}"]
        + [paired(part["auc"], part[f"{rival}_auc"]) for rival in _RIVALS]
        for name, part in [*parts, ("All", found)]
    ]
    show("Mean AUC after transfer", ["", "Cases", "Default", "Less maxent", "Less rf"], rows)
    rows = [
        [name, *(f"{part[key].mean():.3f}" for key in ("observed", "predicted"))]
        + [f"{part['slope'].median():.2f}"]
        + [f"{part[f'{k}brier'].mean():.4f}" for k in ("", *(f"{rival}_" for rival in _RIVALS))]
        for name, part in parts
        if part["brier"].notna().all()
    ]
    header = ["", "Observed", "Predicted", "Median slope", "Brier", "maxent", "rf"]
    show("Calibration after transfer", header, rows)


def _skills(case: Case) -> dict[str, float]:
    found = {}
    for name in (None, *_RIVALS):
        scores, key = case.scores(name), f"{name}_" if name else ""
        found[f"{key}auc"] = case.skill(scores)["auc"]
        if "response_field" in case.arguments:
            found[f"{key}brier"] = np.mean((scores - case.present) ** 2)
            if not name:
                found["slope"] = miller(case.present, scores).slope
                found["observed"], found["predicted"] = case.present.mean(), scores.mean()
    return found
