"""A run with `sync_tensorboard` is one run, whichever of its copies are at hand."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import tbbridge
from tbbridge.notices import Reporter

WHOLE = {
    "train/loss": [(10, 1 / 10), (20, 1 / 20), (30, 1 / 30), (30, 7)],
    "val/loss": [(10, 2 / 10), (20, 2 / 20), (30, 2 / 30)],
    "global_step": [(10, 10), (20, 20), (30, 30)],
}


def read(source, **options):
    return tbbridge.read(source, reporter=Reporter(), **options)


def assert_holds(runs, expected):
    (run,) = runs.values()
    assert run.hparams == {"lr": 0.5}
    assert set(run.series) == {*expected, "own"}
    for tag, points in expected.items():
        assert np.allclose(np.column_stack([run.series[tag].steps, run.series[tag].values]), points)


def cut(file, size):
    file.write_bytes(file.read_bytes()[:-size])


@pytest.fixture
def moved(projects):
    """The project in another place, where its links lead nowhere."""
    shutil.copytree(projects / "synced", "moved", symlinks=True)
    for link in Path("moved/wandb").rglob("*tfevents*"):
        link.unlink()
        link.symlink_to("gone")
    return Path("moved")


@pytest.mark.parametrize("folders", [["."], ["wandb"], ["runs", "wandb"]])
def test_linked_event_files_are_read_once(projects, folders):
    runs = read([projects / "synced" / folder for folder in folders])
    assert_holds(runs, WHOLE)
    assert any("each point once" in notice.message for notice in runs.notices)
    assert ("train/sample/text_summary", "text") in {content[:2] for run in runs.values() for content in run.contents}


def test_copies_in_place_of_links_are_read_once(projects):
    shutil.copytree(projects / "synced", "copied", ignore=shutil.ignore_patterns("latest-run", "*.log"))
    cut(next(Path("copied/runs/train").iterdir()), 150)
    assert_holds(read("copied"), WHOLE)


def test_the_history_fills_in_what_an_event_file_lost(moved):
    assert_holds(read(moved), WHOLE)
    cut(next((moved / "runs/val").iterdir()), 20)
    assert_holds(read(moved), WHOLE)


def test_a_later_value_at_one_step_survives_in_the_history(moved):
    file = next((moved / "runs/train").iterdir())
    cut(file, file.stat().st_size - file.read_bytes().rindex(b"loss"))
    assert_holds(read(moved), WHOLE)


def test_the_history_alone_is_at_the_events_steps(moved):
    shutil.rmtree(moved / "runs")
    assert_holds(read(moved), WHOLE | {"train/loss": [(10, 1 / 10), (20, 1 / 20), (30, 7)]})


def test_the_event_files_fill_in_what_a_crash_kept_from_the_history(projects):
    shutil.copytree(projects / "synced/wandb", "wandb", symlinks=True)
    (file,) = Path("wandb").glob("offline*/*.wandb")
    content = file.read_bytes()
    file.write_bytes(content[: content.rindex(b"global_step")])
    assert_holds(read("wandb"), WHOLE)


def test_other_event_files_stay_runs_of_their_own(moved):
    shutil.copytree(moved / "runs/val", moved / "elsewhere")
    assert [name.partition("/")[0] for name in read(moved)] == ["elsewhere", "wandb"]
    assert list(read(moved, from_format="tfevents")) == ["elsewhere", "runs/train", "runs/val"]


def test_the_event_files_can_still_be_edited_and_their_media_extracted(moved):
    tbbridge.rescale(moved, "loss", 2, reporter=Reporter())
    doubled = {tag: [(step, 2 * value) for step, value in WHOLE[tag]] for tag in ("train/loss", "val/loss")}
    assert_holds(read(moved), WHOLE | doubled)
    assert tbbridge.extract(moved, "media", reporter=Reporter()).written == {"text": 1}


def test_step_from_the_event_step_changes_no_synced_curve(projects):
    (run,) = read(projects / "synced", step_from="global_step").values()
    assert run.series["val/loss"].steps.tolist() == [10, 20, 30]


def test_the_media_of_synced_event_files_come_along(projects):
    report = tbbridge.convert(projects / "synced", "out", to_format="visualdl", verify=True, reporter=Reporter())
    assert report.copied["text"]
    assert "text" not in report.left_behind
    assert tbbridge.diff(projects / "synced", "out", reporter=Reporter()).media == report.copied["text"]
