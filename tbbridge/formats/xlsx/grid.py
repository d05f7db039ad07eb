"""From the cells of a sheet to tables of text, in which the engine finds titles, headers and units as in a CSV file."""

from __future__ import annotations

import datetime
import itertools
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from python_calamine import CalamineError, CalamineSheet

from tbbridge.formats.conventions import numbers
from tbbridge.formats.tables.parse.layout import SAMPLE_LINES
from tbbridge.formats.tables.roles import headings

#: The rows that hold anything, by their number from 0. An empty cell is "".
Grid = dict[int, list[Any]]

DELIMITER = "\t"
_LARGEST_EXACT = 2**53
_NEEDS_QUOTES = re.compile(r'"|\A(?:[#%`]|//)')  # or the row would pass for a comment


class Region(NamedTuple):
    """Neighbouring columns that make one table."""

    rows: Grid

    @property
    def texts(self) -> list[str]:
        first_rows = itertools.islice(self.rows.values(), SAMPLE_LINES)
        return [cell for row in first_rows for cell in row if isinstance(cell, str) and cell]

    @property
    def data_rows(self) -> list[int]:
        return [number for number, row in self.rows.items() if any(map(_is_number, row))]

    @property
    def title(self) -> str:
        """The text that has the first row to itself, if any."""
        cells = [cell for cell in next(iter(self.rows.values())) if cell != ""]
        return cells[0] if len(cells) == 1 and isinstance(cells[0], str) else ""

    def as_text(self, decimal: str | None) -> bytes:
        """A line for each row of the sheet, down to the last with a number. Numbers get the mark that texts have."""
        if decimal is None:
            decimal = "," if any(re.fullmatch(numbers.PROOF_OF_MARK[","], text) for text in self.texts) else "."
        lines = [""] * (max(self.data_rows, default=-1) + 1)
        for number, row in self.rows.items():
            if number < len(lines):
                lines[number] = DELIMITER.join([_text(cell, decimal) for cell in row])
        return "\n".join([*lines, ""]).encode()


def _merged_ranges(sheet: CalamineSheet) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    """calamine knows none of an `.ods` file. It says so with None, and from version 0.12 on with an error."""
    try:
        return sheet.merged_cell_ranges or []
    except CalamineError as error:
        if type(error).__name__ != "MergedCellsNotSupported":
            raise
        return []


def regions_of(sheet: CalamineSheet, unwanted: Iterable[tuple[int, int]]) -> tuple[list[Region], list[tuple[int, int]]]:
    """The tables of a sheet without the `unwanted` cells, and where each note beside them starts."""
    top, left = sheet.start or (0, 0)
    grid = _filled(enumerate(sheet.iter_rows())) if sheet.start else {}
    for row, column in unwanted:
        if row in grid and 0 <= column - left < len(grid[row]):
            grid[row][column - left] = ""
    merges = [(r1, c1 - left, r2, c2 - left) for (r1, c1), (r2, c2) in _merged_ranges(sheet) if r1 >= top]
    merges = [merge for merge in merges if merge[0] in grid and 0 <= merge[1] < sheet.width]
    for first_row, column, last_row, _ in merges:
        _fill_down(grid, column, first_row, last_row)
    tables, notes = _spans(grid)
    for row, first, _, last in sorted(merges):
        for span in tables:
            if first < last and first in span:
                _join_headings(grid, row, range(first, min(last + 1, span.stop)), span)
    if len(tables) == 1 and not notes:
        _lift_index_names(grid)
    regions = [_region(grid, span) for span in tables]
    places = [(min(_region(grid, span).rows), left + span.start) for span in notes]
    for region, span in zip(regions, tables, strict=True):
        _drop_numbered_header(region.rows)
        places += [(row, left + span.start) for row in _cut_footer(region.rows)[:1]]
    return regions, places


def _drop_numbered_header(rows: Grid) -> None:
    """pandas heads the columns of a bare array with 0, 1, 2, and leaves the corner over its index empty."""
    if len(rows) > 2:
        (number, first), (_, second) = itertools.islice(rows.items(), 2)
        has_fraction = isinstance(second[0], float) and not second[0].is_integer()
        if len(first) > 1 and (
            first == ["", *range(len(first) - 1)] or (first == [*range(len(first))] and has_fraction)
        ):
            del rows[number]


def _cut_footer(rows: Grid) -> list[int]:
    """Take out the closing rows such as `Test accuracy | 0.9` that an empty row parts from a column of numbers."""
    footer = list(itertools.takewhile(lambda number: not _is_number(rows[number][0]), reversed(rows)))[::-1]
    if not footer or len(footer) == len(rows) or footer[0] - 1 in rows or 2 * len(footer) > len(rows):
        return []
    if any(rows[number][0] == "" for number in footer):
        return []
    for number in footer:
        del rows[number]
    return footer


def _filled(rows: Iterable[tuple[int, list[Any]]]) -> Grid:
    return {number: row for number, row in rows if row.count("") < len(row)}


def _region(grid: Grid, span: range) -> Region:
    return Region(_filled((number, row[span.start : span.stop]) for number, row in grid.items()))


def _fill_down(grid: Grid, column: int, first: int, last: int) -> None:
    """A label or a step that is merged over several rows belongs to each. A measured value would become many points."""
    value = grid[first][column]
    if isinstance(value, float) and not value.is_integer():
        return
    for row in itertools.takewhile(grid.__contains__, range(first + 1, last + 1)):
        grid[row][column] = value


def _join_headings(grid: Grid, row: int, merged: range, table: range) -> None:
    """`train`, merged over `loss` and `acc`, makes `train/loss` and `train/acc`. A title has its row to itself."""
    group, below = grid[row][merged.start], grid.get(row + 1)
    is_title = sum(grid[row][column] != "" for column in table) == 1 and merged.start == table.start
    if is_title or not below or not isinstance(group, str) or group == below[merged.start]:
        return
    if group and all(below[column] != "" and not _is_number(below[column]) for column in merged):
        for column in merged:
            below[column] = f"{group.strip()}/{below[column]}"


def _lift_index_names(grid: Grid) -> None:
    """Under headings of several levels, pandas gives the names of the index a row of their own."""
    for number in list(itertools.takewhile(lambda number: not any(map(_is_number, grid[number])), grid))[1:]:
        row, above = grid[number], grid.get(number - 1, [])
        margin = next((column for column, cell in enumerate(above) if cell != ""), 0)
        if margin and not any(row[margin:]):
            above[:margin] = grid.pop(number)[:margin]


def _spans(grid: Grid) -> tuple[list[range], list[range]]:
    """The columns of each table and of each note. Empty columns part them, but a table needs an axis of its own."""
    is_filled = [column.count("") < len(column) for column in zip(*grid.values(), strict=True)]
    groups = (
        list(group) for filled, group in itertools.groupby(range(len(is_filled)), is_filled.__getitem__) if filled
    )
    spans = [range(group[0], group[-1] + 1) for group in groups]
    if len(spans) < 2:
        return spans, []
    regions = {span: _region(grid, span) for span in spans}
    heights = {span: len(region.data_rows) for span, region in regions.items()}
    tables: list[range] = []
    notes: list[range] = []
    for span, region in regions.items():
        # Names down the first column, as in `epochs 50` over `lr 0.1`, make a note.
        is_headed = heights[span] > 1 and all(_is_number(region.rows[row][0]) for row in region.data_rows[:2])
        if 2 * heights[span] <= max(heights.values()) and not (is_headed and headings.speak_of_training(region.texts)):
            notes.append(span)
        elif (
            tables and not any(map(headings.is_counter, region.texts)) and not (notes and notes[-1][0] > tables[-1][0])
        ):
            tables[-1] = range(tables[-1].start, span.stop)
        else:
            tables.append(span)
    return tables, notes


def _is_number(cell: object) -> bool:
    return numbers.is_number(cell.strip()) if isinstance(cell, str) else isinstance(cell, int | float)


def _text(cell: object, decimal: str) -> str:
    if isinstance(cell, datetime.timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < _LARGEST_EXACT else repr(cell).replace(".", decimal)
    text = " ".join(str(cell).split())
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
