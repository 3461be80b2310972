"""A model of occupancy, from repeat visits that may miss the species (MacKenzie et al. 2002)."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace

import numpy as np

from sdm_engine.algorithms.common.algorithm import Finding
from sdm_engine.algorithms.regression.detection import DetectionHistories
from sdm_engine.algorithms.regression.estimation import Regression
from sdm_engine.algorithms.regression.glm_design import ModelMatrix, TermInputs, typed_terms
from sdm_engine.algorithms.regression.glm_findings import coefficient_findings
from sdm_engine.algorithms.regression.likelihoods import BINOMIAL
from sdm_engine.base import seeds
from sdm_engine.base.arrays import Floats
from sdm_engine.base.errors import FitError
from sdm_engine.base.options import Options, option, seed_option, threads_option
from sdm_engine.base.progress import Progress
from sdm_engine.base.provenance import provenance
from sdm_engine.base.threads import in_parallel
from sdm_engine.data.sample import Sample
from sdm_engine.evaluation.calibration import NORMAL_95
from sdm_engine.evaluation.metrics import auc_of, fold_weight, mean_skill
from sdm_engine.models.member import given_member
from sdm_engine.models.model import Model, untested_model
from sdm_engine.numerics.links import logistic
from sdm_engine.predictors.additive import Additive
from sdm_engine.prepare.folds.designs import FoldOptions, Split, make_splits
from sdm_engine.prepare.training import Training
from sdm_engine.prepare.values.visits import OCCUPANCY_SCALE, Visits

_NO_SCORES = "none, because the true occupancy of sites with no detection is unknown"


@dataclass(frozen=True)
class Occupancy(Options):
    site_field: str = option(
        "", "Site field", "For a table with a row for each visit: the column that names the site."
    )
    categorical: str = option(
        "",
        "Categorical variables",
        "Names, separated by commas, of predictors and detection covariates that hold classes.",
    )
    degree: int = option(
        2, "Degree of occupancy", "1: straight lines; 2: humps; 3: skewed humps.", low=1, high=3
    )
    terms: str = option(
        "", "Terms of occupancy, instead of the degree", "As in a GLM: bio1 + bio1^2 + log10(bio12)"
    )
    detection_terms: str = option(
        "",
        "Terms of detection",
        "Such as: day + day^2 + observer. By default, a straight line in each covariate.",
        advanced=True,
    )
    ridge: float = option(
        0.05,
        "Ridge penalty",
        "Keeps the slopes finite. 0 gives the plain maximum-likelihood fit.",
        low=0,
        high=1000,
        advanced=True,
    )
    folds: int = option(5, "Folds", "Spatial blocks of whole sites.", low=2, high=50, advanced=True)
    seed: int = seed_option()
    threads: int = threads_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        for text in filter(str.strip, (self.terms, self.detection_terms)):
            typed_terms(text)


@dataclass(frozen=True)
class Estimate:
    """A mean probability, with its standard error by the delta method."""

    value: float
    se: float

    @property
    def limits(self) -> tuple[float, float]:
        """The 95% confidence limits, symmetric on the logit scale."""
        value = min(max(self.value, 1e-12), 1 - 1e-12)
        margin = NORMAL_95 * self.se / (value * (1 - value))
        low, high = logistic(np.log(value / (1 - value)) + np.array([-margin, margin]))
        return float(low), float(high)


@dataclass(frozen=True, eq=False)
class OccupancyFit:
    """The model, with its mean `occupancy` over the sites and `detection` over the visits.

    `auc` is of held-out occupancy against whether the species was ever found.
    """

    model: Model
    occupancy: Estimate
    detection: Estimate
    auc: float
    summary: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class _Submodel:
    """One of the two regressions: of occupancy on the sites, or of detection on the visits."""

    inputs: TermInputs
    design: ModelMatrix

    @classmethod
    def of(cls, sample: Sample, terms: str, degree: int) -> "_Submodel":
        inputs = TermInputs(sample)
        chosen = inputs.typed(terms) if terms.strip() else inputs.polynomial(degree)
        return cls(inputs, inputs.design(chosen, full_rank=True)[0])

    @property
    def matrix(self) -> Floats:
        return np.column_stack([np.ones(len(self.inputs.sample)), self.design.matrix])

    def mean(self, coefficients: Floats, covariance: Floats) -> Estimate:
        chances = logistic(self.matrix @ coefficients)
        slope = chances * (1 - chances) @ self.matrix / len(chances)
        return Estimate(float(chances.mean()), float(np.sqrt(slope @ covariance @ slope)))

    def findings(self, name: str, coefficients: Floats, covariance: Floats) -> list[Finding]:
        fit = Regression(
            family=BINOMIAL,
            coefficients=coefficients,
            covariance=covariance,
            log_likelihood=np.nan,
            deviance=np.nan,
            n_rows=len(self.inputs.sample),
            n_coefficients=len(coefficients),
            dispersion=np.nan,
            theta=np.inf,
            converged=True,
            escape=np.empty(0),
        )
        tables = coefficient_findings(self.inputs, self.design, fit)
        return [replace(table, title=f"{table.title} of {name}") for table in tables]


def _fit_submodels(
    sample: Sample, visits: Visits, options: Occupancy
) -> tuple[_Submodel, _Submodel, DetectionHistories, Floats, Floats]:
    visits = visits.to(sample)
    places = visits.places_in(sample)
    if not (np.bincount(places)[sample.present] > 1).any():
        raise FitError(
            "No site where the species was found has a second visit, so detection cannot be "
            "estimated; check the site field, or add repeat visits."
        )
    site = _Submodel.of(sample, options.terms, options.degree)
    visit = _Submodel.of(visits.rows, options.detection_terms, 1)
    histories = DetectionHistories(site.matrix, visit.matrix, places, visits.rows.response)
    if len(sample) <= (count := site.matrix.shape[1] + 1):
        raise FitError(f"{len(sample)} sites cannot support {count} coefficients; use fewer terms.")
    return site, visit, histories, *histories.maximum(options.ridge)


def _occupancy_model(
    training: Training, site: _Submodel, coefficients: Floats, covariance: Floats
) -> Model:
    """Make a model of the occupancy coefficients alone, clamped like a GLM."""
    sample, count = training.sample, site.matrix.shape[1]
    predictor = Additive(
        site.design.basis,
        coefficients[1:count].copy(),
        float(coefficients[0]),
        "logit",
        covariance[:count, :count].copy(),
        tuple(site.inputs.derived),
    )
    member = replace(
        given_member("occupancy", predictor, len(sample.variables), OCCUPANCY_SCALE, {}),
        low=np.where(sample.categorical, np.float32(-np.inf), sample.columns.min(axis=1)),
        high=np.where(sample.categorical, np.float32(np.inf), sample.columns.max(axis=1)),
        degrees_of_freedom=float(count - 1),
    )
    return untested_model(training, member, _NO_SCORES)


def _held_out_auc(
    training: Training, visits: Visits, options: Occupancy, progress: Progress
) -> tuple[float, str]:
    sample = training.sample
    rng = seeds.generator(options.seed, "folds")
    design, splits = make_splits(sample, FoldOptions(folds=options.folds), rng)

    def auc(split: Split) -> float:
        train, test = sample.take(split.train), sample.take(split.test)
        try:
            site, _, _, *fit = _fit_submodels(train, visits, options)
        except FitError:
            return np.nan
        scores = _occupancy_model(replace(training, sample=train), site, *fit).scores(test.columns)
        return auc_of(test.present, scores)

    with in_parallel(auc, splits, progress, options.threads) as results:
        aucs = list(results)
    if failed := np.isnan(aucs).sum():
        design += f", of which {failed} could not be fitted"
    return mean_skill(aucs, (fold_weight(sample.present[s.test]) for s in splits)), design


def fit_occupancy(
    training: Training, visits: Visits, options: Occupancy, progress: Progress
) -> OccupancyFit:
    """Fit occupancy and detection. The response says if the species was ever found at a site.

    The threshold is the mean occupancy, which maximises the TSS of calibrated probabilities.
    """
    sample = training.sample
    site, visit, histories, coefficients, covariance = _fit_submodels(sample, visits, options)
    count = site.matrix.shape[1]
    of_sites = coefficients[:count], covariance[:count, :count]
    of_visits = coefficients[count:], covariance[count:, count:]
    occupancy, detection = site.mean(*of_sites), visit.mean(*of_visits)
    auc, design = _held_out_auc(training, visits, options, progress)
    likelihood, occupied = histories.likelihood(coefficients)
    # No fewer than 1, and finite where detection is next to nothing.
    needed = np.ceil(np.log(0.05) / np.log1p(-np.clip(detection.value, 1e-9, 0.99)))
    means = {"Occupancy, mean of sites": occupancy, "Detection, mean of visits": detection}
    measures = {
        "Sites": len(sample),
        "Visits": len(histories.sites),
        "Share of sites with a detection": sample.present.mean(),
        "Occupied sites expected among those with none": occupied[~sample.present].sum(),
        "Visits for a 95% chance of detection": needed,
        "Log likelihood": likelihood.sum(),
        "AIC": 2 * len(coefficients) - 2 * likelihood.sum(),
        "Held-out AUC against detections": auc,
    }
    findings = (
        Finding(
            "Estimates",
            ("Probability", "Estimate", "Standard error", "Lower 95%", "Upper 95%"),
            tuple((name, item.value, item.se, *item.limits) for name, item in means.items()),
        ),
        *site.findings("occupancy", *of_sites),
        *visit.findings("detection", *of_visits),
        Finding("Fit", ("Measure", "Value"), tuple((k, float(v)) for k, v in measures.items())),
    )
    model = _occupancy_model(training, site, coefficients, covariance)
    settings = {name: value for name, value in asdict(options).items() if name != "threads"}
    notes = tuple(_cautions(occupancy, detection))
    model = replace(
        model,
        members=(replace(model.members[0], settings=settings, findings=findings, notes=notes),),
        threshold=float(np.float32(occupancy.value)),
        provenance=provenance(options.seed),
        settings={"seed": options.seed, "threshold": "the mean occupancy of the sites"},
    )
    model.check()
    summary = (
        f"The species was found at {sample.n_presences:,} of {len(sample):,} sites "
        f"({sample.present.mean():.3f}), in {len(histories.sites):,} visits.",
        f"Mean occupancy is {occupancy.value:.3f} (standard error {occupancy.se:.3f}), and "
        f"detection on one visit {detection.value:.3f} (standard error {detection.se:.3f}).",
        "No held-out score could be computed."
        if np.isnan(auc)
        else f"Held-out AUC is {auc:.3f} ({design}); it counts missed sites as absences.",
        f"Maps show the {model.scale}; the threshold is {model.threshold:.4g}.",
    )
    return OccupancyFit(model, occupancy, detection, auc, summary)


def _cautions(occupancy: Estimate, detection: Estimate) -> Iterator[str]:
    if detection.value < 0.15:
        yield (
            f"Detection is only {detection.value:.2f} a visit, so occupancy is poorly known; add "
            "visits."
        )
    if occupancy.value > 0.99:
        yield (
            "Occupancy is estimated at nearly 1 everywhere, where its standard errors do not hold; "
            "add visits, or covariates of detection."
        )
    if detection.value > 0.999:
        yield (
            "No visit to an occupied site missed the species, so this is an ordinary GLM; check "
            "that the visits which found nothing are in the table."
        )
