"""Undoing the wrapping of messages that dialects describe."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from tbbridge.formats.log.cleaning.signs import may_match
from tbbridge.lazy import lazy_regex
from tbbridge.wording import text_width

ROW_GROUPS = ("stamp", "level", "message", "source")
_WIDEST = 1000
_GAP = lazy_regex("  +")
_NUMBER_START = lazy_regex(r"[-+.]?\d|nan|inf")
_MOST_PADDING = 12
_MOST_SIGNS = 20
_MOST_ROWS_HELD = 200


class Wrapping(NamedTuple):
    """A dialect's keys `continued`, `console`, `signs` and `recognise`."""

    continued: re.Pattern[str] | None
    row: re.Pattern[str] | None
    signs: list[re.Pattern[str]]
    recognise: re.Pattern[str]

    def shows_console(self, block: bytes) -> bool:
        signs = [sign for sign in self.signs if may_match(sign, block)]
        # Latin-1 is the quickest to decode, and keeps the positions.
        text = block.decode("latin-1") if signs else ""
        places = (found.start() for sign in signs for found in itertools.islice(sign.finditer(text), _MOST_SIGNS))
        starts = (block.rfind(b"\n", max(0, place - _WIDEST), place) + 1 for place in places)
        samples = (block[start : start + 2 * _WIDEST].decode(errors="replace") for start in starts)
        return not self.signs or any(map(self.recognise.search, samples))


class Console:
    """Joins the rows of each message that a logger wraps in a column of its own, and pads to the console's width."""

    def __init__(self, wrappings: Sequence[Wrapping]) -> None:
        self._wrappings = [wrapping for wrapping in wrappings if wrapping.row]
        self._stamp = ""
        self._row: re.Pattern[str] | None = None
        self._held = b""

    def feed(self, block: bytes, *, may_go_on: bool) -> bytes:
        """While the log `may_go_on`, its last message waits for the rest of its rows."""
        self._row = self._row or next((each.row for each in self._wrappings if each.shows_console(block)), None)
        if self._row is None:
            return block
        lines = (self._held + block).decode(errors="replace").split("\n")
        unwrapped: list[str] = []
        self._held, start = b"", 0
        while start < len(lines):
            line, end = lines[start], start + 1
            if found := self._first_row(line):
                self._stamp = found["stamp"] or ""
                column, width = found.start("message"), text_width(line)
                while end < len(lines) and self._goes_on(lines[end], column, width, line.isascii()):
                    end += 1
                if may_go_on and end == len(lines) - 1 and not lines[end] and end - start < _MOST_ROWS_HELD:
                    self._held = "\n".join(lines[start:]).encode()
                    return "\n".join([*unwrapped, ""]).encode()
                rows = [found["message"] or "", *(row[column:] for row in lines[start + 1 : end])]
                messages = _joined(rows, width - column - len(found["source"] or ""))
                line = "\n".join(found.string[:column] + message for message in messages)
            unwrapped.append(line)
            start = end
        return "\n".join(unwrapped).encode()

    def _first_row(self, line: str) -> re.Match[str] | None:
        """The parts of a row that starts a message. Its time is left blank where it is the same as the one above."""
        assert self._row is not None
        rest = line.removeprefix(" " * len(self._stamp))
        found = self._row.fullmatch(line if rest == line else self._stamp + rest) if len(line) <= _WIDEST else None
        return found if found and (found["level"] or found["source"] or (rest == line and found["stamp"])) else None

    def _goes_on(self, line: str, column: int, width: int, is_ascii: bool) -> bool:
        # Consoles differ on the width of an emoji.
        is_as_wide = abs(text_width(line) - width) <= (0 if is_ascii and line.isascii() else 2)
        return line.startswith(" " * column) and is_as_wide and not self._first_row(line)


def _joined(rows: list[str], room: int) -> list[str]:
    """The lines of a wrapped message. A row continues the one above if its first word had no room there."""
    rows = [row.rstrip() for row in rows]
    messages = [rows[:1]]
    widest_gap = min(_MOST_PADDING, max(map(len, _GAP.findall("|".join(rows))), default=1))
    for above, row in itertools.pairwise(rows):
        word = row.partition(" ")[0]
        # The blanks that stood between them are gone. Those before a padded number may have been many.
        is_padded = _NUMBER_START.match(word) and not above[-1:].isdigit()
        if not word or text_width(above) + (_MOST_PADDING if is_padded else widest_gap) + text_width(word) <= room:
            messages.append([row])
        else:
            is_one_word = " " not in above and text_width(above) >= room
            messages[-1].append(row if is_one_word else f" {row}")
    return list(map("".join, messages))
