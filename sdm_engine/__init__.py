"""Species distribution models, from records and climate layers to forecasts.

The names below are the public API. Importing it loads only numpy; each heavier library is imported
by the function that needs it.
"""

from sdm_engine.algorithms.common.algorithm import Algorithm
from sdm_engine.algorithms.table import ALGORITHMS, algorithm
from sdm_engine.base.errors import (
    Cancelled,
    DownloadError,
    FitError,
    InputError,
    OutputError,
    SdmError,
)
from sdm_engine.base.options import options_of
from sdm_engine.base.progress import Progress
from sdm_engine.climate.labels import label_of, with_name
from sdm_engine.models.assessment import score_table, skill_word
from sdm_engine.models.model import Model
from sdm_engine.models.model_file import load_model, save_model
from sdm_engine.prepare.record_map import RecordMap
from sdm_engine.prepare.records.by_hand import BY_HAND
from sdm_engine.prepare.records.fields import Fields
from sdm_engine.prepare.records.locating import locate
from sdm_engine.prepare.records.roles import ColumnRole, column_roles
from sdm_engine.prepare.records.tidy import with_coordinates
from sdm_engine.raster.arrays import read_map
from sdm_engine.raster.band import Layer
from sdm_engine.raster.stack import open_bands
from sdm_engine.report.figures import response_table
from sdm_engine.scenarios.labels import Labels
from sdm_engine.study.analysis import analyse_study
from sdm_engine.study.create import create_study
from sdm_engine.study.run import run_study
from sdm_engine.tools.align_layers import align_layers
from sdm_engine.tools.autocorrelation import autocorrelation
from sdm_engine.tools.background import background
from sdm_engine.tools.bias_surface import bias_surface
from sdm_engine.tools.candidates import candidate_weights
from sdm_engine.tools.climate_variables import climate_variables
from sdm_engine.tools.collinearity import collinearity
from sdm_engine.tools.combine_models import combine_models
from sdm_engine.tools.compare_maps import compare_maps, richness
from sdm_engine.tools.compare_models import (
    ModelComparison,
    compare_models,
    fold_scores,
    tuning_table,
)
from sdm_engine.tools.confidence import confidence, confidence_at
from sdm_engine.tools.consensus import consensus
from sdm_engine.tools.create_example import create_example
from sdm_engine.tools.dispersal import dispersal, filter_by_habitat
from sdm_engine.tools.download_climate import ClimateDownload, download_climate
from sdm_engine.tools.download_occurrences import download_occurrences
from sdm_engine.tools.downscale import downscale
from sdm_engine.tools.drivers import contributions, limiting_factor
from sdm_engine.tools.equation import equation
from sdm_engine.tools.evaluate import evaluate
from sdm_engine.tools.evaluate_change import evaluate_change
from sdm_engine.tools.evaluate_map import evaluate_map
from sdm_engine.tools.explain import explain
from sdm_engine.tools.explore import Explainer, Place, explainer
from sdm_engine.tools.extract_values import extract_values
from sdm_engine.tools.fit import fit
from sdm_engine.tools.folds import folds
from sdm_engine.tools.given import MOST_HOMES, climex, florida, import_maxent, match_climates, stash
from sdm_engine.tools.inspection import InputSummary, inspect_inputs, layers_in, species_in
from sdm_engine.tools.niche_overlap import NicheOverlap, niche_overlap
from sdm_engine.tools.novelty import novelty
from sdm_engine.tools.occupancy import occupancy
from sdm_engine.tools.occurrences import clean_occurrences, import_occurrences, thin_occurrences
from sdm_engine.tools.partition import partition, path_analysis
from sdm_engine.tools.plot import plot, save_figure
from sdm_engine.tools.predict import predict
from sdm_engine.tools.project import project
from sdm_engine.tools.project_scenarios import project_scenarios
from sdm_engine.tools.range_change import range_change
from sdm_engine.tools.retests import learning_curve, null_models
from sdm_engine.tools.scenario_run import Forecast
from sdm_engine.tools.sensitivity import sensitivity
from sdm_engine.tools.study_area import study_area
from sdm_engine.tools.summarise_years import summarise_years
from sdm_engine.tools.survey import sample_size, survey_design, survey_gaps
from sdm_engine.tools.threshold import threshold
from sdm_engine.tools.threshold_curve import ThresholdCurve, threshold_curve
from sdm_engine.tools.uncertainty import agreement, uncertainty
from sdm_engine.version import VERSION

__version__ = VERSION
__all__ = [
    "ALGORITHMS",
    "BY_HAND",
    "MOST_HOMES",
    "Algorithm",
    "Cancelled",
    "ClimateDownload",
    "ColumnRole",
    "DownloadError",
    "Explainer",
    "Fields",
    "FitError",
    "Forecast",
    "InputError",
    "InputSummary",
    "Labels",
    "Layer",
    "Model",
    "ModelComparison",
    "NicheOverlap",
    "OutputError",
    "Place",
    "Progress",
    "RecordMap",
    "SdmError",
    "ThresholdCurve",
    "agreement",
    "algorithm",
    "align_layers",
    "analyse_study",
    "autocorrelation",
    "background",
    "bias_surface",
    "candidate_weights",
    "clean_occurrences",
    "climate_variables",
    "climex",
    "collinearity",
    "column_roles",
    "combine_models",
    "compare_maps",
    "compare_models",
    "confidence",
    "confidence_at",
    "consensus",
    "contributions",
    "create_example",
    "create_study",
    "dispersal",
    "download_climate",
    "download_occurrences",
    "downscale",
    "equation",
    "evaluate",
    "evaluate_change",
    "evaluate_map",
    "explain",
    "explainer",
    "extract_values",
    "filter_by_habitat",
    "fit",
    "florida",
    "fold_scores",
    "folds",
    "import_maxent",
    "import_occurrences",
    "inspect_inputs",
    "label_of",
    "layers_in",
    "learning_curve",
    "limiting_factor",
    "load_model",
    "locate",
    "match_climates",
    "niche_overlap",
    "novelty",
    "null_models",
    "occupancy",
    "open_bands",
    "options_of",
    "partition",
    "path_analysis",
    "plot",
    "predict",
    "project",
    "project_scenarios",
    "range_change",
    "read_map",
    "response_table",
    "richness",
    "run_study",
    "sample_size",
    "save_figure",
    "save_model",
    "score_table",
    "sensitivity",
    "skill_word",
    "species_in",
    "stash",
    "study_area",
    "summarise_years",
    "survey_design",
    "survey_gaps",
    "thin_occurrences",
    "threshold",
    "threshold_curve",
    "tuning_table",
    "uncertainty",
    "with_coordinates",
    "with_name",
]
