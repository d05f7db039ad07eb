"""Working out one curve from several, point by point, for --combine and for expressions."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from tbbridge.arrays import Floats
from tbbridge.bridges.transforms.alignment import Alignment, share_steps
from tbbridge.model import Series
from tbbridge.wording import counted


def pointwise(operation: Callable[..., Floats], curves: Sequence[Series]) -> tuple[Series | None, str]:
    """`operation` on the values of `curves`, over the steps that all of them span, and a remark if those differ.

    Each point has the time of its latest part. There is no curve if the steps do not overlap.
    """
    if share_steps(curves):
        times = np.fmax.reduce([curve.wall_times for curve in curves])
        return Series(curves[0].steps, times, operation(*(curve.values for curve in curves))), ""
    alignment = Alignment(curves)
    steps = alignment.steps[alignment.covered_by_all]
    if not len(steps):
        return None, ""
    times = np.full(len(alignment.steps), np.nan)
    for curve in alignment.curves:
        places = np.searchsorted(alignment.steps, curve.steps)
        times[places] = np.fmax(times[places], curve.wall_times)
    remarks = {
        "missing steps are interpolated": alignment.interpolates,
        "of points that share a step the last counts": alignment.had_repeats,
        f"it lacks {counted(len(alignment.steps) - len(steps), 'step')} that only some of them reach": (
            len(steps) < len(alignment.steps)
        ),
    }
    said = "; ".join(remark for remark, holds in remarks.items() if holds)
    values = np.concatenate([operation(*table) for table in alignment.tables(steps)])
    return Series(steps, times[alignment.covered_by_all], values), f"differ in their steps{said and ': '}{said}"
