"""Our HDF5 layout. Paths follow the names, for people; attributes hold the exact names, for readers."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator

from tbbridge.formats.tables.archives import VERSION_KEY

VERSION = 1
COLUMNS = ("step", "wall_time", "value")
# Attributes. A group with RUN is a run; a group with TAG is a curve of the nearest run above it.
RUN, TAG, HPARAMS, POSITION = "run", "tag", "hparams", "position"

_MOST_LEVELS = 16
_LONGEST_LINK = 200


def is_ours(head: bytes) -> bool:
    return VERSION_KEY.encode() in head


class GroupPath:
    """A group to be written, which hands out the names below it. A name that is taken gets `~2`, `~3`..."""

    def __init__(self, path: str = "", *, is_curve: bool = False) -> None:
        self.path = path
        self._taken = set(COLUMNS if is_curve else ())
        self._runs: dict[str, GroupPath] = {}

    def for_run(self, name: str) -> GroupPath:
        """The group of a run, below this root. Runs share parent groups with each other, never with a curve."""
        place = self
        for part in [] if name == "." else _parts(name):
            if part not in place._runs:
                place._runs[part] = GroupPath(place._claim(part))
            place = place._runs[part]
        return place

    def for_curves(self, tags: Collection[str]) -> Iterator[str]:
        """The path of each tag, below this run."""
        places: dict[str, GroupPath] = {}
        for tag in tags:
            place, parts = self, _parts(tag)
            for count, part in enumerate(parts, 1):
                prefix = "/".join(parts[:count])
                if prefix not in places:
                    places[prefix] = GroupPath(place._claim(part), is_curve=prefix in tags)
                place = places[prefix]
            yield place.path

    def _claim(self, part: str) -> str:
        stem = "_" if part in ("", ".", "..") else part[:_LONGEST_LINK].replace("/", "_")
        spellings = itertools.chain([stem], (f"{stem}~{number}" for number in itertools.count(2)))
        link = next(spelling for spelling in spellings if spelling not in self._taken)
        self._taken.add(link)
        return f"{self.path}/{link}"


def _parts(name: str) -> list[str]:
    return name.split("/", _MOST_LEVELS - 1)
