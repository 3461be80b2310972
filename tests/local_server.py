"""A server on this machine that stands in for a service, and can fail as real ones do."""

import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

# The server shares its process with the tests, so a busy machine or a garbage collection delays
# good replies too. Under a shorter timeout those would count as stalls.
TIMEOUT_S = 5


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        parts, server = urlsplit(self.path), self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, parts.path, parse_qs(parts.query), dict(self.headers), body)
        server.requests.append(request)
        fault = server.faults.pop(0) if server.faults else server.always
        if fault == "stall":
            self.close_connection = True
            return self.rfile.read()  # silent until the client hangs up
        if fault == "html":
            return self._send(200, b"<html><body>Down for maintenance</body></html>")
        if isinstance(fault, int):
            return self._send(fault, b"busy", {"Retry-After": "1"} if fault == 429 else {})
        status, content, *headers = server.answer(request)
        content, headers = (
            content.read_bytes() if isinstance(content, Path) else content,
            dict(*headers),
        )
        if status == 200 and (
            span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        ):
            start, stop = int(span[1]), min(int(span[2]) + 1, len(content))
            headers["Content-Range"] = f"bytes {start}-{stop - 1}/{len(content)}"
            status, content = 206, content[start:stop]
        return self._send(status, content, headers, cut=fault == "cut")

    do_POST = do_GET

    def _send(self, status, content, headers=(), cut=False):
        with suppress(OSError):  # the client may have given up
            self.send_response(status)
            for name, value in {"Content-Length": len(content), **dict(headers)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.server.bytes_sent += len(content)
            self.wfile.write(content[: len(content) // 2] if cut else content)
        self.close_connection |= cut

    def log_message(self, *_):
        pass


@contextmanager
def serving(answer):
    """Serve `answer(request)`, which gives a status, bytes or a file, and perhaps headers.

    The server has its `address`, its `requests` and `bytes_sent`. The next requests meet its
    `faults` in turn, and then all meet `always`: None, a status, "stall", "cut" or "html".
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.address = f"http://127.0.0.1:{server.server_port}"
        server.answer, server.requests, server.bytes_sent = answer, [], 0
        server.faults, server.always = [], None
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
