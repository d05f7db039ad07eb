"""Statistics across the runs of a group, such as the seeds of one experiment."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from tbbridge.arrays import Floats, Integers
from tbbridge.bridges.transforms import moments
from tbbridge.bridges.transforms.alignment import Alignment
from tbbridge.bridges.transforms.groups import in_groups
from tbbridge.bridges.transforms.mixing import warn_of_mixed_methods
from tbbridge.bridges.transforms.options import STATISTICS, GivenOptions
from tbbridge.model import SCALAR, Run, Series, Support, sum_contents
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.patterns import compile_regex
from tbbridge.wording import counted, listed

_MOST_NAMED = 10
# Work is counted in the cells of a table of runs and steps, of which a second does some 20 million.
_QUICK_CELLS, _SLOW_CELLS = 10**6, 10**8
_MERGING_CELLS = 3  # for one point, in one round of merging
_MERGED_STEPS = 256  # at a time for each run, which bounds the memory
_REMARKS = {
    "missing": "some runs lack {tags}",
    "shorter": "some runs start later or end sooner in {tags}",
    "nan": "NaN values are skipped in {tags}",
    "interpolated": "runs log {tags} at different steps, so values in between are interpolated",
    "repeats": "of points that share a step the last counts in {tags} (--reduce mean averages them)",
}


def aggregating(given: GivenOptions) -> Iterator[Callable[[Iterable[Run], Reporter], Iterator[Run]]]:
    yield partial(aggregate, statistics_in(given), group_regex(given), "max_points" in given)


def statistics_in(given: GivenOptions) -> tuple[str, ...]:
    asked = given["aggregate"]
    text = ",".join(map(str, asked)) if isinstance(asked, tuple | list) else str(asked)
    statistics = tuple(dict.fromkeys(name.strip() for name in text.split(",")))
    if not set(statistics) <= set(STATISTICS):
        raise given.refusal("aggregate", asked, f"some of {','.join(STATISTICS)}")
    return statistics


def group_regex(given: GivenOptions) -> re.Pattern[str] | None:
    return compile_regex(given["group_by"], option="--group-by") if "group_by" in given else None


def aggregate(
    statistics: Sequence[str],
    group_by: re.Pattern[str] | None,
    is_thinned: bool,
    runs: Iterable[Run],
    reporter: Reporter,
) -> Iterator[Run]:
    """A run for each group, with the tags `<tag>/<statistic>`."""
    groups = in_groups(((run.name, run) for run in runs if run.points), group_by, reporter)
    if group_by is None:
        warn_of_mixed_methods({name: [run.name for run in members] for name, members in groups.items()}, reporter)
    if is_thinned:
        reporter.notify(
            NoticeKind.ADVICE,
            "--max-points thins each run before --aggregate; --bin N shortens an aggregate faithfully",
        )
    for name in list(groups):
        names = [run.name for run in groups[name]]
        message = f"aggregates {counted(len(names), 'run')}: {listed(names, _MOST_NAMED)}"
        reporter.notify(NoticeKind.ADVICE, message, run=name, names=names)
        yield _summarise(name, groups.pop(name), statistics, reporter)


def _summarise(name: str, members: Sequence[Run], statistics: Sequence[str], reporter: Reporter) -> Run:
    curves_by_tag: dict[str, list[Series]] = {}
    for member in members:
        for tag, curve in member.series.items():
            if len(curve):
                curves_by_tag.setdefault(tag, []).append(curve)
    first, *others = (member.hparams for member in members)
    summary = Run(
        name, hparams={key: value for key, value in first.items() if all(o.get(key) == value for o in others)}
    )
    summary.contents = sum_contents(each for member in members for each in member.contents if each.kind != SCALAR)
    for member in members:
        for tag, doubt in member.doubts.items():
            summary.doubts |= {f"{tag}/{which}": f"In run {member.name!r}: {doubt}" for which in statistics}
    affected: dict[str, list[str]] = {}
    alignments = {tag: Alignment(curves) for tag, curves in curves_by_tag.items()}
    merged = {tag for tag, alignment in alignments.items() if _is_quicker_merged(alignment, statistics)}
    _warn_of_long_work({tag: each for tag, each in alignments.items() if tag not in merged}, name, reporter)
    for tag, alignment in alignments.items():
        slices = (_by_merging if tag in merged else _by_table)(alignment, ("count", *statistics))
        counts, *columns = map(np.concatenate, zip(*slices, strict=True))
        support = Support(len(members), alignment.steps, counts.astype(np.int64))
        for which, values in zip(statistics, columns, strict=True):
            summary.series[f"{tag}/{which}"] = Series(alignment.steps, None, values)
            if which != "count" and counts.min() < len(members):
                summary.support[f"{tag}/{which}"] = support
        for remark, holds in (
            ("missing", len(alignment.curves) < len(members)),
            ("shorter", alignment.covered_by_all != slice(0, len(alignment.steps))),
            ("nan", any(np.isnan(curve.values).any() for curve in alignment.curves)),
            ("interpolated", alignment.interpolates),
            ("repeats", alignment.had_repeats),
        ):
            if holds:
                affected.setdefault(remark, []).append(tag)
    _report(affected, name, len(members), reporter)
    return summary


def _is_quicker_merged(alignment: Alignment, statistics: Sequence[str]) -> bool:
    curves = alignment.curves
    merging = _MERGING_CELLS * sum(map(len, curves)) * math.log2(len(curves))
    is_quicker = alignment.cells > max(merging, _QUICK_CELLS)
    return is_quicker and set(statistics) <= set(moments.STATISTICS) and moments.are_in_range(curves)


def _warn_of_long_work(alignments: Mapping[str, Alignment], group: str, reporter: Reporter) -> None:
    added = {tag: each.cells - sum(map(len, each.curves)) for tag, each in alignments.items()}
    if sum(added.values()) > _SLOW_CELLS:
        worst = alignments[max(added, key=added.__getitem__)]
        gap = np.median(
            [(int(curve.steps[-1]) - int(curve.steps[0])) / max(1, len(curve) - 1) for curve in worst.curves]
        )
        message = (
            f"the runs' steps differ, so this takes a while to fill in {sum(added.values()):,} values; "
            f"--bin {max(2, float(f'{gap:.1g}')):.0f} lines the runs up, and is quick"
        )
        reporter.notify(NoticeKind.CAUTION, message, run=group)


def _by_table(alignment: Alignment, statistics: Sequence[str]) -> Iterator[list[Floats]]:
    for table in alignment.tables(alignment.steps):
        yield [_statistic(which, table) for which in statistics]


def _by_merging(alignment: Alignment, statistics: Sequence[str]) -> Iterator[list[Floats]]:
    width = _MERGED_STEPS * max(len(alignment.curves), _MERGED_STEPS)
    for start in range(0, len(alignment.steps), width):
        found = moments.moments_at(alignment.steps[start : start + width], alignment.curves)
        yield [found[which] for which in statistics]


def support_of(run: Run, tag: str) -> Support | None:
    """The runs behind each point of a curve, if some have too few and no option has moved the points since."""
    support = run.support.get(tag)
    return support if support and np.array_equal(support.steps, run.series[tag].steps) else None


def _report(affected: dict[str, list[str]], group: str, size: int, reporter: Reporter) -> None:
    said = {remark: _REMARKS[remark].format(tags=listed(tags)) for remark, tags in affected.items()}
    if gaps := [said.pop(remark) for remark in ("missing", "shorter", "nan") if remark in said]:
        message = (
            f"not every point rests on all {counted(size, 'run')}, as the statistic 'count' shows: {'; '.join(gaps)}"
        )
        reporter.notify(NoticeKind.CAUTION, message, run=group)
    for remark, message in said.items():
        reporter.notify(NoticeKind.INFERRED if remark == "interpolated" else NoticeKind.LEFT_OUT, message, run=group)


def _statistic(which: str, table: Floats) -> Floats:
    """Down each column, skipping NaN. NumPy's nan-functions would warn of columns that are all NaN."""
    present = ~np.isnan(table)
    count: Integers = present.sum(axis=0)
    with np.errstate(all="ignore"):
        if which == "count":
            result: Floats = count.astype(np.float64)
        elif which in ("min", "max"):
            result = (np.fmin if which == "min" else np.fmax).reduce(table)
        elif which == "median":
            low, high = np.take_along_axis(np.sort(table, axis=0), np.array([(count - 1) // 2, count // 2]), axis=0)
            result = low / 2 + high / 2
        else:
            result = table.sum(axis=0, where=present) / count
            if which == "std":
                result = np.sqrt(((table - result) ** 2).sum(axis=0, where=present) / np.maximum(count - 1, 0))
    return result
