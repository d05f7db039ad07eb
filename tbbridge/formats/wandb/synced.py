"""Runs with `sync_tensorboard`, whose points are in the trainer's event files, in links to those, and in the history.

No copy is whole. The history alone has the config and what `wandb.log` stored, but it keeps one value for each step
and ends when the client does.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tbbridge import formats, storage
from tbbridge.arrays import Floats, Integers, Mask, canonical
from tbbridge.formats.inputs import Context, Input
from tbbridge.formats.wandb.history import HistoryTable
from tbbridge.model import SCALAR, Content, Media, Run, Series, sum_contents
from tbbridge.notices import NoticeKind
from tbbridge.storage import File
from tbbridge.storage.locations import identity, segments
from tbbridge.wording import listed

#: The tag under which the client stores an event's step.
_EVENT_STEP = "global_step"
# Writers that start in one second may give their files one name. These bytes include the exact time of the first event.
_TELLING_BYTES = 21


def tensorboard_steps(table: HistoryTable, defined_axes: Collection[str]) -> dict[str, Floats]:
    """For each tag with points from event files, the step of each point; NaN for those from `wandb.log`."""
    # Older clients put several folders in one row, each with a step such as `train/global_step`.
    names = [tag for tag in table.columns if tag.endswith(f"/{_EVENT_STEP}") and tag not in defined_axes]
    by_prefix = {
        name.removesuffix(_EVENT_STEP): table.in_every_row(name) for name in [_EVENT_STEP, *sorted(names, key=len)]
    }
    found = {}
    for tag, (rows, _) in table.columns.items():
        steps = np.full(len(rows), np.nan)
        for prefix, values in by_prefix.items():
            if tag.startswith(prefix):
                steps = np.where(values[rows] % 1 == 0, values[rows], steps)
        if not np.isnan(steps).all():
            found[tag] = steps
    return found


def join_event_files(
    run: Run,
    copied_steps: Mapping[str, Floats],
    event_files: Sequence[File],
    saved_paths: Sequence[str],
    file: File,
    context: Context,
) -> None:
    """Put the points of the event files in place of their copies in `run`, and keep all the others."""
    folders = _one_copy_of_each(event_files, saved_paths)
    parts: dict[str, list[Series]] = {}
    contents: list[Content] = []
    for folder, files in folders.items():
        (events,) = formats.get("tfevents").read(Input(storage.parent(files[0].location), tuple(files)), context)
        prefix = _prefix(folder, events.series, copied_steps, len(folders))
        for tag, series in events.series.items():
            parts.setdefault(prefix + tag, []).append(series)
        contents += [content._replace(tag=prefix + content.tag) for content in events.contents]
        run.media = Media.concatenate([run.media, events.media.with_prefix(prefix)])
        run.hparams = events.hparams | run.hparams
    originals = {tag: Series.concatenate(series) for tag, series in parts.items()}
    edited = []
    for tag, original in originals.items():
        if logged := run.series.get(tag):
            is_copy = ~np.isnan(copied_steps.get(tag, np.full(len(logged), np.nan)))
            is_same, is_outdated = _compare(logged.take(is_copy), original)
            edited += [tag] if is_outdated.any() else []
            is_copy[is_copy] = is_same | is_outdated
            original = _interleaved(original, logged.take(~is_copy))
        run.series[tag] = original
    if edited:
        message = f"passed over its values of {listed(edited)} where the event files have others, as after an edit"
        context.reporter.notify(NoticeKind.PASSED_OVER, message, path=file.label)
    if _EVENT_STEP in copied_steps and _EVENT_STEP not in originals:
        run.series[_EVENT_STEP] = _each_step_once([run.series[_EVENT_STEP], *originals.values()])
    run.series = dict(sorted(run.series.items()))
    run.contents = _contents(run, contents)
    if folders:
        places = (storage.redact(storage.parent(identity(files[0].location))) for files in folders.values())
        message = (
            f"the event files that it synced, in {listed(places)}, are read as part of this run, each point once; "
            "--from tfevents reads them alone"
        )
        context.reporter.notify(NoticeKind.INFERRED, message, path=file.label)


def _one_copy_of_each(event_files: Sequence[File], saved_paths: Sequence[str]) -> dict[tuple[str, ...], list[File]]:
    """The files by their saved folder. An event file only grows, so of two copies the longer one has everything."""
    folders: dict[tuple[str, ...], dict[tuple[str, bytes], File]] = {}
    for file in sorted(event_files, key=lambda file: -file.size):
        copies = folders.setdefault(_saved_folder(file, saved_paths), {})
        copies.setdefault((file.name, file.head(_TELLING_BYTES)), file)
    return {folder: list(files.values()) for folder, files in sorted(folders.items())}


def _saved_folder(file: File, saved_paths: Iterable[str]) -> tuple[str, ...]:
    """The folder of an event file as the client saved it: `val` for `runs/a/val`, if `runs/a` was the root."""
    names = segments(file.location)
    paths = (tuple(path.replace("\\", "/").split("/")) for path in saved_paths)
    return max((path[:-1] for path in paths if names[-len(path) :] == path), key=len, default=names[-2:-1])


def _prefix(folder: Sequence[str], tags: Collection[str], copied: Collection[str], folders: int) -> str:
    """What the client put before the tags of an event folder. It does not record that, so the history decides."""
    choices = ["".join(f"{name}/" for name in folder[start:]) for start in range(len(folder) + 1)]
    matches = {prefix: sum(prefix + tag in copied for tag in tags) for prefix in choices}
    return max(choices, key=matches.__getitem__) if any(matches.values()) or folders > 1 else ""


def _compare(copy: Series, original: Series) -> tuple[Mask, Mask]:
    """Which points of the history are in the event files, and which are there with a changed value."""
    is_same = np.isin(_keys(copy), _keys(original))
    is_changed = ~is_same & (_count_at(copy.steps, copy) <= _count_at(copy.steps, original))
    # A difference after the last event alone shows a cut file, not an edit.
    was_edited = (is_changed & (copy.wall_times <= original.wall_times.max(initial=0))).any()
    return is_same, is_changed & was_edited


def _keys(series: Series) -> Any:
    """Each step and the bits of its value as one number."""
    with np.errstate(over="ignore"):
        return series.steps + 1j * canonical(series.values.astype(np.float32)).view(np.uint32)


def _count_at(steps: Integers, series: Series) -> Integers:
    ordered = np.sort(series.steps)
    return np.searchsorted(ordered, steps, side="right") - np.searchsorted(ordered, steps)


def _interleaved(original: Series, rest: Series) -> Series:
    """The points of both by wall time, those of `original` in their stored order."""
    if not len(rest):
        return original
    both = Series.concatenate([original, rest])
    return both.take(
        np.argsort(np.concatenate([np.fmax.accumulate(original.wall_times), rest.wall_times]), kind="stable")
    )


def _each_step_once(curves: Sequence[Series]) -> Series:
    """The curve of event steps. As stored, it goes back whenever the client turns to another folder."""
    everything = Series.concatenate(curves)
    steps, first = np.unique(everything.steps, return_index=True)
    return Series(steps, everything.wall_times[first], steps)


def _contents(run: Run, of_event_files: Sequence[Content]) -> list[Content]:
    """The contents of both, with what the history copied counted once."""
    merged = {(content.tag, content.kind): content for content in [*run.contents, *sum_contents(of_event_files)]}
    return [
        content._replace(records=len(run.series.get(tag, ()))) if kind == SCALAR else content
        for (tag, kind), content in merged.items()
    ]
