"""What all of SwanLab's layouts hold."""

from __future__ import annotations

from datetime import datetime, timezone
from typing import Any, NamedTuple


class Value(NamedTuple):
    """One logged value. A medium has a `kind`, such as `image`, and its `data` is not used."""

    tag: str
    step: int
    time: float
    data: object
    kind: str = ""


def from_json(tag: str, entry: Any, kind: str = "") -> Value:
    """`{"index": 3, "data": 0.5, "create_time": "2025-06-05T06:45:31"}`. A time with no zone is in UTC."""
    moment = datetime.fromisoformat(entry["create_time"])
    time = moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()
    return Value(tag, int(entry["index"]), time, entry["data"], kind)
