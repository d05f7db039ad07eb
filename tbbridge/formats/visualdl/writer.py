"""Writing a run as one VisualDL log."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from tbbridge.formats.base import Context
from tbbridge.formats.records.narrowing import warn_of_narrowing
from tbbridge.formats.records.scalars import scalar_records, start_time
from tbbridge.formats.visualdl.framing import FRAMING
from tbbridge.formats.visualdl.names import METADATA_TAG, file_name
from tbbridge.formats.visualdl.timestamps import FIRST_IN_MILLISECONDS, to_timestamps
from tbbridge.model import Run, Series
from tbbridge.native import wire
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import listed


def encode_run(run: Run, context: Context) -> Iterator[tuple[str, Iterable[bytes]]]:
    warn_of_narrowing(run, context.reporter)
    _warn_of_rounded_times(run, context.reporter)
    yield file_name(start_time(run)), itertools.chain(encode_header(run, context.reporter), encode_points(run.series))


def encode_header(run: Run, reporter: Reporter) -> list[bytes]:
    """The records that open a run's log: empty metadata, so that no log is an empty file, and any settings."""
    timestamp = int(to_timestamps(np.array([start_time(run)], np.float64))[0])
    metadata = wire.sized(2, METADATA_TAG.encode()) + b"\x18" + wire.varint(timestamp) + wire.sized(10, b"")
    payloads = [wire.sized(1, metadata)]
    if run.hparams:
        from tbbridge.formats.visualdl.hparams import encode_hparams, needs_text

        payloads.append(encode_hparams(run, timestamp))
        if names := [name for name, value in run.hparams.items() if needs_text(value)]:
            message = f"hparams that VisualDL cannot hold as numbers are written as text: {listed(names)}"
            reporter.notify(NoticeKind.PRECISION, message, run=run.name)
    return list(map(FRAMING.frame, payloads))


def encode_points(curves: Mapping[str, Series]) -> Iterator[bytes]:
    """Records that can be appended to any VisualDL log."""
    return scalar_records(curves, FRAMING, to_timestamps)


def _warn_of_rounded_times(run: Run, reporter: Reporter) -> None:
    def has_early_fractions(series: Series) -> bool:
        early = series.wall_times[series.wall_times < FIRST_IN_MILLISECONDS / 1000]
        return len(early) > 0 and bool((early != np.rint(early)).any())

    if tags := [tag for tag, series in run.series.items() if has_early_fractions(series)]:
        message = f"VisualDL holds times before 1970-01-24 in whole seconds, so those of {listed(tags)} are rounded"
        reporter.notify(NoticeKind.PRECISION, message, run=run.name)
