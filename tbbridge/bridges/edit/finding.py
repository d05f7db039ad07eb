"""From the paths that the user gave to the logs that can be edited."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tbbridge import formats, storage
from tbbridge.bridges.sources.jobs import Part, plan_jobs
from tbbridge.bridges.sources.opening import is_pipe
from tbbridge.bridges.sources.recognise import Found
from tbbridge.bridges.sources.request import PathLike, Request, paths_in
from tbbridge.bridges.sources.search import discover
from tbbridge.errors import SourceError, TbbridgeError, UsageError
from tbbridge.formats.base import Format
from tbbridge.formats.inputs import Input
from tbbridge.formats.rewriting import Log
from tbbridge.notices import Notice, NoticeKind, Relay, Reporter
from tbbridge.storage import File
from tbbridge.storage.locations import identity
from tbbridge.wording import listed

_USE_CONVERT = "`tbbridge convert` with --rename or --rescale writes an edited copy"


class FoundLog(NamedTuple):
    """`parts` give its runs the names that they have in any other command, once `with_names` has looked them up."""

    format: Format
    input: Input
    log: Log
    parts: tuple[Part, ...] = ()

    @property
    def size(self) -> int:
        return sum(file.size for file in self.log.files)


def local_paths(paths: PathLike | Iterable[PathLike]) -> list[str]:
    locations = list(dict.fromkeys(paths_in(paths)))
    if not locations:
        raise UsageError("give at least one file or folder")
    for location in locations:
        if storage.is_url(location) or is_pipe(location):
            raise TbbridgeError(f"{storage.redact(location)}: only local files can be edited in place; {_USE_CONVERT}")
    return locations


class _StrictSearch(Relay):
    """Refuses a search that could not see everything, as only some of the files would be edited."""

    def __init__(self, reporter: Reporter, force: bool) -> None:
        super().__init__(reporter)
        self._force = force

    def add(self, notice: Notice) -> None:
        if notice.kind is NoticeKind.UNREADABLE and not self._force:
            raise SourceError(f"{notice}; logs may be missed, so nothing was changed (--force edits the rest)")
        # Text logs and tables are never edited, so advice on reading them too does not apply.
        if notice.kind is not NoticeKind.OUTRANKED:
            super().add(notice)


def find_logs(locations: Sequence[str], reporter: Reporter, *, force: bool) -> list[FoundLog]:
    """Each file once, however many paths and links lead to it."""
    inputs: dict[tuple[str, str], Input] = {}
    for name, source, *_ in _editable_in(locations, _StrictSearch(reporter, force)):
        key = (name, identity(source.location))
        earlier = inputs.get(key, source)
        inputs[key] = earlier._replace(files=earlier.files + source.files, named=earlier.named and source.named)
    if not inputs:
        raise SourceError(f"found no logs to edit in {listed(locations)}")
    chosen: dict[str, File] = {}
    every_file = (file for source in inputs.values() for file in source.files)
    for file in sorted(every_file, key=lambda file: os.path.islink(file.location)):
        chosen.setdefault(identity(file.location), file)
    wanted = set(chosen.values())
    logs = []
    for (name, _), source in inputs.items():
        if files := tuple(file for file in dict.fromkeys(source.files) if file in wanted):
            own = source._replace(files=files)
            logs.append(FoundLog(formats.get(name), own, formats.get(name).rewriter()(own)))
    return logs


def with_names(logs: Sequence[FoundLog], locations: Sequence[str]) -> list[FoundLog]:
    """The logs with their `parts`. A log to which links lead has several."""
    parts: dict[str, list[Part]] = {}
    with contextlib.ExitStack() as cleanup:
        for job in plan_jobs(Request.build(locations, {}, Reporter()), Reporter(), cleanup, for_media=True):
            for part in job.parts:
                for file in part.input.files:
                    parts.setdefault(identity(file.location), []).append(part)
    return [found._replace(parts=tuple(parts.get(identity(found.input.files[0].location), ()))) for found in logs]


def _editable_in(locations: Sequence[str], reporter: Reporter) -> list[Found]:
    """A stray file among those that a shell's `*` brought does not stop the edit."""
    with contextlib.ExitStack() as cleanup:
        discoveries = {path: discover(path, (), reporter, cleanup) for path in locations}
    if archives := [path for path, discovery in discoveries.items() if discovery.inside]:
        raise TbbridgeError(f"{listed(archives)}: an archive cannot be edited in place; unpack it, or {_USE_CONVERT}")
    found = [(path, each) for path, discovery in discoveries.items() for each in discovery.found]
    editable = [each for _, each in found if each.input.files and formats.get(each.format).can_edit]
    for location, name in dict.fromkeys((path, each.format) for path, each in found):
        if formats.get(name).can_edit:
            continue
        if not editable:
            raise TbbridgeError(f"{location}: {name} files cannot be edited in place; {_USE_CONVERT}")
        reporter.notify(NoticeKind.PASSED_OVER, f"passed over {name} files, which cannot be edited", path=location)
    return editable
