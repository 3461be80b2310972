"""A stand-in for GBIF, which answers in the shape of its real replies.

with serving_gbif({"Lynx pardinus": (lon, lat), "Felis silvestris": (lon2, lat2)}) as server:
    sdm.download_occurrences("Lynx pardinus", path, server=server.address)
"""

import base64
import difflib
import io
import json
import zipfile
import zlib
from contextlib import contextmanager

import numpy as np
import pandas as pd
from local_server import serving

ACCOUNT = "ecologist", "pässword-€-7Qx"
DOI = "10.15468/dl.stand1n"
LIFE, BACKBONE = "7ddf754f-d193-4cc9-b351-99906754a03b", "d7dddbf4-2cf0-4f39-9b2a-bb099caae36c"
LICENCES = [
    "http://creativecommons.org/publicdomain/zero/1.0/legalcode",
    "http://creativecommons.org/licenses/by/4.0/legalcode",
    "http://creativecommons.org/licenses/by-nc/4.0/legalcode",
]
RANKS = "KINGDOM", "CLASS", "ORDER", "FAMILY", "GENUS", "SPECIES"
_ABOVE = {
    "KINGDOM": "Animalia",
    "CLASS": "Virtualia",
    "ORDER": "Virtuales",
    "FAMILY": "Virtualidae",
}
_DOWNLOAD = "/v1/occurrence/download/"
_RANGES = "decimalLongitude", "decimalLatitude", "year"


@contextmanager
def serving_gbif(species, synonyms=None):
    """Serve each species' records: (longitudes, latitudes), and perhaps a dict of more fields.

    A field is one value or one for each record, under GBIF's name. All species share a family,
    unless the fields FAMILY, ORDER or CLASS say otherwise. `synonyms` maps names to accepted ones.
    The server is that of `local_server`, and its `gbif` is the `StandIn`.
    """
    gbif = StandIn(species, synonyms or {})
    with serving(gbif.answer) as server:
        server.gbif = gbif
        yield server


def _key(name, checklist):
    number = zlib.crc32(name.encode())
    return f"{number:X}Z" if checklist == LIFE else str(number)


def _json(content):
    return 200, json.dumps(content).encode(), {"Content-Type": "application/json"}


def _frame(name, lon, lat, fields=None):
    places = {"decimalLongitude": np.round(lon, 6), "decimalLatitude": np.round(lat, 6)}
    usual = {"basisOfRecord": "HUMAN_OBSERVATION", "occurrenceStatus": "PRESENT", "year": 2015}
    taxa = _ABOVE | {"GENUS": name.split()[0], "SPECIES": name}
    return pd.DataFrame(places | usual | taxa | (fields or {}))


class StandIn:
    """A download passes through the `statuses`, and lacks the ids that are `withdrawn`."""

    def __init__(self, species, synonyms):
        frames = [_frame(name, *given) for name, given in species.items()]
        self.lineages = {}
        for name, given in species.items():
            fields = given[2] if len(given) > 2 else {}
            taxa = _ABOVE | {"GENUS": name.split()[0], "SPECIES": name} | fields
            lineage = [(taxa[rank], rank) for rank in RANKS]
            self.lineages |= {taxon: lineage[: i + 1] for i, (taxon, _) in enumerate(lineage)}
        rows = pd.concat(frames, ignore_index=True)
        rows["key"] = 5_000_000_000 + rows.index
        if "datasetKey" not in rows:
            rows["datasetKey"] = None
        usual = pd.Series([f"00000000-0000-4000-8000-00000000000{i}" for i in range(3)])
        rows["datasetKey"] = rows.datasetKey.fillna(usual[rows.index % 3].reset_index(drop=True))
        self.rows, self.synonyms, self._members = rows, synonyms, {}
        self.downloads, self.statuses, self.withdrawn, self.shuffles = (
            {},
            ["SUCCEEDED"],
            set(),
            True,
        )

    def answer(self, request):
        query = {name: values[0] for name, values in request.query.items()}
        checklist = query.get("checklistKey", BACKBONE)
        if request.path == "/v2/species/match":
            return _json(self._match(query["scientificName"], checklist))
        if request.path == "/v1/occurrence/search":
            return self._search(query, checklist)
        if request.method == "POST" and request.path == _DOWNLOAD + "request":
            return self._request(request)
        key = request.path.rpartition("/")[2].removesuffix(".zip")
        if key not in self.downloads:
            return 404, b"Not found"
        if request.path == f"{_DOWNLOAD}request/{key}.zip":
            return 302, b"", {"Location": f"/files/{key}.zip"}
        return (200, self._zip(key)) if request.path.endswith(".zip") else self._status(key)

    def _usage(self, name, checklist):
        rank = self.lineages[name][-1][1] if name in self.lineages else "SPECIES"
        return {
            "key": _key(name, checklist),
            "name": f"{name} L.",
            "canonicalName": name,
            "rank": rank,
        }

    def _classification(self, name, checklist):
        return [{"key": _key(n, checklist), "name": n, "rank": r} for n, r in self.lineages[name]]

    def _match(self, typed, checklist):
        known, genus = [*self.lineages, *self.synonyms], typed.split()[0]
        similar = difflib.get_close_matches(typed, [n for n in known if " " in n], 3, 0.6)
        others = [{"usage": self._usage(name, checklist)} for name in similar]
        if typed in known:
            name, kind = typed, "EXACT"
        elif close := difflib.get_close_matches(typed, known, 1, 0.92):
            name, kind = close[0], "VARIANT"
        elif genus in known:
            name, kind = genus, "HIGHERRANK"
        else:
            return {"diagnostics": {"matchType": "NONE", "alternatives": others}, "synonym": False}
        accepted = self.synonyms.get(name, name)
        answer = {
            "usage": self._usage(name, checklist),
            "classification": self._classification(accepted, checklist),
            "diagnostics": {"matchType": kind, "confidence": 98, "alternatives": others},
            "synonym": name != accepted,
        }
        return answer | (
            {"acceptedUsage": self._usage(accepted, checklist)} if name != accepted else {}
        )

    def _of_taxon(self, key, checklist):
        if (key, checklist) not in self._members:
            chosen = np.zeros(len(self.rows), bool)
            for name, lineage in self.lineages.items():
                if _key(name, checklist) == key:
                    chosen = (self.rows[lineage[-1][1]] == name).to_numpy()
            self._members[key, checklist] = chosen
        return self._members[key, checklist].copy()

    def _search(self, query, checklist):
        offset, limit = int(query.get("offset", 0)), min(int(query.get("limit", 20)), 300)
        if offset + limit > 100_001:
            return 400, b"Max offset of 100001 exceeded"
        chosen = self._of_taxon(query["taxonKey"], checklist)
        for name in set(_RANGES) & set(query):
            low, high = map(float, query[name].replace("*", "inf").split(","))
            if name != "year" and max(-low, high) > (90 if name == "decimalLatitude" else 180):
                return 400, b"not a valid value"
            values = self.rows[name].to_numpy(float)
            chosen &= (values >= low) & (values <= high)
        if query.get("hasCoordinate") == "true":
            chosen &= self.rows.decimalLatitude.notna().to_numpy()
        if "occurrenceStatus" in query:
            if "status" not in self._members:
                self._members["status"] = (self.rows.occurrenceStatus == "PRESENT").to_numpy()
            chosen &= self._members["status"] == (query["occurrenceStatus"] == "PRESENT")
        rows = np.flatnonzero(chosen)
        if "shuffle" in query and self.shuffles:
            rows = np.random.default_rng(zlib.crc32(query["shuffle"].encode())).permutation(rows)
        page = self.rows.iloc[rows[offset : offset + limit]].to_dict("records") if limit else []
        paging = {"offset": offset, "limit": limit, "endOfRecords": offset + limit >= len(rows)}
        return _json(paging | {"count": len(rows), "results": list(map(self._record, page))})

    def _record(self, row):
        name = row["SPECIES"]
        record = {k: v for k, v in row.items() if k not in RANKS and v is not None and v == v}
        return {
            "gbifID": str(row["key"]),
            "species": name,
            "scientificName": f"{name} L.",
            "license": LICENCES[zlib.crc32(row["datasetKey"].encode()) % 3],
            "classifications": {LIFE: {"classification": self._classification(name, LIFE)}},
            **record,
            "issues": record.get("issues", "").split(),
        }

    def _request(self, request):
        login = "Basic " + base64.b64encode(":".join(ACCOUNT).encode()).decode()
        if request.headers.get("Authorization") != login:
            return 401, b"Failed to authenticate user\r\n"
        body = json.loads(request.body)
        predicate = body["predicate"]
        if (body["format"], predicate["type"], predicate["key"]) != ("SIMPLE_CSV", "in", "GBIF_ID"):
            return 400, b"The stand-in does not know this request"
        key = f"{len(self.downloads):07}-260108223611665"
        self.downloads[key] = predicate["values"]
        return 201, key.encode()

    def _status(self, key):
        status = self.statuses.pop(0) if len(self.statuses) > 1 else self.statuses[0]
        facts = {"key": key, "status": status, "created": "2026-01-15T15:05:53.007+00:00"}
        return _json(facts | ({"doi": DOI} if status == "SUCCEEDED" else {}))

    def _zip(self, key):
        ids = set(map(int, self.downloads[key])) - self.withdrawn
        rows = self.rows[self.rows.key.isin(ids)].rename(columns={"key": "gbifID"})
        columns = ["gbifID", "datasetKey", "decimalLatitude", "decimalLongitude"]
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(f"{key}.csv", rows[columns].to_csv(sep="\t", index=False))
        return content.getvalue()
