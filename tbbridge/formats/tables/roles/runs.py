"""From named columns to runs: the last stage of every table format."""

from __future__ import annotations

import collections
from typing import TYPE_CHECKING, Any

import numpy as np

from tbbridge.errors import NoCurvesError
from tbbridge.formats.inputs import Context
from tbbridge.formats.tables.roles import groups
from tbbridge.formats.tables.roles.assigning import Roles, find_roles
from tbbridge.formats.tables.roles.counters import RowSteps, as_steps
from tbbridge.formats.tables.roles.summaries import without_summaries
from tbbridge.formats.tables.table import Column, Table, joined
from tbbridge.model import Run, Series
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.wording import listed

if TYPE_CHECKING:
    from numpy.typing import NDArray


def runs_of(tables: list[Table], file: File, context: Context) -> list[Run]:
    """The curves in the tables of one file, long or wide. A run's name is empty if no column gives it."""
    runs: dict[str, Run] = {}
    remarks = Reporter()
    try:
        for table in (without_summaries(table, file.label, remarks) for table in tables):
            if table.size:
                with np.errstate(all="ignore"):  # any column may hold NaN and infinities
                    roles = find_roles(table, file, context._replace(reporter=remarks))
                _add_curves(runs, table, roles, file.label, remarks)
                _add_settings(runs, table, roles)
    finally:
        # A file with a table for each of 500 metrics must not say the same thing 500 times.
        for notice in dict.fromkeys(remarks.notices):
            context.reporter.add(notice)
    if not runs:
        header = [column.name for table in tables for column in table.columns if column.name]
        if not any(table.size for table in tables):
            raise NoCurvesError(f"{file.label}: the table has no data rows")
        raise NoCurvesError(
            f"{file.label}: no column holds the numbers of a curve"
            + (f"; the columns are {listed(header, 8)}" if header else "")
        )
    return list(runs.values())


def _add_curves(runs: dict[str, Run], table: Table, roles: Roles, label: str, reporter: Reporter) -> None:
    grouping = roles.grouping
    curve_numbers = groups.group_numbers(table.size, grouping.runs + grouping.tags)
    lookup = _StepLookup(table, roles.counter)
    step_column = roles.counter.columns[0].name if roles.counter.steps else ""
    copies: collections.Counter[tuple[str, str]] = collections.Counter()
    for curve in roles.curves:
        for members in groups.split(_at(curve_numbers, curve.column.rows)):
            column = curve.column.take(members)
            row = int(column.rows[0])
            tag = wanted = joined(groups.path_at(grouping.tags, row), curve.tag)
            # A row with neither a step nor a tag is a total, not a curve.
            column, steps = lookup.place(column, may_borrow=bool(tag))
            if not len(steps):
                continue
            name = joined(groups.path_at(grouping.runs, row), curve.run)
            run = runs.setdefault(name, Run(name))
            run.step_column, series = run.step_column or step_column, run.series
            while tag in series:
                copies[name, wanted] += 1
                tag = f"{wanted} ({copies[name, wanted] + 1})"
            series[tag] = Series(steps, _at(roles.clock.times, column.rows), column.values)
    lookup.report(label, reporter)


def _add_settings(runs: dict[str, Run], table: Table, roles: Roles) -> None:
    for run in runs.values() if table.settings else ():
        run.hparams.update(table.settings)
    run_numbers = groups.group_numbers(table.size, roles.grouping.runs if roles.settings else [])
    for column in roles.settings:
        for members in groups.split(run_numbers[column.rows]):
            row = int(column.rows[members][0])
            name = groups.path_at(roles.grouping.runs, row)
            for run in [runs[name]] if name in runs else [] if name else runs.values():
                run.hparams[column.name] = column.at(row)


def _at(per_row: NDArray[Any], rows: NDArray[np.intp]) -> NDArray[Any]:
    """The items of these rows; a view, if the rows are neighbours."""
    if len(rows) and rows[-1] - rows[0] + 1 == len(rows):
        return per_row[rows[0] : rows[-1] + 1]
    return per_row[rows]


class _StepLookup:
    """Gives the cells of a column their steps, and remembers where the step column fell short."""

    def __init__(self, table: Table, counter: RowSteps) -> None:
        self._table = table
        self._counters = [] if counter.steps is None else [counter.steps, *map(as_steps, counter.columns[1:])]
        self._stepless = np.zeros(table.size, bool)
        self._borrowers: dict[str, dict[str, None]] = {}

    def place(self, column: Column, *, may_borrow: bool) -> tuple[Column, NDArray[np.int64]]:
        """The cells of one curve that have a step, and their steps."""
        if not self._counters:
            return column, np.arange(len(column.rows))
        main, *others = self._counters
        if len(main.rows) == self._table.size:
            return column, _at(main.values, column.rows)
        latest, exact = _look_up(main, column.rows)
        if exact.any() or not len(main.rows) or not may_borrow:
            self._stepless[column.rows[~exact]] = True
            return column.take(exact), main.values[latest[exact]]
        # A curve with rows of its own, such as a validation result between training rows.
        for other in others:
            positions, exact = _look_up(other, column.rows)
            if exact.all():
                self._borrowers.setdefault(f"steps from {other.name!r}", {})[column.name] = None
                return column, other.values[positions]
        self._borrowers.setdefault("the step of the row before", {})[column.name] = None
        return column, main.values[latest]

    def report(self, label: str, reporter: Reporter) -> None:
        for how, names in self._borrowers.items():
            reporter.notify(NoticeKind.INFERRED, f"took {how} for {listed(names)}", path=label)
        if self._stepless.any():
            places = self._table.places(np.flatnonzero(self._stepless))
            message = f"{places}: skipped, for want of a whole number as the step"
            reporter.notify(NoticeKind.DAMAGED, message, path=label)


def _look_up(counter: Column, rows: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """For each row, the counter's latest cell, and whether that stands in the row itself."""
    latest = np.maximum(np.searchsorted(counter.rows, rows, side="right") - 1, 0)
    return latest, counter.rows[latest] == rows if len(counter.rows) else np.zeros(len(rows), bool)
