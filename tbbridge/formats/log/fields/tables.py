"""What a line is to the lines around it: a row of numbers, a line of a box, or a key over others."""

from __future__ import annotations

import itertools
import re
from typing import NamedTuple

from tbbridge.formats.log.fields import phrases
from tbbridge.formats.log.fields.line import CUT, LETTER, Line, pattern
from tbbridge.lazy import lazy_regex

# From the surest way of separating cells to the loosest. A cell starts and ends with no blank, quote or bar.
_CELLS = [
    lazy_regex(rf"[^{separators} \t\x04|](?:{inside}*[^{separators} \t\x04|])?")
    for separators, inside in (
        ("│┃║", "[^|│┃║]"),
        ("", r"[^\t]"),
        (",;", "[^,;]"),
        (r"\s", r"(?:\S| (?=\S))"),
        (r"\s", r"\S"),
    )
]
_DELIMITER = lazy_regex(r"[|│┃║\t]|^[^\s,]+(?:,[^\s,]+)+$")
_NUMERIC_CELL = pattern(
    r"\**[\[(]?(?P<number><N>(?:,<N>)*)(?P<total> ?/ ?<N>)?(?P<unit> ?[^\W\d]{1,3}(?:/s)?|%|×|/s)?[\])]?:?\**"
    r"(?: ?(?:±|\+/?-) ?(?P<spread><N>)[^()]*| ?\([^()]*\)?)?"
)
_THOUSANDS = lazy_regex(r"[^,]+|-?\d{1,3}(?:,\d{3})+(?:\.\d+)?")
_LIST_CELL = pattern(r"\[<N>(?:,? <N>){1,20}\]")
_SEVERAL_NUMBERS = pattern(r"<N>(?: <N>)+")
_EMPTY_CELL = lazy_regex(rf"[{CUT}]+|-+|(?i:n/?a|none|no log)")
WORD = lazy_regex(rf"[^\W\d_{LETTER}]")
_NAME_BEFORE_NUMBER = lazy_regex(r"([^\W\d]*) *([:=]?) *\x01")
_LEAD = lazy_regex(rf"(?:\s*{CUT}[{CUT}\s-]*)?\s*(?:\w+: +(?=\S+,))?")
_BOXED = pattern(r"[\x03 ]*[|│┃](?P<indent> *)(?P<name>[^|│┃\x01]*[^|│┃\x01 ]) *[|│┃] *(?P<value><N>)? *%? *[|│┃] *$")
_PARENT_KEY = lazy_regex(r"[\s\x04]*([\w/@.-]{1,60}|[^\W\d][A-Za-z _/-]{1,40})\x04? ?: ?\{?\s*")
_CHECKPOINT = lazy_regex(r"(?i)ckpt|checkpoint")
_MOST_COLUMNS = 200


class Cell(NamedTuple):
    start: int
    end: int
    slot: int | None = None
    total: int | None = None
    spread: int | None = None  # the slot of the 0.1 in `0.5 ± 0.1`
    unit: str = ""
    name: str = ""  # if the cell has a name of its own: `loss=0.3`
    size: int = 1  # of a list
    groups: int = 1  # 2 for `1,024`
    is_fraction: bool = False  # with no unit
    text: str = ""  # if the cell holds words


class RowCut(NamedTuple):
    """One way of cutting a row. A first cell of words is its label."""

    label: Cell | None
    cells: tuple[Cell, ...]


class NumberRow(NamedTuple):
    cuts: list[RowCut]
    delimiter: str
    labels: tuple[int, ...]  # slots of the numbers within the label
    text_slots: tuple[int, ...]  # and within the other cells of words

    @property
    def is_plain(self) -> bool:
        """Whether it is several numbers and nothing else."""
        label, cells = self.cuts[-1]
        return not label and len(cells) > 1 and all(cell.slot is not None for cell in cells)


class Box(NamedTuple):
    """A line `| name | value |`. With no value, and a name that ends in a slash, it starts a section."""

    name: str
    slot: int | None
    is_indented: bool
    labels: tuple[int, ...]


def cuts_of(line: Line, start: int, end: int) -> list[list[tuple[int, int]]]:
    """The different ways to cut a stretch into cells."""
    lead = _LEAD.match(line.masked, start, end)
    cuts = []
    for cell in _CELLS:
        spans = [found.span() for found in cell.finditer(line.masked, lead.end() if lead else start, end)]
        if spans and spans not in cuts and len(spans) <= _MOST_COLUMNS:
            cuts.append(spans)
    return cuts


def delimiter_of(text: str) -> str:
    """The bar, tab or comma between the cells; "" for blanks."""
    found = _DELIMITER.search(text.strip())
    return "" if not found else "," if "," in found[0] else "\t" if found[0] == "\t" else "|"


def find_row(line: Line, start: int, end: int) -> NumberRow | None:
    """`line` as a row, if it is mostly numbers, or has a number among cells of words that are set well apart."""
    masked = line.masked
    if "\x01" not in masked[start:end]:
        return None
    delimiter = delimiter_of(masked[start:end])
    cuts = [cut for spans in cuts_of(line, start, end) if (cut := _row_cut(line, spans, delimiter))]
    if not cuts:
        return None
    labels = [line.slots(cut.label.start, cut.label.end) for cut in cuts if cut.label]
    slots = {slot for cut in cuts for cell in cut.cells if cell.text for slot in line.slots(cell.start, cell.end)}
    return NumberRow(cuts, delimiter, tuple(labels[-1]) if labels else (), tuple(sorted(slots)))


def _row_cut(line: Line, spans: list[tuple[int, int]], delimiter: str) -> RowCut | None:
    texts = [line.masked[first:last] for first, last in spans]
    is_cut_too_seldom = not delimiter and any(map(_SEVERAL_NUMBERS.fullmatch, texts))
    is_list_item = texts[0] == "-" and len(texts) == 2
    if is_cut_too_seldom or is_list_item:
        return None
    is_set_apart = len(spans) > 2 and (delimiter or all(b[0] - a[1] > 1 for a, b in itertools.pairwise(spans)))
    found, label = [_numeric_cell(line, *span) for span in spans], None
    if found[0] is None and "\x01" not in texts[0] and not texts[0].endswith(("=", ":")):
        label, found, spans = Cell(*spans[0], text=line.text[slice(*spans[0])]), found[1:], spans[1:]
    others, has_tabs = found.count(None), "\t" in line.masked
    if not has_tabs and (others == len(found) or not (3 * others < len(found) or is_set_apart)):
        return None
    cells = tuple(cell or _wordy_cell(line, *span) for cell, span in zip(found, spans, strict=True))
    numbers = sum(cell.slot is not None for cell in cells)
    is_mostly_numbers = 3 * others < len(cells) or (has_tabs and texts[0][0] == "\x01" and others < numbers)
    is_among_words = is_set_apart and sum(bool(cell.text) for cell in cells) == others
    return RowCut(label, cells) if numbers and (is_mostly_numbers or is_among_words) else None


def _numeric_cell(line: Line, start: int, end: int) -> Cell | None:
    """The cell, if it holds a number, a list of numbers or nothing."""
    masked = line.masked
    if "\x01" not in masked[start:end]:
        return Cell(start, end) if _EMPTY_CELL.fullmatch(masked, start, end) else None
    found = _NUMERIC_CELL.fullmatch(masked, start, end)
    if found and _THOUSANDS.fullmatch(line.text, *found.span("number")):
        slots = line.slots(*found.span("number"))
        return Cell(
            start,
            end,
            slots[0],
            total=slots[-1] + 1 if found["total"] else None,
            spread=line.slot_around(found.start("spread")) if found["spread"] else None,
            unit=unit[0] if (unit := re.match("[A-Za-z]+", found["unit"] or "")) else "",
            groups=len(slots),
            is_fraction=not found["unit"] and not line.is_whole(slots[-1]),
        )
    if _LIST_CELL.fullmatch(masked, start, end):
        return Cell(start, end, line.slot_around(start + 1), size=len(line.slots(start, end)))
    return None


def _wordy_cell(line: Line, start: int, end: int) -> Cell:
    masked = line.masked[start:end]
    if "\t" in line.masked and "\x01" in masked and "\t" not in masked:
        # A cell may repeat its name, or go on after its number.
        place = start + masked.index("\x01")
        return Cell(start, end, line.slot_around(place), name=line.text[start:place].rstrip(" :="))
    names_value = any(
        mark or phrases.role_of(name) in phrases.TELLING for name, mark in _NAME_BEFORE_NUMBER.findall(masked)
    )
    is_text = WORD.search(masked) and masked[0] != "\x01" and not names_value and not masked.endswith((":", "="))
    return Cell(start, end, text=line.text[start:end] if is_text else "")


def find_key(line: Line, start: int) -> str:
    """The key of a line such as `reward:`, or "". `ckpt_500:` has none: its values continue those of `ckpt_400:`."""
    found = _PARENT_KEY.fullmatch(line.masked, start)
    if found is None or _CHECKPOINT.search(found[1]) or phrases.counter_in(found[1].rstrip(LETTER + "_-")):
        return ""
    return line.text[slice(*found.span(1))].strip()


def find_box(line: Line) -> Box | None:
    found = _BOXED.match(line.masked) if len(line.masked) < 500 else None
    if found is None or not WORD.search(found["name"]):
        return None
    name = " ".join(line.text[slice(*found.span("name"))].split())
    slot = line.slot_around(found.start("value")) if found["value"] else None
    if slot is None and not name.endswith("/"):
        return None
    return Box(name, slot, len(found["indent"]) > 1, tuple(line.slots(*found.span("name"))))
