"""Finding the timestamp in one line of a shape, and taking it from the scanned numbers of all its lines."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tbbridge.formats.conventions.dates import MONTH, MONTHS, WEEKDAY
from tbbridge.formats.log.fields.line import Line
from tbbridge.lazy import lazy_regex

if TYPE_CHECKING:
    from collections.abc import Callable

    from tbbridge.formats.log.pieces import Floats

_MONTH = rf"(?P<name>{MONTH})[a-z]{{0,6}}"
_WEEKDAY = rf"(?:(?=[A-Z]){WEEKDAY}[a-z]{{0,6}},? +)?"
_TIME = (
    r"(?P<hour>[012]?\d):(?P<minute>[0-5]\d):(?P<second>[0-6]\d(?:\.\d+)?)(?:[,:](?P<fraction>\d{3,9}))?(?!\d)"
    r"(?: ?(?P<noon>[AP]M)\b)?"
    r"(?P<zone>Z\b| (?:UTC|GMT)\b(?![-+])|(?: |UTC|GMT)?[-+](?:0\d|1[0-4]):?[0134][05](?![\d.]))?"
)
_YEAR = r"(?P<year>(?:19|20)\d\d)"
# Compiled on first use, since many logs have no times.
_FORMS = (
    rf"(?<!\d){_YEAR}[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?(?:[T_,-]| +|, | - ){_TIME}",
    rf"(?<!\d){_YEAR}-?(?P<month>[01]\d)-?(?P<day>[0-3]\d)[T_ -](?P<hour>[012]\d)[-_:]?(?P<minute>[0-5]\d)"
    r"(?:[-_:]?(?P<second>[0-5]\d(?:\.\d+)?))?(?![\w/]|\.\w)(?<![/_]\d{8}.\d{6})",
    rf"(?<![\d/])(?P<first>\d\d?)(?P<mark>[-/.])(?P<middle>\d\d?)(?P=mark)(?P<last>\d{{4}}|\d\d),?[ _-]+{_TIME}",
    rf"\b{_WEEKDAY}(?P<day>\d\d?)[ /-]{_MONTH}[ /-]{_YEAR}[ :,]+{_TIME}",
    rf"\b{_WEEKDAY}{_MONTH}[ -]+(?P<day>\d\d?),? (?:{_YEAR},? )?{_TIME}"
    r"(?:(?: [A-Z]{3,4})? (?P<late_year>20\d\d)\b)?",
    rf"(?<![\w/])[IWEF]?(?P<month>[01]\d)[-/]?(?P<day>[0-3]\d) {_TIME}(?<!\d/\d{{4}} \d\d:\d\d:\d\d)",
    rf"^[^\w]{{0,3}}(?:[A-Z]{{1,8}}[^\w]{{1,4}})?(?=\d\d:){_TIME}",
    r"^\[?(?P<unix>1\d{9}(?:\.\d+)?)\b",
)
# `25/04 06:07:08` could be a count and the time elapsed, so it is a date only with --date-order dmy.
_DAY_AND_MONTH = rf"(?<![\w/])(?<!\d[-.])(?P<day>[0-3]\d)[-/](?P<month>[01]\d) {_TIME}"
_MAY_HOLD_ONE = lazy_regex(r"\d:\d\d|\d{6}|\d-\d\d-\d\d-\d")
# Further on, a date is more likely something that the message speaks of.
_REACH = 200


class _Digits(NamedTuple):
    """One part of a date within a scanned number. The scan takes `2020.11.05` for 2020.11 and 5."""

    slot: int
    scale: float
    modulus: int

    def take(self, column: Callable[[int], Floats]) -> Floats:
        values = np.abs(column(self.slot))
        if self.scale != 1:
            values = values * self.scale
        return np.floor(values + 1e-6) % self.modulus if self.modulus else values


class Stamp(NamedTuple):
    """Where the parts of a time are among a line's numbers."""

    span: tuple[int, int]
    parts: dict[str, _Digits]
    month: int = 0
    noon: str = ""
    zone: int = 0  # the sign of the offset that the line states, if it does; 1 for UTC

    def take(self, column: Callable[[int], Floats]) -> tuple[Floats, Floats]:
        """For each line, a code for its date and the seconds into that day. `column` gives the numbers of a slot.

        The code is the number YYYYMMDD, with zeros for what is not printed. It is negative for `04/05/24`, whose
        order only the whole log shows: -240405. It ends in .5 if the line states its zone, and the seconds are UTC.
        """
        part = {name: digits.take(column) for name, digits in self.parts.items()}
        if "unix" in part:
            seconds = part["unix"]
            seconds = np.where(seconds > 1e11, seconds / 1000, seconds)
            return np.full(len(seconds), 19700101.5), np.where((seconds > 1e8) & (seconds < 1e10), seconds, np.nan)
        hour = part["hour"] % 12 + 12 * (self.noon == "PM") if self.noon else part["hour"]
        seconds = hour * 3600 + part["minute"] * 60 + part.get("second", 0) + part.get("fraction", 0)
        seconds -= self.zone * (part.get("zone_hour", 0) * 3600 + part.get("zone_minute", 0) * 60)
        if "first" in part:
            return -(part["last"] * 10000 + part["first"] * 100 + part["middle"] + abs(self.zone) / 2), seconds
        date = part.get("year", 0) * 10000 + part.get("month", self.month) * 100 + part.get("day", 0)
        return np.zeros(len(seconds)) + date + abs(self.zone) / 2, seconds


def unix_stamp(slot: int) -> Stamp:
    return Stamp((0, 0), {"unix": _Digits(slot, 1, 0)})


def find_stamp(line: Line, date_order: str | None) -> Stamp | None:
    """The timestamp near the start of `line`, if it has one. `date_order` is the value of --date-order."""
    if not _MAY_HOLD_ONE.search(line.text, 0, _REACH):
        return None
    forms = (_DAY_AND_MONTH, *_FORMS) if date_order == "dmy" else _FORMS
    found = next(filter(None, (re.compile(form).search(line.text, 0, _REACH) for form in forms)), None)
    if found is None:
        return None
    groups = {name: text for name, text in found.groupdict().items() if text}
    spans = {name: found.span(name) for name, text in groups.items() if text[0].isdigit()}
    if "late_year" in spans:
        spans["year"] = spans.pop("late_year")
    if "mark" in groups and (date_order or groups["mark"] == "."):  # with dots, the day comes first
        first, middle = ("month", "day") if date_order == "mdy" else ("day", "month")
        spans[first], spans[middle], spans["year"] = spans.pop("first"), spans.pop("middle"), spans.pop("last")
    zone = groups.get("zone", "")
    if offset := re.search(r"(\d\d):?(\d\d)", zone):
        start = found.start("zone")
        spans["zone_hour"] = (start + offset.start(1), start + offset.end(1))
        spans["zone_minute"] = (start + offset.start(2), start + offset.end(2))
    parts = {name: _digits(line, name, *span) for name, span in spans.items()}
    month = MONTHS.index(groups["name"].lower()) + 1 if "name" in groups else 0
    return Stamp(found.span(), parts, month, groups.get("noon", ""), -1 if "-" in zone else int(bool(zone)))


def _digits(line: Line, name: str, start: int, end: int) -> _Digits:
    slot = line.slot_around(start)
    first, last = line.spans[slot]
    if name == "fraction":
        return _Digits(slot, 10.0 ** (start - end), 0)
    if (first, last) == (start, end) or name == "unix":
        return _Digits(slot, 1, 0)
    point = line.text.find(".", first, last)
    point = last if point < 0 else point
    scale = 10.0 ** (end - point - 1 if end > point else end - point)
    return _Digits(slot, 1 if name == "second" else scale, 100 if name == "second" else 10 ** max(2, end - start))
