import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tbbridge import Run, Series, UsageError
from tbbridge.model import Content, join_runs
from tests.support import curve


def test_columns_get_their_types_and_float32_stays():
    series = Series([1, 2], None, [1, 2])
    assert (series.steps.dtype, series.values.dtype) == (np.int64, np.float64)
    assert np.isnan(series.wall_times).all()
    assert Series([1], [0], np.float32([1])).values.dtype == np.float32


@pytest.mark.parametrize("steps", [[0.5], [float("nan")], [2**63], [2**70], ["a"]])
def test_steps_are_never_rounded_or_wrapped(steps):
    with pytest.raises(UsageError, match="whole numbers"):
        Series(steps, None, [1.0])


GAPPED = {
    "masked": np.ma.array([1, 99, 3], mask=[0, 1, 0]),
    "masked in a list": [1, np.ma.masked, 3],
    "None": [1, None, 3],
    "NA in a list": [1, pd.NA, 3],
    "nullable integers": pd.array([1, None, 3], "Int64"),
    "nullable floats": pd.Series([1, None, 3], dtype="Float64"),
    "Arrow in pandas": pd.Series([1, None, 3], dtype="double[pyarrow]"),
    "Arrow": pa.chunked_array([[1.0, None, 3.0]]),
}


@pytest.mark.parametrize("cells", GAPPED.values(), ids=GAPPED)
def test_a_missing_step_or_value_is_no_point_and_a_missing_time_is_unknown(cells):
    assert Series([1, 2, 3], [7, 8, 9], cells) == Series(cells, [7, 8, 9], [1, 2, 3]) == Series([1, 3], [7, 9], [1, 3])
    assert Series([1, 2, 3], cells, [4, 5, 6]) == Series([1, 2, 3], [1, np.nan, 3], [4, 5, 6])


def test_nan_in_a_plain_pandas_column_is_a_point():
    assert Series([0, 1], None, pd.Series([1, np.nan])) == curve([1, np.nan])


@pytest.mark.parametrize(
    "cells",
    [
        np.array([1_500_000_000, "NaT"], "timedelta64[ns]"),
        np.array([1500, "NaT"], "datetime64[ms]"),
        [np.timedelta64(1500, "ms"), None],
        [datetime.timedelta(seconds=1.5), None],
        pd.Series(pd.to_timedelta([1.5, None], unit="s")),
        pd.Series(pd.to_datetime([1.5, None], unit="s", utc=True)).dt.tz_convert("Asia/Tokyo"),
        pa.array([1500, None], pa.duration("ms")),
    ],
)
def test_dates_and_durations_become_seconds(cells):
    assert Series([0, 1], cells, [5, 6]) == curve([5, 6], times=[1.5, np.nan])
    assert Series([0, 1], None, cells) == curve([1.5])
    with pytest.raises(UsageError, match="whole numbers"):
        Series(cells, None, [5, 6])


def test_complex_values_are_refused():
    with pytest.raises(UsageError, match="complex"):
        Series([0], None, [1j])


def test_columns_must_be_equally_long():
    with pytest.raises(UsageError, match="equally long"):
        Series([1, 2], None, [1.0])


def test_nan_equals_nan_but_nothing_else():
    assert curve([np.nan, 1]) == curve([np.nan, 1])
    assert curve([np.nan, 1]) != curve([0, 1])


def test_joining_keeps_order_and_adds_up_the_stock():
    first = Run("a", {"x": curve([1])}, {"lr": 1, "n": 1}, contents=[Content("i", "image", 1, 10)], host="one")
    second = Run("b", {"x": curve([2]), "y": curve([3])}, {"lr": 2}, contents=[Content("i", "image", 2, 5)], host="two")
    joined = join_runs("both", [first, second])
    assert joined.series["x"].values.tolist() == [1, 2]
    assert (joined.hparams, joined.host) == ({"lr": 2, "n": 1}, "one")
    assert joined.contents == [Content("i", "image", 3, 15)]


def test_dates_become_seconds():
    times = Series([0, 1], np.array(["2020-01-01", "NaT"], "datetime64[ns]"), [1, 2]).wall_times
    np.testing.assert_array_equal(times, [1577836800, np.nan])
