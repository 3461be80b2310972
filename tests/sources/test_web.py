"""Retries, the cache and the proxy, against a server on this machine."""

import time

import pytest
from local_server import TIMEOUT_S, serving

import sdm_engine as sdm
from sdm_engine.sources.web import Network, Reply, Web


@pytest.fixture
def server():
    with serving(lambda request: (200, b'{"count": 12345}')) as server:
        yield server


def count(address, folder, progress=None, proxies=(), **settings):
    options = Network(cache_folder=str(folder), timeout_s=TIMEOUT_S, retries=2, **settings)
    options.empty_cache_if_asked()
    web = Web(options, progress or sdm.Progress(), "or use files", dict(proxies))
    return web.get(f"{address}/page", lambda reply: Reply.json(reply)["count"], {"a": [1, 2]})


@pytest.mark.parametrize("fault", [429, 500, "stall", "cut"])
def test_a_passing_fault_is_tried_again_and_a_second_run_asks_nothing(server, tmp_path, fault):
    server.faults, start = [fault], time.monotonic()
    assert count(server.address, tmp_path) == count(server.address, tmp_path) == 12345
    assert [request.query for request in server.requests] == [{"a": ["1", "2"]}] * 2
    assert fault != 429 or time.monotonic() - start >= 1


@pytest.mark.parametrize(("fault", "tries"), [(500, 3), ("cut", 3), ("html", 1), (404, 1)])
def test_a_lasting_fault_names_the_host_and_is_never_kept(server, tmp_path, fault, tries):
    server.always = fault
    with pytest.raises(sdm.DownloadError, match=rf"127.0.0.1:{server.server_port} .*or use files"):
        count(server.address, tmp_path)
    assert len(server.requests) == tries
    server.always = None
    assert count(server.address, tmp_path) == 12345


def test_only_the_cache_is_emptied_and_a_wait_can_be_cancelled(server, tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    count(server.address, tmp_path)
    server.always = 429
    progress = sdm.Progress(cancelled=lambda: len(server.requests) > 1)
    with pytest.raises(sdm.Cancelled):
        count(server.address, tmp_path, progress, clear_cache=True)
    assert len(server.requests) == 2 and (tmp_path / "mine.txt").exists()


def test_a_proxy_carries_the_request(server, tmp_path):
    with serving(lambda request: (200, b'{"count": 1}')) as proxy:
        proxies = dict.fromkeys(("http_proxy", "https_proxy"), proxy.address) | {"no_proxy": "x"}
        assert count(server.address, tmp_path, proxies=proxies) == 1 and not server.requests


def test_a_range_is_whole_and_knows_its_files_size(server, tmp_path):
    web = Web(Network(cache_folder=str(tmp_path), timeout_s=TIMEOUT_S), sdm.Progress(), "")
    server.faults = ["cut"]
    for _ in range(2):
        assert web.get(server.address, lambda reply: reply, span=(10, 99)) == Reply(b"12345}", 16)
    assert len(server.requests) == 2
