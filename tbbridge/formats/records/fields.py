"""The fields of many protobuf messages at once: NumPy takes the first of each, then the second, and so on."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tbbridge.arrays import Integers, Mask
from tbbridge.native.wire import LONGEST_FIELD_HEAD, SIZED, VARINT

Bytes = NDArray[np.uint8]

#: The data ends in this, so that no read leaves it.
PADDING = bytes(LONGEST_FIELD_HEAD)
_MOST_FIELDS = 8
_LONGEST_VARINT = 7


class Spans(NamedTuple):
    """The content of some fields, and the message that each is in."""

    messages: Integers
    starts: Integers
    ends: Integers

    def take(self, chosen: Mask | Integers) -> Spans:
        return self if chosen.dtype == bool and chosen.all() else Spans(*(column[chosen] for column in self))


def varints(data: Bytes, starts: Integers) -> tuple[Integers, Integers]:
    """The varints at `starts`, and where they end. One of over 49 bits ends past the data."""
    numbers, ends = data.take(starts).astype(np.int64), starts + 1
    longer = np.flatnonzero(numbers > 0x7F)
    for shift in range(7, 7 * _LONGEST_VARINT, 7):
        if not len(longer):
            return numbers, ends
        chosen = slice(None) if len(longer) == len(starts) else longer
        following = data.take(ends[chosen]).astype(np.int64)
        numbers[chosen] += (following - 1) << shift  # the 1 is the flag of the byte before
        ends[chosen] += 1
        longer = longer[following > 0x7F]
    ends[longer] = len(data) - len(PADDING) // 2
    return numbers, ends


class Fields:
    """The first few fields of the messages between `starts` and `ends`. `is_whole` marks those read to their end.

    Only varints and sized fields are known.
    """

    def __init__(self, data: Bytes, starts: Integers, ends: Integers) -> None:
        self.is_whole: Mask = starts == ends
        self._rounds: list[tuple[Integers, Spans]] = []  # the key and the content of one field of each message
        messages = np.flatnonzero(~self.is_whole)
        heads, limits = starts[messages], ends[messages]
        while len(messages) and len(self._rounds) < _MOST_FIELDS:
            keys, after_key = varints(data, heads)
            numbers, after_number = varints(data, after_key)
            is_sized = keys & 7 == SIZED
            found = Spans(messages, np.where(is_sized, after_number, after_key), after_number + numbers * is_sized)
            is_sound = (found.ends <= limits) & (is_sized | (keys & 7 == VARINT)) & (keys > 7)
            self._rounds.append((keys * is_sound, found))
            goes_on = is_sound & (found.ends < limits)
            self.is_whole[messages[is_sound & ~goes_on]] = True
            messages, heads, limits = messages[goes_on], found.ends[goes_on], limits[goes_on]

    def count(self, *numbers: int) -> Integers:
        """How many fields with one of these numbers each message has."""
        counts = np.zeros(len(self.is_whole), np.int64)
        for keys, found in self._rounds:
            counts[found.messages] += np.isin(keys >> 3, numbers)
        return counts

    def spans(self, number: int, wire_type: int = SIZED, among: Mask | None = None) -> Spans:
        """The fields of one number, in the order of the data."""
        parts = [found.take(keys == number << 3 | wire_type) for keys, found in self._rounds]
        spans = Spans(*map(np.concatenate, zip(np.zeros((3, 0), np.int64), *parts, strict=True)))
        spans = spans.take(np.argsort(spans.starts, kind="stable"))
        return spans if among is None else spans.take(among[spans.messages])
