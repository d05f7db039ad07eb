"""The value that one curve had when each point of another was logged."""

from __future__ import annotations

import numpy as np

from tbbridge.arrays import Floats, Integers, changes, stretches
from tbbridge.bridges.transforms.stage import goes_back
from tbbridge.model import Series


class Lookup:
    """Finds the value of `axis` at a point's step, or else at the nearest step before it.

    Where `axis` has a step several times, wall times or the order of the points decide which is meant.
    """

    def __init__(self, axis: Series) -> None:
        self._axis = axis
        self._restarted = goes_back(axis)
        self._has_clock = np.isfinite(axis.wall_times).all() and axis.wall_times.min() < axis.wall_times.max()
        self._sorted = axis.take(np.argsort(axis.steps, kind="stable"))
        self._starts, self._counts = stretches(self._sorted.steps)
        self._steps = self._sorted.steps[self._starts]

    def values_for(self, curve: Series) -> Floats:
        """NaN for the points before the first step of the axis."""
        if np.array_equal(curve.steps, self._axis.steps):
            return self._axis.values
        group = np.searchsorted(self._steps, curve.steps, side="right") - 1
        too_early = group < 0
        group[too_early] = 0
        chosen = self._starts[group] + self._counts[group] - 1
        exact = curve.steps == self._steps[group]
        unsure = (self._counts[group] > 1) & (exact | self._restarted | goes_back(curve))
        if unsure.any():
            chosen[unsure] = self._choose(curve.take(unsure), group[unsure])
        return np.where(too_early, np.nan, self._sorted.values[chosen])

    def _choose(self, points: Series, group: Integers) -> Integers:
        turn, turns = _turns(points.steps)
        is_timed = self._has_clock and np.isfinite(points.wall_times).all()
        otherwise = self._by_time(points, group) if is_timed else self._by_order(group, turn, turns)
        return np.where(turns == self._counts[group], self._starts[group] + turn, otherwise)

    def _by_order(self, group: Integers, turn: Integers, turns: Integers) -> Integers:
        """The first point at a step gets the first value there, the second the next different value, and so on."""
        values = self._sorted.values
        is_new = np.concatenate(([True], changes(values)))
        is_new[self._starts] = True
        new_values = np.flatnonzero(is_new)
        first = np.searchsorted(new_values, self._starts)
        available = np.diff(first, append=len(new_values))[group]
        chosen: Integers = new_values[first[group] + np.minimum(turn, turn * available // turns)]
        return chosen

    def _by_time(self, points: Series, group: Integers) -> Integers:
        """The value logged at the same moment, or else the latest before it."""
        # Complex numbers sort by their real part first: here by step, then by time.
        keys = np.repeat(np.arange(len(self._starts)), self._counts) + 1j * self._sorted.wall_times
        order = np.argsort(keys, kind="stable")
        keys, wanted = keys[order], group + 1j * points.wall_times
        found = np.minimum(np.searchsorted(keys, wanted), np.searchsorted(keys, wanted, side="right") - 1)
        return order[np.maximum(found, self._starts[group])]


def _turns(steps: Integers) -> tuple[Integers, Integers]:
    """For each point, how many before it have its step, and how many have it in all."""
    order = np.argsort(steps, kind="stable")
    starts, counts = stretches(steps[order])
    turn, turns = np.empty_like(order), np.empty_like(order)
    turn[order] = np.arange(len(steps)) - np.repeat(starts, counts)
    turns[order] = np.repeat(counts, counts)
    return turn, turns
