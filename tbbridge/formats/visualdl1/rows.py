"""The records of a tablet as rows of numbers, for reading and for editing."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tbbridge.arrays import Mask
from tbbridge.formats.visualdl1.messages import DataType, StoredRecords

# The type in the row of a record that has no entry.
_NO_ENTRY = -1

_ROW = np.dtype([("step", "i8"), ("time", "f8"), ("type", "i4"), ("real", "f8"), ("whole", "i8")])
_FEWEST_FOR_COLUMNS = 200  # below this, NumPy's fixed costs outweigh the gain
_BATCH = 1 << 14
# data { dtype: FLOAT, f: ... }, which lacks `f` when that is zero.
_FLOAT_ENTRY, _ZERO_ENTRY = b"\x0a\x07\x08\x02\x35", b"\x0a\x02\x08\x02"
_ENTRY_SIZE = len(_FLOAT_ENTRY) + 4
_TIME_KEY, _STEP_KEY = 0x10, 0x18
_LONGEST_USUAL_RECORD = _ENTRY_SIZE + 2 * 11


def rows_of(records: Sequence[Any], tablet: bytes) -> NDArray[Any]:
    """A row for each of `records`, which were parsed from `tablet`. Long curves of floats are decoded as columns."""
    if len(records) < _FEWEST_FOR_COLUMNS:
        return np.fromiter(_one_by_one(records), _ROW, len(records))
    stored = StoredRecords.FromString(tablet).records
    rows = np.zeros(len(records), _ROW)
    for start in range(0, len(rows), _BATCH):
        batch = slice(start, start + _BATCH)
        others = start + np.flatnonzero(~_fill_in_floats(stored[batch], rows[batch]))
        rows[others] = np.fromiter(_one_by_one(map(records.__getitem__, others.tolist())), _ROW, len(others))
    return rows


def has_types(rows: NDArray[Any]) -> bool:
    """Whether any record states a type other than int32, which is also the type of an entry that is not filled in."""
    return bool((rows["type"] > DataType.INT32).any())


def is_unfinished(rows: NDArray[Any], *, zero_is_value: bool) -> Mask:
    """Which records of a scalar tablet were saved before their value was set.

    Such a record has no entry, or one that reads as an int32 of 0. That is a real 0 only in a curve of several int32.
    """
    is_zero = (rows["type"] == DataType.INT32) & (rows["whole"] == 0)
    unfinished: Mask = (rows["type"] == _NO_ENTRY) | (is_zero & (not zero_is_value))
    return unfinished


def _one_by_one(records: Iterable[Any]) -> Iterator[tuple[int, int, int, float, int]]:
    single = int(DataType.FLOAT)
    for record in records:
        entries = record.data
        if entries:
            entry = entries[0]
            dtype = entry.dtype
            if dtype == single:
                yield record.id, record.timestamp, dtype, entry.f, 0
            else:
                yield record.id, record.timestamp, dtype, entry.d, entry.i32 or entry.i64
        else:
            yield record.id, record.timestamp, _NO_ENTRY, 0.0, 0


def _fill_in_floats(stored: Sequence[bytes], rows: NDArray[Any]) -> Mask:
    """Fill `rows` as if each record were a float laid out as VisualDL writes it. Returns which records really are."""
    data = np.frombuffer(b"".join([*stored, bytes(_LONGEST_USUAL_RECORD)]), np.uint8)
    ends = np.cumsum(np.fromiter(map(len, stored), np.int64, len(stored)))
    at = np.concatenate(([0], ends[:-1]))
    entries = np.lib.stride_tricks.sliding_window_view(data, _ENTRY_SIZE)[at]
    has_value, is_zero = (
        (entries[:, : len(start)] == np.frombuffer(start, np.uint8)).all(axis=1)
        for start in (_FLOAT_ENTRY, _ZERO_ENTRY)
    )
    rows["type"] = DataType.FLOAT
    with np.errstate(invalid="ignore"):
        rows["real"] = np.where(has_value, entries[:, -4:].copy().view("<f4")[:, 0], 0)
    at += np.where(has_value, _ENTRY_SIZE, len(_ZERO_ENTRY))
    rows["time"] = _take_numbers(data, at, (at < ends) & (data[at] == _TIME_KEY))
    rows["step"] = _take_numbers(data, at, (at < ends) & (data[at] == _STEP_KEY))
    is_usual: Mask = (has_value | is_zero) & (at == ends)
    return is_usual


def _take_numbers(data: NDArray[np.uint8], at: NDArray[np.int64], present: Mask) -> NDArray[np.int64]:
    """The varint field at each position of `at`, or 0 where none is `present`. Moves `at` past the fields."""
    numbers = np.zeros(len(at), np.uint64)
    at += present
    unfinished = present
    for shift in range(0, 64, 7):
        if not unfinished.any():
            break
        byte = data[at]
        numbers |= np.where(unfinished, byte & 0x7F, 0).astype(np.uint64) << np.uint64(shift)
        at += unfinished
        unfinished = unfinished & (byte > 0x7F)
    return numbers.view(np.int64)
