"""The `run-*.wandb` files that the Weights & Biases client keeps on disk."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from tbbridge.formats.base import Format
from tbbridge.formats.inputs import Context, Input, Match, Probe, by_folder
from tbbridge.formats.wandb.framing import MAGIC
from tbbridge.model import Run
from tbbridge.options import Option
from tbbridge.storage import File

_SUFFIX = ".wandb"
WANDB_NAMES = Option("wandb_names", "Add each W&B run's display name to the name of its folder.", type=bool)


class WandbFormat(Format):
    name = "wandb"
    description = "Weights & Biases run-*.wandb files"
    is_event_log = True
    holds_hparams = True
    read_options = (WANDB_NAMES,)

    def recognise(self, probe: Probe) -> Match:
        if probe.head.startswith(MAGIC):
            return Match.CERTAIN
        return Match.BY_NAME if probe.name.endswith(_SUFFIX) else Match.NO

    def group(self, recognised: Sequence[File], folders: Mapping[str, Sequence[File]]) -> list[Input]:
        """A run is named after its folder, or after its file if the folder holds several .wandb files."""
        inputs = []
        for folder, files in by_folder(recognised).items():
            if len(files) == 1 and sum(file.name.endswith(_SUFFIX) for file in folders[folder]) <= 1:
                inputs.append(Input(folder, tuple(files), is_folder=True))
            else:
                inputs += [Input(file.location, (file,)) for file in files]
        return inputs

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        from tbbridge.formats.wandb.reader import read_run

        run = read_run(source.files[0], context.reporter)
        if not context.options.get(WANDB_NAMES.name):
            run.name = ""
        yield run


FORMAT = WandbFormat()
