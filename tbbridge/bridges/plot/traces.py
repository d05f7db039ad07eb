"""From a run to what is drawn of it: lines and bands, cut down to the points that show."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from tbbridge.arrays import Floats, Integers, earliest_time, stretches
from tbbridge.bridges.plot.options import PictureOptions
from tbbridge.bridges.transforms.aggregation import support_of
from tbbridge.bridges.transforms.reduction import extremes, landmarks
from tbbridge.formats.inputs import Context
from tbbridge.model import Run, Series, Support
from tbbridge.notices import NoticeKind
from tbbridge.wording import counted, listed

# A curve is cut into this many upright strips, each narrower than a pixel, and keeps the ends and extremes of each.
_STRIPS = 1500
_MOST_POINTS = 8 * _STRIPS
# matplotlib overflows when it looks for ticks beyond this.
_LARGEST = 1e250
# A band needs two statistics.
_NEEDED_BESIDE = {"min": "max", "max": "min", "std": "mean"}


class Trace(NamedTuple):
    """A line along `y`, or a band from `y` to `top`. NaN leaves a gap. `statistic` is empty for a plain curve.

    A line `has_fewer_runs` than its group, and then leaves the rest of the curve to another line.
    """

    statistic: str
    x: Floats
    y: Floats
    top: Floats | None = None
    has_fewer_runs: bool = False


class RunTraces(NamedTuple):
    """All that is drawn of one run. `traces` are keyed by their panel's title; `points` counts before thinning."""

    run: str
    traces: dict[str, list[Trace]]
    points: int
    has_untimed_curves: bool


def trace_run(picture: PictureOptions, run: Run, context: Context) -> RunTraces:
    """The traces of a run, with a notice of the points that cannot be drawn."""
    curves = {tag: curve for tag, curve in run.series.items() if len(curve)}
    origin = earliest_time(curves.values())
    traces: dict[str, list[Trace]] = {}
    hidden: dict[str, dict[str, int]] = {}
    has_untimed_curves, points = False, 0
    for title, members in _panels(curves):
        statistic, centre = next(iter(members.items()))
        x = _x_of(centre, origin, picture)
        if np.isnan(x).all():
            has_untimed_curves = True
        else:
            support = support_of(run, f"{title}/{statistic}" if statistic else title)
            parts = (part for trace in _traces(x, members) for part in _by_support(trace, support))
            traces.setdefault(title, []).extend(_thinned(part, picture) for part in parts)
            points += sum(map(len, members.values()))
        for why, count in _undrawable(x, centre.values.astype(np.float64), picture):
            hidden.setdefault(why, {})[title] = count
    if hidden:
        reasons = (f"{counted(sum(n.values()), 'point')} of {listed(n)} ({why})" for why, n in hidden.items())
        context.reporter.notify(NoticeKind.LEFT_OUT, f"not drawn: {'; '.join(reasons)}", run=run.name)
    return RunTraces(run.name, traces, points, has_untimed_curves)


def _panels(curves: Mapping[str, Series]) -> Iterator[tuple[str, dict[str, Series]]]:
    """Each panel's title and its curves, keyed by statistic, with the mean or median first.

    `loss/mean` and `loss/std` share the panel `loss`. A plain curve has a panel to itself, under the empty key.
    """
    grouped: dict[str, dict[str, Series]] = {}
    folded: set[str] = set()
    for tag, curve in curves.items():
        stem, _, statistic = tag.rpartition("/")
        if not stem or stem in curves or stem in grouped or statistic not in ("mean", "median"):
            continue
        members = {
            name: sibling
            for name in ("mean", "median", "std", "min", "max")
            if (sibling := curves.get(f"{stem}/{name}")) and np.array_equal(sibling.steps, curve.steps)
        }
        names = [name for name in members if _NEEDED_BESIDE.get(name, name) in members]
        if len(names) > 1:
            grouped[stem] = {name: members[name] for name in names}
            folded.update(f"{stem}/{name}" for name in names)
    for tag, curve in curves.items():
        stem = tag.rpartition("/")[0]
        if tag not in folded:
            yield tag, {"": curve}
        elif stem in grouped:
            yield stem, grouped.pop(stem)


def _x_of(curve: Series, origin: float, picture: PictureOptions) -> Floats:
    if picture.by_time and picture.seconds_per_step is None:
        return curve.wall_times - origin
    return curve.steps * (picture.seconds_per_step or 1.0)


def _traces(x: Floats, members: Mapping[str, Series]) -> Iterator[Trace]:
    values = {name: curve.values.astype(np.float64) for name, curve in members.items()}
    if "min" in values:
        yield Trace("range", x, values["min"], values["max"])
    if "std" in values:
        with np.errstate(invalid="ignore", over="ignore"):
            low, high = values["mean"] - values["std"], values["mean"] + values["std"]
        yield Trace("std", x, low, high)
    yield from (Trace(name, x, values[name]) for name in ("", "mean", "median") if name in values)


def _by_support(trace: Trace, support: Support | None) -> list[Trace]:
    """A line as two: where it rests on fewer runs, reaching to the points on either side, and where on all."""
    if support is None or trace.top is not None:
        return [trace]
    is_short = np.pad(support.counts < support.runs, 1)
    is_near = is_short[:-2] | is_short[1:-1] | is_short[2:]
    return [
        trace._replace(y=np.where(is_near, trace.y, np.nan), has_fewer_runs=True),
        trace._replace(y=np.where(is_short[1:-1], np.nan, trace.y)),
    ]


def _undrawable(x: Floats, y: Floats, picture: PictureOptions) -> Iterator[tuple[str, int]]:
    """Each reason why points cannot be drawn, with their number. Step 0 on a log axis is too usual to mention."""
    left = np.ones(len(x), bool)
    for why, where in (
        ("no wall time", np.isnan(x)),
        ("NaN, infinite or too large", ~(np.abs(y) <= _LARGEST)),
        ("not above 0 on a log axis", (picture.log_y & (y <= 0)) | (picture.log_x & (x < 0))),
    ):
        if count := int((where & left).sum()):
            yield why, count
        left &= ~where


def _thinned(trace: Trace, picture: PictureOptions) -> Trace:
    """`trace` with only the points that show, and NaN for values that cannot be drawn."""
    placed = (np.abs(trace.x) <= _LARGEST) & ((trace.x > 0) | (not picture.log_x))
    x = trace.x[placed]
    edges = [_drawable(trace.y[placed], picture.log_y and trace.top is None)]
    if trace.top is not None:
        edges.append(_drawable(trace.top[placed], picture.log_y))
    kept = np.unique(np.concatenate([_visible_points(np.log(x) if picture.log_x else x, edge) for edge in edges]))
    return trace._replace(x=x[kept], y=edges[0][kept], top=None if trace.top is None else edges[1][kept])


def _drawable(values: Floats, positive: bool) -> Floats:
    return np.where((np.abs(values) <= _LARGEST) & ((values > 0) | (not positive)), values, np.nan)


def _visible_points(x: Floats, y: Floats) -> Integers:
    """The indices of the first, last, lowest and highest point in each strip."""
    if len(x) <= 2 * _STRIPS:
        return np.arange(len(x))
    starts, sizes = stretches(np.floor((x - x.min()) / (np.ptp(x) or 1) * _STRIPS))
    kept = np.unique(np.concatenate((starts, starts + sizes - 1, extremes(y, starts))))
    # Steps that keep going back cross each strip many times, so the total needs a limit too.
    return kept[landmarks(y[kept], _MOST_POINTS)]
