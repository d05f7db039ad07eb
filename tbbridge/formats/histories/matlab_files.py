"""MATLAB's files: SciPy reads them up to version 7, and version 7.3 is HDF5."""

from __future__ import annotations

import contextlib
import itertools
import math
import re
import struct
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tbbridge import limits
from tbbridge.errors import LimitError, import_extra, raise_if_out_of_memory, reason
from tbbridge.formats.tables.parse.saved import (
    MOST_BYTES,
    Glimpse,
    Saved,
    Unloaded,
    check_size,
    unless_curves,
)
from tbbridge.notices import Reporter
from tbbridge.storage import File

#: The end of the header of version 7.3, in either byte order.
_HDF5_MARKS = (b"\x00\x02IM", b"\x02\x00MI")
_HEADER_SIZE, _TAG_SIZE = 128, 8
#: The types of the elements that a file of version 5 to 7 is made of.
_MATRIX, _COMPRESSED, _PLAIN_TYPES = 14, 15, {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
#: For the classes of text, sparse and full numbers, how many elements a real matrix has.
_ELEMENTS_OF_CLASS = {4: 4, 5: 6} | dict.fromkeys(range(6, 16), 4)
_IS_COMPLEX = 1 << 11
#: The name of a variable, and those of a struct's fields, are in so many of its first bytes.
_NAMES_SIZE = 1024
_NAME = re.compile(rb"(?<=[\x00-\x04])[A-Za-z]\w{2,62}(?=[\x00-\x0e])")
_NUMBER_CLASSES = re.compile(r"double|single|logical|u?int\d+")


def glimpse_mat(head: bytes) -> Glimpse:
    """The words at the start of each variable. SciPy would take longer to import than a search does to run."""
    starts = [head] if head[:_HEADER_SIZE].endswith(_HDF5_MARKS) else []
    with contextlib.suppress(struct.error, zlib.error):
        for kind, body in () if starts else _elements(memoryview(head)[_HEADER_SIZE:], _byte_order(head)):
            start = bytes(body[:_NAMES_SIZE])
            starts.append(zlib.decompressobj().decompress(start, _NAMES_SIZE) if kind == _COMPRESSED else start)
    return Glimpse([name.decode() for start in starts for name in _NAME.findall(start)])


def _byte_order(head: bytes) -> str:
    return "<" if head[_HEADER_SIZE - 2 : _HEADER_SIZE] == b"IM" else ">"


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """The type and the bytes of each element."""
    position = 0
    while position < len(data):
        kind, size = struct.unpack_from(order + "II", data, position)
        position += _TAG_SIZE
        if kind >> 16:  # a small element lies within its tag
            yield kind & 0xFFFF, data[position - 4 : position]
        else:
            yield kind, data[position : position + size]
            position += size if kind == _COMPRESSED else size + -size % _TAG_SIZE


def _checked_size(data: memoryview, order: str) -> int:
    """The unpacked size of the elements. SciPy crashes the process where numbers are missing or of no known type."""
    size = len(data)
    for kind, body in _elements(data, order):
        if kind == _COMPRESSED:
            unpacked = zlib.decompressobj().decompress(body, limits.allowed(MOST_BYTES) + 1)
            check_size(size + len(unpacked))
            size += _checked_size(memoryview(unpacked), order)
        elif kind == _MATRIX and body:
            (flags,) = struct.unpack_from(order + "I", body, _TAG_SIZE)
            if (wanted := _ELEMENTS_OF_CLASS.get(flags & 0xFF)) is None:
                size += _checked_size(body, order) - len(body)
                continue
            wanted += bool(flags & _IS_COMPLEX)
            kinds = [kind for kind, _ in itertools.islice(_elements(body, order), wanted)]
            if len(kinds) < wanted or not _PLAIN_TYPES.issuperset(kinds):
                raise ValueError("an array lacks its numbers")
    return size


def load_mat(file: File, reporter: Reporter) -> Saved:
    check_size(file.size)
    is_hdf5 = file.head(_HEADER_SIZE).endswith(_HDF5_MARKS)
    scipy_io = None if is_hdf5 else import_extra("scipy.io", "mat")
    with file.local_path(reporter) as path, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            check_size(Path(path).stat().st_size)  # if it was compressed
            return Saved(_hdf5_variables(path) if is_hdf5 else _variables(scipy_io, path))
        except LimitError:
            raise
        except Exception as error:  # these libraries raise errors of a dozen kinds
            raise_if_out_of_memory(error)
            cause = "" if isinstance(error, struct.error) else f" ({reason(error)})"
            raise ValueError(f"is no MATLAB file, or is cut short or damaged{cause}") from error


def _variables(scipy_io: Any, path: str) -> dict[str, Any]:
    stored = Path(path).read_bytes()
    if all(stored[:4]):  # or it is of version 4, which has no elements
        _checked_size(memoryview(stored)[_HEADER_SIZE:], _byte_order(stored))
    shapes = {name: shape for name, shape, _ in scipy_io.whosmat(path, appendmat=False) if not name.startswith("__")}
    wanted = [name for name, shape in shapes.items() if not unless_curves(shape)]
    check_size(8 * sum(math.prod(shapes[name]) for name in wanted))
    loaded = scipy_io.loadmat(path, appendmat=False, variable_names=wanted, simplify_cells=True)
    return {name: unless_curves(shape) or loaded[name] for name, shape in shapes.items()}


def _hdf5_variables(path: str) -> dict[str, Any]:
    import h5py

    variables: dict[str, Any] = {}
    size = 0

    def add(name: str, item: Any) -> None:
        nonlocal size
        if name.startswith("#") or not isinstance(item, h5py.Dataset) or item.attrs.get("MATLAB_empty"):
            return
        kind = np.bytes_(item.attrs.get("MATLAB_class", b"double")).decode()
        # HDF5 lets a dataset take its bytes from any other file.
        if not _NUMBER_CLASSES.fullmatch(kind) or item.external or item.is_virtual:
            variables[name] = Unloaded(f"a MATLAB {kind}")
        elif unloaded := unless_curves(item.shape[::-1]):
            variables[name] = unloaded
        else:
            check_size(size := size + item.nbytes)
            variables[name] = np.transpose(item[()])

    with h5py.File(path, "r", locking=False) as opened:
        opened.visititems(add)
    return variables
