"""Choosing variables, settings and the weights of small models within a fit's own rows."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from itertools import combinations, product

import numpy as np

from sdm_engine.algorithms.common.algorithm import Algorithm, Finding, Fit
from sdm_engine.base.errors import FitError, InputError, listing
from sdm_engine.base.options import Value
from sdm_engine.base.progress import Progress
from sdm_engine.data.sample import Sample
from sdm_engine.fitting.spatial import (
    LIBRARIES,
    environment_in,
    fit_with_terms,
    with_coordinates_as_classes,
)
from sdm_engine.fitting.tuning import InnerTest, choose_settings
from sdm_engine.maps.consensus import skill_weights
from sdm_engine.models.member import Member, fit_member, member_of_fit, usable_variables
from sdm_engine.models.tuning_table import HEADERS
from sdm_engine.predictors.blend import Blend, Part
from sdm_engine.predictors.rotated import Rotated
from sdm_engine.predictors.spatial_terms import SpatialTerms
from sdm_engine.prepare.collinearity import Collinearity, Reduction, reduce
from sdm_engine.prepare.folds.designs import FoldOptions, Split, make_splits

MOST_CANDIDATES = 200
MOST_PAIRED_VARIABLES = 30

_INNER_FOLDS = 3
_ENTRY = re.compile(r"(?:(?P<algorithm>\w+)\.)?(?P<setting>\w+)\s*=\s*(?P<values>.+)", re.DOTALL)


@dataclass(frozen=True)
class Recipe:
    """Candidate settings of one algorithm, of which the training rows choose the best."""

    candidates: tuple[Algorithm, ...]
    small_models: bool
    collinearity: Collinearity
    folding: FoldOptions
    progress: Progress
    tuning_rule: str = "auc"
    # Whether to take every measure of each candidate, which only a fit that is kept needs.
    tabulate: bool = True

    def __post_init__(self) -> None:
        tuned = len(self.candidates) > 1
        if tuned and self.tuning_rule == "aicc" and not self.algorithm.has_likelihood:
            raise InputError(
                f"{self.algorithm.name} has no likelihood, so AICc cannot choose its settings; use "
                "another tuning rule, or give its settings one value each."
            )
        if self.spatial.spatial_terms == "none":
            return
        if self.small_models:
            raise InputError(
                "Small models are for records too few to support spatial terms; choose only one."
            )
        for library in LIBRARIES:
            import_module(library)

    @property
    def algorithm(self) -> Algorithm:
        return self.candidates[0]

    @property
    def spatial(self) -> SpatialTerms:
        options = self.collinearity
        return options if isinstance(options, SpatialTerms) else SpatialTerms()

    def for_testing(self) -> "Recipe":
        candidates = tuple(item.for_testing() for item in self.candidates)
        return replace(self, candidates=candidates, tabulate=False)

    def fit(self, label: str, sample: Sample, calibrated: bool, rng: np.random.Generator) -> Member:
        """Reduce the variables, tune and fit, choosing everything from this sample alone."""
        usable_variables(self.algorithm, sample)
        sample = with_coordinates_as_classes(sample, self.spatial)
        reduction = reduce(sample, self.collinearity)
        member = self._tune_and_fit(label, reduction.apply(sample), calibrated, rng)
        if reduction.rotation is None:
            return replace(member, variables=np.array(reduction.kept, np.int64)[member.variables])
        rotated = Rotated(
            reduction.rotation, member.variables, member.low, member.high, member.predictor
        )
        limit = np.full(len(sample.variables), np.inf, np.float32)
        member = replace(member, variables=np.arange(len(limit)), low=-limit, high=limit)
        findings = axes_finding(sample, reduction), *member.findings
        return replace(member, predictor=rotated, findings=findings)

    def _tune_and_fit(
        self, label: str, sample: Sample, calibrated: bool, rng: np.random.Generator
    ) -> Member:
        if len(self.candidates) == 1 and not self.small_models:
            return self._fit_one(self.algorithm, label, sample, calibrated, rng)
        splits = make_splits(sample, self.folding.inner(_INNER_FOLDS), rng).splits
        best, findings, notes = self.algorithm, [], []
        if len(self.candidates) > 1:
            seed = int(rng.integers(2**63))
            # Without spatial terms: made from all these rows, they would leak into the inner tests.
            plain = sample.select(environment_in(sample, self.spatial))
            test = InnerTest(plain, splits, self.progress)
            choice = choose_settings(self.candidates, test, self.tuning_rule, seed, self.tabulate)
            best, findings, notes = choice.best, [choice.finding], [*choice.notes]
        if self.small_models:
            member = self._fit_small_models(best, label, sample, splits, rng)
        else:
            member = self._fit_one(best, label, sample, calibrated, rng)
        return replace(
            member, findings=(*findings, *member.findings), notes=(*notes, *member.notes)
        )

    def _fit_one(
        self,
        algorithm: Algorithm,
        label: str,
        sample: Sample,
        calibrated: bool,
        rng: np.random.Generator,
    ) -> Member:
        if self.spatial.spatial_terms == "none":
            return fit_member(algorithm, label, sample, calibrated, rng)
        return fit_with_terms(algorithm, label, sample, calibrated, self.spatial, rng)

    def _fit_small_models(
        self,
        algorithm: Algorithm,
        label: str,
        sample: Sample,
        splits: Sequence[Split],
        rng: np.random.Generator,
    ) -> Member:
        """An ensemble of small models (Breiner et al. 2015): every pair, weighted by Somers' D."""
        variables = usable_variables(algorithm, sample)
        if len(variables) > MOST_PAIRED_VARIABLES:
            raise FitError(
                f"Small models take at most {MOST_PAIRED_VARIABLES} variables, and there are "
                f"{len(variables)}; drop some."
            )
        fitted = []
        for pair in combinations(variables.tolist(), min(len(variables), 2)):
            small = sample.select(pair)
            try:
                member = fit_member(algorithm, label, small, calibrated=True, rng=rng)
            except FitError:
                continue
            skill = InnerTest(small, splits, self.progress).trial(algorithm, rng).skill
            fitted.append((np.array(pair)[member.variables], member, skill))
        if not fitted:
            raise FitError(
                "No pair of variables could be fitted; add records or use another algorithm."
            )
        skills = np.array([skill for _, _, skill in fitted])
        weights = skill_weights(skills if sample.is_quantity else 2 * skills - 1)
        parts, rows = [], []
        for (used, member, skill), weight in zip(fitted, weights.tolist(), strict=True):
            rows.append((" + ".join(sample.names[index] for index in used), skill, weight))
            if weight > 0:
                places = np.searchsorted(variables, used)
                parts.append(Part(member.predictor, places, member.calibration, weight))
        table = Finding("Small models", ("Variables", _skill_name(sample), "Weight"), tuple(rows))
        return member_of_fit(algorithm, label, sample, Fit(Blend(tuple(parts)), findings=(table,)))


def axes_finding(sample: Sample, reduction: Reduction) -> Finding:
    """Tabulate what each new axis gains from one unit of each variable above its mean."""
    rotation = reduction.rotation
    axes = np.empty((0, len(sample.names))) if rotation is None else rotation.axes
    loadings = zip(sample.names, axes.T.tolist(), strict=True)
    rows = [(name, *row) for name, row in loadings if any(row)]
    rows += [("Share of variance", *reduction.shares)] if reduction.shares else []
    headers = "", *(item.name for item in reduction.variables[: len(axes)])
    return Finding("New axes", headers, tuple(rows))


def _skill_name(sample: Sample) -> str:
    return HEADERS["explained" if sample.is_quantity else "auc"]


def tuned_by(entry: str, algorithms: Mapping[str, Algorithm]) -> list[str]:
    """The labels of the algorithms that have the setting which one entry of a grid names."""
    if not (match := _ENTRY.fullmatch(entry.strip())):
        return []
    name, owner = match["setting"].lower(), (match["algorithm"] or "").lower()
    return [k for k, a in algorithms.items() if owner in ("", a.name) and name in a.settings()]


def candidates_of(
    algorithms: Mapping[str, Algorithm], text: str
) -> dict[str, tuple[Algorithm, ...]]:
    """Every combination of a grid such as `rf.trees = 100, 500; regularisation = 1, 2`."""
    grids: dict[str, dict[str, list[Value]]] = {label: {} for label in algorithms}
    for entry in filter(None, map(str.strip, text.split(";"))):
        if not (match := _ENTRY.fullmatch(entry)):
            raise InputError(
                f"Cannot read '{entry}'; write it like 'maxent.regularisation = 1, 2, 4'."
            )
        if not (owners := tuned_by(entry, algorithms)):
            known = (f"{a.name}.{setting}" for a in algorithms.values() for setting in a.settings())
            raise InputError(
                f"'{entry}' names no setting; choose from {listing(known, 40) or 'none'}."
            )
        name = match["setting"].lower()
        texts = match["values"].split("|" if "|" in match["values"] else ",")
        for label in owners:
            setting = algorithms[label].settings()[name]
            grids[label][name] = list(dict.fromkeys(setting.parsed(name, item) for item in texts))
    for label, grid in grids.items():
        if (count := math.prod(map(len, grid.values()))) > MOST_CANDIDATES:
            raise InputError(
                f"The grid of {label} has {count:,} combinations and the limit is "
                f"{MOST_CANDIDATES}; try fewer values."
            )
    return {
        label: tuple(
            replace(algorithms[label], **dict(zip(grid, values, strict=True)))
            for values in product(*grid.values())
        )
        for label, grid in grids.items()
    }
