"""`tbbridge extract`."""

from __future__ import annotations

from typing import Any

import click

from tbbridge.bridges.extract import KINDS, extract
from tbbridge.cli.options import complete_format, sources_argument, with_reporter
from tbbridge.cli.reporting import TerminalReporter
from tbbridge.limits import NO_LIMITS
from tbbridge.wording import counted, counted_kinds


@click.command("extract")
@sources_argument
@click.option(
    "-o", "--output", required=True, type=click.Path(readable=False), metavar="DIR", help="The folder to write to."
)
@click.option("--kind", "kinds", multiple=True, metavar="KIND", help=f"Only these kinds: {', '.join(KINDS)}.")
@click.option("--run", "runs", multiple=True, metavar="R", help="Only these runs.")
@click.option("--tag", "tags", multiple=True, metavar="T", help="Only these tags.")
@click.option("--exclude", multiple=True, metavar="T", help="Not these tags.")
@click.option("--steps", metavar="A:B", help="Only these steps; either end may be left out.")
@click.option("--regex", is_flag=True, help="Runs and tags are regular expressions rather than globs.")
@click.option("--from", "from_format", metavar="FORMAT", shell_complete=complete_format, help="Read only this format.")
@click.option("--force", is_flag=True, help="Replace files of the same name.")
@click.option("--strict", is_flag=True, help="Fail on damaged input instead of reading what is intact.")
@click.option(NO_LIMITS.spelling, is_flag=True, help=NO_LIMITS.help)
@with_reporter
def command(sources: tuple[str, ...], output: str, reporter: TerminalReporter, **options: Any) -> None:
    """Save images, audio, text and histograms as files.

    Reads TensorBoard and VisualDL 2.x logs, and writes DIR/RUN/TAG/STEP.png, .wav, .txt or .csv.

    \b
    Examples:
      tbbridge extract runs/ -o media/
      tbbridge extract runs/gan --kind image --tag 'samples*' --steps 50000: -o samples/
    """
    report = extract(sources, output, reporter=reporter, **options)
    files = ", ".join(counted(count, f"{kind} file") for kind, count in report.written.items())
    lines = [f"Wrote {files} to {report.output}."]
    if report.left_behind:
        lines.append(f"Left behind: {counted_kinds(report.left_behind)}.")
    reporter.summarise(lines)
