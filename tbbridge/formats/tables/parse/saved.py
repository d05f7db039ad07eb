"""What the loaders of pickles and saved arrays return, and the limits that they share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from tbbridge import limits
from tbbridge.errors import LimitError

#: A matrix that has more rows and more columns than this holds weights or samples.
MOST_CURVES_IN_MATRIX = 16
MOST_BYTES = 500 * 10**6
UNFOLDS = "unfolds to far more than its size, so it is corrupt or holds no training curves"


class Glimpse(NamedTuple):
    """What the start of a file shows: the keys of its values, and whether it is just an array or a list."""

    keys: Sequence[str] = ()
    is_nameless: bool = False
    may_hold_curves: bool = True


class Saved(NamedTuple):
    """`value` is made of dicts with text keys, lists, arrays, numbers, text, None and `Unloaded`.

    `refused` has the classes and functions that a pickle names, other than those of plain data.
    """

    value: Any
    refused: Sequence[str] = ()


class Unloaded(NamedTuple):
    """Stands for a value that is no curve. `what` describes it: `an array of 784 x 10`, `torch.Tensor`."""

    what: str


class TooLargeError(ValueError):
    """A file is too deep, unfolds too far or is too large to read on a guess, though it may be intact."""


def unless_curves(shape: Sequence[int]) -> Unloaded | None:
    """What stands for an array of this shape, or None if it may hold curves."""
    sides = [side for side in shape if side != 1]
    if len(sides) < 2 or not math.prod(sides) or (len(sides) == 2 and min(sides) <= MOST_CURVES_IN_MATRIX):
        return None
    return Unloaded(f"an array of {' x '.join(map(str, shape))}")


def check_size(size: int, most: int = MOST_BYTES) -> None:
    """The error does not name the file, which the loaders leave to their caller."""
    if size > limits.allowed(most):
        raise LimitError(limits.refusal("the size that it claims or holds", most))
