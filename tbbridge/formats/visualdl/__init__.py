"""VisualDL 2.x and 3.0 logs."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tbbridge.formats.records.format import RecordFormat
from tbbridge.formats.visualdl.timestamps import TimestampPrecision, has_early_fractions, to_timestamp, to_timestamps
from tbbridge.lazy import lazy_regex
from tbbridge.model import HParam, Run, Sample
from tbbridge.native import wire
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.wording import listed, utf8_safe

if TYPE_CHECKING:
    from tbbridge.formats.records.editing.values import ValueEditor
    from tbbridge.formats.records.media import MediaCodec
    from tbbridge.formats.records.scanning import Scanner
    from tbbridge.formats.rewriting import Rewriter

_HPARAMS_TAG = "hparam"
_METADATA_TAG = "meta_data_tag"


class VisualDL(RecordFormat):
    name = "visualdl"
    description = "VisualDL 2.x and 3.0 logs"
    precision = TimestampPrecision(float32=True, ticks_per_second=1000, unknown_time_is_zero=True)
    viewer = "VisualDL"
    name_mark = "vdlrecords"
    usual_name = lazy_regex(r"\Avdlrecords\..*log")
    own_name = "vdlrecords.{:010d}.tbbridge.log"
    # VisualDL allows one kind of value per tag and uses the first two itself. It cannot show the empty tag.
    reserved_tags = frozenset({_HPARAMS_TAG, _METADATA_TAG, ""})
    hparam_limits = (-(2**63), 2**63 - 1)
    refusal = "VisualDL shows one log per folder, so this log and the new one would hide each other"

    def scanner(self) -> Scanner:
        from tbbridge.formats.visualdl.scanning import VisualDLScanner

        return VisualDLScanner()

    def media_codec(self) -> MediaCodec:
        from tbbridge.formats.visualdl import media

        return media

    def value_editor(self) -> type[ValueEditor]:
        from tbbridge.formats.visualdl.editing import VisualDLEditor

        return VisualDLEditor

    def rewriter(self) -> Rewriter:
        from tbbridge.formats.visualdl.editing import VisualDLLog

        return functools.partial(VisualDLLog, self)

    def origin(self, file: File) -> tuple[None, float | None]:
        found = re.search(r"vdlrecords\.(\d{10})\.", file.name)
        return None, (float(found[1]) or None) if found else None

    def legal_tag(self, tag: str) -> str:
        return super().legal_tag(tag).replace("%", "pct")

    def stored_sample(self, sample: Sample, kind: str) -> tuple[Sample, str]:
        from tbbridge.formats.visualdl.media import stored_sample

        return stored_sample(sample, kind)

    def stored_times(self, seconds: NDArray[np.float64]) -> NDArray[np.int64]:
        return to_timestamps(seconds)

    def first_payload(self, start: int) -> bytes:
        """A record of empty metadata, so that no log is an empty file."""
        timestamp = b"\x18" + wire.varint(to_timestamp(start))
        return wire.sized(1, wire.sized(2, _METADATA_TAG.encode()) + timestamp + wire.sized(10, b""))

    def hparams_payload(self, run: Run, hparams: Mapping[str, HParam], start: int) -> bytes:
        """The record of a run's hparams, which lists every curve as a metric. True and False become 1 and 0."""
        import hashlib

        from tbbridge.formats.visualdl.messages import Record

        record = Record()
        stored = record.values.add(id=1, tag=_HPARAMS_TAG, timestamp=to_timestamp(start)).hparam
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
        if tags := [tag for tag, series in run.series.items() if has_early_fractions(series)]:
            message = f"VisualDL holds times before 1970-01-24 in whole seconds, so those of {listed(tags)} are rounded"
            reporter.notify(NoticeKind.PRECISION, message, run=run.name)


FORMAT = VisualDL()
