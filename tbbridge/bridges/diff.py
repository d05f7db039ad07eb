"""`diff`: whether two sources hold the same curves and media, to the precision that their formats declare."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from tbbridge import formats
from tbbridge.arrays import unequal
from tbbridge.bridges.options_file import takes_options_file
from tbbridge.bridges.output.media import held_by, media_digests, with_legal_media
from tbbridge.bridges.output.omissions import (
    HPARAM,
    count_besides_curves,
    of_runs,
    omissions,
    records_omitted,
)
from tbbridge.bridges.output.verify import as_set, same_setting
from tbbridge.bridges.sources.jobs import formats_of
from tbbridge.bridges.sources.pipeline import Pipeline
from tbbridge.bridges.sources.request import AnySources, Request
from tbbridge.bridges.transforms.stage import with_curves
from tbbridge.errors import UsageError
from tbbridge.formats.base import Format
from tbbridge.formats.legal_names import LegalNames, map_tags
from tbbridge.model import PORTABLE, SCALAR, Key, Run, Series
from tbbridge.notices import Notice, NoticeKind, Relay, Reporter, losses_in
from tbbridge.wording import counted, counted_values

# Well above float64's error at today's dates, and well below any format's tick.
_TIME_SLACK = 1e-6


class Difference(NamedTuple):
    """`tag` is None where a whole run, or one of its settings, differs. The sources are called A and B."""

    run: str
    tag: str | None
    message: str

    def __str__(self) -> str:
        return f"run {self.run!r}{'' if self.tag is None else f', tag {self.tag!r}'}: {self.message}"


@dataclass
class Comparison:
    """The first difference in each curve, counts of what both sources have, and all that `same` says nothing of."""

    differences: list[Difference] = field(default_factory=list)
    runs: int = 0
    curves: int = 0
    points: int = 0
    at_float32: bool = False
    notices: list[Notice] = field(default_factory=list)
    not_compared: list[Notice] = field(default_factory=list)
    media: int = 0

    @property
    def same(self) -> bool:
        return not self.differences


class _Side(NamedTuple):
    """A run of one source, without its empty curves."""

    run: Run
    formats: Sequence[Format]

    @property
    def holds_hparams(self) -> bool:
        return bool(self.run.from_settings_files) or all(
            each.holds_hparams or not each.can_write for each in self.formats
        )


class _Gaps:
    """What the runs hold and the comparison passes over."""

    def __init__(self) -> None:
        self.records: dict[str, dict[str, dict[str, int]]] = {"A": {}, "B": {}}  # by side, run and kind
        self.details: dict[str, dict[str, None]] = {}  # for each detail of curves, the runs that differ in it

    def add_records(self, side: str, run: Run, *, hparams: bool) -> None:
        self.records[side][run.name] = count_besides_curves(run, hparams=hparams, but_for=run.media)

    def add_detail(self, detail: str, run: str) -> None:
        self.details.setdefault(detail, {})[run] = None

    def entries(self) -> Iterator[Notice]:
        for side, counts in self.records.items():
            yield from (replace(entry, message=f"in {side}, {entry.message}") for entry in records_omitted(counts))
        yield from (of_runs(detail, runs, NoticeKind.PRECISION) for detail, runs in self.details.items())


@takes_options_file("diff")
def diff(
    first: AnySources,
    second: AnySources,
    *,
    ignore_times: bool = False,
    reporter: Reporter | None = None,
    **options: Any,
) -> Comparison:
    """Compare two sources, after applying `options` to both. Runs are paired by name; two lone runs always are."""
    relay = Relay(reporter)
    requests = [Request.build(source, options, relay) for source in (first, second)]
    if options.get("named") or options.get("as_"):
        raise UsageError("diff takes no --as; pair differently named runs with --rename-run")
    both = tuple(source.location for request in requests for source in request.sources)
    requests = [replace(request, exhaustive=True, counterparts=both) for request in requests]
    comparison, gaps = Comparison(notices=relay.notices), _Gaps()
    with Pipeline(requests[0], relay, is_alone=False) as left, Pipeline(requests[1], relay, is_alone=False) as right:
        for pair in _pairs(_sides(left, right, "A", gaps), _sides(right, left, "B", gaps)):
            one, other = _narrowed(pair[0], pair[1], right, "A", gaps), _narrowed(pair[1], pair[0], left, "B", gaps)
            if one and other:
                _compare_runs(one, other, ignore_times, comparison, gaps)
                _compare_media(one, other, ignore_times, comparison, relay)
            elif lone := one or other:
                comparison.differences.append(Difference(lone.run.name, None, f"only in {'A' if one else 'B'}"))
        left.raise_failures()
        right.raise_failures()
        # A pattern that matches on one side is in use: the other side lacks those curves, or has their new names.
        left.matches.update(right.matches)
        left.request.plan.check(left.matches, relay)
        if not (comparison.points or comparison.media) and comparison.same:
            raise left.no_curves()
    comparison.not_compared = omissions(gaps.entries(), relay.notices, left.request)
    return comparison


def _sides(pipeline: Pipeline, other: Pipeline, side: str, gaps: _Gaps) -> Iterator[_Side]:
    if any(formats.get(name).has_media for name in formats_of([*pipeline.jobs, *other.jobs])):
        pipeline.request = pipeline.request.asking_for_media()
    for job, _, run in pipeline.finished():
        gaps.add_records(side, run, hparams=not run.points)
        if run.points or run.media.series:
            names = formats_of([job] if job else pipeline.jobs)
            yield _Side(with_curves(run, run.series), list(map(formats.get, names)))


def _narrowed(side: _Side | None, partner: _Side | None, other: Pipeline, letter: str, gaps: _Gaps) -> _Side | None:
    """`side` with only the media that the `other` source could have too; None if nothing is left of it."""
    if side is None or not side.run.media.series:
        return side
    theirs = partner.formats if partner else list(map(formats.get, formats_of(other.jobs)))
    present = {key.kind for key in partner.run.media.series if key.kind in PORTABLE} if partner else set()

    def can_have(kind: str, source: str) -> bool:
        return kind in present or any(each.name == source or each.takes_media(kind, source) for each in theirs)

    run = replace(side.run, media=held_by(side.run.media, can_have))
    is_left = bool(run.points or run.media.series or partner)
    gaps.add_records(letter, run, hparams=not is_left)
    return side._replace(run=run) if is_left else None


def _pairs(left: Iterator[_Side], right: Iterator[_Side]) -> Iterator[tuple[_Side | None, _Side | None]]:
    """Both sides advance together, so only runs that come in another order wait in memory."""
    waiting: tuple[dict[str, _Side], dict[str, _Side]] = ({}, {})
    seen: tuple[list[str], list[str]] = ([], [])
    paired = 0
    for arrivals in itertools.zip_longest(left, right):
        for index, side in enumerate(arrivals):
            if side is None:
                continue
            name = side.run.name
            waiting[index][name] = side
            seen[index].append(name)
            if name in waiting[1 - index]:
                paired += 1
                yield waiting[0].pop(name), waiting[1].pop(name)
    if not paired and len(waiting[0]) == len(waiting[1]) == 1:
        yield waiting[0].popitem()[1], waiting[1].popitem()[1]
    for index in (0, 1):
        others = waiting[1 - index]
        for target in {each for side in others.values() for each in side.formats}:
            legal = LegalNames(target.legal_run, target.name_key)
            for name, stored in [(name, legal.claim(name)) for name in seen[index]]:
                if name in waiting[index] and stored in others:
                    pair = waiting[index].pop(name), others.pop(stored)
                    yield (pair[0], pair[1]) if index == 0 else (pair[1], pair[0])
    yield from ((side, None) for side in waiting[0].values())
    yield from ((None, side) for side in waiting[1].values())


def _paired_tags(left: _Side, right: _Side) -> dict[str, str]:
    """For each tag of `left` that `right` has too, its name there, allowing for names that a format forbids."""
    ours, theirs = set(left.run.series), set(right.run.series)
    pairs = {tag: tag for tag in ours & theirs}
    for target in right.formats:
        pairs |= {tag: name for tag, name in map_tags(ours, target).items() if name in theirs and tag not in pairs}
    for target in left.formats:
        pairs |= {name: tag for tag, name in map_tags(theirs, target).items() if name in ours and name not in pairs}
    return pairs


def _compare_runs(left: _Side, right: _Side, ignore_times: bool, comparison: Comparison, gaps: _Gaps) -> None:
    name, both = left.run.name, [*left.formats, *right.formats]
    pairs = _paired_tags(left, right)
    comparison.runs += 1
    for tag, series in left.run.series.items():
        if tag in pairs:
            other = right.run.series[pairs[tag]]
            at_float32 = np.float32 in (series.values.dtype, other.values.dtype)
            comparison.at_float32 |= at_float32
            comparison.curves += 1
            comparison.points += min(len(series), len(other))
            if message := _first_difference(series, other, both, at_float32, ignore_times):
                comparison.differences.append(Difference(name, tag, message))
            else:
                for detail in _overlooked(series, other, ignore_times):
                    gaps.add_detail(detail, name)
        else:
            comparison.differences.append(Difference(name, tag, "only in A"))
    matched = set(pairs.values())
    comparison.differences += [Difference(name, tag, "only in B") for tag in right.run.series if tag not in matched]
    if left.holds_hparams and right.holds_hparams:
        left, right = _comparable(left, right, "A", gaps), _comparable(right, left, "B", gaps)
        comparison.differences += [Difference(name, None, text) for text in _settings(left, right)]
    else:
        gaps.add_records("A", left.run, hparams=True)
        gaps.add_records("B", right.run, hparams=True)


def _compare_media(left: _Side, right: _Side, ignore_times: bool, comparison: Comparison, reporter: Reporter) -> None:
    both = [*left.formats, *right.formats]
    ours, theirs = (_comparable_media(side.run, both, reporter) for side in (left, right))
    for key in ours | theirs:
        if key in ours and key in theirs:
            comparison.media += min(len(ours[key]), len(theirs[key]))
            message = _first_difference(ours[key], theirs[key], both, False, ignore_times, key.kind)
        else:
            side, series = ("A", ours[key]) if key in ours else ("B", theirs[key])
            message = f"{counted_values(len(series), key.kind)} only in {side}"
        if message:
            comparison.differences.append(Difference(left.run.name, key.tag, message))


def _comparable_media(run: Run, both: Sequence[Format], reporter: Reporter) -> dict[Key, Series]:
    """The digests of a run's media, as a conversion to `both` formats would leave them."""
    targets = [each for each in both if each.takes_media(PORTABLE[0], each.name)]
    for target in targets:
        run = with_legal_media(run, target, Reporter())
    remarks = Reporter()
    digests = media_digests(run, targets, remarks)
    for loss in losses_in(remarks.notices):
        reporter.add(loss)
    return digests


def _comparable(side: _Side, other: _Side, letter: str, gaps: _Gaps) -> _Side:
    """`side` without the hparams from its files of settings, if `other` has none of them, as a bare copy of a log."""
    added = side.run.from_settings_files
    if not added or other.run.from_settings_files or not added.isdisjoint(other.run.hparams):
        return side
    gaps.records[letter][side.run.name][HPARAM] = len(added)
    stored = {name: value for name, value in side.run.hparams.items() if name not in added}
    return side._replace(run=replace(side.run, hparams=stored))


def _settings(left: _Side, right: _Side) -> Iterator[str]:
    ours, theirs = left.run.hparams, right.run.hparams
    for target in (*left.formats, *right.formats):
        ours, theirs = target.stored_hparams(ours), target.stored_hparams(theirs)
    for key in {**ours, **theirs}:
        if key not in ours or key not in theirs:
            yield f"hparam {key!r} only in {'A' if key in ours else 'B'}"
        elif not same_setting(ours[key], theirs[key]):
            yield f"hparam {key!r} is {ours[key]!r} in A, {theirs[key]!r} in B"


def _first_difference(
    left: Series, right: Series, both: Sequence[Format], at_float32: bool, ignore_times: bool, kind: str = SCALAR
) -> str | None:
    """For any `kind` but scalars, the values are digests."""
    unit = "point" if kind == SCALAR else "record"
    for unordered in (each for each in both if not each.keeps_order):
        left, right = (as_set(unordered.precision.apply(series)) for series in (left, right))
    shared = min(len(left), len(right))
    one, other = left.take(slice(shared)), right.take(slice(shared))
    with np.errstate(over="ignore", invalid="ignore"):
        ours, theirs = (series.values.astype(np.float32 if at_float32 else np.float64) for series in (one, other))
        columns: list[tuple[str, Any, Any, Any]] = [
            ("step", one.steps, other.steps, one.steps != other.steps),
            ("value", ours, theirs, unequal(ours, theirs)),
        ]
        if not ignore_times:
            columns.append(("time", one.wall_times, other.wall_times, _times_differ(one, other, both)))
    differs = np.logical_or.reduce([column[3] for column in columns])
    lengths = f"{counted(len(left), unit)} in A, {len(right):,} in B"
    if not differs.any():
        lacking = max(left, right, key=len).steps[shared:]
        return f"{lengths}; step {lacking[0]} is the first that one lacks" if len(lacking) else None
    first = int(differs.argmax())
    noun, ours, theirs, _ = next(column for column in columns if column[3][first])
    where = f"{unit} {first + 1:,}" if noun == "step" else f"step {one.steps[first]}"
    extent = lengths if len(left) != len(right) else f"{int(differs.sum()):,} of {counted(shared, unit)} differ"
    if noun == "value" and kind != SCALAR:
        return f"at {where} the {kind} is another ({extent})"
    return f"at {where} the {noun} is {ours[first]!s} in A, {theirs[first]!s} in B ({extent})"


def _overlooked(left: Series, right: Series, ignore_times: bool) -> Iterator[str]:
    """What may differ between two curves that count as the same."""
    is_in_line = np.array_equal(left.steps, right.steps)
    if not is_in_line:
        yield "the order and repeats, which one side cannot hold, of the points"
    if ignore_times:
        if np.isfinite(left.wall_times).any() or np.isfinite(right.wall_times).any():
            yield "the times"
    elif is_in_line:
        with np.errstate(invalid="ignore"):
            if (np.abs(left.wall_times - right.wall_times) > _TIME_SLACK).any():
                yield "the fractions of a second, which one side rounds, in the times"


def _times_differ(one: Series, other: Series, both: Sequence[Format]) -> Any:
    times = [one.wall_times, other.wall_times]
    if any(each.precision.unknown_time_is_zero for each in both):
        times = [np.where(np.isfinite(column), column, 0.0) for column in times]
    ticks = {each.precision.ticks_per_second for each in both}
    tolerance = sum(0.5 / per_second + _TIME_SLACK for per_second in ticks if per_second)
    return unequal(*times) & ~(np.abs(times[0] - times[1]) <= tolerance)
