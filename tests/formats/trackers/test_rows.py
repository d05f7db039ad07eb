import math

import pytest

from tbbridge.formats.trackers.rows import Rows
from tbbridge.notices import NoticeKind, Reporter


@pytest.mark.parametrize(
    ("steps", "expected", "kinds"),
    [
        ([3, 1.0, 2**62], [3, 1, 2**62], []),
        ([None, None], [0, 1], [NoticeKind.INFERRED]),
        ([None, 4, math.nan, "x", 2**70], [0, 4, 4, 4, 4], [NoticeKind.INFERRED]),
        ([0.1, 0.25, 100], [10, 25, 10000], [NoticeKind.CAUTION]),
        ([1 / 3, 1], [333333, 1000000], [NoticeKind.PRECISION]),
    ],
)
def test_every_point_gets_a_whole_step_and_changes_are_told(steps, expected, kinds):
    reporter = Reporter()
    rows = Rows("store", reporter)
    for step in steps:
        rows.add("loss", step, None, 1)
    assert rows.run("", {}).series["loss"].steps.tolist() == expected
    rows.report()
    assert [notice.kind for notice in reporter.notices] == kinds
