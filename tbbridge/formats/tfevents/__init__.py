"""TensorBoard event files."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tbbridge.formats.base import Context, Input, Precision
from tbbridge.formats.records.record_format import RecordFormat
from tbbridge.formats.tfevents import names
from tbbridge.model import HParam, Medium, Run
from tbbridge.notices import Reporter
from tbbridge.storage import File, Output
from tbbridge.wording import utf8_safe

if TYPE_CHECKING:
    from tbbridge.formats.rewriting import Rewriter
    from tbbridge.formats.sinks import Sink


class TfEvents(RecordFormat):
    name = "tfevents"
    description = "TensorBoard event files"
    name_mark = "tfevents"
    usual_name = re.compile(r"\.tfevents(\.\d|\Z)")
    precision = Precision(float32=True, unknown_time_is_zero=True)

    def first_record(self, head: bytes) -> int | None:
        from tbbridge.formats.tfevents.framing import first_event

        return first_event(head)

    def wrote(self, file: File) -> bool:
        return names.is_ours(file.name)

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        from tbbridge.formats.tfevents.reader import read_events

        yield read_events(source.files, context.reporter)

    def events(self, file: File, position: int, reporter: Reporter) -> Iterator[tuple[Any | None, int]]:
        from tbbridge.formats.tfevents.events import read_messages

        return read_messages(file, position, reporter)

    def media(self, source: Input, context: Context) -> Iterator[Medium]:
        from tbbridge.formats.records.media import read_media
        from tbbridge.formats.tfevents.media import UNPACKER
        from tbbridge.formats.tfevents.scanner import EventScanner

        return read_media(source.files, EventScanner(), UNPACKER, context.reporter)

    def open_sink(self, output: Output, context: Context) -> Sink:
        from tbbridge.formats.sinks import FolderSink
        from tbbridge.formats.tfevents.writer import encode_run

        return FolderSink(output, context, encode_run, self.is_loaded_by_viewer)

    def file_name(self, start_time: int) -> str:
        return names.file_name(start_time)

    def encode_addition(self, run: Run, reporter: Reporter) -> Iterator[bytes]:
        from tbbridge.formats.tfevents.writer import encode_header, encode_points

        yield from encode_header(run, reporter) if run.hparams else ()
        yield from encode_points(run.series)

    def legal_tag(self, tag: str) -> str:
        return tag + "_" if tag in names.RESERVED_TAGS else utf8_safe(tag)

    def stored_hparams(self, hparams: Mapping[str, HParam]) -> dict[str, HParam]:
        if not hparams:
            return {}
        from tbbridge.formats.tfevents.hparams import as_stored

        return as_stored(hparams)

    def view_command(self, location: str) -> Sequence[str]:
        return ("tensorboard", "--logdir", location)

    def rewriter(self) -> Rewriter:
        from tbbridge.formats.tfevents.rewrite import REWRITER

        return REWRITER


FORMAT = TfEvents()
