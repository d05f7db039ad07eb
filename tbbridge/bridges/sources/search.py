"""From the sources that the user gave to the inputs that hold runs."""

from __future__ import annotations

import contextlib
from collections import UserDict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from tbbridge import formats, storage
from tbbridge.bridges.sources.archives import folder_in
from tbbridge.bridges.sources.choosing import (
    best_records,
    in_project,
    is_event_log,
    is_project_root,
    locations_in,
    rank_of,
    without_own_output,
)
from tbbridge.bridges.sources.datasets import data_sets
from tbbridge.bridges.sources.opening import open_source
from tbbridge.bridges.sources.recognise import Found, damage_at_start, is_rarely_log, recognise, stand_in, worth_opening
from tbbridge.bridges.sources.samples import sample_of
from tbbridge.bridges.sources.settings import SettingsFinder, is_named_like_settings
from tbbridge.bridges.sources.unread import SearchScope, Unread
from tbbridge.bridges.sources.walking import folders_to_search
from tbbridge.errors import SourceError
from tbbridge.formats.base import Format
from tbbridge.formats.conventions.words import is_named_for_curves
from tbbridge.formats.inputs import HEAD_SIZE, Input, Match, Probe
from tbbridge.notices import Notice, NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.storage.files import prefetched, release
from tbbridge.storage.locations import PRIVATE_PREFIX, segments


class Discovery(NamedTuple):
    """What one source holds. `folder` is the source itself, or the folder of a source that is a file.

    Of an archive, `inside` is the URL that was searched in place of `folder`.
    """

    folder: str
    found: list[Found]
    inside: str | None = None


def discover(
    location: str,
    from_formats: Sequence[str],
    reporter: Reporter,
    cleanup: contextlib.ExitStack,
    implied: Sequence[str] = (),
    scope: SearchScope | None = None,
) -> Discovery:
    """Find the inputs in one source.

    The `implied` formats get any file that they can read and that no other format is certain of.
    """
    search = _Search(from_formats, implied, reporter)
    is_url = storage.is_url(location)
    if is_url or not (location == storage.STANDARD_STREAM or storage.stat(location)):
        for candidate in search.candidates():
            is_named = is_url and list(from_formats or implied) == [candidate.name]
            if candidate.accepts(location) if is_named else candidate.serves(location):
                service = Input(location, (), is_folder=True, named=True)
                return Discovery(location, [Found(candidate.name, service)])
    file = open_source(location, cleanup)
    if file is None:
        return Discovery(location, search.in_folder(location, scope or SearchScope()))
    probe = Probe(file, named=True)
    if probe.archive and not search.is_claimed(probe):
        cleanup.callback(release, f"{probe.archive}://::{file.location}")
        inside = folder_in(file, probe.archive)
        return Discovery(file.location, search.in_folder(inside, scope or SearchScope()), inside)
    finder = scope.settings if scope and file.location == location else None  # nothing lies beside a pipe
    return Discovery(storage.parent(file.location), search.in_file(probe, finder))


class _Seen(NamedTuple):
    """The recognised files by format, and the locations of stand-ins and of files that tbbridge wrote."""

    recognised: dict[str, list[File]]
    stand_ins: dict[str, Notice]
    ours: set[str]


class _Search:
    def __init__(self, from_formats: Sequence[str], implied: Sequence[str], reporter: Reporter) -> None:
        self._from_formats = from_formats
        self._implied = [] if from_formats else [formats.get(name) for name in implied]
        self._reporter = reporter

    def candidates(self) -> Iterator[Format]:
        if self._from_formats:
            return map(formats.get, self._from_formats)
        return (candidate for candidate in formats.each(self._reporter) if candidate.can_read)

    @cached_property
    def _lookers(self) -> list[Format]:
        return [each for each in self.candidates() if type(each).looks_for is not Format.looks_for]

    def _is_looked_for(self, name: str) -> bool:
        return any(each.looks_for(name) for each in self._lookers)

    def _recognise(self, probe: Probe) -> tuple[Format | None, Match]:
        if not probe.named and is_rarely_log(probe.name):
            return recognise(probe, (each for each in self._lookers if each.looks_for(probe.name)), self._reporter)
        surest = recognise(probe, self.candidates(), self._reporter)
        implied = recognise(probe, self._implied, self._reporter)
        return implied if implied[0] and surest[1] in (Match.POSSIBLE, Match.LIKELY) else surest

    def is_claimed(self, probe: Probe) -> bool:
        return self._recognise(probe)[0] is not None

    def in_file(self, probe: Probe, finder: SettingsFinder | None) -> list[Found]:
        file = probe.file
        if notice := stand_in(probe):
            # One empty file among those of a shell's `*` must not stop the command.
            self._reporter.add(notice)
            return []
        chosen, match = self._recognise(probe)
        if len(self._from_formats) == 1:
            chosen = formats.get(self._from_formats[0])
        if chosen is None:
            raise SourceError(
                f"{file.label}: not in a format that tbbridge knows; if it is a log, name its format with --from"
            )
        inputs = chosen.group([file], _LazyListings({storage.parent(file.location): ()}))
        found = [Found(chosen.name, each._replace(files=tuple(each.files), named=True)) for each in inputs]
        return finder.attach(found, {}, ()) if finder and match is not Match.OURS else found

    def in_folder(self, root: str, scope: SearchScope) -> list[Found]:
        unread = Unread(root, scope, self._reporter)
        folders, skipped = folders_to_search(root, unread, self._reporter)
        files = [file for listed in folders.values() for file in listed]
        seen = self._look_at(self._worth_opening(files, unread), unread, is_remote=storage.is_url(root))
        grouped = self._group(seen.recognised, folders)
        found = [_without(each, seen.stand_ins) for each in grouped]
        events = [each for each in found if is_event_log(each) and each.input.location not in seen.ours]
        has_events = not self._from_formats and any(each.input.files for each in events)
        # Beside event logs, an empty text file is of no concern.
        for each in filter(is_event_log, grouped) if has_events else grouped:
            for notice in filter(None, (seen.stand_ins.get(file.location) for file in each.input.files)):
                self._reporter.add(notice)
        accounted_for = locations_in(grouped) | unread.named
        found = [each for each in found if each.input.files or each.input.is_folder]
        if has_events and scope.wants_records:
            found = events
        elif not self._from_formats:
            found = without_own_output(found, seen.ours, unread)
            if is_project_root(root, folders, skipped):
                found = [in_project(each, scope.divides and each.input.location not in seen.ours) for each in found]
            found = best_records(found, unread)
        if scope.settings:
            found = scope.settings.attach(found, folders, seen.ours)
            accounted_for.update(file.location for each in found for file in each.settings)
        rest = [file for file in files if file.location not in accounted_for and _may_hold_data(file)]
        unread.say_rest(rest, skipped, self._from_formats)
        return found

    def _worth_opening(self, files: Sequence[File], unread: Unread) -> list[File]:
        """The files that may be logs by their names, and do not belong to a data set."""
        files = [file for file in files if worth_opening(file.name, self._is_looked_for)]
        if self._from_formats or self._implied:
            return files
        files = [file for file in files if not is_named_like_settings(file.name)]
        data = {file.location for crowd in data_sets(files, self._holds_curves) for file in crowd}
        unread.say("file", sorted(data), "a data set, by the look of it; --from FORMAT opens each")
        return [file for file in files if file.location not in data]

    def _holds_curves(self, file: File) -> bool:
        try:
            chosen, _ = self._recognise(Probe(file))
        except SourceError:
            return True  # so that it is opened again, and the error is told
        if chosen is None or chosen.is_event_log or chosen.is_store:
            return chosen is not None
        return sample_of(Found(chosen.name, Input(file.location, (file,))), HEAD_SIZE).has_points

    def _look_at(self, files: Iterable[File], unread: Unread, *, is_remote: bool) -> _Seen:
        seen, withheld = _Seen({}, {}, set()), dict[str, list[str]]()
        for file, refusal in prefetched(files):
            if refusal:
                # A refused file that is named like part of a run makes that run fail, rather than come out shorter.
                if chosen := self._recognise(Probe.of_name(file))[0]:
                    seen.recognised.setdefault(chosen.name, []).append(file)
                else:
                    withheld.setdefault(refusal, []).append(file.location)
                continue
            probe = Probe(file)
            try:
                chosen, match = self._recognise(probe)
                notice = stand_in(probe) if chosen and match < Match.CERTAIN else None
                if not (chosen or probe.head) and is_named_for_curves(file.name) and (damage := damage_at_start(probe)):
                    self._reporter.add(damage)
                    unread.named.add(file.location)
            except SourceError as error:
                # A transfer that failed may work next time, so it must not pass for a shorter run.
                if is_remote:
                    raise
                self._reporter.notify(NoticeKind.UNREADABLE, str(error))
                unread.named.add(file.location)
                continue
            if chosen:
                seen.recognised.setdefault(chosen.name, []).append(file)
            elif probe.archive:
                unread.saw_archive(file)
            if notice:
                seen.stand_ins[file.location] = notice
            if match is Match.OURS:
                seen.ours.add(file.location)
        for refusal, locations in withheld.items():
            unread.say("possible log", locations, refusal, NoticeKind.UNREADABLE)
        return seen

    def _group(self, recognised: Mapping[str, list[File]], folders: Mapping[str, list[File]]) -> list[Found]:
        found: list[Found] = []
        taken: set[str] = set()
        for name in sorted(recognised, key=rank_of):
            files = [file for file in recognised[name] if file.location not in taken]
            inputs = formats.get(name).group(files, folders) if files else []
            taken.update(file.location for each in inputs for file in each.files)
            found += [Found(name, each) for each in inputs]
        return sorted(found, key=lambda each: segments(each.input.location))


def _without(found: Found, locations: Container[str]) -> Found:
    files = tuple(file for file in found.input.files if file.location not in locations)
    return found._replace(input=found.input._replace(files=files))


def _may_hold_data(file: File) -> bool:
    return file.size > 0 and not file.name.startswith(PRIVATE_PREFIX)


class _LazyListings(UserDict[str, Sequence[File]]):
    """Folders that are listed only if a format asks, since the folder around one named file can be huge."""

    def __getitem__(self, folder: str) -> Sequence[File]:
        self.data[folder] = self.data[folder] or storage.list_files(folder)
        return self.data[folder]
