"""The lines that one print statement wrote, as a table with a column for each number."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tbbridge.formats.conventions.numbers import MULTIPLES
from tbbridge.formats.conventions.words import COUNTERS, Role, phase_within
from tbbridge.formats.log.pieces import PIECE, chosen, merged
from tbbridge.formats.log.shapes.kinds import Kind, KindBatch, missing_extra
from tbbridge.formats.log.statements.column import FieldColumn
from tbbridge.formats.log.statements.counters import Counters, find_counters

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from tbbridge.formats.log.pieces import Ints, Mask


@dataclass(eq=False)
class Statement:
    """The lines that one print statement wrote, as columns."""

    kinds: list[Kind]
    lines: Ints
    columns: dict[str, FieldColumn]
    #: For each line: "seconds" into its day, whether it is "redrawn", and the "position" and "total" of its bar.
    extras: dict[str, NDArray[Any]]
    context: tuple[str, ...] = ()  # the words that name no number
    phase: str = ""  # found from its place in the log, since its lines do not say
    caption: tuple[str, ...] = ()  # the words of a line that stands above all of its lines
    origins: NDArray[Any] | None = None  # for each line, its place in `kinds`, if there are several
    chosen_step: str | None = None  # the value of --step
    duplicates: int = 0  # how many lines were left out as copies

    @classmethod
    def of(cls, kind: Kind, batch: KindBatch, chosen_step: str | None = None) -> Statement:
        columns = {}
        for index, key in column_keys(kind).items():
            named, values = kind.fields[index], batch.values[index]
            # Not G or B: in `Iter 3 G[loss 0.5]` the letter names a network.
            if named.role in COUNTERS and named.unit in ("k", "K", "M"):
                values = np.rint(values * float(MULTIPLES[named.unit]))
            columns[key] = FieldColumn(named, values, batch.totals.get(index))
        extras = dict(batch.extras)
        if kind.reading.is_redrawn:
            extras["redrawn"] = np.broadcast_to(True, len(batch.lines))
        # A remark at the end, such as `saved, epoch 3`, does not make another statement of a line.
        plain = [index for index in kind.values if kind.fields[index].role not in (*COUNTERS, Role.BEST_SO_FAR)]
        last = max(plain or kind.values, default=-1)
        context = kind.reading.description if kind.reading.bar else " ".join(f.context for f in kind.fields[: last + 1])
        return cls([kind], batch.lines, columns, extras, tuple(context.split()), chosen_step=chosen_step)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def is_bar(self) -> bool:
        return self.kinds[0].reading.bar is not None

    @property
    def is_boxed(self) -> bool:
        return self.kinds[0].reading.box is not None

    @property
    def header(self) -> str:
        return self.kinds[0].header

    @cached_property
    def has_rank(self) -> bool:
        return any(kind.reading.has_rank for kind in self.kinds)

    @cached_property
    def counters(self) -> Counters:
        return find_counters(list(self.columns.values()), self.chosen_step, self.has_rank, bool(self.header))

    @property
    def step(self) -> FieldColumn | None:
        return self.counters.step

    @property
    def outer(self) -> FieldColumn | None:
        return self.counters.outer

    @property
    def epoch(self) -> FieldColumn | None:
        return self.outer if self.outer and self.outer.role in (Role.EPOCH, Role.UNNAMED) else None

    @property
    def advances(self) -> bool:
        """Whether it has a step or an epoch that changes."""
        return any(counter and counter.varies for counter in (self.step, self.outer))

    @cached_property
    def shows_progress(self) -> bool:
        """Whether the lines report the training's progress. A rising number without a known name may number a list."""
        if self.is_bar and self.value_keys():
            return True
        return self.advances and any(column.role in (*COUNTERS, Role.METRIC) for column in self.columns.values())

    @cached_property
    def is_evaluation(self) -> bool:
        columns = [column for column in self.columns.values() if column.role is Role.METRIC] or self.columns.values()
        phases = [self.phase or c.field.phase or phase_within(f"{c.field.name} {c.field.hint}") for c in columns]
        return bool(phases) and all(phase_within(phase) not in ("", "train") for phase in phases)

    def counter_keys(self) -> tuple[str, ...]:
        """The columns that may count: those with a counter's name, and nameless ones before any value."""
        keys, has_values = [], False
        for key, column in self.columns.items():
            is_repeated = column.role in COUNTERS and key != column.field.name.lower()
            if (column.role in COUNTERS and not is_repeated) or (column.role is Role.UNNAMED and not has_values):
                keys.append(key)
            elif column.role is not Role.ID:
                has_values = True
        return tuple(keys)

    def value_keys(self) -> frozenset[str]:
        """The columns that tell which statement this is: no counts, and no remarks beside plain values."""
        values = {key: c.role for key, c in self.columns.items() if c.role not in (*COUNTERS, Role.UNNAMED, Role.ID)}
        return frozenset([key for key, role in values.items() if role is not Role.BEST_SO_FAR] or values)

    def full_columns(self) -> Iterator[FieldColumn]:
        return (column for column in self.columns.values() if column.rows is None)

    def lines_of(self, column: FieldColumn) -> Ints:
        return self.lines if column.rows is None else self.lines[column.rows]

    def extra(self, name: str) -> NDArray[Any]:
        return self.extras[name] if name in self.extras else missing_extra(name, len(self))

    def kind_indexes(self, rows: slice | Ints) -> NDArray[Any]:
        """The index in `kinds` of each of these rows."""
        return (np.broadcast_to(0, len(self)) if self.origins is None else self.origins)[rows]

    def copy(self) -> Statement:
        """A shallow copy, which can be split or joined without emptying this statement."""
        return replace(self, columns=dict(self.columns), extras=dict(self.extras))

    def split(self, *masks: Mask) -> list[Statement]:
        """A statement for the lines of each mask.

        This statement is emptied a column at a time, so that a long log is never held twice.
        """
        vars(self).pop("counters", None)
        parts = [replace(self, lines=self.lines[mask], columns={}, extras={}, duplicates=0) for mask in masks]
        parts[0].duplicates = self.duplicates
        self.lines = np.zeros(0, self.lines.dtype)
        for key in list(self.columns):
            column = self.columns.pop(key)
            for part, mask in zip(parts, masks, strict=True):
                if (own := column.at(mask)) is not None:
                    part.columns[key] = own
            del column
        for name in list(self.extras):
            for part, mask in zip(parts, masks, strict=True):
                part.extras[name] = chosen(self.extras[name], mask)
            del self.extras[name]
        for part, mask in zip(parts, masks, strict=True):
            part.origins = None if self.origins is None else self.origins[mask]
            if part.origins is not None and 0 < len(part) <= PIECE:
                present, origins = np.unique(part.origins, return_inverse=True)
                part.kinds, part.origins = [self.kinds[index] for index in present], origins
        return parts

    def only(self, keep: Mask) -> Statement:
        """A statement of the lines that `keep` selects. This statement is emptied."""
        return self.split(keep)[0]


def ticks_of(statements: Iterable[Statement]) -> Ints:
    """The numbers of the lines that report the training's progress."""
    return merged(each.lines for each in statements if each.shows_progress and not each.is_evaluation)


def column_keys(kind: Kind) -> dict[int, str]:
    """For each stored field of the kind, the key of its column in a statement."""
    keys, seen = {}, Counter[str]()
    for index in kind.values:
        named = kind.fields[index]
        key = named.name.lower() if named.role in COUNTERS else named.tag
        seen[key] += 1
        keys[index] = key if seen[key] == 1 else f"{key} ({seen[key]})"
    return keys
