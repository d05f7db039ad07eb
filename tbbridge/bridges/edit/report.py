"""What an edit did."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from tbbridge.model import HParam
from tbbridge.notices import Notice
from tbbridge.storage.transaction import PastEdit


class FileChange(NamedTuple):
    """A size is None where the file does not exist."""

    path: str
    bytes_before: int | None
    bytes_after: int | None


class TagChange(NamedTuple):
    """One tag over all runs: how many values were renamed or rescaled, and how many dropped."""

    tag: str
    kind: str
    changed: int
    dropped: int
    new_tag: str | None = None


@dataclass
class EditReport:
    """What an edit or an undo did or, in a dry run, would do. After an undo, `command` is the edit taken back.

    `held_bytes` is what the backups in the edited folders take afterwards, and `freed_bytes` what `forget` gave back.
    `factors` has the rescaled tags by their old names, and `moved` counts the values that got another step. `history`
    is what `undo(list=True)` found, latest first.
    """

    command: str
    dry_run: bool = False
    files: list[FileChange] = field(default_factory=list)
    tags: list[TagChange] = field(default_factory=list)
    held_bytes: int = 0
    freed_bytes: int = 0
    notices: list[Notice] = field(default_factory=list)
    factors: dict[str, float] = field(default_factory=dict)
    moved: int = 0
    hparams: dict[str, HParam] = field(default_factory=dict)
    has_backup: bool = False
    history: list[PastEdit] = field(default_factory=list)

    @property
    def bytes_before(self) -> int:
        return sum(file.bytes_before or 0 for file in self.files)

    @property
    def bytes_after(self) -> int:
        return sum(file.bytes_after or 0 for file in self.files)
