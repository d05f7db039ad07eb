"""Writing curves as records of one float32 scalar each, and media as records of one value each."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, SupportsFloat

import numpy as np
from numpy.typing import NDArray

from tbbridge.formats.records.framing import Framing
from tbbridge.formats.records.time_order import in_time_order
from tbbridge.model import Medium, Run, Series
from tbbridge.native.records import loops
from tbbridge.native.rows import POINT
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import listed

if TYPE_CHECKING:
    from tbbridge.formats.records.media import MediaCodec

_CHUNK_SIZE = 1 << 20
_MOST_BYTES_BESIDES_TAG = 64
_VALUES_PER_CHECK = 1 << 20
# The last time of ten digits. File names hold ten, so that they sort by time.
_LATEST_NAME_TIME = 9_999_999_999


def scalar_records(
    curves: Mapping[str, Series], framing: Framing, stored_times: Callable[[NDArray[np.float64]], NDArray[Any]]
) -> Iterator[bytes]:
    """A record for each point, in chunks that can be appended to any file of the format."""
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


def media_records(media: Iterable[Medium], framing: Framing, codec: MediaCodec) -> Iterator[bytes]:
    """A record for each medium. One that can be copied must be in this format."""
    for medium in media:
        if medium.copy:
            if payload := medium.copy(medium.tag, medium.step):
                yield framing.frame(payload)
        elif samples := medium.samples():
            yield from (framing.frame(codec.payload(medium, sample)) for sample in samples.items)


def start_time(run: Run) -> int:
    """The whole second in which the run's curves start, or else its media; 0 if that is unknown."""
    firsts = [float(each.wall_times[0]) for each in (run.series or run.media.series).values() if len(each)]
    return int(min((time for time in firsts if 0 < time <= _LATEST_NAME_TIME), default=0))


def warn_of_narrowing(run: Run, reporter: Reporter) -> None:
    """Warn of values that float32 does more to than round: it overflows, gives zero, or changes a whole number."""
    harmed: dict[str, dict[str, str]] = {}
    for tag, series in run.series.items():
        if series.values.dtype == np.float32:
            continue
        for start in range(0, len(series), _VALUES_PER_CHECK):
            for harm, example in _harms(series.values[start : start + _VALUES_PER_CHECK]):
                harmed.setdefault(harm, {}).setdefault(tag, example)
    for harm, examples in harmed.items():
        reporter.notify(
            NoticeKind.PRECISION,
            f"float32 {harm} in {listed(examples)} ({next(iter(examples.values()))}); "
            "csv, columns, parquet and hdf5 keep them exact",
            run=run.name,
        )


def _harms(values: NDArray[Any]) -> Iterator[tuple[str, str]]:
    """Each kind of harm that float32 does to `values`, with the first example."""
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        narrow = values.astype(np.float32)
        changed = np.isfinite(values) & (narrow != values)
    if not changed.any():
        return
    overflows = changed & np.isinf(narrow)
    for harm, where in (
        ("overflows to infinity", overflows),
        ("rounds small numbers to zero", changed & (narrow == 0)),
        ("changes whole numbers", changed & ~overflows & (values == np.trunc(values))),
    ):
        if where.any():
            first = int(where.argmax())
            yield harm, f"{_shown(values[first])} becomes {_shown(narrow[first])}"


def _shown(value: SupportsFloat) -> str:
    return repr(float(value)).removesuffix(".0")
