"""What we write comes back exactly, and other programs read it as it is."""

import csv
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tbbridge
from tbbridge import Run, Series, TbbridgeError
from tbbridge.notices import Reporter
from tests.formats.tables.helpers import Read
from tests.support import curve, files_in, require, run_of

AWKWARD = [
    "../x",
    "Loss",
    "loss",
    "a",
    "a/b",
    "x" * 300,
    "📉",
    "=1+1",
    "'=1",
    "''-",
    "\t@a",
    "'",
    "",
    " a ",
    "a,b;c",
    'q"',
]
AWKWARD += ["a\nb", "a\r\r\nb", "#a", "007", "nan", "NA", "run", "tag", "step", "'step", "wall_time", "value", "epoch"]
AWKWARD += ["time", "seed", "\0\1", "\u2028", "1,5", " =1", "\n-a", "' =1", "'\\ =1", "'\\"]
TAGS = st.sampled_from(AWKWARD) | st.text(max_size=6)
RUN_NAMES = st.sampled_from(["a", "a/b", "-x", "'+", "#1", "% 1", "1.0", " r", "run", 'é,"\n'])


@st.composite
def curves(draw, with_times=True):
    size, width = draw(st.integers(1, 5)), draw(st.sampled_from([32, 64]))
    steps = st.integers(0, 3) | st.integers(-(2**63), 2**63 - 1)
    columns = [
        draw(st.lists(kind, min_size=size, max_size=size)) for kind in (steps, st.floats(), st.floats(width=width))
    ]
    return Series(
        np.array(columns[0], np.int64), columns[1] if with_times else None, np.array(columns[2], f"float{width}")
    )


def some_runs(**options):
    runs = st.dictionaries(
        RUN_NAMES, st.dictionaries(TAGS, curves(**options), min_size=1, max_size=5), min_size=1, max_size=3
    )
    return runs.map(lambda named: [Run(name, series) for name, series in named.items()])


def assert_comes_back(runs, form, **options):
    with tempfile.TemporaryDirectory() as folder:
        reporter = Reporter()
        tbbridge.write(runs, f"{folder}/out", to_format=form, reporter=Reporter(), **options)
        back = tbbridge.read(f"{folder}/out", reporter=reporter)
    assert not [notice for notice in reporter.notices if notice.kind.value in ("damaged", "inferred")]
    assert {name: set(run.series) for name, run in back.items()} == {run.name: set(run.series) for run in runs}
    for run in runs:
        for tag, series in run.series.items():
            found = back[run.name].series[tag]
            assert form != "columns" or found.values.dtype == series.values.dtype
            values = found.values.astype(series.values.dtype)
            assert Series(found.steps, found.wall_times, values) == series
            assert (np.signbit(values) == np.signbit(series.values))[values == 0].all()


@pytest.mark.parametrize("form", ["csv", "tsv", "jsonl", "columns"])
@given(some_runs())
def test_long_forms_are_lossless(form, runs):
    assert_comes_back(runs, form)


@pytest.mark.parametrize("form", ["csv", "tsv", "jsonl"])
@given(some_runs(with_times=False))
def test_wide_forms_keep_every_point_in_order(form, runs):
    assert_comes_back(runs, form, wide=True)


@pytest.mark.parametrize(
    ("form", "wide"), [("columns", False), *((f, w) for f in ("csv", "jsonl") for w in (False, True))]
)
def test_awkward_names_together_and_many_batches(form, wide):
    options = {"wide": True} if wide else {}
    assert_comes_back([Run("r", {tag: curve([number]) for number, tag in enumerate(AWKWARD)})], form, **options)
    bits = np.random.default_rng(0).integers(0, 0x7F800000, 70_000, np.uint32)
    bits[0] = 0x15AE43FD  # its shortest digits give another float32 by way of float64
    series = {"bits": Series(np.arange(len(bits)), None, bits.view(np.float32)), "few": curve([0.1])}
    assert_comes_back([Run("r", series)], form, **options)


def written(runs, name, **options):
    tbbridge.write(runs, name, **options)
    return Path(name).read_text()


def test_the_long_table_has_the_shortest_digits_and_guards_formulas():
    series = {"=A1": curve([0.1, np.nan], times=[1.5, np.nan], dtype=np.float32), "a,b": curve([1 / 3, -np.inf])}
    assert written([Run("-r", series)], "t.csv").splitlines() == [
        "run,tag,step,wall_time,value",
        "'-r,'=A1,0,1.5,0.1",
        "'-r,'=A1,1,,nan",
        '\'-r,"a,b",0,,0.3333333333333333',
        '\'-r,"a,b",1,,-inf',
    ]


@pytest.mark.parametrize("name", [" =1+1", "\n=1+1", " \t@a", "\xa0-1", "\r\n +1"])
@pytest.mark.parametrize("wide", [False, True])
def test_a_formula_is_guarded_behind_blanks_too(name, wide):
    tbbridge.write(Run(name, {name: curve([1])}), "t.csv", wide=wide)
    with open("t.csv", newline="", encoding="utf-8") as file:
        assert [cell[0] for row in csv.reader(file) for cell in row if name in cell] == ["'", "'"]
    assert list(tbbridge.read("t.csv")[name].series) == [name]


def test_names_that_were_stored_with_no_guard_read_as_they_were():
    text = "run,tag,step,wall_time,value\nr,\" =a\",0,,1\nr,' =a,0,,2\nr,'' =a,0,,3\n"
    assert list(Read(text).runs["r"].series) == [" =a", "' =a", "'' =a"]


def test_the_wide_table_has_one_header_gaps_and_a_row_for_each_repeat():
    first = Run("a", {"loss": curve([5, 4, 3, 2], [1, 2, 2, 1]), "@acc": curve([9], [2])})
    assert written([first, run_of("b", step=[7])], "t.csv", wide=True).splitlines() == [
        "run,step,wall_time,loss,'@acc,'step",
        "a,1,,5,,",
        "a,2,,4,9,",
        "a,2,,3,,",
        "a,1,,2,,",
        "b,0,,,,7",
    ]
    assert pd.read_csv("t.csv")["loss"].tolist()[:4] == [5, 4, 3, 2]


def test_the_wide_table_says_which_times_it_loses():
    reporter = Reporter()
    run = Run("r", {"a": curve([1], times=[10.0]), "b": curve([2], times=[10.5])})
    assert written([run], "t.tsv", wide=True, reporter=reporter).splitlines()[1] == "r\t0\t10\t1\t2"
    (notice,) = reporter.notices
    assert "'b'" in notice.message and "0.5 s" in notice.message


def test_json_lines_are_strict_json():
    def refuse(constant):
        raise AssertionError(constant)

    lines = written([run_of("r", a=[np.nan, np.inf, 0.5])], "t.jsonl").splitlines()
    records = [json.loads(line, parse_constant=refuse) for line in lines]
    assert records[2] == {"run": "r", "tag": "a", "step": 2, "wall_time": None, "value": 0.5}
    np.testing.assert_equal(pd.read_json("t.jsonl", lines=True)["value"].to_numpy(), [np.nan, np.inf, 0.5])


def test_our_table_saved_again_by_a_spreadsheet():
    rows = list(csv.reader(written([run_of("=r", time=[0.5, 0.25])], "ours.csv").splitlines()))
    text = "".join(";".join(row).replace(".", ",") + "\r\n" for row in rows)
    assert Read(text.encode("utf-8-sig")).curves == {"=r|time": [(0, 0.5), (1, 0.25)]}


def test_tables_are_written_and_read_without_pandas():
    script = (
        "import sys, tbbridge\n"
        "runs = [tbbridge.Run('r', {'a': tbbridge.Series([1, 2], None, [-0.0, float('nan')])})]\n"
        "for name in ('t.csv', 't.jsonl'):\n"
        "    tbbridge.write(runs, name, wide=True); tbbridge.read(name)\n"
        "open('u.csv', 'w').write('step;loss\\n1;0,5\\n\\n2;NA\\n'); tbbridge.read('u.csv')\n"
        "print('pandas' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], timeout=120, text=True) == "False\n"


def columns(runs, **options):
    tbbridge.write(runs, "out", to_format="columns", **options)


def test_numpy_and_gnuplot_take_a_columns_file_as_it_is():
    columns([Run("r", {"损失\n/a": curve([0.5, np.nan, 1.5], [1, 2, 3], [np.nan, 10.5, 11])})])
    (path,) = Path("out/r").glob("*.txt")
    np.testing.assert_equal(np.loadtxt(path, encoding="ascii"), [[1, np.nan, 0.5], [2, 10.5, np.nan], [3, 11, 1.5]])
    require(shutil.which("gnuplot"), "gnuplot")
    script = f"stats '{path}' using 1:3 nooutput; set print '-'; print STATS_records, STATS_sum_y"
    assert subprocess.run(["gnuplot", "-e", script], capture_output=True, timeout=60).stdout.split() == [b"2", b"2.0"]


@pytest.mark.parametrize(("start_time", "expected"), [(90.0, [b"10 1\n", b"14.5 2\n"]), (None, [b"0 1\n", b"4.5 2\n"])])
def test_elapsed_seconds_have_one_origin_for_the_run(start_time, expected):
    run = Run("r", {"a": curve([1], times=[100.0]), "b": curve([2], times=[104.5])}, start_time=start_time)
    columns([run], columns="elapsed,value", no_header=True)
    assert list(files_in("out/r").values()) == expected
    columns([run], columns="value,elapsed,step", force=True)
    assert tbbridge.read("out")["r"].series == run.series


@pytest.mark.parametrize("wrong", ["step,loss", "step", "value,value"])
def test_wrong_columns_are_refused(wrong):
    with pytest.raises(TbbridgeError, match="--columns takes"):
        columns([run_of(a=[1])], columns=wrong)
    assert not Path("out").exists()


def test_force_removes_only_our_files_of_that_run():
    columns([run_of("r", old=[1]), run_of("r/child", kept=[2])])
    Path("out/r/notes.txt").write_text("1 2\n")
    with pytest.raises(TbbridgeError, match="--force"):
        columns([run_of("r", new=[3])])
    columns([run_of("r", new=[3])], force=True)
    assert set(files_in("out/r")) == {"new.txt", "notes.txt", "child/kept.txt"}


def test_an_edited_columns_file():
    columns([run_of("r", a=[1, 2])])
    path = Path("out/r/a.txt")
    text = path.read_text()
    path.write_bytes((text + "oops\n\n2 nan 3 # mine\n").replace("\n", "\r\n").encode("utf-16"))
    reporter = Reporter()
    assert tbbridge.read("out", reporter=reporter)["r"].series["a"].values.tolist() == [1, 2, 3]
    assert [notice.message[:7] for notice in reporter.notices] == ["read as", "line 8:"]
    path.write_text(text.replace("columns 1", "columns 2"))
    with pytest.raises(TbbridgeError, match="newer tbbridge"):
        tbbridge.read("out")


@pytest.mark.parametrize("options", [{"no_header": True}, {"columns": "step,value"}])
def test_partial_columns_cannot_be_verified(options):
    Path("in.csv").write_text("step,loss\n1,0.5\n")
    with pytest.raises(TbbridgeError, match="--verify needs"):
        tbbridge.convert("in.csv", "out", to_format="columns", verify=True, **options)
    assert not Path("out").exists()


@pytest.mark.parametrize("name", ["\nr", '"\r', "\ufeffr", "#r", "%r"])
def test_a_run_whose_first_line_looks_like_no_row(name):
    assert_comes_back([run_of(name, a=[1, 2])], "csv")


@pytest.mark.filterwarnings("ignore:a wide row has one wall time")
@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl"])
def test_a_wide_table_verifies_unless_a_time_is_lost(suffix):
    def source(name, time):
        curves = {"loss": Series([1, 2, 2], [5, 6, 7], [3, 2, 1]), "acc": Series([1], [time], [4])}
        tbbridge.write([Run("a", curves)], name)
        return name

    tbbridge.convert(source("same.csv", 5), output=f"same-wide.{suffix}", wide=True, verify=True)
    assert tbbridge.read(f"same-wide.{suffix}")["a"].series["loss"].steps.tolist() == [1, 2, 2]
    with pytest.raises(tbbridge.TbbridgeError, match="'acc' has other times"):
        tbbridge.convert(source("later.csv", 5.5), output=f"later-wide.{suffix}", wide=True, verify=True)
