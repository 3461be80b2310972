"""A file on a host, read in parts as if it were on the disk."""

import io
import zipfile
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from sdm_engine.base.errors import DownloadError
from sdm_engine.raster.windows import Span, Unreadable, WindowedRaster, open_windows
from sdm_engine.sources.web import Reply, Web

_PAGE_BYTES = 2**14
# Reading through a gap this small is quicker than asking again.
_GAP_BYTES = 2**14
# The most that a broken connection can lose.
_REQUEST_BYTES = 2**22
_SIGNATURES = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+", b"PK\3\4"
# A member of a ZIP starts with a header, whose length the ZIP's index does not give.
_MEMBER_HEADER_BYTES = 1024


class RemoteFile:
    """A GeoTIFF or a ZIP. Its index is read in small pages, and its data by `plan`ned requests."""

    def __init__(self, web: Web, url: str) -> None:
        self.web, self.url = web, url
        self.requests: list[Span] = []
        self.on_arrival: Callable[[int], None] = lambda count: None
        self.was_read_past_end = False
        self._used: set[Span] = set()
        self._failure: BaseException | None = None
        self._piece = lru_cache(maxsize=4)(self._fetch)
        self.size = web.get(url, _size_of_data, span=(0, _PAGE_BYTES))

    @property
    def planned_bytes(self) -> int:
        return sum(stop - start for start, stop in self.requests)

    def plan(self, spans: Iterable[Span]) -> None:
        """Join the spans that will be read into few requests."""
        joined: list[list[int]] = []
        for start, stop in sorted(spans):
            if stop > self.size:
                raise self.damaged()
            if joined and start <= joined[-1][1] + _GAP_BYTES:
                joined[-1][1] = max(joined[-1][1], stop)
            else:
                joined.append([start, stop])
        self.requests = [
            (first, min(first + _REQUEST_BYTES, stop))
            for start, stop in joined
            for first in range(start, stop, _REQUEST_BYTES)
        ]

    def damaged(self, fault: str = "is cut off or damaged") -> DownloadError:
        """The error for a bad file, whose parts leave the cache so that a mended one is read."""
        for span in {(0, _PAGE_BYTES), *self._used}:
            self.web.forget(self.url, span=span)
        return self.web.failure(self.url, f"sent a {self.url.rpartition('/')[2]} that {fault}")

    def read(self, start: int, count: int) -> bytes:
        """Some bytes. GDAL cannot pass an error on, so that is kept for the end of `_reading`."""
        parts, stop = [], min(start + count, self.size)
        self.was_read_past_end |= start > 0 and start + count > self.size
        try:
            while start < stop and not self._failure:
                self.web.progress.check()
                first, last = self._span_at(start)
                parts.append(self._piece((first, last))[start - first : stop - first])
                start = last
        except BaseException as error:
            self._failure = error
        return b"".join(parts)

    def _span_at(self, position: int) -> Span:
        index = bisect_right(self.requests, (position, self.size)) - 1
        page = position - position % _PAGE_BYTES
        if index >= 0 and position < self.requests[index][1]:
            return self.requests[index]
        return page, page + _PAGE_BYTES

    def _fetch(self, span: Span) -> bytes:
        is_new = span not in self._used
        self._used.add(span)
        reply = self.web.get(self.url, lambda reply: reply, span=span)
        if reply.size != self.size:
            raise self.damaged("has changed since the download began")
        if is_new and span in self.requests:
            self.on_arrival(len(reply.body))
        return reply.body

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (Unreadable, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            if not self._failure:
                raise self.damaged() from error
        finally:
            self._piece.cache_clear()
            if self._failure:
                raise self._failure from None

    @contextmanager
    def raster(self, factor: int = 1, unpacked: Path | None = None) -> Iterator[WindowedRaster]:
        """Open the file, or a member that was unpacked from it."""
        with self._reading(), open_windows(unpacked or (lambda: _Reader(self)), factor) as raster:
            yield raster

    def member_span(self, name: str) -> Span:
        with self._reading(), zipfile.ZipFile(_Reader(self)) as archive:
            member = self._member(archive, name)
            stop = member.header_offset + member.compress_size + _MEMBER_HEADER_BYTES
            return member.header_offset, min(stop, self.size)

    def unpack(self, name: str, target: Path) -> None:
        with (
            self._reading(),
            zipfile.ZipFile(_Reader(self)) as archive,
            archive.open(self._member(archive, name)) as member,
            target.open("wb") as file,
        ):
            while chunk := member.read(2**20):
                file.write(chunk)

    def _member(self, archive: zipfile.ZipFile, name: str) -> zipfile.ZipInfo:
        for member in archive.infolist():
            if member.filename.rpartition("/")[2] == name:
                return member
        raise self.damaged(f"lacks {name}")


def _size_of_data(reply: Reply) -> int:
    if not reply.body.startswith(_SIGNATURES):
        raise ValueError("neither a TIFF nor a ZIP")
    return reply.size


class _Reader(io.RawIOBase):
    def __init__(self, file: RemoteFile) -> None:
        self._file, self._position = file, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max(0, offset + (0, self._position, self._file.size)[whence])
        return self._position

    def read(self, size: int = -1) -> bytes:
        content = self._file.read(self._position, self._file.size if size < 0 else size)
        self._position += len(content)
        return content
