"""The `run-*.wandb` files that the Weights & Biases client keeps on disk."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from tbbridge.formats.base import Format
from tbbridge.formats.conventions.options import STEP
from tbbridge.formats.inputs import Context, Input, Match, Probe, by_folder
from tbbridge.formats.records.leveldb import WANDB
from tbbridge.model import Run
from tbbridge.options import Option
from tbbridge.storage import File

_SUFFIX = ".wandb"
_EVENT_FILE_MARK = ".tfevents."
WANDB_NAMES = Option("wandb_names", "Add each W&B run's display name to the name of its folder.", type=bool)


class WandbFormat(Format):
    name = "wandb"
    description = "Weights & Biases run-*.wandb files"
    is_event_log = True
    holds_hparams = True
    read_options = (STEP, WANDB_NAMES)

    def recognise(self, probe: Probe) -> Match:
        if probe.head.startswith(WANDB.magic):
            return Match.CERTAIN
        return Match.BY_NAME if probe.name.endswith(_SUFFIX) else Match.NO

    def group(self, recognised: Sequence[File], folders: Mapping[str, Sequence[File]]) -> list[Input]:
        """A run is named after its folder, or after its file if the folder holds several .wandb files.

        The event files that a run synced follow its own file.
        """
        event_files = [file for files in folders.values() for file in files if _EVENT_FILE_MARK in file.name]
        inputs = []
        for folder, files in by_folder(recognised).items():
            if len(files) == 1 and sum(file.name.endswith(_SUFFIX) for file in folders[folder]) <= 1:
                inputs.append(Input(folder, tuple(files), is_folder=True))
            else:
                inputs += [Input(file.location, (file,)) for file in files]
        if not event_files:
            return inputs
        from tbbridge.formats.wandb.finding import EventFiles

        around = EventFiles(event_files)
        return [each._replace(files=(*each.files, *around.synced_by(each.files[0]))) for each in inputs]

    def borrowed(self, source: Input) -> Sequence[File]:
        return [file for file in source.files[1:] if _EVENT_FILE_MARK in file.name]

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        from tbbridge.formats.wandb.axes import ROW_STEP
        from tbbridge.formats.wandb.reader import read_run

        # --step-from matches points by their steps, and only `_step` is common to all curves of a row.
        step = context.options.get(STEP.name) or (ROW_STEP if "step_from" in context.options else None)
        is_named = bool(context.options.get(WANDB_NAMES.name))
        yield read_run(source.files[0], self.borrowed(source), step, is_named, context)


FORMAT = WandbFormat()
