"""The points of many curves in time order, a stretch at a time so that a long run is not copied whole."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tbbridge.model import Series

if TYPE_CHECKING:
    from numpy.typing import NDArray

_STRETCH_POINTS = 1 << 19
#: A stretch takes a slice of every curve, which has to be worth its cost.
_FEWEST_POINTS_OF_A_CURVE = 100
_SAMPLES_IN_A_STRETCH = 64


class Stretch(NamedTuple):
    """`points` holds its curves one after another, as float32 and with 0 for an unknown time; `order` sorts them."""

    curve_numbers: NDArray[np.uint32]
    points: Series
    order: NDArray[np.intp]


def in_time_order(curves: Sequence[Series]) -> Iterator[Stretch]:
    """By time, then by step. Sorting goes by running maxima, which never go back, so each curve keeps its own order."""
    size = max(_STRETCH_POINTS, _FEWEST_POINTS_OF_A_CURVE * len(curves))
    if sum(map(len, curves)) <= size:
        lengths, points = _together(curves)
        yield _sorted(lengths, points, _raised(points.wall_times, lengths), _raised(points.steps, lengths))
        return
    keys = [(_raised(_known(c.wall_times), np.array([len(c)])), _raised(c.steps, np.array([len(c)]))) for c in curves]
    for starts, ends in pairwise(_cuts(keys, size).tolist()):
        parts = list(map(slice, starts, ends))
        lengths, points = _together([curve.take(part) for curve, part in zip(curves, parts, strict=True)])
        times = np.concatenate([own[part] for (own, _), part in zip(keys, parts, strict=True)])
        steps = np.concatenate([own[part] for (_, own), part in zip(keys, parts, strict=True)])
        yield _sorted(lengths, points, times, steps)


def _together(curves: Sequence[Series]) -> tuple[NDArray[np.int64], Series]:
    with np.errstate(over="ignore", invalid="ignore"):
        values = np.concatenate([curve.values for curve in curves], dtype=np.float32)
    times = _known(np.concatenate([curve.wall_times for curve in curves]))
    return np.array(list(map(len, curves))), Series(np.concatenate([curve.steps for curve in curves]), times, values)


def _sorted(lengths: NDArray[np.int64], points: Series, times: NDArray[Any], steps: NDArray[Any]) -> Stretch:
    return Stretch(np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths), points, np.lexsort((steps, times)))


def _known(times: NDArray[np.float64]) -> NDArray[np.float64]:
    is_known = np.isfinite(times)
    if is_known.all():
        return times
    known = np.zeros(len(times))
    np.copyto(known, times, where=is_known)
    return known


def _raised(column: NDArray[Any], lengths: NDArray[np.int64]) -> NDArray[Any]:
    """`column`, which holds curves one after another, with each point raised to the highest before it in its curve."""
    ends = lengths.cumsum()
    falls = np.flatnonzero(column[1:] < column[:-1]) + 1
    curves = np.searchsorted(ends, falls, side="right")
    starts = ends - lengths
    falling = np.unique(curves[falls != starts[curves]])
    raised = column.copy() if len(falling) else column
    for start, end in zip(starts[falling].tolist(), ends[falling].tolist(), strict=True):
        np.maximum.accumulate(column[start:end], out=raised[start:end])
    return raised


def _cuts(keys: list[tuple[NDArray[Any], NDArray[Any]]], size: int) -> NDArray[np.intp]:
    """For each boundary between stretches of about `size` points, and for both ends, where it falls in each curve."""
    stride = size // _SAMPLES_IN_A_STRETCH
    # One sample for each so many points, counted on from curve to curve.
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
