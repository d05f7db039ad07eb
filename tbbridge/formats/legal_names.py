"""Names that a target forbids become ones that it allows, and two names never become one."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterable, Mapping

from tbbridge.errors import OutputError
from tbbridge.formats.base import Format
from tbbridge.formats.sinks import Narrower


class LegalNames:
    """Maps names one at a time. A name whose place is taken gets `-2`, `-3`..."""

    def __init__(self, legal: Callable[[str], str], key: Callable[[str], str] = str, taken: Iterable[str] = ()) -> None:
        self._legal = legal
        self._key = key
        self._taken = set(map(key, taken))
        self._next_number: dict[str, int] = {}
        self._reserved: dict[str, str] = {}

    def reserve(self, name: str, stored: str) -> None:
        """Give `name` the place that it had earlier, whichever names are claimed before it."""
        self._reserved[name] = stored
        self._taken.add(self._key(stored))

    def claim(self, name: str) -> str:
        return self._reserved.pop(name) if name in self._reserved else self._take(self._legal(name))

    def claim_all(self, wanted: Mapping[str, str]) -> dict[str, str]:
        """Each name's place, given its `wanted` legal spelling. Names that need no change get first choice."""
        in_turn = sorted(wanted, key=lambda name: (wanted[name] != name, name))
        return {name: self._take(wanted[name]) for name in in_turn}

    def _take(self, stem: str) -> str:
        stored = stem
        if self._key(stored) in self._taken:
            for number in itertools.count(self._next_number.get(self._key(stem), 2)):
                stored = self._numbered(stem, f"-{number}")
                if self._key(stored) not in self._taken:
                    self._next_number[self._key(stem)] = number + 1
                    break
        self._taken.add(self._key(stored))
        return stored

    def _numbered(self, stem: str, suffix: str) -> str:
        # The format may cut a long name, and with it the number.
        for length in range(len(stem), -1, -1):
            name = self._legal(stem[:length] + suffix)
            if name.endswith(suffix):
                return name
        raise OutputError(f"the target cannot keep {stem!r} apart from a name like it; rename one with --rename")


def map_tags(tags: Collection[str], target: Format, narrow: Narrower | None = None) -> dict[str, str]:
    """The stored name of each tag that must change."""
    if type(target).legal_tag is Format.legal_tag and type(target).name_key is Format.name_key and not narrow:
        return {}
    stored = LegalNames(target.legal_tag, target.name_key).claim_all({tag: target.legal_tag(tag) for tag in tags})
    if narrow:
        narrowed = narrow(stored.values())
        stored = {tag: narrowed[name] for tag, name in stored.items()}
    return {tag: name for tag, name in stored.items() if name != tag}
