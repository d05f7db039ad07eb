"""Rewriting the logs of some folders into staged files. This is the part of an edit that a worker does."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from tbbridge.bridges.edit.finding import FoundLog
from tbbridge.bridges.edit.plans import SurveyedRun
from tbbridge.bridges.edit.report import FileChange
from tbbridge.errors import OutputError
from tbbridge.formats.rewriting import (
    Condition,
    Create,
    Edit,
    Keep,
    Remove,
    Replace,
    Step,
    Tally,
    UnfitError,
    plain_bytes,
)
from tbbridge.notices import Reporter
from tbbridge.storage import File
from tbbridge.storage.transaction import EditDraft

#: The runs of one log, each with its edit.
Planned = Sequence[tuple[SurveyedRun, Edit]]


class Rules(NamedTuple):
    """`not_twice` must not follow itself. `complete` gives a log's edits what only its curves can tell."""

    repairs: bool
    not_twice: str
    complete: Callable[[FoundLog, Planned, Reporter], list[Edit]] | None


class Staged:
    """What was staged for some logs, and how it differs from what they held."""

    def __init__(self, draft: EditDraft, rules: Rules) -> None:
        self.draft = draft
        self.changes: dict[str, FileChange] = {}
        self.conditions: dict[File, Condition] = {}
        self.tally = Tally()
        self._rules = rules

    def add(self, found: FoundLog, planned: Planned, reporter: Reporter) -> None:
        complete = self._rules.complete
        edits = complete(found, planned, reporter) if complete else [edit for _, edit in planned]
        for step in found.log.rewrite(edits, self.tally, reporter):
            try:
                self._take(step, found.log.conditions, reporter)
            except UnfitError as error:
                raise OutputError(f"{step.file.label}: {error}; nothing was changed") from error
        self.conditions.update(found.log.conditions)

    def _take(self, step: Step, conditions: Mapping[File, Condition], reporter: Reporter) -> None:
        file = step.file
        if isinstance(step, Keep):
            reporter.advance(file.size)
        elif isinstance(step, Remove):
            self.draft.remove(file)
            self.changes[file.label] = FileChange(file.label, file.size, None)
        elif isinstance(step, Create):
            self._check(file, conditions)
            path = os.path.join(os.path.dirname(file.label), step.name)
            size = self.draft.create(step.name, (piece.data for piece in step.pieces), like=file)
            self.changes[path] = FileChange(path, None, size)
        elif (chunks := _if_changed(step)) is not None:
            self._check(file, conditions)
            self.changes[file.label] = FileChange(file.label, file.size, self.draft.replace(file, chunks))

    def _check(self, file: File, conditions: Mapping[File, Condition]) -> None:
        if file in conditions and conditions[file].is_badly_packed and not self._rules.repairs:
            raise UnfitError("its compressed data is cut or corrupt; `tbbridge repair` keeps what can be unpacked")
        if self._rules.not_twice and self.draft.repeats_last_edit(file):
            raise OutputError(
                f"{file.label}: its last edit did this already ({self._rules.not_twice}), so nothing was changed; "
                "`tbbridge undo` takes that one back, and --force applies it again"
            )


class StagingJob(NamedTuple):
    """Logs whose folders no other job touches."""

    staged: Staged
    logs: Sequence[tuple[FoundLog, Planned]]

    @property
    def size(self) -> int:
        return sum(found.size for found, _ in self.logs)

    def run(self, reporter: Reporter) -> Staged:
        for found, planned in self.logs:
            self.staged.add(found, planned, reporter)
        return self.staged


def _if_changed(step: Replace) -> Iterator[bytes | memoryview] | None:
    """The new content, or None if it is the old. Nothing is staged until there is a difference."""
    same = 0
    for piece in step.pieces:
        if piece.changed:
            rest = (later.data for later in step.pieces)
            return itertools.chain(plain_bytes(step.file, Reporter(), same) if same else (), [piece.data], rest)
        same += len(piece.data)
    return None
