"""Tables of results."""

import csv
import io
import json
import math
import statistics
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import tbbridge
from tbbridge import Reporter, Run, Series
from tests.bridges.trees import messages
from tests.support import cli

ODD_NAMES = ["a_b%c&d", "_x_|*y*", "=1+1", " @a", "<b>[c](d)`e`$f$~", "back\\slash\\|", 'a,"b"\t;c', "007"]


def run(name, acc, **hparams):
    return Run(name, {"acc": Series(range(len(acc)), None, acc)}, hparams)


def seeds():
    return [
        run("ours_seed0", [0.5, 0.9], lr=0.1, seed=0, net="a"),
        run("ours_seed1", [0.5, 0.7, 0.8], lr=0.1, seed=1, net="a"),
        run("base_seed10", [0.6], lr=0.01, seed=10, net="a"),
        run("base_seed2", [0.4], lr=0.01, seed=2, net="a"),
    ]


def table(runs, **options):
    return tbbridge.table(runs, reporter=Reporter(), **options)


def test_with_no_options_it_has_the_hparams_that_differ_and_the_last_values():
    found = table(seeds())
    assert found.rows[1] == {"run": "ours_seed1", "lr": 0.1, "seed": 1, "acc": 0.8}
    assert found.to_pandas()["acc"].tolist() == [0.9, 0.8, 0.6, 0.4] and len(found) == 4


def test_names_that_clash_are_kept_apart():
    runs = [Run(name, dict.fromkeys(["run", "lr", "n"], Series([1], None, [1])), {"lr": name}) for name in "ab"]
    assert table(runs).columns == ["run", "hparams/lr", "last/run", "lr", "n"]
    assert table(runs, group_by="").columns[-3:] == ["last/n/mean", "last/n/std", "n"]


def test_groups_are_summarised_from_each_runs_own_value():
    found = table(seeds(), group_by="(.*)_seed")
    deviation = pytest.approx(statistics.stdev([0.9, 0.8]))
    assert found.rows[0] == {"run": "ours", "lr": 0.1, "acc/mean": pytest.approx(0.85), "acc/std": deviation, "n": 2}
    assert found.text().splitlines()[2] == "| ours |  0.1 | 0.8500 ± 0.0707 |   2 |"


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=5), min_size=2, max_size=6))
def test_groups_agree_with_numpy(curves):
    runs = [run(f"g/{number}", values) for number, values in enumerate(curves)]
    tops = np.array([max(values) for values in curves])
    expected = {"run": "g", "x/mean": tops.mean(), "x/std": tops.std(ddof=1), "n": len(curves)}
    assert table(runs, columns="x=max(acc)", group_by="g").rows == [pytest.approx(expected, abs=1e-6)]


def test_a_group_says_where_fewer_runs_count():
    found = table(seeds(), columns=["s=step_to(acc > 0.55)", "net", "lr"], group_by="[a-z]+")
    assert found.rows[1] == {
        "run": "base",
        "s/mean": 0,
        "s/std": None,
        "net": "a",
        "lr/mean": 0.01,
        "lr/std": 0,
        "n": 2,
    }
    assert "| base |       0 (n=1) | a   | 0.01 |" in found.text()
    assert "'s' is empty for 1 run ('base_seed2'): the target is never met" in messages(found)
    assert "in 1 group ('base'), fewer than n runs" in messages(found)


def test_a_seed_that_diverged_is_not_hidden():
    found = table([run("a/0", [1]), run("a/1", [math.nan])], group_by="a")
    assert json.loads(found.text("json")) == [{"run": "a", "acc/mean": "NaN", "acc/std": "NaN", "n": 2}]
    assert "inf ± nan" in table([run("a/0", [math.inf]), run("a/1", [math.inf])], group_by="a").text()


@pytest.mark.parametrize(
    ("sort", "order"),
    [("run", [3, 2, 0, 1]), ("-x", [1, 0, 2, 3]), ("x", [0, 1, 2, 3]), (["lr", "-seed"], [2, 3, 1, 0])],
)
def test_sorting_puts_rows_without_a_value_last(sort, order):
    found = table(seeds(), columns=["x=at(acc, 1) * -1", "lr", "seed"], sort=sort)
    assert [row["run"] for row in found.rows] == [seeds()[place].name for place in order]


def test_a_column_sees_those_before_it():
    assert table(seeds(), columns={"top": "max(acc)", "error": "1 - top"}).rows[2]["error"] == 0.4
    assert table(seeds(), columns=["never=step_to(acc > 1)", "x=never + 1"]).rows[0]["x"] is None
    assert table(seeds(), columns=["lr=lr * 10", "x=max(acc * lr)"]).rows[0]["x"] == 0.9
    assert table(seeds()[:1], columns=["x=max(acc) / 7", "y=x"]).text().count(" 0.1286 |") == 2


def test_a_column_with_a_curves_name_is_never_taken_for_the_curve():
    runs = [run("a", [1, 3]), Run("b", {"top1": Series([0, 1], None, [2, 6])})]
    columns = ["acc=mean({acc;top1})", "half=acc / 2", "top=max({acc;top1})", "twice=max(2 * {acc;top1})", "min(acc)"]
    assert [[*row.values()] for row in table(runs, columns=columns).rows] == [
        ["a", 2, 1, 3, 6, 1],
        ["b", 4, 2, 6, 12, None],
    ]


def test_a_heading_may_hold_a_comparison():
    found = table(seeds(), columns=["to acc>=0.7=step_to(acc >= 0.7)", "net == 'a=b'"])
    assert found.rows[0] == {"run": "ours_seed0", "to acc>=0.7": 1, "net == 'a=b'": False}


def test_grouping_by_an_hparams_name_gets_a_warning():
    assert "does not go by that hparam" in messages(table(seeds(), group_by="seed"))
    assert "hparam" not in messages(table(seeds(), group_by="(.*)_seed"))


@pytest.mark.parametrize(
    ("number", "text"),
    [(0.898, "0.8980"), (123456.7, "123457"), (9.99996, "10.00"), (-1.5e-7, "-1.5e-07"), (0, "0"), (math.inf, "inf")],
)
def test_numbers_for_people_are_rounded_and_those_for_programs_are_not(number, text):
    found = table(run("r", [number]))
    assert found.text().split()[-2] == text and float(found.text("csv").split(",")[-1]) == number


def odd_table():
    return table([run(name, [1], note=name) for name in ODD_NAMES], columns={"a|b_%": "note"})


def test_names_stay_text_in_markdown_and_html():
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(odd_table().text("md"))
    cells = [token.children for token in tokens if token.type == "inline"]
    assert all([child.type for child in cell] == ["text"] for cell in cells)
    names = [name.strip().replace("\t", "\\t") for name in ODD_NAMES]
    assert [cell[0].content for cell in cells[1::2]] == ["a|b_%", *names]
    assert "<b>" not in odd_table()._repr_html_() and "&lt;b&gt;" in odd_table()._repr_html_()


@pytest.mark.parametrize(("form", "delimiter"), [("csv", ","), ("tsv", "\t")])
def test_names_stay_text_in_a_spreadsheet(form, delimiter):
    guarded = {"=1+1": "'=1+1", " @a": "'\\ @a"}
    rows = list(csv.reader(io.StringIO(odd_table().text(form)), delimiter=delimiter))
    assert rows == [["run", "a|b_%"], *([guarded.get(name, name)] * 2 for name in ODD_NAMES)]


def test_names_stay_text_in_latex():
    runs = [run(f"[λ_1%]--\\input{{x}}|{seed}", [-seed]) for seed in (1, 2)]
    assert table(runs, columns={"#&$": "last(acc)"}, group_by=r"(.*)\d", digits=2).text("tex").split() == [
        *[r"\begin{tabular}{lrr}", r"\toprule", r"run", r"&", r"\#\&\$", r"&", r"n", r"\\", r"\midrule"],
        r"{[}\ensuremath{\lambda}\_1\%{]}-{}-{\textbackslash}input\{x\}\textbar{}",
        *[r"&", r"$-$1.5", r"$\pm$", r"0.7", r"&", r"2", r"\\", r"\bottomrule", r"\end{tabular}"],
    ]


def test_the_suffix_tells_the_form_and_nothing_is_replaced_unasked():
    tbbridge.write(seeds(), "runs.csv")
    assert "Wrote 4 rows to t.json" in cli("table", "runs.csv", "-o", "t.json").stderr
    assert json.loads(Path("t.json").read_text())[0] == {"run": "ours_seed0", "acc": 0.9}
    for output, force in (("t.json", False), ("runs.csv", True)):
        with pytest.raises(tbbridge.OutputError):
            tbbridge.table("runs.csv", output, force=force)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"output": "t.xls"}, "one of md, tex"),
        ({"columns": ["a=1", "a=2"]}, "two columns"),
        ({"sort": "ac"}, "nearest: 'acc'"),
        ({"aggregate": "mean"}, "without --aggregate"),
        ({"digits": 0}, "from 1 to 17"),
        ({"columns": "n=count(acc)", "group_by": ""}, "the number of runs"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(tbbridge.UsageError, match=cause):
        table(seeds(), **options)


def test_a_failed_input_leaves_the_other_rows_but_no_mean():
    tbbridge.write(seeds(), "runs", to_format="tfevents")
    Path("bad.parquet").write_bytes(b"PAR1 and no more")
    with pytest.raises(tbbridge.RunsFailedError) as raised:
        table(["runs", "bad.parquet"])
    assert len(raised.value.report) == 4
    with pytest.raises(tbbridge.RunsFailedError) as raised:
        table(["runs", "bad.parquet"], group_by="", output="t.md")
    assert raised.value.report is None and not Path("t.md").exists()


def test_a_narrow_terminal_has_a_result_for_each_run(monkeypatch):
    kinds = [(["loss", "acc"], 0), (["loss", "acc"], 0.0), (["total_ips"], 0)]
    point = Series([1], None, [7])
    runs = [Run(f"r{n}", dict.fromkeys(tags, point), {"z": z} if n < 2 else {}) for n, (tags, z) in enumerate(kinds)]
    tbbridge.write(runs, "runs.parquet")
    monkeypatch.setenv("COLUMNS", "23")
    assert cli("table", "runs.parquet").stdout.splitlines()[0].split() == ["run", "acc", "total_ips"]


def test_the_terminal_table_fits_the_screen(monkeypatch):
    curves = {f"layer{number}/norm": Series([1], None, [number]) for number in range(20)}
    runs = [Run(f"r\x1b{n}", {**curves, "loss": curves["layer1/norm"]}, {"out": "x" * 90 * n, "lr": n}) for n in (1, 2)]
    tbbridge.write(runs, "runs.parquet")
    monkeypatch.setenv("COLUMNS", "60")
    done = cli("table", "runs.parquet")
    assert done.stdout.split()[:5] == ["run", "lr", "loss", "layer0/norm", "layer1/norm"] and "\x1b" not in done.stdout
    assert max(map(len, done.stdout.splitlines())) <= 60 and "No room for 18 columns" in done.stderr
    chosen = cli("table", "runs.parquet", "--jobs", "2", *(f"-clast({{{tag}}})" for tag in curves)).stdout
    assert max(map(len, chosen.splitlines())) <= 60 and all(tag in chosen for tag in curves)
