"""How a study names a species' models and maps, for the run that writes them and for the report."""

from collections.abc import Iterable
from dataclasses import astuple

from sdm_engine.base.output_record import folder_name
from sdm_engine.base.outputs import safe_names
from sdm_engine.projection.contents import climate_tags
from sdm_engine.scenarios.labels import Labels

# As a GCM or a pathway, all those of a period together.
ALL = "all"
BASELINE = Labels(period="baseline")
OVERLAY = "overlay"
ENSEMBLE_COLUMNS = "resolution", "predictors", "collinearity"


def species_file(species: str, name: str) -> str:
    """The path of one of a species' files, from the study's folder."""
    return f"species/{folder_name(species)}/{name}"


def ensemble_names(levels: Iterable[Iterable[object]]) -> list[str]:
    """Name each ensemble by its values of the `ENSEMBLE_COLUMNS`."""
    return safe_names("x" + "_".join(map(str, level)) for level in levels)


def map_tags(labels: Labels) -> dict[str, str]:
    """The tags that say which climate a map is of, without what it pools."""
    return {key: text for key, text in climate_tags(labels).items() if text != ALL}


def map_names(climates: Iterable[Labels]) -> list[str]:
    """Name each climate, or pooled pathway and period."""
    pooled = (Labels(*("" if text == ALL else text for text in astuple(c))) for c in climates)
    return safe_names(labels.name for labels in pooled)
