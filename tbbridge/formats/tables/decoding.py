"""A file of text as UTF-8, however it was saved."""

from __future__ import annotations

import codecs
import functools
import re

from tbbridge.errors import SourceError, UsageError
from tbbridge.formats.base import HEAD_SIZE, Context
from tbbridge.formats.conventions.encoding import guess_encoding, text_of
from tbbridge.notices import NoticeKind
from tbbridge.storage import File

# How our own tables start. They are UTF-8 text, however many control characters their names hold.
_OURS = re.compile(rb'run([,\t])(?:tag\1)?step\1wall_time|\{"run":"')


@functools.lru_cache(maxsize=1)  # each table format looks at the same head in turn
def head_text(head: bytes) -> str | None:
    return head.decode(errors="replace") if _OURS.match(head) else text_of(head)


def read_utf8(file: File, context: Context) -> bytes:
    """The whole file as valid UTF-8, without a byte-order mark."""
    data = file.read(context.reporter)
    given = context.options.get("encoding")
    if not given and _OURS.match(data) and _is_utf8(data):
        return data
    if not given and text_of(data[:HEAD_SIZE]) is None:
        raise SourceError(f"{file.label}: is not text; save it as CSV, or name its encoding with --encoding")
    encoding = given or guess_encoding(data[:HEAD_SIZE])
    if encoding == "utf-8" and data.isascii():
        return data
    try:
        text = data.decode(encoding, "replace")
    except (LookupError, UnicodeError):
        raise UsageError(f"unknown encoding {encoding!r}; give one such as utf-8, gbk or cp1251") from None
    if "\ufffd" in text and "\ufffd".encode() not in data:
        line = text.count("\n", 0, text.index("\ufffd")) + 1
        message = f"line {line} is not valid {encoding}, so names may be garbled; name the encoding with --encoding"
        context.reporter.notify(NoticeKind.CAUTION, message, path=file.label)
    elif not given and not encoding.startswith("utf"):
        context.reporter.notify(NoticeKind.INFERRED, f"read as {encoding} (--encoding names another)", path=file.label)
    return text.encode("utf-8", "replace").removeprefix(codecs.BOM_UTF8)


def _is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False
