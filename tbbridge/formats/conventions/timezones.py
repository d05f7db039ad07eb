"""The value of the `timezone` option."""

from __future__ import annotations

import datetime
import re

from tbbridge.errors import UsageError


def parse_timezone(name: str | None) -> datetime.tzinfo | None:
    """The zone to give a date that names none. None is this machine's zone, as for `datetime` itself."""
    if name is None or name.upper() in ("UTC", "Z"):
        return datetime.timezone.utc
    if name.lower() == "local":
        return None
    offset = re.fullmatch(r"(?:UTC|GMT)?([+-])([01]?\d|2[0-3])(?::?([0-5]\d))?", name)
    if offset:
        distance = datetime.timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return datetime.timezone(-distance if offset[1] == "-" else distance)
    import zoneinfo

    try:
        return zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise UsageError(f"unknown time zone {name!r}; write it as Asia/Shanghai, +08:00, UTC or local") from None
