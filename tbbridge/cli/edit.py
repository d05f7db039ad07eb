"""`tbbridge edit`, `rename`, `rescale`, `drop`, `repair` and `undo`."""

from __future__ import annotations

import itertools
import re
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import click

from tbbridge import limits
from tbbridge.bridges import transforms
from tbbridge.bridges.edit import commands
from tbbridge.bridges.edit.report import EditReport, TagChange
from tbbridge.bridges.edit.shared_options import IN_PLACE
from tbbridge.bridges.options_file import OPTIONS_FILE
from tbbridge.bridges.sources.request import SOURCE_OPTIONS, is_given
from tbbridge.cli.help import TwoHelpsCommand
from tbbridge.cli.options import click_option, with_reporter
from tbbridge.cli.reporting import TerminalReporter
from tbbridge.cli.terminal import print_lines, table
from tbbridge.model import SCALAR
from tbbridge.wording import byte_size, clipped, command_line, counted, counted_values

_NEGATIVE_NUMBER = re.compile(r"-(\.?\d|inf|nan)", re.IGNORECASE)
_MOST_LINES = 10
_LONGEST_COMMAND = 100
_JOBS_HELP = next(option.help for option in SOURCE_OPTIONS if option.name == "jobs")
_RESTART = "Restart a running TensorBoard or VisualDL to see the change."


class _EditCommand(click.Command):
    """Takes negative numbers as arguments, while a mistyped option stays an error."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = [option for option in self.params if isinstance(option, click.Option)]
        takes_value = {flag for option in options if not option.is_flag for flag in option.opts}
        flags: list[str] = []
        arguments: list[str] = []
        words = iter(args)
        for word in words:
            if word == "--":
                arguments += words
            elif word in takes_value:
                flags += [word, *itertools.islice(words, 1)]
            else:
                is_flag = word.startswith("-") and word != "-" and not _NEGATIVE_NUMBER.match(word)
                (flags if is_flag else arguments).append(word)
        lacks_value = bool(flags) and flags[-1] in takes_value
        try:
            return super().parse_args(ctx, flags if lacks_value else [*flags, "--", *arguments])
        except click.MissingParameter as error:
            # Click fills the arguments from the end, and so would always blame the path.
            wanted = [each for each in self.params if isinstance(each, click.Argument)]
            names = " ".join(each.human_readable_name for each in wanted)
            raise click.UsageError(f"too few arguments: {self.name} takes {names}.", ctx) from error


_paths = click.argument("paths", nargs=-1, required=True, type=click.Path(readable=False), metavar="PATH...")
_regex = click.option("--regex", is_flag=True, help="Tags are regular expressions that match the whole name.")
_dry_run = click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
_no_limits = click.option(
    limits.NO_LIMITS.spelling,
    is_flag=True,
    expose_value=False,
    callback=lambda context, option, is_given: context.with_resource(limits.lifted(is_given)),
    help=limits.NO_LIMITS.help,
)
_no_backup = click.option("--no-backup", is_flag=True, help="Keep no backup, so that there is no undo.")


def _edit_options(force_help: str = "") -> Callable[[Callable[..., None]], Callable[..., None]]:
    force_help += (
        "Go on past unreadable folders, owners that cannot be kept, and a running job that has closed its log."
    )
    force = click.option("--force", is_flag=True, help=force_help)
    jobs = click.option("--jobs", type=int, metavar="N", help=_JOBS_HELP)
    return lambda function: _dry_run(_no_backup(force(jobs(_no_limits(with_reporter(function))))))


def _shared_options() -> Iterator[click.Parameter]:
    """Those that cannot be applied in place are hidden, so that the error can say what does apply them."""
    for option in (*transforms.OPTIONS, OPTIONS_FILE):
        parameter = click_option(option)
        parameter.hidden = option.name not in (*IN_PLACE, OPTIONS_FILE.name)
        if option.name == "runs":
            parameter.help = "Change only these runs: a name, a glob, or 'a;b'."
        yield parameter


@click.command(
    "edit",
    cls=TwoHelpsCommand,
    params=[*_shared_options()],
    short="rename rescale step_scale step_shift set_hparam max_points runs options dry_run no_backup",
)
@_paths
@_edit_options("Repeat the last edit, and merge even different kinds of value. ")
def edit(paths: tuple[str, ...], reporter: TerminalReporter, **options: Any) -> None:
    """Apply several changes in place, as one edit with one undo.

    The options mean what they mean in `convert`, and apply in the order below. Images and other media follow renames
    and steps, and are not thinned.

    \b
    Examples:
      tbbridge edit runs/ --rename 'lm loss' train/loss --rescale 'top*' 0.01
      tbbridge edit runs/ --run resumed --step-shift 5000
      tbbridge edit runs/ --run 'adam/*' --set-hparam optimizer=adam
      tbbridge edit runs/ --options names.toml --dry-run
    """
    given = {name: value for name, value in options.items() if is_given(value)}
    _run(commands.edit, paths, reporter=reporter, **given)


@click.command("rename", cls=_EditCommand)
@_paths
@click.argument("old")
@click.argument("new")
@click.option("--merge", is_flag=True, help="Allow tags to land on one that exists, or on one another.")
@_regex
@_edit_options("Merge even different kinds of value. ")
def rename(paths: tuple[str, ...], old: str, new: str, reporter: TerminalReporter, **options: Any) -> None:
    """Rename tags in place.

    OLD is a tag, a glob, or several joined by `;`. Display names, hparams metrics and custom layouts follow.

    \b
    Examples:
      tbbridge rename runs/ 'lm loss' train/loss
      tbbridge rename runs/ 'acc;accuracy' val/acc
      tbbridge rename runs/ --regex 'val_(.*)' 'val/\\1'
    """
    _run(commands.rename, paths, old, new, reporter=reporter, **options)


@click.command("rescale", cls=_EditCommand)
@_paths
@click.argument("tags")
@click.argument("factor")
@_regex
@_edit_options("Repeat the last edit. ")
def rescale(paths: tuple[str, ...], tags: str, factor: Any, reporter: TerminalReporter, **options: Any) -> None:
    """Multiply scalars in place.

    TAGS is a tag, a glob, or several joined by `;`.

    \b
    Examples:
      tbbridge rescale runs/ 'top1;top5' 1e-2
      tbbridge rescale runs/ reward -1
      tbbridge rescale runs/ 'iteration-time/* per second*' 1000
    """
    _run(commands.rescale, paths, tags, factor, reporter=reporter, **options)


@click.command("drop", cls=_EditCommand)
@_paths
@click.option("--tag", "tags", multiple=True, metavar="T", help="Values of these tags.")
@click.option("--kind", multiple=True, metavar="K", help="Values of a kind: image, audio, histogram, graph, text...")
@click.option("--steps", metavar="A:B", help="Values at these steps, both ends included.")
@click.option("--keep-last", type=int, metavar="N", help="Thin media: keep the last N values of each tag.")
@_regex
@_edit_options()
def drop(paths: tuple[str, ...], reporter: TerminalReporter, **options: Any) -> None:
    """Remove tags, kinds of value or steps in place.

    A value is dropped if it meets all the conditions given. `tbbridge ls` shows the kinds, and their bytes.

    \b
    Examples:
      tbbridge drop runs/ --kind image --kind histogram
      tbbridge drop runs/ --tag 'samples/*' --keep-last 5
      tbbridge drop runs/ --steps 12000:
    """
    _run(commands.drop, paths, reporter=reporter, **options)


@click.command("repair", cls=_EditCommand)
@_paths
@click.option(
    "--restarts",
    type=click.Choice(["keep", "stitch"]),
    default="keep",
    help="stitch: remove the overlap of a resumed run, and join a VisualDL run's files.",
)
@_edit_options()
def repair(paths: tuple[str, ...], reporter: TerminalReporter, **options: Any) -> None:
    """Rewrite damaged logs from their intact records.

    \b
    Examples:
      tbbridge repair runs/
      tbbridge repair runs/resumed --restarts stitch
    """
    _run(commands.repair, paths, reporter=reporter, **options)


@click.command("undo", cls=_EditCommand)
@_paths
@click.option("--list", is_flag=True, help="Show what can be undone, and what its backups hold; -v adds the files.")
@click.option("--forget", is_flag=True, help="Delete the backups instead, and keep the files as they are.")
@click.option("--force", is_flag=True, help="With --forget: even backups that hold what the files do not.")
@_dry_run
@with_reporter
def undo(paths: tuple[str, ...], reporter: TerminalReporter, **options: Any) -> None:
    """Take back the last edit, or one that was interrupted.

    That includes a `convert --force` that replaced a trainer's log.

    \b
    Examples:
      tbbridge undo runs/
      tbbridge undo runs/ --list
      tbbridge undo runs/ --forget
    """
    report = commands.undo(paths, reporter=reporter, **options)
    reporter.finish()
    if options["list"]:
        _print_history(report, verbose=reporter.verbose)
        reporter.summarise(_history_summary(report, paths))
        return
    if report.dry_run:
        print_lines(_file_lines(report))
    reporter.summarise(_undo_summary(report, paths, forget=options["forget"]))


def _print_history(report: EditReport, *, verbose: bool) -> None:
    rows = [("when", "files", "backups", "edit")]
    for past in report.history:
        command = past.command or "(unknown)"
        command = (command if verbose else clipped(command, _LONGEST_COMMAND)) + " (interrupted)" * past.is_interrupted
        rows.append((_local_time(past.time), f"{len(past.files):,}", byte_size(past.held_bytes), command))
        rows += [("", "", "", f"  {path}") for path in past.files if verbose]
    if report.history:
        click.echo(table(rows, right=("files", "backups")))


def _local_time(seconds: float) -> str:
    try:
        return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))
    except (OverflowError, OSError, ValueError):
        return "?"


def _history_summary(report: EditReport, paths: Sequence[str]) -> Iterator[str]:
    if not report.history:
        yield "Nothing to undo; no backup of an edit is kept there."
        return
    command = _undo_command(paths)
    yield f"To take back the top one: {command}. To free {byte_size(report.held_bytes)} of backups: {command} --forget"


def _undo_summary(report: EditReport, paths: Sequence[str], *, forget: bool) -> Iterator[str]:
    if forget:
        yield f"{'Would free' if report.dry_run else 'Freed'} {byte_size(report.freed_bytes)} of backups."
        return
    added = sum(file.bytes_after is None for file in report.files)
    counts = ((len(report.files) - added, "file", "restored"), (added, "new file", "removed"))
    outcome = ", ".join(f"{counted(count, noun)} {verb}" for count, noun, verb in counts if count)
    command = clipped(report.command, _LONGEST_COMMAND)
    yield f"{'Would undo' if report.dry_run else 'Undid'} {command}{outcome and f': {outcome}'}."
    if report.held_bytes and not report.dry_run:
        yield f"Backups still hold {byte_size(report.held_bytes)}; to free that: {_undo_command(paths)} --forget"
    if report.files and not report.dry_run:
        yield _RESTART


def _run(
    command: Callable[..., EditReport],
    paths: Sequence[str],
    *arguments: Any,
    reporter: TerminalReporter,
    **options: Any,
) -> None:
    """Make an edit, and print what it did or would do."""
    # The command owns its process, so it may fork; a library call must not.
    report = command(paths, *arguments, reporter=reporter, executor="processes", **options)
    reporter.finish()
    if report.dry_run:
        print_lines(f"{verb} {line}" for (verb, _), lines in _changes(report).items() for line in lines)
        print_lines(_file_lines(report))
    reporter.summarise(_edit_summary(report, paths, verbose=reporter.verbose))


def _edit_summary(report: EditReport, paths: Sequence[str], *, verbose: bool) -> Iterator[str]:
    if not report.files:
        yield "Nothing to change; no file was touched."
        return
    sizes = f"{byte_size(report.bytes_before)} before, {byte_size(report.bytes_after)} after"
    created = sum(file.bytes_before is None for file in report.files)
    removed = sum(file.bytes_after is None for file in report.files)
    kinds = ", ".join(f"{count:,} {kind}" for count, kind in ((created, "new"), (removed, "removed")) if count)
    files = f"{counted(len(report.files), 'file')}{kinds and f' ({kinds})'}: {sizes}"
    if report.dry_run:
        yield f"Would change {files}. This was a dry run; nothing was changed."
        return
    for (_, done), lines in _changes(report).items():
        shown = lines if verbose else lines[:_MOST_LINES]
        yield from (f"{done} {line}." for line in shown)
        if len(shown) < len(lines):
            yield f"{done} {counted(len(lines) - len(shown), 'more tag')}; --verbose lists all."
    yield f"Changed {files}."
    if report.held_bytes:
        command = _undo_command(paths)
        undoing = f" To go back: {command}." if report.has_backup else ""
        yield f"Backups hold {byte_size(report.held_bytes)}.{undoing} To free the space: {command} --forget"
    yield _RESTART


def _changes(report: EditReport) -> dict[tuple[str, str], list[str]]:
    """A line for each change, under the verbs that open it in a dry run and afterwards."""
    renamed = [each for each in report.tags if each.new_tag is not None and each.changed]
    rescaled = [each for each in report.tags if each.tag in report.factors and each.kind == SCALAR and each.changed]
    return {
        ("move", "Moved"): [f"{counted(report.moved, 'value')} to other steps"] if report.moved else [],
        ("rename", "Renamed"): [
            f"{each.tag!r} to {each.new_tag!r} ({counted_values(each.changed, each.kind)})" for each in renamed
        ],
        ("rescale", "Rescaled"): [_values_of(each, each.changed) for each in rescaled],
        ("drop", "Dropped"): [_values_of(each, each.dropped) for each in report.tags if each.dropped],
        ("set", "Set"): [f"the hparam {name!r} to {value!r}" for name, value in report.hparams.items()],
    }


def _values_of(change: TagChange, count: int) -> str:
    tag, values = change.new_tag or change.tag, counted_values(count, change.kind)
    return f"{values} of {tag!r}" if tag else values


def _file_lines(report: EditReport) -> Iterator[str]:
    for path, before, after in report.files:
        if before is None or after is None:
            yield f"{'create' if before is None else 'remove'} {path} ({byte_size(before or after or 0)})"
        else:
            yield f"change {path} ({byte_size(before)} to {byte_size(after)})"


def _undo_command(paths: Sequence[str]) -> str:
    words = [f"./{path}" if path.startswith("-") else path for path in paths]
    return f"tbbridge undo {command_line(*words) if len(words) <= 3 else 'PATH...'}"
