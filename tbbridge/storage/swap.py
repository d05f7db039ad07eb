"""Moving several staged files into place, so that the next command can finish what a killed one began.

Before the first move, all moves and removals are listed in the staging folder. The list goes after the last.
"""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Container
from dataclasses import dataclass, field
from typing import NamedTuple

from tbbridge.errors import OutputError, reason
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage.backend import for_each
from tbbridge.storage.files import backend_for, file_at
from tbbridge.storage.locations import (
    PRIVATE_PREFIX,
    STAGING_PREFIX,
    SWAP_LIST,
    base_name,
    is_url,
    join,
    parent,
    redact,
    segments,
)


@dataclass
class Swap:
    """Changes below the parent of `staging_folder`. `moves` gives the staged file for each target, in order."""

    staging_folder: str
    moves: dict[str, str] = field(default_factory=dict)
    removals: list[str] = field(default_factory=list)
    #: Some of the changes are made and others not, so the staged files must stay.
    is_half_done: bool = False

    #: The staging folder may hold the list of these changes.
    is_listed: bool = False

    def carry_out(self) -> None:
        backend = backend_for(self.staging_folder)
        if not self.is_listed and len(self.moves) + len(self.removals) > 1:
            self.is_listed, listing = True, join(self.staging_folder, SWAP_LIST)
            with backend.create(listing) as stream:
                stream.write(self._encode())
            backend.flush([listing, self.staging_folder])
        try:
            self._change_files()
            self.call_off()
        except OSError as error:
            if not self.is_half_done:
                raise
            raise OutputError(
                f"{redact(parent(self.staging_folder))}: cannot write: {redact(reason(error))}; some new files may "
                f"still wait in {base_name(self.staging_folder)}: run the command again to move them into place"
            ) from error

    def call_off(self) -> None:
        """Remove the list. It must go before any staged file does, or that file would seem to have been moved."""
        if self.is_listed:
            self._remove(join(self.staging_folder, SWAP_LIST))
        self.is_listed = self.is_half_done = False

    def _change_files(self) -> None:
        # A ledger or marker says which files are there, so it must arrive after them.
        records = [target for target in self.moves if base_name(target).startswith(PRIVATE_PREFIX)]
        content = [target for target in self.moves if target not in records]
        for change, locations in ((self._move, content), (self._remove, self.removals), (self._move, records)):
            if is_url(self.staging_folder):
                for_each(change, locations)
            else:
                for location in locations:
                    change(location)
        backend_for(self.staging_folder).flush(sorted(set(map(parent, self.moves))))

    def _move(self, target: str) -> None:
        try:
            backend_for(target).move(self.moves[target], target)
        except FileNotFoundError:
            # An object store has no locks, so another command may take this swap for an interrupted one, and help.
            if not (is_url(target) and file_at(target)):
                raise
        self.is_half_done = self.is_listed

    def _remove(self, location: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            backend_for(location).remove(location)

    def _encode(self) -> bytes:
        depth = len(segments(self.staging_folder)) - 1
        changes = [
            {"path": segments(target)[depth:], "staged": staged and base_name(staged), "was": _stamp(target)}
            for target, staged in (*self.moves.items(), *dict.fromkeys(self.removals).items())
        ]
        return json.dumps(changes).encode()


def _stamp(location: str) -> str | None:
    """What tells that a local file has changed. An object store would need a request for each."""
    file = None if is_url(location) else file_at(location)
    return file and f"{file.size} {file.version}"


def is_unfinished(folder: str) -> bool:
    """Whether `folder` is a staging folder whose files are on their way into place."""
    return base_name(folder).startswith(STAGING_PREFIX) and file_at(join(folder, SWAP_LIST)) is not None


def finish_interrupted(staging_folder: str, reporter: Reporter) -> bool:
    """Carry out the rest of the swap that is listed in `staging_folder`. Returns whether there was one."""
    listing, root = file_at(join(staging_folder, SWAP_LIST)), parent(staging_folder)
    if listing is None:
        return False
    backend, changes = backend_for(staging_folder), _decode(listing.read(Reporter()), root)
    waiting = {base_name(found.location) for found in backend.list(staging_folder)}
    overtaken = {parent(change.target) for change in changes if change.is_overtaken(waiting)}
    swap = Swap(staging_folder, is_half_done=True, is_listed=True)
    for target, staged, _ in changes:
        if parent(target) in overtaken:
            continue
        if staged is None:
            swap.removals.append(target)
        elif staged in waiting:
            backend.make_folder(parent(target))
            swap.moves[target] = join(staging_folder, staged)
    swap.carry_out()
    for folder in sorted(overtaken):
        message = "an interrupted command was replacing files here, and some have changed since, so it is not finished"
        reporter.notify(NoticeKind.CAUTION, message, path=redact(folder))
    if swap.moves or swap.removals:
        reporter.notify(NoticeKind.ADVICE, "moved the files of an interrupted command into place", path=redact(root))
    return True


class _ListedChange(NamedTuple):
    """`staged` is a name in the staging folder, or None for a removal. `was` is the target's stamp before the swap."""

    target: str
    staged: str | None
    was: str | None

    def is_overtaken(self, waiting: Container[str]) -> bool:
        """Whether the files are neither as the swap found them nor as it leaves them."""
        if self.staged is None:
            return _stamp(self.target) not in (None, self.was)
        if self.staged in waiting:
            return _stamp(self.target) != self.was
        return file_at(self.target) is None or (self.was is not None and _stamp(self.target) == self.was)


def _decode(data: bytes, root: str) -> list[_ListedChange]:
    """A list that is cut short was never acted on. One that leads outside `root` is not ours."""
    try:
        changes = [(each["path"], each["staged"], each["was"]) for each in json.loads(data)]
        names = [name for path, staged, _ in changes for name in (*path, staged or "removal")]
        if all(name == os.path.basename(name) and name not in ("", ".", "..") for name in names):
            return [_ListedChange(join(root, *path), staged, was) for path, staged, was in changes]
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    return []
