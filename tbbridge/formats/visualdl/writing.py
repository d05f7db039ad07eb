"""Writing a run as one VisualDL log."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from tbbridge.formats.records.writing import RecordWriter
from tbbridge.formats.visualdl.rules import FIRST_IN_MILLISECONDS, HPARAMS_TAG, METADATA_TAG, to_timestamps
from tbbridge.formats.visualdl.scanning import FRAMING
from tbbridge.model import HParam, Run, Series
from tbbridge.native import wire
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import listed, utf8_safe

if TYPE_CHECKING:
    from numpy.typing import NDArray


class VisualDLWriter(RecordWriter):
    framing = FRAMING

    def stored_times(self, seconds: NDArray[np.float64]) -> NDArray[np.int64]:
        return to_timestamps(seconds)

    def first_payload(self, start: int) -> bytes:
        """A record of empty metadata, so that no log is an empty file."""
        timestamp = b"\x18" + wire.varint(_timestamp(start))
        return wire.sized(1, wire.sized(2, METADATA_TAG.encode()) + timestamp + wire.sized(10, b""))

    def hparams_payload(self, run: Run, hparams: Mapping[str, HParam], start: int) -> bytes:
        """The record of a run's hparams, which lists every curve as a metric. True and False become 1 and 0."""
        from tbbridge.formats.visualdl.messages import Record

        record = Record()
        stored = record.values.add(id=1, tag=HPARAMS_TAG, timestamp=_timestamp(start)).hparam
        stored.name = hashlib.sha256(utf8_safe(run.name).encode()).hexdigest()[:32]
        for name, value in hparams.items():
            setting = stored.hparamInfos.add(name=name)
            if isinstance(value, str):
                setting.string_value = value
            elif isinstance(value, int):
                setting.int_value = int(value)
            else:
                setting.float_value = value
        for tag, series in run.series.items():
            if len(series):
                stored.metricInfos.add(name=tag, float_value=0.0)
        return bytes(record.SerializeToString())

    def warn_of_losses(self, run: Run, reporter: Reporter) -> None:
        super().warn_of_losses(run, reporter)
        if tags := [tag for tag, series in run.series.items() if _has_early_fractions(series)]:
            message = f"VisualDL holds times before 1970-01-24 in whole seconds, so those of {listed(tags)} are rounded"
            reporter.notify(NoticeKind.PRECISION, message, run=run.name)


def _timestamp(seconds: int) -> int:
    return int(to_timestamps(np.array([seconds], np.float64))[0])


def _has_early_fractions(series: Series) -> bool:
    early = series.wall_times[series.wall_times < FIRST_IN_MILLISECONDS / 1000]
    return len(early) > 0 and bool((early != np.rint(early)).any())
