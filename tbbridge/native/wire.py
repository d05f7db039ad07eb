"""Protobuf's wire format, as far as finding and editing records without protobuf needs it."""

from __future__ import annotations

import struct
from typing import NamedTuple

VARINT, FIXED64, SIZED, FIXED32 = 0, 1, 2, 5
#: Protobuf's own limit.
LONGEST_MESSAGE = 2**31 - 1
#: A field's key and its length or varint take no more than this.
LONGEST_FIELD_HEAD = 20


class FieldSpan(NamedTuple):
    """Where a field is. Its content lies between `start` and `end`; `end` may be past the bytes read so far."""

    number: int
    wire_type: int
    start: int
    end: int


def varint(number: int) -> bytes:
    number &= 0xFFFFFFFFFFFFFFFF
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def integer(number: int, value: int) -> bytes:
    return varint(number << 3 | VARINT) + varint(value)


def double(number: int, value: float) -> bytes:
    return varint(number << 3 | FIXED64) + struct.pack("<d", value)


def sized(number: int, content: bytes) -> bytes:
    """A field that holds bytes, a string or a message."""
    return varint(number << 3 | SIZED) + varint(len(content)) + content


def read_varint(data: bytes | bytearray, start: int, end: int, longest: int = 10) -> tuple[int, int] | None:
    """The varint at `start` and the position after it; None if it is too long or does not end by `end`."""
    number = 0
    for index, byte in enumerate(data[start : min(end, start + longest)]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return None if number >> 64 else (number, start + index + 1)
    return None


def read_field(data: bytes | bytearray, start: int, end: int) -> FieldSpan | None:
    """The field at `start`, or None if its head is malformed or does not end by `end`."""
    key = read_varint(data, start, end, 5)
    if key is None or key[0] < 8:
        return None
    number, wire_type, start = key[0] >> 3, key[0] & 7, key[1]
    if wire_type in (FIXED64, FIXED32):
        return FieldSpan(number, wire_type, start, start + (8 if wire_type == FIXED64 else 4))
    if wire_type == VARINT and (content := read_varint(data, start, end)):
        return FieldSpan(number, wire_type, start, content[1])
    if wire_type == SIZED and (size := read_varint(data, start, end, 5)):
        return FieldSpan(number, wire_type, size[1], size[1] + size[0])
    return None
