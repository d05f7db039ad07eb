"""All that the rules may ask about one number of a print statement."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tbbridge.arrays import changes, falls
from tbbridge.formats.conventions.numbers import SECONDS
from tbbridge.formats.conventions.words import (
    COUNTERS,
    Role,
    mentions_metric,
    names_speed,
    phase_named,
    phase_within,
    words_of,
)
from tbbridge.formats.log.facts.training import Place
from tbbridge.formats.log.fields import phrases
from tbbridge.formats.log.statements.column import SAMPLE_SIZE, FieldColumn

if TYPE_CHECKING:
    from tbbridge.formats.log.pieces import Floats, Ints

#: So many values of a column are enough to compare it with another.
MOST_COMPARED = 200
#: What happens on less than this share of the lines is an exception, such as a restart.
SELDOM = 0.1
#: More words than these, with no `:` or `=` after them, are rather a sentence than a name.
_LONGEST_BARE_NAME = 2
_MOST_DECIMALS, _CHOSEN_DECIMALS = 12, 8
_FLOAT_NOISE = 1e-13
#: A measured number takes at least so many values, by whether they are round.
_FEWEST_VALUES = {True: 8, False: 4}
#: Nor does it print each value on more than so many lines, on average.
_LINES_PER_VALUE = 4


class Number:
    """A column, with the place of its statement. Each fact is computed once."""

    def __init__(self, column: FieldColumn, place: Place) -> None:
        self.column = column
        self.field = column.field
        self.place = place
        self.statement = place.statement

    def __len__(self) -> int:
        return len(self.column)

    @property
    def lines(self) -> Ints:
        return self.statement.lines_of(self.column)

    # ---- Its name ----

    @cached_property
    def role(self) -> Role:
        """What the name suggests, apart from a counter's word or `best`: `loss per step` names a metric."""
        role, name = self.field.role, self.field.name
        if role is Role.BEST_SO_FAR:
            role = phrases.role_of(name)
        if role is Role.UNNAMED and name and "/" in self.field.unit:
            return Role.OTHER  # `Training: 812 tok/s`
        if role in COUNTERS and not self.column.varies:
            return Role.SETTING if self.column.is_whole else Role.OTHER
        if role in (*COUNTERS, Role.BEST_SO_FAR):
            return Role.METRIC if mentions_metric(name) else Role.OTHER
        return role

    @cached_property
    def bare_name(self) -> str:
        """The name without phase, case and punctuation."""
        words = words_of(self.field.name)
        return "".join(word for word in words if not phase_named(word))

    @cached_property
    def phase(self) -> str:
        return self.field.phase or phase_within(self.field.name) or self.statement.phase

    @property
    def is_list_item(self) -> bool:
        return self.field.suffix[1:].isdigit()

    @cached_property
    def is_remark(self) -> bool:
        """Whether the words suggest a value that is known already: `best acc`, `last acc`, `model is improving acc`."""
        name = self.field.name
        is_stale = name.lower().startswith("last")
        is_sentence = self.role is Role.METRIC and not phrases.STOP_WORDS.isdisjoint(name.split()[1:])
        return self.field.role is Role.BEST_SO_FAR or is_stale or is_sentence

    @cached_property
    def is_speed(self) -> bool:
        """Whether it is what a benchmark measures: `ips`, `latency`, `812 img/s`."""
        return names_speed(self.field.name, self.field.unit)

    @property
    def is_measure(self) -> bool:
        """Whether its name alone says that it is measured."""
        return self.role is Role.METRIC or self.is_speed

    @cached_property
    def is_timing(self) -> bool:
        has_unit = self.field.unit in SECONDS and not self.field.name.endswith("(s)")  # `class id(s)`
        return has_unit or phrases.mentions_time(self.field.name)

    @cached_property
    def is_clearly_named(self) -> bool:
        """Whether the words beside it are surely its name: `size: 3`, or all of a line such as `gap 0.31`."""
        field = self.field
        if self.role is Role.UNNAMED:
            return False
        if len(field.name) < 2 and field.name.isascii():
            # `P=0.81 R=0.79`, but neither `M=768 N=768` nor `done (t=0.4s)`
            is_alone = len(self.statement.columns) == 1 and self.place.training.exists
            return field.is_marked and not field.is_whole and not is_alone
        is_sole_pair = len(self.statement.columns) == 1 and len(field.name.split()) <= _LONGEST_BARE_NAME
        return field.is_marked or (is_sole_pair and not self.column.is_round)

    # ---- Its values ----

    @cached_property
    def is_record(self) -> bool:
        """Whether the values move as a best so far does: one way, apart from restarts."""
        column = self.column
        return min(column.rising, column.falling) <= SELDOM

    @cached_property
    def looks_chosen(self) -> bool:
        """Whether it takes few values for its many lines, as a size or a setting does, and not of many digits."""
        fewest = max(_FEWEST_VALUES[self.column.is_round], min(len(self), SAMPLE_SIZE) / _LINES_PER_VALUE)
        return len(self.column.distinct) < fewest and self.decimals <= _CHOSEN_DECIMALS

    @cached_property
    def changes_within_runs(self) -> bool:
        """Whether it changes during a training, and not only where the job starts again."""
        column, counter = self.column, self.statement.outer or self.statement.step
        if counter is None or not counter.falling or column.rows is not None:
            return column.varies
        return bool((changes(column.values) & ~falls(counter.values)).any())

    @cached_property
    def decimals(self) -> int:
        return decimals_of(self.column.values[:_MOST_DECIMALS])


def decimals_of(values: Floats) -> int:
    """How many decimal places the values were printed with."""
    numbers = [value for value in values[:MOST_COMPARED].tolist() if np.isfinite(value)]
    exact = (n for n in range(_MOST_DECIMALS) if all(abs(round(v, n) - v) <= _FLOAT_NOISE * abs(v) for v in numbers))
    return next(exact, _MOST_DECIMALS)
