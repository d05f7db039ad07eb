"""Where tbbridge puts runs, so that `wandb sync` finds them: OUTPUT/offline-run-NAME-DIGEST/run-tbbridge.wandb."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from tbbridge import storage
from tbbridge.formats.inputs import Input
from tbbridge.storage import File

OWN_FILE = "run-tbbridge.wandb"
SYNCED_MARK = f"{OWN_FILE}.synced"
_LONGEST_NAME = 40
_DIGEST_LENGTH = 12


def folder_name(run: str) -> str:
    """`wandb sync` looks only one folder deep. The digest keeps `a/b`, `a_b` and `A/b` apart."""
    import hashlib

    readable = re.sub(r"\W+", "_", run)[:_LONGEST_NAME].strip("_")
    return "-".join(filter(None, ("offline-run", readable, hashlib.sha256(run.encode()).hexdigest()[:_DIGEST_LENGTH])))


def belongs_to_run(file: File) -> bool:
    """True also for the marks that `wandb sync` leaves, which would make it skip a new version of the run."""
    return file.name.startswith(OWN_FILE)


def outputs_of(files: Iterable[File], searched: Collection[str]) -> list[Input]:
    """An input for each folder that runs were written to, or for as much of it as was searched."""
    outputs: dict[str, list[File]] = {}
    for file in files:
        folder = storage.parent(file.location)
        outputs.setdefault(storage.parent(folder) if storage.parent(folder) in searched else folder, []).append(file)
    return [Input(folder, tuple(found), is_folder=True) for folder, found in outputs.items()]
