"""What an expression works on: numbers, text and curves."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tbbridge.bridges.transforms.hparams import typed
from tbbridge.model import HParam, Series


class Curve(NamedTuple):
    """`tag` is set while the points are those of that tag. A condition's values are 1 and 0."""

    series: Series
    tag: str = ""
    is_condition: bool = False


Value = HParam | Curve


class NoValueError(Exception):
    """The expression has no value for this run. The message says why."""


class MisuseError(Exception):
    """A function is used in a way that no run could make right."""


def as_number(value: HParam) -> float:
    """Settings are often stored as text, such as `1e-3`."""
    number = typed(value) if isinstance(value, str) else value
    if isinstance(number, str):
        raise NoValueError(f"{value!r} is text, not a number")
    return number


def as_curve(value: Value) -> Curve:
    """A number is a curve of one point, since a constant that one log repeats is a setting in another."""
    return value if isinstance(value, Curve) else Curve(Series([0], None, [as_number(value)]))


def with_values(series: Series, values: np.ndarray) -> Series:
    return Series(series.steps, series.wall_times, values)
