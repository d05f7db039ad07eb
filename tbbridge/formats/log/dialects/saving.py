"""The reading of a log, written as a dialect to correct."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tbbridge.formats.conventions.words import phase_named
from tbbridge.formats.log.axes.steps import FOLLOWED
from tbbridge.formats.log.cleaning.mending import BAR
from tbbridge.formats.log.decisions.rules import UNREAD
from tbbridge.formats.log.dialects.templates import ANY_TEXT, USES
from tbbridge.formats.log.fields.field import Decision, Use
from tbbridge.formats.log.fields.line import Line, escaped
from tbbridge.formats.log.fields.parsing import ParsedLine
from tbbridge.formats.log.interpret import Interpretation
from tbbridge.formats.log.shapes.index import ShapeIndex
from tbbridge.formats.log.shapes.kinds import Kind
from tbbridge.lazy import lazy_regex
from tbbridge.wording import counted

Uses = Mapping[int, tuple[Decision, str]]

_MOST_UNREAD, _LONGEST_EXAMPLE = 20, 200
_INTRODUCTION = """\
# How tbbridge read a log. Correct it, and pass this file as --dialect.
#
#   %{loss}          the curve "loss"        %{step}, %{epoch}   the counters
#   %{setting:NAME}  an hparam               %{skip}             a number to leave out
#   %{...}           any text                0.25                any number, read as usual

# ignore = ['^warmup']    # lines to leave out
"""
# Text that differs in more than its numbers from log to log: paths, durations, and a bar's rate.
_VARYING = lazy_regex(
    r"(?<![\w/.~-])(?:[\w.~-]*/){2,}[\w-]+\.[a-z]\w*|(?<![\w/.~)\]-])/[A-Za-z][\w.-]*/[\w./-]+"
    r"|(?:\d+ days?, )?\d+(?::\d\d)+(?:\.\d+)?(?:<[\d:?]+)?(?:, *[\d.?]+ ?(?:\w+/s|s/\w+))?|[\d.]+ ?(?:it/s|s/it)|%\{"
)


class _Entry(NamedTuple):
    kind: Kind
    is_read: bool
    placeholders: tuple[str, ...]
    like: str
    plain: str  # `like` without the placeholders of numbers
    under: str
    form: str  # the same for all kinds that `like` matches


def as_dialect(index: ShapeIndex, found: Interpretation) -> str:
    timeline = found.timeline
    counting = [*timeline.sources, *(s for s, a in timeline.axes.items() if a.origin != FOLLOWED)] if timeline else []
    giving_steps = {kind for statement in counting for kind in statement.kinds}
    groups: dict[str, list[_Entry]] = {}
    for kind in sorted(index.kinds, key=lambda kind: -kind.count):
        uses = found.uses.get(kind, {})
        taken = {decision.use for decision, _ in uses.values()}
        is_read = Use.CURVE in taken or kind in giving_steps
        if is_read or (Use.SETTING not in taken and re.search(r"\d", kind.reading.message)):
            pins = dict(_placeholders(kind, uses, kind in giving_steps)) if is_read else {}
            entry = _entry(kind, pins, is_read, index)
            groups.setdefault(entry.form, []).append(entry)
    read = [entries for entries in groups.values() if any(entry.is_read for entry in entries)]
    unread = [entries for entries in groups.values() if not any(entry.is_read for entry in entries)][:_MOST_UNREAD]
    return "\n".join([_INTRODUCTION, *map(_table, read + unread)])


def _table(entries: list[_Entry]) -> str:
    first, remark = entries[0], "" if any(entry.is_read for entry in entries) else ", not read"
    is_one_reading = len({entry.placeholders for entry in entries}) == 1
    count = counted(sum(entry.kind.count for entry in entries), "line")
    example = "".join(filter(str.isprintable, first.kind.reading.message.expandtabs(1).strip()))
    like = first.like if is_one_reading else first.plain
    under = f"under = {_quoted(first.under)}\n" if first.under else ""
    return f"# {count}{remark}: {example[:_LONGEST_EXAMPLE]}\n[[line]]\nlike = {_quoted(like)}\n{under}"


def _entry(kind: Kind, pins: dict[range, str], is_read: bool, index: ShapeIndex) -> _Entry:
    reading, (variant, heading) = kind.reading, index.origins[kind]
    line = Line(reading.example)
    pinned = {(line.spans[slots[0]][0], line.spans[slots[-1]][1]): text for slots, text in pins.items()}
    start = line.text.rfind(reading.message)
    start = start if all(first >= start for first, _ in pinned) else 0
    stamp = [reading.stamp.span] if reading.stamp and reading.stamp.span[1] > start else []
    varying: dict[tuple[int, int], str] = {}
    if reading.bar and BAR in line.text and all(last <= reading.bar.start for _, last in pinned):
        varying[reading.bar.start, len(line.text)] = ANY_TEXT + BAR + ANY_TEXT
    for first, last in [*stamp, *(found.span() for found in _VARYING.finditer(line.text, start))]:
        if not any(other[0] < last and first < other[1] for other in (*pinned, *varying)):
            varying[max(first, start), last] = ANY_TEXT
    # A logger may be named after the phase.
    names = [found[0] for found in re.finditer(r"\[ *(\w+) *\]", line.text[:start]) if phase_named(found[1])]
    lead = "".join(ANY_TEXT + name + ANY_TEXT for name in names[-1:])

    def written(text: str, replaced: dict[tuple[int, int], str]) -> str:
        for (first, last), placeholder in sorted(replaced.items(), reverse=True):
            text = text[:first] + placeholder + text[last:]
        return lead + " ".join(text[start:].split())

    under = _under(heading.reading) if heading else ""
    labels = [line.number(slot) for slot in index.corrector.labels(variant)]
    form = re.sub(r"[ \x02]", "", written(line.masked, varying)) + f"{labels}{under}"
    like, plain = written(line.text, pinned | varying), written(line.text, varying)
    return _Entry(kind, is_read, tuple(pins.values()), like, plain, under, form)


def _placeholders(kind: Kind, uses: Uses, gives_steps: bool) -> Iterator[tuple[range, str]]:
    for number, (decision, name) in sorted(uses.items()):
        field = kind.fields[number]
        slots = range(field.slot, field.slot + field.groups)
        if decision.use is Use.CURVE and name:
            word = "curve:" if ":" in name or name in USES or name == "..." else ""
            yield slots, "%{" + word + re.sub(r"[\\}$]", r"\\\g<0>", name) + "}"
        elif decision.use in (Use.STEP, Use.EPOCH) and gives_steps and (name or not field.name):
            yield slots, "%{" + decision.use.value + "}"
        elif decision.use is Use.LEFT_OUT and name and (kind.count > 1 or decision.rule not in UNREAD):
            # One line is too little to say that an unread number never matters.
            yield slots, "%{skip}"


def _under(heading: ParsedLine) -> str:
    """A regular expression for the heading, up to its progress bar if it has one."""
    words = re.sub(rf"[\d\s%/]*{BAR}.*", "", heading.example[max(0, heading.example.rfind(heading.message)) :]).split()
    return re.sub(r"(?<![\w@.-])\d+(?:\\\.\d+)?", r"[\\d.]+", r"\s+".join(map(escaped, words)))


def _quoted(text: str) -> str:
    if "'" not in text and text.isprintable():
        return f"'{text}'"
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
