"""JSON values as the cells of a table. Nested keys are joined by `/`."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tbbridge.formats.tables import arrow
from tbbridge.formats.tables.cells import Gatherer

if TYPE_CHECKING:
    from numpy.typing import NDArray

#: A longer list in a record is a histogram or a sample, not so many curves.
LONGEST_LIST = 100
DEEPEST = 32


class Flattener:
    """Works a column at a time, on records with the same keys. `passed_over` names what holds no curves."""

    def __init__(self) -> None:
        self.gatherer = Gatherer()
        self.passed_over: dict[str, None] = {}

    def add_rows(self, records: Sequence[Any], start: int) -> None:
        """Each record is an object, a list of nameless cells, or one cell."""
        self.add("", records, np.arange(start, start + len(records)))

    def finish(self) -> Gatherer:
        """What was passed over in some records is left out of all, so that no curve is there in part."""
        if self.passed_over:
            self.gatherer.discard(
                lambda name: any(name[:at] in self.passed_over for at, mark in enumerate(name) if mark == "/")
            )
        return self.gatherer

    def add(self, name: str, values: Sequence[Any], rows: NDArray[np.intp], depth: int = 0, copy: int = 0) -> None:
        kinds = set(map(type, values))
        if kinds <= {int, float}:
            self.gatherer.add(name, rows, _numbers(values, kinds), copy=copy)
        elif len(kinds) > 1:
            self._add_apart(
                name, values, rows, depth, copy, [float if type(each) is int else type(each) for each in values]
            )
        elif kinds == {type(None)}:
            self.gatherer.add(name, rows[:0], np.empty(0, np.int64), copy=copy)
        elif kinds <= {str, bool}:
            self.gatherer.add(
                name, rows, arrow.from_texts(values if kinds == {str} else list(map(str, values))), copy=copy
            )
        elif depth >= DEEPEST or (depth and _are_samples(values)):
            self.passed_over[name] = None
        else:
            self._add_members(name, values, rows, depth, copy)

    def _add_members(self, name: str, values: Sequence[Any], rows: NDArray[np.intp], depth: int, copy: int) -> None:
        is_object = isinstance(values[0], dict)
        shape = tuple if is_object else len
        first: Any = shape(values[0])
        if not all(map(first.__eq__, map(shape, values))):
            self._add_apart(name, values, rows, depth, copy, list(map(shape, values)))
            return
        keys = first if is_object else range(first)
        columns = (list(map(operator.itemgetter(key), values)) for key in keys)
        for number, (key, cells) in enumerate(zip(keys, columns, strict=True)):
            if not is_object and not name:
                self.add("", cells, rows, depth + 1, copy=number)
            elif not is_object and first == 1:
                self.add(name, cells, rows, depth + 1)
            else:
                self.add(f"{name}/{key}" if name else str(key), cells, rows, depth + 1)

    def _add_apart(
        self, name: str, values: Sequence[Any], rows: NDArray[np.intp], depth: int, copy: int, sorts: list[Any]
    ) -> None:
        members: dict[Any, list[int]] = {}
        for position, sort in enumerate(sorts):
            members.setdefault(sort, []).append(position)
        for positions in members.values():
            self.add(name, [values[position] for position in positions], rows[positions], depth, copy)


def _are_samples(values: Sequence[Any]) -> bool:
    """Lists that are long or of any length, and the objects in which W&B describes an image or a histogram."""
    if isinstance(values[0], dict):
        return "_type" in values[0]
    lengths = set(map(len, values)) - {0}
    return len(lengths) > 2 or max(lengths, default=0) > LONGEST_LIST


def _numbers(values: Sequence[Any], kinds: set[type]) -> Any:
    try:
        return np.array(values, np.int64 if kinds == {int} else np.float64)
    except OverflowError:
        return arrow.from_texts(list(map(str, values)))
