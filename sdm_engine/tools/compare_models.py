"""The tables that choose between models: settings tried, folds, and a paired comparison."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from sdm_engine.base.errors import InputError, listing
from sdm_engine.calling.takes import takes
from sdm_engine.data.rows import Row
from sdm_engine.evaluation.paired import paired_difference
from sdm_engine.models.fold_scores import fold_rows, how_tests_differ
from sdm_engine.models.model import Model
from sdm_engine.models.model_file import ModelLike, as_model
from sdm_engine.models.tuning_table import tuning_rows

if TYPE_CHECKING:
    import pandas as pd

# The first that the models have is the headline.
_COMPARED = {
    "auc": "AUC",
    "tss": "TSS",
    "boyce": "Boyce index",
    "brier": "Brier score",
    "rmse": "RMSE",
    "mae": "Mean absolute error",
    "correlation": "Correlation",
}


@dataclass(frozen=True, eq=False)
class ModelComparison:
    """The first model's `measure` less the second's, with a 95% interval from `low` to `high`.

    The measure is AUC, or RMSE for a quantity. `table` has a row for every measure, and `folds`
    both models' scores in each fold.
    """

    measure: str
    difference: float
    low: float
    high: float
    p: float
    design: str
    table: "pd.DataFrame" = field(repr=False)
    folds: "pd.DataFrame" = field(repr=False)

    def __str__(self) -> str:
        text = (
            f"{_COMPARED[self.measure]} of the first model less that of the second, on "
            f"{self.design}: {self.difference:+.3g}"
        )
        if np.isnan(self.p):
            return f"{text}. A single fold gives no interval."
        verdict = "The difference is clear" if self.p < 0.05 else "The test cannot tell them apart"
        interval = f"95% interval {self.low:+.3g} to {self.high:+.3g}, P = {self.p:.2g}"
        return f"{text} ({interval}). {verdict}."


@takes()
def tuning_table(model: ModelLike) -> "pd.DataFrame":
    """A row for each combination of settings that `tune` tried for the final members.

    AUC, its difference from the training AUC, 10% omission and the Boyce index come from the inner
    folds. Coefficients and AICc come from a fit to all rows, for Maxent and GLM.
    """
    import pandas as pd

    if not (rows := tuning_rows(as_model(model).members)):
        raise InputError(
            "The model was not tuned; fit it with several settings to try (tune), such as "
            "'maxent.regularisation = 0.5, 1, 2'."
        )
    return pd.DataFrame([{k: np.nan if v is None else v for k, v in row.items()} for row in rows])


@takes()
def fold_scores(model: ModelLike) -> "pd.DataFrame":
    """The held-out scores in each fold, for the model and then for each of its members."""
    import pandas as pd

    fitted = as_model(model)
    return pd.DataFrame([row for label in _labels(fitted) for row in fold_rows(fitted, label)])


@takes()
def compare_models(
    first: ModelLike, second: ModelLike, *, first_member: str = "", second_member: str = ""
) -> ModelComparison:
    """Compare two models fold by fold. They must have been tested on the same rows and folds.

    Name a member to compare it in place of its ensemble, also with another of the same model.
    """
    import pandas as pd

    models = as_model(first), as_model(second)
    one, other = map(_folds_of, models, (first_member, second_member))
    if reason := how_tests_differ(*models):
        raise InputError(
            f"The models were not tested on the same rows and folds: {reason}. Fit both with the "
            "same records, background, test design and seed, on layers that cover the same cells."
        )
    sample, sizes = models[0].sample, one["rows"]
    # As in `fold_weight`, so that the means are the AUCs that the models report.
    weights = sizes if sample.is_quantity else one["presences"] * (1 - one["presences"] / sizes)
    rows: list[Row] = []
    for name in (name for name in _COMPARED if name in one):
        differences = (one[name] - other[name]).dropna()
        if differences.empty:
            continue
        used = differences.index
        shares, test_share = weights[used].to_numpy(float), sizes[used].mean() / len(sample)
        means = [float(np.average(table[name][used], weights=shares)) for table in (one, other)]
        result = paired_difference(differences.to_numpy(), shares, test_share)
        row = {"measure": name, "first": means[0], "second": means[1]}
        rows.append(row | asdict(result) | {"folds": len(used)})
    if not rows:
        raise InputError("No fold has a score for both models; fit them with fewer folds.")
    headline = {name: rows[0][name] for name in ("measure", "difference", "low", "high", "p")}
    folds = pd.concat([one.assign(model="first"), other.assign(model="second")], ignore_index=True)
    design = models[0].held_out.design
    return ModelComparison(**headline, design=design, table=pd.DataFrame(rows), folds=folds)


def _labels(model: Model) -> list[str]:
    return list(model.labelled(model.held_out.members, model.held_out.consensus))


def _folds_of(model: Model, member: str) -> "pd.DataFrame":
    import pandas as pd

    labels = _labels(model)
    if member and member not in labels:
        raise InputError(f"The model has no member '{member}'; choose among {listing(labels)}.")
    return pd.DataFrame(fold_rows(model, member or labels[0]))
