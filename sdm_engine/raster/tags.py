"""The metadata tags of our rasters, so that later tools and styles need no model file."""

import math
from collections.abc import Mapping

KIND = "SDM_KIND"
SPECIES = "SDM_SPECIES"
SCALE = "SDM_SCALE"
THRESHOLD = "SDM_THRESHOLD"
TSS = "SDM_TSS"
AUC = "SDM_AUC"
KAPPA = "SDM_KAPPA"
ALGORITHM = "SDM_ALGORITHM"
REPLICATE = "SDM_REPLICATE"
GCM = "SDM_GCM"
EMISSIONS = "SDM_EMISSIONS"
PERIOD = "SDM_PERIOD"
# Where the species was recorded, and how far the range can have spread by a future map's period.
SITES = "SDM_SITES"
REACH_KM = "SDM_REACH_KM"
# "GCM|emissions|period" as guessed from the inputs. It labels a map; no calculation relies on it.
CLIMATE = "SDM_CLIMATE"
# How to cite the data behind a layer, with their licence.
CITATION = "SDM_CITATION"
SOFTWARE = "SDM_SOFTWARE"
CLASSES = "SDM_CLASSES"
# The names of the bands that hold classes, separated by commas.
CATEGORICAL = "SDM_CATEGORICAL"

# The kind of a file of predictors.
VARIABLES = "variables"
# The kind of a file with a band for each year.
DISPERSAL = "dispersal"
# Other kinds that have colours of their own.
UNCERTAINTY, NOVELTY, SHARES, BIAS = "uncertainty", "novelty", "variance", "bias"
CHANCE, GAPS, RISE = "chance of changing class", "environmental distance", "rise"


def number(tags: Mapping[str, str], key: str) -> float | None:
    """A tag's finite value, if it has one."""
    try:
        value = float(tags.get(key, ""))
    except ValueError:
        return None
    return value if math.isfinite(value) else None
