"""Opening a Parquet file, and reading our own layout a run at a time."""

from __future__ import annotations

import collections
import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from tbbridge import limits
from tbbridge.errors import raise_if_out_of_memory, reason
from tbbridge.formats.inputs import Context, Input
from tbbridge.formats.parquet import footer
from tbbridge.formats.tables import archives
from tbbridge.formats.tables.arrow import to_flags, to_numpy
from tbbridge.formats.tables.roles.groups import Groups
from tbbridge.formats.tables.write.frames import LONG_SCHEMA
from tbbridge.model import Run, Series
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.wording import counted

_FAULTS = (pa.ArrowException, OSError, UnicodeDecodeError)
_LARGEST_FOOTER_VALUE = 2**31 - 1


def read_file(source: Input, context: Context) -> Iterator[Run]:
    (file,) = source.files
    is_ours = footer.is_ours(file)
    if not is_ours:
        archives.check_worth_fetching(source)
    with file.local_path(context.reporter) as path, contextlib.ExitStack() as stack:
        try:
            stream = stack.enter_context(pa.OSFile(path.encode("utf-8", "surrogateescape")))
            parquet = _open(stream)
            reopen = functools.partial(_open, stream, metadata=parquet.metadata)
            metadata = parquet.metadata.metadata or {}
            if version := metadata.get(archives.VERSION_KEY.encode()):
                archives.check_version(version.decode(errors="replace"), footer.VERSION, file.label)
            if _is_long_table(parquet):
                limits.IN_BULK.check(file.label, 24 * parquet.metadata.num_rows, stream.size())
                infos = _run_infos(metadata, file, context.reporter)
                yield from _read_runs(reopen(["run", "tag"]), infos, file, context.reporter)
            else:
                from tbbridge.formats.parquet.foreign import read_table

                yield from read_table(parquet, reopen, stream.size(), source, context)
        except _FAULTS as error:
            raise_if_out_of_memory(error)
            archives.report_unreadable("Parquet", _cause(error), source, context, is_ours=is_ours)


def _open(stream: Any, dictionaries: list[Any] | None = None, metadata: Any = None) -> Any:
    return pq.ParquetFile(
        stream,
        metadata=metadata,
        read_dictionary=dictionaries,
        pre_buffer=False,
        buffer_size=1 << 16,
        page_checksum_verification=True,
        thrift_string_size_limit=_LARGEST_FOOTER_VALUE,
    )


def _cause(error: Exception) -> str:
    return reason(error).strip().partition("\n")[0].partition(". ")[0]


def _is_long_table(parquet: Any) -> bool:
    """Whether the columns are ours. The footer is no sign: some tools drop it, and others keep it on other columns."""
    schema = parquet.schema_arrow
    if schema.names != LONG_SCHEMA.names or schema.types[2:] != LONG_SCHEMA.types[2:]:
        return False
    return all(str(parquet.schema.column(index).logical_type) == "String" for index in (0, 1))


def _run_infos(metadata: dict[bytes, bytes], file: File, reporter: Reporter) -> dict[str, footer.RunInfo]:
    try:
        return {info.name: info for info in footer.decode(metadata)}
    except ValueError:
        reporter.notify(NoticeKind.DAMAGED, "the list of runs is corrupt, so hparams are lost", path=file.label)
        return {}


def _read_runs(parquet: Any, infos: dict[str, footer.RunInfo], file: File, reporter: Reporter) -> Iterator[Run]:
    """Each run, as soon as its last row group is read. A user may have filtered or sorted the rows."""
    last_group = {name: -1 for name, info in infos.items() if not info.points}
    for index in range(parquet.num_row_groups):
        with contextlib.suppress(*_FAULTS):  # reported below
            for chunk in parquet.read_row_group(index, ["run"], use_threads=False)[0].chunks:
                last_group.update(dict.fromkeys(chunk.unique().to_pylist(), index))
    waiting = collections.deque(name for name in dict.fromkeys([*infos, *last_group]) if name in last_group)
    pieces: dict[str, dict[str, list[Series]]] = collections.defaultdict(dict)
    lost_rows, cause = parquet.metadata.num_rows, "they have no run, tag or step"
    for index in range(-1, parquet.num_row_groups):
        try:
            for run, tag, series in _curves_in(parquet.read_row_group(index)) if index >= 0 else ():
                pieces[run].setdefault(tag, []).append(series)
                lost_rows -= len(series)
        except _FAULTS as error:
            cause = _cause(error)
        while waiting and last_group[waiting[0]] <= index:
            name = waiting.popleft()
            if name is not None:
                yield _run(name, pieces.pop(name, {}), infos.get(name))
    if lost_rows > 0:
        message = f"{counted(lost_rows, 'row')} cannot be read ({cause}); the others are"
        reporter.notify(NoticeKind.DAMAGED, message, path=file.label)


def _curves_in(table: Any) -> list[tuple[str, str, Series]]:
    table.validate(full=True)
    for name in ("run", "tag", "step"):
        if table[name].null_count:
            table = table.filter(table[name].is_valid())
    return [curve for batch in table.to_batches() if len(batch) for curve in _curves_of(*batch.columns)]


def _curves_of(runs: Any, tags: Any, steps: Any, times: Any, values: Any) -> Iterator[tuple[str, str, Series]]:
    """The rows of each curve, in order of first appearance."""
    run_names, tag_names = runs.dictionary.to_pylist(), tags.dictionary.to_pylist()
    run_codes, tag_codes = (to_numpy(names.indices.cast(pa.int64()), np.int64) for names in (runs, tags))
    curves = Groups(run_codes * len(tag_names) + tag_codes)
    columns = map(curves.split, (to_numpy(steps, np.int64), _floats(times), _floats(values)))
    for row, *points in zip(curves.firsts, *columns, strict=True):
        yield run_names[run_codes[row]], tag_names[tag_codes[row]], Series(*points)


def _floats(array: Any) -> NDArray[np.float64]:
    numbers = to_numpy(array, np.float64)
    return np.where(to_flags(array.is_null()), np.nan, numbers) if array.null_count else numbers


def _run(name: str, pieces: dict[str, list[Series]], info: footer.RunInfo | None) -> Run:
    run = Run(name, {tag: Series.concatenate(parts) for tag, parts in pieces.items()})
    if info:
        run.hparams = info.hparams
        for tag in info.empty_tags:
            run.series.setdefault(tag, Series([], None, []))
        for tag in run.series.keys() & (info.float32 if isinstance(info.float32, list) else run.series):
            run.series[tag] = _narrowed(run.series[tag])
    return run


def _narrowed(series: Series) -> Series:
    """As float32, unless someone has put in values that it cannot hold."""
    with np.errstate(all="ignore"):
        narrow = series.values.astype(np.float32)
    is_exact = np.array_equal(narrow, series.values, equal_nan=True)
    return Series(series.steps, series.wall_times, narrow) if is_exact else series
