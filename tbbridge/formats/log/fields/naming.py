"""Each number of a line gets a name from the text around it."""

from __future__ import annotations

import re
from typing import NamedTuple

from tbbridge.formats.conventions.numbers import SECONDS
from tbbridge.formats.conventions.words import (
    COUNTERS,
    Role,
    is_metric_word,
    joined_words,
    mentions_metric,
    phase_named,
    words_of,
)
from tbbridge.formats.log.fields import phrases, values
from tbbridge.formats.log.fields.field import Field
from tbbridge.formats.log.fields.line import CUT, LETTER, Line, pattern
from tbbridge.formats.log.fields.non_values import QUOTE, SOFT
from tbbridge.formats.log.fields.phrases import STOP_WORDS
from tbbridge.lazy import lazy_regex

#: More words than these before a number are a sentence, with and without a mark such as `:` between.
_MOST_WORDS = {True: 12, False: 4}
_LONGEST_LINK = 160
_TIME_SYMBOLS = ("s", "ms", "us")
_BLANKS = f" \t{SOFT}"

# No name reaches across one of these.
_DELIMITER = lazy_regex(
    rf"[,;|\t{CUT}{{}}\[\]()<>，；、。！【】（）│┃║•·:=：]"
    r"|(?<!\S)[-–—*/~]+(?!\S)|[.!?](?= |$)|-{2,}|\.{2,}|(?<=\S)  +(?=\S)"
)
# What may stand between a name and its number.
_LINK = lazy_regex(
    rf"(?:(?P<mark>[:=：]+>?|-+>|→|\.{{3,}}|≈|(?<![A-Za-z])(?:{phrases.COPULAS})(?: ?[:=：])?)"
    rf"|(?<= )-(?= )|(?<=\w)-|\.)?[{_BLANKS}]*(?:[\[(#$~][ {SOFT}]*){{0,2}}$"
)
_WORD = lazy_regex(r"[^\W\d](?:[\w@/-]|\.(?=\w))*")
_CLAUSE = lazy_regex(rf"(?i).*\b(?:with|and|con|(?:{phrases.SAVING_PHRASE})(?=(?: \w+){{1,2}}$)) ")
_LEAD_IN = lazy_regex(r"[^\w@%]*_{2,}|[^\w@%]*(?:(?:[Tt]he|an?|and|with|of|for|None|True|False) +(?=\S)[^\w@%]*)*")
_DECORATION = f" {SOFT}*#>-+~_.'\\/&!"
_UNIT = lazy_regex(rf"[ {SOFT}]?(%|(?![A-Za-z]-[a-z])[^\W\d][\w/.]*(?<!\.)|(?:/[a-z]+)+)")
_TRAILING_COUNTER = lazy_regex(
    rf" ?({phrases.TRAILING_COUNTERS})|(?:-?(?:st|nd|rd|th)|번째)? ?个? ?(?i:(?:{phrases.COUNTER_ADJECTIVES}) )?"
    r"((?i:epoch|batch|step|iter)[a-z]*)(?![a-z_/])"
)
_NUMBER_NEXT = pattern(r"[ \t]+<N>")
_WORK_DONE = lazy_regex(rf"(?i) ({phrases.UNITS_OF_WORK})\b")
_ALTERNATING = pattern(r"(?: [^\W\d][\w/@]* <N>){1,20} [^\W\d][\w/@]* *(?:$|[,;|])")
_NAMED_IN_BRACKETS = pattern(rf"\( *<N>(?:(?: [^\W\d]{{3,}}){{2,3}}\)| [a-z]+{LETTER}| ?[^\W\d]+/[a-z]+\))")
_CALL = lazy_regex(r"(?<![\w.])[A-Za-z_][\w.]*\((?=[\w'\x04]+=|\x01\x02*,)|[()]")
_KEY_AND_VALUE = lazy_regex(
    rf"""\b(?:{phrases.NAME_KEYS})["']? ?[:=] ?["']?([^"',]{{1,100}})["']?, ?["']?value["']? ?[:=] ?["']?$"""
    r"""|(?<![\w/.-])([\w/.-]+)["']?: \{["']value["']: ?["']?$"""
)
_TIMED_WORK = lazy_regex(r"(?i)((?:\S+ )?(\S+) (?:\w+ed|done|complete)) in")
_NEW_RATE = lazy_regex(r"(?i)\b(learning[ _]rate|lr|loss[ _]scale)\b.{0,30} to$")


def name_numbers(line: Line) -> tuple[list[Field], str]:
    """The fields of a line whose non-values are masked, and the words after the last."""
    if "\x01" not in line.masked:
        return [], words_in(line, 0, len(line.masked))
    namer = _Namer(line)
    found = list(values.VALUE.finditer(line.masked))
    for value, following in zip(found, [*found[1:], None], strict=False):
        namer.take(value, following.start() if following else None)
    return namer.fields, words_in(line, namer.position, len(line.masked))


def words_in(line: Line, start: int, end: int) -> str:
    """The words of a stretch, as printed."""
    return " ".join(line.text[slice(*word.span())] for word in _WORD.finditer(line.masked, start, end))


class _TextAfter(NamedTuple):
    """What follows a number, up to the next delimiter or number."""

    text: str
    end: int
    leads_on: bool  # it runs into the next number, so it may be that one's name


class _Namer:
    """Goes through a line from left to right. Everything before `position` is dealt with."""

    def __init__(self, line: Line) -> None:
        self.fields: list[Field] = []
        self.position = 0
        self._line = line
        self._masked = line.masked
        self._calls = _call_spans(line.masked)
        self._waiting_name = ""  # the `loss` of `loss at step 5: 0.3`
        self._measured = ""  # the `Latency` of `Latency: min = 1 ms, max = 3 ms`
        self._names_follow = False  # as in `0.5 loss 0.9 acc`

    def take(self, value: re.Match[str], next_start: int | None) -> None:
        if self._is_word(value):
            return
        gap = self._masked[self.position : value.start()]
        field = self._new_field(value.start())
        if self._parts_name_from_value(field, value):
            self.fields.append(Field("", field.slot, Role.CLOCK, field.place))
            self._line.cover(*value.span(), SOFT)
            self._masked = self._line.masked
            return
        self.position = value.end()
        text_after = self._text_after(next_start)
        if value.lastgroup is None and self._is_unix_time(field, text_after):
            field.role = Role.CLOCK
            self.fields.append(field)
            return
        if value.lastgroup == "duration":
            field.unit = "s"
        elif not (self._take_counter_after(field, text_after) or self._take_name_after(field, gap, text_after)):
            self._take_unit(field, text_after)
        if not field.name and self.fields and value.lastgroup is None:
            after = self._masked[self.position : self.position + 2]
            if part := values.continuation(self._line, self.fields[-1], field, gap, after):
                self.fields.append(part)
                return
        if self._waiting_name and phrases.is_unit(field.name):
            field.name, field.unit = "", field.name
        if not field.name and self._waiting_name:
            field.name, field.is_marked = self._waiting_name, True
        elif self._waiting_name and mentions_metric(self._waiting_name):
            field.context = f"{self._waiting_name} {field.context}".strip()
        self._waiting_name = ""
        self._name_measurement(field)
        if not gap.strip() and self.fields and _is_rate_of(field, self.fields[-1]):
            field.name, field.is_marked = f"{self.fields[-1].name} ({field.unit})", True
        field.role = phrases.role_of(field.name)
        if field.role in COUNTERS and field.is_marked and field.unit in _TIME_SYMBOLS:
            field.role = Role.OTHER  # `Step: 31ms`
        elif field.role in COUNTERS:
            self._shorten_counter(field)
        elif phase_named(field.name) and not field.is_whole:
            field.role = Role.METRIC
        elif field.role is Role.SETTING and _is_timed(field):
            field.role = Role.OTHER  # `Max time: 0.032s`
        elif field.role is Role.ID and (field.unit or not (field.is_whole or phrases.names_version(field.name))):
            field.role = Role.OTHER  # `gpu 22%`
        for each in values.spread_out(self._line, field, value):
            each.unit = each.unit or phrases.unit_in(each.name)
            self.fields.append(each)

    def _parts_name_from_value(self, field: Field, value: re.Match[str]) -> bool:
        """Whether the number is a Unix time between a name and its value: `acc 1700000013 0.5`."""
        if value.lastgroup or not _NUMBER_NEXT.match(self._masked, value.end()):
            return False
        return phrases.is_time_of_value(field.name, self._line.number(field.slot))

    def _is_unix_time(self, field: Field, text_after: _TextAfter) -> bool:
        """Whether the number is a Unix time. A whole number without a name is one only at the start of a message."""
        may_be_time = field.name or not (field.is_whole and self.fields)
        is_time = may_be_time and phrases.is_unix_time(field.name, self._line.number(field.slot))
        return bool(is_time) and not self._unit_in(text_after)

    def _name_measurement(self, field: Field) -> None:
        """Complete or correct the name of a time or a rate, by its unit."""
        if not field.name and "/" in field.unit:
            # `197.4 frames/second between steps 0 and 40`
            field.name = re.sub("^/", "per ", field.unit)
        elif field.unit in SECONDS and (work := _TIMED_WORK.fullmatch(field.name)):
            # `sample processed in 1.5s`, but not the remark `Training finished in 90s`
            if field.is_marked or not phase_named(work[2]):
                field.name, field.is_marked, field.is_prose = work[1], True, False
        elif field.unit in SECONDS and field.name.endswith(" took") and phrases.counter_in(field.name[: -len(" took")]):
            field.is_marked = True  # `This epoch took 12.5 s`
        elif _is_timed(field) and field.is_marked and joined_words(field.name) in phrases.STATISTICS:
            self._measured = field.context or self._measured
            field.name = f"{self._measured} {field.name}".strip()

    def _is_word(self, value: re.Match[str]) -> bool:
        """Whether `nan` or `inf` is a word here: `number of nan steps`."""
        text = self._line.text
        if not text[value.start() : value.end()].isalpha():
            return False
        before = text[max(0, value.start() - 20) : value.start()].split()
        return not before or before[-1].lower() in STOP_WORDS - {"is", "was"} or text.startswith(":", value.end())

    # ---- Before the number ----

    def _new_field(self, start: int) -> Field:
        line = self._line
        slot = line.slots(start, len(line.text))[0]
        field = Field("", slot, Role.UNNAMED, start, is_whole=line.is_whole(slot))
        while self._calls and self._calls[-1][1] < start:
            self._calls.pop()
        field.is_argument = bool(self._calls) and self._calls[-1][0] < start
        is_value = "value" in self._masked[max(0, start - 12) : start]
        if is_value and (record := _KEY_AND_VALUE.search(line.text, max(0, start - 150), start)):
            key = record.lastindex or 0
            field.name, field.is_marked, field.labels = record[key], True, tuple(line.slots(*record.span(key)))
        else:
            self._take_name_before(field)
        return field

    def _take_name_before(self, field: Field) -> None:
        line, masked = self._line, self._masked
        link = _LINK.search(masked, max(self.position, field.place - _LONGEST_LINK), field.place)
        assert link is not None
        field.is_marked = bool(link["mark"])
        end = self.position + len(masked[self.position : link.start()].rstrip(_BLANKS + "." * field.is_marked))
        first = max((mark.end() for mark in _DELIMITER.finditer(masked, self.position, end)), default=self.position)
        words = masked[first:end].lstrip(_BLANKS)
        if first > self.position and masked[first - 1] == "=" and " " in words:
            # The first word is the value of something else.
            first = end - len(words) + words.index(" ")
        first, end = self._trimmed(first, end)
        field.context = words_in(line, self.position, first)
        if not _WORD.search(masked[first:end].replace(LETTER, "")):
            return
        field.name = " ".join(QUOTE.sub("", line.text[first:end]).split())
        if rate := _NEW_RATE.search(field.name):
            field.name, field.is_marked = rate[1], True
            return
        field.labels = tuple(line.slots(first, end))
        count, last_word = len(masked[first:end].split()), field.name.lower().rpartition(" ")[2]
        is_symbol = last_word == "it" or (len(last_word) == 1 and not field.is_whole)
        could_be_name = count == 1 and (is_symbol or (field.is_marked and not link["mark"].isalpha()))
        field.is_prose = count > _MOST_WORDS[field.is_marked] or (last_word in STOP_WORDS and not could_be_name)

    def _trimmed(self, first: int, end: int) -> tuple[int, int]:
        """A name's stretch without decoration, and without the start of a sentence that leads up to it."""
        masked = self._masked
        clause = _CLAUSE.match(masked, first, end)
        if clause and not (mentions_metric(clause[0]) or phrases.tells_best_so_far(clause[0], apart_from_saving=True)):
            first = clause.end()
        lead_in = _LEAD_IN.match(masked, first, end)
        first = lead_in.end() if lead_in else first
        return first, first + len(masked[first:end].rstrip(_DECORATION))

    def _shorten_counter(self, field: Field) -> None:
        """Cut `Average loss at step` down to `step`. The rest may name the next number."""
        counter = phrases.counter_in(field.name)
        lead = field.name[: counter[1]].split() if counter else []
        if not counter or not lead:
            return
        has_preposition = lead[-1].lower() in STOP_WORDS
        is_metric = mentions_metric(" ".join(lead))
        if is_metric and not field.is_whole:
            field.role = Role.METRIC
            return
        while lead and lead[-1].lower() in STOP_WORDS:
            lead.pop()
        field.name, field.is_prose, field.labels = field.name[counter[1] :], False, ()
        if is_metric or has_preposition:
            self._waiting_name = " ".join(lead)
        if not is_metric:
            field.context = " ".join([field.context, *lead]).strip()

    # ---- After the number ----

    def _text_after(self, next_start: int | None) -> _TextAfter:
        masked = self._masked
        limit = len(masked) if next_start is None else next_start
        delimiter = _DELIMITER.search(masked, self.position, limit)
        end = delimiter.start() if delimiter else limit
        is_linked = delimiter is None or (delimiter[0] in ":=：[(" and _LINK.match(masked, end, limit) is not None)
        # In `58 raw words (35 kept words)` and `5 tok/s (200ms/tok)` each number has its own name.
        is_linked = is_linked and not (end > self.position + 1 and _NAMED_IN_BRACKETS.match(masked, end))
        return _TextAfter(masked[self.position : end], end, next_start is not None and is_linked)

    def _take_counter_after(self, field: Field, text_after: _TextAfter) -> bool:
        """Name the field by a counter that follows it, if any: `after 5 epochs`, `3epoch`, `第3轮`."""
        counter = _TRAILING_COUNTER.match(text_after.text)
        if not counter and words_of(field.name)[-1:] == ("after",):
            counter = _WORK_DONE.match(text_after.text)
        if not counter or not field.is_whole:
            return False
        if phase_named(field.name) and text_after.text[0] != " ":
            field.name, field.context = "", field.name
        if field.name and (field.is_marked or not field.is_prose) and not field.name.endswith("第"):
            return False
        field.name = f"{field.name.removesuffix('第')} {counter[1] or counter[2]}".strip()
        field.is_prose = False
        self.position += counter.end()
        return True

    def _take_name_after(self, field: Field, gap: str, text_after: _TextAfter) -> bool:
        """Name the field by the words that follow it, if they are its name: `0.25 avg loss`, `812 images/s`."""
        is_named = field.name and (field.is_marked or not field.is_prose or text_after.leads_on or not self.fields)
        is_part = gap.rstrip().endswith("=") or values.SPREAD.fullmatch(gap)
        if is_named or is_part or not re.match(r"%? ?[^\W\d]|/", text_after.text):
            return False
        if not self.fields or _DELIMITER.search(gap):
            self._names_follow = not text_after.leads_on or bool(_ALTERNATING.match(self._masked, self.position))
        if text_after.leads_on and not self._names_follow:
            return self._take_metric_that_opens_sentence(field, text_after)
        first, end = self._trimmed(self.position + text_after.text.startswith("% "), text_after.end)
        words = ["per"] * (text_after.text[0] == "/") + self._line.text[first:end].split()
        # A bare unit in a remark names nothing, as in `(3 GB)`, unless it is the only time on the line.
        is_remark = field.is_prose or gap.rstrip().endswith(("(", "[", "+"))
        field.name, field.labels = " ".join(words), tuple(self._line.slots(first, end))
        unit = phrases.plain_unit(field.name)
        field.is_marked, field.unit = False, unit if "/" in unit else ""
        is_sentence = len(words) > 3 or any(word.lower() in STOP_WORDS for word in words[:1] + words[-1:])
        is_own_time = field.name in _TIME_SYMBOLS and not any(
            each.unit == field.name and each.is_marked for each in self.fields
        )
        field.is_prose = is_sentence or (is_remark and len(field.name) <= 2 and not is_own_time)
        self.position = text_after.end
        symbol, *rest = words or [""]
        if symbol in _TIME_SYMBOLS and not (rest and (text_after.text[0] == " " or rest[0] == "per")):
            # `1.3ms inference` and `(812 ms)`. A bare `812 ms` is called `ms`.
            field.name = f"{' '.join(rest) or 'time'} ({symbol})" if rest or is_remark else symbol
            field.unit = symbol
        elif self._masked.startswith(")", self.position) and any(each.name == field.name for each in self.fields[-2:]):
            # `0.3s, 812/s (0.4s, 790/s)`
            field.suffix = "/avg"
        return True

    def _take_metric_that_opens_sentence(self, field: Field, text_after: _TextAfter) -> bool:
        """Name the field by the next word, if that is a metric: `224.7 perplexity on a set of 300 documents`."""
        words = text_after.text.split()
        if field.name or field.is_whole:
            return False
        if not self.fields and len(words) == 1 and text_after.text[0] != " " and mentions_metric(words[0]):
            # `0.1recall:0.2recall:0.3`, where the word names the next number too.
            field.name, field.doubt = words[0], "it has no name of its own, and took the word that follows it"
            return True
        if len(words) <= _MOST_WORDS[False] or not is_metric_word(words[0]):
            return False
        field.name = words[0]
        self.position = text_after.end
        return True

    def _unit_in(self, text_after: _TextAfter) -> str:
        """The unit that the text after a number starts with, or ""."""
        word = _UNIT.match(text_after.text)
        unit = phrases.plain_unit(self._line.text[self.position : text_after.end][slice(*word.span(1))]) if word else ""
        return unit if phrases.is_unit(unit) else ""

    def _take_unit(self, field: Field, text_after: _TextAfter) -> None:
        word, unit = _UNIT.match(text_after.text), self._unit_in(text_after)
        if not word or not unit:
            return
        is_glued = word.start(1) == 0 or word[1] == "%"
        is_next_name = text_after.leads_on and not text_after.text[word.end() :].strip(_BLANKS)
        if is_glued or not is_next_name:
            field.unit = unit
            self.position += word.end()


def _is_rate_of(field: Field, amount: Field) -> bool:
    """Whether the field has only a unit, and that of the amount before it: `written: 6.5GB 21.3GB/sec`."""
    return (
        amount.is_marked and field.name == field.unit and field.unit.startswith(f"{amount.unit}/") and bool(amount.unit)
    )


def _is_timed(field: Field) -> bool:
    """Whether the field holds a measured time or rate, as `0.032 s` does and `30 s` need not."""
    unit = field.unit or phrases.unit_in(field.name)
    return not field.is_whole and (unit in SECONDS or "/" in unit)


def _call_spans(masked: str) -> list[tuple[int, int]]:
    """The outermost calls with arguments, last first."""
    spans, depth, start = [], 0, 0
    for mark in _CALL.finditer(masked) if "(" in masked else ():
        if len(mark[0]) > 1 and depth == 0:
            depth, start = 1, mark.end() - 1
        elif depth:
            depth += -1 if mark[0] == ")" else 1
            if depth == 0:
                spans.append((start, mark.end()))
    if depth:
        spans.append((start, len(masked)))
    return spans[::-1]
