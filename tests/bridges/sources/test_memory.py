"""Runs that the caller holds."""

import numpy as np
import pytest

import tbbridge
from tbbridge import Reporter, Run, Series
from tests.support import curve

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
