"""Writing a run as an event file that all of TensorBoard's readers show."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from tbbridge.formats.base import Context
from tbbridge.formats.records.narrowing import warn_of_narrowing
from tbbridge.formats.records.scalars import scalar_records, start_time
from tbbridge.formats.tfevents.framing import FRAMING
from tbbridge.formats.tfevents.names import file_name
from tbbridge.model import Run, Series
from tbbridge.native import wire
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import counted, listed


def encode_run(run: Run, context: Context) -> Iterator[tuple[str, Iterable[bytes]]]:
    warn_of_narrowing(run, context.reporter)
    _warn_of_hidden_points(run, context.reporter)
    yield file_name(start_time(run)), itertools.chain(encode_header(run, context.reporter), encode_points(run.series))


def encode_header(run: Run, reporter: Reporter) -> list[bytes]:
    """The records that open a run's file: the version, and any settings."""
    wall_time = float(start_time(run))
    payloads = [struct.pack("<Bd", 0x09, wall_time) + wire.sized(3, b"brain.Event:2")]
    if run.hparams:
        from tbbridge.formats.tfevents.hparams import encode_hparams, needs_text

        payloads.append(encode_hparams(run.hparams, wall_time))
        if names := [name for name, value in run.hparams.items() if needs_text(value)]:
            message = f"hparams that TensorBoard cannot hold as numbers are written as text: {listed(names)}"
            reporter.notify(NoticeKind.PRECISION, message, run=run.name)
    return list(map(FRAMING.frame, payloads))


def encode_points(curves: Mapping[str, Series]) -> Iterator[bytes]:
    """Records that can be appended to any event file."""
    return scalar_records(curves, FRAMING, lambda seconds: seconds)


def _warn_of_hidden_points(run: Run, reporter: Reporter) -> None:
    hidden = {tag: count for tag, series in run.series.items() if (count := _count_hidden(series))}
    if hidden:
        reporter.notify(
            NoticeKind.STEPS_GO_BACK,
            f"steps repeat or go back in {listed(hidden)}, so TensorBoard will hide "
            f"{counted(sum(hidden.values()), 'point')}; see --restarts, --reduce or --step-from index",
            run=run.name,
        )


def _count_hidden(series: Series) -> int:
    """TensorBoard drops a point as soon as one with the same or a lower step follows."""
    steps = series.steps
    if (steps[1:] > steps[:-1]).all():
        return 0
    lowest_later = np.minimum.accumulate(steps[:0:-1])[::-1]
    return int(np.count_nonzero(steps[:-1] >= lowest_later))
