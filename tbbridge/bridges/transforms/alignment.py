"""Curves side by side on common steps: interpolated between their points, never beyond their ends."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from tbbridge.arrays import Floats, Integers, changes, distance, rises
from tbbridge.bridges.transforms.reduction import reduce_steps
from tbbridge.model import Series

# Tables are built in slices of this many numbers, since unaligned runs make a table far larger than their points.
_SLICE = 1 << 20


class Alignment:
    """`steps` holds every step of any curve. Of several points at one step, the last counts."""

    def __init__(self, curves: Sequence[Series]) -> None:
        self.curves = [curve if rises(curve.steps).all() else reduce_steps(1, "last", curve) for curve in curves]
        self.had_repeats = sum(map(len, curves)) > sum(map(len, self.curves))
        self.steps: Integers = self.curves[0].steps
        if not share_steps(self.curves):
            self.steps = union_of([curve.steps for curve in self.curves])
        self.cells = len(self.curves) * len(self.steps)
        firsts = np.searchsorted(self.steps, [curve.steps[0] for curve in self.curves])
        ends = np.searchsorted(self.steps, [curve.steps[-1] for curve in self.curves], side="right")
        self.interpolates = bool((ends - firsts > [len(curve) for curve in self.curves]).any())
        self.covered_by_all = slice(int(firsts.max()), int(ends.min()))

    def tables(self, steps: Integers) -> Iterator[Floats]:
        """The values at `steps`, slice by slice, with a row for each curve and NaN where it has no value."""
        width = max(_SLICE // len(self.curves), 1024)
        for start in range(0, len(steps), width):
            yield np.array([_values_at(steps[start : start + width], curve) for curve in self.curves])


def share_steps(curves: Sequence[Series]) -> bool:
    return all(np.array_equal(curve.steps, curves[0].steps) for curve in curves[1:])


def union_of(lists: Sequence[Integers]) -> Integers:
    steps = np.sort(np.concatenate(lists), kind="stable")
    return steps[np.concatenate(([True], changes(steps)))]


def around(steps: Integers, curve: Series) -> Series:
    """The points from which the curve's values at `steps` follow; at least one."""
    first, last = np.searchsorted(curve.steps, steps[[0, -1]])
    return curve.take(slice(max(first - 1, 0), last + 1))


def _values_at(steps: Integers, curve: Series) -> Floats:
    curve = around(steps, curve)
    after = np.minimum(np.searchsorted(curve.steps, steps), len(curve) - 1)
    values = curve.values[after].astype(np.float64)
    between = curve.steps[after] != steps
    inside = np.flatnonzero(between & (steps > curve.steps[0]) & (steps < curve.steps[-1]))
    left, right = curve.take(after[inside] - 1), curve.take(after[inside])
    share = distance(left.steps, steps[inside]) / distance(left.steps, right.steps)
    with np.errstate(invalid="ignore", over="ignore"):
        blend = left.values + share * (right.values.astype(np.float64) - left.values)
    values[between] = np.nan
    values[inside] = np.where(np.isfinite(blend), blend, np.nan)
    return values
