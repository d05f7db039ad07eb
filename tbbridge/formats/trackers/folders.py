"""Finding the files of a store that is a tree of folders."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Mapping, Sequence

from tbbridge import storage
from tbbridge.errors import SourceError
from tbbridge.notices import Reporter
from tbbridge.storage import File
from tbbridge.storage.locations import segments

Path = tuple[str, ...]
Listings = Mapping[str, Sequence[File]]


def above(location: str, levels: int) -> str:
    """The folder so many levels up, which may lie outside the source: `..` for `.`."""
    for _ in range(levels):
        is_spelled_out = storage.is_url(location) or storage.base_name(location) not in (os.curdir, os.pardir)
        location = storage.parent(location) if is_spelled_out else os.path.normpath(os.path.join(location, os.pardir))
    return location


def by_path(files: Iterable[File], folder: str) -> dict[Path, File]:
    """The files by their paths below `folder`, without compression suffixes."""
    depth = len(segments(folder))
    return {(*segments(file.location)[depth:-1], file.name): file for file in files}


def files_below(roots: Iterable[str], folders: Listings) -> dict[str, list[File]]:
    """For each root, the listed files in it and below it. A file belongs to the nearest root."""
    places = {segments(root): root for root in roots}
    found: dict[str, list[File]] = {root: [] for root in places.values()}
    for folder in folders:
        place = segments(folder)
        outwards = (place[:depth] for depth in range(len(place), -1, -1))
        if root := next((places[each] for each in outwards if each in places), None):
            found[root] += folders[folder]
    return found


def listings_of(root: str) -> Listings:
    """What a search of `root` would list, for a store that was given by its main file. A web server may list none."""
    with contextlib.suppress(SourceError):
        return {folder.location: folder.files for folder in storage.walk(root, Reporter())}
    return {}
