"""JSON lines, long or wide, and whole-file JSON histories."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tbbridge.formats.conventions.options import TEXT_TABLE_OPTIONS, WIDE
from tbbridge.formats.inputs import Context, Input, Match, Probe
from tbbridge.formats.tables import TableFormat
from tbbridge.model import Run
from tbbridge.storage import Output

if TYPE_CHECKING:
    from tbbridge.formats.sinks import Sink


class JsonLines(TableFormat):
    name = "jsonl"
    description = "a JSON object per line, long or wide; reads whole-file JSON histories too"
    suffixes = (".jsonl", ".ndjson")
    read_options = TEXT_TABLE_OPTIONS
    write_options = (WIDE,)

    def recognise(self, probe: Probe) -> Match:
        from tbbridge.formats.jsonl.recognition import recognise

        return recognise(probe)

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        from tbbridge.formats.jsonl.reader import read_json

        for file in source.files:
            yield from read_json(file, context)

    def open_sink(self, output: Output, context: Context) -> Sink:
        from tbbridge.formats.jsonl.writing import LongJsonSink, WideJsonSink

        return (WideJsonSink if context.options.get("wide") else LongJsonSink)(output, context)


FORMAT = JsonLines()
