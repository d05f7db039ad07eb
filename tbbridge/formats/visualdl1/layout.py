"""The files of a VisualDL 1.x folder, and their names."""

from __future__ import annotations

import re
from collections.abc import Iterable

from tbbridge.lazy import lazy_regex
from tbbridge.storage import File

INDEX = "storage.meta"
BLOB_FOLDER = "binary_records"
SEPARATOR = "%"
RESERVED_TAGS = frozenset({"embedding"})

_VARINT = rb"[\x80-\xff]{0,9}[\x00-\x7f]"
# The component, then either the counts and a record that opens with an entry, or the tablet's name.
_TABLET_START = lazy_regex(
    rb"(?:\x08[\x01-\x05])?(?:\x10%b)?(?:\x18%b)?(?:\x22%b[\x0a\x10\x18]|\x32%b[^%%\0]*%%)" % ((_VARINT,) * 4)
)


def starts_like_index(head: bytes) -> bool:
    """Whether `head` can open an index. An empty one counts, since VisualDL empties the index before each save."""
    return head[:1] in (b"", b"\x0a", b"\x12", b"\x28", b"\0")


def starts_like_tablet(head: bytes) -> bool:
    # Text can open with `"` or `2` too, but holds no small numbers as bytes.
    return _TABLET_START.match(head) is not None and re.search(rb"[\x01-\x08\x0e-\x19]", head[:300]) is not None


def starts_like_media(head: bytes) -> bool:
    """Whether a tablet opens with a `component` field. Scalar tablets leave that field out."""
    return head.startswith(b"\x08")


def find_index(files: Iterable[File]) -> File | None:
    return next((file for file in files if file.name == INDEX), None)


def tablets_among(files: Iterable[File]) -> list[File]:
    return [file for file in files if SEPARATOR in file.name]


def to_bytes(name: str) -> bytes:
    """A name as the messages hold it. Like a file's name, it need not be UTF-8."""
    return name.encode("utf-8", "surrogateescape")


def to_text(name: bytes) -> str:
    return name.decode("utf-8", "surrogateescape")


def mode_of(name: str) -> str:
    return name.partition(SEPARATOR)[0]


def encode_name(mode: str, tag: str) -> str:
    """A tablet's name: its file name, and its entry in the index."""
    return f"{mode}{SEPARATOR}{tag.replace('/', SEPARATOR)}"


def decode_name(name: str) -> tuple[str, str]:
    """(mode, tag). Bytes that are not UTF-8, as Python 2 could write them, show as `\\xNN`."""
    text = to_bytes(name).decode("utf-8", "backslashreplace")
    mode, _, tag = text.partition(SEPARATOR)
    return mode, tag.replace(SEPARATOR, "/")
