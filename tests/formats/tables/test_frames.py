import numpy as np
import pytest

from tbbridge import Run, Runs
from tests.support import curve


@pytest.fixture
def runs():
    first = {"loss": curve([3, np.nan, 1], steps=[0, 1, 1], times=[10, 11, 12]), "step": curve([7], steps=[1])}
    return Runs([Run("a", first), Run("empty"), Run("b", {"loss": curve([0.5], steps=[2**60], dtype=np.float32)})])


def test_long(runs):
    frame = runs.to_pandas()
    assert list(frame) == ["run", "tag", "step", "wall_time", "value"]
    assert frame.groupby(["run", "tag"]).size().to_dict() == {("a", "loss"): 3, ("a", "step"): 1, ("b", "loss"): 1}
    assert frame.step.tolist() == [0, 1, 1, 1, 2**60]
    assert runs.to_arrow()["wall_time"].to_pylist() == [10, 11, 12, None, None]


def test_wide_keeps_repeated_steps_and_tells_gaps_from_nan(runs):
    table = runs.to_arrow(wide=True)
    assert table["run"].to_pylist() == ["a", "a", "a", "b"]
    assert table["step"].to_pylist() == [0, 1, 1, 2**60]
    assert (table["loss"].null_count, table.column(4).to_pylist()) == (0, [None, 7, None, None])
    np.testing.assert_array_equal(runs.to_pandas(wide=True)["loss"], [3, np.nan, 1, 0.5])


@pytest.mark.parametrize("wide", [False, True])
def test_no_runs_give_an_empty_frame(wide):
    assert Runs().to_pandas(wide=wide).empty
