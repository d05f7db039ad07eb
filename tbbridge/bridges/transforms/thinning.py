"""Fewer points that draw the same picture."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tbbridge.arrays import Floats, Integers, Mask
from tbbridge.bridges.transforms.settings import Settings
from tbbridge.bridges.transforms.stage import Stage, on_each_curve
from tbbridge.model import Series


def stages(settings: Settings) -> Iterator[Stage]:
    yield on_each_curve(thin, settings.whole_number("max_points", 2, least=2))


def thin(most: int, curve: Series) -> Series:
    return curve if len(curve) <= most else curve.take(landmarks(curve.values, most))


def landmarks(values: Floats, most: int) -> Integers:
    """At most `most` positions, in order: both ends, and the extremes of equal stretches between them."""
    if len(values) <= most:
        return np.arange(len(values))
    inner, room = values[1:-1], most - 2
    count = max(room // (2 if np.isfinite(inner).all() else 3), 1)
    chosen = extremes(inner, np.arange(count) * len(inner) // count)[:room]
    return np.unique(np.concatenate(([0], chosen + 1, [len(values) - 1])))


def extremes(values: Floats, starts: Integers) -> Integers:
    """For the stretches that begin at `starts`: where each is highest, then lowest, then first not finite."""
    finite = np.isfinite(values)
    numbers = np.where(finite, values, np.nan)
    sizes = np.diff(starts, append=len(values))
    kinds = [numbers == np.repeat(extreme.reduceat(numbers, starts), sizes) for extreme in (np.fmax, np.fmin)]
    return np.concatenate([_first_from(starts, kind) for kind in (*kinds, ~finite)])


def _first_from(starts: Integers, mask: Mask) -> Integers:
    """The first true position at or after each start, where there is one."""
    positions = np.flatnonzero(mask)
    found = np.searchsorted(positions, starts)
    return positions[found[found < len(positions)]]
