"""Between NumPy and Arrow, by way of buffers: Arrow's own converters import pandas, which takes longer than the job."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

Array = Any  # pyarrow ships no types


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
    return to_numpy(array.cast(pa.uint8()), np.uint8).astype(bool)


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


def joined_bytes(texts: Array) -> memoryview:
    """The texts of a `large_string` array, one after another."""
    if not len(texts):
        return memoryview(b"")
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int64)
    return memoryview(data)[bounds[texts.offset] : bounds[texts.offset + len(texts)]].cast("B")
