"""The rows under a sheet's data that sum it up, though no word says so."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tbbridge.formats.conventions.words import SUMMARIES
from tbbridge.formats.tables.roles import headings
from tbbridge.formats.tables.table import Table

_MOST_TOTALS = 8
# Among fewer numbers, the next may well be their mean by chance.
_FEWEST_ROWS = 4
_TOLERANCE = 1e-9


def closing_totals(table: Table, formula_lines: Collection[int]) -> range:
    """The last rows, as far as they are totals. `formula_lines` have a formula over a stretch of a column."""
    assert table.lines is not None
    for start in range(max(table.size - _MOST_TOTALS, 2), table.size):
        rows = range(start, table.size)
        # A column such as the best value so far has such a formula in every row.
        formulas = () if table.lines[start - 1] in formula_lines else formula_lines
        known = {*table.summaries, *_captioned(table, start), *(row for row in rows if table.lines[row] in formulas)}
        if all(row in known or _sums_up(table, row, start) for row in rows):
            return rows
    return range(0)


def _captioned(table: Table, start: int) -> list[int]:
    """The rows with a caption such as `Best values`, in a column that is empty before `start`."""
    margins = [column for column in table.columns if column.labels and column.rows[0] >= start]
    return [row for column in margins for row in column.rows.tolist() if SUMMARIES.any_in(column.at(row))]


def _sums_up(table: Table, row: int, end: int) -> bool:
    """Whether each number of a row is a statistic of the rows before `end`.

    The last epoch may repeat the best values, so extremes count only in a row that is set apart or has no step.
    """
    assert table.lines is not None
    columns = [column for column in table.columns if column.is_numeric and len(column.rows)]
    if end < _FEWEST_ROWS or not columns:
        return False
    has_no_step = columns[0].at(row) is None and columns[0].rows.searchsorted(end) == end
    is_set_apart = table.lines[end] - table.lines[end - 1] > 1 and table.size - end < end
    is_proved = has_no_step or (is_set_apart and not headings.is_counter(columns[0].name))
    filled = [column for column in columns if column.at(row) is not None]
    for column in filled:
        value, above = column.at(row), column.values[column.rows < end]
        above = above[np.isfinite(above)]
        if len(above) < 2 or not np.isclose(value, _statistics(above), rtol=_TOLERANCE, atol=0).any():
            return False
        is_proved |= not np.isclose(value, above, rtol=_TOLERANCE, atol=0).any()
    return bool(filled and is_proved)


def _statistics(values: NDArray[Any]) -> list[Any]:
    return [
        values.min(),
        values.max(),
        values.mean(),
        values.sum(),
        np.median(values),
        values.std(),
        values.std(ddof=1),
    ]
