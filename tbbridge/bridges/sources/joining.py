"""One run from the parts of a resumed job: `--join`, and the check of the order that `--as` gives."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from tbbridge.bridges.transforms import Matches
from tbbridge.bridges.transforms.groups import JoinPattern
from tbbridge.model import Run, join_runs
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import listed, reading_order

_MOST_NAMED = 10


def joined_by_name(runs: Iterable[Run], join: JoinPattern, reporter: Reporter, matches: Matches) -> Iterator[Run]:
    """One run for each name that `join` makes of the names of `runs`. It holds all `runs` at once."""
    groups: dict[str, list[Run]] = {}
    for run in runs:
        matches.select("join", join, [run.name])
        groups.setdefault(join.joined_name(run.name), []).append(run)
    for name in list(groups):
        parts = groups.pop(name)
        if len(parts) == 1:
            parts[0].name = name
            yield parts[0]
        else:
            yield join_runs(name, _in_order(name, parts, reporter))


def _in_order(name: str, parts: Sequence[Run], reporter: Reporter) -> list[Run]:
    """The `parts` by time. Where times are missing or overlap, they go by step and name. A notice gives the order."""
    ordered = sorted(parts, key=lambda part: (_first_step(part), reading_order(part.name)))
    by_time = sorted(ordered, key=_start)
    by_step = "first step, then of name"
    if any(part.points and _start(part) == math.inf for part in parts):
        kind, how = NoticeKind.INFERRED, f"{by_step}, for lack of wall times; --as gives another order"
    elif any(itertools.starmap(_overlap_in_time, itertools.pairwise(by_time))):
        kind, how = NoticeKind.CAUTION, f"{by_step}; their times overlap, so they may be separate trainings"
    else:
        kind, how, ordered = NoticeKind.ADVICE, "time", by_time
    names = [part.name for part in ordered]
    reporter.notify(kind, f"joins {listed(names, _MOST_NAMED)} in order of {how}", run=name, names=names)
    return ordered


def check_given_order(name: str, parts: Sequence[tuple[str, Run]], reporter: Reporter) -> None:
    """Warn if a curve of the `parts`, each a path and its run, would go from a later part to an earlier one."""
    latest: dict[str, tuple[float, str]] = {}
    for path, run in parts:
        for tag, (start, _) in _spans(run).items():
            if tag in latest and start < latest[tag][0]:
                message = (
                    f"--as puts {latest[tag][1]} before {path}, which started earlier, so --restarts stitch would "
                    "keep the older points; swap them, or use --join, which goes by time"
                )
                reporter.notify(NoticeKind.CAUTION, message, run=name)
                return
            latest[tag] = (start, path)


def _spans(run: Run) -> dict[str, tuple[float, float]]:
    """The first and last wall time of each curve that has any."""
    times = {tag: curve.wall_times for tag, curve in run.series.items() if not np.isnan(curve.wall_times).all()}
    return {tag: (float(np.nanmin(each)), float(np.nanmax(each))) for tag, each in times.items()}


def _start(run: Run) -> float:
    """When `run` began; infinity if that is unknown."""
    return min((start for start, _ in _spans(run).values()), default=run.start_time or math.inf)


def _first_step(run: Run) -> float:
    """The first step of the longest curve, since settings may be logged at step 0 on every start."""
    return int(max(run.series.values(), key=len).steps[0]) if run.points else math.inf


def _overlap_in_time(earlier: Run, later: Run) -> bool:
    """Whether `later` logs a curve before `earlier` has finished it."""
    before, after = _spans(earlier), _spans(later)
    return any(after[tag][0] < before[tag][1] for tag in before.keys() & after.keys())
