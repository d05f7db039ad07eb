"""Files that the real client wrote offline: today's client here and now, and an old one's from the fixtures."""

import json
import math
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

import tbbridge
from tbbridge.errors import DamageError, SourceError
from tbbridge.notices import NoticeKind, Reporter
from tests.formats.wandb.client import job
from tests.support import FIXTURES

JOB = Path(__file__).with_name("wandb_job.py")
OLD_FILE = FIXTURES / "wandb" / "run-client-0.13.wandb"


@pytest.mark.parametrize("client", ["old", "json", "typed"])
def test_history_and_config_are_read_whole(client, tmp_path):
    if client == "old":
        shutil.copy(OLD_FILE, tmp_path)
    else:
        with job(JOB, tmp_path, client) as process:
            assert process.wait(120) == 0
    runs = tbbridge.read(tmp_path)
    (run,) = runs.values()
    assert not [notice for notice in runs.notices if notice.is_warning]
    assert {tag: series.steps.tolist() for tag, series in run.series.items()} == {
        "train/loss": [0, 10, 20, 30, 40],
        "val.top.1": [0, 10, 20, 30, 40],
        "done": [50],
        "odd": [50, 2**40],
    }
    assert run.series["train/loss"].values.tolist() == [1, 1 / 2, 1 / 3, 1 / 4, 1 / 5]
    assert run.series["train/loss"].wall_times.tolist() == [1.7e9 + step for step in range(5)]
    assert np.array_equal(run.series["odd"].values, [math.nan, -math.inf], equal_nan=True)
    assert json.loads(run.hparams.pop("optimizer.betas")) == [0.9, 0.99]
    assert run.hparams == {"lr": 0.001, "optimizer.name": "adam", "amp": True, "epochs": 3}
    assert {(c.tag, c.kind, c.records) for c in run.contents} >= {("note", "text", 1), ("weights", "histogram", 1)}


def test_a_killed_job_gives_all_that_reached_the_disk(tmp_path):
    with job(JOB, tmp_path, "crash") as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGKILL)
    (run,) = tbbridge.read(tmp_path, strict=True).values()
    loss = run.series["loss"]
    assert len(loss) > 100
    assert loss.steps.tolist() == list(range(len(loss)))
    assert (loss.values == loss.steps / 8).all()
    assert run.hparams["epochs"] == 3


def test_runs_are_named_after_their_folders_or_else_their_files():
    for path in ("wandb/offline-run-1/run-a.wandb", "gathered/run-b.wandb", "gathered/run-c.wandb"):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(OLD_FILE, path)
    Path("wandb/latest-run").symlink_to("offline-run-1")
    assert list(tbbridge.read(".")) == ["gathered/run-b", "gathered/run-c", "wandb/offline-run-1"]
    assert list(tbbridge.read("wandb", wandb_names=True)) == ["offline-run-1/brisk-river-7"]


def points_of(content):
    """The points that a file with this content gives, and the kinds of notice."""
    Path("run-x.wandb").write_bytes(content)
    reporter = Reporter()
    (run,) = tbbridge.read("run-x.wandb", reporter=reporter).values()
    points = {
        (tag, step, repr(value))
        for tag, series in run.series.items()
        for step, value in zip(series.steps.tolist(), series.values.tolist(), strict=True)
    }
    return points, {notice.kind for notice in reporter.notices} - {NoticeKind.PASSED_OVER}


def test_a_file_cut_anywhere_gives_more_the_later_the_cut_and_no_damage():
    content = OLD_FILE.read_bytes()
    whole, before = points_of(content)[0], set()
    for size in sorted({*range(content.index(b"xxxx"), len(content), 499), *range(32760, 32780)}):
        points, kinds = points_of(content[:size])
        assert before <= points <= whole
        assert kinds <= {NoticeKind.CUT_TAIL}
        before = points
    assert points_of(content[:32768])[1] == {NoticeKind.CUT_TAIL}


def test_a_changed_byte_costs_one_record_at_most_and_is_reported():
    content = OLD_FILE.read_bytes()
    whole = points_of(content)[0]
    for position in [*range(6), *range(7, content.index(b"xxxx"), 23), *range(32768, 32776)]:
        points, kinds = points_of(content[:position] + bytes([content[position] ^ 0x55]) + content[position + 1 :])
        assert points <= whole
        assert len({step for _, step, _ in whole - points}) <= 1
        assert kinds == {NoticeKind.DAMAGED}
    with pytest.raises(DamageError, match="damaged data"):
        tbbridge.read("run-x.wandb", strict=True)


def test_an_unknown_version_is_refused():
    content = OLD_FILE.read_bytes()
    with pytest.raises(SourceError, match="version 9"):
        points_of(content[:6] + b"\x09" + content[7:])


def test_what_is_not_carried_is_named(projects):
    report = tbbridge.convert(projects / "extras", "out.parquet", from_format="wandb", verify=True, reporter=Reporter())
    assert report.left_behind == {"table": 1}
    said = "\n".join(notice.message for notice in report.notices if notice.kind is NoticeKind.PASSED_OVER)
    for name in ("'baseline'", "'try 2'", "'seeds'", "'best'", "'model.txt'", "'calm-sea'", "1 artifact", "console"):
        assert name in said
    assert "'loss'" not in said
