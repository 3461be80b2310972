"""A support vector machine with a radial kernel (Cortes & Vapnik 1995), fitted by scikit-learn."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.algorithms.common.algorithm import MACHINE_LEARNING, Algorithm, Finding, Fit
from sdm_engine.algorithms.common.terms import polynomial_terms
from sdm_engine.base.arrays import Floats, Integers
from sdm_engine.base.options import option
from sdm_engine.data.sample import Sample
from sdm_engine.predictors.basis import Basis
from sdm_engine.predictors.support_vectors import SupportVectors


@dataclass(frozen=True)
class SupportVectorMachine(Algorithm):
    """Draw a smooth boundary that leaves the widest margin between presences and the other rows.

    It finds smooth interactions from few records. Its time grows with the square of the rows, so
    it draws at most 1,000 of each class unless you allow more.
    """

    name = "svm"
    title = "SVM (support vector machine)"
    paper = "Cortes & Vapnik 1995"
    family = MACHINE_LEARNING
    libraries = ("sklearn.svm",)
    calibrated = False
    overfits = True
    least_records = 5

    cost: float = option(
        1.0,
        "Cost of an error",
        "Higher values follow the records more closely.",
        low=0.01,
        high=1000,
    )
    gamma: float = option(
        1.0,
        "Narrowness of the kernel",
        "Higher values allow a more intricate boundary. It is divided by the number of variables, "
        "which are standardised.",
        low=0.01,
        high=100,
    )
    class_rows: int = option(
        1000,
        "Most rows of each class",
        "Beyond this, presences or the other rows are drawn at random. More make fits and maps "
        "slower.",
        low=10,
        high=10_000,
        advanced=True,
    )

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        from sklearn.svm import SVC

        basis = Basis.of(polynomial_terms(sample))
        scale = (self.gamma / len(sample.variables)) ** 0.5
        rows, weights = self._balanced_rows(sample, rng)
        used = sample.take(rows)
        inputs = np.ascontiguousarray(basis.expand(used.columns).T * scale)
        machine = SVC(C=self.cost, gamma=1.0, random_state=0).fit(inputs, used.present, weights)
        vectors = np.ascontiguousarray(machine.support_vectors_)
        predictor = SupportVectors(
            basis, scale, vectors, machine.dual_coef_[0].copy(), float(machine.intercept_[0])
        )
        counts = (
            ("Presences used", f"{used.n_presences:,} of {sample.n_presences:,}"),
            ("Other rows used", f"{(~used.present).sum():,} of {(~sample.present).sum():,}"),
            ("Support vectors", f"{len(vectors):,}"),
        )
        finding = Finding("Fit", ("Measure", "Value"), counts)
        return Fit(predictor, findings=(finding,), scale="SVM score")

    def _balanced_rows(self, sample: Sample, rng: np.random.Generator) -> tuple[Integers, Floats]:
        """Rows whose two classes weigh the same. Otherwise the margin can ignore the rarer."""
        classes = [
            np.sort(rng.permutation(np.flatnonzero(rows))[: self.class_rows])
            for rows in (sample.present, ~sample.present)
        ]
        total = min(map(len, classes))
        weights = [sample.weights[rows] * total / sample.weights[rows].sum() for rows in classes]
        return np.concatenate(classes), np.concatenate(weights)
