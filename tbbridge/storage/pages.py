"""What a web page says about the folder at its URL."""

from __future__ import annotations

import functools
import html
import re
from urllib.parse import unquote, urljoin, urlsplit

_LINK = re.compile(r"""<a\s[^<>]*?href=(?:"([^"<>]*)|'([^'<>]*)|([^<>\s]*))""", re.IGNORECASE)
_PASSWORD_FIELD = re.compile(r"""<input\s[^<>]*?type=["']?password""", re.IGNORECASE)
# How servers head a list of files, or write an empty one.
_LIST_MARK = re.compile(r"<title>\s*(?:Index of|Directory listing|Files within)|<pre>\s*</pre>|\[To Parent Dir", re.I)


class Page:
    """`url` is where the page came from, after any redirects."""

    def __init__(self, url: str, text: str) -> None:
        self._url = url
        self.size = len(text)
        self._text = "" if _PASSWORD_FIELD.search(text) else text  # a login form says nothing about the folder

    @functools.cached_property
    def paths(self) -> set[str]:
        """Where its links lead, relative to its own URL and downwards only: `a.csv`, `run/`, `run/b.csv`."""
        folder = _place(self._url).removesuffix("/") + "/"
        places = (_place(self._url, html.unescape("".join(link))) for link in _LINK.findall(self._text))
        paths = {place.removeprefix(folder) for place in places if place.startswith(folder)}
        return {path for path in paths if {"", ".", ".."}.isdisjoint(path.removesuffix("/").split("/"))}

    @property
    def is_list(self) -> bool:
        """Whether it looks like a list of files, as opposed to a login form or another page."""
        return bool(self.paths or _LIST_MARK.search(self._text))

    def stands_for_folder(self, name: str) -> bool:
        """Whether `name`, which was asked for, is a folder. A file's name may have led to a login page."""
        place = _place(self._url)
        return self.is_list or f"/{place}".endswith(f"/{name}/") or (place.endswith("/") and "." not in name)


def _place(url: str, link: str = "") -> str:
    """The server and path that `link` leads to from `url`, in one spelling; empty if the link is malformed."""
    try:
        parts = urlsplit(urljoin(url, link))
    except ValueError:
        return ""
    return parts.netloc + unquote(parts.path)
