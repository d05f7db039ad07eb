"""One line that stands for all lines of its shape."""

from __future__ import annotations

import bisect
import re

from tbbridge.lazy import lazy_regex
from tbbridge.native import text as native

#: In `Line.masked`, a number.
NUMBER = "\x01\x02*"
#: In `Line.masked`, text that a rule has used up, such as a timestamp. No name reaches across it.
CUT = "\x03"
#: In `Line.masked`, the units and blanks of a duration such as `1m 09s`.
TIME_UNIT = "\x05"
#: In `Line.masked`, a character of a number that belongs to a name.
LETTER = "ǂ"

find_numbers = lazy_regex(native.NUMBER).finditer
_CONTROLS = dict.fromkeys([*range(9), *range(10, 32)], " ")


def pattern(source: str) -> re.Pattern[str]:
    """A regular expression for masked text, in which `<N>` is a number."""
    return lazy_regex(source.replace("<N>", f"(?:{NUMBER}(?!\x02))"))


def escaped(word: str) -> str:
    """A regular expression for `word` that a user can read: `re.escape` also escapes `-`, `#` and others."""
    return re.sub(r"[][(){}.*+?^$|\\]", r"\\\g<0>", word)


class Line:
    """`masked` is as long as `text`, so a place in one is a place in the other. A slot is a number's ordinal."""

    def __init__(self, text: str) -> None:
        self.spans = [found.span() for found in find_numbers(text)]
        self.text = text.translate(_CONTROLS)
        self._starts = [start for start, _ in self.spans]
        self._letters = list(self.text)
        for start, end in self.spans:
            self._letters[start:end] = "\x01" + "\x02" * (end - start - 1)
        self._masked: str | None = None

    @property
    def masked(self) -> str:
        if self._masked is None:
            self._masked = "".join(self._letters)
        return self._masked

    def cover(self, start: int, end: int, filler: str = CUT) -> None:
        self._letters[start:end] = filler * (end - start)
        self._masked = None

    def slots(self, start: int, end: int) -> range:
        """The slots of the numbers that start in this stretch."""
        return range(bisect.bisect_left(self._starts, start), bisect.bisect_left(self._starts, end))

    def slot_around(self, place: int) -> int:
        return bisect.bisect_right(self._starts, place) - 1

    def number(self, slot: int) -> str:
        start, end = self.spans[slot]
        return self.text[start:end]

    def is_whole(self, slot: int) -> bool:
        return self.number(slot).lstrip("+-").isdigit()

    def is_whole_at(self, place: int) -> bool:
        return self.is_whole(self.slot_around(place))
