"""The runs of one Trackio project, from its database and from the fragments that it has not yet taken in."""

from __future__ import annotations

import contextlib
import itertools
import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from tbbridge.errors import MALFORMED, SourceError
from tbbridge.formats.trackers.lines import read_json_lines
from tbbridge.formats.trackers.rows import Rows
from tbbridge.model import Run
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.storage.sqlite import open_database
from tbbridge.wording import counted

#: The tables that are not read, with the word for one row.
_UNREAD = {"system_metrics": "system record", "alerts": "alert", "traces": "trace", "artifact_versions": "artifact"}


class _LogCall(NamedTuple):
    """`metrics` and `config` are objects, or their JSON."""

    run_name: str
    step: Any
    timestamp: str
    metrics: Any
    log_id: str | None
    config: Any = None


def read_project(database: File | None, fragments: Sequence[File], label: str, reporter: Reporter) -> Iterator[Run]:
    rows = Rows(label, reporter)
    waiting = _calls_in_fragments(fragments, rows, reporter)
    with open_database(database, reporter) if database else contextlib.nullcontext() as connection:
        stored = _calls_in_database(connection, rows, label) if connection else {}
        for run_id in stored | waiting:
            calls = itertools.chain(stored.get(run_id, ()), waiting.get(run_id, ()))
            yield _run_of(run_id, calls, rows, label, reporter)
    rows.report()


def _calls_in_database(connection: sqlite3.Connection, rows: Rows, label: str) -> dict[str, Iterable[_LogCall]]:
    """The calls of each run, the oldest run first. They are fetched as they are taken."""
    connection.execute("BEGIN")  # one state of a database that is being written
    tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    columns = {name for (name,) in connection.execute("SELECT name FROM pragma_table_info('metrics')")}
    if not columns >= {"run_name", "metrics"}:
        raise SourceError(f"{label}: is a database, but not Trackio's")
    for table, noun in _UNREAD.items():
        if table in tables:
            rows.pass_over(noun, count=connection.execute(f"SELECT COUNT(*) FROM {table}").fetchone()[0])
    # Early versions lack these two, and the table of settings.
    key, log_id = "run_id" if "run_id" in columns else "run_name", "log_id" if "log_id" in columns else "NULL"
    configs = dict(connection.execute(f"SELECT {key}, config FROM configs")) if "configs" in tables else {}

    def calls(run_id: str) -> Iterator[_LogCall]:
        config = configs.get(run_id)
        wanted = f"SELECT run_name, step, timestamp, metrics, {log_id} FROM metrics WHERE {key} = ? ORDER BY id"
        for row in connection.execute(wanted, (run_id,)):
            yield _LogCall._make((*row, config))
            config = None

    runs = connection.execute(f"SELECT {key} FROM metrics GROUP BY {key} ORDER BY MIN(id)")
    return {run_id: calls(run_id) for (run_id,) in runs}


def _calls_in_fragments(fragments: Sequence[File], rows: Rows, reporter: Reporter) -> dict[str, list[_LogCall]]:
    calls: list[tuple[str, _LogCall]] = []

    def take(line: Any) -> None:
        if line["kind"] == "metric":
            call = _LogCall(line["run"], line["step"], str(line["timestamp"]), line["metrics"], line["log_id"])
            calls.append((str(line["run_id"] or line["run"]), call._replace(config=line["config"])))
        else:
            rows.pass_over(_UNREAD.get(f"{line['kind']}s", "other record"))

    for file in fragments:
        with file.open(reporter) as stream:
            read_json_lines(stream, take, file.label, reporter)
    runs: dict[str, list[_LogCall]] = {}
    for run_id, call in sorted(calls, key=lambda pair: pair[1].timestamp):
        runs.setdefault(run_id, []).append(call)
    return runs


def _run_of(run_id: str, calls: Iterable[_LogCall], rows: Rows, label: str, reporter: Reporter) -> Run:
    name, settings, seen, damaged = run_id, {}, set[str | None](), 0
    for call in calls:
        name = name if seen else str(call.run_name)
        try:
            # A fragment is deleted only after it is in the database.
            if call.log_id is None or call.log_id not in seen:
                seen.add(call.log_id)
                time = _seconds(call.timestamp)
                for tag, value in _parsed(call.metrics).items():
                    _add(rows, tag.removeprefix("__"), call.step, time, value)  # Trackio stores `time` as `__time`
            settings.update(_parsed(call.config or {}))
        except MALFORMED:
            damaged += 1
    if damaged:
        reporter.notify(NoticeKind.DAMAGED, f"cannot read {counted(damaged, 'row')} of the run {name!r}", path=label)
    if group := settings.get("_Group"):
        rows.pass_over("group", str(group))
    return rows.run(name, {key: value for key, value in settings.items() if not key.startswith("_")}, run_id[:8])


def _add(rows: Rows, tag: str, step: Any, time: float | None, value: Any) -> None:
    if not isinstance(value, dict):
        rows.add(tag, step, time, value)
    elif "_type" in value:
        rows.count(tag, str(value["_type"]).removeprefix("trackio."))
    else:
        for key, inner in value.items():
            _add(rows, f"{tag}.{key}", step, time, inner)


def _parsed(value: Any) -> Any:
    return json.loads(value) if isinstance(value, str | bytes) else value


def _seconds(text: str) -> float | None:
    """Early versions wrote local time, with no zone."""
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError:
        return None
