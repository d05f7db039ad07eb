"""A line that is drawn again and again counts once, in its final state."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from tbbridge.arrays import changes, distinct, falls, rises
from tbbridge.formats.conventions.words import Role
from tbbridge.formats.log.fields.field import Field
from tbbridge.formats.log.fields.phases import phase_of
from tbbridge.formats.log.pieces import preceding
from tbbridge.formats.log.statements.column import FieldColumn
from tbbridge.formats.log.statements.joining import join
from tbbridge.formats.log.statements.statement import Statement

if TYPE_CHECKING:
    from tbbridge.formats.log.pieces import Ints, Mask

#: The name of the step column, where each state of a progress bar is a point.
POSITION = "(progress)"
_FEWEST_STATES = 4
#: Where more passes of a bar than this share stop short of their total, that is how the bar is drawn.
_MOST_UNFINISHED = 0.1


def settle(statements: list[Statement], *, keep_all: bool, is_live: bool) -> list[Statement]:
    """`statements` without the states that were drawn over. While `is_live`, a bar still moving is held back."""
    groups: dict[object, list[Statement]] = {}
    settled = []
    redrawn = {_group_key(statement) for statement in statements if "redrawn" in statement.extras}
    for statement in statements:
        if statement.value_keys() and (statement.is_bar or _group_key(statement) in redrawn):
            groups.setdefault(_group_key(statement), []).append(statement)
        else:
            settled.append(statement)
    announcers = [f for f in settled if _epoch_key(f) and not f.is_bar and not f.value_keys()]
    announcer = _openings(max(announcers, key=len)) if announcers else None
    printed = {key for statement in settled if len(statement) > 2 for key in statement.value_keys()}
    last_report = max((statement.lines[-1] for statement in settled if statement.value_keys()), default=-1)
    for group in groups.values():
        bar = _Redrawn(group, announcer)
        if keep_all or (bar.is_whole_training() and not printed.issuperset(bar.metrics())):
            settled += bar.states()
        else:
            settled += bar.final_states(may_move=is_live and bar.last_line > last_report)
    return settled


def _group_key(statement: Statement) -> object:
    phases = [column.field.phase for column in statement.columns.values()][:1]
    return (
        statement.is_bar,
        statement.counter_keys(),
        statement.context[:1],
        *phases,
        statement.is_bar or min(statement.value_keys(), default=""),
    )


def _epoch_key(statement: Statement) -> str | None:
    return next((key for key, column in statement.columns.items() if column.role in (Role.EPOCH, Role.CYCLE)), None)


def _openings(announcer: Statement) -> Statement:
    """The lines that open an epoch, like `Epoch 3/10` and unlike `Epoch 3: saving model`."""
    opens = np.array([any(field.total is not None for field in kind.fields) for kind in announcer.kinds])
    keep = opens[announcer.kind_indexes(slice(None))]
    return announcer.copy().only(keep) if keep.any() else announcer


class _Redrawn:
    """All states of one progress bar or status line. A pass runs from the bar's first state to its final one."""

    def __init__(self, group: list[Statement], announcer: Statement | None) -> None:
        self._group = group
        self._all = everything = join([statement.copy() for statement in group])
        self._announcement = np.broadcast_to(-1, len(everything))
        self._announced_epochs = np.zeros(1)
        if announcer and (key := _epoch_key(announcer)):
            self._announcement = preceding(announcer.lines, everything.lines)
            self._announced_epochs = announcer.columns[key].values
        self.last_line = everything.lines[-1]
        self._epoch = _epoch_key(group[0])
        position, total = everything.extra("position"), everything.extra("total")
        if not everything.is_bar:
            counter = next((c for c in everything.full_columns() if c.role in (Role.STEP, Role.UNNAMED)), None)
            position = counter.values if counter else position
        self._position, self._total = position, total
        self._stays = ~everything.extra("redrawn")
        self._goes_back = falls(position) | falls(total) | rises(total)
        ends = self._goes_back.copy()
        if self._outlasts_announcements():
            self._announcement = np.broadcast_to(-1, len(everything))
        if self._epoch:
            ends |= np.diff(np.floor(everything.columns[self._epoch].values)) != 0
        else:
            ends |= changes(self._announcement)
        if not everything.is_bar:
            ends |= self._stays[:-1]
        elif not self._epoch and self._announcement[-1] < 0:
            # Only the last state of each was saved, as in a notebook.
            ends |= self._stays[:-1] & self._stays[1:] & (position == total)[:-1] & self._changes()[1:]
        self._ends = np.append(ends, True)

    def _outlasts_announcements(self) -> bool:
        """Whether one bar counts on through the lines that speak of epochs."""
        is_crossed = changes(self._announcement)
        is_unfinished = self._position[:-1][is_crossed] < self._total[:-1][is_crossed]
        return bool(is_unfinished.any() and not self._goes_back.any() and self._position[-1] > self._position[0])

    def metrics(self) -> set[str]:
        return {key for key, column in self._all.columns.items() if column.role is Role.METRIC}

    def _changes(self) -> Mask:
        is_new = np.zeros(len(self._all), bool)
        is_new[0] = True
        for column in self._all.columns.values():
            if column.role is not Role.UNNAMED:
                rows = slice(None) if column.rows is None else column.rows
                differs = changes(column.values)
                stays_nan = np.isnan(column.values[1:]) & np.isnan(column.values[:-1])
                differs[stays_nan] = column.role is Role.METRIC and changes(self._position[rows])[stays_nan]
                is_new[rows] |= np.append(True, differs)
        return is_new

    def is_whole_training(self) -> bool:
        """Whether one bar spans the training, so that its final state would be the only point."""
        within_epoch = self._announcement[0] >= 0 or self._epoch
        is_single = (
            self._ends.sum() == 1 and not within_epoch and phase_of(" ".join(self._all.context)) in ("", "train")
        )
        return bool(is_single and self._changes().sum() >= _FEWEST_STATES)

    def states(self) -> Iterator[Statement]:
        for statement in self._split(self._changes())[0]:
            if "position" in statement.extras and not any(c.role is Role.STEP for c in statement.columns.values()):
                counter = Field(POSITION, -1, Role.STEP, -1)
                column = FieldColumn(counter, statement.extras["position"], statement.extras.get("total"))
                statement = replace(statement, columns={POSITION: column, **statement.columns})
            yield statement

    def final_states(self, *, may_move: bool) -> Iterator[Statement]:
        keep = self._ends.copy()
        finals = np.flatnonzero(keep)
        # A bar that is reset shows its old values at first.
        was_reset = np.append(False, self._goes_back[finals[:-1]])
        keep[finals[was_reset & (self._position[finals] == 0)]] = False
        is_moving = not self._stays[-1] or self._position[-1] < self._total[-1]
        if may_move and (is_moving or (self._epoch and self._all.is_bar)):
            keep[-1] = False
        extra = self._second_passes(keep)
        unfinished = self._unfinished(np.flatnonzero(keep & ~extra))
        keep[unfinished], self._group[0].kinds[0].unfinished = False, len(unfinished)
        usual, others = self._split(keep & ~extra, extra)
        yield from usual
        yield from (replace(statement, phase="eval") for statement in others)

    def _unfinished(self, finals: Ints) -> Ints:
        """The final states of interrupted epochs, such as `6/390` after many of `390/390`."""
        positions, totals = self._position[finals], self._total[finals]
        short = finals[positions < totals]
        is_last_alone = len(finals) > 1 and short.tolist() == finals[-1:].tolist()
        is_exception = is_last_alone or len(short) <= _MOST_UNFINISHED * np.count_nonzero(positions == totals)
        return short if is_exception else short[:0]

    def _second_passes(self, keep: Mask) -> Mask:
        """The final states of evaluations: bars of another length than the first bar of their epoch."""
        extra = np.zeros(len(keep), bool)
        finals = np.flatnonzero(keep)
        epochs = (
            self._all.columns[self._epoch].values[finals]
            if self._epoch
            else self._announced_epochs[self._announcement[finals]]
        )
        totals = self._total[finals]
        takes_turns = len(distinct(totals)) <= 3 and np.count_nonzero(np.diff(totals)) >= 0.6 * (len(finals) - 1)
        if len(finals) > 1 and (takes_turns or epochs[0] != epochs[-1]) and not self._all.is_evaluation:
            firsts = np.flatnonzero(np.append(True, np.diff(epochs) != 0))
            usual = np.repeat(totals[firsts], np.diff(np.append(firsts, len(finals))))
            extra[finals] = np.abs(totals - usual) > 0
        return extra

    def _split(self, *masks: Mask) -> list[list[Statement]]:
        """For each mask, the statements of its states. Frees the states, so this is the last call."""
        lines = self._all.lines
        del self._all, self._position, self._total
        found: list[list[Statement]] = [[] for _ in masks]
        for statement in self._group:
            rows = slice(None) if len(self._group) == 1 else preceding(lines, statement.lines)
            for statements, part in zip(found, statement.split(*(mask[rows] for mask in masks)), strict=True):
                statements += [part] if len(part) else []
        return found
