"""A run as a wide table: a row per step, a column per tag."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tbbridge.model import Run

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Pivot(NamedTuple):
    """The step and earliest time of each row, and for each tag the row of each of its points."""

    steps: NDArray[np.int64]
    wall_times: NDArray[np.float64]
    rows: dict[str, NDArray[np.intp]]


def pivot(run: Run) -> Pivot:
    """Every point gets a cell, and every curve keeps its order.

    Tags share a row where they share a step. A repeated step takes another row, and steps that go back start
    a new stretch of rows.
    """
    if not run.points:
        return Pivot(np.empty(0, np.int64), np.empty(0), {tag: np.empty(0, np.intp) for tag in run.series})
    steps = np.concatenate([series.steps for series in run.series.values()])
    lengths = np.array([len(series) for series in run.series.values()])
    positions = np.arange(len(steps))
    starts = np.repeat(np.cumsum(lengths) - lengths, lengths)
    follows = positions != starts
    falls = np.cumsum(follows & (steps < np.roll(steps, 1)))
    attempts = falls - falls[starts]
    repeats = positions - np.maximum.accumulate(np.where(follows & (steps == np.roll(steps, 1)), 0, positions))

    order = np.lexsort((repeats, steps, attempts))
    is_new = np.zeros(len(order), bool)
    is_new[0] = True
    for part in (attempts, steps, repeats):
        ordered = part[order]
        is_new[1:] |= ordered[1:] != ordered[:-1]
    rows = np.empty(len(order), np.intp)
    rows[order] = np.cumsum(is_new) - 1
    firsts = np.flatnonzero(is_new)
    times = np.concatenate([series.wall_times for series in run.series.values()])
    return Pivot(
        steps[order[firsts]],
        np.fmin.reduceat(times[order], firsts),
        dict(zip(run.series, np.split(rows, np.cumsum(lengths)[:-1]), strict=True)),
    )
