"""Fitting through the public API, scoring on independent rows, and comparing methods in pairs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import roc_auc_score

import sdm_engine as sdm
from sdm_engine.base.threads import in_parallel

QUIET = sdm.Progress(log=lambda text: None, warn=lambda text: None)


@dataclass(frozen=True, eq=False)
class Case:
    """Records to fit with `arguments`, and rows that no fit sees. `labels` group the results."""

    labels: dict[str, Any]
    records: pd.DataFrame
    test: pd.DataFrame
    present: np.ndarray
    arguments: dict[str, Any] = field(default_factory=dict)

    def fit(self, algorithms: str | list[str] | None, **more: Any) -> sdm.Model:
        """Maps come from fits to all the rows, so folds would only add time."""
        arguments = {"design": "resubstitution", "threads": 1, **self.arguments, **more}
        return sdm.fit(self.records, algorithms=algorithms, progress=QUIET, **arguments)

    def scores(self, algorithms: str | list[str] | None, **more: Any) -> np.ndarray:
        return self.predicted(self.fit(algorithms, **more))

    def predicted(self, model: sdm.Model) -> np.ndarray:
        return np.asarray(sdm.predict(model, self.test, progress=QUIET)["suitability"], float)

    def skill(self, scores: np.ndarray) -> dict[str, float]:
        correlation = np.corrcoef(self.present, scores)[0, 1] if np.ptp(scores) else 0.0
        return {"auc": roc_auc_score(self.present, scores), "cor": correlation}


def results(
    cases: Iterable[Case], measure: Callable[[Case], dict[str, float]], threads: int = 0
) -> pd.DataFrame:
    """A row for each case. The first runs alone, because threads must not import at once."""
    first, *rest = cases
    rows = [first.labels | measure(first)]
    with in_parallel(lambda case: case.labels | measure(case), rest, QUIET, threads) as found:
        return pd.DataFrame([*rows, *found])


def paired(ours: pd.Series, theirs: pd.Series) -> str:
    """The mean difference and its 95% interval by Student's t."""
    differences = (ours - theirs).to_numpy()
    reach = stats.t.ppf(0.975, len(differences) - 1) * stats.sem(differences)
    return f"{differences.mean():+.4f} ± {reach:.4f}"
