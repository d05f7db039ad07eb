"""Other people's HDF5 files: the equally long columns of each group make a table."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import h5py

from tbbridge.errors import NoCurvesError
from tbbridge.formats.conventions.words import CLOCKS
from tbbridge.formats.hdf5 import pandas_frames
from tbbridge.formats.hdf5.tree import FAULTS, Group, GroupTree, text
from tbbridge.formats.inputs import Context, Input
from tbbridge.formats.tables.roles import headings
from tbbridge.formats.tables.roles.runs import runs_of
from tbbridge.formats.tables.table import Column, Table, column_of
from tbbridge.model import Run
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import listed

# Where neon notes the batch that ends each epoch.
_BOOKKEEPING = "time_markers"


class _Contents(NamedTuple):
    """What a file holds, found without reading its numbers."""

    columns: dict[int, list[bytes]]  # by the position of their group
    frames: list[Table]
    names: list[str]
    others: list[str]
    is_mostly_arrays: bool


def read_columns(opened: Any, source: Input, context: Context) -> list[Run]:
    (file,) = source.files
    tree = GroupTree(opened, file.label, (pandas_frames.MARK,))
    try:
        contents = _list_contents(tree)
        speaks = headings.speak_of_training(contents.names)
        if contents.is_mostly_arrays and not (speaks and source.named):
            raise NoCurvesError(f"{file.label}: holds arrays such as weights or a data set, and no training curves")
        if not (speaks or source.named):
            raise NoCurvesError(f"{file.label}: nothing in it is named like a step or a metric")
        tables = [*contents.frames, *_tables(tree, contents)]
    finally:
        tree.report_faults(context.reporter)
    if not any(table.size for table in tables):
        raise NoCurvesError(f"{file.label}: holds no column of numbers that can be read")
    if contents.others:
        message = f"passed over {listed(contents.others)}: only columns of numbers are curves"
        context.reporter.notify(NoticeKind.PASSED_OVER, message, path=file.label)
    # A file with a group for each of 500 metrics must not say the same thing 500 times.
    remarks = Reporter()
    try:
        return runs_of(tables, file, context._replace(reporter=remarks))
    finally:
        for notice in dict.fromkeys(remarks.notices):
            context.reporter.add(notice)


def _list_contents(tree: GroupTree) -> _Contents:
    columns: dict[int, list[bytes]] = {}
    frames: dict[bytes, Table] = {}
    names: list[str] = []
    others: list[str] = []
    cells_in_columns = cells_in_arrays = 0
    for position, group in enumerate(tree.groups):
        path = text(group.path[1:])
        if path == _BOOKKEEPING or pandas_frames.is_index(group):
            continue
        if frame := _frame(tree, group, others):
            frames[group.path] = frame
            names += [column.name or path for column in frame.columns]
            continue
        for name in group.datasets:
            try:
                dataset = tree.dataset(group, name)
                cells, is_column = math.prod(dataset.shape or (0,)), _is_column(dataset)
                fields = dataset.dtype.names or ()
            except FAULTS as error:
                tree.note_fault(group.child(name), error)
                continue
            if is_column:
                columns.setdefault(position, []).append(name)
                names += [text(name), *fields, *([path] if _is_value(text(name)) else [])]
                cells_in_columns += cells
            elif cells or not dataset.shape:
                others.append(text(group.child(name))[1:])
                cells_in_arrays += cells
    # pandas gives the file's one table any name at all, such as `df`, so that is no part of a tag.
    if len(frames) == 1 and not columns:
        for frame in frames.values():
            frame.name = frame.name if len(frame.columns) == 2 and not frame.columns[1].name else ""
    return _Contents(columns, list(frames.values()), names, others, cells_in_arrays > cells_in_columns and not frames)


def _is_column(dataset: Any) -> bool:
    shape, dtype = dataset.shape, dataset.dtype
    # A dataset that was declared but never written reads as zeros, which nobody logged.
    is_written = bool(shape) and dataset.get_storage_size() > 0
    return is_written and math.prod(shape) == shape[0] and (bool(dtype.names) or _is_plain(dtype))


def _is_plain(dtype: Any) -> bool:
    return dtype.kind in "biuf" or h5py.check_string_dtype(dtype) is not None


def _is_value(name: str) -> bool:
    return headings.key(name).removesuffix("s") in headings.VALUES


def _tables(tree: GroupTree, contents: _Contents) -> Iterator[Table]:
    # For each group and length, the columns that count steps or tell the time; groups below it may share them.
    axes: list[dict[int, list[Column]]] = []
    for position, group in enumerate(tree.groups):
        axes.append({} if group.parent is None else dict(axes[group.parent]))
        by_length: dict[int, list[Column]] = {}
        for name in contents.columns.get(position, ()):
            try:
                cells = tree.read(tree.dataset(group, name)).ravel()
            except FAULTS as error:
                tree.note_fault(group.child(name), error)
                continue
            if cells.dtype.names:
                yield _records(cells, text(group.child(name))[1:], contents.others)
            else:
                by_length.setdefault(len(cells), []).append(column_of(text(name), cells))
        for length, columns in by_length.items():
            own = [column for column in columns if _is_axis(column)]
            shared = [] if any(map(_is_counter, own)) else axes[position].get(length, [])
            axes[position][length] = [*own, *shared]
            if len(own) < len(columns):
                yield _table([*shared, *columns], length, group)


def _is_counter(column: Column) -> bool:
    return headings.is_counter(column.name)


def _is_axis(column: Column) -> bool:
    return _is_counter(column) or headings.key(column.name) in CLOCKS


def _table(columns: list[Column], length: int, group: Group) -> Table:
    for column in columns:
        if _is_value(column.name):
            column.name = "value"
    return Table(columns, length, name=text(group.path[1:]))


def _records(cells: Any, path: str, others: list[str]) -> Table:
    """The table in a dataset of a compound type. Fields that are no columns are added to `others`."""
    plain = [name for name in cells.dtype.names if _is_plain(cells.dtype[name])]
    others += [f"{path}/{name}" for name in cells.dtype.names if name not in plain]
    return Table([column_of(name, cells[name].copy()) for name in plain], len(cells), name=path)


def _frame(tree: GroupTree, group: Group, others: list[str]) -> Table | None:
    try:
        return pandas_frames.read_frame(tree, group, others)
    except (*FAULTS, IndexError) as error:
        tree.note_fault(group.path, error)
        return Table([], 0)
