"""How times are written: dates, the order of day and month, time zones, Unix times and durations."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Collection, Iterable, Sequence
from datetime import date, datetime, timedelta, timezone, tzinfo
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tbbridge.errors import UsageError
from tbbridge.lazy import lazy_regex

DAY = 86400
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
#: Patterns for the first three letters of a name.
MONTH, WEEKDAY = f"(?i:{'|'.join(MONTHS)})", "(?i:mon|tue|wed|thu|fri|sat|sun)"
#: The pattern of seconds or milliseconds since 1970, from 2001 to 2033.
UNIX_TIME = r"1\d{9}(?:\d{3})?(?:\.\d+)?"
#: The range of seconds since 1970 in which a number may be a date: 1998 to 2103.
EARLIEST, LATEST = 9e8, 4.2e9

#: The numbers of a day such as 04/05/24, as printed.
NumericDay = tuple[int, int, int]

# dateutil takes nearly any text for a date (`3`, `1.5`, `may`), and completes it from today's. So it gets only
# what this matches: a year, a month and a day, and perhaps a time.
_DATE = rf"""(?xi)
    (?: {WEEKDAY}[a-z]*,?\ (?=.{{0,3}}{MONTH}) )?
    (?P<day>
        \d{{4}} [-/.年] \d\d? [-/.月] \d\d?日?
      | (?P<first>\d\d?) (?P<mark>[-/.]) (?P<middle>\d\d?) (?P=mark) (?P<last>\d{{4}}|\d\d)
      | (?:[012]?\d|3[01]) [ -] {MONTH}[a-z]*\.? [ -] (?:\d{{4}}|\d\d)
      | {MONTH}[a-z]*\.? \ +\d\d? (?: ,?\ \d{{4}} | (?P<year_follows>)(?=\ \d\d?[:-]) )
      | (?P<compact>20\d{{6}}) (?=[t_-]\d{{6}}z?$)
    )
    (?:
        (?:[t_-]|,?\ +) (?P<hour>\d\d?) (?(compact)|[:-]) (?P<minute>\d\d)
        (?: (?(compact)|[:-]) (?P<second>\d\d) (?:[.,](?P<fraction>\d+))? )?
        \ ?(?P<half>[ap]m)? \ ?(?: (?P<utc>z|utc|gmt) | (?:utc|gmt)?(?P<offset>[+-]\d\d(?::?\d\d)?) )?
    )?
    (?(year_follows) \ ?(?P<year>\d{{4}}) )
"""
_DURATION = lazy_regex(r"(?:(\d{1,6}) days?,? )?(\d{1,6}):(\d\d):(\d\d(?:\.\d+)?)")
_EPOCH = datetime(1970, 1, 1)

# ---- The values of options ----


def parse_timezone(name: str | None) -> tzinfo | None:
    """The zone to give a date that names none. None is this machine's zone, as for `datetime` itself."""
    if name is None or name.upper() in ("UTC", "Z"):
        return timezone.utc
    if name.lower() == "local":
        return None
    offset = re.fullmatch(r"(?:UTC|GMT)?([+-])([01]?\d|2[0-3])(?::?([0-5]\d))?", name)
    if offset:
        distance = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-distance if offset[1] == "-" else distance)
    import zoneinfo

    try:
        return zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise UsageError(f"unknown time zone {name!r}; write it as Asia/Shanghai, +08:00, UTC or local") from None


def parse_first_day(text: str | None) -> date | None:
    """The day that --date names. A year stands for its first day."""
    if text is None:
        return None
    try:
        return date.fromisoformat(f"{text}-01-01" if len(str(text)) == 4 else str(text))
    except ValueError:
        raise UsageError(f"{text!r} is not a date; write it as 2024-03-31, or the year alone") from None


# ---- Day or month first ----


def day_in_order(printed: NumericDay, order: str) -> date | None:
    """The day that these numbers mean in an order such as `dmy`, or None if there is no such day."""
    year, month, day = (printed[order.index(letter)] for letter in "ymd")
    try:
        return date(year + 2000 if year < 100 else year, month, day)
    except (ValueError, OverflowError):
        return None


def likely_orders(printed: Collection[NumericDay], orders: Sequence[str], first_day: date | None = None) -> list[str]:
    """Those of `orders` in which the days of one file may be meant, the likeliest first. Several mean doubt."""
    readings: dict[tuple[date, ...], str] = {}
    for order in orders:
        readings.setdefault(tuple(filter(None, (day_in_order(each, order) for each in printed))), order)
    most = max(map(len, readings))
    valid = {order: days for days, order in readings.items() if len(days) == most}
    if len(valid) == 1:
        return list(valid)
    if first_day:
        return [min(valid, key=lambda order: abs(min(valid[order]) - first_day))]
    # Read the wrong way round, a training that passes midnight leaps by a month.
    spans = {order: max(days) - min(days) for order, days in valid.items()}
    return [order for order in sorted(spans, key=spans.__getitem__) if spans[order] <= 10 * min(spans.values())]


class DateOrderError(ValueError):
    """Day and month could be either way round. The argument is such a date."""


def order_of(texts: Iterable[str]) -> str:
    """`dmy` or `mdy`, for the dates of a column. Raises `DateOrderError`."""
    days: dict[tuple[str, ...], re.Match[str]] = {}
    for text in texts:
        if not text[:4].isdigit() and (found := _match(text)) and found["mark"]:
            days.setdefault(found.group("first", "middle", "last"), found)
    first = next(iter(days.values()), None)
    if not first or first["mark"] == ".":
        return "dmy"  # nobody puts the month first and writes dots
    order, *others = likely_orders([(int(a), int(b), int(c)) for a, b, c in days], ("dmy", "mdy"))
    if others:
        raise DateOrderError(first[0])
    return order


# ---- Times as text ----


def _match(text: str) -> re.Match[str] | None:
    return re.fullmatch(_DATE, text)  # compiled on first use


def is_date(text: str) -> bool:
    """Whether `text` has the form of a whole date."""
    return _match(text) is not None


def to_seconds(texts: Iterable[str], zone: tzinfo | None, order: str) -> NDArray[np.float64]:
    """Seconds since 1970 for each text of a column; NaN for what is no date. `order` is `dmy` or `mdy`."""
    day_first = order == "dmy"

    def seconds(text: str) -> float:
        try:
            moment = _moment(text, day_first)
            return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
        except (ValueError, OverflowError, OSError):
            return math.nan

    return np.fromiter(map(seconds, texts), np.float64)


def _moment(text: str, day_first: bool) -> datetime:
    if text[4:5] == "-" and text[13:14] == ":":
        try:
            return datetime.fromisoformat(text)  # many times faster than dateutil
        except ValueError:
            pass
    found = _match(text)
    if not found:
        raise ValueError(text)
    offset = "+00:00" if found["utc"] else found["offset"]
    midnight = _midnight(found["day"], found["year"], offset, day_first and bool(found["mark"]))
    if found["mark"] and midnight.day != int(found["first" if day_first else "middle"]):
        raise ValueError(text)  # dateutil swaps day and month where the order asked for gives no date
    hour, minute, second = (int(part or 0) for part in found.group("hour", "minute", "second"))
    if found["half"] and hour <= 12:  # `%H:%M %p` prints 13:00 PM
        hour = hour % 12 + 12 * (found["half"].lower() == "pm")
    moment = midnight.replace(hour=hour, minute=minute, second=second)
    return moment + timedelta(seconds=float(f"0.{found['fraction']}")) if found["fraction"] else moment


@functools.lru_cache(maxsize=64)
def _midnight(day: str, year: str | None, offset: str | None, day_first: bool) -> datetime:
    """The start of a day. dateutil takes five times as long as all else for a row, so it reads each day once."""
    from dateutil import parser

    # Three letters name a month in several languages: `Januar`, `septembre`.
    day = re.sub(r"(?i)(?<=[a-z]{3})[a-z]*\.?|日", "", day)
    return parser.parse(f"{re.sub('[.年月]', '/', day)} {year or ''} 0:00 {offset or ''}", dayfirst=day_first)


def duration(text: str) -> float:
    """The seconds in `1:02:03.5` or `2 days, 1:02:03`; NaN for any other text."""
    found = _DURATION.fullmatch(text)
    if not found:
        return math.nan
    days, hours, minutes, seconds = (float(part or 0) for part in found.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


# ---- Times as numbers ----


def ticks_per_second(values: NDArray[Any]) -> int | None:
    """The unit, from seconds (1) to nanoseconds (10**9), in which all these numbers are Unix times, if there is one."""
    is_known = np.isfinite(values) & (values != 0)
    if not is_known.any():
        return None
    first = values[is_known.argmax()]
    low, high = float(values.min(where=is_known, initial=first)), float(values.max(where=is_known, initial=first))
    return next((unit for unit in (1, 10**3, 10**6, 10**9) if EARLIEST * unit <= low and high <= LATEST * unit), None)


def in_utc(local: NDArray[np.float64], zone: tzinfo | None) -> NDArray[np.float64]:
    """Unix times for seconds since 1970 that were read off the clocks of `zone`."""
    if isinstance(zone, timezone):
        return local - zone.utcoffset(None).total_seconds()
    # A zone changes its offset only at a full quarter of an hour.
    quarters, which = np.unique(np.nan_to_num(local, nan=DAY).clip(DAY, 1e10) // 900, return_inverse=True)
    starts = [(_EPOCH + timedelta(seconds=900 * each)).replace(tzinfo=zone).timestamp() for each in quarters.tolist()]
    shifts: NDArray[np.float64] = (np.array(starts) - 900 * quarters)[which]
    return local + shifts
