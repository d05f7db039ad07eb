"""`ls`: what the runs hold."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tbbridge import limits
from tbbridge.arrays import as_logged, last_reached
from tbbridge.bridges.options_file import takes_options_file
from tbbridge.bridges.sources.jobs import formats_of
from tbbridge.bridges.sources.pipeline import Pipeline
from tbbridge.bridges.sources.request import AnySources, Request
from tbbridge.bridges.transforms.aggregation import support_of
from tbbridge.errors import UsageError
from tbbridge.formats.conventions.words import Goal, goal_of
from tbbridge.formats.inputs import Context
from tbbridge.model import SCALAR, HParam, Run, Series, Support
from tbbridge.notices import Relay, Reporter

_OUTLINE_POINTS = 16


class Point(NamedTuple):
    step: int
    value: float


class _TagFigures(NamedTuple):
    """One tag. `size` is its bytes in the source, where known. The fields after it are for curves.

    `min` and `max` leave NaN out. `best` is one of them, chosen by `goal`. `at` is the last point at or before
    the step that was asked for. `outline` holds the means of up to 16 equal stretches.
    """

    tag: str
    kind: str
    records: int
    size: int | None = None
    first_step: int | None = None
    last_step: int | None = None
    last: float | None = None
    min: float | None = None
    max: float | None = None
    non_finite: int = 0
    goal: Goal | None = None
    best: Point | None = None
    at: Point | None = None
    outline: tuple[float, ...] = ()


class FewerRuns(NamedTuple):
    """For a curve that does not rest on all `of` a group's runs throughout, the runs behind each of its figures.

    `all_until` is the last step that rests on all of them.
    """

    of: int
    all_until: int | None
    last: int
    min: int | None
    max: int | None
    best: int | None
    at: int | None


class TagListing(_TagFigures):
    """`doubt` says what was a guess in reading the curve. These are outside the tuple, which programs may unpack."""

    doubt: str | None = None
    fewer_runs: FewerRuns | None = None


class RunListing(NamedTuple):
    name: str
    formats: tuple[str, ...]
    files: int
    size: int
    hparams: dict[str, HParam]
    tags: list[TagListing]

    @property
    def points(self) -> int:
        return sum(tag.records for tag in self.tags if tag.kind == SCALAR)


def _outline(values: Any) -> tuple[float, ...]:
    stretches = min(len(values), _OUTLINE_POINTS)
    starts = np.arange(stretches) * len(values) // stretches
    finite = np.isfinite(values)
    with np.errstate(invalid="ignore", over="ignore"):
        if finite.all() and values.dtype == np.float64:  # spares a long curve two copies
            return tuple((np.add.reduceat(values, starts) / np.diff(starts, append=len(values))).tolist())
        sums = np.add.reduceat(np.where(finite, values, 0), starts, dtype=np.float64)
        return tuple((sums / np.add.reduceat(finite, starts, dtype=np.int64)).tolist())


def _list_run(run: Run, context: Context, *, at: int | None, best: Goal | None) -> RunListing:
    sizes = {content.tag: content.size for content in run.contents if content.kind == SCALAR}
    tags = [_list_curve(tag, series, sizes.get(tag), at, best) for tag, series in run.series.items()]
    for listing in tags:
        listing.doubt = run.doubts.get(listing.tag)
        if support := support_of(run, listing.tag):
            listing.fewer_runs = _fewer_runs(listing, run[listing.tag].values, support)
    tags += [TagListing(*content) for content in run.contents if content.kind != SCALAR]
    return RunListing(run.name, (), 0, 0, run.hparams, tags)


def _fewer_runs(listing: TagListing, values: Any, support: Support) -> FewerRuns:
    def most(is_meant: Any) -> int | None:
        return int(support.counts[is_meant].max()) if is_meant.any() else None

    complete = support.steps[support.counts == support.runs]
    return FewerRuns(
        of=support.runs,
        all_until=int(complete[-1]) if len(complete) else None,
        last=int(support.counts[-1]),
        min=most(values == listing.min),
        max=most(values == listing.max),
        best=most(support.steps == listing.best.step) if listing.best else None,
        at=most(support.steps == listing.at.step) if listing.at else None,
    )


def _list_curve(tag: str, series: Series, size: int | None, at: int | None, best: Goal | None) -> TagListing:
    if not len(series):
        return TagListing(tag, SCALAR, 0, size)
    steps, values = series.steps, series.values

    def point(position: Any) -> Point:
        return Point(int(steps[position]), as_logged(values[position]))

    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    goal = best or goal_of(tag)
    is_best = values == (lowest if goal == "min" else highest)
    reached = None if at is None else last_reached(steps, at)
    return TagListing(
        tag,
        SCALAR,
        len(series),
        size,
        first_step=int(steps.min()),
        last_step=int(steps.max()),
        last=as_logged(values[-1]),
        min=as_logged(lowest),
        max=as_logged(highest),
        non_finite=len(values) - int(np.count_nonzero(np.isfinite(values))),
        goal=goal,
        best=point(is_best.argmax()) if goal and is_best.any() else None,
        at=None if reached is None else point(reached),
        outline=_outline(values),
    )


@limits.liftable
def iter_listings(
    source: AnySources,
    *,
    at: int | None = None,
    best: Goal | None = None,
    reporter: Reporter | None = None,
    **options: Any,
) -> Iterator[RunListing]:
    """As `ls`, a run at a time. Any error comes after the runs that could be listed."""
    if best not in (None, "min", "max"):
        raise UsageError(f"--best takes min or max, not {best!r}")
    relay = Relay(reporter)
    with Pipeline(Request.build(source, options, relay), relay) as pipeline:
        listings = pipeline.finished(partial(_list_run, at=at, best=best))
        for job, _, listing in pipeline.completed(listings, lambda listing: any(tag.records for tag in listing.tags)):
            if job:
                listing = listing._replace(formats=tuple(formats_of([job])), files=len(job.files), size=job.size)
            yield listing


@takes_options_file("ls")
def ls(
    source: AnySources,
    *,
    at: int | None = None,
    best: Goal | None = None,
    reporter: Reporter | None = None,
    **options: Any,
) -> list[RunListing]:
    """What `tbbridge ls` shows: each run with its settings, and figures for each of its tags."""
    return list(iter_listings(source, at=at, best=best, reporter=reporter, **options))
