"""From the print statements of a log to its run: facts, decisions, axes. No stage changes what an earlier one gave."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tbbridge.formats.log.axes.steps import Timeline
from tbbridge.formats.log.axes.tags import EPOCH_TAG, Tag, tags_of
from tbbridge.formats.log.axes.wall_times import Calendar
from tbbridge.formats.log.decisions.rules import decide
from tbbridge.formats.log.decisions.settings import collect_settings
from tbbridge.formats.log.facts.number import Number
from tbbridge.formats.log.facts.training import Place, Training
from tbbridge.formats.log.fields.field import Decision, Use
from tbbridge.formats.log.shapes.kinds import Kind
from tbbridge.formats.log.statements.column import FieldColumn
from tbbridge.formats.log.statements.statement import Statement, column_keys
from tbbridge.model import Run, Series


@dataclass
class Interpretation:
    """The run of a log, and the decisions behind it."""

    run: Run
    statements: list[Statement]
    #: The decision on every number, in the order of the log.
    decisions: dict[Number, Decision]
    tags: dict[Number, Tag]
    timeline: Timeline | None
    #: What had to be assumed about dates.
    guesses: list[str]

    @cached_property
    def uses(self) -> dict[Kind, dict[int, tuple[Decision, str]]]:
        """For each stored field of each kind, its decision and the name that a dialect would pin it with.

        The name is "" where lines of one kind feed several curves, which only the general reading tells apart.
        """
        sharing = Counter(kind for statement in self.statements for kind in statement.kinds)
        by_column = {number.column: number for number in self.decisions}
        found: dict[Kind, dict[int, tuple[Decision, str]]] = {}
        for statement in self.statements:
            for kind in statement.kinds:
                for index, key in column_keys(kind).items():
                    if key in statement.columns:
                        number = by_column[statement.columns[key]]
                        name = self.tags[number].text if number in self.tags else kind.fields[index].name
                        use = self.decisions[number], name if sharing[kind] == 1 else ""
                        found.setdefault(kind, {}).setdefault(index, use)
        return found


def interpret(statements: list[Statement], kinds: list[Kind], calendar: Calendar) -> Interpretation:
    training = Training(statements, kinds)
    statements = [part for each in statements for part in training.apart_from_configuration(each)]
    places = sorted(
        (Place(statement, training) for statement in statements), key=lambda place: place.statement.lines[0]
    )
    numbers = [Number(column, place) for place in places for column in place.statement.columns.values()]
    numbers += _sampled_numbers(kinds, training)
    decisions = decide(numbers)
    curves = [number for number in numbers if decisions[number].use is Use.CURVE]
    if not curves:
        return Interpretation(Run(""), statements, decisions, {}, None, [])
    timeline = Timeline(statements, curves, kinds)
    tags = tags_of(curves, timeline)
    doubts = {
        tag.text: doubt
        for curve, tag in tags.items()
        if not curve.field.pinned and (doubt := decisions[curve].doubt or tag.doubt or timeline.doubt(curve.statement))
    }
    run = Run("", _series(tags, timeline, calendar), collect_settings(decisions, kinds, training), doubts=doubts)
    return Interpretation(run, statements, decisions, tags, timeline, list(calendar.guesses))


def _sampled_numbers(kinds: list[Kind], training: Training) -> Iterator[Number]:
    """The numbers of which the kinds keep only a sample, since their lines alone show that they are no curves."""
    for kind in kinds:
        for index, sample in kind.samples.items():
            place = Place(Statement([kind], np.zeros(1, np.int32), {}, {}), training)
            yield Number(FieldColumn(kind.fields[index], np.array(sample)), place)


def _series(tags: dict[Number, Tag], timeline: Timeline, calendar: Calendar) -> dict[str, Series]:
    calendar.learn_year(timeline.statements)
    times = {statement: calendar.wall_times(statement) for statement in timeline.axes}
    parts: dict[str, dict[Number, Series]] = {}
    for curve, tag in tags.items():
        rows = slice(None) if curve.column.rows is None else curve.column.rows
        steps, values = timeline.axes[curve.statement].steps, np.ascontiguousarray(curve.column.values)
        parts.setdefault(tag.text, {})[curve] = Series(steps[rows], times[curve.statement][rows], values)
    series = {}
    for text, own in parts.items():
        series[text] = Series.concatenate(list(own.values()))
        if len(own) > 1:
            series[text] = series[text].take(np.argsort(np.concatenate([curve.lines for curve in own]), kind="stable"))
    if timeline.epochs is not None and EPOCH_TAG not in series:
        lead = timeline.lead
        series[EPOCH_TAG] = Series(timeline.axes[lead].steps, times[lead], np.ascontiguousarray(timeline.epochs))
    return series
