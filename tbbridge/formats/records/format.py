"""What the formats that keep a run as files of records have in common."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tbbridge.formats.base import Format
from tbbridge.formats.inputs import Context, Input, Match, Probe
from tbbridge.model import PORTABLE, HParam, Medium, Run, RunFiles
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File, Output
from tbbridge.wording import listed, utf8_safe

if TYPE_CHECKING:
    from tbbridge.formats.records.editing.values import ValueEditor
    from tbbridge.formats.records.media import MediaCodec
    from tbbridge.formats.records.scanning import Scanner
    from tbbridge.formats.sinks import Sink


class RecordFormat(Format):
    """A subclass states what its viewer expects, and supplies a scanner and the records that open a file."""

    is_event_log = True
    reads_folders = True
    is_binary = True
    holds_hparams = True

    #: The program that shows these files.
    viewer: str
    #: The viewer loads every file with this in its name.
    name_mark: str
    #: Matches the names that trainers give their files.
    usual_name: re.Pattern[str]
    #: The name of a file that tbbridge writes, with a place for the start time as ten digits.
    own_name: str
    #: Tags that the viewer keeps for itself.
    reserved_tags: frozenset[str]
    #: The lowest and highest whole number that an hparam holds exactly.
    hparam_limits: tuple[int, int]
    #: Why a log that is in a run's folder already stops the writing.
    refusal = "already holds this run"

    def scanner(self) -> Scanner:
        """A new scanner, for one run."""
        raise NotImplementedError

    def media_codec(self) -> MediaCodec:
        raise NotImplementedError

    def value_editor(self) -> type[ValueEditor]:
        raise NotImplementedError

    def first_payload(self, start: int) -> bytes:
        """The payload that opens a file. `start` is the whole second in which the run starts."""
        raise NotImplementedError

    def hparams_payload(self, run: Run, hparams: Mapping[str, HParam], start: int) -> bytes:
        """The payload that holds `hparams`, which are the run's in a form that the format can hold."""
        raise NotImplementedError

    def stored_times(self, seconds: NDArray[np.float64]) -> NDArray[Any]:
        """Wall times as the format's own 8-byte numbers."""
        return seconds

    def warn_of_losses(self, run: Run, reporter: Reporter) -> None:
        """Warn of what this format cannot hold, or its viewer will not show, apart from the limits of float32."""
        raise NotImplementedError

    def origin(self, file: File) -> tuple[str | None, float | None]:
        """The host and the start time in a file's name, each None if the name lacks it."""
        raise NotImplementedError

    def file_name(self, start_time: int) -> str:
        return self.own_name.format(start_time)

    def view_command(self, location: str) -> Sequence[str]:
        return (self.viewer.lower(), "--logdir", location)

    def recognise(self, probe: Probe) -> Match:
        is_binary = b"\0" in probe.head
        if is_binary and (start := self.scanner().framing.first_record(probe.head)) is not None:
            return Match.LIKELY if start else Match.CERTAIN
        # A text file needs the full usual name, so that `tfevents_to_csv.sh` is not taken for a damaged log.
        is_named_so = self.name_mark in probe.name if is_binary else self.usual_name.search(probe.name)
        return Match.BY_NAME if is_named_so else Match.NO

    def is_loaded_by_viewer(self, file: File) -> bool:
        """Whether `file` is a log that would mix with, or hide, one written beside it. Even an empty one can."""
        if self.name_mark not in file.name:
            return False
        return self.recognise(Probe(file)) > Match.BY_NAME if file.size else bool(self.usual_name.search(file.name))

    def wrote(self, file: File) -> bool:
        return re.sub(r"\d", "0", file.name) == self.file_name(0)

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        from tbbridge.formats.records.collecting import read_run
        from tbbridge.formats.records.scanning import in_reading_order

        scanner = self.scanner()
        run, media = read_run(source.files, scanner, context.reporter, with_media=context.with_media)
        if media:
            from tbbridge.formats.records.media import indexed_media

            run.media = indexed_media(self, media, scanner.labels)
        if source.files:
            run.host, run.start_time = self.origin(in_reading_order(source.files)[0])
        yield run

    def media(self, source: Input, context: Context) -> Iterator[Medium]:
        from tbbridge.formats.records.media import MediaReader

        return MediaReader(self, context.reporter).read(source.files)

    def takes_media(self, kind: str, source_format: str) -> bool:
        return kind in PORTABLE or source_format == self.name

    def open_sink(self, output: Output, context: Context) -> Sink:
        from tbbridge.formats.sinks import FolderSink

        owns, is_foreign = self.is_loaded_by_viewer, lambda file: not self.wrote(file)
        return FolderSink(output, context, self.encode_run, owns, self.refusal, is_foreign)

    def encode_run(self, run: Run, context: Context) -> RunFiles:
        """The name and the records of the one file that holds `run`."""
        from tbbridge.formats.records.writing import start_time, warn_of_narrowing

        warn_of_narrowing(run, context.reporter)
        self.warn_of_losses(run, context.reporter)
        yield self.file_name(start_time(run)), self.encode_addition(run, context.reporter, opens_file=True)

    def encode_addition(self, run: Run, reporter: Reporter, *, opens_file: bool = False) -> Iterator[bytes]:
        """The records of a run's hparams, points and media, which can be appended to any file of the format."""
        from tbbridge.formats.records.writing import media_records, scalar_records

        yield from self.encode_opening(run, reporter, opens_file=opens_file)
        yield from scalar_records(run.series, self.scanner().framing, self.stored_times)
        if run.media_stream:
            yield from media_records(run.media_stream, self.scanner().framing, self.media_codec())

    def encode_opening(self, run: Run, reporter: Reporter, *, opens_file: bool = False) -> Iterator[bytes]:
        """The records that come before a run's points: the one that opens a file, and the hparams."""
        from tbbridge.formats.records.writing import start_time

        framing, start = self.scanner().framing, start_time(run)
        if names := [name for name, value in run.hparams.items() if self._needs_text(value)]:
            message = f"hparams that {self.viewer} cannot hold as numbers are written as text: {listed(names)}"
            reporter.notify(NoticeKind.PRECISION, message, run=run.name)
        if opens_file or run.hparams:
            yield framing.frame(self.first_payload(start))
        if run.hparams:
            yield framing.frame(self.hparams_payload(run, self.stored_hparams(run.hparams), start))

    def legal_tag(self, tag: str) -> str:
        return tag + "_" if tag in self.reserved_tags else utf8_safe(tag)

    def stored_hparams(self, hparams: Mapping[str, HParam]) -> dict[str, HParam]:
        return {
            utf8_safe(name): utf8_safe(str(value)) if isinstance(value, str) or self._needs_text(value) else value
            for name, value in hparams.items()
        }

    def _needs_text(self, value: HParam) -> bool:
        """Whether a number is too large to store, or is not finite, which would break the viewer's whole page."""
        lowest, highest = self.hparam_limits
        if isinstance(value, int):
            return not lowest <= value <= highest
        return isinstance(value, float) and not math.isfinite(value)
