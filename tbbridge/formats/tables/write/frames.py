"""Runs as Arrow tables and pandas frames, long (a row for each point) or wide."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tbbridge.errors import import_extra
from tbbridge.formats.tables.arrow import from_numpy, from_texts
from tbbridge.formats.tables.names import LONG_HEADER, hparam_column, wide_name
from tbbridge.formats.tables.write.wide import pivot
from tbbridge.model import HParam, Run, Series
from tbbridge.wording import utf8_safe

_NAME = pa.dictionary(pa.int32(), pa.string())
LONG_SCHEMA = pa.schema(zip(LONG_HEADER, (_NAME, _NAME, pa.int64(), pa.float64(), pa.float64()), strict=True))


#: A run's name, a tag and its points.
NamedSeries = tuple[str, str, Series]


def to_arrow(runs: Sequence[Run], *, wide: bool, hparams: bool) -> Any:
    if wide:
        table = _wide_table(runs)
    else:
        table = long_table([(run.name, tag, curve) for run in runs for tag, curve in run.series.items() if len(curve)])
    return _with_hparams(table, runs) if hparams else table


def to_pandas(runs: Sequence[Run], *, wide: bool, hparams: bool) -> Any:
    pandas = import_extra("pandas", "pandas")
    table = to_arrow(runs, wide=wide, hparams=hparams)
    # Plain text, since categories surprise: grouping by them yields rows for pairs that never occur.
    plain = [field.with_type(pa.string()) if pa.types.is_dictionary(field.type) else field for field in table.schema]
    frame = table.cast(pa.schema(plain)).to_pandas()
    # An hparam that some runs lack would turn into floats or objects.
    nullable = {pa.int64(): pandas.Int64Dtype(), pa.bool_(): pandas.BooleanDtype()}
    for name, cells in zip(table.column_names, table.columns, strict=True):
        if cells.null_count and cells.type in nullable:
            frame[name] = cells.to_pandas(types_mapper=nullable.get)
    return frame


def _with_hparams(table: Any, runs: Sequence[Run]) -> Any:
    """The table with a column for each hparam. They go right behind `run`, which tells them from curves."""
    row_runs = table["run"].combine_chunks()
    by_name = {utf8_safe(run.name): run.hparams for run in runs}
    settings = [by_name[name] for name in row_runs.dictionary.to_pylist()]
    header = table.column_names
    columns = {"run": table["run"]}
    for name in dict.fromkeys(name for each in settings for name in each):
        cells = _hparam_cells([each.get(name) for each in settings])
        columns[hparam_column(utf8_safe(name), header)] = cells.take(row_runs.indices)
    return pa.table(columns | {name: table[name] for name in header})


def _hparam_cells(values: Sequence[HParam | None]) -> Any:
    """One hparam of each run, in a type that holds all of them exactly: flags, whole numbers, floats, or else text."""
    given = [value for value in values if value is not None]
    if all(isinstance(value, numbers.Real) for value in given) and len({type(value) is bool for value in given}) == 1:
        with contextlib.suppress(pa.ArrowInvalid, OverflowError):  # a whole number is too large
            return pa.array(values)
    return pa.array([None if value is None else utf8_safe(str(value)) for value in values], _NAME)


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
