"""Fitting algorithms to a sample: in each fold for the scores, and on all rows for the maps."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from importlib import import_module
from itertools import product
from typing import Any

import numpy as np

from sdm_engine.algorithms.common.algorithm import Algorithm
from sdm_engine.base import names, seeds
from sdm_engine.base.arrays import Flags, Floats, Singles
from sdm_engine.base.errors import FitError, InputError
from sdm_engine.base.options import option, seed_option, threads_option
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.base.provenance import provenance
from sdm_engine.base.threads import in_parallel
from sdm_engine.data.sample import Dropped, Sample
from sdm_engine.evaluation.held_out import HeldOut
from sdm_engine.evaluation.quantities import errors_of
from sdm_engine.evaluation.thresholds import RULES, choose_threshold
from sdm_engine.fitting.recipe import Recipe, candidates_of
from sdm_engine.fitting.spatial import with_coordinates
from sdm_engine.maps.consensus import Consensus, skill_weights
from sdm_engine.models.member import Member, varying
from sdm_engine.models.model import Failure, Model, consensus_of
from sdm_engine.predictors.spatial_terms import SpatialTerms
from sdm_engine.prepare.collinearity import Collinearity, reduce
from sdm_engine.prepare.folds.designs import FoldOptions, Split, Validation, make_splits
from sdm_engine.prepare.training import Training


@dataclass(frozen=True)
class Fitting(SpatialTerms, Collinearity):
    tune: str = option(
        "",
        "Settings to try",
        "Such as: maxent.regularisation = 0.5, 1, 2; rf.trees = 1000. Each fold picks the best "
        "combination by a test within its own rows. One value simply sets it. Separate values "
        "that hold commas with |.",
        advanced=True,
    )
    small_models: bool = option(
        False,
        "Average small models",
        "For rare species: fits every pair of variables, and weights the pairs by their skill.",
        advanced=True,
    )
    replicates: int = option(
        1,
        "Replicates",
        "Above 1, each algorithm gives that many members, fitted to random 70% shares of the rows, "
        "so that forecasts show the uncertainty that comes from the records.",
        low=1,
        high=100,
        advanced=True,
    )
    raw_scores: bool = option(
        False,
        "Keep the algorithm's own scale",
        "With absences, or in an ensemble, scores that are not probabilities are normally "
        "calibrated to become so.",
        advanced=True,
    )
    seed: int = seed_option()
    threads: int = threads_option()


def fit_model(
    training: Training,
    algorithms: Sequence[Algorithm],
    options: Fitting,
    folding: FoldOptions,
    consensus: Consensus,
    progress: Progress = DEFAULT_PROGRESS,
) -> Model:
    """Fit each algorithm that the sample supports. One that fails does not stop the others."""
    if not algorithms:
        raise InputError("No algorithm was chosen; choose at least one.")
    training = with_usable_variables(with_coordinates(training, options))
    sample = training.sample
    reduce(sample, options)  # a misspelt protected variable is refused before any fit
    design = make_splits(sample, folding, seeds.generator(options.seed, "folds"))
    calibrated = not options.raw_scores and (len(algorithms) > 1 or not sample.background)
    recipes = recipes_of(by_label(algorithms), options, folding, progress)
    outcomes = _fit_all(recipes, sample, design.splits, calibrated, options, progress)
    failures = tuple(item for item in outcomes if isinstance(item, Failure))
    fitted = [item for item in outcomes if not isinstance(item, Failure)]
    if not fitted:
        raise FitError(" ".join(f"{item.label}: {item.reason}" for item in failures))

    held = gathered(design, np.stack([scores for _, scores in fitted]))
    used: dict[str, Any] = asdict(options) | asdict(folding) | {"calibrated": calibrated}
    del used["threads"]
    training, members = without_unused(training, [member for member, _ in fitted], options)
    unset, about = np.ones(len(members)), provenance(options.seed)
    return with_consensus(
        Model(training, members, failures, consensus, unset, held, np.nan, about, used), consensus
    )


def with_consensus(model: Model, consensus: Consensus) -> Model:
    """Work out the weights, held-out scores and threshold of the model's members under a rule."""
    sample, held = model.sample, model.held_out
    combined = np.empty(len(held.rows), np.float32)
    for fold in np.unique(held.folds).tolist():
        test, weights = held.folds == fold, _weights(consensus, sample, held, held.guides(fold))
        combined[test] = consensus_of(held.members[:, test], consensus, weights)
    weights, held = (
        _weights(consensus, sample, held, held.unseen),
        replace(held, consensus=combined),
    )
    model = replace(model, consensus=consensus, weights=weights, held_out=held)
    if not sample.has_range:
        return model
    cut = float(np.float32(choose_threshold(model.evidence())))
    return replace(
        model, threshold=cut, settings=model.settings | {"threshold": RULES["tss"].meaning}
    )


def recipes_of(
    algorithms: dict[str, Algorithm], options: Fitting, folding: FoldOptions, progress: Progress
) -> dict[str, Recipe]:
    """Also imports the algorithms' libraries, which threads must not do at once."""
    for library in {name for item in algorithms.values() for name in item.libraries}:
        import_module(library)
    return {
        label: Recipe(candidates, options.small_models, options, folding, progress)
        for label, candidates in candidates_of(algorithms, options.tune).items()
    }


def gathered(design: Validation, scores: Singles) -> HeldOut:
    """The consensus is left to fill in."""
    splits = design.splits
    rows = np.concatenate([np.empty(0, np.int64), *(split.test for split in splits)])
    folds = np.repeat([split.fold for split in splits], [len(split.test) for split in splits])
    draws = None
    if splits and np.isin(splits[0].test, splits[0].train).any():
        draws = np.concatenate([np.bincount(s.train, minlength=len(s.test)) for s in splits])
    combined = np.empty(len(rows), np.float32)
    return HeldOut(design.description, rows, folds.astype(np.int64), scores, combined, draws)


def without_unused(
    training: Training, members: Sequence[Member], options: Fitting
) -> tuple[Training, tuple[Member, ...]]:
    """A variable that no member uses is not needed to project, and is no ground for novelty."""
    sample, reasons = training.sample, reduce(training.sample, options).dropped
    used = np.unique(np.concatenate([member.variables for member in members]))
    dropped = [
        Dropped("variables", 1, reasons.get(index, "no member can use it"), name)
        for index, name in enumerate(sample.names)
        if index not in used
    ]
    training = replace(training, sample=sample.select(used), dropped=(*training.dropped, *dropped))
    return training, tuple(
        replace(m, variables=np.searchsorted(used, m.variables)) for m in members
    )


def with_usable_variables(training: Training) -> Training:
    """Drop constant variables and sort the rest, so that the order of the inputs cannot matter."""
    sample = training.sample
    varies = varying(sample)
    if not varies.any():
        raise InputError("No variable varies between the rows; add other predictors.")
    dropped = [
        Dropped("variables", 1, "the same value in every row", name)
        for name in np.array(sample.names)[~varies].tolist()
    ]
    order = sorted(
        np.flatnonzero(varies).tolist(), key=lambda i: names.natural_order(sample.names[i])
    )
    return replace(training, sample=sample.select(order), dropped=(*training.dropped, *dropped))


def by_label(algorithms: Sequence[Algorithm]) -> dict[str, Algorithm]:
    """Label by id, numbering any that occurs again with other settings."""
    seen: Counter[str] = Counter()
    labelled = {}
    for algorithm in sorted(dict.fromkeys(algorithms), key=lambda item: item.name):
        seen[algorithm.name] += 1
        count = seen[algorithm.name]
        labelled[algorithm.name if count == 1 else f"{algorithm.name}_{count}"] = algorithm
    return labelled


def _fit_all(
    recipes: dict[str, Recipe],
    sample: Sample,
    splits: Sequence[Split],
    calibrated: bool,
    options: Fitting,
    progress: Progress,
) -> list[tuple[Member, Singles] | Failure]:
    """For each algorithm, its final member and held-out scores, or why there is none."""
    algorithms = {label: recipe.algorithm for label, recipe in recipes.items()}
    supported = [k for k, item in algorithms.items() if why_unsupported(item, sample) is None]

    shares = [sample]
    if options.replicates > 1:
        rng = seeds.generator(options.seed, "replicates")
        drawn = make_splits(sample, FoldOptions("repeated", repeats=options.replicates), rng).splits
        shares = [sample.take(split.train) for split in drawn] or shares

    def fit(task: tuple[str, int]) -> Member | Singles | FitError:
        label, fold = task
        rng = seeds.generator(options.seed, label, fold)
        try:
            if fold < 0:
                return recipes[label].fit(label, shares[-1 - fold], calibrated, rng)
            train, test = sample.take(splits[fold].train), sample.take(splits[fold].test)
            member = recipes[label].for_testing().fit(label, train, calibrated, rng)
            return member.predict(test.columns)
        except FitError as error:
            return error

    # Fold by fold, so that fits which hold the GIL run beside fits that do not.
    tasks = [(label, fold) for fold in range(-len(shares), len(splits)) for label in supported]
    with in_parallel(fit, tasks, progress, options.threads, ahead=len(tasks)) as results:
        done = dict(zip(tasks, results, strict=True))

    outcomes: list[tuple[Member, Singles] | Failure] = []
    for (label, algorithm), number in product(algorithms.items(), range(1, len(shares) + 1)):
        member = done.get((label, -number)) or why_unsupported(algorithm, sample)
        name = f"{label}_{number}" if len(shares) > 1 else label
        if not isinstance(member, Member):
            outcomes.append(Failure(name, str(member)))
            continue
        parts = [np.empty(0, np.float32)]
        errors = [
            error for k in range(len(splits)) if isinstance(error := done[label, k], FitError)
        ]
        if errors:
            note = f"It failed in {len(errors)} of the {len(splits)} test fits: {errors[0]}"
            member = replace(member, notes=(*member.notes, note))
        for fold, split in enumerate(splits):
            scores = done[label, fold]
            if not isinstance(scores, np.ndarray):
                scores = np.full(len(split.test), np.nan, np.float32)
            parts.append(scores)
        outcomes.append((replace(member, label=name, replicate=number), np.concatenate(parts)))
    return outcomes


def why_unsupported(algorithm: Algorithm, sample: Sample) -> FitError | None:
    if sample.response_type not in algorithm.response_types:
        return FitError(
            f"It does not take a response of the type '{sample.response_type}'; use the type "
            f"{' or '.join(algorithm.response_types)}, or another algorithm."
        )
    if sample.n_informative < algorithm.least_records:
        return FitError(
            f"It needs at least {algorithm.least_records} {sample.informative_rows}, and there are "
            f"{sample.n_informative}; add records or use a simpler algorithm."
        )
    return None


def _weights(consensus: Consensus, sample: Sample, held: HeldOut, entries: Flags) -> Floats:
    """Skill on these entries: TSS, or for a quantity the share explained."""
    if consensus.method != "weighted":
        return np.full(len(held.members), 1 / len(held.members))
    observed, kind = sample.response[held.rows[entries]], sample.response_type
    skills = [
        errors_of(observed, row[entries], kind).explained
        if sample.is_quantity
        else held.skill(sample.present, row, entries)
        for row in held.members
    ]
    return skill_weights(np.array(skills))
