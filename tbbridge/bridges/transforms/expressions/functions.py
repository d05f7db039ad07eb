"""The functions that an expression may call."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tbbridge.arrays import Floats, as_logged, earliest_time, last_reached
from tbbridge.bridges.transforms.expressions.values import (
    Curve,
    MisuseError,
    NoValueError,
    Value,
    as_curve,
    as_number,
    with_values,
)
from tbbridge.bridges.transforms.lookup import Lookup
from tbbridge.formats.conventions.words import goal_of
from tbbridge.model import HParam, Run, Series
from tbbridge.notices import NoticeKind


class Scope(NamedTuple):
    """The run that an expression is worked out for, and the `remarks` on how its value came about."""

    run: Run
    remarks: dict[str, NoticeKind]


class Function(NamedTuple):
    """`call` takes the scope, then the values of `parameters`, then those of `keywords` by name."""

    call: Callable[..., Value]
    parameters: tuple[str, ...] = ("curve",)
    keywords: tuple[str, ...] = ()
    gives_number: bool = True

    def usage(self, name: str) -> str:
        return f"{name}({', '.join([*self.parameters, *(f'{keyword}=...' for keyword in self.keywords)])})"


def _number(value: Value, what: str) -> float:
    if isinstance(value, Curve):
        raise MisuseError(f"{what} must be a number, not a curve")
    return as_number(value)


def _size(amount: Value, keyword: str, points: int) -> float:
    number = _number(amount, f"{keyword}=")
    if 0 < number < 1:
        return round(number * points, 6)  # 0.29 * 100 is just below 29
    if not (0 <= number < math.inf and number == int(number)):
        raise MisuseError(f"{keyword}= takes a number of points, or a share between 0 and 1")
    return number


def _part(value: Value, skip: Value = 0, last: Value | None = None) -> Series:
    """The points that `skip` and then `last` leave."""
    series = as_curve(value).series
    series = series.take(slice(math.floor(_size(skip, "skip", len(series))), None))
    if last is None:
        return series
    return series.take(slice(max(len(series) - math.ceil(_size(last, "last", len(series))), 0), None))


def _values(value: Value, **window: Value) -> Floats:
    if not len(values := _part(value, **window).values):
        raise NoValueError(f"none of its {len(as_curve(value).series):,} points is left")
    return values


def _picked(pick: Callable[[Floats], Any], scope: Scope, value: Value, **window: Value) -> HParam:
    picked = as_logged(pick(_values(value, **window)))
    return picked if isinstance(value, Curve) else value


def _statistic(work_out: Callable[[Floats], Any], scope: Scope, value: Value, **window: Value) -> float:
    return float(work_out(_values(value, **window).astype(np.float64)))


def _deviation(values: Floats) -> Any:
    if len(values) < 2:
        raise NoValueError("one point has no deviation")
    return values.std(ddof=1)


def _count(scope: Scope, value: Value, **window: Value) -> int:
    return len(_part(value, **window))


def _best_of(value: Value, goal: Value | None) -> Callable[[Floats], Any]:
    goal = goal_of(as_curve(value).tag) if goal is None else goal
    if goal not in ("min", "max"):
        raise MisuseError('no name tells whether low or high is best; add goal="min" or goal="max"')
    return np.fmin.reduce if goal == "min" else np.fmax.reduce


def _best(scope: Scope, value: Value, goal: Value | None = None, **window: Value) -> HParam:
    return _picked(_best_of(value, goal) if isinstance(value, Curve) else np.max, scope, value, **window)


def _at(scope: Scope, value: Value, step: Value) -> float:
    series, wanted = as_curve(value).series, _number(step, "the step")
    place = last_reached(series.steps, wanted)
    if place is None or wanted > series.steps.max():
        raise NoValueError(f"step {wanted} lies outside the curve")
    if series.steps[place] != wanted:
        scope.remarks[f"there is no point at step {wanted}, so the one before counts"] = NoticeKind.INFERRED
    return as_logged(series.values[place])


def _at_best(scope: Scope, value: Value, other: Value, goal: Value | None = None) -> HParam:
    if not isinstance(value, Curve):
        return value
    series, guide = value.series, as_curve(other).series
    places = np.flatnonzero(guide.values == _best_of(other, goal)(guide.values))
    if not len(places) or guide.steps[places[0]] < series.steps.min():
        raise NoValueError("the curve has no point by the step where the other is best")
    if guide.steps[places[0]] not in series.steps:
        scope.remarks["there is no point at the best step, so the one before counts"] = NoticeKind.INFERRED
    return as_logged(series.values.dtype.type(Lookup(series).values_for(guide)[places[0]]))


def _first_met(condition: Value) -> Series:
    if not isinstance(condition, Curve):
        raise NoValueError("its condition is on no curve")
    if not condition.is_condition:
        raise MisuseError("this takes a condition, such as acc >= 0.9")
    if not condition.series.values.any():
        raise NoValueError("the target is never met")
    return condition.series.take(np.flatnonzero(condition.series.values)[:1])


def _step_to(scope: Scope, condition: Value) -> int:
    return int(_first_met(condition).steps[0])


def _seconds_since_start(run: Run, time: float) -> float:
    if math.isnan(seconds := time - earliest_time(run.series.values())):
        raise NoValueError("there are no wall times")
    return round(seconds, 6)  # the rest is the rounding of seconds since 1970


def _time_to(scope: Scope, condition: Value) -> float:
    return _seconds_since_start(scope.run, float(_first_met(condition).wall_times[0]))


def _duration(scope: Scope) -> float:
    ends = [np.fmax.reduce(curve.wall_times, initial=np.nan) for curve in scope.run.series.values()]
    return _seconds_since_start(scope.run, float(np.fmax.reduce(ends, initial=np.nan)))


def _cumsum(scope: Scope, value: Value) -> Curve:
    series = as_curve(value).series
    return Curve(with_values(series, np.cumsum(series.values, dtype=np.float64)))


def _diff(scope: Scope, value: Value) -> Curve:
    series = as_curve(value).series
    if len(series) < 2:
        raise NoValueError("one point has no difference")
    return Curve(with_values(series.take(slice(1, None)), np.diff(series.values.astype(np.float64))))


def _each(change: np.ufunc, scope: Scope, value: Value) -> Value:
    series = as_curve(value).series
    values = change(series.values.astype(np.float64))
    return Curve(with_values(series, values)) if isinstance(value, Curve) else float(values[0])


_WINDOW = ("skip", "last")
_PICKS: dict[str, Callable[[Floats], Any]] = {
    "first": lambda values: values[0],
    "last": lambda values: values[-1],
    "min": np.fmin.reduce,
    "max": np.fmax.reduce,
}
_STATISTICS: dict[str, Callable[[Floats], Any]] = {
    "mean": np.mean,
    "median": np.median,
    "std": _deviation,
    "sum": np.sum,
}

FUNCTIONS = {
    **{name: Function(partial(_picked, pick), keywords=_WINDOW) for name, pick in _PICKS.items()},
    "best": Function(_best, keywords=(*_WINDOW, "goal")),
    **{name: Function(partial(_statistic, each), keywords=_WINDOW) for name, each in _STATISTICS.items()},
    "count": Function(_count, keywords=_WINDOW),
    "at": Function(_at, ("curve", "step")),
    "at_best": Function(_at_best, ("curve", "other"), ("goal",)),
    "step_to": Function(_step_to, ("condition",)),
    "time_to": Function(_time_to, ("condition",)),
    "duration": Function(_duration, ()),
    "cumsum": Function(_cumsum, gives_number=False),
    "diff": Function(_diff, gives_number=False),
    **{name: Function(partial(_each, getattr(np, name)), gives_number=False) for name in ("abs", "exp", "log", "sqrt")},
}
