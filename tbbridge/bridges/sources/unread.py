"""What the search of a folder says of the files and folders that it leaves unread."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tbbridge import storage
from tbbridge.bridges.sources.recognise import is_named_like_checkpoint
from tbbridge.bridges.sources.settings import SettingsFinder
from tbbridge.formats.inputs import TAR_SUFFIXES
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.storage.locations import segments
from tbbridge.wording import counted_names

# By name, since checkpoints, wheels and documents are zip files too.
_OPENED, _NOT_OPENED = (".zip", *TAR_SUFFIXES), (".7z", ".rar")
_LOG_SUFFIXES = (".log", ".txt", ".out", ".err", ".csv", ".tsv", ".json", ".jsonl")
_PROJECTOR_CONFIG = "projector_config.pbtxt"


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
    settings: SettingsFinder | None = None
    divides: bool = False  # as in `Found`


class Unread:
    """Gives one notice for each reason to pass over things below `root`, with the first names in its message."""

    def __init__(self, root: str, scope: SearchScope, reporter: Reporter) -> None:
        self._root, self._scope, self._reporter = root, scope, reporter
        #: The locations of which the user has been told.
        self.named: set[str] = set()
        self._misnamed_archives: set[str] = set()

    def saw_archive(self, file: File) -> None:
        """Note that `file` is an archive by its content, which matters if its name promises a log."""
        if file.name.lower().endswith(_LOG_SUFFIXES) or "tfevents" in file.name:
            self._misnamed_archives.add(file.location)

    def say(self, noun: str, locations: Sequence[str], why: str, kind: NoticeKind = NoticeKind.PASSED_OVER) -> None:
        self.named.update(locations)
        if names := list(map(storage.redact, self._of_concern(locations))):
            message = f"passed over {counted_names(names, noun)}: {why}"
            self._reporter.notify(kind, message, path=storage.redact(self._root), names=names)

    def say_rest(self, files: Sequence[File], skipped_folders: Sequence[str], from_formats: Sequence[str]) -> None:
        """Name the archives among the `files` that no format took and, in an exhaustive search, all else."""
        names = {file.location: file.name.lower() for file in files if not is_named_like_checkpoint(file.name)}
        closed = [location for location, name in names.items() if name.endswith(_NOT_OPENED)]
        opened = [
            location
            for location, name in names.items()
            if name.endswith(_OPENED) or (location in self._misnamed_archives and not name.endswith(_NOT_OPENED))
        ]
        self.say("archive", opened, "a search does not open archives; to read one, give it as a source")
        self.say("archive", closed, "tbbridge opens only zip and tar; to read one, unpack it")
        projectors = [location for location, name in names.items() if name == _PROJECTOR_CONFIG]
        self.say("file", projectors, "the embeddings of TensorBoard's projector are not read")
        if self._scope.exhaustive:
            others = [file.location for file in files if file.location not in self.named]
            self.say("file", others, f"not recognised as {' or '.join(from_formats) or 'logs'}")
            self.say("folder", skipped_folders, "a search does not enter folders of such names")

    def _of_concern(self, locations: Iterable[str]) -> list[str]:
        depth = len(segments(self._root))

        def concerns(place: tuple[str, ...]) -> bool:
            ways_there = (place[:end] for end in range(depth + 1, len(place) + 1))
            return place not in self._scope.counterparts and self._scope.sources.isdisjoint(ways_there)

        return [location for location in locations if concerns(segments(location))]
