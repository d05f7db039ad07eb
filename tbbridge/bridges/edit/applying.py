"""Carrying an edit out: survey every log, plan, and hand each file that changes to one transaction."""

from __future__ import annotations

import itertools
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from tbbridge.bridges.edit.finding import find_logs
from tbbridge.bridges.edit.plans import SurveyedRun
from tbbridge.bridges.edit.report import EditReport, FileChange, TagChange
from tbbridge.errors import OutputError
from tbbridge.formats.base import Format
from tbbridge.formats.rewriting import (
    Condition,
    Create,
    Edit,
    Keep,
    Log,
    Remove,
    Replace,
    Step,
    Tally,
    UnfitError,
    Watcher,
    plain_bytes,
)
from tbbridge.notices import NoticeKind, Relay, Reporter
from tbbridge.storage import File
from tbbridge.storage.transaction import Transaction
from tbbridge.wording import counted, listed

_RECENT_SECONDS = 15 * 60
_UNEDITED = "if a job is still writing it, what the job logs from now on is appended unedited, or"
_LIVE_JOB = (
    f"{_UNEDITED} goes to the backup if the job holds the file open; "
    "`tbbridge undo` keeps those records either way, so undo and edit again when the job has ended"
)
_LIVE_JOB_WITHOUT_BACKUP = f"{_UNEDITED} is lost if the job holds the file open"


class Command(NamedTuple):
    """One kind of edit. `text` is its name in the journal; `compounds` says that doing it twice does harm."""

    text: str
    plan: Callable[[Sequence[SurveyedRun], Reporter], list[Edit]]
    watcher: Watcher | None = None
    compounds: bool = False
    repairs: bool = False


class EditOptions(NamedTuple):
    dry_run: bool
    no_backup: bool
    force: bool


def apply(command: Command, locations: Sequence[str], options: EditOptions, reporter: Reporter | None) -> EditReport:
    relay = Relay(reporter)
    logs = find_logs(locations, relay, force=options.force)
    files = [file for _, log in logs for file in log.files]
    transaction = Transaction(
        files,
        command.text,
        relay,
        backup=not options.no_backup,
        force=options.force,
        offers_force=True,
        dry_run=options.dry_run,
    )
    with transaction:
        work = _EditInProgress(command, options, transaction, relay)
        try:
            work.stage(logs, sum(file.size for file in files))
        finally:
            relay.end()
        # Said before the swap, so that a caller who makes warnings into errors is left with the files as they were.
        work.warn()
        transaction.commit()
        held = transaction.held_bytes()
    return EditReport(command.text, options.dry_run, list(work.changes.values()), work.tags(), held, 0, relay.notices)


class _EditInProgress:
    def __init__(self, command: Command, options: EditOptions, transaction: Transaction, reporter: Reporter) -> None:
        self.changes: dict[str, FileChange] = {}
        self._command, self._options = command, options
        self._transaction = transaction
        self._reporter = reporter
        self._tally = Tally()
        self._new_tags: dict[str, str] = {}
        self._conditions: dict[File, Condition] = {}

    def stage(self, logs: Sequence[tuple[Format, Log]], total_bytes: int) -> None:
        reporter = self._reporter
        reporter.begin("checking", total_bytes)
        runs = [
            [SurveyedRun(format, log.reserved_tags, survey) for survey in log.survey(reporter, self._command.watcher)]
            for format, log in logs
        ]
        edits = iter(self._command.plan([run for each in runs for run in each], reporter))
        reporter.begin("editing", total_bytes)
        for (_, log), each in zip(logs, runs, strict=True):
            own = list(itertools.islice(edits, len(each)))
            for edit in own:
                self._new_tags.update(edit.renames)
            for step in log.rewrite(own, self._tally, reporter):
                try:
                    self._take(step, log.conditions)
                except UnfitError as error:
                    raise OutputError(f"{step.file.label}: {error}; nothing was changed") from error
            self._conditions.update(log.conditions)

    def _take(self, step: Step, conditions: Mapping[File, Condition]) -> None:
        file = step.file
        if isinstance(step, Keep):
            self._reporter.advance(file.size)
        elif isinstance(step, Remove):
            self._transaction.remove(file)
            self.changes[file.label] = FileChange(file.label, file.size, None)
        elif isinstance(step, Create):
            self._check(file, conditions)
            path = os.path.join(os.path.dirname(file.label), step.name)
            size = self._transaction.create(step.name, (piece.data for piece in step.pieces), like=file)
            self.changes[path] = FileChange(path, None, size)
        elif (chunks := _if_changed(step)) is not None:
            self._check(file, conditions)
            self.changes[file.label] = FileChange(file.label, file.size, self._transaction.replace(file, chunks))

    def _check(self, file: File, conditions: Mapping[File, Condition]) -> None:
        if file in conditions and conditions[file].is_badly_packed and not self._command.repairs:
            raise UnfitError("its compressed data is cut or corrupt; `tbbridge repair` keeps what can be unpacked")
        if self._command.compounds and not self._options.force and self._transaction.repeats_last_edit(file):
            raise OutputError(
                f"{file.label}: its last edit was this very one ({self._command.text}), so nothing was changed; "
                "`tbbridge undo` takes that one back, and --force applies it again"
            )

    def warn(self) -> None:
        now, recent = time.time(), []
        for file, condition in self._conditions.items():
            is_changed = file.label in self.changes
            if not condition.is_sound and (is_changed or not condition.is_cut):
                report_damage(file, condition, self._reporter, repaired=self._command.repairs and is_changed)
            if is_changed and condition.last_time is not None and abs(now - condition.last_time) < _RECENT_SECONDS:
                recent.append((max(now - condition.last_time, 0), file.label))
        if recent:
            age, label = min(recent)
            ago = counted(int(age // 60), "minute") if age >= 60 else "less than a minute"
            others = f" (and {counted(len(recent) - 1, 'other file')} within minutes)" if recent[1:] else ""
            outcome = _LIVE_JOB_WITHOUT_BACKUP if self._options.no_backup else _LIVE_JOB
            self._reporter.notify(NoticeKind.CAUTION, f"its last record is {ago} old{others}; {outcome}", path=label)
        if self._tally.vanished:
            message = f"rescaling rounds small numbers to zero in {listed(sorted(self._tally.vanished))}"
            self._reporter.notify(NoticeKind.PRECISION, message)

    def tags(self) -> list[TagChange]:
        tally = self._tally
        keys = sorted({*tally.changed, *tally.dropped}) if self.changes else []
        return [TagChange(*key, tally.changed[key], tally.dropped[key], self._new_tags.get(key.tag)) for key in keys]


def _if_changed(step: Replace) -> Iterator[bytes | memoryview] | None:
    """The new content, or None if it is the old. Nothing is staged until there is a difference."""
    same = 0
    for piece in step.pieces:
        if piece.changed:
            rest = (later.data for later in step.pieces)
            return itertools.chain(plain_bytes(step.file, Reporter(), same) if same else (), [piece.data], rest)
        same += len(piece.data)
    return None


def report_damage(file: File, condition: Condition, reporter: Reporter, *, repaired: bool) -> None:
    amount = counted(condition.damaged, "byte")
    if condition.is_unreadable:
        message = "holds no intact record, and is left as it is"
    elif condition.first_damage is None:
        message = "its compressed data is cut or corrupt" + ("; kept what can be unpacked" if repaired else "")
    elif repaired:
        what = "an unfinished last record" if condition.is_cut else f"damage from byte {condition.first_damage[0]:,} on"
        message = f"the repair leaves out {amount}: {what}"
    else:
        what = "its unfinished last record" if condition.is_cut else f"the damage at byte {condition.first_damage[0]:,}"
        message = f"{what} ({amount} in all) is carried through unedited; `tbbridge repair` removes it"
    kind = NoticeKind.CUT_TAIL if condition.is_cut else NoticeKind.DAMAGED
    reporter.notify(kind, message, path=file.label, span=condition.first_damage)
