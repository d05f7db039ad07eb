"""Printing wide tables. The work follows the points, not the cells, which are mostly empty where tags are many."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from tbbridge.formats.tables import arrow
from tbbridge.formats.tables.arrow import Array
from tbbridge.formats.tables.pivot import Pivot, pivot
from tbbridge.model import Run
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import listed

if TYPE_CHECKING:
    from numpy.typing import NDArray

_BATCH_CELLS = 1 << 17


class WideBatch(NamedTuple):
    """Some rows, and their filled cells in reading order. Those of row i are `bounds[i]` up to `bounds[i + 1]`."""

    steps: NDArray[np.int64]
    wall_times: NDArray[np.float64]
    bounds: NDArray[np.int64]
    columns: NDArray[np.int64]
    texts: Array


class WidePrinter:
    """Cuts runs into batches, and remembers which tags had times of their own."""

    def __init__(self, spell: Callable[[NDArray[Any]], Array]) -> None:
        self._spell = spell
        self._retimed: dict[str, None] = {}
        self._largest_shift = 0.0

    def batches(self, run: Run, numbers: Mapping[str, int]) -> Iterator[WideBatch]:
        """`numbers` has the column of each tag."""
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
            texts = self._texts(values[points], narrow[points])
            yield WideBatch(table.steps[window], table.wall_times[window], edges - edges[0], columns[points], texts)

    def _texts(self, values: NDArray[Any], narrow: NDArray[np.bool_]) -> Array:
        if values.dtype == np.float32 or not narrow.any():
            return self._spell(values)
        short = self._spell(values[narrow].astype(np.float32))
        return pc.replace_with_mask(self._spell(values), arrow.from_numpy(narrow), short)

    def _note_shifts(self, run: Run, table: Pivot) -> None:
        for tag, series in run.series.items():
            times = table.wall_times[table.rows[tag]]
            if not np.array_equal(times, series.wall_times, equal_nan=True):
                self._retimed[tag] = None
                with np.errstate(invalid="ignore", over="ignore"):
                    self._largest_shift = float(np.fmax.reduce(series.wall_times - times, initial=self._largest_shift))

    def report(self, reporter: Reporter) -> None:
        if self._retimed:
            shift = f" (up to {self._largest_shift:.3g} s later)" if self._largest_shift else ""
            reporter.notify(
                NoticeKind.PRECISION,
                f"a wide row has one wall time, the earliest of its points, so {listed(self._retimed)} "
                f"lose their own{shift}; without --wide every time is kept",
            )


def rows_of(batch: WideBatch, prefixes: Array) -> Array:
    """For each row, its cells run together, each behind its prefix."""
    return arrow.merged(pc.binary_join_element_wise(prefixes, batch.texts, arrow.scalar("")), batch.bounds)
