"""A tracker's file of JSON lines, whose end may be cut."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from typing import Any

from tbbridge.errors import MALFORMED
from tbbridge.formats.tables.table import report_bad_lines
from tbbridge.notices import Reporter


def read_json_lines(lines: Iterable[bytes], take: Callable[[Any], None], label: str, reporter: Reporter) -> None:
    """Call `take` with the value of each line, and report the lines that are cut or malformed."""
    bad, unended = [], 0
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                take(json.loads(line))
        except MALFORMED:
            bad.append(number)
            unended = 0 if line.endswith(b"\n") else number
    report_bad_lines(bad, unended, "not a record", label, reporter)
