"""Fitting algorithms to a sample: on each split for the scores, and on all rows for the maps."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from importlib import import_module
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from sdm_engine.algorithms.common.algorithm import Algorithm
from sdm_engine.algorithms.table import default_ensemble
from sdm_engine.base import seeds
from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import FitError, InputError
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.base.provenance import provenance
from sdm_engine.base.threads import in_parallel
from sdm_engine.data.sample import Dropped, Sample
from sdm_engine.evaluation.held_out import HeldOut
from sdm_engine.fitting.assembly import with_usable_variables
from sdm_engine.fitting.consensus import with_consensus
from sdm_engine.fitting.options import Fitting
from sdm_engine.fitting.recipe import Recipe, candidates_of
from sdm_engine.fitting.spatial import reduce_environment, with_coordinates
from sdm_engine.maps.consensus import Consensus
from sdm_engine.models.member import Member, next_label
from sdm_engine.models.model import Failure, Model
from sdm_engine.prepare.collinearity import reduce
from sdm_engine.prepare.folds.designs import FoldOptions, Validation, make_splits
from sdm_engine.prepare.training import Training


@dataclass(frozen=True, eq=False)
class Fits:
    """Members with their scores on each split's test rows and, if asked for, its training rows.

    `split_outcomes` holds, for each member and split, the fit if it was kept, or its error.
    """

    training: Training
    members: list[Member]
    failures: list[Failure]
    validation: Validation
    held_out: HeldOut
    on_training: HeldOut
    split_outcomes: list[list[Member | FitError | None]]
    settings: dict[str, Any]

    def model(self, consensus: Consensus) -> Model:
        """Make a model of the members. It needs only the variables that they use."""
        options, sample = Fitting.among(self.settings), self.training.sample
        used = np.unique(np.concatenate([member.variables for member in self.members]))
        reasons = reduce_environment(sample, options).dropped
        unused = tuple(
            Dropped("variables", 1, reasons.get(index, "no member can use it"), name)
            for index, name in enumerate(sample.names)
            if index not in used
        )
        dropped = self.training.dropped + unused
        members = (replace(m, variables=np.searchsorted(used, m.variables)) for m in self.members)
        model = Model(
            training=replace(self.training, sample=sample.select(used), dropped=dropped),
            members=tuple(members),
            failures=tuple(self.failures),
            consensus=consensus,
            weights=np.ones(len(self.members)),
            held_out=self.held_out,
            threshold=np.nan,
            provenance=provenance(options.seed),
            settings=self.settings,
        )
        return with_consensus(model, consensus)


class _SplitFit(NamedTuple):
    """One fit to one split: its error or any kept member, and its scores; NaN if it failed."""

    outcome: Member | FitError | None
    test_scores: Singles
    training_scores: Singles


def fit_over_splits(
    training: Training,
    algorithms: Sequence[Algorithm] | None,
    options: Fitting,
    folding: FoldOptions,
    progress: Progress = DEFAULT_PROGRESS,
    *,
    score_training: bool = False,
    keep_splits: bool = False,
) -> Fits:
    """Fit each algorithm, or the default ensemble. One that fails does not stop the others.

    With `keep_splits`, each split gets a full fit, and the first stands in for that to all rows.
    """
    algorithms = default_ensemble(training.sample) if algorithms is None else algorithms
    if not algorithms:
        raise InputError("No algorithm was chosen; choose at least one.")
    training = with_usable_variables(with_coordinates(training, options))
    sample = training.sample
    reduce(sample, options)  # a misspelt protected variable is refused before any fit
    validation = make_splits(sample, folding, seeds.generator(options.seed, "folds"))
    splits = validation.splits
    replicates = _replicates(sample, options)
    calibrated = not options.raw_scores and (len(algorithms) > 1 or not sample.background)
    recipes = recipes_of(_by_label(algorithms), options, folding, progress)
    refusals = {label: _why_unsupported(item.algorithm, sample) for label, item in recipes.items()}

    def fit(label: str, number: int, recipe: Recipe, rows: Sample) -> Member | FitError:
        try:
            rng = seeds.generator(options.seed, label, number)
            return refusals[label] or recipe.fit(label, rows, calibrated, rng)
        except FitError as error:
            return error

    def run(task: tuple[int, str]) -> Any:
        """Fit one recipe. Numbers below 0 are the replicates, and the others the splits."""
        number, label = task
        if number < 0:
            return fit(label, number, recipes[label], replicates[-1 - number])
        split, recipe = splits[number], recipes[label]
        train, n_tested = sample.take(split.train), len(split.test)
        member = fit(label, number, recipe if keep_splits else recipe.for_testing(), train)
        rows = np.r_[split.test, split.train] if score_training else split.test
        if isinstance(member, FitError):
            return _SplitFit(member, *np.split(np.full(len(rows), np.nan, np.float32), [n_tested]))
        scores = member.predict(sample.columns[:, rows])
        return _SplitFit(member if keep_splits else None, *np.split(scores, [n_tested]))

    # Split by split, so that fits which hold the GIL run beside fits that do not.
    tasks = list(product(range(0 if keep_splits else -len(replicates), len(splits)), recipes))
    with in_parallel(run, tasks, progress, options.threads, ahead=len(tasks)) as results:
        fitted = dict(zip(tasks, results, strict=True))

    members, failures, split_fits = [], [], []
    for label, number in product(recipes, range(1, len(replicates) + 1)):
        name = f"{label}_{number}" if len(replicates) > 1 else label
        tests: list[_SplitFit] = [fitted[split, label] for split in range(len(splits))]
        errors = [test.outcome for test in tests if isinstance(test.outcome, FitError)]
        kept = (test.outcome for test in tests if isinstance(test.outcome, Member))
        error = errors[0] if errors else FitError(f"The test design is {validation.description}.")
        member: Member | FitError = next(kept, error) if keep_splits else fitted[-number, label]
        if isinstance(member, FitError):
            failures.append(Failure(name, str(member)))
            continue
        if errors:
            note = f"It failed in {len(errors)} of the {len(splits)} test fits: {errors[0]}"
            member = member.with_note(note)
        members.append(replace(member, label=name, replicate=number))
        split_fits.append(tests)
    if not members:
        raise FitError(" ".join(f"{item.label}: {item.reason}" for item in failures))
    settings = asdict(options) | asdict(folding) | {"calibrated": calibrated}
    del settings["threads"]
    held_out, on_training = _collect_scores(validation, split_fits, score_training)
    outcomes = [[test.outcome for test in tests] for tests in split_fits]
    return Fits(training, members, failures, validation, held_out, on_training, outcomes, settings)


def _replicates(sample: Sample, options: Fitting) -> list[Sample]:
    """The rows of each final fit: all of them, or random shares."""
    if options.replicates == 1:
        return [sample]
    rng = seeds.generator(options.seed, "replicates")
    splits = make_splits(sample, FoldOptions("repeated", repeats=options.replicates), rng).splits
    return [sample.take(split.train) for split in splits] or [sample]


def _collect_scores(
    validation: Validation, fits: Sequence[Sequence[_SplitFit]], score_training: bool
) -> tuple[HeldOut, HeldOut]:
    """Join the splits' test scores into one table, and their training scores into another."""
    splits = validation.splits

    def table(rows: list[np.ndarray], scores: list[list[Singles]]) -> HeldOut:
        folds = np.repeat([split.fold for split in splits], list(map(len, rows))).astype(np.int64)
        members = np.stack([np.concatenate([np.empty(0, np.float32), *row]) for row in scores])
        entries = np.concatenate([np.empty(0, np.int64), *rows])
        return HeldOut(validation.description, entries, folds, members, members[0])

    held = table([s.test for s in splits], [[fit.test_scores for fit in row] for row in fits])
    if splits and np.isin(splits[0].test, splits[0].train).any():
        draws = [np.bincount(split.train, minlength=len(split.test)) for split in splits]
        held = replace(held, draws=np.concatenate(draws))
    trained = [split.train if score_training else split.train[:0] for split in splits]
    return held, table(trained, [[fit.training_scores for fit in row] for row in fits])


def recipes_of(
    algorithms: dict[str, Algorithm], options: Fitting, folding: FoldOptions, progress: Progress
) -> dict[str, Recipe]:
    """Make each algorithm's recipe, and import its libraries, which threads must not do at once."""
    for library in {name for item in algorithms.values() for name in item.libraries}:
        import_module(library)
    return {
        label: Recipe(
            candidates, options.small_models, options, folding, progress, options.tuning_rule
        )
        for label, candidates in candidates_of(algorithms, options.tune).items()
    }


def _by_label(algorithms: Sequence[Algorithm]) -> dict[str, Algorithm]:
    """Label algorithms by name, numbering any that occurs again with other settings."""
    counts: Counter[str] = Counter()
    distinct = sorted(dict.fromkeys(algorithms), key=lambda item: item.name)
    return {next_label(counts, algorithm.name): algorithm for algorithm in distinct}


def _why_unsupported(algorithm: Algorithm, sample: Sample) -> FitError | None:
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
