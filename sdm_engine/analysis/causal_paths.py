"""Path analysis of a causal diagram: a regression for each variable that has causes."""

import graphlib
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from sdm_engine.algorithms.regression.estimation import regress
from sdm_engine.algorithms.regression.glm_design import independent
from sdm_engine.algorithms.regression.likelihoods import FAMILIES, GAUSSIAN
from sdm_engine.analysis.partitioning import BootstrapOptions
from sdm_engine.base import names
from sdm_engine.base.arrays import Flags, Floats
from sdm_engine.base.errors import FitError, InputError, listing
from sdm_engine.base.options import option
from sdm_engine.base.progress import Progress
from sdm_engine.base.reprs import short_repr
from sdm_engine.data.sample import COUNT, Sample

if TYPE_CHECKING:
    import pandas as pd

MOST_VARIABLES = 20
RESPONSE_NAMES = ("presence", "response")

Table = dict[str, np.ndarray]


@dataclass(frozen=True)
class PathOptions(BootstrapOptions):
    diagram: str = option(
        "",
        "Causal diagram",
        "Arrows from causes to effects, such as: elevation -> bio1, bio12; bio1 -> presence. The "
        "species is 'presence' or 'response'.",
    )

    def arrows(self) -> list[tuple[str, str]]:
        arrows: list[tuple[str, str]] = []
        for text in filter(str.strip, re.split(r"[;\n]", self.diagram)):
            steps = [names.split_list(step) for step in re.split("-+>|→", text)]
            if len(steps) < 2 or not all(steps) or "<" in text:
                raise InputError(
                    f"Cannot read '{text.strip()[:60]}' in the diagram; write each arrow like "
                    "'elevation -> bio1', with semicolons between."
                )
            for causes, effects in itertools.pairwise(steps):
                arrows += itertools.product(causes, effects)
        if not arrows:
            raise InputError("The diagram is empty; type one like 'elevation -> bio1 -> presence'.")
        return arrows


@dataclass(frozen=True, eq=False)
class Diagram:
    """A causal diagram, with causes listed before their effects. `arrows` is (causes, effects).

    `places` are the nodes' indices among the sample's variables, which the response follows.
    """

    labels: list[str]
    places: list[int]
    arrows: Flags

    @classmethod
    def of(cls, arrows: Sequence[tuple[str, str]], sample: Sample, response: str = "") -> "Diagram":
        """Build it from (cause, effect) names. `response` is another name for the response."""
        last = len(sample.variables)
        labels = [*sample.names, "response" if sample.is_quantity else "presence"]
        aliases = {names.plain(name) for name in (*RESPONSE_NAMES, response) if name}

        def place(name: str) -> int:
            if names.plain(name) in aliases and name not in sample.names:
                return last
            return names.require(name, labels, "the variables")

        causes: dict[int, set[int]] = {}
        for cause, effect in arrows:
            causes.setdefault(place(effect), set()).add(place(cause))
        try:
            sorter = graphlib.TopologicalSorter({k: sorted(causes[k]) for k in sorted(causes)})
            order = sorted(sorter.static_order(), key=lambda node: node == last)
        except graphlib.CycleError as error:
            cycle = " -> ".join(labels[node] for node in error.args[1])
            raise InputError(
                f"The diagram has a cycle ({cycle}); remove one of its arrows."
            ) from None
        if any(last in group for group in causes.values()):
            raise InputError(
                f"An arrow leaves '{labels[last]}', which can only be an effect; remove it."
            )
        if len(order) > MOST_VARIABLES:
            raise InputError(
                f"The diagram has {len(order)} variables; use at most {MOST_VARIABLES}."
            )
        for node in order:
            if node < last and sample.categorical[node] and len(set(sample.values[:, node])) > 2:
                raise InputError(
                    f"'{labels[node]}' has more than two classes, so no one coefficient describes "
                    "it; use a column of 0 and 1 for the class that matters."
                )
        joined = np.array([[a in causes.get(b, ()) for b in order] for a in order])
        return cls([labels[node] for node in order], order, joined)


@dataclass(frozen=True, eq=False)
class PathAnalysis:
    """The fitted paths, and tests of the independence `claims`. Without claims, `p` is NaN."""

    diagram: Diagram
    paths: "pd.DataFrame"
    effects: "pd.DataFrame"
    claims: "pd.DataFrame"
    explained: dict[str, float]
    fisher_c: float
    degrees_of_freedom: int
    p: float

    __repr__ = short_repr

    @property
    def verdict(self) -> str:
        if not self.degrees_of_freedom:
            return "The diagram leaves out no arrow, so it cannot be tested."
        test = f"Fisher's C = {self.fisher_c:.4g}, {self.degrees_of_freedom} df, P = {self.p:.3g}"
        if self.p >= 0.05:
            return f"The data agree with the diagram ({test}), as they may with others."
        worst = int(np.argmin(self.claims["p"]))
        return (
            f"The data reject the diagram ({test}). The clearest missing link is between "
            f"{self.claims['first'][worst]} and {self.claims['second'][worst]}."
        )


def analyse_paths(
    sample: Sample, diagram: Diagram, options: BootstrapOptions, progress: Progress
) -> PathAnalysis:
    """Standardised effects, and Shipley's (2000) test of d-separation.

    Variables with no cause in the diagram may be correlated with each other.
    """
    from scipy.special import chdtrc

    arrows, labels = diagram.arrows, np.array(diagram.labels)
    direct, errors, p_values, explained = _equations(sample, diagram)
    reached = _total_effects(arrows.astype(float)) > 0.5

    def effects(paths: Floats) -> Floats:
        total = _total_effects(paths)
        # Rounding must not give an effect where no path leads through another variable.
        indirect = np.where(arrows.astype(int) @ reached > 0, total - paths, 0)
        return np.stack([paths, indirect, paths + indirect])[:, reached]

    sizes = effects(direct)
    limits = options.limits(
        lambda rows: effects(_equations(rows, diagram)[0]).ravel(), sample, sizes.size, progress
    ).reshape(2, *sizes.shape)
    table = _cause_and_effect(labels, reached)
    for index, name in enumerate(("direct", "indirect", "total")):
        low, high = limits[:, index]
        table |= {name: sizes[index], f"{name}_low": low, f"{name}_high": high}
    claims = []
    for first, second in itertools.combinations(range(len(labels)), 2):
        given = np.flatnonzero(arrows[:, first] | arrows[:, second]).tolist()
        if given and not arrows[first, second]:
            p_value = _fit_equation(sample, diagram, second, [first, *given])[2][0]
            claims.append((labels[first], labels[second], ", ".join(labels[given]), p_value))
    header = "first", "second", "given", "p"
    tests = {name: np.array([row[i] for row in claims]) for i, name in enumerate(header)}
    fisher = float(-2 * np.log(np.maximum(tests["p"], 1e-300)).sum()) if claims else np.nan
    paths = {"coefficient": direct[arrows], "se": errors[arrows], "p": p_values[arrows]}
    return PathAnalysis(
        diagram=diagram,
        paths=_cause_and_effect(labels, arrows) | paths,
        effects=table,
        claims=tests,
        explained=explained,
        fisher_c=fisher,
        degrees_of_freedom=2 * len(claims),
        p=float(chdtrc(2 * len(claims), fisher)),
    )


def _cause_and_effect(labels: np.ndarray, pairs: Flags) -> Table:
    causes, effects = np.nonzero(pairs)
    return {"cause": labels[causes], "effect": labels[effects]}


def _total_effects(direct: Floats) -> Floats:
    """The products along every path, summed."""
    same = np.eye(len(direct))
    return np.linalg.inv(same - direct) - same


def _equations(sample: Sample, diagram: Diagram) -> tuple[Floats, Floats, Floats, dict[str, float]]:
    """Coefficients, standard errors and P values as (causes, effects), and each effect's R²."""
    tables = np.zeros((3, *diagram.arrows.shape))
    explained = {}
    for node in np.flatnonzero(diagram.arrows.any(axis=0)).tolist():
        causes = np.flatnonzero(diagram.arrows[:, node]).tolist()
        *figures, explained[diagram.labels[node]] = _fit_equation(sample, diagram, node, causes)
        tables[:, causes, node] = figures
    return tables[0], tables[1], tables[2], explained


def _fit_equation(
    sample: Sample, diagram: Diagram, node: int, causes: Sequence[int]
) -> tuple[Floats, Floats, Floats, float]:
    """Standardised slopes, their standard errors and P values, and R².

    Presence and ordered classes are in standard deviations of the latent variable behind the logit
    (Grace et al. 2018). Against background, only the background describes the region.
    """
    region = ~(sample.present & sample.background)
    values = sample.values[:, [diagram.places[cause] for cause in causes]]
    if not (kept := independent(values[region])).all():
        raise FitError(
            f"{listing(np.array(diagram.labels)[causes][~kept])} is constant, or is determined by "
            f"the other causes of {diagram.labels[node]}; take it out of the diagram."
        )
    matrix = (values - values[region].mean(axis=0)) / values[region].std(axis=0)
    if diagram.places[node] < len(sample.variables):
        effect, family = sample.values[:, diagram.places[node]], GAUSSIAN
        if not np.ptp(effect[region]):
            raise FitError(f"{diagram.labels[node]} does not vary; take it out of the diagram.")
        fit = regress(matrix[region], effect[region], family)
    else:
        effect, family = sample.response, FAMILIES[sample.response_type]
        if sample.response_type == COUNT:
            effect, family = np.log1p(effect), GAUSSIAN
        fit = regress(matrix, effect, family)
    if fit.separated:
        raise FitError(
            f"{listing(np.array(diagram.labels)[causes])} predict some rows perfectly, so their "
            "effects have no finite size; add records or use fewer causes."
        )
    fitted = np.var(matrix[region] @ fit.slopes)
    variance = np.var(effect[region]) if family == GAUSSIAN else fitted + np.pi**2 / 3
    errors = np.sqrt(np.diag(fit.covariance)[fit.n_intercepts :])
    p_values = fit.p_values(fit.slopes / np.maximum(errors, 1e-150))
    return fit.slopes / variance**0.5, errors / variance**0.5, p_values, float(fitted / variance)
