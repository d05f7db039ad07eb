"""Other people's Parquet files, as named columns."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from tbbridge.errors import NoCurvesError
from tbbridge.formats.inputs import Context, Input
from tbbridge.formats.tables import archives
from tbbridge.formats.tables.arrow import to_flags, to_numpy
from tbbridge.formats.tables.roles import headings
from tbbridge.formats.tables.roles.histories import is_course_of_training
from tbbridge.formats.tables.roles.runs import runs_of
from tbbridge.formats.tables.table import Column, Table, column_of
from tbbridge.model import Run
from tbbridge.notices import NoticeKind
from tbbridge.wording import listed

_PANDAS_INDEX = "__index_level_0__"
_FIRST_ROWS = 200


def read_table(parquet: Any, stored_size: int, source: Input, context: Context) -> list[Run]:
    (file,) = source.files
    fields = [(field.name, *leaf) for field in parquet.schema_arrow for leaf in _leaves(field.name, field.type)]
    plain = {name: kind for _, name, kind in fields if _is_number(kind) or _is_text(kind) or types.is_null(kind)}
    others = [name for _, name, _ in fields if name not in plain]
    if not source.named and (others or not _is_history(parquet, list(plain))):
        raise NoCurvesError(f"{file.label}: looks like a data set")
    size = parquet.metadata.num_rows
    archives.check_expansion(8 * size * max(len(plain), 1), stored_size, file.label)
    columns = _range_index(parquet.schema_arrow, size)
    table = parquet.read(list(dict.fromkeys(outer for outer, name, _ in fields if name in plain)))
    table.validate(full=True)
    for name, cells in zip(table.column_names, table.columns, strict=True):
        columns += _columns("index" if name == _PANDAS_INDEX else name, cells.combine_chunks())
    if others:
        message = f"passed over {listed(others)}: lists, bytes and the like are not curves"
        context.reporter.notify(NoticeKind.PASSED_OVER, message, path=file.label)
    return runs_of([Table(columns, size)], file, context)


def _leaves(name: str, kind: Any) -> Iterator[tuple[str, Any]]:
    if types.is_struct(kind):
        for field in kind:
            yield from _leaves(f"{name}/{field.name}", field.type)
    else:
        yield name, kind.value_type if types.is_dictionary(kind) else kind


def _is_number(kind: Any) -> bool:
    tests = (types.is_integer, types.is_floating, types.is_decimal, types.is_boolean, types.is_duration)
    return any(test(kind) for test in (*tests, types.is_timestamp, types.is_date))


def _is_text(kind: Any) -> bool:
    return bool(types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind))


def _is_history(parquet: Any, names: list[str]) -> bool:
    """Whether the file holds curves, by its names and then by its first rows."""
    if not headings.speak_of_training(names):
        return False
    first_rows = next(parquet.iter_batches(_FIRST_ROWS), None)
    table = pa.Table.from_batches([first_rows] if first_rows else [], parquet.schema_arrow)
    columns = (
        leaf for at, name in enumerate(table.column_names) for leaf in _columns(name, table[at].combine_chunks())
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


def _columns(name: str, array: Any) -> Iterator[Column]:
    if types.is_dictionary(array.type) and not _is_text(array.type.value_type):
        array = array.dictionary_decode()
    kind = array.type
    if types.is_struct(kind):
        for field, child in zip(kind, array.flatten(), strict=True):
            yield from _columns(f"{name}/{field.name}", child)
        return
    present = to_flags(array.is_valid())
    if types.is_dictionary(kind) or _is_text(kind):
        coded = array if types.is_dictionary(kind) else array.cast(pa.large_string()).dictionary_encode()
        codes = to_numpy(coded.indices.cast(pa.int64()), np.int64)
        yield Column(name, codes[present], np.flatnonzero(present), coded.dictionary.to_pylist())
    elif _is_number(kind):
        column = column_of(name, _numbers(array), present)
        column.has_zone = types.is_timestamp(kind) and kind.tz is not None
        yield column


def _numbers(array: Any) -> Any:
    kind = array.type
    if types.is_date(kind):
        return _numbers(array.cast(pa.timestamp("ms")))
    if types.is_timestamp(kind) or types.is_duration(kind):
        return to_numpy(array, f"{'M' if types.is_timestamp(kind) else 'm'}8[{kind.unit}]")
    if types.is_decimal(kind):
        # By way of text, which alone rounds to the nearest float.
        return to_numpy(array.cast(pa.large_string()).cast(pa.float64()), np.float64)
    if types.is_boolean(kind):
        return to_numpy(array.cast(pa.uint8()), np.uint8)
    letter = "f" if types.is_floating(kind) else "i" if types.is_signed_integer(kind) else "u"
    return to_numpy(array, f"{letter}{kind.byte_width}")
