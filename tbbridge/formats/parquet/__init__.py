"""Parquet: our long table, and other people's tables of numbers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tbbridge.formats.conventions.options import TABLE_OPTIONS
from tbbridge.formats.inputs import Context, Input, Match, Probe
from tbbridge.formats.tables import TableFormat
from tbbridge.model import Run
from tbbridge.storage import Output

if TYPE_CHECKING:
    from tbbridge.formats.sinks import Sink

# A file starts with the magic number, then a page header or, if it has no rows, the footer.
_START = b"PAR1\x15"


class Parquet(TableFormat):
    name = "parquet"
    description = "the long table, compressed and exact; for pandas and DuckDB"
    suffixes = (".parquet", ".pq")
    is_binary = True
    holds_hparams = True
    read_options = TABLE_OPTIONS

    def recognise(self, probe: Probe) -> Match:
        if not probe.head.startswith(_START):
            return Match.NO
        from tbbridge.formats.parquet.footer import is_ours

        return Match.OURS if is_ours(probe.file) else Match.CERTAIN

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        from tbbridge.formats.parquet.reader import read_file

        return read_file(source, context)

    def open_sink(self, output: Output, context: Context) -> Sink:
        from tbbridge.formats.parquet.writer import ParquetSink

        return ParquetSink(output, context)


FORMAT = Parquet()
