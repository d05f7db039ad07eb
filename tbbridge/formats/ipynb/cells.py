"""The run of one cell. The log reader reads what it printed, and the table engine what it displayed."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from tbbridge.errors import NoCurvesError
from tbbridge.formats.abilities import Explanation, KindOfLine
from tbbridge.formats.conventions.options import DIALECT, ENCODING, PATTERN, STEP
from tbbridge.formats.inputs import Context
from tbbridge.formats.ipynb.document import NotebookCell
from tbbridge.formats.ipynb.html_tables import Rows, progress_tables
from tbbridge.formats.ipynb.judging import Verdict, judge, may_have_trained, only_finds_rate
from tbbridge.formats.log.notes import FREQUENT
from tbbridge.formats.log.reader import BLOCK_SIZE, LogReader
from tbbridge.model import Run, join_runs
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File


class CellReading:
    def __init__(self, cell: NotebookCell, file: File, context: Context) -> None:
        self.cell = cell
        self._name = f"cell{cell.number}"
        self._file = file._replace(label=f"{file.label}, cell {cell.number}")
        self._reporter, self._options = context

    @property
    def verdict(self) -> Verdict:
        return Verdict.TRAINED if self._tables else self._verdict_on_text

    def run(self) -> Run:
        runs = list(map(self._table_run, self._tables))
        if self._verdict_on_text is Verdict.TRAINED:
            runs.append(self._log_with_steps().snapshot(self._reporter))
        return join_runs(self._name, runs)

    def explanation(self) -> Explanation:
        if self._verdict_on_text is Verdict.TRAINED:
            found = self._log_with_steps().explain(self._reporter)
        else:
            found = self._log.explanation()
            unread = [KindOfLine(kind.lines, kind.example, [], reasons=["no training"]) for kind in found.read]
            is_worth_a_pattern = not unread and any(kind.lines >= FREQUENT for kind in found.unread)
            suggestion = found.suggestion if is_worth_a_pattern and not self._tables else ""
            found = found._replace(run=Run(""), read=[], unread=unread + found.unread, suggestion=suggestion)
        runs = list(map(self._table_run, self._tables))
        tables = [_described(rows, self._step_of(rows), run) for rows, run in zip(self._tables, runs, strict=True)]
        return found._replace(
            lines=found.lines + sum(map(len, self._tables)),
            run=join_runs(self._name, [*runs, found.run]),
            read=tables + found.read,
        )

    # ---- What it printed ----

    @cached_property
    def _log(self) -> LogReader:
        return read_text(self.cell.text, self._file.label, Context(self._reporter, self._options))

    @cached_property
    def _verdict_on_text(self) -> Verdict:
        is_steered = not self._options.keys().isdisjoint((PATTERN.name, DIALECT.name, STEP.name))
        found = self._log.interpretation() if may_have_trained(self.cell) or is_steered else None
        curves = found.tags if found else {}
        if PATTERN.name in self._options:
            return Verdict.TRAINED if curves else Verdict.OTHER
        if DIALECT.name in self._options and any(curve.field.pinned and len(curve) > 1 for curve in curves):
            return Verdict.TRAINED
        return judge(self.cell, found)

    def _log_with_steps(self) -> LogReader:
        """The cells of a notebook print differently, so a --step that one of them lacks is no error."""
        if STEP.name not in self._options or any(s.counters.is_chosen for s in self._log.interpretation().statements):
            return self._log
        self._warn_of_step()
        options = {name: value for name, value in self._options.items() if name != STEP.name}
        return read_text(self.cell.text, self._file.label, Context(self._reporter, options))

    def _warn_of_step(self) -> None:
        message = f"--step: no whole number is called {self._options[STEP.name]!r}, so the cell keeps its own steps"
        self._reporter.notify(NoticeKind.CAUTION, message, path=self._file.label)

    # ---- What it displayed ----

    @cached_property
    def _tables(self) -> list[Rows]:
        if PATTERN.name in self._options or only_finds_rate(self.cell.source):
            return []
        return [rows for page in self.cell.pages for rows in progress_tables(page)]

    def _step_of(self, rows: Rows) -> str:
        wanted = self._options.get(STEP.name, "").casefold()
        return next((name for name in rows[0] if wanted and name.casefold() == wanted), next(iter(rows[0])))

    def _table_run(self, rows: Rows) -> Run:
        from tbbridge.formats.tables.parse.documents import tables_in
        from tbbridge.formats.tables.roles.runs import runs_of

        step, remarks = self._step_of(rows), Reporter()
        if step.casefold() != self._options.get(STEP.name, step).casefold():
            self._warn_of_step()
        context = Context(remarks, {STEP.name: step})
        try:
            runs = runs_of(tables_in(rows, self._file.label, context), self._file, context)
        except NoCurvesError:
            runs = []
        # The notes would tell of guesses, but the layout of these tables is known.
        for notice in remarks.notices:
            if notice.is_warning:
                self._reporter.add(notice)
        # fastai's `time` is no setting, even if all epochs took equally long.
        return replace(join_runs("", runs), hparams={})


def read_text(text: str, label: str, context: Context) -> LogReader:
    reader = LogReader(label, context._replace(options={**context.options, ENCODING.name: "utf-8"}))
    for start in range(0, len(text), BLOCK_SIZE):
        reader.feed(text[start : start + BLOCK_SIZE].encode(errors="replace"))
    reader.close()
    return reader


def _described(rows: Rows, step: str, run: Run) -> KindOfLine:
    names = dict.fromkeys(name for row in rows for name in row)
    taken = {tag: f"curve {tag!r}" for tag in run.series} | {step: "step"}
    uses = [(name, taken.get(name, "left out")) for name in names]
    steps = f"{rows[0][step]} to {rows[-1].get(step)}, from {step!r} in a displayed table"
    return KindOfLine(len(rows), " | ".join(rows[-1].values()), uses, steps, [""] * len(uses))
