"""The rows that `wandb.log` stored."""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from tbbridge.arrays import Floats, Integers
from tbbridge.formats.conventions.settings import KeyPath, leaves_of
from tbbridge.formats.wandb.messages import path_of, value_of
from tbbridge.model import Content

#: The axis of a curve that has no other.
ROW_STEP = "_step"
TIME, MEDIA_TYPE = "_timestamp", "_type"
BOOKKEEPING = {ROW_STEP, TIME, "_runtime", "_wandb"}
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


class PlainRows(NamedTuple):
    """Rows of only numbers. `lengths` counts the points of each, which have `values`, and `codes` into `tags`."""

    places: Integers  # of their records
    sizes: Integers
    steps: Integers
    times: Floats
    lengths: Integers
    tags: list[str]
    codes: Integers
    values: Floats


class History:
    """Gathers rows: numbers as curves, and everything else as counts."""

    def __init__(self, step_key: str = "") -> None:
        #: The key that gives each row's step, in place of W&B's count of rows.
        self.step_key = step_key
        self._steps, self._times, self._lengths = array("q"), array("d"), array("q")  # of each row
        self._codes, self._values = array("i"), array("d")  # of each point
        self._tags: dict[str, int] = {}
        self._told = 0
        self._scalar_bytes = 0
        self._others: dict[tuple[str, str], tuple[int, int]] = {}

    def add(self, history: Any, size: int) -> None:
        """Take in one row."""
        row: dict[KeyPath, Any] = {}
        for item in history.item:
            try:
                row[path_of(item)] = float(item.value_json)
            except ValueError:
                row.update(leaves_of(path_of(item), value_of(item)))
        step, time = self._step(history, row), row.get((TIME,))
        media = {path[:-1]: kind for path, kind in row.items() if path[-1] == MEDIA_TYPE and len(path) > 1}
        numbers: list[tuple[str, float]] = []
        others: dict[tuple[KeyPath, str], int] = {}
        for path, value in row.items():
            if path[0] in BOOKKEEPING or value is None:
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
        self._lengths.append(len(numbers))
        for tag, number in numbers:
            self._codes.append(self._tags.setdefault(tag, len(self._tags)))
            self._values.append(number)
        for (path, kind), other_size in others.items():
            self.count(".".join(path), kind, other_size)
        self._scalar_bytes += max(0, size - sum(others.values()))

    def add_plain(self, rows: PlainRows, others: list[int]) -> Iterator[int]:
        """Take in `rows`, and yield the places of the `others` among them, each when the rows before it are in."""
        known = [self._tags.setdefault(tag, len(self._tags)) for tag in rows.tags]
        codes = np.array(known, np.intc)[rows.codes]
        self._scalar_bytes += int(rows.sizes.sum())
        row_ends = np.append(np.searchsorted(rows.places, others), len(rows.places))
        point_ends = np.append(0, np.cumsum(rows.lengths))[row_ends]
        row = point = 0
        for other, row_end, point_end in zip([*others, None], row_ends.tolist(), point_ends.tolist(), strict=True):
            if row_end > row:
                self._steps.frombytes(rows.steps[row:row_end].tobytes())
                self._times.frombytes(rows.times[row:row_end].tobytes())
                self._lengths.frombytes(rows.lengths[row:row_end].tobytes())
                self._codes.frombytes(codes[point:point_end].tobytes())
                self._values.frombytes(rows.values[point:point_end].tobytes())
                row, point = row_end, point_end
            if other is not None:
                yield other

    def newly_logged(self) -> list[str]:
        """The tags of the numbers that came since the last call."""
        codes, self._told = np.asarray(self._codes)[self._told :], len(self._codes)
        tags = list(self._tags) if len(codes) else []
        return [tags[code] for code in np.flatnonzero(np.bincount(codes)).tolist()]

    def _step(self, history: Any, row: Mapping[KeyPath, Any]) -> int:
        if history.HasField("step") and not self.step_key:
            return int(history.step.num)
        path = (self.step_key or ROW_STEP,)
        for item in history.item:
            if path_of(item) == path and isinstance(row.get(path), (int, float)):
                return int(value_of(item))  # not the float in `row`, which is inexact past 2**53
        return len(self._steps)

    def count(self, tag: str, kind: str, size: int) -> None:
        records, before = self._others.get((tag, kind), (0, 0))
        self._others[tag, kind] = (records + 1, before + size)

    def table(self) -> HistoryTable:
        """All rows. This empties the history of its points."""
        codes = np.asarray(self._codes).astype(np.min_scalar_type(len(self._tags)))  # short numbers sort fastest
        ends = np.append(0, np.cumsum(np.bincount(codes, minlength=len(self._tags)))).tolist()
        order = np.argsort(codes, kind="stable")
        values = np.asarray(self._values)[order]
        del self._codes[:], self._values[:]
        rows = np.repeat(np.arange(len(self._lengths)), self._lengths)[order]
        # The client writes the items of a row in no fixed order.
        parts = ((tag, slice(ends[code], ends[code + 1])) for tag, code in sorted(self._tags.items()))
        columns = {tag: LoggedNumbers(rows[part], values[part].copy()) for tag, part in parts if part.stop > part.start}
        return HistoryTable(np.asarray(self._steps), np.asarray(self._times), columns)

    def contents(self, table: HistoryTable) -> list[Content]:
        counts = {tag: len(column.rows) for tag, column in table.columns.items()}
        each = self._scalar_bytes / max(1, sum(counts.values()))
        scalars = [Content(tag, "scalar", count, round(count * each)) for tag, count in counts.items()]
        return scalars + [Content(*key, *amounts) for key, amounts in sorted(self._others.items())]


def _kind(media_type: str) -> str:
    """Our kind for a W&B media type: `image` for both `image-file` and `images/separated`."""
    kind = media_type.partition("/")[0].removesuffix("-file")
    return _KINDS.get(kind, kind)
