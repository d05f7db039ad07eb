"""Changing one field of a protobuf message while all others keep their bytes and their order.

Parsing and serialising would sort the fields and pack the lists, and so change more than was asked.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from tbbridge.formats.rewriting import UnfitError
from tbbridge.native import wire

UNSAFE_LAYOUT = "a record is laid out in a way that tbbridge cannot edit safely"

#: From a field's content to its new content, or to None to remove the field.
Change = Callable[[bytes], bytes | None]


def fields(message: bytes, start: int = 0, end: int | None = None) -> Iterator[tuple[int, wire.FieldSpan]]:
    """Each field, with the position of its key."""
    end = len(message) if end is None else end
    while start < end:
        field = wire.read_field(message, start, end)
        if field is None or field.end > end:
            raise UnfitError(UNSAFE_LAYOUT)
        yield start, field
        start = field.end


def contents(message: bytes, number: int, wire_type: int = wire.SIZED) -> list[bytes]:
    """The content of each occurrence of a field."""
    return [message[field.start : field.end] for _, field in fields(message) if field[:2] == (number, wire_type)]


def nested(message: bytes, path: Sequence[int]) -> list[bytes]:
    """The content of each field that `path` leads to through nested messages."""
    found = [message]
    for number in path:
        found = [inner for outer in found for inner in contents(outer, number)]
    return found


def content(message: bytes, number: int) -> bytes:
    """The content of the last occurrence of a field, which is the one that protobuf keeps; empty if there is none."""
    return b"".join(contents(message, number)[-1:])


def integer(encoded: bytes) -> int:
    """A varint as a signed 64-bit number; 0 for no bytes."""
    number, _ = wire.read_varint(encoded, 0, len(encoded)) or (0, 0)
    return number - (number >> 63 << 64)


def integer_field(message: bytes, number: int) -> int:
    return integer(b"".join(contents(message, number, wire.VARINT)[-1:]))


def changed(message: bytes, path: Sequence[int], change: Change, wire_type: int = wire.SIZED) -> bytes:
    """`message` with `change` applied to each field that `path` leads to through nested messages."""
    number, *deeper = path
    wanted = (number, wire.SIZED if deeper else wire_type)
    parts, copied = [], 0
    for start, field in fields(message):
        if field[:2] != wanted:
            continue
        old = message[field.start : field.end]
        new = changed(old, deeper, change, wire_type) if deeper else change(old)
        if new != old:
            parts += [message[copied:start], b"" if new is None else encoded(*wanted, new)]
            copied = field.end
    return b"".join([*parts, message[copied:]]) if parts else message


def encoded(number: int, wire_type: int, stored: bytes) -> bytes:
    """A whole field, with its key, around the content `stored`."""
    return wire.sized(number, stored) if wire_type == wire.SIZED else wire.varint(number << 3 | wire_type) + stored


def with_field(message: bytes, number: int, stored: bytes, wire_type: int = wire.SIZED) -> bytes:
    """`message` with the field set, where it was or else at the end."""
    result = changed(message, [number], lambda _: stored, wire_type)
    if result != message or contents(message, number, wire_type):
        return result
    return message + encoded(number, wire_type, stored)


def with_integer(message: bytes, path: Sequence[int], value: int) -> bytes:
    """`message` with an integer set as a writer would store it: in the order of field numbers, and left out if 0."""
    number, *deeper = path
    if deeper:
        return changed(message, [number], lambda inner: with_integer(inner, deeper, value))
    rest = changed(message, [number], lambda _: None, wire.VARINT)
    place = next((start for start, field in fields(rest) if field.number > number), len(rest))
    return rest[:place] + (wire.integer(number, value) if value else b"") + rest[place:]
