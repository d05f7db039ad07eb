"""JSON lines, long or wide, whole-file JSON histories, and our one JSON document."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tbbridge.formats.conventions.options import TEXT_TABLE_OPTIONS, WIDE
from tbbridge.formats.inputs import Context, Input, Match, Probe
from tbbridge.formats.tables import TableFormat
from tbbridge.model import Run
from tbbridge.options import Option
from tbbridge.storage import Output

if TYPE_CHECKING:
    from tbbridge.formats.sinks import Sink


class JsonLines(TableFormat):
    name = "jsonl"
    description = "a JSON object per line, long or wide; reads whole-file JSON histories too"
    suffixes: tuple[str, ...] = (".jsonl", ".ndjson", ".json")
    read_options = TEXT_TABLE_OPTIONS
    write_options: tuple[Option, ...] = (WIDE,)

    def recognise(self, probe: Probe) -> Match:
        from tbbridge.formats.jsonl.recognition import recognise

        return recognise(probe)

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        from tbbridge.formats.jsonl.recognition import is_our_document

        for file in source.files:
            if is_our_document(Probe(file)):
                from tbbridge.formats.jsonl.document import read_document

                yield from read_document(file, context)
            else:
                from tbbridge.formats.jsonl.reader import read_json

                yield from read_json(file, context)

    def open_sink(self, output: Output, context: Context) -> Sink:
        from tbbridge.formats.jsonl.writing import LongJsonSink, WideJsonSink

        return (WideJsonSink if context.options.get("wide") else LongJsonSink)(output, context)


class JsonDocument(JsonLines):
    """Reads what `jsonl` reads, so that either name does for --from."""

    name = "json"
    description = "one JSON document with the curves and hparams of each run, exact"
    suffixes = (".json",)
    holds_hparams = True
    write_options = ()

    def recognise(self, probe: Probe) -> Match:
        from tbbridge.formats.jsonl.recognition import is_our_document

        if is_our_document(probe):
            return Match.OURS
        return min(super().recognise(probe), Match.BY_NAME) if probe.name.lower().endswith(self.suffixes) else Match.NO

    def open_sink(self, output: Output, context: Context) -> Sink:
        from tbbridge.formats.jsonl.document import DocumentSink

        return DocumentSink(output, context)


FORMAT = JsonLines()
DOCUMENT = JsonDocument()
