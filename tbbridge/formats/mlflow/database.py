"""Reading a tracking database with plain queries. MLflow's own client would migrate an old one, or refuse it."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import operator
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from tbbridge import storage
from tbbridge.errors import MissingExtraError, SourceError, import_extra
from tbbridge.formats.inputs import Input
from tbbridge.formats.mlflow.store import (
    DIGEST_TAG,
    NAME_TAG,
    POINT,
    UNFINISHED,
    Extra,
    Listing,
    Points,
    RunContent,
    StoredRun,
    cause_of,
    is_database_uri,
    local_folder,
)
from tbbridge.notices import Reporter
from tbbridge.storage import File
from tbbridge.storage.sqlite import connect, local_database

_TABLES = {"experiments", "runs", "metrics", "params", "tags"}
# The tables that are not read, with the word for one row.
_OF_EXPERIMENTS = {
    "experiment_tags": "experiment tag",
    "datasets": "data set",
    "logged_models": "logged model",
    "trace_info": "trace",
}
_OF_THE_STORE = {"registered_models": "registered model", "evaluation_datasets": "evaluation data set"}


class Database(NamedTuple):
    """An open tracking database, in any dialect of SQL."""

    query: Callable[[str, Mapping[str, str]], Iterable[Any]]  # takes SQL with `:name` parameters
    columns: Mapping[str, set[str]]  # the names of the columns of each table
    logged_order: str  # the columns that sort points as they were logged
    key: str = '"key"'  # a reserved word, which each dialect quotes in its own way

    @property
    def is_store(self) -> bool:
        return self.columns.keys() >= _TABLES and "run_uuid" in self.columns["metrics"]

    @property
    def schema_version(self) -> str | None:
        rows = self.query("SELECT version_num FROM alembic_version", {}) if "alembic_version" in self.columns else ()
        return next((row[0] for row in list(rows)), None)

    @property
    def is_all_ours(self) -> bool:
        marked = f"SELECT COUNT(*) FROM tags WHERE {self.key} = :tag"
        ((runs, ours),) = self.query(f"SELECT (SELECT COUNT(*) FROM runs), ({marked})", {"tag": DIGEST_TAG})
        return bool(runs == ours)

    def listing(self) -> Listing:
        return Listing(list(self._runs()), list(self._extras()))

    def _runs(self) -> Iterator[StoredRun]:
        tags: dict[str, dict[str, str]] = {}
        # Other tags can be long, and only their keys are needed.
        wanted = f"SELECT run_uuid, {self.key}, CASE WHEN {self.key} IN (:name, :digest) THEN value END FROM tags"
        for run, key, value in self.query(wanted, {"name": NAME_TAG, "digest": DIGEST_TAG}):
            tags.setdefault(run, {})[key] = value
        rows = self.query(
            "SELECT r.run_uuid, r.name, e.name, r.status, r.start_time, r.end_time, r.artifact_uri, "
            "r.lifecycle_stage, e.lifecycle_stage "
            "FROM runs r LEFT JOIN experiments e ON e.experiment_id = r.experiment_id",
            {},
        )
        for run, name, experiment, status, started, ended, artifacts, *stages in rows:
            tagged = tags.get(run, {})
            yield StoredRun(
                id=run,
                name=name or tagged.get(NAME_TAG) or "",
                experiment=experiment or "",
                status=status or "",
                start_time=started or 0,
                end_time=ended or 0,
                is_deleted="deleted" in stages,
                tags=tagged.keys(),
                is_unfinished=tagged.get(DIGEST_TAG) == UNFINISHED,
                artifacts=local_folder(artifacts),
                load=functools.partial(self._content, run),
                load_tags=functools.partial(self._texts, "tags", run),
            )

    def _extras(self) -> Iterator[Extra]:
        for table, noun in _OF_EXPERIMENTS.items():
            if table in self.columns:
                joined = f"{table} t JOIN experiments e ON e.experiment_id = t.experiment_id"
                for experiment, count in self.query(f"SELECT e.name, COUNT(*) FROM {joined} GROUP BY e.name", {}):
                    yield Extra(experiment, noun, count)
        for table, noun in _OF_THE_STORE.items():
            if table in self.columns:
                ((count,),) = self.query(f"SELECT COUNT(*) FROM {table}", {})
                yield Extra(None, noun, count)

    def _texts(self, table: str, run: str) -> dict[str, str]:
        rows = self.query(f"SELECT {self.key}, value FROM {table} WHERE run_uuid = :run", {"run": run})
        return {key: value or "" for key, value in rows}

    def _content(self, run: str) -> RunContent:
        params = self._texts("params", run)
        # Early versions of the schema lack these two.
        step, is_nan = (name if name in self.columns["metrics"] else "0" for name in ("step", "is_nan"))
        rows = self.query(
            f"SELECT {self.key}, {step}, timestamp, value, {is_nan} FROM metrics WHERE run_uuid = :run "
            f"ORDER BY {self.key}, {self.logged_order}",
            {"run": run},
        )
        pieces: dict[str, list[Points]] = {}
        # Where a database sorts without regard to case, the rows of `Loss` and `loss` alternate.
        for key, group in itertools.groupby(rows, operator.itemgetter(0)):
            points = ((step, time or 0, math.nan if nan else value) for _, step, time, value, nan in group)
            pieces.setdefault(key, []).append(np.fromiter(points, POINT))
        return RunContent(params, {key: np.concatenate(parts) for key, parts in pieces.items()})


def sqlite_path(uri: str) -> str | None:
    """The file that a URI names, if it names one."""
    if not (uri.startswith("sqlite") and is_database_uri(uri)):
        return None
    path = uri.partition(":///")[2].partition("?")[0]
    return path if os.path.exists(path) else unquote(path)


@contextlib.contextmanager
def open_sqlite(path: str, label: str, *, to_read_runs: bool = False) -> Iterator[Database]:
    with connect(path, label) as connection:
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        columns = {table: set[str]() for (table,) in tables}
        for table in _TABLES & columns.keys():
            columns[table] = {row[1] for row in connection.execute(f"PRAGMA table_info({table})")}
        for table in ("metrics", "params", "tags"):
            if to_read_runs and "run_uuid" in columns.get(table, ()):
                _index_by_run(connection, table)
        yield Database(connection.execute, columns, logged_order="rowid")


def _index_by_run(connection: sqlite3.Connection, table: str) -> None:
    """Shadow `table` with a temporary copy indexed by run, if it lacks that index, as in older schemas."""
    first_columns = "SELECT c.name FROM pragma_index_list(?) i, pragma_index_info(i.name) c WHERE c.seqno = 0"
    if ("run_uuid",) not in connection.execute(first_columns, (table,)).fetchall():
        connection.execute(f"CREATE TEMP TABLE {table} AS SELECT * FROM main.{table} ORDER BY rowid")
        connection.execute(f"CREATE INDEX temp.{table}_by_run ON {table} (run_uuid)")


@contextlib.contextmanager
def open_remote(uri: str) -> Iterator[Database]:
    sqlalchemy = import_extra("sqlalchemy", "mlflow")
    label = storage.redact(uri)
    try:
        engine = sqlalchemy.create_engine(uri, poolclass=sqlalchemy.pool.NullPool)
        with engine.connect() as connection:
            inspector = sqlalchemy.inspect(connection)
            columns = {
                table: {column["name"] for column in inspector.get_columns(table)} if table in _TABLES else set()
                for table in inspector.get_table_names()
            }
            yield Database(
                lambda sql, values: connection.execute(sqlalchemy.text(sql), values),
                columns,
                key=engine.dialect.identifier_preparer.quote_identifier("key"),
                logged_order="timestamp, step" if "step" in columns.get("metrics", ()) else "timestamp",
            )
    except ImportError as error:
        raise MissingExtraError(f"{label}: install the driver for this database ({error})") from None
    except (sqlalchemy.exc.SQLAlchemyError, ValueError) as error:
        cause = cause_of(getattr(error, "orig", None) or error, uri)
        raise SourceError(f"{label}: cannot read the database: {cause}") from None


def is_ours(file: File) -> bool:
    """Whether tbbridge wrote all runs of a database. False for a file that is compressed or at a URL."""
    if not storage.is_url(file.location):
        with contextlib.suppress(SourceError), open_sqlite(file.location, file.label) as database:
            return database.is_all_ours
    return False


@contextlib.contextmanager
def open_store(source: Input, reporter: Reporter) -> Iterator[Database]:
    """The database that a URI names or a file holds, ready to read its runs."""
    label, path = storage.redact(source.location), sqlite_path(source.location)
    with contextlib.ExitStack() as stack:
        if not is_database_uri(source.location):
            (file,) = source.files
            label, path = file.label, stack.enter_context(local_database(file, reporter))
        if path == "":
            raise SourceError(f"{label}: names no file; write sqlite:///relative.db or sqlite:////absolute.db")
        with open_remote(source.location) if path is None else open_sqlite(path, label, to_read_runs=True) as database:
            if not database.is_store:
                raise SourceError(f"{label}: is a database, but not MLflow's")
            yield database
