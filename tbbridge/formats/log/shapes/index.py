"""Lines are sorted by shape, and each shape is read once."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tbbridge.errors import SourceError
from tbbridge.formats.conventions.numbers import with_plain_numbers
from tbbridge.formats.conventions.words import is_metric_word
from tbbridge.formats.log.cleaning.mending import mended, with_plain_bars
from tbbridge.formats.log.dialects.correcting import Corrector
from tbbridge.formats.log.fields.columns import fields_under
from tbbridge.formats.log.fields.parsing import read_line
from tbbridge.formats.log.options import LogOptions
from tbbridge.formats.log.shapes.headers import Headers
from tbbridge.formats.log.shapes.kinds import Kind, LineBlock, Variant
from tbbridge.formats.log.statements.duplicates import thinned
from tbbridge.lazy import lazy_regex

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from tbbridge.formats.log.pieces import Ints

#: Up to here every kind of line is read; after it, only those that recur or name a metric.
CROWDED = 5_000
MOST_KINDS = 30_000
#: A long line counts as one more kind for each so many bytes.
_BYTES_OF_A_KIND = 400
_NAMED_NUMBER = lazy_regex(rb"(?<![A-Za-z\x80-\xff])([A-Za-z\x80-\xff]{2,40})(?:[_@/-]?\x01)?['\"]?[ :=\[]{1,4}\x01")
_MOST_CHATTER = 500_000
#: From this many lines on, copies of lines are left out as they come.
_LONG_LOG = 200_000


class _Shape(NamedTuple):
    first: Variant
    labels: list[int]  # the slots of the numbers within its names
    variants: dict[bytes, Variant]


class ShapeIndex:
    """Sorts the lines of cleaned blocks into kinds. `passed_over` counts those left unread once it is `CROWDED`."""

    def __init__(self, label: str, options: LogOptions) -> None:
        self.kinds: list[Kind] = []
        #: For each kind, its variant and the heading that it stands under.
        self.origins: dict[Kind, tuple[Variant, Variant | None]] = {}
        self.line_count = 0
        self.passed_over = 0
        self.corrector = Corrector(options.dialects)
        self._label = label
        self._shapes: dict[bytes, _Shape] = {}
        self._options = options
        self._load = 0
        self._block_numbers = itertools.count()
        self._headers = Headers()

    def scanned(self, data: bytes) -> LineBlock:
        """Cleaned lines, ready for `add`. This changes nothing, so a thread can do it ahead."""
        data = with_plain_bars(data)
        return LineBlock(with_plain_numbers(data, self._options.decimal) if self._options.decimal else data)

    def add(self, block: LineBlock) -> None:
        if (better := mended(block.data, self._new_shapes(block))) is not block.data:
            block = LineBlock(better)
        block.first_line = self.line_count
        fresh = self._new_shapes(block)
        if self._load + len(fresh) > MOST_KINDS:
            # Refuse the log before parsing thousands of new shapes.
            self._check_room(sum(map(_names_metric, fresh[: 2 * MOST_KINDS])))
        self.line_count += len(block.scan.ids)
        found = list(self._variants(block))
        self._headers.advance(found, block)
        batches = {}
        for variant, rows in found:
            for heading, part in self._headers.split(variant, rows, block):
                if heading not in variant.kinds:
                    above = heading.reading if heading else None
                    header = above.message if above and above.header and variant.reading.row else ""
                    general = Kind(variant.reading, fields_under(above, variant.reading), header)
                    variant.kinds[heading] = self.corrector.corrected(general, variant, heading)
                    self.kinds.append(variant.kinds[heading])
                    self.origins[variant.kinds[heading]] = variant, heading
                    self._load += heading is not None
                kind = variant.kinds[heading]
                kind.count += len(part)
                kind.sample(block, part)
                if kind.is_kept:
                    batches[kind] = kind.cut(block, part, every_redraw=self._options.every_redraw)
        if self.line_count > _LONG_LOG:
            batches |= thinned(batches, next(self._block_numbers))
        for kind, batch in batches.items():
            kind.keep(batch)
        if self.line_count > _MOST_CHATTER:
            self._forget_chatter()

    def _new_shapes(self, block: LineBlock) -> list[bytes]:
        return [shape for shape in block.scan.shapes if shape not in self._shapes]

    def _forget_chatter(self) -> None:
        """Drop the numbers of kinds that far outnumber the training's lines, since they never become curves."""
        telling = sum(kind.count for kind in self.kinds if kind.is_telling)
        for kind in self.kinds:
            is_hopeless = not kind.is_telling and (telling or not kind.may_be_curves)
            if is_hopeless and kind.count > max(_MOST_CHATTER // 50, 4 * telling):
                kind.forget()

    def _variants(self, block: LineBlock) -> Iterator[tuple[Variant, Ints]]:
        for key, rows in zip(block.scan.shapes, _rows_by_id(block.scan.ids, len(block.scan.shapes)), strict=True):
            if is_new := key not in self._shapes:
                if not self._admits(key, len(rows)):
                    continue
                self._shapes[key] = _Shape(*self._read(block, rows), {})
            shape = self._shapes[key]
            if not shape.labels:
                yield shape.first, rows
                continue
            labels = np.stack([block.column(rows, slot) for slot in shape.labels], axis=1)
            if (labels == labels[0]).all():
                distinct, parts = labels[:1], [rows]
            else:
                distinct, which = np.unique(np.nan_to_num(labels), axis=0, return_inverse=True)
                if _names_metric(key):
                    self._check_room(len(distinct) - len(shape.variants))
                parts = [rows[part] for part in _rows_by_id(which.ravel(), len(distinct))]
            for values, part in zip(distinct, parts, strict=True):
                name = values.tobytes()
                if name not in shape.variants:
                    if not self._admits(key, len(part)):
                        continue
                    shape.variants[name] = shape.first if is_new and part is rows else self._read(block, part)[0]
                yield shape.variants[name], part

    def _read(self, block: LineBlock, rows: Ints) -> tuple[Variant, list[int]]:
        """The variant of these lines, and the slots of the numbers within its names."""
        # Of the first few lines, parse that with the most fractions: in `loss 0`, the value looks like a count.
        # A shape hides signs, and only `(+0.1)` proves that a bracket holds a change.
        lines = [block.line(row) for row in rows[:8].tolist()]
        text = max(lines, key=lambda line: (line.count(b"."), b"(+" in line)).decode(errors="replace")
        variant = Variant(read_line(text, self._options.date_order, self.corrector.prepare))
        return variant, self.corrector.study(variant)

    def _admits(self, shape: bytes, count: int) -> bool:
        if self._load >= CROWDED and not (count > 2 and self._load < 2 * CROWDED):
            if not _names_metric(shape):
                self.passed_over += count * (b"\1" in shape)
                return False
            self._check_room(1)
        self._load += 1 + len(shape) // _BYTES_OF_A_KIND
        return True

    def _check_room(self, more: int) -> None:
        if self._load + more > MOST_KINDS:
            raise SourceError(
                f"{self._label}: has more than {MOST_KINDS:,} different kinds of line; "
                "name the lines to read with --pattern, or leave some out with --ignore"
            )


def _names_metric(shape: bytes) -> bool:
    names = _NAMED_NUMBER.findall(shape)
    return any(is_metric_word(name.decode(errors="replace").lower()) for name in names)


def _rows_by_id(ids: NDArray[np.integer], count: int) -> Iterator[Ints]:
    order = np.argsort(ids.astype(np.uint16) if count < 1 << 16 else ids, kind="stable")
    start = 0
    for end in np.cumsum(np.bincount(ids, minlength=count)).tolist():
        yield order[start:end]
        start = end
