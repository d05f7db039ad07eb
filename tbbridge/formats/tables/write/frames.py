"""Runs as Arrow tables and pandas frames, long (a row for each point) or wide."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tbbridge.errors import import_extra
from tbbridge.formats.tables.arrow import from_numpy, from_texts
from tbbridge.formats.tables.names import LONG_HEADER, wide_name
from tbbridge.formats.tables.write.wide import pivot
from tbbridge.model import Run, Series
from tbbridge.wording import utf8_safe

_NAME = pa.dictionary(pa.int32(), pa.string())
LONG_SCHEMA = pa.schema(zip(LONG_HEADER, (_NAME, _NAME, pa.int64(), pa.float64(), pa.float64()), strict=True))


#: A run's name, a tag and its points.
NamedSeries = tuple[str, str, Series]


def to_arrow(runs: Sequence[Run], *, wide: bool) -> Any:
    if wide:
        return _wide_table(runs)
    return long_table([(run.name, tag, series) for run in runs for tag, series in run.series.items() if len(series)])


def to_pandas(runs: Sequence[Run], *, wide: bool) -> Any:
    import_extra("pandas", "pandas")
    table = to_arrow(runs, wide=wide)
    # Plain text, since categories surprise: grouping by them yields rows for pairs that never occur.
    plain = [field.with_type(pa.string()) if pa.types.is_dictionary(field.type) else field for field in table.schema]
    return table.cast(pa.schema(plain)).to_pandas()


def _wide_table(runs: Sequence[Run]) -> Any:
    """The rows of `--wide`. A gap is null, so that it differs from a logged NaN."""
    pivots = [pivot(run) for run in runs]
    lengths = np.array([len(each.steps) for each in pivots], np.int64)
    size = int(lengths.sum())
    cells: dict[str, tuple[Any, Any]] = {}
    for run, each, start in zip(runs, pivots, np.cumsum(lengths) - lengths, strict=True):
        for tag, series in run.series.items():
            if tag not in cells:
                cells[tag] = (np.full(size, np.nan), np.zeros(size, bool))
            values, present = cells[tag]
            values[start + each.rows[tag]] = series.values
            present[start + each.rows[tag]] = True
    times = np.concatenate([np.empty(0), *(each.wall_times for each in pivots)])
    columns = {
        "run": _repeated([run.name for run in runs], lengths.tolist()),
        "step": from_numpy(np.concatenate([np.empty(0, np.int64), *(each.steps for each in pivots)])),
        "wall_time": from_numpy(times, ~np.isnan(times)),
    }
    return pa.table(columns | {wide_name(utf8_safe(tag)): from_numpy(*column) for tag, column in cells.items()})


def long_table(curves: Sequence[NamedSeries]) -> Any:
    """Columns `run`, `tag`, `step`, `wall_time` (null where unknown) and `value`."""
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
    """A dictionary column with each name as many times as its count says."""
    codes: dict[str, int] = {}
    indices = np.array([codes.setdefault(utf8_safe(name), len(codes)) for name in names], np.int32)
    return pa.DictionaryArray.from_arrays(from_numpy(indices.repeat(counts)), from_texts(list(codes)).cast(pa.string()))
