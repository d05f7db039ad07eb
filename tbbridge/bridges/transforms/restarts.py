"""Runs whose steps go back, because training was resumed or started again."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from tbbridge.arrays import HIGHEST_STEP, Integers, Mask, changes, distance, falls, rises, stretches
from tbbridge.bridges.transforms.stage import (
    StageContext,
    goes_back,
    leading_series,
    stepped,
    with_stepped,
)
from tbbridge.formats.conventions.words import goal_of
from tbbridge.model import SCALAR, Key, Run, Series
from tbbridge.notices import NoticeKind
from tbbridge.wording import listed

K = TypeVar("K")

MOST_ATTEMPTS = 10_000


def _falls(curve: Series) -> Mask:
    """The points whose step is below that of the point before."""
    return np.concatenate(([False], falls(curve.steps)))


class _Restarts(NamedTuple):
    """A run's restarts, as shown by the curve that goes back most often: its points just before and after each."""

    guide: Series
    before: Series
    after: Series

    @classmethod
    def of(cls, curves: Iterable[Series]) -> _Restarts:
        guide = max(curves, key=lambda curve: (_falls(curve).sum(), len(curve)))
        positions = np.flatnonzero(_falls(guide))
        return cls(guide, guide.take(positions - 1), guide.take(positions))

    def can_time(self, curve: Series) -> bool:
        """Whether wall times tell which attempt the points of `curve` belong to."""
        clock = np.column_stack((self.before.wall_times, self.after.wall_times)).ravel()
        return bool(
            (clock[1:] >= clock[:-1]).all()
            and self.guide.wall_times[0] < self.guide.wall_times[-1]
            and not np.isnan(curve.wall_times).any()
        )

    def shows_all(self, curve: Series) -> bool:
        return int(_falls(curve).sum()) == len(self.after)

    def closes_each(self, curve: Series) -> bool:
        """Whether `curve` has one point for each attempt, at its end or under its number, as a fold's score has."""
        ends = np.append(self.before.steps, self.guide.steps[-1:])
        if len(curve) != len(ends) or self.can_time(curve):
            return False
        return bool((curve.steps >= ends).all() or (curve.steps == np.arange(len(ends))).all())

    def can_place(self, curve: Series) -> bool:
        return self.shows_all(curve) or self.can_time(curve) or self.closes_each(curve)

    def attempts(self, curve: Series) -> Integers:
        """For each point, the attempt that logged it, from 0. A curve's steps never go back within one."""
        if self.closes_each(curve):
            return np.arange(len(curve))
        seen = np.cumsum(_falls(curve))
        if seen[-1] > len(self.after):
            # Only media go back more often than the guide, as when their steps number the pictures of each epoch.
            guess = self._by_time(curve) if self.can_time(curve) else np.minimum(seen, len(self.after))
            return np.maximum.accumulate(guess)
        if self.can_time(curve):
            guess = self._by_time(curve)
        else:
            guess = np.searchsorted(np.maximum.accumulate(self.before.steps), curve.steps)
        unseen = np.clip(np.maximum.accumulate(guess - seen), 0, len(self.after) - seen[-1])
        attempts: Integers = seen + unseen
        return attempts

    def _by_time(self, curve: Series) -> Integers:
        times = curve.wall_times
        begun = np.searchsorted(self.after.wall_times, times)
        coming = np.minimum(begun, len(self.after) - 1)
        ended, resumed = self.before.wall_times[coming], self.after.wall_times[coming]
        # In the pause, a point is the old attempt's last word or the new one's first, and its step tells which.
        is_first_word = (times >= ended) & (curve.steps <= self.after.steps[coming])
        is_new = (begun == coming) & (is_first_word | ((times == resumed) & (times > ended)))
        return np.where(is_new, begun + 1, begun)


def _attempts(run: Run, context: StageContext) -> tuple[_Restarts, dict[Key, Series], dict[Key, Integers]]:
    """The restarts, the curves and media, and the attempt of each of their points."""
    series, restarts = stepped(run), _Restarts.of(leading_series(run))
    guessed = [key.tag for key, each in series.items() if not restarts.can_place(each)]
    if guessed:
        context.notify(
            NoticeKind.INFERRED,
            f"without wall times, the points of {listed(guessed)} were given to the first attempt to reach their step",
        )
    return restarts, series, {key: restarts.attempts(each) for key, each in series.items()}


@dataclass(frozen=True, eq=False)
class Superseded:
    """The `Cut` of the values that a later attempt logs again: those at or above the lowest step still to come."""

    resumes: Integers
    lowest_to_come: Integers

    @classmethod
    def of(cls, resumes: Integers, steps: Integers) -> Superseded:
        """For a series that resumes at the places `resumes`, with these `steps`."""
        return cls(resumes, np.minimum.accumulate(steps[::-1])[::-1])

    def __call__(self, places: Integers, steps: Integers) -> Mask:
        attempt = np.searchsorted(self.resumes, places, side="right")
        return (attempt < len(self.resumes)) & (steps >= self.lowest_to_come.take(attempt, mode="clip"))


def stitch(run: Run, context: StageContext) -> list[Run]:
    """Where a curve goes back to a step, its earlier points from that step on are dropped. Values play no part."""
    series = stepped(run)
    for key, resumes in resumptions_of_run(series).items():
        each = series[key]
        series[key] = each.take(~Superseded.of(resumes, each.steps[resumes])(np.arange(len(each)), each.steps))
    return [with_stepped(run, series)]


def resumptions_of_run(series: Mapping[Key, Series]) -> dict[Key, Integers]:
    """As `resumptions`. Scalars are judged among themselves, and media follow if the scalars show a restart."""
    scalars = {key: each for key, each in series.items() if key.kind == SCALAR}
    found = dict(resumptions(scalars))
    if len(series) > len(scalars) and (found or not scalars):
        found |= {key: resumes for key, resumes in resumptions(series) if key not in scalars}
    return found


def resumptions(curves: Mapping[K, Series]) -> Iterator[tuple[K, Integers]]:
    """For each curve of a run that resumes, the positions at which it does."""
    if not any(map(goes_back, curves.values())):
        return
    restarts = _Restarts.of(curves.values())
    for key, curve in curves.items():
        resumes = _falls(curve)
        if len(curve) and restarts.can_time(curve):
            # A rarely logged curve may resume at the very step where it stopped.
            resumes[1:] |= (curve.steps[1:] == curve.steps[:-1]) & (np.diff(restarts.attempts(curve)) > 0)
        if resumes.any():
            yield key, np.flatnonzero(resumes)


def starts_afresh(run: Run) -> bool:
    """Whether the attempts are trainings of their own: most begin at the first step, and have lost what was learned."""
    guides = [(goal, curve) for tag, curve in run.series.items() if goes_back(curve) and (goal := goal_of(tag))]
    if not guides:
        return False
    restarts = _Restarts.of(run.series.values())
    goal, curve = max(guides, key=lambda guide: (restarts.shows_all(guide[1]), guide[0] == "min", len(guide[1])))
    starts, values = np.append(0, np.flatnonzero(_falls(curve))), curve.values * (1 if goal == "min" else -1)
    first, last, then = values[starts[:-1]], values[starts[1:] - 1], values[starts[1:]]
    with np.errstate(all="ignore"):
        is_fresh = (curve.steps[starts[1:]] <= curve.steps[starts[:-1]]) & (last < first) & (2 * then > first + last)
    # Several points at one step would all go to the first attempt.
    is_clear = all(restarts.can_place(each) or changes(each.steps).all() for each in run.series.values())
    return is_clear and len(restarts.after) < MOST_ATTEMPTS and 2 * int(is_fresh.sum()) >= len(restarts.after)


def split(run: Run, context: StageContext) -> list[Run]:
    """A run `<run>/attempt<N>` for each attempt. Each gets the graph, and whatever else has no steps."""
    restarts, series, attempts = _attempts(run, context)
    count = len(restarts.after) + 1
    if count > MOST_ATTEMPTS:
        raise context.error(
            f"steps go back {count - 1:,} times, and --restarts split makes at most {MOST_ATTEMPTS:,} runs of one; "
            "try --restarts continue or --step-from index"
        )
    prefix = "" if run.name in (".", "") else f"{run.name}/"
    shares: list[dict[Key, Series]] = [{} for _ in range(count)]
    for key, attempt in attempts.items():
        for start, length in zip(*stretches(attempt), strict=True):
            shares[attempt[start]][key] = series[key].take(slice(start, start + length))
    timeless = {key: each for key, each in run.media.series.items() if key not in series}
    parts = [_part(run, f"{prefix}attempt{number + 1}", share | timeless) for number, share in enumerate(shares)]
    for entry in run.contents:
        key = Key(entry.tag, entry.kind)
        counts = [len((share if key in series else timeless).get(key, ())) for share in shares]
        if not any(counts):
            parts[0].contents.append(entry)
        for part, records in zip(parts, counts, strict=True):
            if records:
                size = entry.size * records // max(entry.records, 1)
                part.contents.append(entry._replace(records=records, size=size))
    return parts


def _part(run: Run, name: str, series: Mapping[Key, Series]) -> Run:
    curves = {key.tag: each for key, each in series.items() if key.kind == SCALAR}
    media = run.media.with_series({key: each for key, each in series.items() if key.kind != SCALAR})
    doubts = {tag: doubt for tag, doubt in run.doubts.items() if tag in curves}
    return replace(run, name=name, series=curves, media=media, hparams=dict(run.hparams), contents=[], doubts=doubts)


def continue_counting(run: Run, context: StageContext) -> list[Run]:
    """Each attempt is moved to follow the one before, by one offset for all tags, so that they stay in line."""
    restarts, series, attempts = _attempts(run, context)
    # Python's integers, one for each restart, so that an overflow can be seen.
    jumps = distance(restarts.after.steps, restarts.before.steps).astype(object) + _stride(restarts.guide)
    for key, attempt in attempts.items():
        # Media have no say, so that the curves get the same steps in every target.
        if key.kind != SCALAR and run.series:
            continue
        steps, falls = series[key].steps, np.flatnonzero(_falls(series[key]))
        needed = distance(steps[falls], steps[falls - 1]).astype(object) + 1
        jumps[attempt[falls] - 1] = np.maximum(jumps[attempt[falls] - 1], needed)
    offsets = np.concatenate(([0], np.cumsum(jumps)))
    highest = max(int(series[key].steps[-1]) + offsets[attempt[-1]] for key, attempt in attempts.items())
    if max(highest, offsets[-1]) > HIGHEST_STEP:
        raise context.error("--restarts continue gives steps that do not fit in 64 bits; try --step-from index")
    offsets = offsets.astype(np.int64)
    moved = {
        key: Series(each.steps + offsets[attempts[key]], each.wall_times, each.values) for key, each in series.items()
    }
    return [with_stepped(run, moved)]


def _stride(curve: Series) -> int:
    """The usual distance from one step to the next."""
    strides = distance(curve.steps[:-1], curve.steps[1:])[rises(curve.steps)]
    return int(np.sort(strides)[len(strides) // 2]) if len(strides) else 1


#: What each choice of --restarts makes of a run whose steps go back.
RESOLUTIONS: dict[str, Callable[[Run, StageContext], list[Run]]] = {
    "stitch": stitch,
    "split": split,
    "continue": continue_counting,
}
