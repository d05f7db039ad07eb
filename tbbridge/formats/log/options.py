"""How the user steers the reading of a text log."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from tbbridge.errors import UsageError
from tbbridge.formats.conventions.options import DATE, ENCODING, EVERY_REDRAW, IGNORE, PATTERN, STEP, TIMEZONE
from tbbridge.options import Option

if TYPE_CHECKING:
    import datetime


class LogOptions(NamedTuple):
    """The options, checked."""

    patterns: tuple[re.Pattern[str], ...]
    ignore: tuple[re.Pattern[str], ...]
    step: str | None
    every_redraw: bool
    date: datetime.date | None
    zone: datetime.tzinfo | None
    encoding: str | None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> LogOptions:
        from tbbridge.formats.conventions.timezones import parse_timezone
        from tbbridge.formats.log.stamps import parse_date

        return cls(
            _expressions(PATTERN, options),
            _expressions(IGNORE, options),
            options.get(STEP.name),
            bool(options.get(EVERY_REDRAW.name)),
            parse_date(options.get(DATE.name)),
            parse_timezone(options.get(TIMEZONE.name)),
            options.get(ENCODING.name),
        )


def _expressions(option: Option, options: Mapping[str, Any]) -> tuple[re.Pattern[str], ...]:
    given = options.get(option.name, ())
    compiled = []
    for text in (given,) if isinstance(given, str) else given:
        try:
            # Most languages spell a named group without Python's P.
            compiled.append(re.compile(re.sub(r"(?<!\\)\(\?<(?=[^\W\d])", "(?P<", text)))
        except (re.error, OverflowError, RecursionError) as error:
            raise UsageError(f"{option.spelling} {text!r} is not a regular expression: {error}") from None
    return tuple(compiled)
