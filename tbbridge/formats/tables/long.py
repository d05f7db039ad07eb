"""Runs as the long Arrow table: a row for each point."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tbbridge.formats.tables.arrow import from_numpy, from_texts
from tbbridge.formats.tables.names import LONG_HEADER
from tbbridge.model import Run, Series
from tbbridge.wording import utf8_safe

_NAME = pa.dictionary(pa.int32(), pa.string())
LONG_SCHEMA = pa.schema(zip(LONG_HEADER, (_NAME, _NAME, pa.int64(), pa.float64(), pa.float64()), strict=True))


class Curve(NamedTuple):
    run: str
    tag: str
    series: Series


def long_table(runs: Iterable[Run]) -> Any:
    """Columns `run`, `tag`, `step`, `wall_time` (null where unknown) and `value`."""
    return table_of([Curve(run.name, tag, series) for run in runs for tag, series in run.series.items() if len(series)])


def table_of(curves: Sequence[Curve]) -> Any:
    if not curves:
        return pa.Table.from_batches([], LONG_SCHEMA)
    runs, tags, pieces = zip(*curves, strict=True)
    lengths = [len(piece) for piece in pieces]
    points = Series.concatenate(pieces)
    columns = [
        _repeated(runs, lengths),
        _repeated(tags, lengths),
        from_numpy(points.steps),
        from_numpy(points.wall_times, ~np.isnan(points.wall_times)),
        from_numpy(points.values.astype(np.float64, copy=False)),
    ]
    return pa.Table.from_arrays(columns, schema=LONG_SCHEMA)


def _repeated(names: Sequence[str], counts: Sequence[int]) -> Any:
    codes: dict[str, int] = {}
    indices = np.array([codes.setdefault(utf8_safe(name), len(codes)) for name in names], np.int32)
    return pa.DictionaryArray.from_arrays(from_numpy(indices.repeat(counts)), from_texts(list(codes)).cast(pa.string()))
