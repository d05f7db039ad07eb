"""Writing CSV and TSV with a column for each tag. It is apart from the long table, which needs no Arrow."""

from __future__ import annotations

import numpy as np
import pyarrow.compute as pc

from tbbridge.formats.delimited.writing import cell
from tbbridge.formats.inputs import Context
from tbbridge.formats.tables import arrow
from tbbridge.formats.tables.names import WIDE_HEADER, wide_name
from tbbridge.formats.tables.write import printing
from tbbridge.formats.tables.write.wide import WideBatch, WideSink
from tbbridge.model import Run
from tbbridge.storage import Output


class WideCsvSink(WideSink):
    """Holds the runs until the last has come, since the one header row names the tags of all."""

    def __init__(self, output: Output, context: Context, delimiter: str) -> None:
        super().__init__(output, context, printing.digits)
        self._delimiter = delimiter
        self._runs: list[Run] = []

    def add(self, run: Run) -> None:
        self._runs.append(run)

    def finish(self) -> None:
        tags = dict.fromkeys(tag for run in self._runs for tag, series in run.series.items() if len(series))
        numbers = {tag: number for number, tag in enumerate(tags)}
        header = [*WIDE_HEADER, *(cell(wide_name(tag)) for tag in tags)]
        self.stream.write((self._delimiter.join(header) + "\n").encode())
        for run in self._runs:
            filled = Run(run.name, {tag: series for tag, series in run.series.items() if len(series)})
            for batch in self.batches(filled, numbers):
                self.stream.write(self._lines(run.name, batch, len(tags)))
        super().finish()

    def _lines(self, run: str, batch: WideBatch, width: int) -> memoryview:
        delimiter = arrow.scalar(self._delimiter)
        distances = np.diff(batch.columns, prepend=0)
        distances[batch.bounds[:-1]] = batch.columns[batch.bounds[:-1]]
        filled = batch.rows(pc.binary_repeat(delimiter, arrow.from_numpy(distances)))
        rest = pc.binary_repeat(delimiter, arrow.from_numpy(width - 1 - batch.columns[batch.bounds[1:] - 1]))
        cells = [
            arrow.scalar(cell(run)),
            printing.digits(batch.steps),
            printing.time_digits(batch.wall_times),
            pc.binary_join_element_wise(filled, rest, arrow.scalar("")),
        ]
        return printing.lines(cells, self._delimiter)
