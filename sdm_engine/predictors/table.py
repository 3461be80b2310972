"""The forms that a model file may hold."""

from sdm_engine.predictors.additive import Additive
from sdm_engine.predictors.blend import Blend
from sdm_engine.predictors.box import Box
from sdm_engine.predictors.climate_match import ClimateMatch
from sdm_engine.predictors.discriminants import Discriminants
from sdm_engine.predictors.ecoclimatic import Ecoclimatic
from sdm_engine.predictors.ellipsoids import Ellipsoids
from sdm_engine.predictors.establishment import Establishment
from sdm_engine.predictors.expression import Equation
from sdm_engine.predictors.florida import Florida
from sdm_engine.predictors.hull import WithinHull
from sdm_engine.predictors.mixtures import Mixtures
from sdm_engine.predictors.nearest import Nearest
from sdm_engine.predictors.network import Network
from sdm_engine.predictors.percentiles import Percentiles
from sdm_engine.predictors.predictor import Predictor
from sdm_engine.predictors.rectifiers import Rectifiers
from sdm_engine.predictors.rotated import Rotated
from sdm_engine.predictors.rules import RuleSets
from sdm_engine.predictors.spatial import Spatial
from sdm_engine.predictors.support_vectors import SupportVectors
from sdm_engine.predictors.surfaces import Lattice, LocalPlanes
from sdm_engine.predictors.trees import Trees

_FORMS: tuple[type[Predictor], ...] = (
    Additive,
    Blend,
    Box,
    ClimateMatch,
    Discriminants,
    Ecoclimatic,
    Ellipsoids,
    Equation,
    Establishment,
    Florida,
    WithinHull,
    Lattice,
    LocalPlanes,
    Mixtures,
    Nearest,
    Network,
    Percentiles,
    Rectifiers,
    Rotated,
    RuleSets,
    Spatial,
    SupportVectors,
    Trees,
)
FORMS = {form.form: form for form in _FORMS}
