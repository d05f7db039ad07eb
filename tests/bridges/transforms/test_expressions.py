"""Expressions give what NumPy gives, say where a mistake is, and run nothing."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tbbridge
from tbbridge import Reporter, Run, Series, UsageError
from tbbridge.bridges.transforms import Plan
from tests.bridges.transforms.helpers import curves_after, points, transform

STEPS = [10, 20, 30, 40, 50]
RUN = Run(
    "r",
    {
        "loss": Series(STEPS, [100, 102, 104, 107, 111], [5, 3, 1, 2, 4]),
        "val/acc": Series([20, 40, 50], [103, 108, 112], np.float32([0.5, 0.9, 0.7])),
        "8 gpus total_ips": Series(STEPS, None, [8, 80, 88, 72, 80]),
        "odd": Series(STEPS, None, [1, math.nan, 3, 0, 2]),
    },
    {"batch": 32, "model": "resnet50", "optim.lr": "1e-3", "amp": True, "loss": "l2", "热": 2},
)


def value(text, run=RUN):
    return tbbridge.table(run, columns={"x": text}, reporter=Reporter()).rows[0]["x"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("first(loss) + last(loss) * 2", 13.0),
        ("best(loss)", 1.0),
        ("best({val/acc})", 0.9),
        ("best(-loss, goal='max')", -1.0),
        ("max(odd)", 3.0),
        ("count(loss, skip=0.5)", 3),
        ("count(loss, skip=9)", 0),
        ("mean({ips;*total_ips}, skip=1)", 80.0),
        ("mean({loss;*total_ips}, skip=1, last=2)", 3.0),
        ("at(loss, 40)", 2.0),
        ("at(loss, 45)", 2.0),
        ("at_best(loss, {val/acc})", 2.0),
        ("at_best({val/acc}, loss)", 0.5),
        ("step_to({val/acc} >= 0.9)", 40),
        ("step_to(1.5 < loss < 2.5)", 40),
        ("step_to(loss < 3.5 and {val/acc} > 0.6)", 40),
        ("time_to({val/acc} >= 0.9)", 8.0),
        ("duration()", 12.0),
        ("last(cumsum(loss))", 15.0),
        ("first(diff(loss))", -2.0),
        ("sum(loss if loss > 3 else 0)", 9.0),
        ("sum(not loss in (1, 2))", 3.0),
        ("sqrt(abs(-16)) + log(exp(1))", 5.0),
        ("batch * 8 // 3 % 50", 35),
        ("batch / 2", 16.0),
        ("热 ** 3 + {热}", 10),
        ("optim.lr * 1000", 1.0),
        ("last(batch)", 32),
        ("model", "resnet50"),
        ("{hparams/loss} if {hparams/batch} else 0", "l2"),
        ("not 'False' and ('0' or 2)", 2),
        ("'res' in model and model != 'vgg' and model != 3 and amp", True),
        ("batch not in [16, 32]", False),
        ("'{a}' if batch > 16 else 'b'", "{a}"),
        ("9 ** 9 ** 9 ** 9", math.inf),
        ("1 / 0", math.inf),
        ("mean(loss, skip=5)", None),
        ("std(loss, last=1)", None),
        ("at(loss, 5)", None),
        ("at(loss, 51)", None),
        ("step_to(loss < 0)", None),
        ("time_to(odd > 0)", None),
        ("model * 1000000000000", None),
    ],
)
def test_values(text, expected):
    found = value(text)
    assert found == expected and type(found) is type(expected)


def test_a_pattern_prefers_a_curve_to_its_closing_figure():
    run = Run("r", {"final/ips": Series([2], None, [9]), "train.ips": Series([1, 2], None, [1, 3])})
    found = tbbridge.table(run, columns="x=mean({*ips})")
    assert found.rows[0]["x"] == 2 and "is taken for 'train.ips'" in found.notices[0].message


def test_nan_shows_in_statistics_until_it_is_taken_out():
    assert math.isnan(value("mean(odd)"))
    assert tbbridge.table(RUN, columns="x=mean(odd)", finite=True).rows[0]["x"] == 1.5


numbers = st.lists(st.floats(-1e6, 1e6, width=32), min_size=1, max_size=40)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(numbers, st.integers(0, 45), st.integers(1, 45), st.sampled_from([np.float32, np.float64]))
def test_numbers_agree_with_numpy(values, skip, last, kind):
    x = np.array(values, kind)
    run = Run("r", {"x": Series(np.arange(len(x)) * 3, None, x)})
    part, x = x[skip:][-last:].astype(float), x.astype(float)
    by_name = {name: getattr(np, name) for name in ("min", "max", "mean", "median", "sum")}
    expected = {f"{name}(x, skip={skip}, last={last})": f(part) if len(part) else None for name, f in by_name.items()}
    expected |= {
        f"std(x, skip={skip}, last={last})": part.std(ddof=1) if len(part) > 1 else None,
        "mean(x, skip=0.2)": x[len(x) // 5 :].mean(),
        "max(cumsum(abs(x) ** 0.5 - x / 3))": np.cumsum(abs(x) ** 0.5 - x / 3).max(),
        "step_to(x >= max(x))": 3 * x.argmax(),
    }
    (row,) = tbbridge.table(run, columns=list(expected)).rows
    for text, number in expected.items():
        assert row[text] == (None if number is None else pytest.approx(number, rel=1e-6, abs=1e-30)), text


@pytest.mark.parametrize(
    ("text", "cause", "place"),
    [
        ("last(los)", "nearest: 'loss'", "los"),
        ("热 + last(val/acc)", "goes in braces", "val"),
        ("laast(loss)", "no function 'laast'; nearest: 'last'", "laast"),
        ("mean(loss, 20)", "write mean(curve, skip=..., last=...)", "mean(loss, 20)"),
        ("mean(loss, skip=1.5)", "a share between 0 and 1", "mean(loss, skip=1.5)"),
        ("last('loss')", "quotes make text", "'loss'"),
        ("loss * 2", "gives a curve", "loss * 2"),
        ("loss == 2", "{hparams/loss} for the hparam", "loss == 2"),
        ("model == vgg", 'in quotes, as "vgg"', "vgg"),
        ("'a' in run", "--run selects", "run"),
        ("amp && amp", "write `and`", "&"),
        ("loss[-1]", "as last(loss)", "loss[-1]"),
        ("{val/acc}.max()", "as last(loss)", "{val/acc}.max()"),
        ("batch, amp", "its own -c", "batch, amp"),
        ("avg(loss)", "'mean'", "avg"),
        ("best(odd)", 'add goal="min"', "best(odd)"),
        ("step_to(loss)", "takes a condition", "step_to(loss)"),
        ("last({*o*})", "matches 'loss', '8 gpus total_ips', 'odd'", "{*o*}"),
        ("batch ^ 2", "write **", "batch ^ 2"),
        ("batch = 2", "write ==", "="),
        ("last(loss", "never closed", "("),
        ("__import__('os').system('id')", "no place", "__import__('os').system('id')"),
        ("open('x')", "no function 'open'", "open"),
        ("().__class__", "no place", "().__class__"),
        ("loss.__class__", "no run has", "loss.__class__"),
        ("[x for x in loss]", "no place", "[x for x in loss]"),
        ("(lambda: 1)()", "no place", "(lambda: 1)()"),
        ("1 << 99999999999", "no place", "1 << 99999999999"),
        ("f'{batch}'", "no place", "f'{batch}'"),
        ("max(*loss)", "no place", "*loss"),
        ("max(loss, **batch)", "write max(", "max(loss, **batch)"),
    ],
)
def test_a_mistake_is_pointed_at(text, cause, place):
    with pytest.raises(UsageError) as raised:
        value(text)
    message, shown, marks = str(raised.value).split("\n")
    shown = shown.replace("热", "..")
    assert cause in message and shown[marks.index("^") : len(marks)] == place


@pytest.mark.parametrize("text", ["-" * 3000 + "1", "(" * 900 + ")" * 900, "1+" * 9000 + "1", "\0", "", "\ud800"])
def test_what_is_past_the_limits_is_refused(text):
    with pytest.raises(UsageError):
        value(text)


def three_frameworks():
    return [
        Run("a", {"ips": Series([1, 2], None, [800, 820])}, {"gpus": 8, "batch": 10}),
        Run("b", {"per_gpu": Series([1, 2], None, [100, 110])}, {"gpus": 8, "batch": 10}),
        Run("c", {"s/step": Series([1, 2], None, [0.5, 0.25])}, {"gpus": 4, "batch": 10}),
        Run("d", {"loss": Series([1], None, [1])}, {"gpus": 1}),
    ]


def test_one_line_unifies_throughputs():
    runs, notices = transform(*three_frameworks(), derive="ips=ips or per_gpu * gpus or batch * gpus / {s/step}")
    found = {name: run.series["ips"].values.tolist() for name, run in runs.items() if "ips" in run.series}
    assert found == {"a": [800, 820], "b": [800, 880], "c": [80, 160]}
    assert [(notice.run, notice.is_warning) for notice in notices] == [("d", False)]


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("gpus >= 8", "ab"),
        ("batch == 10", "abc"),
        ("not batch == 11", "abc"),
        ("batch == 11 or gpus == 1", "d"),
        (["gpus > 1", "max(per_gpu) > 100"], "b"),
    ],
)
def test_where(where, kept):
    assert "".join(transform(*three_frameworks(), where=where)[0]) == kept


def test_derived_curves_line_up_and_serve_later_options():
    curves = {"a": Series([0, 10, 20], None, [0, 10, 40]), "b": Series([5, 10], None, [1, 2])}
    runs, notices = transform(Run("r", curves, doubts={"a": "Unsure."}), derive={"c": "a * b", "d": "c + 1"})
    assert points(runs["r"].series["d"]) == [(5, 6), (10, 21)] and "Unsure." in runs["r"].doubts["d"]
    assert "interpolated" in notices[0].message
    assert points(curves_after(curves, derive="n=a * 2", step_from="n", tags="a")["a"]) == [(0, 0), (20, 10), (80, 40)]


def test_a_new_name_may_be_in_braces():
    assert "val/error" in curves_after(RUN.series, derive="{val/error}=1 - {val/acc}")


def test_a_flag_that_is_stored_as_text_filters():
    runs = [Run(amp, RUN.series, {"amp": amp}) for amp in ("True", "False")]
    assert list(transform(*runs, where="amp")[0]) == ["True"]


def test_derive_comes_after_restarts():
    curves = {"a": Series([1, 2, 2, 1, 2], None, [9, 9, 9, 1, 2])}
    assert points(curves_after(curves, derive="sum=cumsum(a)", restarts="stitch")["sum"]) == [(1, 1), (2, 3)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"derive": "loss * 2"}, "takes NEW=EXPR"),
        ({"derive": "x=max(loss)"}, "gives a number"),
        ({"derive": "odd=loss * 2"}, "would overwrite 'odd'"),
        ({"derive": "x=lss * 2"}, "nearest: 'loss'"),
        ({"where": "loss < 2"}, "gives a curve"),
        ({"where": ["amp", "batch > 99"]}, "--where batch > 99 holds for none of 'r'"),
        ({"where": ["batch > 99", "bach > 2"]}, "nearest: 'batch'"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(tbbridge.TbbridgeError, match=cause):
        transform(RUN, **options)


def test_a_plan_with_expressions_reaches_a_worker():
    plan = pickle.loads(pickle.dumps(Plan({"derive": "x=loss * batch", "where": "max(x) > 100"})))
    (run,) = plan.apply(RUN, Reporter(), tbbridge.bridges.transforms.Matches())
    assert run.series["x"].values[0] == 160
