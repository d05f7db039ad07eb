"""Masking the numbers in lines of text."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tbbridge.native import _text_py, compiled

NUMBER = _text_py.NUMBER
_scan_lines = (compiled("_text") or _text_py).scan_lines


class Scan(NamedTuple):
    """A block of text as columns. A line ends at a line feed or a carriage return.

    A shape is a line with the byte 1 for each number, one space or tab for each run of blanks between words,
    and its carriage return if it ended in one.
    """

    shapes: list[bytes]  # each once, in order of appearance
    ids: NDArray[np.int32]  # for each line, its shape
    starts: NDArray[np.int32]  # for each line, its offset; then the size of the text
    firsts: NDArray[np.int32]  # for each line, where its numbers start in `numbers`
    numbers: NDArray[np.float64]


def scan(data: bytes) -> Scan:
    shapes, ids, starts, firsts, numbers = _scan_lines(data)
    return Scan(
        shapes,
        np.frombuffer(ids, np.int32),
        np.frombuffer(starts, np.int32),
        np.frombuffer(firsts, np.int32),
        np.frombuffer(numbers, np.float64),
    )
