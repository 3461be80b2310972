"""Records over a bad network, from the cache, and with an account."""

import base64
import json
import subprocess
import sys
import threading
import traceback

import numpy as np
import pandas as pd
import pytest
from gbif_server import ACCOUNT, DOI, serving_gbif
from local_server import TIMEOUT_S
from support import ROOT, listener

import sdm_engine as sdm
from sdm_engine.sources.gbif import doi

LYNX = "Lynx pardinus"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(doi, "_FIRST_WAIT_S", 0.01)
    rng = np.random.default_rng(0)
    species = {LYNX: rng.uniform(38, 40, (2, 650)), "Lynx lynx": rng.uniform(38, 40, (2, 400))}
    with serving_gbif({name: tuple(places) for name, places in species.items()}) as server:
        yield server


@pytest.fixture
def download(server, tmp_path):
    usual = {"server": server.address, "cache_folder": str(tmp_path / "cache")}
    return lambda **given: sdm.download_occurrences(LYNX, tmp_path / "out.csv", **usual | given)


@pytest.mark.parametrize("fault", [429, 500, "stall", "cut"])
def test_a_passing_fault_is_retried(server, download, fault):
    server.faults = [None, None, None, fault]
    assert download(timeout_s=TIMEOUT_S).records == 650
    assert len(server.requests) == 6 and server.requests[3].query == server.requests[4].query


@pytest.mark.parametrize("fault", [429, 500, "stall", "cut", "html"])
def test_a_lasting_fault_names_the_host_and_is_not_cached(server, download, tmp_path, fault):
    server.faults, server.always = [None] * 3, fault
    with pytest.raises(sdm.DownloadError, match=r"^127.0.0.1:\d+ .*'Import occurrences'"):
        download(timeout_s=TIMEOUT_S, retries=0)
    assert not (tmp_path / "out.csv").exists()
    server.always = None
    assert download().records == 650 and len(server.requests) == 6


@pytest.mark.parametrize(
    "body", [b"[]", b"null", b'{"results": [], "endOfRecords": false}', b'{"results": [3]}']
)
def test_other_json_is_no_page(server, download, body):
    usual = server.answer
    server.answer = lambda request: (200, body) if "offset" in request.query else usual(request)
    with pytest.raises(sdm.DownloadError, match="something other than the data"):
        download()


def test_a_killed_process_resumes(server, download, tmp_path):
    usual, reached, killed = server.answer, threading.Event(), threading.Event()

    def hang_at_the_last_page(request):
        if request.query.get("offset") == ["600"]:
            reached.set()
            killed.wait(60)
        return usual(request)

    server.answer = hang_at_the_last_page
    code = "import sys, sdm_engine as s; a = sys.argv; "
    code += "s.download_occurrences(a[1], a[2], server=a[3], cache_folder=a[4])"
    given = LYNX, tmp_path / "out.csv", server.address, tmp_path / "cache"
    with subprocess.Popen([sys.executable, "-c", code, *given], cwd=ROOT) as process:
        arrived = reached.wait(60)
        process.kill()
    killed.set()
    assert arrived and not (tmp_path / "out.csv").exists()
    server.requests.clear()
    download()
    assert [request.query["offset"] for request in server.requests] == [["600"]]
    resumed = (tmp_path / "out.csv").read_bytes()
    download(clear_cache=True)
    assert (tmp_path / "out.csv").read_bytes() == resumed and len(server.requests) == 6


def test_one_doi_covers_both_tables_and_a_second_run_asks_nothing(server, download, tmp_path):
    server.gbif.statuses = ["PREPARING", "RUNNING", "SUCCEEDED"]
    server.gbif.withdrawn = {5_000_000_000}
    progress, said = listener()
    given = {"account": ACCOUNT, "target_group": tmp_path / "group.csv", "progress": progress}
    result = download(**given)
    rows, group = pd.read_csv(tmp_path / "out.csv"), pd.read_csv(tmp_path / "group.csv")
    citation = f"GBIF.org (2026-01-15) GBIF Occurrence Download https://doi.org/{DOI}"
    assert {result.citation} == set(rows.sdm_citation) == set(group.sdm_citation) == {citation}
    assert (len(rows), len(group)) == (649, 1049) and "withdrawn are left out: 1." in "".join(said)
    assert list(map(len, server.gbif.downloads.values())) == [1050]
    assert [r.method for r in server.requests if "Authorization" in r.headers] == ["POST"]

    server.requests.clear()
    assert download(**given).citation == citation and not server.requests
    assert pd.read_csv(tmp_path / "group.csv").equals(group)
    kept = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    secrets = *map(str.encode, ACCOUNT), base64.b64encode(":".join(ACCOUNT).encode())
    assert not [secret for secret in secrets if secret in kept + "".join(said).encode()]


def test_a_wrong_password_is_tried_once_and_never_shown(server, download, tmp_path):
    account = ACCOUNT[0], "hunter" + "2"
    with pytest.raises(sdm.DownloadError, match="refused the user name or password") as error:
        download(account=account)
    assert account[1] not in "".join(traceback.format_exception(error.value))
    assert [r.method for r in server.requests].count("POST") == 1
    assert not (tmp_path / "out.csv").exists()


def test_an_account_is_checked_before_any_request(server, download, tmp_path):
    with pytest.raises(sdm.InputError, match="a user name and a password"):
        download(account=("ecologist", ""))
    with pytest.raises(sdm.InputError, match="One DOI can list 100,000"):
        download(account=ACCOUNT, most_records=100_000, target_group=tmp_path / "group.csv")
    with pytest.raises(sdm.InputError, match="sent only encrypted"):
        download(account=ACCOUNT, server="http:no-host")
    assert not server.requests


def test_a_cancelled_wait_resumes_and_a_failed_download_is_asked_anew(server, download):
    server.gbif.statuses = ["RUNNING"]
    polled = sdm.Progress(cancelled=lambda: len(server.requests) > 7)
    with pytest.raises(sdm.Cancelled):
        download(account=ACCOUNT, progress=polled)
    server.gbif.statuses = ["KILLED", "SUCCEEDED"]
    with pytest.raises(sdm.DownloadError, match=r"gave up download 0000000-\d+ \(killed\)"):
        download(account=ACCOUNT)
    assert len(server.gbif.downloads) == 1
    assert DOI in download(account=ACCOUNT).citation and len(server.gbif.downloads) == 2


def test_half_a_zip_is_no_download(server, download):
    usual = server.answer
    server.answer = lambda r: (200, usual(r)[1][:900]) if "/files/" in r.path else usual(r)
    with pytest.raises(sdm.DownloadError, match="something other than the data"):
        download(account=ACCOUNT)
    server.answer = usual
    assert download(account=ACCOUNT).records == 650 and len(server.gbif.downloads) == 1


def test_real_statuses_of_a_download(server, download, data):
    waiting, done = (
        json.loads((data / "gbif_replies" / f"occ_download_{name}.json").read_bytes())[-1]["body"]
        for name in ("1", "meta_with_results")
    )
    usual, bodies = server.answer, [done, waiting]

    def answer(request):
        is_status = request.path[-1].isdigit()
        return (200, json.dumps(bodies.pop()).encode()) if is_status else usual(request)

    server.answer = answer
    assert download(account=ACCOUNT).citation == (
        "GBIF.org (2020-11-11) GBIF Occurrence Download https://doi.org/10.15468/dl.hx3uzz"
    )
