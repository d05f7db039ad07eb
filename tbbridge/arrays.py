"""Names for the array types, and NumPy idioms that several parts use."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tbbridge.model import Series

Integers = NDArray[np.int64]
Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]

LOWEST_STEP, HIGHEST_STEP = -(2**63), 2**63 - 1


def changes(values: NDArray[Any]) -> Mask:
    """Which values differ from the one before. As in `rises` and `falls`, the first value has no item."""
    differs: Mask = values[1:] != values[:-1]
    return differs


def rises(values: NDArray[Any]) -> Mask:
    return values[1:] > values[:-1]


def falls(values: NDArray[Any]) -> Mask:
    return values[1:] < values[:-1]


def stretches(keys: NDArray[Any]) -> tuple[Integers, Integers]:
    """Where each stretch of equal neighbours starts, and how long it is. `keys` is not empty."""
    starts = np.flatnonzero(np.concatenate(([True], changes(keys))))
    return starts, np.diff(starts, append=len(keys))


def distinct(values: NDArray[Any]) -> NDArray[Any]:
    """As `np.unique`. That and `np.median` import masked arrays, which takes longer than reading a small log."""
    ordered = np.sort(values)
    return np.concatenate((ordered[:1], ordered[1:][unequal(ordered[1:], ordered[:-1])]))


def median(values: NDArray[Any]) -> float:
    """As `np.median`, of values that are not empty."""
    middle = [(len(values) - 1) // 2, len(values) // 2]
    ordered = np.partition(values, [*middle, -1])
    return np.nan if np.isnan(ordered[-1]) else float(ordered[middle].mean())


def distance(low: Integers, high: Integers) -> NDArray[np.uint64]:
    """`high - low`, which may not fit a signed number."""
    return (high - low).view(np.uint64)


def unequal(first: NDArray[Any], second: NDArray[Any]) -> Mask:
    """`first != second`, with NaN equal to NaN."""
    differs: Mask = (first != second) & ~(np.isnan(first) & np.isnan(second))
    return differs


def canonical(numbers: NDArray[Any]) -> NDArray[Any]:
    """`numbers` with one NaN for all NaNs and one zero for both, so that equal ones have equal bits."""
    return np.where(np.isnan(numbers), numbers.dtype.type("nan"), numbers + 0) if numbers.dtype.kind == "f" else numbers


def as_logged(value: np.floating[Any]) -> float:
    """A float32 as the short number that was logged, 0.1 and not 0.10000000149."""
    return float(str(value))


def last_reached(steps: Integers, step: float) -> int | None:
    """The place of the last point at `step`, or else at the nearest step before it."""
    reached = steps <= step
    return int(np.flatnonzero(steps == steps[reached].max())[-1]) if reached.any() else None


def earliest_time(curves: Iterable[Series]) -> float:
    """NaN if no point has a wall time, or if all have 0, which event files hold in place of an unknown one."""
    known = (curve.wall_times[np.isfinite(curve.wall_times)] for curve in curves)
    ends = [float(end) for times in known if len(times) for end in (times.min(), times.max())]
    return min(ends) if any(ends) else np.nan
