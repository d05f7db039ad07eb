"""A text log, read piece by piece. Converting, following and explaining all go through here."""

from __future__ import annotations

import contextlib
import datetime
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from tbbridge.errors import SourceError
from tbbridge.formats.conventions.endings import cut_note
from tbbridge.formats.inputs import Context
from tbbridge.formats.log.axes.wall_times import Calendar
from tbbridge.formats.log.cleaning.text import LONGEST_LINE, Cleaner
from tbbridge.formats.log.interpret import Interpretation, interpret
from tbbridge.formats.log.notes import notes_on
from tbbridge.formats.log.options import LogOptions
from tbbridge.formats.log.shapes.index import CROWDED, ShapeIndex
from tbbridge.formats.log.shapes.kinds import LineBlock
from tbbridge.formats.log.shapes.spilling import SpillFile
from tbbridge.formats.log.statements.assembly import assemble
from tbbridge.model import Run
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.parallel import map_ahead
from tbbridge.storage import File
from tbbridge.wording import byte_size, counted, listed

if TYPE_CHECKING:
    from tbbridge.formats.abilities import Explanation
    from tbbridge.formats.log.shapes.patterns import PatternIndex

BLOCK_SIZE = 1 << 22
#: Of a log that --pattern reads, so much is also sorted into kinds, to show what the patterns miss.
_SAMPLE_SIZE = 1 << 18


class LogReader:
    def __init__(self, label: str, context: Context) -> None:
        self._label = label
        self._options = options = LogOptions.of(context.options)
        self._cleaner = Cleaner(options.encoding, options.ignore, [d.wrapping for d in options.dialects if d.wrapping])
        self._shapes = ShapeIndex(label, options)
        self._pinned: PatternIndex | None = None
        if options.patterns:
            from tbbridge.formats.log.shapes import patterns

            self._pinned = patterns.PatternIndex(label, options)
        self._index = self._pinned or self._shapes
        self._sample = b""
        self._arrivals: list[tuple[int, float]] = []
        self._lines_before = 0
        self._spill_file = SpillFile()
        self._is_closed = False
        self._final: Interpretation | None = None

    def feed(self, data: bytes, arrival: float | None = None) -> None:
        self._add(self._index.scanned(self._cleaner.feed(data)))
        if data and arrival is not None:
            self._options = self._options._replace(date=self._options.date or datetime.date.fromtimestamp(arrival))
            if not self._arrivals or arrival > self._arrivals[-1][1] + 0.05:
                self._arrivals.append((self._lines_before, arrival))

    def feed_all(self, pieces: Iterator[bytes]) -> None:
        """As `feed` for each piece, but later ones are scanned while the lines of this one are sorted."""
        with contextlib.closing(map_ahead(self._index.scanned, map(self._cleaner.feed, pieces))) as blocks:
            for block in blocks:
                self._add(block)

    def close(self) -> None:
        self._add(self._index.scanned(self._cleaner.feed(b"", is_last=True)))
        self._is_closed = True

    def _add(self, block: LineBlock) -> None:
        self._lines_before = self._index.line_count
        if block.data:
            self._index.add(block)
        if self._pinned and len(self._sample) < _SAMPLE_SIZE:
            self._sample += block.data[:_SAMPLE_SIZE]

    def snapshot(self, reporter: Reporter) -> Run:
        found = self._interpret(reporter)
        if not found.run.series:
            from tbbridge.formats.log.explanation import no_curves

            raise no_curves(self._explain(found), bool(self._pinned))
        return found.run

    def explain(self, reporter: Reporter) -> Explanation:
        from tbbridge.formats.log.dialects.saving import as_dialect

        found = self._interpret(reporter)
        for note in self._shapes.corrector.unmatched():
            reporter.notify(NoticeKind.ADVICE, note, path=self._label)
        return self._explain(found)._replace(dialect=as_dialect(self._shapes, found))

    def explanation(self) -> Explanation:
        """As `explain`, without notices or a dialect."""
        return self._explain(self.interpretation())

    def _interpret(self, reporter: Reporter) -> Interpretation:
        options = self._options
        found = self.interpretation()
        self._cleaner.decoder.report(reporter, self._label, NoticeKind.INFERRED)
        self._report_losses(reporter)
        for guess in (*found.guesses, *self._shapes.corrector.idle()):
            reporter.notify(NoticeKind.INFERRED, guess, path=self._label)
        for kind, note in notes_on(found, every_redraw=options.every_redraw):
            reporter.notify(kind, note, path=self._label)
        if options.step and found.statements and not any(each.counters.is_chosen for each in found.statements):
            columns = [c for each in sorted(found.statements, key=len, reverse=True) for c in each.full_columns()]
            names = dict.fromkeys(c.field.name for c in columns if c.field.name and c.is_whole and c.varies)
            offer = f"those that could be the step are {listed(names, 6)}" if names else "see `tbbridge explain`"
            raise SourceError(f"{self._label}: --step: no whole number is called {options.step!r}; {offer}")
        return found

    @np.errstate(invalid="ignore", over="ignore")
    def interpretation(self) -> Interpretation:
        """Interpret the lines so far. For a finished log this empties the index, so the result is kept."""
        if self._final:
            return self._final
        options, is_live = self._options, not self._is_closed
        for kind in (self._pinned or self._shapes).kinds if is_live else ():
            kind.spill(self._spill_file)
        calendar = Calendar(options.date, options.zone, self._arrivals)
        if self._pinned:
            found = interpret(self._pinned.statements(is_live=is_live), [], calendar)
        else:
            found = interpret(assemble(self._shapes.kinds, options, is_live=is_live), self._shapes.kinds, calendar)
        self._final = None if is_live else found
        return found

    def _explain(self, found: Interpretation) -> Explanation:
        from tbbridge.formats.log.explanation import explain

        if not self._pinned:
            return explain(self._label, self._shapes.line_count, self._shapes.kinds, found, self._options.decimal)
        missed = ShapeIndex(self._label, self._options)
        lines = self._sample.splitlines(keepends=True)
        patterns = self._options.patterns if found.run.series else ()
        unmatched = (line for line in lines if not any(p.search(line.decode(errors="replace")) for p in patterns))
        missed.add(missed.scanned(b"".join(unmatched)))
        return explain(self._label, self._pinned.line_count, missed.kinds, found, self._options.decimal)

    def _report_losses(self, reporter: Reporter) -> None:
        if self._cleaner.cut_value:
            reporter.notify(NoticeKind.CUT_TAIL, cut_note(self._cleaner.cut_value), path=self._label)
        if count := sum(kind.unfinished for kind in self._shapes.kinds):
            epochs = counted(count, "unfinished epoch")
            message = f"left out {epochs}, whose progress bar stops short; --every-redraw reads each state"
            reporter.notify(NoticeKind.CUT_TAIL, message, path=self._label)
        losses = []
        if count := self._cleaner.long_lines:
            losses.append(f"left out {counted(count, 'line')} longer than {byte_size(LONGEST_LINE)}")
        if count := self._shapes.passed_over:
            losses.append(
                f"has over {CROWDED:,} kinds of line, so {counted(count, 'rare line')} naming no known metric went "
                "unread; --pattern reads any line"
            )
        if self._pinned and (groups := self._pinned.not_numbers):
            times = counted(groups.total(), "time")
            losses.append(f"--pattern matched something other than a number {times}, in {listed(groups)}")
        for message in losses:
            reporter.notify(NoticeKind.LEFT_OUT, message, path=self._label)


def read_file(file: File, context: Context) -> LogReader:
    reader = LogReader(file.label, context)
    # A log that repeats one warning for days compresses without bound, and costs no memory.
    with file.open(context.reporter, limit=None) as stream:
        reader.feed_all(iter(lambda: stream.read(BLOCK_SIZE), b""))
    reader.close()
    return reader
