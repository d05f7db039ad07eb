"""pandas and Arrow tables as sources, and hparams in the tables that `Runs` gives."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import tbbridge
from tbbridge import Run, Runs
from tests.bridges.trees import messages
from tests.support import curve, run_of

HISTORY = {"loss": [3.0, 2.0, 1.5], "val_loss": [3.5, 2.5, 2.25]}
LOSS = HISTORY["loss"]


def awkward_runs():
    settings = {"lr": 0.1, "hparams/lr": 7, "step": 5, "tag": "v1", "amp": True, "seed": 2**62 + 1}
    return Runs(
        [
            Run("007", {"lr": curve([1, 2, 3], [5, 5, 2], [9, 10, 11]), "step": curve([4], [5], [9])}, settings),
            Run("mean", {"epoch": curve([0, 0, 0], times=[np.nan] * 3), "value": curve([np.inf], times=[np.nan])}),
        ]
    )


def points_of(source, **options):
    return {
        (name, tag): (run[tag].steps.tolist(), run[tag].values.tolist())
        for name, run in tbbridge.read(source, **options).items()
        for tag in run
    }


@pytest.mark.parametrize("hparams", [False, True])
@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("export", [Runs.to_pandas, Runs.to_arrow])
def test_our_tables_round_trip(export, wide, hparams):
    runs = awkward_runs()
    tbbridge.write(export(runs, wide=wide, hparams=hparams), "out.parquet", verify=True)
    for name, run in tbbridge.read("out.parquet").items():
        assert run.series == runs[name].series
        assert repr(run.hparams) == repr(runs[name].hparams if hparams else {})


def test_a_logged_nan_survives_in_all_but_a_wide_pandas_frame():
    runs = Runs([run_of(loss=[1, np.nan])])
    for table in (runs.to_pandas(), runs.to_pandas(hparams=True), runs.to_arrow(), runs.to_arrow(wide=True)):
        assert tbbridge.read(table) == runs
    back = tbbridge.read(runs.to_pandas(wide=True))
    assert back["run"].points == 1 and "1 NaN" in messages(back)


def test_a_filtered_or_indexed_frame_of_ours_gains_no_curve():
    frame = Runs([run_of(loss=LOSS, acc=[1, 2])]).to_pandas()
    expected = {("run", "loss"): ([1, 2], LOSS[1:])}
    frame = frame[frame.tag.eq("loss") & frame.step.gt(0)]
    assert points_of(frame) == points_of(frame.set_index(["run", "tag", "step"])) == expected


@pytest.mark.parametrize(
    ("frame", "steps"),
    [
        (pd.DataFrame(HISTORY), [0, 1, 2]),
        (pd.DataFrame(HISTORY, index=pd.RangeIndex(1, 4, name="epoch")), [1, 2, 3]),
        (pd.DataFrame(HISTORY, index=pd.Index([10, 20, 40], name="step")), [10, 20, 40]),
        (pd.DataFrame(HISTORY, index=[10, 20, 40]), [10, 20, 40]),
        (pd.DataFrame(HISTORY, index=[2, 0, 1]), [0, 1, 2]),
        (pd.DataFrame(HISTORY).assign(step=[2, 4, 6]).set_index("step", drop=False), [2, 4, 6]),
        (pd.DataFrame(HISTORY).assign(step=[2, 4, 6]).melt("step"), [2, 4, 6]),
        (pd.DataFrame(HISTORY).astype("Float32"), [0, 1, 2]),
        (pd.DataFrame(HISTORY).assign(loss=pd.Series(map(np.array, LOSS), dtype=object)), [0, 1, 2]),
        (pd.DataFrame({("loss", ""): LOSS, ("val_loss", ""): HISTORY["val_loss"]}), [0, 1, 2]),
        (pa.table(HISTORY), [0, 1, 2]),
        (pa.record_batch(HISTORY | {"iter": [5, 6, 7]}), [5, 6, 7]),
    ],
)
def test_ordinary_tables(frame, steps):
    assert points_of(frame) == {(".", tag): (steps, values) for tag, values in HISTORY.items()}


def test_a_series_is_one_curve():
    assert points_of(pd.Series(LOSS, name="loss")) == {(".", "loss"): ([0, 1, 2], LOSS)}
    assert points_of(pd.Series(LOSS, [5, 6, 7])) == {(".", "value"): ([5, 6, 7], LOSS)}


def test_keys_name_the_runs():
    frames = {"adam": pd.DataFrame({"loss": LOSS}), "sgd": pd.DataFrame({"loss": LOSS})}
    assert points_of(frames) == points_of(pd.concat(frames)) == {(name, "loss"): ([0, 1, 2], LOSS) for name in frames}
    assert list(tbbridge.read({"old": pd.concat(frames)})) == ["old/adam", "old/sgd"]


def test_dates_are_times_and_options_name_columns():
    frame = pd.DataFrame(HISTORY, index=pd.to_datetime([0, 60, 120], unit="s")).assign(seen=[7, 3, 9])
    loss = tbbridge.read(frame, step="seen")["."]["loss"]
    assert loss.steps.tolist() == [7, 3, 9] and loss.wall_times.tolist() == [0, 60, 120]


def test_columns_that_are_no_curves_are_named():
    runs = tbbridge.read(pd.DataFrame(HISTORY).assign(boxes=[[1], [2], []], note=["a", 1, None]))
    assert list(runs["."]) == list(HISTORY) and "'boxes'" in messages(runs) and "'note'" in messages(runs)
    for frame in (pd.DataFrame(), pd.DataFrame({"name": ["a", "b"]}), Runs().to_pandas(hparams=True)):
        with pytest.raises(tbbridge.NoCurvesError, match="the table"):
            tbbridge.write(frame, "out.csv")


def test_a_column_behind_the_run_that_changes_is_a_curve():
    frame = Runs([run_of(loss=LOSS)]).to_pandas(wide=True)
    frame.insert(1, "acc", [0.1, 0.2, 0.4])
    assert list(tbbridge.read(frame)["run"]) == ["acc", "loss"]


def test_hparams_keep_apart_from_other_columns():
    assert list(awkward_runs().to_pandas(wide=True, hparams=True))[:8] == [
        *("run", "hparams/lr", "hparams/hparams/lr", "hparams/step", "hparams/tag", "amp", "seed", "step")
    ]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 0.5], [1.0, 0.5]),
        ([True, None], [True, None]),
        ([True, 2], ["True", "2"]),
        ([0.1, "auto"], ["0.1", "auto"]),
        ([2**70, 1], [str(2**70), "1"]),
        ([2**60 + 1, 0.5], [str(2**60 + 1), "0.5"]),
    ],
)
def test_an_hparam_of_mixed_types_loses_nothing(values, expected):
    runs = Runs(run_of(str(n), {} if value is None else {"x": value}, loss=[1]) for n, value in enumerate(values))
    assert repr(runs.to_arrow(hparams=True)["x"].to_pylist()) == repr(expected)
