"""Opening a workbook, choosing its sheets, and reading each with the engine of tables."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from typing import NamedTuple

from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from tbbridge.errors import NoCurvesError, SourceError, raise_if_out_of_memory, reason
from tbbridge.formats.conventions import numbers
from tbbridge.formats.conventions.options import DECIMAL, DELIMITER
from tbbridge.formats.inputs import Context, Input
from tbbridge.formats.tables import archives
from tbbridge.formats.tables.parse import layout
from tbbridge.formats.tables.parse.recognition import is_history
from tbbridge.formats.tables.parse.text import first_lines, text_tables
from tbbridge.formats.tables.roles import headings
from tbbridge.formats.tables.roles.runs import runs_of
from tbbridge.formats.tables.table import Table, joined
from tbbridge.formats.xlsx import grid
from tbbridge.formats.xlsx.package import Marks, Package, address_of, position
from tbbridge.formats.xlsx.totals import closing_totals
from tbbridge.model import Run
from tbbridge.notices import Notice, NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.storage.zips import opened_zip
from tbbridge.wording import counted, listed

# A search loads a workbook with more XML only if its first texts speak of training, and never a larger `.xls`.
_MOST_UNASKED_XML = 10**6
_LARGEST_UNASKED_XLS = 5 * 10**6
_FAULTS = (CalamineError, OSError, KeyError, SyntaxError, RuntimeError)
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")
_RECALCULATE = "open the workbook in Excel or LibreOffice, recalculate and save it"


class _Sheet(NamedTuple):
    """`tables` has the title and the text of each table. `notes` has the places of other cells beside them."""

    name: str
    is_hidden: bool
    is_history: bool
    header: frozenset[str]  # but for counters
    tables: list[tuple[str, bytes]]
    notes: list[tuple[int, int]]
    marks: Marks


def read_workbook(source: Input, context: Context) -> list[Run]:
    (file,) = source.files
    archives.check_worth_fetching(source)
    with file.local_path(context.reporter) as path:
        try:
            sheets = list(_sheets(path, source, context))
        except SourceError as error:
            if source.named or isinstance(error, NoCurvesError):
                raise
            context.reporter.notify(NoticeKind.PASSED_OVER, str(error))
            return []
    remarks: dict[Notice, list[str]] = {}
    found: dict[str, list[Run]] = {}
    for sheet in _chosen(sheets, source.named):
        reporter = Reporter()
        with contextlib.suppress(NoCurvesError):
            found[sheet.name] = _runs(sheet, file, context._replace(reporter=reporter))
            for notice in reporter.notices:
                remarks.setdefault(notice, []).append(sheet.name)
    _report(remarks, sheets, found, file, context.reporter)
    if not found:
        raise NoCurvesError(f"{file.label}: {'no sheet has a table of numbers' if sheets else 'its sheets are empty'}")
    return [
        dataclasses.replace(run, name=joined(name, run.name)) if len(found) > 1 else run
        for name, runs in found.items()
        for run in runs
    ]


def _sheets(path: str, source: Input, context: Context) -> Iterator[_Sheet]:
    """The worksheets that hold anything."""
    (file,) = source.files
    with _explained(file), contextlib.ExitStack() as stack:
        stream = stack.enter_context(open(path, "rb"))
        zipped = opened_zip(file._replace(location=path), context.reporter)
        package = Package(stack.enter_context(zipped), file.label) if stream.read(2) == b"PK" else None
        if not source.named and not _is_worth_loading(package, file):
            raise NoCurvesError(f"{file.label}: looks like a data set")
        if package:
            package.check()
        elif _ENCRYPTED in stream.read():
            raise PasswordError  # which calamine keeps to itself while it tries each kind of workbook
        stream.seek(0)
        workbook = stack.enter_context(CalamineWorkbook.from_filelike(stream))
        decimal = numbers.MARKS.get(context.options.get(DECIMAL.name, ""))
        for entry in workbook.sheets_metadata:
            if entry.typ != SheetTypeEnum.WorkSheet:
                continue
            marks = package.marks(entry.name) if package else Marks()
            regions, notes = grid.regions_of(workbook.get_sheet_by_name(entry.name), map(position, marks.uncalculated))
            tables = [(region.title if len(regions) > 1 else "", region.as_text(decimal)) for region in regions]
            if tables or notes or marks.uncalculated:
                is_hidden = entry.visible != SheetVisibleEnum.Visible
                yield _Sheet(entry.name, is_hidden, *_judged(tables, f"{file.name} {entry.name}"), tables, notes, marks)


@contextlib.contextmanager
def _explained(file: File) -> Iterator[None]:
    try:
        yield
    except PasswordError as error:
        raise SourceError(f"{file.label}: is protected by a password; save a copy without one") from error
    except BaseException as error:
        raise_if_out_of_memory(error)
        # A panic in calamine is no Exception, and its class cannot be imported.
        if not isinstance(error, _FAULTS) and type(error).__name__ != "PanicException":
            raise
        raise SourceError(
            f"{file.label}: cannot be read as a workbook ({reason(error)[:100]}); "
            "it may be cut short, have a password or be another kind of file"
        ) from error


def _is_worth_loading(package: Package | None, file: File) -> bool:
    if package is None:
        return file.size <= _LARGEST_UNASKED_XLS
    return package.size <= _MOST_UNASKED_XML or package.starts_like_a_history()


def _judged(tables: list[tuple[str, bytes]], name: str) -> tuple[bool, frozenset[str]]:
    """Whether any of the tables is a history, and the names of their columns."""
    layouts = [found for _, text in tables if (found := layout.sniff(first_lines(text), grid.DELIMITER))]
    header = {column for found in layouts for column in found.header or () if not headings.is_counter(column)}
    return any(is_history(found, name.lower()) for found in layouts), frozenset(header - {""})


def _chosen(sheets: list[_Sheet], is_named: bool) -> list[_Sheet]:
    """The histories that show, else the hidden ones. In a named workbook that has neither, any sheet is tried."""
    # A training of one epoch is known by the columns that it shares with the others.
    headers = {sheet.header for sheet in sheets if sheet.is_history and sheet.header}
    histories = [sheet for sheet in sheets if sheet.is_history or sheet.header in headers] or (
        sheets if is_named else []
    )
    return [sheet for sheet in histories if not sheet.is_hidden] or histories


def _runs(sheet: _Sheet, file: File, context: Context) -> list[Run]:
    context = context._replace(options={**context.options, DELIMITER.name: grid.DELIMITER})
    formula_lines = {position(cell)[0] + 1 for cell in sheet.marks.totals}
    tables: list[Table] = []
    try:
        for title, text in sheet.tables:
            for table in text_tables(text, file.label, context):
                if table.lines is not None:
                    table.summaries = dict.fromkeys(closing_totals(table, formula_lines), "") | table.summaries
                tables.append(dataclasses.replace(table, name=title))
        runs = runs_of(tables, file, context)
    except SourceError as error:
        raise type(error)(f"{file.label}: sheet {sheet.name!r}: {_in_rows(str(error), file)}") from error
    if notes := [address_of(*place) for place in sheet.notes]:
        message = f"passed over the cells outside the table, from {listed(notes)}"
        context.reporter.notify(NoticeKind.PASSED_OVER, message, path=file.label)
    if errors := sheet.marks.errors:
        message = f"no points for {counted(len(errors), 'cell')} with an error such as #DIV/0! ({listed(errors)})"
        context.reporter.notify(NoticeKind.PASSED_OVER, message, path=file.label)
    return runs


def _in_rows(message: str, file: File) -> str:
    """A message of the engine, whose lines are the sheet's rows."""
    return re.sub(r"\Aline(?=s? \d)", "row", message.removeprefix(f"{file.label}: "))


def _report(
    remarks: dict[Notice, list[str]], sheets: list[_Sheet], found: dict[str, list[Run]], file: File, reporter: Reporter
) -> None:
    """Say each remark once, with the sheets that it holds for, and what was not read."""

    def called(names: list[str]) -> str:
        return f"sheet{'s' * (len(names) > 1)} {listed(names)}"

    for notice, names in remarks.items():
        subject = f"{called(names)}: " if len(sheets) > 1 else ""
        reporter.add(dataclasses.replace(notice, message=subject + _in_rows(notice.message, file)))
    for sheet in sheets:
        if (cells := sheet.marks.uncalculated) and (sheet.name in found or not found):
            message = f"{counted(len(cells), 'formula')} with no stored result ({listed(cells)}); {_RECALCULATE}"
            reporter.notify(NoticeKind.LEFT_OUT, f"{called([sheet.name])}: {message}", path=file.label)
    for is_hidden, why in ((True, "hidden"), (False, "no training history")) if found else ():
        if names := [sheet.name for sheet in sheets if sheet.name not in found and sheet.is_hidden == is_hidden]:
            reporter.notify(
                NoticeKind.PASSED_OVER, f"passed over {called(names)} ({why})", path=file.label, names=names
            )
