"""Columns that say which run or which curve a row belongs to."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tbbridge.arrays import changes, falls, stretches
from tbbridge.formats.conventions.steps import is_constant, whole
from tbbridge.formats.conventions.words import SETTING_WORDS, phase_named
from tbbridge.formats.tables.roles import headings
from tbbridge.formats.tables.roles.headings import named
from tbbridge.formats.tables.table import Column, Table, joined

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Grouping(NamedTuple):
    """The labels in `runs` make up a row's run name. Those in `tags` go in front of its tags."""

    runs: list[Column]
    tags: list[Column]


def find_grouping(table: Table, candidates: list[Column], steps: Column | None) -> Grouping:
    filled = [column for column in candidates if len(column.values)]
    texts = [column for column in filled if column.labels is not None]
    numeric = [column for column in filled if column.is_numeric]
    runs = [column for column in named(filled, headings.RUNS) if headings.key(column.name) in headings.RUNS][:1]
    tags = [column for column in texts if _is_phase(column)]
    if named(numeric, headings.VALUES):
        tags += named(texts, headings.TAGS)[:1]
    elif not any(column.name for column in table.columns):
        tags += texts[:1]
    else:
        tags += [column for column in named(texts, ("tag", "metric", "metricname")) if _recurs(column)][:1]

    # Any other column takes part only if it tells apart rows that would share a step.
    repeats = [column for column in named(numeric, headings.REPEATS) if whole(column.values).all()]
    variants = named(texts, headings.VARIANTS + headings.REPEATS) + repeats
    for column in dict.fromkeys(variants + texts):
        if column in runs or column in tags or not _recurs(column):
            continue
        if steps is None:
            helps = column in variants
        else:
            before = _shared_steps(table, runs + tags, steps)
            after = _shared_steps(table, [*runs, *tags, column], steps) if before else 0
            helps = after < before if column in variants else after == 0 < before
        if helps:
            names_curves = column.labels is not None and all(map(headings.is_metric, column.labels))
            (tags if names_curves else runs).append(column)
    if steps is not None:
        runs += _swept_settings(table, numeric, runs + tags, steps)
    return Grouping(runs, list(dict.fromkeys(tags)))


def _swept_settings(table: Table, numeric: list[Column], labels: list[Column], steps: Column) -> list[Column]:
    """The columns such as `alpha` that change only where the steps start again, if they part all the trainings."""
    restarts = falls(steps.values)
    if not restarts.any() or not is_constant(steps.values[np.append(True, restarts)]):
        return []
    # The step may be a copy of its column, made of whole numbers.
    leading = list(itertools.takewhile(lambda column: column.name != steps.name, table.columns))
    swept: list[Column] = []
    shared = _shared_steps(table, labels, steps)
    for column in numeric if shared else ():
        name = column.name
        # After the step stand results, and a learning rate that was lowered for a second stage.
        is_named_so = name and (column in leading or SETTING_WORDS.any_in(name) or headings.is_setting(name))
        if not is_named_so or headings.counter_of(name) or headings.key(name) in (*headings.PHASES, "task"):
            continue
        if np.array_equal(column.rows, steps.rows) and not changes(column.values)[~restarts].any():
            left = _shared_steps(table, [*labels, *swept, column], steps)
            if left < shared:
                swept.append(column)
                shared = left
    return [] if shared else swept


def _is_phase(column: Column) -> bool:
    labels = {label.casefold() for label in column.labels or ()} - {""}
    if len(labels) < 2:
        return False
    return all(map(phase_named, labels)) or (headings.key(column.name) in headings.PHASES and _recurs(column))


def _recurs(column: Column) -> bool:
    """Whether a column has several values, each in several rows."""
    return not is_constant(column.values) and 2 * len(np.unique(column.values)) <= len(column.values)


def _shared_steps(table: Table, columns: list[Column], steps: Column) -> int:
    """How many rows have the step of an earlier row of their group."""
    groups = group_numbers(table.size, [*columns, steps])[steps.rows]
    return len(groups) - len(np.unique(groups))


def group_numbers(size: int, columns: list[Column]) -> NDArray[np.int64]:
    """For each row a number, which rows share if they agree in all of `columns`."""
    numbers, count = np.zeros(size, np.int64), 1
    for column in columns:
        if column.labels is None:
            distinct, codes = np.unique(column.values, return_inverse=True)
            choices = len(distinct) + 1
        else:
            codes, choices = column.values, len(column.labels) + 1
        if count * choices >= 2**62:
            numbers, count = np.unique(numbers, return_inverse=True)[1].astype(np.int64), size
        numbers *= choices
        numbers += Column("", codes, column.rows).spread(size, choices - 1)
        count *= choices
    return numbers


def split(groups: NDArray[np.int64]) -> Iterator[NDArray[np.intp] | slice]:
    """The positions of each group's members, the groups in order of appearance."""
    if not len(groups):
        return
    starts, lengths = stretches(groups)
    if len(np.unique(groups[starts])) == len(starts):
        yield from map(slice, starts.tolist(), (starts + lengths).tolist())
        return
    order = np.argsort(groups, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    yield from sorted(members, key=lambda positions: int(positions[0]))


def path_at(columns: list[Column], row: int) -> str:
    """The labels of a row, joined by slashes. A number takes its column's name along, as in `seed3`."""
    parts = []
    for column in columns:
        if (cell := column.at(row)) is not None:
            parts.append(cell if isinstance(cell, str) else f"{column.name}{cell:.{7 if cell % 1 else 17}g}")
    return joined(*parts)
