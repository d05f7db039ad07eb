"""Columns of numbers as lines of text, a batch at a time, with the shortest digits that read back the same."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tbbridge.formats.tables import arrow
from tbbridge.formats.tables.arrow import Array
from tbbridge.model import Run, Series
from tbbridge.parallel import on_threads

if TYPE_CHECKING:
    from numpy.typing import NDArray

T = TypeVar("T")

BATCH_BYTES = 1 << 20
_THREADS = 3
_NUMBERS_SIZE = 60  # of a step, a time and a value
# The one float32 whose shortest digits, 7.038531e-26, give its neighbour to readers that go through float64.
_MISREAD = np.uint32(0x15AE43FD).view(np.float32)


def digits(numbers: NDArray[Any], present: NDArray[np.bool_] | None = None) -> Array:
    """Each number as text, or null where `present` is false."""
    texts = arrow.from_numpy(numbers, present).cast(pa.large_string())
    if numbers.dtype.kind == "i":
        return texts
    negative_zero = (numbers == 0) & np.signbit(numbers)
    if negative_zero.any():  # as `-0` it would be read as an integer, which has no such sign
        texts = pc.if_else(arrow.from_numpy(negative_zero), arrow.scalar("-0.0"), texts)
    if numbers.dtype != np.float32:
        return texts
    size = np.abs(numbers)
    # Shortest digits would pad a large count with zeros (16777218 as 16777220), and the true ones are no longer.
    in_full = (size == _MISREAD) | ((size > 2**24) & (size < 1e10))
    if not in_full.any():
        return texts
    with np.errstate(invalid="ignore"):
        return pc.if_else(arrow.from_numpy(in_full), digits(numbers.astype(np.float64), present), texts)


def time_digits(times: NDArray[np.float64]) -> Array:
    """As `digits`, with null for an unknown time."""
    return digits(times, ~np.isnan(times))


def behind(prefix: str, texts: Array) -> Array:
    return pc.binary_join_element_wise(arrow.scalar(prefix), texts, arrow.scalar("")) if prefix else texts


def lines(cells: Sequence[Array], separator: str) -> memoryview:
    """A line for each row of `cells`, which are columns of text. A null before the last column is left empty."""
    last = pc.binary_join_element_wise(cells[-1], arrow.scalar(""), arrow.scalar("\n"))
    rows = pc.binary_join_element_wise(*cells[:-1], last, arrow.scalar(separator), null_handling="replace")
    return arrow.joined_bytes(rows)


def printed(print_batch: Callable[[T], memoryview], batches: Iterable[T]) -> Iterator[memoryview]:
    """The text of each batch, in order. Arrow releases the GIL, so threads print a few batches ahead."""
    rest = iter(batches)
    first = list(itertools.islice(rest, _THREADS))
    if len(first) < _THREADS:
        return map(print_batch, first)
    return on_threads(print_batch, itertools.chain(first, rest), _THREADS)


class Batch(NamedTuple):
    """Rows of the long table: the label of each one's curve, and its point."""

    labels: Array
    points: Series


def long_batches(run: Run, label: Callable[[str], str]) -> Iterator[Batch]:
    """The points of a run, curve by curve. Short curves share a batch, so that many tags cost no more than few."""
    labels: list[str] = []
    pieces: list[Series] = []
    size = 0
    for tag, series in run.series.items():
        text = label(tag)
        row_size = len(text) + _NUMBERS_SIZE
        rows = max(1, BATCH_BYTES // row_size)
        for start in range(0, len(series), rows):
            piece = series if len(series) <= rows else series.take(slice(start, start + rows))
            size += row_size * len(piece)
            if pieces and (size > BATCH_BYTES or piece.values.dtype != pieces[0].values.dtype):
                yield _batch(labels, pieces)
                labels, pieces, size = [], [], row_size * len(piece)
            labels.append(text)
            pieces.append(piece)
    if pieces:
        yield _batch(labels, pieces)


def _batch(labels: list[str], pieces: list[Series]) -> Batch:
    owners = np.repeat(np.arange(len(pieces)), [len(piece) for piece in pieces])
    return Batch(arrow.from_texts(labels).take(arrow.from_numpy(owners)), Series.concatenate(pieces))
