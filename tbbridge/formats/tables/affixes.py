"""What stands around the numbers of a whole column: `12ms`, `Epoch 3`, `1.5k`."""

from __future__ import annotations

import re
from collections.abc import Callable
from decimal import Decimal

from tbbridge.formats.tables import dates, headings

_UNIT = re.compile(r"(?<=\d) ?[A-Za-zµ][A-Za-z/]{0,7}\Z")
_PREFIX = re.compile(r"[^\W\d_]{1,20}[ _-]?(?=\d)")
_MULTIPLE = re.compile(r"(\d{1,9}(?:[.,]\d{1,9})?) ?([kKMBG])")
_POWERS = {"k": 3, "K": 3, "M": 6, "B": 9, "G": 9}


def remover(name: str, sample: list[str]) -> Callable[[str], str]:
    """A function that leaves the bare number of a cell, judging by the column's name and some of its cells."""
    if headings.is_count(name) and any(map(_MULTIPLE.fullmatch, sample)):
        return _multiplied
    prefix, unit = _common(_PREFIX.match, sample), _common(_UNIT.search, sample)
    if not headings.is_counter(prefix) and headings.key(prefix) not in headings.CHECKPOINTS:
        prefix = ""  # `resnet18` is a name
    return lambda cell: cell.removeprefix(prefix).removesuffix(unit)


def _common(find: Callable[[str], re.Match[str] | None], sample: list[str]) -> str:
    if not sample or dates.is_date(sample[0]):
        return ""
    affixes = {found[0] if (found := find(cell[:100])) else "" for cell in sample}
    return affixes.pop() if len(affixes) == 1 else ""


def _multiplied(cell: str) -> str:
    found = _MULTIPLE.fullmatch(cell)
    return format(Decimal(found[1].replace(",", ".")).scaleb(_POWERS[found[2]]), "f") if found else cell
