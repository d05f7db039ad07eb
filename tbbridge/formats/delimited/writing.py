"""Writing the long table as CSV and TSV."""

from __future__ import annotations

import re

from tbbridge.formats.inputs import Context
from tbbridge.formats.sinks import FileSink
from tbbridge.formats.tables.names import LONG_HEADER, guarded
from tbbridge.formats.tables.write.rows import number_rows
from tbbridge.model import Run
from tbbridge.storage import Output

# Any of the delimiters, since a spreadsheet splits at that of its own locale.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|^[\s#%/`\ufeff]|\s\Z')


def cell(name: str) -> str:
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
        prefix = cell(run.name) + self._delimiter
        for tag, series in run.series.items():
            columns = (series.steps, series.wall_times, series.values)
            label = prefix + cell(tag) + self._delimiter
            self.stream.writelines(number_rows(columns, self._delimiter, label, time_column=1))

    def finish(self) -> None:
        self._write_header()

    def _write_header(self) -> None:
        """Write the header once. It waits for the first run, so that an unreadable source prints nothing."""
        self.stream.write(self._header)
        self._header = b""
