"""From saved values to the tables in them."""

from __future__ import annotations

from typing import Any

import numpy as np

from tbbridge.formats.inputs import Context
from tbbridge.formats.tables.parse.saved import MOST_CURVES_IN_MATRIX, UNFOLDS, TooLargeError, Unloaded, unless_curves
from tbbridge.formats.tables.parse.unpickling import text_of
from tbbridge.formats.tables.roles import headings
from tbbridge.formats.tables.table import Table, column_of, joined

_DEEPEST = 32
#: A pickle may hold one list in many places. The items read again may outnumber the others by so many.
_FREE_REPEATS = 200_000
_CHARACTERS_IN_ITEM = 100
_NUMBERS = (int, float, np.integer, np.floating, np.bool_)


class Tidier:
    """Makes arrays of lists of numbers, with a row for each step, and takes out what is no plain data.

    `unloaded` has the path and the description of each value taken out, and `turned` the paths of transposed matrices.
    """

    def __init__(self) -> None:
        self.unloaded: dict[str, str] = {}
        self.turned: dict[str, None] = {}
        self._seen: dict[int, Any] = {}
        self._repeats_left = _FREE_REPEATS

    def tidy(self, value: Any, path: str = "", depth: int = 0) -> Any:
        if isinstance(value, np.generic) and value.dtype.kind in "biufSU":
            return value if isinstance(value, np.floating) else self.tidy(value.item())
        if value is None or isinstance(value, int | float):
            return value
        if isinstance(value, str | bytes):
            if len(value) > _CHARACTERS_IN_ITEM:
                self._count(value, len(value) // _CHARACTERS_IN_ITEM)
            return text_of(value)
        if not isinstance(value, dict | list | np.ndarray):
            self.unloaded[path] = value.what if isinstance(value, Unloaded) else f"a {type(value).__name__}"
            return None
        if depth > _DEEPEST:
            raise TooLargeError(f"is nested over {_DEEPEST} levels deep, or contains itself")
        self._count(value, 1 + (value.size if isinstance(value, np.ndarray) else len(value)))
        if isinstance(value, dict):
            return _with_steps({key: self.tidy(item, joined(path, key), depth + 1) for key, item in value.items()})
        if isinstance(value, np.ndarray):
            return self._array(value, path, depth)
        return self._list(value, path, depth)

    def _count(self, value: Any, items: int) -> None:
        self._repeats_left += -items if id(value) in self._seen else items
        self._seen[id(value)] = value  # kept, so that no other object gets its id
        if self._repeats_left < 0:
            raise TooLargeError(UNFOLDS)

    def _list(self, items: list[Any], path: str, depth: int) -> Any:
        if not all(issubclass(kind, _NUMBERS) for kind in set(map(type, items))):
            items = [self.tidy(item, path, depth + 1) for item in items]
        kinds = set(map(type, items))
        if all(issubclass(kind, _NUMBERS) for kind in kinds):
            return np.array(items)
        if np.ndarray not in kinds or list in kinds:
            return items
        if kinds == {np.ndarray} and len({(item.shape, item.dtype.kind in "Mm") for item in items}) == 1:
            return self._array(np.array(items), path, depth)
        if len(items) <= MOST_CURVES_IN_MATRIX:
            return {f"column{number}": item for number, item in enumerate(items, 1)}
        if kinds != {np.ndarray}:
            return items
        return self.tidy(Unloaded(f"{len(items):,} lists of different lengths"), path)

    def _array(self, array: Any, path: str, depth: int) -> Any:
        if type(array) is not np.ndarray:
            return self.tidy(Unloaded("a MATLAB object"), path)
        if unloaded := unless_curves(array.shape):
            return self.tidy(unloaded, path)
        if array.dtype.names:
            return self.tidy({name: array[name] for name in array.dtype.names}, path, depth)
        if not array.size:
            return np.empty(0)
        array = array.squeeze() if array.ndim > 1 else array
        if not array.ndim:
            return self.tidy(array[()], path, depth + 1)
        if array.dtype.kind in "OSU":
            return self._list(array.tolist(), path, depth)
        if array.dtype.kind not in "biufMm":
            return self.tidy(Unloaded(f"an array of {array.dtype.name}"), path)
        if array.ndim == 2 and len(array) < array.shape[1]:
            self.turned[path] = None
            return array.T
        return array


def _with_steps(members: dict[str, Any]) -> dict[str, Any]:
    """The columns of a matrix become members themselves if a member such as `epoch` counts its rows."""
    lengths = {len(item) for key, item in members.items() if _has_axes(item, 1) and headings.is_counter(key)}
    spread: dict[str, Any] = {}
    for key, item in members.items():
        if _has_axes(item, 2) and len(item) in lengths:
            spread |= {f"{key}/column{number}": column for number, column in enumerate(item.T, 1)}
        else:
            spread[key] = item
    return spread


def _has_axes(value: Any, count: int) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == count


def tables_of(value: Any, name: str, label: str, context: Context) -> list[Table]:
    """The tables in a tidy value. `name` is that of a bare array. Flat arrays are spared the way through records."""
    if isinstance(value, np.ndarray):
        return [Table([column_of("", cells) for cells in np.atleast_2d(value.T)], len(value), name=name)]
    members = value if isinstance(value, dict) else {}
    columns = {key: item for key, item in members.items() if _has_axes(item, 1)}
    settings = {key: _as_document(item) for key, item in members.items() if isinstance(item, (str, *_NUMBERS))}
    if columns and len(columns) + len(settings) == sum(item is not None for item in members.values()):
        tables: dict[int, Table] = {}
        for key, cells in columns.items():
            table = tables.setdefault(len(cells), Table([], len(cells), settings=settings))
            table.columns.append(column_of(key, cells))
        return list(tables.values())
    from tbbridge.formats.tables.parse.documents import tables_in

    return tables_in(_as_document(value), label, context)


def _as_document(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_document(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return list(map(_as_document, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.astype({"M": str, "m": str, "f": float}.get(value.dtype.kind, value.dtype)).tolist()
    return value
