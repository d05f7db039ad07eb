"""The patterns of a dialect, in which `%{loss}` stands for a number and says what the number is."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from tbbridge.formats.log.cleaning.mending import with_plain_bars
from tbbridge.formats.log.fields.field import Use
from tbbridge.formats.log.fields.line import NUMBER, Line
from tbbridge.lazy import lazy_regex

#: The words of placeholders. With None, the general rules decide.
USES = {
    "curve": Use.CURVE,
    "setting": Use.SETTING,
    "guess": None,
    "step": Use.STEP,
    "epoch": Use.EPOCH,
    "clock": Use.TIME,
    "skip": Use.LEFT_OUT,
}
_NEED_A_NAME = ("curve", "setting", "guess")
ANY_TEXT = "%{...}"
_PLACEHOLDER = lazy_regex(r"%\{((?:\\.|(?!%\{)[^\\}])*)(\}?)")
_GROUP_OR_ESCAPE = lazy_regex(r"\$([^\W\d]\w*)|\\(.)")
_PRINTED_NUMBER = (
    r"(?<!\d)[-+]?(?:(?:\d+(?:,\d{3})*\.?\d*|\.\d+)(?:,\d+)??(?:[eE][-+]?\d+)?(?!\d)|(?i:nan|inf(?:inity)?))"
)
_MASKED_NUMBER = f"{NUMBER}(?!\x02)"
_WITH_COMMAS = f"{NUMBER}(?:,{NUMBER})*?(?!\x02)"
_WITH_THOUSANDS = lazy_regex(f"{NUMBER}(?:,\x01\x02\x02(?!\x02))*")
_COMMA_BETWEEN_NUMBERS = lazy_regex(r"\},[-\d]|[\d}],%\{|\d,(?!\d{3}(?![\d.]))\d")
_TIME_UNIT = "[mµun]?s"


class Meaning(NamedTuple):
    """What a placeholder says of its number."""

    use: Use | None
    name: str

    @classmethod
    def parse(cls, text: str) -> Meaning:
        word, colon, name = text.partition(":")
        if not colon and (word not in USES or word in _NEED_A_NAME):
            word, name = "curve", text
        if word not in USES:
            raise ValueError(f"{word!r} is none of {', '.join(USES)}; a curve with a colon is 'curve:{text}'")
        if word in _NEED_A_NAME and not name.strip():
            raise ValueError(f"{text!r} lacks a name")
        return cls(USES[word], name)


def groups_in(name: str) -> list[str]:
    return [group for group, _ in _GROUP_OR_ESCAPE.findall(name) if group]


def filled(name: str, groups: Mapping[str, str | None]) -> str:
    """`name` with the text of each `$group`. A group that took no part leaves no slash or blank at either end."""
    text = _GROUP_OR_ESCAPE.sub(lambda found: found[2] or " ".join((groups.get(found[1]) or "").split()), name)
    return text.strip("/ ") if groups_in(name) else text


class Template:
    """A `like`, which meets a line with its numbers masked, or a regular expression, which meets the text."""

    def __init__(self, source: str, compiler: Callable[[str], re.Pattern[str]], *, is_like: bool = False) -> None:
        self.source, self.is_like = source, is_like
        self.meanings: dict[str, Meaning] = {}
        self._literals: dict[str, str] = {}
        source = with_plain_bars(source.strip().encode()).decode() if is_like else source
        masked = _MASKED_NUMBER if _COMMA_BETWEEN_NUMBERS.search(source) else _WITH_COMMAS
        self._number = masked if is_like else _PRINTED_NUMBER
        parts, position = [], 0
        for found in _PLACEHOLDER.finditer(source):
            if not found[2]:
                raise ValueError(f"{found[0]!r} lacks its closing brace")
            parts += self._between(source[position : found.start()])
            position = found.end()
            if found[0] == ANY_TEXT:
                parts.append(".*?")
            else:
                meaning = Meaning.parse(found[1])
                if is_like and meaning.use is not Use.LEFT_OUT and meaning in self.meanings.values():
                    raise ValueError(f"{found[0]} stands for two numbers of one line")
                self.meanings[group := f"_{position}"] = meaning
                parts.append(f"(?P<{group}>{self._number})")
        parts += self._between(source[position:])
        expression = r"\s*".join(["", *parts, ""]) if is_like else "".join(parts)
        try:
            re.compile(expression)
        except re.error as error:
            raise ValueError(f"{source!r} is not a regular expression: {error.msg}") from None
        self.regex = compiler(expression)

    def _between(self, text: str) -> list[str]:
        """The parts of the expression for the text between two placeholders."""
        if not self.is_like:
            return [text]
        parts, position = [], 0
        for number in _WITH_THOUSANDS.finditer(Line(text).masked):
            self._literals[group := f"_as{len(self._literals)}"] = text[slice(*number.span())]
            parts += [*_words(text[position : number.start()]), f"(?P<{group}>{self._number})"]
            position = number.end()
        return [*parts, *_words(text[position:])]

    def find(self, line: Line, start: int, labels: Collection[int]) -> re.Match[str] | None:
        """The match in `line`, whose message is at `start`. The numbers within names, `labels`, must be as written."""
        if not self.is_like:
            return self.regex.search(line.text)
        if found := self.regex.fullmatch(blanked(line.masked, start)) or self.regex.fullmatch(line.masked):
            for group, written in self._literals.items():
                if line.slot_around(found.start(group)) in labels and line.text[slice(*found.span(group))] != written:
                    return None
        return found


def blanked(text: str, start: int) -> str:
    return text[start:].rjust(len(text))


def _words(text: str) -> list[str]:
    """The expressions for the words after a number. A unit of time may change with the value: `950ms`, `1.2s`."""
    words = [re.escape(word) for word in text.split()]
    return [re.sub(rf"^{_TIME_UNIT}\b", _TIME_UNIT, word) for word in words[:1]] + words[1:]
