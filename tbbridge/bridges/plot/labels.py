"""The names of runs and tags as labels: escaped, shortened, and in fonts that have their characters."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Iterable, Sequence

from matplotlib import font_manager

from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import text_width

# Controls, surrogates, unassigned code points and line breaks, which have no shape and make an SVG file invalid.
_SHAPELESS = {"Cc", "Cs", "Cn", "Zl", "Zp"}
_OWN_FAMILY = "DejaVu Sans"  # comes with matplotlib
_CONTEXT = 8  # letters kept on either side of where names differ


def legible(name: str) -> str:
    """`name` with the characters that cannot be drawn spelled out."""
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in _SHAPELESS else c for c in name)


def shortened(text: str, width: int) -> str:
    """`text` without its middle, if it is wider than `width`."""
    full = text_width(text)
    if full <= width:
        return text
    kept = max((width - 1) * len(text) // full, 2)
    return f"{text[: kept // 2]}…{text[kept // 2 - kept :]}"


def run_labels(names: Sequence[str], width: int) -> list[str]:
    """The names of runs, fitted to `width`. A start and end that all share are cut first, to keep them distinct."""
    labels = [legible(name) for name in names]
    if len(labels) > 1 and max(map(text_width, labels)) > width:
        head = max(_shared_start(labels) - _CONTEXT, 0)
        labels = [f"…{label[head:]}" if head else label for label in labels]
        tail = _shared_start([label[::-1] for label in labels]) - _CONTEXT
        labels = [f"{label[:-tail]}…" if tail > 0 else label for label in labels]
    return [shortened(label, width) for label in labels]


def _shared_start(texts: Sequence[str]) -> int:
    return len(os.path.commonprefix(texts))  # noqa: RUF071 (these are no paths)


def font_families(texts: Iterable[str], kind: str, reporter: Reporter) -> list[str]:
    """Installed fonts that between them have every character of `texts`, such as Chinese ones."""
    missing = {ord(c) for text in texts for c in text if not c.isascii()}
    families = [_OWN_FAMILY]
    installed = sorted(
        font_manager.fontManager.ttflist,
        key=lambda font: (font.name != _OWN_FAMILY, "Sans" not in font.name, font.name, font.fname),
    )
    for font in installed:
        if not missing:
            break
        if font.style != "normal" or font.weight not in (400, "normal", "regular") or "Last Resort" in font.name:
            continue
        found = missing & _characters(font.fname)
        if found:
            missing -= found
            families.append(font.name)
    if missing and kind != "svg":
        examples = " ".join(map(chr, sorted(missing)[:5]))
        reporter.notify(
            NoticeKind.CAUTION,
            f"no font that matplotlib knows has {examples}; write an .svg, which uses the viewer's fonts, or --rename",
        )
    return [*dict.fromkeys(families), "sans-serif"]


def _characters(path: str) -> set[int]:
    try:
        font = font_manager.get_font(path)
    except (OSError, RuntimeError):
        return set()
    return set(font.get_charmap()) if font.scalable else set()
