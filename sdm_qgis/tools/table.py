"""Every tool but those that fit one algorithm, which come from the engine's own table."""

from .align_layers import AlignLayers
from .analyse_study import AnalyseStudy
from .autocorrelation import Autocorrelation
from .background import Background, BiasSurface, StudyArea
from .climate_variables import ClimateVariables
from .collinearity import Collinearity
from .confidence import Confidence, ConfidenceAtPoints, Sensitivity
from .consensus import Consensus
from .create_example import CreateExample
from .diagnostic import Diagnostic
from .download_climate import DownloadClimate
from .download_occurrences import DownloadOccurrences
from .downscale import Downscale
from .equation import Equation
from .evaluate import Evaluate
from .evaluate_change import EvaluateChange
from .evaluate_map import EvaluateMap
from .explain import Contributions, Explain, LimitingFactor
from .extract_values import ExtractValues
from .fit import FitEnsemble
from .folds import Folds
from .given import Climex, Florida, ImportMaxent, MatchClimates, Stash
from .inference import FitCandidates, LearningCurve, NullModels
from .install import InstallDependencies
from .map_analyses import (
    Agreement,
    CombineModels,
    CompareMaps,
    Dispersal,
    HabitatFilter,
    Novelty,
    Richness,
    Uncertainty,
)
from .niche_overlap import NicheOverlap
from .occupancy import Occupancy
from .occurrences import CleanOccurrences, ImportOccurrences, ThinOccurrences
from .partition import Partition, PathAnalysis
from .predict import Predict
from .project import Project
from .project_scenarios import ProjectScenarios
from .range_change import RangeChange
from .study import CreateStudy, RunStudy
from .summarise_years import SummariseYears
from .survey import SampleSize, SurveyDesign, SurveyGaps
from .threshold import Threshold

TOOLS = (
    InstallDependencies,
    Diagnostic,
    CreateExample,
    DownloadOccurrences,
    ImportOccurrences,
    CleanOccurrences,
    ThinOccurrences,
    StudyArea,
    Background,
    BiasSurface,
    SurveyDesign,
    SurveyGaps,
    SampleSize,
    DownloadClimate,
    ExtractValues,
    ClimateVariables,
    SummariseYears,
    AlignLayers,
    Downscale,
    Collinearity,
    FitEnsemble,
    ImportMaxent,
    Climex,
    MatchClimates,
    Stash,
    Florida,
    Equation,
    Occupancy,
    FitCandidates,
    LearningCurve,
    NullModels,
    Evaluate,
    EvaluateMap,
    EvaluateChange,
    Folds,
    Threshold,
    Autocorrelation,
    Explain,
    LimitingFactor,
    Contributions,
    Partition,
    PathAnalysis,
    NicheOverlap,
    Confidence,
    ConfidenceAtPoints,
    Sensitivity,
    Project,
    Predict,
    ProjectScenarios,
    Consensus,
    RangeChange,
    CombineModels,
    Uncertainty,
    Agreement,
    Novelty,
    Dispersal,
    HabitatFilter,
    CompareMaps,
    Richness,
    CreateStudy,
    RunStudy,
    AnalyseStudy,
)
