"""Excel and OpenDocument workbooks: a run for each sheet."""

from __future__ import annotations

from collections.abc import Iterator

from tbbridge.formats.base import Format
from tbbridge.formats.conventions.options import DECIMAL, TABLE_OPTIONS
from tbbridge.formats.inputs import Context, Input, Match, Probe
from tbbridge.lazy import lazy_regex
from tbbridge.model import Run
from tbbridge.notices import NoticeKind

_ZIP = b"PK\3\4"
# The container of `.xls`, and of any workbook that has a password.
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_LOCK_PREFIX = "~$"
# The names in a zip are not compressed, so a workbook is known on a pipe too.
_MEMBER = lazy_regex(rb"\0\0xl/(?:workbook\.xml|worksheets/)|mimetypeapplication/vnd\.oasis\.opendocument\.spreadsheet")


class Workbook(Format):
    name = "xlsx"
    description = "Excel and OpenDocument workbooks (.xlsx, .xlsm, .xls, .ods), a run for each sheet"
    read_options = (*TABLE_OPTIONS, DECIMAL)

    def recognise(self, probe: Probe) -> Match:
        if probe.name.lower().endswith(_SUFFIXES):
            is_workbook = probe.head.startswith((_ZIP, _COMPOUND_FILE)) or probe.name.startswith(_LOCK_PREFIX)
        else:
            is_workbook = probe.named and probe.head.startswith(_ZIP) and _MEMBER.search(probe.head) is not None
        return Match.CERTAIN if is_workbook else Match.NO

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        from tbbridge.formats.xlsx.reader import read_workbook

        (file,) = source.files
        if file.name.startswith(_LOCK_PREFIX) and not file.head(len(_ZIP)).startswith((_ZIP, _COMPOUND_FILE)):
            message = "is the lock file that Excel keeps beside an open workbook; it holds no cells"
            context.reporter.notify(NoticeKind.PASSED_OVER, message, path=file.label)
        else:
            yield from read_workbook(source, context)


FORMAT = Workbook()
