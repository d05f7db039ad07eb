"""Finding the number that a log was cut in, by the earlier lines that start with the same words."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from tbbridge.formats.conventions.endings import MOST_COMPARED, is_cut
from tbbridge.lazy import lazy_regex

# A number takes its unit along. In the last place, so it does the start of a fraction or of an exponent.
_TOKEN = lazy_regex(
    r"(?P<number>[-+]?\d+(?:[.,]\d+)*(?:\.\Z|[eE][-+]?(?:\d+|\Z))?[^\W\d_]*|\b(?i:nan|inf)\b)|[^\W\d_]+"
)
#: The earlier parts of a value such as `1:02:33` or `98/200`.
_FIRST_PARTS = lazy_regex(r"(?:\d{1,9}[:/]){0,3}\Z")


def cut_value(text: str) -> str:
    """The end of `text`, if that is the start of a number; else nothing. The last line of `text` has no line end."""
    *lines, last = re.split(r"[\r\n]", text)
    tokens = list(_TOKEN.finditer(last))
    if not tokens or not tokens[-1]["number"] or last[tokens[-1].end() :] not in ("", ","):
        return ""
    *words, number = tokens
    peers = list(itertools.islice(_numbers_after(list(map(_word, words)), lines), MOST_COMPARED))
    value = last[number.start() :]
    if value.endswith((".", ",")) and not any(peer[0].count(value[-1]) >= value.count(value[-1]) for peer in peers):
        return ""  # the mark is punctuation
    goes_on = all(_TOKEN.search(peer.string, peer.end()) for peer in peers)
    if not is_cut(value, [peer[0] for peer in peers], "\n".join(peer.string for peer in peers), line_goes_on=goes_on):
        return ""
    first_parts = _FIRST_PARTS.search(last, 0, number.start())
    return (first_parts[0] if first_parts else "") + value


def _word(token: re.Match[str]) -> str:
    return "" if token["number"] else token[0]


def _numbers_after(words: list[str], lines: list[str]) -> Iterator[re.Match[str]]:
    """The number that follows `words` in each line that starts with them, the latest first."""
    for line in reversed(lines):
        tokens = _TOKEN.finditer(line)
        pairs = zip(words, tokens, strict=False)
        if all(word == _word(token) for word, token in pairs) and (number := next(tokens, None)) and number["number"]:
            yield number
