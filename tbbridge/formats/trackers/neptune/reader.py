"""The runs in the Parquet files of a Neptune export."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tbbridge.errors import SourceError, raise_if_out_of_memory, reason
from tbbridge.formats.tables.arrow import from_numpy, to_flags, to_numpy
from tbbridge.formats.trackers.rows import Rows
from tbbridge.limits import IN_BULK
from tbbridge.model import Run, Series
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File

Parts = Sequence[tuple[int | None, File]]

_KEYS = ["run_id", "attribute_path", "attribute_type"]
_SETTING_TYPES = ("float", "int", "string", "bool")
_SCHEMA = pa.schema(
    {
        **dict.fromkeys([*_KEYS, "string_value"], pa.string()),
        "step": pa.decimal128(18, 6),
        "timestamp": pa.timestamp("ms", "UTC"),
        "float_value": pa.float64(),
        "int_value": pa.int64(),
        "bool_value": pa.bool_(),
    }
)
_KINDS = {"string_series": "text", "histogram_series": "histogram", "file_series": "file"}
_OWN_FOLDERS = ("sys/", "monitoring/", "source_code/")
_NAME, _NO_NAME = "sys/name", "Untitled"
_ROW_SIZE = 24
_BATCH_ROWS = 1 << 20


class _Attribute(NamedTuple):
    path: str
    kind: str
    batch: Any


def read_export(runs: Sequence[Parts], label: str, reporter: Reporter) -> Iterator[Run]:
    rows = Rows(label, reporter)
    for parts in runs:
        _check_all_there(parts, reporter)
        attributes: dict[str, list[_Attribute]] = {}
        for _, file in parts:
            try:
                for run_id, attribute in _attributes_in(file, reporter):
                    attributes.setdefault(run_id, []).append(attribute)
            except SourceError as error:
                if len(runs) == len(parts) == 1:
                    raise
                reporter.notify(NoticeKind.DAMAGED, str(error))
        for run_id, each in attributes.items():
            yield _run_of(run_id, each, rows)
    rows.report()


def _check_all_there(parts: Parts, reporter: Reporter) -> None:
    numbers, label = [number for number, _ in parts], parts[0][1].label
    if any(file.name.endswith(".tmp") for _, file in parts):
        reporter.notify(
            NoticeKind.DAMAGED, "the export of this run did not finish, so points may be missing", path=label
        )
    elif numbers != [None] and (missing := set(range(len(numbers))).difference(numbers)):
        reporter.notify(NoticeKind.DAMAGED, f"part {min(missing)} of this run is missing", path=label)


def _attributes_in(file: File, reporter: Reporter) -> Iterator[tuple[str, _Attribute]]:
    """Each attribute, with the ID of its run."""
    try:
        with file.local_path(reporter) as path, pa.OSFile(path.encode("utf-8", "surrogateescape")) as stream:
            parquet = pq.ParquetFile(stream, page_checksum_verification=True)
            if missing := [name for name in _SCHEMA.names if name not in parquet.schema_arrow.names]:
                raise SourceError(f"{file.label}: is not from Neptune's exporter, as it has no column {missing[0]!r}")
            IN_BULK.check(file.label, _ROW_SIZE * parquet.metadata.num_rows, stream.size())
            for batch in parquet.iter_batches(_BATCH_ROWS, columns=_SCHEMA.names):
                yield from _split(batch.select(_SCHEMA.names).cast(_SCHEMA))
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise_if_out_of_memory(error)
        cause = reason(error).partition(". ")[0]
        raise SourceError(f"{file.label}: cannot be read as Parquet ({cause}); it may be cut short") from error


def _split(batch: Any) -> Iterator[tuple[str, _Attribute]]:
    codes = np.stack([to_numpy(batch[key].dictionary_encode("encode").indices, np.int32) for key in _KEYS])
    order = np.lexsort(codes[::-1])
    starts = np.flatnonzero(np.diff(codes[:, order], prepend=-1).any(axis=0))
    in_order = batch.take(from_numpy(order))
    for start, end in itertools.pairwise([*starts, len(order)]):
        run_id, path, kind = (str(in_order[key][start].as_py()) for key in _KEYS)
        yield run_id, _Attribute(path, kind, in_order[start:end].drop_columns(_KEYS))


def _run_of(run_id: str, attributes: Sequence[_Attribute], rows: Rows) -> Run:
    name, settings = None, {}
    curves: dict[str, list[Any]] = {}
    for path, kind, batch in attributes:
        if path == _NAME:
            name = batch["string_value"][-1].as_py()
        elif path.startswith(_OWN_FOLDERS):
            rows.pass_over("system value", path, len(batch))
        elif kind == "float_series":
            curves.setdefault(path, []).append(batch)
        elif kind in _SETTING_TYPES:
            settings[path] = batch[f"{kind}_value"][-1].as_py()
        elif kind in _KINDS:
            rows.count(path, _KINDS[kind], records=len(batch))
        else:
            rows.pass_over("other attribute", path)
    for path, batches in curves.items():
        rows.add_series(path, _series(path, batches, rows))
    return rows.run(name if name and name != _NO_NAME else run_id, settings, run_id)


def _series(tag: str, batches: Sequence[Any], rows: Rows) -> Series:
    steps, times, values = (
        pa.concat_arrays([batch[name] for batch in batches]) for name in ("step", "timestamp", "float_value")
    )
    whole: Any = None
    with contextlib.suppress(pa.ArrowInvalid):  # a step has a fraction
        whole = None if steps.null_count else to_numpy(steps.cast(pa.int64()), np.int64)
    return Series(
        rows.whole_steps(tag, steps.to_pylist()) if whole is None else whole,
        _with_nan(times, np.int64) / 1000,
        _with_nan(values, np.float64),  # the exporter writes NaN as null
    )


def _with_nan(array: Any, dtype: type) -> Any:
    return np.where(to_flags(array.is_null()), np.nan, to_numpy(array, dtype))
