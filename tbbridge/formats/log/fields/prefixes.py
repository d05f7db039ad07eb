"""Covering what a logger, a launcher or a progress bar adds to a message."""

from __future__ import annotations

import re
from typing import NamedTuple

from tbbridge.formats.conventions.words import COUNTERS, Role, phase_named
from tbbridge.formats.log.cleaning.mending import BAR
from tbbridge.formats.log.fields import phrases
from tbbridge.formats.log.fields.line import Line, pattern
from tbbridge.formats.log.fields.stamps import Stamp, find_stamp
from tbbridge.lazy import lazy_regex

_HEAD = 200
_LEVELS = "INFO|DEBUG|WARNING|WARN|NOTICE|CRITICAL|TRACE|SUCCESS|VERBOSE"
_LEVEL = lazy_regex(
    rf"(?<![\w/])(?:{_LEVELS})\b(?::(?:__main__:|[\w.]+:(?! *[-\d])))?|[\[<] *(?i:{_LEVELS}) *[\]>]|\[I\]"
)
_SOURCE = lazy_regex(
    r"(?<![\w./\\-])[\w./\\-]+\.(?:py|cc|cpp|cu|c|h|lua|go|rs|java|scala|jl)\b"
    r"(?:(?:[:(\[ ] *|, )(?:line:? ?)?\d+\b(?![./])\)?)?"
    r"|\(\w+:\d+\)(?= [A-Z]{4})|(?<![\w.])[\w.]+:[\w<>]+:\d+(?= - )|(?<=Z )std(?:out|err) [FP] "
)
_RANK = lazy_regex(
    r"""(?xi)\ *(?:
        \[\ *(?:local_|global_)?(?:rank|default|gpu|worker|node|proc(?:ess)?|pid|device|cuda|trainer)
        [\ :=_-]*\d+(?:/\d+)?\ *\]:?
      | \[\d+,\d+\]<std(?:out|err)>:
      | \([\w.]*\ ?pid=\d+[^()]{0,60}\)
      | (?:rank|gpu|worker|node|host|proc(?:ess)?)[\w.-]*?[\ =]?\d+(?:/\d+)?\ *[:|](?=\ +\D)
      | \d+\.\d+\.\d+\.\d+:(?=\ )
      | [a-z][\w.-]*[-_]\d+\ \ +\|(?=\ )
    )"""
)
# `gpu-07:4211`, `[gpu-07:4211:4290]` and syslog's `gpu-07 python[4211]:`
_HOST_AND_PID = lazy_regex(
    r" *(?:\[?[a-z]+[-.\d][a-z\d.-]*(?::\d{4,7}){1,2}\]?:?(?= +[^\s\d])|[\w.-]+ [a-z][\w.-]*\[\d+\]:)"
)
# Only between dashes is a dotted name surely a logger's: `model.encoder: norm 0.3` says what was measured.
_LOGGER_NAME = lazy_regex(
    r" +[-|] +[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+ +[-|] | +[-|] +root +[-|] |[-|[ ]*__main__\]?:?(?= )"
)
_REST_OF_BRACKET = lazy_regex(r"[ :]?[A-Za-z_][\w.:]*\]")
_SLURM_TASK = lazy_regex(r" *\d+: ")
_BRACKETED_WORD = lazy_regex(r"\[ *(\w+) *\]")
_NAMED_NUMBER = lazy_regex(r"(?<![^\W\d])([^\W\d]+)[ :=\[(]*-?\d")

_TQDM_TIMES = pattern(r"\[<N>:[\x01\x02:]+(?:<[\x01\x02:?]+)?, *(?:<N>|\?) ?[\w/]*|<N>% ?▮")
_COUNT = pattern(r"(?<![(\x02\x01/])(<N>)[kMG]?/(<N>|\?|Unknown)[kMG]?(?![/)])|(<N>)(?:it|[a-z]+(?= \[))")
# tqdm_loggable rounds its count (`2.03kit`), so only what follows is read.
_LOGGED_BAR = lazy_regex(r"Progress on:? \S+ rate:\S+ remaining:\S+ elapsed:\S+ postfix:")
_QUIET_BAR = pattern(r"^ *(<N>)/(<N>) - (?=<N>m?s\b)")


class Frame(NamedTuple):
    """What surrounds the message."""

    stamp: Stamp | None
    has_rank: bool
    start: int  # of the message


class Bar(NamedTuple):
    """The slots of a progress bar's count and total, where it shows them, and where it stands in the line."""

    position: int | None
    total: int | None
    start: int


def cover_prefix(line: Line, date_order: str | None, known: int) -> Frame:
    """Cover the rank, time, level and source file in front of the message, after a prefix of `known` length."""
    text = line.text
    end = known
    while rank := _RANK.match(text, end):
        end = rank.end()
    has_rank = end > known
    stamp = find_stamp(line, date_order)
    marks = [found.span() for found in _SOURCE.finditer(text, 0, _HEAD)]
    marks += [level.span()] if (level := _LEVEL.search(text, 0, _HEAD)) else []
    marks += [stamp.span] if stamp else []
    for start, stop in sorted(marks):
        if _is_message(text[end:start]):
            line.cover(start, stop)
        else:
            end = max(end, stop)
    if end:
        if text.count("[", 0, end) > text.count("]", 0, end) and (rest := _REST_OF_BRACKET.match(text, end)):
            end = end if _is_message(rest[0]) or phase_named(rest[0].strip(" :]")) else rest.end()
        end += len(text[end:]) - len(text[end:].lstrip("]):"))
        end = logger.end() if (logger := _LOGGER_NAME.match(text, end)) else end
        has_rank = has_rank or bool(_SLURM_TASK.match(text))
    if rank := _RANK.match(text, end + len(text[end:]) - len(text[end:].lstrip(" -|"))):
        end, has_rank = rank.end(), True
    if (host := _HOST_AND_PID.match(text, end)) and not _is_message(host[0]):
        end, has_rank = host.end(), True
    # Loggers are often named after the phase.
    position = 0
    for word in _BRACKETED_WORD.finditer(text, 0, end):
        if phase_named(word[1]):
            line.cover(position, word.start())
            position = word.end()
    line.cover(position, end)
    return Frame(stamp, has_rank, end)


def _is_message(text: str) -> bool:
    """Whether the text before a time, a level or a file name is message and not prefix: `step 5 at 12:00:00`."""
    if len(text) > 80 or "{" in text or BAR in text or len(re.findall(r"[^\W\d]{2,} ", text)) > 2:
        return True
    return bool(re.search(r"\d/\d+\]", text)) or any(
        phrases.role_of(name) in (*COUNTERS, Role.METRIC) for name in _NAMED_NUMBER.findall(text)
    )


def cover_bar(line: Line, start: int) -> Bar | None:
    """Find a progress bar in the message that begins at `start`, and cover all but the names and values on it."""
    masked = line.masked
    if quiet := _QUIET_BAR.match(masked[start:]):
        position, total = line.slots(start, start + quiet.end())
        line.cover(start, start + quiet.end())
        return Bar(position, total, start)
    if logged := _LOGGED_BAR.search(masked, start):
        line.cover(*logged.span())
        return Bar(None, None, logged.start())
    drawn = [found.span() for found in _TQDM_TIMES.finditer(masked)]
    if BAR in masked:
        drawn.append((masked.index(BAR), masked.index(BAR) + 1))
    if not drawn:
        return None
    first, last = min(drawn)[0], max(end for _, end in drawn)
    counts = list(_COUNT.finditer(masked, start))
    beside = [count for count in counts if count.start() >= first and count.start() <= last + 2]
    beside = beside or [count for count in counts if 0 <= first - count.end() <= 2]
    count = beside[0] if beside else next((c for c in reversed(counts) if c.start() > last and c[2]), None)
    slots = line.slots(*count.span()) if count else line.slots(first, last)[:1]
    for span in [*drawn, *([count.span()] if count else [])]:
        line.cover(*span)
    return Bar(
        slots[0] if slots else None, slots[1] if len(slots) > 1 else None, min(first, count.start() if count else first)
    )
