"""The cells of a table of results, before they become text."""

from __future__ import annotations

from typing import NamedTuple

from tbbridge.model import HParam

RUN, GROUP_SIZE = "run", "n"


class Spread(NamedTuple):
    """The values of `runs` runs of a group. One run has no deviation."""

    mean: float
    std: float | None
    runs: int


#: A column that has no value in a row is absent from it.
Row = dict[str, HParam | Spread]


class ResultsLayout(NamedTuple):
    """`settings` are the columns of hparams, which are shown in full, and `spreads` those of a `Spread` for each group.

    `is_chosen` says that the user named the columns.
    """

    columns: list[str]
    rows: list[Row]
    settings: frozenset[str]
    is_chosen: bool
    spreads: frozenset[str] = frozenset()

    def data_columns(self) -> dict[str, tuple[str, str]]:
        """For each column of data, such as `acc/mean`, the column and the part of a `Spread` that it comes from."""
        return {
            f"{column}/{part}" if part else column: (column, part)
            for column in self.columns
            for part in (("mean", "std") if column in self.spreads else ("",))
        }

    def as_data(self) -> tuple[list[str], list[dict[str, HParam | None]]]:
        """The columns and rows with one value in each cell, and None for no value."""
        sources = self.data_columns()
        return list(sources), [{name: value_in(row, *source) for name, source in sources.items()} for row in self.rows]


def value_in(row: Row, column: str, part: str = "") -> HParam | None:
    cell = row.get(column)
    return (cell.std if part == "std" else cell.mean) if isinstance(cell, Spread) else cell
