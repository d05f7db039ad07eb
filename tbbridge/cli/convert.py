"""`tbbridge convert`."""

from __future__ import annotations

import codecs
import contextlib
import io
import sys
from collections.abc import Iterator
from typing import Any

import click

from tbbridge import formats
from tbbridge.bridges.convert.commands import convert
from tbbridge.bridges.output.report import Report
from tbbridge.cli.options import ReadingCommand, complete_format, sources_argument, with_reporter
from tbbridge.cli.reporting import TerminalReporter
from tbbridge.cli.terminal import output_name
from tbbridge.errors import UsageError
from tbbridge.storage import STANDARD_STREAM, is_url
from tbbridge.wording import byte_size, command_line, counted, counted_kinds, counted_names, listed, printable

_COMMON = "to_format output force verify update follow runs tags rename join restarts options"


@click.command("convert", cls=ReadingCommand, writes=True, short=_COMMON)
@sources_argument
@click.option("--to", "to_format", metavar="FORMAT", shell_complete=complete_format, help="The format to write.")
@click.option(
    "-o",
    "--output",
    type=click.Path(allow_dash=True, readable=False),
    metavar="OUT",
    help="Where to write; - is standard output. Default: ./SOURCE-FORMAT/ or ./SOURCE.SUFFIX.",
)
@click.option(
    "--force", is_flag=True, help="Replace earlier output. Only this format's files of the runs being written go."
)
@click.option("--verify", is_flag=True, help="Read the output back to check it. Also name all that was not carried.")
@click.option("--follow", is_flag=True, help="Keep converting as a log grows. Ctrl-C or the pipe's end stops it.")
@click.option("--update", is_flag=True, help="Convert only runs that are new or have changed.")
@click.option(
    "--report", type=click.Path(), metavar="FILE", help="Write what each run gave, lost or failed on, as JSON."
)
@with_reporter
def command(sources: tuple[str, ...], output: str | None, reporter: TerminalReporter, **options: Any) -> None:
    """Convert logs from any format to any other.

    A SOURCE is a file, a folder, a URL, or - for standard input. `tbbridge formats` lists the formats.

    \b
    Examples:
      tbbridge convert train.log --to tfevents
      tbbridge convert runs/ --to columns
      tbbridge convert runs/ -o runs.parquet --verify
      tbbridge convert runs/ --tag 'val/*' --to csv -o -
      python train.py | tbbridge convert - --to tfevents --follow
    """

    def work() -> Report:
        with _guarded_terminal(output, options["to_format"], reporter):
            return convert(sources, output, reporter=reporter, **options)

    def conclude(report: Report) -> Iterator[str]:
        if report.not_carried:
            reporter.show_omissions("not carried", report.not_carried)
        return _summary(report)

    if options["verify"]:
        reporter.expect_omissions()
    reporter.run_and_summarise(work, conclude)


def _summary(report: Report) -> Iterator[str]:
    written, unchanged, empty = map(report.with_status, ("written", "unchanged", "empty"))
    place = output_name(report.output)
    if report.files_read:
        facts = ", ".join([*report.from_formats, byte_size(report.bytes_read)])
        yield f"Read {counted(report.files_read, 'file')} ({facts})."
    if written:
        amounts = (
            f"{counted(len(written), 'run')}, {counted(report.curves, 'curve')}, {counted(report.points, 'point')}"
        )
        yield f"Wrote {amounts} to {place} ({report.to_format})."
    if doubted := [tag for run in written for tag in run.doubts]:
        yield (
            f"Read with a guess: {counted(len(doubted), 'curve')} ({listed(dict.fromkeys(doubted))}); "
            "`tbbridge explain LOG` says what was guessed."
        )
    if replaced := sum(run.replaced for run in written):
        yield f"Of those, {replaced:,} replaced an earlier version."
    if report.copied:
        yield f"Copied with them: {counted_kinds(report.copied)}."
    if unchanged:
        yield f"Already up to date in {place}: {counted(len(unchanged), 'run')}."
    if kept := report.with_status("kept"):
        yield f"Not updated, to lose nothing: {counted_names((run.name for run in kept), 'run')}."
    if report.left_behind and not report.verified:
        yield f"Left behind: {counted_kinds(report.left_behind)}."
    if empty:
        runs = counted_names((run.name for run in empty), "run")
        yield f"Not written, having nothing that {report.to_format} holds: {runs}."
    if report.verified:
        yield _verdict(report)
    if (written or unchanged) and report.output != STANDARD_STREAM:
        location = f"./{report.output}" if report.output.startswith("-") else report.output
        target = formats.get(report.to_format)
        # Viewers open few kinds of URL, so for one of those suggest `tbbridge ls`.
        is_remote_file = is_url(location) and not target.accepts(location)
        words = ("tbbridge", "ls", location) if is_remote_file else target.view_command(location)
        yield f"View with: {command_line(*words)}"


def _verdict(report: Report) -> str:
    """What "Verified" does and does not mean for this conversion."""
    start = "Verified only what was written" if report.not_carried else "Verified"
    checked = "curves, hparams and media" if any(run.copied for run in report.runs) else "curves and hparams"
    sentences = [f"{start}: the {checked} read back the same, to the precision of {report.to_format}."]
    if report.with_status("unchanged"):
        sentences.append("Runs that --update skipped were verified earlier.")
    if "log" in report.from_formats:
        sentences.append("The rest of a log's text is never carried.")
    if report.not_carried:
        sentences.append("Keep the originals for what was not carried.")
    return " ".join(sentences)


class _EscapingStream(io.RawIOBase):
    """Writes to a terminal with control characters spelled out, so that a tag's name cannot drive the terminal."""

    def __init__(self, terminal: Any, reporter: TerminalReporter) -> None:
        self._terminal = terminal
        self._reporter = reporter
        self._decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._reporter.end()
        self._terminal.write(printable(self._decoder.decode(bytes(data)), keep="\n\t"))
        self._terminal.flush()
        return len(data)


@contextlib.contextmanager
def _guarded_terminal(output: str | None, to_format: str | None, reporter: TerminalReporter) -> Iterator[None]:
    """If the output goes to a terminal, refuse a binary format and escape control characters in a text one."""
    if output != STANDARD_STREAM or not sys.stdout.isatty():
        yield
        return
    if to_format and formats.get(to_format).is_binary:
        raise UsageError(f"{to_format} is not text; give -o a file, or pipe the output")
    escaped = io.TextIOWrapper(io.BufferedWriter(_EscapingStream(sys.stdout, reporter)), encoding="utf-8")
    with escaped, contextlib.redirect_stdout(escaped):
        yield
