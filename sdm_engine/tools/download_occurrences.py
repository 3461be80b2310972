"""From a species' name to its cleaned records and its target group."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from sdm_engine.base.errors import DownloadError, known
from sdm_engine.base.options import Value
from sdm_engine.base.outputs import Outputs, PathLike
from sdm_engine.base.progress import DEFAULT_PROGRESS, Progress
from sdm_engine.base.reprs import short_repr
from sdm_engine.calling.takes import takes
from sdm_engine.data.delimited import write_table
from sdm_engine.data.geodesy import Points
from sdm_engine.data.point_table import staged_csv
from sdm_engine.data.tables import Table
from sdm_engine.prepare.region.study_area import AreaLike, as_study_area
from sdm_engine.sources.gbif.doi import Account, check_account, download_with_doi
from sdm_engine.sources.gbif.fetching import fetch_group, fetch_species, group_candidates
from sdm_engine.sources.gbif.matching import match_species
from sdm_engine.sources.gbif.records import Fetched, data_sets
from sdm_engine.sources.gbif.region import Polygons, Surroundings
from sdm_engine.sources.gbif.search import Search
from sdm_engine.sources.gbif.service import USUAL_ADDRESS, Gbif, RecordDownload
from sdm_engine.sources.web import Network, Web

_OTHERWISE = "or download the records at gbif.org, and give that file to 'Import occurrences'"
_NO_DOI = "GBIF.org occurrence search, with no DOI; each record names its data set and licence."


@dataclass(frozen=True, eq=False)
class DownloadedRecords:
    """`match` says what the typed name matched. `group` has no rows if there is no target group."""

    name: str
    match: str
    citation: str
    table: Table
    group: Table
    rejected: Table
    datasets: dict[str, np.ndarray]

    __repr__ = short_repr

    @property
    def records(self) -> int:
        return len(self.table)

    @property
    def points(self) -> Points:
        return known(self.table.geometry)


@takes(RecordDownload, Network)
def download_occurrences(
    species: str,
    output: PathLike | None = None,
    *,
    target_group: PathLike | None = None,
    study_area: AreaLike = None,
    account: Account | None = None,
    datasets: PathLike | None = None,
    rejected: PathLike | None = None,
    proxies: Mapping[str, str] | None = None,
    progress: Progress = DEFAULT_PROGRESS,
    **settings: Value,
) -> DownloadedRecords:
    """Fetch and clean a species' records from GBIF. With an `account`, they get a DOI.

    Related species' records are fetched only for a `target_group`. If there are too few, that file
    has only its header.
    """
    network = Network.among(settings)
    web = Web(network, progress, _OTHERWISE, proxies or {})
    gbif = Gbif(web, network.address("GBIF", USUAL_ADDRESS), RecordDownload.among(settings))
    if account is not None:
        check_account(gbif, account, bool(target_group))
    area = None if study_area is None else Polygons.of(as_study_area(study_area))
    with Outputs([area.area.path] if area else []) as outputs:
        paths = [staged_csv(outputs, path) for path in (output, target_group, rejected, datasets)]
        network.empty_cache_if_asked()
        result = _download(gbif, species, area, bool(target_group), account)
        contents = [table.as_columns({}) for table in (result.table, result.group, result.rejected)]
        for path, columns in zip(paths, [*contents, result.datasets], strict=True):
            if path:
                write_table(path, columns)
        progress.update(1)
    return result


def _download(
    gbif: Gbif, typed: str, area: Polygons | None, with_group: bool, account: Account | None
) -> DownloadedRecords:
    progress = gbif.web.progress
    taxon, match = match_species(gbif, typed)
    (progress.log if match.is_as_typed else progress.warn)(match.sentence)
    taxa = group_candidates(gbif, match) if with_group else {}
    search, share = Search(gbif, taxon), 0.45 if with_group else 0.9
    records, is_sample = fetch_species(search, area, progress.part(0, share))
    group = None
    if with_group:
        region = area or Surroundings.of(records.points.take(records.keep))
        group = fetch_group(search, taxa, region, is_sample, progress.part(share, 0.9))
    citation = _NO_DOI
    if account is not None:
        citation, records, group = _with_doi(gbif, account, records, group)
    progress.log(f"Cite: {citation}")
    table = records.cited(citation)
    kept, rest = table.take(records.keep), table.take(~records.keep)
    group_table = (
        kept.take(np.arange(0)) if group is None else group.cited(citation).take(group.keep)
    )
    return DownloadedRecords(
        name=taxon.name,
        match=match.sentence,
        citation=citation,
        table=kept,
        group=group_table,
        rejected=replace(rest, frame=rest.frame.assign(reason=records.reasons[~records.keep])),
        datasets=data_sets([kept, group_table]),
    )


def _with_doi(
    gbif: Gbif, account: Account, records: Fetched, group: Fetched | None
) -> tuple[str, Fetched, Fetched | None]:
    """The citation of one download for both tables, and the records that it holds."""
    ids = {*records.ids, *(group.ids if group else [])}
    download = download_with_doi(gbif, ids, account)
    if gone := len(ids - download.ids):
        gbif.web.progress.warn(f"Records that GBIF has since withdrawn are left out: {gone:,}.")
    records = records.among(download.ids)
    if not records.keep.any():
        raise DownloadError(
            f"GBIF's download {download.doi} holds none of the records; empty the cache and run "
            "it again."
        )
    citation = f"GBIF.org ({download.date}) GBIF Occurrence Download https://doi.org/{download.doi}"
    return citation, records, group and group.among(download.ids)
