"""Lines that name the columns of the rows below them."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tbbridge.formats.conventions.words import phase_named
from tbbridge.formats.log.fields import phrases
from tbbridge.formats.log.fields.line import CUT, Line
from tbbridge.formats.log.fields.tables import WORD, cuts_of, delimiter_of
from tbbridge.lazy import lazy_regex

_UNIT = lazy_regex(r"[(\[].*[)\]]|#|%")
# `criterion: FocalLoss`, `mode=fast`, `Results :` and `'type': 'CropMap'}],` head nothing.
_NO_HEADER = lazy_regex(r"""[\s|-]*\w+: \w+\s*$|.*(?:=| :\s*$|\w['"]: )""")
_SEPARATOR = lazy_regex(r"[,|\t]|  ")
_LONGEST_HEADER = 5000
_MOST_WORDS_IN_NAME = 4
#: A name with more slashes is a path.
_MOST_SLASHES_IN_NAME = 3


class Title(NamedTuple):
    """The name of a column, and where it stands in its line."""

    name: str
    start: int
    end: int
    doubt: str = ""


class HeaderRow(NamedTuple):
    """A line of titles. `cuts` has them for each number of columns that the line can be cut into."""

    cuts: dict[int, tuple[Title, ...]]
    text: str  # with blanks for its prefix
    delimiter: str
    known: int  # how many titles are known words, such as `loss` or `epoch`
    is_sure: bool

    @property
    def titles(self) -> tuple[Title, ...]:
        """The titles of the finest cut."""
        return self.cuts[max(self.cuts)]


def find_header(line: Line, start: int, end: int) -> HeaderRow | None:
    """`line` as a header, if the stretch has no values, and has known names of columns or is laid out in columns."""
    text = line.text[start:end]
    if "\x01" in line.masked[start:end] or len(text) > _LONGEST_HEADER or _NO_HEADER.match(text):
        return None
    cuts = [
        [Title(_column_name(line.text[first:last]), first, last) for first, last in spans]
        for spans in cuts_of(line, start, end)
        if (len(spans) > 1 or not _SEPARATOR.search(line.text, *spans[0]))
        and not any(CUT in line.masked[first:last] and "/" in line.text[first:last] for first, last in spans)
    ]
    return _header(cuts, " " * start + text)


def _header(cuts: list[list[Title]], text: str) -> HeaderRow | None:
    with_known: dict[int, tuple[Title, ...]] = {}
    without_known: dict[int, tuple[Title, ...]] = {}
    most_known, is_sure, delimiter = 0, False, delimiter_of(text)
    for titles in _readings(list(filter(_may_be_titles, cuts)), text):
        names = [title.name for title in titles]
        if any(name in phrases.STOP_WORDS and name != "it" for name in names):
            continue
        known = sum(phrases.role_of(name) in phrases.TELLING for name in names)
        known = len(names) if len(names) > 1 and all(map(phase_named, names)) else known
        if known:
            with_known.setdefault(len(titles), tuple(titles))
            most_known = max(most_known, known)
            is_sure |= len(titles) > 1 and (known > 1 or titles[1].start - titles[0].end > 1)
        elif delimiter and without_known:
            continue  # with no word to go by, only the delimiter cuts
        elif len(titles) > 1 and all(WORD.search(name) or _UNIT.fullmatch(name) for name in names):
            without_known.setdefault(len(titles), tuple(titles))
    if with_known or (without_known and (delimiter or "  " in text.strip())):
        return HeaderRow(with_known or without_known, text, delimiter, most_known, is_sure)
    return None


def _readings(cuts: list[list[Title]], text: str) -> list[list[Title]]:
    """The ways to read these cuts, the likeliest first. `#` starts a comment, or else heads the row numbers."""
    marked = [titles for titles in cuts if len(titles) > 1 and titles[0].name == "#"]
    readings = [titles[1:] if titles in marked else titles for titles in cuts]
    readings += [titles for titles in marked if text.startswith("  ", titles[0].end)]
    return [reading for titles in readings for reading in (titles, _with_phases_joined(titles))]


def _may_be_titles(titles: list[Title]) -> bool:
    return not any(
        len(name.split()) > _MOST_WORDS_IN_NAME or name.count("/") > _MOST_SLASHES_IN_NAME or ": " in name
        for name, *_ in titles
    )


def _column_name(cell: str) -> str:
    """The name in a header cell, without a bracket that spans several columns."""
    if cell.count("(") != cell.count(")"):
        cell = cell.replace("(", " ").replace(")", " ")
    return " ".join(cell.split()).strip(":#* ") or "#"


def _with_phases_joined(titles: list[Title]) -> list[Title]:
    """The titles with each phase joined to the next word: `Train Loss Test Loss` has two columns."""
    joined: list[Title] = []
    for title in titles:
        if joined and phase_named(joined[-1].name):
            joined[-1] = Title(f"{joined[-1].name} {title.name}", joined[-1].start, title.end)
        else:
            joined.append(title)
    return joined


def continued(above: HeaderRow, below: HeaderRow, *, is_adjacent: bool) -> HeaderRow:
    """The header that two lines of titles make: names in two rows, names over their units, or groups over names."""
    if is_adjacent and (stacked := _stacked(above.text, below.text)):
        return _header([stacked], below.text) or below
    if all(_UNIT.fullmatch(title.name) for title in below.titles):
        return above
    groups = _spaced_titles(above.text)
    return below._replace(cuts={count: _under_groups(titles, groups) for count, titles in below.cuts.items()})


def _stacked(above: str, below: str) -> list[Title]:
    """The titles of a header that takes two rows; none if the two lines do not have the same columns."""
    if re.search(r"\d", above + below) or "  " not in above or above.split() == below.split():
        return []
    for cell, fewest in ((r"(?<=\|)[^|]*(?=\|)", 3), (r"[^\s#]\S*", 4)):
        uppers, lowers = (list(re.finditer(cell, text)) for text in (above, below))
        if fewest <= len(uppers) == len(lowers):
            pairs = list(zip(uppers, lowers, strict=True))
            if all(upper.start() == lower.start() or upper.end() == lower.end() for upper, lower in pairs):
                return [Title(_column_name(f"{upper[0]} {lower[0]}"), *lower.span()) for upper, lower in pairs]
    return []


def _under_groups(titles: tuple[Title, ...], groups: list[Title]) -> tuple[Title, ...]:
    """`time` twice, under `read` and `write`, is `read/time` and `write/time`."""
    counted = list(repeats(titles))
    first_repeated = next((title.start for title, _, count in counted if count > 1), 0)
    groups = [group for group in groups if group.end > first_repeated]
    return tuple(
        title._replace(name=f"{groups[index].name}/{title.name}") if count == len(groups) > 1 else title
        for title, index, count in counted
    )


def repeats(titles: Sequence[Title]) -> Iterator[tuple[Title, int, int]]:
    """Each title, how many of its name come before it, and how many there are."""
    names = [title.name for title in titles]
    return ((title, names[:at].count(title.name), names.count(title.name)) for at, title in enumerate(titles))


@functools.lru_cache(maxsize=64)
def _spaced_titles(text: str) -> list[Title]:
    """The titles between bars or wide gaps."""
    cells = re.finditer(r"[^\s|│┃║]+(?: [^\s|│┃║]+)*", text)
    return [Title(_column_name(cell[0]), *cell.span()) for cell in cells]


def titles_above(header: str, row: str) -> tuple[Title, ...]:
    """The title over each cell of an aligned row that leaves some columns blank; none unless that is beyond doubt."""
    titles, cells = _spaced_titles(header), [cell.span() for cell in re.finditer(r"\S+", row)]
    above = [[title for title in titles if title.start < end and start < title.end] for start, end in cells]
    filled = tuple(found[0] for found in above if len(found) == 1)
    is_clear = len(set(filled)) == len(cells) < len(titles) and filled[0] == titles[0]
    return filled if is_clear else ()
