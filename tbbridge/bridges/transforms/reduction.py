"""Fewer points: the finite ones, one for each step or bin, or a few that draw the same picture."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tbbridge.arrays import LOWEST_STEP, Floats, Integers, Mask, stretches
from tbbridge.bridges.transforms.options import GivenOptions
from tbbridge.bridges.transforms.stage import Stage, on_each_curve
from tbbridge.model import Series


def finite_selection(given: GivenOptions) -> Iterator[Stage]:
    yield on_each_curve(_finite)


def reducing(given: GivenOptions) -> Iterator[Stage]:
    yield on_each_curve(reduce_steps, given.whole_number("bin", 1, least=1), given.get("reduce", "mean"))


def thinning(given: GivenOptions) -> Iterator[Stage]:
    yield on_each_curve(thin, given.whole_number("max_points", 2, least=2))


def _finite(curve: Series) -> Series:
    return curve.take(np.isfinite(curve.values))


def reduce_steps(width: int, how: str, curve: Series) -> Series:
    """A bin starts at a multiple of `width`, which becomes its step. Its time is that of its last point."""
    into_bin = curve.steps % width
    bins = np.where(curve.steps < LOWEST_STEP + into_bin, LOWEST_STEP, curve.steps - into_bin)
    order = np.argsort(bins, kind="stable")
    starts, counts = stretches(bins[order])
    chosen = order[starts if how == "first" else starts + counts - 1]
    with np.errstate(all="ignore"):
        values = (
            curve.values[chosen] if how in ("first", "last") else _summarise(how, curve.values[order], starts, counts)
        )
    return Series(bins[chosen], curve.wall_times[chosen], values)


def _summarise(how: str, values: Floats, starts: Integers, counts: Integers) -> Floats:
    if how in ("min", "max"):
        return (np.minimum if how == "min" else np.maximum).reduceat(values, starts)
    sums: Floats = np.add.reduceat(values.astype(np.float64), starts)
    if how == "sum":
        return sums
    if how == "mean":
        return sums / counts
    deviations = values - np.repeat(sums / counts, counts)
    spread: Floats = np.sqrt(np.add.reduceat(deviations**2, starts) / (counts - 1))
    return spread


def thin(most: int, curve: Series) -> Series:
    return curve if len(curve) <= most else curve.take(landmarks(curve.values, most))


def landmarks(values: Floats, most: int) -> Integers:
    """At most `most` positions, in order: both ends, and the extremes of equal stretches between them."""
    if len(values) <= most:
        return np.arange(len(values))
    inner, room = values[1:-1], most - 2
    count = max(room // (2 if np.isfinite(inner).all() else 3), 1)
    chosen = extremes(inner, np.arange(count) * len(inner) // count)[:room]
    return np.unique(np.concatenate(([0], chosen + 1, [len(values) - 1])))


def extremes(values: Floats, starts: Integers) -> Integers:
    """For the stretches that begin at `starts`: where each is highest, then lowest, then first not finite."""
    finite = np.isfinite(values)
    numbers = np.where(finite, values, np.nan)
    sizes = np.diff(starts, append=len(values))
    kinds = [numbers == np.repeat(extreme.reduceat(numbers, starts), sizes) for extreme in (np.fmax, np.fmin)]
    return np.concatenate([_first_from(starts, kind) for kind in (*kinds, ~finite)])


def _first_from(starts: Integers, mask: Mask) -> Integers:
    """The first true position at or after each start, where there is one."""
    positions = np.flatnonzero(mask)
    found = np.searchsorted(positions, starts)
    return positions[found[found < len(positions)]]
