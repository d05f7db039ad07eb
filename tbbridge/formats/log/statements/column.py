"""The values of one field over all lines of a print statement, and what they do."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tbbridge.arrays import distinct, falls, rises
from tbbridge.formats.conventions.words import Role
from tbbridge.formats.log.fields.field import Field, Use
from tbbridge.formats.log.pieces import chosen, index_type, pieces

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from tbbridge.formats.log.pieces import Floats, Ints, Mask

SAMPLE_SIZE = 2000


@dataclass(eq=False)
class FieldColumn:
    """`rows` says which of the statement's lines have a value, unless all do. Each fact is computed once."""

    field: Field
    values: NDArray[Any]  # float64, or int64 if it may be a count
    totals: Floats | None = None
    rows: Ints | None = None

    def __len__(self) -> int:
        return len(self.values)

    @property
    def role(self) -> Role:
        return self.field.role

    @property
    def pinned_as(self) -> Use | None:
        return self.field.pinned.use if self.field.pinned else None

    @cached_property
    def is_whole(self) -> bool:
        parts = (self.values[part] for part in (slice(8), *pieces(len(self))))
        return self.values.dtype.kind == "i" or all(np.isfinite(p).all() and (p == np.rint(p)).all() for p in parts)

    @cached_property
    def varies(self) -> bool:
        first = self.values[0]
        return any(
            ((part != first) if first == first else (part == part)).any() for part in (self.values[:8], self.values)
        )

    @cached_property
    def rising(self) -> float:
        """The share of the values that are higher than the one before."""
        return np.count_nonzero(rises(self.values)) / max(1, len(self) - 1)

    @cached_property
    def falling(self) -> float:
        return np.count_nonzero(falls(self.values)) / max(1, len(self) - 1)

    @property
    def changing(self) -> float:
        return self.rising + self.falling

    @cached_property
    def distinct(self) -> list[float]:
        """The different values, taken from a sample if the column is long."""
        values: list[float] = distinct(self.values[:: 1 + len(self) // SAMPLE_SIZE]).tolist()
        return values

    @cached_property
    def is_round(self) -> bool:
        """Whether the values look chosen rather than measured: whole, or of two digits like 0.001."""
        return all(
            value % 1 == 0 or float(f"{value:.2g}") == value or value in (0.999, 0.9999) for value in self.distinct
        )

    def at(self, mask: Mask) -> FieldColumn | None:
        """The column on the lines that `mask` selects, or None if it has no value there."""
        own = mask if self.rows is None else mask[self.rows]
        if not own.any():
            return None
        rows = None
        if self.rows is not None and np.count_nonzero(own) < np.count_nonzero(mask):
            rows = np.cumsum(mask, dtype=index_type(len(mask)))[self.rows[own]] - 1
        totals = None if self.totals is None else chosen(self.totals, own)
        return FieldColumn(self.field, chosen(self.values, own), totals, rows)
