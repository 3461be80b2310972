"""The band names and tags of the maps that a model gives."""

from sdm_engine.evaluation.metrics import Metrics
from sdm_engine.fitting.consensus import member_skills
from sdm_engine.maps.novelty import EXTRAPOLATION_CLASSES
from sdm_engine.maps.pooling import MemberSkill
from sdm_engine.maps.range_change import BINARY_CLASSES
from sdm_engine.models.model import Model
from sdm_engine.projection.projector import (
    BINARY,
    EXTRAPOLATION,
    MEMBERS,
    NOVELTY_BANDS,
    NOVELTY_DETAILS,
    SUITABILITY,
)
from sdm_engine.raster import tags
from sdm_engine.raster.tags import NOVELTY, UNCERTAINTY
from sdm_engine.raster.writer import Content
from sdm_engine.scenarios.labels import Labels

SKILL_TAGS = tags.AUC, tags.TSS, tags.KAPPA, tags.THRESHOLD


def map_contents(model: Model, with_members: bool = False) -> dict[str, Content]:
    """Each kind of map's bands and tags. Suitability names its species, for use as a predictor."""
    species = {tags.SPECIES: model.species}
    ranged = range_tags(model)
    scores = {tags.SCALE: model.scale, **_skill_tags(model.metrics, model.threshold)}
    skills = member_skills(model) if with_members else ()
    by_member = [
        _skill_tags(skill, skill.threshold)
        | {tags.ALGORITHM: m.algorithm, tags.REPLICATE: skill.run}
        for m, skill in zip(model.members, skills, strict=False)
    ]
    labels = [member.label for member in model.members]
    numbered = ", ".join(f"{number}: {name}" for number, name in enumerate(model.sample.names, 1))
    return {
        SUITABILITY: Content([f"{model.species} {SUITABILITY}".strip()], tags=ranged | scores),
        BINARY: Content(["suitable"], BINARY_CLASSES, ranged),
        UNCERTAINTY: Content(["standard deviation among members"], tags=species),
        NOVELTY: Content(["MESS"], tags=species),
        MEMBERS: Content(labels, tags=ranged, band_tags=by_member),
        EXTRAPOLATION: Content([EXTRAPOLATION], EXTRAPOLATION_CLASSES, species),
        NOVELTY_DETAILS: Content(
            NOVELTY_BANDS, tags=species | {tags.KIND: NOVELTY, "SDM_VARIABLES": numbered}
        ),
    }


def range_tags(model: Model) -> dict[str, str]:
    """The species and its sites, by which later tools tell its range from other suitable ground."""
    return {tags.SPECIES: model.species} | (model.sites.as_tags if model.sites else {})


def _skill_tags(scores: Metrics | MemberSkill, threshold: float) -> dict[str, str]:
    values = scores.auc, scores.tss, scores.kappa, threshold
    return {key: repr(float(value)) for key, value in zip(SKILL_TAGS, values, strict=True)}


def climate_tags(labels: Labels) -> dict[str, str]:
    """The tags for those of a climate's GCM, emissions and period that are known."""
    named = {tags.GCM: labels.gcm, tags.EMISSIONS: labels.emissions, tags.PERIOD: labels.period}
    return {key: text for key, text in named.items() if text}
