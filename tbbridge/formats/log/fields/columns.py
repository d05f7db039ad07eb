"""Naming the numbers of a line by the header, section or key above it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tbbridge.formats.conventions.words import COUNTERS, Role, names_speed, phase_named
from tbbridge.formats.log.fields import phrases
from tbbridge.formats.log.fields.field import Field
from tbbridge.formats.log.fields.parsing import ParsedLine
from tbbridge.formats.log.fields.phases import assign_phases
from tbbridge.formats.log.fields.tables import Cell, NumberRow, RowCut
from tbbridge.formats.log.fields.titles import HeaderRow, Title, repeats

_MOST_UNTITLED = 2
#: A row with fewer cells could fit a header of unknown words by chance.
_WIDE_ROW = 4
_GUESSED = "the rows have more cells than the header has names, so its name is a guess"
_REPEATED = "several columns have this name, and are numbered from the left"


class Fit(NamedTuple):
    """The cells of a row with a title for each. A label has a title of its own, or none."""

    cut: RowCut
    titles: Sequence[Title]
    is_sure: bool
    could_be_prose: bool  # the row has a label or one cell, or fits unknown words and is narrow or laid out otherwise


def fields_under(heading: ParsedLine | None, line: ParsedLine) -> list[Field]:
    """The fields of `line` where it stands under `heading`, or under none. They are copies, free to be changed."""
    fields = [replace(field) for field in line.fields]
    if heading and heading.box and line.box:
        return [replace(field, phase=heading.box.name.rstrip("/")) for field in fields]
    # A header's `row`, if any, is one of the rows under it, whose words may differ from `line` in their digits.
    if heading and heading.header and line.row and (fitted := fit(heading.header, heading.row or line.row)):
        named = _fields_of(fitted)
        if fields and not named[0].context and not named[0].suffix:
            named[0].context = fields[0].name
        return named
    if heading and heading.keys and line.is_entry:
        return _under_keys(heading.keys, fields)
    return fields


def _under_keys(keys: tuple[str, ...], fields: list[Field]) -> list[Field]:
    """`red: 0.5` under `reward:` is `reward/red`. `entropy: 0.5` under `learner:` keeps its name."""
    if fields[0].role is Role.OTHER and phrases.role_of(keys[-1]) is Role.METRIC:
        fields = [replace(field, name=f"{keys[-1]}/{field.name}", role=Role.METRIC) for field in fields]
        keys = keys[:-1]
    fields[0].context = " ".join([*keys, fields[0].context]).strip()
    return fields


def fit(header: HeaderRow, row: NumberRow) -> Fit | None:
    """How `row` fits `header`, if at all. A cut with a title for each cell is best."""
    if row.delimiter == "\t" and not (header.delimiter or header.is_sure):
        return None  # a sentence such as `finish batch shuffle`
    cuts = [cut for cut in row.cuts if not cut.label or (len(cut.cells) > 1 and not phrases.counter_in(cut.label.text))]
    for titles_of in (_titles_by_count, _titles_by_alignment):
        for cut in cuts:
            titles = titles_of(header, cut)
            if titles and _is_likely(header, cut, titles):
                is_laid_out_alike = header.delimiter == row.delimiter and (
                    bool(row.delimiter) or all(map(_overlap, titles, cut.cells))
                )
                is_weak = not header.known and (len(titles) < _WIDE_ROW or not is_laid_out_alike)
                is_sure = header.is_sure or (not header.known and is_laid_out_alike)
                return Fit(cut, titles, is_sure, is_weak or bool(cut.label) or len(cut.cells) == 1)
    return None


def _titles_by_count(header: HeaderRow, cut: RowCut) -> Sequence[Title]:
    count = len(cut.cells)
    return (header.cuts.get(count + bool(cut.label)) or header.cuts.get(count) or ())[-count:]


def _titles_by_alignment(header: HeaderRow, cut: RowCut) -> Sequence[Title]:
    """A title for each cell of a row that has more cells than the header."""
    cells = cut.cells
    counts = [count for count in header.cuts if count > 1 and 0 < len(cells) - count <= _MOST_UNTITLED]
    if not counts:
        return ()
    titles = header.cuts[max(counts)]
    right_aligned = {at: title for at, cell in enumerate(cells) for title in titles if title.end == cell.end}
    left_aligned = {at: title for at, cell in enumerate(cells) for title in titles if title.start == cell.start}
    placed = max(right_aligned, left_aligned, key=len)
    if 0 in placed and placed[0] == titles[0] and len(placed) > 1 and list(placed.values()) == [*titles[: len(placed)]]:
        # Titles that stand over no cell were pushed left by a title for two cells, and so belong to the last cells.
        rest = titles[len(placed) :]
        if max(placed) + len(rest) >= len(cells):
            return ()
        placed |= {at: title._replace(doubt=_GUESSED) for at, title in enumerate(rest, len(cells) - len(rest))}
    elif len(cells) - len(titles) > 1 or (not header.known and len(placed) < len(titles)):
        return ()
    elif phrases.role_of(titles[0].name) in COUNTERS and cells[1].is_fraction and 1 not in placed:
        placed = {at: title._replace(doubt=_GUESSED) for at, title in enumerate(titles)}
    else:
        # The first column has no title, as in a data frame.
        return [Title("", cells[0].start, cells[0].end), *titles]
    return [placed.get(at) or Title(f"column{at + 1}", cell.start, cell.end, _GUESSED) for at, cell in enumerate(cells)]


def _names_metric(titles: Sequence[Title]) -> bool:
    return any(phrases.role_of(title.name) is Role.METRIC for title in titles)


def _overlap(title: Title, cell: Cell) -> bool:
    return title.start < cell.end and cell.start < title.end


def _is_likely(header: HeaderRow, cut: RowCut, titles: Sequence[Title]) -> bool:
    """Whether these titles name measurements. A list of layers or devices has only counts and sizes."""
    names = [title.name for title in titles]
    first = header.titles[0].name
    if cut.label and first in names[1:]:
        return False  # a list of classes, folded into several columns
    if header.known and (not cut.label or all(map(phase_named, names)) or _names_metric(titles)):
        return True
    if cut.label and (phrases.role_of(cut.label.text) is Role.METRIC or phrases.role_of(first) in COUNTERS):
        return False  # `loss 0.3 0.1` names itself, and `total 31.5 2.5` under `step time speed` is no step
    return any(
        cell.is_fraction or (cell.slot is not None and (phrases.mentions_time(name) or names_speed(name)))
        for name, cell in zip(names, cut.cells, strict=True)
    )


def _fields_of(fitted: Fit) -> list[Field]:
    """The fields of a row. Its cells of words, such as the name of a test, tell it from other rows."""
    (label_cell, cells), titles = fitted.cut, fitted.titles
    label = " ".join(label_cell.text.lstrip("#>").split()) if label_cell else ""
    if label and all(phase_named(title.name) for title in titles):
        # `loss 0.3 0.4` under `train val`
        titles, label = [title._replace(name=f"{title.name} {label}") for title in titles], ""
    titles = [
        title._replace(name=f"{title.name}/{index}", doubt=_REPEATED) if count > 1 else title
        for title, index, count in repeats(titles)
    ]
    fields = [field for title, cell in zip(titles, cells, strict=True) for field in _fields(title, cell)]
    words = [cell.text for cell in cells if cell.text]
    if phase_named(label):
        fields[0].context = label
    elif words and not _names_metric(titles):
        words.insert(0, label)
    elif label.lower() not in ("", "all"):
        for field in fields:
            field.suffix = "" if field.role in COUNTERS else f"/{label}{field.suffix}"
    fields[0].context = " ".join([fields[0].context, *filter(phase_named, words)]).strip()
    # `val loss` says nothing of a column `acc` beside it, unless there are several of that name.
    assign_phases(fields, "", carries=any(title.doubt == _REPEATED for title in titles))
    fields[0].context = " ".join([fields[0].context, *(word for word in words if not phase_named(word))]).strip()
    return fields


def _fields(title: Title, cell: Cell) -> list[Field]:
    if cell.slot is None:
        return []
    name = cell.name or title.name
    role = Role.METRIC if phase_named(title.name) else Role.STEP if title.name == "#" else phrases.role_of(name)
    field = Field(name, cell.slot, role, cell.slot, total=cell.total, groups=cell.groups, unit=cell.unit)
    field.is_marked, field.doubt = True, title.doubt
    if cell.size > 1:
        return [replace(field, slot=cell.slot + index, suffix=f"/{index}") for index in range(cell.size)]
    return [field] if cell.spread is None else [field, field.part(cell.spread, "/std")]
