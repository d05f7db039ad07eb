"""What each column of a table is: step, time, label, setting or curve."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tbbridge.formats.conventions.file_names import DOWNLOAD
from tbbridge.formats.conventions.steps import is_constant, keeps_rising
from tbbridge.formats.conventions.words import Role
from tbbridge.formats.inputs import Context
from tbbridge.formats.tables import names
from tbbridge.formats.tables.roles import headings
from tbbridge.formats.tables.roles.clocks import Clock, find_clock
from tbbridge.formats.tables.roles.counters import RowSteps, as_steps, chosen_counter, find_counter
from tbbridge.formats.tables.roles.groups import Grouping, Groups, find_grouping, group_numbers
from tbbridge.formats.tables.rows import pick
from tbbridge.formats.tables.table import Column, Table, joined
from tbbridge.notices import NoticeKind
from tbbridge.storage import File, filenames
from tbbridge.wording import counted, listed

if TYPE_CHECKING:
    from numpy.typing import NDArray

_SUFFIX = re.compile(r"\.[A-Za-z]\w{0,6}\Z")


class CurveColumn(NamedTuple):
    """A column of values. `run` and `tag` go behind what the labels of a row say; either may be empty."""

    column: Column
    tag: str
    run: str = ""


class Roles(NamedTuple):
    counter: RowSteps
    clock: Clock
    grouping: Grouping
    curves: list[CurveColumn]
    settings: list[Column]


def find_roles(table: Table, file: File, context: Context) -> Roles:
    return _our_roles(table, file, context) or _inferred_roles(table, file, context)


def _our_roles(table: Table, file: File, context: Context) -> Roles | None:
    """The roles in a layout that we write, or None. Nothing is inferred, so the tag `epoch` comes back as a curve."""
    header = [column.name for column in table.columns]
    if names.is_long(header):
        run, tag, step, time, value = table.columns
        grouping, curves = Grouping([run], [tag]), [CurveColumn(value, "")]
    elif names.is_wide(header) and not {"step", "time"} & context.options.keys():
        run, step, time, *values = table.columns
        grouping, curves = Grouping([run], []), [CurveColumn(column, names.wide_tag(column.name)) for column in values]
    else:
        return None
    if not step.is_numeric or not all(curve.column.is_numeric for curve in curves):
        return None
    clock = Clock.of(table, [time], time.values) if time.is_numeric else find_clock(table, [time], file.label, context)
    return Roles(RowSteps(as_steps(step), [step]), clock, grouping, curves, [])


def _inferred_roles(table: Table, file: File, context: Context) -> Roles:
    free = [column for column in table.columns if len(column.values)]
    for column in headings.named(free, headings.REPEATS):
        column.narrow()
    counter = chosen_counter(table, file.label, context)
    free = _without(free, counter.columns if counter else [])
    clock = _unknown_times(table) or find_clock(table, free, file.label, context)
    free = _without(free, clock.columns)
    counter = counter or find_counter(table, free, next(iter(clock.columns), None))
    free = _without(free, counter.columns[:1] + _spare_counters(counter))
    for column in _without(clock.columns, counter.columns):
        column.release()
    configuration, free = _leading_configuration(free, counter)
    grouping = find_grouping(table, free, counter.steps)
    free = _without(free, grouping.runs + grouping.tags)
    runs = group_numbers(table.size, grouping.runs)
    settings = [column for column in free if _is_setting(column, runs)]
    free = _without(free, settings)
    values = [column for column in free if column.is_numeric]
    curves = _chart_export(values) or _named_curves(table, values, grouping, file)
    roles = Roles(counter, clock, grouping, curves, configuration + settings)
    if curves:
        context.reporter.notify(NoticeKind.INFERRED, _summary(table, roles), path=file.label)
        if unread := [column.name or f"column {table.columns.index(column) + 1}" for column in _without(free, values)]:
            message = f"passed over {counted(len(unread), 'column')} of text ({listed(unread)})"
            context.reporter.notify(NoticeKind.PASSED_OVER, message, path=file.label, names=unread)
    return roles


def _without(columns: list[Column], taken: list[Column]) -> list[Column]:
    unwanted = set(taken)
    return [column for column in columns if column not in unwanted]


def _spare_counters(counter: RowSteps) -> list[Column]:
    """The counters that only repeat the step. An epoch stays a curve, for --step-from."""
    return [column for column in counter.columns[1:] if headings.role_of(column.name) is not Role.EPOCH]


def _unknown_times(table: Table) -> Clock | None:
    """The clock of a headless `step wall_time value` table whose times are all NaN, or None."""
    if len(table.columns) != 3 or any(column.name for column in table.columns):
        return None
    middle = table.columns[1]
    return Clock.of(table, [middle]) if middle.is_numeric and np.isnan(middle.values).all() else None


def _leading_configuration(columns: list[Column], counter: RowSteps) -> tuple[list[Column], list[Column]]:
    """Splits off a first record that has keys of its own and no step, which is how JSON logs state their settings."""
    start = int(counter.steps.places[0]) if counter.steps else 0
    if not 0 < start <= 2 or not all(column.name for column in columns) or all(c.places[-1] >= start for c in columns):
        return [], columns
    if any(keeps_rising(other.values[other.rows < start]) for other in counter.columns[1:]):
        return [], columns  # these records count by another column
    above = [column.take(column.rows < start) for column in columns if column.places[0] < start]
    below = [column.take(column.rows >= start) for column in columns if column.places[-1] >= start]
    return [column for column in above if column.is_numeric or column.labels], below


def _is_setting(column: Column, runs: NDArray[Any]) -> bool:
    """Whether a column has one value in each run, and is no metric that merely stands still."""
    # Beside the epoch, `782/782` under `Steps` is the length of each.
    is_length = headings.role_of(column.name) is Role.STEP and len(column.values) > 2
    is_named_so = is_length or headings.is_setting(column.name)
    if not column.name or not (column.labels or (column.is_numeric and is_named_so)):
        return False
    return not column.is_free_text and all(map(is_constant, Groups(pick(runs, column.places)).split(column.values)))


def _named_curves(table: Table, values: list[Column], grouping: Grouping, file: File) -> list[CurveColumn]:
    numbers = {column: number for number, column in enumerate(table.columns, 1)}
    curves = []
    for column in values:
        is_plain = headings.key(column.name) in headings.VALUES or not column.name
        is_plain |= column.name == "y" and bool(table.name)
        if grouping.tags and is_plain and (column.name or len(values) == 1):
            tag = "" if not table.name or column.name else table.name
        elif is_plain and len(values) == 1:
            tag = table.name or _tag_in_name(file)
        else:
            tag = joined(table.name, column.name or f"column{numbers[column]}")
        curves.append(CurveColumn(column, tag))
    return curves


def _tag_in_name(file: File) -> str:
    """The tag in a file's name: `loss` for `loss.txt`, and for TensorBoard's `run-train-tag-loss.csv`."""
    stem = _SUFFIX.sub("", file.name)
    download = DOWNLOAD.fullmatch(stem)
    if file.label == "stdin" or not (file.location and stem):
        return "value"
    return download["tag"] if download else filenames.tag_name(stem)


def _chart_export(values: list[Column]) -> list[CurveColumn]:
    """The curves of a W&B chart, whose columns are `RUN - TAG`. `__MIN` and `__MAX` count only where they differ."""
    by_name = {column.name: column for column in values}
    if not any(" - " in name and name + "__MIN" in by_name for name in by_name):
        return []
    curves = []
    for name, column in by_name.items():
        stem, _, twin = name.rpartition("__")
        if twin in ("MIN", "MAX") and stem in by_name:
            if np.array_equal(column.values, by_name[stem].values, equal_nan=True):
                continue
            name = f"{stem}/{twin.lower()}"
        run, _, tag = name.rpartition(" - ")
        if not (tag.partition("/")[0].lower() == "_step" and keeps_rising(column.values)):
            curves.append(CurveColumn(column, tag, run))
    return curves


def _summary(table: Table, roles: Roles) -> str:
    """Which columns were taken for what, in one line."""

    def called(columns: list[Column]) -> str:
        if all(column.name for column in columns):
            return listed(column.name for column in columns)
        return ", ".join(f"column {table.columns.index(column) + 1}" for column in columns[:3])

    def source(axis: RowSteps | Clock) -> str:
        return called(axis.columns[:1]) + (f", {axis.remark}" if axis.remark else "")

    counter, clock = roles.counter, roles.clock
    parts = [f"steps from {source(counter)}" if counter.steps else "steps are row numbers"]
    parts.append("no times" if np.isnan(clock.times.values).all() else f"times from {source(clock)}")
    spare = _spare_counters(counter) + clock.columns[1:]
    for role, columns in (
        ("runs from", roles.grouping.runs),
        ("tags from", roles.grouping.tags),
        ("settings:", roles.settings),
        ("not curves:", spare),
    ):
        if columns:
            parts.append(f"{role} {called(columns)}")
    return "; ".join(parts) + " (--step and --time name other columns)"
