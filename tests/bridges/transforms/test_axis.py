import numpy as np
import pytest

import tbbridge
from tbbridge.errors import TbbridgeError
from tbbridge.model import Run
from tbbridge.notices import NoticeKind
from tests.bridges.transforms.helpers import curve_after, curves_after, points, transform
from tests.support import FIXTURES, curve, run_of


def steps_from(axis, steps, times=None):
    curves = {"axis": axis, "x": curve(steps, steps, times)}
    return curves_after(curves, step_from="axis", tags=("x",))["x"].steps.tolist()


def test_a_point_takes_the_value_at_its_step_or_the_latest_before():
    assert steps_from(curve([0, 1, 2], [0, 10, 20]), [0, 9, 10, 25]) == [0, 0, 1, 2]


@pytest.mark.parametrize(
    ("epochs", "at", "steps", "expected"),
    [
        ([0, 0, 1, 1], [0, 5, 5, 9], [5, 9], [0, 1]),  # the test follows the last batch of its pass
        ([0, 0, 0, 1, 1], [0, 5, 5, 5, 9], [0, 5, 5, 9], [0, 0, 1, 1]),
        ([0, 0, 1, 1], [0, 5, 5, 9], [7], [1]),
        ([0, 0, 0, 1, 1, 1, 2, 2], [0, 9, 9, 0, 9, 9, 0, 9], [9, 9], [0, 1]),  # batches count from 0 in each pass
        ([0, 1], [0, 0], [0, 5, 0, 5], [0, 0, 1, 1]),
        ([0, 1], [5, 5], [5, 5, 5, 5], [0, 0, 1, 1]),
    ],
)
def test_repeated_steps_are_matched_by_order(epochs, at, steps, expected):
    assert steps_from(curve(epochs, at), steps) == expected


def test_repeated_steps_are_matched_by_time_where_it_is_known():
    epochs = curve([0, 0, 1, 1, 2, 2], [0, 9] * 3, [0, 1, 10, 11, 20, 21])
    assert steps_from(epochs, [9], [19.9]) == [1]
    assert steps_from(epochs, [9, 4], [11, 20.5]) == [1, 2]


def test_points_without_a_place_are_reported():
    run = Run("a", {"seen": curve([64, np.nan], [1, 2]), "x": curve([5, 6, 7])})
    runs, notices = transform(run, run_of("b", x=[1]), step_from="seen", exclude=("seen",))
    assert list(runs) == ["a"] and points(runs["a"].series["x"]) == [(64, 6)]
    assert [(notice.kind, notice.run) for notice in notices] == [(NoticeKind.LEFT_OUT, "a"), (NoticeKind.LEFT_OUT, "b")]
    assert "2 points of 'x'" in notices[0].message and "has no tag 'seen'" in notices[1].message


def test_the_axis_is_one_tag():
    with pytest.raises(TbbridgeError, match="needs one tag"):
        transform(run_of(a=[1], b=[2]), step_from="*")


def test_elapsed_has_one_origin_for_the_run_whatever_is_selected():
    curves = {"a": curve([1], times=[100.0]), "b": curve([1, 2], times=[101.25, 160.5])}
    assert curves_after(curves, step_from="elapsed", tags=("b",))["b"].steps.tolist() == [1, 61]
    assert curves_after(curves, step_from="elapsed", step_scale=1000)["b"].steps.tolist() == [1250, 60500]


def test_elapsed_needs_wall_times():
    runs, (notice,) = transform(run_of(x=[1]), step_from="elapsed")
    assert runs == {} and "no wall time" in notice.message


def test_index_and_a_tag_of_that_name():
    curves = {"index": curve([7, 8], [5, 5])}
    assert curves_after(curves, step_from="index")["index"].steps.tolist() == [0, 1]
    assert curves_after(curves, step_from=r"\index")["index"].steps.tolist() == [7, 8]


def test_a_run_starts_at_step_0_with_its_tags_in_line():
    run = Run("run", {"a": curve([1, 2], [10, 20]), "b": curve([3], [20]), "n": curve([7, 9], [10, 20])})
    for options, steps in (({}, [10]), ({"step_scale": 0.25}, [2]), ({"step_from": "n", "step_scale": 3}, [6])):
        assert tbbridge.read(run, step_shift="start", tags="b", **options)["run"].series["b"].steps.tolist() == steps


def test_a_copy_to_the_same_format_starts_at_step_0():
    tbbridge.convert(FIXTURES / "recipes/runs/adam", "copy", to_format="tfevents", step_shift="start")
    assert [series.steps[0] for series in tbbridge.read("copy")["seed1"].series.values()] == [0, 0, 40]


def test_whole_factors_keep_large_steps_exact():
    series = curve([0], [2**53 + 1])
    assert curve_after(series, step_scale=3.0, step_shift=-1).steps.tolist() == [3 * (2**53 + 1) - 1]


@pytest.mark.parametrize("options", [{"step_scale": 4}, {"step_scale": 2.5}, {"step_shift": 2**62}])
def test_steps_never_wrap_around(options):
    with pytest.raises(TbbridgeError, match="64 bits"):
        curve_after(curve([0], [2**62]), **options)


def test_rounding_onto_one_step_is_reported_unless_the_points_are_reduced():
    run = run_of(x=[1, 2, 3, 4])
    runs, (notice,) = transform(run, step_scale=0.5)
    assert runs["run"].series["x"].steps.tolist() == [0, 1, 1, 2] and notice.kind is NoticeKind.PRECISION
    assert transform(run, step_scale=0.5, reduce="mean")[1] == []
