"""Ecological-niche factor analysis (Hirzel et al. 2002).

The score is the Mahalanobis distance from the presences' centre on the leading factors (Calenge et
al. 2008), in place of Hirzel's histograms of medians.
"""

from dataclasses import dataclass

import numpy as np

from sdm_engine.algorithms.common.algorithm import EnvelopeAlgorithm, Finding, Fit
from sdm_engine.algorithms.envelope.distance import dependence_note
from sdm_engine.base.arrays import Floats
from sdm_engine.base.errors import FitError
from sdm_engine.base.options import option
from sdm_engine.data.sample import Sample
from sdm_engine.numerics.whitening import independent_variables, on_all_variables, whitening
from sdm_engine.predictors.ellipsoids import Ellipsoids


@dataclass(frozen=True, eq=False)
class Niche:
    """The factors of a niche on the `kept` variables, standardised on the region by `spread`.

    `axes` (factors, kept) have unit length, and marginality comes first. `ratios` are the region's
    variance over the presences' along each. `trace` is the sum of all such ratios.
    """

    kept: list[int]
    spread: Floats
    marginality: Floats
    axes: Floats
    ratios: Floats
    trace: float
    covariance: Floats

    def summaries(self) -> dict[str, float]:
        """Marginality and specialization by each of the definitions that programs use."""
        norm = float(np.linalg.norm(self.marginality))
        count = len(self.kept)
        return {
            "Marginality, Hirzel's |m| / 1.96": norm / 1.96,
            "Marginality, |m|": norm,
            "Marginality, |m|²": norm**2,
            "Specialization, root of the mean eigenvalue": (self.trace / count) ** 0.5,
            "Specialization, root of their sum over their number": self.trace**0.5 / count,
            "Specialization, root of the mean variance ratio": float(self.ratios.mean() ** 0.5),
            "Specialization, without the marginality factor": (
                float(self.ratios[1:].mean() ** 0.5) if count > 1 else np.nan
            ),
        }


def niche_of(sample: Sample) -> Niche:
    """The niche's factors against the background, or else all sites. Variances divide by n."""
    from scipy.linalg import eigh, null_space

    region = sample.take(~sample.present) if sample.background else sample
    presences = sample.values[sample.present]
    if len(presences) <= len(sample.variables):
        raise FitError(
            f"{len(presences)} presences cannot support {len(sample.variables)} variables; "
            "add records or drop variables."
        )
    region_cov = np.atleast_2d(np.cov(region.values.T, aweights=region.weights, bias=True))
    niche_cov = np.atleast_2d(np.cov(presences.T, bias=True))
    kept = independent_variables(region_cov, niche_cov)
    spread = np.sqrt(np.diag(region_cov))[kept]
    shift = (presences.mean(axis=0) - np.average(region.values, 0, region.weights))[kept] / spread
    if not shift.any():
        raise FitError("The presences do not vary, or do not differ from the region; add records.")
    pairs, scales = np.ix_(kept, kept), np.outer(spread, spread)
    region_cov, niche_cov = region_cov[pairs] / scales, niche_cov[pairs] / scales
    axes = shift[None]
    if len(kept) > 1:
        complement = null_space(axes)
        _, vectors = eigh(*(complement.T @ cov @ complement for cov in (region_cov, niche_cov)))
        others = (complement @ vectors[:, ::-1]).T
        # An eigenvector's sign is arbitrary; its largest loading is made positive.
        signs = np.sign(others[np.arange(len(others)), np.abs(others).argmax(axis=1)])
        axes = np.vstack([axes, others * signs[:, None]])
    axes = axes / np.linalg.norm(axes, axis=1, keepdims=True)
    ratios = np.diag(axes @ region_cov @ axes.T) / np.diag(axes @ niche_cov @ axes.T)
    trace = float(np.trace(np.linalg.solve(niche_cov, region_cov)))
    return Niche(kept, spread, shift, axes, ratios, trace, niche_cov)


@dataclass(frozen=True)
class Enfa(EnvelopeAlgorithm):
    """Describe how far the niche lies from the region's mean, and how narrow it is.

    The report gives marginality, specialization and each variable's part in every factor.
    """

    name = "enfa"
    title = "ENFA (niche factor analysis)"
    libraries = ("scipy.linalg", "scipy.special")
    least_records = 5

    factors: int = option(
        0,
        "Specialization factors in the map",
        "0 keeps those along which the presences have under two thirds of the region's variance.",
        low=0,
        high=100,
    )

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        niche = niche_of(sample)
        used = niche.axes[: 1 + (self.factors or int((niche.ratios[1:] > 1.5).sum()))]
        axes = whitening(used @ niche.covariance @ used.T) @ used / niche.spread
        centre = sample.values[sample.present].mean(axis=0)
        predictor = Ellipsoids(on_all_variables(axes, niche.kept, len(centre)), centre)
        header = ("", "Marginality", *(f"Specialization {n}" for n in range(1, len(niche.axes))))
        loadings = zip(niche.kept, niche.axes.T.tolist(), strict=True)
        rows = (
            *((sample.names[index], *row) for index, row in loadings),
            ("Variance ratio", *niche.ratios.tolist()),
            ("In the map", *("yes" if n < len(used) else "no" for n in range(len(niche.axes)))),
        )
        findings = (
            Finding("Niche", ("Summary", "Value"), tuple(niche.summaries().items())),
            Finding("Factors", header, rows),
        )
        return Fit(predictor, dependence_note(sample, niche.kept), findings, "ENFA suitability")
