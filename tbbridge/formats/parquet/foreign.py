"""Other people's Parquet files, as named columns."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np
import pyarrow as pa

from tbbridge import limits
from tbbridge.errors import NoCurvesError
from tbbridge.formats.inputs import Context, Input
from tbbridge.formats.tables import archives
from tbbridge.formats.tables.parse.frames import columns_of, is_plain, leaves, note_other_types
from tbbridge.formats.tables.roles import headings
from tbbridge.formats.tables.roles.histories import is_course_of_training
from tbbridge.formats.tables.roles.runs import runs_of
from tbbridge.formats.tables.table import Column, Table, column_of
from tbbridge.model import Run

_PANDAS_INDEX = "__index_level_0__"
_FIRST_ROWS = 200


def read_table(parquet: Any, stored_size: int, source: Input, context: Context) -> list[Run]:
    (file,) = source.files
    fields = [(field.name, *leaf) for field in parquet.schema_arrow for leaf in leaves(field.name, field.type)]
    plain = {name: kind for _, name, kind in fields if is_plain(kind)}
    others = [name for _, name, _ in fields if name not in plain]
    if not source.named and (others or not _is_history(parquet, list(plain))):
        raise NoCurvesError(f"{file.label}: looks like a data set")
    size = parquet.metadata.num_rows
    limits.IN_BULK.check(file.label, 8 * size * max(len(plain), 1), stored_size)
    columns = _range_index(parquet.schema_arrow, size)
    table = parquet.read(list(dict.fromkeys(outer for outer, name, _ in fields if name in plain)))
    table.validate(full=True)
    for name, cells in zip(table.column_names, table.columns, strict=True):
        columns += columns_of("index" if name == _PANDAS_INDEX else name, cells.combine_chunks())
    note_other_types(parquet.schema_arrow, file.label, context.reporter)
    return runs_of([Table(columns, size)], file, context)


def _is_history(parquet: Any, names: list[str]) -> bool:
    """Whether the file holds curves, by its names and then by its first rows."""
    if not headings.speak_of_training(names):
        return False
    first_rows = next(parquet.iter_batches(_FIRST_ROWS), None)
    table = pa.Table.from_batches([first_rows] if first_rows else [], parquet.schema_arrow)
    columns = (
        leaf for at, name in enumerate(table.column_names) for leaf in columns_of(name, table[at].combine_chunks())
    )
    return is_course_of_training({each.name: [str(each.at(row)) for row in each.rows] for each in columns})


def _range_index(schema: Any, size: int) -> list[Column]:
    """The column of an evenly spaced index, such as the epochs, which pandas stores only as start, stop and step."""
    with contextlib.suppress(KeyError, TypeError, ValueError, OverflowError):
        (index,) = archives.from_json((schema.metadata or {})[b"pandas"])["index_columns"]
        steps = range(index["start"], index["stop"], index["step"])
        if len(steps) == size and (index["name"] or steps != range(size)):
            return [column_of(str(index["name"] or "index"), np.arange(steps.start, steps.stop, steps.step))]
    return []
