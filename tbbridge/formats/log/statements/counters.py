"""Which columns of a statement count its steps and epochs, also where only their place on the line tells."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tbbridge.arrays import changes, falls, median
from tbbridge.formats.conventions.steps import (
    LARGEST_STEP,
    Count,
    counts_progress,
    find_counts,
    keeps_rising,
    seldom_falls,
)
from tbbridge.formats.conventions.words import COUNTERS, Role, counts_whole_run, words_of
from tbbridge.formats.log.fields import phrases
from tbbridge.formats.log.fields.field import Use
from tbbridge.formats.log.statements.column import SAMPLE_SIZE, FieldColumn

#: A count without a counter's name is one of the first so many numbers of its line.
_LEADING = 4
_LARGEST_EPOCH = 1e9
_NEARLY_ALL, _MOST = 0.9, 0.6
#: So many rises in a row make a step of a leading number, however uneven they are.
_STEADY_RISES = 5


class Counters(NamedTuple):
    step: FieldColumn | None
    #: The counter whose change resets `step`: usually the epoch.
    outer: FieldColumn | None
    #: The further columns that could be the step.
    others: list[FieldColumn]
    #: Whether --step names `step`.
    is_chosen: bool


def find_counters(everything: list[FieldColumn], chosen: str | None, has_rank: bool, is_table: bool) -> Counters:
    """`chosen` is the value of --step."""
    full = [c for c in everything if c.rows is None and (c.varies or not c.field.is_argument)]
    columns = [column for column in full if not column.pinned_as]
    counts = {_as_count(column, has_rank): column for column in columns if _may_count(column)}
    outer_count, step_counts = find_counts(list(counts))
    outer, steps = counts[outer_count] if outer_count else None, [counts[count] for count in step_counts]
    outer = next((column for column in full if column.pinned_as is Use.EPOCH), outer)
    steps = [column for column in full if column.pinned_as is Use.STEP and _are_steps(column)] + steps
    in_line_order = [column for column in full if column in steps]
    if outer is None and len(steps) > 1 and _encloses(*in_line_order[:2]):
        steps.remove(outer := in_line_order[0])
    step = steps[0] if steps else None
    for column in (column for column in _leading(full) if not column.pinned_as):
        if step is None:
            if column.role is Role.UNNAMED:
                step = column if _counts_without_name(column, outer, has_rank, len(everything) > 1) else None
            elif _opens_line(column, outer, everything) and _counts_steadily(column, is_table):
                step = column
        elif outer is None and column.field.slot < step.field.slot and _encloses(column, step):
            outer = column
        elif outer is None and step.role not in COUNTERS and (_encloses(step, column) or _is_finer(column, step)):
            outer, step = step, column
        elif column is everything[0] and len(column) > 2 and (np.diff(column.values[:SAMPLE_SIZE]) == 1).all():
            steps.append(column)  # `Checkpoint [3] updates=600`
    if named := next((c for c in full if chosen and _is_called(c, chosen) and _are_steps(c)), None):
        step, outer = named, (outer if outer is not named and outer and outer.role is Role.EPOCH else None)
    return Counters(step, outer, [column for column in steps if column is not step], named is not None)


def _is_called(column: FieldColumn, name: str) -> bool:
    """Whether `name`, as given to --step, means this column."""
    field = column.field
    last_word = field.name.lower().split()[-1:] if field.role in COUNTERS else []
    return name.lower() in (field.name.lower(), field.tag.lower(), *last_word)


def _are_steps(column: FieldColumn) -> bool:
    return column.is_whole and max(-column.values.min(), column.values.max()) <= LARGEST_STEP


def _may_count(column: FieldColumn) -> bool:
    """Whether a column has a counter's name and numbers that fit it. Only epochs may have fractions."""
    if column.role is not Role.EPOCH:
        return column.role in COUNTERS and _are_steps(column)
    if not max(-column.values.min(), column.values.max()) <= _LARGEST_EPOCH:
        return False
    name = column.field.name.lower()
    return len(name) > 2 or not name.isascii() or (column.is_whole and (column.varies or name == "ep"))


def _as_count(column: FieldColumn, has_rank: bool) -> Count:
    name = column.field.name
    may_be_unordered = column.is_whole and (has_rank or name.lower() == "epoch")
    return Count(name, column.role, column.values, 0 if counts_whole_run(name) else 1, may_be_unordered)


def _leading(columns: list[FieldColumn]) -> list[FieldColumn]:
    """The whole numbers at the start of a line that no name marks as counters or metrics."""
    found = []
    for column in columns[:_LEADING]:
        if column.role in COUNTERS or (column.role is Role.ID and not _is_serial(column)):
            continue
        if column.role not in (Role.UNNAMED, Role.OTHER, Role.SETTING, Role.ID) or not _are_steps(column):
            break
        found.append(column)
    return found


def _is_serial(column: FieldColumn) -> bool:
    """Whether an id numbers the lines, as `idx 1`, `idx 2` does and `rank 1`, `rank 2` does not."""
    name = column.field.name
    return len(words_of(name)) == 1 and not phrases.names_process(name) and column.rising == 1


def _counts_without_name(column: FieldColumn, outer: FieldColumn | None, has_rank: bool, has_others: bool) -> bool:
    """Whether a bare number is the step, as in `[300] loss 0.2`."""
    if outer is not None:
        # Before the epoch stands a rank or a fold, unless it keeps rising.
        if column.field.slot < outer.field.slot and not (len(column) > 2 and column.rising > _NEARLY_ALL):
            return False
        # Where each line has an epoch of its own, a percentage or a row number tells no more.
        is_numbering = column.field.unit == "%" or column.values[-1] - column.values[0] == len(column) - 1
        if is_numbering and outer.is_whole and outer.rising == 1:
            return False
    moves_as_step = counts_progress(_as_count(column, has_rank), _as_count(outer, has_rank) if outer else None)
    return moves_as_step and (column.varies or has_others)


def _opens_line(column: FieldColumn, outer: FieldColumn | None, columns: list[FieldColumn]) -> bool:
    """Whether other numbers follow the column, and only ids and a slower counter stand before it."""
    if (len(columns) == 1 and not _are_sizes(column)) or (outer is not None and outer.changing > 0.5):
        return False
    return column is next(c for c in columns if c is column or (c is not outer and c.role is not Role.ID))


def _are_sizes(column: FieldColumn) -> bool:
    """Whether the values are powers of two, as the sizes in a sweep are."""
    return len(column.distinct) > 2 and bool((np.frexp(column.distinct)[0] == 0.5).all())


def _counts_steadily(column: FieldColumn, is_table: bool) -> bool:
    """Whether a number goes up at a steady pace, as in `kimg 12 loss 0.2`, or is swept: `size 8`, `size 16`."""
    values = column.values[:SAMPLE_SIZE]
    strides = np.diff(values)
    if np.count_nonzero(strides > 0) < 2 or not seldom_falls(column.values):
        return False
    if (is_table or _are_sizes(column)) and keeps_rising(values):
        return True
    strides = strides[strides != 0]
    usual = median(strides)
    return bool(usual > 0 and (np.mean(strides == usual) >= _MOST or _STEADY_RISES <= len(strides) == sum(strides > 0)))


def _encloses(outer: FieldColumn, inner: FieldColumn) -> bool:
    """Whether `inner` counts up while `outer` stands still, and starts again when that moves on."""
    if not inner.varies or outer.changing > 0.5 or not seldom_falls(outer.values):
        return False
    if not inner.falling:
        return inner.role in (*COUNTERS, Role.UNNAMED) and outer.role is Role.UNNAMED and not outer.varies
    return bool(np.mean(falls(inner.values) == changes(outer.values)) > 0.95)


def _is_finer(column: FieldColumn, coarse: FieldColumn) -> bool:
    """Whether a bare number keeps rising while the count before it mostly stands still: `[1/40] 300 loss 0.2`."""
    return column.role is Role.UNNAMED and coarse.changing <= 0.5 and column.rising > _NEARLY_ALL
