"""Several writers of one output, writers that are killed, and what replacing a file keeps."""

import os
import shutil
import stat
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tbbridge
from tbbridge import OutputError, Reporter, SourceError
from tbbridge.storage.locking import locked
from tests.bridges.edit.faults import killed_at, operations_of
from tests.bridges.trees import WRITABLE, event_log, messages, output_for
from tests.support import COMMAND, SAMPLES, cli, files_in, require_posix, run_of

FOLDERS = ["tfevents", "visualdl", "visualdl1", "columns"]


def values(location, **options):
    runs = tbbridge.read(location, reporter=Reporter(), **options)
    return {(name, tag): series.values.tolist() for name, run in runs.items() for tag, series in run.series.items()}


def private_names(folder):
    return [path.name for path in Path(folder).rglob(".tbbridge*") if "update" not in path.name]


def test_updates_that_start_together_each_add_their_run():
    for name in "abcd":
        event_log(f"{name}/{name}")
    with locked("all.parquet", Reporter(), is_folder=False):
        commands = [[*COMMAND, "convert", name, "-o", "all.parquet", "--update"] for name in "abcd"]
        processes = [subprocess.Popen(command, stderr=subprocess.PIPE) for command in commands]
        said = [process.stderr.readline() for process in processes]
    assert [process.communicate(timeout=120) and process.returncode for process in processes] == [0] * 4
    assert all(b"waiting for another tbbridge command" in line for line in said)
    assert sorted(tbbridge.read("all.parquet")) == list("abcd")
    assert private_names(".") == []


@pytest.mark.parametrize("output", ["out", "zip://::out.zip"])
def test_threads_that_write_to_one_folder_lose_no_run(output):
    start = threading.Barrier(8)

    def write(number):
        start.wait()
        tbbridge.write(run_of(f"run{number}", loss=[number]), output, to_format="visualdl1")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(8)))
    assert values(output, strict=True) == {(f"run{number}", "loss"): [number] for number in range(8)}


def test_a_write_within_a_write_does_not_wait_for_itself():
    def runs(output):
        tbbridge.write(run_of("inner", loss=[1]), output, to_format="tfevents" if output == "out" else None)
        yield run_of("outer", loss=[2])

    tbbridge.write(runs("out"), "out", to_format="tfevents")
    assert sorted(tbbridge.read("out")) == ["inner", "outer"]
    with pytest.raises(OutputError, match="something else wrote it meanwhile"):
        tbbridge.write(runs("out.csv"), "out.csv")
    assert list(tbbridge.read("out.csv")) == ["inner"]


@pytest.mark.parametrize("flag", ["force", "update"])
@pytest.mark.parametrize("to_format", FOLDERS)
def test_after_a_kill_at_any_moment_the_same_command_finishes_the_job(to_format, flag, quick):
    def convert():
        tbbridge.convert("runs", "out", to_format=to_format, reporter=Reporter(), **{flag: True})

    event_log("runs/a", first_step=10), event_log("runs/a", tag="acc", name="events.out.tfevents.1700000001.host")
    convert()
    shutil.copytree("out", "old")
    event_log("runs/a", [7.0], tag="lr", name="events.out.tfevents.1600000000.host", first_step=-5), event_log("runs/b")
    for number in range(len(operations_of(convert))):
        shutil.rmtree("out"), shutil.copytree("old", "out")
        killed_at(number, convert)
        runs = tbbridge.read("out", reporter=Reporter())
        assert values("out") in (values("old"), values("runs")) or "run it again" in messages(runs)
        convert()
        assert values("out", strict=True) == values("runs")
        assert private_names("out") == []


def test_an_interrupted_swap_never_replaces_what_was_written_since():
    def replace():
        tbbridge.write(run_of("a", acc=[3], loss=[4]), "out", to_format="columns", force=True)

    tbbridge.write(run_of("a", acc=[1], loss=[2]), "out", to_format="columns")
    shutil.copytree("out", "old")
    moves = [number for number, (name, _) in enumerate(operations_of(replace)) if name == "replace"]
    shutil.rmtree("out"), shutil.copytree("old", "out")
    killed_at(moves[1], replace)
    with pytest.raises(SourceError, match="run it again"):
        tbbridge.rename("out", "loss", "cost")
    tbbridge.write(run_of(".", acc=[5], loss=[6]), "out/a", to_format="columns", force=True)
    report = tbbridge.write(run_of("b", loss=[7]), "out", to_format="columns", reporter=Reporter())
    assert "some have changed since" in messages(report)
    assert values("out", strict=True) == {("a", "acc"): [5], ("a", "loss"): [6], ("b", "loss"): [7]}


def test_a_default_output_is_not_read_as_a_source_after_a_kill(quick):
    def convert():
        tbbridge.convert(".", "copy", to_format="tfevents", force=True, reporter=Reporter())

    event_log("a")
    for number in range(len(operations_of(convert))):
        shutil.rmtree("copy")
        killed_at(number, convert)
        convert()
        assert list(tbbridge.read("copy")) == ["a"]


@pytest.mark.parametrize("to_format", [name for name in WRITABLE if name != "mlflow"])
def test_a_private_output_stays_private(to_format):
    require_posix()

    def files():
        return [path for path in (output, *output.rglob("*")) if path.is_file()]

    output = Path(output_for(to_format))
    event_log("runs/a", first_step=10)
    tbbridge.convert("runs", output, to_format=to_format)
    for path in files():
        path.chmod(0o600)
    event_log("runs/a", tag="acc", name="events.out.tfevents.1600000000.host")
    tbbridge.convert("runs", output, to_format=to_format, force=True)
    assert {stat.S_IMODE(path.stat().st_mode) for path in files()} == {0o600}


@pytest.mark.parametrize(("to_format", "sample"), [("tfevents", "torch_writer"), ("visualdl", "vdl2_all_kinds")])
def test_undo_brings_back_a_trainers_log_that_force_replaced(to_format, sample):
    shutil.copytree(SAMPLES / sample, "lab/a")
    before = files_in("lab")
    report = tbbridge.write(run_of(".", loss=[1]), "lab/a", to_format=to_format, force=True, reporter=Reporter())
    assert "`tbbridge undo`" in messages(report)
    assert tbbridge.read("lab/a")["."].points == 1
    assert "convert --force" in cli("undo", "lab").stderr
    assert files_in("lab") == before


def test_our_own_files_are_replaced_without_a_backup():
    for _ in range(2):
        tbbridge.write(run_of("a", loss=[1]), "out", to_format="tfevents", force=True)
    assert private_names("out") == []


def test_a_log_that_its_trainer_has_open_is_not_replaced():
    require_posix()
    with open(event_log("out/a"), "ab"), pytest.raises(OutputError, match="open"):
        tbbridge.write(run_of("a", loss=[1]), "out", to_format="tfevents", force=True)
    assert os.listdir("out/a") == ["events.out.tfevents.1700000000.host"]


def test_replacing_a_trainers_log_can_be_finished_and_undone_after_a_kill_at_any_moment(quick):
    def replace():
        tbbridge.write(run_of("a", loss=[9]), "out", to_format="tfevents", force=True, reporter=Reporter())

    event_log("old/a")
    shutil.copytree("old", "out")
    for number in range(len(operations_of(replace))):
        shutil.rmtree("out"), shutil.copytree("old", "out")
        killed_at(number, replace)
        replace()
        assert values("out", strict=True) == {("a", "loss"): [9]}
        tbbridge.undo("out", reporter=Reporter())
        assert files_in("out") == files_in("old")


def test_undo_takes_back_only_the_last_replacement_in_a_folder():
    def replace(started):
        run = tbbridge.Run(".", {"loss": tbbridge.Series([0], [started], [1.0])})
        tbbridge.write(run, "lab", to_format="tfevents", force=True, reporter=Reporter())

    first_training = event_log("lab")
    replace(1800000000.0), replace(1800000001.0)
    second_training = event_log("lab", name="events.out.tfevents.1800000002.host")
    replace(1800000003.0)
    tbbridge.undo("lab", reporter=Reporter())
    assert second_training.exists()
    assert not first_training.exists()
