"""Writing curves as records of one scalar each."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from tbbridge.formats.records.framing import Framing
from tbbridge.formats.records.time_order import in_time_order
from tbbridge.model import Run, Series
from tbbridge.native.records import loops
from tbbridge.native.rows import POINT

if TYPE_CHECKING:
    from numpy.typing import NDArray

_CHUNK_SIZE = 1 << 20
_MOST_BYTES_BESIDES_TAG = 64
# The largest that keeps the time in a file's name at ten digits, so that names sort by time.
_LATEST_NAME_TIME = 9_999_999_999


def scalar_records(
    curves: Mapping[str, Series], framing: Framing, stored_times: Callable[[NDArray[np.float64]], NDArray[Any]]
) -> Iterator[bytes]:
    """The points as records, in time order but with each curve's own order kept. An unknown time becomes 0.

    `stored_times` turns seconds into the format's 8-byte numbers.
    """
    if not any(map(len, curves.values())):
        return
    tags = [tag.encode() for tag in curves]
    all_tags, tag_bounds = b"".join(tags), np.cumsum([0, *map(len, tags)], dtype=np.int64).tobytes()
    per_chunk = max(_CHUNK_SIZE // (max(map(len, tags)) + _MOST_BYTES_BESIDES_TAG), 64)
    for numbers, points, order in in_time_order(list(curves.values())):
        for start in range(0, len(order), per_chunk):
            chosen = order[start : start + per_chunk]
            rows = np.empty(len(chosen), POINT)
            rows["step"], rows["value"] = points.steps.take(chosen), points.values.take(chosen)
            rows["tag"] = numbers.take(chosen)
            rows["time"] = stored_times(points.wall_times.take(chosen)).view(np.uint64)
            yield loops.encode_scalars(rows.tobytes(), all_tags, tag_bounds, framing.checksummed)


def start_time(run: Run) -> int:
    """The whole second in which the run's curves start, or 0 if that is unknown."""
    firsts = [float(curve.wall_times[0]) for curve in run.series.values() if len(curve)]
    return int(min((time for time in firsts if 0 < time <= _LATEST_NAME_TIME), default=0))
