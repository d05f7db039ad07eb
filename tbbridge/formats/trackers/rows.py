"""From a tracker's rows of (tag, step, time, value) to runs, with one note for all that is not read."""

from __future__ import annotations

import contextlib
import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from tbbridge.formats.conventions.settings import as_hparams
from tbbridge.model import SCALAR, Content, Run, Series, sum_contents
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import counted, counted_names, listed

Step = int | float | Decimal

_POINT_SIZE = 24
_STEP_LIMIT = 2**63
_MOST_DECIMALS = 6
_NON_FINITE = frozenset({"nan", "inf", "-inf", "infinity", "-infinity"})


class Rows:
    """Gathers the runs of one store, one after another: `add` each value, take the `run`, and at the end `report`."""

    def __init__(self, label: str, reporter: Reporter) -> None:
        self._label, self._reporter = label, reporter
        self._points: defaultdict[str, list[tuple[Step | None, float, float]]] = defaultdict(list)
        self._whole: dict[str, Series] = {}
        self._others: list[Content] = []
        self._names: set[str] = set()
        self._namesakes: dict[str, None] = {}
        self._unread: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._remarks: defaultdict[tuple[NoticeKind, str], dict[str, None]] = defaultdict(dict)

    def add(self, tag: str, step: Step | None, time: float | None, value: object) -> None:
        """One logged value, with its time in seconds. The texts `NaN` and `Infinity` are numbers; other text is not."""
        if isinstance(value, int | float) or (isinstance(value, str) and value.lower() in _NON_FINITE):
            with contextlib.suppress(OverflowError):
                self._points[tag].append((step, math.nan if time is None else time, float(value)))
                return
        if value is not None:
            self.count(tag, "text" if isinstance(value, str) else "other", len(str(value)))

    def add_series(self, tag: str, series: Series) -> None:
        """All points of a curve at once."""
        self._whole[tag] = series

    def count(self, tag: str, kind: str, size: int = 0, records: int = 1) -> None:
        """A value under a tag that is no number, such as an `image`. It is listed in the run's contents."""
        self._others.append(Content(tag, kind, records, size))

    def remark(self, tag: str, remark: str, kind: NoticeKind = NoticeKind.INFERRED) -> None:
        """How a curve was read, in words that follow `in 2 curves ('a', 'b'),`."""
        self._remarks[kind, remark][tag] = None

    def pass_over(self, noun: str, name: str = "", count: int = 1) -> None:
        """Something that has no place in a run: `pass_over("artifact", "model.pt")`, `pass_over("console line")`."""
        if count:
            self._unread[noun][name] += count

    def run(self, name: str, settings: Mapping[Any, Any], run_id: str = "") -> Run:
        """The run of all values since the last one. `settings` may be nested.

        `run_id` is added to a name that an earlier run has, so give the oldest run first.
        """
        if run_id and name in self._names:
            self._namesakes[name] = None
            while name in self._names:
                name += f"-{run_id}"
        self._names.add(name)
        series = {tag: self._series(tag, points) for tag, points in self._points.items() if points} | self._whole
        scalars = [Content(tag, SCALAR, len(curve), len(curve) * _POINT_SIZE) for tag, curve in series.items()]
        run = Run(name, series, as_hparams(settings), contents=sum_contents([*scalars, *self._others]))
        self.discard()
        return run

    def discard(self) -> None:
        """Forget the values since the last run."""
        self._points.clear()
        self._whole.clear()
        self._others.clear()

    def report(self) -> None:
        """Say once, for all runs, what was guessed and what was passed over."""
        if self._namesakes:
            message = f"several runs are called {listed(self._namesakes)}; all but the first get their ID added"
            self._reporter.notify(NoticeKind.INFERRED, message, path=self._label)
        for (kind, remark), tags in self._remarks.items():
            message = f"in {counted_names(tags, 'curve')}, {remark}"
            self._reporter.notify(kind, message, path=self._label, names=tags)
        if self._unread:
            phrases = (
                counted(names.total(), noun) + (f" ({listed(filter(None, names))})" if any(names) else "")
                for noun, names in self._unread.items()
            )
            everything = (name for names in self._unread.values() for name in names if name)
            message = f"passed over {', '.join(phrases)}"
            self._reporter.notify(NoticeKind.PASSED_OVER, message, path=self._label, names=everything)

    def _series(self, tag: str, points: list[tuple[Step | None, float, float]]) -> Series:
        steps, times, values = zip(*points, strict=True)
        return Series(self.whole_steps(tag, list(steps)), times, values)

    def whole_steps(self, tag: str, steps: list[Any]) -> list[int]:
        """The steps of a curve, with those that are missing filled in and fractions scaled away."""
        if set(map(type, steps)) == {int} and max(map(abs, steps)) < _STEP_LIMIT:
            return steps
        # By way of text, so that the float 0.1 has one decimal.
        exact = [Decimal(str(step)).normalize() if _is_step(step) else None for step in steps]
        known = [step for step in exact if step is not None]
        if not known:
            self.remark(tag, "no point has a step, so they are numbered from 0")
            return list(range(len(steps)))
        if len(known) < len(steps):
            self.remark(tag, "a point with no step gets that of the point before, or 0")
        decimals = max(0, *(-int(step.as_tuple().exponent) for step in known))
        scale = 10**decimals
        if decimals > _MOST_DECIMALS or max(map(abs, known)) * scale >= _STEP_LIMIT:
            scale = 10**_MOST_DECIMALS if max(map(abs, known)) * 10**_MOST_DECIMALS < _STEP_LIMIT else 1
            self.remark(
                tag, f"steps have fractions, so they are multiplied by {scale:,} and rounded", NoticeKind.PRECISION
            )
        elif decimals:
            self.remark(tag, f"steps have fractions, so they are multiplied by {scale:,}", NoticeKind.CAUTION)
        whole = [0]
        for step in exact:
            whole.append(whole[-1] if step is None else round(step * scale))
        return whole[1:]


def _is_step(step: Any) -> bool:
    return type(step) in (int, float, Decimal) and abs(step) < _STEP_LIMIT
