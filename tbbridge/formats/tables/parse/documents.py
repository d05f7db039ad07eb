"""Finding the tables in a document: dicts, lists, text and numbers, as JSON holds them."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from tbbridge.formats.conventions.words import in_order
from tbbridge.formats.inputs import Context
from tbbridge.formats.tables.parse.flattening import DEEPEST, Flattener
from tbbridge.formats.tables.parse.gathering import Gathered
from tbbridge.formats.tables.roles import headings
from tbbridge.formats.tables.table import Table, joined
from tbbridge.model import HParam

_NUMBERED = re.compile(r"(?:([A-Za-z]+)[ _-]?)?(\d{1,18})")
# Lists under these keys are the history itself, so the key is no part of a tag.
_CONTAINERS = in_order(
    "loghistory history logs log data records rows results metrics scalars values iterations epochs steps"
)


class RecordList(NamedTuple):
    """The rows of one table in a document, and the path of keys that leads to them."""

    name: str
    records: list[Any]


def tables_in(document: Any, label: str, context: Context) -> list[Table]:
    """The tables that a document holds, if any. An object with a step and no list is a single row."""
    found = list(_search(document, "", 0)) or ([RecordList("", [document])] if _has_step(document) else [])
    settings, tables = _settings_in(document, found), []
    for name, records in found:
        flattener, gathered = Flattener(label), Gathered()
        gathered.add(flattener.block(records, range(len(records))))
        tables.append(dataclasses.replace(flattener.table(gathered, context), lines=None, name=name, settings=settings))
        flattener.report(context)
    return tables


def _settings_in(document: Any, tables: list[RecordList]) -> dict[str, HParam]:
    """The plain values that stand beside the tables."""
    if not isinstance(document, dict) or any(records[:1] == [document] for _, records in tables):
        return {}
    settings = {key: value for key, value in document.items() if isinstance(value, str | float | int)}
    for key in headings.CONFIGURATIONS:
        if isinstance(document.get(key), dict):
            settings |= _settings_in(document[key], [])
    return {key: value for key, value in settings.items() if not _NUMBERED.fullmatch(key)}


def _has_step(document: Any) -> bool:
    return isinstance(document, dict) and any(headings.is_counter(key) for key in document)


def _search(value: Any, name: str, depth: int) -> Iterator[RecordList]:
    if isinstance(value, list):
        if value and isinstance(value[0], list) and value[0] and all(isinstance(cell, str) for cell in value[0]):
            yield RecordList(name, _named_rows(value[0], value[1:]))
        elif value and depth < DEEPEST and all(map(_is_history, value)):
            for number, item in enumerate(value):
                label = _label(item) or (str(number) if len(value) > 1 else "")
                yield from _search(item, joined(name, label), depth + 1)
        elif value:
            yield RecordList(name, value)
    elif isinstance(value, dict) and depth < DEEPEST:
        if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
            yield RecordList(name, _named_rows(value["columns"], value["data"]))  # pandas' `split`, and W&B's tables
        elif rows := _numbered_rows(value):
            yield RecordList(name, rows)
        else:
            yield from _members(value, name, depth)


def _is_history(item: Any) -> bool:
    """Whether an item of a list is no record but has whole curves: a chart's trace, a fold, a run."""
    if not isinstance(item, dict):
        return False
    numbers = [key for key, value in item.items() if isinstance(value, int | float)]
    # A metric may hold a list for each phase: `"loss": {"train": [...], "test": [...]}`.
    members = {key: value.values() if isinstance(value, dict) else [value] for key, value in item.items()}
    lists = [key for key, values in members.items() if any(isinstance(each, list) and each[1:] for each in values)]
    if any(map(headings.is_counter, numbers)):
        return False
    if any(map(headings.is_counter, lists)) or {"x", "y"} <= set(lists) or isinstance(item.get("history"), list | dict):
        return True
    return any(map(headings.is_metric, lists)) and not any(map(headings.is_metric, numbers))


def _label(item: dict[str, Any]) -> str:
    """`loss` for `{"name": "loss"}`, and `fold2` for `{"fold": 2}`."""
    names = headings.RUNS + headings.TAGS + headings.VARIANTS + headings.REPEATS
    for key, value in item.items():
        if headings.key(key) in names and isinstance(value, str | int):
            return value if isinstance(value, str) else f"{key}{value}"
    return ""


def _members(members: dict[str, Any], name: str, depth: int) -> Iterator[RecordList]:
    """Lists of numbers that are equally long are columns of one table. The other members are searched in turn."""
    columns: dict[Any, dict[str, Any]] = {}
    for key, value in members.items():
        if headings.key(key) in headings.CONFIGURATIONS:
            continue
        if isinstance(value, list) and value and _is_flat(value):
            columns.setdefault(len(value), {})[key] = value
        elif isinstance(value, dict) and value and all(map(str.isdigit, value)) and _is_flat(value.values()):
            columns.setdefault(tuple(value), {})[key] = value.values()  # pandas' `columns`
        else:
            inner = name if headings.key(key) in _CONTAINERS else f"{name}/{key}" if name else key
            yield from _search(value, inner, depth + 1)
    for index, table in columns.items():
        if isinstance(index, tuple) and not _has_step(table):
            table = {"step": index, **table}
        yield RecordList(name, [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)])


def _is_flat(values: Iterable[Any]) -> bool:
    return not any(isinstance(value, list | dict) for value in values)


def _named_rows(names: list[Any], rows: list[Any]) -> list[Any]:
    return [dict(zip(map(str, names), row, strict=False)) for row in rows if isinstance(row, list)]


def _numbered_rows(members: dict[str, Any]) -> list[Any]:
    """The rows of `{"1": {...}, "2": {...}}` or `{"epoch_1": 0.5, "epoch_2": 0.4}`."""
    rows = []
    for key, value in members.items():
        found = _NUMBERED.fullmatch(key)
        if not found or not headings.is_counter(counter := found[1] or "step") or isinstance(value, list):
            return []
        row = value if isinstance(value, dict) else {"value": value}
        if any(isinstance(cell, list) and len(cell) > 1 for cell in row.values()):
            return []
        rows.append(row if not found[1] and _has_step(row) else {counter: int(found[2]), **row})
    return rows
