"""Naming what the search found, and sorting it into jobs that workers can do apart from one another."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tbbridge import formats, storage
from tbbridge.bridges.sources.hparams import add_settings
from tbbridge.bridges.sources.joining import check_given_order, joined_by_name
from tbbridge.bridges.sources.recognise import IS_EMPTY, Found, without_suffix
from tbbridge.bridges.sources.request import Request, Source
from tbbridge.bridges.sources.search import Discovery, discover
from tbbridge.bridges.sources.settings import SettingsFinder
from tbbridge.bridges.sources.unread import SearchScope
from tbbridge.bridges.transforms import Matches
from tbbridge.bridges.transforms.groups import JoinPattern
from tbbridge.errors import NoCurvesError, SourceError
from tbbridge.formats.conventions.words import phase_named
from tbbridge.formats.inputs import Context, Input
from tbbridge.formats.overlap import extended
from tbbridge.model import Run, join_runs
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File, filenames
from tbbridge.storage.locations import absolute, identity, segments
from tbbridge.wording import listed


class Part(NamedTuple):
    """An input with the name that its path, or --as, gives it."""

    found: Found
    input: Input  # that of `found`, less the files that other parts have
    name: str
    alone: bool = False  # the only source, so the run names stored in it get no path in front
    renamed: bool = False  # --as gave the name
    tag_prefix: str = ""
    settings: tuple[File, ...] = ()
    is_placed: bool = False  # --as decides where it comes in its run

    @property
    def format(self) -> str:
        return self.found.format

    def run_name(self, stored: str) -> str:
        if stored and self.alone:
            return stored
        return _below(self.name, stored or ".")


class Job(NamedTuple):
    """Parts whose runs are joined where their names are equal, and then where `join` makes them so."""

    parts: tuple[Part, ...]
    join: JoinPattern | None = None

    @property
    def name(self) -> str:
        return self.join.joined_name(self.parts[0].name) if self.join else self.parts[0].name

    @property
    def files(self) -> list[File]:
        return [file for part in self.parts for file in part.input.files]

    @property
    def settings(self) -> list[File]:
        """The files of settings. The earlier one wins, so those of later parts come first."""
        return list(dict.fromkeys(file for part in reversed(self.parts) for file in part.settings))

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def label(self) -> str:
        source = self.parts[0].input
        return source.files[0].label if source.files and not source.is_folder else storage.redact(source.location)

    @property
    def is_one_known_run(self) -> bool:
        """Whether the job gives exactly one run, called `name`, which can so be selected without being read."""
        return all(formats.get(part.format).reads_folders and part.input.is_folder for part in self.parts)

    def with_absolute_paths(self) -> Job:
        """For workers that have another current folder."""

        def moved(files: Iterable[File]) -> tuple[File, ...]:
            return tuple(file._replace(location=absolute(file.location)) for file in files)

        def with_moved(part: Part) -> Part:
            source = part.input._replace(location=absolute(part.input.location), files=moved(part.input.files))
            return part._replace(input=source, settings=moved(part.settings))

        return self._replace(parts=tuple(map(with_moved, self.parts)))

    def read(self, context: Context, matches: Matches | None = None) -> Iterator[Run]:
        """The job's runs. `matches` learns whether `join` matched."""
        if self.join:
            members: dict[str, list[Part]] = {}
            for part in self.parts:
                members.setdefault(part.name, []).append(part)
            apart = (run for parts in members.values() for run in Job(tuple(parts)).read(context))
            return joined_by_name(apart, self.join, context.reporter, matches or Matches())
        runs, settings = self._stored_runs(context), self.settings
        return add_settings(runs, settings, context) if settings else runs

    def _stored_runs(self, context: Context) -> Iterator[Run]:
        if len(self.parts) == 1:
            yield from _read_part(self.parts[0], context)
            return
        pieces: dict[str, list[tuple[Part, Run]]] = {}
        for part in self.parts:
            for run in _read_part(part, context):
                pieces.setdefault(run.name, []).append((part, run))
        for name in list(pieces):
            found = pieces.pop(name)
            placed = [(Job((part,)).label, run) for part, run in found if part.is_placed]
            check_given_order(name, placed, context.reporter)
            runs = (run for _, run in found)
            # The files of one training may each have its epochs.
            yield functools.reduce(extended, runs) if self.parts[0].found.joins else join_runs(name, runs)


def formats_of(jobs: Iterable[Job]) -> list[str]:
    return list(dict.fromkeys(part.format for job in jobs for part in job.parts))


def _read_part(part: Part, context: Context) -> Iterator[Run]:
    if not part.input.files and not part.input.named:
        yield Run(part.name)
        return
    try:
        runs = part.found._replace(input=part.input).read(context)
        if part.renamed:
            # A lone run takes the given name itself, whatever the input calls it.
            first = list(itertools.islice(runs, 2))
            runs = itertools.chain([replace(first[0], name="")] if len(first) == 1 else first, runs)
        for run in runs:
            run.name = part.run_name(run.name)
            if part.tag_prefix:
                run.series = {part.tag_prefix + tag: series for tag, series in run.series.items()}
                run.media = run.media.with_prefix(part.tag_prefix)
                run.doubts = {part.tag_prefix + tag: doubt for tag, doubt in run.doubts.items()}
                run.contents = [content._replace(tag=part.tag_prefix + content.tag) for content in run.contents]
            yield run
    except NoCurvesError:
        if part.input.named:
            raise
        context.reporter.notify(NoticeKind.PASSED_OVER, "holds no curves", path=Job((part,)).label)
    except SourceError as error:
        # A checkout holds files of every sort. A transfer that failed may work next time, so that stays an error.
        if type(error) is not SourceError or not part.found.in_project or storage.is_url(part.input.location):
            raise
        context.reporter.notify(NoticeKind.DAMAGED, f"{error}; the file is left out")


def plan_jobs(
    request: Request, reporter: Reporter, cleanup: contextlib.ExitStack, *, for_media: bool = False
) -> list[Job]:
    """Find and name everything in the request's sources. `for_media` leaves borrowed files with their own format."""
    request.require_sources()
    sources = list(dict.fromkeys(request.sources))
    places = frozenset(segments(source.location) for source in sources)
    finder = None if for_media or request.no_settings else SettingsFinder()
    scope = SearchScope(request.exhaustive, places, frozenset(map(segments, request.counterparts)), for_media, finder)
    scope = scope._replace(divides=request.plan.options.get("restarts") in (None, "keep"))
    discoveries = [
        discover(source.location, request.from_formats, reporter, cleanup, request.implied_formats, scope)
        for source in sources
    ]
    if not for_media:
        discoveries = _without_borrowed(discoveries)
    # A pipe's copy lies in a temporary folder, which says nothing about names.
    shared = common_parent(
        [found.folder for source, found in zip(sources, discoveries, strict=True) if _has_path(source, found)]
    )
    stand_for = Counter(map(_unpacked_place, discoveries))
    together: dict[object, list[Part]] = {}
    seen: set[tuple[str | None, str, tuple[str, ...]]] = set()
    for source, discovery in zip(sources, discoveries, strict=True):
        depth = len(shared if _has_path(source, discovery) else segments(discovery.folder))
        for found in discovery.found:
            run = found._replace(input=Input(found.joins, (), is_folder=True)) if found.joins else found
            part = _named(run, source, _path_of(run, discovery, stand_for)[depth:], alone=len(sources) == 1)
            part = part._replace(input=found.input, settings=found.settings, tag_prefix=found.tag_prefix)
            if len(sources) > 1:
                # A file that an earlier source brought under the same name is read once.
                keys = {(source.name, found.format, segments(file.location)): file for file in found.input.files}
                files = tuple(file for key, file in keys.items() if key not in seen)
                seen.update(keys)
                if found.input.files and not files:
                    continue
                part = part._replace(input=part.input._replace(files=files))
            key = (
                part.name
                if source.name is not None
                else ("" if found.joins else part.format, segments(run.input.location))
            )
            _add(together.setdefault(key, []), part)
    if not together:
        wanted = f"{' or '.join(request.from_formats)} files" if request.from_formats else "logs"
        where = listed(storage.redact(each.location) for each in sources)
        empty = [notice.path or "" for notice in reporter.notices if notice.message == IS_EMPTY]
        subject = "it" if listed(empty) == where else listed(empty)
        cause = f": {subject} is empty" if len(empty) == 1 else f": {listed(empty)} are empty" if empty else ""
        raise NoCurvesError(f"found no {wanted} to read in {where}{cause}")
    jobs = [Job(tuple(parts)) for parts in together.values()]
    jobs = _flattened(jobs) if request.flatten else jobs
    return _joining(jobs, request.plan.join) if request.plan.join else jobs


def _without_borrowed(discoveries: list[Discovery]) -> list[Discovery]:
    """A file that another format reads as part of its run is not read again, under any link to it."""
    inputs = (found for discovery in discoveries for found in discovery.found)
    borrowers = {
        identity(file.location): each.format
        for each in inputs
        for file in formats.get(each.format).borrowed(each.input)
    }

    def remaining(found: Iterable[Found]) -> Iterator[Found]:
        for each in found:
            name, source = each.format, each.input
            files = tuple(file for file in source.files if borrowers.get(identity(file.location), name) == name)
            if files or not source.files:
                yield each._replace(input=source._replace(files=files))

    return [each._replace(found=list(remaining(each.found))) for each in discoveries] if borrowers else discoveries


def _has_path(source: Source, discovery: Discovery) -> bool:
    return source.name is None and discovery.folder in (source.location, storage.parent(source.location))


def _add(parts: list[Part], part: Part) -> None:
    """Files of one folder that were given one by one are read as the folder would be."""
    last = parts[-1] if parts else None
    if last and last.format == part.format and segments(last.input.location) == segments(part.input.location):
        parts[-1] = last._replace(input=last.input._replace(files=last.input.files + part.input.files))
    else:
        parts.append(part)


def common_parent(folders: Sequence[str]) -> tuple[str, ...]:
    levels = zip(*map(segments, folders), strict=False)
    return tuple(names[0] for names in itertools.takewhile(lambda names: len(set(names)) == 1, levels))


def _unpacked_place(discovery: Discovery) -> tuple[str, ...]:
    """The `segments` of a source's folder. For `runs.tar.gz`, that is `runs`."""
    place = segments(discovery.folder)
    return (*place[:-1], without_suffix(File("", 0, place[-1]).name)) if discovery.inside else place


def _path_of(found: Found, discovery: Discovery, stand_for: Counter[tuple[str, ...]]) -> tuple[str, ...]:
    """The `segments` of an input, as if unpacked. An archive keeps its suffix where two sources `stand_for` a place."""
    path = segments(found.input.location)
    if discovery.inside is None:
        return path
    place = _unpacked_place(discovery)
    return (*(place if stand_for[place] == 1 else segments(discovery.folder)), *path[len(segments(discovery.inside)) :])


def _named(found: Found, source: Source, names: Sequence[str], *, alone: bool) -> Part:
    path = [name for name in names if name != "."]
    if not found.input.is_folder and path:
        file_name = found.input.files[0].name
        path[-1] = file_name if found.keeps_suffix else without_suffix(file_name)
    elif found.keeps_suffix:
        path.append(found.format)  # a folder has no suffix to keep
    name = as_text("/".join(path)) or "."
    if found.input.escaped:
        name = filenames.run_name(name)
    if source.name is None:
        # What a program printed has no name but its file's.
        alone = alone and found.input.named and not formats.get(found.format).is_console
        return Part(found, found.input, name, alone=alone)
    name = as_text(source.name) if found.input.named else _below(as_text(source.name), name)
    return Part(found, found.input, name, renamed=found.input.named, is_placed=True)


def as_text(name: str) -> str:
    """A file name whose bytes are not UTF-8 keeps them as `\\xNN`, which every format can store."""
    return name if name.isascii() else os.fsencode(name).decode("utf-8", "backslashreplace")


def _below(parent: str, child: str) -> str:
    return child if parent == "." else parent if child == "." else f"{parent}/{child}"


def _flattened(jobs: list[Job]) -> list[Job]:
    """Each run joins the outermost run around it. Folders such as train/ and eval/ join their parent regardless."""
    names = {job.name for job in jobs if job.parts[0].input.is_folder}
    families: dict[str, list[Part]] = {}
    for job in jobs:
        path = [] if job.name == "." else job.name.split("/")
        depth = next((depth for depth in range(len(path)) if ("/".join(path[:depth]) or ".") in names), len(path))
        if depth == len(path) and path and phase_named(re.split("[_-]", path[-1])[0]):
            depth -= 1
        name, prefix = "/".join(path[:depth]) or ".", "".join(f"{folder}/" for folder in path[depth:])
        families.setdefault(name, []).extend(
            part._replace(name=name, tag_prefix=prefix + part.tag_prefix) for part in job.parts
        )
    return [Job(tuple(sorted(parts, key=lambda part: bool(part.tag_prefix)))) for parts in families.values()]


def _joining(jobs: list[Job], join: JoinPattern) -> list[Job]:
    """A job for each joined run. If runs inside a table may join others, all that may join make one job."""

    def path_decides(job: Job) -> bool:
        if job.is_one_known_run or all(formats.get(part.format).is_console for part in job.parts):
            return True
        inner = _below(job.name, "any run")
        return not job.parts[0].alone and join.joined_name(inner) == join.joined_name(job.name)

    open_ended = {job for job in jobs if not path_decides(job)}
    pooled = {
        join.joined_name(job.name) for job in jobs if job in open_ended or (open_ended and join.matches(job.name))
    }
    groups: dict[str | None, list[Part]] = {}
    for job in jobs:
        name = join.joined_name(job.name)
        groups.setdefault(None if name in pooled else name, []).extend(job.parts)
    return [Job(tuple(parts), join) for parts in groups.values()]
