"""Writing runs as one long Parquet table."""

from __future__ import annotations

import io

import pyarrow.parquet as pq

from tbbridge.formats.inputs import Context
from tbbridge.formats.parquet import footer
from tbbridge.formats.sinks import FileSink
from tbbridge.formats.tables.write.frames import LONG_SCHEMA, NamedSeries, long_table
from tbbridge.model import Run
from tbbridge.storage import Output

ROW_GROUP_SIZE = 1 << 19


class ParquetSink(FileSink):
    """Short curves and runs share a row group, and long ones span several, so the footer stays small."""

    def __init__(self, output: Output, context: Context) -> None:
        super().__init__(output, context)
        self._infos: list[footer.RunInfo] = []
        self._waiting: list[NamedSeries] = []
        self._room = ROW_GROUP_SIZE
        # Arrow adds a footer even to a file that is given up, which on a pipe would make a part pass for the whole.
        self._encoded = io.BytesIO()
        self._writer = pq.ParquetWriter(
            self._encoded,
            LONG_SCHEMA,
            compression="zstd",
            use_dictionary=["run", "tag"],
            column_encoding={"step": "DELTA_BINARY_PACKED"},
            write_page_checksum=True,
            # Without Arrow's schema, every reader sees the names as plain strings.
            store_schema=False,
        )

    def add(self, run: Run) -> None:
        self._infos.append(footer.RunInfo.of(run))
        for tag, series in run.series.items():
            while len(series) >= self._room:
                self._waiting.append((run.name, tag, series.take(slice(self._room))))
                series = series.take(slice(self._room, None))
                self._write_row_group()
            if len(series):
                self._waiting.append((run.name, tag, series))
                self._room -= len(series)

    def _write_row_group(self) -> None:
        self._writer.write_table(long_table(self._waiting), ROW_GROUP_SIZE)
        self._waiting, self._room = [], ROW_GROUP_SIZE
        self._pass_on()

    def _pass_on(self) -> None:
        self.stream.write(self._encoded.getvalue())
        self._encoded.seek(0)
        self._encoded.truncate()

    def finish(self) -> None:
        if self._waiting:
            self._write_row_group()
        self._writer.add_key_value_metadata(footer.encode(self._infos))
        self._writer.close()
        self._pass_on()
