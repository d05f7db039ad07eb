"""The x axis of each curve: the tag that `define_metric` names, or else W&B's own count of rows."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tbbridge.arrays import Floats, Integers
from tbbridge.formats.conventions.steps import LARGEST_STEP
from tbbridge.formats.wandb.history import ROW_STEP, HistoryTable
from tbbridge.model import Run, Series
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.wording import listed

_CLOCKS = ("_runtime", "_timestamp")
_OVERRIDE = "--step _step counts rows instead"


class Definitions:
    """Follows the metric records in their order, as the client does.

    A tag that is logged with no definition of its own takes that of a glob, and keeps it when the glob changes.
    """

    def __init__(self) -> None:
        # The axis of each name and of each glob's prefix; empty for one that is defined without an axis.
        self._named: dict[str, str] = {}
        self._globs: dict[str, str] = {}
        self._logged: set[str] = set()  # since the last definition
        self._ambiguous: set[str] = set()

    def saw(self, tags: Iterable[str]) -> None:
        self._logged.update(tags)

    def add(self, metric: Any) -> None:
        self._expand_globs()
        axis = _unescaped(metric.step_metric)
        if not axis and 0 < metric.step_metric_index <= len(self._named):
            axis = list(self._named)[metric.step_metric_index - 1]
        if metric.name or metric.glob_name:
            known = self._named if metric.name else self._globs
            key = _unescaped(metric.name or metric.glob_name.removesuffix("*"))
            known[key] = axis if axis or metric.control.overwrite else known.get(key, "")
            self._ambiguous.discard(key)

    def _expand_globs(self) -> None:
        for tag in sorted(self._logged):
            prefixes = [prefix for prefix in self._globs if tag.startswith(prefix)]
            if prefixes and tag not in self._named and not tag.startswith("_"):
                # The client takes any of the globs that match.
                self._named[tag] = self._globs[max(prefixes, key=len)]
                if len({self._globs[prefix] for prefix in prefixes}) > 1:
                    self._ambiguous.add(tag)
        self._logged.clear()

    def axes(self, tags: Collection[str], step: str | None, file: File, reporter: Reporter) -> dict[str, str]:
        """The axis of each tag that has one other than `_step`. `step` overrides the definitions."""
        if step == ROW_STEP:
            return {}
        if step and step in tags:
            return dict.fromkeys(tags, step)
        if step:
            reporter.notify(NoticeKind.ADVICE, f"--step has no effect here: {step!r} is not logged", path=file.label)
        self._expand_globs()
        axes = {tag: axis for tag in tags if (axis := self._named.get(tag)) and axis != ROW_STEP}
        if ambiguous := sorted(self._ambiguous - set(axes.values())):
            message = f"several define_metric globs match {listed(ambiguous)}; the longest gave the axis (see --step)"
            reporter.notify(NoticeKind.INFERRED, message, path=file.label)
        return axes


def _unescaped(name: str) -> str:
    return name.replace("\\.", ".")


def place_curves(
    table: HistoryTable,
    axes: Mapping[str, str],
    fixed_steps: Mapping[str, Floats],
    is_resumed: bool,
    file: File,
    reporter: Reporter,
) -> Run:
    """Every point of the table, at its step. `fixed_steps` has the steps that are known already, and NaN for others."""
    axis_named = functools.cache(lambda name: _DefinedAxis(name, table))
    used = set(axes.values())
    if all(tag in axes or tag in used for tag in table.columns):
        # No curve is plotted against `_step`, so plot each axis against itself, to match the curves.
        axes = {name: name for name in used} | dict(axes)
    run, guesses = Run(""), dict[str, list[str]]()
    for tag, (rows, values) in table.columns.items():
        steps, guess = table.steps[rows], ""
        fixed = fixed_steps.get(tag, np.full(len(rows), np.nan))
        is_open = np.isnan(fixed)
        if tag in axes and is_open.any():
            steps[is_open], guess = axis_named(axes[tag]).place(tag, rows[is_open], is_resumed)
        elif is_open.any() and not is_open.all():
            guess = "points from TensorBoard are at its steps, and those from wandb.log at W&B's _step"
        steps[~is_open] = fixed[~is_open]
        run.series[tag] = Series(steps, table.times[rows], values)
        if guess:
            guesses.setdefault(guess, []).append(tag)
    for guess, tags in guesses.items():
        reporter.notify(NoticeKind.INFERRED, f"{listed(tags)}: {guess}", path=file.label)
    return run


class _DefinedAxis:
    """The values of one tag as steps."""

    def __init__(self, name: str, table: HistoryTable) -> None:
        self._name = name
        self._row_steps = table.steps
        values = table.in_every_row(name)
        self._has_value = ~np.isnan(values)
        # What `step_sync` puts in a row: the latest value, and 0 before the first.
        latest = np.maximum.accumulate(np.where(self._has_value, np.arange(len(values)), 0))
        self._positions = np.nan_to_num(values[latest])
        self._has_begun = np.logical_or.accumulate(self._positions != 0)
        self._is_whole = bool(((self._positions % 1 == 0) & (np.abs(self._positions) < LARGEST_STEP)).all())

    def place(self, tag: str, rows: Integers, is_resumed: bool) -> tuple[NDArray[Any], str]:
        """The steps of a tag's rows, and what was guessed, if anything."""
        axis, positions = f"the axis {self._name!r}", self._positions[rows]
        early = np.count_nonzero(~self._has_begun[rows])
        if fault := self._fault(is_all_early=early == len(rows) > 1):
            return self._row_steps[rows], f"the steps are W&B's _step, since {axis} {fault}"
        if not self._has_value[rows].all():
            return positions, f"a point logged without {axis} is at its latest value, or else at 0; {_OVERRIDE}"
        # The client's 0 looks like a logged one. Only a fresh curve that goes on from one point there is sure.
        if early and tag != self._name and (is_resumed or early > 1 or len(rows) == 1):
            return positions, f"step 0 may only mean that {axis} was not yet logged; {_OVERRIDE}"
        return positions, ""

    def _fault(self, *, is_all_early: bool) -> str:
        """Why the axis cannot give the steps of a curve; empty if it can."""
        if self._name in _CLOCKS:
            return "is a clock; --step-from elapsed gives seconds"
        if not self._is_whole:
            return f"is not in whole numbers; to use it, add --step-from {self._name!r} and a --step-scale"
        if is_all_early or not self._has_value.any():
            return "was missing or 0 at every point; --step names another"
        return ""
