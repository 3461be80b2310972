"""Requests that survive a bad network: retries, timeouts, and a cache that works offline."""

import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from sdm_engine.base.errors import DownloadError, InputError
from sdm_engine.base.options import Options, option
from sdm_engine.base.outputs import Outputs, folders_for
from sdm_engine.base.progress import Progress
from sdm_engine.version import VERSION

Content = TypeVar("Content")

_BUSY = 429, 500, 502, 503, 504
_LONGEST_WAIT_S = 120
_CHUNK_BYTES = 2**16
_CONTENT_RANGE = re.compile(r"bytes (\d+)-\d+/(\d+)")


@dataclass(frozen=True)
class Network(Options):
    server: str = option(
        "", "Address of the service", "Only if it has moved, or for a mirror.", advanced=True
    )
    cache_folder: str = option(
        "",
        "Cache folder",
        "Downloads are kept here, so a second run needs no network. By default it is in your "
        "account's own cache, and all projects share it.",
        advanced=True,
    )
    clear_cache: bool = option(
        False, "Empty the cache first", "Frees its space, and fetches anew.", advanced=True
    )
    timeout_s: float = option(
        60.0,
        "Seconds to wait for the service",
        "A longer silence counts as a failed try.",
        low=0.01,
        high=3600,
        advanced=True,
    )
    retries: int = option(
        5, "Further tries", "After a stall, a cut or a busy service.", low=0, high=20, advanced=True
    )

    def address(self, service: str, usual: str) -> str:
        """The base address: this setting, the variable SDM_<SERVICE>_SERVER, or the usual one."""
        stated = self.server or os.environ.get(f"SDM_{service.upper()}_SERVER") or usual
        if urlsplit(stated := stated.strip()).scheme not in ("http", "https"):
            raise InputError(f"The address of {service} is '{stated}'; start it with https://.")
        return stated.rstrip("/")

    @property
    def cache(self) -> Path:
        from platformdirs import user_cache_dir

        base = (
            self.cache_folder or os.environ.get("SDM_CACHE") or user_cache_dir("sdm-engine", False)
        )
        # Only this subfolder is ever emptied, whatever else the user keeps beside it.
        return Path(base, "sdm-downloads")

    def empty_cache_if_asked(self) -> None:
        if self.clear_cache:
            shutil.rmtree(self.cache, ignore_errors=True)


def host_of(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]


@dataclass(frozen=True)
class Reply:
    """A whole answer. `size` is that of the whole file, where only a range of it was asked for."""

    body: bytes
    size: int

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass(frozen=True, eq=False)
class Web:
    """One job's requests. `otherwise` ends each error, and says what else the user can do.

    `proxies` are keyed as the variables http_proxy, https_proxy and no_proxy are.
    """

    options: Network
    progress: Progress
    otherwise: str
    proxies: Mapping[str, str] = field(default_factory=dict, repr=False)

    @cached_property
    def _session(self) -> Any:
        import requests

        session = requests.Session()
        session.headers["User-Agent"] = f"sdm-engine/{VERSION} (a QGIS plugin)"
        return session

    def get(
        self,
        url: str,
        read: Callable[[Reply], Content],
        params: Mapping[str, Any] | None = None,
        span: tuple[int, int] | None = None,
    ) -> Content:
        """Fetch a page, or the bytes from start to stop of a file, unless they are in the cache.

        `read` raises a ValueError, KeyError or TypeError for a reply that is not data, such as an
        error page. Only what it accepts is kept.
        """
        path = self._cached(url, params, span)
        try:
            size, _, body = path.read_bytes().partition(b"\n")
            return read(Reply(body, int(size)))
        except (OSError, ValueError, KeyError, TypeError):
            reply = self.fetch(url, params=params, span=span)
        content = self.checked(url, read, reply)
        with folders_for([path]), Outputs() as outputs:
            outputs.stage(path).write_bytes(b"%d\n" % reply.size + reply.body)
        return content

    def _cached(self, *request: object) -> Path:
        digest = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
        return self.options.cache / digest[:2] / digest

    def forget(self, url: str, span: tuple[int, int]) -> None:
        """Take a part of a file out of the cache, once the file has proved to be bad."""
        self._cached(url, None, span).unlink(missing_ok=True)

    def checked(self, url: str, read: Callable[[Reply], Content], reply: Reply) -> Content:
        try:
            return read(reply)
        except (ValueError, KeyError, TypeError) as error:
            cause = "sent something other than the data, such as an error or a sign-in page"
            raise self.failure(url, cause) from error

    def failure(self, url: str, cause: str, status: int = 0) -> DownloadError:
        host = host_of(url)
        text = f"{host} {cause}. What has arrived is kept, so run it again later; {self.otherwise}."
        return DownloadError(text, status)

    def fetch(self, url: str, span: tuple[int, int] | None = None, **request: Any) -> Reply:
        """Ask the host, with no cache. `request` is for `requests`, and with `json` it is a POST.

        A POST is repeated only if the host says that it was too busy to take it.
        """
        from requests.exceptions import RequestException
        from urllib3.exceptions import MaxRetryError
        from urllib3.util import Retry

        method = "POST" if "json" in request else "GET"
        retry = Retry(
            total=self.options.retries, backoff_factor=min(self.options.timeout_s / 60, 1)
        )
        while True:
            self.progress.check()
            status, wait = 0, None
            try:
                with self._send(method, url, span, request) as response:
                    if (status := response.status_code) < 300:
                        return self._reply(url, response, span)
                    wait = retry.get_retry_after(response.raw)
                cause = f"answered with the error {status}"
            except (RequestException, EOFError):
                status, cause = 0, "could not be reached, stalled, or broke off"
            if status not in ((0, *_BUSY) if method == "GET" else _BUSY[:1]):
                raise self.failure(url, cause, status)
            try:
                retry = retry.increment(method, url)
            except MaxRetryError:
                raise self.failure(url, cause, status) from None
            if (wait or 0) > _LONGEST_WAIT_S:
                raise self.failure(url, f"is busy, and asks for a wait of {wait:,.0f} s", status)
            self.pause(retry.get_backoff_time() if wait is None else wait)

    def _send(self, method: str, url: str, span: tuple[int, int] | None, request: Any) -> Any:
        from requests.utils import should_bypass_proxies

        proxies = {k: self.proxies[f"{k}_proxy"] for k in ("http", "https") if self.proxies}
        if proxies and should_bypass_proxies(url, self.proxies.get("no_proxy", "")):
            proxies = {}
        headers = (
            {"Range": f"bytes={span[0]}-{span[1] - 1}", "Accept-Encoding": "identity"}
            if span
            else {}
        )
        limits = {"timeout": self.options.timeout_s, "stream": True}
        return self._session.request(
            method, url, headers=headers, proxies=proxies, **limits, **request
        )

    def _reply(self, url: str, response: Any, span: tuple[int, int] | None) -> Reply:
        stated = _CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", ""))
        if span and not (stated and int(stated[1]) == span[0]):
            raise self.failure(
                url, "sent a page or a whole file, when part of a file was asked for"
            )
        body = bytearray()
        for chunk in response.iter_content(_CHUNK_BYTES):
            self.progress.check()
            body += chunk
        if span and stated and len(body) != min(span[1], int(stated[2])) - span[0]:
            raise EOFError
        return Reply(bytes(body), int(stated[2]) if span and stated else len(body))

    def pause(self, seconds: float) -> None:
        """Wait, unless the user cancels."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.progress.check()
            time.sleep(min(left, 0.1))
