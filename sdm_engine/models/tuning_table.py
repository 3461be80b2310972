"""The table of the settings that were tried, as a member keeps it and as users get it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass

import numpy as np

from sdm_engine.algorithms.common.algorithm import TUNING_TITLE, Algorithm, Finding
from sdm_engine.base.options import Value
from sdm_engine.data.rows import Row
from sdm_engine.models.member import Member

TUNING_RULES = {
    "auc": "the highest AUC, or share explained",
    "aicc": "the lowest AICc",
    "omission": "the lowest 10% omission, then the highest AUC",
    "boyce": "the highest Boyce index",
}
# Stored models hold these words.
HEADERS = {
    "auc": "Inner AUC",
    "explained": "Inner share explained",
    "auc_difference": "AUC difference",
    "omission_10": "10% omission",
    "boyce": "Boyce index",
    "coefficients": "Coefficients",
    "aicc": "AICc",
    "delta_aicc": "ΔAICc",
    "chosen": "",
}


@dataclass(frozen=True)
class Trial:
    """How one combination of settings did. The last two are of a fit to all the rows."""

    auc: float = np.nan
    explained: float = np.nan
    auc_difference: float = np.nan
    omission_10: float = np.nan
    boyce: float = np.nan
    coefficients: float = np.nan
    aicc: float = np.nan

    @property
    def skill(self) -> float:
        return self.explained if np.isnan(self.auc) else self.auc


def tuning_finding(candidates: Sequence[Algorithm], trials: Sequence[Trial], best: int) -> Finding:
    """A row for each candidate, with the settings that differ and the measures that have values."""
    settings = {n: [str(getattr(c, n)) for c in candidates] for n in candidates[0].settings()}
    measures = {name: np.array([getattr(t, name) for t in trials]) for name in asdict(Trial())}
    measures["delta_aicc"] = measures["aicc"] - np.fmin.reduce(measures["aicc"])
    columns = {name: values for name, values in settings.items() if len(set(values)) > 1}
    columns |= {HEADERS[k]: v.tolist() for k, v in measures.items() if not np.isnan(v).all()}
    columns[HEADERS["chosen"]] = ["chosen" if i == best else "" for i in range(len(trials))]
    return Finding(TUNING_TITLE, tuple(columns), tuple(zip(*columns.values(), strict=True)))


def tuning_rows(members: Sequence[Member]) -> list[Row]:
    """A row for each member and combination: `member`, the settings, the measures and `chosen`."""
    names = {header: name for name, header in HEADERS.items()}
    rows: list[Row] = []
    for member in members:
        for table in (item for item in member.findings if item.title == TUNING_TITLE):
            for cells in table.rows:
                row: Row = {"member": member.label}
                for header, cell in zip(table.header, cells, strict=False):
                    row[names.get(header, header)] = _typed(cell, member.settings.get(header))
                rows.append(row | {"chosen": bool(row.get("chosen"))})
    found = dict.fromkeys(name for row in rows for name in row)
    order = [name for name in found if name not in HEADERS] + [k for k in HEADERS if k in found]
    return [{name: row.get(name) for name in order} for row in rows]


def _typed(cell: str | float, like: Value | None) -> Value:
    """A setting's text, back in the type that the setting has."""
    if isinstance(like, bool):
        return cell == "True"
    if isinstance(like, int | float):
        with suppress(ValueError, OverflowError):
            return type(like)(cell)
    return cell
