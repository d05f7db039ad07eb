"""Whether a row of numbers goes somewhere, as a training's do and those of folds, classes or samples do not."""

from __future__ import annotations

import numpy as np

from tbbridge.arrays import Floats, falls
from tbbridge.model import Series

#: Fewer values than this are in order by chance too often.
FEWEST_VALUES = 5
#: The correlation of order and size that is a trend: so many times what chance gives, or this much in a short row.
_TIMES_CHANCE, _CLEAR_CORRELATION = 3.1, 0.65


def trend_of(values: Floats) -> float:
    """Spearman's correlation of order and size, from -1 for values that fall to 1. Spikes do no harm to it."""
    _, codes, counts = np.unique(values[np.isfinite(values)], return_inverse=True, return_counts=True)
    if len(codes) < FEWEST_VALUES or len(counts) < 2:
        return 0.0
    return float(np.corrcoef((np.cumsum(counts) - counts / 2)[codes], np.arange(len(codes)))[0, 1])


def has_trend(series: Series, *, beyond_doubt: bool = False) -> bool:
    """Whether values rise or fall, up to where the steps first go back. No trend of under ten is `beyond_doubt`."""
    values = series.values[: np.append(falls(series.steps), True).argmax() + 1]
    strength = abs(trend_of(values))
    return strength * len(values) ** 0.5 >= _TIMES_CHANCE or (strength >= _CLEAR_CORRELATION and not beyond_doubt)
