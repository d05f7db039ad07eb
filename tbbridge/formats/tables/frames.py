"""Runs as Arrow tables and pandas frames."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tbbridge.errors import import_extra
from tbbridge.formats.tables.arrow import from_numpy, from_texts
from tbbridge.formats.tables.long import long_table
from tbbridge.formats.tables.names import wide_name
from tbbridge.formats.tables.pivot import pivot
from tbbridge.model import Run
from tbbridge.wording import utf8_safe


def to_arrow(runs: Sequence[Run], *, wide: bool) -> Any:
    return _wide_table(runs) if wide else long_table(runs)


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
    names = from_texts([utf8_safe(run.name) for run in runs]).cast(pa.string())
    columns = {
        "run": pa.DictionaryArray.from_arrays(from_numpy(np.arange(len(runs), dtype=np.int32).repeat(lengths)), names),
        "step": from_numpy(np.concatenate([np.empty(0, np.int64), *(each.steps for each in pivots)])),
        "wall_time": from_numpy(times, ~np.isnan(times)),
    }
    return pa.table(columns | {wide_name(utf8_safe(tag)): from_numpy(*column) for tag, column in cells.items()})
