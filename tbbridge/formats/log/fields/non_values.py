"""Numbers that are not values: parts of names, paths, versions, ids and clock times. And values in wrappings."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import pairwise

from tbbridge.formats.conventions.numbers import SECONDS
from tbbridge.formats.conventions.words import mentions_metric
from tbbridge.formats.log.fields import phrases
from tbbridge.formats.log.fields.line import CUT, LETTER, TIME_UNIT, Line, pattern
from tbbridge.formats.log.fields.phrases import counter_in
from tbbridge.lazy import lazy_regex

#: In masked text, a quotation mark or wrapping: it is skipped like a space, but never ends a name.
SOFT = "\x04"

QUOTE = lazy_regex(
    r"""["“”`]|'(?:(?<![\w\x01\x02]')|(?!s ))|[ub]'(?<![\w\x01\x02]..)"""
    r"|\*\*(?:(?<=\w..)(?![\w*\x01])|(?<![\w*\x01\x02]..)(?=[^\W\d]))"  # bold type: `**Test**`
)

_WRAPPED = pattern(
    rf"(?<![\w.])(?P<call>(?:{phrases.WRAPPERS})\()\[*[\x01\x02, ]*[\x01\x02]\.?\]*"
    r"(?P<rest>(?:[^()]|\(,?\)){0,120}\))"
)
_MAY_HOLD_PATH = lazy_regex(r"[./][A-Za-z_./]|\\")
_PATH = pattern(
    r"""(?x)(?<![^\s=:'"(\[,\x03])(?:
        (?:\w+://|[A-Z]:\\|(?:\.{1,2}|~)?/(?=[A-Za-z_.])) [^\s'",)\]]+
      | [^\s=:'"(\[,\x03]+ \.(?:pt|pth|ckpt|h5|hdf5|pkl|bin|safetensors|json|ya?ml|txt|csv|jpe?g|png|npy|npz|tar|gz
                              |pdparams|caffemodel|solverstate|keras|onnx|wav|log|so|py)(?![A-Za-z])[^\s'",)\]]*
    )"""
)
# An address in memory or on a bus, a version with all that hangs on it, and the model of a graphics card.
_IDENTIFIER = lazy_regex(
    r"""(?x)(?<![\w.])(?:
        0x[\da-fA-F]+\b | [\da-f]{4,8}:[\da-fA-F]{2}:[\da-f]{2}\.\d\b
      | (?<!-)(?:[A-Za-z]+-)?\d+\.\d+\.\d+(?:[-+~][\w.+~-]+|\.\d+:\d+)
      | [RG]TX\ \d+ | [AHV]\d{2,3}\ \d+GB
    )"""
)
_TERM = rf"<N> ?({'|'.join(SECONDS)})(?![^\W\d]|/)"
_DURATION_TERM = pattern(_TERM)
_DURATION = pattern(rf"(?<![\w\x01\x02@]){_TERM}(?:[ :,]{{0,2}}{_TERM})+")
_SPACED_SLASH = pattern(
    rf"(?i)(?<=[^\W\d])(?P<slash> / (?:<N>[km]? (?=\w+ ?[:=]))?| per )({phrases.DENOMINATORS})\b(?:[ :=]*(\x01))?"
)
_OPAQUE = pattern(
    r"""(?x)
        (?i:eta|time|elapsed|remaining|took|total|left)[\ :=\[(]*(?:<N>\ ?(?:days?|d),?\ ?)?<N>:<N>(?::<N>)?
      | \{[\w.]*:[<>]?<N>[def]\}
      | (?<![\w\x01\x02@]) (?:
            (?:<N>\ days?,\ )? <N>:<N>:<N>
          | <N>(?:\.<N>|<N>|x<N>)+ | <N>-<N>-<N>
        )"""
)
_OVERLAP_RANGE = lazy_regex(r"0?\.50?:(?:0?\.05:)?0?\.95|50:95")
_NAME_IN_BRACKETS = pattern(
    r"(?:(?<=[^\W\d])|(?<=[\x01\x02]))(?: {0,8}@?(?:\((?:[^()]|\([^()]{0,20}\)){0,40}\)|\[[^\[\]]{1,80}\])){1,2}"
    r"(?=['\"]? *[:=] *['\"\[]?\x01)"
)
_METRIC_WITH_REMARK = pattern(r"(?<![^\W\d])[^\W\d]+[\x01\x02]*(?P<remark> ?\((?:<N> )?[^()\x01]{1,20}\))(?= +\x01)")
_UNIT_WITHIN_NAME = lazy_regex(r"(?<=[^\W\d]) \((?:in )?([\w/%]{1,20})\)(?= (?:for|of|on) )")
_MISSING = lazy_regex(r"[:=] ?(?:[nN]/[aA]|None|null)\b")
_NO_VALUE = lazy_regex(rf"(?<![\w/.-])[\w/.-]+[\x01\x02]*['\"]? ?{_MISSING.pattern}")
_NAME_IN_TUPLE = lazy_regex(
    r"""(?:\(|(?<=[\x01\x02])'?, )u?['"][^'"()]{1,60}?([:=] ?)?['"](?P<comma>,)(?= ?'?[\x01\x04])"""
)
_NAME_IN_ROW = pattern(r"(?:^|(?<=[\x01\x02]), ?)[^\W\d][\w/@]{0,40}(?P<comma>,)(?= ?<N>(?:,|$))")
_ROW_OF_PAIRS = pattern(r"(?:[^\W\d][\w/@]{0,40}, ?<N>(?:, ?|$)){2}")
_NUMBERED_LABEL = pattern(r"^[\x03 ]*(?P<number><N>\. )[^\W\d][^|\x01:=]{0,60}? *\| *\x01")
_ABBREVIATED = lazy_regex(rf"(?i)\b(?:{phrases.ABBREVIATIONS})(?P<dot>\.)(?= [^\W\d])")
_LISTED_NAME = r"[^\W\d][\w@\x01\x02-]{0,30}"
_NAMES_THEN_VALUES = pattern(
    rf"(?<![\w\x01\x02])[(\[]?(?P<names>(?:{_LISTED_NAME}, ?){{1,9}}{_LISTED_NAME})[)\]]?"
    r"(?: ?[:=] *| )[(\[]?(?P<values>(?:<N>,? ){1,9}<N>)[)\]]?"
)
_NORM = lazy_regex(r"(?<![\w|])(?P<left>\|{1,2})[^\W\d][\w ]{0,20}(?<! )(?P<right>\1)(?= ?[:=])")
_PHASED_COUNTER = lazy_regex(r"(?<=[a-z])\((?:train|val|test)\)(?= *\[ *\x01)")
_OLD_VALUE = pattern(
    r"(?<![\x01\x02])<N>(%?) ?(?:-{1,2}>|→) ?(?=<N>\1(?: *$| *[,;|.)\]](?!\x01)| +[^\W\d][\w/@]* ?[:=]))"
)
_GLUED = pattern(r"(?:(?<=[A-Za-z_@^Α-ω])|(?<=[A-Za-z@][-./])|(?<=@ ))<N>(?:[-_@./]<N>)*")
_STARTS_WORD = pattern(r"(?<![\w\x01\x02:=])(?<![:=] )<N>(?=([-_]?[A-Za-z][A-Za-z/]*))")
_PERCENTILE = pattern(r"<N>(?:%|th)?(?= (?i:percentile)[^\x01]{0,40}[:=] *\x01)")
_ORDINAL_OF_COUNTER = lazy_regex(r"(?i)-?(?:st|nd|rd|th) (?:epoch|batch|step|iter)")
_INDEXED = pattern(
    rf"(?i)(?<![^\W_])(?:{phrases.INDEX_WORDS}) #?(?P<index><N>)"
    r"(?= ?[:=] *\x01| [^\W\d]+(?: [^\W\d]+)? ?[:=]? *\x01)"
    rf"|\b(?:{phrases.PHRASE_WORDS}) (?P<count><N>)(?=(?:[ -][^\W\d]+){{1,3}}\)?(?: ?[:=|]| is) *\x01)"
)
_NUMBERED_METRIC = pattern(r"(?<![^\W\d])([^\W\d]+) ?(?P<number><N>)(?= ?[:=：] *\x01)")
_LAST_WORD = lazy_regex(r"[^\W\d_]+(?=[-_]?$)")
_ENDS_NAME = pattern(r"[\w@/]|['\"]? ?[:=]|[ \t]+\[?\x01")


def mask_non_values(line: Line) -> None:
    """Cover each number that is no value, such as those in `top5`, `v1.2.3`, `ckpt_10.pt` and `eta 0:05`."""
    _cover(line, "(", _WRAPPED, SOFT)
    if _MAY_HOLD_PATH.search(line.masked):
        _cover(line, "", _PATH, CUT)
    if line.spans:
        for found in _IDENTIFIER.finditer(line.text):
            line.cover(*found.span())
        _mark_durations(line)
        _pair_lists(line)
    _mend_names(line)
    if "\x01" in line.masked:
        _join_digits_to_names(line)
        _cover(line, "\x01", _OPAQUE, CUT)
        # In `loss 0.5 -> 0.4` the value is the new one.
        _cover(line, "\x01", _OLD_VALUE, SOFT, lambda old: not any(map(line.is_whole_at, old.span())))
    _cover(line, "", QUOTE, SOFT)


def _cover(
    line: Line, sign: str, regex: re.Pattern[str], filler: str, test: Callable[[re.Match[str]], object] = bool
) -> None:
    """Cover the named groups of each match that passes `test`, or else all of it. Lines without `sign` are skipped."""
    for found in filter(test, regex.finditer(line.masked)) if sign in line.masked else ():
        for span in [found.span(name) for name, text in found.groupdict().items() if text] or [found.span()]:
            line.cover(*span, filler)


def _mark_durations(line: Line) -> None:
    """Cover the units of `1m 09s 515ms`, whose numbers make one value. Each unit is smaller than the one before."""
    for found in _DURATION.finditer(line.masked):
        terms = list(_DURATION_TERM.finditer(found.string, *found.span()))
        slots = line.slots(*found.span())
        if all(SECONDS[a[1]] > SECONDS[b[1]] for a, b in pairwise(terms)) and all(map(line.is_whole, slots[:-1])):
            for slot, end in zip(slots, [*(term.start() for term in terms[1:]), found.end()], strict=True):
                line.cover(line.spans[slot][1], end, TIME_UNIT)


def _pair_lists(line: Line) -> None:
    """Mask `(loss, acc) = (0.5, 0.9)` as if it were `loss/acc = 0.5/0.9`."""
    masked = line.masked
    for found in _NAMES_THEN_VALUES.finditer(masked) if "," in masked else ():
        names = line.text[slice(*found.span("names"))].split(",")
        is_list = found[0][0] in "([" or all(len(n.strip()) == 1 or mentions_metric(n) for n in names)
        if is_list and len(names) == found["values"].count("\x01"):
            for place in range(*found.span()):
                if masked[place] in "([])":
                    line.cover(place, place + 1, SOFT)
            for slot in line.slots(*found.span("values"))[:-1]:
                line.cover(line.spans[slot][1], line.spans[slot][1] + 1, "/")
            line.cover(found.start("names") + 1, found.end("names"), LETTER)


def _mend_names(line: Line) -> None:
    """Cover punctuation that belongs to a name, as in `avg. loss 0.3`, `|grad| = 2` and `('loss', 0.3)`."""
    # `clips / sec` and `ms per token` are one word, but `Train / step 5` is not.
    _cover(line, " ", _SPACED_SLASH, LETTER, lambda m: not (m[3] and counter_in(m[2]) and line.is_whole_at(m.start(3))))
    _cover(line, ". ", _ABBREVIATED, LETTER)
    _cover(line, " (", _UNIT_WITHIN_NAME, LETTER, lambda found: phrases.is_unit(found[1]))
    if "\x01" in line.masked:
        for found in _OVERLAP_RANGE.finditer(line.text):
            if line.masked[found.start()] in "\x01." and not line.masked.startswith("\x02", found.end()):
                line.cover(*found.span(), LETTER)
        if ")" in line.masked or "]" in line.masked:
            _cover(line, "", _NAME_IN_BRACKETS, LETTER, _extends_name)
        _cover(line, ")", _METRIC_WITH_REMARK, LETTER, lambda m: mentions_metric(line.text[m.start() : m.start(1)]))
        _cover(line, "ercentile", _PERCENTILE, LETTER)
        _cover(line, "|", _NORM, LETTER)
        _cover(line, ")", _PHASED_COUNTER, LETTER)
        _cover(line, ",", _NAME_IN_TUPLE, SOFT, lambda found: found[1])
        _cover(line, ",", _NAME_IN_TUPLE, ":")
        _cover(line, "|", _NUMBERED_LABEL, SOFT)  # `1. Tiled (baseline) | 0.04 ms`
        if _ROW_OF_PAIRS.match(line.masked):
            _cover(line, ",", _NAME_IN_ROW, ":")
    if _MISSING.search(line.masked):
        _cover(line, "", _NO_VALUE, CUT)


def _extends_name(group: re.Match[str]) -> bool:
    """`time (ms): 3` and `AP @[ IoU=0.5 ] = 0.3` are names; `Epoch [3]: 0.5` and `loss (step 3): 0.5` are not."""
    before = re.search(r"([^\W\d]\w*)(@?[\x01\x02]*)$", group.string[max(0, group.start() - 40) : group.start()])
    if not before or (counter_in(before[1]) and "\x01" in group[0] + before[2]):
        return False
    return "\x01" not in group[0] or not any(counter_in(word) for word in re.findall(r"([^\W\d]+)[ :=]*\x01", group[0]))


def _join_digits_to_names(line: Line) -> None:
    masked = line.masked
    for found in _GLUED.finditer(masked):
        if not _is_glued_value(line, masked, found):
            slots = line.slots(*found.span())
            # In `F1-0.93` the second number is the value.
            is_pair = len(slots) > 1 and not line.is_whole(slots[-1]) and masked[line.spans[slots[-1]][0] - 1] == "-"
            line.cover(found.start(), line.spans[slots[-2]][1] if is_pair else found.end(), LETTER)
    _cover(line, "\x01", _STARTS_WORD, LETTER, lambda found: line.is_whole_at(found.start()) and _starts_name(found))
    if line.masked.count("\x01") > 1:
        _cover(line, " ", _INDEXED, LETTER, lambda found: line.is_whole_at(found.end() - 1) and not _counts(found))
        _cover(line, "", _NUMBERED_METRIC, LETTER, lambda m: mentions_metric(m[1]) and line.is_whole_at(m.start(2)))


def _starts_name(number: re.Match[str]) -> bool:
    """`3D` and `5-fold` are words; `3ms` and `3rd epoch` hold values."""
    word = number[1]
    return not (phrases.is_unit(word) or counter_in(word) or _ORDINAL_OF_COUNTER.match(number.string, number.end()))


def _counts(phrase: re.Match[str]) -> bool:
    """Whether the phrase gives a count, as `at 5 epochs` does."""
    following = re.match(r" ([^\W\d]+)", phrase.string[phrase.end() : phrase.end() + 30])
    return bool(following and counter_in(following[1]) and phrase[0].split()[0].lower() in ("at", "of", "on", "the"))


def _is_glued_value(line: Line, masked: str, number: re.Match[str]) -> bool:
    """`Epoch3` and `loss0.25` hold values; `top5` and `mAP@0.5` do not."""
    start, end = number.span()
    word = _LAST_WORD.search(masked[max(0, start - 30) : start])
    if word is None:
        return False
    if counter_in(word[0]):
        return not re.match(r"[A-Za-z_]", masked[end : end + 1])
    slot = line.slot_around(start)
    is_fraction = not line.is_whole(slot) and line.spans[slot][1] == end and masked[start - 1] != "_"
    return is_fraction and not _ENDS_NAME.match(masked, end)
