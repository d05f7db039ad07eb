"""Where the training stands in the log, and where the lines of a statement stand in relation to it."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tbbridge.arrays import changes, median
from tbbridge.formats.conventions.words import Role, mentions_metric
from tbbridge.formats.log.fields import phrases
from tbbridge.formats.log.pieces import PIECE, count_stretches, merged, preceding
from tbbridge.formats.log.shapes.kinds import Kind
from tbbridge.formats.log.statements.column import SAMPLE_SIZE
from tbbridge.formats.log.statements.statement import Statement, ticks_of
from tbbridge.lazy import lazy_regex

if TYPE_CHECKING:
    from tbbridge.formats.log.pieces import Ints, Mask

#: A line is in a printed configuration if so many lines within reach of it state things that never change.
_DUMP_REACH, _DUMP_LINES = 5, 4
#: A number with at most so many different values may be a setting: the job was started again with another.
FEW_VALUES = 3
#: A line with so many settings' names, or so many round numbers before the training, is a configuration.
_SETTING_NAMES, _ROUND_NUMBERS = 3, 5
#: Lines between so many different steps are printed as the training goes.
_SPREAD_OUT = 5
#: Less than this share of a statement's lines can be strays in the configuration.
_MOST_STRAYS = 1 / 3
_NEARLY_ALL = 0.9
_FLAG = lazy_regex(r"(?<![\w-])--[a-z]")
_FILE_WORK = lazy_regex(r"(?i)\b(?:sav(?:e|ed|ing)|wrote|writ(?:e|ing)|(?:up|down)load\w*)\b")


class Training:
    """`ticks` are the lines that report progress, or else the most frequent lines with a metric."""

    def __init__(self, statements: list[Statement], kinds: list[Kind]) -> None:
        self.ticks = ticks_of(statements)
        if not len(self.ticks):
            self.ticks = max((each.lines for each in statements if _measures(each)), key=len, default=self.ticks)
        names = (column.field.name for each in statements for column in each.columns.values() if column.varies)
        #: Whether the log follows a loss or the like, and not only speeds and times.
        self.has_metric = any(mentions_metric(name) and not phrases.is_timing(name) for name in names)
        self.exists = len(self.ticks) > 0
        text_pairs = (k for k in kinds if k.reading.is_pair and not k.fields and not k.reading.bar)
        number_pairs = filter(_states_settings, statements)
        self._setting_lines = merged([*(kind.lines() for kind in text_pairs), *(each.lines for each in number_pairs)])
        counting = [each for each in statements if each.shows_progress and each.advances]
        self.longest = max(counting, key=lambda each: (bool(each.value_keys()), len(each)), default=None)

    def starts_after(self, line: int) -> bool:
        return self.exists and bool(line < self.ticks[0])

    def ends_before(self, line: int) -> bool:
        return self.exists and bool(line > (self.longest.lines if self.longest else self.ticks)[-1])

    def in_dump(self, lines: Ints) -> Mask:
        """Which lines stand in a printed configuration."""
        return _count_near(self._setting_lines, lines) >= _DUMP_LINES

    def opens_attempt(self, lines: Ints) -> Mask:
        """Which lines come just before the training starts, or starts again."""
        if self.longest is None or (counter := self.longest.outer or self.longest.step) is None:
            return lines < int(self.ticks[0])
        above = preceding(self.longest.lines, lines)
        opens: Mask = (above < 0) | (counter.values[(above + 1).clip(max=len(counter) - 1)] < counter.values[above])
        return opens

    def apart_from_configuration(self, statement: Statement) -> list[Statement]:
        """Part `lr: 0.1` in the configuration from the same line in each epoch. Empties a statement that it parts."""
        if statement.step or statement.outer or len(statement.columns) != 1 or not self.exists:
            return [statement]
        (column,) = statement.columns.values()
        if len(column) > PIECE or not (column.role is Role.RATE or column.values[0] == round(column.values[0], 1)):
            return [statement]
        lines = statement.lines
        own = _count_near(lines, lines) if _states_settings(statement) else 0
        dumped = (_count_near(self._setting_lines, lines) > own) & self.opens_attempt(lines)
        # A line at its usual distance from the next step belongs to the training.
        above = preceding(self.ticks, lines)
        ahead, behind = self.ticks[(above + 1).clip(max=len(self.ticks) - 1)] - lines, lines - self.ticks[above.clip(0)]
        dumped &= (ahead != median(ahead)) | (median(ahead) > median(behind))
        return statement.split(~dumped, dumped) if 0 < dumped.mean() < _MOST_STRAYS else [statement]


class Place:
    """Where a statement stands, and what kind of line it is. Each fact is computed once."""

    def __init__(self, statement: Statement, training: Training) -> None:
        self.statement = statement
        self.training = training
        self._message = statement.kinds[0].reading.message
        self.is_early = training.starts_after(statement.lines[-1])
        self.is_late = training.ends_before(statement.lines[0])

    @cached_property
    def spread(self) -> int:
        """Between how many different steps of the training the lines stand."""
        return count_stretches(preceding(self.training.ticks, self.statement.lines))

    @cached_property
    def runs_alongside(self) -> bool:
        """Whether the lines are spread over the training. In a log without steps, three lines are enough."""
        count = len(self.statement)
        return (
            self.spread >= max(_SPREAD_OUT, min(count, len(self.training.ticks)) / 2)
            if self.training.exists
            else count > 2
        )

    @property
    def is_at_most_steps(self) -> bool:
        return self.spread >= max(_SPREAD_OUT, len(self.training.ticks) / 2)

    @cached_property
    def is_report(self) -> bool:
        """Whether the lines report on the training as it goes."""
        return self.statement.shows_progress or (self.statement.advances and self.runs_alongside)

    @cached_property
    def is_command(self) -> bool:
        """Whether the lines start a job: `train.py --lr 0.1 --epochs 3 --amp`, `Namespace(lr=0.1, epochs=3)`."""
        columns = self.statement.columns.values()
        is_call = any(column.field.is_argument for column in columns) and not _measures(self.statement)
        return (is_call and len(columns) >= _ROUND_NUMBERS) or len(_FLAG.findall(self._message)) >= _SETTING_NAMES

    @cached_property
    def between_attempts(self) -> bool:
        """Whether nearly each line comes before the training starts, or before it starts again."""
        return bool(self.training.opens_attempt(self.statement.lines[:SAMPLE_SIZE]).mean() > _NEARLY_ALL)

    @cached_property
    def is_preamble(self) -> bool:
        return self.training.starts_after(self.statement.lines[0]) and self.between_attempts

    @cached_property
    def heads_stages(self) -> bool:
        """Whether each line opens a stage of a training that counts epochs: `Phase 2: 8 epochs, lr 0.001`."""
        longest, lines = self.training.longest, self.statement.lines[:SAMPLE_SIZE]
        if not longest or not longest.epoch or any(c.role is Role.METRIC for c in self.statement.columns.values()):
            return False
        return bool(self.between_attempts and changes(preceding(longest.lines, lines)).all())

    @cached_property
    def is_configuration(self) -> bool:
        statement, columns = self.statement, self.statement.columns.values()
        if self.is_command or self.is_report:
            return self.is_command
        if sum(column.role is Role.SETTING for column in columns) >= _SETTING_NAMES:
            return True
        if self.is_preamble and sum(column.is_round for column in columns) >= _ROUND_NUMBERS:
            return not statement.is_evaluation
        if any(column.field.is_argument for column in columns):
            return True
        return bool(self.training.in_dump(statement.lines[:SAMPLE_SIZE]).mean() > 0.5)

    @cached_property
    def tells_of_loading(self) -> bool:
        return phrases.tells_of_loading(self._message)

    @cached_property
    def tells_of_files(self) -> bool:
        return _FILE_WORK.search(self._message) is not None


def _count_near(marks: Ints, lines: Ints) -> Ints:
    return np.searchsorted(marks, lines + _DUMP_REACH, "right") - np.searchsorted(marks, lines - _DUMP_REACH)


def _measures(statement: Statement) -> bool:
    return any(c.role is Role.METRIC and c.varies for c in statement.columns.values())


def _states_settings(statement: Statement) -> bool:
    """Whether the lines state numbers that look like settings and hardly change: `batch_size: 64`."""
    if statement.advances or statement.is_bar or statement.is_boxed or not statement.kinds[0].reading.is_pair:
        return False
    return all(
        c.role is not Role.METRIC and len(c.distinct) <= FEW_VALUES and (c.is_round or c.role is Role.SETTING)
        for c in statement.columns.values()
    )
