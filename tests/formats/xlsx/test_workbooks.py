"""Workbooks as pandas, openpyxl, XlsxWriter and LibreOffice save them, and as people lay them out."""

import datetime
import shutil
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
import xlsxwriter

import tbbridge
from tbbridge import NoCurvesError, Reporter, SourceError
from tbbridge.formats.xlsx import package
from tests.formats.tables.helpers import Read
from tests.support import FIXTURES

HEADER = ["epoch", "loss", "acc"]
ROWS = [[1, 1.234, 0.5], [2, 0.75, 0.625], [3, 1 / 3, 0.875], [4, 0.4, 0.75], [5, 0.25, 0.8]]
TABLE = [HEADER, *ROWS]
CURVES = {name: [(row[0], row[at]) for row in ROWS] for at, name in enumerate(HEADER) if at}
MEANS = [sum(column) / len(ROWS) for column in zip(*ROWS, strict=True)]


def workbook(*, merged=(), hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
    book.save("t.xlsx")


def read(name="t.xlsx", **options):
    return Read(Path(name).read_bytes(), name, **options)


def read_sheet(rows, **layout):
    workbook(Sheet=rows, **layout)
    return read()


def beside(left, right):
    return [[*row, None, *(right[at] if at < len(right) else ())] for at, row in enumerate(left)]


def rewrite(member, old, new):
    with zipfile.ZipFile("t.xlsx") as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts[member]
    with zipfile.ZipFile("t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in parts.items():
            archive.writestr(name, data.replace(old, new) if name == member else data)


LAYOUTS = {
    "plain": TABLE,
    "offset": [[], [], *([None, None, *row] for row in TABLE)],
    "titles": [["ResNet 50, run 3"], ["lr", 0.01], [], *TABLE],
    "blank rows": [HEADER, [], *ROWS[:2], [], *ROWS[2:]],
    "units": [HEADER, ["#", "nats", "share"], *ROWS],
    "numbers as text": [HEADER, *([f" {cell}" for cell in row] for row in ROWS)],
    "a decimal comma in a text": [HEADER, ROWS[0], [2, "0,75", 0.625], *ROWS[2:]],
    "an empty column": [[row[0], row[1], None, row[2]] for row in TABLE],
    "labelled totals": [*TABLE, ["Best", 0.25, 0.875], ["Weighted average", 0.51, None]],
    "totals with no step": [*TABLE, [None, *MEANS[1:]], [None, 0.25, 0.875]],
    "means of every column": [*TABLE, MEANS],
    "totals in the margin": [*([None, *row] for row in TABLE), ["Best values", 3, 0.25, 0.875]],
    "a remark below": [*TABLE, [], ["Trained on 2 GPUs"]],
    "results below": [*TABLE, [], ["Test accuracy", 0.77], ["Seconds", 812]],
    "a curve in each row": list(zip(*TABLE, strict=True)),
    "settings beside": beside(TABLE, [["Setting", "Value"], ["epochs", 5], ["lr", 0.1]]),
    "a result beside": beside(TABLE, [["Best acc"], [0.875]]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_same_curves(layout):
    found = read_sheet(LAYOUTS[layout])
    assert (found.curves, found.warnings) == (CURVES, [])
    assert list(tbbridge.read(".")) == ["t"]


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
@pytest.mark.parametrize("index", [False, True])
def test_pandas(engine, index):
    pd.DataFrame(ROWS, columns=HEADER).to_excel("t.xlsx", engine=engine, index=index)
    assert read().curves == CURVES


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
def test_libreoffice_with_calculated_formulas(suffix):
    shutil.copy(FIXTURES / "workbooks" / f"libreoffice.{suffix}", f"t.{suffix}")
    found = read(f"t.{suffix}")
    assert found.curves == {
        "loss": [(1, 2), (2, 1), (3, 0.5), (4, 0.75)],
        "half": [(1, 1), (2, 0.5), (3, 0.25), (4, 0.375)],
    }
    assert not found.warnings


@pytest.mark.parametrize("index", [False, True])
def test_the_numbers_over_a_bare_array_are_no_points(index):
    pd.DataFrame([row[1:] for row in ROWS]).to_excel("t.xlsx", index=index)
    found = read()
    assert ([len(points) for points in found.curves.values()], found.warnings) == ([5, 5], [])


def test_headings_over_two_rows():
    rows = [["epoch", "Loss", None, "lr"], [None, "train", "val"], [1, 0.5, 0.75, 0.1], [2, 0.25, 0.5, 0.01]]
    assert list(read_sheet(rows, merged=["A1:A2", "B1:C1", "D1:D2"]).curves) == ["Loss/train", "Loss/val", "lr"]
    assert read_sheet([["Results"], *TABLE], merged=["A1:C1"]).curves == CURVES


def test_the_levels_of_a_pandas_frame():
    columns = pd.MultiIndex.from_product([["train", "val"], ["loss"]])
    index = pd.MultiIndex.from_product([["a", "b"], [1, 2]], names=["run", "epoch"])
    pd.DataFrame([[4.5, 5.5], [3.5, 4.5], [2.5, 3.5], [1.5, 2.5]], index, columns).to_excel("t.xlsx")
    assert read().curves["b|val/loss"] == [(1, 3.5), (2, 2.5)]


def test_tables_side_by_side_keep_their_titles_and_steps():
    left, right = (
        [["adam", None], ["step", "loss"], [1, 0.5], [2, 0.25]],
        [["sgd"], ["step", "loss"], [5, 0.75], [9, 0.5]],
    )
    curves = read_sheet(beside(left, right)).curves
    assert curves == {"adam/loss": [(1, 0.5), (2, 0.25)], "sgd/loss": [(5, 0.75), (9, 0.5)]}


def test_formats_of_cells_change_no_value():
    noon = datetime.datetime(2024, 1, 15, 12)
    with xlsxwriter.Workbook("t.xlsx", {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, [*HEADER, "date"])
        for at, row in enumerate(ROWS):
            sheet.write_row(at + 1, 0, [*row, noon + datetime.timedelta(hours=12 * at)])
        sheet.set_column("C:C", None, book.add_format({"num_format": "0%"}))
        chart = book.add_chart({"type": "line"})
        chart.add_series({"values": "=Sheet1!$B$2:$B$6"})
        book.add_chartsheet().set_chart(chart)
    found = read()
    assert found.curves == CURVES
    assert found.times() == [1705320000 + 43200 * at for at in range(5)]


def test_a_last_row_that_repeats_the_best_values_is_a_point():
    rows = [["loss", "acc"], [0.9, 0.5], [0.5, 0.75], [0.3, 0.9], [0.25, 1], [0.25, 1]]
    assert len(read_sheet(rows).curves["acc"]) == 5
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        for at, row in enumerate(rows):
            sheet.write_row(at, 0, row)
        sheet.write_formula("A7", "=MIN(A2:A6)", None, 0.25)
        sheet.write_formula("B7", "=MAX(B2:B6)", None, 1)
    found = read()
    assert len(found.curves["acc"]) == 5
    assert "row 7: passed over, as a summary" in found.notes


def test_an_error_is_a_gap():
    found = read_sheet([HEADER, [1, "#DIV/0!", 0.5], *ROWS[1:]])
    assert found.curves == {**CURVES, "loss": CURVES["loss"][1:]}
    assert "1 cell with an error such as #DIV/0! ('B2')" in found.notes


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_formulas_that_were_never_calculated_give_a_warning_and_no_points(engine):
    pd.DataFrame(ROWS, columns=HEADER).assign(error="=1-C2").to_excel("t.xlsx", engine=engine, index=False)
    found = read()
    assert found.curves == CURVES
    assert "5 formulas with no stored result ('D2'" in found.warnings[0]


def test_each_sheet_with_a_history_is_a_run():
    summary = [["model", "acc"], ["adam", 0.8], ["sgd", 0.7]]
    workbook(
        adam=TABLE, sgd=TABLE, short=[HEADER[1:], [0.5, 0.25]], old=TABLE, summary=summary, empty=[], hidden=["old"]
    )
    found = read()
    assert list(found.runs) == ["adam", "sgd", "short"]
    assert "sheets 'adam', 'sgd': steps from 'epoch'" in found.notes
    assert "sheet 'old' (hidden)" in found.notes
    assert "sheet 'summary' (no training history)" in found.notes


def test_a_data_set_is_read_only_if_it_is_named(monkeypatch):
    workbook(Sheet=[["width", "height"], [0.5, 2.5], [0.25, 1.5]])
    assert list(read().curves) == ["width", "height"]
    with pytest.raises(NoCurvesError):
        tbbridge.read(".")
    rewrite("xl/worksheets/sheet1.xml", b"</sheetData>", b" " * 10**6 + b"</sheetData>")
    monkeypatch.setattr(package.Package, "check", lambda self: pytest.fail("a large data set was unpacked"))
    with pytest.raises(NoCurvesError):
        tbbridge.read(".")


def test_a_search_goes_on_past_lock_files_and_cut_workbooks():
    workbook(Sheet=TABLE)
    Path("~$t.xlsx").write_bytes(b"\x03Ann" + b" " * 161)
    Path("cut.xlsx").write_bytes(Path("t.xlsx").read_bytes()[:2000])
    reporter = Reporter()
    assert list(tbbridge.read(".", reporter=reporter)) == list(tbbridge.read(["~$t.xlsx", "t.xlsx"])) == ["t"]
    assert not any(notice.is_warning for notice in reporter.notices)
    with pytest.raises(SourceError, match=r"cut\.xlsx: .* cut short"):
        read("cut.xlsx")


def test_a_password():
    shutil.copy(FIXTURES / "workbooks" / "password.xlsx", "t.xlsx")
    with pytest.raises(SourceError, match="protected by a password"):
        read()


def test_the_stated_dimension_does_not_matter():
    workbook(Sheet=TABLE)
    rewrite("xl/worksheets/sheet1.xml", b'"A1:C6"', b'"A1:XFD1048576"')
    assert read().curves == CURVES


def test_limits(monkeypatch):
    workbook(Sheet=TABLE)
    far = b'<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>'
    rewrite("xl/worksheets/sheet1.xml", b"</sheetData>", far + b"</sheetData>")
    with pytest.raises(SourceError, match="reaches to XFD1048576"):
        read()
    monkeypatch.setattr(package, "_MOST_XML", 1000)
    with pytest.raises(SourceError, match="unpacked size is over the limit"):
        read()


@pytest.mark.parametrize("name", ["t.xlsx", "t.csv"])
def test_a_transposed_frame_has_its_steps_in_the_first_row(name):
    frame = pd.DataFrame(ROWS, columns=HEADER).set_index("epoch").T
    (frame.to_csv if name == "t.csv" else frame.to_excel)(name)
    assert read(name).curves == CURVES
