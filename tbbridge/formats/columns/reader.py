"""Reading our own files exactly, and anyone else's as a table."""

from __future__ import annotations

import io
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tbbridge.errors import SourceError
from tbbridge.formats.columns import header as headers
from tbbridge.formats.conventions.encoding import read_utf8
from tbbridge.formats.conventions.endings import MOST_COMPARED, cut_note, is_cut
from tbbridge.formats.inputs import Context
from tbbridge.formats.tables.table import report_bad_lines
from tbbridge.model import Run, Series
from tbbridge.notices import NoticeKind
from tbbridge.storage import File, filenames

_DATA_LINE = re.compile(rb"^[ \t]*[^#\s]", re.MULTILINE)


def read_files(files: Sequence[File], context: Context) -> Iterator[Run]:
    curves: dict[str, Series] = {}
    for file in files:
        if not headers.is_ours(file.head(headers.MARK_SIZE)):
            from tbbridge.formats.tables.parse.text import read_text_table

            yield from read_text_table(file, context)
            continue
        data = read_utf8(file, context)
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        try:
            header = headers.parse([line.decode() for line in itertools.takewhile(_is_above_data, io.BytesIO(data))])
        except ValueError as error:
            raise SourceError(f"{file.label}: {error}") from None
        tag = header.tag
        if tag in curves:
            tag = f"{header.tag} ({filenames.tag_name(file.name)})"
            message = f"another file here holds {header.tag!r} too, so this one is read as {tag!r}"
            context.reporter.notify(NoticeKind.RENAMED, message, path=file.label)
        curves[tag] = _series(_records(_without_cut_row(data, file, context), header, file, context), header)
    # The folder names the run, not the header, so that a run is renamed by moving it.
    if curves:
        yield Run("", dict(sorted(curves.items())))


def _is_above_data(line: bytes) -> bool:
    return not _DATA_LINE.match(line)


def _without_cut_row(data: bytes, file: File, context: Context) -> bytes:
    if not data[-1:].strip():
        return data
    last, *earlier = (line.decode().split() for line in data.rsplit(b"\n", MOST_COMPARED + 1)[:0:-1])
    if last[0] == "#" or not is_cut(last[-1], [row[-1] for row in earlier if len(row) == len(last) and row[0] != "#"]):
        return data
    context.reporter.notify(NoticeKind.CUT_TAIL, cut_note(last[-1], "the row"), path=file.label)
    return data[: data.rindex(b"\n") + 1]


def _records(data: bytes, header: headers.Header, file: File, context: Context) -> NDArray[Any]:
    layout = np.dtype([(field, np.int64 if field == "step" else np.float64) for field in header.fields])
    if not _DATA_LINE.search(data):
        return np.empty(0, layout)
    try:
        return np.loadtxt(io.BytesIO(data), layout, ndmin=1, encoding="utf-8")
    except ValueError:
        pass
    records, bad = [], []
    for number, line in enumerate(io.BytesIO(data), 1):
        if cells := line.partition(b"#")[0].split():
            try:
                pairs = zip(header.fields, cells, strict=True)
                records.append(tuple(np.int64(int(cell)) if field == "step" else float(cell) for field, cell in pairs))
            except (ValueError, OverflowError):
                bad.append(number)
    why = f"not the numbers {' '.join(header.fields)}"
    report_bad_lines(bad, data.count(b"\n") + 1, why, file.label, context.reporter)
    return np.array(records, layout)


def _series(records: NDArray[Any], header: headers.Header) -> Series:
    steps = records["step"].copy() if "step" in header.fields else np.arange(len(records))
    times = None
    if "wall_time" in header.fields:
        times = records["wall_time"].copy()
    elif "elapsed" in header.fields:
        times = records["elapsed"] + (header.start_time or 0.0)
    with np.errstate(over="ignore"):
        return Series(steps, times, records["value"].astype(header.type))
