"""From an output's location to a tracking URI that MLflow's client may safely be given."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from tbbridge import storage
from tbbridge.errors import OutputError, SourceError, UsageError, import_extra
from tbbridge.formats.mlflow import addresses
from tbbridge.formats.mlflow.database import Database, open_remote, open_sqlite, sqlite_path
from tbbridge.formats.mlflow.keys import KeyLimits
from tbbridge.formats.mlflow.server import connect, limits_of_server, using_client
from tbbridge.formats.mlflow.store import is_database_uri
from tbbridge.notices import Reporter
from tbbridge.storage import File, Output, StagedFile
from tbbridge.storage.locations import identity, is_web


class StoreDestination:
    """A server or database is written where it is. A database file at a URL is fetched, and sent back whole."""

    def __init__(self, output: Output) -> None:
        self._location = location = output.location
        self._label = storage.redact(location)
        self._cleanup = contextlib.ExitStack()
        is_service = addresses.is_service(location, named=True)
        self._is_object = storage.is_url(location) and not is_service
        self.is_folder = not is_service and addresses.is_folder_store(location)
        if self.is_folder:
            _check_folders_allowed(location)
        is_file = not (is_service or self._is_object or self.is_folder)
        self._path = location if is_file else sqlite_path(location) if is_service else None
        if self._path in ("", ":memory:", storage.STANDARD_STREAM):
            raise UsageError("give -o a tracking URI or a database file, such as sqlite:///mlflow.db")
        if identity(self._path or location) in output.sources:
            output.check_replaceable(self._path or location)

    def open(self) -> str:
        """Returns the tracking URI, having made a new database or checked the present one."""
        if self._is_object:
            self._path = self._temporary_path()
            if file := storage.file_at(self._location):
                _copy(file, self._path)
        if self._path is not None:
            entry = storage.stat(self._path)
            if entry and entry.size:
                self._check(open_sqlite(self._path, self._label))
            else:
                self._create(self._path)
            return _sqlite_uri(self._path)
        if is_database_uri(self._location):
            self._check(open_remote(self._location))
        return Path(self._location).resolve().as_uri() if self.is_folder else self._location

    def key_limits(self) -> KeyLimits:
        if self.is_folder:
            return KeyLimits(keys_are_files=True, ignores_case=sys.platform in ("darwin", "win32"))
        if self._is_object or not is_web(self._location):
            return KeyLimits()
        with using_client(self._location, OutputError, "write") as mlflow:
            connect(mlflow, self._location)
            return limits_of_server(self._location)

    def _temporary_path(self) -> str:
        return os.path.join(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tbbridge-")), "mlflow.db")

    def _check(self, opened: contextlib.AbstractContextManager[Database]) -> None:
        """Refuse a database of another version. The client would migrate it, and the user's MLflow then refuse it."""
        try:
            with opened as present:
                if not present.columns:
                    return
                is_store, version = present.is_store, present.schema_version
        except SourceError as error:
            raise OutputError(str(error)) from None
        if not is_store:
            raise OutputError(f"{self._label}: is a database, but not MLflow's; choose another output with -o")
        if version != _installed_schema_version():
            raise OutputError(
                f"{self._label}: was made by another version of MLflow; install that version, "
                "or back the database up and run `mlflow db upgrade` on it"
            )

    def _create(self, path: str) -> None:
        """Make an empty database. It is built aside, as the client cannot use one that it was stopped in building."""
        empty = self._temporary_path()
        with using_client(self._location, OutputError, "write") as mlflow:
            mlflow.MlflowClient(_sqlite_uri(empty))
        _copy(File(empty, 0, empty), path)

    def commit(self) -> None:
        if self._is_object and self._path:
            _copy(File(self._path, 0, self._path), self._location)

    def close(self) -> None:
        self._cleanup.close()


def _check_folders_allowed(path: str) -> None:
    if os.environ.get("MLFLOW_ALLOW_FILE_STORE", "").lower() not in ("true", "1"):
        raise OutputError(
            f"{path}: MLflow no longer writes to folders; name a database such as mlflow.db, "
            "or set MLFLOW_ALLOW_FILE_STORE=true"
        )


def _installed_schema_version() -> str:
    """The last of the migrations that come with MLflow."""
    (migrations,) = import_extra("mlflow.store.db_migrations", "mlflow").__path__
    return str(import_extra("alembic.script", "mlflow").ScriptDirectory(migrations).get_current_head())


def _sqlite_uri(path: str) -> str:
    import_extra("sqlalchemy", "mlflow")
    from tbbridge.formats.mlflow.unpooled import unpooled_uri

    return unpooled_uri(path)


def _copy(file: File, location: str) -> None:
    with file.open(Reporter()) as stream, StagedFile(Output(location, force=True)) as staged:
        shutil.copyfileobj(stream, staged.stream)
        staged.commit()
