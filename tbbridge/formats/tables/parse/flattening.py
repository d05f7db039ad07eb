"""JSON records as the cells of a table. Nested keys are joined by `/`."""

from __future__ import annotations

import collections
import itertools
import json
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json
from numpy.typing import NDArray

from tbbridge import limits
from tbbridge.formats.inputs import Context
from tbbridge.formats.tables import arrow, names
from tbbridge.formats.tables.parse.cells import filled, table_of
from tbbridge.formats.tables.parse.gathering import ColumnPiece, Gathered, Key, RowBlock, merged
from tbbridge.formats.tables.parse.layout import MOST_COLUMNS
from tbbridge.formats.tables.roles import headings
from tbbridge.formats.tables.rows import Rows, select
from tbbridge.formats.tables.table import Table
from tbbridge.notices import NoticeKind
from tbbridge.wording import listed

#: A longer list in a record is a histogram or a sample, not so many curves.
LONGEST_LIST = 100
DEEPEST = 32
_SAMPLE_LINES = 32
_MOST_KEYS = 200  # Arrow makes room for every key in every row
_IS_TEXT = operator.attrgetter("is_text")
# Strict JSON has these as strings. Arrow takes only finite numbers, so each passes through it as a stand-in.
_STAND_INS = {"NaN": 1.125e308, "Infinity": 1.25e308, "-Infinity": 1.375e308}
_TYPES = {
    frozenset({int}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({int, float}): pa.float64(),
    frozenset({str}): pa.large_string(),
    frozenset(): pa.float64(),
}


class Flattener:
    """Turns records into columns, taking those with the same keys together."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._pieces: dict[Key, list[ColumnPiece]] = collections.defaultdict(list)
        self._passed_over: dict[str, None] = {}  # keys without curves

    def block(self, records: Sequence[Any], lines: Rows) -> RowBlock:
        """Each record is an object, a list of nameless cells, or one cell."""
        self._add("", records, np.arange(len(records)), 0)
        pieces = [
            (key, merged(list(alike)))
            for key, found in self._pieces.items()
            for _, alike in itertools.groupby(sorted(found, key=_IS_TEXT), _IS_TEXT)
        ]
        self._pieces.clear()
        return RowBlock(lines, pieces)

    def table(self, gathered: Gathered, context: Context) -> Table:
        """The table of the blocks, less the keys that were passed over in any record, so that no curve is partial."""
        for name, copy in list(gathered.columns) if self._passed_over else ():
            if any(name[:at] in self._passed_over for at, mark in enumerate(name) if mark == "/"):
                del gathered.columns[name, copy]
        return table_of(gathered, self._label, context, exact=True)

    def report(self, context: Context) -> None:
        if self._passed_over:
            message = (
                f"{listed(self._passed_over)}: not read, being media, lists of changing length or of over "
                f"{LONGEST_LIST} items, or over {DEEPEST} levels deep"
            )
            context.reporter.notify(NoticeKind.PASSED_OVER, message, path=self._label)

    def _add(self, name: str, values: Sequence[Any], rows: NDArray[np.intp], depth: int, copy: int = 0) -> None:
        kinds = set(map(type, values))
        if kinds <= {int, float}:
            self._pieces[name, copy].append(ColumnPiece(rows, _numbers(values, kinds)))
        elif len(kinds) > 1:
            for positions in _alike(float if type(each) is int else type(each) for each in values):
                self._add(name, [values[at] for at in positions], rows[positions], depth, copy)
        elif kinds == {type(None)}:
            self._pieces[name, copy].append(ColumnPiece(rows[:0], np.empty(0, np.int64)))
        elif kinds <= {str, bool}:
            texts = values if kinds == {str} else list(map(str, values))
            self._pieces[name, copy].append(ColumnPiece(*filled(rows, arrow.from_texts(texts))))
        elif depth >= DEEPEST or (depth and _are_samples(values)):
            self._passed_over[name] = None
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
        limits.check(self._label, "a record", len(values[0]), MOST_COLUMNS, "cells")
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


def flat_block(data: bytes) -> RowBlock | None:
    """The lines, counted from 0, by Arrow's parser, which makes no object per cell. None unless flat and alike."""
    characters = np.frombuffer(data, np.uint8)
    starts = np.flatnonzero(characters[:-1] == ord("\n")) + 1
    if not data.startswith(b"{") or (characters[starts] != ord("{")).any():
        return None
    try:
        sample = data[: starts[_SAMPLE_LINES - 1]] if len(starts) >= _SAMPLE_LINES else data
        schema = _schema([json.loads(line) for line in sample.split(b"\n")[:-1]])
        finite, replaced = _with_stand_ins(data)
        table = _read_records(finite, schema) if schema else None
    except (ValueError, RecursionError, pa.ArrowException):
        return None
    if table is None or table.num_rows != len(starts) + 1:
        return None
    pieces = []
    for name, cells in zip(table.column_names, map(arrow.whole, table.columns), strict=True):
        rows: Rows = range(len(cells))
        if cells.null_count:
            cells, rows = cells.drop_null(), select(rows, arrow.to_flags(cells.is_valid()))
        if cells.type == pa.large_string():
            rows, cells = filled(rows, cells)
            cells = arrow.encoded(cells)
        elif cells.type == pa.int64():
            cells = arrow.to_numpy(cells, np.int64)
        else:
            cells = arrow.to_numpy(cells, np.float64)
            for word in replaced:
                stands_in = cells == _STAND_INS[word]
                replaced[word] -= int(np.count_nonzero(stands_in))
                cells = np.where(stands_in, float(word), cells)
        pieces.append(((name, 0), ColumnPiece(rows, cells)))
    is_ambiguous = any(replaced.values())  # some true number equals a stand-in
    return None if is_ambiguous else RowBlock(range(table.num_rows), pieces)


def _with_stand_ins(data: bytes) -> tuple[bytes, dict[str, int]]:
    """The text with finite numbers only, and how often each word was replaced."""
    replaced = {}
    for word, number in _STAND_INS.items():
        spelled = f':"{word}"'.encode()
        # The search for one byte is many times faster.
        if word.lstrip("-")[0].encode() in data and (count := data.count(spelled)):
            data, replaced[word] = data.replace(spelled, f":{number}".encode()), count
    return data, replaced


def _read_records(data: bytes, schema: Any) -> Any:
    table = pyarrow.json.read_json(
        pa.BufferReader(data),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
        pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
    )
    table.validate(full=True)
    return table


def _schema(records: list[dict[str, Any]]) -> Any:
    """The type of each key, or None if one is mixed. Left to guess, Arrow takes the tag `2024-01-02` for a date."""
    kinds: dict[str, set[type]] = {key: set() for record in records for key in record}
    labels = headings.label_columns(list(kinds))
    for record in records:
        for key, value in record.items():
            kinds[key].add(float if type(value) is str and value in _STAND_INS and key not in labels else type(value))
    if names.is_long(list(kinds)) or names.is_wide(list(kinds)):
        for key in kinds.keys() - labels - {"step"}:
            kinds[key].add(float)  # though the first values may be whole
    types = {key: _TYPES.get(frozenset(found - {type(None)})) for key, found in kinds.items()}
    return pa.schema(types) if len(types) <= _MOST_KEYS and None not in types.values() else None
