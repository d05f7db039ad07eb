"""Which points of a curve another curve has too. A point is its step and value; its time may differ."""

from __future__ import annotations

import zlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tbbridge.arrays import Floats, canonical, unequal
from tbbridge.model import Run, Series, join_runs

_PIECE = 1 << 16


class Checksum(NamedTuple):
    """Stands in for a curve that need not be kept, to tell whether a later one starts with it, as float32."""

    points: int = 0
    steps: int = 0
    values: int = 0

    @np.errstate(over="ignore", under="ignore")
    def followed_by(self, series: Series) -> Checksum:
        steps, values = self.steps, self.values
        for start in range(0, len(series), _PIECE):
            piece = slice(start, start + _PIECE)
            steps = zlib.crc32(series.steps[piece].tobytes(), steps)
            values = zlib.crc32(canonical(series.values[piece].astype(np.float32)).tobytes(), values)
        return Checksum(self.points + len(series), steps, values)


def beyond(run: Run, known: Run) -> Run:
    """`run` with only the points that `known` lacks."""
    rest = {tag: _without(series, known.series.get(tag)) for tag, series in run.series.items()}
    return replace(run, series={tag: series for tag, series in rest.items() if len(series)})


def extended(known: Run, run: Run) -> Run:
    """All of `known`, and after it what only `run` has."""
    return join_runs(known.name, [known, beyond(run, known)])


def _without(series: Series, known: Series | None) -> Series:
    """`series` without the points of `known`. A point that `known` has twice is taken away twice."""
    if known is None:
        return series
    if starts_with(series, known) or starts_with(known, series):
        return series.take(slice(len(known), None))
    steps = np.concatenate([known.steps, series.steps])
    values = np.concatenate(_at_one_precision(known, series)).astype(np.float64)
    bits = canonical(values).view(np.int64)
    order = np.lexsort((bits, steps))
    is_first = np.append(True, (np.diff(steps[order]) != 0) | (np.diff(bits[order]) != 0))
    group, starts = np.cumsum(is_first) - 1, np.flatnonzero(is_first)
    known_counts = np.bincount(group[order < len(known)], minlength=len(starts))
    # The sort is stable, so in each group the known points come first.
    is_new = np.empty(len(order), bool)
    is_new[order] = np.arange(len(order)) - starts[group] >= 2 * known_counts[group]
    return series.take(is_new[len(known) :])


def starts_with(series: Series, start: Series) -> bool:
    head = series.take(slice(len(start)))
    return np.array_equal(head.steps, start.steps) and not unequal(*_at_one_precision(head, start)).any()


def _at_one_precision(first: Series, second: Series) -> list[Floats]:
    """Text holds a float32 by its shortest digits, which read back as another float64."""
    narrowest = min(first.values.dtype, second.values.dtype, key=lambda dtype: dtype.itemsize)
    with np.errstate(over="ignore", under="ignore"):
        return [each.values.astype(narrowest, copy=False) for each in (first, second)]
