"""Stores that real clients wrote, and the earliest layout."""

import json
import math
import os
import shutil
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest

import tbbridge
from tbbridge.errors import SourceError
from tbbridge.notices import NoticeKind
from tests.support import FIXTURES, files_in

STORES = ["0.5-local", "0.7-offline", "0.10-local", "0.10-offline"]


def store(name):
    """A copy of the store in `project/swanlog`, and its runs' folders from the first on."""
    shutil.copytree(FIXTURES / "trackers" / "swanlab" / name, "project/swanlog")
    return sorted(Path("project/swanlog").glob("run-*"))


def read(*sources):
    return tbbridge.read(*sources, reporter=tbbridge.Reporter())


def warnings(runs):
    return [notice for notice in runs.notices if notice.is_warning]


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content if isinstance(content, bytes) else content.encode())


def entry(step, value):
    return {"index": step, "data": value, "create_time": "2024-01-01T00:00:01.500000"}


def write_backup(day, name, steps):
    """A record file as 0.7 writes it, always with the same id."""
    records = [("Experiment", {"id": "seeded", "name": name})]
    records += [("Scalar", {"key": "loss", "metric": entry(step, 0.5)}) for step in steps]
    content = b":SWL\xd6\xe1\x01"
    for kind, data in records:
        payload = json.dumps({"model_type": kind, "data": data}).encode()
        content += struct.pack("<IHB", zlib.crc32(b"\1" + payload), len(payload), 1) + payload
    write(f"swanlog/run-2024010{day}_000000-seeded/backup.swanlab", content)


@pytest.mark.parametrize("name", STORES)
def test_a_run_is_read_whole_from_every_level_and_nothing_changes(name):
    folder = store(name)[0]
    before = files_in("project")
    runs = read("project")
    run = runs["swanlog/whole"]
    is_new = name.startswith("0.10")
    assert not warnings(runs)
    assert set(run.series) == {"train/loss", "odd", "准确率 é", "val/loss" if is_new else "val.loss"}
    assert run.series["train/loss"].steps.tolist() == [0, 10, 20, 30]
    assert run.series["train/loss"].values.tolist() == [1, 1 / 2, 1 / 3, 1 / 4]
    assert (abs(run.series["train/loss"].wall_times - 1798229400) < 600).all()
    odd = [math.nan, math.inf, -math.inf if is_new else math.inf, 0]  # earlier clients drop the sign
    assert np.array_equal(run.series["odd"].values, odd, equal_nan=True)
    assert run.hparams == {"lr": 0.01, "optim.name": "adam", "layers": "[8, 4]", "late": True}
    assert {each[:3] for each in run.contents} >= {("picture", "image", 1), ("words", "text", 1)}
    for source in ("project/swanlog", folder, *folder.glob("*.swanlab"), *folder.parent.glob("runs.swanlab")):
        same = read(source)["whole"]
        assert (same.series, same.hparams) == (run.series, run.hparams)
    assert files_in("project") == before
    os.chdir(folder)
    assert [(each.name, each.series) for each in read(".").values()] == [("whole", run.series)]


def test_a_resumed_run_is_one_and_a_killed_run_keeps_its_whole_records():
    folders = store("0.10-offline")
    runs = read("project/swanlog")
    assert list(runs) == ["whole", "killed", "resumed"]
    assert runs["resumed"].series["loss"].values.tolist() == [1 / (step + 2) for step in range(4)]
    assert runs["killed"].series["loss"].steps.tolist() == list(range(131))
    assert [notice.kind for notice in runs.notices] == [NoticeKind.CUT_TAIL]
    assert dict(read(folders)) == dict(runs)


def test_a_killed_run_has_its_last_points_from_the_curve_files():
    store("0.10-local")
    assert read("project")["swanlog/killed"].series["loss"].steps.tolist() == list(range(150))


@pytest.mark.parametrize("inside", ["project", "run"])
def test_an_archive_reads_as_its_folder(inside):
    folder = store("0.10-offline")[0]
    source = folder if inside == "run" else "project"
    shutil.make_archive("packed", "zip", source)
    assert dict(read("zip://::packed.zip")) == dict(read(source))


def test_a_record_file_is_read_wherever_it_lies_and_takes_nothing_else():
    shutil.copy(next(store("0.10-offline")[0].glob("*.swanlab")), "project/copy.swanlab")
    shutil.rmtree("project/swanlog")
    write("project/logs/other.csv", "step,acc\n0,0.125\n1,0.375\n")
    assert sorted(read("project")) == ["copy/whole", "logs/other"]
    assert list(read("project/copy.swanlab")) == ["whole"]


@pytest.mark.parametrize("database", [None, b"something else"])
def test_without_the_database_curves_are_numbered_with_a_warning(database):
    (folder,) = store("0.5-local")
    os.remove("project/swanlog/runs.swanlab")
    if database:
        write("project/swanlog/runs.swanlab", database)
    runs = read("project/swanlog")
    assert runs[folder.name].series["0"].values.tolist() == [1, 1 / 2, 1 / 3, 1 / 4]
    assert "are named by number" in warnings(runs)[-1].message


def test_the_earliest_layout_has_names_in_its_folders_and_times_in_utc():
    folder = "swanlog/run-20240101_080000-ab12cd34"
    for step, size in enumerate((1000, 2000, 10000)):
        write(f"{folder}/logs/train%2Floss/{size}.json", json.dumps({"data": [entry(step, 1 / (step + 1))]}))
    write(f"{folder}/logs/val/acc/1000.json", json.dumps({"data": [entry(0, "NaN")]}))
    write(f"{folder}/logs/cut/1000.json", '{"data": [{"ind')
    write(f"{folder}/output.log", "SwanLab INFO [2024-01-01 08:00:00,000] Experiment_name: first\r\n")
    write(f"{folder}/console/2024-01-01.log", "".join(f"epoch {n} loss {0.9 / n:.3f}\n" for n in range(1, 9)))
    runs = read("swanlog")
    assert list(runs) == ["first"]
    assert sorted(runs["first"].series) == ["train/loss", "val/acc"]
    assert runs["first"].series["train/loss"].steps.tolist() == [0, 1, 2]
    assert runs["first"].series["train/loss"].wall_times[0] == 1704067201.5
    assert [Path(notice.path).parent.name for notice in warnings(runs)] == ["cut"]


def test_runs_that_drew_one_id_from_one_seed_stay_apart():
    write_backup(1, "a", [5, 10])
    write_backup(2, "a", [15, 20])
    write_backup(3, "a", [10, 20, 30])
    write_backup(4, "/out/b", [40])
    steps = {name: run.series["loss"].steps.tolist() for name, run in read("swanlog").items()}
    assert steps == {"a": [5, 10, 15, 20], "a-20240103_000000-seeded": [10, 20, 30], "out/b": [40]}


def test_a_file_that_is_too_new_costs_only_its_run():
    write_backup(1, "a", [0, 1])
    write(newer := "swanlog/run-20240102_000000-x/run-x.swanlab", b":SWL\xd6\xe1\x09")
    runs = read("swanlog")
    assert list(runs) == ["a"]
    assert "version 9 of SwanLab's format" in warnings(runs)[0].message
    with pytest.raises(SourceError, match="too new"):
        read(newer)


def test_the_folders_of_wandb_are_not_taken():
    write("wandb/run-20240101_000000-abcd1234/files/history.csv", "step,loss\n0,0.5\n1,0.25\n")
    write("wandb/run-20240101_000000-abcd1234/logs/debug.log", "started\n")
    assert list(read("wandb")) == ["run-20240101_000000-abcd1234/files/history"]
