"""Finding the step of each row."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tbbridge.errors import SourceError
from tbbridge.formats.base import Context
from tbbridge.formats.conventions.options import STEP
from tbbridge.formats.tables import headings
from tbbridge.formats.tables.behaviour import chosen, is_constant, named, rises, whole
from tbbridge.formats.tables.table import Column, Table

# Names that are the step whatever their numbers do. `steps`, in contrast, may be the length of an episode.
_SURE = ("step", "globalstep", "iteration", "iter", "epoch")


class Counter(NamedTuple):
    """`steps` is int64, or None if rows are to be numbered. `columns` are all that count, the one taken first."""

    steps: Column | None
    columns: list[Column]
    remark: str = ""


def as_steps(column: Column) -> Column:
    """The cells that can be steps, as int64."""
    if column.values.dtype == np.int64:
        return column
    kept = column.take(whole(column.values))
    return Column(column.name, kept.values.astype(np.int64), kept.rows)


def _can_count(column: Column) -> bool:
    if not column.is_numeric:
        return False
    known, fitting = int((~np.isnan(column.values)).sum()), int(whole(column.values).sum())
    return fitting > 0 and (fitting >= 0.9 * known or (known > 3 and fitting == known - 1))


def chosen_counter(table: Table, label: str, context: Context) -> Counter | None:
    """What --step says, if it was given."""
    if (wanted := context.options.get("step")) is None:
        return None
    column = chosen(table, STEP, str(wanted), label)
    if column is None:
        return Counter(None, [])
    if not _can_count(column):
        raise SourceError(
            f"{label}: column {column.name or wanted!r} does not hold whole numbers, which steps must be; "
            "name another with --step, or scale it with --step-from and --step-scale"
        )
    return Counter(as_steps(column), [column])


def find_counter(table: Table, candidates: list[Column], clock: Column | None) -> Counter:
    numeric = [column for column in candidates if column.is_numeric and len(column.values)]
    if len(numeric) < 2 and not any(headings.key(column.name) in _SURE for column in numeric):
        return Counter(None, [])
    if not any(column.name for column in numeric):
        return _taken(_by_position(table, numeric, clock))
    by_name = [column for column in named(numeric, headings.COUNTERS) if _can_count(column)]
    for step in named(by_name, headings.STEPS)[:1]:
        if (mended := _without_evaluation_lengths(table, step)) is not None:
            found = find_counter(table, [mended if column is step else column for column in candidates], clock)
            remark = ", ".join(filter(None, (found.remark, "an evaluation at the step before it")))
            return Counter(found.steps, [step if column is mended else column for column in found.columns], remark)
    rising = [column for column in by_name if rises(column.values)]
    sure = [column for column in by_name if headings.key(column.name) in _SURE]
    moving = [column for column in sure if not is_constant(column.values)]
    row_numbers = _rising_among(numeric, headings.ROW_NUMBERS)
    if not numeric[0].name and _can_count(numeric[0]) and (table.size == 1 or rises(numeric[0].values)):
        row_numbers.append(numeric[0])  # the index that pandas and R write

    if nested := _through_epochs(by_name, rising, table.size):
        return nested._replace(columns=list(dict.fromkeys(nested.columns + rising + row_numbers)))
    best = (
        [column for column in moving if headings.key(column.name) == "step"] + (rising or moving)
        or _rising_among(numeric, headings.AXES)
        or (by_name if table.size == 1 else [])
        or row_numbers
        or sure
        or _by_behaviour(table, numeric)
    )
    fullest = max((len(column.rows) for column in best), default=0)
    best = [column for column in best if 2 * len(column.rows) >= fullest]
    return _taken(best[:1] + rising + sure + row_numbers)


def _without_evaluation_lengths(table: Table, step: Column) -> Column | None:
    """Where every evaluation row has the same step, that is its number of batches. It gets the training's step."""
    for phase in named(table.columns, headings.PHASES):
        trains = np.array([label.casefold().startswith("train") for label in phase.labels or ()], bool)
        if not trains.any():
            continue
        evaluates = Column("", ~trains[phase.values], phase.rows).spread(table.size, False)[step.rows]
        lengths, counts = step.values[evaluates], step.values[~evaluates]
        if len(lengths) < 2 or len(counts) < 2 or evaluates[0] or not is_constant(lengths):
            continue
        # Less than one interval past the last training row, it is the true end of the epoch.
        if is_constant(counts) or 0 <= lengths[0] - counts.max() < np.diff(counts).max():
            continue
        values = step.values[np.maximum.accumulate(np.where(evaluates, 0, np.arange(len(evaluates))))]
        return None if np.array_equal(values, step.values, equal_nan=True) else Column(step.name, values, step.rows)
    return None


def _rising_among(columns: list[Column], names: tuple[str, ...]) -> list[Column]:
    return [
        column
        for column in columns
        if headings.key(column.name) in names and _can_count(column) and rises(column.values)
    ]


def _through_epochs(by_name: list[Column], rising: list[Column], size: int) -> Counter | None:
    """Where the step starts anew in each epoch: another step that does not, or else one made of the two."""
    steps, epochs = named(by_name, headings.STEPS), named(rising, headings.EPOCHS)
    nested = _nested(as_steps(steps[0]), as_steps(epochs[0]), size) if steps and epochs else None
    if nested is None:
        return None
    straight = [column for column in steps if column in rising and (np.diff(column.values) >= 0).all()]
    return _taken([*straight, steps[0]]) if straight else nested._replace(columns=[steps[0]])


def _taken(columns: list[Column]) -> Counter:
    return Counter(as_steps(columns[0]), list(dict.fromkeys(columns))) if columns else Counter(None, [])


def _by_behaviour(table: Table, numeric: list[Column]) -> list[Column]:
    """A column under a name we do not know: one that rises evenly, or a first column that rises."""
    for column in numeric:
        values = column.values
        is_result = headings.is_metric(column.name) or headings.key(column.name) in headings.EPISODE_RESULTS
        if is_result or len(values) < max(2, table.size // 2) or not whole(values).all():
            continue
        strides = np.diff(values)
        even = len(values) > 2 and is_constant(strides) and strides[0] > 0
        if even or (column is numeric[0] and rises(values) and 2 * np.count_nonzero(strides) > len(strides)):
            return [column]
    return []


def _by_position(table: Table, numeric: list[Column], clock: Column | None) -> list[Column]:
    """The step in a table without a header."""
    if len(numeric) == 2 and clock is table.columns[0]:
        # MLflow writes whole milliseconds, value, step. TensorBoard writes seconds, step, value.
        in_milliseconds = clock.is_numeric and clock.values.dtype.kind == "i" and clock.values[0] > 1e11
        able = [column for column in (numeric[::-1] if in_milliseconds else numeric) if _can_count(column)]
        return ([column for column in able if rises(column.values) or is_constant(column.values)] or able)[:1]
    first = numeric[0]
    if _can_count(first) and (table.size == 1 or rises(first.values)):
        return [first]
    return _by_behaviour(table, numeric)


def _nested(inner: Column, outer: Column, size: int) -> Counter | None:
    """A count that runs on through the epochs, where `inner` starts anew in each of them."""
    epochs = outer.spread(size, -1)[inner.rows]
    if epochs.min() < 0 or inner.values.min() < 0:
        return None
    moves, turns = np.diff(inner.values), np.diff(epochs) > 0
    resets = int((moves[turns] < 0).sum())
    if not 2 * resets > int(turns.sum()) or not (moves[~turns] > 0).sum() >= max(1, (moves[~turns] < 0).sum()):
        return None
    length = int(inner.values.max()) + int(inner.values.min() == 0)
    if length * (int(epochs.max()) + 1) >= 2**63:
        return None
    steps = (epochs - min(int(epochs.min()), 1)) * length + inner.values
    return Counter(Column(inner.name, steps, inner.rows), [], f"counted on through {outer.name!r}, {length:,} to each")
