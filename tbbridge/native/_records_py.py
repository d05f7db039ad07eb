"""The Python twin of _records.c.

`checksummed` chooses between the two record formats: tfevents has checksums, and VisualDL has none.
Arrays cross as bytes in the machine's order; rows.py declares their layouts.
"""

from __future__ import annotations

import re
import struct
from array import array

import google_crc32c
import numpy as np

from tbbridge.native.rows import ROW
from tbbridge.native.wire import LONGEST_MESSAGE, read_field, read_varint, sized, varint

_LENGTH = struct.Struct("<Q")
_CRC = struct.Struct("<I")
_POINT = struct.Struct("=qQII")
# Lengths that fit in 31 bits, followed by a checksum (never zero for a length of zero) or by the key of a Value.
_EVENT_HEADER = re.compile(rb"(?!\0{12})(?=...[\0-\x7f]\0{4}....)", re.DOTALL)
_RECORD_HEADER = re.compile(rb"(?=...[\0-\x7f]\0{4}\n)", re.DOTALL)


def masked_crc(data: bytes, /) -> int:
    crc: int = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _crc_follows(data: bytes | bytearray, start: int, end: int) -> bool:
    return bool(masked_crc(bytes(data[start:end])) == _CRC.unpack_from(data, end)[0])


def _holds_values(data: bytes | bytearray, start: int, end: int) -> bool:
    if start == end or data[start] != 0x0A:
        return False
    while start < end and (field := read_field(data, start, end)):
        start = field.end
    return start == end


def intact_records(data: bytes | bytearray, start: int, end: int, checksummed: bool, /) -> bytearray:
    """The bounds of the intact records from `start` on, as int64: `start`, then the end of each."""
    bounds = array("q", [start])
    overhead = 16 if checksummed else 8
    while end - start >= overhead:
        (length,) = _LENGTH.unpack_from(data, start)
        if length > min(LONGEST_MESSAGE, end - start - overhead):
            break
        if checksummed:
            if not (_crc_follows(data, start, start + 8) and _crc_follows(data, start + 12, start + 12 + length)):
                break
        elif not _holds_values(data, start + 8, start + 8 + length):
            break
        start += overhead + length
        bounds.append(start)
    return bytearray(bounds)


def find_header(data: bytes | bytearray, start: int, end: int, checksummed: bool, /) -> int:
    """The first place where a length is confirmed, by its checksum or by the length of the Value after it; or -1."""
    for found in (_EVENT_HEADER if checksummed else _RECORD_HEADER).finditer(data, start, end):
        at = found.start()
        if checksummed:
            if _crc_follows(data, at, at + 8):
                return at
        elif (size := read_varint(data, at + 9, end, 5)) and sum(size) == at + 8 + _LENGTH.unpack_from(data, at)[0]:
            return at
    return -1


def seal(data: bytearray, starts: bytes, /) -> None:
    """Renew the payload's checksum in the tfevents records at `starts` (int64), after a change in place."""
    for start in memoryview(starts).cast("q"):
        end = start + 12 + _LENGTH.unpack_from(data, start)[0]
        _CRC.pack_into(data, end, masked_crc(bytes(data[start + 12 : end])))


def key_table() -> object:
    """What `scan_values` remembers from one block of a run to the next."""
    return None


def scan_values(
    data: bytes | bytearray, bounds: bytes, checksummed: bool, table: object, /
) -> tuple[bytearray, list[tuple[bytes, bytes, int, int]]]:
    """A row for each value of the records, and the keys that are new to `table`. Rows refer to keys by number.

    A record that is left to protobuf gets one row with key -1. The compiled loop leaves only unusual records.
    This one leaves them all, since protobuf decodes faster than Python could.
    """
    rows = np.zeros(len(bounds) // 8 - 1, ROW)
    rows["record"], rows["label"] = np.arange(len(rows)), -1
    return bytearray(rows), []


def sort_by_curve(rows: bytearray, curve_of_label: bytes, curve_count: int, /) -> tuple[bytearray, ...]:
    """Six arrays: each label's row count and byte count, each curve's end, and the sorted steps, times and values."""
    table, curves = np.frombuffer(rows, ROW), np.frombuffer(curve_of_label, np.int64)
    counts = np.bincount(table["label"], minlength=len(curves))
    sizes = np.bincount(table["label"], table["size"], minlength=len(curves))
    curve_of_row = curves.take(table["label"])
    ends = np.bincount(curve_of_row, minlength=curve_count).cumsum()
    order = np.argsort(curve_of_row, kind="stable")
    totals = [column.astype(np.int64) for column in (counts, sizes, ends)]
    return tuple(map(bytearray, [*totals, *(table[name][order] for name in ("step", "wall_time", "value"))]))


def _number(key: int, number: int) -> bytes:
    """A varint field. Like protobuf, it leaves out a zero."""
    return bytes([key]) + varint(number) if number else b""


def encode_scalars(points: bytes, tags: bytes, tag_bounds: bytes, checksummed: bool, /) -> bytes:
    """A framed record for each point: step, time as the format stores it, float32 value, and number of its tag."""
    bounds = memoryview(tag_bounds).cast("q")
    records = []
    for step, time, value, number in _POINT.iter_unpack(points):
        tag = tags[bounds[number] : bounds[number + 1]]
        if checksummed:
            summary = sized(1, (tag and sized(1, tag)) + b"\x15" + _CRC.pack(value))
            payload = (b"\x09" + _LENGTH.pack(time) if time else b"") + _number(0x10, step) + sized(5, summary)
            length = _LENGTH.pack(len(payload))
            records.append(length + _CRC.pack(masked_crc(length)) + payload + _CRC.pack(masked_crc(payload)))
        else:
            fields = _number(0x08, step) + (tag and sized(2, tag)) + _number(0x18, time) + b"\x25" + _CRC.pack(value)
            payload = sized(1, fields)
            records.append(_LENGTH.pack(len(payload)) + payload)
    return b"".join(records)
