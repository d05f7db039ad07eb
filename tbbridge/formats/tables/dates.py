"""Dates and clock readings in the cells of a table."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone, tzinfo

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_CLOCK = (
    r"(?P<hour>\d\d?)[:-](?P<minute>\d\d)(?:[:-](?P<second>\d\d)(?P<fraction>[.,]\d+)?)?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>z|utc|gmt|(?:utc|gmt)?[+-]\d\d(?::?\d\d)?)?"
)
_AFTER = rf"(?:(?:[t_-]|,? +){_CLOCK})?"
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"(?P<year>\d{{4}})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?{_AFTER}",
        rf"(?P<first>\d\d?)(?P<mark>[-/.])(?P<next>\d\d?)(?P=mark)(?P<year>\d{{4}}|\d\d){_AFTER}",
        rf"{_WEEKDAY}(?P<day>\d\d?)[ -]{_MONTH}[ -](?P<year>\d{{4}}|\d\d){_AFTER}",
        rf"{_WEEKDAY}{_MONTH} +(?P<day>\d\d?),? (?P<year>\d{{4}}){_AFTER}",
        rf"{_WEEKDAY}{_MONTH} +(?P<day>\d\d?) {_CLOCK} ?(?P<year>\d{{4}})",
        r"(?P<year>20\d\d)(?P<month>\d\d)(?P<day>\d\d)[t_-](?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)(?P<zone>z)?",
    )
]
_DURATION = re.compile(r"(?:(\d{1,6}) days?,? )?(\d{1,6}):(\d\d):(\d\d(?:\.\d+)?)")


class AmbiguousDateError(ValueError):
    """Day and month could be either way round. The argument is such a date."""


def _match(text: str) -> re.Match[str] | None:
    return next(filter(None, (form.fullmatch(text) for form in _FORMS)), None)


def is_date(text: str) -> bool:
    return _match(text) is not None


def duration(text: str) -> float:
    """The seconds in `1:02:03.5`, or NaN."""
    found = _DURATION.fullmatch(text)
    if not found:
        return math.nan
    days, hours, minutes, seconds = (float(part or 0) for part in found.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def seconds(texts: Sequence[str], zone: tzinfo | None, order: str | None) -> list[float]:
    """Seconds since 1970 for each of a column's texts; NaN for what is no date. `order` is `dmy`, `mdy` or unknown."""
    if order:
        return [_seconds(text, zone, day_first=order == "dmy") for text in texts]
    unsure = [
        text for text in texts if not text[:4].isdigit() and (found := _match(text)) and "first" in found.re.groupindex
    ]
    return seconds(texts, zone, _order_of(unsure) if unsure else "dmy")


def _order_of(texts: list[str]) -> str:
    if re.match(r"\d+\.", texts[0]):
        return "dmy"  # nobody puts the month first and writes dots
    readings = {order: seconds(texts, timezone.utc, order) for order in ("dmy", "mdy")}
    failures = {order: sum(map(math.isnan, times)) for order, times in readings.items()}
    if failures["dmy"] != failures["mdy"]:
        return min(failures, key=failures.__getitem__)
    if readings["dmy"] == readings["mdy"] or failures["dmy"] == len(texts):
        return "dmy"
    # Read the wrong way round, a training that passes midnight leaps by a month.
    spans = {order: max(times) - min(times) for order, times in readings.items()}
    shorter, longer = sorted(spans, key=spans.__getitem__)
    if spans[longer] > 10 * spans[shorter]:
        return shorter
    raise AmbiguousDateError(texts[0])


def _seconds(text: str, zone: tzinfo | None, *, day_first: bool) -> float:
    try:
        moment = _moment(text, day_first=day_first)
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
    except (ValueError, OverflowError, OSError):
        return math.nan


def _moment(text: str, *, day_first: bool) -> datetime:
    if text[4:5] == "-" and text[13:14] == ":":
        try:
            return datetime.fromisoformat(text)  # many times faster than the general way
        except ValueError:
            pass
    found = _match(text)
    if not found:
        raise ValueError(text)
    part = {name: value.lower() for name, value in found.groupdict().items() if value}
    if "first" in part:
        part["day"], part["month"] = (part["first"], part["next"]) if day_first else (part["next"], part["first"])
    month = _MONTHS.index(part["month"]) + 1 if part["month"] in _MONTHS else int(part["month"])
    year = int(part["year"]) + 2000 * (len(part["year"]) == 2)
    hour, minute, second = (int(part.get(name, 0)) for name in ("hour", "minute", "second"))
    if "half" in part:
        hour = hour % 12 + 12 * (part["half"] == "pm")
    moment = datetime(year, month, int(part["day"]), hour, minute, second, tzinfo=_offset(part.get("zone")))
    return moment + timedelta(seconds=float(part.get("fraction", "0").replace(",", ".")))


def _offset(zone: str | None) -> tzinfo | None:
    if zone is None:
        return None
    digits = "".join(filter(str.isdigit, zone))
    distance = timedelta(hours=int(digits[:2] or 0), minutes=int(digits[2:] or 0))
    return timezone(-distance if "-" in zone else distance)
