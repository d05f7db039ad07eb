import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tbbridge.bridges.transforms import aggregation, alignment
from tbbridge.model import Run
from tbbridge.notices import NoticeKind
from tbbridge.patterns import NoMatchError
from tests.bridges.transforms.helpers import points, transform
from tests.support import curve, run_of

STATISTICS = ["mean", "std", "min", "max", "median", "count"]


def seeds(*curves):
    return [Run(f"exp/seed{number}", {"x": series}) for number, series in enumerate(curves)]


def assert_equals_pandas(curves, frame):
    summary = transform(*seeds(*curves), aggregate=STATISTICS)[0]["exp"]
    assert list(summary.series) == [f"x/{which}" for which in STATISTICS]
    for which in STATISTICS:
        assert summary.series[f"x/{which}"].steps.tolist() == frame.index.tolist()
        np.testing.assert_allclose(summary.series[f"x/{which}"].values, getattr(frame, which)(axis=1), atol=1e-9)


def test_aligned_runs_give_the_numbers_of_pandas_which_tensorboard_reducer_uses():
    table = np.random.default_rng(0).normal(size=(4, 50))
    table[0, 3] = table[:, 7] = np.nan
    assert_equals_pandas(map(curve, table), pd.DataFrame(table.T))


def interpolated(curves):
    frame = pd.concat([pd.Series(series.values, series.steps) for series in curves], axis=1).sort_index()
    return frame.interpolate("index", limit_area="inside")


@given(st.lists(st.dictionaries(st.integers(-5, 20), st.floats(-9, 9), min_size=1), min_size=1, max_size=4))
def test_unaligned_steps_are_interpolated_and_never_extrapolated(runs):
    curves = [curve([run[step] for step in sorted(run)], sorted(run)) for run in runs]
    assert_equals_pandas(curves, interpolated(curves))


def by_merging_and_by_table(curves, monkeypatch):
    monkeypatch.setattr(aggregation, "_MERGED_STEPS", 3)
    monkeypatch.setattr(aggregation, "_MERGING_CELLS", 0)
    for quick in (0, 10**9):
        monkeypatch.setattr(aggregation, "_QUICK_CELLS", quick)
        summary = transform(*seeds(*curves), aggregate="mean,std,count")[0]["exp"]
        yield np.array([series.values for series in summary.series.values()])


@pytest.mark.parametrize("seed", range(20))
def test_merging_gives_the_numbers_of_the_table(seed, monkeypatch):
    random = np.random.default_rng(seed)
    odd = [np.nan, np.inf, -np.inf, 1e30, 1e-200, 1e200 if seed == 0 else 0]
    curves = []
    for size in random.integers(1, 30, 1 + seed):
        values = np.where(random.random(size) < 0.05, random.choice(odd, size), random.normal(1e3, 1, size))
        steps = (random.integers(1, 20, size).cumsum() - 300) * (2**54 if seed % 2 else 1)
        curves.append(curve(values.astype(np.float32 if seed % 3 else np.float64), steps))
    np.testing.assert_allclose(*by_merging_and_by_table(curves, monkeypatch), rtol=1e-10)


def test_merging_finds_no_spread_where_runs_cross_or_agree(monkeypatch):
    crossing = [curve([-slope, 2 * slope], [0, 30]) for slope in (0.1, 0.7, -1.3)] + [curve([0], [10])]
    (_, spread, _), _ = by_merging_and_by_table(crossing, monkeypatch)
    assert spread[1] < 1e-15
    level = [curve([3, 3, 3], [0, middle, 9]) for middle in range(1, 8)]
    (mean, spread, _), _ = by_merging_and_by_table(level, monkeypatch)
    assert (set(mean), set(spread)) == ({3}, {0})


def test_long_work_is_announced_first_with_a_bin_that_avoids_it(monkeypatch):
    monkeypatch.setattr(aggregation, "_QUICK_CELLS", 0)
    monkeypatch.setattr(aggregation, "_SLOW_CELLS", 1000)
    runs = seeds(*(curve(np.ones(10), np.arange(10) * 203 + seed) for seed in range(40)))

    def offers(**options):
        notices = transform(*runs, **options)[1]
        return [notice.message.partition("; ")[2] for notice in notices if "takes a while" in notice.message]

    assert offers(aggregate="median") == ["--bin 200 lines the runs up, and is quick"]
    assert offers(aggregate="median", bin=200) == offers(aggregate="mean,std") == []


def test_long_tables_are_worked_in_slices(monkeypatch):
    monkeypatch.setattr(alignment, "_SLICE", 1)
    random = np.random.default_rng(0)
    curves = [curve(random.normal(size=n), random.integers(1, 9, n).cumsum()) for n in (3000, 900, 2)]
    assert_equals_pandas(curves, interpolated(curves))


def test_steps_beyond_the_precision_of_floats():
    runs = seeds(curve([0, 4], [2**60, 2**60 + 4]), curve([3], [2**60 + 1]))
    assert transform(*runs, aggregate="mean")[0]["exp"].series["x/mean"].values.tolist() == [0, 2, 4]


def test_short_runs_and_missing_tags_show_in_the_count_and_one_notice():
    runs, (_, notice) = transform(run_of("a", x=[1, 2, 3], y=[1]), run_of("b", x=[3]), aggregate="count")
    assert runs["."].series["x/count"].values.tolist() == [2, 1, 1]
    assert runs["."].series["y/count"].values.tolist() == [1]
    assert notice.is_warning and "lack 'y'" in notice.message and "end sooner in 'x'" in notice.message


def test_the_last_of_a_repeated_step_counts():
    runs, (_, notice) = transform(*seeds(curve([9, 1], [0, 0]), curve([3])), aggregate="mean")
    assert points(runs["exp"].series["x/mean"]) == [(0, 2)] and "--reduce" in notice.message


def test_a_group_keeps_the_settings_that_its_runs_share():
    runs = [run_of(f"s{seed}", {"lr": 0.1, "seed": seed}, x=[1]) for seed in range(2)]
    summaries, (members,) = transform(*runs, Run("empty"), aggregate="mean")
    assert summaries["."].hparams == {"lr": 0.1} and str(members) == "run '.': aggregates 2 runs: 's0', 's1'"


@pytest.mark.parametrize(
    ("group_by", "expected"),
    [
        (r"lr\d", {"lr1": 4, "lr2": 2}),
        (r"(lr\d)_seed\d/(\w+)", {"lr1/train": 2, "lr1/test": 2, "lr2/train": 2}),
        ("", {".": 6}),
    ],
)
def test_groups_by_regular_expression(group_by, expected):
    names = [name.format(seed) for name in ("lr1_seed{}/train", "lr1_seed{}/test", "lr2_seed{}/train") for seed in "01"]
    runs, _ = transform(*(run_of(name, x=[1]) for name in names), aggregate="count", group_by=group_by)
    assert {name: run.series["x/count"].values[0] for name, run in runs.items()} == expected


def test_runs_outside_every_group_and_alone_in_one_are_reported():
    runs = [run_of("lr1", x=[1]), run_of("baseline", x=[1])]
    _, (stray, lonely, _) = transform(*runs, aggregate="mean", group_by="lr")
    assert stray.kind is NoticeKind.LEFT_OUT and "'baseline'" in stray.message and "'lr1'" in lonely.message
    with pytest.raises(NoMatchError, match="no run matches 'seed'"):
        transform(*runs, aggregate="mean", group_by="seed")
