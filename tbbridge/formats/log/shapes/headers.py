"""Which heading each line stands under: a header row, a section of a box, a key, or a line that a dialect names."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from tbbridge.arrays import distinct
from tbbridge.formats.conventions.words import COUNTERS
from tbbridge.formats.log.fields import columns, phrases, titles
from tbbridge.formats.log.fields.parsing import ParsedLine, read_line
from tbbridge.formats.log.pieces import by_value, merged_with_owners
from tbbridge.formats.log.shapes.kinds import LineBlock, Variant
from tbbridge.formats.log.shapes.nesting import Nesting

if TYPE_CHECKING:
    from tbbridge.formats.log.pieces import Ints, Mask

    Parts = Iterable[tuple[Variant | None, Ints]]

#: How many other lines may stand between a header and its first row, unless the header is unmistakable.
_HEADER_REACH = 4
_MOST_HEADER_LINES = 3
#: How many lines of other processes may stand between two lines of a header.
_MOST_INTERRUPTIONS = 50
_MOST_HEADERS = 50
_MOST_DERIVED = 1000
#: A column of words with more values than this holds ids, which tell no curves apart.
_MOST_ROW_KEYS = 100
_REMEMBERED_ROWS = 1000


class Headers:
    """Where the headings stand, so that each line finds the one it is under."""

    def __init__(self) -> None:
        self._places: dict[Variant, Ints] = {}
        #: The headings at the end of the last block, whose rows or second line may follow in this one.
        self._waiting: list[tuple[Variant, Ints]] = []
        self._row_lines: Ints = np.zeros(0, np.int64)
        self._joined = functools.cache(_joined)
        #: The headers under which each variant has been the first row.
        self._begun: dict[Variant, set[Variant]] = {}
        self._derived: dict[tuple[Variant, object], Variant] = {}
        self._nesting = Nesting()
        self._fit = functools.cache(_fit)

    def advance(self, found: list[tuple[Variant, Ints]], block: LineBlock) -> None:
        """Move on to the next block. A header counts only if some row follows it closely, or it is unmistakable."""
        self._nesting.advance(found, block)
        first_line, end_line = block.first_line, block.first_line + len(block.scan.ids)
        rows = [rows + first_line for variant, rows in found if variant.reading.row or variant.reading.box]
        self._row_lines = np.sort(np.concatenate([self._row_lines[-_REMEMBERED_ROWS:], *rows]))
        latest = sorted(self._places, key=lambda each: (_is_sure(each), self._places[each][-1]))[-_MOST_HEADERS:]
        self._places = {
            variant: lines[-1:] for variant, lines in self._places.items() if variant.reading.opens or variant in latest
        }
        headings = [(variant, rows + first_line) for variant, rows in found if _may_head(variant.reading)]
        headings = self._continued(self._waiting + headings)
        self._waiting = [(each, lines[-1:]) for each, lines in headings if lines[-1] + _HEADER_REACH >= end_line]
        following = np.append(self._row_lines, end_line + 2 * _HEADER_REACH)
        for variant, lines in headings:
            if not variant.reading.opens and not _is_unmistakable(variant):
                lines = lines[following[np.searchsorted(following, lines, "right")] - lines <= _HEADER_REACH]
            room = _MOST_HEADERS * (4 if _is_sure(variant) else 3)
            if len(lines) and (variant in self._places or variant.reading.opens or len(self._places) < room):
                self._places[variant] = np.sort(np.append(self._places.get(variant, lines[:0]), lines))

    def _continued(self, headings: list[tuple[Variant, Ints]]) -> list[tuple[Variant, Ints]]:
        """`headings`, with each header that goes on from the line above replaced by the header that both make."""
        if not headings:
            return []
        variants = [variant for variant, _ in headings]
        places, owners = merged_with_owners([lines for _, lines in headings])
        has_no_row_between = np.diff(np.searchsorted(self._row_lines, places)) == 0
        lower = np.flatnonzero(has_no_row_between & (np.diff(places) <= _MOST_INTERRUPTIONS)) + 1
        own, is_adjacent = owners.copy(), np.diff(places, prepend=-2) == 1
        # Each pass carries titles one line further down: groups, names, units.
        for _ in range(_MOST_HEADER_LINES - 1):
            uppers = np.roll(owners, 1)
            for part in by_value(lower, ((uppers * len(variants) + own) * 2 + is_adjacent)[lower]):
                line = part[0]
                variants.append(self._joined(variants[uppers[line]], variants[own[line]], bool(is_adjacent[line])))
                owners[part] = len(variants) - 1
        return [(variants[owners[part[0]]], places[part]) for part in by_value(np.arange(len(places)), owners)]

    def split(self, variant: Variant, rows: Ints, block: LineBlock) -> Parts:
        """The rows of `variant` by the heading that they stand under. One that a dialect names comes first."""
        wanted = variant.reading.belongs_under
        openers = [heading for heading in self._places if heading.reading.opens & wanted] if wanted else []
        for opener, own in self._nearest(openers, rows, block):
            for heading, part in [(opener, own)] if opener else self._split_by_header(variant, own, block):
                if heading:
                    yield from self._split_by_words(heading, variant, part, block)
                else:
                    yield from self._nesting.split(part) if variant.reading.is_entry else [(None, part)]

    def _nearest(self, headings: list[Variant], rows: Ints, block: LineBlock) -> Parts:
        """`rows` by which of `headings` is the nearest above them."""
        return _parts(headings, self._above(headings, rows + block.first_line)[0], rows) if headings else [(None, rows)]

    def _split_by_header(self, variant: Variant, rows: Ints, block: LineBlock) -> Parts:
        row, box, lines = variant.reading.row, variant.reading.box, rows + block.first_line
        if box and box.is_indented:
            return self._nearest([heading for heading in self._places if heading.reading.box], rows, block)
        fits = {heading: fit for heading in self._places if (fit := self._fit(heading, variant))} if row else {}
        if not fits:
            return self._split_by_filled_columns(variant, rows, block)
        fitting = [heading for heading, fit in fits.items() if fit.is_sure] or list(fits)
        fitting = self._without_interludes(fitting, variant, lines)
        chosen, starts = self._above(fitting, lines)
        # A labelled row or a few numbers could be prose, so they count only while the table goes on.
        is_loose = np.array([fits[heading].could_be_prose for heading in fitting])
        if is_loose.any():
            chosen[is_loose[chosen] & self._has_left(starts, lines)] = -1
        # The rows of a table that is not read do not fall to an earlier header.
        if unread := [heading for heading in self._places if heading not in fits and _is_as_wide(heading, variant)]:
            others, other_starts = self._above(unread, lines)
            chosen[(others >= 0) & (other_starts > starts) & ~self._has_left(other_starts, lines)] = -1
        return _parts(fitting, chosen, rows)

    def _without_interludes(self, headings: list[Variant], variant: Variant, lines: Ints) -> list[Variant]:
        """Rows that began under `epoch loss lr` stay there after a table `class P R` that began with other rows."""
        begun = self._begun.setdefault(variant, set())
        for heading in set(headings) - begun:
            if np.isin(self._row_lines[self._first_rows(self._places[heading])], lines).any():
                begun.add(heading)
        if not any(_starts_with_counter(heading) for heading in begun.intersection(headings)):
            return headings
        return [heading for heading in headings if heading in begun or _starts_with_counter(heading)]

    def _above(self, headings: list[Variant], lines: Ints) -> tuple[Ints, Ints]:
        """For each line, which of `headings` is the nearest above it, or -1, and on which line."""
        places, owners = merged_with_owners([self._places[heading] for heading in headings])
        above = np.searchsorted(places, lines) - 1
        return np.where(above >= 0, owners[above], -1), places[above]

    def _first_rows(self, starts: Ints) -> Ints:
        """The index in `_row_lines` of the first row under each of these headers."""
        return np.searchsorted(self._row_lines, starts).clip(max=len(self._row_lines) - 1)

    def _has_left(self, starts: Ints, lines: Ints) -> Mask:
        """Whether more other lines than rows stand between each line and the first row of its table."""
        firsts = self._first_rows(starts)
        rows_between = np.searchsorted(self._row_lines, lines) - firsts
        is_carried = (starts < self._row_lines[0] - _HEADER_REACH) & (len(self._row_lines) > _REMEMBERED_ROWS)
        has_left: Mask = (lines - self._row_lines[firsts] - 2 * rows_between >= 2 * _HEADER_REACH) & ~is_carried
        return has_left

    def _split_by_words(self, heading: Variant, variant: Variant, rows: Ints, block: LineBlock) -> Parts:
        """Group rows by the digits in their cells of words, which their shape does not tell: `fp16` and `fp32`."""
        row = variant.reading.row
        slots = row.text_slots if row and self._fit(heading, variant) else ()
        digits = [np.nan_to_num(block.column(rows, slot)) for slot in slots]
        if not digits or any(len(distinct(each)) > _MOST_ROW_KEYS for each in digits):
            yield heading, rows
            return
        groups = [np.arange(len(rows))]
        for each in digits:
            groups = [part for group in groups for part in by_value(group, each[group])]
        for group in groups:
            part, key = rows[group], (heading, (variant, *(each[group[0]] for each in digits)))
            if key not in self._derived and len(self._derived) < _MOST_DERIVED:
                example = read_line(block.line(part[0]).decode(errors="replace"), None).row
                self._derived[key] = Variant(replace(heading.reading, row=example))
            yield self._derived.get(key, heading), part

    def _split_by_filled_columns(self, variant: Variant, rows: Ints, block: LineBlock) -> Parts:
        """Group rows with blank cells by the columns that they fill, which their shape does not tell."""
        row = variant.reading.row
        headings = [heading for heading in self._places if _is_sure(heading)] if row and row.is_plain else []
        if not headings:
            return [(None, rows)]
        lines = rows + block.first_line
        chosen, starts = self._above(headings, lines)
        # Only in the unbroken rows under the header: after a caption, the numbers are something else.
        firsts = self._first_rows(starts)
        chosen[lines - self._row_lines[firsts] != np.searchsorted(self._row_lines, lines) - firsts] = -1
        found: dict[Variant | None, list[int]] = {}
        for number, index in zip(rows.tolist(), chosen.tolist(), strict=True):
            partial = self._partial(headings[index], block.line(number)) if index >= 0 else None
            found.setdefault(partial, []).append(number)
        return [(partial, np.array(numbers)) for partial, numbers in found.items()]

    def _partial(self, heading: Variant, row: bytes) -> Variant | None:
        """`heading` with only the columns that `row` fills."""
        header = heading.reading.header
        if header is None or header.delimiter == "\t":
            return None
        filled = titles.titles_above(header.text, row.decode(errors="replace"))
        if filled and (heading, filled) not in self._derived and len(self._derived) < _MOST_DERIVED:
            partial = header._replace(cuts={len(filled): filled})
            self._derived[heading, filled] = Variant(replace(heading.reading, header=partial))
        return self._derived.get((heading, filled))


def _parts(headings: list[Variant], chosen: Ints, rows: Ints) -> Parts:
    return [(headings[index] if index >= 0 else None, rows[chosen == index]) for index in distinct(chosen).tolist()]


def _joined(above: Variant, below: Variant, is_adjacent: bool) -> Variant:
    upper, lower = above.reading.header, below.reading.header
    header = titles.continued(upper, lower, is_adjacent=is_adjacent) if upper and lower else lower
    if header is None or header == lower:
        return below
    if header == upper and not below.reading.opens:
        return above
    message = " | ".join(title.name for title in header.titles)
    return Variant(replace(below.reading, header=header, message=message))


def _fit(heading: Variant, variant: Variant) -> columns.Fit | None:
    header, row = heading.reading.header, variant.reading.row
    return columns.fit(header, row) if header and row else None


def _is_as_wide(heading: Variant, variant: Variant) -> bool:
    header, row = heading.reading.header, variant.reading.row
    if not (header and row and (header.is_sure or header.delimiter) and header.delimiter == row.delimiter):
        return False
    return any(len(cut.cells) + bool(cut.label) in header.cuts for cut in row.cuts)


def _may_head(line: ParsedLine) -> bool:
    return bool(line.opens or line.header or (line.box and line.box.slot is None))


def _is_sure(heading: Variant) -> bool:
    return bool(heading.reading.header and heading.reading.header.is_sure)


def _starts_with_counter(heading: Variant) -> bool:
    header = heading.reading.header
    return header is not None and phrases.role_of(header.titles[0].name) in COUNTERS


def _is_unmistakable(heading: Variant) -> bool:
    """Whether a header holds however far off its first row is, as after warnings: `Epoch  loss  acc`."""
    header = heading.reading.header
    return bool(
        header and header.known > 1 and len(header.titles) > 2 and (header.delimiter or "  " in header.text.strip())
    )
