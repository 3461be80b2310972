"""The members of all draws for one predictor set and collinearity level, and their thresholds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from sdm_engine.base.arrays import Floats, Singles
from sdm_engine.base.errors import FitError
from sdm_engine.base.options import Value
from sdm_engine.base.progress import Progress
from sdm_engine.data.sample import Sample
from sdm_engine.evaluation.metrics import has_both_classes
from sdm_engine.evaluation.thresholds import ScoredRows, Thresholding, choose_threshold
from sdm_engine.maps.consensus import METHODS, Consensus
from sdm_engine.maps.pooling import VOTES, Filter, MemberSkill, Pool, Pooling, passing
from sdm_engine.models.model import ENSEMBLE, Model
from sdm_engine.study.bouts import FINAL, Draw, Key, Row, accuracy_at, pool_of
from sdm_engine.study.design import Decisions, StudyOptions

# Rules that pick some members, and how they pool those.
_PICKING = {"best": "mean", "cluster": "mean", "pca": "median"}


@dataclass(frozen=True, eq=False)
class Ensemble:
    """`kept` are the members that passed the filter. `about` are its columns in every table."""

    about: Row
    draws: Sequence[Draw]
    kept: Sequence[tuple[Draw, Key]]
    voices: Sequence[MemberSkill]
    skills: Floats
    decisions: Decisions
    settings: Mapping[str, Value]

    @classmethod
    def of(
        cls,
        about: Row,
        draws: Sequence[Draw],
        decisions: Decisions,
        settings: Mapping[str, Value],
        progress: Progress,
    ) -> "Ensemble":
        fits = [(d, k) for d in draws for k in d.members if k[1] == FINAL or k in d.accuracy]
        if not fits:
            raise FitError("No split tests both classes; add records or change the test design.")
        voices, skills = zip(*(draw.voice(key) for draw, key in fits), strict=True)
        keep, reasons = passing(voices, Filter.among(settings))
        if reasons:
            progress.log(f"{len(reasons)} of {len(fits)} members are too weak, and are left out.")
        places = np.flatnonzero(keep).tolist()
        kept, heard = [fits[i] for i in places], [voices[i] for i in places]
        return cls(about, draws, kept, heard, np.array(skills)[keep], decisions, settings)

    def pooling(self, rule: str) -> Pooling:
        return Pooling.among({**self.settings, "method": rule})

    def member_scores(self, names: Sequence[str], columns: Singles) -> Singles:
        """Scores (members, rows) for values (variables, rows) of the variables in `names`."""
        clamp = bool(self.settings.get("clamp", True))
        own = {draw: columns[[names.index(n) for n in draw.sample.names]] for draw in self.draws}
        return np.stack([draw.members[key].predict(own[draw], clamp) for draw, key in self.kept])

    @cached_property
    def _fitted_scores(self) -> Singles:
        sample = self.draws[0].sample
        return self.member_scores(sample.names, sample.columns)

    def _pool(self, rule: str) -> Pool:
        return pool_of(self.pooling(rule), self.voices, self.skills, self._fitted_scores)

    def _cuts(self, evidence: ScoredRows, consensus: str) -> Singles:
        """One for each threshold rule. A tied vote is an absence."""
        cuts = np.full(len(self.decisions.thresholds), np.nan, np.float32)
        for place, rule in enumerate(self.decisions.thresholds):
            if has_both_classes(evidence.present):
                options = Thresholding.among({**self.settings, "rule": rule})
                cuts[place] = choose_threshold(evidence, options)
                if rule == "fixed" and consensus in VOTES:
                    cuts[place] = np.nextafter(cuts[place], np.float32(np.inf))
        return cuts

    @property
    def _on_training(self) -> bool:
        return StudyOptions.among(self.settings).threshold_rows == "training"

    def _held_out_evidence(self, rule: str) -> ScoredRows:
        parts, heard = [], self.kept
        if rule in _PICKING:
            # A lone split could pick other members than the maps use, on another scale.
            heard = list(compress(self.kept, self._pool(rule).weights > 0))
            rule = _PICKING[rule]
        for draw in self.draws:
            kept = {key for owner, key in heard if owner is draw}
            keys = [key for key in draw.scores if key in kept or (key[0], FINAL) in kept]
            scores = draw.on_tests(draw.pooled(self.pooling(rule), keys))
            parts.append(draw.evidence(draw.held.rows, scores))
        fields = "present", "scores", "weights"
        return ScoredRows(*(np.concatenate([getattr(p, name) for p in parts]) for name in fields))

    @cached_property
    def cuts(self) -> dict[str, Singles]:
        """By consensus rule, a cut for each threshold rule."""
        found, first = {}, self.draws[0]
        for rule in self.decisions.consensus:
            scores = self._pool(rule).combine(self._fitted_scores)
            evidence = (
                first.evidence(np.arange(len(scores)), scores)
                if self._on_training
                else self._held_out_evidence(rule)
            )
            evidence = replace(evidence, training=scores[first.sample.present])
            found[rule] = self._cuts(evidence, rule)
            if np.isnan(found[rule]).any():
                raise FitError("No tested rows of both classes can set a threshold; add records.")
        return found

    def accuracy(self, withheld: Sample | None) -> Iterator[Row]:
        """Every fit, and the first consensus rule at every threshold.

        A split's pool keeps its weak members, since the filter has seen its test rows.
        """
        rule = self.decisions.consensus[0]
        for draw in self.draws:
            for (label, place), found in draw.accuracy.items():
                yield self._row(draw.bout(place), label, "random", "maximised") | found
            pooled = draw.pooled(self.pooling(rule), list(draw.scores))
            entries, present = draw.on_tests(pooled), draw.sample.present
            for place, split in draw.tested():
                scores, guides = pooled[place], draw.held.guides(split.fold)
                if np.isnan(scores).any():
                    continue
                evidence = (
                    draw.evidence(split.train, scores[split.train])
                    if self._on_training
                    else draw.evidence(draw.held.rows[guides], entries[guides])
                )
                evidence = replace(evidence, training=scores[split.train][present[split.train]])
                test = present[split.test], scores[split.test], self._cuts(evidence, rule)
                yield from self._tests(draw.bout(place), "random", *test)
        if withheld is not None:
            scores = self._pool(rule).combine(self.member_scores(withheld.names, withheld.columns))
            yield from self._tests("holdout", "holdout", withheld.present, scores, self.cuts[rule])

    def _tests(
        self, bout: str, test: str, present: np.ndarray, scores: Singles, cuts: Singles
    ) -> Iterator[Row]:
        for name, cut in zip(self.decisions.thresholds, cuts.tolist(), strict=True):
            yield self._row(bout, ENSEMBLE, test, name) | accuracy_at(present, scores, cut)

    def _row(self, bout: str, algorithm: str, test: str, threshold: str) -> Row:
        own = {"bout": bout, "algorithm": algorithm, "test": test, "threshold": threshold}
        return self.about | own

    def models(self) -> Iterator[tuple[int, Model]]:
        """One for each draw, by the first consensus rule if a model file can hold it."""
        rule, final = self.decisions.consensus[0], self.kept[0][1][1] == FINAL
        storable = rule in METHODS and (final or rule != "weighted")
        consensus = Consensus.among({**self.settings, "method": rule if storable else "mean"})
        for draw in self.draws:
            if keys := [key for owner, key in self.kept if owner is draw]:
                yield draw.number, draw.model(keys, consensus)
