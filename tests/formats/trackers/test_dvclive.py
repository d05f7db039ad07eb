"""Folders that the real client wrote, and the earlier layouts."""

import math
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import tbbridge
from tbbridge.notices import NoticeKind
from tests.support import FIXTURES, files_in


@pytest.fixture(autouse=True)
def project(in_empty_folder):
    shutil.copytree(FIXTURES / "trackers" / "dvclive", "project")


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8", newline="")


def points(series):
    return list(zip(series.steps.tolist(), series.values.tolist(), strict=True))


def test_each_folder_is_one_run_and_nothing_changes():
    before = files_in("project")
    runs = tbbridge.read("project")
    assert sorted(runs) == ["dvclive", "killed", "resumed"]
    assert points(runs["resumed"].series["loss"]) == [(step, 1 / (step + 2)) for step in range(4)]
    assert points(runs["killed"].series["loss"]) == [(step, 1 / (step + 3)) for step in range(3)]
    assert not [notice for notice in runs.notices if notice.is_warning]
    assert files_in("project") == before


@pytest.mark.parametrize(("here", "source"), [(".", "project/dvclive"), ("project/dvclive", "metrics.json")])
def test_a_run_is_read_whole(here, source):
    os.chdir(here)
    runs = tbbridge.read(source)
    (run,) = runs.values()
    assert sorted(run.series) == ["odd", "train/loss", "train/step", "val/loss", "准确率 é"]
    assert points(run.series["train/loss"]) == [(0, 1), (10, 1 / 2), (20, 1 / 3), (30, 1 / 4)]
    assert (abs(run.series["train/loss"].wall_times - 1.7982e9) < 1e5).all()
    assert np.isnan(run.series["val/loss"].wall_times).all()
    assert np.array_equal(run.series["odd"].values, [math.nan, math.inf, -math.inf, 0], equal_nan=True)
    assert run.series["train/step"].values.tolist() == [100, 101, 102, 103]
    assert run.hparams == {"lr": 0.01, "optim.name": "adam", "layers": "[8, 4]"}
    assert {each[:3] for each in run.contents} >= {("phase", "text", 4), ("picture.png", "image", 1)}
    assert "passed over 1 plot ('roc.json'), 1 summary value ('test/accuracy')" in [n.message for n in runs.notices]


def test_the_folder_of_curves_has_the_settings_above_it():
    os.chdir("project/dvclive/plots/metrics")
    (run,) = tbbridge.read(".").values()
    assert "train/loss" in run.series
    assert run.hparams["lr"] == 0.01


def test_an_archive_reads_as_its_folder():
    shutil.make_archive("project", "zip", "project")
    assert dict(tbbridge.read("zip://::project.zip")) == dict(tbbridge.read("project"))
    assert dict(tbbridge.read("zip://dvclive/metrics.json::project.zip")) == dict(tbbridge.read("project/dvclive"))


def test_one_curve_by_name_is_a_table():
    (run,) = tbbridge.read("project/dvclive/plots/metrics/train/loss.tsv").values()
    assert list(run.series) == ["loss"]


@pytest.mark.parametrize("folder", ["old/dvclive/scalars", "old/dvclive"])
def test_layouts_before_version_1(folder):
    for tag in ("train/loss", "acc"):
        write(f"{folder}/{tag}.tsv", f"timestamp\tstep\t{tag}\r\n1650000000000\t0\t0.5\r\n1650000001500\t1\t0.25\r\n")
    runs = tbbridge.read("old")
    assert list(runs) == ["dvclive"]
    assert sorted(runs["dvclive"].series) == ["acc", "train/loss"]
    assert runs["dvclive"].series["acc"].wall_times.tolist() == [1650000000, 1650000001.5]


def test_other_tables_are_not_taken():
    write("mine/results/loss.tsv", "step\tloss\n0\t0.5\n1\t0.25\n")
    write("mine/metrics/scalars/acc.tsv", "step\tacc\n0\t0.125\n1\t0.75\n")
    write("mine/plots/metrics/both.tsv", "step\tloss\tacc\n0\t0.6\t0.1\n1\t0.3\t0.2\n")
    write("mine/plots/metrics/top.tsv", "step\ttop\n0\t0.7\n1\t0.9\n")
    assert sorted(tbbridge.read("mine")) == [".", "metrics/scalars/acc", "plots/metrics/both", "results/loss"]


def test_a_summary_with_no_curves_beside_it_is_a_table():
    write("mine/metrics.json", '{"loss": [0.5, 0.25]}')
    write("mine/plots/metrics/loss.png", "")
    assert list(tbbridge.read("mine/metrics.json")["metrics"].series) == ["loss"]


@pytest.mark.parametrize(
    ("text", "expected", "kinds"),
    [
        ("step\tx\n0\t0.5\n1700000000000\t1\t0.25\n", [(0, 0.5), (1, 0.25)], []),
        ("timestamp\tstep\tx\n1700000000000\t0\tTrue\n1\tFalse\n", [(0, 1), (1, 0)], []),
        ("step\tx\n0\t0.5\n1\t0.25", [(0, 0.5), (1, 0.25)], []),
        ("step\tx\n0\t0.5\n1", [(0, 0.5)], [NoticeKind.CUT_TAIL]),
        ("step\tx\n0\t0.5\n<<<<<<< HEAD\n1\t0.25\n", [(0, 0.5), (1, 0.25)], [NoticeKind.DAMAGED]),
    ],
)
def test_uneven_rows(text, expected, kinds):
    write("live/plots/metrics/x.tsv", text)
    runs = tbbridge.read("live", reporter=tbbridge.Reporter())
    assert points(runs["."].series["x"]) == expected
    assert [notice.kind for notice in runs.notices] == kinds
