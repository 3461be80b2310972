"""A species' records, and those of its target group."""

from sdm_engine.base.errors import InputError
from sdm_engine.base.progress import Progress
from sdm_engine.sources.gbif.boxes import WORLD, Box
from sdm_engine.sources.gbif.matching import Match, Taxon, match_group
from sdm_engine.sources.gbif.records import Fetched
from sdm_engine.sources.gbif.region import Region, boxes_of
from sdm_engine.sources.gbif.sampling import fetch_rows
from sdm_engine.sources.gbif.search import Search
from sdm_engine.sources.gbif.service import Gbif

# A genus is too narrow: its species often share a habitat, which would then pass for effort.
_GROUP_RANKS = ("FAMILY", "ORDER", "CLASS")
# Of other species' records: as a count, and for each record of the species.
_ENOUGH, _ENOUGH_FOR_EACH = 2000, 5
_LEAST, _LEAST_FOR_EACH = 100, 0.5


def fetch_species(search: Search, area: Region | None, progress: Progress) -> tuple[Fetched, bool]:
    """The cleaned records, and whether they are a sample."""
    options, name = search.gbif.options, search.taxon.name
    counts = {WORLD: search.count()}
    if area is not None and counts[WORLD]:
        counts = _counts(search, boxes_of(area))
    if not (total := sum(counts.values())):
        where = " in the study area" if area else ""
        when = f" from {options.earliest_year} on" if options.earliest_year else ""
        raise InputError(
            f"GBIF has no record of {name} with coordinates{where}{when}; widen the search, try "
            "the other taxonomy, or give records of your own."
        )
    progress.log(f"GBIF has {total:,} records with coordinates{' around the area' * bool(area)}.")
    if is_sample := total > options.most_records:
        progress.warn(
            f"GBIF has {total:,} records of {name}, so {options.most_records:,} are sampled evenly "
            "over space. The setting 'Most records' sets that limit."
        )
    rows = fetch_rows(search, counts, options.most_records, True, progress)
    rows = [row | {"species": name} for row in rows]
    records = Fetched.cleaned(name, rows, options.max_uncertainty_m)
    if area is not None:
        records = records.rejecting(~area.holds(records.points), "outside the study area")
    records.report(progress)
    if not records.keep.any():
        raise InputError(
            f"None of the {len(rows):,} records of {name} is usable "
            f"({'; '.join(dict.fromkeys(records.reasons))}); allow a larger uncertainty or area, "
            "or give records of your own."
        )
    return records, is_sample


def group_candidates(gbif: Gbif, match: Match) -> dict[Taxon, bool]:
    """The possible target groups, narrowest first, and whether each includes the species."""
    if gbif.options.group_taxon:
        taxon = match_group(gbif, gbif.options.group_taxon)
        return {taxon: taxon.key in {parent.key for parent in match.parents.values()}}
    return {match.parents[rank]: True for rank in _GROUP_RANKS if rank in match.parents}


def fetch_group(
    species: Search, taxa: dict[Taxon, bool], region: Region, evenly: bool, progress: Progress
) -> Fetched | None:
    """The first of some `taxa` with enough records in the region, or None if all have too few.

    Where the species was sampled `evenly`, so is the group: both must have the same bias.
    """
    options, boxes = species.gbif.options, boxes_of(region)
    own, others = sum(_counts(species, boxes).values()), 0
    for taxon, has_species in taxa.items():
        search = Search(species.gbif, taxon)
        counts = _counts(search, boxes)
        others = sum(counts.values()) - own * has_species
        if others >= max(_ENOUGH, _ENOUGH_FOR_EACH * own):
            break
    if others >= max(_LEAST, _LEAST_FOR_EACH * own):
        total, most = sum(counts.values()), options.most_group_records
        progress.log(f"The target group is {taxon}, with {total:,} records around the region.")
        if total > most:
            how = "evenly over space, like the species" if evenly else "at one rate everywhere"
            progress.log(f"{most:,} of them are sampled {how}.")
        rows = fetch_rows(search, counts, most, evenly, progress)
        group = Fetched.cleaned("Target group", rows, options.max_uncertainty_m)
        group = group.rejecting(~region.holds(group.points), "outside the region")
        group.report(progress)
        if group.keep.any():
            return group
    progress.warn(
        "Related species have too few usable records in the region to show where people looked, "
        "so there is no target group. To get one, name a wider taxon for it."
    )
    return None


def _counts(search: Search, boxes: list[Box]) -> dict[Box, int]:
    return {box: search.count(box) for box in boxes}
