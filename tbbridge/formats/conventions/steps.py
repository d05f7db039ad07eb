"""Which counter is the step, and how epochs and their batches become one rising count."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tbbridge.arrays import Mask, changes, distinct, falls, median, rises
from tbbridge.formats.conventions.words import Role, counts_whole_run

if TYPE_CHECKING:
    from numpy.typing import NDArray

#: Above this, floats skip whole numbers.
LARGEST_STEP = 2.0**53


# ---- What a series of numbers does ----


def is_constant(values: NDArray[Any]) -> bool:
    return bool((values == values[0]).all())


def whole(values: NDArray[Any]) -> Mask:
    """Which values are whole numbers that fit int64."""
    if values.dtype.kind == "i":
        return np.ones(len(values), bool)
    with np.errstate(invalid="ignore"):
        return np.asarray((values == np.floor(values)) & (np.abs(values) < 2.0**63))


def seldom_falls(values: NDArray[Any]) -> bool:
    """Whether the values fall only now and then, or each time to the same place. Enough for a counter by name."""
    back = falls(values)
    if back.sum() <= max(len(back) // 4, len(back) > 1):
        return True
    return len(distinct(values[1:][back])) <= max(1, back.sum() // 8) and back.mean() <= 0.5


def keeps_rising(values: NDArray[Any]) -> bool:
    """Whether the values rise far more often than they fall. The stricter test, for where a name proves little."""
    ups, downs = int(rises(values).sum()), int(falls(values).sum())
    if ups >= max(1, 4 * downs):
        return True
    # Short trainings one after another: every fall is back to the start.
    return ups > downs and bool((values[1:][falls(values)] == values[0]).all()) and values[0] == values.min()


# ---- Finding the step ----


@dataclass(eq=False)
class Count:
    """The numbers under a counter's name, from the lines of one print statement or the rows of a table."""

    name: str
    role: Role
    values: NDArray[Any]
    #: Of several steps that count equally well, the one with the lowest rank is taken.
    rank: int = 0
    #: Whether it counts whatever its order, as where several processes print or rows were sorted.
    may_be_unordered: bool = False
    #: The rows that have a value, or None if all have.
    rows: NDArray[np.intp] | None = None

    def beside(self, other: Count) -> NDArray[Any] | None:
        """The values in the rows of `other`, or None if one is missing."""
        if self.rows is None or other.rows is None or np.array_equal(self.rows, other.rows):
            return self.values
        positions = np.searchsorted(self.rows, other.rows).clip(max=len(self.rows) - 1)
        return self.values[positions] if np.array_equal(self.rows[positions], other.rows) else None


def find_counts(counts: Sequence[Count]) -> tuple[Count | None, list[Count]]:
    """The epoch or episode, and the counts that can be the step, the best first.

    In `epoch 2 batch 30 global_step 430` the best is `global_step`, which does not start again.
    """
    outer = next((c for c in counts if c.role is Role.EPOCH and (c.may_be_unordered or seldom_falls(c.values))), None)
    cycles = [count for count in counts if count.role is Role.CYCLE and counts_progress(count, outer)]
    if outer is None and cycles:
        outer = cycles.pop(0)
    steps = [count for count in counts if count.role is Role.STEP and counts_progress(count, outer)] or cycles
    return outer, sorted(steps, key=lambda count: (falls(count.values).any(), count.rank))


def counts_progress(count: Count, outer: Count | None) -> bool:
    """Whether whole numbers move as a step does, given the epoch or episode beside them."""
    values = count.values
    epochs = outer.beside(count) if outer else None
    if is_constant(values):
        return len(values) == 1 or (len(values) == 2 and (epochs is None or is_constant(epochs)))
    if outer is None or epochs is None:
        return count.may_be_unordered or seldom_falls(values)
    if changes(epochs).mean() > 0.9:
        # In `episode 7 steps 212`, once for each episode, `steps` is a length unless it adds up.
        is_too_short = outer.role is Role.CYCLE and len(values) < 4 and not counts_whole_run(count.name)
        return bool((rises(values) | (falls(values) & falls(epochs))).mean() >= 0.9) and not is_too_short
    if count.may_be_unordered or seldom_falls(values):
        return True
    within_epochs = rises(values)[~changes(epochs)]
    return outer.role is Role.EPOCH and count.role is Role.STEP and bool(within_epochs.all())


# ---- Counting on through the epochs ----


def restarts_with(batches: NDArray[Any], epochs: NDArray[Any]) -> bool:
    """Whether `batches` falls back at the start of at least every other epoch."""
    is_new_epoch = np.floor(epochs[1:]) > epochs[:-1]
    return bool((is_new_epoch & falls(batches)).sum() >= 0.5 * max(1, is_new_epoch.sum()))


class EpochScale(NamedTuple):
    """Makes one rising count of epochs and the batches within them."""

    first_epoch: float
    length: float

    @classmethod
    def of(cls, epochs: NDArray[Any], batches: NDArray[Any], totals: NDArray[Any] | None = None) -> EpochScale:
        """`totals` has the 400 of `batch 100/400`, where that is printed."""
        return cls(min(1.0, float(np.floor(epochs.min()))), _epoch_length(batches, totals))

    def steps(self, epochs: NDArray[Any], batches: NDArray[Any]) -> NDArray[np.float64]:
        """The batches of all finished epochs, plus the batch."""
        steps: NDArray[np.float64] = (np.floor(epochs) - self.first_epoch) * self.length + batches
        return steps


def _epoch_length(batches: NDArray[Any], totals: NDArray[Any] | None) -> float:
    low, high = float(batches.min()), float(batches.max())
    if totals is not None and totals.max() >= high:
        return max(float(totals.max()), high + (low == 0))
    strides = np.diff(batches[:1000])
    strides = strides[strides > 0]
    stride = median(strides) if len(strides) else 1.0
    # Batches 0, 100, 200 and 300 are printed from an epoch of 400, and so are 100, 200, 300 and 400.
    return float(np.floor(high + stride - low)) if low < stride else high
