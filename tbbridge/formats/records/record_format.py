"""What the formats that keep a run as files of records have in common."""

from __future__ import annotations

import re

from tbbridge.formats.base import Format, Match, Probe
from tbbridge.storage import File


class RecordFormat(Format):
    is_event_log = True
    reads_folders = True
    is_binary = True
    holds_hparams = True

    #: The viewer loads every file with this in its name.
    name_mark: str
    usual_name: re.Pattern[str]

    def first_record(self, head: bytes) -> int | None:
        """Where the first of this format's records starts in the head of a file."""
        raise NotImplementedError

    def recognise(self, probe: Probe) -> Match:
        is_binary = b"\0" in probe.head
        if is_binary and (start := self.first_record(probe.head)) is not None:
            return Match.LIKELY if start else Match.CERTAIN
        # Text such as `tfevents_to_csv.sh` is no damaged log.
        is_named_so = self.name_mark in probe.name if is_binary else self.usual_name.search(probe.name)
        return Match.BY_NAME if is_named_so else Match.NO

    def is_loaded_by_viewer(self, file: File) -> bool:
        """Whether `file` is a log that would mix with, or hide, one written beside it. Even an empty one can."""
        if self.name_mark not in file.name:
            return False
        return self.recognise(Probe(file)) > Match.BY_NAME if file.size else bool(self.usual_name.search(file.name))
