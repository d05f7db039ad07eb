"""A table of results as text. Names stay text in every form, and the forms for data keep every digit."""

from __future__ import annotations

import csv
import io
import json
import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from tbbridge.bridges.table.layout import GROUP_SIZE, ResultsLayout, Row, Spread
from tbbridge.formats.tables.names import guarded
from tbbridge.model import HParam
from tbbridge.wording import json_value, padded, printable, text_width, utf8_safe

# Markdown takes no `_` within a word for emphasis.
_MARKDOWN_SIGNS = re.compile(r"[\\|*`<>\[\]&$~]|(?<![^\W_])_|_(?![^\W_])")
# What pylatexenc leaves: signs that fonts or `\\` take for something else, and those that form ligatures.
_TEX_SIGNS = {"|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}", "`": r"\textasciigrave{}", '"': r'\texttt{"}'}
_LIGATURE = re.compile(r"([-,'])(?=\1)")
_SMALLEST_IN_FULL, _LARGEST_IN_FULL = 1e-4, 1e12


class Shown(NamedTuple):
    """One column as people read it: the heading, and then the cells."""

    texts: list[str]
    is_numeric: bool


def shown(layout: ResultsLayout, digits: int, escape: Callable[[str], str] = str) -> list[Shown]:
    """`escape` is applied to names and other text, and not to numbers."""
    whole = {column for column in layout.columns if all(_is_whole(row.get(column, 0)) for row in layout.rows)}

    def text(row: Row, column: str) -> str:
        cell = row.get(column, "")
        if isinstance(cell, str):
            return escape(printable(cell))
        if not isinstance(cell, Spread):
            is_exact = column in layout.settings or isinstance(cell, int)
            return str(cell) if is_exact else f"{cell:.0f}" if column in whole else _rounded(cell, digits)
        fewer = "" if cell.runs == row[GROUP_SIZE] else f" (n={cell.runs})"
        if column in layout.settings and not cell.std:
            return str(cell.mean).removesuffix(".0") + fewer
        spread = "" if cell.std is None else f" ± {_rounded(cell.std, digits, like=cell.mean)}"
        return _rounded(cell.mean, digits) + spread + fewer

    return [
        Shown(
            [escape(printable(column)), *(text(row, column) for row in layout.rows)],
            not any(isinstance(row.get(column), str) for row in layout.rows),
        )
        for column in layout.columns
    ]


def _is_whole(cell: object) -> bool:
    return isinstance(cell, int | float) and abs(cell) < _LARGEST_IN_FULL and cell == int(cell)


def _rounded(number: float, digits: int, like: float = 0) -> str:
    """`number` with so many digits, or with the decimals that `like` gets. No digit before the point is lost."""
    size = float(f"{abs(like or number):.{digits}g}")
    if not (math.isfinite(number) and _SMALLEST_IN_FULL <= size < _LARGEST_IN_FULL):
        return f"{number:.{digits}g}"
    return f"{number:.{max(digits - 1 - math.floor(math.log10(size)), 0)}f}"


def aligned(columns: Sequence[Shown], least: int = 0) -> list[tuple[str, ...]]:
    """The rows, with the cells of each column equally wide."""
    return list(zip(*(padded(texts, right=is_numeric, least=least) for texts, is_numeric in columns), strict=True))


def _markdown(layout: ResultsLayout, digits: int) -> str:
    columns = shown(layout, digits, partial(_MARKDOWN_SIGNS.sub, r"\\\g<0>"))
    header, *rows = aligned(columns, least=3)
    rules = [
        "-" * (text_width(cell) - 1) + (":" if column.is_numeric else "-")
        for cell, column in zip(header, columns, strict=True)
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rules, *rows))


def _tex_text(text: str) -> str:
    from pylatexenc.latexencode import unicode_to_latex

    escaped = (_TEX_SIGNS.get(sign) or unicode_to_latex(sign, unknown_char_warning=False) for sign in text)
    return _LIGATURE.sub(r"\1{}", "".join(escaped))


def _latex(layout: ResultsLayout, digits: int) -> str:
    columns = shown(layout, digits, _tex_text)
    for texts, is_numeric in columns:
        texts[1:] = [re.sub("^-", "$-$", text).replace("±", r"$\pm$") if is_numeric else text for text in texts[1:]]
    header, *rows = (" & ".join(row) + r" \\" for row in aligned(columns))
    start = rf"\begin{{tabular}}{{{''.join('r' if column.is_numeric else 'l' for column in columns)}}}"
    return "\n".join([start, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])


def _delimited(delimiter: str, layout: ResultsLayout, digits: int) -> str:
    def line(cells: Iterable[HParam | None]) -> str:
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter).writerow(guarded(x) if isinstance(x, str) else x for x in cells)
        return text.getvalue().removesuffix("\r\n") + "\n"  # with that ending, `csv` quotes both of its characters

    columns, rows = layout.as_data()
    return utf8_safe(line(columns) + "".join(line(row.values()) for row in rows))


def _json(layout: ResultsLayout, digits: int) -> str:
    rows = [{name: json_value(value) for name, value in row.items()} for row in layout.as_data()[1]]
    return json.dumps(rows, indent=2, allow_nan=False) + "\n"


FORMS: dict[str, Callable[[ResultsLayout, int], str]] = {
    "md": _markdown,
    "tex": _latex,
    "csv": partial(_delimited, ","),
    "tsv": partial(_delimited, "\t"),
    "json": _json,
}
