"""Named columns, whatever file they came from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tbbridge.formats.tables.growing import coded
from tbbridge.formats.tables.rows import Rows, as_array, compact, pick, select
from tbbridge.model import HParam
from tbbridge.notices import NoticeKind, Reporter


@dataclass(eq=False)
class Column:
    """The filled cells of a column, and the rows they stand in, in rising order. Gaps take no room.

    `values` holds int64, float32, float64 or datetime64; for text, positions in `labels`. `name` may be empty.
    """

    name: str
    values: NDArray[Any]
    places: Rows
    labels: Sequence[str] | None = None
    has_zone: bool = False  # of datetime64: the file states a zone, so the values are in UTC

    @property
    def rows(self) -> NDArray[Any]:
        """`places` as an array, which may have to be made."""
        return as_array(self.places)

    @property
    def is_numeric(self) -> bool:
        return self.labels is None and self.values.dtype.kind in "if"

    @property
    def is_free_text(self) -> bool:
        """Whether there are too many texts to hold in memory. Each cell then has a label of its own."""
        return self.labels is not None and not isinstance(self.labels, list)

    def spread(self, size: int, gap: float) -> NDArray[Any]:
        """A value for each of `size` rows, with `gap` in the empty ones."""
        if len(self.values) == size:
            return self.values
        dense = np.full(size, gap, np.result_type(self.values, gap))
        dense[self.rows] = self.values
        return dense

    def at(self, row: int) -> Any:
        """The text or number in a row, or None."""
        places = self.places
        position = row - places.start if isinstance(places, range) else int(places.searchsorted(places.dtype.type(row)))
        if not 0 <= position < len(places) or places[position] != row:
            return None
        value = self.values[position].item()
        return value if self.labels is None else self.labels[value]

    def take(self, selection: NDArray[Any] | slice) -> Column:
        if not isinstance(selection, slice) and selection.dtype == np.bool_ and selection.all():
            return replace(self)
        return replace(self, values=self.values[selection], places=select(self.places, selection))

    def fills_rows_of(self, other: Column) -> bool:
        """Whether both columns have their cells in the same rows."""
        if isinstance(self.places, range) and isinstance(other.places, range):
            return self.places == other.places
        return len(self.places) == len(other.places) and np.array_equal(self.rows, other.rows)

    def narrow(self) -> None:
        """Hold counts such as seeds in the smallest type that also holds their differences."""
        if self.values.dtype == np.int64 and self.values.min() >= 0:
            self.values = self.values.astype(np.min_scalar_type(-int(self.values.max()) - 1), copy=False)

    def release(self) -> NDArray[Any]:
        """The values. The column is left empty, so that their memory is freed as soon as the caller is done."""
        values, self.values, self.places = self.values, np.empty(0, self.values.dtype), range(0)
        return values


def column_of(name: str, cells: NDArray[Any], present: NDArray[np.bool_] | None = None) -> Column:
    """A column from one cell for each row: numbers, flags, datetime64, bytes or text. Gaps are not `present`."""
    rows = range(len(cells)) if present is None else select(range(len(cells)), present)
    values = pick(cells, rows)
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
    with a word such as `Total` in place of a number. `is_part` says that neighbouring tables go on with its curves.
    """

    columns: list[Column]
    size: int
    lines: Rows | None = None
    start_time: float | None = None
    name: str = ""
    settings: dict[str, HParam] = field(default_factory=dict)
    summaries: dict[int, str] = field(default_factory=dict)
    is_part: bool = False

    def remove(self, rows: Sequence[int]) -> None:
        """Take out these rows, which are in order, and the labels that only they had."""
        is_kept = np.ones(self.size, bool)
        is_kept[rows] = False
        for column in self.columns:
            kept = column.take(pick(is_kept, column.places))
            if len(column.places) == self.size:
                kept.places = range(self.size - len(rows))
            else:
                kept.places = compact(kept.rows - np.searchsorted(rows, kept.rows))
            column.values, column.places = kept.values, kept.places
            if (labels := column.labels) and not column.is_free_text:
                used, column.values = coded(column.values)
                column.labels = [labels[code] for code in used]
        self.lines = None if self.lines is None else select(self.lines, is_kept)
        self.size, self.summaries = self.size - len(rows), {}

    def places(self, rows: Sequence[int] | NDArray[Any]) -> str:
        """Rows as a message names them."""
        if self.lines is None:
            return numbered("row", np.asarray(rows) + 1)
        return numbered("line", select(self.lines, np.asarray(rows)))


def joined(*parts: str) -> str:
    """The parts of a name that are not empty, with `/` between them."""
    return "/".join(filter(None, parts))


def report_bad_lines(bad: list[int] | Rows, unended: int, why: str, label: str, reporter: Reporter) -> None:
    """Tell of the lines that were skipped. `unended` is the number of the last line, if that has no line end."""
    if len(bad) and bad[-1] == unended:
        reporter.notify(NoticeKind.CUT_TAIL, f"line {unended} is unfinished, and is skipped", path=label)
        bad = bad[:-1]
    if len(bad):
        reporter.notify(NoticeKind.DAMAGED, f"{numbered('line', bad)}: {why}, so skipped", path=label)


def numbered(noun: str, numbers: Sequence[int] | NDArray[Any]) -> str:
    """`line 4`, `lines 4, 9, 10, 11, 12 and 20 more`."""
    shown = ", ".join(str(number) for number in numbers[:5])
    more = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
    return f"{noun}{'s' * (len(numbers) > 1)} {shown}{more}"
