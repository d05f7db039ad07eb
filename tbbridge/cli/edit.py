"""`tbbridge rename`, `rescale`, `drop`, `repair` and `undo`."""

from __future__ import annotations

import itertools
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import click

from tbbridge.bridges import edit
from tbbridge.bridges.edit.report import EditReport, TagChange
from tbbridge.cli.options import with_reporter
from tbbridge.cli.reporting import TerminalReporter
from tbbridge.cli.terminal import print_lines
from tbbridge.wording import byte_size, counted

_NEGATIVE_NUMBER = re.compile(r"-(\.?\d|inf|nan)", re.IGNORECASE)
_MOST_LINES = 10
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
_no_backup = click.option("--no-backup", is_flag=True, help="Keep no backup, so that there is no undo.")


def _edit_options(force_help: str = "") -> Callable[[Callable[..., None]], Callable[..., None]]:
    force_help += (
        "Go on past unreadable folders, owners that cannot be kept, and a running job that has closed its log."
    )
    force = click.option("--force", is_flag=True, help=force_help)
    return lambda function: _dry_run(_no_backup(force(with_reporter(function))))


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
    _show(edit.rename(paths, old, new, reporter=reporter, **options), "rename", "Renamed", paths, reporter)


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
    _show(edit.rescale(paths, tags, factor, reporter=reporter, **options), "rescale", "Rescaled", paths, reporter)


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
    _show(edit.drop(paths, reporter=reporter, **options), "drop", "Dropped", paths, reporter)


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
    _show(edit.repair(paths, reporter=reporter, **options), "drop", "Dropped", paths, reporter)


@click.command("undo", cls=_EditCommand)
@_paths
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
      tbbridge undo runs/ --forget
    """
    report = edit.undo(paths, reporter=reporter, **options)
    reporter.finish()
    if report.dry_run:
        print_lines(_file_lines(report))
    reporter.summarise(_undo_summary(report, paths, forget=options["forget"]))


def _undo_summary(report: EditReport, paths: Sequence[str], *, forget: bool) -> Iterator[str]:
    if forget:
        yield f"{'Would free' if report.dry_run else 'Freed'} {byte_size(report.freed_bytes)} of backups."
        return
    added = sum(file.bytes_after is None for file in report.files)
    counts = ((len(report.files) - added, "file", "restored"), (added, "new file", "removed"))
    outcome = ", ".join(f"{counted(count, noun)} {verb}" for count, noun, verb in counts if count)
    yield f"{'Would undo' if report.dry_run else 'Undid'} {report.command}{outcome and f': {outcome}'}."
    if report.held_bytes and not report.dry_run:
        yield f"Backups still hold {byte_size(report.held_bytes)}; to free that: {_undo_command(paths)} --forget"
    if report.files and not report.dry_run:
        yield _RESTART


def _show(report: EditReport, verb: str, done: str, paths: Sequence[str], reporter: TerminalReporter) -> None:
    """Print what an edit did, or would do. `verb` and `done` open the line of each tag: `rename` and `Renamed`."""
    reporter.finish()
    if report.dry_run:
        print_lines(f"{verb} {_tag_line(change)}" for change in report.tags)
        print_lines(_file_lines(report))
    reporter.summarise(_edit_summary(report, done, paths, verbose=reporter.verbose))


def _edit_summary(report: EditReport, done: str, paths: Sequence[str], *, verbose: bool) -> Iterator[str]:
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
    shown = report.tags if verbose else report.tags[:_MOST_LINES]
    for change in shown:
        yield f"{done} {_tag_line(change)}."
    if len(shown) < len(report.tags):
        yield f"{done} {counted(len(report.tags) - len(shown), 'more tag')}; --verbose lists all."
    yield f"Changed {files}."
    if report.held_bytes:
        command = _undo_command(paths)
        undoing = "" if click.get_current_context().params["no_backup"] else f" To go back: {command}."
        yield f"Backups hold {byte_size(report.held_bytes)}.{undoing} To free the space: {command} --forget"
    yield _RESTART


def _tag_line(change: TagChange) -> str:
    values = counted(change.changed or change.dropped, "point" if change.kind == "scalar" else f"{change.kind} record")
    if change.new_tag is not None:
        return f"{change.tag!r} to {change.new_tag!r} ({values})"
    return f"{values} of {change.tag!r}" if change.tag else values


def _file_lines(report: EditReport) -> Iterator[str]:
    for path, before, after in report.files:
        if before is None or after is None:
            yield f"{'create' if before is None else 'remove'} {path} ({byte_size(before or after or 0)})"
        else:
            yield f"change {path} ({byte_size(before)} to {byte_size(after)})"


def _undo_command(paths: Sequence[str]) -> str:
    words = [f"./{path}" if path.startswith("-") else path for path in paths]
    return f"tbbridge undo {shlex.join(words) if len(words) <= 3 else 'PATH...'}"
