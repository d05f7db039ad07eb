"""From a notebook's JSON to what each of its cells printed and displayed."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from tbbridge import limits
from tbbridge.formats.ipynb.widgets import saved_bars
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File

#: The most bytes that a notebook may have besides its images.
LARGEST_TEXT = 500_000_000
_BLOCK_SIZE = 1 << 22
_IMAGE = re.compile(rb'"(?:image/)?(?:png|jpeg|gif|webp)": ?"(?=[\w+/]{8})')
_LINE_END = re.compile(r"[\r\n]")
_CELL_TYPES = ("code", "markdown", "raw", "heading")
_WIDGET_VIEW, _PLAIN_TEXT = "application/vnd.jupyter.widget-view+json", "text/plain"
_MERGE_CONFLICT = "<<<<<<< "
_CONFLICT_MARK = re.compile(r"(?m)^([<|=>])\1{6}.*\n")
#: A document that is cut in a number, an escape or a word such as `false` fails so near its end.
_LONGEST_TOKEN = 8


class Display(NamedTuple):
    """A plain text or a widget's id, and its place in what the cell printed."""

    place: int
    kind: str
    content: str


class NotebookCell(NamedTuple):
    """`number` counts all cells from 1, as editors do."""

    number: int
    source: str
    has_outputs: bool
    text: str  # what it printed
    pages: list[str]  # the HTML that it displayed
    displays: list[Display]
    full_text: str = ""  # what it printed and displayed as text, if it displayed any

    @property
    def has_widget(self) -> bool:
        return any(display.kind == _WIDGET_VIEW for display in self.displays)


class Notebook(NamedTuple):
    """`damage` says why the cells end early, if they do."""

    cells: list[NotebookCell]
    damage: str

    @property
    def has_outputs(self) -> bool:
        return any(cell.has_outputs for cell in self.cells)


def load(file: File, reporter: Reporter) -> Notebook:
    collector = _CellCollector()
    text = _without_images(file, reporter).decode("utf-8-sig", "replace")
    if "\n>>>>>>> " in text:
        text = _first_side(text)
        message = "has an unresolved merge conflict; of each, only the first side is read"
        reporter.notify(NoticeKind.LEFT_OUT, message, path=file.label)
    try:
        document = json.loads(text, object_hook=collector.take, strict=False)
    except (ValueError, RecursionError) as error:
        collector.end_open_cell()
        return Notebook(collector.cells, _damage(error, text))
    if not isinstance(document, dict) or not document.keys() & {"cells", "worksheets"}:
        return Notebook([], "is JSON, but not a notebook: it has no cells")
    bars = saved_bars(document.get("metadata"))
    return Notebook([_with_full_text(cell, bars) for cell in collector.cells], "")


def _with_full_text(cell: NotebookCell, bars: dict[str, str]) -> NotebookCell:
    parts, start = [], 0
    for place, kind, content in cell.displays:
        if shown := bars.get(content.strip()) if kind == _WIDGET_VIEW else content:
            parts += [cell.text[start:place], shown]
            start = place
    return cell._replace(full_text="".join(parts) + cell.text[start:]) if parts else cell


def _first_side(text: str) -> str:
    start, *parts = _CONFLICT_MARK.split(text)
    return start + "".join(after for mark, after in zip(parts[::2], parts[1::2], strict=True) if mark in "<>")


def _without_images(file: File, reporter: Reporter) -> bytearray:
    """The file with an empty string for each image, so that memory is spent only on text."""
    kept, is_in_image = bytearray(), False
    with file.open(reporter) as stream:
        while block := stream.read(_BLOCK_SIZE):
            start = block.find(b'"') if is_in_image else 0
            while start >= 0 and (image := _IMAGE.search(block, start)):
                kept += block[start : image.end()]
                start = block.find(b'"', image.end())
            is_in_image = start < 0
            kept += b"" if is_in_image else block[start:]
            limits.check(file.label, "what it holds besides its images", len(kept), LARGEST_TEXT)
    return kept


def _damage(error: Exception, text: str) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return "is not a notebook: its JSON is nested too deeply, or has an endless number"
    if not text.lstrip().startswith("{"):
        is_page = text.lstrip().startswith("<")
        return "is a web page, not a notebook; download the raw file" if is_page else "is not a notebook, nor JSON"
    if text.startswith(_MERGE_CONFLICT, error.pos):
        return f"has an unresolved merge conflict in line {error.lineno:,}"
    if error.msg.startswith("Unterminated") or len(text.rstrip()) - error.pos < _LONGEST_TOKEN:
        return "is cut short"
    return f"is not valid JSON from line {error.lineno:,} on"


class _CellCollector:
    """Takes each object as the parser completes it, and so keeps all that comes before any damage."""

    def __init__(self) -> None:
        self.cells: list[NotebookCell] = []
        self._outputs: list[dict[str, Any]] = []

    def take(self, item: dict[str, Any]) -> dict[str, Any] | None:
        if "output_type" in item:
            self._outputs.append(item)
        elif item.get("cell_type") in _CELL_TYPES and item.keys() & {"source", "input", "outputs"}:
            self._end_cell(_text(item.get("source", item.get("input"))) if item["cell_type"] == "code" else "")
        else:
            return item
        return None

    def end_open_cell(self) -> None:
        if self._outputs:
            self._end_cell("")

    def _end_cell(self, source: str) -> None:
        outputs, self._outputs = self._outputs, []
        chunks, pages = [], []
        # nbformat 3 has `stream` for `name`, and keeps `html` in the output itself.
        for output in outputs:
            data = output.get("data", output)
            if output["output_type"] == "stream":
                chunks.append((str(output.get("name") or output.get("stream")), _text(output.get("text"))))
            elif output["output_type"] == "display_data" and isinstance(data, dict):
                if isinstance(view := data.get(_WIDGET_VIEW), dict):
                    chunks.append((_WIDGET_VIEW, f"{view.get('model_id')}\n"))
                elif "<table" in (page := _text(data.get("text/html") or data.get("html"))):
                    pages.append(page)
                elif (plain := _text(data.get(_PLAIN_TEXT))) and not plain.startswith("<"):  # `<Figure size ...>`
                    chunks.append((_PLAIN_TEXT, plain.rstrip("\n") + "\n"))
        text, displays = io.StringIO(newline=""), []
        for stream, stretch in _whole_lines(chunks):
            if stream in (_WIDGET_VIEW, _PLAIN_TEXT):
                displays.append(Display(text.tell(), stream, stretch))
            else:
                text.write(stretch)
        self.cells.append(NotebookCell(len(self.cells) + 1, source, bool(outputs), text.getvalue(), pages, displays))


def _text(stored: object) -> str:
    """A text is stored as one string, or as a list of strings."""
    return "".join(part for part in (stored if isinstance(stored, list) else [stored]) if isinstance(part, str))


def _whole_lines(chunks: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """The lines of all streams, each where it began. A chunk may end in the middle of a line."""
    stretches: list[tuple[str, list[str]]] = []
    unfinished: dict[str, list[str]] = {}
    for stream, text in chunks:
        if stream in unfinished:
            end = line_end.end() if (line_end := _LINE_END.search(text)) else len(text)
            unfinished[stream].append(text[:end])
            text = text[end:]
            if line_end:
                del unfinished[stream]
        if text:
            stretches.append((stream, [text]))
            if text[-1] not in "\r\n":
                unfinished[stream] = stretches[-1][1]
    for stretch in unfinished.values():
        stretch.append("\n")
    return ((stream, "".join(parts)) for stream, parts in stretches)
