"""The runs in a pandas or Arrow table that the caller holds."""

from __future__ import annotations

from typing import Any

import pyarrow as pa

from tbbridge.errors import UsageError, raise_if_out_of_memory, reason
from tbbridge.formats.inputs import Context
from tbbridge.formats.tables import names
from tbbridge.formats.tables.parse.frames import as_arrow, columns_of, note_other_types
from tbbridge.formats.tables.roles.runs import runs_of
from tbbridge.formats.tables.table import Table
from tbbridge.model import HParam, Run
from tbbridge.notices import NoticeKind
from tbbridge.storage import File
from tbbridge.wording import counted


def runs_in_frame(frame: Any, label: str, context: Context) -> list[Run]:
    """The runs, as those of a file with the same columns would be. `label` is the table's name in messages."""
    try:
        table, hparams = _split_off_hparams(as_arrow(frame))
    except (pa.ArrowException, TypeError) as error:
        raise_if_out_of_memory(error)
        raise UsageError(f"{label}: cannot take this {type(frame).__name__} for a table: {reason(error)}") from error
    note_other_types(table.schema, label, context.reporter)
    runs = runs_of([Table(columns_of(table.schema, table.to_batches()), table.num_rows)], File("", 0, label), context)
    if hasattr(frame, "iloc"):
        _note_gaps(table, {tag for run in runs for tag in run.series}, label, context)
    for run in runs:
        run.hparams |= hparams.get(run.name, {})
    return runs


def _split_off_hparams(table: Any) -> tuple[Any, dict[str, dict[str, HParam]]]:
    """The table without the columns that `hparams=True` puts behind `run`, and what those say of each run."""
    header = table.column_names
    end = next((position for position, name in enumerate(header) if name in ("tag", "step")), 0)
    rest = header[:1] + header[end:]
    if end < 2 or not (names.is_long(rest) or names.is_wide(rest)) or len(set(header)) < len(header):
        return table, {}
    if any(pa.types.is_nested(kind) for kind in table.schema.types[:end]):
        return table, {}
    rows = table.select(header[:end]).group_by(header[:end], use_threads=False).aggregate([]).to_pylist()
    by_run = {row.pop("run"): row for row in rows}
    if len(by_run) < len(rows) or not all(isinstance(name, str) for name in by_run):
        return table, {}  # they change within a run, so the table is not ours
    return table.select(rest), {
        run: {names.hparam_name(column, rest): value for column, value in row.items() if value is not None}
        for run, row in by_run.items()
    }


def _note_gaps(table: Any, tags: set[str], label: str, context: Context) -> None:
    pairs = zip(table.column_names, table.columns, strict=True)
    if gaps := sum(cells.null_count for name, cells in pairs if names.wide_tag(name) in tags or name == "value"):
        message = f"took {counted(gaps, 'NaN')} for empty cells; in an Arrow table, NaN is a value and null is empty"
        context.reporter.notify(NoticeKind.INFERRED, message, path=label)
