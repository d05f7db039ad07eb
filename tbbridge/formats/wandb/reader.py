"""One run, from its records."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from tbbridge import storage
from tbbridge.errors import SourceError, raise_if_out_of_memory
from tbbridge.formats.conventions.settings import KeyPath, as_hparam, leaves_of
from tbbridge.formats.inputs import Context
from tbbridge.formats.records.leveldb import WANDB, intact_records, record_batches
from tbbridge.formats.wandb.axes import Definitions, place_curves
from tbbridge.formats.wandb.history import History
from tbbridge.formats.wandb.messages import Record, path_of, value_of
from tbbridge.formats.wandb.synced import join_event_files, tensorboard_steps
from tbbridge.model import HParam, Run, Series
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.parallel import map_ahead
from tbbridge.storage import File
from tbbridge.wording import counted, counted_names, listed

Config = dict[str, dict[KeyPath, Any]]  # the leaves under each top-level key

_CLIENTS_OWN = 1  # the kind of saved files such as requirements.txt, which every run has
_BATCH_BLOCKS = 128
_WORTH_ARROW = 1 << 20  # a smaller file is read in less time than importing Arrow takes
_UNREADABLE = (DecodeError, ValueError, OverflowError, RecursionError)


def read_run(file: File, event_files: Sequence[File], step: str | None, is_named: bool, context: Context) -> Run:
    """The run, under its display name if `is_named`. A `step` is the axis of every curve, in place of its own."""
    records = _Records(file, context.reporter)
    records.definitions.saw(records.history.newly_logged())
    table = records.history.table()
    axes = records.definitions.axes(table.columns, step, file, context.reporter)
    copied_steps = tensorboard_steps(table, set(axes.values())) if records.is_synced else {}
    run = place_curves(table, axes, copied_steps, records.is_resumed, file, context.reporter)
    run.name = records.display_name if is_named else ""
    run.hparams, run.contents = records.hparams(), records.history.contents(table)
    if records.is_synced:
        join_event_files(run, copied_steps, event_files, list(records.unread.get("saved file", ())), file, context)
    if unread := records.describe_unread(run, event_files):
        context.reporter.notify(NoticeKind.PASSED_OVER, f"passed over {', '.join(unread)}", path=file.label)
    return run


def read_own_run(file: File, reporter: Reporter) -> Run:
    """A run that tbbridge wrote, under its display name. Its axis was no curve, and has the step of every row."""
    axis = _common_axis(file)
    records = _Records(file, reporter, axis)
    table = records.history.table()
    if np.isnan(table.in_every_row(axis)).any():
        raise SourceError(f"{file.label}: lacks the steps that tbbridge writes; if it is another's file, rename it")
    curves = {
        tag: Series(table.steps[rows], table.times[rows], values)
        for tag, (rows, values) in table.columns.items()
        if tag != axis
    }
    contents = [content for content in records.history.contents(table) if content.tag != axis]
    return Run(
        records.display_name or storage.base_name(storage.parent(file.location)),
        curves,
        records.hparams(),
        contents=contents,
    )


def _common_axis(file: File) -> str:
    """The axis that is defined for `*`, which stands before the rows."""
    for data in intact_records(file, WANDB, Reporter()):
        with contextlib.suppress(DecodeError):
            if (metric := Record.FromString(data).metric).glob_name == "*":
                return str(metric.step_metric)
    return ""


class _Records:
    """What the records of one file say."""

    def __init__(self, file: File, reporter: Reporter, step_key: str = "") -> None:
        self.history = History(step_key)
        self.definitions = Definitions()
        self.display_name = ""
        self.is_synced = self.is_resumed = False
        #: The names of what has no place in a `Run`, by noun.
        self.unread: dict[str, dict[str, None]] = {}
        self._config = Config()
        self._nameless: dict[str, None] = {}
        unreadable = 0
        batches = record_batches(file, WANDB, reporter, _BATCH_BLOCKS)
        for data in self._without_plain_rows(batches) if file.size >= _WORTH_ARROW else chain.from_iterable(batches):
            try:
                self._add(Record.FromString(data), len(data))
            except _UNREADABLE as error:
                raise_if_out_of_memory(error)
                unreadable += 1
        if unreadable:
            reporter.notify(NoticeKind.DAMAGED, f"cannot decode {counted(unreadable, 'record')}", path=file.label)

    def _without_plain_rows(self, batches: Iterator[list[bytes]]) -> Iterator[bytes]:
        """The other records, each after the plain rows before it have gone into the history."""
        from tbbridge.formats.wandb.plain_rows import decode

        step_key = self.history.step_key
        for batch, (rows, others) in map_ahead(lambda each: (each, decode(each, step_key)), batches):
            yield from map(batch.__getitem__, self.history.add_plain(rows, others))

    def _add(self, record: Any, size: int) -> None:
        match record.WhichOneof("kind"):
            case "history":
                self.history.add(record.history, size)
            case "summary":
                for item in record.summary.update:
                    if item.latest_from_history:
                        break  # the client's own record of the last row
                    if not (name := path_of(item)[0]).startswith("_"):
                        self._leave("summary value", name)
            case "metric":
                self.definitions.saw(self.history.newly_logged())
                self.definitions.add(record.metric)
            case "config":
                _apply(record.config, self._config)
            case "run":
                self._add_run(record.run)
            case "stats":
                self.history.count("", "system", size)
            case "tensorboard":
                self.is_synced = True
            case "files":
                self._leave("saved file", *(each.path for each in record.files.files if each.kind != _CLIENTS_OWN))
            case "artifact":
                self._leave("artifact", record.artifact.name)
            case "alert":
                self._leave("alert", record.alert.title)
            case "output" | "raw_output" | "logger_output":
                self._nameless["console output"] = None
            case "environment":
                self._nameless["details of the machine"] = None

    def _add_run(self, run: Any) -> None:
        _apply(run.config, self._config)
        self.display_name = run.display_name or self.display_name
        self.is_resumed |= run.resumed or run.may_resume
        self._leave("run tag", *run.tags)
        for noun, text in {"note": run.notes, "group": run.group, "job type": run.job_type, "sweep": run.sweep}.items():
            self._leave(noun, text)

    def _leave(self, noun: str, *names: str) -> None:
        for name in filter(None, names):
            self.unread.setdefault(noun, {})[name] = None

    def hparams(self) -> dict[str, HParam]:
        settings = (leaves for key, leaves in self._config.items() if key != "_wandb")
        return {".".join(path): as_hparam(value) for leaves in settings for path, value in leaves.items()}

    def describe_unread(self, run: Run, event_files: Sequence[File]) -> list[str]:
        """A phrase for each kind of thing that is neither in `run` nor counted in its contents."""
        known = {
            "summary value": {name for content in run.contents for name in (content.tag, content.tag.split(".")[0])},
            "saved file": {
                path
                for path in self.unread.get("saved file", ())
                if path.startswith("media/") or any(path.endswith(file.name) for file in event_files)
            },
        }
        phrases = []
        for noun, everything in self.unread.items():
            if names := [name for name in everything if name not in known.get(noun, ())]:
                phrases.append(counted_names(names, noun))
        phrases += self._nameless
        if self.display_name and not run.name:
            phrases.append(f"the name {listed([self.display_name])} (--wandb-names keeps it)")
        return phrases


def _apply(change: Any, config: Config) -> None:
    """Apply the updates and removals of a config record."""
    updates = [(path_of(item), dict(leaves_of(path_of(item), value_of(item)))) for item in change.update]
    for path, leaves in [*updates, *((path_of(item), {}) for item in change.remove)]:
        kept = {old: value for old, value in config.get(path[0], {}).items() if old[: len(path)] != path}
        config[path[0]] = kept | leaves
