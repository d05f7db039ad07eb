"""VisualDL 2.x and 3.0 logs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from tbbridge.formats.base import Context, Input
from tbbridge.formats.records.record_format import RecordFormat
from tbbridge.formats.visualdl import names
from tbbridge.formats.visualdl.timestamps import PRECISION
from tbbridge.model import HParam, Medium, Run
from tbbridge.notices import Reporter
from tbbridge.storage import File, Output
from tbbridge.wording import utf8_safe

if TYPE_CHECKING:
    from tbbridge.formats.rewriting import Rewriter
    from tbbridge.formats.sinks import Sink


class VisualDL(RecordFormat):
    name = "visualdl"
    description = "VisualDL 2.x and 3.0 logs"
    name_mark = "vdlrecords"
    usual_name = re.compile(r"\Avdlrecords\..*log")
    precision = PRECISION

    def first_record(self, head: bytes) -> int | None:
        from tbbridge.formats.visualdl.framing import first_record

        return first_record(head)

    def wrote(self, file: File) -> bool:
        return names.is_ours(file.name)

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        from tbbridge.formats.visualdl.reader import read_records

        yield read_records(source.files, context.reporter)

    def media(self, source: Input, context: Context) -> Iterator[Medium]:
        from tbbridge.formats.records.media import read_media
        from tbbridge.formats.visualdl.media import UNPACKER
        from tbbridge.formats.visualdl.scanner import RecordScanner

        return read_media(source.files, RecordScanner(), UNPACKER, context.reporter)

    def open_sink(self, output: Output, context: Context) -> Sink:
        from tbbridge.formats.sinks import FolderSink
        from tbbridge.formats.visualdl.writer import encode_run

        refusal = "VisualDL shows one log per folder, so this log and the new one would hide each other"
        return FolderSink(output, context, encode_run, self.is_loaded_by_viewer, refusal)

    def file_name(self, start_time: int) -> str:
        return names.file_name(start_time)

    def encode_addition(self, run: Run, reporter: Reporter) -> Iterator[bytes]:
        from tbbridge.formats.visualdl.writer import encode_header, encode_points

        yield from encode_header(run, reporter) if run.hparams else ()
        yield from encode_points(run.series)

    def legal_tag(self, tag: str) -> str:
        return tag + "_" if tag in names.RESERVED_TAGS else utf8_safe(tag).replace("%", "pct")

    def stored_hparams(self, hparams: Mapping[str, HParam]) -> dict[str, HParam]:
        if not hparams:
            return {}
        from tbbridge.formats.visualdl.hparams import as_stored

        return as_stored(hparams)

    def view_command(self, location: str) -> Sequence[str]:
        return ("visualdl", "--logdir", location)

    def rewriter(self) -> Rewriter:
        from tbbridge.formats.visualdl.rewrite import REWRITER

        return REWRITER


FORMAT = VisualDL()
