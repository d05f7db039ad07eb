"""TensorBoard event files."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from tbbridge.formats.base import Precision
from tbbridge.formats.records.format import RecordFormat
from tbbridge.formats.tfevents import names
from tbbridge.notices import Reporter
from tbbridge.storage import File

if TYPE_CHECKING:
    from tbbridge.formats.records.scanning import Scanner
    from tbbridge.formats.records.writing import RecordWriter
    from tbbridge.formats.rewriting import Rewriter


class TfEvents(RecordFormat):
    name = "tfevents"
    description = "TensorBoard event files"
    precision = Precision(float32=True, unknown_time_is_zero=True)
    viewer = "TensorBoard"
    name_mark = "tfevents"
    usual_name = re.compile(r"\.tfevents(\.\d|\Z)")
    reserved_tags = names.RESERVED_TAGS
    hparam_limits = (-(2**53), 2**53)  # every number is stored as a float64

    def scanner(self) -> Scanner:
        from tbbridge.formats.tfevents.scanning import EventScanner

        return EventScanner()

    def writer(self) -> RecordWriter:
        from tbbridge.formats.tfevents.writing import EventWriter

        return EventWriter()

    def rewriter(self) -> Rewriter:
        from tbbridge.formats.tfevents.editing import EventLog

        return EventLog

    def events(self, file: File, position: int, reporter: Reporter) -> Iterator[tuple[Any | None, int]]:
        from tbbridge.formats.tfevents.decoding import read_events

        return read_events(self.scanner().framing, file, position, reporter)

    def file_name(self, start_time: int) -> str:
        return names.file_name(start_time)

    def origin(self, file: File) -> tuple[str | None, float | None]:
        host, start_time = names.origin(file.name)
        return None if self.wrote(file) else host, start_time

    def view_command(self, location: str) -> Sequence[str]:
        return ("tensorboard", "--logdir", location)


FORMAT = TfEvents()
