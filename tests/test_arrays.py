import numpy as np
import pytest

from tbbridge.arrays import distinct, median


@pytest.mark.parametrize("choices", [[1, 2, 7], [0.5, -0.0, 0.0, np.inf], [1.0, 2.5, np.nan]])
def test_distinct_and_median_agree_with_numpy(choices):
    random = np.random.default_rng(0)
    for size in range(1, 30):
        values = random.choice(choices, size)
        np.testing.assert_equal(distinct(values) + 0, np.unique(values) + 0)
        np.testing.assert_equal(median(values) + 0, np.median(values) + 0)
    assert distinct(np.array(choices)[:0]).tolist() == []
