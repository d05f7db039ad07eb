"""VisualDL 2.x and 3.0 logs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tbbridge.formats.records.format import RecordFormat
from tbbridge.formats.visualdl import rules
from tbbridge.storage import File

if TYPE_CHECKING:
    from tbbridge.formats.records.scanning import Scanner
    from tbbridge.formats.records.writing import RecordWriter
    from tbbridge.formats.rewriting import Rewriter


class VisualDL(RecordFormat):
    name = "visualdl"
    description = "VisualDL 2.x and 3.0 logs"
    precision = rules.PRECISION
    viewer = "VisualDL"
    name_mark = rules.NAME_MARK
    usual_name = re.compile(r"\Avdlrecords\..*log")
    reserved_tags = rules.RESERVED_TAGS
    hparam_limits = (-(2**63), 2**63 - 1)
    refusal = "VisualDL shows one log per folder, so this log and the new one would hide each other"

    def scanner(self) -> Scanner:
        from tbbridge.formats.visualdl.scanning import VisualDLScanner

        return VisualDLScanner()

    def writer(self) -> RecordWriter:
        from tbbridge.formats.visualdl.writing import VisualDLWriter

        return VisualDLWriter()

    def rewriter(self) -> Rewriter:
        from tbbridge.formats.visualdl.editing import VisualDLLog

        return VisualDLLog

    def file_name(self, start_time: int) -> str:
        return rules.file_name(start_time)

    def origin(self, file: File) -> tuple[None, float | None]:
        found = re.search(r"vdlrecords\.(\d{10})\.", file.name)
        return None, (float(found[1]) or None) if found else None

    def legal_tag(self, tag: str) -> str:
        return super().legal_tag(tag).replace("%", "pct")

    def view_command(self, location: str) -> Sequence[str]:
        return ("visualdl", "--logdir", location)


FORMAT = VisualDL()
