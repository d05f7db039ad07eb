"""From classified columns to tagged curves."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tbbridge.formats.conventions.words import Role, phase_named, phase_within
from tbbridge.formats.log import phrases
from tbbridge.formats.log.classify import CURVE
from tbbridge.formats.log.family import Family, FieldColumn
from tbbridge.formats.log.phases import phase_of
from tbbridge.formats.log.pieces import preceding
from tbbridge.formats.log.review import REPEAT
from tbbridge.formats.log.steps import Timeline
from tbbridge.formats.log.wall_times import Calendar
from tbbridge.model import Series

EPOCH_TAG = "epoch"


class Claim(NamedTuple):
    """A column that wants a tag."""

    family: Family
    column: FieldColumn


def tag_columns(timeline: Timeline) -> dict[str, list[Claim]]:
    """Each curve under the name it was printed with, and with a word in front where two have the same."""
    claims: dict[str, list[Claim]] = {}
    for family in sorted(timeline.axes, key=lambda family: family.lines[0]):
        for column in family.columns.values():
            if column.verdict == CURVE:
                claims.setdefault(_printed_tag(family, column), []).append(Claim(family, column))
    taken = {*claims, EPOCH_TAG} if timeline.epochs is not None else set(claims)
    tagged: dict[str, list[Claim]] = {}
    for tag, rivals in claims.items():
        rivals.sort(key=lambda claim: (-len(claim.column.values), claim.family is not timeline.lead))
        first, *others = _without_copies(rivals)
        is_plain = not (tag == EPOCH_TAG and timeline.epochs is not None) and not (
            others and _are_peers(first, others[0])
        )
        if is_plain:
            tagged[tag] = [first]
        for number, claim in enumerate([first, *others][is_plain:], 2):
            word = _qualifier(claim, others[0] if others and claim is first else first) or _place_in_log(
                claim.family, first.family, timeline
            )
            name = f"{word}/{tag}" if word else tag
            while name in taken:
                name, number = f"{word}/{tag} ({number})".lstrip("/"), number + 1
            taken.add(name)
            tagged[name] = [claim]
    return tagged


def _printed_tag(family: Family, column: FieldColumn) -> str:
    field = column.field
    tag = field.tag if field.name else "value"
    has_phase = field.phase or phase_within(field.name)
    return f"{family.phase}/{tag}" if family.phase and not has_phase else tag


def _without_copies(rivals: list[Claim]) -> list[Claim]:
    """Drop what only says again, in a summary or a second format, what a curve of that name has."""
    kept = rivals[:1]
    for claim in rivals[1:]:
        values = claim.column.values
        is_copy = any(
            np.array_equal(values, other.column.values[-len(values) :], equal_nan=True) for other in kept[:10]
        )
        hints = ("", *(other.column.field.hint for other in kept[:10]), *claim.family.context)
        if (is_copy and claim.column.field.hint in hints) or _reads_same_clock(claim, kept[0]):
            claim.column.verdict = REPEAT
        elif (
            len(values) < 3
            and claim.column.role is not Role.METRIC
            and not claim.family.step
            and len(claim.family.columns) < 3
        ):
            claim.column.verdict = "summary"
        else:
            kept.append(claim)
    return kept


def _reads_same_clock(claim: Claim, usual: Claim) -> bool:
    """Whether it is the time since the start, which an occasional line prints as the usual ones do."""
    ours, theirs = claim.column.values, usual.column.values
    if not phrases.is_timing(claim.column.field.name) or 2 * len(ours) > len(theirs):
        return False
    above = preceding(usual.family.lines_of(usual.column), claim.family.lines_of(claim.column))
    bounds = np.concatenate([[-np.inf], theirs, [np.inf]])
    return bool(len(ours) > 2 and ((bounds[above + 1] <= ours) & (ours <= bounds[above + 2])).mean() >= 0.8)


def _are_peers(first: Claim, second: Claim) -> bool:
    """Whether neither has the better right to the plain name."""
    is_close = len(second.column.values) >= 0.8 * len(first.column.values)
    return is_close and bool(_qualifier(first, second) and _qualifier(second, first))


def _qualifier(claim: Claim, namesake: Claim) -> str:
    """The words on its line that set a curve apart."""
    field = claim.column.field
    if phase_named(field.hint) and not field.phase and field.hint != namesake.column.field.hint:
        return field.hint
    words = [word for word in claim.family.context if word not in namesake.family.context and not phase_of(word)]
    return " ".join([word for word in words if word.lower() not in phrases.STOP_WORDS][:3])


def _place_in_log(family: Family, namesake: Family, timeline: Timeline) -> str:
    if len(family) == 1 and family.lines[0] > namesake.lines[-1]:
        return "final"
    if family.outer and (len(family) < len(namesake) or (namesake.step and not family.step)):
        return "per epoch"
    for other in list(timeline.axes)[:20]:
        if other is not family and other.is_evaluation and len(other) > len(family):
            above = other.lines[preceding(other.lines, family.lines)]
            phase = other.phase or next((c.field.phase for c in other.columns.values() if c.field.phase), "eval")
            if (family.lines - above == 1).all():
                return f"{phase} summary"
    return "summary" if 2 * len(family) <= len(namesake) else ""


def make_curves(
    timeline: Timeline, calendar: Calendar, families: list[Family], tagged: dict[str, list[Claim]]
) -> dict[str, Series]:
    calendar.learn_year(families)
    times = {family: calendar.wall_times(family) for family in timeline.axes}
    curves = {}
    for tag, claims in tagged.items():
        parts = []
        for family, column in claims:
            column.verdict = f"{CURVE} {tag!r}"
            rows = slice(None) if column.rows is None else column.rows
            values = np.ascontiguousarray(column.values)
            parts.append(Series(timeline.axes[family].steps[rows], times[family][rows], values))
        curves[tag] = Series.concatenate(parts)
        if len(parts) > 1:
            lines = np.concatenate([family.lines_of(column) for family, column in claims])
            curves[tag] = curves[tag].take(np.argsort(lines, kind="stable"))
    if timeline.epochs is not None:
        lead = timeline.lead
        curves[EPOCH_TAG] = Series(timeline.axes[lead].steps, times[lead], np.ascontiguousarray(timeline.epochs))
    return curves
