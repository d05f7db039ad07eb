"""Rows that sum up other rows, such as `Total` and `mean`. They hold no points."""

from __future__ import annotations

import bisect
import itertools
from typing import TYPE_CHECKING

import numpy as np

from tbbridge.formats.conventions.words import SUMMARIES
from tbbridge.formats.tables import names
from tbbridge.formats.tables.roles import headings
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import listed

if TYPE_CHECKING:
    from tbbridge.formats.tables.table import Column, Table


def is_summary(label: str) -> bool:
    """`Total:`, `Std. dev.` and `mean ± std` are."""
    return headings.key(label) in SUMMARIES


def remove_summaries(table: Table, label: str, reporter: Reporter) -> None:
    """Take the summaries out. A layout that we write has none, though a run in it may be called `mean`."""
    header = [column.name for column in table.columns]
    found = dict(table.summaries)
    if not (names.is_long(header) or names.is_wide(header)):
        naming = headings.named(table.columns, headings.RUNS + headings.VARIANTS + headings.REPEATS + headings.PHASES)
        # In a column of tags, `total` is a metric.
        tags = headings.TAGS if headings.named(table.columns, headings.VALUES) else ("tag", "metric")
        filled = [column for column in table.columns if len(column.places)]
        end = max((int(column.places[-1]) + 1 for column in filled), default=0)
        for column in filled[:1] + naming:
            if column.labels and headings.key(column.name) not in tags:
                found |= _closing_rows(column, end) | _subtotals(column)
    if not found or len(found) == table.size:
        return
    rows = sorted(found)
    captions = listed(dict.fromkeys(found[row] for row in rows if found[row])) or "with no label"
    message = f"{table.places(rows)}: passed over, as a summary of other rows ({captions})"
    reporter.notify(NoticeKind.PASSED_OVER, message, path=label)
    table.remove(rows)


def _closing_rows(column: Column, end: int) -> dict[int, str]:
    """The rows before `end`, as far as each has a summary's label to itself. A `mean` with many rows is a run."""

    def is_closing(row: int) -> bool:
        text = column.at(row)
        if text is None or not is_summary(text):
            return False
        return int(np.count_nonzero(column.values == column.values[bisect.bisect_left(column.places, row)])) == 1

    return {row: column.at(row) for row in itertools.takewhile(is_closing, reversed(range(end)))}


def _subtotals(column: Column) -> dict[int, str]:
    """The rows that a spreadsheet puts below each group: `Subtotal`, or `adam Total` below `adam`."""
    labels = column.labels or ()
    totals = {code: text for code, text in enumerate(labels) if text[-5:].casefold() == "total"}
    below_groups = set(totals.values()).intersection(f"{text} Total" for text in labels) if totals else set()
    codes = [code for code, text in totals.items() if text in below_groups or text.casefold() == "subtotal"]
    return {row: column.at(row) for row in column.rows[np.isin(column.values, codes)].tolist()} if codes else {}
