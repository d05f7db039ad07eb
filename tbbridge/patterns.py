"""How users name tags, runs and step ranges."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from tbbridge.errors import TbbridgeError, UsageError
from tbbridge.wording import listed

_GLOB_TOKEN = re.compile(r"\\.|.", re.DOTALL)


class NoMatchError(TbbridgeError):
    """A pattern matched nothing in the whole command."""


class _Glob:
    """`*` crosses `/`, `?` is one character, `\\` escapes, and brackets are literal."""

    def __init__(self, tokens: list[str]) -> None:
        self.is_literal = "*" not in tokens and "?" not in tokens
        self.text = "".join(tokens)
        stretches: list[list[str]] = [[]]
        for token in tokens:
            if token == "*":
                stretches.append([])
            else:
                stretches[-1].append("." if token == "?" else re.escape(token[-1]))
        self._stretches = [(re.compile("".join(stretch), re.DOTALL), len(stretch)) for stretch in stretches]

    def matches(self, name: str) -> bool:
        # Stretch by stretch, since one regular expression with many stars backtracks without end.
        (first, position), *rest = self._stretches
        if not rest:
            return first.fullmatch(name) is not None
        if not first.match(name):
            return False
        for stretch, _ in rest[:-1]:
            found = stretch.search(name, position)
            if not found:
                return False
            position = found.end()
        last, length = rest[-1]
        return len(name) - length >= position and last.fullmatch(name, len(name) - length) is not None


class Pattern:
    """One argument that names tags or runs: an exact name, else globs separated by `;`, or a regular expression.

    A regular expression must match the whole name. `spelled` holds the items between the `;`, without their escapes.
    """

    def __init__(self, text: str, *, regex: bool = False) -> None:
        self.text = text
        items: list[list[str]] = [[]]
        for token in _GLOB_TOKEN.findall(text):
            if token == ";":
                items.append([])
            else:
                items[-1].append(token)
        self.spelled = list(dict.fromkeys("".join(token[-1] for token in tokens) for tokens in items if tokens))
        self._globs = [] if regex else [_Glob(tokens) for tokens in items if tokens]
        try:
            self._regex = re.compile(text, re.DOTALL) if regex else None
        except (re.error, OverflowError, RecursionError) as error:
            raise UsageError(f"{text!r} is not a regular expression: {error}") from error

    @property
    def is_explicit_list(self) -> bool:
        """Whether it spells out several names, as `a;b` does."""
        return len(self._globs) > 1 and all(glob.is_literal for glob in self._globs)

    def absent_from(self, names: Collection[str]) -> list[str]:
        """The names that an explicit list spells out and `names` lacks."""
        is_list = self.is_explicit_list and self.text not in names
        return [name for name in self.spelled if name not in names] if is_list else []

    def matches(self, name: str) -> bool:
        """Whether `name` can be meant. Where all the names are known, `select` is more exact."""
        return bool(self.select((name,)))

    def select(self, names: Collection[str]) -> list[str]:
        """The names meant, in the order of `names`. An exact name is not also tried as a glob."""
        if self._regex:
            return [name for name in names if self._regex.fullmatch(name)]
        if self.text in names:
            return [self.text]
        chosen: set[str] = set()
        for glob in self._globs:
            if glob.text in names:
                chosen.add(glob.text)
            else:
                chosen.update(filter(glob.matches, names))
        return [name for name in names if name in chosen]

    def replace(self, name: str, new: str) -> str:
        """The new name for a selected `name`: `new`, with `\\1` filled in for a regular expression."""
        found = self._regex and self._regex.fullmatch(name)
        if not found:
            return new
        try:
            return found.expand(new)
        except (re.error, IndexError) as error:
            raise UsageError(f"cannot use {new!r} as a replacement for {self.text!r}: {error}") from error


def nothing_matches(pattern: str, known: Iterable[str], noun: str = "tag") -> NoMatchError:
    """The error for a pattern that matched nothing, offering the nearest of the `known` names."""
    import difflib

    names = {name.lower(): name for name in known}
    wanted = pattern.lower().strip("*")
    nearest = [name for name in names if wanted and wanted in name][:3]
    nearest += [name for name in difflib.get_close_matches(wanted, names, cutoff=0.5) if name not in nearest]
    if nearest:
        hint = f"nearest: {listed([names[name] for name in nearest[:3]])}"
    else:
        hint = f"there are {listed(names.values(), 5)}" if names else "there are none"
    return NoMatchError(f"no {noun} matches {pattern!r}; {hint}")


class StepRange(NamedTuple):
    """Steps from `first` to `last`, both included."""

    first: int = -(2**63)
    last: int = 2**63 - 1

    @classmethod
    def parse(cls, given: str | int | tuple[int | None, int | None]) -> StepRange:
        """From `A:B`, `A:`, `:B`, one step, or a pair with None for an open end."""
        ends: Iterable[object] = given if isinstance(given, tuple | list) else str(given).split(":")
        try:
            numbers = [None if end in (None, "") else int(str(end)) for end in ends]
            first, last = numbers * 2 if len(numbers) == 1 and numbers != [None] else numbers
        except ValueError:
            raise UsageError(f"{given!r} is not a step range; write whole numbers as A:B, A: or :B") from None
        widest = cls()
        steps = cls(
            widest.first if first is None else max(first, widest.first),
            widest.last if last is None else min(last, widest.last),
        )
        if steps.first > steps.last:
            raise UsageError(f"the step range {given!r} ends before it starts")
        return steps
