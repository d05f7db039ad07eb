"""The `run-*.wandb` files that the Weights & Biases client keeps on disk."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from tbbridge.formats.base import Format, Precision
from tbbridge.formats.conventions.options import STEP
from tbbridge.formats.inputs import Context, Input, Match, Probe, by_folder
from tbbridge.formats.records.leveldb import WANDB
from tbbridge.formats.wandb.layout import OWN_FILE, outputs_of
from tbbridge.model import HParam, Run
from tbbridge.options import Option
from tbbridge.storage import File, Output
from tbbridge.wording import utf8_safe

if TYPE_CHECKING:
    from tbbridge.formats.sinks import Sink

_SUFFIX = ".wandb"
_EVENT_FILE_MARK = ".tfevents."
WANDB_NAMES = Option("wandb_names", "Add each W&B run's display name to the name of its folder.", type=bool)


class WandbFormat(Format):
    name = "wandb"
    description = "Weights & Biases run-*.wandb files; written offline, for `wandb sync`"
    is_event_log = True
    holds_hparams = True
    precision = Precision(unknown_time_is_zero=True)
    read_options = (STEP, WANDB_NAMES)

    def recognise(self, probe: Probe) -> Match:
        if probe.head.startswith(WANDB.magic):
            return Match.CERTAIN
        return Match.BY_NAME if probe.name.endswith(_SUFFIX) else Match.NO

    def group(self, recognised: Sequence[File], folders: Mapping[str, Sequence[File]]) -> list[Input]:
        """A run is named after its folder, or after its file if the folder holds several .wandb files.

        The event files that a run synced follow its own file.
        Runs that tbbridge wrote hold their own names, and are one input for each output.
        """
        event_files = [file for files in folders.values() for file in files if _EVENT_FILE_MARK in file.name]
        ours = outputs_of(filter(self.wrote, recognised), folders)
        inputs = []
        for folder, files in by_folder(file for file in recognised if not self.wrote(file)).items():
            if len(files) == 1 and sum(file.name.endswith(_SUFFIX) for file in folders[folder]) <= 1:
                inputs.append(Input(folder, tuple(files), is_folder=True))
            else:
                inputs += [Input(file.location, (file,)) for file in files]
        if not event_files:
            return ours + inputs
        from tbbridge.formats.wandb.finding import EventFiles

        around = EventFiles(event_files)
        return ours + [each._replace(files=(*each.files, *around.synced_by(each.files[0]))) for each in inputs]

    def borrowed(self, source: Input) -> Sequence[File]:
        return [file for file in source.files[1:] if _EVENT_FILE_MARK in file.name]

    def wrote(self, file: File) -> bool:
        return file.name == OWN_FILE

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        from tbbridge.formats.wandb.history import ROW_STEP
        from tbbridge.formats.wandb.reader import read_own_run, read_run

        if self.wrote(source.files[0]):
            yield from (read_own_run(file, context.reporter) for file in source.files)
            return
        # --step-from matches points by their steps, and only `_step` is common to all curves of a row.
        step = context.options.get(STEP.name) or (ROW_STEP if "step_from" in context.options else None)
        is_named = bool(context.options.get(WANDB_NAMES.name))
        yield read_run(source.files[0], self.borrowed(source), step, is_named, context)

    def open_sink(self, output: Output, context: Context) -> Sink:
        from tbbridge.formats.wandb.sink import WandbSink

        return WandbSink(self, output, context)

    def legal_tag(self, tag: str) -> str:
        """Names that start with `_` are W&B's own, and get no chart."""
        return utf8_safe(tag).lstrip("_") or "unnamed"

    def legal_run(self, name: str) -> str:
        return utf8_safe(name)

    def stored_hparams(self, hparams: Mapping[str, HParam]) -> dict[str, HParam]:
        from tbbridge.formats.wandb.content import as_config

        return as_config(hparams)


FORMAT = WandbFormat()
