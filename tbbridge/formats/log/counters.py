"""Stage 4, first part: which numbers of a family count its steps and epochs."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from tbbridge.formats.conventions.words import COUNTERS, Role, counts_whole_run, mentions_metric, words_of
from tbbridge.formats.log import phrases
from tbbridge.formats.log.family import Family, FieldColumn
from tbbridge.formats.log.pieces import changes, falls, rises

if TYPE_CHECKING:
    from tbbridge.formats.log.pieces import Floats

LARGEST_STEP = 2.0**53
#: So many values are enough to tell whether a number goes up at a steady pace.
_MOST_STRIDES = 1_000_000


def find_counters(family: Family, known: Collection[str] = (), chosen: str | None = None) -> None:
    """Set `family.step` and `family.outer`. `known` are names that count elsewhere; `chosen` is the user's step."""
    columns = [column for column in family.full_columns() if not column.field.is_argument or column.varies]
    outer = next((c for c in columns if c.role is Role.EPOCH and _is_epoch(c, family)), None)
    cycles = [c for c in columns if c.role is Role.CYCLE and _counts(c, outer, family)]
    if outer is None and cycles:
        outer = cycles.pop(0)
    steps = [c for c in columns if c.role is Role.STEP and _counts(c, outer, family)] or cycles
    if outer is None and len(steps) > 1 and _encloses(steps[0], steps[1]):
        outer = steps.pop(0)
    steps.sort(key=lambda c: (falls(c.values).any(), not counts_whole_run(c.field.name)))
    step = steps[0] if steps else None
    for column in _leading(columns):
        if step is not None:
            if outer is None and column.field.slot < step.field.slot and _encloses(column, step):
                outer = column
            elif outer is None and step.role not in COUNTERS and _encloses(step, column):
                outer, step = step, column
        elif _counts_unasked(column, outer, family, known):
            step = column
    if named := next((c for c in columns if chosen and is_called(c, chosen) and _are_steps(c)), None):
        step, outer = named, (outer if outer is not named and outer and outer.role is Role.EPOCH else None)
    family.step, family.outer = step, outer
    for column in family.columns.values():
        if column is step:
            column.verdict = "step"
        elif column is outer:
            column.verdict = "epoch" if column is family.epoch else "outer count"
        elif column.role in COUNTERS:
            if not column.varies:
                column.role = Role.SETTING if column.is_whole else Role.OTHER
            elif column in steps or np.mean(column.values[1:] >= column.values[:-1]) > 0.9:
                column.verdict = "another count"
            else:
                column.role = Role.METRIC if mentions_metric(column.field.name) else Role.OTHER


def is_called(column: FieldColumn, name: str) -> bool:
    return name.lower() in (column.field.name.lower(), column.field.tag.lower()) or (
        column.role in COUNTERS and name.lower() == column.field.name.lower().split()[-1]
    )


def _are_steps(column: FieldColumn) -> bool:
    return column.is_whole and max(-column.values.min(), column.values.max()) <= LARGEST_STEP


def _has_ranks(family: Family) -> bool:
    return family.kinds[0].reading.has_rank


def _goes_up(values: Floats) -> bool:
    """Whether it goes up, apart from starting again now and then, or time after time from the same place."""
    back = falls(values)
    if back.sum() <= max(len(back) // 4, len(back) > 1):
        return True
    return len(np.unique(values[1:][back])) <= max(1, back.sum() // 8) and back.mean() <= 0.5


def _is_epoch(column: FieldColumn, family: Family) -> bool:
    if not np.isfinite(column.values).all() or max(-column.values.min(), column.values.max()) > 1e9:
        return False
    if len(column.field.name) < 3 and column.field.name.isascii() and not (column.is_whole and column.varies):
        return column.is_whole and column.field.name.lower() == "ep"
    return _goes_up(column.values) or (column.is_whole and (_has_ranks(family) or column.field.name.lower() == "epoch"))


def _counts(column: FieldColumn, outer: FieldColumn | None, family: Family) -> bool:
    values = column.values
    if not _are_steps(column):
        return False
    if not column.varies:
        return len(values) == 1 or (len(values) == 2 and not (outer and outer.varies))
    if outer is not None and outer.varies and changes(outer.values).mean() > 0.9:
        # One line an episode: `steps` is its length, unless it adds up.
        return bool(rises(values).mean() >= 0.9) and not (
            outer.role is Role.CYCLE and len(values) < 4 and not counts_whole_run(column.field.name)
        )
    return _goes_up(values) or _has_ranks(family) or (outer is not None and _rises_within(column, outer))


def _rises_within(column: FieldColumn, outer: FieldColumn) -> bool:
    """Whether a named count goes up inside each epoch, wherever it starts."""
    within = rises(column.values)[~changes(outer.values)]
    return outer.role is Role.EPOCH and column.role is Role.STEP and len(within) > 0 and bool(within.all())


def _leading(columns: list[FieldColumn]) -> list[FieldColumn]:
    """The whole numbers at the start of a line that no name marks as counters or metrics."""
    found = []
    for column in columns[:4]:
        if column.role in COUNTERS or (column.role is Role.ID and not _is_serial(column)):
            continue
        if column.role not in (Role.UNNAMED, Role.OTHER, Role.SETTING, Role.ID) or not _are_steps(column):
            break
        found.append(column)
    return found


def _is_serial(column: FieldColumn) -> bool:
    return (
        len(words_of(column.field.name)) == 1
        and bool(rises(column.values).all())
        and not phrases.names_process(column.field.name)
    )


def _counts_unasked(column: FieldColumn, outer: FieldColumn | None, family: Family, known: Collection[str]) -> bool:
    if column.role is Role.UNNAMED:
        # Before the epoch stands a rank or a fold, unless it keeps rising.
        is_rising = len(family) > 2 and rises(column.values).mean() > 0.9
        if outer is not None and column.field.slot < outer.field.slot and not is_rising:
            return False
        # Where each line has an epoch of its own, a percentage or a row number tells no more.
        is_numbering = column.field.unit == "%" or column.values[-1] - column.values[0] == len(family) - 1
        if is_numbering and outer is not None and outer.is_whole and outer.varies and rises(outer.values).all():
            return False
        return _counts(column, outer, family) and (column.varies or len(family.columns) > 1)
    if len(family.columns) == 1 or (outer is not None and changes(outer.values).sum() > 0.5 * len(family)):
        return False
    if column.field.name in known:
        return _goes_up(column.values)
    if column is not next(
        c for c in family.columns.values() if c is column or (c is not outer and c.role is not Role.ID)
    ):
        return False
    strides = np.diff(column.values[:_MOST_STRIDES])
    strides = strides[strides != 0]
    if len(strides) < 2 or not _goes_up(column.values):
        return False
    usual = np.median(strides)
    return bool(usual > 0 and ((strides == usual).mean() >= 0.6 or (len(strides) > 4 and (strides > 0).all())))


def _encloses(outer: FieldColumn, inner: FieldColumn) -> bool:
    """Whether `inner` counts up while `outer` stands still, and starts again when that moves on."""
    moves = changes(outer.values)
    if not inner.varies or not _goes_up(outer.values) or moves.mean() > 0.5:
        return False
    back = falls(inner.values)
    if inner.role is not Role.UNNAMED and inner.role not in COUNTERS and not back.any():
        return False
    return bool((back == moves).mean() > 0.95 and (back.any() or (outer.role is Role.UNNAMED and not moves.any())))
