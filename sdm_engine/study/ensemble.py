"""The models of all background draws for one predictor set and collinearity level."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.errors import FitError
from sdm_engine.base.progress import Progress
from sdm_engine.data.sample import Sample
from sdm_engine.evaluation.thresholds import HIGHEST_TSS, ScoredRows
from sdm_engine.fitting.consensus import held_out_rows, member_skills, with_consensus
from sdm_engine.fitting.ensemble import Fits
from sdm_engine.fitting.merging import with_members
from sdm_engine.maps.consensus import METHODS, Consensus
from sdm_engine.maps.pooling import VOTES, MemberSkill, Moments, Pool, Pooling, passing
from sdm_engine.models.member import Member, on_own_scale
from sdm_engine.models.model import Failure, Model
from sdm_engine.study.accuracy import member_metrics, threshold_of, training_rows
from sdm_engine.study.spec import Study


@dataclass(frozen=True, eq=False)
class Ensemble:
    """By the number of their draw, the `models` and `skills` of the members that passed the filter.

    `sample` is that of the first draw, with every variable of the study. `n_fitted` counts each
    draw's members before the filter.
    """

    study: Study
    sample: Sample
    models: dict[int, Model]
    skills: dict[int, list[MemberSkill]]
    n_fitted: dict[int, int]

    @classmethod
    def of(
        cls, study: Study, sample: Sample, draws: Sequence[Fits], progress: Progress
    ) -> "Ensemble":
        """Make a model of each draw, and leave out the weak members."""
        by_draw = [_model_and_skills(study, fits, draw) for draw, fits in enumerate(draws, 1)]
        keep, weak = passing([s for _, skills in by_draw for s in skills], study.poolings[0])
        if weak:
            progress.log(f"{len(weak)} of {len(keep)} members are too weak, and are left out.")
        models, kept_skills = {}, {}
        for draw, (model, skills) in enumerate(by_draw, 1):
            kept, keep = np.split(keep, [len(skills)])
            labels = {skill.label for skill in skills}
            if kept.any():
                models[draw] = with_members(model, kept, [w for w in weak if w.label in labels])
                kept_skills[draw] = list(compress(skills, kept))
        n_fitted = {draw: len(skills) for draw, (_, skills) in enumerate(by_draw, 1)}
        return cls(study, sample, models, kept_skills, n_fitted)

    @cached_property
    def all_skills(self) -> list[MemberSkill]:
        return list(chain(*self.skills.values()))

    @cached_property
    def joined(self) -> Model:
        """All the members as one model of all the variables, to score with."""
        members = []
        for model in self.models.values():
            places = np.array([self.sample.names.index(name) for name in model.sample.names])
            members += [replace(m, variables=places[m.variables]) for m in model.members]
        training = replace(model.training, sample=self.sample)
        return replace(model, training=training, members=tuple(members))

    @cached_property
    def weights(self) -> Floats | None:
        """The members' weights, if they are not their TSS: as a fit with 'weighted' gives them."""
        rules = [rule for rule in self.study.poolings if rule.method == "weighted"]
        if not rules or self.study.options.members == "splits":
            return None
        return np.concatenate([model.weights for model in self._models_under(rules[0]).values()])

    def _models_under(self, rule: Pooling) -> dict[int, Model]:
        consensus = _storable_rule(self.study, rule)
        return {
            draw: model if model.consensus == consensus else with_consensus(model, consensus)
            for draw, model in self.models.items()
        }

    @cached_property
    def _fitted_scores(self) -> Singles:
        return self.joined.member_scores(self.sample.columns)

    def pool(self, rule: Pooling) -> Pool:
        """Set a rule up for rows that have no map, by the members' scores on the sample."""
        moments = Moments.of(self._fitted_scores) if rule.needs_correlations else None
        return Pool(rule, self.all_skills, moments.correlations if moments else None, self.weights)

    @cached_property
    def thresholds(self) -> list[dict[str, float]]:
        """For each consensus rule, the cut of each threshold rule; NaN for a measurement."""
        cuts = []
        for rule in self.study.poolings:
            fitted = self.pool(rule).combine(self._fitted_scores)
            rows = ScoredRows.of(self.sample, np.arange(len(fitted)), fitted)
            if not self.sample.has_range:
                rows = replace(rows, present=np.zeros(len(fitted), bool))
            elif self.study.options.threshold_rows == "held_out":
                models = self._models_under(rule).items()
                parts = [held_out_rows(model, self.skills[draw], rule) for draw, model in models]
                arrays = zip(*((p.present, p.scores, p.weights) for p in parts), strict=True)
                present, scores, weights = map(np.concatenate, arrays)
                rows = ScoredRows(present, scores, weights)
            own_scale = on_own_scale(self.joined.members) and rule.method not in VOTES
            rows = rows.with_final(self.sample, fitted.__getitem__, own_scale)
            cuts.append({t.rule: threshold_of(rows, t, rule.method) for t in self.study.thresholds})
            if self.sample.has_range and np.isnan(list(cuts[-1].values())).any():
                raise FitError("No tested rows of both classes can set a threshold; add records.")
        return cuts


def _storable_rule(study: Study, rule: Pooling) -> Consensus:
    """The rule, if a model file can hold it, or else the mean."""
    by_own_tss = rule.method == "weighted" and study.options.members == "splits"
    storable = rule.method in METHODS and not by_own_tss
    return Consensus(rule.method if storable else "mean", rule.cutoff)


def _model_and_skills(study: Study, fits: Fits, draw: int) -> tuple[Model, list[MemberSkill]]:
    """A draw's model and its members' skills. Each run is one split or replicate of the draw."""
    consensus = _storable_rule(study, study.poolings[0])
    if study.options.members == "final":
        model = fits.model(consensus)
        return model, [
            replace(skill, label=f"{skill.label} of bout {draw}.all", run=f"{draw}.{skill.run}")
            for skill in member_skills(model)
        ]
    held, splits = fits.held_out, fits.validation.splits
    failures = list(fits.failures)
    members, skills, scores = [], [], []
    entries = np.repeat(np.arange(len(splits)), [len(split.test) for split in splits])
    for row, metrics in enumerate(member_metrics(fits, study.options)):
        for place, outcome in enumerate(fits.split_outcomes[row]):
            label, fold = fits.members[row].label, splits[place].fold
            if isinstance(outcome, FitError):
                failures.append(Failure(f"{label}_{place + 1}", str(outcome)))
            if isinstance(outcome, Member) and fold in metrics:
                fitted = training_rows(fits, fits.on_training.members[row], fold)
                cut = threshold_of(fitted, HIGHEST_TSS)
                bout = f"{draw}.{place + 1}"
                members.append(replace(outcome, label=f"{label}_{place + 1}", replicate=place + 1))
                skills.append(MemberSkill.of(f"{label} of bout {bout}", bout, metrics[fold], cut))
                scores.append(np.where(entries == place, held.members[row], np.nan))
    if not members:
        raise FitError("No split tests both classes; add records or change the test design.")
    held = replace(held, members=np.stack(scores))
    fits = replace(fits, members=members, failures=failures, held_out=held)
    return fits.model(consensus), skills
