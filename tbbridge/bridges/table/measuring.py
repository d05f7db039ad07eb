"""From each run to its row, and from the rows to the columns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from tbbridge.arrays import as_logged
from tbbridge.bridges.table.layout import RUN, ResultsLayout, Row
from tbbridge.bridges.transforms import Matches
from tbbridge.bridges.transforms.expressions.evaluation import HPARAM_PREFIX, evaluate, number_of
from tbbridge.bridges.transforms.expressions.parsing import Expression, split_definition
from tbbridge.errors import UsageError
from tbbridge.formats.conventions.words import goal_of, names_speed
from tbbridge.formats.inputs import Context
from tbbridge.model import HParam, Run
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import counted_names

Columns = Mapping[str, Expression]
_GUESSED = "a curve was read with a guess; `tbbridge explain LOG` says what was guessed"


def parse_columns(given: Mapping[str, str] | str | Iterable[str] | None) -> Columns:
    """A column that is given no name is called as its expression is written."""
    definitions = [given] if isinstance(given, str) else given or ()
    pairs = definitions.items() if isinstance(definitions, Mapping) else map(split_definition, definitions)
    columns = {}
    for name, text in pairs:
        expression = Expression(text, "-c")
        heading = str(name) or (expression.names[expression.tree].text if _is_name(expression) else expression.text)
        if heading in columns or heading == RUN:
            raise UsageError(f"-c: two columns would be called {heading!r}")
        columns[heading] = expression
    return columns


def _is_name(expression: Expression) -> bool:
    return expression.tree in expression.names


class Remark(NamedTuple):
    """A sentence on a cell of `column`, or on a whole row if that is empty. `ADVICE` says why a cell has no value."""

    column: str
    kind: NoticeKind
    text: str


class MeasuredRun(NamedTuple):
    """What a table needs of one run."""

    name: str
    cells: dict[str, HParam]
    hparams: dict[str, HParam]
    remarks: list[Remark]
    matches: Matches


def measure(columns: Columns, run: Run, context: Context) -> MeasuredRun | None:
    """None for a run that holds nothing, such as the folder above others."""
    if not (run.points or run.hparams):
        return None
    if not columns:
        lasts: dict[str, HParam] = {tag: as_logged(curve.values[-1]) for tag, curve in run.series.items() if len(curve)}
        remarks = [Remark("", NoticeKind.INFERRED, _GUESSED)] if run.doubts else []
        return MeasuredRun(run.name, lasts, run.hparams, remarks, Matches())
    measured = MeasuredRun(run.name, {}, run.hparams, [], Matches())
    earlier: dict[str, HParam | None] = {}
    for heading, expression in columns.items():
        outcome = evaluate(expression, run, measured.matches, earlier)
        earlier[heading] = value = number_of(expression, outcome, run)
        if value is not None:
            measured.cells[heading] = value
        else:
            measured.remarks.append(Remark(heading, NoticeKind.ADVICE, outcome.lack))
        if not run.doubts.keys().isdisjoint(outcome.tags):
            measured.remarks.append(Remark(heading, NoticeKind.INFERRED, _GUESSED))
        measured.remarks.extend(Remark(heading, kind, text) for text, kind in outcome.remarks.items())
    return measured


class MeasuredRuns:
    """The rows of all runs. The same remark on many runs is said once."""

    def __init__(self, columns: Columns, runs: Iterable[MeasuredRun | None]) -> None:
        self._columns = columns
        self._matches = Matches()
        self._remarks: dict[Remark, list[str]] = defaultdict(list)
        self.rows: list[tuple[str, dict[str, HParam], dict[str, HParam]]] = []
        for measured in filter(None, runs):
            self.rows.append((measured.name, measured.cells, measured.hparams))
            self._matches.update(measured.matches)
            for remark in measured.remarks:
                self._remarks[remark].append(measured.name)

    def require_names(self) -> None:
        for expression in self._columns.values():
            expression.require_names(self._matches)

    def report(self, reporter: Reporter) -> None:
        for (column, kind, text), names in self._remarks.items():
            runs = counted_names(names, "run")
            if kind is NoticeKind.ADVICE:
                reporter.notify(kind, f"{column!r} is empty for {runs}: {text}", names=names)
            else:
                reporter.notify(kind, f"in {column and f'{column!r} of '}{runs}, {text}", names=names)

    def has_hparam(self, name: str) -> bool:
        return any(name in hparams for _, _, hparams in self.rows)

    def layout(self) -> ResultsLayout:
        if not self._columns:
            return self._default_layout()
        worked_out: set[str] = set()
        for heading, expression in self._columns.items():
            if not _is_name(expression) or expression.names[expression.tree].text in worked_out:
                worked_out.add(heading)
        rows: list[Row] = [{RUN: name, **cells} for name, cells, _ in self.rows]
        return ResultsLayout([RUN, *self._columns], rows, frozenset(self._columns.keys() - worked_out), True)

    def _default_layout(self) -> ResultsLayout:
        """The hparams that differ between runs, and then the last values, those of known metrics first."""
        everything = [hparams for _, _, hparams in self.rows]
        names = dict.fromkeys(name for hparams in everything for name in hparams)
        differing = [name for name in names if differs([hparams.get(name) for hparams in everything])]
        tags = sorted(
            dict.fromkeys(tag for _, cells, _ in self.rows for tag in cells), key=lambda tag: not is_result(tag)
        )
        of_tags = _headings(tags, {RUN}, "last/")
        of_hparams = _headings(differing, {RUN, *of_tags.values()}, HPARAM_PREFIX)
        rows: list[Row] = [
            {
                RUN: name,
                **{of_hparams[key]: value for key, value in hparams.items() if key in of_hparams},
                **{of_tags[tag]: value for tag, value in cells.items()},
            }
            for name, cells, hparams in self.rows
        ]
        return ResultsLayout(
            [RUN, *of_hparams.values(), *of_tags.values()], rows, frozenset(of_hparams.values()), False
        )


def is_result(tag: str) -> bool:
    """Whether a tag is a loss, a score or a speed, unlike `epoch` or `lr`."""
    return goal_of(tag) is not None or names_speed(tag)


def differs(values: Sequence[object]) -> bool:
    """NaN is the same as NaN."""
    first = values[0]
    return any(value != first and (value == value or first == first) for value in values)


def _headings(names: list[str], taken: set[str], prefix: str) -> dict[str, str]:
    """Each name as it is, or behind `prefix` if it is `taken`."""
    headings, used = {}, {*names, *taken}
    for name in names:
        heading = name
        while heading in (taken if heading == name else used):
            heading = prefix + heading
        headings[name] = heading
        used.add(heading)
    return headings
