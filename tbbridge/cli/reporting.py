"""Notices, progress and summaries on standard error."""

from __future__ import annotations

import collections
import sys
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

from tbbridge.cli.terminal import say
from tbbridge.errors import RunsFailedError
from tbbridge.notices import LOSSES, Notice, NoticeKind, Reporter
from tbbridge.wording import MOST_LISTED, counted

if TYPE_CHECKING:
    from rich.progress import Progress

R = TypeVar("R")

_MOST_WARNINGS, _MOST_NOTES = 20, 5  # of one kind, without --verbose
_SECONDS_BEFORE_BAR = 0.4
_SECONDS_PER_FRAME = 0.1


class TerminalReporter(Reporter):
    """Shows notices as they come, and a progress bar during long work."""

    def __init__(self, *, verbose: bool = False, quiet: bool = False) -> None:
        super().__init__()
        self.quiet = quiet
        self.verbose = verbose
        self._shown = collections.Counter[NoticeKind]()
        self._held_back = collections.Counter[str]()
        self._awaiting_list: list[Notice] | None = None
        self._bar: Progress | None = None
        self._activity = ""
        self._total = self._done = 0
        self._next_frame = float("inf")

    def finish(self) -> None:
        """Clear the progress bar, and say how many notices were held back."""
        self.end()
        never_listed, self._awaiting_list = self._awaiting_list, None
        for notice in never_listed or ():
            self.show(notice)
        if self._held_back:
            more = " and ".join(counted(count, f"more {label}") for label, count in self._held_back.items())
            say(f"{more} like those; --verbose shows all", "note", "cyan")
            self._held_back.clear()

    def expect_omissions(self) -> None:
        """Keep back the notes that `show_omissions` will repeat. If the command fails first, `finish` shows them."""
        self._awaiting_list = []

    def show_omissions(self, label: str, entries: Iterable[Notice]) -> None:
        """Finish, and show what a command did not carry or compare, under --quiet too."""
        self._awaiting_list = None
        self.finish()
        met = collections.Counter[NoticeKind]()
        for entry in entries:
            met[entry.kind] += 1
            if self.verbose or met[entry.kind] <= _MOST_WARNINGS:
                say(self._text(entry), label, "yellow")
        if not self.verbose and (more := sum(max(0, count - _MOST_WARNINGS) for count in met.values())):
            say(f"{more:,} more like those; --verbose shows all", label, "yellow")

    def _text(self, notice: Notice) -> str:
        shows_names = self.verbose and len(notice.names) > MOST_LISTED
        return "\n".join([str(notice), *(notice.names if shows_names else ())])

    def summarise(self, lines: Iterable[str]) -> None:
        """Finish, and show the closing lines of a command unless --quiet was given."""
        self.finish()
        if not self.quiet:
            for line in lines:
                say(line)

    def run_and_summarise(self, work: Callable[[], R], summary: Callable[[R], Iterable[str]]) -> None:
        """Show the summary of the report that `work` returns, or of the part that it did if some runs failed."""
        try:
            report = work()
        except RunsFailedError as error:
            if error.report:
                self.summarise(summary(error.report))
            raise
        self.summarise(summary(report))

    def show(self, notice: Notice) -> None:
        if self.quiet and not notice.is_warning:
            return
        if self._awaiting_list is not None and notice.kind in LOSSES and not notice.is_warning:
            self._awaiting_list.append(notice)
            return
        label, colour = ("warning", "yellow") if notice.is_warning else ("note", "cyan")
        most = _MOST_WARNINGS if notice.is_warning else _MOST_NOTES
        if notice.kind is NoticeKind.FAILED:
            label, colour = "error", "red"
        elif not self.verbose and self._shown[notice.kind] >= most:
            self._held_back[label] += 1
            return
        self._shown[notice.kind] += 1
        self.hide_bar()
        say(self._text(notice), label, colour)

    def begin(self, activity: str, total_bytes: int) -> None:
        self.end()
        self._activity, self._total, self._done = activity, total_bytes, 0
        if sys.stderr.isatty() and not self.quiet:
            self._next_frame = time.monotonic() + _SECONDS_BEFORE_BAR

    def advance(self, size: int) -> None:
        self._done += size
        if time.monotonic() < self._next_frame:
            return
        self._next_frame = time.monotonic() + _SECONDS_PER_FRAME
        bar = self._bar = self._bar or self._new_bar()
        bar.update(bar.task_ids[0], completed=min(self._done, self._total or self._done), refresh=True)

    def end(self) -> None:
        self._next_frame = float("inf")
        self.hide_bar()

    def hide_bar(self) -> None:
        """Make room for a line. The next frame brings the bar back."""
        if self._bar:
            self._bar.stop()
            self._bar = None

    def _new_bar(self) -> Progress:
        # rich takes longer to import than a small run takes to read, so only long work loads it.
        from rich import progress
        from rich.console import Console

        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.DownloadColumn(),
            progress.TransferSpeedColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            auto_refresh=False,  # no thread, since workers are forked
            redirect_stdout=False,
            redirect_stderr=False,
        )
        bar.add_task(self._activity, total=self._total or None, completed=self._done)
        bar.start()
        return bar
