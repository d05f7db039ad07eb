import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tbbridge.bridges.transforms import OPTIONS, Matches, Plan
from tbbridge.errors import TbbridgeError, UsageError
from tbbridge.model import Content, Run, Series
from tbbridge.notices import Reporter
from tbbridge.patterns import NoMatchError
from tests.bridges.transforms.helpers import curve_after, points, transform
from tests.support import ROOT, curve, run_of

EVERYTHING = {
    "restarts": "stitch",
    "step_from": "samples",
    "step_scale": 0.5,
    "step_shift": 10,
    "runs": ("a/*",),
    "tags": ("rank*",),
    "exclude": ("rank2",),
    "steps": "11:",
    "finite": True,
    "rename": (("rank0", "r0"), ("rank1", "r1")),
    "rename_run": (("*", "b/{run}"),),
    "rescale": (("r1", "10"),),
    "combine": (("r?", "total", "sum"),),
    "bin": 2,
    "reduce": "max",
    "smooth": 2,
    "window": "moving",
    "max_points": 3,
    "aggregate": "mean",
    "group_by": "b/a",
}


def test_options_apply_in_order():
    steps = [0, 1, 2, 3, 2, 3, 4, 5]
    rank = curve([0, 1, 99, 99, 2, 3, 4, np.nan], steps)
    run = Run("a/0", {"samples": curve(np.multiply(steps, 2), steps), "rank0": rank, "rank1": rank, "rank2": rank})
    runs, _ = transform(run, run_of("other", x=[1]), **EVERYTHING)
    assert list(runs["b/a"].series) == ["r0/mean", "r1/mean", "total/mean"]
    assert points(runs["b/a"].series["total/mean"]) == [(10, 11), (12, 22), (14, 38.5)]


def test_plans_and_matches_pickle():
    plan, matches = pickle.loads(pickle.dumps(Plan(EVERYTHING))), Matches()
    assert plan.apply(run_of("other", x=[1]), Reporter(), matches) == []
    merged = Matches()
    merged.update(pickle.loads(pickle.dumps(matches)))
    with pytest.raises(NoMatchError, match=r"no run matches 'a/\*'.*'other'"):
        plan.check(merged, Reporter())


def test_no_options_change_nothing():
    run = Run("empty")
    assert Plan({}).changes_nothing and Plan({"restarts": "keep", "regex": True}).changes_nothing
    assert not Plan({"finite": True}).changes_nothing
    assert transform(run) == ({"empty": run}, [])


def test_only_the_stages_in_use_are_imported():
    code = "import sys, tbbridge.bridges.transforms as t; t.Plan({'smooth': 0.5}); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "transforms.smoothing" in modules
    assert "transforms.aggregation" not in modules and "transforms.restarts" not in modules


def test_tags_are_selected_with_their_media():
    contents = [Content("loss", "scalar", 1, 9), Content("img/a", "image", 2, 99), Content("img/b", "image", 1, 9)]
    run = Run("r", {"loss": curve([1])}, {"lr": 0.1}, contents=contents, host="h", start_time=5.0)
    kept = transform(run, run_of("no images", loss=[1]), tags=("img/*",), exclude=("img/b",))[0]
    assert list(kept) == ["r"]
    assert (kept["r"].series, kept["r"].contents) == ({}, [contents[1]])
    assert (kept["r"].hparams, kept["r"].host, kept["r"].start_time) == ({"lr": 0.1}, "h", 5.0)


def test_runs_are_selected_before_they_are_read():
    plan = Plan({"runs": ("a*", "c")})
    assert [plan.may_want(name) for name in ("ab", "b", "c")] == [True, False, True]
    assert Plan({"runs": ("a/attempt2",), "restarts": "split"}).may_want("a")


def test_points_are_selected():
    series = curve([0, np.nan, 2, np.inf, 4], [-2, -1, 0, 1, 2])
    assert points(curve_after(series, steps="-2:1", finite=True)) == [(-2, 0), (0, 2)]
    assert transform(Run("r", {"x": series}), steps="3:")[0] == {}


@pytest.mark.parametrize(
    "options",
    [
        {"tags": ("los",)},
        {"exclude": ("los",)},
        {"step_from": "los"},
        {"rename": (("los", "x"),)},
        {"rescale": (("los", 2),)},
        {"combine": (("los", "x", "sum"),)},
    ],
)
def test_a_pattern_must_match_in_some_run(options):
    with pytest.raises(NoMatchError, match="no tag matches 'los'; nearest: 'loss'"):
        transform(run_of(loss=[1]), **options)
    assert transform(run_of("a", loss=[1]), run_of("b", los=[1], loss=[1]), **options)[0]


def test_the_names_kept_for_suggestions_are_bounded():
    plan, matches = Plan({"tags": ("none",)}), Matches()
    plan.apply(Run("r", dict.fromkeys(map(str, range(50_000)), curve([1]))), Reporter(), matches)
    assert len(pickle.dumps(matches)) < 30_000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"restarts": "glue"}, "--restarts takes one of keep"),
        ({"step_scale": 0}, "above 0"),
        ({"step_scale": "nan"}, "finite"),
        ({"step_shift": 1.5}, "whole number"),
        ({"step_shift": 2**63}, "64 bits"),
        ({"tags": (3,)}, "--tag takes a name"),
        ({"tags": ("(",), "regex": True}, "not a regular expression"),
        ({"steps": "5:1"}, "ends before"),
        ({"rename": (("a", ""),)}, "a new name"),
        ({"rescale": (("a", "inf"),)}, "finite"),
        ({"rescale": (("a", "ten"),)}, "finite"),
        ({"combine": (("a", "b", "max"),)}, "sum or mean"),
        ({"bin": 0}, "at least 1"),
        ({"smooth": 1}, "below 1"),
        ({"smooth": 0.5, "window": "moving"}, "whole number of points"),
        ({"smooth": 0, "window": "gaussian"}, "above 0"),
        ({"window": "moving"}, "--window needs --smooth"),
        ({"max_points": 1}, "at least 2"),
        ({"aggregate": "mean,mode"}, "some of mean,std"),
        ({"aggregate": "mean", "group_by": "("}, "regular expression"),
        ({"group_by": "a"}, "--group-by needs --aggregate"),
    ],
)
def test_senseless_options_are_refused_before_anything_is_read(options, message):
    with pytest.raises(UsageError, match=message):
        Plan(options)


STEPS = st.integers(-3, 6) | st.sampled_from([-(2**63), 2**63 - 1])
WILD_CURVES = st.lists(
    st.tuples(STEPS, st.floats(0, 9) | st.sampled_from([np.nan, np.inf]), st.floats()), max_size=8
).map(
    lambda rows: Series(*(np.array([row[i] for row in rows], kind) for i, kind in enumerate((np.int64, float, float))))
)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "options",
    [
        *({"restarts": how} for how in ("stitch", "split", "continue")),
        *({"step_from": source, "step_scale": 1.5} for source in ("a", "elapsed", "index")),
        *({"smooth": 0.5, "window": window} for window in ("exponential", "gaussian")),
        {"smooth": 3, "window": "moving"},
        {"rename": (("a;b", "c"),)},
        {"rescale": (("*", 0),)},
        {"combine": (("*", "c", "mean"),)},
        {"bin": 3, "reduce": "std"},
        {"max_points": 3},
        {"aggregate": "mean,std,min,max,median,count"},
    ],
    ids=str,
)
@given(a=WILD_CURVES, b=WILD_CURVES)
def test_extreme_curves_give_a_result_or_our_own_error(options, a, b):
    try:
        runs, _ = transform(Run("0", {"a": a, "b": b}), Run("1", {"a": b, "b": a}), **options)
    except TbbridgeError as error:
        assert "64 bits" in str(error) or "matches" in str(error)
    else:
        assert all(len(series) <= len(a) + len(b) for run in runs.values() for series in run.series.values())


def test_every_option_is_documented():
    page = (ROOT / "docs" / "options.md").read_text(encoding="utf-8")
    assert [option.spelling for option in OPTIONS if f"`{option.spelling}" not in page] == []
