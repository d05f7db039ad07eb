import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tbbridge.errors import TbbridgeError
from tbbridge.model import Content, Run
from tbbridge.notices import NoticeKind
from tests.bridges.transforms.helpers import curve_after, curves_after, points, transform
from tests.support import curve

STEP_LISTS = st.lists(st.integers(0, 9), min_size=1, max_size=20)


def logged(*attempts, timed=True):
    """Curves from attempts that each list (tag, step) as logged. A value is the number of its attempt."""
    rows, clock = {}, 0
    for number, attempt in enumerate(attempts, 1):
        for tag, step in attempt:
            clock += 1
            rows.setdefault(tag, []).append((number, step, clock if timed else np.nan))
    return {tag: curve(*zip(*columns, strict=True)) for tag, columns in rows.items()}


def training(first, last, evaluations=()):
    steps = range(first, last + 1)
    return [(tag, step) for step in steps for tag in ("loss", "eval") if tag == "loss" or step in evaluations]


def test_by_default_all_is_kept_with_one_piece_of_advice():
    run = Run("r", logged(training(0, 9, [2, 8]), training(0, 9, [2])))
    runs, (notice,) = transform(run)
    assert runs["r"] == run
    assert notice.kind is NoticeKind.ADVICE and "'loss', 'eval'" in notice.message and "stitch" in notice.message


def test_no_advice_about_curves_that_are_not_asked_for():
    assert transform(Run("r", {"a": curve([1, 2], [1, 0]), "b": curve([1])}), tags=("b",))[1] == []


def test_the_later_attempt_wins():
    runs, (notice,) = transform(Run("r", logged(training(0, 149), training(100, 199))), restarts="stitch")
    assert points(runs["r"].series["loss"]) == [(step, 1 if step < 100 else 2) for step in range(200)]
    assert "50 points of 'loss'" in notice.message


@pytest.mark.parametrize("how", ["keep", "stitch", "split", "continue"])
def test_a_repeated_step_is_no_restart(how):
    run = Run("r", {"x": curve([1, 2, 3, 4], [0, 1, 1, 2], [1, 2, 3, 4])})
    assert transform(run, restarts=how) == ({"r": run}, [])


def test_a_step_repeated_across_a_restart_is_stitched():
    curves = logged(training(0, 12, [5, 10]), training(8, 20, [10, 15]))
    assert points(curves_after(curves, restarts="stitch")["eval"]) == [(5, 1), (10, 2), (15, 2)]


@given(STEP_LISTS)
def test_stitching_equals_a_plain_loop(steps):
    kept = []
    for position, step in enumerate(steps):
        if position and step < steps[position - 1]:
            kept = [point for point in kept if point[0] < step]
        kept.append((step, position))
    assert points(curve_after(curve(range(len(steps)), steps), restarts="stitch")) == kept


@pytest.mark.parametrize("timed", [True, False])
def test_a_curve_that_missed_an_attempt_is_split_with_the_others(timed):
    curves = logged(training(0, 3), training(0, 20, [10, 20]), training(0, 15, [10]), timed=timed)
    runs, notices = transform(Run(".", curves, {"lr": 1}), restarts="split")
    assert {name: {tag: set(s.values) for tag, s in run.series.items()} for name, run in runs.items()} == {
        "attempt1": {"loss": {1}},
        "attempt2": {"loss": {2}, "eval": {2}},
        "attempt3": {"loss": {3}, "eval": {3}},
    }
    assert all(run.hparams == {"lr": 1} for run in runs.values())
    assert [notice.kind for notice in notices] == ([] if timed else [NoticeKind.INFERRED])


def test_points_in_the_pause_between_attempts():
    curves = logged([*training(1, 5), ("final", 5)], [("initial", 0), *training(1, 5)])
    runs, _ = transform(Run("r", curves), restarts="split")
    assert [list(run.series) for run in runs.values()] == [["loss", "final"], ["loss", "initial"]]


def test_attempts_are_selected_by_their_own_name_or_their_runs():
    contents = [Content("loss", "scalar", 6, 60), Content("", "graph", 1, 7)]
    run = Run("r", logged(training(0, 3), training(0, 1)), contents=contents)
    assert list(transform(run, restarts="split", runs=("r",))[0]) == ["r/attempt1", "r/attempt2"]
    (second,) = transform(run, restarts="split", runs=("r/attempt2",))[0].values()
    assert second.contents == [Content("loss", "scalar", 2, 20)]


def test_too_many_attempts_are_refused():
    with pytest.raises(TbbridgeError, match="at most 10,000 runs"):
        transform(Run("r", {"x": curve(np.zeros(10_001), np.arange(10_001)[::-1])}), restarts="split")


@pytest.mark.parametrize(
    ("steps", "expected"),
    [([0, 1, 2, 0, 1], [0, 1, 2, 3, 4]), ([10, 20, 30, 10, 20], [10, 20, 30, 40, 50]), ([3, 2, 1], [3, 4, 5])],
)
def test_counting_continues_at_the_same_pace(steps, expected):
    assert curve_after(curve(steps, steps), restarts="continue").steps.tolist() == expected


def test_all_tags_continue_by_the_same_offset():
    curves = curves_after(logged(training(0, 9), training(0, 9, [5]), training(0, 9, [5])), restarts="continue")
    assert curves["loss"].steps.tolist() == list(range(30))
    assert curves["eval"].steps.tolist() == [15, 25]


@given(STEP_LISTS, STEP_LISTS, st.booleans())
def test_split_and_continue_keep_every_point_and_leave_no_step_back(first, second, timed):
    curves = {
        tag: curve(range(len(steps)), steps, np.linspace(0, 1, len(steps)) if timed else None)
        for tag, steps in {"a": first, "b": second}.items()
    }
    for how in ("split", "continue"):
        runs = transform(Run("r", curves), restarts=how)[0].values()
        for tag, original in curves.items():
            parts = [run.series[tag] for run in runs if tag in run.series]
            assert all((np.diff(part.steps) >= 0).all() for part in parts)
            assert [value for part in parts for value in part.values] == original.values.tolist()


def test_the_note_on_stitching_counts_only_the_selected_tags():
    resumed = curve([1, 2, 3, 4], [0, 1, 2, 1])
    run = Run("run", {"loss": resumed, "lr": resumed, "steady": curve([1, 2], [0, 1])})
    _, notices = transform(run, restarts="stitch", tags=("loss",))
    assert [notice.message for notice in notices] == ["later attempts replace 2 points of 'loss'"]
    assert transform(run, restarts="stitch", tags=("steady",))[1] == []
