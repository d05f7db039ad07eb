"""Small helpers for text, so that names and messages read alike."""

from __future__ import annotations

import math
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from tbbridge.lazy import lazy_regex

T = TypeVar("T")

MOST_LISTED = 3
# Controls, line separators, the marks that reorder text, and the stand-ins for bytes that were not UTF-8.
_UNPRINTABLE = lazy_regex("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# A longer table in a notebook shows only so many rows at either end.
_MOST_HTML_ROWS, _HTML_END_ROWS = 60, 10


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """`1 run`, `2,000 runs`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def counted_values(count: int, kind: str) -> str:
    """`5 points` for scalars, `2 hparams`, or else such as `3 image records`."""
    return counted(count, {"scalar": "point", "hparam": "hparam"}.get(kind, f"{kind} record"))


def counted_kinds(counts: Mapping[str, int]) -> str:
    return ", ".join(counted_values(count, kind) for kind, count in counts.items())


def text_width(text: str) -> int:
    """The cells that `text` takes on a terminal."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def padded(cells: Sequence[str], *, right: bool = False, least: int = 0, most: float = math.inf) -> list[str]:
    """The cells of a column, equally wide. One that is wider than `most` overflows rather than widening the others."""
    widths = list(map(text_width, cells))
    width = max((each for each in (least, *widths) if each <= most), default=0)
    blanks = (" " * (width - each) for each in widths)
    return [blank + cell if right else cell + blank for blank, cell in zip(blanks, cells, strict=True)]


def utf8_safe(text: str) -> str:
    """`text` with lone surrogates, which UTF-8 cannot hold, spelled out."""
    return text.encode("utf-8", "backslashreplace").decode()


def printable(text: str, keep: str = "") -> str:
    """`text` with control characters spelled out, except those in `keep`."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


def command_line(*words: str) -> str:
    """A command to paste into this system's shell. That of Windows knows only double quotes."""
    if sys.platform == "win32":
        return " ".join(word if re.fullmatch(r"[\w./:\\-]+", word) else f'"{word}"' for word in words)
    return shlex.join(words)


def json_value(value: object) -> object:
    """JSON has no NaN or infinity, so those are strings that `float()` and JavaScript's `Number()` both read."""
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value


def clipped(text: str, most: int) -> str:
    """`text` cut to `most` characters, with `...` at the end if it was longer."""
    return text if len(text) <= most else text[: most - 3] + "..."


def first_few(items: Iterable[T], most: int, show: Callable[[T], str]) -> str:
    """`a, b, c and 4 more`."""
    everything = list(items)
    shown = ", ".join(map(show, everything[:most]))
    return shown if len(everything) <= most else f"{shown} and {len(everything) - most:,} more"


def listed(names: Iterable[str], most: int = MOST_LISTED) -> str:
    """`'a', 'b', 'c' and 4 more`."""
    return first_few(names, most, lambda name: repr(clipped(name, 100)))


def counted_names(names: Iterable[str], noun: str) -> str:
    """`2 runs ('a', 'b')`."""
    everything = list(names)
    return f"{counted(len(everything), noun)} ({listed(everything)})"


def reading_order(name: str) -> str:
    """A sort key: alphabetical, with `layer2` before `layer10`."""
    return re.sub(r"[0-9]+", lambda number: number[0].zfill(20), name.casefold())


def nearest_hint(pattern: str, known: Iterable[str]) -> str:
    """`nearest: 'a', 'b'`, or `there are ...` where none of the `known` names is near."""
    import difflib

    names = {name.lower(): name for name in known}
    wanted = pattern.lower().strip("*")
    nearest = [name for name in names if wanted and wanted in name][:3]
    nearest += [name for name in difflib.get_close_matches(wanted, names, cutoff=0.5) if name not in nearest]
    if nearest:
        return f"nearest: {listed([names[name] for name in nearest[:3]])}"
    return f"there are {listed(names.values(), 5)}" if names else "there are none"


def byte_size(size: float) -> str:
    """`812 B`, `53.1 MB`."""
    if abs(size) < 1000:
        return f"{size:.0f} B"
    for unit in ("kB", "MB", "GB"):
        size /= 1000
        if abs(size) < 999.95:
            return f"{size:.1f} {unit}"
    return f"{size / 1000:.1f} TB"


def html_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table for a notebook. Every cell stays text, None is an empty one, and a long table loses its middle."""
    from html import escape

    def line(cells: Iterable[object], element: str = "td") -> str:
        texts = ("" if cell is None else escape(utf8_safe(str(cell))) for cell in cells)
        return f"<tr>{''.join(f'<{element}>{text}</{element}>' for text in texts)}</tr>"

    body = list(map(line, rows))
    if len(body) > _MOST_HTML_ROWS:
        hidden = counted(len(body) - 2 * _HTML_END_ROWS, "more row")
        body[_HTML_END_ROWS:-_HTML_END_ROWS] = [f'<tr><td colspan="{len(header)}">… {hidden} …</td></tr>']
    # The classes keep MathJax from taking `$a$` for a formula.
    start = '<table class="tex2jax_ignore mathjax_ignore">'
    return "\n".join([start, f"<thead>{line(header, 'th')}</thead>", "<tbody>", *body, "</tbody>", "</table>"])
