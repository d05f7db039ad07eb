"""Printing. Everything that comes from a log or a file name passes through `printable`."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Iterable, Sequence
from typing import TextIO

import click

from tbbridge.errors import OutOfMemoryError, RunsFailedError, TbbridgeError, is_out_of_memory, out_of_memory, reason
from tbbridge.storage.locations import STANDARD_STREAM, redact
from tbbridge.storage.staging import writing
from tbbridge.wording import padded, printable

GAP = 2
_WIDEST_COLUMN = 60


def output_name(location: str) -> str:
    return "standard output" if location == STANDARD_STREAM else location


def styled(text: str, stream: TextIO, colour: str | None = None, *, bold: bool = False) -> str:
    if not stream.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return text
    return click.style(text, fg=colour, bold=bold)


def print_lines(lines: Iterable[str]) -> None:
    """Results, on standard output."""
    for line in lines:
        with writing(STANDARD_STREAM):
            click.echo(printable(line))


def say(message: str, label: str = "", colour: str | None = None) -> None:
    """A message on standard error. Line breaks in it are kept and indented, so none passes for a new message."""
    text = printable(redact(message), keep="\n").replace("\n", "\n  ")
    click.echo(f"{styled(label + ':', sys.stderr, colour, bold=True)} {text}" if label else text, err=True)


def show_error(message: str) -> None:
    say(message, "error", "red")


def show_failure(error: Exception) -> None:
    """Show an exception as one message. With TBBRIDGE_DEBUG set, an unexpected one is raised again instead."""
    if os.environ.get("TBBRIDGE_DEBUG") and not isinstance(error, TbbridgeError):
        raise error
    show_error(_describe(error))


def _describe(error: Exception) -> str:
    if is_out_of_memory(error) and not isinstance(error, OutOfMemoryError | RunsFailedError):
        return str(out_of_memory())
    if isinstance(error, TbbridgeError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {reason(error)}" if error.filename else reason(error)
    return f"unexpected {type(error).__name__}: {error}; set TBBRIDGE_DEBUG=1 for the details, and please report it"


def table(rows: Sequence[Sequence[str]], *, right: Collection[str] = (), indent: str = "") -> str:
    """Aligned columns under a header row. Those that `right` names are right-aligned; empty ones are left out."""
    columns = [
        padded(list(map(printable, cells)), right=cells[0] in right, most=_WIDEST_COLUMN)
        for cells in zip(*rows, strict=True)
        if any(cells[1:])
    ]
    return with_header(zip(*columns, strict=True), indent)


def with_header(rows: Iterable[Sequence[str]], indent: str = "") -> str:
    """Rows of aligned cells as lines, the first of them bold."""
    lines = [(indent + (" " * GAP).join(row)).rstrip() for row in rows]
    lines[0] = styled(lines[0], sys.stdout, bold=True)
    return "\n".join(lines)
