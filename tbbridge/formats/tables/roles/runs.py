"""From named columns to runs: the last stage of every table format."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from tbbridge.errors import NoCurvesError
from tbbridge.formats.inputs import Context
from tbbridge.formats.tables.growing import GrowingArray
from tbbridge.formats.tables.roles import groups
from tbbridge.formats.tables.roles.assigning import Roles, find_roles
from tbbridge.formats.tables.roles.counters import RowSteps, as_steps
from tbbridge.formats.tables.roles.groups import Groups
from tbbridge.formats.tables.roles.summaries import remove_summaries
from tbbridge.formats.tables.rows import as_array, pick
from tbbridge.formats.tables.table import Column, Table, joined
from tbbridge.model import Run, Series
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.wording import listed

if TYPE_CHECKING:
    from numpy.typing import NDArray


def runs_of(tables: Iterable[Table], file: File, context: Context) -> list[Run]:
    """The curves in the tables of one file, long or wide. A run's name is empty if no column gives it.

    The tables are used up: each column is emptied as its cells move into curves.
    """
    found = _RunCollector()
    remarks = Reporter()
    header: list[str] = []
    has_rows = False
    try:
        for table in tables:
            header += [column.name for column in table.columns if column.name]
            remove_summaries(table, file.label, remarks)
            if table.size:
                has_rows = True
                with np.errstate(all="ignore"):  # any column may hold NaN and infinities
                    roles = find_roles(table, file, context._replace(reporter=remarks))
                found.add_curves(table, roles, file.label, remarks)
                found.add_settings(table, roles)
    finally:
        # A file with a table for each of 500 metrics must not say the same thing 500 times.
        for notice in dict.fromkeys(remarks.notices):
            context.reporter.add(notice)
    if runs := found.finish():
        return runs
    if not has_rows:
        raise NoCurvesError(f"{file.label}: the table has no data rows")
    raise NoCurvesError(
        f"{file.label}: no column holds the numbers of a curve"
        + (f"; the columns are {listed(header, 8)}" if header else "")
    )


class _RunCollector:
    """The runs of one file, as its tables come."""

    def __init__(self) -> None:
        self._runs: dict[str, Run] = {}
        self._copies: collections.Counter[tuple[str, str]] = collections.Counter()
        self._growing: dict[tuple[str, str], list[GrowingArray]] = collections.defaultdict(
            lambda: [GrowingArray() for _ in range(3)]
        )

    def add_curves(self, table: Table, roles: Roles, label: str, reporter: Reporter) -> None:
        step_column = roles.counter.columns[0].name if roles.counter.steps else ""
        for name, tag, series in _curves(table, roles, label, reporter):
            run = self._runs.get(name) or self._runs.setdefault(name, Run(name))
            run.step_column, wanted = run.step_column or step_column, tag
            if table.is_part:
                columns = (series.steps, series.wall_times, series.values)
                for growing, items in zip(self._growing[name, tag], columns, strict=True):
                    growing.extend(items)
                continue
            while tag in run.series:
                self._copies[name, wanted] += 1
                tag = f"{wanted} ({self._copies[name, wanted] + 1})"
            run.series[tag] = series

    def add_settings(self, table: Table, roles: Roles) -> None:
        runs = self._runs
        for run in runs.values() if table.settings else ():
            run.hparams.update(table.settings)
        run_numbers = groups.group_numbers(table.size, roles.grouping.runs if roles.settings else [])
        for column in roles.settings:
            for first in Groups(pick(run_numbers, column.places)).firsts:
                row = int(column.places[first])
                name = groups.path_at(roles.grouping.runs, row)
                for run in [runs[name]] if name in runs else [] if name else runs.values():
                    run.hparams[column.name] = column.at(row)

    def finish(self) -> list[Run]:
        for (name, tag), columns in self._growing.items():
            self._runs[name].series[tag] = Series(*(growing.array() for growing in columns))
        return list(self._runs.values())


def _curves(table: Table, roles: Roles, label: str, reporter: Reporter) -> Iterator[tuple[str, str, Series]]:
    """The run, tag and points of each curve."""
    grouping = roles.grouping
    gaps = _StepGaps(table, roles.counter)
    counter = roles.counter.steps
    axes = [counter.spread(table.size, 0) if counter else np.broadcast_to(0, table.size), roles.clock.times.release()]
    needed = {*grouping.runs, *grouping.tags, *roles.settings, *(curve.column for curve in roles.curves)}
    for column in {*table.columns, *filter(None, [counter])} - needed:
        column.release()
    curve_numbers = groups.group_numbers(table.size, grouping.runs + grouping.tags)
    shared = None  # the rows of the latest column; the next shares its steps and times if it has the same
    for curve in roles.curves:
        rows = curve.column.places
        if shared is None or not shared.fills_rows_of(curve.column):
            shared = Column("", np.empty(0), rows)
            members = Groups(pick(curve_numbers, rows))
            # After the last curve, each axis is freed as soon as it has been sorted.
            source = axes if curve is roles.curves[-1] else list(axes)
            all_steps, all_times = (members.split(pick(source.pop(0), rows)) for _ in range(2))
            all_rows = members.split(as_array(rows)) if gaps.exist else []
        for number, values in enumerate(members.split(curve.column.release())):
            row = int(rows[members.firsts[number]])
            tag = joined(groups.path_at(grouping.tags, row), curve.tag)
            counts = all_steps[number] if counter else np.arange(len(values))
            series = Series(counts, all_times[number], values)
            if gaps.exist:
                # A row with neither a step nor a tag is a total, not a curve.
                series = gaps.mended(series, all_rows[number], curve.column.name, may_borrow=bool(tag))
            if len(series):
                yield joined(groups.path_at(grouping.runs, row), curve.run), tag, series
    gaps.report(label, reporter)


class _StepGaps:
    """Deals with the points in rows that have no step, and remembers where the step column fell short."""

    def __init__(self, table: Table, counter: RowSteps) -> None:
        self._table = table
        self._borrowers: dict[str, dict[str, None]] = {}
        self.exist = counter.steps is not None and len(counter.steps.places) < table.size
        self._stepless = np.zeros(table.size * self.exist, bool)
        if counter.steps and self.exist:
            # Copies, since the table's own columns are emptied.
            self._counters = [replace(as_steps(each)) for each in (counter.steps, *counter.columns[1:])]
            self._has_step = np.zeros(table.size, bool)
            self._has_step[counter.steps.rows] = True

    def mended(self, series: Series, rows: NDArray[Any], name: str, *, may_borrow: bool) -> Series:
        """The points of one curve that have a step, or else all with the steps of other rows or columns."""
        main, *others = self._counters
        exact = self._has_step[rows]
        if exact.any() or not len(main.places) or not may_borrow:
            self._stepless[rows[~exact]] = True
            return series if exact.all() else series.take(exact)
        # A curve with rows of its own, such as a validation result between training rows.
        how, steps = "the step of the row before", main.values[_look_up(main, rows)[0]]
        for other in others:
            positions, exact = _look_up(other, rows)
            if exact.all():
                how, steps = f"steps from {other.name!r}", other.values[positions]
                break
        self._borrowers.setdefault(how, {})[name] = None
        return Series(steps, series.wall_times, series.values)

    def report(self, label: str, reporter: Reporter) -> None:
        for how, names in self._borrowers.items():
            reporter.notify(NoticeKind.INFERRED, f"took {how} for {listed(names)}", path=label)
        if self._stepless.any():
            places = self._table.places(np.flatnonzero(self._stepless))
            message = f"{places}: skipped, for want of a whole number as the step"
            reporter.notify(NoticeKind.DAMAGED, message, path=label)


def _look_up(counter: Column, rows: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """For each row, the counter's latest cell, and whether that stands in the row itself."""
    counter.places = own = counter.rows
    latest = np.maximum(own.searchsorted(rows.astype(own.dtype), side="right") - 1, 0)
    return latest, own[latest] == rows if len(own) else np.zeros(len(rows), bool)
