"""The count, mean and standard deviation of many curves with different steps, without a table of them all.

Between two neighbouring steps each curve is a straight line, so the sum of a group of curves is one too, and their
squared deviations add up to a parabola. Groups are merged in pairs, so the work is the points times log(curves).
Running sums would be quicker still, but one spike would spoil them for good.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tbbridge.arrays import Floats, Integers, distance
from tbbridge.bridges.transforms.alignment import around, union_of
from tbbridge.model import Series

STATISTICS = ("count", "mean", "std")
_LARGEST_SAFE = 1e100  # to square and add up


class _Points(NamedTuple):
    """At each step: the number of values, their sum, and the sum of their squared deviations from the mean."""

    runs: Floats
    total: Floats
    squares: Floats


class _Lines(NamedTuple):
    """At `x` steps past a step and before the next, the sum is `total + slope * x`.

    The squared deviations are `(spread + widening * x) ** 2 + least`. Multiplied out, that would lose half its digits
    where curves cross.
    """

    runs: Floats
    total: Floats
    slope: Floats
    spread: Floats
    widening: Floats
    least: Floats


class _Moments(NamedTuple):
    steps: Integers
    points: _Points
    lines: _Lines


def are_in_range(curves: Sequence[Series]) -> bool:
    sizes = (np.abs(curve.values, dtype=np.float64) for curve in curves)
    return not any(((size > _LARGEST_SAFE) & np.isfinite(size)).any() for size in sizes)


@np.errstate(all="ignore")
def moments_at(steps: Integers, curves: Sequence[Series]) -> dict[str, Floats]:
    """By the name of the statistic. The curves have rising steps, of which `steps` is a stretch with none left out."""
    group = _group_of([around(steps, curve) for curve in curves])
    first = int(np.searchsorted(group.steps, steps[0]))
    count, total, squares = (column[first : first + len(steps)] for column in group.points)
    deviation = np.where(np.isfinite(total), np.sqrt(squares / np.maximum(count - 1, 0)), np.nan)
    return dict(zip(STATISTICS, (count, total / count, deviation), strict=True))


def _group_of(curves: Sequence[Series]) -> _Moments:
    if len(curves) == 1:
        return _alone(curves[0])
    first, second = _group_of(curves[: len(curves) // 2]), _group_of(curves[len(curves) // 2 :])
    steps = union_of([first.steps, second.steps])
    (points, lines), (other_points, other_lines) = _at(steps, first), _at(steps, second)
    return _Moments(steps, _merged_points(points, other_points), _merged_lines(lines, other_lines))


def _alone(curve: Series) -> _Moments:
    values, zeros = curve.values.astype(np.float64), np.zeros(len(curve))
    slopes = np.append(np.diff(values) / distance(curve.steps[:-1], curve.steps[1:]), np.nan)
    is_point, is_line = ~np.isnan(values), np.isfinite(slopes)
    lines = _Lines(is_line * 1.0, np.where(is_line, values, 0), np.where(is_line, slopes, 0), zeros, zeros, zeros)
    return _Moments(curve.steps, _Points(is_point * 1.0, np.where(is_point, values, 0), zeros), lines)


def _at(steps: Integers, group: _Moments) -> tuple[_Points, _Lines]:
    """The group at more steps than its own."""
    own = np.searchsorted(steps, group.steps)
    # Before the first step this is -1, and the line after the last step is as empty.
    before = np.repeat(np.arange(-1, len(own)), np.diff(own, prepend=0, append=len(steps)))
    past = distance(group.steps[before], steps).astype(np.float64)
    count, total, slope, spread, widening, least = (column[before] for column in group.lines)
    total += slope * past
    spread += widening * past
    points = _Points(count.copy(), total.copy(), spread**2 + least)
    for column, exact in zip(points, group.points, strict=True):
        column[own] = exact
    return points, _Lines(count, total, slope, spread, widening, least)


def _between(runs: Floats, total: Floats, other_runs: Floats, other_total: Floats) -> Floats:
    """Merging two groups adds the square of this to their squared deviations."""
    weight = np.sqrt(runs * other_runs / np.maximum(runs + other_runs, 1))
    weighted: Floats = weight * (total / np.maximum(runs, 1) - other_total / np.maximum(other_runs, 1))
    return weighted


def _merged_points(one: _Points, other: _Points) -> _Points:
    between = _between(one.runs, one.total, other.runs, other.total)
    return _Points(one.runs + other.runs, one.total + other.total, one.squares + other.squares + between**2)


def _merged_lines(one: _Lines, other: _Lines) -> _Lines:
    between = (
        _between(one.runs, one.total, other.runs, other.total),
        _between(one.runs, one.slope, other.runs, other.slope),
    )
    # The squares of three lines add up to the square of one and a constant.
    terms = [(one.spread, one.widening), (other.spread, other.widening), between]
    widening = np.sqrt(sum(rise**2 for _, rise in terms))
    ratio = np.where(widening**2 > 0, sum(start * rise for start, rise in terms) / widening**2, 0)
    least = one.least + other.least + sum((start - ratio * rise) ** 2 for start, rise in terms)
    count, total, slope = one.runs + other.runs, one.total + other.total, one.slope + other.slope
    return _Lines(count, total, slope, ratio * widening, widening, least)
