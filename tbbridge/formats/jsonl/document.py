"""Our one JSON document. Each run has a line to itself, so that it is written and read a run at a time."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tbbridge.errors import MALFORMED, SourceError
from tbbridge.formats.conventions.encoding import read_utf8
from tbbridge.formats.inputs import Context
from tbbridge.formats.jsonl.writing import json_numbers, json_string
from tbbridge.formats.sinks import FileSink
from tbbridge.formats.tables import archives
from tbbridge.formats.tables.write import printing
from tbbridge.model import HParam, Run, Series
from tbbridge.notices import NoticeKind
from tbbridge.storage import File, Output
from tbbridge.wording import counted

VERSION = 1

_START = b'{"%s":%d,"runs":[' % (archives.VERSION_KEY.encode(), VERSION)
_END = b"]}"


class DocumentSink(FileSink):
    def __init__(self, output: Output, context: Context) -> None:
        super().__init__(output, context)
        self._before_run = _START + b"\n"
        self._before_end = _START

    def add(self, run: Run) -> None:
        write = self.stream.write
        hparams = archives.to_json({name: _strict(value) for name, value in run.hparams.items()}).encode()
        write(b'%s{"name":%s,"hparams":%s,"curves":{' % (self._before_run, json_string(run.name), hparams))
        for number, (tag, series) in enumerate(run.series.items()):
            write(b'%s%s:{"dtype":"%s"' % (b"," * bool(number), json_string(tag), series.values.dtype.name.encode()))
            self._write_list(b"steps", series.steps)
            self._write_list(b"wall_times", series.wall_times, time_column=0)
            self._write_list(b"values", series.values)
            write(b"}")
        write(b"}}")
        self._before_run, self._before_end = b",\n", b""

    def _write_list(self, key: bytes, numbers: NDArray[Any], time_column: int | None = None) -> None:
        self.stream.write(b',"%s":[' % key)
        for number, batch in enumerate(printing.in_batches([numbers])):
            self.stream.write(b"," * bool(number) + b",".join(json_numbers(*batch, time_column=time_column)))
        self.stream.write(b"]")

    def finish(self) -> None:
        self.stream.write(self._before_end + b"\n" + _END + b"\n")


def _strict(value: HParam) -> object:
    """A setting that is NaN or infinite goes in an object, as the bare string would be a text."""
    is_odd = isinstance(value, float | np.floating) and not math.isfinite(value)
    return {"float": json.dumps(float(value))} if is_odd else value


def read_document(file: File, context: Context) -> Iterator[Run]:
    for number, stored in enumerate(_stored_runs(file, context), 1):
        try:
            yield _run(stored)
        except MALFORMED:
            message = f"run {number} is not in tbbridge's layout, and is skipped"
            context.reporter.notify(NoticeKind.DAMAGED, message, path=file.label)


def _stored_runs(file: File, context: Context) -> Iterator[Any]:
    """Line by line as far as the lines are as written. A document that a tool has formatted anew is parsed whole."""
    done = 0
    with file.open(context.reporter) as stream:
        is_as_written = stream.readline(len(_START) + 2).rstrip() == _START
        for line in map(bytes.strip, stream) if is_as_written else ():
            if line == _END and not stream.read(1 << 10).strip():
                return
            try:
                stored = archives.from_json(line.removesuffix(b","))
            except ValueError:
                break
            done += 1
            yield stored
    try:
        document = archives.from_json(read_utf8(file, context))
        archives.check_version(document[archives.VERSION_KEY], VERSION, file.label)
        yield from document["runs"][done:]
    except MALFORMED as error:
        if not done:
            raise SourceError(f"{file.label}: this JSON of tbbridge's is cut or broken in its first run") from error
        message = f"line {done + 2}: the JSON is cut or broken here, after {counted(done, 'whole run')}"
        context.reporter.notify(NoticeKind.DAMAGED, message, path=file.label)


def _run(stored: Any) -> Run:
    if not isinstance(stored["name"], str):
        raise TypeError
    hparams = {
        name: float(value["float"]) if isinstance(value, dict) else value
        for name, value in stored.get("hparams", {}).items()
    }
    curves = {tag: _series(curve) for tag, curve in stored["curves"].items()}
    return Run(stored["name"], curves, archives.checked_hparams(hparams))


def _series(curve: Any) -> Series:
    """NumPy reads the strings for NaN and the infinities, and null as NaN."""
    with np.errstate(over="ignore"):
        values = np.array(curve["values"], np.float32 if curve.get("dtype") == "float32" else np.float64)
    return Series(curve["steps"], np.array(curve["wall_times"], np.float64), values)
