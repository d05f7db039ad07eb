"""The files of `numpy.save` and `numpy.savez`. An array's header says whether its numbers are worth reading."""

from __future__ import annotations

import io
import math
import re
import tokenize
import warnings
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from tbbridge.formats.histories.pickle_files import glimpse_pickle, read_pickle
from tbbridge.formats.tables.parse.saved import Glimpse, Saved, Unloaded, check_size, unless_curves
from tbbridge.notices import Reporter
from tbbridge.storage import File
from tbbridge.storage.zips import opened_zip

_MEMBER = re.compile(rb"(?s)PK\x03\x04.{26}([^\x00]{1,200}?)\.npy")
#: The arrays of Stable-Baselines3's `EvalCallback`, with a row for each evaluation and a cell for each of its
#: episodes, and the tags of their means and deviations.
_EVALUATIONS = {
    "results": ("eval/mean_reward", "eval/std_reward"),
    "ep_lengths": ("eval/mean_ep_length", "eval/std_ep_length"),
    "successes": ("eval/success_rate",),
}


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, whether the order is Fortran's, and the type."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of files from Python 2
            major, _ = npy.read_magic(stream)
            shape, is_fortran, dtype = (npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0)(stream)
    except (ValueError, TypeError, SyntaxError, RecursionError, tokenize.TokenError) as error:
        raise ValueError("is no NumPy file, or its header is cut short or damaged") from error
    if major > 2 and dtype.names:  # version 3 differs only in that its names are UTF-8
        dtype.names = tuple(name.encode("latin-1").decode() for name in dtype.names)
    return shape, is_fortran, dtype


def glimpse_npy(head: bytes) -> Glimpse | None:
    stream = io.BytesIO(head)
    try:
        shape, _, dtype = _header(stream)
    except ValueError:
        return None
    if dtype.hasobject and not dtype.names:
        return glimpse_pickle(stream.read())
    has_numbers = bool(dtype.names) or (dtype.kind in "iuf" and math.prod(shape) > 1)
    return Glimpse(dtype.names or (), not dtype.names, has_numbers and not unless_curves(shape))


def glimpse_npz(head: bytes) -> Glimpse:
    keys = [name.decode(errors="replace") for name in _MEMBER.findall(head)]
    return Glimpse(keys, is_nameless=keys == ["arr_0"])


def load_npy(file: File, reporter: Reporter) -> Saved:
    """The array; a list, if several were saved to one open file."""
    with file.open(reporter) as stream:
        arrays = [_read_array(stream)]
        while isinstance(arrays[-1].value, np.ndarray) and stream.peek(1):
            arrays.append(_read_array(stream))
    return arrays[0] if len(arrays) == 1 else Saved([array.value for array in arrays], arrays[-1].refused)


def _read_array(stream: IO[bytes], *, any_shape: bool = False) -> Saved:
    shape, is_fortran, dtype = _header(stream)
    if not any_shape and (unloaded := unless_curves(shape)):
        return Saved(unloaded)
    if dtype.hasobject:
        return read_pickle(stream)
    size = math.prod(shape) * dtype.itemsize
    check_size(max(size, 8 * math.prod(shape)))  # a narrow number widens as a point
    data = stream.read(max(size, 0))
    if len(data) != size:
        raise ValueError(f"is cut short: it has {len(data):,} of the {size:,} bytes of its array")
    return Saved(np.frombuffer(data, dtype).reshape(shape, order="F" if is_fortran else "C"))


def load_npz(file: File, reporter: Reporter) -> Saved:
    arrays, refused = dict[str, Any](), list[str]()
    with opened_zip(file, reporter) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        check_size(sum(member.file_size for member in members.values()))
        is_evaluations = {"timesteps", "results"} <= members.keys()
        for name, member in members.items():
            if name == member.filename:
                arrays[name] = Unloaded("no array")
                continue
            with archive.open(member) as stream:
                arrays[name], names = _read_array(stream, any_shape=is_evaluations and name in _EVALUATIONS)
            refused += names
    if is_evaluations:
        arrays = _summarised(arrays)
    return Saved(arrays["arr_0"] if list(arrays) == ["arr_0"] else arrays, refused)


def _summarised(arrays: dict[str, Any]) -> dict[str, Any]:
    summaries = {name: array for name, array in arrays.items() if name not in _EVALUATIONS}
    for name in filter(arrays.__contains__, _EVALUATIONS):
        rows = arrays[name]
        if not isinstance(rows, np.ndarray) or rows.ndim < 2 or rows.dtype.kind not in "biuf" or not rows.size:
            summaries[name] = rows
            continue
        episodes = rows.reshape(len(rows), -1)
        with np.errstate(all="ignore"):
            summaries.update(zip(_EVALUATIONS[name], (episodes.mean(axis=1), episodes.std(axis=1)), strict=False))
    return summaries
