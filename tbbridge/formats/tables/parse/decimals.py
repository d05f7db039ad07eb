"""Whether the mark in `1,234` or `1.234` starts the fraction or separates thousands."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pyarrow.compute as pc

from tbbridge.errors import SourceError
from tbbridge.formats.conventions import numbers
from tbbridge.formats.conventions.options import DECIMAL
from tbbridge.formats.inputs import Context
from tbbridge.formats.tables import arrow
from tbbridge.formats.tables.arrow import Array
from tbbridge.formats.tables.table import Table
from tbbridge.notices import NoticeKind
from tbbridge.wording import listed

if TYPE_CHECKING:
    from numpy.typing import NDArray

_NAMES = {mark: name for name, mark in numbers.MARKS.items()}


class DecimalMarks:
    """The decimal mark of each column: --decimal, else what its numbers prove, else what the other columns prove."""

    def __init__(self, table: Table, columns: list[Array], presumed: str | None, label: str, context: Context) -> None:
        self._table, self._label, self._context = table, label, context
        self._given = numbers.MARKS.get(context.options.get(DECIMAL.name, ""))
        if not self._given and not any(holds(cells, ",") for cells in columns):
            self._given = "."
        self._proved = set() if self._given else _proved_marks(columns)
        self._presumed = presumed
        self._grouped: dict[str, str] = {}

    def of(self, name: str, rows: NDArray[np.intp], cells: Array) -> str:
        """The decimal mark of a column of trimmed cells."""
        if self._given:
            return self._given
        if len(own := _proved_marks([cells])) == 1:
            return own.pop()
        unsure = np.flatnonzero(arrow.to_flags(_matching(cells, numbers.AMBIGUOUS)))
        if not len(unsure):
            return "," if self._proved == {","} else "."
        commas = arrow.to_flags(pc.match_substring(cells, ","))[unsure]
        examples = {
            mark: int(found[0]) for mark, found in ((",", unsure[commas]), (".", unsure[~commas])) if len(found)
        }
        possible = self._proved or ({self._presumed or "."} if self._presumed or "," not in examples else set(_NAMES))
        if len(possible) > 1:
            mark, at = min(examples.items())
            raise SourceError(
                f"{self._label}: {self._table.places([rows[at]])}: the {_NAMES[mark]} in {cells[at].as_py()!r} may be "
                "a decimal mark or separate thousands; pass --decimal comma or --decimal point"
            )
        (decimal,) = possible
        for mark in examples.keys() - {decimal}:
            self._grouped[name] = cells[examples[mark]].as_py()
        return decimal

    def report(self) -> None:
        """Note the columns that were read as thousands only because of the mark in other columns."""
        if self._grouped:
            example = next(iter(self._grouped.values()))
            other = _NAMES["," if "," in example else "."]
            where = f" in {listed(self._grouped)}" if all(self._grouped) else ""
            message = f"read numbers like {example!r}{where} as thousands (--decimal {other} makes them fractions)"
            self._context.reporter.notify(NoticeKind.INFERRED, message, path=self._label)


def holds(cells: Array, character: str) -> bool:
    """Whether any cell has this ASCII character."""
    return bool((np.frombuffer(arrow.joined_bytes(cells), np.uint8) == ord(character)).any())


def _matching(cells: Array, pattern: str) -> Array:
    return pc.match_substring_regex(cells, rf"^\s*{pattern}\s*$")


def _proved_marks(columns: list[Array]) -> set[str]:
    """The marks that some number can only have as its decimal mark."""
    marked = [cells for cells in columns if holds(cells, ",") or holds(cells, ".")]
    return {
        mark
        for mark, proof in numbers.PROOF_OF_MARK.items()
        # The first cells mostly show it, which spares the search through all.
        if any(pc.any(_matching(part, proof)).as_py() for cells in marked for part in (cells.slice(0, 64), cells))
    }
