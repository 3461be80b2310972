"""The genetic algorithm of GARP (Stockwell & Peters 1999), for many runs side by side.

Rules breed by crossover and mutation with others of their kind and outcome, and their fitness is
their significance. In place of GARP's archive, a child competes only with its own parent
(crowding), which also keeps the best rules and keeps them varied.
"""

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Indices, Integers, Singles
from sdm_engine.kernels.codes import ATOMIC, KINDS, LOGIT, NEGATED, TOP_LEVEL

# Rules of one kind and outcome in a run.
_GROUP_SIZE = 6
_KINDS = np.repeat(KINDS, 2 * _GROUP_SIZE).astype(np.int32)
_PRESENT = np.tile(np.repeat([True, False], _GROUP_SIZE), len(KINDS))
_ANY_LEVEL = np.array([-1, TOP_LEVEL], np.float32)
# GARP's least z score for a rule to be used.
_SIGNIFICANT = 2.7

# The kinds, outcomes and genes of one run's rules, in the order in which they are tried.
RuleSet = tuple[Indices, Flags, Singles]


def significance(right: Integers, wrong: Integers) -> Floats:
    """The z score of a rule's right predictions, where chance would get half of them right."""
    return (right - wrong) / np.sqrt(np.maximum(right + wrong, 1))


def evolve(
    points: Singles, generations: int, crossover: float, mutation: float, rng: np.random.Generator
) -> list[RuleSet]:
    """Evolve a set of rules for each run, from its points' levels (variables, runs, points).

    The first half of the points are presences, and each half is a multiple of 64.
    """
    from sdm_engine.kernels.blocks import in_blocks
    from sdm_engine.kernels.rules import coverage

    blocks = in_blocks(np.ascontiguousarray(points).reshape(len(points), -1))[0]

    def evaluate(genes: Singles) -> tuple[np.ndarray, Integers, Integers]:
        masks, counts = coverage(_KINDS, genes, blocks)
        right = np.where(_PRESENT, counts[..., 0], counts[..., 1])
        return masks, right, counts.sum(axis=2) - right

    genes = np.stack([_initial_rules(points[:, run], rng) for run in range(points.shape[1])])
    fitness = significance(*evaluate(genes)[1:])
    for _ in range(generations):
        children = _crossover(genes, fitness, crossover, rng)
        _mutate(children, mutation, rng)
        child_fitness = significance(*evaluate(children)[1:])
        better = child_fitness > fitness
        genes[better], fitness[better] = children[better], child_fitness[better]
    return [_rule_set(*run) for run in zip(genes, *evaluate(genes), strict=True)]


def _initial_rules(points: Singles, rng: np.random.Generator) -> Singles:
    """The first rules of a run, made from its points (variables, points)."""
    n_variables, half = len(points), points.shape[1] // 2
    # A negated rule predicts its outcome outside the range of the other class.
    from_presences = _PRESENT ^ (_KINDS == NEGATED)
    drawn = rng.integers(half, size=(len(_KINDS), 12)) + np.where(from_presences, 0, half)[:, None]
    examples = points[:, drawn].transpose(1, 0, 2)
    examples[_KINDS == ATOMIC] = examples[_KINDS == ATOMIC, :, :1]
    genes = np.zeros((len(_KINDS), n_variables + 1, 2), np.float32)
    genes[:, :-1] = np.stack([examples.min(axis=2) - 1, examples.max(axis=2)], axis=2)
    # A rule starts with one variable and a few others.
    unused = rng.random((len(_KINDS), n_variables)) > min(2 / n_variables, 0.5)
    unused[np.arange(len(_KINDS)), rng.integers(n_variables, size=len(_KINDS))] = False
    genes[:, :-1][unused] = _ANY_LEVEL
    logit = _KINDS == LOGIT
    signs = np.where(_PRESENT[logit], 1, -1)[:, None, None]
    genes[logit] = signs * _logit_genes(points) * rng.normal(1, 0.1, genes[logit].shape)
    return genes


def _logit_genes(points: Singles) -> Floats:
    """Genes of a logit rule for presence: the first Newton step of a ridge logistic regression."""
    scaled = points.astype(np.float64) * (2 / TOP_LEVEL) - 1
    design = np.vstack([scaled, np.ones(points.shape[1]), scaled**2])
    errors = np.repeat([0.5, -0.5], points.shape[1] // 2)
    step = np.linalg.solve(design @ design.T / 4 + 0.1 * np.eye(len(design)), design @ errors)
    return np.append(step, 0).reshape(2, -1).T


def _crossover(genes: Singles, fitness: Floats, rate: float, rng: np.random.Generator) -> Singles:
    """Give each rule some variables' genes from a mate, the fitter of two from its group."""
    runs = np.arange(len(genes))[:, None]
    first = np.arange(len(_KINDS)) // _GROUP_SIZE * _GROUP_SIZE
    one, other = first + rng.integers(_GROUP_SIZE, size=(2, *fitness.shape))
    mates = np.where(fitness[runs, one] >= fitness[runs, other], one, other)
    crossing = rng.random(fitness.shape) < rate
    taken = crossing[..., None] & (rng.random(genes.shape[:3], np.float32) < 0.5)
    run, rule, variable = np.nonzero(taken)
    children = genes.copy()
    children[run, rule, variable] = genes[run, mates[run, rule], variable]
    return children


def _mutate(genes: Singles, rate: float, rng: np.random.Generator) -> None:
    """Nudge or drop some variables' genes, `rate` of them in an average rule."""
    n_variables = genes.shape[2] - 1
    mutated = np.nonzero(rng.random(genes.shape[:3], np.float32) < rate / n_variables)
    old, kinds = genes[mutated], _KINDS[mutated[1], None]
    # Mostly small steps, and a few across much of the range.
    steps = rng.normal(size=old.shape) * 0.5 * rng.random((len(old), 1)) ** 2
    ranges = np.sort(np.clip(np.rint(old + steps * TOP_LEVEL), *_ANY_LEVEL), axis=1)
    atoms = np.maximum(ranges[:, 1:], 0) - np.array([1, 0])
    new = np.where(kinds == LOGIT, old + steps, np.where(kinds == ATOMIC, atoms, ranges))
    dropped = rng.random((len(old), 1)) < 0.1
    genes[mutated] = np.where(dropped, np.where(kinds == LOGIT, 0, _ANY_LEVEL), new)


def _rule_set(genes: Singles, masks: np.ndarray, right: Integers, wrong: Integers) -> RuleSet:
    """The significant rules from the most accurate down, without those that decide no point."""
    order = np.argsort(-(right + 1) / (right + wrong + 2), kind="stable")
    order = order[significance(right, wrong)[order] >= _SIGNIFICANT]
    decided = np.bitwise_or.accumulate(masks[order], axis=0)
    useful = np.ones(len(order), bool)
    useful[1:] = (decided[1:] != decided[:-1]).any(axis=1)
    order = order[useful]
    return _KINDS[order], _PRESENT[order], genes[order]
