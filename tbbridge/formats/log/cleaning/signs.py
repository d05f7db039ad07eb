"""Ruling out a pattern for a whole block, far sooner than a search would."""

from __future__ import annotations

import functools
import re
from typing import Any

from tbbridge.lazy import lazy_regex

# Plain characters and escaped punctuation, up to one that a repeat makes optional.
_LITERAL_START = lazy_regex(r"(?a)(?:(?:[\w %/:=,-]|\\[^\w\s])(?![*?{]))*")


def may_match(pattern: re.Pattern[Any], block: bytes) -> bool:
    """False if the block lacks a byte that each match starts with. A long log repeats itself, and so lacks most."""
    return all(byte in block for byte in _needed_bytes(pattern.pattern))


@functools.cache
def _needed_bytes(source: str | bytes) -> bytes:
    text = source if isinstance(source, str) else source.decode("latin-1")
    start = _LITERAL_START.match(text)
    return start[0].replace("\\", "").encode() if start and "|" not in text and "(?#" not in text else b""
