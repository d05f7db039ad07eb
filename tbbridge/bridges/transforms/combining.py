"""`--combine`: one curve from several."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from tbbridge.arrays import Floats
from tbbridge.bridges.transforms.options import GivenOptions
from tbbridge.bridges.transforms.pointwise import pointwise
from tbbridge.bridges.transforms.stage import Stage, StageContext
from tbbridge.model import Run, Series
from tbbridge.notices import NoticeKind
from tbbridge.patterns import Pattern
from tbbridge.wording import listed


def combining(given: GivenOptions) -> Iterator[Stage]:
    for tags, new, how in given.occurrences("combine"):
        if how not in ("sum", "mean"):
            raise given.refusal("combine", how, "sum or mean as its last value")
        yield partial(combine, tags, given.new_name("combine", new), how)


def combine(tags: Pattern, new: str, how: str, run: Run, context: StageContext) -> Run:
    parts = {tag: run.series[tag] for tag in context.matches.select("combine", tags, run.series) if run.series[tag]}
    if not parts:
        return run
    if tags.absent_from(parts):
        context.notify(NoticeKind.CAUTION, f"{new!r} is the {how} of {listed(parts)} alone, not of all {tags.text!r}")
    with np.errstate(invalid="ignore", over="ignore"):
        curve, remark = pointwise(partial(_total, len(parts) if how == "mean" else 1), list(parts.values()))
    if curve is None:
        context.notify(NoticeKind.LEFT_OUT, f"there is no {new!r}: the steps of {listed(parts)} do not overlap")
        return run
    if remark:
        context.notify(NoticeKind.CAUTION, f"the parts of {new!r} {remark}")
    return with_made_curve(run, new, curve, parts, "--combine", context)


def _total(divisor: int, *columns: Floats) -> Floats:
    total: Floats = np.sum(columns, axis=0, dtype=np.float64)
    return total / divisor


def with_made_curve(run: Run, new: str, curve: Series, parts: Collection[str], flag: str, context: StageContext) -> Run:
    """`run` with a curve that was made from the tags `parts`. It may replace one of those, but no other."""
    if new in run.series and new not in parts:
        advice = ", or --exclude it" if flag == "--combine" else f", or write '{new}={{{new}}} or ...' to keep it"
        raise context.error(f"{flag} would overwrite {new!r}; choose another name{advice}")
    doubt = next((f"In its part {tag!r}: {run.doubts[tag]}" for tag in parts if tag in run.doubts), None)
    return replace(run, series=run.series | {new: curve}, doubts=run.doubts | ({new: doubt} if doubt else {}))
