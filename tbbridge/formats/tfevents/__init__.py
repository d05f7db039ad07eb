"""TensorBoard event files."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from tbbridge.arrays import rises
from tbbridge.formats.base import Precision
from tbbridge.formats.records.format import RecordFormat
from tbbridge.lazy import lazy_regex
from tbbridge.model import PORTABLE, HParam, Run, Series
from tbbridge.native import wire
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.wording import counted, listed

if TYPE_CHECKING:
    from tbbridge.formats.records.editing.values import ValueEditor
    from tbbridge.formats.records.media import MediaCodec
    from tbbridge.formats.records.scanning import Scanner
    from tbbridge.formats.rewriting import Rewriter

SESSION_START_TAG = "_hparams_/session_start_info"

_TIME_AND_REST = lazy_regex(r"tfevents\.(\d{1,12})(?:\.(.*))?\Z", re.DOTALL)
# A host is an address or a name. After it may come a process id, one or two counters, and a suffix.
_ADDRESS = lazy_regex(r"\d{1,3}(\.\d{1,3}){3}(?=\.\d+\.\d|\.v2|\Z)")
_AFTER_HOST = lazy_regex(r"(\.\d+\.\d+.*|(\.\d+)?(\.v2|\.profile-empty|\.bak)*)\Z", re.DOTALL)


class TfEvents(RecordFormat):
    name = "tfevents"
    description = "TensorBoard event files"
    precision = Precision(float32=True, unknown_time_is_zero=True)
    viewer = "TensorBoard"
    name_mark = "tfevents"
    usual_name = lazy_regex(r"\.tfevents(\.\d|\Z)")
    own_name = "events.out.tfevents.{:010d}.tbbridge"
    hparam_list_tag = "_hparams_/experiment"
    reserved_tags = frozenset(
        {SESSION_START_TAG, "_hparams_/session_end_info", hparam_list_tag, "custom_scalars__config__"}
    )
    hparam_limits = (-(2**53), 2**53)  # every number is stored as a float64

    def scanner(self) -> Scanner:
        from tbbridge.formats.tfevents.scanning import EventScanner

        return EventScanner()

    def media_codec(self) -> MediaCodec:
        from tbbridge.formats.tfevents import media

        return media

    def value_editor(self) -> type[ValueEditor]:
        from tbbridge.formats.tfevents.editing import EventEditor

        return EventEditor

    def rewriter(self) -> Rewriter:
        from tbbridge.formats.records.editing.log import RecordLog

        return functools.partial(RecordLog, self, self.value_editor())

    def events(self, file: File, position: int, reporter: Reporter) -> Iterator[tuple[Any | None, int]]:
        from tbbridge.formats.tfevents.decoding import read_events

        return read_events(self.scanner().framing, file, position, reporter)

    def origin(self, file: File) -> tuple[str | None, float | None]:
        """`events.out.tfevents.1700000000.gpu7.4242.0` gives `gpu7` and 1700000000."""
        found = _TIME_AND_REST.search(file.name)
        if not found:
            return None, None
        rest = "" if self.wrote(file) else found[2] or ""
        address = _ADDRESS.match(rest)
        host = address[0] if address else _AFTER_HOST.sub("", rest, count=1)
        return host or None, float(found[1]) or None

    def first_payload(self, start: int) -> bytes:
        """The event that gives the file's version."""
        return wire.double(1, start) + wire.sized(3, b"brain.Event:2")

    def hparams_payload(self, run: Run, hparams: Mapping[str, HParam], start: int) -> bytes:
        """The event that starts a session of the hparams plug-in.

        It declares no experiment. TensorBoard would apply one run's experiment to all runs, whereas without one it
        shows every hparam and metric of every run.
        """
        from tbbridge.formats.tfevents.tensors import FLOAT32, setting

        # The fields are those of messages.py. Importing protobuf would take longer than converting a small log.
        settings = (wire.sized(1, name.encode()) + wire.sized(2, setting(value)) for name, value in hparams.items())
        session = b"".join(wire.sized(1, each) for each in settings) + (wire.double(5, start) if start else b"")
        plugin_data = wire.sized(1, b"hparams") + wire.sized(2, wire.sized(3, session))
        empty_tensor = wire.integer(1, FLOAT32) + wire.sized(2, wire.sized(2, b""))
        value = wire.sized(1, SESSION_START_TAG.encode()) + wire.sized(8, empty_tensor)
        value += wire.sized(9, wire.sized(1, plugin_data))
        return (wire.double(1, start) if start else b"") + wire.sized(5, wire.sized(1, value))

    def warn_of_losses(self, run: Run, reporter: Reporter) -> None:
        hidden = {tag: count for tag, series in run.series.items() if (count := _count_hidden(series))}
        if hidden:
            reporter.notify(
                NoticeKind.STEPS_GO_BACK,
                f"steps repeat or go back in {listed(hidden)}, so TensorBoard will hide "
                f"{counted(sum(hidden.values()), 'point')}; see --restarts, --reduce or --step-from index",
                run=run.name,
            )
        media = {key: _count_hidden(series) for key, series in run.media.series.items() if key.kind in PORTABLE}
        if tags := [key.tag for key, count in media.items() if count]:
            reporter.notify(
                NoticeKind.STEPS_GO_BACK,
                f"steps repeat or go back in {listed(tags)}, so TensorBoard will hide "
                f"{counted(sum(media.values()), 'media record')}; see --restarts or --step-from index",
                run=run.name,
            )


def _count_hidden(series: Series) -> int:
    """The number of points that TensorBoard drops because one with the same or a lower step follows."""
    steps = series.steps
    if rises(steps).all():
        return 0
    lowest_later = np.minimum.accumulate(steps[:0:-1])[::-1]
    return int(np.count_nonzero(steps[:-1] >= lowest_later))


FORMAT = TfEvents()
