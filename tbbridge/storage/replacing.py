"""Staging for a folder of event logs, where another program's log is replaced through the journal of edits."""

from __future__ import annotations

import os
from collections.abc import Iterator

from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage.backend import COPY_SIZE
from tbbridge.storage.files import File, file_at
from tbbridge.storage.locations import UNDO_FOLDER, base_name, is_url, join, parent
from tbbridge.storage.staging import Staging, writing
from tbbridge.wording import counted, listed

_COMMAND = "convert --force"


class LogStaging(Staging):
    def __init__(self, root: str, reporter: Reporter) -> None:
        super().__init__(root, reporter=reporter)
        self._reporter = reporter
        self._foreign: list[File] = []

    def settle(self, folder: str) -> None:
        """Take back a replacement that was interrupted in `folder`. Call this before listing its files."""
        if not is_url(folder) and os.path.isdir(join(folder, UNDO_FOLDER)):
            from tbbridge.storage.transaction import take_back_interrupted

            take_back_interrupted(folder, _COMMAND)

    def remove_foreign(self, file: File) -> None:
        """As `remove`. Locally, all changes to the file's folder are then one edit, which `undo` takes back."""
        self.remove(file.location)
        if not is_url(file.location):
            self._foreign.append(file)

    def commit(self) -> None:
        if self._foreign:
            with writing(self.root):
                self._commit_as_edit()
        super().commit()

    def _commit_as_edit(self) -> None:
        from tbbridge.storage.transaction import Transaction

        swap, models = self._swap, {parent(file.location): file for file in self._foreign}
        moves = {target: swap.moves.pop(target) for target in list(swap.moves) if parent(target) in models}
        removals = [location for location in swap.removals if parent(location) in models and location not in moves]
        swap.removals = [location for location in swap.removals if parent(location) not in models]
        # A foreign file must still be as it was found, so that a job which writes to it is noticed.
        present = {file.location: file for file in (*map(file_at, (*moves, *removals)), *self._foreign) if file}
        with Transaction(list(present.values()), _COMMAND, self._reporter) as edit:
            draft = edit.draft(present.values())
            for target, staged in moves.items():
                if target in present:
                    draft.replace(present[target], _chunks(staged))
                else:
                    draft.create(base_name(target), _chunks(staged), like=models[parent(target)])
                os.remove(staged)
            for location in filter(present.__contains__, removals):
                draft.remove(present[location])
            edit.commit([draft])
        files = f"{counted(len(self._foreign), 'file')} ({listed(file.label for file in self._foreign)})"
        message = f"replaced {files} that another program wrote; `tbbridge undo` on this folder takes that back"
        self._reporter.notify(NoticeKind.CAUTION, message, path=self.root)
        self._foreign = []


def _chunks(path: str) -> Iterator[bytes]:
    with open(path, "rb") as stream:
        while chunk := stream.read(COPY_SIZE):
            yield chunk
