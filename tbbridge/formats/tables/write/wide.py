"""A run as a wide table: a row for each step, and a column for each tag."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tbbridge.arrays import changes
from tbbridge.formats.inputs import Context
from tbbridge.formats.sinks import FileSink
from tbbridge.model import Run
from tbbridge.notices import NoticeKind
from tbbridge.storage import Output
from tbbridge.wording import listed

_BATCH_CELLS = 1 << 15


class Pivot(NamedTuple):
    """The step and earliest time of each row, and for each tag the row of each of its points."""

    steps: NDArray[np.int64]
    wall_times: NDArray[np.float64]
    rows: dict[str, NDArray[np.intp]]


def pivot(run: Run) -> Pivot:
    """The rows in which every point has a cell, and every curve keeps its order.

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
        is_new[1:] |= changes(ordered)
    rows = np.empty(len(order), np.intp)
    rows[order] = np.cumsum(is_new) - 1
    firsts = np.flatnonzero(is_new)
    times = np.concatenate([series.wall_times for series in run.series.values()])
    return Pivot(
        steps[order[firsts]],
        np.fmin.reduceat(times[order], firsts),
        dict(zip(run.series, np.split(rows, np.cumsum(lengths)[:-1]), strict=True)),
    )


class WideBatch(NamedTuple):
    """Some rows, and their filled cells in reading order. Those of row i are `bounds[i]` up to `bounds[i + 1]`."""

    steps: NDArray[np.int64]
    wall_times: NDArray[np.float64]
    bounds: NDArray[np.int64]
    columns: NDArray[np.int64]
    texts: NDArray[np.object_]

    def lines(self, heads: Iterable[bytes], prefixes: NDArray[np.object_], tails: Iterable[bytes]) -> bytes:
        """For each row its head, its cells, each behind its prefix, and its tail. One tail may stand for all."""
        pieces = np.stack([prefixes, self.texts], axis=1)
        pieces[self.bounds[:-1], 0] = np.fromiter(heads, object) + prefixes[self.bounds[:-1]]
        pieces[self.bounds[1:] - 1, 1] += np.fromiter(tails, object)
        return b"".join(pieces.ravel().tolist())


class WideSink(FileSink):
    """What --wide writers share. The work follows the points, not the cells, which are mostly empty with many tags."""

    def __init__(self, output: Output, context: Context) -> None:
        super().__init__(output, context)
        self._retimed: dict[str, None] = {}
        self._largest_shift = 0.0

    def batches(
        self, run: Run, numbers: Mapping[str, int], spell: Callable[[NDArray[Any]], list[bytes]]
    ) -> Iterator[WideBatch]:
        """The rows of a run, a few at a time. `numbers` has the column of each tag, and `spell` prints values."""
        if not run.points:
            return
        table = pivot(run)
        self._note_shifts(run, table)
        curves = sorted(run.series.items(), key=lambda item: numbers[item[0]])
        lengths = [len(series) for _, series in curves]
        rows = np.concatenate([table.rows[tag] for tag, _ in curves])
        order = np.argsort(rows, kind="stable")
        bounds = np.append(0, np.cumsum(np.bincount(rows)))
        columns = np.repeat([numbers[tag] for tag, _ in curves], lengths)
        narrow = np.repeat([series.values.dtype == np.float32 for _, series in curves], lengths)
        with np.errstate(invalid="ignore"):
            values = np.concatenate([series.values for _, series in curves])
        stride = max(64, _BATCH_CELLS // len(numbers))
        for start in range(0, len(table.steps), stride):
            edges = bounds[start : start + stride + 1]
            points = order[edges[0] : edges[-1]]
            window = slice(start, start + stride)
            texts = np.empty(len(points), object)
            # Values that were float32 get its shorter digits.
            for dtype, chosen in ((np.float32, narrow[points]), (np.float64, ~narrow[points])):
                texts[chosen] = np.fromiter(spell(values[points[chosen]].astype(dtype)), object)
            yield WideBatch(table.steps[window], table.wall_times[window], edges - edges[0], columns[points], texts)

    def _note_shifts(self, run: Run, table: Pivot) -> None:
        """Remember the tags whose wall times differ from those of their rows."""
        for tag, series in run.series.items():
            times = table.wall_times[table.rows[tag]]
            if not np.array_equal(times, series.wall_times, equal_nan=True):
                self._retimed[tag] = None
                with np.errstate(invalid="ignore", over="ignore"):
                    self._largest_shift = float(np.fmax.reduce(series.wall_times - times, initial=self._largest_shift))

    def finish(self) -> None:
        if self._retimed:
            shift = f" (up to {self._largest_shift:.3g} s later)" if self._largest_shift else ""
            self.context.reporter.notify(
                NoticeKind.PRECISION,
                f"a wide row has one wall time, the earliest of its points, so {listed(self._retimed)} "
                f"lose their own{shift}; without --wide every time is kept",
            )
