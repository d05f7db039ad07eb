"""Rescaling, combining, reducing, smoothing and thinning, against plain loops and pandas."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tbbridge.bridges.transforms import smoothing
from tbbridge.errors import TbbridgeError
from tbbridge.model import Run
from tests.bridges.transforms.helpers import curve_after, curves_after, points, transform
from tests.support import curve, run_of

NUMBERS = st.floats(0.001, 1000)
ODD_NUMBERS = NUMBERS | st.sampled_from([math.nan, math.inf, -math.inf])


def test_rescaling_keeps_the_precision_and_other_tags():
    curves = {"a": curve([0.1, np.inf], dtype=np.float32), "b": curve([0.1])}
    scaled = curves_after(curves, rescale=(("a", "1e3"),))
    assert scaled["a"].values.dtype == np.float32 and scaled["a"].values.tolist() == [100, np.inf]
    assert scaled["b"] == curves["b"]


def test_rescaling_refuses_to_overflow():
    with pytest.raises(TbbridgeError, match="overflows float32 in 'x'"):
        curve_after(curve([1e30], dtype=np.float32), rescale=(("x", 1e10),))


def test_combining_adds_a_curve_point_by_point():
    curves = {"a": curve([1, 2], [0, 0], [5, 8]), "b": curve([3, 6], [0, 0], [6, 7])}
    combined = curves_after(curves, combine=(("a;b", "sum", "sum"), ("?", "mean", "mean")))
    assert combined == curves | {"sum": curve([4, 8], [0, 0], [6, 8]), "mean": curve([2, 4], [0, 0], [6, 8])}


def test_combining_covers_only_the_steps_that_all_parts_span():
    run = Run("r", {"a": curve([0, 10, 20], [0, 10, 20]), "b": curve([1, 1], [5, 15])})
    runs, (notice,) = transform(run, combine=(("*", "c", "sum"),))
    assert points(runs["r"].series["c"]) == [(5, 6), (10, 11), (15, 16)]
    assert "interpolated" in notice.message and "lacks 2 steps" in notice.message


def test_combining_says_what_is_missing():
    assert "'a' alone" in transform(run_of(a=[1]), combine=(("a;b", "c", "sum"),))[1][0].message
    runs, (notice,) = transform(Run("r", {"a": curve([1], [0]), "b": curve([1], [1])}), combine=(("*", "c", "sum"),))
    assert "c" not in runs["r"].series and "do not overlap" in notice.message


def test_combining_never_overwrites_another_curve():
    with pytest.raises(TbbridgeError, match="would overwrite 'c'"):
        transform(run_of(a=[1], c=[2]), combine=(("a", "c", "sum"),))


@pytest.mark.parametrize("how", ["mean", "sum", "first", "last", "min", "max", "std"])
@given(rows=st.lists(st.tuples(st.integers(-9, 9), NUMBERS), min_size=1), width=st.integers(1, 5))
def test_reducing_equals_pandas(how, rows, width):
    steps, values = map(np.array, zip(*rows, strict=True))
    expected = pd.Series(values).groupby(steps // width * width).agg(how)
    reduced = curve_after(curve(values, steps), reduce=how, bin=width)
    assert reduced.steps.tolist() == expected.index.tolist()
    np.testing.assert_allclose(reduced.values, expected, atol=1e-9)


def test_a_bin_has_the_mean_and_the_last_time_and_does_not_hide_nan():
    series = curve([1, 3, 5, np.nan], times=[10, 11, 12, 13])
    assert curve_after(series, bin=2) == curve([2, np.nan], [0, 2], [11, 13])


def as_tensorboard_smooths(values, weight):
    if all(value == values[0] for value in values):
        return values
    smoothed, average, count = [], 0.0, 0
    for value in values:
        if math.isfinite(value):
            average, count = average * weight + (1 - weight) * value, count + 1
            value = average / (1 - weight**count)
        smoothed.append(value)
    return smoothed


@given(st.lists(ODD_NUMBERS, min_size=1, max_size=70), st.sampled_from([0, 0.01, 0.6, 0.9, 0.999]))
def test_smoothing_equals_tensorboards(values, weight):
    smoothed = curve_after(curve(values), smooth=weight).values
    np.testing.assert_allclose(smoothed, as_tensorboard_smooths(values, weight), rtol=1e-11)


def test_smoothing_a_long_curve_with_a_spike():
    values = np.random.default_rng(0).uniform(1, 2, 30_000)
    values[100] = 1e30
    np.testing.assert_allclose(
        curve_after(curve(values), smooth=0.99).values, as_tensorboard_smooths(values.tolist(), 0.99), rtol=1e-11
    )
    assert curve_after(curve(values), smooth=10, window="moving").values[-1] == pytest.approx(values[-10:].mean())


@given(st.lists(NUMBERS, min_size=1, max_size=30), st.integers(1, 40))
def test_the_moving_average_equals_pandas(values, width):
    expected = pd.Series(values).rolling(width, min_periods=1).mean()
    np.testing.assert_allclose(curve_after(curve(values), smooth=width, window="moving").values, expected)


@pytest.mark.parametrize("most_products", [0, 1e9])
@pytest.mark.parametrize("deviation", [0.1, 2, 500])
def test_the_gaussian_window_is_a_centred_weighted_mean(monkeypatch, most_products, deviation):
    monkeypatch.setattr(smoothing, "_MOST_DIRECT_PRODUCTS", most_products)
    values = np.random.default_rng(0).uniform(1, 2, 50)
    apart = np.abs(np.subtract.outer(np.arange(50), np.arange(50)))
    weights = np.exp(-0.5 * (apart / deviation) ** 2) * (apart <= 4 * deviation)
    smoothed = curve_after(curve(values), smooth=deviation, window="gaussian")
    np.testing.assert_allclose(smoothed.values, weights @ values / weights.sum(axis=1))


@given(st.lists(ODD_NUMBERS, min_size=1, max_size=60), st.integers(2, 20))
def test_thinning_keeps_real_points_ends_and_extremes(values, most):
    series = curve(values)
    thinned = curve_after(series, max_points=most)
    assert len(thinned) <= most and thinned == series.take(np.unique(thinned.steps))
    assert {0, len(values) - 1} <= set(thinned.steps)
    assert thinned == series or len(series) > most
    if most >= 5:
        finite = [value for value in values if math.isfinite(value)]
        assert not finite or {min(finite), max(finite)} <= set(thinned.values)
        assert np.isfinite(thinned.values).all() == (finite == values)


def test_thinning_keeps_every_spike():
    values = np.random.default_rng(0).normal(size=100_000)
    spikes = np.arange(777, 100_000, 5000)
    values[spikes] = np.resize([50, -50], len(spikes))
    thinned = curve_after(curve(values), max_points=200)
    assert set(spikes) <= set(thinned.steps) and len(thinned) == 200
