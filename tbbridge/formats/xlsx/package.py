"""What the XML of a workbook says and calamine does not: its size, its errors and its formulas."""

from __future__ import annotations

import posixpath
import re
import zipfile
from typing import NamedTuple
from xml.etree import ElementTree

from tbbridge import limits
from tbbridge.formats.tables.roles import headings

_MOST_XML = 500 * 10**6
# calamine sets aside 32 bytes for each cell between the first and the last, and aborts the process if it cannot.
_MOST_CELLS = 30 * 10**6
_START_SIZE = 1 << 14
_WORKBOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"

_CELL = rb"""<(?:\w+:)?c\s[^>]*?\br=["']"""
_FILLED_COLUMN = re.compile(_CELL + rb"([A-Z]+)[^>]*(?<!/)>")
_FILLED_ROW = re.compile(_CELL + rb"[A-Z]+(\d+)[^>]*(?<!/)>")
_ERROR = re.compile(_CELL + rb'(\w+)"[^>]*\bt="e"')
_FORMULA = re.compile(_CELL + rb'(\w+)"[^>]*>\s*<(?:\w+:)?f\b[^>]*>([^<]*)(?:</[\w:]+>)?\s*(?:<(?:\w+:)?v>([^<]*))?')
_OVER_A_COLUMN = re.compile(rb"\b([A-Z]+)\$?\d*:\$?\1(?![A-Z])")
_TEXT = re.compile(rb"<(?:\w+:)?t(?:\s[^>]*)?>([^<]{1,40})<|<text:p>([^<]{1,40})<")
_FIRST_TEXTS = 50


class Marks(NamedTuple):
    """Cells of a sheet by address, such as `B7`. `totals` are formulas over a stretch of one column."""

    errors: tuple[str, ...] = ()
    uncalculated: tuple[str, ...] = ()
    totals: tuple[str, ...] = ()


class Package:
    """The zip of an `.xlsx` or `.ods` file. Only the first has marks."""

    def __init__(self, archive: zipfile.ZipFile, label: str) -> None:
        self._archive, self._label = archive, label
        self._parts = [part for part in archive.infolist() if part.filename.endswith((".xml", ".rels"))]
        self.size = sum(part.file_size for part in self._parts)

    def starts_like_a_history(self) -> bool:
        """Whether the first texts of the workbook, or of some sheet, speak of training. Little is unpacked."""
        for part in self._parts:
            if re.search("sharedStrings|worksheets/|^content", part.filename):
                with self._archive.open(part) as stream:
                    texts = _TEXT.findall(stream.read(_START_SIZE))[:_FIRST_TEXTS]
                if headings.speak_of_training(b"".join(text).decode(errors="replace") for text in texts):
                    return True
        return False

    def check(self) -> None:
        """Refuse a workbook that is too large, or whose parts are not as their sizes and checksums say."""
        limits.check(self._label, "its unpacked size", self.size, _MOST_XML)
        for part in self._parts:
            with self._archive.open(part) as stream:
                while stream.read(1 << 20):
                    pass

    def marks(self, sheet: str) -> Marks:
        """The marks of a sheet. Refuses one whose cells are too far apart."""
        if _WORKBOOK not in self._archive.namelist():
            return Marks()
        workbook = self._archive.read(_WORKBOOK)
        xml = self._archive.read(self._part_of(sheet, workbook))
        self._check_extent(xml, sheet)
        formulas = _FORMULA.findall(xml) if re.search(rb"[<:]f[ >]", xml) else []
        # XlsxWriter stores 0 as the result of every formula, and asks Excel to calculate on opening.
        are_stand_ins = b'fullCalcOnLoad="1"' in workbook and all(value in (b"", b"0") for _, _, value in formulas)
        empty_texts = set(re.findall(_CELL + rb'(\w+)"[^>]*\bt="str"', xml)) if formulas else set()
        return Marks(
            tuple(cell.decode() for cell in _ERROR.findall(xml)) if b't="e"' in xml else (),
            tuple(c.decode() for c, _, value in formulas if (are_stand_ins or not value) and c not in empty_texts),
            tuple(cell.decode() for cell, formula, _ in formulas if _OVER_A_COLUMN.search(formula)),
        )

    def _part_of(self, sheet: str, workbook: bytes) -> str:
        targets = {
            link.get("Id"): link.get("Target", "") for link in ElementTree.fromstring(self._archive.read(_LINKS))
        }
        links = {
            entry.get("name"): value
            for entry in ElementTree.fromstring(workbook).iterfind(".//{*}sheet")
            for key, value in entry.items()
            if key.endswith("}id")
        }
        return posixpath.normpath(posixpath.join("/xl", targets[links[sheet]])).lstrip("/")

    def _check_extent(self, xml: bytes, sheet: str) -> None:
        """The `dimension` that a sheet states is often wrong, so this goes by the cells."""
        columns = {found[1].decode() for found in _FILLED_COLUMN.finditer(xml)}
        last_column = max(columns, key=column_number, default="A")
        last_row = max((int(found[1]) for found in _FILLED_ROW.finditer(xml)), default=0)
        subject = f"sheet {sheet!r}, which reaches to {last_column}{last_row} (a stray cell?),"
        limits.check(self._label, subject, last_row * (column_number(last_column) + 1), _MOST_CELLS, "cells")


def column_number(letters: str) -> int:
    """0 for `A`, 26 for `AA`."""
    return sum(26**power * (ord(letter) - ord("A") + 1) for power, letter in enumerate(reversed(letters))) - 1


def address_of(row: int, column: int) -> str:
    """The reverse of `position`."""
    letters = ""
    while column >= 0:
        letters, column = chr(ord("A") + column % 26) + letters, column // 26 - 1
    return f"{letters}{row + 1}"


def position(address: str) -> tuple[int, int]:
    """The row and the column of `B7`, from 0."""
    letters = address.rstrip("0123456789")
    return int(address[len(letters) :]) - 1, column_number(letters)
