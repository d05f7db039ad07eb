"""`tbbridge plot`."""

from __future__ import annotations

import sys
from typing import Any

import click

from tbbridge.bridges.plot import PlotReport, plot
from tbbridge.bridges.plot.options import FORMATS
from tbbridge.cli.options import ReadingCommand, sources_argument, with_reporter
from tbbridge.cli.reporting import TerminalReporter
from tbbridge.cli.terminal import output_name
from tbbridge.errors import UsageError
from tbbridge.storage import STANDARD_STREAM
from tbbridge.wording import counted


@click.command(
    "plot",
    cls=ReadingCommand,
    left_out=("keep_hparams",),
    short="output force runs tags x step_from log_y y_range smooth aggregate group_by options",
)
@sources_argument
@click.option(
    "-o",
    "--output",
    type=click.Path(allow_dash=True, readable=False),
    metavar="FILE",
    help="The picture to write: .png, .svg or .pdf. - is standard output.",
)
@click.option("--to", "to_format", type=click.Choice(FORMATS), help="The picture's format, if FILE does not tell.")
@click.option("--force", is_flag=True, help="Replace FILE.")
@click.option("--x", type=click.Choice(["step", "time"]), default="step", help="Steps (default) or elapsed time.")
@click.option("--log-x", is_flag=True, help="A logarithmic x axis.")
@click.option("--log-y", is_flag=True, help="A logarithmic y axis.")
@click.option("--y-range", metavar="LOW:HIGH", help="Limit the y axes; either end may be left out.")
@click.option("--x-label", metavar="TEXT", help="What to call the x axis.")
@click.option("--title", metavar="TEXT", help="A heading above the panels.")
@click.option("--panel-size", metavar="WxH", help="The size of each panel in inches, such as 3.3x2.4.")
@with_reporter
def command(sources: tuple[str, ...], output: str | None, reporter: TerminalReporter, **options: Any) -> None:
    """Draw curves as PNG, SVG or PDF: a panel for each tag, a line for each run.

    Needs matplotlib: pip install 'tbbridge[plot]'.

    \b
    Examples:
      tbbridge plot train.log -o curves.png
      tbbridge plot runs/ --tag '*loss*' --smooth 0.9 --log-y -o loss.pdf
      tbbridge plot runs/ --aggregate mean,std -o seeds.svg
    """
    if output is None:
        raise UsageError("say where the picture goes with -o FILE: .png, .svg or .pdf")
    if output == STANDARD_STREAM and sys.stdout.isatty():
        raise UsageError("a picture is not for the terminal; give -o a file, or pipe the output")
    reporter.run_and_summarise(lambda: plot(sources, output, reporter=reporter, **options), _summary)


def _summary(report: PlotReport) -> list[str]:
    amounts = f"{counted(len(report.runs), 'run')}, {counted(len(report.panels), 'panel')}"
    return [f"Drew {amounts}, {counted(report.points, 'point')} to {output_name(report.output)}."]
