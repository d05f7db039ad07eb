"""The options of `plot` about the picture. They are checked before anything is read."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from tbbridge.errors import UsageError

FORMATS = ("png", "svg", "pdf")
_SMALLEST_PANEL, _LARGEST_PANEL = 1.5, 30.0


class PictureOptions(NamedTuple):
    """`seconds_per_step` is set where the steps themselves stand for elapsed time. `panel_size` is in inches."""

    by_time: bool
    log_x: bool
    log_y: bool
    y_range: tuple[float | None, float | None]
    x_label: str | None
    title: str | None
    panel_size: tuple[float, float] | None
    seconds_per_step: float | None = None


def _pair(given: Any, separator: str, refusal: UsageError) -> tuple[float | None, float | None]:
    """Two finite numbers from a text such as `0:1`, or from a pair. An empty one is None."""
    try:
        parts = given.split(separator) if isinstance(given, str) else given
        first, second = (None if part in (None, "") else float(part) for part in parts)
    except (TypeError, ValueError):
        raise refusal from None
    if not all(number is None or math.isfinite(number) for number in (first, second)):
        raise refusal
    return first, second


def parse_y_range(given: Any, log_y: bool) -> tuple[float | None, float | None]:
    refusal = UsageError(f"--y-range takes LOW:HIGH, where either may be left out, not {given!r}")
    low, high = (None, None) if given is None else _pair(given, ":", refusal)
    if low is not None and high is not None and low >= high:
        raise refusal
    if log_y and any(end is not None and end <= 0 for end in (low, high)):
        raise UsageError("with --log-y, --y-range takes numbers above 0")
    return low, high


def parse_panel_size(given: Any) -> tuple[float, float] | None:
    if given is None:
        return None
    refusal = UsageError(
        f"--panel-size takes WIDTHxHEIGHT, each from {_SMALLEST_PANEL:g} to {_LARGEST_PANEL:g} inches, not {given!r}"
    )
    width, height = _pair(given, "x", refusal)
    if width is None or height is None or min(width, height) < _SMALLEST_PANEL or max(width, height) > _LARGEST_PANEL:
        raise refusal
    return width, height
