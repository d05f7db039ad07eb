"""Explaining a pattern that fails because it means a name which only a later option makes."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from tbbridge.bridges.transforms.aggregation import group_regex, statistics_in
from tbbridge.bridges.transforms.groups import group_of
from tbbridge.bridges.transforms.options import OPTIONS, GivenOptions
from tbbridge.patterns import Pattern
from tbbridge.wording import nearest_hint

_FLAGS = {option.name: option.spelling for option in OPTIONS}  # in the order in which they apply
_MOST_OFFERED = 10


class _Origin(NamedTuple):
    """The options that made a name, and the names before those that went into it."""

    makers: tuple[str, ...]
    sources: tuple[str, ...]


def hint_for(options: Mapping[str, Any], option: str, noun: str, text: str, known: Collection[str]) -> str:
    """What to write in place of the `text` of `option`, which means none of the `known` names."""
    given = GivenOptions(options)
    origins = {name: _Origin((), (name,)) for name in known}
    order = list(_FLAGS)
    for maker in (name for name in order[order.index(option) + 1 :] if name in given):
        for new, parts in _new_names(maker, given, origins, noun):
            before = [origins[part] for part in parts] + ([origins[new]] if new in origins else [])
            makers = (*(each for origin in before for each in origin.makers), maker)
            origins[new] = _Origin(makers, tuple(name for origin in before for name in origin.sources))
    meant = Pattern(text, regex="regex" in given).select([name for name in origins if origins[name].makers])
    if not meant:
        return nearest_hint(text, known)
    makers = origins[meant[0]].makers
    sources = list(dict.fromkeys(source for name in meant for source in origins[name].sources))
    flag = _FLAGS[option]
    cause = f"{_FLAGS[makers[-1]]} makes {meant[0]!r}, but {flag} applies first"
    # Selecting the parts selects what is made of them; excluding or changing the parts does something else.
    if option not in ("tags", "runs") and not set(makers) <= {"rename", "rename_run"}:
        return f"{cause}; use {flag} in a second command, on the output of this one"
    if option in ("derive", "where"):
        return f"{cause}, so write {{{';'.join(sources)}}}"
    if len(sources) > _MOST_OFFERED:
        return f"{cause}, so give it the names from before, such as {sources[0]!r}"
    return f"{cause}, so write {flag} {shlex.quote(_pattern_of(sources, regex='regex' in given))}"


def _new_names(maker: str, given: GivenOptions, names: Collection[str], noun: str) -> Iterator[tuple[str, list[str]]]:
    """Each name that the option `maker` makes, with those of `names` that it makes it of."""
    if (maker, noun) in (("rename", "tag"), ("rename_run", "run")):
        for old, new in given.occurrences(maker):
            yield from ((old.replace(name, new).replace("{run}", name), [name]) for name in old.select(names))
    elif (maker, noun) == ("combine", "tag"):
        yield from ((new, parts) for tags, new, _ in given.occurrences(maker) if (parts := tags.select(names)))
    elif (maker, noun) == ("aggregate", "tag"):
        yield from [(f"{name}/{which}", [name]) for name in names for which in statistics_in(given)]
    elif (maker, noun) == ("aggregate", "run"):
        regex = group_regex(given)
        yield from [(group, [name]) for name in names if (group := group_of(name, regex))]


def _pattern_of(names: Collection[str], *, regex: bool) -> str:
    if regex:
        return "|".join(map(re.escape, names))
    return ";".join(re.sub(r"[\\;*?]", r"\\\g<0>", name) for name in names)
