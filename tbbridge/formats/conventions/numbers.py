"""How numbers are written: decimal marks, thousands, NaN and infinity, wrappings, multiples and units.

`decimal` is always the decimal mark, "." or ",". It settles `1,234` and `1.234`; `0,5` and `0.5` need no settling.
"""

from __future__ import annotations

import functools
import re
import unicodedata

from tbbridge.lazy import lazy_regex

#: The values of --decimal.
MARKS = {"point": ".", "comma": ","}
#: Cells that stand for a gap, in lower case. `nan` is not among them: it is a value.
GAPS = ("", "-", "--", "—", "–", "na", "n/a", "#n/a", "<na>", "null", "none", "nat", "no log")

#: The letters that multiply a count, as in `1.5k` steps or `2B` tokens.
MULTIPLES = {"k": 10**3, "K": 10**3, "M": 10**6, "B": 10**9, "G": 10**9}
#: The seconds in each unit of time.
SECONDS = {
    unit: size
    for units, size in (
        ("ns", 1e-9),
        ("us µs μs usec", 1e-6),
        ("ms msec millisecond milliseconds", 1e-3),
        ("s sec secs second seconds", 1.0),
        ("m min mins minute minutes", 60.0),
        ("h hr hrs hour hours", 3600.0),
        ("d day days", 86400.0),
    )
    for unit in units.split()
}
#: The bytes in each unit of size.
BYTES = {"B": 1.0, "KB": 1e3, "kB": 1e3, "MB": 1e6, "GB": 1e9, "KiB": 2.0**10, "MiB": 2.0**20, "GiB": 2.0**30}
#: Units that convert into each other, for a curve that prints `950ms` and then `1.2s`.
UNIT_SIZES: tuple[dict[str, float], ...] = (SECONDS, {"": 1.0, **MULTIPLES, "T": 1e12}, BYTES)


def _thousands(separator: str) -> str:
    """The pattern of a whole number in groups, such as `1,234,567`."""
    return rf"[1-9][0-9]{{0,2}}(?:[{separator}][0-9]{{3}})+"


def _sure_fraction(mark: str) -> str:
    """The pattern of a number whose only mark cannot separate thousands, such as `0,125` or `12,5`."""
    return rf"(?:0|[0-9]{{4,}})[{mark}][0-9]+|[0-9]+[{mark}](?:[0-9]{{1,2}}|[0-9]{{4,}}|[0-9]+{_EXPONENT})"


# Arrow matches these patterns too, so they use no look-around.
_EXPONENT = "[eE][+-]?[0-9]+"
_POINT_OR_BLANK = ". \xa0"
UNSIGNED = rf"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:{_EXPONENT})?|(?i:nan|inf|infinity)"
#: For each mark, the numbers that can only have it as their decimal mark.
PROOF_OF_MARK = {
    ",": rf"[+-]?(?:{_sure_fraction(',')}|{_thousands(_POINT_OR_BLANK)},[0-9]+)%?",
    ".": rf"[+-]?(?:{_sure_fraction('.')}|{_thousands(',')}(?:[.][0-9]+|,[0-9]{{3}}))%?",
}
#: `1,234` or `1.234`: a fraction, or over a thousand.
AMBIGUOUS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}%?"

_PLAIN = lazy_regex(rf"[+-]?(?:{UNSIGNED})", re.ASCII)
_AMBIGUOUS = lazy_regex(AMBIGUOUS)
_SEPARATORS = ",.' ’"
_GROUPED = lazy_regex(rf"([+-]?(?:{'|'.join(map(_thousands, _SEPARATORS))}))(?:([.,])([0-9]+))?")
_PADDED_THOUSANDS = r"0[0-9]{0,2}(?:,[0-9]{3}){2,}|0[0-9]{2},[0-9]{3}"  # `0,012,500` or `012,500`, but not `0,125`
_THOUSANDS_COMMAS = lazy_regex(rf"[+-]?(?:{_thousands(',')}|{_PADDED_THOUSANDS})(?:\.[0-9]+)?")
_DECIMAL_COMMA = lazy_regex(rf"[+-]?(?:[0-9]+|{_thousands('.')}),[0-9]+(?:{_EXPONENT})?")
_WRAPPED = lazy_regex(r"(?:tensor|array|(?:np|numpy)\.\w+|tf\.Tensor)\(\[?([^,()\[\]]+)\]?(?:,.*)?\)|\[([^,\[\]]+)\]")
_MARKED = lazy_regex(r"\*\*(.+)\*\*|'(.+)'|(.+)\*")  # bold, quoted, starred as the best
# Windows rounds these as if they were digits: `1.#INF` to two places is `1.#J`, and `-1.#IND` is `-1.#J`.
_WINDOWS_NON_FINITE = lazy_regex(
    rb"(?<![\w.])(?:(?:(?P<infinity>1\.#INF|(?<!-)1\.#(?:IO|J))|-?1\.#(?:IND|[QS]NAN|QNB|QO|IO|J|R))0*(?:[eE]\+0+)?"
    rb"|-?nan\((?:ind|snan)\))(?!\w)"
)
_SUFFIX = lazy_regex(r" ?(?:%|/\d+|%? ?(?:±|\+/-) ?[\d.,]+%?)\Z")
_FORTRAN = lazy_regex(r"(?<=\.)(\d+)[dD](?=[+-]\d+\Z)")
_MULTIPLE = lazy_regex(rf"(\d{{1,9}}(?:[.,]\d{{1,9}})?) ?([{''.join(MULTIPLES)}])")
_LONGEST = 400

# ---- One number: a cell, or a group of a pattern ----


def plain(text: str, decimal: str = ".") -> str | None:
    """`text` respelled for `float`, or None unless all of it is one number: `1,5%` gives `1.5`."""
    if len(text) > _LONGEST:
        return None
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-")
    if "#" in text or "nan(" in text:
        text = with_plain_non_finite(text.encode(errors="replace")).decode()
    if marked := _MARKED.fullmatch(text):
        text = next(filter(None, marked.groups()))
    if wrapped := _WRAPPED.fullmatch(text):
        text = (wrapped[1] or wrapped[2]).strip()
    text = _SUFFIX.sub("", text)
    if _AMBIGUOUS.fullmatch(text) and decimal in text:
        return text.replace(",", ".")
    if (grouped := _GROUPED.fullmatch(text)) and not (grouped[2] and grouped[2] in grouped[1]):
        text = re.sub(f"[{_SEPARATORS}]", "", grouped[1]) + (f".{grouped[3]}" if grouped[3] else "")
    text = _FORTRAN.sub(r"\1e", text.replace(",", "."))
    return text.removeprefix("+") if _PLAIN.fullmatch(text) else None


def to_float(text: str, decimal: str = ".") -> float | None:
    """The value of the number that `text` is, or None."""
    if decimal == "." or "." not in text:  # the usual spellings, many times faster than by `plain`
        is_grouped = decimal == "." and "," in text and may_have_thousands_commas(text)
        try:
            return float(text.replace(",", "" if is_grouped else "."))
        except ValueError:
            pass
    spelled = plain(text, decimal)
    return None if spelled is None else float(spelled)


def is_plain(text: str) -> bool:
    return _PLAIN.fullmatch(text) is not None


def is_number(text: str) -> bool:
    return is_plain(text) or plain(text) is not None


def may_have_thousands_commas(text: str) -> bool:
    return _THOUSANDS_COMMAS.fullmatch(text) is not None


def may_have_decimal_comma(text: str) -> bool:
    return _DECIMAL_COMMA.fullmatch(text) is not None


def multiplied(text: str) -> str:
    """`1.5k` as `1500`. Any other text is returned as it is."""
    found = _MULTIPLE.fullmatch(text)
    return f"{float(found[1].replace(',', '.')) * MULTIPLES[found[2]]:.15g}" if found else text


# ---- All numbers in a block of lines ----


def with_plain_non_finite(lines: bytes) -> bytes:
    """`lines` with `inf` and `nan` for Windows' `1.#INF00`, `-1.#IND` and `-nan(ind)`."""
    return _WINDOWS_NON_FINITE.sub(lambda found: b"inf" if found["infinity"] else b"nan", lines)


@functools.cache
def _thousands_in_lines(separator: str, decimal: str) -> re.Pattern[bytes]:
    """Finds what `_thousands` matches, from its first separator on: a search for one byte is many times faster."""
    # The digits are no number in `v1.100` or `12:30:15.250`, and a list in `[100,200]` or `(3,224,224)`.
    start = r"(?<![\w.])(?<!\d[,:])" + (r"(?<![(\[])" if separator == "," else "")
    first_group = "|".join(rf"(?<={start}[1-9]\d{{{more}}}.)" for more in range(3))
    end = rf"(?=(?:[{decimal}]\d+)?(?!\d|[.,:]\d|{_EXPONENT}))"
    return re.compile(rf"[{separator}](?=\d{{3}}(?!\d))(?:{first_group})\d+(?:[{separator}]\d{{3}})*{end}".encode())


# The group takes the rest of `1,2,3`, `0.5,7` or MPI's `[1,0]<stdout>`, whose commas are no decimal marks.
_COMMA_IN_LINES = lazy_regex(rb"[.,](?<=\d.)(?=\d)(\d+(?:[.,:]\d[\d.,]*|\]<))?")


def with_plain_numbers(lines: bytes, decimal: str) -> bytes:
    """`lines` respelled for `float`: with a decimal comma, `step 1.000 loss 4,125` becomes `step 1000 loss 4.125`."""
    separator = "," if decimal == "." else "."
    unwanted = separator.encode()
    lines = _thousands_in_lines(separator, decimal).sub(lambda groups: groups[0].replace(unwanted, b""), lines)
    return lines if decimal == "." else _COMMA_IN_LINES.sub(lambda found: found[0] if found[1] else b".", lines)
