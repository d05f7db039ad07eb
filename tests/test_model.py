import numpy as np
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
