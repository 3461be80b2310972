"""Fitting a model's members again, in the way that they were fitted, to other rows."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from sdm_engine.algorithms.table import REFITTABLE, algorithm
from sdm_engine.base import seeds
from sdm_engine.base.arrays import Singles
from sdm_engine.base.errors import FitError, InputError
from sdm_engine.base.progress import Progress
from sdm_engine.data.sample import Sample
from sdm_engine.fitting.ensemble import recipes_of
from sdm_engine.fitting.options import Fitting
from sdm_engine.fitting.recipe import Recipe, tuned_by
from sdm_engine.models.member import Member
from sdm_engine.models.model import Model, consensus_of
from sdm_engine.prepare.folds.designs import FoldOptions, Split, make_splits


@dataclass(frozen=True, eq=False)
class Refit:
    """The members that could be fitted, by their place in the model."""

    model: Model
    members: dict[int, Member]

    def member_scores(self, columns: Singles, clamp: bool = True) -> Singles:
        """Scores (the model's members, rows); NaN for a member that failed."""
        scores = np.full((len(self.model.members), columns.shape[1]), np.nan, np.float32)
        for index, member in self.members.items():
            scores[index] = member.predict(columns, clamp)
        return scores

    def predict(self, columns: Singles, clamp: bool = True) -> Singles:
        """Combine the members' scores by the model's own rule and weights."""
        scores = self.member_scores(columns, clamp)
        return consensus_of(scores, self.model.consensus, self.model.weights)


@dataclass(frozen=True, eq=False)
class Refitter:
    """The recipes of a model's members. Make it before any threads start; all may call `fit`."""

    model: Model
    recipes: dict[str, Recipe]

    @classmethod
    def of(cls, model: Model, progress: Progress, testing: bool = True) -> "Refitter":
        """Rebuild the recipes. With `testing`, they are those that gave the held-out scores."""
        if not len(model.sample):
            raise InputError(
                "The model was not fitted to records, so it cannot be refitted; choose another."
            )
        if fixed := [
            m.label for m in model.members if not (m.unstorable or m.algorithm in REFITTABLE)
        ]:
            raise InputError(
                f"The {fixed[0]} model cannot be refitted from its file; choose another."
            )
        algorithms = {
            m.label: m.unstorable or algorithm(m.algorithm, **m.settings) for m in model.members
        }
        options = Fitting.among(model.settings)
        # The grid may name an algorithm that failed or was left out.
        kept = [entry for entry in options.tune.split(";") if tuned_by(entry, algorithms)]
        options = replace(options, tune=";".join(kept))
        recipes = recipes_of(algorithms, options, FoldOptions.among(model.settings), progress)
        recipes = {label: replace(item, tabulate=False) for label, item in recipes.items()}
        return cls(model, {k: r.for_testing() if testing else r for k, r in recipes.items()})

    @property
    def seed(self) -> int:
        return Fitting.among(self.model.settings).seed

    def splits(self) -> list[Split]:
        """The splits that gave the model's held-out scores."""
        rng = seeds.generator(self.seed, "folds")
        return make_splits(self.model.sample, FoldOptions.among(self.model.settings), rng).splits

    def fit(self, sample: Sample, *purpose: str | int) -> Refit:
        """Fit every member, repeating selection and tuning. `purpose` names the random stream.

        With the number of one of `splits` as the purpose, it repeats that split's own fit.
        """
        calibrated = bool(self.model.settings.get("calibrated", True))
        members = {}
        for index, (label, recipe) in enumerate(self.recipes.items()):
            recipe.progress.check()
            rng = seeds.generator(self.seed, label, *purpose)
            with suppress(FitError):
                members[index] = recipe.fit(label, sample, calibrated, rng)
        return Refit(self.model, members)
