"""The rows that `wandb.log` stored."""

from __future__ import annotations

import math
from array import array
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tbbridge.arrays import Floats, Integers
from tbbridge.formats.conventions.settings import KeyPath, leaves_of
from tbbridge.formats.wandb.messages import path_of, value_of
from tbbridge.model import Content

_BOOKKEEPING = {"_step", "_timestamp", "_runtime", "_wandb"}
_NUMBERS_AS_TEXT = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}
_KINDS = {"images": "image", "bokeh": "plot", "plotly": "plot", "joined-table": "table", "partitioned-table": "table"}


class LoggedNumbers(NamedTuple):
    """The numbers under one tag, and the rows that hold them."""

    rows: Integers
    values: Floats


class HistoryTable(NamedTuple):
    """The `_step` and `_timestamp` of each row, and the columns by tag."""

    steps: Integers
    times: Floats
    columns: dict[str, LoggedNumbers]

    def in_every_row(self, tag: str) -> Floats:
        """The value of a tag in each row; NaN where it has no finite one."""
        values = np.full(len(self.steps), np.nan)
        if column := self.columns.get(tag):
            values[column.rows] = np.where(np.isfinite(column.values), column.values, np.nan)
        return values


class History:
    """Gathers rows: numbers as curves, and everything else as counts."""

    def __init__(self) -> None:
        #: The key that gives each row's step, in place of W&B's count of rows.
        self.step_key = ""
        self._steps = array("q")
        self._times = array("d")
        self._curves: dict[str, tuple[array[int], array[float]]] = {}  # by tag: row numbers and values
        self._scalar_bytes = 0
        self._others: dict[tuple[str, str], tuple[int, int]] = {}

    def add(self, history: Any, size: int) -> list[str]:
        """Take in one row, and return the tags of its numbers."""
        row: dict[KeyPath, Any] = {}
        for item in history.item:
            try:
                row[path_of(item)] = float(item.value_json)
            except ValueError:
                row.update(leaves_of(path_of(item), value_of(item)))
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
        return [tag for tag, _ in numbers]

    def _step(self, history: Any, row: Mapping[KeyPath, Any]) -> int:
        if history.HasField("step") and not self.step_key:
            return int(history.step.num)
        path = (self.step_key or "_step",)
        for item in history.item:
            if path_of(item) == path and isinstance(row.get(path), (int, float)):
                return int(value_of(item))  # not the float in `row`, which is inexact past 2**53
        return len(self._steps)

    def count(self, tag: str, kind: str, size: int) -> None:
        records, before = self._others.get((tag, kind), (0, 0))
        self._others[tag, kind] = (records + 1, before + size)

    def table(self) -> HistoryTable:
        # The client writes the items of a row in no fixed order.
        columns = {
            tag: LoggedNumbers(np.asarray(rows), np.asarray(values))
            for tag, (rows, values) in sorted(self._curves.items())
        }
        return HistoryTable(np.asarray(self._steps), np.asarray(self._times), columns)

    def contents(self) -> list[Content]:
        counts = {tag: len(rows) for tag, (rows, _) in sorted(self._curves.items())}
        each = self._scalar_bytes / max(1, sum(counts.values()))
        scalars = [Content(tag, "scalar", count, round(count * each)) for tag, count in counts.items()]
        return scalars + [Content(*key, *amounts) for key, amounts in sorted(self._others.items())]


def _kind(media_type: str) -> str:
    """Our kind for a W&B media type: `image` for both `image-file` and `images/separated`."""
    kind = media_type.partition("/")[0].removesuffix("-file")
    return _KINDS.get(kind, kind)
