"""What the search of a folder says of the files and folders that it leaves unread."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tbbridge import storage
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.storage.locations import segments
from tbbridge.wording import counted, listed

# By name, since checkpoints are zip files too. Each suffix has the scheme that opens it, if one does.
_ARCHIVE_SCHEMES = {"zip": "zip", "tar": "tar", "tgz": "tar", "tbz2": "tar", "txz": "tar", "7z": "", "rar": ""}


class SearchScope(NamedTuple):
    """What a search knows of the whole command. Places are held as their `segments`.

    An `exhaustive` search also names what is no log at all, such as checkpoints. It is silent on the `counterparts`,
    which the command writes or compares with, and on inner `sources`, which have searches of their own. A command that
    `wants_records`, rather than curves, gets only the event logs, if there are any.
    """

    exhaustive: bool = False
    sources: frozenset[tuple[str, ...]] = frozenset()
    counterparts: frozenset[tuple[str, ...]] = frozenset()
    wants_records: bool = True


class Unread:
    """Gives one notice for each reason to pass over things below `root`, with the first names in its message."""

    def __init__(self, root: str, scope: SearchScope, reporter: Reporter) -> None:
        self._root, self._scope, self._reporter = root, scope, reporter
        #: The locations of which the user has been told.
        self.named: set[str] = set()

    def say(self, noun: str, locations: Sequence[str], why: str, kind: NoticeKind = NoticeKind.PASSED_OVER) -> None:
        self.named.update(locations)
        if names := list(map(storage.redact, self._of_concern(locations))):
            message = f"passed over {counted(len(names), noun)} ({listed(names)}): {why}"
            self._reporter.notify(kind, message, path=storage.redact(self._root), names=names)

    def say_rest(self, files: Sequence[File], skipped_folders: Sequence[str], from_formats: Sequence[str]) -> None:
        """Name the archives among the `files` that no format took and, in an exhaustive search, all else."""
        schemes = {file.location: _ARCHIVE_SCHEMES.get(file.name.rpartition(".")[2].lower()) for file in files}
        if archives := self._of_concern(location for location, scheme in schemes.items() if scheme is not None):
            scheme = schemes[archives[0]]
            way = f"give it as {scheme}://::{storage.redact(archives[0])}" if scheme else "unpack it"
            self.say("archive", archives, f"to read the logs in one, {way}")
        if self._scope.exhaustive:
            others = [location for location, scheme in schemes.items() if scheme is None]
            self.say("file", others, f"not recognised as {' or '.join(from_formats) or 'logs'}")
            self.say("folder", skipped_folders, "a search does not enter folders of such names")

    def _of_concern(self, locations: Iterable[str]) -> list[str]:
        depth = len(segments(self._root))

        def concerns(place: tuple[str, ...]) -> bool:
            ways_there = (place[:end] for end in range(depth + 1, len(place) + 1))
            return place not in self._scope.counterparts and self._scope.sources.isdisjoint(ways_there)

        return [location for location in locations if concerns(segments(location))]
