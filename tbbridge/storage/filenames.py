"""Users' names as file names: reversible, unable to leave their folder, and distinct on a case-blind disk.

Unsafe characters become `%XX` (their UTF-8 bytes). Everything else is kept, so ordinary names stay as they are.
"""

from __future__ import annotations

import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator

from tbbridge.errors import OutputError
from tbbridge.lazy import lazy_regex
from tbbridge.storage.locations import NEVER_SEARCHED, PRIVATE_PREFIX

# File systems allow 255 bytes; the rest is room for a suffix and for telling look-alikes apart.
_LONGEST = 200
_EMPTY = "%"
# Ends a folder whose name goes on in the folder below it.
_CONTINUED = "%+"
_UNSAFE = lazy_regex(
    r'[\x00-\x1f\x7f-\x9f<>"\\|?*\u2028-\u202e\u2066-\u2069\ud800-\udfff]|%(?=[0-9A-Fa-f]{2}|\+)|^%\Z|[. ]\Z'
    r"|^(?=(?i:con|prn|aux|nul|com\d|lpt\d)(?:\.|\Z))."
    rf"|^(?={re.escape(PRIVATE_PREFIX)}|(?:{'|'.join(map(re.escape, NEVER_SEARCHED))})\Z)."
    + ("|:" if sys.platform == "win32" else "")
)
_ESCAPES = lazy_regex(r"(?:%[0-9A-F]{2})+")
_UNIT = lazy_regex(r"(?:%[0-9A-F]{2})|.", re.DOTALL)


def _percent(text: str) -> str:
    return "".join(f"%{byte:02X}" for byte in text.encode("utf-8", "surrogatepass"))


def _escape(name: str) -> str:
    return _UNSAFE.sub(lambda found: _percent(found[0]), name) or _EMPTY


def _unescape(name: str) -> str:
    def decode(found: re.Match[str]) -> str:
        try:
            return bytes.fromhex(found[0].replace("%", "")).decode("utf-8", "surrogatepass")
        except UnicodeDecodeError:
            return found[0]

    return "" if name == _EMPTY else _ESCAPES.sub(decode, name)


def _pieces(escaped: str) -> list[str]:
    """`escaped` in pieces that each fit a file name."""
    if len(escaped.encode()) <= _LONGEST:
        return [escaped]
    pieces, size = [""], 0
    for unit in _UNIT.findall(escaped):
        if size + len(unit.encode()) > _LONGEST:
            pieces.append("")
            size = 0
            unit = _percent(unit) if len(unit) == 1 else unit  # so that no piece is `..` or a device name
        pieces[-1] += unit
        size += len(unit.encode())
    return pieces


def run_folders(run: str) -> list[str]:
    """The nested folder names for a run; none for the run `.`."""
    folders = []
    for part in [] if run == "." else run.split("/"):
        *leading, last = _pieces(_escape(part))
        folders += [*(piece + _CONTINUED for piece in leading), last]
    return folders


def run_name(path: str) -> str:
    """The inverse of `run_folders`, from the folder names joined by `/`."""
    return "/".join(map(_unescape, path.replace(_CONTINUED + "/", "").split("/")))


def tag_stem(tag: str) -> str:
    """One file name, without suffix, for a tag: `/` becomes `~`. A very long one is cut and ends in a hash."""
    stem = _escape(tag).replace("~", "%7E").replace("/", "~")
    if stem[0] in ".-":
        stem = _percent(stem[0]) + stem[1:]
    first, *rest = _pieces(stem)
    if not rest:
        return stem
    import hashlib

    return f"{first}{_CONTINUED}{hashlib.sha256(stem.encode()).hexdigest()[:12]}"


def tag_name(stem: str) -> str:
    """The inverse of `tag_stem`, for a stem that was not cut."""
    return _unescape(stem.replace("~", "/"))


def folded(name: str) -> str:
    """A key that is equal for names which a case-insensitive disk takes for one file."""
    return unicodedata.normalize("NFD", name).casefold()


class Namespace:
    """Chooses the names in one folder so that no two differ only by case or Unicode form."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._exact = set(taken)
        self._folded = set(map(folded, self._exact))

    def claim(self, escaped: str, suffix: str = "") -> str:
        """`escaped + suffix`, or if a look-alike is there, a spelling of it with more letters as `%XX`.

        A name that is there already, in exactly this spelling, is returned as it is.
        """
        for stem in _spellings(escaped):
            name = stem + suffix
            if name in self._exact:
                return name
            if folded(name) not in self._folded:
                self._exact.add(name)
                self._folded.add(folded(name))
                return name
        raise OutputError(f"no file name is left for {escaped!r} among its look-alikes; rename it with --rename")


def _spellings(escaped: str) -> Iterator[str]:
    yield escaped
    body, mark, tail = escaped.partition(_CONTINUED)
    units = _UNIT.findall(body)
    letters = [index for index, unit in enumerate(units) if len(unit) == 1 and (unit.isalpha() or not unit.isascii())]
    for index in sorted(letters, key=lambda index: not units[index].isupper()):
        units[index] = _percent(units[index])
        yield "".join(units) + mark + tail
