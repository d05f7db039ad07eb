"""Writing strict JSON lines. JSON has no NaN or infinity, so those are strings, as in protobuf's JSON form."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tbbridge.formats.sinks import FileSink
from tbbridge.formats.tables.names import wide_name
from tbbridge.formats.tables.write import printing
from tbbridge.formats.tables.write.wide import WideSink
from tbbridge.model import Run
from tbbridge.wording import utf8_safe

# Some readers end a line at these too.
_LINE_ENDS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def json_string(name: str) -> bytes:
    return utf8_safe(json.dumps(name, ensure_ascii=False)).translate(_LINE_ENDS).encode()


def json_numbers(*columns: NDArray[Any], time_column: int | None = 1) -> list[bytes]:
    """The numbers as JSON, row after row. An unknown time in `time_column` is null."""
    text = printing.lines(columns, "\n", " ", time_column).replace(b"\n\n", b"\nnull\n").replace(b" \n", b"null\n")
    if b"a" in text or b"i" in text:
        text = text.replace(b"nan", b'"NaN"').replace(b"inf", b'"Infinity"').replace(b'-"', b'"-')
    return text.split()


def _lines(start: bytes, columns: Sequence[NDArray[Any]], end: bytes) -> bytes:
    """For each row `start`, the step, the wall time and `end`, which has a `%s` for any further column."""
    line = start.replace(b"%", b"%%") + b',"step":%s,"wall_time":%s' + end
    return (line * len(columns[0])) % tuple(json_numbers(*columns))


class LongJsonSink(FileSink):
    def add(self, run: Run) -> None:
        name = json_string(run.name)
        for tag, series in run.series.items():
            start = b'{"run":%s,"tag":%s' % (name, json_string(tag))
            for batch in printing.in_batches((series.steps, series.wall_times, series.values), len(start)):
                self.stream.write(_lines(start, batch, b',"value":%s}\n'))


class WideJsonSink(WideSink):
    """An object per step, with a key for each tag that has a point there."""

    def add(self, run: Run) -> None:
        start = b'{"run":' + json_string(run.name)
        keys = np.array([b",%s:" % json_string(wide_name(tag)) for tag in run.series], object)
        for batch in self.batches(run, {tag: number for number, tag in enumerate(run.series)}, json_numbers):
            heads = _lines(start, (batch.steps, batch.wall_times), b"\n").splitlines()
            self.stream.write(batch.lines(heads, keys[batch.columns], [b"}\n"]))
