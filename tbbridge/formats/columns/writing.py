"""Writing a file for each curve."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tbbridge.errors import UsageError
from tbbridge.formats.columns.header import FIELDS, Header
from tbbridge.formats.inputs import Context
from tbbridge.formats.tables.write import printing
from tbbridge.model import Run, Series
from tbbridge.notices import NoticeKind
from tbbridge.storage import filenames


def chosen_fields(options: Mapping[str, Any]) -> tuple[str, ...]:
    given = options.get("columns", "step,wall_time,value")
    fields = tuple(given.replace(",", " ").split() if isinstance(given, str) else given)
    if "value" not in fields or not set(fields) <= set(FIELDS) or len(set(fields)) < len(fields):
        raise UsageError(f"--columns takes value and any of step, wall_time and elapsed, once each, not {given!r}")
    return fields


def encode(run: Run, context: Context) -> Iterator[tuple[str, Iterator[bytes]]]:
    fields = chosen_fields(context.options)
    origin = _origin(run) if "elapsed" in fields else None
    if origin is not None and math.isnan(origin):
        context.reporter.notify(NoticeKind.CAUTION, "has no wall times, so every elapsed time is nan", run=run.name)
    folder = filenames.Namespace()
    # In sorted order, which of two look-alikes keeps its plain spelling does not depend on the source.
    for tag in sorted(run.series, reverse=True):
        series = run.series[tag]
        header = Header(run.name, tag, series.values.dtype.name, fields, origin)
        chunks = _chunks(series, header, with_header=not context.options.get("no_header"))
        yield folder.claim(filenames.tag_stem(tag), ".txt"), chunks


def _origin(run: Run) -> float:
    if run.start_time is not None:
        return float(run.start_time)
    return float(
        np.fmin.reduce([np.fmin.reduce(s.wall_times, initial=np.nan) for s in run.series.values()], initial=np.nan)
    )


def _chunks(series: Series, header: Header, *, with_header: bool) -> Iterator[bytes]:
    if with_header:
        yield header.encode()
    columns = {"step": series.steps, "wall_time": series.wall_times, "value": series.values}
    if header.start_time is not None:
        with np.errstate(invalid="ignore"):
            columns["elapsed"] = series.wall_times - header.start_time
    for batch in printing.in_batches([columns[field] for field in header.fields]):
        yield printing.lines(batch, " ")
