"""The lines that read alike, and the numbers taken from them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tbbridge.arrays import changes, rises
from tbbridge.formats.conventions.numbers import may_have_thousands_commas, to_float
from tbbridge.formats.conventions.words import COUNTERS, Role
from tbbridge.formats.log.fields.field import Field, Use
from tbbridge.formats.log.fields.parsing import ParsedLine
from tbbridge.formats.log.fields.phrases import TELLING
from tbbridge.formats.log.fields.prefixes import Bar
from tbbridge.formats.log.pieces import index_type
from tbbridge.formats.log.shapes.packing import WORTH_PACKING, PackedColumn
from tbbridge.lazy import lazy_regex
from tbbridge.native import text as native

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from tbbridge.formats.log.pieces import Floats, Ints
    from tbbridge.formats.log.shapes.spilling import SpillFile

_NUMBER = lazy_regex(native.NUMBER.encode())
#: The extras that are zero, and not NaN, on a line without them. "thinned" numbers the blocks cleared of duplicates.
_MARKS: dict[str, type] = {"redrawn": np.bool_, "thinned": np.uint8}
#: A sample has about so many values, from the first so many lines of each block.
_SAMPLE_SIZE, _SAMPLE_REACH = 8, 1000
_CAPTION = lazy_regex(r"(?=.{3,80}$)\W*[^\W\d]\w*(?:\W+\w+){0,7}\W*")


class LineBlock:
    """A scanned stretch of the log. The index that takes it sets `first_line`, the number of lines before it."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.first_line = 0
        self.scan = native.scan(data)

    def line(self, row: int) -> bytes:
        return self.data[self.scan.starts[row] : self.scan.starts[row + 1]]

    def column(self, rows: Ints, slot: int) -> Floats:
        return self.scan.numbers[self.scan.firsts[rows] + slot]


class KindBatch(NamedTuple):
    """The numbers of some lines of one kind. `values` and `totals` go by the index of their field."""

    lines: Ints
    values: dict[int, NDArray[Any]]
    totals: dict[int, Floats]
    #: The date and seconds of each line, and the position and total of its bar, as far as it has them.
    extras: dict[str, NDArray[Any]]

    def take(self, keep: NDArray[np.bool_]) -> KindBatch:
        return KindBatch(
            self.lines[keep],
            {index: values[keep] for index, values in self.values.items()},
            {index: totals[keep] for index, totals in self.totals.items()},
            {name: extra[keep] for name, extra in self.extras.items()},
        )


class Kind:
    """Lines of one shape, with the same numbers in their names and under the same header."""

    def __init__(self, reading: ParsedLine, fields: list[Field], header: str = "") -> None:
        self.reading = reading
        self.fields = fields
        self.header = header
        self.count = 0
        self.first_line = self.last_line = -1
        self._lines = PackedColumn()
        self.values = {index: PackedColumn() for index, field in enumerate(fields) if _is_worth_keeping(field)}
        #: The first different values of each other field, to tell whether it changes.
        self.samples: dict[int, list[float]] = {}
        self.thinned = 0  # how many lines were left out as copies while the log was read
        self.unfinished = 0  # how many passes of its bar were left out for stopping short
        self._totals = {index: PackedColumn() for index in self.values if fields[index].total is not None}
        self._extras: dict[str, PackedColumn] = {}
        # The date is kept only where it changes.
        self._date_lines, self._dates, self._date = PackedColumn(), PackedColumn(), np.nan
        #: Whether it is a few words that may announce values: `GPU time`, `Decode (64 tokens):`.
        is_announcement = reading.message.rstrip().endswith(":") and all(field.is_whole for field in fields)
        self.is_caption = (is_announcement or not self.values) and bool(_CAPTION.fullmatch(reading.message))
        self.is_caption &= not reading.bar and not any(field.role in COUNTERS for field in fields)
        self.is_kept = bool(
            self.values or self.is_caption or reading.bar or reading.is_pair or reading.heading or reading.box
        )
        #: Whether a name, a header, a bar or a rising first number shows that a training printed these lines.
        self.is_telling = bool(
            header or reading.bar or reading.box or any(f.role in TELLING and not f.is_prose for f in fields)
        )
        self.may_be_curves = any(field.is_marked for field in fields) or reading.row is not None
        self._has_decimal_comma = False
        self._last_position = 0.0
        self._restarts = 0

    def sample(self, block: LineBlock, rows: Ints) -> None:
        for index, field in enumerate(self.fields):
            if index not in self.values and len(sample := self.samples.setdefault(index, [])) < _SAMPLE_SIZE:
                values = np.append(sample[-1:] or np.nan, block.column(rows[:_SAMPLE_REACH], field.slot))
                sample += values[1:][changes(values)][:_SAMPLE_SIZE].tolist()

    def forget(self) -> None:
        """Give up the stored numbers. From here on they are only sampled."""
        self._lines, self.values, self._totals, self._extras, self.is_kept = PackedColumn(), {}, {}, {}, False

    def _without_passing_states(self, block: LineBlock, rows: Ints, bar: Bar) -> Ints:
        """`rows` without the middle of each long stretch of redraws. A bar that may span the training keeps all."""
        if bar.position is None:
            return rows
        positions = block.column(rows, bar.position)
        goes_back = np.diff(positions, prepend=self._last_position) < 0
        self._restarts += int(goes_back.sum())
        self._last_position = positions[-1]
        if len(rows) < WORTH_PACKING or (self.values and self._restarts < 2):
            return rows
        carries_on = (np.diff(rows) <= 2) & ~goes_back[1:]
        for slot in (bar.total, *(field.slot for field in self.fields if field.role in (Role.EPOCH, Role.CYCLE))):
            if slot is not None:
                carries_on &= np.diff(block.column(rows, slot)) == 0
        if not self.values:
            carries_on &= np.diff(rows) == 1
        ends: Ints = rows[~(np.append(False, carries_on) & np.append(carries_on, False))]
        return ends

    def cut(self, block: LineBlock, rows: Ints, *, every_redraw: bool) -> KindBatch:
        """The numbers that are worth keeping from these lines of the block."""
        if self.reading.bar and not every_redraw:
            rows = self._without_passing_states(block, rows, self.reading.bar)
        if not self.is_telling and self.values and len(rows) > WORTH_PACKING:
            first = block.column(rows, self.fields[min(self.values)].slot)
            self.is_telling = bool(rises(first).mean() > 0.9)
        firsts = block.scan.firsts[rows].astype(np.intp)

        def column(slot: int) -> Floats:
            return block.scan.numbers[firsts + slot]

        batch = KindBatch(rows + block.first_line, {}, {}, {})
        grouped = self._grouped(block, rows)
        for index in self.values:
            field = self.fields[index]
            if field.terms:
                batch.values[index] = np.sum([column(slot) * factor for slot, factor in field.terms], 0).round(9)
            else:
                batch.values[index] = grouped[index] if field.groups > 1 else column(field.slot)
            if field.total is not None:
                batch.totals[index] = column(field.total)
        if self.reading.stamp and self.values:
            batch.extras["date"], batch.extras["seconds"] = self.reading.stamp.take(column)
        if bar := self.reading.bar:
            for name, slot in (("position", bar.position), ("total", bar.total)):
                if slot is not None:
                    batch.extras[name] = column(slot)
        return batch

    def keep(self, batch: KindBatch) -> None:
        if not len(batch.lines):
            return
        self.first_line = int(batch.lines[0]) if self.first_line < 0 else self.first_line
        self.last_line = int(batch.lines[-1])
        if "thinned" in batch.extras and "thinned" not in self._extras:
            self._extras["thinned"] = PackedColumn()
            self._extras["thinned"].add(np.zeros(len(self._lines), np.uint8))
        elif "thinned" in self._extras:
            batch.extras.setdefault("thinned", np.zeros(len(batch.lines), np.uint8))
        self._lines.add(batch.lines)
        for index, values in batch.values.items():
            self.values[index].add(values)
        for index, totals in batch.totals.items():
            self._totals[index].add(totals)
        for name, extra in batch.extras.items():
            if name == "date":
                is_new = changes(np.append(self._date, extra))
                self._date_lines.add(batch.lines[is_new])
                self._dates.add(extra[is_new])
                self._date = extra[-1]
            else:
                self._extras.setdefault(name, PackedColumn()).add(extra)

    def spill(self, file: SpillFile) -> None:
        for column in (self._lines, *self.values.values(), *self._totals.values(), *self._extras.values()):
            column.spill(file)

    def lines(self, *, release: bool = False) -> Ints:
        return self._lines.whole(index_type(self.last_line), release=release)

    def dates(self) -> tuple[Ints, Floats]:
        """The lines on which the printed date changes, and what it changes to."""
        return self._date_lines.whole(np.int64), self._dates.whole()

    def everything(self, *, release: bool) -> KindBatch:
        """All kept numbers except the dates. With `release` the kind gives them up, to save memory."""
        values: dict[int, NDArray[Any]] = {}
        for index, store in self.values.items():
            # As integers, a count needs no copy to be the steps.
            may_count = not values or self.fields[index].role in COUNTERS
            dtype = np.int64 if may_count and store.holds_whole_numbers() else np.float64
            values[index] = store.whole(dtype, release=release)
        return KindBatch(
            self.lines(
                release=release and not (self.reading.heading or self.reading.box or self.is_caption or not self.values)
            ),
            values,
            {index: store.whole(release=release) for index, store in self._totals.items()},
            {name: store.whole(_extra_type(name, store), release=release) for name, store in self._extras.items()},
        )

    def _grouped(self, block: LineBlock, rows: Ints) -> dict[int, Floats]:
        """The values with commas, which the scan took for several numbers.

        `1,250` is over a thousand, unless a line of this kind has shown a decimal comma, as in `0,5`.
        """
        fields = {index: self.fields[index] for index in self.values if self.fields[index].groups > 1}
        if not fields:
            return {}
        lines = [_NUMBER.findall(block.line(row)) for row in rows.tolist()]
        texts = {
            index: [b",".join(found[field.slot : field.slot + field.groups]).decode() for found in lines]
            for index, field in fields.items()
        }
        if not self._has_decimal_comma and all(all(map(may_have_thousands_commas, each)) for each in texts.values()):
            return {index: np.array([float(text.replace(",", "")) for text in each]) for index, each in texts.items()}
        self._has_decimal_comma = True
        # A text that is no number gives None, which NumPy stores as NaN.
        return {index: np.array([to_float(text, ",") for text in each], np.float64) for index, each in texts.items()}


class Variant:
    """The lines of a shape that have the same numbers in their names: `top1 0.5` and `top5 0.8` are two variants."""

    def __init__(self, reading: ParsedLine) -> None:
        self.reading = reading
        self.kinds: dict[Variant | None, Kind] = {}


def missing_extra(name: str, size: int) -> NDArray[Any]:
    return np.broadcast_to(_MARKS[name](0) if name in _MARKS else np.nan, size)


def _extra_type(name: str, store: PackedColumn) -> type:
    if name in _MARKS:
        return _MARKS[name]
    return np.int64 if name == "position" and store.holds_whole_numbers() else np.float64


def _is_worth_keeping(field: Field) -> bool:
    if field.pinned:
        return field.pinned.use not in (Use.TIME, Use.LEFT_OUT)
    return not field.is_prose and field.role not in (Role.CLOCK, Role.ESTIMATE)
