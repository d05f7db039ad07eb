"""Logs from the real writers, against the values that their own libraries decode."""

import csv
import os
import subprocess
import sys

import numpy as np
import pytest

import tbbridge
from tbbridge.native import compiled
from tests.support import SAMPLES, require

FOLDERS = sorted(path.parent for path in SAMPLES.glob("*/expected.csv") if not path.parent.name.startswith("vdl1"))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_every_scalar_is_exact_and_in_order(folder):
    expected = {}
    with open(folder / "expected.csv", encoding="utf-8", newline="") as table:
        for row in csv.DictReader(table):
            point = (int(row["step"]), float(row["wall_time"]), float(row["value"]))
            expected.setdefault((row["run"], row["tag"]), []).append(point)
    runs = tbbridge.read(folder, strict=True, reporter=tbbridge.Reporter())
    found = {(name, tag): series for name, run in runs.items() for tag, series in run.series.items()}
    assert found.keys() == expected.keys()
    for key, rows in expected.items():
        steps, times, values = zip(*rows, strict=True)
        assert found[key] == tbbridge.Series(np.array(steps), times, values), key


def read(name):
    return tbbridge.read(SAMPLES / name, reporter=tbbridge.Reporter())


@pytest.mark.parametrize(
    ("folder", "kinds"),
    [
        ("tf2_summary", {"scalar", "text", "image", "histogram"}),
        ("tf1_filewriter_graph", {"scalar", "text", "image", "histogram", "graph", "run_metadata"}),
        ("vdl2_all_kinds", {"scalar", "text", "image", "histogram"}),
    ],
)
def test_stock_list(folder, kinds):
    run = read(folder)["."]
    assert {content.kind for content in run.contents} >= kinds
    scalars = {content.tag: content.records for content in run.contents if content.kind == "scalar"}
    assert scalars == {tag: len(series) for tag, series in run.series.items()}
    assert not any("hparam" in content.tag or content.kind == "bookkeeping" for content in run.contents)


def test_host_and_start_come_from_the_first_file():
    run = read("estimator")["."]
    assert (run.host, run.start_time) == ("node-1.cluster.example.org", 1798171648)


def test_scalars_are_read_without_protobuf():
    if not os.environ.get("TBBRIDGE_PURE_PYTHON"):
        require(compiled("_records"), "the compiled extension")
    folders = [str(SAMPLES / name) for name in ("estimator", "keras_callback", "vdl2_appended")]
    script = f"import sys, tbbridge; tbbridge.read({folders}); print('google.protobuf' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == str(compiled("_records") is None)
