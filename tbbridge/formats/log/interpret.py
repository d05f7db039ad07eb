"""From the kinds of line of a log to its run: the stages that need to see all lines."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from tbbridge.formats.conventions.words import COUNTERS
from tbbridge.formats.log import classify, echoes, grouping, redraws, repeats
from tbbridge.formats.log.counters import find_counters
from tbbridge.formats.log.curves import CurveSource, make_curves, tag_columns
from tbbridge.formats.log.family import Family
from tbbridge.formats.log.kinds import Kind
from tbbridge.formats.log.options import LogOptions
from tbbridge.formats.log.review import review
from tbbridge.formats.log.settings import collect_settings
from tbbridge.formats.log.steps import Axis, Timeline
from tbbridge.formats.log.wall_times import Calendar
from tbbridge.model import Run


class Interpretation(NamedTuple):
    run: Run
    families: list[Family]
    axes: dict[Family, Axis]
    guesses: list[str]
    #: The families whose lines give steps or epochs to others.
    sources: Collection[Family] = ()


def interpret(kinds: list[Kind], choices: LogOptions, calendar: Calendar, *, is_live: bool) -> Interpretation:
    """The run that the kinds of line hold. `is_live` says that more lines may come."""
    with np.errstate(invalid="ignore", over="ignore"):
        families = _families(kinds, choices, is_live)
        training = classify.TrainingSpan(families, kinds)
        families = [classify.without_dumped(family, training) for family in families]
        for family in families:
            classify.classify(family, training)
        review(families, training)
        if not _has_curves(families):
            classify.last_resort(families)
        if not _has_curves(families):
            return Interpretation(Run(""), families, {}, [])
        timeline = Timeline(families, kinds, choices.step)
        curves = make_curves(timeline, calendar, families, tag_columns(timeline))
        run = Run("", curves, collect_settings(families, kinds, training))
    guesses = [
        "one progress bar spans the whole training, so each change on it is a point"
        for family in timeline.axes
        if redraws.POSITION in family.columns and not choices.every_redraw
    ]
    return Interpretation(run, families, timeline.axes, guesses[:1], timeline.sources)


def interpret_pinned(families: list[Family], step: str, calendar: Calendar) -> Interpretation:
    """The run of the families that --pattern made. One name is one curve, whichever pattern gave it."""
    if not _has_curves(families):
        return Interpretation(Run(""), families, {}, [])
    timeline = Timeline(families, [], step)
    tagged: dict[str, list[CurveSource]] = {}
    for family in timeline.axes:
        for tag, column in family.columns.items():
            if column.verdict == classify.CURVE:
                tagged.setdefault(tag, []).append(CurveSource(family, column))
    return Interpretation(
        Run("", make_curves(timeline, calendar, families, tagged)), families, timeline.axes, [], timeline.sources
    )


def _families(kinds: list[Kind], choices: LogOptions, is_live: bool) -> list[Family]:
    with_numbers = (kind for kind in kinds if kind.values or kind.reading.bar)
    families = grouping.alike(Family.of(kind, kind.everything(release=not is_live)) for kind in with_numbers)
    if sum(kind.count for kind in kinds if not kind.reading.is_redrawn) <= 1:
        # With no line feed in the log, carriage returns are its line ends.
        for family in (family for family in families if not family.is_bar):
            family.extras.pop("redrawn", None)
    families = grouping.related(redraws.settle(families, keep_all=choices.every_redraw, is_live=is_live))
    families = [part for family in families for part in repeats.split_by_length(family)]
    for family in families:
        find_counters(family, chosen=choices.step)
    known = {family.step.field.name for family in families if family.step and family.step.role not in COUNTERS} - {""}

    def counted(family: Family) -> Family:
        if family.step is None and family.outer is None:
            find_counters(family, known, choices.step)
        return family

    families = [counted(echoes.without_echoes(counted(family))) for family in families]
    families = [counted(repeats.without_recap(family)) for family in families]
    ticks = classify.ticks_of(families)
    headings = repeats.Headings(kinds, ticks)
    families = [counted(part) for family in families for part in headings.split(family)]
    return [part for family in families for part in repeats.split_by_turn(family, ticks)]


def _has_curves(families: list[Family]) -> bool:
    return any(column.verdict == classify.CURVE for family in families for column in family.columns.values())
