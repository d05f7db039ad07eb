"""JSON records as the cells of a table. Nested keys are joined by `/`."""

from __future__ import annotations

import collections
import json
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json
from numpy.typing import NDArray

from tbbridge.formats.inputs import Context
from tbbridge.formats.tables import arrow
from tbbridge.formats.tables.parse.cells import Gathered, fill
from tbbridge.formats.tables.table import Table
from tbbridge.notices import NoticeKind
from tbbridge.wording import listed

#: A longer list in a record is a histogram or a sample, not so many curves.
LONGEST_LIST = 100
DEEPEST = 32
_SAMPLE_LINES = 32
_MOST_KEYS = 200  # Arrow makes room for every key in every row
_TYPES = {
    frozenset({int}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({int, float}): pa.float64(),
    frozenset({str}): pa.large_string(),
    frozenset(): pa.float64(),
}


class Flattener:
    """Turns records into columns, taking those with the same keys together. `passed_over` has keys without curves."""

    def __init__(self) -> None:
        self.gathered: Gathered = collections.defaultdict(list)
        self.passed_over: dict[str, None] = {}

    def add_rows(self, records: Sequence[Any], start: int) -> None:
        """Each record is an object, a list of nameless cells, or one cell."""
        self._add("", records, np.arange(start, start + len(records)), 0)

    def fill(self, table: Table, label: str, context: Context) -> Table:
        """`table`, given the columns of all records added."""
        fill(table, self._finish(), label, context, exact=True, decimal=None)
        if self.passed_over:
            message = (
                f"{listed(self.passed_over)}: not read, being media, lists of changing length or of over "
                f"{LONGEST_LIST} items, or over {DEEPEST} levels deep"
            )
            context.reporter.notify(NoticeKind.PASSED_OVER, message, path=label)
        return table

    def _finish(self) -> Gathered:
        """The columns, less those under a key that was passed over in any record, so that no curve is partial."""
        for name, copy in list(self.gathered) if self.passed_over else ():
            if any(name[:at] in self.passed_over for at, mark in enumerate(name) if mark == "/"):
                del self.gathered[name, copy]
        return self.gathered

    def _add(self, name: str, values: Sequence[Any], rows: NDArray[np.intp], depth: int, copy: int = 0) -> None:
        kinds = set(map(type, values))
        if kinds <= {int, float}:
            self.gathered[name, copy].append((rows, _numbers(values, kinds)))
        elif len(kinds) > 1:
            for positions in _alike(float if type(each) is int else type(each) for each in values):
                self._add(name, [values[at] for at in positions], rows[positions], depth, copy)
        elif kinds == {type(None)}:
            self.gathered[name, copy].append((rows[:0], np.empty(0, np.int64)))
        elif kinds <= {str, bool}:
            texts = values if kinds == {str} else list(map(str, values))
            self.gathered[name, copy].append((rows, arrow.from_texts(texts)))
        elif depth >= DEEPEST or (depth and _are_samples(values)):
            self.passed_over[name] = None
        else:
            self._add_members(name, values, rows, depth, copy)

    def _add_members(self, name: str, values: Sequence[Any], rows: NDArray[np.intp], depth: int, copy: int) -> None:
        is_object = isinstance(values[0], dict)
        shape = tuple if is_object else len
        first: Any = shape(values[0])
        if not all(map(first.__eq__, map(shape, values))):
            for positions in _alike(map(shape, values)):
                self._add(name, [values[at] for at in positions], rows[positions], depth, copy)
            return
        for key in first if is_object else range(first):
            cells = list(map(operator.itemgetter(key), values))
            if not is_object and not name:
                self._add("", cells, rows, depth + 1, copy=key)
            elif not is_object and first == 1:
                self._add(name, cells, rows, depth + 1)
            else:
                self._add(f"{name}/{key}" if name else str(key), cells, rows, depth + 1)


def _alike(sorts: Iterable[Any]) -> Iterable[list[int]]:
    """For each distinct item, the positions at which it stands."""
    members: dict[Any, list[int]] = {}
    for position, sort in enumerate(sorts):
        members.setdefault(sort, []).append(position)
    return members.values()


def _are_samples(values: Sequence[Any]) -> bool:
    """Whether the values are no curves: long lists, lists of varying length, or W&B's images and histograms."""
    if isinstance(values[0], dict):
        return "_type" in values[0]
    lengths = set(map(len, values)) - {0}
    return len(lengths) > 2 or max(lengths, default=0) > LONGEST_LIST


def _numbers(values: Sequence[Any], kinds: set[type]) -> Any:
    try:
        return np.array(values, np.int64 if kinds == {int} else np.float64)
    except OverflowError:
        return arrow.from_texts(list(map(str, values)))


def gather_flat(block: bytes, size: int, start: int, gathered: Gathered) -> bool:
    """Add the `size` lines of `block` as the rows from `start` on, by Arrow's parser, which makes no object per cell.

    Returns False, having added nothing, unless the records are flat and alike.
    """
    if not block.startswith(b"{") or block.count(b"\n{") != size - 1:
        return False
    try:
        schema = _schema([json.loads(line) for line in block.split(b"\n", _SAMPLE_LINES)[:-1]])
        if not schema:
            return False
        table = pyarrow.json.read_json(
            pa.BufferReader(block),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)
    except (ValueError, RecursionError, pa.ArrowException):
        return False
    if table.num_rows != size:
        return False
    every_row = np.arange(start, start + size)
    for name, column in zip(table.column_names, table.columns, strict=True):
        cells, rows = column.combine_chunks(), every_row
        if cells.null_count:
            cells, rows = cells.drop_null(), rows[arrow.to_flags(cells.is_valid())]
        if cells.type != pa.large_string():
            # A column of nulls alone must not turn the whole numbers of other blocks into floats.
            cells = arrow.to_numpy(cells, np.float64 if cells.type == pa.float64() and len(cells) else np.int64)
        gathered[name, 0].append((rows, cells))
    return True


def _schema(records: list[dict[str, Any]]) -> Any:
    """The type of each key, or None if one is mixed. Left to guess, Arrow takes the tag `2024-01-02` for a date."""
    kinds: dict[str, set[type]] = {}
    for record in records:
        for key, value in record.items():
            kinds.setdefault(key, set()).add(type(value))
    types = {key: _TYPES.get(frozenset(found - {type(None)})) for key, found in kinds.items()}
    return pa.schema(types) if len(types) <= _MOST_KEYS and None not in types.values() else None
