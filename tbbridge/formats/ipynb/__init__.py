"""The saved outputs of Jupyter notebooks: a run for each cell that trained."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tbbridge.formats.base import Format
from tbbridge.formats.conventions.options import ENCODING
from tbbridge.formats.inputs import Context, Input, Match, Probe
from tbbridge.formats.log import LogFormat
from tbbridge.lazy import lazy_regex
from tbbridge.model import Run
from tbbridge.storage import File

if TYPE_CHECKING:
    from tbbridge.formats.abilities import Explanation

_START = lazy_regex(rb'(?:\xef\xbb\xbf)?\s*\{\s*"(?:cells|metadata|nbformat|nbformat_minor|worksheets)"\s*:')
_OWN_KEY = lazy_regex(rb'"nbformat"\s*:\s*\d|"cell_type"\s*:\s*"(?:code|markdown)"')


class NotebookFormat(Format):
    name = "ipynb"
    description = "the saved outputs of a Jupyter notebook"
    is_console = True
    is_store = True
    holds_hparams = True
    read_options = tuple(option for option in LogFormat.read_options if option is not ENCODING)  # JSON is UTF-8

    def looks_for(self, name: str) -> bool:
        return name.lower().endswith(".ipynb")

    def recognise(self, probe: Probe) -> Match:
        if _START.match(probe.head) and _OWN_KEY.search(probe.head):
            return Match.CERTAIN
        # Above the formats that take any JSON: Colab may save megabytes of widgets before the first cell.
        if self.looks_for(probe.name):
            return Match.CERTAIN if probe.head.lstrip().startswith(b"{") else Match.BY_NAME
        return Match.NO

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        from tbbridge.formats.ipynb.reading import runs_in

        for file in source.files:
            yield from runs_in(file, context, is_named=source.named)

    def explain(self, file: File, context: Context) -> Explanation:
        from tbbridge.formats.ipynb.reading import explain

        return explain(file, context)


FORMAT = NotebookFormat()
