"""Other people's HDF5 files: the equally long columns of each group make a table."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import h5py

from tbbridge.errors import NoCurvesError
from tbbridge.formats.conventions.words import CLOCKS
from tbbridge.formats.hdf5 import pandas_frames
from tbbridge.formats.hdf5.tree import GroupTree, text
from tbbridge.formats.inputs import Context, Input
from tbbridge.formats.tables.roles import headings
from tbbridge.formats.tables.roles.runs import runs_of
from tbbridge.formats.tables.table import Column, Table, column_of
from tbbridge.model import Run
from tbbridge.notices import NoticeKind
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
        tables = _tables(tree, contents)
    finally:
        tree.report_faults(context.reporter)
    if not any(table.size for table in tables):
        raise NoCurvesError(f"{file.label}: holds no column of numbers that can be read")
    if contents.others:
        message = f"passed over {listed(contents.others)}: only columns of numbers are curves"
        context.reporter.notify(NoticeKind.PASSED_OVER, message, path=file.label)
    return runs_of(tables, file, context)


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
        if pandas_frames.is_frame(group):
            frames[group.path] = Table([], 0)
            with tree.noting_faults(group.path):
                frames[group.path] = pandas_frames.read_frame(tree, group, others)
            names += [column.name or path for column in frames[group.path].columns]
            continue
        for name in group.datasets:
            with tree.noting_faults(group.child(name)):
                dataset = tree.dataset(group, name)
                cells = math.prod(dataset.shape or (0,))
                if _is_column(dataset):
                    columns.setdefault(position, []).append(name)
                    names += [text(name), *(dataset.dtype.names or ()), *([path] if _is_value(text(name)) else [])]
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


def _tables(tree: GroupTree, contents: _Contents) -> list[Table]:
    tables = list(contents.frames)
    # For each group and length, the columns that count steps or tell the time; groups below it may share them.
    axes: list[dict[int, list[Column]]] = []
    for position, group in enumerate(tree.groups):
        axes.append({} if group.parent is None else dict(axes[group.parent]))
        by_length: dict[int, list[Column]] = {}
        for name in contents.columns.get(position, ()):
            with tree.noting_faults(group.child(name)):
                cells = tree.read(tree.dataset(group, name)).ravel()
                if cells.dtype.names:
                    tables.append(_records(cells, text(group.child(name))[1:], contents.others))
                else:
                    heading = "value" if _is_value(text(name)) else text(name)
                    by_length.setdefault(len(cells), []).append(column_of(heading, cells))
        for length, columns in by_length.items():
            own = [column for column in columns if _is_axis(column.name)]
            shared = [] if any(headings.is_counter(column.name) for column in own) else axes[position].get(length, [])
            axes[position][length] = [*own, *shared]
            if len(own) < len(columns):
                tables.append(Table([*shared, *columns], length, name=text(group.path[1:])))
    return tables


def _is_axis(name: str) -> bool:
    return headings.is_counter(name) or headings.key(name) in CLOCKS


def _records(cells: Any, path: str, others: list[str]) -> Table:
    """The table in a dataset of a compound type. Fields that are no columns are added to `others`."""
    plain = [name for name in cells.dtype.names if _is_plain(cells.dtype[name])]
    others += [f"{path}/{name}" for name in cells.dtype.names if name not in plain]
    return Table([column_of(name, cells[name].copy()) for name in plain], len(cells), name=path)
