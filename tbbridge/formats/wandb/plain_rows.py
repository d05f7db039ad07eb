"""Decoding at once the usual records of a long run: rows of nothing but numbers, and the client's summaries of them.

Any other record is left to protobuf and `History.add`, which also define what these rows mean.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from google.protobuf.message import DecodeError

from tbbridge.arrays import Floats, Integers, Mask, changes
from tbbridge.formats.conventions.settings import KeyPath
from tbbridge.formats.conventions.steps import LARGEST_STEP
from tbbridge.formats.records.fields import PADDING, Bytes, Fields, Spans, varints
from tbbridge.formats.records.schema import numbers_by_name
from tbbridge.formats.tables.arrow import cast, encoded, from_numpy, to_numpy
from tbbridge.formats.wandb.history import BOOKKEEPING, MEDIA_TYPE, ROW_STEP, TIME, PlainRows
from tbbridge.formats.wandb.messages import MESSAGES, path_of
from tbbridge.native.wire import SIZED, VARINT, varint

_RECORD, _HISTORY, _STEP, _ITEM = (numbers_by_name(MESSAGES[name]) for name in ("Record", "History", "Step", "Item"))
_ITEM_KEY = _HISTORY["item"] << 3 | SIZED  # in a summary too
_VALUE_KEY = varint(_ITEM["value_json"] << 3 | SIZED)
_STARTS_NUMBER, _ENDS_NUMBER = (np.isin(np.arange(256), list(b"0123456789" + more)) for more in (b"-NI", b"Ny"))


class _Items(NamedTuple):
    """The items with which some messages start. A label is an item without its value."""

    labels: list[Any]  # each once
    codes: Integers  # for each item, its place in `labels`
    values: Spans
    is_sound: Mask  # for each message
    rests: Integers  # for each message, where its items end


def decode(records: Sequence[bytes], step_key: str) -> tuple[PlainRows, list[int]]:
    """The plain rows, and the places of the records that are left to read."""
    sizes = np.fromiter(map(len, records), np.int64, len(records))
    data, ends = np.frombuffer(b"".join([*records, PADDING]), np.uint8), np.cumsum(sizes)
    fields = Fields(data, ends - sizes, ends)
    is_usual = fields.is_whole & (fields.count(*_RECORD.values()) == 1)
    histories, summaries = (fields.spans(_RECORD[kind], among=is_usual) for kind in ("history", "summary"))
    marks = np.flatnonzero(data == _VALUE_KEY[0])
    marks = marks[data[1:].take(marks) == _VALUE_KEY[1]]
    rows = _rows(data, histories, _items(data, marks, histories, "Item"), sizes, step_key)
    is_silent = _are_silent(summaries, _items(data, marks, summaries, "SummaryItem"))
    is_left = np.ones(len(records), bool)
    is_left[rows.places] = is_left[summaries.messages[is_silent]] = False
    return rows, np.flatnonzero(is_left).tolist()


def _items(data: Bytes, marks: Integers, parents: Spans, kind: str) -> _Items:
    """Finds short items by `marks`, the bytes that look like the key of a value, and checks that each ends at the next.

    Walking the fields in turn would take twice as long.
    """
    firsts = np.searchsorted(marks, parents.starts)
    counts = np.searchsorted(marks, parents.ends) - firsts
    messages = np.repeat(np.arange(len(counts)), counts)
    marks = marks.take(np.arange(len(messages)) + np.repeat(firsts + counts - np.cumsum(counts), counts))
    found = Spans(messages, marks, marks + 3 + data[2:].take(marks))
    messages, marks, ends = found = found.take(found.ends <= parents.ends.take(messages))
    heads, is_first = np.roll(ends, 1), np.diff(messages, prepend=-1) != 0
    heads[is_first] = parents.starts[messages[is_first]]
    rests, is_last = parents.starts.copy(), np.roll(is_first, -1)
    rests[messages[is_last]] = ends[is_last]
    starts, lengths, is_sound = heads + 2, data[1:].take(heads), np.ones(len(counts), bool)
    is_item = (data.take(heads) == _ITEM_KEY) & (lengths < 0x80) & (starts + lengths == ends) & (starts <= marks)
    if not is_item.all():
        is_sound[messages[~is_item]] = False
        starts, (messages, marks, ends) = starts[is_sound[messages]], found.take(is_sound[messages])
    coded = encoded(_texts(data, starts, marks))
    codes, labels = to_numpy(coded.indices, np.int32)[::2].astype(np.int64), []
    for code, label in enumerate(coded.dictionary.to_pylist()):
        try:
            labels.append(MESSAGES[kind].FromString(label))
        except DecodeError:
            labels.append(MESSAGES[kind]())
            is_sound[messages[codes == code]] = False
    return _Items(labels, codes, Spans(messages, marks + 3, ends), is_sound, rests)


def _rows(data: Bytes, histories: Spans, items: _Items, sizes: Integers, step_key: str) -> PlainRows:
    rests = Fields(data, items.rests, histories.ends)
    is_plain = items.is_sound & rests.is_whole & (rests.count(_HISTORY["item"]) == 0)
    paths: dict[KeyPath, int] = {}
    known = [paths.setdefault(path_of(label), len(paths)) for label in items.labels]
    rows, codes = items.values.messages, np.array(known, np.int64).take(items.codes)
    values, is_number = _numbers(data, items.values)
    is_plain[rows[~is_number | np.array([path[-1] == MEDIA_TYPE for path in paths], bool).take(codes)]] = False
    pairs = np.sort((rows * len(paths) + codes).astype(np.min_scalar_type(len(is_plain) * len(paths))))
    is_plain[pairs[1:][~changes(pairs)] // max(1, len(paths))] = False  # a key stands twice in the row

    def in_each_row(key: str) -> Floats:
        column, chosen = np.full(len(is_plain), np.nan), np.flatnonzero(codes == paths.get((key,), -1))
        column[rows[chosen]] = values[chosen]
        return column

    steps = in_each_row(step_key or ROW_STEP)
    if not step_key:
        stated = rests.spans(_HISTORY["step"])
        steps[stated.messages] = _stated_steps(data, stated)
    is_plain &= (np.abs(steps) < LARGEST_STEP) & (rests.count(_HISTORY["step"]) <= 1)
    is_point = np.array([path[0] not in BOOKKEEPING for path in paths], bool).take(codes) & is_plain.take(rows)
    places = histories.messages[is_plain]
    return PlainRows(
        places,
        sizes[places],
        steps[is_plain].astype(np.int64),
        in_each_row(TIME)[is_plain],
        np.bincount(rows[is_point], minlength=len(is_plain))[is_plain],
        [".".join(path) for path in paths],
        codes[is_point],
        values[is_point],
    )


def _stated_steps(data: Bytes, stated: Spans) -> Floats:
    """Newer clients state a row's step after its items. NaN where that is not one small number."""
    fields = Fields(data, stated.starts, stated.ends)
    steps = np.where(fields.is_whole & (fields.count(_STEP["num"]) <= 1), 0, np.nan)
    given = fields.spans(_STEP["num"], VARINT)
    steps[given.messages] += varints(data, given.starts)[0]
    return steps


def _are_silent(summaries: Spans, items: _Items) -> Mask:
    """Which summaries say nothing new: they start as a copy of the last row, or an earlier one has all their names."""
    messages, is_plain = items.values.messages, items.is_sound & (items.rests == summaries.ends)
    is_copy = np.array([label.latest_from_history for label in items.labels], bool).take(items.codes)
    is_silent: Mask = is_plain.copy()
    is_silent[messages[is_copy]] = False
    first = np.full(len(items.labels), len(is_plain))
    np.minimum.at(first, items.codes, np.where(is_silent.take(messages), messages, len(is_plain)))
    is_silent[first[first < len(is_plain)]] = False
    is_silent[messages[is_copy & (np.diff(messages, prepend=-1) != 0)]] = True
    is_silent &= is_plain
    return is_silent


def _numbers(data: Bytes, values: Spans) -> tuple[Floats, Mask]:
    """The numbers that texts spell, and which texts are numbers. After one that only looks so, none counts as one."""
    is_number = _STARTS_NUMBER.take(data.take(values.starts)) & _ENDS_NUMBER.take(data.take(values.ends - 1))
    try:
        numbers = cast(_texts(data, values.starts, values.ends, is_number), pa.float64())
    except pa.ArrowInvalid:
        return np.zeros(len(is_number)), np.zeros_like(is_number)
    return to_numpy(numbers, np.float64)[::2], is_number


def _texts(data: Bytes, starts: Integers, ends: Integers, is_wanted: Mask | bool = True) -> Any:
    """Parts of the data as the even items of an Arrow array, without a copy. The gaps between them are nulls."""
    offsets, is_valid = np.empty(2 * len(starts) + 1, np.int64), np.zeros(2 * len(starts), bool)
    offsets[:-1:2], offsets[1::2], offsets[-1], is_valid[::2] = starts, ends, len(data), is_wanted
    buffers = [from_numpy(is_valid).buffers()[1], pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(is_valid), buffers)
