"""Paths and URLs as text. Nothing here reads a file."""

from __future__ import annotations

import os
import re

from tbbridge.lazy import lazy_regex

STANDARD_STREAM = "-"
# Staging folders, backups, journals and markers all start so; discovery skips them.
PRIVATE_PREFIX = ".tbbridge"
STAGING_PREFIX = f"{PRIVATE_PREFIX}-staging-"
UNDO_FOLDER = f"{PRIVATE_PREFIX}-undo"
#: Starts the name of the temporary folder that holds a copy of a pipe.
COPY_PREFIX = "tbbridge-copy-"
#: Is in a staging folder while its files are moved into place.
SWAP_LIST = "swap.json"
# Git and Jupyter keep copies of logs under other names; the rest hold installed code.
NEVER_SEARCHED = (".git", ".ipynb_checkpoints", "__pycache__", "site-packages", "node_modules")

_URL = lazy_regex(r"[A-Za-z][\w+.-]+(://|::)")
_ARCHIVES = "zip|tar|libarchive"
# In `zip://inner/path::s3://bucket/a.zip`, only the first link is the path. Elsewhere `::` is part of a name.
_CHAIN = lazy_regex(rf"((?:{_ARCHIVES})://.*?)::(?=[\w+.-]+://|\w*cache::|(?!.*::))(.*)", re.DOTALL)
# A password may hold slashes, as secret keys do. Archives and memory have no host, so there `@` is part of a name.
_USER_INFO = lazy_regex(r"(?<=://)(?<!\bzip://)(?<!\btar://)(?<!memory://)([^/\s]*|[^/\s:\[]+:(?!\d+/)\S*?)@")
_QUERY = lazy_regex(r"(https?://[^\s?'\"]*|://[^\s?'\"]*(?=\?[\w.-]+=))\?([^\s'\"]*)")
_FOLDER_OF_COPY = lazy_regex(rf"(?<=::)(?:\w:)?[^:]*{COPY_PREFIX}\w+[/\\]")
_SECRET_VARIABLE = lazy_regex(r"(TOKEN|SECRET|PASSWORD|_KEY|_KEY_ID)\Z")


def is_url(location: str) -> bool:
    return "://" in location and _URL.match(location) is not None


def expanded(path: str) -> list[str]:
    """What `~` and wildcards make of `path`, or else `path`. Brackets are no wildcard: `lr=[0.1]` is a name."""
    import glob

    if is_url(path):
        return [path]
    path = os.path.expanduser(path)
    return sorted(glob.glob(path.replace("[", "[[]"), recursive=True)) or [path]


def is_remote(location: str) -> bool:
    """Whether `location` is at a URL, and not just in an archive on this machine."""
    archive = is_url(location) and split_archive(location)[1]
    return is_remote(archive) if archive else is_url(location)


def is_web(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def is_searched(folder_name: str) -> bool:
    """Whether a search for runs enters a folder of this name."""
    return folder_name not in NEVER_SEARCHED and not folder_name.startswith(PRIVATE_PREFIX)


def normalise(location: str) -> str:
    """The standard spelling of a location: `S3://a` is `s3://a`, `zip::a` is `zip://::a`, `file:./a` is `./a`."""
    if local := re.match(r"(?i)file:(?!:)(//((localhost|127\.0\.0\.1)(?=/))?)?", location):
        from urllib.request import url2pathname

        return url2pathname(location[local.end() :])
    if not is_url(location):
        return location
    location = re.sub(r"\A[A-Z]+(?=://)", lambda scheme: scheme[0].lower(), location)
    return re.sub(rf"\A({_ARCHIVES})::", r"\1://::", location)


def redact(text: str) -> str:
    """`text` with the user, password and query taken out of every URL in it, and the folder of a piped archive."""
    return _QUERY.sub(r"\1", _USER_INFO.sub("", _FOLDER_OF_COPY.sub("", text))) if "://" in text else text


def without_secrets(message: str, location: str) -> str:
    """`redact`, for a client's message about `location`, which may quote its credentials outside any URL."""
    from urllib.parse import unquote

    secrets = [
        part for found in _USER_INFO.findall(location) for part in (found, *re.split("[:/]", found)[":" in found :])
    ]
    secrets += [pair.partition("=")[2] for _, query in _QUERY.findall(location) for pair in query.split("&")]
    # A client's error may quote a whole header, for example when a token ends in a line break.
    secrets += [word for name, value in os.environ.items() if _SECRET_VARIABLE.search(name) for word in value.split()]
    message = redact(message)
    for secret in sorted({*secrets, *map(unquote, secrets)}, key=len, reverse=True):
        if len(secret) > 3:
            message = message.replace(secret, "***")
    return message


def split_archive(url: str) -> tuple[str, str]:
    """The URL of a member without its archive, and the archive's location, which is empty if there is none."""
    chain = _CHAIN.fullmatch(url)
    return (chain[1], chain[2]) if chain else (url, "")


def _split_tail(url: str) -> tuple[str, str]:
    """A URL's path, and the archive or query that follows it: `http://a/b` and `?c` for `http://a/b?c`."""
    if is_web(url):
        path, mark, query = url.partition("?")
        return path, mark + query
    path, archive = split_archive(url)
    return path, archive and "::" + archive


def _names(url: str) -> list[str]:
    names = filter(None, _USER_INFO.sub("", _split_tail(url)[0]).partition("://")[2].split("/"))
    if not is_web(url):
        return [redact("://" + name)[3:] if "?" in name else name for name in names]
    from urllib.parse import unquote

    return list(map(unquote, names))


def join(folder: str, *names: str) -> str:
    if not is_url(folder):
        return os.path.join(*names) if folder == "." and names else os.path.join(folder, *names)
    if is_web(folder):
        from urllib.parse import quote

        names = tuple(map(quote, names))
    path, tail = _split_tail(folder)
    for name in names:
        path += name if path.endswith("/") else "/" + name
    return path + tail


def parent(location: str) -> str:
    if not is_url(location):
        return os.path.dirname(location) or "."
    path, tail = _split_tail(location)
    scheme, _, rest = path.partition("://")
    return f"{scheme}://{rest.rstrip('/').rpartition('/')[0].rstrip('/')}{tail}"


def base_name(location: str) -> str:
    if not is_url(location):
        return os.path.basename(location)
    names = _names(location)
    return names[-1] if names else base_name(split_archive(location)[1])


def segments(location: str) -> tuple[str, ...]:
    """The names that lead to `location` from the root, however it was spelled."""
    if not is_url(location):
        return tuple(filter(None, os.path.abspath(location).split(os.sep)))
    archive = split_archive(location)[1]
    return (*(segments(archive) if archive else ()), *_names(location))


def identity(location: str) -> str:
    """A text that is the same for all spellings of one location, also through links."""
    location = normalise(location)
    if not is_url(location):
        return os.path.realpath(location)
    path, archive = split_archive(location)
    return path.rstrip("/") + (archive and "::" + identity(archive))


def absolute(location: str) -> str:
    """`location` as a process with another current folder must spell it."""
    if not is_url(location):
        return os.path.abspath(location)
    member, archive = split_archive(location)
    if archive:
        return f"{member}::{absolute(archive)}"
    # In a database's URI, three slashes start a relative path and four an absolute one.
    return re.sub(r"(?<=\Asqlite:///)[^?]+", lambda path: os.path.abspath(path[0]), location)
