"""Whether the mark in `1,234` or `1.234` starts the fraction or separates thousands."""

from __future__ import annotations

import re

import numpy as np
from numpy.typing import NDArray

from tbbridge.errors import SourceError
from tbbridge.formats.conventions import numbers
from tbbridge.formats.conventions.options import DECIMAL
from tbbridge.formats.inputs import Context
from tbbridge.formats.tables import arrow
from tbbridge.formats.tables.arrow import Array
from tbbridge.formats.tables.parse.gathering import Cells
from tbbridge.formats.tables.table import Table
from tbbridge.notices import NoticeKind
from tbbridge.wording import listed

_NAMES = {mark: name for name, mark in numbers.MARKS.items()}


class DecimalMarks:
    """The decimal mark of each column: --decimal, else what its numbers prove, else what the other columns prove."""

    def __init__(self, table: Table, columns: list[Cells], presumed: str | None, label: str, context: Context) -> None:
        self._table, self._label, self._context = table, label, context
        self._given = numbers.MARKS.get(context.options.get(DECIMAL.name, ""))
        if not self._given and not any(
            arrow.holds(texts, ",") for cells in columns for texts in cells.texts.distinct()
        ):
            self._given = "."
        self._proved = set() if self._given else _proved_marks(columns)
        self._presumed = presumed
        self._grouped: dict[str, str] = {}

    def of(self, name: str, cells: Cells) -> str:
        """The decimal mark of a column of trimmed cells."""
        if self._given:
            return self._given
        if len(own := _proved_marks([cells])) == 1:
            return own.pop()
        examples = _first_ambiguous(cells)
        if not examples:
            return "," if self._proved == {","} else "."
        possible = self._proved or ({self._presumed or "."} if self._presumed or "," not in examples else set(_NAMES))
        if len(possible) > 1:
            mark, (row, text) = min(examples.items())
            raise SourceError(
                f"{self._label}: {self._table.places([row])}: the {_NAMES[mark]} in {text!r} may be "
                "a decimal mark or separate thousands; pass --decimal comma or --decimal point"
            )
        (decimal,) = possible
        for mark in examples.keys() - {decimal}:
            self._grouped[name] = examples[mark][1]
        return decimal

    def report(self) -> None:
        """Note the columns that were read as thousands only because of the mark in other columns."""
        if self._grouped:
            example = next(iter(self._grouped.values()))
            other = _NAMES["," if "," in example else "."]
            where = f" in {listed(self._grouped)}" if all(self._grouped) else ""
            message = f"read numbers like {example!r}{where} as thousands (--decimal {other} makes them fractions)"
            self._context.reporter.notify(NoticeKind.INFERRED, message, path=self._label)


def _matching(cells: Array, pattern: str) -> NDArray[np.bool_]:
    return arrow.matching(cells, rf"^\s*{pattern}\s*$")


def _first_ambiguous(cells: Cells) -> dict[str, tuple[int, str]]:
    """For each mark, the row and text of the first number in which it could mean either."""
    examples: dict[str, tuple[int, str]] = {}
    for rows, texts in cells.texts.pieces():
        is_unsure = _matching(texts.dictionary, numbers.AMBIGUOUS)
        for mark in _NAMES.keys() - examples.keys() if is_unsure.any() else ():
            found = (is_unsure & arrow.matching(texts.dictionary, re.escape(mark)))[arrow.codes_of(texts)]
            if found.any():
                examples[mark] = int(rows[int(found.argmax())]), texts[int(found.argmax())].as_py()
    return examples


def proves(cells: Array, mark: str) -> bool:
    """Whether some number can only have `mark` as its decimal mark."""
    proof = numbers.PROOF_OF_MARK[mark]
    # The first cells mostly show it, which spares the search through all.
    if any(re.fullmatch(proof, cell) for cell in cells.slice(0, 8).to_pylist()):
        return True
    return (arrow.holds(cells, ",") or arrow.holds(cells, mark)) and bool(_matching(cells, proof).any())


def _proved_marks(columns: list[Cells]) -> set[str]:
    proved = {"."} if any(cells.proves_point for cells in columns) else set()
    for mark in _NAMES.keys() - proved:
        if any(proves(texts, mark) for cells in columns for texts in cells.texts.distinct()):
            proved.add(mark)
    return proved
