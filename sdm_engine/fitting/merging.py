"""A model from the members of others: filtered by skill, or fitted separately and joined."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from sdm_engine.base import names
from sdm_engine.base.arrays import Flags
from sdm_engine.base.errors import InputError
from sdm_engine.base.progress import Progress
from sdm_engine.evaluation.held_out import HeldOut
from sdm_engine.fitting.consensus import member_skills, with_consensus, with_threshold
from sdm_engine.maps.consensus import Consensus
from sdm_engine.maps.pooling import Filter, MemberSkill, Pool, Pooling, WeakMember, passing
from sdm_engine.models.fold_scores import how_tests_differ
from sdm_engine.models.member import Member, next_label
from sdm_engine.models.model import Failure, Model


def without_weak_members(model: Model, options: Filter, progress: Progress) -> Model:
    """Leave out a model's weak members, and log them."""
    if Filter.among(vars(options)) == Filter():
        return model
    keep, weak = passing(member_skills(model), options)
    for member in weak:
        progress.log(str(member))
    return with_members(model, keep, weak)


def with_members(model: Model, keep: Flags, weak: Sequence[WeakMember]) -> Model:
    """Keep some of a model's members, and work out its scores and threshold again."""
    if keep.all():
        return model
    smaller = replace(
        model,
        members=tuple(compress(model.members, keep)),
        failures=(*model.failures, *(Failure(*member) for member in weak)),
        held_out=replace(model.held_out, members=model.held_out.members[keep]),
    )
    return with_consensus(smaller, model.consensus)


def merge_models(
    models: Sequence[Model], options: Filter, consensus: Consensus, progress: Progress
) -> Model:
    """Join the members that pass the filter. An algorithm that recurs is a further replicate."""
    widest = max(models, key=lambda model: len(model.sample.variables))
    members: list[Member] = []
    skills: list[MemberSkill] = []
    counts: Counter[str] = Counter()
    for model in models:
        if model.sample.response_type != widest.sample.response_type:
            raise InputError("The models have different types of response; combine like with like.")
        if model.scale != widest.scale:
            progress.warn(
                f"The {model.scale} is combined with the {widest.scale}, as if they were alike."
            )
        remedy = "one model must have all the variables, or else combine the maps"
        known = widest.sample.names
        places = [names.require(n, known, "the widest model", remedy) for n in model.sample.names]
        for member, skill in zip(model.members, member_skills(model), strict=True):
            label = next_label(counts, member.algorithm)
            member = replace(member, variables=np.array(places)[member.variables])
            members.append(replace(member, label=label, replicate=counts[member.algorithm]))
            skills.append(replace(skill, label=label))
    keep, weak = passing(skills, options)
    for item in weak:
        progress.log(str(item))
    failures = tuple(Failure(*item) for item in weak)
    result = replace(widest, members=tuple(compress(members, keep)), failures=failures)
    if len(widest.sample) and not any(how_tests_differ(widest, model) for model in models):
        scores = np.vstack([model.held_out.members for model in models])[keep]
        held = replace(widest.held_out, members=scores)
        return with_consensus(replace(result, held_out=held), consensus)
    progress.warn(
        "The models were not tested on the same rows and folds, so the result has no "
        "held-out scores; test it on independent records."
    )
    pool = Pool(Pooling.among(vars(consensus)), list(compress(skills, keep)))
    held = HeldOut.empty("none, because its members were tested separately", len(result.members))
    result = replace(result, consensus=consensus, weights=pool.weights, held_out=held)
    return with_threshold(result, pool.threshold(), "the consensus of the members' thresholds")
