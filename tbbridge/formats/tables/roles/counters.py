"""Finding the step of each row: by the headings, else by what the numbers do, else by position."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tbbridge.arrays import falls, rises
from tbbridge.errors import SourceError
from tbbridge.formats.conventions.options import STEP
from tbbridge.formats.conventions.steps import (
    LARGEST_STEP,
    Count,
    EpochScale,
    find_counts,
    is_constant,
    keeps_rising,
    restarts_with,
    whole,
)
from tbbridge.formats.conventions.words import Role, phase_within
from tbbridge.formats.inputs import Context
from tbbridge.formats.tables.roles import headings
from tbbridge.formats.tables.roles.headings import chosen, named
from tbbridge.formats.tables.rows import as_array, pick
from tbbridge.formats.tables.table import Column, Table

# Names that are the step whatever their numbers do. `steps`, in contrast, may be the length of an episode.
_SURE = ("step", "globalstep", "iteration", "iter", "epoch")


class RowSteps(NamedTuple):
    """`steps` is int64, or None to number the rows. `columns` has the step column, then the other counters."""

    steps: Column | None
    columns: list[Column]
    remark: str = ""


def as_steps(column: Column) -> Column:
    """The cells that can be steps, as int64."""
    if column.values.dtype == np.int64:
        return column
    kept = column.take(whole(column.values))
    return Column(column.name, kept.values.astype(np.int64), kept.places)


def _can_count(column: Column) -> bool:
    if not column.is_numeric:
        return False
    known, fitting = int((~np.isnan(column.values)).sum()), int(whole(column.values).sum())
    return fitting > 0 and (fitting >= 0.9 * known or (known > 3 and fitting == known - 1))


def chosen_counter(table: Table, label: str, context: Context) -> RowSteps | None:
    """The steps from the column that --step names, or None without that option."""
    if (wanted := context.options.get("step")) is None:
        return None
    column = chosen(table, STEP, str(wanted), label)
    if column is None:
        return RowSteps(None, [])
    if not _can_count(column):
        raise SourceError(
            f"{label}: column {column.name or wanted!r} does not hold whole numbers, which steps must be; "
            "name another with --step, or scale it with --step-from and --step-scale"
        )
    return RowSteps(as_steps(column), [column])


def find_counter(table: Table, candidates: list[Column], clock: Column | None) -> RowSteps:
    numeric = [column for column in candidates if column.is_numeric and len(column.values)]
    if len(numeric) < 2 and not any(headings.key(column.name) in _SURE for column in numeric):
        return RowSteps(None, [])
    if not any(column.name for column in numeric):
        return _taken(_by_position(table, numeric, clock))
    by_word = [column for column in headings.counters(numeric) if _can_count(column)]
    by_name = [column for column in by_word if headings.is_counter(column.name)]
    for step in [column for column in by_name if headings.role_of(column.name) is Role.STEP][:1]:
        for evaluates in _misplaced_evaluations(table, step, numeric):
            values = step.values[np.maximum.accumulate(np.where(evaluates, 0, np.arange(len(evaluates))))]
            if np.array_equal(values, step.values, equal_nan=True):
                continue
            mended = Column(step.name, values, step.places)
            found = find_counter(table, [mended if column is step else column for column in candidates], clock)
            remark = ", ".join(filter(None, (found.remark, "an evaluation at the step before it")))
            return RowSteps(found.steps, [step if column is mended else column for column in found.columns], remark)
    rising = [column for column in by_name if keeps_rising(column.values)]
    sure = [column for column in by_name if headings.key(column.name) in _SURE]
    row_numbers = _rising_among(numeric, headings.ROW_NUMBERS)
    if not numeric[0].name and _can_count(numeric[0]) and (table.size == 1 or keeps_rising(numeric[0].values)):
        row_numbers.append(numeric[0])  # the index that pandas and R write
    if counter := _by_name(by_name):
        constant = [column for column in sure if is_constant(column.values)]
        return counter._replace(columns=list(dict.fromkeys(counter.columns + rising + constant + row_numbers)))
    best = (
        [column for column in sure if not is_constant(column.values)]
        or [column for column in by_word if keeps_rising(column.values)]
        or _rising_among(numeric, headings.AXES)
        or (by_name if table.size == 1 else [])
        or row_numbers
        or sure
        or _by_behaviour(table, numeric)
    )
    return _taken(_well_filled(best)[:1] + rising + sure + row_numbers)


def _well_filled(columns: list[Column]) -> list[Column]:
    """Those of the columns that have at least half as many cells as the fullest."""
    fullest = max((len(column.places) for column in columns), default=0)
    return [column for column in columns if 2 * len(column.places) >= fullest]


def _by_name(columns: list[Column]) -> RowSteps | None:
    """The step among the columns with a counter's name, which come in order of preference."""
    counts = {}
    moving = {each: as_steps(each) for each in _well_filled([column for column in columns if _moves_forward(column)])}
    is_full = all(one.fills_rows_of(other) for one, other in itertools.pairwise(moving.values()))
    for rank, (column, cells) in enumerate(moving.items()):
        role = Role.STEP if headings.role_of(column.name) is Role.STEP else Role.EPOCH
        rows = None if is_full else cells.rows
        counts[Count(column.name, role, cells.values, rank, headings.key(column.name) == "step", rows)] = column
    outer, steps = find_counts(list(counts))
    if not steps:
        return _taken([counts[outer]]) if outer else None
    # Rows of another run or phase also make a step fall, so a lesser name wins only where the best restarts by epoch.
    by_rank = sorted(steps, key=lambda count: count.rank)
    step = steps[0] if _epochs_around(by_rank[0], outer) is not None else by_rank[0]
    counter = _taken([counts[count] for count in (step, *by_rank)])
    if outer is None or (epochs := _epochs_around(step, outer)) is None:
        return counter
    scale = EpochScale.of(epochs, step.values)
    through = scale.steps(epochs, step.values)
    if min(epochs.min(), step.values.min()) < 0 or through.max() > LARGEST_STEP:
        return counter
    cells = Column(step.name, through.astype(np.int64), moving[counts[step]].places)
    return RowSteps(cells, counter.columns, f"counted on through {outer.name!r}, {scale.length:,.0f} to each")


def _epochs_around(step: Count, outer: Count | None) -> NDArray[Any] | None:
    """The epoch of each step, if the steps start again with the epochs."""
    epochs = outer.beside(step) if outer else None
    return epochs if epochs is not None and restarts_with(step.values, epochs) else None


def _moves_forward(column: Column) -> bool:
    """Whether a column mostly rises. The column `step` need only change, since the rows may be in any order."""
    if headings.key(column.name) == "step":
        return not is_constant(column.values)
    return keeps_rising(column.values) or bool(rises(column.values).sum() >= max(3, 2 * falls(column.values).sum()))


def _misplaced_evaluations(table: Table, step: Column, numeric: list[Column]) -> Iterator[NDArray[np.bool_]]:
    """The cells of `step` in evaluation rows, if all those hold their number of batches, or all hold 0."""
    for phase in named(table.columns, headings.PHASES):
        trains = np.array([_is_training(label) for label in phase.labels or ()], bool)
        if not trains.any():
            continue
        evaluates = pick(Column("", ~trains[phase.values], phase.places).spread(table.size, False), step.places)
        lengths, counts = step.values[evaluates], step.values[~evaluates]
        if len(lengths) < 2 or len(counts) < 2 or evaluates[0] or not is_constant(lengths):
            continue
        # Less than one interval past the last training row, it is the true end of the epoch.
        if is_constant(counts) or 0 <= lengths[0] - counts.max() < np.diff(counts).max():
            continue
        yield evaluates
    # A training that starts again at 0 has no columns of its own, and an evaluation has.
    is_zero = step.values == 0
    if is_zero[1:].any() and not is_zero.all():
        at_zero = Column("", is_zero, step.places).spread(table.size, False)
        filled = [column.take(~np.isnan(column.values)).places for column in numeric]
        own = [as_array(rows) for rows in filled if len(rows) and pick(at_zero, rows).all()]
        training = [rows for rows in filled if len(rows) and not pick(at_zero, rows).all()]
        if own:
            evaluates = np.isin(step.rows, np.concatenate(own))
            if any(not np.isin(as_array(rows), step.rows[evaluates]).any() for rows in training):
                yield evaluates


def _is_training(label: str) -> bool:
    return label.casefold().startswith("train") or phase_within(label) == "train"


def _rising_among(columns: list[Column], names: tuple[str, ...]) -> list[Column]:
    return [
        column
        for column in columns
        if headings.key(column.name) in names and _can_count(column) and keeps_rising(column.values)
    ]


def _taken(columns: list[Column]) -> RowSteps:
    return RowSteps(as_steps(columns[0]), list(dict.fromkeys(columns))) if columns else RowSteps(None, [])


def _by_behaviour(table: Table, numeric: list[Column]) -> list[Column]:
    """The step under an unknown name: a column that rises evenly, or a first column that rises."""
    for column in numeric:
        values = column.values
        is_result = headings.is_metric(column.name) or headings.key(column.name) in headings.EPISODE_RESULTS
        if is_result or len(values) < max(2, table.size // 2) or not whole(values).all():
            continue
        strides = np.diff(values)
        even = len(values) > 2 and is_constant(strides) and strides[0] > 0
        if even or (column is numeric[0] and keeps_rising(values) and 2 * np.count_nonzero(strides) > len(strides)):
            return [column]
    return []


def _by_position(table: Table, numeric: list[Column], clock: Column | None) -> list[Column]:
    """The step in a table without a header."""
    if len(numeric) == 2 and clock is table.columns[0]:
        # MLflow writes whole milliseconds, value, step. TensorBoard writes seconds, step, value.
        in_milliseconds = clock.is_numeric and clock.values.dtype.kind == "i" and clock.values[0] > 1e11
        able = [column for column in (numeric[::-1] if in_milliseconds else numeric) if _can_count(column)]
        return ([column for column in able if keeps_rising(column.values) or is_constant(column.values)] or able)[:1]
    first = numeric[0]
    if _can_count(first) and (table.size == 1 or keeps_rising(first.values)):
        return [first]
    return _by_behaviour(table, numeric)
