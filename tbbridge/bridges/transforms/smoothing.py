"""Smoothing, over the finite points of a curve in stored order."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from tbbridge.arrays import Floats
from tbbridge.bridges.transforms.options import GivenOptions
from tbbridge.bridges.transforms.stage import Stage, on_each_curve
from tbbridge.model import Series

_GAUSSIAN_REACH = 4  # deviations to either side
# A Fourier transform spreads the rounding error of one huge value over the whole curve, so it is the last resort.
_MOST_DIRECT_PRODUCTS = 2e9


def smoothing(given: GivenOptions) -> Iterator[Stage]:
    amount = given.finite_number("smooth", given["smooth"])
    average, is_valid, expected = {
        "exponential": (exponential, 0 <= amount < 1, "a weight from 0 to below 1 (or points, with --window moving)"),
        "moving": (moving, amount >= 1 and amount.is_integer(), "a whole number of points with --window moving"),
        "gaussian": (gaussian, amount > 0, "a deviation above 0 with --window gaussian"),
    }[given.get("window", "exponential")]
    if not is_valid:
        raise given.refusal("smooth", amount, expected)
    yield on_each_curve(smooth, average, amount)


def smooth(average: Callable[[Floats, float], Floats], amount: float, curve: Series) -> Series:
    """As in TensorBoard, NaN and infinities stay as they are and count for nothing, and a flat curve stays flat."""
    finite = np.isfinite(curve.values)
    if amount == 0 or not finite.any() or (curve.values == curve.values[0]).all():
        return curve
    values = curve.values.astype(np.float64)
    with np.errstate(over="ignore", under="ignore"):
        values[finite] = average(values[finite], amount)
    return Series(curve.steps, curve.wall_times, values)


def exponential(values: Floats, weight: float) -> Floats:
    """The running `last * weight + (1 - weight) * value`, divided by `1 - weight**count` to undo its start at zero."""
    running = values * (1 - weight)
    # Each pass doubles the number of earlier points that every sum includes.
    reach = 1
    while reach < len(values) and weight**reach > 0:
        running[reach:] += weight**reach * running[:-reach]
        reach *= 2
    debiased: Floats = running / -np.expm1(np.log(weight) * np.arange(1, len(values) + 1))
    return debiased


def moving(values: Floats, points: float) -> Floats:
    """The mean of each value and those before it, `points` in all, or as many as there are."""
    count = len(values)
    width = int(min(points, count))
    # A window is the head of one block and the tail of the block before. Differences of one
    # running total would be simpler, but would lose every digit after a spike.
    blocks = np.pad(values, (0, -count % width)).reshape(-1, width)
    sums = blocks.cumsum(axis=1)
    sums[1:, :-1] += blocks[:-1, :0:-1].cumsum(axis=1)[:, ::-1]
    means: Floats = sums.ravel()[:count] / np.minimum(np.arange(1, count + 1), width)
    return means


def gaussian(values: Floats, deviation: float) -> Floats:
    """A centred average. Near the ends, the weights of the points that exist add up to one."""
    count = len(values)
    reach = int(min(_GAUSSIAN_REACH * deviation + 0.5, count - 1))
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / deviation) ** 2)
    weights /= weights.sum()
    sums: Floats
    if count * len(weights) <= _MOST_DIRECT_PRODUCTS:
        sums = np.convolve(values, weights)
    else:
        size = 1 << (count + 2 * reach).bit_length()
        sums = np.fft.irfft(np.fft.rfft(values, size) * np.fft.rfft(weights, size), size)
    below = np.concatenate(([0], weights.cumsum()))
    position = np.arange(count)
    present = below[np.minimum(reach + count - position, len(weights))] - below[np.maximum(reach - position, 0)]
    means: Floats = sums[reach : reach + count] / present
    return means
