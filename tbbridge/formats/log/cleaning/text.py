"""Stage 1: bytes as they were saved become blocks of whole lines in UTF-8, free of terminal codes."""

from __future__ import annotations

import re
from collections.abc import Sequence

from tbbridge.formats.conventions.encoding import TextDecoder
from tbbridge.formats.conventions.endings import REACH
from tbbridge.formats.log.cleaning.consoles import Console, Wrapping
from tbbridge.formats.log.cleaning.ending import cut_value
from tbbridge.formats.log.cleaning.signs import may_match
from tbbridge.lazy import lazy_regex

LONGEST_LINE = 250_000

_TERMINAL_CODES = lazy_regex(
    rb"\x1b(?:\[[0-?]*[ -/]*(?:[@-~]|\Z)|\Z|\][^\x07\x1b\r\n]{0,2000}(?:\x07|\x1b\\)?|[()][0-~]|[0-~])"
    # Copied from a page or passed through syslog, the escape character is spelled out.
    rb"|(?:\^\[|#033|\xe2\x90\x9b)\[[\d;]*[A-Za-z]"
)
_SPELLED_ESCAPES = (b"^[[", b"#033[", b"\xe2\x90\x9b")
_BACK_TO_LINE_START = lazy_regex(rb"\x1b\[(?:[01]?G|\d{3,}D)")
_BACKSPACES = lazy_regex(rb"(\x08+)")
_LINE_WITH_BACKSPACE = lazy_regex(rb"(?<![^\r\n])[^\r\n\x08]*\x08[^\r\n]*")
# A long list, as NumPy wraps it.
_ITEMS = rb"[-+\d.einfa, ]{1,200}"
_WRAPPED_LIST = lazy_regex(rb"\[%b(?:\n %b){1,30}\]" % (_ITEMS, _ITEMS))
# A quick sign that there is one: the line on which it ends.
_END_OF_LIST = lazy_regex(rb"\n %b\]" % _ITEMS)
_UNFINISHED_LIST = lazy_regex(rb"\[%b(?:\r?\n %b){0,29}\r?\n\Z" % (_ITEMS, _ITEMS))
_INDENTED_LINE = lazy_regex(rb"\n ")
_LONGEST_WRAPPED = 7000
_RETURNS_BEFORE_FEED = lazy_regex(rb"\r(?<!\r\r)\r*\n")
_LOOK_ALIKES = {"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u3000": " ", "\ufeff": "", "\u200b": "", "\ufffd": " "}
_LOOK_ALIKES |= dict.fromkeys("┆┊", "│")


class Cleaner:
    """Takes the bytes of a log in pieces of any size.

    `long_lines` counts the lines left out for their length. `cut_value` is the start of a number that the log ended in.
    """

    def __init__(
        self, encoding: str | None = None, ignore: Sequence[re.Pattern[str]] = (), wrappings: Sequence[Wrapping] = ()
    ) -> None:
        self.long_lines = 0
        self.cut_value = ""
        self.decoder = TextDecoder(encoding)
        self._ignore = ignore
        self._tail = self._latest = b""
        self._is_skipping = False
        self._console = Console(wrappings)
        self._continued = [wrapping.continued for wrapping in wrappings if wrapping.continued]

    def feed(self, data: bytes, *, is_last: bool = False) -> bytes:
        """The lines that `data` completes. An unfinished one waits for more, unless nothing more will come."""
        may_go_on = bool(data) and not is_last
        data = self._tail + self.decoder.transcode(data, is_last=is_last)
        if b"\0" in data:
            data = data.replace(b"\0", b"")
        if self._is_skipping:
            line_end = re.search(rb"[\r\n]", data)
            self._is_skipping = line_end is None
            data = data[line_end.start() :] if line_end else b""
        # A carriage return at the very end may be the first half of a Windows line end.
        end = len(data) if is_last else max(data.rfind(b"\n"), data.rstrip(b"\r").rfind(b"\r")) + 1
        if not is_last and (unfinished := self._unfinished(data, end)) < end:
            end = max(data.rfind(b"\n", 0, unfinished), data.rfind(b"\r", 0, unfinished)) + 1
        block, self._tail = data[:end], data[end:]
        if self._tail.endswith(b"\r\r"):
            self._tail = self._tail.rstrip(b"\r") + b"\r"
        if len(self._tail) > LONGEST_LINE + 1:
            self.long_lines += 1
            self._tail, self._is_skipping = b"", not self._tail.endswith(b"\r")
        block = self.decoder.decode_lines(self._without_long_lines(block))
        block = _as_displayed(_without_look_alikes(block))
        block = self._unwrapped(self._console.feed(block, may_go_on=may_go_on))
        block = self._without_ignored(block) if self._ignore else block
        self._latest = (self._latest + block[-REACH:])[-REACH:]
        if is_last and block[-1:].strip():
            self.cut_value = cut_value(self._latest.decode(errors="replace"))
        return block.removesuffix(self.cut_value.encode())

    def _unfinished(self, data: bytes, end: int) -> int:
        """Where a message starts that may go on after `end`, or else `end`."""
        start = max(0, end - _LONGEST_WRAPPED)
        if wrapped := _UNFINISHED_LIST.search(data, start, end):
            return wrapped.start()
        last = data.rfind(b"\n", 0, max(0, end - 1)) + 1
        line = data[max(start, last) : end].decode(errors="replace")
        return last if any(continued.search(line) for continued in self._continued) else end

    def _unwrapped(self, block: bytes) -> bytes:
        """`block` with each list, and each line that a dialect calls continued, joined into one line."""
        if b"]" in block and _END_OF_LIST.search(block):
            block = _WRAPPED_LIST.sub(lambda value: value[0].replace(b"\n", b" "), block)
        for continued in self._continued:
            if may_match(continued, block) and _INDENTED_LINE.search(block):
                block = continued.sub(lambda end: end[0].replace("\n", " "), block.decode(errors="replace")).encode()
        return block

    def _without_long_lines(self, block: bytes) -> bytes:
        kept, start, position = [], 0, 0
        while position + LONGEST_LINE < len(block):
            reach = position + LONGEST_LINE + 1
            last_end = block.rfind(b"\n", position, reach)
            last_end = block.rfind(b"\r", position, reach) if last_end < 0 else last_end
            if last_end >= 0:
                position = last_end + 1
                continue
            self.long_lines += 1
            kept.append(block[start:position])
            line_end = re.compile(rb"[\r\n]").search(block, reach)
            start = position = line_end.start() if line_end else len(block)
        return b"".join([*kept, block[start:]]) if kept else block

    def _without_ignored(self, block: bytes) -> bytes:
        return b"".join(
            line
            for line in block.splitlines(keepends=True)
            if not any(pattern.search(line.rstrip(b"\r\n").decode(errors="replace")) for pattern in self._ignore)
        )


def _without_look_alikes(block: bytes) -> bytes:
    if not block.isascii():
        for odd, plain in _LOOK_ALIKES.items():
            block = block.replace(odd.encode(), plain.encode())
    return block


def _as_displayed(block: bytes) -> bytes:
    """`block` without terminal codes and backspaces. A carriage return then ends only lines that were drawn over."""
    if b"\x1b" in block:
        block = _BACK_TO_LINE_START.sub(b"\r", block)
    if b"\x1b" in block or (b"[" in block and any(mark[0] in block and mark in block for mark in _SPELLED_ESCAPES)):
        block = _TERMINAL_CODES.sub(b"", block)
    if b"\x08" in block:
        block = _LINE_WITH_BACKSPACE.sub(_apply_backspaces, block)
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n")
        if b"\r\n" in block:
            block = _RETURNS_BEFORE_FEED.sub(b"\n", block)
    return block


def _apply_backspaces(line: re.Match[bytes]) -> bytes:
    first, *rest = _BACKSPACES.split(line[0])
    shown, redrawn = bytearray(first), []
    for backspaces, text in zip(rest[::2], rest[1::2], strict=True):
        if not text.strip():
            continue
        if len(backspaces) >= len(shown.decode(errors="replace")):
            redrawn.append(bytes(shown))
            shown.clear()
        elif len(backspaces) <= len(text):
            del shown[-len(backspaces) :]
        else:
            # A jump back into a bar, to write a count over its middle.
            shown += b" "
        shown += text
    return b"\r".join([*redrawn, bytes(shown)])
