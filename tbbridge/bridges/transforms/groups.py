"""Sorting runs into groups by their names, such as the seeds of one experiment."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import TypeVar

from tbbridge.notices import NoticeKind, Reporter
from tbbridge.patterns import Pattern, compile_regex, nothing_matches
from tbbridge.wording import counted, listed

T = TypeVar("T")


def group_of(run_name: str, regex: re.Pattern[str] | None) -> str | None:
    """The text that `regex`, or its groups, find in the name; None if there is none. With no regex, the folder."""
    if regex is None:
        return run_name.rpartition("/")[0] or "."
    found = regex.search(run_name)
    if found is None:
        return None
    return "/".join(filter(None, found.groups() or [found[0]])).strip("/") or "."


class JoinPattern(Pattern):
    """The regular expression of --join, which may match any part of a run's name."""

    def __init__(self, text: str) -> None:
        self._search = compile_regex(text, option="--join")
        super().__init__(text, regex=True)

    def select(self, names: Collection[str]) -> list[str]:
        return list(filter(self._search.search, names))

    def joined_name(self, run_name: str) -> str:
        """A run that does not match keeps its name, so `job` joins `job_resumed` under `(.*)_resumed`."""
        return group_of(run_name, self._search) or run_name


def in_groups(
    named: Iterable[tuple[str, T]], group_by: re.Pattern[str] | None, reporter: Reporter
) -> dict[str, list[T]]:
    """The items of each group, from pairs of a run name and an item. A run in no group, or alone, gets a notice."""
    groups: dict[str, list[T]] = {}
    names: dict[str, list[str]] = {}
    strays = []
    for name, item in named:
        group = group_of(name, group_by)
        if group is None:
            strays.append(name)
        else:
            groups.setdefault(group, []).append(item)
            names.setdefault(group, []).append(name)
    if strays and group_by:
        if not groups:
            raise nothing_matches(group_by.pattern, strays, "run")
        message = f"--group-by leaves out {counted(len(strays), 'run')} it does not match: {listed(strays)}"
        reporter.notify(NoticeKind.LEFT_OUT, message, names=strays)
    if lonely := [members[0] for members in names.values() if len(members) == 1]:
        message = f"no other run is in a group with {listed(lonely)}; --group-by forms other groups"
        reporter.notify(NoticeKind.CAUTION, message, names=lonely)
    return groups
