"""Runs that the caller holds."""

import numpy as np
import pandas as pd
import pytest

import tbbridge
from tbbridge import Reporter, Run, Runs, Series
from tests.support import curve, run_of

FORMATS = ["tfevents", "visualdl", "visualdl1", "parquet", "hdf5", "columns", "json", "csv", "tsv", "jsonl"]


def refilled():
    """Three runs that are one object, with one array for their values."""
    values = np.zeros(2)
    run = Run("", {"loss": Series([0, 1], [1.7e9, 1.7e9 + 1], values)})
    for seed in range(3):
        run.name, values[:] = f"seed{seed}", seed
        yield run


@pytest.mark.parametrize(("form", "options"), [(f, {}) for f in FORMATS] + [(f, {"wide": True}) for f in FORMATS[-3:]])
def test_a_generator_may_refill_its_arrays(form, options):
    tbbridge.write(refilled(), "out", to_format=form, reporter=Reporter(), **options)
    found = {name: run.series["loss"].values.tolist() for name, run in tbbridge.read("out").items()}
    assert found == {"seed0": [0, 0], "seed1": [1, 1], "seed2": [2, 2]}


def test_refilled_runs_are_aggregated_as_they_were_yielded():
    tbbridge.write(refilled(), "out.parquet", aggregate="mean")
    (run,) = tbbridge.read("out.parquet").values()
    assert [series.values.tolist() for series in run.series.values()] == [[1, 1]]


def test_a_duration_as_a_setting_keeps_its_unit():
    tbbridge.write(Run("a", {"x": curve([1])}, {"limit": np.timedelta64(5, "ns")}), "out.parquet")
    assert tbbridge.read("out.parquet")["a"].hparams == {"limit": "5 nanoseconds"}


def pair():
    return Runs([run_of("a", {"lr": 0.1}, loss=[3, 2], acc=[0.5]), run_of("b", {"lr": 0.2}, loss=[5, 4, 1])])


@pytest.mark.parametrize("held", [pair, lambda: list(pair().values()), lambda: iter(pair().values())])
def test_every_reading_call_takes_runs_as_it_takes_their_file(held):
    tbbridge.write(held(), "out.parquet")
    options = {"tags": "loss", "rename_run": ("a", "c"), "step_scale": 2}
    assert tbbridge.read(held(), **options) == tbbridge.read("out.parquet", **options)
    assert [run.name for run in tbbridge.iter_runs(held(), runs="b")] == ["b"]
    assert [(run.name, run.hparams, run.points) for run in tbbridge.ls(held())] == [
        ("a", {"lr": 0.1}, 3),
        ("b", {"lr": 0.2}, 3),
    ]
    assert tbbridge.diff(held(), "out.parquet").same
    assert not tbbridge.diff(held(), tbbridge.read(held(), rescale=("acc", 2))).same


def test_paths_may_still_come_from_a_generator_or_a_pandas_series():
    for name, run in pair().items():
        tbbridge.write(run, f"{name}.csv", reporter=Reporter())
    for paths in (iter(["a.csv", "b.csv"]), pd.Series(["a.csv", "b.csv"])):
        assert len(tbbridge.read(paths)) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda run: tbbridge.read([run, run]), "two runs are called 'a'"),
        (lambda run: tbbridge.read([run, "b.csv"]), "expected a tbbridge.Run"),
        (lambda run: tbbridge.read(["b.csv", run]), "expected a path"),
        (lambda run: tbbridge.read(run, tags="los"), "nearest: 'loss'"),
        (lambda run: tbbridge.ls(run, steps="9:"), "no points in the runs left after the options"),
        (lambda run: tbbridge.convert(run, "out.csv"), "tbbridge.write takes runs"),
        (lambda run: tbbridge.write({"loss": [1, 2]}, "out.csv"), "pandas or Arrow table, not list"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(tbbridge.TbbridgeError, match=message):
        call(pair()["a"])


def test_runs_of_one_name_can_be_aggregated():
    runs = tbbridge.read([run_of(loss=[1]), run_of(loss=[3])], aggregate="mean")
    assert runs["."]["loss/mean"].values.tolist() == [2]


@pytest.mark.parametrize("options", [{"named": ("b", "b.csv")}, {"flatten": True}])
def test_an_option_on_paths_gets_a_warning(options):
    with pytest.warns(tbbridge.TbbridgeWarning, match="no effect on runs in memory"):
        assert [run.name for run in tbbridge.write(pair()["a"], "a.csv", **options).runs] == ["a"]
