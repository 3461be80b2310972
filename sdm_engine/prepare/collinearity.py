"""Dropping or combining correlated variables (Dormann et al. 2013; Graham 2003)."""

from dataclasses import dataclass, replace

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Floats
from sdm_engine.base.options import Options, option
from sdm_engine.data.sample import Sample, Variable
from sdm_engine.predictors.rotated import Rotation

# A share of variance that is rounding error.
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class Collinearity(Options):
    collinearity: str = option(
        "none",
        "Correlated variables",
        "vif: drop the one of highest variance inflation until none is above the limit; "
        "correlation: drop one of each pair above the limit; pca: use principal components; "
        "sequential: replace each by what the earlier ones do not explain.",
        choices=("none", "vif", "correlation", "pca", "sequential"),
        advanced=True,
    )
    vif_limit: float = option(
        10.0,
        "Highest variance inflation",
        "Variables are dropped, worst first, until none is above this. 10 is usual.",
        low=1,
        high=1e6,
        advanced=True,
    )
    correlation_limit: float = option(
        0.7,
        "Highest correlation",
        "Of two variables that are more strongly correlated, one is dropped. 0.7 is usual.",
        low=0,
        high=1,
        advanced=True,
    )
    variance_kept: float = option(
        0.95,
        "Share of variance that the components keep",
        "A higher share keeps more components.",
        low=0.01,
        high=1,
        advanced=True,
    )
    protected: str = option(
        "",
        "Variables to protect",
        "Names, separated by commas, that are never dropped or combined. In sequential regression "
        "they come first, in this order. Statistics cannot tell which variables matter to a "
        "species.",
        advanced=True,
    )


@dataclass(frozen=True, eq=False)
class Reduction:
    """The variables that stay, in order, or a `rotation` of them all into `variables`.

    `dropped` gives each dropped variable's reason, in the order of dropping.
    """

    kept: list[int]
    dropped: dict[int, str]
    rotation: Rotation | None = None
    variables: tuple[Variable, ...] = ()
    shares: tuple[float, ...] = ()

    def apply(self, sample: Sample) -> Sample:
        if self.rotation is None:
            return sample.select(self.kept)
        values = self.rotation.apply(sample.columns).T.astype(np.float64)
        return replace(sample, variables=self.variables, values=values)


def correlations(values: Floats) -> Floats:
    """Pearson's correlations of the columns of (rows, variables). None may be constant."""
    return np.atleast_2d(np.corrcoef(values.T))


def inflation_factors(correlation: Floats) -> Floats:
    """Each variable's VIF; infinite where the others determine it."""
    sizes, vectors = np.linalg.eigh(correlation)
    factors = (vectors**2 / np.maximum(sizes, _NEGLIGIBLE**2)).sum(axis=1)
    return np.where(factors > 1 / _NEGLIGIBLE, np.inf, factors)


def varying_continuous(sample: Sample) -> list[int]:
    """The continuous variables that vary. Classes are never dropped or combined."""
    return np.flatnonzero(~sample.categorical & (np.ptp(sample.values, axis=0) > 0)).tolist()


def reduce(sample: Sample, options: Collinearity) -> Reduction:
    """Drop or combine correlated variables by the chosen method."""
    everything, candidates = list(range(len(sample.variables))), varying_continuous(sample)
    listed = names.split_list(options.protected)
    protected = [names.require(name, sample.names, "the variables") for name in listed]
    if options.collinearity == "none" or len(candidates) < 2:
        return Reduction(everything, {})
    if options.collinearity == "sequential":
        order = [i for i in dict.fromkeys([*protected, *candidates]) if i in candidates]
        return _sequential(sample, order)
    if options.collinearity == "pca":
        free = [index for index in candidates if index not in protected]
        if not free:
            return Reduction(everything, {})
        return _principal_components(sample, free, options.variance_kept)
    dropped: dict[int, str] = {}
    correlation = correlations(sample.values[:, candidates])
    while len(left := [k for k, index in enumerate(candidates) if index not in dropped]) > 1:
        among, indexes = correlation[np.ix_(left, left)], [candidates[k] for k in left]
        droppable = ~np.isin(indexes, protected)
        if options.collinearity == "vif":
            factors = np.where(droppable, inflation_factors(among), 0)
            # Of variables that determine each other, the last goes.
            worst = len(left) - 1 - int(np.argmax(factors[::-1]))
            if factors[worst] <= options.vif_limit:
                break
            dropped[indexes[worst]] = f"a variance inflation of {factors[worst]:.4g}"
        else:
            sizes = np.abs(among - np.eye(len(left)))
            pair = np.unravel_index(np.argmax(sizes * droppable[:, None]), sizes.shape)
            if not droppable.any() or sizes[pair] <= options.correlation_limit:
                break
            # Of the two, the one that is more like all the others goes.
            worst, other = sorted(map(int, pair), key=lambda k: -(droppable[k] * sizes[k].sum()))
            name = sample.names[indexes[other]]
            dropped[indexes[worst]] = f"a correlation of {among[pair]:.2f} with {name}"
    return Reduction([index for index in everything if index not in dropped], dropped)


def _principal_components(sample: Sample, chosen: list[int], share: float) -> Reduction:
    sizes, vectors = np.linalg.eigh(correlations(sample.values[:, chosen]))
    shares, axes = sizes[::-1] / sizes.sum(), vectors.T[::-1]
    count = min(int(np.searchsorted(np.cumsum(shares), share - _NEGLIGIBLE)) + 1, len(chosen))
    # An eigenvector's sign is arbitrary; its largest loading is made positive.
    axes = axes * np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
    labels = [f"pc{number + 1}" for number in range(count)]
    turned = _rotate(sample, chosen, axes[:count] / sample.values[:, chosen].std(axis=0), labels)
    return replace(turned, shares=tuple(shares[:count].tolist()))


def _sequential(sample: Sample, order: list[int]) -> Reduction:
    """Each variable's residuals from its regression on the earlier ones, in its own units."""
    centred = sample.values[:, order] - sample.values[:, order].mean(axis=0)
    axes: list[Floats] = []
    labels, dropped = [], {}
    for place, index in enumerate(order):
        axis = np.eye(len(order))[place]
        for earlier in axes:
            residuals = centred @ earlier
            axis = axis - earlier * (residuals @ (centred @ axis)) / (residuals @ residuals)
        if np.var(centred @ axis) > _NEGLIGIBLE * np.var(centred[:, place]):
            labels.append(f"{sample.names[index]}_{'residual' if axes else 'centred'}")
            axes.append(axis)
        else:
            dropped[index] = "the earlier variables determine it"
    return replace(_rotate(sample, order, np.array(axes), labels), dropped=dropped)


def _rotate(sample: Sample, chosen: list[int], axes: Floats, labels: list[str]) -> Reduction:
    everything = list(range(len(sample.variables)))
    full = np.zeros((len(axes), len(everything)))
    full[:, chosen] = axes
    others = [index for index in everything if index not in chosen]
    rotation = Rotation(full, sample.values.mean(axis=0), np.array(others, np.int64))
    variables = (*map(Variable, labels), *(sample.variables[index] for index in others))
    return Reduction(everything, {}, rotation, variables)
