"""Finding the wall time of each row."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from datetime import tzinfo
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tbbridge.arrays import falls
from tbbridge.errors import SourceError
from tbbridge.formats.conventions import dates
from tbbridge.formats.conventions.options import DATE_ORDER, TIME, TIMEZONE
from tbbridge.formats.conventions.steps import keeps_rising, whole
from tbbridge.formats.conventions.words import CLOCKS, ELAPSED
from tbbridge.formats.inputs import IN_PROJECT, Context
from tbbridge.formats.tables.growing import chunks
from tbbridge.formats.tables.roles import headings
from tbbridge.formats.tables.roles.headings import chosen, named
from tbbridge.formats.tables.rows import pick
from tbbridge.formats.tables.table import Column, Table
from tbbridge.notices import NoticeKind

if TYPE_CHECKING:
    from numpy.typing import NDArray

_UNITS = {1: "", 10**3: "in milliseconds", 10**6: "in microseconds", 10**9: "in nanoseconds"}
_COUNTDOWNS = ("remainingtime", "remaining")
_SPREADSHEET_1970 = 25569  # spreadsheets count days from 1899-12-30


class Clock(NamedTuple):
    """The wall times of a table, and where they came from."""

    times: Column  # seconds for each row, NaN where unknown
    columns: list[Column]  # all that tell the time; the first gave `times`
    remark: str = ""  # how that column was read

    @classmethod
    def of(cls, table: Table, columns: list[Column], seconds: NDArray[Any] | None = None, remark: str = "") -> Clock:
        """`seconds` has a time for each cell of the first column. Times that are all unknown take no memory."""
        if seconds is None or not len(seconds):
            times = np.broadcast_to(np.nan, table.size)
        else:
            times = Column("", seconds.astype(np.float64, copy=False), columns[0].places).spread(table.size, np.nan)
        return cls(Column("", times, range(table.size)), columns, remark)


def find_clock(table: Table, candidates: list[Column], label: str, context: Context) -> Clock:
    reader = _ClockReader(table, label, context, dates.parse_timezone(context.options.get(TIMEZONE.name)))
    if (wanted := context.options.get(TIME.name)) is not None:
        column = chosen(table, TIME, str(wanted), label)
        if column is None:
            return Clock.of(table, [])
        clock = reader.absolute(column) or reader.elapsed(column)
        if clock is None:
            raise SourceError(f"{label}: column {column.name!r} holds neither dates nor seconds; name another --time")
        return clock
    by_name = named(candidates, CLOCKS)
    labels = headings.label_columns([column.name for column in candidates])  # a run may be named by its date
    by_behaviour = [
        each for each in candidates if each not in by_name and each.name not in labels and _looks_like_clock(each)
    ]
    timers = filter(None, map(reader.elapsed, named(candidates, ELAPSED) or _unnamed_stopwatch(candidates)))
    stopwatches = [timer for timer in timers if _accumulates(timer, table)]
    for column in by_name + by_behaviour:
        if clock := reader.absolute(column):
            others = [*filter(_looks_like_clock, by_name), *(watch.columns[0] for watch in stopwatches)]
            return clock._replace(columns=clock.columns + [other for other in others if other not in clock.columns])
    if not stopwatches:
        return Clock.of(table, [])
    return stopwatches[0]._replace(columns=stopwatches[0].columns + named(candidates, _COUNTDOWNS))


def _looks_like_clock(column: Column) -> bool:
    """Whether the values of a column are dates or Unix times, whatever it is called."""
    values = column.values
    if not len(values):
        return False
    if column.labels is not None:
        return dates.is_date(column.labels[values[0]])
    if not column.is_numeric:
        return True
    if not values[0] >= dates.EARLIEST or not dates.ticks_per_second(values):
        return False
    if headings.is_metric(column.name) or headings.is_count(column.name):
        return False
    # Counts under other names get as large, but they grow by more than a few per cent, or are round.
    narrow = float(np.nanmax(values)) < 1.02 * float(np.nanmin(values))
    is_round = len(values) > 3 and not any((values[chunk] % 64).any() for chunk in chunks(len(values)))
    is_round = is_round and dates.ticks_per_second(values) == 1
    return narrow and (not column.name or (keeps_rising(values) and not is_round))


def _unnamed_stopwatch(columns: list[Column]) -> list[Column]:
    """The first of two nameless columns is the x axis. If it cannot be steps, it is seconds."""
    if len(columns) != 2 or any(column.name or not column.is_numeric for column in columns):
        return []
    return [] if whole(columns[0].values).all() or whole(columns[1].values).all() else columns[:1]


def _accumulates(clock: Clock, table: Table) -> bool:
    """Whether these are seconds since the start, and not the seconds that each step took."""
    column = clock.columns[0]
    if table.start_time is not None or headings.key(column.name) == "walltime":
        return True
    times = pick(clock.times.values, column.places)
    if headings.key(column.name) == "t" and whole(times).all():
        return False  # a step
    downs = int(falls(times).sum())
    return len(times) > 2 and keeps_rising(times) and 10 * downs < len(times) and times.max() >= 2 * times.min() >= 0


class _ClockReader(NamedTuple):
    table: Table
    label: str
    context: Context
    zone: tzinfo | None

    def absolute(self, column: Column) -> Clock | None:
        """The column as dates, if it holds any."""
        if not len(column.values):
            return None
        if column.labels is not None:
            return self._dates(column, column.labels)
        if not column.is_numeric:
            seconds = column.values.astype("datetime64[us]").astype(np.int64) / 1e6
            return self._clock(column, seconds if column.has_zone else dates.in_utc(seconds, self.zone))
        if unit := dates.ticks_per_second(column.values):
            return self._clock(column, column.values if unit == 1 else column.values / unit, _UNITS[unit])
        days = column.values.astype(np.float64) - _SPREADSHEET_1970
        if dates.ticks_per_second(days * dates.DAY) == 1 and days.min() > 0 and np.ptp(days) < 366:
            times = dates.in_utc(np.round(days * dates.DAY, 3), self.zone)
            return self._clock(column, times, "in days as spreadsheets count them")
        return None

    def elapsed(self, column: Column) -> Clock | None:
        """The column as seconds since the start, if it can be that."""
        if column.is_numeric:
            seconds = column.values.astype(np.float64, copy=False)
        elif column.labels is None:
            return None
        else:
            seconds = np.fromiter(map(dates.duration, column.labels), np.float64, len(column.labels))[column.values]
            if np.isnan(seconds).all():
                return None
        return self._clock(
            column, seconds + start if (start := self.table.start_time) else seconds, "in seconds since the start"
        )

    def _dates(self, column: Column, labels: Sequence[str]) -> Clock | None:
        if not any(map(dates.is_date, itertools.islice(labels, 20))):
            return None
        hours = None if ":" in labels[0] else self._time_of_day(column)
        used = [column, hours[0]] if hours else [column]
        try:
            order = self.context.options.get(DATE_ORDER.name) or dates.order_of(labels)
        except dates.DateOrderError as error:
            message = (
                f"the date {error.args[0]!r} in column {column.name!r} may have the day or the month first; "
                "pass --date-order dmy or --date-order mdy"
            )
            if IN_PROJECT not in self.context.options:
                raise SourceError(f"{self.label}: {message}") from None
            self.context.reporter.notify(NoticeKind.LEFT_OUT, f"no times: {message}", path=self.label)
            return Clock.of(self.table, used)

        def text_at(position: int) -> str:
            day = labels[column.values[position]]
            return f"{day} {hours[1][hours[0].values[position]]}" if hours else day

        if hours:
            times = dates.to_seconds(map(text_at, range(len(column.values))), self.zone, order)
        elif column.is_free_text and len(labels) == len(column.values):
            times = dates.to_seconds(labels, self.zone, order)
        else:
            times = dates.to_seconds(labels, self.zone, order)[column.values]
        unknown = np.flatnonzero(np.isnan(times))
        if len(unread := unknown[[bool(text_at(position)) for position in map(int, unknown)]]):
            example = text_at(int(unread[0]))[:40]
            message = f"{self.table.places(column.rows[unread])}: {example!r} is not a date, so the time is unknown"
            self.context.reporter.notify(NoticeKind.DAMAGED, message, path=self.label)
        return Clock.of(self.table, used, times)

    def _time_of_day(self, days: Column) -> tuple[Column, Sequence[str]] | None:
        """The column with the time of day for a column of days, and its labels."""
        for column in named(self.table.columns, CLOCKS):
            if column.labels and ":" in column.labels[0][:3] and column.fills_rows_of(days):
                return column, column.labels
        return None

    def _clock(self, column: Column, seconds: NDArray[np.float64], remark: str = "") -> Clock:
        return Clock.of(self.table, [column], seconds, remark)
