"""The tables in which Hugging Face's Trainer and fastai display a training's progress."""

from __future__ import annotations

import re
from collections.abc import Iterator
from html.parser import HTMLParser

from tbbridge.formats.conventions import numbers
from tbbridge.formats.tables.roles import headings

Rows = list[dict[str, str]]

#: A data frame starts with the empty heading of its index, so most pages need no parsing.
_FIRST_HEADING = re.compile(r"<th(?:\s[^>]{0,500})?>([^<]{0,100})<")
#: fastai's cell for a value that was not computed.
_GAPS = (*numbers.GAPS, "#na#")


def progress_tables(page: str) -> Iterator[Rows]:
    """The tables that count steps or epochs in their first column, and have a metric in another."""
    first = _FIRST_HEADING.search(page)
    if not first or not headings.is_counter(first[1].strip()):
        return
    parser = _TableParser()
    parser.feed(page)
    for header, *body in filter(None, parser.tables):
        is_counted = bool(body) and all(row and numbers.is_number(row[0]) for row in body)
        if is_counted and header and headings.is_counter(header[0]) and any(map(headings.is_metric, header)):
            pairs = (zip(header, row, strict=False) for row in body)
            yield [{name: cell for name, cell in row if cell.lower() not in _GAPS} for row in pairs]


class _TableParser(HTMLParser):
    """`tables` has the text of each cell, by table and row."""

    def __init__(self) -> None:
        super().__init__()
        self.tables: list[list[list[str]]] = []
        self._is_in_cell = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag == "table":
            self.tables.append([])
            self._is_in_cell = False
        elif tag == "tr" and self.tables:
            self.tables[-1].append([])
            self._is_in_cell = False
        elif tag in ("td", "th") and self.tables and self.tables[-1]:
            self.tables[-1][-1].append("")
            self._is_in_cell = True

    def handle_endtag(self, tag: str) -> None:
        self._is_in_cell &= tag not in ("td", "th")

    def handle_data(self, data: str) -> None:
        if self._is_in_cell:
            self.tables[-1][-1][-1] += data.strip()
