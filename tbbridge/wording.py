"""Small helpers for text, so that names and messages read alike."""

from __future__ import annotations

from collections.abc import Iterable

MOST_LISTED = 3


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """`1 run`, `2,000 runs`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def text_width(text: str) -> int:
    """The cells that `text` takes on a terminal."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def utf8_safe(text: str) -> str:
    """`text` with lone surrogates, which UTF-8 cannot hold, spelled out."""
    return text.encode("utf-8", "backslashreplace").decode()


def clipped(text: str, most: int) -> str:
    """`text` cut to `most` characters, with `...` at the end if it was longer."""
    return text if len(text) <= most else text[: most - 3] + "..."


def listed(names: Iterable[str], most: int = MOST_LISTED) -> str:
    """`'a', 'b', 'c' and 4 more`."""
    everything = list(names)
    shown = ", ".join(repr(clipped(name, 100)) for name in everything[:most])
    return shown if len(everything) <= most else f"{shown} and {len(everything) - most:,} more"


def counted_names(names: Iterable[str], noun: str) -> str:
    """`2 runs ('a', 'b')`."""
    everything = list(names)
    return f"{counted(len(everything), noun)} ({listed(everything)})"


def byte_size(size: float) -> str:
    """`812 B`, `53.1 MB`."""
    if abs(size) < 1000:
        return f"{size:.0f} B"
    for unit in ("kB", "MB", "GB"):
        size /= 1000
        if abs(size) < 999.95:
            return f"{size:.1f} {unit}"
    return f"{size / 1000:.1f} TB"
