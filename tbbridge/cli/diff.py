"""`tbbridge diff`."""

from __future__ import annotations

import contextlib
from typing import Any

import click

from tbbridge.bridges.diff import Comparison, diff
from tbbridge.cli.options import ReadingCommand, with_reporter
from tbbridge.cli.reporting import TerminalReporter
from tbbridge.cli.terminal import print_lines, show_failure
from tbbridge.wording import counted

_MOST_SHOWN = 20
_DIFFERENT, _TROUBLE = 1, 2


@click.command(
    "diff",
    cls=ReadingCommand,
    left_out=("named",),
    short="ignore_times runs tags exclude steps rename rename_run from_format verbose options",
)
@click.argument("a", type=click.Path(allow_dash=True))
@click.argument("b", type=click.Path(allow_dash=True))
@click.option("--ignore-times", is_flag=True, help="Compare steps and values only.")
@with_reporter
def command(a: str, b: str, reporter: TerminalReporter, **options: Any) -> int:
    """Say whether two sources hold the same curves and media.

    They may be in any two formats, and are compared to the precision that both can store.
    What was not compared, such as graphs and files that are no logs, is listed.
    The exit status is 0 if they are the same, 1 if they differ, and 2 on trouble.

    \b
    Examples:
      tbbridge diff runs/ runs.parquet
      tbbridge diff before.log after.log --tag loss --ignore-times
    """
    reporter.expect_omissions()
    try:
        result = diff(a, b, reporter=reporter, **options)
        with contextlib.suppress(BrokenPipeError):
            _show(result, reporter)
    except Exception as error:
        # The usual status of a failure is 1, which here means that the sources differ.
        reporter.finish()
        show_failure(error)
        return _TROUBLE
    return 0 if result.same else _DIFFERENT


def _show(result: Comparison, reporter: TerminalReporter) -> None:
    reporter.show_omissions("not compared", result.not_compared)
    shown = result.differences if reporter.verbose else result.differences[:_MOST_SHOWN]
    print_lines(map(str, shown))
    compared = f"{counted(result.runs, 'run')}, {counted(result.curves, 'curve')}, {counted(result.points, 'point')}"
    compared += f", {counted(result.media, 'media record')}" if result.media else ""
    if result.same:
        extent = " in what was compared" if result.not_compared else ""
        summary = f"The same{extent}{', to float32 precision' if result.at_float32 else ''}: {compared}."
    else:
        more = f" (the first {len(shown)} are shown; --verbose shows all)" if shown != result.differences else ""
        summary = f"{counted(len(result.differences), 'difference')}{more}. Compared {compared}."
    reporter.summarise([summary])
