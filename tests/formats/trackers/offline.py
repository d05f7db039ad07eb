"""What fixtures/trackers/write_offline.py logs, and short forms to compare runs by."""

import tbbridge
from tests.support import FIXTURES

STORES = FIXTURES / "trackers"
SETTINGS = {"lr": 0.01, "optimizer": "adam", "layers": "[8, 4]", "data.shuffle": True, "code": "007"}
LOSSES = "0:2.5 10:1.25 20:nan 30:inf 40:-inf"


def read(source):
    """The runs by name, and the notices."""
    reporter = tbbridge.Reporter()
    runs = list(tbbridge.iter_runs(source, reporter=reporter))
    assert len({run.name for run in runs}) == len(runs)
    return {run.name: run for run in runs}, reporter.notices


def points(run):
    return {
        tag: " ".join(f"{step}:{value:g}" for step, value in zip(series.steps, series.values, strict=True))
        for tag, series in run.series.items()
    }


def said(notices, *, warnings_only=False):
    return [notice.message for notice in notices if notice.is_warning or not warnings_only]
