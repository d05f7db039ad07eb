"""The names that mean something to TensorBoard: of files, and of a few tags."""

from __future__ import annotations

import re

SESSION_START_TAG = "_hparams_/session_start_info"
#: TensorBoard looks these up by name.
RESERVED_TAGS = frozenset(
    {SESSION_START_TAG, "_hparams_/session_end_info", "_hparams_/experiment", "custom_scalars__config__"}
)

_TIME_AND_REST = re.compile(r"tfevents\.(\d{1,12})(?:\.(.*))?\Z", re.DOTALL)
# A host is an address or a name. After it may come a process id, one or two counters, and a suffix.
_ADDRESS = re.compile(r"\d{1,3}(\.\d{1,3}){3}(?=\.\d+\.\d|\.v2|\Z)")
_AFTER_HOST = re.compile(r"(\.\d+\.\d+.*|(\.\d+)?(\.v2|\.profile-empty|\.bak)*)\Z", re.DOTALL)


def file_name(start_time: int) -> str:
    return f"events.out.tfevents.{start_time:010d}.tbbridge"


def origin(name: str) -> tuple[str | None, float | None]:
    """The host and the start time in a name such as `events.out.tfevents.1700000000.gpu7.4242.0`, or None for each."""
    found = _TIME_AND_REST.search(name)
    if not found:
        return None, None
    rest = found[2] or ""
    address = _ADDRESS.match(rest)
    host = address[0] if address else _AFTER_HOST.sub("", rest, count=1)
    return host or None, float(found[1]) or None
