"""What the archive formats share: a version, settings as JSON, and limits on what a file may claim."""

from __future__ import annotations

import json
from typing import Any

from tbbridge import storage
from tbbridge.errors import NoCurvesError, SourceError
from tbbridge.formats.conventions.words import is_named_for_curves
from tbbridge.formats.inputs import Context, Input
from tbbridge.model import HParam
from tbbridge.notices import NoticeKind

#: Where a file that tbbridge wrote keeps the version of its layout.
VERSION_KEY = "tbbridge_format_version"

#: The bytes that a row takes for its step and time, even if the file stores neither.
AXES_SIZE = 16

_LARGEST_UNASKED_DOWNLOAD = 50 * 10**6
_NOT_PLAIN = "not a JSON object of plain values"


def check_version(stored: object, supported: int, label: str) -> None:
    if str(stored) not in map(str, range(1, supported + 1)):
        raise SourceError(
            f"{label}: is in version {str(stored)[:20]} of tbbridge's layout, and this release reads up to "
            f"version {supported}; upgrade tbbridge"
        )


def check_worth_fetching(source: Input) -> None:
    """Refuse a large remote file that only a search turned up: it is most likely a checkpoint."""
    (file,) = source.files
    if not source.named and storage.is_remote(file.location) and file.size > _LARGEST_UNASKED_DOWNLOAD:
        raise NoCurvesError(f"{file.label}: is too large to fetch on a guess; to read it, give its own URL")


def report_unreadable(kind: str, cause: str, source: Input, context: Context, *, is_ours: bool) -> None:
    """Raise, unless a search turned the file up: a half-fetched model must not fail the command, even a strict one."""
    (file,) = source.files
    message = f"cannot be read as {kind} ({cause}); it may be cut short or still being written"
    if source.named or is_ours:
        raise SourceError(f"{file.label}: {message}")
    is_loss = is_named_for_curves(file.name)
    context.reporter.notify(NoticeKind.UNREADABLE if is_loss else NoticeKind.PASSED_OVER, message, path=file.label)


def to_json(value: object) -> str:
    """Compact JSON, which keeps `1`, `1.0`, `true` and `"1"` apart. NumPy's numbers are stored as Python's."""
    return json.dumps(value, separators=(",", ":"), default=lambda number: number.item())


def from_json(text: str | bytes) -> Any:
    """`json.loads` of stored settings, with ValueError for every fault."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError, TypeError) as error:
        raise ValueError(_NOT_PLAIN) from error


def checked_hparams(stored: object) -> dict[str, HParam]:
    """`stored`, if it maps names to plain values. Raises ValueError."""
    if not isinstance(stored, dict) or not all(isinstance(value, str | int | float) for value in stored.values()):
        raise ValueError(_NOT_PLAIN)
    return stored
