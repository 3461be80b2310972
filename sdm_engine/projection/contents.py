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
    NOVELTY,
    NOVELTY_BANDS,
    NOVELTY_DETAILS,
    SUITABILITY,
    UNCERTAINTY,
)
from sdm_engine.raster import tags
from sdm_engine.raster.writer import Content


def map_contents(model: Model, with_members: bool = False) -> dict[str, Content]:
    """The band of suitability is named after the species, so that it can be another's predictor."""
    about, cut = {tags.SPECIES: model.species}, model.threshold
    scores = {tags.SCALE: model.scale, **_skill_tags(model.metrics, cut)}
    own = [
        _skill_tags(skill, skill.threshold)
        | {tags.ALGORITHM: member.algorithm, tags.REPLICATE: skill.run}
        for member, skill in zip(
            model.members, member_skills(model) if with_members else (), strict=False
        )
    ]
    numbered = ", ".join(f"{number}: {name}" for number, name in enumerate(model.sample.names, 1))
    return {
        SUITABILITY: Content([f"{model.species} {SUITABILITY}".strip()], tags=about | scores),
        BINARY: Content(["suitable"], BINARY_CLASSES, about),
        UNCERTAINTY: Content(["standard deviation among members"], tags=about),
        NOVELTY: Content(["MESS"], tags=about),
        MEMBERS: Content([member.label for member in model.members], tags=about, band_tags=own),
        EXTRAPOLATION: Content([EXTRAPOLATION], EXTRAPOLATION_CLASSES, about),
        NOVELTY_DETAILS: Content(
            NOVELTY_BANDS, tags=about | {tags.KIND: NOVELTY, "SDM_VARIABLES": numbered}
        ),
    }


def _skill_tags(scores: Metrics | MemberSkill, threshold: float) -> dict[str, str]:
    found = {
        tags.AUC: scores.auc,
        tags.TSS: scores.tss,
        tags.KAPPA: scores.kappa,
        tags.THRESHOLD: threshold,
    }
    return {key: repr(float(value)) for key, value in found.items()}
