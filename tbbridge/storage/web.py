"""Files on web servers, and folders where the server shows an index page. They can only be read.

fsspec's own client is not used: it needs aiohttp, reports every failure as a missing file, and lists no sizes.
"""

from __future__ import annotations

import base64
import codecs
import errno
import functools
import io
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Collection, Mapping, Sequence
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any, NoReturn
from urllib.parse import quote, unquote, urlsplit

from tbbridge.storage.backend import (
    COPY_SIZE,
    OnError,
    PathInfo,
    Stream,
    Walk,
    WithheldError,
    as_os_errors,
    overlapped,
    retried,
    skip,
)
from tbbridge.storage.locations import base_name, is_searched, join, parent
from tbbridge.storage.pages import Page

_TIMEOUT = 30
_LONGEST_WAIT = 120  # seconds, in all, for one request to a busy server
_LARGEST_PAGE = 64 << 20
# A link to a parent folder would make the walk endless.
_DEEPEST = 32
_ERRORS = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT, 410: errno.ENOENT}
_PAGE_SUFFIXES = (".html", ".htm")
_NO_LIST = (
    "the server shows no list of its files, as when a folder has its own index.html or needs a login; "
    "only files that a page links to are read, so give any others by their URLs"
)


class _Redirects(urllib.request.HTTPRedirectHandler):
    """A password follows a redirect within its server, as from `/runs` to `/runs/`, and never to another."""

    # Python 3.10 does not know 308. For a GET, all redirects are alike.
    http_error_308 = urllib.request.HTTPRedirectHandler.http_error_302

    def redirect_request(self, req: urllib.request.Request, fp: Any, code: int, *details: Any, **named: Any) -> Any:
        onward = super().redirect_request(req, fp, HTTPStatus.FOUND, *details, **named)
        password = req.get_header("Authorization")
        if onward and password and urlsplit(onward.full_url)[:2] == urlsplit(req.full_url)[:2]:
            onward.add_unredirected_header("Authorization", password)
        return onward


@functools.lru_cache(2)
def _opener(tls: ssl.SSLContext | None) -> urllib.request.OpenerDirector:
    return urllib.request.build_opener(_Redirects, urllib.request.HTTPSHandler(context=tls))


def request(url: str, headers: Mapping[str, str] | None = None, *, tls: ssl.SSLContext | None = None) -> Any:
    """The server's response to a GET, whatever its status. A user and password in the URL are sent as basic auth."""
    with as_os_errors(url):
        parts = urlsplit(url)
        user, _, host = parts.netloc.rpartition("@")
        plain = parts._replace(netloc=host, path=quote(parts.path, "%/:@+,;=~")).geturl()
        asked = urllib.request.Request(plain, headers=dict(headers or {}))
        if user:
            asked.add_unredirected_header("Authorization", "Basic " + base64.b64encode(unquote(user).encode()).decode())
        try:
            return _opener(tls).open(asked, timeout=_TIMEOUT)
        except urllib.error.HTTPError as refusal:
            return refusal
        except urllib.error.URLError as error:
            raise error.reason if isinstance(error.reason, OSError) else error from None


def _get(url: str, headers: Mapping[str, str] | None = None) -> Any:
    """The response, after waiting for as long as a busy server asks. Any other refusal is an OSError."""
    waited = 0.0
    while (response := request(url, headers)).status >= 300:
        response.close()
        answer = f"the server answers {response.status} {response.reason}"
        if response.status != HTTPStatus.TOO_MANY_REQUESTS and not (response.status == 503 and _delay(response)):
            raise OSError(_ERRORS.get(response.status, errno.EIO if response.status >= 500 else errno.EINVAL), answer)
        seconds = _delay(response) or max(1.0, waited)
        if waited + seconds > _LONGEST_WAIT:
            raise OSError(errno.EBUSY, f"{answer}; try again in {seconds:,.0f} s")
        time.sleep(seconds)
        waited += seconds
    return response


def _delay(response: Any) -> float | None:
    """The seconds that Retry-After asks for, as a number or as a date; at least one."""
    asked = response.headers.get("Retry-After", "").strip()
    try:
        return max(1.0, int(asked) if asked.isdigit() else parsedate_to_datetime(asked).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None


def _version(response: Any) -> str:
    """The ETag, or else the date. A date in the present second is not used, as the file may change again within it."""
    modified = response.headers["Last-Modified"]
    return str(response.headers["ETag"] or (modified != response.headers["Date"] and modified) or "")


def _is_page(response: Any) -> bool:
    """Whether the body is HTML. The type alone does not tell, as some servers give it to everything."""
    is_labelled = response.headers.get_content_type() == "text/html"
    return is_labelled and response.peek(1).removeprefix(codecs.BOM_UTF8).lstrip()[:1] in (b"<", b"")


def _page_in(response: Any) -> Page:
    content = response.read(_LARGEST_PAGE + 1)
    if response.length or len(content) > _LARGEST_PAGE:
        raise OSError(errno.EIO, "its index page is cut short or too large")
    return Page(response.url, content.decode("utf-8", "replace"))


def _read_only(*_: object) -> NoReturn:
    raise OSError(errno.EROFS, "a web server can only be read")


class _Download:
    """A file's bytes from `start` to `end`. A transfer that breaks off goes on, if the file is still the same."""

    def __init__(self, location: str, start: int = 0, end: int | None = None) -> None:
        self._location, self._position, self._end = location, start, end
        self._response: Any = None
        self._version: str | None = None  # of the bytes delivered so far

    def readinto(self, buffer: Any) -> int:
        return retried(lambda: self._receive(buffer))

    def close(self) -> None:
        if self._response:
            self._response.close()
            self._response = None

    def _receive(self, buffer: Any) -> int:
        try:
            response = self._response or self._connect()
            with as_os_errors(self._location):
                size: int = response.readinto(buffer)
            if not size and len(buffer) and response.length:
                raise _broken_off(self._position)
        except OSError:
            self.close()
            raise
        self._position += size
        self._version = _version(response)
        return size

    def _connect(self) -> Any:
        last = "" if self._end is None else self._end - 1
        wants_part = self._position or self._end is not None
        response = _get(self._location, {"Range": f"bytes={self._position}-{last}"} if wants_part else {})
        self._response = response
        # A server is free to send the whole file instead of a part.
        start = self._position if response.status == HTTPStatus.PARTIAL_CONTENT else 0
        with as_os_errors(self._location):
            if not start and _is_page(response) and not base_name(self._location).lower().endswith(_PAGE_SUFFIXES):
                raise WithheldError(
                    "the server sends a web page instead; it may need a login, or the link to the raw file"
                )
            if self._version is not None and not (self._version and self._version == _version(response)):
                raise _broken_off(self._position)
            skip(response, self._position - start)
        return response


def _broken_off(position: int) -> OSError:
    return OSError(errno.EIO, f"the transfer ended after {position:,} bytes; try again")


class WebBackend:
    creates_whole = True  # it refuses to create anything

    def stat(self, location: str) -> PathInfo | None:
        try:
            return retried(lambda: self._stat(location))
        except FileNotFoundError:
            return None

    def _stat(self, location: str) -> PathInfo:
        # A GET, since a signed URL is good for one method only.
        with _get(location) as response, as_os_errors(location):
            if _is_page(response):
                page = _page_in(response)
                return PathInfo(location, page.stands_for_folder(base_name(location)), page.size)
            size = response.length
            if size is None:
                size = sum(map(len, iter(lambda: response.read(COPY_SIZE), b"")))
            return PathInfo(location, False, size, _version(response))

    def _index(self, folder: str) -> tuple[set[str], bool]:
        """The paths that a folder's page links to, and whether the page is the server's list of all its files."""
        bare = parent(join(folder, "file"))
        try:
            response = _get(join(bare, ""))
        except FileNotFoundError:
            response = _get(bare)
        with response, as_os_errors(folder):
            if not _is_page(response):
                return set(), False
            page = _page_in(response)
        # Servers show a folder's index.html in place of the list. Unlike most lists, it comes with a date or an ETag.
        is_stored = response.headers["Accept-Ranges"] == "bytes" or (
            (response.headers["Last-Modified"] or response.headers["ETag"])
            and any((found := self.stat(join(folder, f"index{end}"))) and found.is_file for end in _PAGE_SUFFIXES)
        )
        return page.paths, page.is_list and not is_stored

    def _entries(self, folder: str, paths: Collection[str]) -> Sequence[PathInfo]:
        """The files and folders in `folder` that `paths` start with. A link to nothing gets the size -1."""
        folders = {path.partition("/")[0] for path in paths if "/" in path}

        def entry(name: str) -> PathInfo:
            child = join(folder, name)
            return PathInfo(child, True) if name in folders else self.stat(child) or PathInfo(child, False, -1)

        return list(overlapped(entry, sorted({path.partition("/")[0] for path in paths})))

    def names(self, folder: str) -> Sequence[str]:
        """The names that a folder's page links to, which takes no request for each."""
        return sorted({path.partition("/")[0] for path in self._index(folder)[0]})

    def list(self, folder: str) -> Sequence[PathInfo]:
        try:
            paths, _ = retried(lambda: self._index(folder))
        except (FileNotFoundError, PermissionError):
            return []  # many servers hand out files, but show no index
        return self._entries(folder, paths)

    def walk(self, folder: str, on_error: OnError, linked: Collection[str] = (), depth: int = 0) -> Walk:
        """`linked` holds the paths below `folder` that the pages above it link to."""
        if depth > _DEEPEST:
            raise OSError(errno.ELOOP, f"its folders nest more than {_DEEPEST} deep")
        try:
            paths, is_complete = retried(lambda: self._index(folder))
        except (FileNotFoundError, PermissionError):
            paths, is_complete = set(), False
        if not is_complete:
            on_error(folder, OSError(errno.EINVAL, _NO_LIST))
        paths.update(linked)
        entries = self._entries(folder, paths)
        yield folder, entries
        for entry in entries:
            name = base_name(entry.location)
            if entry.size < 0:
                on_error(entry.location, FileNotFoundError())
            elif entry.is_folder and is_searched(name):
                below = {path.partition("/")[2] for path in paths if path.startswith(f"{name}/")}
                yield from self.walk(entry.location, on_error, below - {""}, depth + 1)

    def open(self, location: str) -> Stream:
        download = _Download(location)
        return Stream(download.readinto, download.close)

    def read_at(self, location: str, offset: int, size: int) -> bytes:
        download = _Download(location, offset, offset + size)
        with io.BufferedReader(Stream(download.readinto, download.close), buffer_size=1) as stream:
            return stream.read(size)

    create = make_folder = flush = move = remove = remove_tree = remove_if_empty = staticmethod(_read_only)
