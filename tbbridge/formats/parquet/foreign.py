"""Other people's Parquet files, as named columns."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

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
_BATCH_SIZE, _FEWEST_ROWS = 1 << 24, 2000
_DICTIONARY_SIZE = 1 << 22

#: Opens the file again, such that the listed columns of text come as dictionaries.
Reopen = Callable[[list[int]], Any]


def read_table(parquet: Any, reopen: Reopen, stored_size: int, source: Input, context: Context) -> list[Run]:
    (file,) = source.files
    fields = [(field.name, *leaf) for field in parquet.schema_arrow for leaf in leaves(field.name, field.type)]
    plain = {name: kind for _, name, kind in fields if is_plain(kind)}
    others = [name for _, name, _ in fields if name not in plain]
    if not source.named and (others or not _is_history(parquet, list(plain))):
        raise NoCurvesError(f"{file.label}: looks like a data set")
    size = parquet.metadata.num_rows
    limits.IN_BULK.check(file.label, size * (8 * len(plain) + archives.AXES_SIZE), stored_size)
    wanted = list(dict.fromkeys(outer for outer, name, _ in fields if name in plain))
    columns = _range_index(parquet.schema_arrow, size) + _read_columns(parquet, wanted, reopen)
    for column in columns:
        column.name = "index" if column.name == _PANDAS_INDEX else column.name
    note_other_types(parquet.schema_arrow, file.label, context.reporter)
    return runs_of([Table(columns, size)], file, context)


def _read_columns(parquet: Any, names: list[str], reopen: Reopen) -> list[Column]:
    """Read batch by batch. A text that the file stores once is not spelled out for each row."""
    metadata = parquet.metadata
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    texts = [at for at in range(metadata.num_columns) if parquet.schema.column(at).physical_type == "BYTE_ARRAY"]
    parquet = reopen([at for at in texts if all(_is_coded(group.column(at)) for group in groups)])
    row_size = 8 * metadata.num_columns + sum(group.total_byte_size for group in groups) // max(metadata.num_rows, 1)

    def batches() -> Iterator[Any]:
        for batch in parquet.iter_batches(max(_BATCH_SIZE // max(row_size, 1), _FEWEST_ROWS), columns=names):
            batch.validate(full=True)
            yield batch

    return columns_of(parquet.read_row_groups([], names).schema, batches())


def _is_coded(chunk: Any) -> bool:
    """Whether a column of a row group is no more than a small dictionary and a number for each row."""
    is_small: bool = chunk.total_uncompressed_size < _DICTIONARY_SIZE + 4 * chunk.num_values
    return is_small and chunk.has_dictionary_page and not any("DELTA" in name for name in chunk.encodings)


def _is_history(parquet: Any, names: list[str]) -> bool:
    """Whether the file holds curves, by its names and then by its first rows."""
    if not headings.speak_of_training(names):
        return False
    columns = columns_of(parquet.schema_arrow, itertools.islice(parquet.iter_batches(_FIRST_ROWS), 1))
    return is_course_of_training({each.name: [str(each.at(row)) for row in each.rows] for each in columns})


def _range_index(schema: Any, size: int) -> list[Column]:
    """The column of an evenly spaced index, such as the epochs, which pandas stores only as start, stop and step."""
    with contextlib.suppress(KeyError, TypeError, ValueError, OverflowError):
        (index,) = archives.from_json((schema.metadata or {})[b"pandas"])["index_columns"]
        steps = range(index["start"], index["stop"], index["step"])
        if len(steps) == size and (index["name"] or steps != range(size)):
            return [column_of(str(index["name"] or "index"), np.arange(steps.start, steps.stop, steps.step))]
    return []
