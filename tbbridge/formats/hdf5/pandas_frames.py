"""What `DataFrame.to_hdf` writes, read without pandas or PyTables, which would unpickle parts of it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from tbbridge.formats.hdf5.tree import Group, GroupTree, text
from tbbridge.formats.tables.parse.unpickling import unpickle
from tbbridge.formats.tables.table import Column, Table, column_of

#: The attribute of a group that pandas wrote.
MARK = "pandas_type"
_PICKLED_NONE = "N."

#: A name, and its cells; None where they cannot be read.
_Named = tuple[str, "NDArray[Any] | None"]


def is_bookkeeping(group: Group) -> bool:
    """Whether the group holds a table's search index, or the categories of one of its columns."""
    is_categories = is_frame(group) and re.search(rb"/meta/[^/]+/meta\Z", group.path)
    return b"/_i_table/" in group.path + b"/" or bool(is_categories)


def is_frame(group: Group) -> bool:
    return group.attributes.get(MARK) in ("frame", "series", "frame_table", "series_table")


def read_frame(tree: GroupTree, group: Group, others: list[str]) -> Table:
    """The table in a group that `is_frame`. Columns that cannot be read are added to `others`."""
    reader = {"frame": _fixed, "series": _series}.get(group.attributes[MARK], _appendable)
    columns: list[Column] = []
    sizes = set()
    for name, cells in reader(tree, group):
        if cells is None or (column := _column(name, cells)) is None:
            others.append(name)
            continue
        sizes.add(len(cells))
        columns.append(column)
    for column in columns:
        column.has_zone = column.values.dtype.kind == "M" and _states_zone(tree, group)
    if len(sizes) > 1:
        raise ValueError("its columns differ in length")
    return Table(columns, max(sizes, default=0), name=text(group.path[1:]))


def _column(name: str, cells: NDArray[Any]) -> Column | None:
    """None for Python objects that are not all text or all numbers. In a data frame, NaN and None spell a gap."""
    if cells.dtype.kind != "O":
        return column_of(name, cells.copy(), ~np.isnan(cells) if cells.dtype.kind == "f" else None)
    present = np.array([cell is not None and cell == cell for cell in cells], bool)
    types = set(map(type, cells[present]))
    if types <= {int, float, bool}:
        return column_of(name, np.where(present, cells, 0).astype(np.float64), present)
    return column_of(name, cells, present) if types <= {str, bytes, int} else None


def _states_zone(tree: GroupTree, group: Group) -> bool:
    """Whether any dates of the frame have a time zone. To tell which would take unpickling."""
    datasets = [h5py.Dataset(tree.dataset(group, name)) for name in group.datasets]
    return any("tz" in each.attrs or "Vtz\n" in text(each.parent.attrs.get("info", "")) for each in datasets)


def _attribute(dataset: Any, name: str) -> str:
    return text(h5py.Dataset(dataset).attrs.get(name, ""))


def _typed(cells: NDArray[Any], declared: str) -> NDArray[Any]:
    """The cells as dates or durations, if `declared` says so. pandas stores both as integers."""
    for kind in ("datetime64", "timedelta64"):
        if declared.startswith(kind):
            unit = declared.removeprefix(kind).strip("[]").partition(",")[0] or "ns"
            return cells.astype(np.int64).view(f"{kind}[{unit}]")
    return cells


def _array(tree: GroupTree, group: Group, name: str) -> NDArray[Any] | None:
    dataset = tree.dataset(group, name.encode())
    # An empty array is stored as a stand-in of one cell, with its true shape in an attribute.
    if _attribute(dataset, "shape"):
        return None
    if dataset.dtype.kind == "O":
        return np.array(_pickled_cells(bytes(tree.read(dataset)[0])), object)
    return _typed(tree.read(dataset), _attribute(dataset, "value_type") or _attribute(dataset, "kind"))


def _index(tree: GroupTree, group: Group, stem: str) -> Iterator[_Named]:
    def called(name: str) -> str:
        stored = _attribute(tree.dataset(group, name.encode()), "name")
        return "index" if stored in ("", _PICKLED_NONE) else stored

    if stem.encode() in group.datasets:
        yield called(stem), _array(tree, group, stem)
    for number in range(len(group.datasets)):
        level = f"{stem}_level{number}"
        if level.encode() in group.datasets:
            choices, codes = _array(tree, group, level), _array(tree, group, f"{stem}_label{number}")
            yield called(level), None if choices is None or codes is None or codes.min() < 0 else choices[codes]


def _series(tree: GroupTree, group: Group) -> Iterator[_Named]:
    yield from _index(tree, group, "index")
    yield "", _array(tree, group, "values")


def _fixed(tree: GroupTree, group: Group) -> Iterator[_Named]:
    """The columns of a frame in pandas' `fixed` format, where those of one type share a block."""
    if b"axis0" not in group.datasets:
        raise ValueError("its column names have several levels; flatten them in pandas")
    yield from _index(tree, group, "axis1")
    for number in range(len(group.datasets)):
        if f"block{number}_items".encode() in group.datasets:
            names, block = _array(tree, group, f"block{number}_items"), _array(tree, group, f"block{number}_values")
            if names is None:
                raise ValueError("its column names are not all text")
            for position, name in enumerate(names.tolist()):
                yield text(name), None if block is None else block.reshape(-1, len(names))[:, position]


def _appendable(tree: GroupTree, group: Group) -> Iterator[_Named]:
    """The columns in pandas' `table` format: one compound dataset, whose fields are columns or blocks of them."""
    dataset = tree.dataset(group, b"table")
    rows = tree.read(dataset)
    for field in rows.dtype.names or ():
        kind = _attribute(dataset, f"{field}_kind")
        cells = _typed(rows[field], _attribute(dataset, f"{field}_dtype") or kind)
        names = _texts_in(kind) if field.startswith("values_block_") else ["" if field == "values" else field]
        if cells.ndim > 1 and len(names) != cells.shape[1]:
            raise ValueError("its column names are not all text")
        if _attribute(dataset, f"{field}_meta") == "category":
            cells = _categories(tree, group, field)[cells]
        for position, name in enumerate(names):
            yield name, cells[:, position] if cells.ndim > 1 else cells


def _categories(tree: GroupTree, group: Group, field: str) -> NDArray[Any]:
    """What the codes of a categorical column stand for. The last is None, for the code -1 of a gap."""
    path = group.child(f"meta/{field}/meta".encode())
    stored = [tree.read(tree.dataset(each, b"table"))["values"] for each in tree.groups if each.path == path]
    return np.array([*(stored[0].tolist() if stored else ()), None], object)


def _pickled_cells(pickled: bytes) -> list[object]:
    """The items of a pickled list or array of objects, row after row. A bare object stands for each nested value."""
    cells = unpickle(pickled, as_cells=True).value
    plain = (str, bytes, int, float, type(None))
    return [cell if isinstance(cell, plain) else object() for cell in cells] if isinstance(cells, list) else []


def _texts_in(pickled: str) -> list[str]:
    return [text(name) for name in _pickled_cells(pickled.encode()) if isinstance(name, str | bytes)]
