"""GBIF's address and taxonomy, and the settings of a download."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from sdm_engine.base.options import Options, option, seed_option
from sdm_engine.prepare.records.cleaning import USUAL_UNCERTAINTY_M
from sdm_engine.sources.web import Reply, Web

Content = TypeVar("Content")

USUAL_ADDRESS = "https://api.gbif.org"
# Where GBIF's paging stops, and the most records that one request for a DOI may list.
MOST_RECORDS = 100_000

_CHECKLISTS = {
    "Catalogue of Life": "7ddf754f-d193-4cc9-b351-99906754a03b",
    "GBIF Backbone": "d7dddbf4-2cf0-4f39-9b2a-bb099caae36c",
}


@dataclass(frozen=True)
class RecordDownload(Options):
    earliest_year: int = option(
        0,
        "Earliest year",
        "Such as the start of the climate's period. Undated records are then left out too.",
        low=0,
        high=9999,
    )
    most_records: int = option(
        10_000,
        "Most records",
        "If GBIF has more, a sample is spread evenly over space.",
        low=100,
        high=MOST_RECORDS,
    )
    max_uncertainty_m: float = option(
        USUAL_UNCERTAINTY_M,
        "Largest uncertainty of a place (m)",
        "Records that state none are kept. 0 keeps all.",
        low=0,
        advanced=True,
    )
    group_taxon: str = option(
        "",
        "Taxon of the target group",
        "Such as Odonata. By default, the species' family, order or class: the first with enough "
        "records in the region.",
        advanced=True,
    )
    most_group_records: int = option(
        10_000,
        "Most records of the target group",
        "If the region has more, a sample is taken that shows where people looked.",
        low=100,
        high=MOST_RECORDS,
        advanced=True,
    )
    taxonomy: str = option(
        "Catalogue of Life",
        "Taxonomy",
        "gbif.org shows the Catalogue of Life. The Backbone is no longer updated.",
        choices=_CHECKLISTS,
        advanced=True,
    )
    shuffle: bool = option(
        True,
        "Sample in random order",
        "GBIF calls this experimental. Without it, each part of the map gives its first records.",
        advanced=True,
    )
    seed: int = seed_option()


@dataclass(frozen=True, eq=False)
class Gbif:
    web: Web
    address: str
    options: RecordDownload

    @property
    def checklist(self) -> str:
        return _CHECKLISTS[self.options.taxonomy]

    def ask(self, path: str, params: Mapping[str, Any], read: Callable[[Any], Content]) -> Content:
        """Read an answer in JSON. Every question names the taxonomy, since keys differ in each."""

        def read_json(reply: Reply) -> Content:
            try:
                return read(reply.json())
            except AttributeError as error:  # a list or text, in place of an object
                raise TypeError from error

        params = {**params, "checklistKey": self.checklist}
        return self.web.get(self.address + path, read_json, params)
