"""Whole events, as protobuf messages."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError

from tbbridge.formats.records.damage import DamageReport
from tbbridge.formats.records.framing import Gap
from tbbridge.formats.tfevents.framing import FRAMING
from tbbridge.formats.tfevents.messages import Event
from tbbridge.notices import Reporter
from tbbridge.storage import File


def read_messages(file: File, position: int, reporter: Reporter) -> Iterator[tuple[Any | None, int]]:
    damage = DamageReport(file.label)
    with file.open(reporter, position) as stream:
        for piece in FRAMING.split(stream, position):
            if isinstance(piece, Gap):
                damage.add_gap(piece)
                if not piece.is_cut_tail:
                    yield None, piece.span[1]
                continue
            for record, end in enumerate((piece.bounds[1:] + piece.offset).tolist()):
                try:
                    event = Event.FromString(piece.payload(record))
                except DecodeError:
                    event = None
                    damage.add(*piece.span(record))
                yield event, end
    damage.send(reporter)
