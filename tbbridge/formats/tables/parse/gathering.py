"""Gathering the cells of a table block by block: numbers into growing arrays, and much text into a temporary file."""

from __future__ import annotations

import bisect
import collections
import contextlib
import functools
import itertools
import math
import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from tbbridge.arrays import rises
from tbbridge.formats.conventions.steps import whole
from tbbridge.formats.tables import arrow, names
from tbbridge.formats.tables.arrow import Array
from tbbridge.formats.tables.growing import GrowingArray, GrowingRows
from tbbridge.formats.tables.rows import Rows, as_array, compact, shifted
from tbbridge.formats.tables.table import Column
from tbbridge.parallel import on_threads, pools_take_work

T = TypeVar("T")

#: A column's name, and a number that tells apart columns of one name.
Key = tuple[str, int]

_MOST_THREADS = 3
_MOST_TEXT_IN_MEMORY = 1 << 24
_ROWS_IN_PART = 900_000  # with one more block, it is about a chunk
_ROWS_PER_CURVE = 30_000  # small parts reuse their memory, but each costs time for each curve in it
#: A column with more distinct texts, or more characters in them, is free text.
_MOST_LABELS, _MOST_CHARACTERS = 250_000, 1 << 25


class ColumnPiece(NamedTuple):
    """A stretch of a column: numbers, or an Arrow array of text.

    `is_parsed` says that the numbers were text, and `proves_point` that this had a decimal point beyond doubt.
    """

    rows: Rows
    cells: Any
    is_parsed: bool = False
    proves_point: bool = False

    @property
    def is_text(self) -> bool:
        return not isinstance(self.cells, np.ndarray)


class RowBlock(NamedTuple):
    """Some rows of a table: the line of each, and their cells, whose rows count from 0."""

    lines: Rows
    pieces: list[tuple[Key, ColumnPiece]]


def merged(pieces: Sequence[ColumnPiece]) -> ColumnPiece:
    """One piece from several in any order, which are all numbers or all plain text."""
    if len(pieces) == 1:
        return pieces[0]
    rows = np.concatenate([as_array(piece.rows) for piece in pieces])
    cells = (pa.concat_arrays if pieces[0].is_text else np.concatenate)([piece.cells for piece in pieces])
    if rises(rows).all():
        return ColumnPiece(compact(rows), cells)
    order = np.argsort(rows, kind="stable")
    return ColumnPiece(compact(rows[order]), cells.take(arrow.from_numpy(order) if pieces[0].is_text else order))


class TextStore:
    """Keeps arrays of text: the first in memory, and the rest in a nameless file."""

    def __init__(self) -> None:
        self._size = 0

    def keep(self, cells: Array) -> Callable[[], Array]:
        """Returns a function that gives `cells` back."""
        self._size += cells.nbytes
        if self._size <= _MOST_TEXT_IN_MEMORY:
            return lambda: cells
        start = self._file.seek(0, os.SEEK_END)
        batch = pa.RecordBatch.from_arrays([cells], ["cells"])
        with pa.ipc.new_stream(self._file, batch.schema) as writer:
            writer.write_batch(batch)
        return functools.partial(self._load, start)

    def _load(self, start: int) -> Array:
        self._file.seek(start)
        return pa.ipc.open_stream(self._file).read_next_batch()[0]

    @functools.cached_property
    def _file(self) -> IO[bytes]:
        import tempfile

        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file


class Texts(Sequence[str]):
    """The cells of a column that are text, in pieces that each store their distinct texts once."""

    def __init__(self, store: TextStore) -> None:
        self._store = store
        self._pieces: list[tuple[Rows, Callable[[], Array]]] = []
        self._starts = [0]
        self._loaded: tuple[int, list[str]] = (0, [])  # a piece's start and cells

    def add(self, rows: Rows, cells: Array) -> None:
        if len(rows):
            self._add(rows, self._store.keep(arrow.encoded(cells)))

    def _add(self, rows: Rows, load: Callable[[], Array]) -> None:
        self._pieces.append((rows, load))
        self._starts.append(len(self) + len(rows))

    def pieces(self, *, backwards: bool = False) -> Iterator[tuple[Rows, Array]]:
        """Each piece's rows, and its cells as a `DictionaryArray`."""
        return ((rows, load()) for rows, load in self._pieces[:: -1 if backwards else 1])

    def distinct(self) -> Iterator[Array]:
        """The texts of each piece, once each."""
        return (cells.dictionary for _, cells in self.pieces())

    def changed(self, change: Callable[[Rows, Array], tuple[Rows, Array] | None]) -> Texts:
        """These texts with what `change` gives for each piece, which is None for one that stays."""
        texts = Texts(self._store)
        for rows, load in self._pieces:
            if piece := change(rows, load()):
                texts.add(*piece)
            else:
                texts._add(rows, load)
        return texts

    def column(self, name: str, *, may_be_free: bool = True) -> Column:
        """The column of labels. Free text, such as dates or prompts, stays where it is, with a label for each cell."""
        rows, codes = GrowingRows(), GrowingArray()
        for each, _ in self._pieces:
            rows.extend(each)
        known: dict[str, int] = {}
        characters = 0
        for _, cells in self.pieces():
            texts = cells.dictionary.to_pylist()
            characters += sum(len(text) for text in texts if text not in known)
            numbers = [known.setdefault(text, len(known)) for text in texts]
            if may_be_free and (len(known) > _MOST_LABELS or characters > _MOST_CHARACTERS):
                return Column(name, as_array(range(len(self))), rows.rows(), self)
            codes.extend(np.array(numbers, np.min_scalar_type(len(known))).take(arrow.codes_of(cells)))
        return Column(name, codes.array(), rows.rows(), list(known))

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[str]:
        return itertools.chain.from_iterable(arrow.decoded(cells).to_pylist() for _, cells in self.pieces())

    def __getitem__(self, position: Any) -> Any:
        start, cells = self._loaded
        if not start <= position < start + len(cells):
            number = bisect.bisect_right(self._starts, position) - 1
            start, cells = self._loaded = self._starts[number], arrow.decoded(self._pieces[number][1]()).to_pylist()
        return cells[position - start]


class Cells:
    """The cells of one column, as numbers and texts. Each of the two must be added in the order of the rows."""

    def __init__(self, store: TextStore | None = None) -> None:
        self.texts = Texts(store or TextStore())
        self.is_parsed = self.proves_point = False
        self._rows, self._numbers = GrowingRows(), GrowingArray()

    def add(self, piece: ColumnPiece, start: int = 0) -> None:
        """Add a piece whose rows count from `start`."""
        if not len(piece.rows):
            return
        rows = shifted(piece.rows, start) if start else piece.rows
        if piece.is_text:
            self.texts.add(rows, piece.cells)
        else:
            self._rows.extend(rows)
            self._numbers.extend(piece.cells)
            self.is_parsed |= piece.is_parsed
            self.proves_point |= piece.proves_point

    def numbers(self, name: str = "") -> Column:
        return Column(name, self._numbers.array(), self._rows.rows())


class Gathered:
    """The cells of `size` rows. `is_part` says that the table has further rows in another `Gathered`."""

    def __init__(self, *, is_part: bool = False) -> None:
        self.columns: dict[Key, Cells] = collections.defaultdict(functools.partial(Cells, TextStore()))
        self.lines = GrowingRows()
        self.size = 0
        self.is_part = is_part

    def add(self, block: RowBlock) -> None:
        for key, piece in block.pieces:
            self.columns[key].add(piece, self.size)
        self.lines.extend(block.lines)
        self.size += len(block.lines)


class _LateFlawError(Exception):
    """Parts of a table have been given out, and now it needs inference, which takes all rows."""


def in_parts_if_flawless(read: Callable[[bool], T]) -> T:
    """`read(True)`, which passes that flag on to `gather`; or, after a late flaw, `read(False)`."""
    with contextlib.suppress(_LateFlawError):
        return read(True)
    return read(False)


def gather(blocks: Iterable[RowBlock], in_parts: bool) -> Iterator[Gathered]:
    """All blocks as one table. Our long layout leaves nothing to infer, so it can come `in_parts` while flawless."""
    gathered = Gathered()
    for block in blocks:
        in_parts = in_parts and _is_flawless(block)
        if gathered.is_part and not in_parts:
            raise _LateFlawError
        if in_parts and gathered.size >= min(_ROWS_IN_PART, _ROWS_PER_CURVE * _most_curves(block)):
            gathered.is_part = True
            yield gathered
            gathered = Gathered(is_part=True)
        gathered.add(block)
    yield gathered
    if gathered.is_part:
        pa.default_memory_pool().release_unused()  # the writer needs room, and allocates elsewhere


def _is_flawless(block: RowBlock) -> bool:
    """Whether the block is in our long layout, with text for names, numbers for the rest, and a step in each row."""
    if not names.is_long([name for (name, _), _ in block.pieces]):
        return False
    pieces = [piece for _, piece in block.pieces]
    if any(len(piece.rows) and piece.is_text != (at < 2) for at, piece in enumerate(pieces)):
        return False
    return len(pieces[2].rows) == len(block.lines) and bool(whole(pieces[2].cells).all())


def _most_curves(block: RowBlock) -> int:
    """A bound on the curves in a block of our long layout."""
    labels = (piece.cells for _, piece in block.pieces[:2] if piece.is_text)
    return math.prod(len(getattr(cells, "dictionary", cells)) for cells in labels)


def parsed_ahead(parse: Callable[[bytes], T], blocks: Iterator[bytes]) -> Iterator[T]:
    """`parse` of each block, in order; on threads, if there are several."""
    first = list(itertools.islice(blocks, 2))
    has_use_for_threads = len(first) > 1 and pools_take_work()
    blocks = put_back(first, blocks)
    if has_use_for_threads:
        return on_threads(parse, blocks, min(_MOST_THREADS, os.cpu_count() or 1))
    return map(parse, blocks)


def put_back(taken: list[bytes], blocks: Iterator[bytes]) -> Iterator[bytes]:
    """As `itertools.chain`, which would hold on to what was taken."""
    while taken:
        yield taken.pop(0)
    yield from blocks
