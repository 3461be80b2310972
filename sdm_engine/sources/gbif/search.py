"""Counting a taxon's records in a box, and paging through them."""

from dataclasses import dataclass
from typing import Any

from sdm_engine.base.progress import Progress
from sdm_engine.sources.gbif.boxes import WORLD, Box
from sdm_engine.sources.gbif.matching import Taxon
from sdm_engine.sources.gbif.service import Gbif

Row = dict[str, str]

# As GBIF's own downloads name them.
COLUMNS = (
    "gbifID",
    "species",
    "decimalLongitude",
    "decimalLatitude",
    "coordinateUncertaintyInMeters",
    "distanceFromCentroidInMeters",
    "year",
    "eventDate",
    "countryCode",
    "stateProvince",
    "locality",
    "scientificName",
    "basisOfRecord",
    "establishmentMeans",
    "degreeOfEstablishment",
    "issue",
    "datasetKey",
    "license",
)
_PATH = "/v1/occurrence/search"
_PAGE_ROWS = 300


@dataclass(frozen=True, eq=False)
class Search:
    """The presences of a taxon that have coordinates.

    Those that GBIF flags are fetched too, so that the cleaning can count them.
    """

    gbif: Gbif
    taxon: Taxon

    def count(self, box: Box = WORLD) -> int:
        params = self._filters(box) | {"limit": 0}
        return self.gbif.ask(_PATH, params, lambda answer: int(answer["count"]))

    def rows(self, box: Box, wanted: int, shuffled: bool, progress: Progress) -> list[Row]:
        """The first records in a box, in GBIF's order or a random one."""
        params = self._filters(box)
        if shuffled:
            # GBIF sorts by a weak hash of the id and this text, which a long text mixes better.
            params["shuffle"] = f"{self.gbif.options.seed}-sdm-engine"
        rows: list[Row] = []
        ended = False
        while len(rows) < wanted and not ended:
            page = {"offset": len(rows), "limit": min(_PAGE_ROWS, wanted - len(rows))}
            more, ended = self.gbif.ask(_PATH, params | page, self._read_page)
            rows += more
            progress.update(min(len(rows) / wanted, 1))
        return rows

    def _filters(self, box: Box) -> dict[str, Any]:
        filters = {
            "taxonKey": self.taxon.key,
            "hasCoordinate": "true",
            "occurrenceStatus": "PRESENT",
        }
        if self.gbif.options.earliest_year:
            filters["year"] = f"{self.gbif.options.earliest_year},*"
        if box != WORLD:
            filters["decimalLongitude"] = f"{box.west:.7f},{box.east:.7f}"
            filters["decimalLatitude"] = f"{box.south:.7f},{box.north:.7f}"
        return filters

    def _read_page(self, answer: Any) -> tuple[list[Row], bool]:
        rows, ended = list(map(self._row, answer["results"])), bool(answer["endOfRecords"])
        if not rows and not ended:
            raise ValueError("an empty page before the end")
        return rows, ended

    def _row(self, record: Any) -> Row:
        # The record's own `species` follows the Backbone, whichever taxonomy was asked for.
        filed = record.get("classifications", {}).get(self.gbif.checklist, {})
        species = [t["name"] for t in filed.get("classification", []) if t["rank"] == "SPECIES"]
        names = *species, record.get("species"), record.get("scientificName"), self.taxon.name
        values = record | {
            "gbifID": int(record["key"]),
            "datasetKey": record["datasetKey"],
            "species": next(filter(None, names)),
            "issue": ";".join(record.get("issues", [])),
        }
        return {name: "" if values.get(name) is None else str(values[name]) for name in COLUMNS}
