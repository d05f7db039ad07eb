"""Telling the user what was wrong with a file of records."""

from __future__ import annotations

from tbbridge.formats.records.framing import Gap
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import counted

_RANGES_SHOWN = 3


class DamageReport:
    """Gathers the bad places of one file, in file order, into one notice."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._first_ranges: list[tuple[int, int]] = []
        self._places = self._size = 0
        self._last_end = -1
        self.cut_tail: tuple[int, int] | None = None

    def add_gap(self, gap: Gap) -> None:
        if gap.is_cut_tail:
            self.cut_tail = gap.span
        else:
            self.add(*gap.span)

    def add(self, start: int, end: int) -> None:
        if start < self._last_end:
            return
        if start != self._last_end:
            self._places += 1
        if self._places <= _RANGES_SHOWN:
            joined_start = self._first_ranges.pop()[0] if start == self._last_end else start
            self._first_ranges.append((joined_start, end))
        self._size += end - start
        self._last_end = end

    def send(self, reporter: Reporter) -> None:
        if self._places:
            ranges = ", ".join(f"{start}-{end}" for start, end in self._first_ranges)
            if self._places > _RANGES_SHOWN:
                ranges += f" and {counted(self._places - _RANGES_SHOWN, 'more place')}"
            message = f"damaged at bytes {ranges}; skipped {counted(self._size, 'byte')} and read every intact record"
            reporter.notify(NoticeKind.DAMAGED, message, path=self._path, span=self._first_ranges[0])
        if self.cut_tail:
            start, end = self.cut_tail
            message = f"the last record is cut short (bytes {start}-{end}), as when a job is running or was killed"
            reporter.notify(NoticeKind.CUT_TAIL, message, path=self._path, span=self.cut_tail)
