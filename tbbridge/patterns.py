"""How users name tags, runs and step ranges."""

from __future__ import annotations

import fnmatch
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple, cast

from tbbridge.arrays import HIGHEST_STEP, LOWEST_STEP
from tbbridge.errors import TbbridgeError, UsageError
from tbbridge.lazy import lazy_regex
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.options import OptionalPattern
from tbbridge.wording import listed, nearest_hint

_GLOB_TOKEN = lazy_regex(r"\\.|.", re.DOTALL)
_FNMATCH_LITERALS = {"\\*": "[*]", "\\?": "[?]", "\\[": "[[]", "[": "[[]"}


class NoMatchError(TbbridgeError):
    """A pattern matched nothing in the whole command."""


def compile_regex(text: str, flags: int = 0, *, option: str = "") -> re.Pattern[str]:
    """Compile a user's regular expression, or raise UsageError. `option` is the flag that gave it.

    Of `re.Pattern`, the result has `search`, `match`, `fullmatch`, `finditer`, `sub`, `pattern` and `groupindex`.
    The methods take whole texts, and raise UsageError if the pattern backtracks without end.
    """
    from tbbridge.regexes import limited

    try:
        return cast("re.Pattern[str]", limited(re.compile(text, flags), option))
    except (re.error, TypeError, OverflowError, RecursionError) as error:
        raise UsageError(f"{option} {text!r} is not a regular expression: {error}".lstrip()) from error


def _compile_glob(tokens: Iterable[str]) -> re.Pattern[str]:
    """`*` crosses `/`, `?` is one character, `\\` escapes, and brackets are literal."""
    return re.compile(fnmatch.translate("".join(_FNMATCH_LITERALS.get(token, token[-1]) for token in tokens)))


class Pattern:
    """One argument that names tags or runs: an exact name, else globs separated by `;`, or a regular expression.

    A regular expression must match the whole name. `spelled` holds the items between the `;`, without their escapes.
    `is_explicit_list` says that it spells out several names, as `a;b` does. One that need not match has
    `optional_in`: the file and key that it comes from.
    """

    def __init__(self, text: str, *, regex: bool = False, option: str = "") -> None:
        self.text = str(text)
        self.optional_in = text.place if isinstance(text, OptionalPattern) else None
        items: list[list[str]] = [[]]
        for token in _GLOB_TOKEN.findall(text):
            if token == ";":
                items.append([])
            else:
                items[-1].append(token)
        items = list(filter(None, items))
        self.spelled = list(dict.fromkeys("".join(token[-1] for token in tokens) for tokens in items))
        self.is_explicit_list = not regex and len(items) > 1 and {"*", "?"}.isdisjoint(itertools.chain(*items))
        self._globs = {} if regex else {"".join(tokens): _compile_glob(tokens) for tokens in items}
        self._regex = compile_regex(text, re.DOTALL, option=f"--regex {option}".strip()) if regex else None

    def absent_from(self, names: Collection[str]) -> list[str]:
        """The names that an explicit list spells out and `names` lacks."""
        is_list = self.is_explicit_list and self.text not in names
        return [name for name in self.spelled if name not in names] if is_list else []

    def idle_items(self, names: Collection[str]) -> list[str]:
        """The items between the `;` that mean none of `names`: `typo` of `val/*;typo`."""
        if self._regex or self.text in names:
            return [] if self.select(names) else [self.text]
        return [text for text, glob in self._globs.items() if text not in names and not any(map(glob.match, names))]

    def matches(self, name: str) -> bool:
        """Whether `name` can be meant. Where all the names are known, `select` is more exact."""
        return bool(self.select((name,)))

    def select(self, names: Collection[str]) -> list[str]:
        """The names meant, in the order of `names`. An exact name is not also tried as a glob."""
        if self._regex:
            return [name for name in names if self._regex.fullmatch(name)]
        if self.text in names:
            return [self.text]
        chosen = set(itertools.chain(*self.by_item(names)))
        return [name for name in names if name in chosen]

    def by_item(self, names: Collection[str]) -> Iterator[list[str]]:
        """What each item between the `;` means, in the order of the items. Those that mean nothing are skipped."""
        if self.text in names:
            return iter([[self.text]])
        chosen = ([text] if text in names else list(filter(glob.match, names)) for text, glob in self._globs.items())
        return filter(None, chosen)

    def replace(self, name: str, new: str) -> str:
        """The new name for a selected `name`: `new`, with `\\1` filled in for a regular expression."""
        found = self._regex and self._regex.fullmatch(name)
        if not found:
            return new
        try:
            re.sub(self.text, new, "")  # has `re` check the replacement, whichever library matched
            return found.expand(new)
        except (re.error, IndexError) as error:
            raise UsageError(f"cannot use {new!r} as a replacement for {self.text!r}: {error}") from error


#: Says what to write in place of a pattern that means none of the names.
Hint = Callable[[str, Collection[str]], str]


def nothing_matches(pattern: str, known: Iterable[str], noun: str = "tag", hint: Hint = nearest_hint) -> NoMatchError:
    """The error for a pattern that matched nothing, offering the nearest of the `known` names."""
    return NoMatchError(f"no {noun} matches {pattern!r}; {hint(pattern, list(known))}")


def warn_of_idle_items(
    pattern: Pattern,
    items: Iterable[str],
    known: Collection[str],
    reporter: Reporter,
    noun: str = "tag",
    hint: Hint = nearest_hint,
) -> None:
    """Warn of the `items` that matched nothing, in a pattern that is optional or whose other items did."""
    for item in items:
        within = "" if item == pattern.text else f" in {pattern.text!r}"
        message = f"no {noun} matches {item!r}{within}; {hint(item, known)}"
        reporter.notify(NoticeKind.CAUTION, message, path=pattern.optional_in)


def kinds_in(lists: Iterable[str]) -> list[str]:
    """The items of lists such as `Images,audio`."""
    return [name.strip() for names in lists for name in re.split("[,;]", names)]


def kind_named(name: str, known: Iterable[str]) -> str | None:
    """The kind of value that `name` means, in whichever case and number."""
    return next((kind for kind in known if kind.removesuffix("s") == name.lower().removesuffix("s")), None)


def known_kinds(lists: Iterable[str], known: Collection[str], flag: str) -> list[str]:
    names = kinds_in(lists)
    if unknown := [name for name in names if not kind_named(name, known)]:
        raise UsageError(f"{flag} takes {', '.join(known)}, not {listed(unknown)}")
    return [str(kind_named(name, known)) for name in names]


class StepRange(NamedTuple):
    """Steps from `first` to `last`, both included."""

    first: int = LOWEST_STEP
    last: int = HIGHEST_STEP

    @classmethod
    def parse(cls, given: str | int | tuple[int | None, int | None]) -> StepRange:
        """From `A:B`, `A:`, `:B`, one step, or a pair with None for an open end."""
        ends: Iterable[object] = given if isinstance(given, tuple | list) else str(given).split(":")
        try:
            numbers = [None if end in (None, "") else int(str(end)) for end in ends]
            first, last = numbers * 2 if len(numbers) == 1 and numbers != [None] else numbers
        except ValueError:
            raise UsageError(f"{given!r} is not a step range; write whole numbers as A:B, A: or :B") from None
        steps = cls(
            LOWEST_STEP if first is None else max(first, LOWEST_STEP),
            HIGHEST_STEP if last is None else min(last, HIGHEST_STEP),
        )
        if steps.first > steps.last:
            raise UsageError(f"the step range {given!r} ends before it starts")
        return steps
