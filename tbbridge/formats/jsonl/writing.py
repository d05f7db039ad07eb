"""Writing strict JSON lines. JSON has no NaN or infinity, so those are strings, as in protobuf's JSON form."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from tbbridge.formats.inputs import Context
from tbbridge.formats.sinks import FileSink
from tbbridge.formats.tables import arrow
from tbbridge.formats.tables.arrow import Array
from tbbridge.formats.tables.names import wide_name
from tbbridge.formats.tables.write import printing
from tbbridge.formats.tables.write.rows import BATCH_BYTES, NUMBERS_SIZE
from tbbridge.formats.tables.write.wide import WideSink
from tbbridge.model import Run, Series
from tbbridge.parallel import on_threads
from tbbridge.storage import Output

_THREADS = 3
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


class LongJsonSink(FileSink):
    def add(self, run: Run) -> None:
        batches = _batches(run)
        first = list(itertools.islice(batches, _THREADS))
        if len(first) < _THREADS:
            self.stream.writelines(map(_long_lines, first))
        else:  # Arrow releases the GIL, so threads print a few batches ahead
            self.stream.writelines(on_threads(_long_lines, itertools.chain(first, batches), _THREADS))


class _Batch(NamedTuple):
    """Rows of the long table: the start of each line, up to its tag, and its point."""

    labels: Array
    points: Series


def _batches(run: Run) -> Iterator[_Batch]:
    """The points of a run, curve by curve. Short curves share a batch, so that many tags cost no more than few."""
    name = _string(run.name)
    labels: list[str] = []
    pieces: list[Series] = []
    size = 0
    for tag, series in run.series.items():
        text = f'{{"run":{name},"tag":{_string(tag)}'
        row_size = len(text) + NUMBERS_SIZE
        rows = max(1, BATCH_BYTES // row_size)
        for start in range(0, len(series), rows):
            piece = series if len(series) <= rows else series.take(slice(start, start + rows))
            size += row_size * len(piece)
            if pieces and (size > BATCH_BYTES or piece.values.dtype != pieces[0].values.dtype):
                yield _batch(labels, pieces)
                labels, pieces, size = [], [], row_size * len(piece)
            labels.append(text)
            pieces.append(piece)
    if pieces:
        yield _batch(labels, pieces)


def _batch(labels: list[str], pieces: list[Series]) -> _Batch:
    owners = np.repeat(np.arange(len(pieces)), [len(piece) for piece in pieces])
    return _Batch(arrow.from_texts(labels).take(arrow.from_numpy(owners)), Series.concatenate(pieces))


def _long_lines(batch: _Batch) -> memoryview:
    labels, points = batch
    return _lines(labels, points.steps, points.wall_times, arrow.scalar(',"value":'), _numbers(points.values))


class WideJsonSink(WideSink):
    """An object per step, with a key for each tag that has a point there."""

    def __init__(self, output: Output, context: Context) -> None:
        super().__init__(output, context, _numbers)

    def add(self, run: Run) -> None:
        start = arrow.scalar(f'{{"run":{_string(run.name)}')
        keys = arrow.from_texts([f",{_string(wide_name(tag))}:" for tag in run.series])
        for batch in self.batches(run, {tag: number for number, tag in enumerate(run.series)}):
            cells = batch.rows(keys.take(arrow.from_numpy(batch.columns)))
            self.stream.write(_lines(start, batch.steps, batch.wall_times, cells))
