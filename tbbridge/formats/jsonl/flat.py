"""The quick way through JSON lines whose records are flat and alike: Arrow's parser, with no object per cell."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from tbbridge.formats.tables import arrow
from tbbridge.formats.tables.cells import Gatherer

_SAMPLE_LINES = 32
_MOST_KEYS = 200  # Arrow makes room for every key in every row
_TYPES = {
    frozenset({int}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({int, float}): pa.float64(),
    frozenset({str}): pa.large_string(),
    frozenset(): pa.float64(),
}


def gather(block: bytes, size: int, start: int, gatherer: Gatherer) -> bool:
    """Adds the `size` lines of `block` as the rows from `start` on. False, adding none, if they are irregular."""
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
        gatherer.add(name, rows, cells)
    return True


def _schema(records: list[dict[str, Any]]) -> Any:
    """The types are stated, or Arrow would take a tag such as `2024-01-02` for a date. None if they are mixed."""
    kinds: dict[str, set[type]] = {}
    for record in records:
        for key, value in record.items():
            kinds.setdefault(key, set()).add(type(value))
    types = {key: _TYPES.get(frozenset(found - {type(None)})) for key, found in kinds.items()}
    return pa.schema(types) if len(types) <= _MOST_KEYS and None not in types.values() else None
