"""How much a model's skill on held-out rows owes to each variable."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from sdm_engine.base import seeds
from sdm_engine.base.arrays import Flags, Floats, Integers, Singles
from sdm_engine.base.errors import FitError, InputError, listing
from sdm_engine.base.progress import Progress
from sdm_engine.base.threads import in_parallel
from sdm_engine.data.sample import Sample
from sdm_engine.evaluation.confusion import Sweep
from sdm_engine.evaluation.metrics import fold_weight, has_both_classes, mean_skill
from sdm_engine.evaluation.quantities import deviance
from sdm_engine.fitting.refitting import Refitter
from sdm_engine.fitting.spatial import coordinates_in
from sdm_engine.prepare.folds.designs import FoldOptions, Split, make_splits

MOST_REFITS = 5000


@dataclass(frozen=True, eq=False)
class Importance:
    """Skills by fold: `full` is (folds), and the rest are (variables, folds); NaN where unknown."""

    measure: str
    design: str
    full: Floats
    shuffled: Floats
    only: Floats
    without: Floats
    fold_weights: Floats

    @property
    def skill(self) -> float:
        return float(self._over_folds(self.full[None])[0][0])

    def columns(self) -> dict[str, Floats]:
        loss, sd = self._over_folds(self.full - self.shuffled)
        gains = np.maximum(np.nan_to_num(loss), 0)
        return {
            "permutation_loss": loss,
            "sd_among_folds": sd,
            "percent": 100 * gains / (gains.sum() or np.nan),
            "with_only": self._over_folds(self.only)[0],
            "without": self._over_folds(self.without)[0],
        }

    def _over_folds(self, skills: Floats) -> Floats:
        """Each row's mean and standard deviation (2, rows), over the folds that have a value."""
        defined = [row[~np.isnan(row)] for row in skills]
        spreads = [row.std(ddof=1) if row.size > 1 else np.nan for row in defined]
        return np.array([[mean_skill(row, self.fold_weights) for row in skills], spreads])


def importance_of(
    refitter: Refitter,
    shuffles: int,
    jackknife: bool,
    seed: int,
    progress: Progress,
    threads: int = 0,
) -> Importance:
    """Permutation importance (Breiman 2001) and the jackknife of variables (Phillips et al. 2006).

    The fits are those of the model's own test. Values are shuffled among all the rows, because
    within one spatial block a variable may hardly vary.
    """
    sample = refitter.model.sample
    count = len(sample.variables)
    design, splits = _held_out_splits(refitter)
    alone = np.eye(count, dtype=bool)
    # Coordinates that only locate kept spatial terms stay in every fit.
    spatial = next(iter(refitter.recipes.values())).spatial
    is_location = alone[coordinates_in(sample, spatial)].any(axis=0)
    sets = [np.ones(count, bool), *(np.vstack([alone, ~alone]) | is_location if jackknife else ())]
    if len(sets) * len(splits) > MOST_REFITS:
        raise InputError(
            f"The jackknife of variables needs {len(sets) * len(splits):,} refits, over the limit "
            f"of {MOST_REFITS:,}; turn it off, or fit the model with fewer folds."
        )
    orders = [seeds.generator(seed, "shuffle", k).permutation(len(sample)) for k in range(shuffles)]

    def scores(task: tuple[int, int]) -> Singles:
        """Score one set of variables on one split; for the full set, with each shuffle too."""
        set_number, split_number = task
        kept, split = sets[set_number], splits[split_number]
        # A constant is left out of a fit, and keeps the other variables in their places.
        train = sample.take(split.train)
        train = replace(train, values=np.where(kept, train.values, 0))
        refit = _limited_to(refitter, kept).fit(train, split_number)
        columns = sample.columns[:, split.test]
        predictions = [refit.predict(columns)]
        for index in range(0 if set_number else count):
            for order in orders:
                progress.check()
                changed = columns.copy()
                changed[index] = sample.columns[index, order[split.test]]
                predictions.append(refit.predict(changed))
        return np.stack(predictions)

    rows = np.concatenate([split.test for split in splits.values()])
    folds = np.concatenate([np.full(len(s.test), s.fold) for s in splits.values()])
    tasks = list(product(range(len(sets)), splits))
    skills = []
    with in_parallel(scores, tasks, progress, threads) as results:
        for _ in sets:
            lines = np.hstack([next(results) for _ in splits])
            skills.append(np.array([_skills(sample, rows, folds, line) for line in lines]))
    full = skills[0][0]
    if np.isnan(full).all():
        raise FitError("No fold could be fitted and scored; add records or use a simpler model.")
    shuffled = skills[0][1:].reshape(count, shuffles, -1).mean(axis=1)
    refitted = np.vstack(skills[1:]) if jackknife else np.full((2 * count, len(full)), np.nan)
    refitted[np.tile(is_location, 2)] = np.nan
    failed = np.isnan(refitted).all(axis=1).reshape(2, count) & ~is_location
    for words, missing in zip(("with only", "without"), failed, strict=True):
        if jackknife and missing.any():
            which = listing(np.array(sample.names)[missing])
            progress.warn(f"The model cannot be fitted {words} {which}, so that score is empty.")
    measure = "share explained" if sample.is_quantity else "AUC"
    weights = np.array([fold_weight(sample.present[rows[folds == k]]) for k in np.unique(folds)])
    weights = np.ones(len(full)) if sample.is_quantity else weights
    return Importance(measure, design, full, shuffled, refitted[:count], refitted[count:], weights)


def _held_out_splits(refitter: Refitter) -> tuple[str, dict[int, Split]]:
    """The test's design and splits by number, or new folds if its fits saw their test rows."""
    model = refitter.model
    design, splits = model.held_out.design, refitter.splits()
    if model.held_out.draws is not None:
        rng = seeds.generator(refitter.seed, "folds")
        design, splits = make_splits(model.sample, FoldOptions(), rng)
    tested = {number: split for number, split in enumerate(splits) if split.fold >= 0}
    if not tested:
        raise FitError("The model has too few records to hold any out; add records.")
    return design, tested


def _limited_to(refitter: Refitter, kept: Flags) -> Refitter:
    """The refitter without the typed terms that name a variable which is not `kept`."""
    if kept.all():
        return refitter
    recipes = {}
    for label, recipe in refitter.recipes.items():
        limited = (item.limited_to(refitter.model.sample.names, kept) for item in recipe.candidates)
        recipes[label] = replace(recipe, candidates=tuple(limited))
    return replace(refitter, recipes=recipes)


def _skills(sample: Sample, rows: Integers, folds: Integers, scores: Singles) -> Sequence[float]:
    """Each fold's AUC, or its share explained of the whole sample's mean deviance."""
    kind, response = sample.response_type, sample.response
    skills = []
    null = deviance(response, np.full(len(sample), response.mean()), kind) / len(sample)
    for fold in np.unique(folds):
        entries = (folds == fold) & ~np.isnan(scores)
        observed, predicted = response[rows[entries]], scores[entries]
        if sample.is_quantity and predicted.size:
            mean_deviance = deviance(observed, predicted.astype(float), kind) / predicted.size
            skills.append(1 - mean_deviance / null)
        else:
            both = has_both_classes(observed > 0)
            skills.append(Sweep.of(observed > 0, predicted).auc if both else np.nan)
    return skills
