"""Values that have several numbers: `[0.1, 0.2]`, `3/100`, `2.3 (2.4)`, `0.5 ± 0.1`, `1,024`, `1m 09s`."""

from __future__ import annotations

import re
from dataclasses import replace

from tbbridge.formats.conventions.numbers import SECONDS, may_have_decimal_comma, may_have_thousands_commas
from tbbridge.formats.conventions.words import COUNTERS, Role, phase_named
from tbbridge.formats.log.fields import phrases
from tbbridge.formats.log.fields.field import Decision, Field, Use
from tbbridge.formats.log.fields.line import Line, pattern
from tbbridge.lazy import lazy_regex

LONGEST_LIST = 100

#: Finds each value in masked text. Its `lastgroup` is None for a single number.
VALUE = pattern(
    r"""(?x)
        (?P<list> [\[(]{1,2}[ \x04]*<N>(?P<unit>%|m?s)?(?:[,;\ \t\x04]+<N>(?:%|(?P=unit))?)+[,\ \x04]*[\])]{1,2} )
      | (?P<duration> (?:<N>\x05+)+ )
      | (?P<parts> <N>(?:,<N>)*%?(?:(?:\ */\ *|\]/\[|\ (?:of|out\ of|de|von|из)\ )<N>(?:,<N>)*%?)+ )
      | (?P<range> <N>-<N> )
      | <N>(?:,<N>)*
    """
)
_WITH_COMMAS = pattern("<N>(?:,<N>)*")
_BRACKETED_NAMES = lazy_regex(r"([^()]+?) ?\(([^()]+)\)")
_UNIT_OF_TERM = lazy_regex(r"[^\W\d]+")
#: What stands between a value and its deviation.
SPREAD = lazy_regex(r" ?%? ?(?:±|\+/?-) ?")


def may_count(field: Field) -> bool:
    """Whether the field may be a counter: it has a counter's name, no name, or a phase's, as in `Train: 3`."""
    is_phase = field.role is not Role.METRIC and bool(phase_named(field.name))
    return field.role in COUNTERS or not field.name or is_phase


def spread_out(line: Line, named: Field, value: re.Match[str]) -> list[Field]:
    """A field for each number of `value` that has a meaning of its own."""
    slots = line.slots(*value.span())
    if value.lastgroup == "range":
        named.slot = slots[-1]
        return [named] if named.role in COUNTERS else []
    if value.lastgroup == "duration":
        units = _UNIT_OF_TERM.findall(line.text, *value.span())
        named.terms = tuple((slot, SECONDS[unit]) for slot, unit in zip(slots, units, strict=True))
        named.unit, named.is_whole = "s", False
        return [] if may_count(named) else [named]
    if value.lastgroup == "list":
        return _list_items(named, slots)
    if value.lastgroup == "parts":
        numbers = [line.slots(*number.span()) for number in _WITH_COMMAS.finditer(line.masked, *value.span())]
        return _slashed_parts(line, named, numbers)
    text = ",".join(map(line.number, slots))
    # `epoch 3,50` is an epoch and a batch.
    is_fraction = may_have_decimal_comma(text) and not may_count(named)
    if len(slots) == 1 or is_fraction or may_have_thousands_commas(text):
        named.groups = len(slots)
        return [named]
    rest = [] if may_count(named) else slots[1:LONGEST_LIST]
    return [named, *(named.part(slot, f"/{index}") for index, slot in enumerate(rest, 1))]


def _list_items(named: Field, slots: range) -> list[Field]:
    if len(slots) > (3 if may_count(named) else LONGEST_LIST):
        return []
    if not may_count(named):
        return [named.part(slot, f"/{index}") for index, slot in enumerate(slots)]
    nameless = [Field("", slot, Role.UNNAMED, named.place) for slot in slots]
    return [named, *nameless[1:]] if named.role is Role.EPOCH else nameless


def _slashed_parts(line: Line, named: Field, numbers: list[range]) -> list[Field]:
    if named.unit != named.name and (names := _names_of_parts(named.name, len(numbers))):
        parts = [named.part(number[0], "") for number in numbers]
        for part, name in zip(parts, names, strict=True):
            part.name, part.role = name, phrases.role_of(name)
        return parts
    is_fraction = "/" not in named.unit and all(line.is_whole(slot) for number in numbers for slot in number)
    if may_count(named) or is_fraction:
        named.groups = len(numbers[0])
        named.total = numbers[-1][0] if len(numbers[-1]) == 1 else None
        return [named]
    return [named.part(number[0], f"/{index}") for index, number in enumerate(numbers[:LONGEST_LIST])]


def _names_of_parts(name: str, count: int) -> list[str]:
    """`loss/acc: 0.5/0.9`, `train/val loss: 0.5/0.6` and `loss (train/val): 0.5/0.6` name each of their numbers."""
    if len(names := name.split(",")) == count:
        return [each.strip() for each in names]
    if (bracketed := _BRACKETED_NAMES.fullmatch(name)) and len(names := bracketed[2].split("/")) == count:
        return [f"{each.strip()} {bracketed[1]}" for each in names]
    head, _, last_word = name.rpartition(" ")
    if len(names := last_word.split("/")) == count:
        return [f"{head} {each}".strip() for each in names]
    if len(names := head.split("/")) == count:
        return [f"{each.strip()} {last_word}" for each in names]
    return []


def continuation(line: Line, last: Field, nameless: Field, gap: str, after: str) -> Field | None:
    """`nameless` as a further part of the value `last`, as 2.4 is in `loss 2.3 (2.4)`; None if it is not one."""
    if may_count(last):
        return None
    in_brackets = gap.strip() in ("(", "[") and after.strip()[:1] in (")", "]")
    index = last.suffix[1:] or "0"
    if SPREAD.fullmatch(gap):
        suffix = "/std"
    elif last.total is not None and ((in_brackets and nameless.unit == "%") or gap.strip() == "="):
        # In `98/200 (49%)` the share is the value.
        last.suffix, suffix = "/count", ""
    elif in_brackets and _is_change(line, last, nameless):
        return replace(last.part(nameless.slot, "/change"), pinned=Decision(Use.LEFT_OUT, "signed change"))
    elif in_brackets and not last.suffix:
        is_same_unit = nameless.unit == last.unit or (not nameless.unit and last.unit in last.name)
        suffix = "/avg" if is_same_unit else "/percent" if nameless.unit == "%" else "/2"
    elif (
        not (gap.strip(" ,") or nameless.is_whole or last.is_whole)
        and nameless.unit in ("", last.unit)
        and index.isdigit()
        and int(index) + 1 < LONGEST_LIST
    ):
        suffix = f"/{int(index) + 1}"
    else:
        return None
    part = last.part(nameless.slot, suffix)
    part.unit, part.terms = nameless.unit, nameless.terms
    return part


def _is_change(line: Line, value: Field, bracketed: Field) -> bool:
    """Whether a bracket holds the change since the last report, and not a mean: `loss 0.3 (+0.01)`, `0.3 (-0.01)`."""
    sign = line.number(bracketed.slot)[0]
    may_be_mean = line.number(value.slot)[0] == "-" or phrases.may_be_negative(value.name)
    return sign == "+" or (sign == "-" and not may_be_mean)
