"""The protobuf messages of VisualDL 1.x. Each file is one bare message. Names are bytes, as they need not be UTF-8."""

from __future__ import annotations

import enum
from typing import Any

from google.protobuf.message import DecodeError

from tbbridge.errors import raise_if_out_of_memory
from tbbridge.formats.records.schema import build_messages
from tbbridge.native.wire import read_field

_MESSAGES = build_messages(
    "tbbridge.visualdl1",
    {
        "Storage": [
            "1 modes bytes repeated",
            "2 tags bytes repeated",
            "5 timestamp int64",
            # The modes that tbbridge wrote. VisualDL's reader ignores this, and its writer starts a new index.
            "1000 our_modes bytes repeated",
        ],
        "Tablet": [
            "1 component int32",
            "2 total_records int64",
            "3 num_samples int32",
            "4 records Record repeated",
            "6 tag bytes",
            "7 captions bytes repeated",
        ],
        "StoredRecords": ["4 records bytes repeated"],
        "Record": ["1 data Entry repeated", "2 timestamp int64", "3 id int64"],
        "Entry": [
            "1 dtype int32",
            "2 i32 int32",
            "3 i64 int64",
            "4 s bytes",
            "5 y bytes",
            "6 f float",
            "7 d double",
            "9 i64s int64 repeated",
            "12 i32s int32 repeated",
        ],
    },
)
Storage = _MESSAGES["Storage"]
Tablet = _MESSAGES["Tablet"]
#: A tablet with its records left as bytes.
StoredRecords = _MESSAGES["StoredRecords"]

#: The kind of content, by a tablet's `component`.
KINDS = {0: "scalar", 1: "histogram", 2: "image", 3: "text", 4: "audio", 5: "embedding"}


class DataType(enum.IntEnum):
    """The values of an entry's `dtype` that scalars use."""

    INT32 = 0
    INT64 = 1
    FLOAT = 2
    DOUBLE = 3


def parse_intact(message_class: Any, data: bytes) -> tuple[Any, int]:
    """The message made of the fields that precede any damage, and the number of bytes they take."""
    try:
        return message_class.FromString(data), len(data)
    except DecodeError as error:
        raise_if_out_of_memory(error)
    intact = 0
    while field := read_field(data, intact, len(data)):
        try:
            message_class.FromString(data[intact : field.end])
        except DecodeError:
            break
        intact = field.end
    return message_class.FromString(data[:intact]), intact
