"""Merging the points of many curves into time order, as a trainer would have written them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tbbridge.arrays import Integers, distinct, falls
from tbbridge.model import Series

_STRETCH_POINTS = 1 << 18
# A stretch slices every curve, so with many curves it must be longer to be worth that cost.
_FEWEST_POINTS_OF_A_CURVE = 100
_SAMPLES_IN_A_STRETCH = 64


class Stretch(NamedTuple):
    """The points of all curves in one span of time.

    `points` holds the curves one after another, with float32 values and 0 for an unknown time. `curve_numbers` gives
    each point's curve, and `order` the indices that sort the points.
    """

    curve_numbers: NDArray[np.uint32]
    points: Series
    order: NDArray[np.intp]


def in_time_order(curves: Sequence[Series]) -> Iterator[Stretch]:
    """The points sorted by time and then by step, a stretch at a time so that a long run is not copied whole.

    The sort keys are each curve's running maxima, so a curve whose times or steps go back keeps its own order.
    """
    size = max(_STRETCH_POINTS, _FEWEST_POINTS_OF_A_CURVE * len(curves))
    if sum(map(len, curves)) <= size:
        lengths, points = _concatenated(curves)
        yield _sorted(lengths, points, *_sort_keys(points.wall_times, points.steps, lengths))
        return
    keys = [_sort_keys(_zero_if_unknown(curve.wall_times), curve.steps, np.array([len(curve)])) for curve in curves]
    for starts, ends in pairwise(_cuts(keys, size).tolist()):
        parts = list(map(slice, starts, ends))
        lengths, points = _concatenated([curve.take(part) for curve, part in zip(curves, parts, strict=True)])
        times = np.concatenate([own[part] for (own, _), part in zip(keys, parts, strict=True)])
        steps = np.concatenate([own[part] for (_, own), part in zip(keys, parts, strict=True)])
        yield _sorted(lengths, points, times, steps)


def _concatenated(curves: Sequence[Series]) -> tuple[Integers, Series]:
    with np.errstate(over="ignore", invalid="ignore"):
        values = np.concatenate([curve.values for curve in curves], dtype=np.float32)
    times = _zero_if_unknown(np.concatenate([curve.wall_times for curve in curves]))
    return np.array(list(map(len, curves))), Series(np.concatenate([curve.steps for curve in curves]), times, values)


def _sorted(lengths: Integers, points: Series, times: NDArray[Any], steps: NDArray[Any]) -> Stretch:
    return Stretch(np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths), points, np.lexsort((steps, times)))


def _zero_if_unknown(times: NDArray[np.float64]) -> NDArray[np.float64]:
    is_known = np.isfinite(times)
    if is_known.all():
        return times
    known = np.zeros(len(times))
    np.copyto(known, times, where=is_known)
    return known


def _sort_keys(times: NDArray[Any], steps: Integers, lengths: Integers) -> tuple[NDArray[Any], NDArray[Any]]:
    return _running_maxima(times, lengths), _running_maxima(steps, lengths)


def _running_maxima(column: NDArray[Any], lengths: Integers) -> NDArray[Any]:
    """The running maximum within each curve. `column` holds curves of these `lengths`, one after another."""
    ends = lengths.cumsum()
    fallen = np.flatnonzero(falls(column)) + 1
    curves = np.searchsorted(ends, fallen, side="right")
    starts = ends - lengths
    falling = distinct(curves[fallen != starts[curves]])
    raised = column.copy() if len(falling) else column
    for start, end in zip(starts[falling].tolist(), ends[falling].tolist(), strict=True):
        np.maximum.accumulate(column[start:end], out=raised[start:end])
    return raised


def _cuts(keys: list[tuple[NDArray[Any], NDArray[Any]]], size: int) -> NDArray[np.intp]:
    """Where to cut the curves into stretches of about `size` points: a row for each cut and end, a column per curve."""
    stride = size // _SAMPLES_IN_A_STRETCH
    # Sample every `stride`th point, counting across curves so that short ones are sampled too.
    firsts = (-np.cumsum([0, *(len(steps) for _, steps in keys[:-1])]) % stride).tolist()
    times = np.concatenate([own[first::stride] for (own, _), first in zip(keys, firsts, strict=True)])
    steps = np.concatenate([own[first::stride] for (_, own), first in zip(keys, firsts, strict=True)])
    chosen = np.lexsort((steps, times))[_SAMPLES_IN_A_STRETCH::_SAMPLES_IN_A_STRETCH]
    cut_times, cut_steps = times[chosen], steps[chosen]
    cuts = np.zeros((len(chosen) + 2, len(keys)), np.intp)
    for number, (own_times, own_steps) in enumerate(keys):
        earliest, latest = own_times.searchsorted(cut_times), own_times.searchsorted(cut_times, "right")
        cuts[1:-1, number] = own_steps.searchsorted(cut_steps).clip(earliest, latest)
        cuts[-1, number] = len(own_steps)
    return cuts
