"""Carrying an edit out: survey every log, plan, and hand each file that changes to one transaction."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from tbbridge.bridges.edit.finding import FoundLog, find_logs
from tbbridge.bridges.edit.plans import SurveyedRun
from tbbridge.bridges.edit.report import EditReport, FileChange, TagChange
from tbbridge.bridges.edit.staging import Planned, Rules, Staged, StagingJob
from tbbridge.bridges.sources.request import Request
from tbbridge.bridges.sources.workers import Workers, each_result, workers_for
from tbbridge.errors import UsageError
from tbbridge.formats.rewriting import Condition, Edit, Log, Survey, Tally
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


#: Surveys a log. With each run comes the part of its edit that this one reading decides.
Surveyor = Callable[[Log, Reporter], list[tuple[Survey, Edit]]]


def _plain_survey(log: Log, reporter: Reporter) -> list[tuple[Survey, Edit]]:
    return [(survey, Edit()) for survey in log.survey(reporter)]


class Command(NamedTuple):
    """One edit, as its stages in order: `select` logs, `survey` each, `plan` for all runs, and `complete` each plan.

    `survey` and `complete` run in workers, so they must pickle. `text` is the edit's name in the journal, and
    `compounding` is the part of it that does harm if it is done twice.
    """

    text: str
    plan: Callable[[Sequence[SurveyedRun], Reporter], list[Edit]]
    select: Callable[[list[FoundLog], Sequence[str]], list[FoundLog]] | None = None
    survey: Surveyor = _plain_survey
    complete: Callable[[FoundLog, Planned, Reporter], list[Edit]] | None = None
    compounding: str = ""
    repairs: bool = False


class EditOptions(NamedTuple):
    dry_run: bool = False
    no_backup: bool = False
    force: bool = False
    jobs: int | None = None
    executor: str = "threads"


def apply(command: Command, locations: Sequence[str], options: EditOptions, reporter: Reporter | None) -> EditReport:
    relay = Relay(reporter)
    if options.executor not in ("threads", "processes"):
        raise UsageError(f"an edit's executor is 'threads' or 'processes', not {options.executor!r}")
    request = Request.build(locations, {"jobs": options.jobs, "executor": options.executor}, relay)
    logs = find_logs(locations, relay, force=options.force)
    logs = command.select(logs, locations) if command.select else logs
    transaction = Transaction(
        [file for found in logs for file in found.log.files],
        command.text,
        relay,
        compounding=command.compounding,
        backup=not options.no_backup,
        force=options.force,
        offers_force=True,
        dry_run=options.dry_run,
    )
    with transaction:
        # The workers end before the transaction does, which clears away what they have staged.
        with workers_for(request, logs, relay, remote=False) as workers, contextlib.ExitStack() as progress:
            progress.callback(relay.end)
            planned = _planned(command, logs, workers, relay)
            rules = Rules(command.repairs, "" if options.force else command.compounding, command.complete)
            jobs = list(_jobs(planned, transaction, rules))
            relay.begin("editing", sum(job.size for job in jobs))
            staged = list(each_result(StagingJob.run, jobs, workers, relay))
        changes = {label: change for each in staged for label, change in each.changes.items()}
        conditions = {file: condition for each in staged for file, condition in each.conditions.items()}
        tally = Tally()
        for each in staged:
            tally.update(each.tally)
        # Said before the swap, so that a caller who makes warnings into errors is left with the files as they were.
        _warn(conditions, changes, tally, command, options, relay)
        transaction.commit([each.draft for each in staged])
        report = EditReport(command.text, options.dry_run, list(changes.values()), held_bytes=transaction.held_bytes())
    report.notices, report.has_backup = relay.notices, bool(changes) and not (options.no_backup or options.dry_run)
    if changes:
        _add_outcome(report, [edit for _, runs in planned for _, edit in runs], tally)
    return report


def _surveyed(surveyor: Surveyor, found: FoundLog, reporter: Reporter) -> tuple[FoundLog, list[SurveyedRun]]:
    """The log comes back too, since a worker's copy of it has learnt what a rewrite needs."""
    runs = []
    for survey, edit in surveyor(found.log, reporter):
        names = tuple(part.run_name(survey.name) for part in found.parts)
        runs.append(SurveyedRun(found.format, found.log.reserved_tags, survey, names, edit))
    return found, runs


def _planned(
    command: Command, logs: Sequence[FoundLog], workers: Workers | None, reporter: Reporter
) -> list[tuple[FoundLog, Planned]]:
    reporter.begin("checking", sum(found.size for found in logs))
    surveyed = list(each_result(partial(_surveyed, command.survey), logs, workers, reporter))
    edits = iter(command.plan([run for _, runs in surveyed for run in runs], reporter))
    return [(found, list(zip(runs, edits, strict=False))) for found, runs in surveyed]


def _jobs(planned: Sequence[tuple[FoundLog, Planned]], transaction: Transaction, rules: Rules) -> Iterator[StagingJob]:
    """A job for each log, but one for all that share a folder, as two formats or links can."""
    by_folder: dict[str, list[int]] = {}
    folders = [transaction.folders_of(found.log.files) for found, _ in planned]
    for number, own in enumerate(folders):
        group = sorted({number, *(other for folder in own for other in by_folder.get(folder, ()))})
        by_folder.update((folder, group) for member in group for folder in folders[member])
    for members in sorted(set(map(tuple, by_folder.values()))):
        logs = [planned[number] for number in members]
        draft = transaction.draft(file for found, _ in logs for file in found.log.files)
        yield StagingJob(Staged(draft, rules), logs)


def _add_outcome(report: EditReport, edits: Sequence[Edit], tally: Tally) -> None:
    new_tags: dict[str, str] = {}
    for edit in edits:
        new_tags.update(edit.renames)
        report.factors.update(edit.factors)
        report.hparams.update(edit.hparams)
    keys = sorted({*tally.changed, *tally.dropped})
    report.tags = [TagChange(*key, tally.changed[key], tally.dropped[key], new_tags.get(key.tag)) for key in keys]
    report.moved = tally.moved


def _warn(
    conditions: Mapping[File, Condition],
    changes: Mapping[str, FileChange],
    tally: Tally,
    command: Command,
    options: EditOptions,
    reporter: Reporter,
) -> None:
    now, recent = time.time(), []
    for file, condition in conditions.items():
        is_changed = file.label in changes
        if not condition.is_sound and (is_changed or not condition.is_cut):
            report_damage(file, condition, reporter, repaired=command.repairs and is_changed)
        if is_changed and condition.last_time is not None and abs(now - condition.last_time) < _RECENT_SECONDS:
            recent.append((max(now - condition.last_time, 0), file.label))
    if recent:
        age, label = min(recent)
        ago = counted(int(age // 60), "minute") if age >= 60 else "less than a minute"
        others = f" (and {counted(len(recent) - 1, 'other file')} within minutes)" if recent[1:] else ""
        outcome = _LIVE_JOB_WITHOUT_BACKUP if options.no_backup else _LIVE_JOB
        reporter.notify(NoticeKind.CAUTION, f"its last record is {ago} old{others}; {outcome}", path=label)
    if tally.vanished:
        message = f"rescaling rounds small numbers to zero in {listed(sorted(tally.vanished))}"
        reporter.notify(NoticeKind.PRECISION, message)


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
