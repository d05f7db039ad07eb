"""Reading with the user's patterns in place of the guess."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterator

import numpy as np

from tbbridge.arrays import changes
from tbbridge.errors import SourceError, UsageError
from tbbridge.formats.conventions.numbers import to_float
from tbbridge.formats.conventions.steps import LARGEST_STEP
from tbbridge.formats.conventions.words import Role
from tbbridge.formats.log.fields.field import Decision, Field, Use
from tbbridge.formats.log.fields.line import Line
from tbbridge.formats.log.fields.parsing import ParsedLine
from tbbridge.formats.log.fields.stamps import Stamp, find_stamp
from tbbridge.formats.log.options import LogOptions
from tbbridge.formats.log.pieces import by_value
from tbbridge.formats.log.shapes.index import MOST_KINDS
from tbbridge.formats.log.shapes.kinds import Kind, KindBatch, LineBlock
from tbbridge.formats.log.statements.joining import join
from tbbridge.formats.log.statements.statement import Statement

EPOCH, NAME, VALUE, PHASE = "epoch", "name", "value", "phase"

Record = dict[str, float]


class PatternIndex:
    """Collects what --pattern matches in cleaned blocks. `not_numbers` counts each group's other matches."""

    def __init__(self, label: str, options: LogOptions) -> None:
        self.kinds: list[Kind] = []
        self.line_count = 0
        self.not_numbers: Counter[str] = Counter()
        self.step = options.step or "step"
        self._label = label
        self._options = options
        self._kinds: dict[tuple[str, ...], Kind] = {}
        groups = {name for pattern in options.patterns for name in pattern.groupindex}
        if not all(pattern.groupindex for pattern in options.patterns) or groups <= {self.step, EPOCH, NAME, PHASE}:
            raise UsageError(
                r"--pattern needs a named group for each curve, as in 'step (?P<step>\d+) loss (?P<loss>\S+)'"
            )
        if any(NAME in pattern.groupindex and VALUE not in pattern.groupindex for pattern in options.patterns):
            raise UsageError("a --pattern with the group 'name' needs the group 'value' too")

    def scanned(self, data: bytes) -> LineBlock:
        return LineBlock(data)

    def add(self, block: LineBlock) -> None:
        block.first_line = self.line_count
        self.line_count += len(block.scan.ids)
        found: dict[tuple[str, ...], tuple[list[int], list[Record]]] = {}
        for row, line in enumerate(block.data.splitlines()):
            for record in self._records(line.decode(errors="replace")):
                rows, records = found.setdefault(tuple(record), ([], []))
                rows.append(row)
                records.append(record)
        stamps: dict[int, Stamp | None] = {}
        for tags, (rows, records) in found.items():
            self._store(self._kind(tags, block.line(rows[0])), block, np.array(rows), records, stamps)

    def _records(self, line: str) -> Iterator[Record]:
        """What the patterns find in a line: one record, or more if a group matches more than once."""
        record: Record = {}
        for pattern in self._options.patterns:
            for match in pattern.finditer(line):
                numbers = self._numbers(match.groupdict())
                if any(tag in record for tag in numbers if tag not in (self.step, EPOCH)) or any(
                    record.get(tag, value) != value for tag, value in numbers.items()
                ):
                    yield record
                    record = {tag: record[tag] for tag in (self.step, EPOCH) if tag in record}
                record |= numbers
        if record:
            yield record

    def _numbers(self, groups: dict[str, str | None]) -> Record:
        phase, name = groups.pop(PHASE, None), groups.pop(NAME, None)
        numbers = {}
        for group, text in groups.items():
            if text is None:
                continue
            tag = name.strip() if name and group == VALUE else group
            value = _number(text, self._options.decimal or ".")
            if (
                value is None
                or (tag == self.step and not (value % 1 == 0 and abs(value) <= LARGEST_STEP))
                or (tag == EPOCH and not abs(value) < 1e9)
            ):
                self.not_numbers[group] += 1
            else:
                numbers[f"{phase.strip()}/{tag}" if phase and tag not in (self.step, EPOCH) else tag] = value
        return numbers

    def _kind(self, tags: tuple[str, ...], example: bytes) -> Kind:
        if tags not in self._kinds:
            if len(self._kinds) >= MOST_KINDS:
                raise SourceError(f"{self._label}: --pattern gives more than {MOST_KINDS:,} different sets of names")
            uses = {EPOCH: (Role.EPOCH, Use.EPOCH), self.step: (Role.STEP, Use.STEP)}
            fields = []
            for slot, tag in enumerate(tags):
                role, use = uses.get(tag, (Role.METRIC, Use.CURVE))
                fields.append(Field(tag, slot, role, slot, pinned=Decision(use, "--pattern")))
            text = example.decode(errors="replace").strip()
            self._kinds[tags] = Kind(ParsedLine(text, text), fields)
            self.kinds.append(self._kinds[tags])
        return self._kinds[tags]

    def _store(
        self, kind: Kind, block: LineBlock, rows: np.ndarray, records: list[Record], stamps: dict[int, Stamp | None]
    ) -> None:
        kind.count += len(rows)
        values = {i: np.array([record[field.name] for record in records]) for i, field in enumerate(kind.fields)}
        dates, seconds = np.zeros(len(rows)), np.full(len(rows), np.nan)
        ids = block.scan.ids[rows]
        for places in by_value(np.arange(len(rows)), ids):
            shape, own = int(ids[places[0]]), rows[places]
            if shape not in stamps:
                stamps[shape] = find_stamp(
                    Line(block.line(own[0])[:1000].decode(errors="replace")), self._options.date_order
                )
            if stamp := stamps[shape]:
                dates[places], seconds[places] = stamp.take(functools.partial(block.column, own))
        ends = np.frombuffer(block.data, np.uint8)[block.scan.starts[rows + 1] - 1]
        extras = {"date": dates, "seconds": seconds, "redrawn": ends == 13}
        kind.keep(KindBatch(rows + block.first_line, values, {}, extras))

    def statements(self, *, is_live: bool) -> list[Statement]:
        """The matches as statements, whose fields are all pinned."""
        groups: dict[tuple[str, ...], list[Statement]] = {}
        for kind in self.kinds:
            statement = Statement.of(kind, kind.everything(release=not is_live), self.step)
            if not self._options.every_redraw:
                statement = _final_states(statement)
            groups.setdefault((*sorted(statement.counter_keys()), *sorted(statement.value_keys())[:1]), []).append(
                statement
            )
        return [join(group) for group in groups.values()]


def _final_states(statement: Statement) -> Statement:
    """A line is left out if the very next one is drawn over it and stands for the same step."""
    is_covered = statement.extras["redrawn"][:-1] & (np.diff(statement.lines) <= 2)
    for key in statement.counter_keys():
        is_covered &= ~changes(statement.columns[key].values)
    return statement.only(np.append(~is_covered, True)) if is_covered.any() else statement


def _number(text: str, decimal: str) -> float | None:
    """The value of a group, which may have taken punctuation along: `\\S+` matches `0.5,` in `loss 0.5, acc 0.9`."""
    value = to_float(text, decimal)
    return to_float(text.strip().rstrip(",;.%").strip("'\"[]()"), decimal) if value is None else value
