"""Named columns, whatever file they came from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tbbridge.model import HParam
from tbbridge.notices import NoticeKind, Reporter


@dataclass(eq=False)
class Column:
    """The filled cells of a column, and the rows they stand in, in rising order. Gaps take no room.

    `values` holds int64, float32, float64 or datetime64; for text, positions in `labels`. `name` may be empty.
    """

    name: str
    values: NDArray[Any]
    rows: NDArray[np.intp]
    labels: Sequence[str] | None = None
    has_zone: bool = False  # of datetime64: the file states a zone, so the values are in UTC

    @property
    def is_numeric(self) -> bool:
        return self.labels is None and self.values.dtype.kind in "if"

    def spread(self, size: int, gap: float) -> NDArray[Any]:
        """A value for each of `size` rows, with `gap` in the empty ones."""
        if len(self.values) == size:
            return self.values
        dense = np.full(size, gap, np.result_type(self.values, gap))
        dense[self.rows] = self.values
        return dense

    def at(self, row: int) -> Any:
        """The text or number in a row, or None."""
        position = int(self.rows.searchsorted(row))
        if position == len(self.rows) or self.rows[position] != row:
            return None
        value = self.values[position].item()
        return value if self.labels is None else self.labels[value]

    def take(self, selection: NDArray[Any] | slice) -> Column:
        return Column(self.name, self.values[selection], self.rows[selection], self.labels, self.has_zone)


def column_of(name: str, cells: NDArray[Any], present: NDArray[np.bool_] | None = None) -> Column:
    """A column from one cell for each row: numbers, flags, datetime64, bytes or text. Gaps are not `present`."""
    rows = np.arange(len(cells)) if present is None else np.flatnonzero(present)
    values = cells if len(rows) == len(cells) else cells[rows]
    kind = values.dtype.kind
    if kind in "OSUT":
        codes: dict[Any, int] = {}
        positions = np.fromiter((codes.setdefault(cell, len(codes)) for cell in values.tolist()), np.int64, len(rows))
        labels = [cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell) for cell in codes]
        return Column(name, positions, rows, labels)
    if kind == "M":
        return Column(name, values, rows).take(~np.isnat(values))
    if kind == "m":
        return Column(name, values / np.timedelta64(1, "s"), rows).take(~np.isnat(values))
    if kind == "f":
        return Column(name, values.astype(np.float32 if values.itemsize <= 4 else np.float64, copy=False), rows)
    fits = kind != "u" or not len(values) or int(values.max()) < 2**63
    return Column(name, values.astype(np.int64 if fits else np.float64, copy=False), rows)


@dataclass
class Table:
    """Columns over `size` rows.

    `lines` has each row's line number, if the file is text. `start_time` is what elapsed seconds count from.
    `name` is the key that the table stood under, where a file holds several. `summaries` has the rows that start
    with a word such as `Total` in place of a number.
    """

    columns: list[Column]
    size: int
    lines: NDArray[np.int64] | None = None
    start_time: float | None = None
    name: str = ""
    settings: dict[str, HParam] = field(default_factory=dict)
    summaries: dict[int, str] = field(default_factory=dict)

    def without(self, rows: Sequence[int]) -> Table:
        """The table with these rows taken out, and the labels that only they had."""
        is_kept = np.ones(self.size, bool)
        is_kept[rows] = False
        new_rows = np.cumsum(is_kept) - 1
        columns = [column.take(is_kept[column.rows]) for column in self.columns]
        for column in columns:
            column.rows = new_rows[column.rows]
            if labels := column.labels:
                used, column.values = np.unique(column.values, return_inverse=True)
                column.labels = [labels[code] for code in used]
        lines = None if self.lines is None else self.lines[is_kept]
        return replace(self, columns=columns, size=self.size - len(rows), lines=lines, summaries={})

    def places(self, rows: Sequence[int] | NDArray[np.intp]) -> str:
        """Rows as a message names them."""
        if self.lines is None:
            return numbered("row", np.asarray(rows) + 1)
        return numbered("line", self.lines[np.asarray(rows)])


def joined(*parts: str) -> str:
    """The parts of a name that are not empty, with `/` between them."""
    return "/".join(filter(None, parts))


def report_bad_lines(bad: list[int], unended: int, why: str, label: str, reporter: Reporter) -> None:
    """Tell of the lines that were skipped. `unended` is the number of the last line, if that has no line end."""
    if bad[-1:] == [unended]:
        reporter.notify(NoticeKind.CUT_TAIL, f"line {bad.pop()} is unfinished, and is skipped", path=label)
    if bad:
        reporter.notify(NoticeKind.DAMAGED, f"{numbered('line', bad)}: {why}, so skipped", path=label)


def numbered(noun: str, numbers: Sequence[int] | NDArray[Any]) -> str:
    """`line 4`, `lines 4, 9, 10, 11, 12 and 20 more`."""
    shown = ", ".join(str(number) for number in numbers[:5])
    more = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
    return f"{noun}{'s' * (len(numbers) > 1)} {shown}{more}"
