"""Arrow tables and pandas frames as named columns."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from tbbridge.errors import raise_if_out_of_memory
from tbbridge.formats.conventions.steps import keeps_rising
from tbbridge.formats.tables import names
from tbbridge.formats.tables.arrow import to_flags, to_numpy
from tbbridge.formats.tables.parse.gathering import Cells, ColumnPiece, TextStore
from tbbridge.formats.tables.roles import headings
from tbbridge.formats.tables.rows import select
from tbbridge.formats.tables.table import Column, column_of, joined
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import listed


def as_arrow(frame: Any) -> Any:
    """A `pyarrow.Table` of a pandas frame or series, or of anything that Arrow takes for a table."""
    if not hasattr(frame, "iloc"):
        return pa.table(frame)
    frame = frame.to_frame(frame.name or "value") if frame.ndim == 1 else frame
    is_headless = list(frame.columns) == list(range(len(frame.columns)))
    header = ["" if is_headless else _heading(name) for name in frame.columns]
    columns = [*_index_levels(frame.index, header), *zip(header, (cells for _, cells in frame.items()), strict=True)]
    # pandas has only NaN for an empty cell, and a long table has no empty cells.
    keeps_nan = names.is_long([name for name, _ in columns if name in names.LONG_HEADER])
    arrays = [_array(cells, nan_is_gap=not (keeps_nan and name == "value")) for name, cells in columns]
    return pa.Table.from_arrays(arrays, [name for name, _ in columns])


def _heading(name: object) -> str:
    return joined(*map(str, name)) if isinstance(name, tuple) else str(name)


def _index_levels(index: Any, header: list[str]) -> Iterator[tuple[str, Any]]:
    """The levels that say something: not the row numbers, nor what sorting and filtering leave of those."""
    for number, name in enumerate(index.names):
        level = index.get_level_values(number)
        if name is not None:
            if _heading(name) not in header:
                yield _heading(name), level
        elif number < index.nlevels - 1:  # the keys of `pandas.concat`
            yield ("run" if number == 0 and "run" not in header else f"level_{number}"), level
        elif level.dtype.kind not in "iu" or (
            "step" not in header and keeps_rising(rows := level.to_numpy()) and (rows != np.arange(len(rows))).any()
        ):
            yield "index", level


def _array(cells: Any, *, nan_is_gap: bool) -> Any:
    try:
        return pa.array(cells, from_pandas=nan_is_gap)
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise_if_out_of_memory(error)
    try:
        return pa.array(cells.to_numpy(np.float64, na_value=np.nan), from_pandas=nan_is_gap)  # such as tensors
    except (TypeError, ValueError):
        return pa.array([str(cell) for cell in cells], pa.string(), mask=np.asarray(cells.isna()))


def is_plain(kind: Any) -> bool:
    """Whether a leaf of this type can be a column."""
    return _is_number(kind) or _is_text(kind) or bool(types.is_null(kind))


def note_other_types(schema: Any, label: str, reporter: Reporter) -> None:
    if others := [name for field in schema for name, kind in leaves(field.name, field.type) if not is_plain(kind)]:
        message = f"passed over {listed(others)}: lists, bytes and the like are not curves"
        reporter.notify(NoticeKind.PASSED_OVER, message, path=label)


def leaves(name: str, kind: Any) -> Iterator[tuple[str, Any]]:
    if types.is_struct(kind):
        for field in kind:
            yield from leaves(f"{name}/{field.name}", field.type)
    else:
        yield name, kind.value_type if types.is_dictionary(kind) else kind


def _is_number(kind: Any) -> bool:
    tests = (types.is_integer, types.is_floating, types.is_decimal, types.is_boolean, types.is_duration)
    return any(test(kind) for test in (*tests, types.is_timestamp, types.is_date))


def _is_text(kind: Any) -> bool:
    return bool(types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind))


def columns_of(schema: Any, batches: Iterable[Any]) -> list[Column]:
    """The plain columns of these `RecordBatch`es, with one for each field of a struct."""
    store = TextStore()
    gathered = [(*leaf, Cells(store)) for field in schema for leaf in leaves(field.name, field.type)]
    start = 0
    for batch in batches:
        for (name, kind, cells), array in zip(gathered, _leaf_arrays(batch.columns), strict=True):
            if _is_text(kind):
                texts = array if types.is_dictionary(array.type) else array.cast(pa.large_string())
                cells.add(ColumnPiece(select(range(len(texts)), to_flags(texts.is_valid())), texts.drop_null()), start)
            elif _is_number(kind):
                plain = array.dictionary_decode() if types.is_dictionary(array.type) else array
                numbers = column_of(name, _numbers(plain), to_flags(plain.is_valid()))
                cells.add(ColumnPiece(numbers.places, numbers.values), start)
        start += len(batch)
    labels = headings.label_columns([name for name, _, _ in gathered])
    return [
        cells.texts.column(name, may_be_free=name not in labels)
        if _is_text(kind)
        else replace(cells.numbers(name), has_zone=types.is_timestamp(kind) and kind.tz is not None)
        for name, kind, cells in gathered
        if _is_text(kind) or _is_number(kind)
    ]


def _leaf_arrays(arrays: Iterable[Any]) -> Iterator[Any]:
    for array in arrays:
        yield from _leaf_arrays(array.flatten()) if types.is_struct(array.type) else [array]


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
