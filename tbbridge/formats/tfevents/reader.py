"""Reading the event files of a run."""

from __future__ import annotations

from collections.abc import Sequence

from tbbridge.formats.records.collecting import in_reading_order, read_run
from tbbridge.formats.tfevents.names import origin
from tbbridge.formats.tfevents.scanner import EventScanner
from tbbridge.model import HParam, Run
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File, parent, redact
from tbbridge.wording import listed


def read_events(files: Sequence[File], reporter: Reporter) -> Run:
    scanner = EventScanner()
    run = read_run(files, scanner, _decode_hparams, reporter)
    if rounded := [tag for tag in scanner.tags_of_long_integers if (abs(run.series[tag].values) >= 2**53).any()]:
        message = f"whole numbers of 2^53 and more are rounded to float64 in {listed(rounded)}"
        reporter.notify(NoticeKind.PRECISION, message, path=redact(parent(files[0].location)))
    if files:
        run.host, run.start_time = origin(in_reading_order(files)[0].name)
    return run


def _decode_hparams(payload: bytes) -> dict[str, HParam] | None:
    # Only a run with settings pays for importing protobuf.
    from tbbridge.formats.tfevents.hparams import decode_hparams

    return decode_hparams(payload)
