"""What a study crosses, and the settings that it shares with the single tools."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sdm_engine.algorithms.common.algorithm import Algorithm
from sdm_engine.base.options import Options, Setting, Value, option
from sdm_engine.evaluation.thresholds import Thresholding
from sdm_engine.fitting.options import Fitting
from sdm_engine.maps.pooling import Pooling
from sdm_engine.maps.reach import Reach
from sdm_engine.prepare.folds.designs import FoldOptions
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.ranges import RangeOptions
from sdm_engine.prepare.resurvey import SitePairing
from sdm_engine.prepare.training import Sampling
from sdm_engine.prepare.values.dating import Dating
from sdm_engine.projection.projector import Projection
from sdm_engine.scenarios.labels import Labels
from sdm_engine.scenarios.matching import Matching

# Some of a study's climates, by their numbers. The training climate is 0.
Climates = tuple[int, ...]


@dataclass(frozen=True)
class StudyOptions(Options):
    members: str = option(
        "final",
        "Members of an ensemble",
        "final: each algorithm refitted to all the rows; splits: the fit of every split.",
        choices=("final", "splits"),
    )
    threshold_rows: str = option(
        "held_out",
        "Scores that choose thresholds",
        "held_out: those of the splits' test rows; training: those of the rows that were fitted.",
        choices=("held_out", "training"),
    )
    holdout_field: str = option(
        "", "Column for the extrapolation test", "Its values in `holdout` are never fitted to."
    )
    centroid: str = option(
        "suitability",
        "Weights of a range's centre",
        "For north_km and east_km. area: every suitable km² alike; suitability: by the score too.",
        choices=("area", "suitability"),
    )
    pool_periods: bool = option(
        True, "Pool each period", "Also gives the consensus over each pathway's climate models."
    )
    pool_pathways: bool = option(
        False,
        "Pool pathways too",
        "Measures one consensus map of all a period's scenarios, as the papers do. Otherwise each "
        "pathway's change is the median over its climate models.",
    )
    maps: str = option(
        "periods",
        "Maps to write",
        "periods: the baseline and each pooled period; all: every scenario too.",
        choices=("none", "periods", "all"),
    )
    richness: bool = option(
        False,
        "Map richness",
        "Also writes each species' maps of change, and the number of species in each cell.",
    )

    @property
    def judges_on_training(self) -> bool:
        """Whether each algorithm is tested at the best thresholds of its own training rows."""
        return self.members == "splits" or self.threshold_rows == "training"


KINDS = (
    StudyOptions,
    Fields,
    Sampling,
    RangeOptions,
    FoldOptions,
    Fitting,
    Pooling,
    Thresholding,
    Matching,
    Reach,
    Dating,
    SitePairing,
)

_DECIDED_ELSEWHERE = "species method rule collinearity vif_limit correlation_limit threads"

SETTINGS: dict[str, Setting] = {
    name: setting
    for kind in KINDS
    for name, setting in kind.settings().items()
    if name not in _DECIDED_ELSEWHERE.split()
} | {"clamp": Projection.settings()["clamp"]}


@dataclass(frozen=True)
class StudyInputs:
    """A study's files, and the `variables` that any predictor set uses: bands or columns."""

    variables: tuple[str, ...]
    predictors: tuple[Path, ...] = ()
    scenarios: tuple[Path, ...] = ()
    elevation: Path | None = None
    background: Path | None = None
    target_group: Path | None = None
    study_area: Path | None = None
    bias: Path | None = None
    resurvey: Path | None = None
    resurvey_predictors: tuple[Path, ...] = ()
    dating: Dating = field(default_factory=Dating)
    name_pairs: str = ""


@dataclass(frozen=True)
class Decisions:
    """The levels that a study crosses. Without `algorithms`, each species takes the default.

    `collinearity` gives each level's settings, and `resolutions` are multiples of a cell.
    """

    resolutions: tuple[int, ...]
    predictors: Mapping[str, tuple[str, ...]]
    collinearity: Mapping[str, Mapping[str, Value]]
    algorithms: tuple[Algorithm, ...] | None
    consensus: tuple[str, ...]
    thresholds: tuple[str, ...]


@dataclass(frozen=True)
class Comparison:
    """Some futures that are pooled, and their baselines, whose maps are averaged."""

    labels: Labels
    before: Climates
    after: Climates


def folding_of(settings: Mapping[str, Value]) -> FoldOptions:
    """The design of the splits. The extrapolation test is apart from them."""
    if settings.get("holdout_field"):
        settings = {**settings, "holdout": ""}
    return FoldOptions.among(settings)
