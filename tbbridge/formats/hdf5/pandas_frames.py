"""What `DataFrame.to_hdf` writes, read without pandas or PyTables, which would unpickle parts of it."""

from __future__ import annotations

import pickletools
from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from tbbridge.formats.hdf5.tree import Group, GroupTree, text
from tbbridge.formats.tables.table import Column, Table, column_of

#: The attribute of a group that pandas wrote.
MARK = "pandas_type"
_PICKLED_NONE = "N."

#: A name, and its cells; None where they are Python objects.
_Named = tuple[str, "NDArray[Any] | None"]


def is_index(group: Group) -> bool:
    """Whether the group belongs to the search index that PyTables keeps beside each table."""
    return b"/_i_table/" in group.path + b"/"


def is_frame(group: Group) -> bool:
    return group.attributes.get(MARK) in ("frame", "series", "frame_table", "series_table")


def read_frame(tree: GroupTree, group: Group, others: list[str]) -> Table:
    """The table in a group that `is_frame`. Columns that cannot be read are added to `others`."""
    reader = {"frame": _fixed, "series": _series}.get(group.attributes[MARK], _appendable)
    columns: list[Column] = []
    sizes = set()
    for name, cells in reader(tree, group):
        if cells is None:
            others.append(name)
            continue
        sizes.add(len(cells))
        # In a data frame, NaN is how a gap is spelled.
        columns.append(column_of(name, cells.copy(), ~np.isnan(cells) if cells.dtype.kind == "f" else None))
    for column in columns:
        column.has_zone = column.values.dtype.kind == "M" and _states_zone(tree, group)
    if len(sizes) > 1:
        raise ValueError("its columns differ in length")
    return Table(columns, max(sizes, default=0), name=text(group.path[1:]))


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
    if dataset.dtype.kind == "O" or _attribute(dataset, "shape"):
        return None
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
                yield text(name), None if block is None else block.reshape(len(block), -1)[:, position]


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
        is_coded = _attribute(dataset, f"{field}_meta") == "category"
        for position, name in enumerate(names):
            yield name, None if is_coded else cells[:, position] if cells.ndim > 1 else cells


def _texts_in(pickled: str) -> list[str]:
    """The strings in a pickled list, found by listing its instructions. None of them is run."""
    return [str(name) for code, name, _ in pickletools.genops(pickled.encode()) if code.name in ("UNICODE", "STRING")]
