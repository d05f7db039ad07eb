"""TensorBoard's three readers judge what we write."""

import sys
import urllib.parse

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tbbridge
from tbbridge import Run
from tests.formats.records.logs import START, served
from tests.support import curve, require_posix, slashed

RUNS = {
    "a": Run(
        "a",
        {
            "Acc@1 (%)": curve([0.0, 0.5, -2.0], [0, 5, 2**30], [START, START + 0.25, START + 9]),
            "损失/no time": curve([3.0, 2.0]),
            "restarted": curve([1, 2, 3, 4, 5], [0, 1, 2, 1, 3]),
        },
        {"lr": 0.01, "optimizer": "adam", "amp": True, "clip": float("inf")},
    ),
    "deep/b": Run("deep/b", {"other": curve([7.0])}, {"lr": 0.5, "layers": 3}),
}


@pytest.fixture
def notices():
    reporter = tbbridge.Reporter()
    tbbridge.write(RUNS, "out", to_format="tfevents", reporter=reporter)
    return reporter.notices


def rows(series):
    return [list(row) for row in zip(np.nan_to_num(series.wall_times), series.steps, series.values, strict=True)]


def test_the_script_api(notices):
    accumulator = EventAccumulator("out/a").Reload()
    for tag, series in RUNS["a"].series.items():
        assert [[event.wall_time, event.step, event.value] for event in accumulator.Scalars(tag)] == rows(series)


@pytest.mark.parametrize("load_fast", ["true", "false"])
def test_the_server(notices, load_fast):
    if load_fast == "true":
        require_posix()

    def scalars(tag, count):
        query = urllib.parse.urlencode({"run": "a", "tag": tag})
        return ask(f"/data/plugin/scalars/scalars?{query}", lambda answer: len(answer) == count)

    with served([sys.executable, "-m", "tensorboard.main", "--logdir", "out", "--load_fast", load_fast]) as ask:
        for tag in ("Acc@1 (%)", "损失/no time"):
            assert scalars(tag, len(RUNS["a"].series[tag])) == rows(RUNS["a"].series[tag])
        assert scalars("restarted", 3 if load_fast == "true" else 5)[-1] == [0, 3, 5]
        query = {"sliceSize": 10, "allowedStatuses": ["STATUS_UNKNOWN"]}
        groups = ask("/data/plugin/hparams/session_groups", lambda answer: answer.get("totalSize") == 2, query)
    assert {slashed(group["name"]): group["hparams"] for group in groups["sessionGroups"]} == {
        "a": RUNS["a"].hparams | {"clip": "inf"},
        "deep/b": RUNS["deep/b"].hparams,
    }
    assert any("'restarted', so TensorBoard will hide 2 points" in notice.message for notice in notices)
