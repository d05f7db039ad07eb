"""CSV and TSV: our long and wide tables, and other people's."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tbbridge.formats.conventions.options import DELIMITER, TEXT_TABLE_OPTIONS, WIDE
from tbbridge.formats.inputs import Context, Input, Match, Probe
from tbbridge.formats.tables import TableFormat
from tbbridge.model import Run
from tbbridge.storage import Output

if TYPE_CHECKING:
    from tbbridge.formats.sinks import Sink


class Delimited(TableFormat):
    read_options = (*TEXT_TABLE_OPTIONS, DELIMITER)
    write_options = (WIDE,)

    def __init__(self, name: str, delimiters: tuple[str, ...], description: str) -> None:
        """The format writes the first of `delimiters`, and recognises tables with any of them."""
        self.name = name
        self.description = description
        self.suffixes = (f".{name}",)
        self._delimiters = delimiters

    def recognise(self, probe: Probe) -> Match:
        from tbbridge.formats.tables.parse.recognition import recognise_table

        match, delimiter = recognise_table(probe)
        return match if delimiter in self._delimiters else Match.NO

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        from tbbridge.formats.tables.parse.text import read_text_table

        for file in source.files:
            yield from read_text_table(file, context)

    def open_sink(self, output: Output, context: Context) -> Sink:
        from tbbridge.formats.delimited.writing import LongCsvSink, WideCsvSink

        return (WideCsvSink if context.options.get("wide") else LongCsvSink)(output, context, self._delimiters[0])


CSV = Delimited("csv", (",", ";", "|"), "comma-separated table, long or wide")
TSV = Delimited("tsv", ("\t",), "tab-separated table, long or wide")
