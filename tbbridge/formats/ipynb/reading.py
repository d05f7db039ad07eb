"""The runs of a notebook, and what is said of it where they are few or none."""

from __future__ import annotations

from collections.abc import Iterator

from tbbridge.errors import NoCurvesError, SourceError
from tbbridge.formats.abilities import Explanation
from tbbridge.formats.conventions.options import PATTERN, STEP
from tbbridge.formats.inputs import Context
from tbbridge.formats.ipynb.cells import CellReading, read_text
from tbbridge.formats.ipynb.document import Notebook, load
from tbbridge.formats.ipynb.judging import Verdict, calls_training
from tbbridge.formats.tables.table import joined, numbered
from tbbridge.model import Run
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File

_NO_OUTPUTS = "it was saved without outputs"


def runs_in(file: File, context: Context, *, is_named: bool) -> Iterator[Run]:
    notebook = load(file, context.reporter)
    has_runs, last_states = False, []
    for reading in _readings(notebook, file, context):
        if reading.verdict is Verdict.LAST_STATE:
            last_states.append(reading.cell.number)
        elif reading.verdict is Verdict.TRAINED and (run := reading.run()).series:
            has_runs = True
            yield run
    if is_named and not has_runs:
        raise _why_no_runs(notebook, last_states, file, context)
    _report_gaps(notebook, last_states, file, context.reporter, is_wanted=has_runs)


def explain(file: File, context: Context) -> Explanation:
    """Explain the cells that trained or, if none did, the cells that printed numbers."""
    notebook = load(file, context.reporter)
    readings = list(_readings(notebook, file, context))
    last_states = [each.cell.number for each in readings if each.verdict is Verdict.LAST_STATE]
    shown = [each for each in readings if each.verdict is Verdict.TRAINED] or readings
    parts = [part for part in (each.explanation() for each in shown) if part.read or part.unread]
    if not parts:
        raise _why_no_runs(notebook, last_states, file, context)
    _report_gaps(notebook, last_states, file, context.reporter, is_wanted=True)
    run = Run("")
    for own in (part.run for part in parts):
        run.series |= {joined(own.name, tag): series for tag, series in own.series.items()}
        run.hparams |= {joined(own.name, name): value for name, value in own.hparams.items()}
        run.doubts |= {joined(own.name, tag): doubt for tag, doubt in own.doubts.items()}
    read, unread = [kind for part in parts for kind in part.read], [kind for part in parts for kind in part.unread]
    # One dialect serves all cells.
    options = {name: value for name, value in context.options.items() if name != STEP.name}
    whole = read_text("".join(each.cell.text for each in shown), file.label, context._replace(options=options))
    dialect = parts[0].dialect if len(parts) == 1 and read else whole.explain(Reporter()).dialect
    return Explanation(file.label, sum(part.lines for part in parts), run, read, unread, "", dialect, parts)


def _readings(notebook: Notebook, file: File, context: Context) -> Iterator[CellReading]:
    """What a cell displayed as text is read only if it shows no training otherwise, as bars mostly say the same."""
    for cell in notebook.cells:
        if cell.has_outputs:
            reading = CellReading(cell, file, context)
            if cell.full_text and reading.verdict is not Verdict.TRAINED:
                reading = CellReading(cell._replace(text=cell.full_text), file, context)
            yield reading


def _why_no_runs(notebook: Notebook, last_states: list[int], file: File, context: Context) -> SourceError:
    if notebook.damage:
        return SourceError(f"{file.label}: {notebook.damage}")
    if not notebook.has_outputs:
        cause = _NO_OUTPUTS
    elif last_states:
        cause = _only_last_states(last_states)
    elif PATTERN.name in context.options:
        cause = "no cell printed a line that gives a number for --pattern"
    else:
        cause = "no cell's output shows a training; `tbbridge explain` lists the lines with numbers"
    return NoCurvesError(f"{file.label}: found no curves: {cause}")


def _report_gaps(
    notebook: Notebook, last_states: list[int], file: File, reporter: Reporter, *, is_wanted: bool
) -> None:
    """Tell of the trainings that the notebook may have run, and does not hold.

    Damage is a loss if the notebook `is_wanted` or its code trains. Any other must not fail a strict search.
    """
    trains = any(calls_training(cell.source) for cell in notebook.cells)
    if notebook.damage and notebook.cells:
        message = f"{notebook.damage}; what follows cell {notebook.cells[-1].number} is not read"
        reporter.notify(NoticeKind.DAMAGED if is_wanted or trains else NoticeKind.PASSED_OVER, message, path=file.label)
    elif notebook.damage:
        reporter.notify(NoticeKind.PASSED_OVER, notebook.damage, path=file.label)
    elif not notebook.has_outputs and trains:
        reporter.notify(NoticeKind.ADVICE, f"holds no curves: {_NO_OUTPUTS}", path=file.label)
    if last_states:
        reporter.notify(NoticeKind.ADVICE, _only_last_states(last_states), path=file.label)


def _only_last_states(cells: list[int]) -> str:
    return f"of the training in {numbered('cell', cells)}, only the last state of a progress bar was saved"
