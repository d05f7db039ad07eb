"""The history and config of one run, from its records."""

from __future__ import annotations

import json
import math
from array import array
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from tbbridge.formats.records.schema import build_messages
from tbbridge.formats.wandb.framing import intact_records
from tbbridge.model import Content, HParam, Run, Series
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.wording import counted

_Record = build_messages(
    "tbbridge.wandb",
    {
        "Record": [
            "2 history History oneof kind",
            "5 config Config oneof kind",
            "7 stats bytes oneof kind",
            "17 run Run oneof kind",
        ],
        "History": ["1 item Item repeated", "2 step Step"],
        "Step": ["1 num int64"],
        "Config": ["1 update Item repeated", "2 remove Item repeated"],
        "Run": ["4 config Config", "8 display_name string"],
        "Item": [
            "1 key string",
            "2 nested_key string repeated",
            "16 value_json string",
            # Only if the client is set to write typed values instead of JSON.
            "4 boolean bool oneof typed",
            "5 integer sint64 oneof typed",
            "6 number double oneof typed",
            "7 text string oneof typed",
            "8 json string oneof typed",
        ],
    },
)["Record"]

KeyPath = tuple[str, ...]
Config = dict[str, dict[KeyPath, Any]]  # the leaves under each top-level key

_BOOKKEEPING = {"_step", "_timestamp", "_runtime", "_wandb"}
_NUMBERS_AS_TEXT = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}
_KINDS = {"images": "image", "bokeh": "plot", "plotly": "plot", "joined-table": "table", "partitioned-table": "table"}
_UNREADABLE = (DecodeError, ValueError, OverflowError, RecursionError)


def read_run(file: File, reporter: Reporter) -> Run:
    """The run, under its display name."""
    history, config, name, unreadable = _LoggedRows(), Config(), "", 0
    for data in intact_records(file, reporter):
        try:
            record = _Record.FromString(data)
            match record.WhichOneof("kind"):
                case "history":
                    history.add(record.history, len(data))
                case "config":
                    _apply(record.config, config)
                case "run":
                    _apply(record.run.config, config)
                    name = record.run.display_name or name
                case "stats":
                    history.count("", "system", len(data))
        except _UNREADABLE:
            unreadable += 1
    if unreadable:
        reporter.notify(NoticeKind.DAMAGED, f"cannot decode {counted(unreadable, 'record')}", path=file.label)
    config.pop("_wandb", None)
    hparams = {".".join(path): _hparam(value) for leaves in config.values() for path, value in leaves.items()}
    return Run(name, history.series(), hparams, contents=history.contents())


def _path(item: Any) -> KeyPath:
    return tuple(item.nested_key) or (item.key,)


def _value(item: Any) -> Any:
    if item.value_json:
        return json.loads(item.value_json)
    field = item.WhichOneof("typed")
    return json.loads(item.json) if field == "json" else field and getattr(item, field)


def _leaves(path: KeyPath, value: Any) -> Iterator[tuple[KeyPath, Any]]:
    """Each leaf of a nested value, with its path. Older clients store such a value whole, newer ones leaf by leaf."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves((*path, key), inner)
    else:
        yield path, value


def _apply(change: Any, config: Config) -> None:
    """Apply the updates and removals of a config record."""
    updates = [(_path(item), dict(_leaves(_path(item), _value(item)))) for item in change.update]
    for path, leaves in [*updates, *((_path(item), {}) for item in change.remove)]:
        kept = {old: value for old, value in config.get(path[0], {}).items() if old[: len(path)] != path}
        config[path[0]] = kept | leaves


def _hparam(value: Any) -> HParam:
    return value if isinstance(value, (str, int, float)) else json.dumps(value, ensure_ascii=False)


class _LoggedRows:
    """Gathers the rows that `wandb.log` stored: numbers as curves, and everything else as counts."""

    def __init__(self) -> None:
        self._steps = array("q")
        self._times = array("d")
        self._curves: dict[str, tuple[array[int], array[float]]] = {}  # by tag: row numbers and values
        self._scalar_bytes = 0
        self._others: dict[tuple[str, str], tuple[int, int]] = {}

    def add(self, history: Any, size: int) -> None:
        row: dict[KeyPath, Any] = {}
        for item in history.item:
            try:
                row[_path(item)] = float(item.value_json)
            except ValueError:
                row.update(_leaves(_path(item), _value(item)))
        step, time = self._step(history, row), row.get(("_timestamp",))
        media = {path[:-1]: kind for path, kind in row.items() if path[-1] == "_type" and len(path) > 1}
        numbers: list[tuple[str, float]] = []
        others: dict[tuple[KeyPath, str], int] = {}
        for path, value in row.items():
            if path[0] in _BOOKKEEPING or value is None:
                continue
            if isinstance(value, str):
                value = _NUMBERS_AS_TEXT.get(value, value)
            if media and (owner := next((path[:end] for end in range(1, len(path)) if path[:end] in media), None)):
                other = (owner, _kind(str(media[owner])))
            elif isinstance(value, (int, float)):
                numbers.append((".".join(path), float(value)))
                continue
            else:
                other = (path, "text" if isinstance(value, str) else "list")
            others[other] = others.get(other, 0) + len(str(value))
        # Nothing is kept until the whole row has proved readable.
        self._steps.append(step)
        self._times.append(time if isinstance(time, (int, float)) else math.nan)
        for tag, number in numbers:
            rows, values = self._curves.get(tag) or self._curves.setdefault(tag, (array("q"), array("d")))
            rows.append(len(self._steps) - 1)
            values.append(number)
        for (path, kind), other_size in others.items():
            self.count(".".join(path), kind, other_size)
        self._scalar_bytes += max(0, size - sum(others.values()))

    def _step(self, history: Any, row: Mapping[KeyPath, Any]) -> int:
        if history.HasField("step"):
            return int(history.step.num)
        for item in history.item:
            if _path(item) == ("_step",) and isinstance(row.get(("_step",)), (int, float)):
                return int(_value(item))  # not the float in `row`, which is inexact past 2**53
        return len(self._steps)

    def count(self, tag: str, kind: str, size: int) -> None:
        records, before = self._others.get((tag, kind), (0, 0))
        self._others[tag, kind] = (records + 1, before + size)

    def series(self) -> dict[str, Series]:
        steps, times = np.asarray(self._steps), np.asarray(self._times)
        # The client writes the items of a row in no fixed order.
        return {
            tag: Series(steps[np.asarray(rows)], times[np.asarray(rows)], values)
            for tag, (rows, values) in sorted(self._curves.items())
        }

    def contents(self) -> list[Content]:
        counts = {tag: len(rows) for tag, (rows, _) in sorted(self._curves.items())}
        each = self._scalar_bytes / max(1, sum(counts.values()))
        scalars = [Content(tag, "scalar", count, round(count * each)) for tag, count in counts.items()]
        return scalars + [Content(*key, *amounts) for key, amounts in sorted(self._others.items())]


def _kind(media_type: str) -> str:
    """Our kind for a W&B media type: `image` for both `image-file` and `images/separated`."""
    kind = media_type.partition("/")[0].removesuffix("-file")
    return _KINDS.get(kind, kind)
