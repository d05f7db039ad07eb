"""`repair --restarts stitch`: the rule of `--restarts stitch`, applied without holding every point.

Only the points on either side of a place where steps fail to rise can tell where a run resumed. The rule is run on
those, and its answer is widened to the points between them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from tbbridge.arrays import Integers
from tbbridge.bridges.transforms.restarts import Superseded, resumptions_of_run
from tbbridge.formats.rewriting import Cut, Edit, Log, Survey
from tbbridge.model import TIMELESS, Key, Series
from tbbridge.notices import Reporter

# The rule goes by the longest of the curves that go back most often, so an outline must be long if its curve is.
_ALL_UP_TO = 256
_THEN_EVERY = 256


class _Outline:
    """A sample of the points of one series. The value of each is its position in the series."""

    def __init__(self) -> None:
        self._parts: list[Series] = []
        self._last = Series([], None, [])
        self._seen = 0

    def add(self, steps: Integers, times: NDArray[np.float64]) -> None:
        """Whether the last point is kept depends on the next one, so it is judged again in the next call."""
        new = Series(steps, times, np.arange(self._seen, self._seen + len(steps), dtype=np.float64))
        self._seen += len(steps)
        points = Series.concatenate([self._last, new])
        stalls = points.steps[1:] <= points.steps[:-1]
        wanted = (points.values < _ALL_UP_TO) | (points.values % _THEN_EVERY == 0) | np.isnan(points.wall_times)
        wanted[1:] |= stalls
        wanted[:-1] |= stalls
        if self._parts and len(self._last) and self._parts[-1].values[-1] == self._last.values[0]:
            wanted[0] = False
        if wanted.any():
            self._parts.append(points.take(wanted))
        self._last = points.take(np.array([-1]))

    def finish(self) -> Series:
        has_last = self._parts[-1].values[-1] == self._last.values[0]
        return Series.concatenate(self._parts if has_last else [*self._parts, self._last])


def survey_for_stitching(log: Log, reporter: Reporter) -> list[tuple[Survey, Edit]]:
    outlines: dict[Survey, dict[Key, _Outline]] = defaultdict(lambda: defaultdict(_Outline))

    def watch(survey: Survey, key: Key, steps: Integers, times: NDArray[np.float64]) -> None:
        if key.kind not in TIMELESS and key.has_tag:
            outlines[survey][key].add(steps, times)

    return [(survey, Edit(cuts=_cuts(outlines[survey]), join=True)) for survey in log.survey(reporter, watch)]


def _cuts(outlines: Mapping[Key, _Outline]) -> dict[Key, Cut]:
    everything = {key: outline.finish() for key, outline in outlines.items()}
    points = {key: everything[key].take(resumes) for key, resumes in resumptions_of_run(everything).items()}
    return {key: Superseded.of(first.values.astype(np.int64), first.steps) for key, first in points.items()}
