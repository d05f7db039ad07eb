"""Adding the files of settings that were found for a job to the hparams of its runs."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence

from tbbridge import storage
from tbbridge.bridges.sources.settings import HYDRA, OVERRIDES
from tbbridge.formats.inputs import Context
from tbbridge.model import HParam, Run
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.wording import counted_names, listed


def say_used(labels: Iterable[str], reporter: Reporter) -> None:
    if names := list(dict.fromkeys(labels)):
        where = listed(names) if len(names) == 1 else counted_names(names, "file")
        reporter.notify(NoticeKind.INFERRED, f"hparams come from {where}; --no-settings leaves them out", names=names)


def add_settings(runs: Iterator[Run], files: Sequence[File], context: Context) -> Iterator[Run]:
    """The runs of one job, with the settings in `files` that they do not store themselves."""
    from tbbridge.formats.conventions.settings import read_overrides, read_settings

    first = list(itertools.islice(runs, 2))
    settings: dict[str, HParam] = {}
    for file in files if first else ():
        if len(first) > 1 and storage.base_name(storage.parent(file.location)) != HYDRA:
            message = "is not used, since the file beside it holds several runs"
            context.reporter.notify(NoticeKind.PASSED_OVER, message, path=file.label)
        else:
            read = read_overrides if file.name == OVERRIDES else read_settings
            settings |= {name: value for name, value in read(file, context).items() if name not in settings}
    for run in itertools.chain(first, runs):
        # Lightning and Ray store `optim/lr`, and Ray's tables `config/optim/lr`.
        dotted = {name.replace("/", ".") for name in run.hparams}
        stored = {*run.hparams, *dotted, *(name.removeprefix("config.") for name in dotted)}
        added = {name: value for name, value in settings.items() if name not in stored}
        run.hparams, run.from_settings_files = run.hparams | added, frozenset(added)
        yield run
