"""Writing strict JSON lines. JSON has no NaN or infinity, so those are strings, as in protobuf's JSON form."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow.compute as pc

from tbbridge.formats.base import Context
from tbbridge.formats.sinks import FileSink
from tbbridge.formats.tables import arrow, printing, wide
from tbbridge.formats.tables.arrow import Array
from tbbridge.formats.tables.names import wide_name
from tbbridge.model import Run
from tbbridge.storage import Output

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Some readers end a line at these too.
_LINE_ENDS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def _string(name: str) -> str:
    return json.dumps(name, ensure_ascii=False).translate(_LINE_ENDS)


def _numbers(values: NDArray[Any], nan: str = '"NaN"') -> Array:
    texts = printing.digits(values)
    for where, spelling in (
        (np.isnan(values), nan),
        (values == np.inf, '"Infinity"'),
        (values == -np.inf, '"-Infinity"'),
    ):
        if where.any():
            texts = pc.if_else(arrow.from_numpy(where), arrow.scalar(spelling), texts)
    return texts


def _lines(start: Array, steps: NDArray[np.int64], times: NDArray[np.float64], *rest: Array) -> memoryview:
    axes = (arrow.scalar(',"step":'), printing.digits(steps), arrow.scalar(',"wall_time":'), _numbers(times, "null"))
    return arrow.joined_bytes(pc.binary_join_element_wise(start, *axes, *rest, arrow.scalar("}\n"), arrow.scalar("")))


class LongSink(FileSink):
    def add(self, run: Run) -> None:
        start = f'{{"run":{_string(run.name)},"tag":'
        batches = printing.long_batches(run, lambda tag: start + _string(tag))
        self.stream.writelines(printing.printed(_long_lines, batches))


def _long_lines(batch: printing.Batch) -> memoryview:
    labels, points = batch
    return _lines(labels, points.steps, points.wall_times, arrow.scalar(',"value":'), _numbers(points.values))


class WideSink(FileSink):
    """An object per step, with a key for each tag that has a point there."""

    def __init__(self, output: Output, context: Context) -> None:
        super().__init__(output, context)
        self._printer = wide.WidePrinter(_numbers)

    def add(self, run: Run) -> None:
        start = arrow.scalar(f'{{"run":{_string(run.name)}')
        keys = arrow.from_texts([f",{_string(wide_name(tag))}:" for tag in run.series])
        for batch in self._printer.batches(run, {tag: number for number, tag in enumerate(run.series)}):
            cells = wide.rows_of(batch, keys.take(arrow.from_numpy(batch.columns)))
            self.stream.write(_lines(start, batch.steps, batch.wall_times, cells))

    def finish(self) -> None:
        self._printer.report(self.context.reporter)
