"""One point for each step, or for each bin of steps."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tbbridge.arrays import LOWEST_STEP, Floats, Integers, stretches
from tbbridge.bridges.transforms.settings import Settings
from tbbridge.bridges.transforms.stage import Stage, on_each_curve
from tbbridge.model import Series


def stages(settings: Settings) -> Iterator[Stage]:
    yield on_each_curve(reduce_steps, settings.whole_number("bin", 1, least=1), settings.choice("reduce", "mean"))


def reduce_steps(width: int, how: str, curve: Series) -> Series:
    """A bin starts at a multiple of `width`, which becomes its step. Its time is that of its last point."""
    into_bin = curve.steps % width
    bins = np.where(curve.steps < LOWEST_STEP + into_bin, LOWEST_STEP, curve.steps - into_bin)
    order = np.argsort(bins, kind="stable")
    starts, counts = stretches(bins[order])
    chosen = order[starts if how == "first" else starts + counts - 1]
    with np.errstate(all="ignore"):
        values = (
            curve.values[chosen] if how in ("first", "last") else _summarise(how, curve.values[order], starts, counts)
        )
    return Series(bins[chosen], curve.wall_times[chosen], values)


def _summarise(how: str, values: Floats, starts: Integers, counts: Integers) -> Floats:
    if how in ("min", "max"):
        return (np.minimum if how == "min" else np.maximum).reduceat(values, starts)
    sums: Floats = np.add.reduceat(values.astype(np.float64), starts)
    if how == "sum":
        return sums
    if how == "mean":
        return sums / counts
    deviations = values - np.repeat(sums / counts, counts)
    spread: Floats = np.sqrt(np.add.reduceat(deviations**2, starts) / (counts - 1))
    return spread
