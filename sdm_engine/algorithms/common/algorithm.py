"""The base class of algorithms, and the result of a fit."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from sdm_engine.algorithms.common.likelihood import FitLikelihood
from sdm_engine.base.arrays import Flags
from sdm_engine.base.options import Options, Value
from sdm_engine.data.sample import PRESENCE, Sample
from sdm_engine.predictors.predictor import Predictor

ENVELOPE = "Envelope and distance"
REGRESSION = "Regression"
MACHINE_LEARNING = "Machine learning"
# The title of the finding that marks a member as tuned.
TUNING_TITLE, TERMS_TITLE, ERRORS_TITLE = "Tuning", "Spatial terms", "Spatial errors"


@dataclass(frozen=True)
class Finding:
    """A small table that describes a fit, for the report."""

    title: str
    header: tuple[str, ...]
    rows: tuple[tuple[str | float, ...], ...]


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted predictor, with `notes` of trouble for the user. `scale` names its score."""

    predictor: Predictor
    notes: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    scale: str = ""
    # Of a regression, without its intercept; under a penalty, the effective number.
    degrees_of_freedom: float = 0.0
    # Worked out on demand, because only tuning needs it.
    likelihood: Callable[[], FitLikelihood] | None = None


@dataclass(frozen=True)
class Algorithm(Options, ABC):
    """A method's settings, and its capabilities as data. The docstring is its help in QGIS."""

    name: ClassVar[str]
    title: ClassVar[str]
    family: ClassVar[str]
    # What a methods paragraph cites for it.
    paper: ClassVar[str] = ""
    # Imported before the threads start, because concurrent first imports can deadlock.
    libraries: ClassVar[tuple[str, ...]] = ()
    response_types: ClassVar[tuple[str, ...]] = (PRESENCE,)
    accepts_categorical: ClassVar[bool] = True
    # Whether values beyond the training range are held at its edge.
    clamped: ClassVar[bool] = True
    # Whether the score is already the expected response under the sample's fit weights.
    calibrated: ClassVar[bool] = True
    # Whether training presences get a perfect score, so that calibration must hold them out.
    memorises: ClassVar[bool] = False
    # Whether rows of both classes may score too well in training, so that all must be held out.
    overfits: ClassVar[bool] = False
    # Whether its fits have a `likelihood`, and so an AICc.
    has_likelihood: ClassVar[bool] = False
    # Whether its fits are plain arrays, which a model file can hold.
    storable: ClassVar[bool] = True
    # Whether it can tell single sites apart by their values, as trees do.
    remembers_sites: ClassVar[bool] = False
    # Whether it learns from the other species of a target group.
    joint: ClassVar[bool] = False
    # The fewest presences (or absences, if they are rarer) that support a model.
    least_records: ClassVar[int] = 2

    def setting_values(self) -> dict[str, Value]:
        return {name: getattr(self, name) for name in self.settings()}

    def for_testing(self) -> Self:
        """A quicker version of the method, if it has one, for fits that are only scored."""
        return self

    def limited_to(self, variables: list[str], kept: Flags) -> Self:
        """The method without what its settings say of the variables that are not `kept`."""
        return self

    @abstractmethod
    def fit(self, sample: Sample, rng: np.random.Generator) -> Fit:
        """Fit to a sample with both classes and no constant variable, or raise a `FitError`."""


class EnvelopeAlgorithm(Algorithm):
    """A method that describes where the presences lie along continuous variables."""

    family = ENVELOPE
    accepts_categorical = False
    clamped = False
    calibrated = False
