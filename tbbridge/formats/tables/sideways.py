"""Tables that run from left to right: `loss,0.5,0.4,0.3`, or one long row of numbers, or several side by side."""

from __future__ import annotations

import dataclasses
import itertools

import numpy as np

from tbbridge.formats.conventions.words import CLOCKS
from tbbridge.formats.tables import headings
from tbbridge.formats.tables.table import Column, Table

# With fewer numbers, a row is more likely one record than one curve.
_SHORTEST_NAMED, _SHORTEST_NAMELESS = 3, 8


def side_by_side(table: Table) -> list[Table]:
    """The tables in `epoch,loss,,epoch,val_loss`: each starts with the same axis, and has its own steps."""
    first = table.columns[0].name if table.columns else ""
    if not headings.is_counter(first) and headings.rank(first, CLOCKS) is None:
        return [table]
    starts = [at for at, column in enumerate(table.columns) if column.name == first]
    parts = [table.columns[start:end] for start, end in itertools.pairwise([*starts, len(table.columns)])]
    return [dataclasses.replace(table, columns=part) for part in parts] if min(map(len, parts)) > 1 else [table]


def turned(table: Table) -> Table:
    """The table with a column for each row, if its rows are curves; else the table itself."""
    filled = [column for column in table.columns if len(column.values)]
    if not filled or any(column.name for column in filled):
        return table
    labels = filled[0].labels
    if labels is not None and len(labels) == table.size and not labels[0][0].isdigit():
        names, points, shortest = [labels[code] for code in filled[0].values], filled[1:], _SHORTEST_NAMED
    elif table.size == 1:
        names, points, shortest = [""], filled, _SHORTEST_NAMELESS
    else:
        return table
    if len(points) < shortest or not all(column.is_numeric for column in points):
        return table
    values = np.stack([column.spread(table.size, np.nan) for column in points], axis=1)
    present = np.zeros(values.shape, bool)
    for position, column in enumerate(points):
        present[column.rows, position] = True
    columns = [Column(name, values[row][present[row]], np.flatnonzero(present[row])) for row, name in enumerate(names)]
    return Table(columns, len(points), start_time=table.start_time)
