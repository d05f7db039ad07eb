"""MATLAB's files: SciPy reads them up to version 7, and version 7.3 is HDF5."""

from __future__ import annotations

import contextlib
import math
import re
import struct
import warnings
import zlib
from typing import Any

import numpy as np

from tbbridge.errors import import_extra, reason
from tbbridge.formats.histories.saved import Glimpse, Saved, TooLargeError, Unloaded, check_size, unless_curves
from tbbridge.notices import Reporter
from tbbridge.storage import File

_HDF5_MARK = b"MATLAB 7.3"
_HEADER_SIZE, _TAG_SIZE, _COMPRESSED = 128, 8, 15
#: The name of a variable, and those of a struct's fields, are in so many of its first bytes.
_NAMES_SIZE = 1024
_NAME = re.compile(rb"(?<=[\x00-\x04])[A-Za-z]\w{2,62}(?=[\x00-\x0e])")
_NUMBER_CLASSES = re.compile(r"double|single|logical|u?int\d+")


def glimpse_mat(head: bytes) -> Glimpse:
    """The words at the start of each variable. SciPy would take longer to import than a search does to run."""
    starts, position = [head if head.startswith(_HDF5_MARK) else b""], _HEADER_SIZE
    with contextlib.suppress(struct.error, zlib.error):
        while not starts[0]:
            kind, size = struct.unpack_from("<II" if head[126:128] == b"IM" else ">II", head, position)
            stored = head[position + _TAG_SIZE :][: min(size, _NAMES_SIZE)]
            starts.append(zlib.decompressobj().decompress(stored, _NAMES_SIZE) if kind == _COMPRESSED else stored)
            position += _TAG_SIZE + size
    return Glimpse([name.decode() for start in starts for name in _NAME.findall(start)])


def load_mat(file: File, reporter: Reporter) -> Saved:
    check_size(file.size)
    is_hdf5 = file.head(len(_HDF5_MARK)) == _HDF5_MARK
    scipy_io = None if is_hdf5 else import_extra("scipy.io", "mat")
    with file.local_path(reporter) as path, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return Saved(_hdf5_variables(path) if is_hdf5 else _variables(scipy_io, path))
        except TooLargeError:
            raise
        except Exception as error:  # these libraries raise errors of a dozen kinds
            raise ValueError(f"is no MATLAB file, or is cut short or damaged ({reason(error)})") from error


def _variables(scipy_io: Any, path: str) -> dict[str, Any]:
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
