"""Every algorithm, by its public id."""

from collections.abc import Iterable, Mapping

from sdm_engine.algorithms.common.algorithm import Algorithm
from sdm_engine.algorithms.envelope.bioclim import Bioclim
from sdm_engine.algorithms.envelope.centre import NicheCentre
from sdm_engine.algorithms.envelope.distance import Distance
from sdm_engine.algorithms.envelope.domain import Domain
from sdm_engine.algorithms.envelope.enfa import Enfa
from sdm_engine.algorithms.envelope.fuzzy import FuzzyEnvelope
from sdm_engine.algorithms.envelope.habitat import Habitat
from sdm_engine.algorithms.envelope.sre import SurfaceRange
from sdm_engine.algorithms.learning.ann import NeuralNetwork
from sdm_engine.algorithms.learning.brt import BoostedTrees
from sdm_engine.algorithms.learning.cart import Cart
from sdm_engine.algorithms.learning.classifier import Classifier
from sdm_engine.algorithms.learning.extratrees import ExtraTrees
from sdm_engine.algorithms.learning.garp import Garp
from sdm_engine.algorithms.learning.gmsmap import GmSmap
from sdm_engine.algorithms.learning.jointforest import JointForest
from sdm_engine.algorithms.learning.jointnet import JointNetwork
from sdm_engine.algorithms.learning.maxent import Maxent
from sdm_engine.algorithms.learning.rf import RandomForest
from sdm_engine.algorithms.learning.svm import SupportVectorMachine
from sdm_engine.algorithms.regression.candidates import Candidates
from sdm_engine.algorithms.regression.gam import Gam
from sdm_engine.algorithms.regression.glm import Glm
from sdm_engine.algorithms.regression.gls import Gls
from sdm_engine.algorithms.regression.lda import Lda
from sdm_engine.algorithms.regression.loess import Loess
from sdm_engine.algorithms.regression.mars import Mars
from sdm_engine.algorithms.regression.mda import Mda
from sdm_engine.algorithms.regression.sar import Sar
from sdm_engine.base.errors import InputError, listing
from sdm_engine.base.options import check_known
from sdm_engine.data.sample import Sample

_ALGORITHMS: tuple[type[Algorithm], ...] = (
    Bioclim,
    SurfaceRange,
    FuzzyEnvelope,
    Habitat,
    Domain,
    Distance,
    NicheCentre,
    Enfa,
    Glm,
    Gam,
    Mars,
    Loess,
    Lda,
    Mda,
    Cart,
    RandomForest,
    ExtraTrees,
    BoostedTrees,
    NeuralNetwork,
    SupportVectorMachine,
    Maxent,
    JointForest,
    JointNetwork,
    Garp,
    GmSmap,
    Gls,
    Sar,
)
ALGORITHMS = {kind.name: kind for kind in _ALGORITHMS}
# Candidate models refuse background, so they have a tool of their own and join no ensemble.
REFITTABLE: dict[str, type[Algorithm]] = {**ALGORITHMS, Candidates.name: Candidates}
# For absences, counts and measurements.
DEFAULT_ENSEMBLE = ("glm", "gam", "rf", "brt", "maxent")

_PRESENCES_FOR_CURVES = 15
# Two forests in one ensemble need half the trees each.
_TREES = 250


def default_ensemble(sample: Sample) -> list[Algorithm]:
    """Choose the members that did best for such data, on independent surveys and other climates."""
    if not sample.background:
        return [algorithm(name) for name in DEFAULT_ENSEMBLE]
    forests = RandomForest(trees=_TREES), ExtraTrees(trees=_TREES)
    members: list[Algorithm] = [NicheCentre(), Maxent(), *forests]
    if sample.n_presences >= _PRESENCES_FOR_CURVES:
        members.append(Gam())
    if sample.community is not None:
        members += [JointForest(), JointNetwork()]
    return members


def algorithm(name: str, **settings: bool | float | str) -> Algorithm:
    """An algorithm by its id, with any settings: `algorithm("rf", trees=1000)`."""
    if name not in REFITTABLE:
        raise InputError(f"There is no algorithm '{name}'; choose among {listing(ALGORITHMS, 40)}.")
    check_known(settings, [REFITTABLE[name]])
    return REFITTABLE[name](**settings)


def algorithms_of(given: object) -> list[Algorithm]:
    """Algorithms from one or several ids, algorithms and scikit-learn classifiers."""

    def one(item: object) -> Algorithm:
        if isinstance(item, str):
            return algorithm(item)
        return item if isinstance(item, Algorithm) else Classifier.of(item)

    # Pipelines and forests can be iterated over, too.
    single = isinstance(given, str | Mapping) or hasattr(given, "fit")
    return list(map(one, given)) if isinstance(given, Iterable) and not single else [one(given)]
