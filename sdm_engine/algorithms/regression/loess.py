"""Response surfaces (Huntley et al. 1995) by local linear regression (Cleveland & Devlin 1988)."""

import math
from dataclasses import dataclass, replace

import numpy as np

from sdm_engine.algorithms.common.algorithm import REGRESSION, Algorithm, Finding, Fit
from sdm_engine.base.arrays import Floats
from sdm_engine.base.options import option
from sdm_engine.data.sample import Sample
from sdm_engine.predictors.surfaces import MOST_AXES, Lattice, LocalPlanes

# Along each axis, by the number of axes.
_VERTICES = {1: 129, 2: 49, 3: 17, 4: 10}
# On the squared radius of a neighbourhood, where the fit is approximate anyway.
_TOLERANCE = 0.01
# Of each class, for choosing variables: the rows that are fitted, and those that are predicted.
_TRIAL_SITES = 750
_TRIAL_TARGETS = 250


@dataclass(frozen=True)
class Loess(Algorithm):
    """Fit a response surface of any shape to a few variables, from the most similar sites.

    Given more variables, it adds the most useful one at a time, judged on rows left out.
    """

    name = "loess"
    title = "Local regression (response surface)"
    family = REGRESSION
    accepts_categorical = False
    least_records = 15

    span: float = option(
        0.3,
        "Span",
        "The share of the sites that shapes each point of the surface. Higher values are smoother.",
        low=0.02,
        high=1,
    )
    most_variables: int = option(
        3, "Most variables", "More variables need many more records.", low=1, high=MOST_AXES
    )
    exact: bool = option(
        False,
        "Fit at every cell",
        "Otherwise the surface is fitted on a lattice and interpolated. Exact maps take time in "
        "proportion to sites × cells.",
        advanced=True,
    )

    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        variables = list(range(len(sample.variables)))
        findings = []
        if len(variables) > self.most_variables:
            errors = self._select_variables(sample, rng)
            rows = tuple((sample.names[variable], error) for variable, error in errors.items())
            header = ("Variable added", "Mean squared error on rows left out")
            variables = list(errors)
            findings = [Finding("Variables chosen", header, rows)]
        planes = self._planes(sample, variables)
        return Fit(planes if self.exact else _on_lattice(planes), findings=tuple(findings))

    def _planes(self, sample: Sample, variables: list[int]) -> LocalPlanes:
        values = sample.columns[variables].astype(np.float64)
        spreads = np.array([_trimmed_sd(row) for row in values])
        records = values / spreads[:, None], sample.response.copy(), sample.fit_weights.copy()
        return LocalPlanes(np.array(variables, np.int64), spreads, *records, self.span)

    def _select_variables(self, sample: Sample, rng: np.random.Generator) -> dict[int, float]:
        """Forward selection by leave-one-out error: each variable added, and the error then."""
        shuffled = sample.take(rng.permutation(len(sample)))
        rows, weights = _first_of_each_class(shuffled, _TRIAL_SITES)
        trial = replace(shuffled.take(rows), weights=weights, background=False)
        targets, shares = _first_of_each_class(trial, _TRIAL_TARGETS)
        all_planes = self._planes(trial, list(range(len(sample.variables))))

        def error(variables: list[int]) -> float:
            spreads, sites = all_planes.spreads[variables], all_planes.sites[variables]
            planes = replace(all_planes, spreads=spreads, sites=sites)
            predicted = planes.at(trial.values[targets][:, variables].T, _TOLERANCE, targets)
            residuals = np.clip(predicted, 0, 1) - trial.response[targets]
            return float(np.average(residuals**2, weights=shares))

        chosen: dict[int, float] = {}
        while len(chosen) < self.most_variables:
            others = (other for other in range(len(sample.variables)) if other not in chosen)
            least, variable = min((error([*chosen, other]), other) for other in others)
            if chosen and least >= min(chosen.values()):
                break
            chosen[variable] = least
        return chosen


def _first_of_each_class(sample: Sample, most: int) -> tuple[np.ndarray, Floats]:
    """The first `most` rows of each class, with weights that keep the class's total."""
    rows, weights = [], sample.fit_weights.copy()
    for members in (sample.present, ~sample.present):
        rows.append(np.flatnonzero(members)[:most])
        weights[rows[-1]] *= weights[members].sum() / weights[rows[-1]].sum()
    kept = np.hstack(rows).astype(np.int64)
    return kept, weights[kept]


def _trimmed_sd(values: Floats) -> float:
    """The standard deviation without the outer tenths, or with them if nothing else varies."""
    trim = math.ceil(0.1 * len(values))
    middle = np.sort(values)[trim:-trim]
    return float(middle.std(ddof=1) if middle.size and np.ptp(middle) else values.std() or 1)


def _on_lattice(planes: LocalPlanes) -> Lattice:
    """Evaluate the surface on a lattice whose vertices are closer where sites are dense."""
    steps = np.linspace(0, 1, _VERTICES[len(planes.sites)])
    # Between even spacing and the quantiles.
    sums = [3 * np.quantile(row, steps) + row.min() + steps * np.ptp(row) for row in planes.sites]
    axes = planes.spreads[:, None] * np.array(sums) / 4
    vertices = np.array(np.meshgrid(*axes, indexing="ij")).reshape(len(axes), -1)
    return Lattice(planes.variables, axes, planes.at(vertices, _TOLERANCE))
