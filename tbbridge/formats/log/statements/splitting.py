"""Parting lines that look the same but report different things. Each function empties the statement that it parts."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from tbbridge.arrays import changes, distinct, rises, stretches
from tbbridge.formats.conventions.words import Role, phase_within
from tbbridge.formats.log.pieces import PIECE, merged_with_owners, preceding
from tbbridge.formats.log.shapes.kinds import Kind
from tbbridge.formats.log.statements.statement import Statement
from tbbridge.lazy import lazy_regex

if TYPE_CHECKING:
    from tbbridge.formats.log.pieces import Ints

#: One print statement serves at most so many data sets in turn.
_MOST_TURNS = 3
#: How many lines a heading reaches, with and without proof that the training has not gone on since.
_HEADING_REACH = {True: 30, False: 3}
#: A caption has so many rows at most, and stands so many lines above its values.
_MOST_CAPTION_ROWS, _CAPTION_REACH = 3, 20
_WORD = lazy_regex(r"[^\W\d][\w.@/-]*")


def by_length(statement: Statement) -> list[Statement]:
    """Part `batch 3/400` and `batch 3/50`, printed in turns, into a training and an evaluation."""
    counters = [c for c in statement.full_columns() if c.totals is not None and c.role in (Role.STEP, Role.UNNAMED)]
    totals = counters[-1].totals if counters else None
    if totals is None or statement.is_bar or statement.phase or not statement.value_keys():
        return [statement]
    turns = totals[np.append(True, changes(totals))]
    lengths = distinct(turns)[::-1]
    has_both_phases = len({column.field.phase for column in statement.columns.values()} - {""}) > 1
    if has_both_phases or not 1 < len(lengths) <= min(_MOST_TURNS, len(turns) - 1):
        return [statement]
    training, *others = statement.split(*(totals == length for length in lengths))
    return [training, *(replace(part, phase="eval") for part in others)]


class Headings:
    """Lines such as `Validation:`, which give a phase to the lines below."""

    def __init__(self, kinds: list[Kind], ticks: Ints) -> None:
        self._ticks = ticks
        found = [k for k in kinds if k.reading.heading and k.is_kept and not (k.header or k.reading.bar)]
        self._phases = sorted({kind.reading.heading for kind in found})
        self._lines, owners = merged_with_owners([kind.lines() for kind in found])
        self._codes = np.array([self._phases.index(kind.reading.heading) for kind in found], np.int8)[owners]

    def split(self, statement: Statement) -> list[Statement]:
        """A statement for each phase whose heading its lines stand under."""
        metrics = [column.field for column in statement.columns.values() if column.role is Role.METRIC]
        if not self._phases or not metrics or statement.phase or any(field.phase for field in metrics):
            return [statement]
        above = preceding(self._lines, statement.lines)
        if above[0] < 0:
            return self._with_closing_phase(statement, above)
        codes = self._codes[above]
        found = distinct(codes).tolist()
        is_headed = self._take_turns(statement, above, codes) if found[1:] else self._is_just_below(statement, above)
        if not is_headed:
            return [statement]
        parts = statement.split(*(codes == code for code in found))
        return [replace(part, phase=self._phases[code]) for code, part in zip(found, parts, strict=True)]

    def _with_closing_phase(self, statement: Statement, above: Ints) -> list[Statement]:
        """Part the lines after one `Testing...`, if their count starts again right below it."""
        counter, first = statement.outer or statement.step, int(np.searchsorted(above, 0))
        if counter is None or above[-1] != 0:
            return [statement]
        phase, distance = self._phases[self._codes[above[first]]], statement.lines[first] - self._lines[above[first]]
        if phase == "train" or distance > 1 or counter.values[first] >= counter.values[first - 1]:
            return [statement]
        training, closing = statement.split(above < 0, above >= 0)
        return [training, replace(closing, phase=phase)]

    @staticmethod
    def _take_turns(statement: Statement, above: Ints, codes: Ints) -> bool:
        """Whether the phase changes with most headings, and the step does not just count on through them."""
        turns = changes(codes)
        counts_on = statement.step is not None and rises(statement.step.values)[turns].mean() > 0.75
        return turns.sum() >= max(3, 0.6 * np.count_nonzero(changes(above))) and not counts_on

    def _is_just_below(self, statement: Statement, above: Ints) -> bool:
        """Whether each line follows a heading of its own that announces an evaluation."""
        says_phase = any(c.field.phase or phase_within(c.field.name) for c in statement.columns.values())
        if statement.step or statement.outer or statement.is_bar or says_phase or not changes(above).all():
            return False
        headings = self._lines[above]
        is_same_step = (preceding(self._ticks, headings) == preceding(self._ticks, statement.lines)).all()
        reach = _HEADING_REACH[bool(len(self._ticks) and is_same_step)]
        return self._phases[self._codes[above[0]]] != "train" and bool((statement.lines - headings <= reach).all())


class Captions:
    """Lines such as `Host latency` and `GPU time`, which stand in turn over the lines of one print statement."""

    def __init__(self, kinds: list[Kind], ticks: Ints) -> None:
        self._ticks = ticks
        self._kinds = [kind for kind in kinds if kind.is_caption and kind.is_kept]
        self._lines, self._owners = merged_with_owners([kind.lines() for kind in self._kinds])

    def split(self, statement: Statement) -> list[Statement]:
        """A statement for each caption, with its words as context."""
        if len(statement) > PIECE or statement.outer or statement.has_rank or statement.is_bar:
            return [statement]
        nearest = preceding(self._lines, statement.lines)
        if nearest[0] < 0 or statement.lines[0] - self._lines[nearest[0]] > _CAPTION_REACH:
            return [statement]
        # Of a caption of several rows, the last ones may be the same for all.
        rows = (nearest - further for further in range(min(_MOST_CAPTION_ROWS, nearest[0] + 1)))
        above = next((each for each in rows if changes(self._owners[each]).any()), None)
        if above is None or not self._take_turns(statement, above):
            is_same = not changes(self._owners[nearest]).any()
            return [replace(statement, caption=self._words(self._owners[nearest[0]])) if is_same else statement]
        owners = self._owners[above]
        cycle = list(dict.fromkeys(owners.tolist()))
        parts = statement.split(*(owners == owner for owner in cycle))
        return [replace(p, context=(*self._words(owner), *p.context)) for p, owner in zip(parts, cycle, strict=True)]

    def _words(self, owner: int) -> tuple[str, ...]:
        return tuple(_WORD.findall(self._kinds[owner].reading.message))

    def _take_turns(self, statement: Statement, above: Ints) -> bool:
        starts, _ = stretches(above)
        owners, lines = self._owners[above[starts]], statement.lines[starts]
        period = len(set(owners.tolist()))
        if 2 * period > len(starts) or (owners[period:] != owners[:-period]).any():
            return False
        if (lines - self._lines[above[starts]] > _CAPTION_REACH).any():
            return False
        if statement.step:
            return not rises(statement.step.values)[starts[1:] - 1].any()
        # `Saving` before every other line is no caption: the training goes on within its round.
        return not changes(preceding(self._ticks, lines))[np.arange(1, len(lines)) % period > 0].any()


def by_turn(statement: Statement, ticks: Ints) -> list[Statement]:
    """Where each evaluation prints the same line two or three times, with no caption, each is its own curve."""
    if not 4 <= len(statement) <= PIECE or statement.step or statement.outer or statement.has_rank or statement.is_bar:
        return [statement]
    _, sizes = stretches(preceding(ticks, statement.lines))
    is_regular = sizes[-1] <= sizes[0] <= _MOST_TURNS and (sizes[:-1] == sizes[0]).all()
    if sizes[0] == 1 or not is_regular or np.diff(statement.lines).min() == 1:
        return [statement]
    return statement.split(*(np.arange(len(statement)) % sizes[0] == place for place in range(sizes[0])))
