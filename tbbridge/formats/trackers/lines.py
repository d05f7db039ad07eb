"""A tracker's file of JSON lines, whose end may be cut."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from typing import Any

from tbbridge.errors import MALFORMED
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import counted


def read_json_lines(lines: Iterable[bytes], take: Callable[[Any], None], label: str, reporter: Reporter) -> None:
    """Call `take` with the value of each line, and report the lines that are cut or malformed."""
    damaged = []
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                take(json.loads(line))
        except MALFORMED:
            if line.endswith(b"\n"):
                damaged.append(number)
            else:
                reporter.notify(NoticeKind.CUT_TAIL, "the last line is unfinished, and was left out", path=label)
    if damaged:
        message = f"cannot read {counted(len(damaged), 'line')}, from line {damaged[0]:,} on"
        reporter.notify(NoticeKind.DAMAGED, message, path=label)
