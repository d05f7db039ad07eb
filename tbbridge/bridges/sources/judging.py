"""Whether a run that a search found is a training, and not a test's figures, timings or a table of results."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tbbridge.arrays import rises
from tbbridge.formats.conventions.file_names import HISTORY_WORDS
from tbbridge.formats.conventions.words import (
    SETTING_WORDS,
    Role,
    Words,
    goal_of,
    is_named_for_curves,
    is_named_like_log,
    mentions_metric,
    names_speed,
    phase_within,
    words_of,
)
from tbbridge.formats.tables.roles import headings
from tbbridge.formats.tables.roles.trends import FEWEST_VALUES, has_trend, trend_of
from tbbridge.model import Run, Series

#: A curve whose name is no metric's needs so many points, as a speed or in a file named like a log, to be a training's.
_FEWEST_NAMELESS = 20
#: The least share of a training's rows that go on to a later step.
_MOSTLY = 0.75
#: Words in the names of tables and texts of results.
_RESULT_NAMES = Words(
    "ablation benchmark benchmarks best class classes compare comparison eval evaluation final leaderboard predictions"
    " preds report robustness scores submission summary test testing trials"
)
#: A table of means over seeds has one of the former in its name, and one of the latter in a tag.
_MEANS, _SPREADS = Words("agg aggregate* average* avg mean means seeds summary"), Words("std stdev stddev sd sem ci")
#: A file of these is a training's even if the agent learned nothing.
_SURE_CURVES = Words("reward rewards train")


def looks_trained(run: Run, stem: str, file_names: Sequence[str], *, is_console: bool, is_whole: bool) -> bool:
    """`run` is from the files' start, unless it `is_whole`. `stem` is empty for the files of a folder."""
    # The nameless columns of `acc_01.txt` may be an accelerometer's.
    is_log = any(is_named_like_log(name) or "loss" in name.lower() for name in file_names)
    sizes = {tag: len(series) if is_whole else _FEWEST_NAMELESS for tag, series in run.series.items()}
    metrics = [tag for tag, size in sizes.items() if _is_metric(tag) and (size > 1 or _starts(run, tag, stem))]
    if not (metrics or is_console) and _is_named_elsewhere(run, stem):
        metrics = [tag for tag, size in sizes.items() if size > 1]
    # A job that crashed while it loaded its data leaves mostly guesses, such as `99/99 valid slices`.
    is_guessed = is_console and 2 * len(run.doubts) >= len(run.series)
    # A benchmark may print nothing but its speed, into a file of any name.
    telling = [size for tag, size in sizes.items() if is_log or (is_console and names_speed(tag))]
    if not metrics and (is_guessed or max(telling, default=0) < _FEWEST_NAMELESS):
        return False
    has_loss, is_named_so = any("loss" in tag.lower() for tag in metrics), any(map(is_named_for_curves, file_names))
    is_result = is_named_for_results(stem)
    axis, curves = run.step_column or "", [run.series[tag] for tag in metrics]
    has_epochs = "epoch" in run.series or headings.role_of(axis) in (Role.EPOCH, Role.CYCLE)
    lists_tries = is_whole and bool(curves) and all(map(_lists_tries, metrics, curves))
    if lists_tries and (is_console or axis) and not (has_loss or has_epochs):
        return False
    if is_console:
        return not is_result or (has_loss and (is_named_so or has_epochs))
    if _MEANS.any_in(stem) and any(map(_SPREADS.any_in, run.series)):
        return False
    if headings.is_counter(axis):
        # A test has episodes too, but gets no better.
        is_test = _RESULT_NAMES.any_in(stem) and headings.role_of(axis) is Role.CYCLE
        if curves and all(map(_lists_durations, curves)):
            return False
        return not is_test or any(has_trend(curve, beyond_doubt=True) for curve in curves)
    # Rows that count no steps may be models or classes.
    is_history = (is_named_so or has_loss) and not is_result
    trending = [tag for tag in metrics if has_trend(run.series[tag])]
    if headings.may_count(axis):
        return is_history or (bool(trending) and not is_result)
    is_numbered = not axis or headings.key(axis) in headings.AXES + headings.ROW_NUMBERS
    if is_numbered and any(map(_is_of_training, trending)):
        return True
    is_sweep = not (is_numbered or has_loss)
    is_level = not trending and any(len(curve) >= FEWEST_VALUES for curve in curves)
    return is_history and (is_log or any(map(_SURE_CURVES.any_in, file_names)) or not (is_sweep or is_level))


def is_named_for_results(stem: str) -> bool:
    return _RESULT_NAMES.any_in(stem) and not HISTORY_WORDS.any_in(stem)


def _lists_tries(tag: str, curve: Series) -> bool:
    """Whether a few points are merely numbered, and get no better, as the scores of folds or revisions do."""
    if len(curve) >= _FEWEST_NAMELESS or (curve.steps.max() > len(curve) and curve.steps[0] < curve.steps.max()):
        return False
    return not has_trend(curve) or goal_of(tag) == ("min" if trend_of(curve.values) > 0 else "max")


def _lists_durations(curve: Series) -> bool:
    """Whether a few steps say how long each of several models trained: 35, 35, 50, 35, 60."""
    is_short = 2 < len(curve) < _FEWEST_NAMELESS and curve.steps[0] > 1
    return bool(is_short and rises(curve.steps).mean() < _MOSTLY and len(set(np.diff(curve.steps))) > 2)


def _is_metric(tag: str) -> bool:
    """`loss/class_weights` is a setting."""
    return mentions_metric(tag) and SETTING_WORDS.entry_for("".join(words_of(tag)[-1:])) is None


def _is_of_training(tag: str) -> bool:
    """As `train_acc` and `episode_scores` are, but not `recall`."""
    return phase_within(tag) == "train" or any(map(headings.is_counter, words_of(tag)))


def _starts(run: Run, tag: str, stem: str) -> bool:
    """Whether a lone point is the loss of a training's first epoch, as `train_loss` at step 1 is."""
    is_counted = run.step_column is not None or "epoch" in run.series
    is_of_training = phase_within(tag) == "train" or "history" in words_of(stem)
    return is_counted and is_of_training and "loss" in tag.lower() and run.series[tag].steps[0] <= 1


def _is_named_elsewhere(run: Run, stem: str) -> bool:
    """Whether a table has metrics under other names: models in `acc.csv`, or the value of a chart that was exported."""
    is_counted = headings.is_counter(run.step_column or "")
    is_exported = len(run.series) == 1 and all(np.isfinite(each.wall_times).all() for each in run.series.values())
    return (is_counted and is_exported) or (_is_metric(stem) and (is_counted or all(map(phase_within, run.series))))
