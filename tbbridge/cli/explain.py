"""`tbbridge explain`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

import click

from tbbridge.bridges.explain import explain, explaining_format
from tbbridge.cli.help import TwoHelpsCommand
from tbbridge.cli.options import click_option, with_reporter
from tbbridge.cli.reporting import TerminalReporter
from tbbridge.cli.terminal import styled
from tbbridge.errors import NoCurvesError
from tbbridge.formats.abilities import Explanation, KindOfLine
from tbbridge.limits import NO_LIMITS
from tbbridge.notices import Reporter
from tbbridge.wording import clipped, command_line, counted, padded, printable

_MOST_READ, _MOST_UNREAD, _MOST_SETTINGS, _LONGEST, _WIDEST_CELL = 30, 10, 12, 200, 40


@click.command(
    "explain",
    cls=TwoHelpsCommand,
    short="shows_all save dialect step pattern ignore",
    params=[click_option(option) for option in (*explaining_format(Reporter()).read_options, NO_LIMITS)],
)
@click.argument("file", type=click.Path(allow_dash=True))
@click.option("--all", "shows_all", is_flag=True, help="List every kind of line and every setting, in full.")
@click.option(
    "--save",
    type=click.Path(readable=False),
    metavar="FILE",
    help="Write the reading as a file to correct and pass to --dialect.",
)
@click.option("--force", is_flag=True, help="Replace that file if it exists.")
@with_reporter
def command(file: str, shows_all: bool, reporter: TerminalReporter, **options: Any) -> None:
    """Show how each kind of line in a text log or a notebook is read.

    The options that correct the reading are the same here as for convert, ls, diff and plot.

    \b
    Examples:
      tbbridge explain train.log
      tbbridge explain train.ipynb
      tbbridge explain train.log --save mine.toml
      tbbridge explain train.log --step samples --ignore '^warmup'
      tbbridge explain train.log --pattern 'it (?P<step>\\d+) J=(?P<cost>\\S+)'
    """
    found = explain(file, reporter=reporter, **options)
    reporter.finish()
    click.echo("\n\n".join("\n".join(_describe(part, shows_all)) for part in found.parts or [found]))
    if saved := options["save"]:
        click.echo(f"\nSaved the reading. Correct it, then pass: --dialect {printable(command_line(saved))}")
    elif not found.run.series:
        raise NoCurvesError(f"{found.label}: found no curves")


def _describe(found: Explanation, shows_all: bool) -> Iterator[str]:
    def most(limit: int) -> int:
        return sys.maxsize if shows_all else limit

    def shown(text: str) -> str:
        return clipped(printable(text.expandtabs(4)), most(_LONGEST))

    def rest(count: int, limit: int) -> Iterator[str]:
        if count > most(limit):
            yield f"  and {count - limit:,} more; --all lists them"

    run = found.run
    amounts = (counted(len(run.series), "curve"), counted(run.points, "point"), counted(len(run.hparams), "setting"))
    yield f"{printable(found.label)}: {counted(found.lines, 'line')}; {', '.join(amounts)}"
    for kind in found.read[: most(_MOST_READ)]:
        yield f"\n{_heading(counted(kind.lines, 'line') + ' like')} {shown(kind.example)}"
        yield from _numbers(kind)
    yield from rest(len(found.read), _MOST_READ)
    if run.hparams:
        yield "\n" + _heading("Settings, kept as hparams")
        for name, value in list(run.hparams.items())[: most(_MOST_SETTINGS)]:
            yield "  " + shown(f"{name} = {value}")
        yield from rest(len(run.hparams), _MOST_SETTINGS)
    if found.unread:
        yield "\n" + _heading("Lines with numbers that were not read")
        for kind in found.unread[: most(_MOST_UNREAD)]:
            reasons = ", ".join(map(printable, dict.fromkeys(kind.reasons)))
            yield f"  {kind.lines:>7,} x  {shown(kind.example)}" + (f"   [{reasons}]" if reasons else "")
        yield from rest(len(found.unread), _MOST_UNREAD)
    if found.suggestion:
        yield f"\nTo read other lines, start from: {printable(found.suggestion)}"


def _heading(text: str) -> str:
    return styled(text + ":", sys.stdout, bold=True)


def _numbers(kind: KindOfLine) -> Iterator[str]:
    names, uses = (padded([printable(each[column]) for each in kind.numbers], most=_WIDEST_CELL) for column in (0, 1))
    for name, use, reason in zip(names, uses, kind.reasons, strict=True):
        yield f"  {name}  {use}  [{printable(reason)}]" if reason else f"  {name}  {use}".rstrip()
    if kind.steps:
        yield f"  Steps: {printable(kind.steps)}."
