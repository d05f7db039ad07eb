"""What `table` returns."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from tbbridge.bridges.table.forms import FORMS, shown
from tbbridge.bridges.table.layout import ResultsLayout
from tbbridge.errors import UsageError, import_extra
from tbbridge.model import HParam
from tbbridge.notices import Notice
from tbbridge.wording import html_table


class ResultsTable:
    """`rows` has a dict for each row, with the keys `columns` and None for no value. It prints as Markdown."""

    def __init__(self, layout: ResultsLayout, digits: int, notices: list[Notice]) -> None:
        self._layout, self._digits = layout, digits
        self.notices = notices

    @cached_property
    def _data(self) -> tuple[list[str], list[dict[str, HParam | None]]]:
        return self._layout.as_data()

    @property
    def columns(self) -> list[str]:
        return self._data[0]

    @property
    def rows(self) -> list[dict[str, HParam | None]]:
        return self._data[1]

    def text(self, to_format: str = "md") -> str:
        """The table as `md`, `tex`, `csv`, `tsv` or `json`."""
        if to_format not in FORMS:
            raise UsageError(f"a table is one of {', '.join(FORMS)}, not {to_format!r}")
        return FORMS[to_format](self._layout, self._digits)

    def to_pandas(self) -> Any:
        return import_extra("pandas", "pandas").DataFrame(self.rows, columns=self.columns)

    def __len__(self) -> int:
        return len(self._layout.rows)

    def __repr__(self) -> str:
        return self.text().rstrip("\n")

    def _repr_html_(self) -> str:
        header, *rows = zip(*(column.texts for column in shown(self._layout, self._digits)), strict=True)
        return html_table(header, rows)
