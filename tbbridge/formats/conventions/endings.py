"""Whether a log or a table that lacks its last line end was cut inside a value, as `lr 3.29` is of `lr 3.29e-05`.

Editors and spreadsheets save whole files without that line end too, so only the form of the value can tell.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from tbbridge.lazy import lazy_regex
from tbbridge.wording import clipped

#: The last value is compared with at most so many before it, found within so many bytes.
MOST_COMPARED, REACH = 50, 1 << 17

_NUMBER = lazy_regex(r"[-+]?(?=[.,]?\d)((?:\d+[.,](?=\d+[.,]))*\d*)(?:[.,](\d*))?(?:[eE]([-+]?\d*))?([^\W\d_]*)%?")
#: Python and C print an exponent from about here down.
_TINY = lazy_regex(r"[-+]?0[.,]000+[1-9]")
_RECENT = 3
#: The digits that a number lacks, times the different numbers that all have them, must come to this.
_ENOUGH_EVIDENCE = 6


class _Form(NamedTuple):
    text: str
    whole: str
    fraction: str | None
    exponent: str | None
    unit: str

    @property
    def decimals(self) -> int:
        return len(self.fraction or "")

    @property
    def exponent_digits(self) -> str:
        return (self.exponent or "").lstrip("+-")


def _form(text: str) -> _Form | None:
    found = _NUMBER.fullmatch(text)
    return _Form(text, *found.groups()) if found else None


def is_cut(last: str, earlier: Sequence[str], lines: str = "", *, line_goes_on: bool = False) -> bool:
    """Whether `last` is only the start of a value like the `earlier` ones, which are given latest first.

    `lines` is the text around them. `line_goes_on` says that more follows each on its line, so that the last line
    is surely unfinished.
    """
    form = _form(last)
    if form is None:
        return _is_cut_text(last, earlier)
    if form.exponent is not None and form.exponent.lstrip("+") in ("", "-", "-0"):
        return True
    forms = [each for each in map(_form, earlier) if each]
    if not forms:
        return _is_cut_text(last, earlier)
    if all(each.unit != form.unit and each.unit.startswith(form.unit) for each in forms):
        return True  # `95m` of `95ms`
    if form.unit or last.endswith("%"):
        return False
    if form.exponent is not None:
        return len(form.exponent_digits) < min((len(f.exponent_digits) for f in forms if f.exponent), default=0)
    if _lacks_exponent(form, forms[:_RECENT]):
        return True
    if len(forms) > 1 and all(each.text == forms[0].text != last for each in forms) and forms[0].text.startswith(last):
        return True  # `0.00` of a constant `0.001`
    plain = [each for each in forms if each.exponent is None]
    if line_goes_on:
        return {each.decimals for each in plain} != {form.decimals} or not form.decimals
    if any(each.decimals for each in plain):
        return _lacks_decimals(form, plain, lines)
    return bool(plain) and _lacks_digits(form, plain)


def _is_cut_text(last: str, earlier: Sequence[str]) -> bool:
    """`ada` below a recurring `adam`, `12:3` below times that all look like `12:30:05`, or `-` below `-0.5`."""
    if not last or last in earlier:
        return False
    if last == "-":
        return any(each.startswith(last) for each in earlier[:1])
    shape, *shapes = (re.sub(r"\d", "0", text) for text in (last, *earlier))
    is_shorter = len(shapes) > 1 and all(each != shape and each.startswith(shape) for each in shapes)
    return is_shorter or any(each.startswith(last) and earlier.count(each) > 1 for each in earlier)


def _lacks_exponent(form: _Form, recent: list[_Form]) -> bool:
    """`3.29` below `3.31e-05` or `0.00011`. `0.0` and `0.0001` start no such number, unless those too start with 0."""
    if len(form.whole) != 1:
        return False
    if form.whole == "0":
        return all(each.exponent and each.whole == "0" for each in recent)
    return all(each.exponent or _TINY.match(each.text) for each in recent)


def _lacks_decimals(form: _Form, earlier: list[_Form], lines: str) -> bool:
    """`0.431` below `0.5120`, whose zero proves a fixed number of decimals, or `0.43` below many that have four."""
    if form.fraction == "":
        return all(each.fraction != "" for each in earlier)
    fewest, most = min(each.decimals for each in earlier), max(each.decimals for each in earlier)
    lacking = fewest - form.decimals
    if lacking > 0 and fewest == most > 1:
        mark = r"\." if "." in earlier[0].text else ","
        padded = re.compile(rf"(?<!:\d\d){mark}\d{{{most - 1}}}0(?![\deE])")  # but not the milliseconds of a time
        ends_in_zero = form.decimals > 1 and form.text.endswith("0")
        if ends_in_zero or any(map(padded.search, [lines, *(each.text for each in earlier)])):
            return True
    # `round` drops a closing zero, so one number in ten lacks a decimal.
    return lacking > 1 and lacking * len(set(earlier)) >= _ENOUGH_EVIDENCE


def _lacks_digits(form: _Form, earlier: list[_Form]) -> bool:
    """`12` below a count that has risen to `1100`. Other whole numbers lose a digit now and then: `104`, `98`."""
    if form.fraction is not None:
        return False
    sizes = [(len(each.whole), each.whole) for each in earlier]
    if len(sizes) > 2 and all(later > before for later, before in itertools.pairwise(sizes)):
        return len(form.whole) < len(earlier[0].whole)
    return (min(sizes)[0] - len(form.whole) - 1) * len(set(earlier)) >= _ENOUGH_EVIDENCE


def cut_note(value: str, left_out: str = "it") -> str:
    """What the user is told of a value that `is_cut`."""
    return (
        f"the last line has no line end, and {clipped(value, 60)!r} looks cut short, so {left_out} is left out; "
        "if the line is whole, add a line end"
    )
