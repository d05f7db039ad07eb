"""How numbers are spelled in cells. A cell is a number as a whole, or it is none."""

from __future__ import annotations

import re
import unicodedata

#: Cells that stand for a gap, in lower case. `nan` is not among them: it is a value.
GAPS = ("", "-", "--", "—", "–", "na", "n/a", "#n/a", "<na>", "null", "none", "nat", "no log")

# These patterns are matched by Arrow as well as by Python.
UNSIGNED = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|(?i:nan|inf|infinity)"
# Three digits after the mark may be thousands, so they prove nothing.
_FRACTION = r"(?:0{0}[0-9]+|[0-9]{{4,}}{0}[0-9]+|[0-9]+{0}(?:[0-9]{{1,2}}|[0-9]{{4,}}|[0-9]+[eE][+-]?[0-9]+))"
PROVES_COMMA = rf"[+-]?(?:{_FRACTION.format(',')}|[0-9]{{1,3}}(?:[. \xa0][0-9]{{3}})+,[0-9]+)%?"
PROVES_POINT = rf"[+-]?(?:{_FRACTION.format('[.]')}|[0-9]{{1,3}}(?:,[0-9]{{3}})+(?:[.][0-9]+|,[0-9]{{3}}))%?"
EITHER_WAY = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}%?"

_PLAIN = re.compile(rf"[+-]?(?:{UNSIGNED})", re.ASCII)
_EITHER_WAY = re.compile(EITHER_WAY)
_WRAPPED = re.compile(r"(?:tensor|array|(?:np|numpy)\.\w+|tf\.Tensor)\(\[?([^,()\[\]]+)\]?(?:,.*)?\)|\[([^,\[\]]+)\]")
_MARKED = re.compile(r"\*\*(.+)\*\*|'(.+)'|(.+)\*|(-?nan)\(ind\)")  # bold, quoted, starred as the best; Windows' NaN
_SUFFIX = re.compile(r" ?(?:%|/\d+|%? ?(?:±|\+/-) ?[\d.,]+%?)\Z")
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}(?P<mark>[.,' ’])\d{3}(?:(?P=mark)\d{3})*)(?:(?!(?P=mark))[.,](\d+))?")
_FORTRAN = re.compile(r"(?<=\.)(\d+)[dD](?=[+-]\d+\Z)")
_LONGEST = 400


def plain(cell: str, decimal: str = ".") -> str | None:
    """The number in `cell` as programs spell it, or None. `decimal` settles `1,234` and `1.234`."""
    if len(cell) > _LONGEST:
        return None
    text = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("−", "-")
    if marked := _MARKED.fullmatch(text):
        text = next(filter(None, marked.groups()))
    if wrapped := _WRAPPED.fullmatch(text):
        text = (wrapped[1] or wrapped[2]).strip()
    text = _SUFFIX.sub("", text)
    if _EITHER_WAY.fullmatch(text):
        return text.replace(",", ".") if decimal in text else re.sub("[.,]", "", text)
    if grouped := _GROUPED.fullmatch(text):
        text = grouped[1].replace(grouped["mark"], "") + (f".{grouped[3]}" if grouped[3] else "")
    text = _FORTRAN.sub(r"\1e", text.replace(",", "."))
    return text.removeprefix("+") if _PLAIN.fullmatch(text) else None


def is_plain(cell: str) -> bool:
    return _PLAIN.fullmatch(cell) is not None


def is_number(cell: str) -> bool:
    return is_plain(cell) or plain(cell) is not None
