"""Columns that say which run or which curve a row belongs to."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tbbridge.arrays import changes, falls, rises, stretches
from tbbridge.formats.conventions.steps import is_constant, whole
from tbbridge.formats.conventions.words import SETTING_WORDS, phase_named
from tbbridge.formats.tables.growing import chunks, coded
from tbbridge.formats.tables.roles import headings
from tbbridge.formats.tables.roles.headings import named
from tbbridge.formats.tables.rows import pick
from tbbridge.formats.tables.table import Column, Table, joined

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Grouping(NamedTuple):
    """The labels in `runs` make up a row's run name. Those in `tags` go in front of its tags."""

    runs: list[Column]
    tags: list[Column]


def find_grouping(table: Table, candidates: list[Column], steps: Column | None) -> Grouping:
    filled = [column for column in candidates if len(column.values) and not column.is_free_text]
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
        if column.fills_rows_of(steps) and not changes(column.values)[~restarts].any():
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
    return not is_constant(column.values) and 2 * len(coded(column.values)[0]) <= len(column.values)


def _shared_steps(table: Table, columns: list[Column], steps: Column) -> int:
    """How many rows have the step of an earlier row of their group."""
    groups = Groups(pick(group_numbers(table.size, columns), steps.places))
    shared = 0
    for each in groups.split(steps.values):
        if not rises(each).all():
            # A large table leaves no room for a copy of a copy.
            ordered = each.copy() if np.may_share_memory(each, steps.values) else each
            ordered.sort()
            shared += len(ordered) - 1 - int(np.count_nonzero(changes(ordered)))
    return shared


def group_numbers(size: int, columns: list[Column]) -> NDArray[Any]:
    """For each row a number, which rows share if they agree in all of `columns`."""
    numbers: NDArray[Any] = np.broadcast_to(np.uint8(0), size)
    count = 1
    for column in columns:
        distinct, codes = coded(column.values) if column.labels is None else (column.labels, column.values)
        choices = len(distinct) + 1
        if count * choices >= 2**62:
            numbers, count = coded(numbers)[1], size
        count *= choices
        numbers = numbers.astype(np.min_scalar_type(count))
        numbers *= choices
        numbers += Column("", codes.astype(numbers.dtype, copy=False), column.places).spread(size, choices - 1)
    return numbers


class Groups:
    """The items that share a number. `firsts` has the position at which each group starts, in rising order."""

    def __init__(self, numbers: NDArray[Any]) -> None:
        self._numbers = numbers
        self._order: tuple[slice | None, NDArray[np.intp]] = (None, np.empty(0, np.intp))  # of the latest chunk
        self._is_mixed = False
        self.firsts, self._slices = ([0], [slice(len(numbers))]) if len(numbers) else ([], [])
        if not len(numbers) or is_constant(numbers):
            return
        # A share is what one chunk has of one group.
        shares = [self._shares_of(chunk) for chunk in chunks(len(numbers))]
        keys, firsts, lasts, sizes = map(np.concatenate, zip(*shares, strict=True))
        by_group = np.argsort(keys, kind="stable")
        targets = np.empty_like(sizes)
        targets[by_group] = np.cumsum(sizes[by_group]) - sizes[by_group]
        splits = np.cumsum([len(share[0]) for share in shares[:-1]], dtype=int)
        self._moves = list(zip(np.split(targets, splits), np.split(sizes, splits), strict=True))
        at, counts = stretches(keys[by_group])
        first, last = by_group[at], by_group[at + counts - 1]
        lengths = targets[last] + sizes[last] - targets[first]
        self._is_mixed = bool((lasts[last] - firsts[first] >= lengths).any())
        starts, by_appearance = (targets if self._is_mixed else firsts)[first], np.argsort(firsts[first])
        self.firsts = firsts[first][by_appearance].tolist()
        self._slices = list(map(slice, starts[by_appearance].tolist(), (starts + lengths)[by_appearance].tolist()))

    def _shares_of(self, chunk: slice) -> tuple[NDArray[Any], ...]:
        """The number, first position, last position and size of each group in the chunk, by rising number."""
        numbers = self._numbers[chunk]
        order = self._order_of(chunk) if falls(numbers).any() else None
        starts, sizes = stretches(numbers if order is None else numbers.take(order))
        firsts, lasts = (at if order is None else order[at] for at in (starts, starts + sizes - 1))
        return numbers[firsts], firsts + chunk.start, lasts + chunk.start, sizes

    def _order_of(self, chunk: slice) -> NDArray[np.intp]:
        if self._order[0] != chunk:
            self._order = chunk, np.argsort(self._numbers[chunk], kind="stable")
        return self._order[1]

    def split(self, items: NDArray[Any]) -> list[NDArray[Any]]:
        """The items of each group, as views of `items` or, if the groups are mixed, of one sorted copy."""
        if self._is_mixed and items.strides[0]:
            items = self._sorted(items)
        return [items[members] for members in self._slices]

    def _sorted(self, items: NDArray[Any]) -> NDArray[Any]:
        """Chunk by chunk, since the order of all items would take as much memory again."""
        if len(self._moves) == 1:
            return items.take(self._order_of(next(chunks(len(items)))))
        result = np.empty_like(items)
        for chunk, (targets, sizes) in zip(chunks(len(items)), self._moves, strict=True):
            order = self._order_of(chunk)
            result[np.repeat(targets - np.cumsum(sizes) + sizes, sizes) + np.arange(len(order))] = items[chunk][order]
        return result


def path_at(columns: list[Column], row: int) -> str:
    """The labels of a row, joined by slashes. A number takes its column's name along, as in `seed3`."""
    parts = []
    for column in columns:
        if (cell := column.at(row)) is not None:
            parts.append(cell if isinstance(cell, str) else f"{column.name}{cell:.{7 if cell % 1 else 17}g}")
    return joined(*parts)
