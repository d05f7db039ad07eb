"""What an edit keeps in each folder that it changes.

    .tbbridge-undo/<edit>.<state>/journal.json
                                  0.new          the staged file, until it is swapped in
                                  0.old          the file as it was

A journal names only files of its own folder, so a run can be moved or copied, and no journal can reach outside it.
The state is part of the folder's name: a rename changes it at one stroke, and needs no room on a full disk.
"""

from __future__ import annotations

import contextlib
import enum
import json
import os
import re
import stat
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import google_crc32c

from tbbridge.errors import OutputError
from tbbridge.storage import attributes
from tbbridge.storage.locations import UNDO_FOLDER

VERSION = 1
_LARGEST_JOURNAL = 1 << 28
BLOCK_SIZE = 1 << 20


class State(enum.Enum):
    STAGING = "staging"  # no file has been swapped
    SWAPPING = "swapping"  # any of the files may have been swapped, by the edit or back by its undo
    DONE = "done"
    DISCARDED = "discarded"  # only waits to be deleted


_ENTRY_NAME = re.compile(rf"(\d+-[0-9a-f]+)\.({'|'.join(state.value for state in State)})", re.ASCII)


class Fingerprint(NamedTuple):
    """The size and checksum of a file. Unlike times and inode numbers, they survive a copy."""

    size: int = 0
    crc32c: int = 0

    def extended(self, data: bytes | memoryview) -> Fingerprint:
        return Fingerprint(self.size + len(data), google_crc32c.extend(self.crc32c, bytes(data)))


def fingerprint(path: str, most: int = 1 << 63) -> Fingerprint:
    """The fingerprint of the file's first `most` bytes."""
    found = Fingerprint()
    with open(path, "rb", buffering=0) as stream:
        while block := stream.read(min(BLOCK_SIZE, most - found.size)):
            found = found.extended(block)
    return found


def content(path: str, most: int = 1 << 63) -> Fingerprint | None:
    """As `fingerprint`, but None if nothing is there. No link, folder or device equals what a journal can claim."""
    if not os.path.lexists(path):
        return None
    return fingerprint(path, most) if stat.S_ISREG(os.lstat(path).st_mode) else Fingerprint(-1, -1)


class Change(NamedTuple):
    """One file. `before` is None if the edit made it, and `after` if the edit removed it."""

    slot: int
    name: str
    before: Fingerprint | None
    after: Fingerprint | None


class Journal(NamedTuple):
    """`changes` are in the order of the swap. `files` counts those of the whole edit, in all folders.

    `compounding` is the part of the command that does harm if it is done twice. A repeat is known by that part.
    """

    command: str
    files: int
    changes: list[Change]
    compounding: str = ""

    def encode(self) -> bytes:
        changes = [
            {
                "slot": change.slot,
                "name": change.name,
                "before": change.before and change.before._asdict(),
                "after": change.after and change.after._asdict(),
            }
            for change in self.changes
        ]
        document = {"version": VERSION, "command": self.command, "files": self.files, "changes": changes}
        if self.compounding not in ("", self.command):
            document["compounding"] = self.compounding
        return json.dumps(document, indent=1).encode() + b"\n"


def _typed(value: Any, expected: type) -> Any:
    if type(value) is not expected or (isinstance(value, int) and value < 0):
        raise ValueError("a field has the wrong type")
    return value


def _decode_change(fields: Any) -> Change:
    name = _typed(fields["name"], str)
    if os.path.basename(name) != name or name in ("", ".", "..", UNDO_FOLDER) or b"\0" in os.fsencode(name):
        raise ValueError(f"it names {name[:100]!r}, which is not a file of its own folder")
    before, after = (
        None if side is None else Fingerprint(_typed(side["size"], int), _typed(side["crc32c"], int))
        for side in (fields["before"], fields["after"])
    )
    return Change(_typed(fields["slot"], int), name, before, after)


def _decode(document: Any) -> Journal:
    changes = [_decode_change(fields) for fields in _typed(document["changes"], list)]
    if not len(changes) == len({change.slot for change in changes}) == len({change.name for change in changes}):
        raise ValueError("it lists a file twice")
    command = _typed(document["command"], str)
    return Journal(command, _typed(document["files"], int), changes, _typed(document.get("compounding", command), str))


@dataclass
class JournalEntry:
    """The part of one edit that lies in one folder."""

    folder: str
    edit: str
    state: State

    @property
    def home(self) -> str:
        return os.path.join(self.folder, UNDO_FOLDER)

    @property
    def path(self) -> str:
        return os.path.join(self.home, f"{self.edit}.{self.state.value}")

    @property
    def journal_path(self) -> str:
        return os.path.join(self.path, "journal.json")

    @property
    def order(self) -> tuple[int, str]:
        return int(self.edit.partition("-")[0]), self.edit

    @property
    def began(self) -> float:
        return self.order[0] / 1e9

    @property
    def is_interrupted(self) -> bool:
        """Whether the edit was left unfinished. Ask only while holding the folder's lock, or it may be running."""
        return self.state in (State.STAGING, State.SWAPPING)

    def staged(self, slot: int) -> str:
        return os.path.join(self.path, f"{slot}.new")

    def backup(self, slot: int) -> str:
        return os.path.join(self.path, f"{slot}.old")

    def target(self, change: Change) -> str:
        return os.path.join(self.folder, change.name)

    def create(self) -> None:
        for path in (self.home, self.path):
            if not os.path.isdir(path):
                os.mkdir(path)
                attributes.share_like_folder(self.folder, path)

    def mark(self, state: State) -> None:
        if state is not self.state:
            os.rename(self.path, JournalEntry(self.folder, self.edit, state).path)
            self.state = state

    def write(self, journal: Journal, path: str | None = None) -> None:
        path = path or self.journal_path
        with open(path, "xb") as stream:
            stream.write(journal.encode())
        attributes.share_like_folder(self.folder, path)

    def read(self) -> Journal:
        """The journal, checked field by field, since anybody may have written it."""
        path = self.journal_path
        try:
            status = os.lstat(path)
            if not stat.S_ISREG(status.st_mode) or status.st_size > _LARGEST_JOURNAL:
                raise ValueError("it is not a plain file of a journal's size")
            with open(path, "rb") as stream:
                document = json.load(stream)
            if _typed(document["version"], int) != VERSION:
                raise OutputError(
                    f"{path}: is a version {document['version']} journal, and this release reads version {VERSION}; "
                    "upgrade tbbridge"
                )
            return _decode(document)
        except (FileNotFoundError, KeyError, TypeError, ValueError, RecursionError) as error:
            cause = str(error) if type(error) is ValueError else "it is missing or damaged"
            raise OutputError(
                f"{path}: cannot use this journal: {cause}; `tbbridge undo --forget --force` deletes it and its backups"
            ) from error

    def size(self) -> int:
        """The bytes that its backups and staged files take."""
        with os.scandir(self.path) as found:
            return sum(item.stat(follow_symlinks=False).st_size for item in found if item.name != "journal.json")

    def delete(self) -> None:
        """Delete the entry's folder. The next edit or undo deletes whatever resists now."""
        with contextlib.suppress(OSError):
            for name in os.listdir(self.path):
                os.remove(os.path.join(self.path, name))
            os.rmdir(self.path)
        with contextlib.suppress(OSError):
            os.rmdir(self.home)


def entries_in(folder: str) -> list[JournalEntry]:
    """The edits that `folder` remembers, oldest first."""
    home = os.path.join(folder, UNDO_FOLDER)
    if not os.path.lexists(home):
        return []
    _require_folder(home)
    entries = []
    for name in os.listdir(home):
        if found := _ENTRY_NAME.fullmatch(name):
            _require_folder(os.path.join(home, name))
            entries.append(JournalEntry(folder, found[1], State(found[2])))
    return sorted(entries, key=lambda entry: entry.order)


def _require_folder(path: str) -> None:
    if not stat.S_ISDIR(os.lstat(path).st_mode):
        raise OutputError(f"{path}: is a link or a file, where tbbridge keeps a folder of its own; remove it")


def held_by(entries: Iterable[JournalEntry]) -> int:
    """The bytes that the backups of finished edits take."""
    held = 0
    for entry in entries:
        with contextlib.suppress(OSError):  # a figure for the summary must not fail an edit that is done
            held += entry.size() if entry.state is State.DONE else 0
    return held


def new_edit(earlier: Iterable[JournalEntry]) -> str:
    """A name that sorts after the `earlier` edits, even if they were made by a clock that runs ahead."""
    latest = max((entry.order[0] for entry in earlier), default=0)
    return f"{max(time.time_ns(), latest + 1)}-{os.urandom(4).hex()}"
