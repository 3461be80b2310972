"""Every algorithm fitted to every split of one background draw, and the tests of those fits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sdm_engine.algorithms.common.algorithm import Algorithm
from sdm_engine.base import seeds
from sdm_engine.base.arrays import Floats, Integers, Singles
from sdm_engine.base.errors import FitError
from sdm_engine.base.options import Value
from sdm_engine.base.progress import Progress
from sdm_engine.base.provenance import provenance
from sdm_engine.base.threads import in_parallel
from sdm_engine.data.sample import Sample
from sdm_engine.evaluation.confusion import Sweep
from sdm_engine.evaluation.held_out import HeldOut
from sdm_engine.evaluation.metrics import discrimination, has_both_classes
from sdm_engine.evaluation.thresholds import ScoredRows, Thresholding, choose_threshold
from sdm_engine.fitting.ensemble import (
    Fitting,
    by_label,
    gathered,
    recipes_of,
    why_unsupported,
    with_consensus,
    without_unused,
)
from sdm_engine.maps.consensus import Consensus, skill_weights
from sdm_engine.maps.pooling import MemberSkill, Moments, Pool, Pooling
from sdm_engine.models.member import Member
from sdm_engine.models.model import Failure, Model
from sdm_engine.prepare.folds.designs import Split, Validation, make_splits
from sdm_engine.prepare.training import Training
from sdm_engine.study.design import StudyOptions, folding_of

# In place of a split's number, the fit to all the rows.
FINAL = -1

Row = dict[str, Any]
Key = tuple[str, int]


@dataclass(frozen=True, eq=False)
class Draw:
    """`scores` are for all the sample's rows, by algorithm and split, for each fit that worked.

    `members` holds only the fits that may be projected.
    """

    number: int
    training: Training
    design: Validation
    labels: tuple[str, ...]
    scores: Mapping[Key, Singles]
    members: Mapping[Key, Member]
    failures: tuple[Failure, ...]
    settings: dict[str, Value]

    @property
    def sample(self) -> Sample:
        return self.training.sample

    @cached_property
    def held(self) -> HeldOut:
        """A row of scores for each algorithm."""
        splits, none = self.design.splits, np.full(len(self.sample), np.nan, np.float32)
        rows = [
            np.concatenate(
                [self.scores.get((label, k), none)[s.test] for k, s in enumerate(splits)]
            )
            for label in self.labels
        ]
        return gathered(self.design, np.stack(rows))

    def bout(self, place: int) -> str:
        return f"{self.number}.{'all' if place == FINAL else place + 1}"

    def tested(self) -> Iterator[tuple[int, Split]]:
        """The splits that are tests, and not just guides to thresholds and weights."""
        for place, split in enumerate(self.design.splits):
            if split.fold >= 0 and has_both_classes(self.sample.present[split.test]):
                yield place, split

    def evidence(self, rows: Integers, scores: Singles) -> ScoredRows:
        rows, scores = rows[~np.isnan(scores)], scores[~np.isnan(scores)]
        return ScoredRows(self.sample.present[rows], scores, self.sample.fit_weights[rows])

    @cached_property
    def accuracy(self) -> dict[Key, Row]:
        """Each fit's test, with kappa and TSS each at its best cut on the training rows."""
        found = {}
        for place, split in self.tested():
            for label in (label for label in self.labels if (label, place) in self.scores):
                scores, present = self.scores[label, place], self.sample.present[split.test]
                evidence = self.evidence(split.train, scores[split.train])
                cuts = [choose_threshold(evidence, Thresholding(rule)) for rule in ("tss", "kappa")]
                at_tss, at_kappa = (accuracy_at(present, scores[split.test], cut) for cut in cuts)
                found[label, place] = at_tss | {"kappa": at_kappa["kappa"]}
        return found

    def voice(self, key: Key) -> tuple[MemberSkill, float]:
        """What is known of a member, and the skill by which it is weighted."""
        label, place = key
        name, run = f"{label} of bout {self.bout(place)}", self.bout(place)
        if place != FINAL:
            own, rows = self.accuracy[key], self.design.splits[place].train
            cut = choose_threshold(self.evidence(rows, self.scores[key][rows]))
            return MemberSkill(name, run, own["auc"], own["tss"], own["kappa"], cut), own["tss"]
        guided, held = self._guided(label, self.held.unseen), self.held
        found = held.metrics(self.sample.present, held.members[self.labels.index(label)])
        return MemberSkill(
            name, run, found.auc, found.tss, found.kappa, guided.threshold
        ), guided.tss

    def _guided(self, label: str, entries: np.ndarray) -> MemberSkill:
        held, present = self.held, self.sample.present
        scores = held.members[self.labels.index(label)]
        evidence = self.evidence(held.rows[entries], scores[entries])
        if not has_both_classes(evidence.present):
            return MemberSkill(label, auc=0.5, tss=0, threshold=0.5)
        auc, cut = Sweep.of(evidence.present, evidence.scores).auc, choose_threshold(evidence)
        return MemberSkill(label, auc=auc, tss=held.skill(present, scores, entries), threshold=cut)

    @cached_property
    def _guides(self) -> dict[Key, MemberSkill]:
        guides = [self.held.guides(split.fold) for split in self.design.splits]
        return {(k, n): self._guided(k, guides[n]) for k, n in self.scores if n != FINAL}

    def pooled(self, options: Pooling, keys: Sequence[Key]) -> list[Singles]:
        """For each split, the consensus at every row of those of its fits that are in `keys`.

        Weights and picks never see the split's own test rows.
        """
        found = []
        for place, split in enumerate(self.design.splits):
            own = [key for key in keys if key[1] == place]
            if not own:
                found.append(np.full(len(self.sample), np.nan, np.float32))
                continue
            scores, voices = np.stack([self.scores[k] for k in own]), [self._guides[k] for k in own]
            skills = np.array([voice.tss for voice in voices])
            found.append(pool_of(options, voices, skills, scores[:, split.train]).combine(scores))
        return found

    def on_tests(self, pooled: Sequence[Singles]) -> Singles:
        """The scores of the held-out entries."""
        return np.concatenate([s[k.test] for s, k in zip(pooled, self.design.splits, strict=True)])

    def model(self, keys: Sequence[Key], consensus: Consensus) -> Model:
        """Some members as a model for the single tools, with the threshold of highest TSS."""
        held, members = self.held, []
        scores = held.members[[self.labels.index(label) for label, _ in keys]]
        for row, (label, place) in zip(scores, keys, strict=True):
            member = self.members[label, place]
            if place != FINAL:
                row[held.folds != self.design.splits[place].fold] = np.nan
                member = replace(member, label=f"{label}_{place + 1}", replicate=place + 1)
            members.append(member)
        options, held = Fitting.among(self.settings), replace(held, members=scores)
        training, used = without_unused(self.training, members, options)
        unset, about = np.ones(len(keys)), provenance(options.seed)
        model = Model(
            training, used, self.failures, consensus, unset, held, np.nan, about, self.settings
        )
        return with_consensus(model, consensus)


def pool_of(
    options: Pooling, voices: Sequence[MemberSkill], skills: Floats, scores: Singles
) -> Pool:
    """`scores` (voices, rows) say how alike the voices are, for the rules that ask."""
    alike = Moments.of(scores).correlations if options.needs_correlations else None
    return Pool(options, voices, alike, skill_weights(skills))


def accuracy_at(present: np.ndarray, scores: Singles, cut: float) -> Row:
    found = discrimination(present, scores, cut)
    names = "auc", "kappa", "tss", "prevalence_match", "prevalence_error"
    return {name: getattr(found, name) for name in names}


def fit_draw(
    number: int,
    training: Training,
    algorithms: Sequence[Algorithm],
    settings: Mapping[str, Value],
    progress: Progress,
    threads: int,
) -> Draw:
    """The splits and random streams are those of `fit_model`, and so are the fits."""
    options, folding, sample = Fitting.among(settings), folding_of(settings), training.sample
    design = make_splits(sample, folding, seeds.generator(options.seed, "folds"))
    if not design.splits:
        raise FitError(f"The test design is {design.description}; add records.")
    recipes = recipes_of(by_label(algorithms), options, folding, progress)
    calibrated = not options.raw_scores and (len(algorithms) > 1 or not sample.background)
    final = StudyOptions.among(settings).members == "final"

    def fit(key: Key) -> tuple[Member | None, Singles] | FitError:
        label, place = key
        if refusal := why_unsupported(recipes[label].algorithm, sample):
            return refusal
        rows = sample if place == FINAL else sample.take(design.splits[place].train)
        is_member = (place == FINAL) == final
        recipe = recipes[label] if is_member else recipes[label].for_testing()
        try:
            member = recipe.fit(label, rows, calibrated, seeds.generator(options.seed, *key))
        except FitError as error:
            return error
        return member if is_member else None, member.predict(sample.columns)

    keys = [
        (label, k) for k in range(FINAL if final else 0, len(design.splits)) for label in recipes
    ]
    scores, members, reasons = {}, {}, {}
    with in_parallel(fit, keys, progress, threads, ahead=len(keys)) as results:
        for key, result in zip(keys, results, strict=True):
            if isinstance(result, FitError):
                reasons[key[0]] = str(result)
                continue
            member, scores[key] = result
            if member is not None:
                members[key] = member
    failures = tuple(Failure(*item) for item in reasons.items())
    if not members:
        raise FitError(" ".join(f"{item.label}: {item.reason}" for item in failures))
    for item in failures:
        progress.warn(f"{training.species}: a fit of {item.label} failed. {item.reason}")
    used: dict[str, Any] = asdict(options) | asdict(folding) | {"calibrated": calibrated}
    del used["threads"]
    return Draw(number, training, design, tuple(recipes), scores, members, failures, used)
