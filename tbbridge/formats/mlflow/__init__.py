"""MLflow tracking stores: a database, a server, or an `mlruns` folder."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from tbbridge.formats.base import Format, Precision
from tbbridge.formats.inputs import Context, Input, Match, Probe
from tbbridge.formats.mlflow import addresses
from tbbridge.formats.mlflow.store import DEFAULT_EXPERIMENT, EXPERIMENT, RUN_FILE, describes_run, is_database_uri
from tbbridge.model import HParam, Run
from tbbridge.options import SelectingOption
from tbbridge.storage import File, Output
from tbbridge.storage.files import SQLITE_MAGIC

if TYPE_CHECKING:
    from tbbridge.formats.sinks import Sink

FROM_EXPERIMENT = SelectingOption("from_experiment", "Read only this MLflow experiment.", metavar="NAME")

_WITH_TRACKING = "with_tracking"
# SQLite keeps the definitions of the tables within this many bytes of the start.
_SCHEMA_BYTES = 2 << 20


class MlflowFormat(Format):
    name = "mlflow"
    description = "MLflow tracking stores: mlflow.db, a tracking URI, or an mlruns folder"
    is_event_log = True
    suffixes = (addresses.DATABASE_SUFFIX,)
    folder_names = (addresses.FOLDER_NAME,)
    is_binary = True
    holds_hparams = True
    keeps_order = False
    precision = Precision(ticks_per_second=1000, unknown_time_is_zero=True)
    read_options = (FROM_EXPERIMENT,)
    write_options = (EXPERIMENT,)
    options_for_sources = MappingProxyType({_WITH_TRACKING: True})

    def recognise(self, probe: Probe) -> Match:
        if probe.head.startswith(SQLITE_MAGIC) and b"run_uuid" in probe.file.head(_SCHEMA_BYTES):
            from tbbridge.formats.mlflow.database import is_ours

            return Match.OURS if is_ours(probe.file) else Match.CERTAIN
        if probe.name == RUN_FILE and describes_run(probe.head):
            return Match.CERTAIN
        return Match.NO

    def serves(self, uri: str) -> bool:
        return addresses.is_service(uri, named=False)

    def accepts(self, location: str) -> bool:
        return addresses.is_folder_store(location) or addresses.is_service(location, named=True)

    def output_location(self, given: str) -> str:
        return addresses.output_location(given)

    def file_behind(self, uri: str) -> str | None:
        from tbbridge.formats.mlflow.database import sqlite_path

        return sqlite_path(uri)

    def group(self, recognised: Sequence[File], folders: Mapping[str, Sequence[File]]) -> list[Input]:
        inputs = [Input(file.location, (file,)) for file in recognised if file.name != RUN_FILE]
        if run_files := [file for file in recognised if file.name == RUN_FILE]:
            from tbbridge.formats.mlflow.folders import stores_in

            inputs += stores_in(run_files, folders)
        return inputs

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        from tbbridge.formats.mlflow.reader import read_runs
        from tbbridge.formats.mlflow.unread import Carried

        with_tracking = _WITH_TRACKING in context.options
        carried = Carried(with_tracking, experiment=with_tracking and EXPERIMENT.name not in context.options)
        return read_runs(source, context.options.get(FROM_EXPERIMENT.name), carried, context.reporter)

    def open_sink(self, output: Output, context: Context) -> Sink:
        from tbbridge.formats.mlflow.sink import MlflowSink

        return MlflowSink(output, context.options.get(EXPERIMENT.name), context.reporter)

    def read_back_options(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        return {FROM_EXPERIMENT.name: options.get(EXPERIMENT.name, DEFAULT_EXPERIMENT)}

    def legal_tag(self, tag: str) -> str:
        from tbbridge.formats.mlflow.keys import legal_key

        return legal_key(tag)

    def legal_run(self, name: str) -> str:
        from tbbridge.formats.mlflow.keys import legal_run_name

        return legal_run_name(name)

    def stored_hparams(self, hparams: Mapping[str, HParam]) -> dict[str, HParam]:
        from tbbridge.formats.mlflow.content import as_params
        from tbbridge.formats.mlflow.keys import KeyLimits

        return dict(as_params(hparams, KeyLimits()))

    def view_command(self, location: str) -> Sequence[str]:
        if is_database_uri(location) or addresses.is_folder_store(location):
            return ("mlflow", "ui", "--backend-store-uri", location)
        if ":" in location and not os.path.isfile(location):
            return (*super().view_command(location), "--from", self.name)
        return ("mlflow", "ui", "--backend-store-uri", f"sqlite:///{location}")


FORMAT = MlflowFormat()
