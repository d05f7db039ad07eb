"""The edits as Python calls. Each takes a path or several, and the options of its command as keywords."""

from __future__ import annotations

import math
import shlex
from collections.abc import Iterable
from typing import Any

from tbbridge.bridges import transforms
from tbbridge.bridges.edit import plans
from tbbridge.bridges.edit.applying import Command, EditOptions, apply
from tbbridge.bridges.edit.finding import local_paths
from tbbridge.bridges.edit.report import EditReport, FileChange
from tbbridge.bridges.edit.shared_options import IN_PLACE, command_for
from tbbridge.bridges.options_file import takes_options_file
from tbbridge.bridges.sources.request import SOURCE_OPTIONS, SYNONYMS, Names, PathLike, each_name, is_given
from tbbridge.errors import UsageError
from tbbridge.model import SCALAR
from tbbridge.notices import Relay, Reporter
from tbbridge.patterns import Pattern, StepRange, kinds_in
from tbbridge.storage.transaction import UndoHistory

Paths = PathLike | Iterable[PathLike]


@takes_options_file("edit")
def edit(paths: Paths, *, reporter: Reporter | None = None, **options: Any) -> EditReport:
    """Apply options of `convert` in place, as one edit with one undo.

    They are `rename`, `rescale`, `step_scale`, `step_shift`, `set_hparam` and `max_points`, with `regex` and `merge`.
    `runs` says which runs change. `dry_run`, `no_backup`, `force` and `jobs` are those of every edit.
    """
    given = {SYNONYMS.get(name, name): value for name, value in options.items() if is_given(value)}
    given.pop("no_limits", None)  # in effect already
    how = EditOptions(**{name: given.pop(name) for name in EditOptions._fields if name in given})
    for name in (name for name in given if name not in IN_PLACE):
        raise _not_in_place(name)
    return apply(command_for(given, force=how.force), local_paths(paths), how, reporter)


def _not_in_place(name: str) -> UsageError:
    spellings = {option.name: option.spelling for option in (*SOURCE_OPTIONS, *transforms.OPTIONS)}
    if name not in spellings:
        return UsageError(f"edit has no option {name!r}")
    others = dict.fromkeys(("tags", "exclude", "kinds", "exclude_kinds", "steps"), "drop") | {"restarts": "repair"}
    in_place = f", and `tbbridge {others[name]}` works in place" if name in others else ""
    return UsageError(f"edit cannot apply {spellings[name]}; `tbbridge convert` writes a copy with it{in_place}")


def rename(
    paths: Paths,
    old: str,
    new: str,
    *,
    merge: bool = False,
    regex: bool = False,
    dry_run: bool = False,
    no_backup: bool = False,
    force: bool = False,
    jobs: int | None = None,
    executor: str = "threads",
    reporter: Reporter | None = None,
) -> EditReport:
    """Give the tags that `old` matches the name `new`, whatever kind of value they hold."""
    if not isinstance(new, str) or not new:
        raise UsageError(f"the new name must be some text, not {new!r}")
    command = command_for({"rename": [(_pattern(old, regex).text, new)], "merge": merge, "regex": regex}, force=force)
    return apply(command, local_paths(paths), EditOptions(dry_run, no_backup, force, jobs, executor), reporter)


def rescale(
    paths: Paths,
    tags: str,
    factor: float,
    *,
    regex: bool = False,
    dry_run: bool = False,
    no_backup: bool = False,
    force: bool = False,
    jobs: int | None = None,
    executor: str = "threads",
    reporter: Reporter | None = None,
) -> EditReport:
    """Multiply the scalars that `tags` matches by `factor`. Each keeps the type that it is stored in."""
    try:
        number = float(factor)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise UsageError(f"the factor must be a finite number, not {factor!r}")
    command = command_for({"rescale": [(_pattern(tags, regex).text, number)], "regex": regex}, force=force)
    return apply(command, local_paths(paths), EditOptions(dry_run, no_backup, force, jobs, executor), reporter)


def drop(
    paths: Paths,
    *,
    tags: Names = None,
    tag: Names = None,
    kind: Names = None,
    steps: str | int | tuple[int | None, int | None] | None = None,
    keep_last: int | None = None,
    regex: bool = False,
    dry_run: bool = False,
    no_backup: bool = False,
    force: bool = False,
    jobs: int | None = None,
    executor: str = "threads",
    reporter: Reporter | None = None,
) -> EditReport:
    """Remove the values that meet all the given conditions. `tag` is another spelling of `tags`.

    `keep_last` spares that many values of each series, and leaves scalars alone.
    """
    patterns = [*each_name(tags), *each_name(tag)]
    kinds = kinds_in(each_name(kind))
    if not patterns and not kinds and steps is None and keep_last is None:
        raise UsageError("say what to drop, with --tag, --kind, --steps or --keep-last")
    if keep_last is not None and (not isinstance(keep_last, int) or keep_last < 0):
        raise UsageError(f"--keep-last takes a whole number from 0 up, not {keep_last!r}")
    if keep_last is not None and any(name.lower().startswith(SCALAR) for name in kinds):
        raise UsageError("--keep-last thins media, not scalars; `tbbridge edit --max-points` thins those")
    within = None if steps is None else StepRange.parse(steps)
    plan = plans.Dropping([_pattern(text, regex) for text in patterns], kinds, within, keep_last)
    options = [*(("--tag", text) for text in patterns), *(("--kind", name) for name in kinds)]
    options += [
        (flag, str(value)) for flag, value in (("--steps", steps), ("--keep-last", keep_last)) if value is not None
    ]
    command = Command(_text("drop", *(word for option in options for word in option), regex=regex), plan)
    return apply(command, local_paths(paths), EditOptions(dry_run, no_backup, force, jobs, executor), reporter)


def repair(
    paths: Paths,
    *,
    restarts: str = "keep",
    dry_run: bool = False,
    no_backup: bool = False,
    force: bool = False,
    jobs: int | None = None,
    executor: str = "threads",
    reporter: Reporter | None = None,
) -> EditReport:
    """Rewrite damaged files from their intact records. `restarts="stitch"` also removes a resumed run's overlap."""
    if restarts == "stitch":
        from tbbridge.bridges.edit.stitching import survey_for_stitching

        command = Command("repair --restarts stitch", plans.plan_repair, survey=survey_for_stitching, repairs=True)
    elif restarts == "keep":
        command = Command("repair", plans.plan_repair, repairs=True)
    else:
        raise UsageError(f"repair takes --restarts keep or stitch, not {restarts!r}; `tbbridge convert` has more")
    return apply(command, local_paths(paths), EditOptions(dry_run, no_backup, force, jobs, executor), reporter)


def undo(
    paths: Paths,
    *,
    forget: bool = False,
    list: bool = False,
    dry_run: bool = False,
    force: bool = False,
    reporter: Reporter | None = None,
) -> EditReport:
    """Bring back the bytes from before the last edit. `forget` deletes the backups instead.

    `force` lets `forget` delete backups that hold something which the files do not. `list` changes nothing, and gives
    what can be undone as the report's `history`.
    """
    if list and forget:
        raise UsageError("--list changes nothing, so it does not go with --forget; --dry-run shows what that frees")
    if force and not forget:
        raise UsageError("--force goes only with --forget: an undo never overwrites a file that has changed")
    relay = Relay(reporter)
    with UndoHistory(local_paths(paths), relay, dry_run=dry_run) as history:
        if list:
            past = history.past_edits()
            return EditReport("", held_bytes=history.held_bytes(), notices=relay.notices, history=past)
        command, files, freed = history.forget(force=force) if forget else history.undo()
        changes = [FileChange(*file) for file in files]
        return EditReport(command, dry_run, changes, [], history.held_bytes(), freed, relay.notices)


def _pattern(text: str, regex: bool) -> Pattern:
    if not isinstance(text, str):
        raise UsageError(f"tags are named by text, such as 'a;b' or 'train/*', not by {text!r}")
    return Pattern(text, regex=regex)


def _text(*words: str, **switches: bool) -> str:
    return shlex.join([*words, *(f"--{name}" for name, is_on in switches.items() if is_on)])
