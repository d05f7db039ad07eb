"""Between NumPy and Arrow, by way of buffers: Arrow's own converters import pandas, which takes longer than the job."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

# `pyarrow.compute` exports the same, but spends 40 ms on docstrings. So do the methods of arrays, which import it.
try:
    from pyarrow import _compute
except ImportError:
    from pyarrow import compute as _compute

kernels = _compute
Array = Any  # pyarrow ships no types


def compute(function: str, *arrays: Array, options: Any = None) -> Array:
    """As the function of that name in `pyarrow.compute`."""
    return kernels.call_function(function, arrays, options)


def cast(array: Array, target: Any) -> Array:
    return compute("cast", array, options=kernels.CastOptions.safe(target))


def matching(texts: Array, pattern: str) -> NDArray[np.bool_]:
    """Which texts have a match of the regular expression."""
    return to_flags(compute("match_substring_regex", texts, options=kernels.MatchSubstringOptions(pattern)))


def picked(array: Array, keep: NDArray[np.bool_]) -> Array:
    return compute("filter", array, from_numpy(keep))


def encoded(cells: Array) -> Array:
    """A `DictionaryArray`, which stores each distinct cell once."""
    return compute("dictionary_encode", cells)


def decoded(coded: Array) -> Array:
    """The cells of a `DictionaryArray`."""
    return compute("take", coded.dictionary, coded.indices)


def from_numpy(numbers: NDArray[Any], valid: NDArray[np.bool_] | None = None) -> Array:
    """An array of numbers or flags, null where `valid` is false."""
    data = _bits(numbers) if numbers.dtype == np.bool_ else pa.py_buffer(np.ascontiguousarray(numbers))
    validity = None if valid is None else _bits(valid)
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [validity, data])


def _bits(flags: NDArray[np.bool_]) -> Any:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def to_numpy(array: Array, dtype: DTypeLike) -> NDArray[Any]:
    """The numbers of an array of that type. What stands in the place of a null is arbitrary."""
    if not len(array):
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]


def to_flags(array: Array) -> NDArray[np.bool_]:
    return to_numpy(cast(array, pa.uint8()), np.uint8).astype(bool)


def from_texts(texts: Sequence[str]) -> Array:
    joined = "".join(texts)
    if joined.isascii():
        data, sizes = joined.encode(), map(len, texts)
    else:
        encoded = [text.encode("utf-8", "backslashreplace") for text in texts]
        data, sizes = b"".join(encoded), map(len, encoded)
    offsets = np.fromiter(itertools.accumulate(sizes, initial=0), np.int64, len(texts) + 1)
    return pa.Array.from_buffers(pa.large_string(), len(texts), [None, pa.py_buffer(offsets), pa.py_buffer(data)])


@functools.lru_cache(maxsize=32)
def scalar(text: str) -> Any:
    return from_texts([text])[0]


def whole(column: Array) -> Array:
    """A `ChunkedArray` in one piece, without a copy if it has only one."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def codes_of(coded: Array) -> NDArray[np.int32]:
    """The positions of a `DictionaryArray`'s cells in its dictionary."""
    return to_numpy(cast(coded.indices, pa.int32()), np.int32)


def offsets(texts: Array) -> NDArray[np.int64]:
    """Where each text of a `large_string` array starts among its bytes, and where the last ends."""
    if not len(texts):
        return np.zeros(1, np.int64)
    return np.frombuffer(texts.buffers()[1], np.int64, texts.offset + len(texts) + 1)[texts.offset :]


def joined_bytes(texts: Array) -> memoryview:
    """The texts of a `large_string` array, one after another."""
    if not len(texts):
        return memoryview(b"")
    bounds = offsets(texts)
    return memoryview(texts.buffers()[2])[bounds[0] : bounds[-1]].cast("B")


def count(texts: Array, character: str) -> int:
    """How often the texts have this ASCII character."""
    return int(np.count_nonzero(np.frombuffer(joined_bytes(texts), np.uint8) == ord(character)))


def holds(texts: Array, character: str) -> bool:
    return ord(character) in joined_bytes(texts)[:64] or count(texts, character) > 0
