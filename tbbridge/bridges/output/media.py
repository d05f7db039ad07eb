"""Streaming the media that the options leave of a run: into a target, or into digests for comparing."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from tbbridge.arrays import canonical
from tbbridge.formats.base import Format
from tbbridge.formats.legal_names import LegalNames
from tbbridge.model import PORTABLE, SETTINGS, TIMELESS, Key, Media, Medium, Run, Sample, Samples, Series
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import counted_values, listed

# As many as a float64 holds exactly, so that digests can be the values of a `Series`.
_DIGEST_BYTES = 6


def held_by(media: Media, takes: Callable[[str, str], bool]) -> Media:
    """The media that a target `takes`, which is asked as `Format.takes_media` is."""
    if not media.series:
        return media
    starts = np.cumsum([0, *(source.size for source in media.sources)])
    series = {}
    for key, each in media.series.items():
        is_taken = np.array([takes(key.kind, source.format) for source in media.sources])
        series[key] = each.take(is_taken[np.searchsorted(starts, each.values, "right") - 1])
    return media.with_series(series)


def with_legal_media(run: Run, target: Format, reporter: Reporter) -> Run:
    """`run` with media tags that `target` can store.

    Viewers show one kind under a tag, so a histogram beside the curve `loss` becomes `loss/histogram`.
    """
    if not run.media.series:
        return run
    names, taken = LegalNames(target.legal_tag, target.name_key, run.series), set(run.series)
    new_keys = {}
    for key in sorted(run.media.series, key=lambda key: (target.legal_tag(key.tag) != key.tag, key)):
        if key.kind not in PORTABLE:
            continue
        tag = names.claim(f"{key.tag}/{key.kind}" if key.tag in taken else key.tag)
        if tag != key.tag:
            what = "two kinds of value under the tag" if key.tag in taken else "the tag"
            message = f"{target.name} cannot hold {what} {key.tag!r}; its {key.kind} records are written as {tag!r}"
            reporter.notify(NoticeKind.RENAMED, message, run=run.name)
        new_keys[key] = Key(tag, key.kind)
        taken.add(key.tag)
    series = {new_keys.get(key, key): each for key, each in run.media.series.items()}
    return replace(run, media=run.media.with_series(series))


def _chosen(media: Media) -> Iterator[tuple[str, Medium]]:
    """Each medium with its new tag and step, and the name of its format, in stored order."""
    keys, everything = list(media.series), Series.concatenate(list(media.series.values()))
    numbers = np.repeat(np.arange(len(keys)), list(map(len, media.series.values())))
    order = np.argsort(everything.values)
    places = everything.values[order].astype(np.int64)
    start = 0
    for source in media.sources:
        first, end = np.searchsorted(places, [start, start + source.size])
        stored = enumerate(source.read() if first < end else (), start)
        for place, row in zip(places[first:end], order[first:end], strict=True):
            medium = next(each for at, each in stored if at == place)
            key = keys[numbers[row]]
            # Viewers look a layout up by its tag, and a graph has none.
            keeps_tag = key.kind in SETTINGS or not (medium.tag or key.kind in PORTABLE)
            tag = medium.tag if keeps_tag else key.tag
            yield source.format, medium._replace(tag=tag, step=int(everything.steps[row]))
        start += source.size


class MediaStream:
    """The media of a run as the `formats` store them. `counts` and the notices are complete once it has been read.

    Media that are in the format `copied_as` already stay as they are. Any other has one sample: the second image of a
    step goes to `TAG/1`, the third to `TAG/2`, and so on.
    """

    def __init__(self, run: Run, formats: Sequence[Format], reporter: Reporter, copied_as: str = "") -> None:
        self.counts: dict[str, int] = {}
        self._run, self._formats, self._reporter, self._copied_as = run, formats, reporter, copied_as
        self._media_tags = {key.tag for key in run.media.series}
        self._changes: dict[tuple[NoticeKind, str], dict[str, None]] = {}
        self._damaged = collections.Counter[Key]()

    def __iter__(self) -> Iterator[Medium]:
        for format_name, medium in _chosen(self._run.media) if self._run.media.series else ():
            found = _as_copy(medium) if format_name == self._copied_as else self._as_single_samples(medium)
            if found is None:
                self._damaged[Key(medium.tag, medium.kind)] += 1
            for each in found or ():
                self.counts[each.kind] = self.counts.get(each.kind, 0) + 1
                yield each
        for (kind, change), tags in self._changes.items():
            self._reporter.notify(kind, f"in {listed(tags)}, {change}", run=self._run.name)
        report_undecodable(self._damaged, self._run.name, self._reporter)

    def _as_single_samples(self, medium: Medium) -> list[Medium] | None:
        samples = medium.samples()
        if samples is None:
            return None
        self._note(NoticeKind.LEFT_OUT, samples.loss, medium)
        if len(samples.items) > 1:
            change = "a step has several samples, so those after the first get the tags TAG/1, TAG/2 and so on"
            self._note(NoticeKind.RENAMED, change, medium)
        singles = []
        for number, sample in enumerate(samples.items):
            for each in self._formats:
                sample, change = each.stored_sample(sample, medium.kind)
                self._note(NoticeKind.PRECISION, change, medium)
            tag = f"{medium.tag}/{number}" if number else medium.tag
            while number and (tag in self._media_tags or tag in self._run.series):
                tag += "_"
            singles.append(medium._replace(tag=tag, samples=functools.partial(Samples, [sample]), copy=None))
        return singles

    def _note(self, kind: NoticeKind, change: str, medium: Medium) -> None:
        if change:
            self._changes.setdefault((kind, change), {})[medium.tag] = None


def _as_copy(medium: Medium) -> list[Medium] | None:
    assert medium.copy
    payload = medium.copy(medium.tag, medium.step)
    return None if payload is None else [medium._replace(copy=lambda tag, step: payload)]


def report_undecodable(counts: collections.Counter[Key], run: str, reporter: Reporter) -> None:
    for (tag, kind), count in counts.items():
        message = f"skipped {counted_values(count, kind)} of {tag!r} that cannot be decoded"
        reporter.notify(NoticeKind.DAMAGED, message, run=run)


def media_digests(run: Run, formats: Sequence[Format], reporter: Reporter) -> dict[Key, Series]:
    """For each tag of media as the `formats` store it, a series whose values are digests of the samples."""
    points: dict[Key, list[tuple[int, int, float]]] = {}
    for medium in MediaStream(run, formats, reporter):
        samples = medium.samples()
        assert samples
        # A layout names tags, so renaming changes it.
        digest = 0 if medium.kind in SETTINGS else _digest(samples.items[0])
        step = 0 if medium.kind in TIMELESS else medium.step
        points.setdefault(Key(medium.tag, medium.kind), []).append((step, digest, medium.wall_time))
    columns = {key: list(zip(*sorted(each), strict=True)) for key, each in points.items()}
    return {key: Series(steps, times, values) for key, (steps, values, times) in columns.items()}


def _digest(sample: Sample) -> int:
    import hashlib

    data = sample if isinstance(sample, bytes) else canonical(sample).tobytes()
    return int.from_bytes(hashlib.sha256(data).digest()[:_DIGEST_BYTES], "little")
