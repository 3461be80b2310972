"""Pooling a model's held-out scores, and the weights and thresholds that follow from them."""

from dataclasses import replace

import numpy as np

from sdm_engine.base.arrays import Flags, Floats, Singles
from sdm_engine.data.sample import Sample
from sdm_engine.evaluation.held_out import HeldOut
from sdm_engine.evaluation.metrics import auc_of, best_threshold
from sdm_engine.evaluation.quantities import errors_of
from sdm_engine.evaluation.thresholds import (
    RANGE,
    RULES,
    ScoredRows,
    Thresholding,
    choose_threshold,
)
from sdm_engine.maps.consensus import METHODS, Consensus, skill_weights
from sdm_engine.maps.pooling import VOTES, MemberSkill, Moments, Pool, Pooling
from sdm_engine.models.assessment import member_thresholds
from sdm_engine.models.model import Model


def with_consensus(model: Model, consensus: Consensus) -> Model:
    """Work out the weights, held-out scores and threshold of the model's members under a rule."""
    sample, held = model.sample, model.held_out
    pools = fold_pools(sample, held, Pooling.among(vars(consensus)))
    model = replace(
        model,
        consensus=consensus,
        weights=_weights(consensus, sample, held, held.unseen),
        held_out=replace(held, consensus=pooled_by_fold(held, pools)),
    )
    if not sample.has_range:
        return model
    return with_threshold(
        model, choose_threshold(model.evidence(), Thresholding()), RULES[RANGE].meaning
    )


def with_threshold(model: Model, threshold: float, meaning: str) -> Model:
    """Set a model's threshold, at the precision of its scores, and record how it was chosen."""
    settings = model.settings | {"threshold": meaning}
    return replace(model, threshold=float(np.float32(threshold)), settings=settings)


def fold_pools(sample: Sample, held: HeldOut, options: Pooling) -> dict[int, Pool]:
    """For each fold, the rule with weights, picks and votes that never saw the fold's rows."""
    pools = {}
    for fold in np.unique(held.folds).tolist():
        entries = held.guides(fold)
        present, scores = sample.present[held.rows[entries]], held.members[:, entries]
        skills = [MemberSkill("")] * len(scores)
        if options.method not in METHODS:
            measured = [(auc_of(present, row), best_threshold(present, row)) for row in scores]
            measured = np.nan_to_num(measured, nan=0.5).tolist()
            skills = [MemberSkill("", auc=auc, threshold=cut) for auc, cut in measured]
        correlations = Moments.of(scores).correlations if options.needs_correlations else None
        pools[fold] = Pool(options, skills, correlations, _weights(options, sample, held, entries))
    return pools


def pooled_by_fold(scored: HeldOut, pools: dict[int, Pool]) -> Singles:
    """Combine the members' scores in each fold by its pool. A single member's stay as they are."""
    pooled = scored.members[0].copy()
    for fold, pool in pools.items() if len(scored.members) > 1 else ():
        pooled[scored.folds == fold] = pool.combine(scored.members[:, scored.folds == fold])
    return pooled


def _weights(consensus: Consensus, sample: Sample, held: HeldOut, entries: Flags) -> Floats:
    """Weigh the members by their skill on these entries: TSS, or the share explained."""
    if consensus.method != "weighted":
        return np.full(len(held.members), 1 / len(held.members))
    observed = sample.response[held.rows[entries]]
    skills = [
        errors_of(observed, row[entries], sample.response_type).explained
        if sample.is_quantity
        else held.skill(sample.present, row, entries)
        for row in held.members
    ]
    return skill_weights(np.array(skills))


def member_skills(model: Model) -> list[MemberSkill]:
    """Each member's held-out scores and threshold. The members of a replicate form one run."""
    cuts = member_thresholds(model)
    return [
        MemberSkill.of(m.label, str(m.replicate), model.all_metrics[m.label], cuts[m.label])
        for m in model.members
    ]


def pooled_threshold(model: Model, options: Pooling) -> float:
    """The model's own threshold, or the default one for the scores of another consensus rule."""
    if _keeps_scores(model, options):
        return model.threshold
    skills = member_skills(model)
    if not (model.held_out.unseen.any() and model.sample.has_range):
        return Pool(options, skills, np.ones((len(skills), len(skills)))).threshold()
    rows = held_out_rows(model, skills, options)
    scores = model.member_scores(model.sample.columns)
    correlations = Moments.of(scores).correlations if options.needs_correlations else None
    final = Pool(options, skills, correlations).combine(scores)
    rows = rows.with_final(model.sample, final.__getitem__, own_scale=False)
    return float(np.float32(choose_threshold(rows, Thresholding())))


def held_out_rows(model: Model, skills: list[MemberSkill], options: Pooling) -> ScoredRows:
    """The held-out scores of a consensus rule, from which its thresholds are chosen."""
    if _keeps_scores(model, options):
        return model.evidence()
    held, sample = model.held_out, model.sample
    scores = held.members[:, held.unseen]
    correlations = None
    if options.needs_correlations:
        # Members that come from different splits have no held-out row in common.
        disjoint = np.isnan(scores).any(axis=0).all()
        compared = model.member_scores(sample.columns) if disjoint else scores
        correlations = Moments.of(compared).correlations
    pooled = Pool(options, skills, correlations).combine(scores)
    return ScoredRows.of(sample, held.rows[held.unseen], pooled)


def _keeps_scores(model: Model, options: Pooling) -> bool:
    """Whether pooling the members by this rule gives the model's own scores."""
    if len(model.members) == 1:
        return options.method not in VOTES
    return (options.method, options.cutoff) == (model.consensus.method, model.consensus.cutoff)
