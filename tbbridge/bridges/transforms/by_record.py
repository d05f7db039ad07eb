"""The options that go by names and steps alone: selecting, renaming and rescaling.

Each decides on an `Edit`. `edit_curves` carries that out in memory, and the formats carry out the same `Edit` on their
records, for a copy or in place. So conversions, copies and edits agree.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from functools import partial

import numpy as np

from tbbridge.bridges.transforms.options import GivenOptions
from tbbridge.bridges.transforms.stage import Stage, StageContext, with_media
from tbbridge.formats.rewriting import Edit, StepCut, UnfitError, drop_all
from tbbridge.model import HPARAMS, KINDS, SCALAR, TIMELESS, Key, Run, Series, sum_contents
from tbbridge.patterns import Pattern, StepRange, known_kinds
from tbbridge.wording import listed

_PLACEHOLDER = re.compile(r"\{(run|host|start)\}")


def tag_selection(given: GivenOptions) -> Iterator[Stage]:
    yield partial(_edit_stage, partial(_select_tags, given.all_patterns("tags"), given.all_patterns("exclude")))


def kind_selection(given: GivenOptions) -> Iterator[Stage]:
    wanted = known_kinds(given.get("kinds", ()), KINDS, "--kind")
    unwanted = known_kinds(given.get("exclude_kinds", ()), KINDS, "--exclude-kind")
    yield partial(_edit_stage, partial(_select_kinds, set(wanted), set(unwanted)))
    if HPARAMS in unwanted:
        yield _without_hparams


def step_selection(given: GivenOptions) -> Iterator[Stage]:
    yield partial(_edit_stage, partial(_select_steps, StepRange.parse(given["steps"])))


def tag_renaming(given: GivenOptions) -> Iterator[Stage]:
    for old, new in given.occurrences("rename"):
        yield partial(_edit_stage, partial(_rename_tags, old, given.new_name("rename", new), "merge" in given))


def rescaling(given: GivenOptions) -> Iterator[Stage]:
    factors = [(tags, given.finite_number("rescale", factor)) for tags, factor in given.occurrences("rescale")]
    yield partial(_edit_stage, partial(_rescale, factors))


def run_renaming(given: GivenOptions) -> Iterator[Stage]:
    for old, new in given.occurrences("rename_run"):
        yield partial(_rename_run, old, given.new_name("rename_run", new))


def _edit_stage(decide: Callable[[list[Key], StageContext], Edit], run: Run, context: StageContext) -> Run:
    keys = [*(Key(tag, SCALAR) for tag in run.series), *(Key(entry.tag, entry.kind) for entry in run.contents)]
    edit = decide(list(dict.fromkeys(keys)), context)
    context.edits.append(edit)
    try:
        return edit_curves(run, edit)
    except UnfitError as error:
        raise context.error(str(error)) from None


def _select_tags(
    wanted: Sequence[Pattern], unwanted: Sequence[Pattern], keys: list[Key], context: StageContext
) -> Edit:
    tags = dict.fromkeys(key.tag for key in keys)
    kept = set(context.reserved_tags if wanted else tags)
    for pattern in wanted:
        kept.update(context.matches.select("tags", pattern, tags))
    for pattern in unwanted:
        kept.difference_update(context.matches.select("exclude", pattern, tags))
    return Edit(cuts={key: drop_all for key in keys if key.tag not in kept})


def _select_kinds(wanted: set[str], unwanted: set[str], keys: list[Key], context: StageContext) -> Edit:
    return Edit(cuts={key: drop_all for key in keys if key.kind in unwanted or (wanted and key.kind not in wanted)})


def _without_hparams(run: Run, context: StageContext) -> Run:
    # Those that options have set go too, or a copy would get a new record for them.
    context.edits[:] = [replace(edit, hparams={}) for edit in context.edits]
    context.edits.append(Edit(cuts={Key(tag, HPARAMS): drop_all for tag in context.reserved_tags}))
    return replace(run, hparams={}, from_settings_files=frozenset())


def _select_steps(steps: StepRange, keys: list[Key], context: StageContext) -> Edit:
    return Edit(cuts=dict.fromkeys((key for key in keys if key.kind not in TIMELESS), StepCut(steps, outside=True)))


def _rename_tags(old: Pattern, new: str, merge: bool, keys: list[Key], context: StageContext) -> Edit:
    """Only `merge`, or a list such as `a;b`, may put two tags under one name."""
    tags = dict.fromkeys(key.tag for key in keys if key.has_tag)
    free = {tag: None for tag in tags if tag not in context.reserved_tags}
    renames = {tag: old.replace(tag, new) for tag in context.matches.select("rename", old, free)}
    origins: dict[str, list[str]] = {}
    for tag in tags if renames else ():
        origins.setdefault(renames.get(tag, tag), []).append(tag)
    for name, sources in origins.items():
        if not name and sources != [name]:
            raise context.error(f"renaming would leave {listed(sources)} without a name")
        if len(sources) > 1 and not (merge or old.is_explicit_list):
            raise context.error(f"renaming would put {listed(sources)} under one tag, {name!r}; --merge allows that")
    return Edit({tag: name for tag, name in renames.items() if name != tag})


def _rescale(factors: Sequence[tuple[Pattern, float]], keys: list[Key], context: StageContext) -> Edit:
    """The factors for one tag are multiplied first, so that its values are rounded once."""
    scalars = dict.fromkeys(key.tag for key in keys if key.kind == SCALAR)
    products: dict[str, float] = {}
    for tags, factor in factors:
        products |= {tag: products.get(tag, 1.0) * factor for tag in context.matches.select("rescale", tags, scalars)}
    return Edit(factors=products)


def edit_curves(run: Run, edit: Edit) -> Run:
    """`run` after `edit`. A curve that loses all its points goes."""
    run = _edit_media(run, edit) if run.media.series else run
    parts: dict[str, list[Series]] = {}
    gone = {key for key, cut in edit.cuts.items() if cut is drop_all}
    for tag, curve in run.series.items():
        key = Key(tag, SCALAR)
        if key in edit.cuts and key not in gone:
            curve = curve.take(~edit.cuts[key](np.arange(len(curve)), curve.steps))
            if not len(curve):
                gone.add(key)
        if key in gone:
            continue
        if edit.steps:
            curve = Series(edit.steps(curve.steps), curve.wall_times, curve.values)
        if tag in edit.factors:
            curve = _scaled(tag, curve, edit.factors[tag])
        parts.setdefault(edit.renames.get(tag, tag), []).append(curve)
    contents = [
        entry._replace(tag=edit.renames.get(entry.tag, entry.tag))
        for entry in run.contents
        if Key(entry.tag, entry.kind) not in gone
    ]
    if edit.renames:
        contents = sum_contents(contents)
    series = {tag: _interleave(curves) for tag, curves in parts.items()}
    doubts = {edit.renames.get(tag, tag): doubt for tag, doubt in run.doubts.items() if Key(tag, SCALAR) not in gone}
    return replace(run, series=series, contents=contents, doubts=doubts)


def _edit_media(run: Run, edit: Edit) -> Run:
    """`run` with its media after `edit`. Its `contents` keep their old tags."""
    kept = dict(run.media.series)
    for key in kept.keys() & edit.cuts.keys():
        kept[key] = kept[key].take(~edit.cuts[key](np.arange(len(kept[key])), kept[key].steps))
    run = with_media(run, kept)
    parts: dict[Key, list[Series]] = {}
    for key, series in run.media.series.items():
        steps = edit.steps(series.steps) if edit.steps and edit.moves(key) else series.steps
        renamed = Key(edit.renames.get(key.tag, key.tag), key.kind)
        parts.setdefault(renamed, []).append(Series(steps, series.wall_times, series.values))
    return replace(run, media=run.media.with_series({key: _interleave(each) for key, each in parts.items()}))


def _scaled(tag: str, curve: Series, factor: float) -> Series:
    """Values keep their type, as they do in a record."""
    with np.errstate(all="ignore"):
        values = (curve.values.astype(np.float64) * factor).astype(curve.values.dtype)
    overflows = np.isinf(values) & np.isfinite(curve.values)
    if overflows.any():
        raise UnfitError(
            f"{curve.values[overflows][0]:g} times {factor:g} overflows {values.dtype} in {tag!r}; "
            "choose a smaller factor for --rescale"
        )
    return Series(curve.steps, curve.wall_times, values)


def _interleave(curves: Sequence[Series]) -> Series:
    """One curve in the order of logging: by wall time if all are known, then by step. Each keeps its own order."""
    joined = Series.concatenate(curves)
    if len(curves) == 1:
        return joined
    keys = [np.concatenate([np.maximum.accumulate(curve.steps) for curve in curves])]
    if not np.isnan(joined.wall_times).any():
        keys.append(np.concatenate([np.maximum.accumulate(curve.wall_times) for curve in curves]))
    return joined.take(np.lexsort(keys))


def _rename_run(old: Pattern, new: str, run: Run, context: StageContext) -> Run:
    if not context.matches.select("rename_run", old, [run.name]):
        return run
    pieces = _PLACEHOLDER.split(new)
    pieces[::2] = [old.replace(run.name, text) for text in pieces[::2]]
    pieces[1::2] = [_fill_in(placeholder, run, context) for placeholder in pieces[1::2]]
    # The source's own run is `.`, and `{host}/{run}` should make plain `host` of it.
    folders = [folder for folder in "".join(pieces).split("/") if folder not in ("", ".")]
    return replace(run, name="/".join(folders) or ".")


def _fill_in(placeholder: str, run: Run, context: StageContext) -> str:
    if placeholder == "run":
        return run.name
    if placeholder == "host" and run.host:
        return run.host
    if placeholder == "start" and run.start_time is not None:
        try:
            return datetime.fromtimestamp(run.start_time, timezone.utc).strftime("%Y-%m-%d_%H-%M-%S")
        except (ValueError, OverflowError, OSError):
            pass
    raise context.error(
        f"{{{placeholder}}} is unknown: it comes from a file name such as events.out.tfevents.<start>.<host>; "
        "spell the name out in --rename-run"
    )
