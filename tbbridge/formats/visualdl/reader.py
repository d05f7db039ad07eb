"""Reading the VisualDL logs of a run."""

from __future__ import annotations

from collections.abc import Sequence

from tbbridge.formats.records.collecting import in_reading_order, read_run
from tbbridge.formats.visualdl.names import time_in
from tbbridge.formats.visualdl.scanner import RecordScanner
from tbbridge.model import HParam, Run
from tbbridge.notices import Reporter
from tbbridge.storage import File


def read_records(files: Sequence[File], reporter: Reporter) -> Run:
    run = read_run(files, RecordScanner(), _decode_hparams, reporter)
    if files:
        run.start_time = time_in(in_reading_order(files)[0].name)
    return run


def _decode_hparams(payload: bytes) -> dict[str, HParam] | None:
    # Only a run with settings pays for importing protobuf.
    from tbbridge.formats.visualdl.hparams import decode_hparams

    return decode_hparams(payload)
