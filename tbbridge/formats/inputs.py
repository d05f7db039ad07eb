"""What a format is given: a file to recognise, the files to read together, and the options."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from tbbridge import storage
from tbbridge.notices import Reporter
from tbbridge.storage import File
from tbbridge.storage.compression import archive_kind

#: The option behind `Context.with_media`. Bridges set it, and users cannot.
WITH_MEDIA = "with_media"
#: Likewise: the input was found in a project, where a doubt about one file must not stop the command.
IN_PROJECT = "in_project"
HEAD_SIZE = 1 << 16
TAR_SUFFIXES = (".tar", ".tgz", ".tbz", ".tbz2", ".txz", ".tzst")


class Match(enum.IntEnum):
    """How sure a format is that a file is its own. The surest format reads it."""

    NO = 0
    POSSIBLE = 1  # nothing speaks against it, as with any text for a text log
    BY_NAME = 2  # the name says so, but the content does not
    LIKELY = 3  # the content has the right shape
    CERTAIN = 4  # a checksum or magic number; no other format is asked
    OURS = 5  # certain, and in a layout that tbbridge writes


class Probe:
    """A file to recognise. `named` says that the user gave its path, rather than a folder around it."""

    def __init__(self, file: File, *, named: bool = False) -> None:
        self.file = file
        self.name = file.name
        self.named = named

    @classmethod
    def of_name(cls, file: File) -> Probe:
        """A probe of a file that cannot be read. Its `head` is empty."""
        probe = cls(file)
        probe.head = b""
        return probe

    @cached_property
    def head(self) -> bytes:
        """Its first 64 KiB, decompressed."""
        return self.file.head(HEAD_SIZE)

    @cached_property
    def archive(self) -> str | None:
        """The kind of archive that it is: zip, tar, 7z or rar."""
        # An empty tar is all zeros, and one that is cut early may decompress to nothing.
        if self.file.size and self.name.lower().endswith(TAR_SUFFIXES) and not any(self.head):
            return "tar"
        return archive_kind(self.head)


class Input(NamedTuple):
    """Files that are read together. Their runs are named after `location`: a folder, a file or a service's URI.

    `escaped` says that tbbridge named the folder, so that the escapes in its name are undone.
    `named` says that the user gave this very file or URI, rather than a folder around it.
    """

    location: str
    files: tuple[File, ...]
    is_folder: bool = False
    escaped: bool = False
    named: bool = False


class Context(NamedTuple):
    """What a format gets besides its files. `options` holds those of the formats' options that were given."""

    reporter: Reporter
    options: Mapping[str, Any]

    @property
    def with_media(self) -> bool:
        """Whether a reader is to fill in `Run.media`."""
        return WITH_MEDIA in self.options


def by_folder(files: Iterable[File]) -> dict[str, list[File]]:
    folders: dict[str, list[File]] = {}
    for file in files:
        folders.setdefault(storage.parent(file.location), []).append(file)
    return folders
