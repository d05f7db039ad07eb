"""Every event of a log, for what curves do not cover."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from tbbridge import formats, limits, storage
from tbbridge.bridges.sources.request import PathLike, location_of
from tbbridge.bridges.sources.search import discover
from tbbridge.errors import SourceError
from tbbridge.formats.base import Format
from tbbridge.formats.records.scanning import in_reading_order
from tbbridge.notices import Notice, NoticeKind, Relay, Reporter
from tbbridge.storage import File


def events(
    path: PathLike, *, strict: bool = False, no_limits: bool = False, reporter: Reporter | None = None
) -> Iterator[Any]:
    """The events of an event file, or of all below a folder, as `summary_iterator` gives them.

    Iterating over the result again gives the events that were appended since. Damage is skipped with a warning,
    or raises under `strict`.
    """
    return _EventIterator(location_of(path), Relay(reporter, strict=strict), no_limits)


class _EventIterator(Iterator[Any]):
    """An iterator that, unlike a generator, can go on after it has stopped."""

    def __init__(self, location: str, reporter: Reporter, no_limits: bool) -> None:
        with limits.lifted(no_limits):
            if location != storage.STANDARD_STREAM and storage.stat(location) is None:
                raise SourceError(f"{storage.redact(location)}: no such file or folder")
        self._location = location
        self._reporter = reporter
        self._no_limits = no_limits
        self._positions: dict[str, int] = {}
        self._finished: dict[str, File] = {}
        self._said: set[Notice] = set()
        self._pass: Iterator[Any] | None = None

    def __next__(self) -> Any:
        current, self._pass = self._pass or self._new_events(), None
        with limits.lifted(self._no_limits):
            event = next(current)
        self._pass = current
        return event

    def _new_events(self) -> Iterator[Any]:
        with contextlib.ExitStack() as cleanup:
            for owner, file in self._files(cleanup):
                if self._finished.get(file.location) == file:
                    continue
                for event, position in owner.events(file, self._resume_at(file), self._reporter):
                    self._positions[file.location] = position
                    if event is not None:
                        yield event
                self._finished[file.location] = file

    def _files(self, cleanup: contextlib.ExitStack) -> list[tuple[Format, File]]:
        search = Reporter()
        found = discover(self._location, (), search, cleanup).found
        for notice in search.notices:
            if notice not in self._said:
                self._said.add(notice)
                self._reporter.add(notice)
        readable = [(owner, source) for name, source, *_ in found if (owner := formats.get(name)).has_events]
        # A folder with only text logs is no error, since its first event file may be still to come.
        others = [name for name, source, *_ in found if source.named or formats.get(name).is_event_log]
        if others and not readable:
            where = storage.redact(self._location)
            raise SourceError(f"{where}: holds {others[0]}, not TensorBoard events; tbbridge.read gives its curves")
        return [(owner, file) for owner, source in readable for file in in_reading_order(source.files)]

    def _resume_at(self, file: File) -> int:
        position = self._positions.get(file.location, 0)
        if file.size >= position or file.is_compressed:
            return position
        self._reporter.notify(
            NoticeKind.CAUTION, "has become shorter, and is read again from its start", path=file.label
        )
        return 0
