"""What the numbers of a column do, and finding the column that a user names."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tbbridge.errors import SourceError
from tbbridge.formats.tables.headings import key, rank
from tbbridge.formats.tables.table import Column, Table
from tbbridge.options import Option
from tbbridge.wording import listed

if TYPE_CHECKING:
    from numpy.typing import NDArray


def whole(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Which values can be steps."""
    if values.dtype.kind == "i":
        return np.ones(len(values), bool)
    with np.errstate(invalid="ignore"):
        return np.asarray((values == np.floor(values)) & (np.abs(values) < 2.0**63))


def rises(values: NDArray[Any]) -> bool:
    """Whether the values go up, but for a restart now and then."""
    ups, downs = int((values[1:] > values[:-1]).sum()), int((values[1:] < values[:-1]).sum())
    if ups >= max(1, 4 * downs):
        return True
    # Short trainings one after another: every fall is back to the start.
    return ups > downs and bool((values[1:][values[1:] < values[:-1]] == values[0]).all()) and values[0] == values.min()


def is_constant(values: NDArray[Any]) -> bool:
    return bool((values == values[0]).all())


def named(columns: list[Column], names: tuple[str, ...]) -> list[Column]:
    """The columns that have one of `names`, the best name first."""
    ranked = [(place, column) for column in columns if (place := rank(column.name, names)) is not None]
    return [column for _, column in sorted(ranked, key=lambda pair: pair[0])]


def chosen(table: Table, option: Option, wanted: str, label: str) -> Column | None:
    """The column that an option names, by name or by number from 1. None for `none`."""
    for matches in (lambda name: name == wanted, lambda name: key(name) == key(wanted) != ""):
        for column in table.columns:
            if matches(column.name):
                return column
    if wanted.lower() == "none":
        return None
    number = wanted.removeprefix("column")
    if number.isdecimal() and 1 <= int(number) <= len(table.columns):
        return table.columns[int(number) - 1]
    names = [column.name or str(number) for number, column in enumerate(table.columns, 1)]
    raise SourceError(f"{label}: has no column {wanted!r} for {option.spelling}; its columns are {listed(names, 12)}")
