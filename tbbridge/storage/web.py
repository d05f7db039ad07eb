"""Files on web servers, and folders where the server shows an index page. They can only be read.

fsspec's own client is not used: it needs aiohttp, reports every failure as a missing file, and lists no sizes.
"""

from __future__ import annotations

import base64
import errno
import functools
import html
import re
import ssl
import urllib.error
import urllib.request
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any, NoReturn
from urllib.parse import quote, unquote, urljoin, urlsplit

from tbbridge.storage.backend import COPY_SIZE, OnError, PathInfo, Stream, Walk, as_os_errors, overlapped, skip
from tbbridge.storage.locations import base_name, is_searched, join, parent

_TIMEOUT = 30
_LARGEST_PAGE = 64 << 20
# A link to a parent folder would make the walk endless.
_DEEPEST = 32
_LINK = re.compile(r"""<a\s[^<>]*?href=(?:"([^"<>]*)|'([^'<>]*)|([^<>\s]*))""", re.IGNORECASE)


class _Redirects(urllib.request.HTTPRedirectHandler):
    """A password follows a redirect within its server, as from `/runs` to `/runs/`, and never to another."""

    def redirect_request(self, req: urllib.request.Request, *details: Any, **named: Any) -> Any:
        onward = super().redirect_request(req, *details, **named)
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
    response = request(url, headers)
    if response.status < 300:
        return response
    response.close()
    code = {401: errno.EACCES, 403: errno.EACCES, 404: errno.ENOENT, 410: errno.ENOENT}.get(response.status, errno.EIO)
    raise OSError(code, f"the server answers {response.status} {response.reason}")


def _is_index(response: Any) -> bool:
    return response.headers.get_content_type() == "text/html" and (urlsplit(response.url).path or "/").endswith("/")


def _version(response: Any) -> str:
    """The ETag, or else the date. A date in the present second is not used, as the file may change again within it."""
    modified = response.headers["Last-Modified"]
    return str(response.headers["ETag"] or (modified != response.headers["Date"] and modified) or "")


def _read_only(*_: object) -> NoReturn:
    raise OSError(errno.EROFS, "a web server can only be read")


def _body(response: Any, location: str) -> Stream:
    """The body of a response. Every failure to read it is an OSError."""
    return Stream(as_os_errors(location)(response.readinto), response.close)


class WebBackend:
    creates_whole = True  # it refuses to create anything

    def stat(self, location: str) -> PathInfo | None:
        # A GET, since a signed URL is good for one method only.
        try:
            response = _get(location)
        except FileNotFoundError:
            return None
        with response, as_os_errors(location):
            if _is_index(response):
                return PathInfo(location, True)
            size = response.length
            if size is None:
                size = sum(map(len, iter(lambda: response.read(COPY_SIZE), b"")))
            return PathInfo(location, False, size, _version(response))

    def list(self, folder: str) -> Sequence[PathInfo]:
        try:
            response = _get(join(parent(join(folder, "file")), ""))
        except (FileNotFoundError, PermissionError):
            return []  # many servers hand out files, but show no index
        with response, as_os_errors(folder):
            page = response.read(_LARGEST_PAGE + 1) if _is_index(response) else b""
            if page and (response.length or len(page) > _LARGEST_PAGE):
                raise OSError(errno.EIO, "its index page is cut short or too large")
        base = response.url.partition("?")[0]
        written = (html.unescape("".join(link)) for link in _LINK.findall(page.decode("utf-8", "replace")))
        links = {urljoin(base, re.split("[#?]", link)[0]) for link in written}
        names = {unquote(link.removeprefix(base)).removesuffix("/") for link in links if link.startswith(base)}
        children = [join(folder, name) for name in sorted(names - {"", ".", ".."}) if "/" not in name]
        # A link to nothing gets the size -1, so that a walk can name it.
        return list(overlapped(lambda child: self.stat(child) or PathInfo(child, False, -1), children))

    def walk(self, folder: str, on_error: OnError, depth: int = 0) -> Walk:
        if depth > _DEEPEST:
            raise OSError(errno.ELOOP, f"its folders nest more than {_DEEPEST} deep")
        entries = self.list(folder)
        yield folder, entries
        for entry in entries:
            if entry.size < 0:
                on_error(entry.location, FileNotFoundError())
            elif entry.is_folder and is_searched(base_name(entry.location)):
                yield from self.walk(entry.location, on_error, depth + 1)

    def open(self, location: str) -> Stream:
        return _body(_get(location), location)

    def read_at(self, location: str, offset: int, size: int) -> bytes:
        response = _get(location, {"Range": f"bytes={offset}-{offset + size - 1}"})
        with _body(response, location) as stream:
            if response.status != HTTPStatus.PARTIAL_CONTENT:  # a server is free to send the whole file instead
                skip(stream, offset)
            return stream.read(size)

    create = make_folder = flush = move = remove = remove_tree = remove_if_empty = staticmethod(_read_only)
