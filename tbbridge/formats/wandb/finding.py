"""Which of the files around a run are the event files that it synced."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf.message import DecodeError

from tbbridge import storage
from tbbridge.errors import SourceError
from tbbridge.formats.records.leveldb import WANDB, intact_records
from tbbridge.formats.wandb.messages import Record
from tbbridge.notices import Reporter
from tbbridge.storage import File
from tbbridge.storage.locations import identity, segments

Path = tuple[str, ...]

# Trainers open their writer early. This bounds what the search reads of a run that shows no other sign of syncing.
_MOST_BYTES_BEFORE_SYNC = 1 << 18


class EventFiles:
    """The event files of one search."""

    def __init__(self, files: Iterable[File]) -> None:
        self._by_path = {segments(file.location): file for file in files}
        self._below: dict[Path, list[Path]] = {}
        for path in self._by_path:
            for depth in range(len(path)):
                self._below.setdefault(path[:depth], []).append(path)

    def synced_by(self, run_file: File) -> list[File]:
        """Each copy of the event files that a run synced: the one in its `files` folder, and the trainer's own."""
        folder = segments(storage.parent(run_file.location))
        project = folder[:-2]  # the folder around `wandb`
        saved = [self._by_path[path] for path in self._below.get((*folder, "files"), ())]
        if project not in self._below:
            return []
        records = _sync_records(run_file, is_likely=bool(saved))
        if saved and all(map(_is_link, saved)):
            return saved if any(record.HasField("tensorboard") for record in records) else []
        log_dirs, names = set[Path](), set[str]()
        for record in records:
            if record.HasField("tensorboard"):
                log_dirs.add(_split(record.tensorboard.log_dir))
            names.update(name for each in record.files.files for name in _split(each.path)[-1:])
        if not log_dirs:
            return []
        # The links break when a project is moved, and then only the end of a recorded folder is still right.
        folders = {(*project, *each[start:]) for each in log_dirs for start in range(len(each) + 1)}
        originals = [self._by_path[path] for path in self._below[project] if path[-1] in names and path[:-1] in folders]
        return list(dict.fromkeys([*originals, *saved]))


def _is_link(file: File) -> bool:
    return storage.parent(identity(file.location)) != identity(storage.parent(file.location))


def _split(recorded: str) -> Path:
    return tuple(name for name in re.split(r"[/\\]", recorded) if name not in ("", "."))


def _sync_records(file: File, *, is_likely: bool) -> Iterator[Any]:
    """The records that name synced folders and saved files. Faults are left for the reading to report."""
    size = 0
    with contextlib.suppress(SourceError):
        for data in intact_records(file, WANDB, Reporter()):
            size += len(data)
            if size > _MOST_BYTES_BEFORE_SYNC and not is_likely:
                return
            with contextlib.suppress(DecodeError):
                record = Record.FromString(data)
                is_likely |= record.HasField("tensorboard")
                if record.WhichOneof("kind") in ("tensorboard", "files"):
                    yield record
