"""Whether a row of numbers goes somewhere, as a training's do and those of folds, classes or samples do not."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tbbridge.formats.conventions.words import Role, phase_within, words_of
from tbbridge.formats.tables.roles import headings
from tbbridge.model import Run, Series

#: Fewer values than this are in order by chance too often.
_FEWEST_VALUES = 5
#: The correlation of order and size that is a trend: so many times what chance gives, or this much in a short row.
_TIMES_CHANCE, _CLEAR_CORRELATION = 3.1, 0.65


def has_trend(series: Series, *, beyond_doubt: bool = False) -> bool:
    """Whether later values are higher or lower than earlier ones, up to where the steps first go back.

    Ranks are compared, so spikes do no harm. No trend of under ten values is `beyond_doubt`.
    """
    restarts = np.flatnonzero(np.diff(series.steps) < 0)
    values = series.values[: restarts[0] + 1] if len(restarts) else series.values
    _, codes, counts = np.unique(values[np.isfinite(values)], return_inverse=True, return_counts=True)
    if len(codes) < _FEWEST_VALUES or len(counts) < 2:
        return False
    ranks = (np.cumsum(counts) - counts / 2)[codes]
    correlation = abs(np.corrcoef(ranks, np.arange(len(ranks)))[0, 1])
    is_beyond_doubt = correlation >= _TIMES_CHANCE / np.sqrt(len(ranks))
    return bool(is_beyond_doubt or (correlation >= _CLEAR_CORRELATION and not beyond_doubt))


def by_trends(run: Run, metrics: Sequence[str], *, is_result: bool, is_log: bool) -> bool | None:
    """Whether the run of a table is a training, or None if only names can tell.

    `is_result` and `is_log` say what the file is named like.
    """
    axis, curves = run.step_column or "", [run.series[tag] for tag in metrics]
    if headings.is_counter(axis):
        is_episodic = headings.role_of(axis) is Role.CYCLE  # a test has episodes too, but gets no better
        return (is_episodic and any(has_trend(curve, beyond_doubt=True) for curve in curves)) or None
    if headings.may_count(axis):
        return (not is_result and any(map(has_trend, curves))) or None
    is_numbered = not axis or headings.key(axis) in headings.AXES + headings.ROW_NUMBERS
    if is_numbered and any(has_trend(run.series[tag]) for tag in metrics if _is_of_training(tag)):
        return True
    is_sweep = not (is_numbered or any("loss" in tag.lower() for tag in metrics))
    is_level = any(len(curve) >= _FEWEST_VALUES for curve in curves) and not any(map(has_trend, curves))
    return False if (is_sweep or is_level) and not is_log else None


def _is_of_training(tag: str) -> bool:
    """As `train_acc` and `episode_scores` are, but not `recall`."""
    return phase_within(tag) == "train" or any(map(headings.is_counter, words_of(tag)))
