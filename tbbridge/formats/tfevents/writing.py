"""Writing a run as an event file that all of TensorBoard's readers show."""

from __future__ import annotations

import struct
from collections.abc import Mapping

import numpy as np

from tbbridge.formats.records.writing import RecordWriter
from tbbridge.formats.tfevents.names import SESSION_START_TAG
from tbbridge.formats.tfevents.scanning import FRAMING
from tbbridge.formats.tfevents.tensors import FLOAT32
from tbbridge.model import HParam, Run, Series
from tbbridge.native import wire
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import counted, listed


class EventWriter(RecordWriter):
    framing = FRAMING

    def first_payload(self, start: int) -> bytes:
        """The event that gives the file's version."""
        return struct.pack("<Bd", 0x09, start) + wire.sized(3, b"brain.Event:2")

    def hparams_payload(self, run: Run, hparams: Mapping[str, HParam], start: int) -> bytes:
        """The event that starts a session of the hparams plug-in.

        It declares no experiment. TensorBoard would apply one run's experiment to all runs, whereas without one it
        shows every hparam and metric of every run.
        """
        from tbbridge.formats.tfevents.messages import Event, HParamsData

        data = HParamsData()
        data.session_start_info.start_time_secs = start
        for name, value in hparams.items():
            stored = data.session_start_info.hparams.add(key=name).value
            if isinstance(value, bool):
                stored.bool_value = value
            elif isinstance(value, str):
                stored.string_value = value
            else:
                stored.number_value = value
        event = Event(wall_time=start)
        event.summary.value.add(
            tag=SESSION_START_TAG,
            metadata={"plugin_data": {"plugin_name": "hparams", "content": data.SerializeToString()}},
            tensor={"dtype": FLOAT32, "tensor_shape": {"dim": [{"size": 0}]}},
        )
        return bytes(event.SerializeToString())

    def warn_of_losses(self, run: Run, reporter: Reporter) -> None:
        super().warn_of_losses(run, reporter)
        hidden = {tag: count for tag, series in run.series.items() if (count := _count_hidden(series))}
        if hidden:
            reporter.notify(
                NoticeKind.STEPS_GO_BACK,
                f"steps repeat or go back in {listed(hidden)}, so TensorBoard will hide "
                f"{counted(sum(hidden.values()), 'point')}; see --restarts, --reduce or --step-from index",
                run=run.name,
            )


def _count_hidden(series: Series) -> int:
    """The number of points that TensorBoard drops because one with the same or a lower step follows."""
    steps = series.steps
    if (steps[1:] > steps[:-1]).all():
        return 0
    lowest_later = np.minimum.accumulate(steps[:0:-1])[::-1]
    return int(np.count_nonzero(steps[:-1] >= lowest_later))
