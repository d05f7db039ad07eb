"""The layouts we write, and names of runs and tags as they stand in them."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from tbbridge.lazy import lazy_regex

LONG_HEADER = ("run", "tag", "step", "wall_time", "value")
WIDE_HEADER = ("run", "step", "wall_time")  # and a column per tag

# Apostrophes that a name already has count too, or reading could not tell them from ours.
_FORMULA = lazy_regex(r"['\t\r]*[=+\-@]")
# Spreadsheets skip blanks before a formula. Stored tables have `' =x` for that very name, so these get another guard.
_BLANK_GUARD = "'\\"
_FORMULA_AFTER_BLANKS = lazy_regex(r"(?:'\\)*[\s\0-\x1f\ufeff]+[=+\-@]")
_RESERVED = lazy_regex(r"'*(?:run|tag|step|wall_time|)\Z")
_HPARAM_PREFIX = "hparams/"


def is_long(header: Sequence[str]) -> bool:
    return tuple(header) == LONG_HEADER


def is_wide(header: Sequence[str]) -> bool:
    return tuple(header[:3]) == WIDE_HEADER and "tag" not in header


def guarded(name: str) -> str:
    """`name` behind an apostrophe, if a spreadsheet would run it as a formula."""
    if _FORMULA.match(name):
        return "'" + name
    return _BLANK_GUARD + name if _FORMULA_AFTER_BLANKS.match(name) else name


def unguarded(cell: str) -> str:
    """The reverse of `guarded`."""
    if _FORMULA.match(cell):
        return cell.removeprefix("'")
    return cell.removeprefix(_BLANK_GUARD) if _FORMULA_AFTER_BLANKS.match(cell) else cell


def wide_name(tag: str) -> str:
    """The name of a tag's column: behind an apostrophe, if it is empty or a column of the layout has it."""
    return "'" + tag if _RESERVED.match(tag) else tag


def wide_tag(name: str) -> str:
    """The reverse of `wide_name`."""
    return name[1:] if name.startswith("'") and _RESERVED.match(name) else name


def hparam_column(name: str, header: Collection[str]) -> str:
    """The name of an hparam's column: `hparams/lr`, if the layout or a tag in `header` has `lr`."""
    column = _HPARAM_PREFIX + name if _clashes(name, header) else name
    return hparam_column(column, header) if column in header else column


def hparam_name(column: str, header: Collection[str]) -> str:
    """The reverse of `hparam_column`."""
    return column.removeprefix(_HPARAM_PREFIX) if _clashes(column, header) else column


def _clashes(name: str, header: Collection[str]) -> bool:
    """Prefixes that a name already has do not count, so that `lr` and `hparams/lr` stay apart."""
    bare = name.removeprefix(_HPARAM_PREFIX)
    return name in header or name in LONG_HEADER or (bare != name and _clashes(bare, header))
