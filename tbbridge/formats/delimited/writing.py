"""Writing long and wide tables as CSV and TSV."""

from __future__ import annotations

import re

import numpy as np

from tbbridge.formats.inputs import Context
from tbbridge.formats.sinks import FileSink
from tbbridge.formats.tables.names import LONG_HEADER, WIDE_HEADER, guarded, wide_name
from tbbridge.formats.tables.write import printing
from tbbridge.formats.tables.write.wide import WideBatch, WideSink
from tbbridge.model import Run
from tbbridge.storage import Output
from tbbridge.wording import utf8_safe

# Any of the delimiters, since a spreadsheet splits at that of its own locale.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|^[\s#%/`\ufeff]|\s\Z')


def _cell(name: str) -> str:
    """The name of a run or tag, quoted if need be, and safe to open in a spreadsheet."""
    text = guarded(name)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


class LongCsvSink(FileSink):
    def __init__(self, output: Output, context: Context, delimiter: str) -> None:
        super().__init__(output, context)
        self._delimiter = delimiter
        self._header = (delimiter.join(LONG_HEADER) + "\n").encode()

    def add(self, run: Run) -> None:
        self._write_header()
        prefix = _cell(run.name) + self._delimiter
        for tag, series in run.series.items():
            label = prefix + _cell(tag) + self._delimiter
            for batch in printing.in_batches((series.steps, series.wall_times, series.values), len(label)):
                self.stream.write(printing.lines(batch, self._delimiter, label, time_column=1))

    def finish(self) -> None:
        self._write_header()

    def _write_header(self) -> None:
        """Write the header once. It waits for the first run, so that an unreadable source prints nothing."""
        self.stream.write(self._header)
        self._header = b""


class WideCsvSink(WideSink):
    """Holds the runs until the last has come, since the one header row names the tags of all."""

    def __init__(self, output: Output, context: Context, delimiter: str) -> None:
        super().__init__(output, context)
        self._delimiter = delimiter
        self._runs: list[Run] = []

    def add(self, run: Run) -> None:
        self._runs.append(Run(run.name, {tag: series for tag, series in run.series.items() if len(series)}))

    def finish(self) -> None:
        tags = dict.fromkeys(tag for run in self._runs for tag in run.series)
        numbers = {tag: number for number, tag in enumerate(tags)}
        header = [*WIDE_HEADER, *(_cell(wide_name(tag)) for tag in tags)]
        self.stream.write((self._delimiter.join(header) + "\n").encode())
        for run in self._runs:
            name = utf8_safe(_cell(run.name) + self._delimiter).encode()
            for batch in self.batches(run, numbers, lambda values: printing.lines([values], ",").split()):
                self.stream.write(self._lines(name, batch, len(tags)))
        super().finish()

    def _lines(self, name: bytes, batch: WideBatch, width: int) -> bytes:
        axes = printing.lines([batch.steps, batch.wall_times], self._delimiter, time_column=1)
        delimiter = np.array(self._delimiter.encode(), object)
        # A cell follows a delimiter for each column since the last filled one.
        distances = np.diff(batch.columns, prepend=0)
        distances[batch.bounds[:-1]] = batch.columns[batch.bounds[:-1]] + 1
        tails = delimiter * (width - 1 - batch.columns[batch.bounds[1:] - 1]) + b"\n"
        return batch.lines([name + line for line in axes.splitlines()], delimiter * distances, tails)
