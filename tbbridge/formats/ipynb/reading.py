"""The runs of a notebook. The log reader reads what a cell printed, and the table engine what it displayed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property

from tbbridge.errors import NoCurvesError, SourceError
from tbbridge.formats.abilities import Explanation, KindOfLine
from tbbridge.formats.conventions.options import ENCODING, PATTERN, STEP
from tbbridge.formats.inputs import Context
from tbbridge.formats.ipynb.document import Cell, Notebook, load
from tbbridge.formats.ipynb.html_tables import Rows, progress_tables
from tbbridge.formats.ipynb.judging import Verdict, judge, may_have_trained
from tbbridge.formats.log.reader import BLOCK_SIZE, LogReader
from tbbridge.model import Run, join_runs
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File


class _CellReading:
    def __init__(self, cell: Cell, file: File, context: Context) -> None:
        self.cell = cell
        self.name = f"cell{cell.number}"
        self._file = file._replace(label=f"{file.label}, cell {cell.number}")
        self._context = context
        self._has_pattern = PATTERN.name in context.options

    @cached_property
    def _log(self) -> LogReader:
        return _read_text(self.cell.text, self._file.label, self._context)

    @cached_property
    def verdict(self) -> Verdict:
        """On what the cell printed."""
        if self._has_pattern:
            return Verdict.TRAINED if self._log.interpretation().tags else Verdict.OTHER
        is_worth_reading = may_have_trained(self.cell.text) or "dialect" in self._context.options
        return judge(self._log.interpretation()) if is_worth_reading else Verdict.OTHER

    @cached_property
    def _tables(self) -> list[Rows]:
        return [] if self._has_pattern else [rows for page in self.cell.pages for rows in progress_tables(page)]

    @property
    def has_trained(self) -> bool:
        return bool(self._tables) or self.verdict is Verdict.TRAINED

    def run(self) -> Run:
        printed = [self._log.snapshot(self._context.reporter)] if self.verdict is Verdict.TRAINED else []
        return join_runs(self.name, [*map(self._table_run, self._tables), *printed])

    def _table_run(self, rows: Rows) -> Run:
        from tbbridge.formats.tables.parse.documents import tables_in
        from tbbridge.formats.tables.roles.runs import runs_of

        remarks = Reporter()
        context = Context(remarks, {STEP.name: next(iter(rows[0]))})
        try:
            runs = runs_of(tables_in(rows, self._file.label, context), self._file, context)
        except NoCurvesError:
            runs = []
        for notice in remarks.notices:
            if notice.is_warning:
                self._context.reporter.add(notice)
        return join_runs("", runs)

    def explanation(self) -> Explanation:
        found = self._log.explain(self._context.reporter)
        if self.verdict is not Verdict.TRAINED:
            found = found._replace(run=Run(""), read=[], unread=[*found.read, *found.unread], suggestion="")
        runs = list(map(self._table_run, self._tables))
        described = [_described(rows, run) for rows, run in zip(self._tables, runs, strict=True)]
        return found._replace(run=join_runs(self.name, [*runs, found.run]), read=described + found.read)


def _read_text(text: str, label: str, context: Context) -> LogReader:
    reader = LogReader(label, context._replace(options={**context.options, ENCODING.name: "utf-8"}))
    for start in range(0, len(text), BLOCK_SIZE):
        reader.feed(text[start : start + BLOCK_SIZE].encode(errors="replace"))
    reader.close()
    return reader


def _described(rows: Rows, run: Run) -> KindOfLine:
    counter, *others = dict.fromkeys(name for row in rows for name in row)
    uses = [(counter, "step"), *((name, f"curve {name!r}" if name in run.series else "left out") for name in others)]
    steps = f"{rows[0][counter]} to {rows[-1][counter]}, from the first column of a displayed table"
    return KindOfLine(len(rows), " | ".join(rows[-1].values()), uses, steps, [""] * len(uses))


def runs_in(file: File, context: Context, *, is_named: bool) -> Iterator[Run]:
    notebook = load(file, context.reporter)
    has_runs, last_states = False, []
    for cell in notebook.cells:
        reading = _CellReading(cell, file, context)
        if reading.has_trained and (run := reading.run()).series:
            has_runs = True
            yield run
        elif reading.verdict is Verdict.LAST_STATE:
            last_states.append(cell.number)
    _report(notebook, last_states, file, context.reporter, must_fail=is_named and not has_runs)


def _report(notebook: Notebook, last_states: Sequence[int], file: File, reporter: Reporter, *, must_fail: bool) -> None:
    from tbbridge.formats.tables.table import numbered

    only_bars = f"{numbered('cell', last_states)} saved only the last state of a progress bar, and no curve"
    if must_fail:
        if notebook.damage:
            raise SourceError(f"{file.label}: {notebook.damage}")
        cause = only_bars if last_states else "no cell printed a training" if notebook.cells else "it has no outputs"
        raise NoCurvesError(f"{file.label}: found no curves: {cause}")
    if notebook.damage:
        reporter.notify(NoticeKind.DAMAGED, notebook.damage, path=file.label)
    if last_states:
        reporter.notify(NoticeKind.PASSED_OVER, only_bars, path=file.label)
