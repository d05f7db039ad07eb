"""Other people's HDF5 files: the equally long columns of each group make a table."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import h5py

from tbbridge.errors import NoCurvesError
from tbbridge.formats.conventions.words import CLOCKS
from tbbridge.formats.hdf5 import pandas_frames
from tbbridge.formats.hdf5.tree import GroupTree, text
from tbbridge.formats.hdf5.unwritten import StoredColumn, Trimmer, stored_column
from tbbridge.formats.inputs import Context, Input
from tbbridge.formats.tables.roles import headings
from tbbridge.formats.tables.roles.runs import runs_of
from tbbridge.formats.tables.table import Table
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
    trimmer = Trimmer()
    try:
        contents = _list_contents(tree)
        speaks = headings.speak_of_training(contents.names)
        if contents.is_mostly_arrays and not (speaks and source.named):
            raise NoCurvesError(f"{file.label}: holds arrays such as weights or a data set, and no training curves")
        if not (speaks or source.named):
            raise NoCurvesError(f"{file.label}: nothing in it is named like a step or a metric")
        tables = _tables(tree, contents, trimmer)
    finally:
        tree.report_faults(context.reporter)
    if not any(table.size for table in tables):
        raise NoCurvesError(f"{file.label}: holds no column of numbers that can be read")
    trimmer.report(file.label, context.reporter)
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
        if path == _BOOKKEEPING or pandas_frames.is_bookkeeping(group):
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


def _tables(tree: GroupTree, contents: _Contents, trimmer: Trimmer) -> list[Table]:
    tables = list(contents.frames)
    # For each group and length, the columns that count steps or tell the time; groups below it may share them.
    axes: list[dict[int, list[StoredColumn]]] = []
    for position, group in enumerate(tree.groups):
        axes.append({} if group.parent is None else dict(axes[group.parent]))
        by_length: dict[int, list[StoredColumn]] = {}
        for name in contents.columns.get(position, ()):
            with tree.noting_faults(group.child(name)):
                dataset, path = tree.dataset(group, name), text(group.child(name))[1:]
                cells = tree.read(dataset).ravel()
                if cells.dtype.names:
                    fields = _fields(cells, path, dataset, contents.others)
                    tables += [trimmer.table(fields, path)] if fields else []
                else:
                    heading = "value" if _is_value(text(name)) else text(name)
                    column = stored_column(heading, path, cells, dataset, is_axis=_is_axis(heading))
                    by_length.setdefault(len(cells), []).append(column)
        for length, columns in by_length.items():
            own = [column for column in columns if column.is_axis]
            shared = [] if any(headings.is_counter(column.name) for column in own) else axes[position].get(length, [])
            axes[position][length] = [*own, *shared]
            if len(own) < len(columns):
                with tree.noting_faults(group.path):
                    tables.append(trimmer.table([*shared, *columns], text(group.path[1:])))
    return tables


def _is_axis(name: str) -> bool:
    return headings.is_counter(name) or headings.key(name) in CLOCKS


def _fields(cells: Any, path: str, dataset: Any, others: list[str]) -> list[StoredColumn]:
    """The columns in a dataset of a compound type. Other fields are added to `others`."""
    plain = [name for name in cells.dtype.names if _is_plain(cells.dtype[name])]
    others += [f"{path}/{name}" for name in cells.dtype.names if name not in plain]
    return [
        stored_column(name, f"{path}/{name}", cells[name].copy(), dataset, is_axis=_is_axis(name)) for name in plain
    ]
