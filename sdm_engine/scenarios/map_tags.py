"""The species and the climate that a map is of, which pass from a tool's inputs to its outputs."""

from collections.abc import Sequence
from dataclasses import astuple, replace
from pathlib import PurePath

from sdm_engine.base.errors import InputError, listing
from sdm_engine.raster import tags
from sdm_engine.raster.band import Band
from sdm_engine.scenarios.labels import Labels, labels_above, labels_of, read_path


def subject_tags(bands: Sequence[Band]) -> dict[str, str]:
    """The species and climate that the bands share. Static layers, with no period, are ignored."""
    climates = [astuple(climate_of(band)) for band in bands]
    shared = [_common(texts) for texts in zip(*climates, strict=True)]
    return {
        tags.SPECIES: _common([band.tags.get(tags.SPECIES, "") for band in bands]),
        tags.CLIMATE: "|".join(shared) if any(shared) else "",
    }


def climate_of(band: Band) -> Labels:
    """A map's GCM, emissions and period, from its tags or else from its file's name and folders."""
    stated = Labels.in_tags(band.tags)
    if stated != Labels():
        return stated
    if tags.CLIMATE in band.tags:
        return Labels(*band.tags[tags.CLIMATE].rsplit("|", 2))
    named = labels_of(PurePath(band.file_name))
    if tags.KIND not in band.tags or band.tags[tags.KIND] == tags.VARIABLES:
        above = labels_above(PurePath(band.layer.path).parent)
        if not named.period and not read_path([PurePath(band.file_name).stem]).is_present:
            named = replace(named, period=above.period)
        if named.period == above.period or named.is_another_time:
            named = replace(named, emissions=named.emissions or above.emissions)
    # Without a pathway beside it, the rest of a name is unlikely to be a GCM's.
    return named if named.emissions else Labels(period=named.period)


def _common(texts: Sequence[str]) -> str:
    """The only text, if at least half have it."""
    stated = [text for text in texts if text]
    return stated[0] if len(set(stated)) == 1 and 2 * len(stated) >= len(texts) else ""


def check_one_period(bands: Sequence[Band], remedy: str = "pool each on its own") -> None:
    """Refuse maps of several periods. One of unknown period does not go with a future's."""
    climates = [climate_of(band) for band in bands]
    periods = {labels.period for labels in climates}
    if not any(labels.is_another_time for labels in climates):
        periods.discard("")
    if len(periods) > 1:
        shown = sorted(period or "unknown" for period in periods)
        raise InputError(f"The maps are of several periods ({listing(shown)}); {remedy}.")


def check_one_pathway(bands: Sequence[Band], remedy: str) -> None:
    pathways = {climate_of(band).emissions for band in bands} - {""}
    if len(pathways) > 1:
        shown = listing(sorted(pathways))
        raise InputError(f"The maps are of several emissions pathways ({shown}); {remedy}.")
