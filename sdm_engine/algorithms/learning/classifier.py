"""Any scikit-learn classifier or pipeline, as an algorithm."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sdm_engine.algorithms.common.algorithm import MACHINE_LEARNING, Algorithm, Fit
from sdm_engine.algorithms.common.class_coding import class_recodings
from sdm_engine.base.errors import FitError, InputError
from sdm_engine.base.options import Setting, Value
from sdm_engine.base.seeds import library_seed
from sdm_engine.data.sample import Sample
from sdm_engine.predictors.estimator import Estimator, failure_of

_REMEMBERING = "sklearn.tree", "sklearn.ensemble", "sklearn.neighbors", "xgboost", "lightgbm"
_TRIAL_ROWS = 100


@dataclass(frozen=True)
class Classifier(Algorithm):
    """Fit a fresh copy of the user's `estimator` each time. It is named after its last step."""

    family = MACHINE_LEARNING
    libraries = ("pandas", "sklearn.pipeline")
    calibrated = False
    overfits = True
    storable = False

    estimator: Any

    def __post_init__(self) -> None:
        kind = type(_last_step(self.estimator)[1])
        # Our own ids, and "ensemble", are in lower case.
        name = kind.__name__[0].upper() + kind.__name__[1:]
        remembers = kind.__module__.startswith(_REMEMBERING)
        vars(self).update(name=name, title=name, remembers_sites=remembers)

    @classmethod
    def of(cls, estimator: Any) -> "Classifier":
        """Copy a classifier, or refuse what is not one."""
        from sklearn.base import clone, is_classifier

        if isinstance(estimator, type):
            name = estimator.__name__
            raise InputError(f"The algorithm {name} is a class; give an instance: {name}().")
        kind = type(estimator).__name__
        try:
            copy = clone(estimator) if is_classifier(estimator) else None
        except (AttributeError, IndexError, TypeError):  # it is no estimator at all
            copy = None
        except RuntimeError as error:
            raise InputError(
                f"scikit-learn cannot copy the {kind}; make its __init__ store each parameter "
                "unchanged."
            ) from error
        if copy is None:
            raise InputError(
                f"The algorithm {_described(estimator)[:80]} ({kind}) is not a classifier; give an "
                "id such as 'glm', or a scikit-learn classifier or a pipeline that ends in one."
            )
        return cls(copy)

    @classmethod
    def settings(cls) -> dict[str, Setting]:
        return {}

    def setting_values(self) -> dict[str, Value]:
        return {"estimator": _described(self.estimator)}

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        from sklearn.base import clone
        from sklearn.utils.validation import has_fit_parameter

        copy = clone(self.estimator)
        for name, value in sorted(copy.get_params().items()):
            if name.rpartition("__")[2] == "random_state" and value is None:
                copy.set_params(**{name: library_seed(rng)})
        prefix, last = _last_step(copy)
        weights, notes = {}, []
        if has_fit_parameter(last, "sample_weight"):
            if np.ptp(sample.fit_weights):
                weights = {f"{prefix}sample_weight": sample.fit_weights.copy()}
        elif sample.background:
            notes.append(
                "It takes no weights, so each background point counted as much as a presence."
            )
        predictor = Estimator(copy, tuple(sample.names), tuple(class_recodings(sample)))
        try:
            copy.fit(predictor.frame(sample.columns), sample.present.astype(np.int64), **weights)
        except Exception as error:  # the user's own code can raise anything
            raise failure_of("be fitted", error) from error
        # Some, such as nearest neighbours, find their faults only when they predict.
        if not np.isfinite(predictor.linear(sample.columns[:, :_TRIAL_ROWS])).all():
            raise FitError("The classifier gives undefined scores; change its parameters.")
        return Fit(predictor, tuple(notes), scale=f"{self.name} score")


def _last_step(estimator: Any) -> tuple[str, Any]:
    """The estimator that ends any pipelines, and the prefix of its parameters."""
    from sklearn.pipeline import Pipeline

    prefix = ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return prefix, estimator


def _described(estimator: object) -> str:
    return " ".join(repr(estimator).split())
