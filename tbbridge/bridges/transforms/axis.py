"""Another x axis: steps from a tag, the clock or the row number, scaled and shifted."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tbbridge.arrays import HIGHEST_STEP, LOWEST_STEP, Integers, changes, earliest_time
from tbbridge.bridges.transforms.lookup import Lookup
from tbbridge.bridges.transforms.options import GivenOptions
from tbbridge.bridges.transforms.stage import Stage, StageContext, leading_series, points_lost, stepped, with_stepped
from tbbridge.errors import UsageError
from tbbridge.formats.rewriting import Edit, UnfitError
from tbbridge.model import SCALAR, Run, Series
from tbbridge.notices import NoticeKind
from tbbridge.patterns import Pattern
from tbbridge.wording import listed

# Where a curve's points lie on the new axis; NaN where that is unknown.
Positions = Callable[[Series], NDArray[Any]]


def new_axis(given: GivenOptions) -> Iterator[Stage]:
    source = given.get("step_from")
    if source not in (None, "elapsed", "index"):
        source = given.pattern("step_from", source)
    scale = given.finite_number("step_scale", given.get("step_scale", 1))
    if scale <= 0:
        raise given.refusal("step_scale", scale, "a number above 0")
    try:
        shift = None if given.get("step_shift") == "start" else given.whole_number("step_shift", 0)
    except UsageError:
        raise given.refusal("step_shift", given["step_shift"], "start or a whole number that fits in 64 bits") from None
    yield partial(change_axis, source, scale, shift, "bin" in given or "reduce" in given)


def change_axis(
    source: Pattern | str | None,
    scale: float,
    shift: int | None,
    is_reduced_later: bool,
    run: Run,
    context: StageContext,
) -> Run:
    """A `shift` of None puts the run's lowest step at 0."""
    positions_of, why_unplaced = _positions(source, context)
    floor = LOWEST_STEP
    if shift is None:
        shift, floor = -_start(positions_of, scale, context), 0
    if source is None:
        context.edits.append(Edit(steps=partial(_moved_steps, scale, shift, floor)))
    curves, crowded = {}, []
    for key, curve in stepped(run).items():
        positions = positions_of(curve)
        placed = np.isfinite(positions)
        if not placed.any():
            continue
        if not placed.all():
            curve, positions = curve.take(placed), positions[placed]
        try:
            steps = to_steps(positions, scale, shift).clip(min=floor)
        except OverflowError:
            raise context.error(
                f"the new steps of {key.tag!r} do not fit in 64 bits; try another --step-scale"
            ) from None
        if ((steps[1:] == steps[:-1]) & changes(positions)).any():
            crowded.append(key.tag)
        curves[key] = Series(steps, curve.wall_times, curve.values)
    moved = with_stepped(run, curves)
    if lost := points_lost(run, moved):
        context.notify(NoticeKind.LEFT_OUT, f"--step-from leaves out {lost}: {why_unplaced}")
    if crowded and not is_reduced_later:
        context.notify(
            NoticeKind.PRECISION,
            f"steps are whole numbers, so points of {listed(crowded)} now share a step; "
            "a larger --step-scale keeps them apart, and reading with --reduce mean joins them",
        )
    return moved


def _positions(source: Pattern | str | None, context: StageContext) -> tuple[Positions, str]:
    """How to place the points of this run, and why some may find no place."""
    curves = {tag: curve for tag, curve in context.whole.series.items() if len(curve)}
    if source == "elapsed":
        origin = earliest_time(leading_series(context.whole))
        # Only media can come before the origin.
        return lambda curve: np.maximum(curve.wall_times - origin, 0), "they have no wall time"
    if not isinstance(source, Pattern):
        return lambda curve: np.arange(len(curve)) if source == "index" else curve.steps, ""
    tags = context.matches.select("step_from", source, curves)
    if len(tags) > 1:
        raise context.error(f"--step-from needs one tag, but {source.text!r} matches {listed(tags)}")
    if not tags:
        return lambda curve: np.full(len(curve), np.nan), f"this run has no tag {source.text!r}"
    return Lookup(curves[tags[0]]).values_for, f"{tags[0]!r} has no finite value by their step"


def _start(positions_of: Positions, scale: float, context: StageContext) -> int:
    """The lowest new step of any curve or medium, selected or not, so that all tags of a run stay in line.

    Media that are all at step 0, such as the text of a configuration, were logged without a step and do not count.
    """
    series = {key: each for key, each in stepped(context.whole).items() if key.kind == SCALAR or each.steps.any()}
    placed = {key: positions_of(each) for key, each in series.items()}
    lowest = {key: finite.min() for key, each in placed.items() if len(finite := each[np.isfinite(each)])}
    if not lowest:
        return 0
    try:
        steps = dict(zip(lowest, to_steps(np.array(list(lowest.values())), scale, 0).tolist(), strict=True))
    except OverflowError:
        raise context.error("the new steps do not fit in 64 bits; try another --step-scale") from None
    start: int = min(steps.values())
    if delay := min((step for key, step in steps.items() if key.kind == SCALAR), default=start) - start:
        early = listed(key.tag for key, step in steps.items() if step == start)
        context.notify(NoticeKind.CAUTION, f"starts with the media of {early}, so its curves start at step {delay:,}")
    return start


def _moved_steps(scale: float, shift: int, floor: int, steps: Integers) -> Integers:
    try:
        return to_steps(steps, scale, shift).clip(min=floor) if len(steps) else steps
    except OverflowError:
        raise UnfitError("the new steps do not fit in 64 bits; try another --step-scale") from None


def to_steps(positions: NDArray[Any], scale: float, shift: int) -> Integers:
    """`positions * scale + shift`, rounded with halves going up. Whole numbers stay exact. Raises OverflowError."""
    if positions.dtype.kind == "i" and scale.is_integer():
        factor = int(scale)
    else:
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = positions.astype(np.float64) * scale
            positions, factor = np.floor(scaled), 1
            positions += scaled - positions >= 0.5
    low, high = int(positions.min()) * factor, int(positions.max()) * factor
    if min(low, low + shift) < LOWEST_STEP or max(high, high + shift, factor) > HIGHEST_STEP:
        raise OverflowError
    return positions.astype(np.int64) * factor + shift
