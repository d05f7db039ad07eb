"""Reading a tracking database with plain queries. MLflow's own client would migrate an old one, or refuse it."""

from __future__ import annotations

import contextlib
import itertools
import math
import operator
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import numpy as np

from tbbridge import storage
from tbbridge.errors import MissingExtraError, SourceError, TbbridgeError, import_extra, reason
from tbbridge.formats.mlflow.store import DIGEST_TAG, NAME_TAG, POINT, SQLITE_MAGIC, StoredRun
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.storage.files import reading
from tbbridge.storage.locations import without_secrets

if TYPE_CHECKING:
    from numpy.typing import NDArray

_TABLES = {"experiments", "runs", "metrics", "params", "tags"}
_WRITE_AHEAD_FLAG = slice(18, 19)
_SECONDS_TO_WAIT_FOR_A_WRITER = 30


class Database:
    """`query` takes SQL with `:name` parameters. `columns` has the names of the columns of each table."""

    def __init__(
        self,
        query: Callable[[str, Mapping[str, str]], Iterable[Any]],
        columns: Mapping[str, set[str]],
        *,
        key: str = '"key"',
        logged_order: str,
    ) -> None:
        self._query = query
        self._columns = columns
        self._key = key  # a reserved word, which each dialect quotes in its own way
        self._logged_order = logged_order

    @property
    def is_empty(self) -> bool:
        return not self._columns

    @property
    def is_store(self) -> bool:
        return self._columns.keys() >= _TABLES and "run_uuid" in self._columns["metrics"]

    @property
    def schema_version(self) -> str | None:
        rows = self._query("SELECT version_num FROM alembic_version", {}) if "alembic_version" in self._columns else ()
        return next((row[0] for row in list(rows)), None)

    @property
    def is_all_ours(self) -> bool:
        marked = f"SELECT COUNT(*) FROM tags WHERE {self._key} = :tag"
        ((runs, ours),) = self._query(f"SELECT (SELECT COUNT(*) FROM runs), ({marked})", {"tag": DIGEST_TAG})
        return bool(runs == ours)

    def runs(self) -> list[StoredRun]:
        rows = self._query(
            "SELECT r.run_uuid, r.name, t.value, e.name, r.start_time, r.lifecycle_stage, e.lifecycle_stage "
            "FROM runs r LEFT JOIN experiments e ON e.experiment_id = r.experiment_id "
            f"LEFT JOIN tags t ON t.run_uuid = r.run_uuid AND t.{self._key} = :tag",
            {"tag": NAME_TAG},
        )
        return [
            StoredRun(run, name or tagged or "", experiment or "", started or 0, "deleted" in stages)
            for run, name, tagged, experiment, started, *stages in rows
        ]

    def params(self, run: str) -> dict[str, str]:
        rows = self._query(f"SELECT {self._key}, value FROM params WHERE run_uuid = :run", {"run": run})
        return {key: value or "" for key, value in rows}

    def histories(self, run: str) -> Iterator[tuple[str, NDArray[Any]]]:
        # Early versions of the schema lack these two.
        step, is_nan = (name if name in self._columns["metrics"] else "0" for name in ("step", "is_nan"))
        rows = self._query(
            f"SELECT {self._key}, {step}, timestamp, value, {is_nan} FROM metrics WHERE run_uuid = :run "
            f"ORDER BY {self._key}, {self._logged_order}",
            {"run": run},
        )
        pieces: dict[str, list[NDArray[Any]]] = {}
        # Where a database sorts without regard to case, the rows of `Loss` and `loss` alternate.
        for key, group in itertools.groupby(rows, operator.itemgetter(0)):
            points = ((step, time or 0, math.nan if nan else value) for _, step, time, value, nan in group)
            pieces.setdefault(key, []).append(np.fromiter(points, POINT))
        return ((key, np.concatenate(parts)) for key, parts in pieces.items())


def sqlite_path(uri: str) -> str | None:
    """The file that a URI names, if it names one."""
    if not uri.startswith("sqlite"):
        return None
    path = uri.partition(":///")[2].partition("?")[0]
    return path if os.path.exists(path) else unquote(path)


@contextlib.contextmanager
def open_sqlite(path: str, label: str, *, to_read_runs: bool = False) -> Iterator[Database]:
    head = File(path, 0, label).head(100)
    if head and not head.startswith(SQLITE_MAGIC):
        raise SourceError(f"{label}: is not an SQLite database")
    try:
        with _connected(Path(path).resolve(), label, writes_ahead=head[_WRITE_AHEAD_FLAG] == b"\2") as connection:
            connection.text_factory = lambda text: text.decode("utf-8", "backslashreplace")
            tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            columns = {
                table: {row[1] for row in connection.execute(f"PRAGMA table_info({table})")}
                if table in _TABLES
                else set()
                for (table,) in tables
            }
            for table in ("metrics", "params"):
                if to_read_runs and "run_uuid" in columns.get(table, ()):
                    _index_by_run(connection, table)
            yield Database(connection.execute, columns, logged_order="rowid")
    except sqlite3.Error as error:
        raise SourceError(f"{label}: cannot read the database: {error}") from error


@contextlib.contextmanager
def _connected(path: Path, label: str, *, writes_ahead: bool) -> Iterator[sqlite3.Connection]:
    """A connection that leaves the database as it is."""
    # In write-ahead mode even a reader makes a -wal file. If there is none, nobody writes, and `immutable` avoids it.
    is_at_rest = writes_ahead and not storage.stat(f"{path}-wal")
    uri = path.as_uri() + ("?immutable=1" if is_at_rest else "?mode=ro")
    with contextlib.closing(sqlite3.connect(uri, _SECONDS_TO_WAIT_FOR_A_WRITER, uri=True)) as connection:
        if not _needs_rollback(connection):
            yield connection
            return
    with tempfile.TemporaryDirectory(prefix="tbbridge-") as folder:
        copy = os.path.join(folder, "copy")
        with reading(label):
            for suffix in ("-journal", ""):
                shutil.copyfile(f"{path}{suffix}", copy + suffix)
        with contextlib.closing(sqlite3.connect(copy)) as connection:
            yield connection


def _needs_rollback(connection: sqlite3.Connection) -> bool:
    """Whether a killed writer left a change half made, which SQLite must undo before anything can be read."""
    try:
        connection.execute("PRAGMA schema_version").fetchall()
    except sqlite3.OperationalError as error:
        if "readonly" not in str(error):
            raise
        return True
    return False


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
    except TbbridgeError:
        raise
    except ImportError as error:
        raise MissingExtraError(f"{label}: install the driver for this database ({error})") from None
    except (sqlalchemy.exc.SQLAlchemyError, ValueError) as error:
        cause = without_secrets(reason(getattr(error, "orig", None) or error), uri).strip().partition("\n")[0]
        raise SourceError(f"{label}: cannot read the database: {cause}") from None


def is_ours(file: File) -> bool:
    """Whether tbbridge wrote all runs of a database. False for a file that is compressed or at a URL."""
    if not storage.is_url(file.location):
        with contextlib.suppress(SourceError), open_sqlite(file.location, file.label) as database:
            return database.is_all_ours
    return False


def _checked(database: Database, label: str) -> Database:
    if not database.is_store:
        raise SourceError(f"{label}: is a database, but not MLflow's")
    return database


@contextlib.contextmanager
def open_uri(uri: str) -> Iterator[Database]:
    path, label = sqlite_path(uri), storage.redact(uri)
    if path == "":
        raise SourceError(f"{label}: names no file; write sqlite:///relative.db or sqlite:////absolute.db")
    with open_remote(uri) if path is None else open_sqlite(path, label, to_read_runs=True) as database:
        yield _checked(database, label)


@contextlib.contextmanager
def open_file(file: File, reporter: Reporter) -> Iterator[Database]:
    with file.local_path(reporter) as path, open_sqlite(path, file.label, to_read_runs=True) as database:
        if storage.is_url(file.location) and file.head(100)[_WRITE_AHEAD_FLAG] == b"\2":
            log = storage.stat(storage.join(storage.parent(file.location), f"{file.name}-wal"))
            if log and log.size:
                message = "its latest points are in the -wal file beside it; copy both to this machine to read them"
                reporter.notify(NoticeKind.DAMAGED, message, path=file.label)
        yield _checked(database, file.label)
