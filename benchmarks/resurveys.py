"""Forecasts against the change that resurveys found, and against no change."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd

import sdm_engine as sdm
from benchmarks.job import Job
from benchmarks.tables import show

_QUIET = sdm.Progress().quiet()


class Case(NamedTuple):
    """One species. Each table has the variables, and `seen`."""

    survey: pd.DataFrame
    resurveys: dict[str, pd.DataFrame]
    variables: list[str]
    settings: dict


def _cases(survey, resurveys, variables, species, **settings) -> Iterator[Case]:
    def of(name: str, table: pd.DataFrame) -> pd.DataFrame:
        return table.drop(columns=species).assign(seen=1 * (table[name] > 0))

    for name in species:
        later = {label: of(name, table) for label, table in resurveys.items()}
        yield Case(of(name, survey), later, list(variables), settings)


def _atlases(data: Path) -> list[pd.DataFrame]:
    return [pd.read_csv(data / "dragonflies" / f"{when}_1990.csv") for when in ("before", "after")]


def cases(data: Path) -> Iterator[Case]:
    before, after = _atlases(data)
    columns = before.columns[4:10], before.columns[10:]
    yield from _cases(before, {"Dragonflies": after}, *columns, effort_field="species_recorded")
    hauls = pd.read_csv(data / "bering_sea" / "hauls.csv").dropna()
    later = {
        "Bering Sea, cold": hauls[hauls["year"].between(2006, 2013)],
        "Bering Sea, warm": hauls[hauls["year"].between(2014, 2019)],
    }
    columns = hauls.columns[3:5], hauls.columns[6:]
    pairing = {"effort_field": "swept_ha", "same_site_km": 15}
    yield from _cases(hauls[hauls["year"] <= 1999], later, *columns, **pairing)
    birds = pd.read_csv(data / "france_stoc" / "counts.csv").dropna()
    first, second = (part for _, part in birds.groupby("period"))
    columns = birds.columns[4:10], birds.columns[10:]
    yield from _cases(first, {"French birds": second}, *columns, site_field="site")


def score(case: Case) -> list[dict]:
    reading = {"response_field": "seen", "progress": _QUIET}
    model = sdm.fit(case.survey, predictor_fields=case.variables, threads=1, **reading)
    return [
        {"data": label, "forecast": name} | scores.row()
        for label, table in case.resurveys.items()
        for name, scores in sdm.evaluate_change(
            case.survey, table, model, **reading, **case.settings
        ).scores.items()
    ]


def covers(data: Path, species: str) -> dict[str, bool]:
    """Whether the forecast's 80% interval of the net change holds the dragonflies' own."""
    now, later = (data / "dragonflies" / f"climate_{x}.tif" for x in ("1967-1997", "1987-2017"))
    kept = ["longitude", "latitude", "species_recorded", species]
    before, after = (table[kept] for table in _atlases(data))
    reading = {"response_field": species, "progress": _QUIET}
    model = sdm.fit(before, now, threads=1, **reading)
    with TemporaryDirectory() as folder:
        (row,) = sdm.project_scenarios(model, [later], folder, progress=_QUIET, threads=1).periods
    layers = {"predictors": now, "later_predictors": later, "effort_field": "species_recorded"}
    seen = sdm.evaluate_change(before, after, model, **layers, **reading).main
    changes = {"as recorded": seen.recorded_change, "allowing for effort": seen.observed_change}
    return {name: row["rci_low"] <= change <= row["rci_high"] for name, change in changes.items()}


def resurveys(job: Job, data: Path) -> None:
    species = list(_atlases(data)[0].columns[10:])
    with ProcessPoolExecutor(2) as pool:
        table = pd.DataFrame([row for rows in pool.map(score, cases(data)) for row in rows])
        covered = pd.DataFrame(pool.map(covers, [data] * len(species), species)).mean()
    means = (
        "brier",
        "brier_no_change",
        "auc",
        "auc_no_change",
        "skill",
        "gains_caught",
        "losses_caught",
    )
    rows = [
        [
            *labels,
            str(len(part)),
            *(f"{part[name].mean():.4f}" for name in means),
            f"{(part['skill_low'] > 0).sum()} / {(part['skill_high'] < 0).sum()}",
            f"{part['predicted_change'].corr(part['observed_change'], 'spearman'):.2f}",
        ]
        for labels, part in table.groupby(["data", "forecast"], sort=False)
    ]
    header = "Data", "Forecast", "Species", *means, "Better / worse", "Rank r of change"
    show("Forecasts against resurveys", header, rows)
    shares = [[name, f"{share:.0%}"] for name, share in covered.items()]
    show("Dragonflies whose change lies in the 80% interval", ("Change", "Share"), shares)
