import json
import shutil
from pathlib import Path

import pytest

from tests.formats.trackers.offline import SETTINGS, STORES, points, read, said

STORE = STORES / "clearml"
(ZIP,) = STORE.glob("*.zip")
FOLDER = ZIP.with_suffix("")
CURVES = {"loss/train": "0:2.5 10:1.25 20:0 30:0 40:0", "précision/验证/top1": "41:0.5", "lr": "41:0.01"}


@pytest.mark.parametrize("source", [ZIP, FOLDER, FOLDER / "task.json", FOLDER / "metrics.jsonl", [ZIP, FOLDER]])
def test_a_task_is_one_run_however_it_is_given(source):
    runs, notices = read(source)
    assert list(runs) == ["adam"]
    assert points(runs["adam"]) == CURVES
    assert runs["adam"].hparams == SETTINGS | {"Data.seed": 3}
    assert 1.7e9 < runs["adam"].series["lr"].wall_times[0] < 1.9e9
    assert [each.kind for each in runs["adam"].contents if each.kind != "scalar"] == ["image", "plot"]
    replaced, unread = said(notices)
    assert replaced.startswith("ClearML stored NaN or infinite values of 'adam' as 0.0")
    assert "1 summary value ('test accuracy')" in unread


def test_a_project_gives_each_task_once_and_nothing_of_its_uploads():
    shutil.copytree(STORE, "cache/offline")
    Path("cache/offline", FOLDER.name, "data/table.csv").write_text("step,loss\n1,0.5\n2,0.25\n")
    runs, _ = read(".")
    assert list(runs) == ["cache/offline/adam", "cache/offline/killed"]
    assert points(runs["cache/offline/killed"]) == CURVES


def test_a_task_that_was_killed_as_it_wrote_keeps_its_points():
    folder = Path(shutil.copytree(FOLDER, FOLDER.name))
    shutil.copy(ZIP, ".")
    (folder / "task.json").write_text('{"execution": {')
    with (folder / "metrics.jsonl").open("a") as stream:
        stream.write('[{"timestamp": 17')
    runs, notices = read(".")
    (run,) = runs.values()
    assert points(run) == CURVES
    assert said(notices)[0] == "its task.json is cut short or is no JSON object"
    assert said(notices)[1].endswith("is unfinished, and is skipped")


def test_lines_stay_apart_and_the_monitor_is_no_curve():
    event = {"task": "offline-1", "type": "training_stats_scalar", "timestamp": 1, "iter": 1}
    lines = [("a/b", "c"), ("a", "b/c"), (":monitor:gpu", "load")]
    events = [event | {"metric": chart, "variant": line, "value": n} for n, (chart, line) in enumerate(lines)]
    Path("metrics.jsonl").write_text(json.dumps(events) + "\n")
    runs, notices = read(".")
    assert points(runs["1"]) == {"a/b/c": "1:0", "a (b/c)": "1:1"}
    assert said(notices) == ["passed over 1 system value (':monitor:gpu/load')"]
