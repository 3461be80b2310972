"""A download with a DOI, of exactly the records that are used. It needs an account."""

import hashlib
import io
import json
import re
import time
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from sdm_engine.base.errors import DownloadError, InputError
from sdm_engine.base.outputs import Outputs, folders_for
from sdm_engine.sources.gbif.service import MOST_RECORDS, Gbif
from sdm_engine.sources.web import Reply

# A user name and its password.
Account = tuple[str, str]

_PATH = "/v1/occurrence/download"
_KEY = re.compile(r"\d+-\d+")
_DOI = re.compile(r"10\.\d+/[\w.-]+")
_WAITING = ("PREPARING", "RUNNING", "SUSPENDED")
_FIRST_WAIT_S, _LONGEST_WAIT_S, _PATIENCE_S = 3, 30, 3 * 3600
_WRONG_LOGIN = (
    "GBIF refused the user name or password; correct the account, with the user name and not the "
    "email address, or run with no account and get no DOI."
)
_TOO_MANY = "GBIF is preparing too many downloads for this account; run it again when one is done."
_REFUSALS = {401: _WRONG_LOGIN, 403: _WRONG_LOGIN, 420: _TOO_MANY}


class Download(NamedTuple):
    doi: str
    date: str
    ids: set[str]


def check_account(gbif: Gbif, account: Account, with_group: bool) -> None:
    """Refuse, before any request, what would fail after all the records had come."""
    is_pair = isinstance(account, tuple | list) and len(account) == 2
    if not is_pair or not all(part and isinstance(part, str) for part in account):
        raise InputError("The account needs a user name and a password; give both, or no account.")
    address = urlsplit(gbif.address)
    if address.scheme != "https" and address.hostname not in ("127.0.0.1", "::1", "localhost"):
        raise InputError("A password is sent only encrypted; start the address with https://.")
    if gbif.options.most_records + with_group * gbif.options.most_group_records > MOST_RECORDS:
        raise InputError(
            f"One DOI can list {MOST_RECORDS:,} records; lower the most records of the species or "
            "of the target group."
        )


def download_with_doi(gbif: Gbif, ids: set[str], account: Account) -> Download:
    """Ask GBIF to file these records under a DOI, wait for it, and read which ones it holds."""
    predicate = {"type": "in", "key": "GBIF_ID", "values": sorted(ids, key=int)}
    request = {"format": "SIMPLE_CSV", "checklistKey": gbif.checklist, "predicate": predicate}
    digest = hashlib.sha256(json.dumps([gbif.address, request]).encode()).hexdigest()
    # The note lets a stopped run wait for the same download. It holds nothing of the account.
    path = gbif.web.options.cache / "gbif" / f"{digest}.json"
    note = _read_note(path)
    if "key" not in note:
        note = _write_note(path, {"key": _request(gbif, request, account)})
    try:
        if "doi" not in note:
            note = _write_note(path, note | _wait(gbif, note["key"]))
        held = gbif.web.get(f"{gbif.address}{_PATH}/request/{note['key']}.zip", _ids_in)
    except DownloadError as error:
        if error.status in (404, 410):
            path.unlink(missing_ok=True)
        raise
    return Download(note["doi"], note["date"], held)


def _request(gbif: Gbif, request: dict[str, Any], account: Account) -> str:
    url = f"{gbif.address}{_PATH}/request"
    try:
        # As text, they would have to fit in Latin-1.
        reply = gbif.web.fetch(url, json=request, auth=tuple(part.encode() for part in account))
    except DownloadError as error:
        raise DownloadError(_REFUSALS.get(error.status, str(error)), error.status) from None
    return gbif.web.checked(url, lambda reply: _matching(_KEY, reply.body.decode().strip()), reply)


def _wait(gbif: Gbif, key: str) -> dict[str, str]:
    web, url = gbif.web, f"{gbif.address}{_PATH}/{key}"
    web.progress.log(
        f"GBIF is preparing download {key}, which may take from minutes to hours. If you cancel, "
        "the next run waits for the same one."
    )
    wait_s, end = float(_FIRST_WAIT_S), time.monotonic() + _PATIENCE_S
    while time.monotonic() < end:
        status, facts = web.checked(url, _read_status, web.fetch(url))
        if facts:
            return facts
        if status not in _WAITING:
            raise web.failure(url, f"gave up download {key} ({status[:20].lower()})", 410)
        web.pause(wait_s)
        wait_s = min(1.5 * wait_s, _LONGEST_WAIT_S)
    raise web.failure(url, f"has not finished download {key} in {_PATIENCE_S // 3600} hours")


def _read_status(reply: Reply) -> tuple[str, dict[str, str]]:
    answer = reply.json()
    if (status := str(answer["status"])) != "SUCCEEDED":
        return status, {}
    return status, {"doi": _matching(_DOI, answer["doi"]), "date": str(answer["created"])[:10]}


def _matching(pattern: re.Pattern[str], text: str) -> str:
    if not pattern.fullmatch(text):
        raise ValueError(f"not of the form {pattern.pattern}")
    return text


def _ids_in(reply: Reply) -> set[str]:
    try:
        with zipfile.ZipFile(io.BytesIO(reply.body)) as archive:
            (name,) = (name for name in archive.namelist() if name.endswith(".csv"))
            with io.TextIOWrapper(archive.open(name), "utf-8", newline="\n") as file:
                column = file.readline().rstrip().split("\t").index("gbifID")
                return {line.rstrip("\r\n").split("\t")[column] for line in file}
    except (zipfile.BadZipFile, zlib.error, EOFError, IndexError) as error:
        raise ValueError("not a whole download") from error


def _read_note(path: Path) -> dict[str, str]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _write_note(path: Path, note: dict[str, str]) -> dict[str, str]:
    with folders_for([path]), Outputs() as outputs:
        outputs.stage(path).write_text(json.dumps(note), encoding="utf-8")
    return note
