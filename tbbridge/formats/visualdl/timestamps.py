"""VisualDL's timestamps, which are seconds or milliseconds."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from tbbridge.formats.base import Precision
from tbbridge.model import Series

#: Timestamps were seconds up to version 2.0.2 and are milliseconds since. One below this counts as seconds.
FIRST_IN_MILLISECONDS = 2_000_000_000
_LARGEST_TIMESTAMP = 2.0**62


def to_seconds(timestamp: int) -> float:
    return float(timestamp) if timestamp < FIRST_IN_MILLISECONDS else float(timestamp) / 1000


def to_timestamps(seconds: NDArray[np.float64]) -> NDArray[np.int64]:
    """Milliseconds, or whole seconds for times so early (elapsed times, mostly) that they would be misread."""
    with np.errstate(over="ignore"):
        milliseconds = np.rint(seconds * 1000)
    timestamps = np.where(milliseconds < FIRST_IN_MILLISECONDS, np.rint(seconds), milliseconds)
    return np.clip(timestamps, -_LARGEST_TIMESTAMP, _LARGEST_TIMESTAMP).astype(np.int64)


def to_timestamp(seconds: float) -> int:
    return int(to_timestamps(np.array([seconds], np.float64))[0])


def has_early_fractions(series: Series) -> bool:
    """Whether `to_timestamps` rounds any of the curve's times to a whole second."""
    early = series.wall_times[series.wall_times < FIRST_IN_MILLISECONDS / 1000]
    return len(early) > 0 and bool((early != np.rint(early)).any())


class TimestampPrecision(Precision):
    def apply(self, series: Series) -> Series:
        rounded = super().apply(series)
        timestamps = to_timestamps(np.where(np.isfinite(series.wall_times), series.wall_times, 0.0))
        seconds = np.where(timestamps < FIRST_IN_MILLISECONDS, timestamps, timestamps / 1000)
        return Series(rounded.steps, seconds, rounded.values)
