"""A number means the same in a cell, in a line of a log and in a group of a pattern."""

import math
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tbbridge
from tbbridge.bridges.explain import explain
from tbbridge.formats.conventions import numbers
from tests.formats.log.helpers import points, read
from tests.formats.tables.helpers import Read
from tests.support import cli

PATTERN = r"step (?P<step>\S+) loss (?P<loss>\S+)"
EUROPEAN = str.maketrans(",.", ".,")


@pytest.mark.parametrize(
    ("text", "with_point", "with_comma"),
    [
        ("4,125", 4125, 4.125),
        ("4.125", 4.125, 4125),
        ("-4,125", -4125, -4.125),
        ("0,125", 0.125, 0.125),
        ("0.125", 0.125, 0.125),
        ("12,5%", 12.5, 12.5),
        ("1234,567", 1234.567, 1234.567),
        ("1,234,567.5", 1234567.5, 1234567.5),
        ("1.234,5", 1234.5, 1234.5),
        ("1,250e-03", 0.00125, 0.00125),
        ("1.250e-03", 0.00125, 0.00125),
        ("1.5D+03", 1500, 1500),
        ("tensor(0.5)", 0.5, 0.5),
        ("-Infinity", -math.inf, -math.inf),
    ],
)
def test_one_spelling_has_one_value(text, with_point, with_comma):
    log = f"step 1 loss {text}\nstep 2 loss {text}\n"
    for decimal, value in (("point", with_point), ("comma", with_comma)):
        expected = {"loss": [(1, value), (2, value)]}
        assert Read(f"step;loss\n1;{text}\n2;{text}\n", decimal=decimal).curves == expected
        assert points(log, decimal=decimal) == expected
        assert points(log, decimal=decimal, pattern=PATTERN) == expected


@given(
    st.lists(st.integers(-(10**10), 10**10), min_size=2, max_size=6),
    st.sampled_from([",.3f", ".3f", ",.1f", ".5f", ".3e", ",.0f"]),
    st.sampled_from(["point", "comma"]),
)
def test_numbers_printed_in_either_convention_read_back(thousandths, style, decimal):
    texts = [(f"{400 * step:,}", format(value / 1000, style)) for step, value in enumerate(thousandths, 1)]
    expected = {"loss": [(int(step.replace(",", "")), float(loss.replace(",", ""))) for step, loss in texts]}
    spelling = EUROPEAN if decimal == "comma" else {}
    log = "".join(f"step {step} loss {loss}\n" for step, loss in texts).translate(spelling)
    table = "step;loss\n" + "".join(f"{step};{loss}\n" for step, loss in texts).translate(spelling)
    assert points(log, decimal=decimal) == expected
    assert points(log, decimal=decimal, pattern=PATTERN) == expected
    assert Read(table, decimal=decimal).curves == expected


@pytest.mark.parametrize("text", ["", "1e", "1.2.3", "1,234,5", "1.234.567.8", "1,234.567,8", "3 apples", "0x10", "e5"])
def test_only_a_whole_text_is_a_number(text):
    assert numbers.to_float(text) is None and numbers.to_float(text, ",") is None


@pytest.mark.parametrize("decimal", [".", ","])
@pytest.mark.parametrize(
    "text",
    [
        b"15.01.2024",
        b"12:30:15.250",
        b"2024-05-06,07:01:02",
        b"v1.100",
        b"1,2,3",
        b"0.5,7",
        b"(3,224,224)",
        b"[1,0]<stdout>",
    ],
)
def test_what_only_looks_like_a_number_is_not_respelled(text, decimal):
    assert numbers.with_plain_numbers(text, decimal) == text


@pytest.mark.parametrize(
    "template",
    [
        "12:30:1{i}.250 step {i} loss {i},125 ({i},500) err {i},250 ± 0,00{i}",
        "step {i}; acc: [{i},125; 0,{i}]; loss/err: {i},250/0,0{i}; lr={i},000e-03",
        "Epoch {i}: 100%|####| 2/2 [00:01<00:00,  2,00it/s, loss={i},125]",
        "| loss | {i},125 |\n| step | {i} |\n-----",
        "epoch   loss    acc\n{i}       {i},125   0,{i}",
    ],
)
def test_every_layout_reads_with_decimal_commas_as_with_points(template):
    log = "".join(template.format(i=i) + "\n" for i in range(1, 5))
    with_points = log.replace(", ", "\0").replace(",", ".").replace("\0", ", ")
    assert read(log, decimal="comma", date="2024")[0].series == read(with_points, date="2024")[0].series


def test_decimal_point_overrules_what_other_lines_suggest():
    log = "step 1 loss 1,250\nstep 2 loss 0,5\n"
    assert points(log) == {"loss": [(1, 1.25), (2, 0.5)]}
    assert points(log, decimal="point") == {"loss": [(1, 1250), (2, 0.5)]}


def test_a_count_has_the_same_multiples_in_logs_and_tables():
    steps = ["900", "1.1k", "20K", "1.5M"]
    expected = {"loss": [(900, 0.5), (1100, 0.5), (20_000, 0.5), (1_500_000, 0.5)]}
    assert points("".join(f"step {step}, loss 0.5\n" for step in steps)) == expected
    assert Read("step,loss\n" + "".join(f"{step},0.5\n" for step in steps)).curves == expected


def test_a_generator_is_no_billion():
    assert points("Iter 1 G[loss 0.5]\nIter 2 G[loss 0.25]\n") == {"loss": [(1, 0.5), (2, 0.25)]}


def test_a_followed_log_takes_the_decimal_mark():
    log = "step 1 loss 4,125\nstep 2 loss 3,250\n"
    cli("convert", "-", "--follow", "--decimal", "comma", "-o", "out.csv", input=log)
    (run,) = tbbridge.read("out.csv").values()
    assert run.series["loss"].values.tolist() == [4.125, 3.25]


def test_the_pattern_that_explain_suggests_takes_whole_numbers():
    Path("train.log").write_text("".join(f"~ {i}.000 ~ {i},125\n" for i in (1, 2, 3)))
    found = explain("train.log", decimal="comma", pattern="(?P<nothing>!)")
    (run,) = tbbridge.read("train.log", decimal="comma", pattern=shlex.split(found.suggestion)[1]).values()
    assert (run.series["value"].steps.tolist(), run.series["value"].values.tolist()) == (
        [1000, 2000, 3000],
        [1.125, 2.125, 3.125],
    )
