"""`convert --follow`, as a real process."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request

import pytest

import tbbridge
from tbbridge.errors import OutputError, TbbridgeError, UsageError
from tbbridge.formats import get
from tbbridge.formats.growing import Joining, open_growing_sink
from tbbridge.formats.inputs import Context
from tbbridge.model import Run
from tbbridge.notices import Reporter
from tbbridge.storage import Output
from tbbridge.storage.tailing import GrowingFile
from tests.bridges.trees import event_log
from tests.formats.log.helpers import by_rich, lines, reports
from tests.support import COMMAND, cli, curve, files_in, free_port, require_module, require_posix


def log(first, last):
    return "".join(f"step {i} loss {1 / (i + 1):.4f}\n" for i in range(first, last + 1)).encode()


@contextlib.contextmanager
def running(*words, **options):
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def following(source, *options, **settings):
    return running(*COMMAND, "convert", source, "--follow", *options, **settings)


def interrupt(process):
    require_posix()
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0, process.stderr.read()


def steps_in(output, tag="loss"):
    try:
        (run,) = tbbridge.read(output, reporter=Reporter()).values()
    except TbbridgeError:
        return []
    return run.series[tag].steps.tolist()


def eventually(look, expected):
    deadline = time.monotonic() + 90
    while look() != expected and time.monotonic() < deadline:
        time.sleep(0.2)
    assert look() == expected


def add(path, data):
    with open(path, "ab") as file:
        file.write(data)


def test_a_pipe_feeds_a_running_tensorboard_and_passes_through(tmp_path):
    require_module("tensorboard")
    port = free_port()

    def shown():
        url = f"http://127.0.0.1:{port}/data/plugin/scalars/scalars?run=stdin&tag=loss"
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=20) as reply:
                return [step for _, step, _ in json.load(reply)]
        except OSError:
            return []

    (tmp_path / "out").mkdir()
    board = ["-m", "tensorboard.main", "--logdir=out", "--host=127.0.0.1", f"--port={port}", "--reload_interval=1"]
    with running(sys.executable, *board), following("-", "--to", "tfevents", "-o", "out", stdin=subprocess.PIPE) as tb:
        for first, last in ((1, 3), (4, 6)):
            sent = log(first, last) + b"\xff\x00 no sense ]]] 1e999\n"
            tb.stdin.write(sent)
            tb.stdin.flush()
            assert tb.stdout.read(len(sent)) == sent
            eventually(shown, list(range(1, last + 1)))
        interrupt(tb)
    assert steps_in("out") == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("target", ["tfevents", "visualdl"])
def test_a_file_is_followed_through_rotation_and_a_restart_adds_no_duplicates(tmp_path, target):
    require_posix()
    path, options = tmp_path / "train.log", ("--to", target, "-o", "out", "--rename", "loss", "cost")
    path.write_bytes(log(1, 3))
    with following(path, *options) as process:
        eventually(lambda: steps_in("out", "cost"), [1, 2, 3])
        add(path, log(4, 4))
        path.rename(tmp_path / "train.log.1")
        path.write_bytes(log(5, 6) + b"step 7 loss 0.1")
        eventually(lambda: steps_in("out", "cost"), [1, 2, 3, 4, 5, 6])
        interrupt(process)
    assert steps_in("out", "cost") == [1, 2, 3, 4, 5, 6]
    add(path, b"25\n")
    with following(path, *options) as process:
        eventually(lambda: steps_in("out", "cost"), [1, 2, 3, 4, 5, 6, 7])
        interrupt(process)
    assert tbbridge.read("out")["train"].series["cost"].values[-1] == 0.125


def test_the_end_of_a_pipe_ends_it_and_a_replay_adds_nothing():
    for last in (3, 5):
        done = cli("convert", "-", "--to", "tfevents", "--follow", input=log(1, last).decode().rstrip())
        assert done.stdout == log(1, last).decode().rstrip()
    assert steps_in("stdin-tfevents") == [1, 2, 3, 4, 5]


def loss_by_run(output):
    return {name: run.series["loss"].values.tolist() for name, run in tbbridge.read(output).items()}


def training(*losses, first=1):
    return "".join(f"step {step} loss {loss}\n" for step, loss in enumerate(losses, first))


def test_each_further_training_on_a_pipe_is_a_run_of_its_own():
    def follow(text, *source):
        return cli("convert", *(source or "-"), "--to", "tfevents", "-o", "out", "--follow", input=text).stderr

    follow(training(0.5, 0.25))
    assert "this one is the run 'stdin-2'" in follow(training(0.5, 0.75))
    assert "this one is the run 'stdin-3'" in follow(training(0.125, 0.25, first=100))
    assert "a viewer may hide earlier points" in follow(training(1.5, 2.5), "--as", "stdin", "-")
    assert loss_by_run("out") == {"stdin": [0.5, 0.25, 1.5, 2.5], "stdin-2": [0.5, 0.75], "stdin-3": [0.125, 0.25]}


def test_two_trainings_that_start_alike_part_when_they_differ():
    first, second = new_sink(Joining.IF_REPLAYED), new_sink(Joining.IF_REPLAYED)
    for sink, values in ((first, [1]), (second, [1]), (second, [1, 3]), (first, [1, 2]), (second, [1, 3, 4])):
        show(sink, loss=curve(values))
    assert loss_by_run("out") == {"a": [1, 3, 4], "a-2": [1, 2]}


def test_a_file_goes_on_with_its_run_unless_it_starts_over():
    for series in (curve([1, 2]), curve([3], steps=[2]), curve([4, 5])):
        show(new_sink(Joining.IF_LATER), loss=series)
    assert loss_by_run("out") == {"a": [1, 2, 3], "a-2": [4, 5]}


def test_a_run_that_appears_later_does_not_replace_its_namesake():
    tbbridge.write(Run("b", {"loss": curve([9])}), "out", to_format="columns")
    sink = open_growing_sink(get("columns"), Output("out"), Context(Reporter(), {}))
    show(sink, loss=curve([1]))
    sink.add(Run("b", {"loss": curve([2])}))
    with pytest.raises(OutputError, match="already holds this run"):
        show(sink, loss=curve([1, 2]))
    assert loss_by_run("out") == {"a": [1, 2], "b": [9]}


def test_what_a_followed_folder_loses_stays_in_a_file_that_nobody_else_may_write():
    older = event_log("runs/a", [1.0, 2.0])
    event_log("runs/b", [5.0])
    with following("runs", "-o", "all.csv") as process:
        eventually(lambda: os.path.exists("all.csv"), True)
        assert "another tbbridge command" in cli("convert", "runs", "-o", "all.csv", "--follow", status=1).stderr
        older.unlink(), shutil.rmtree("runs/b")
        event_log("runs/a", [3.0], name="events.out.tfevents.1700000002.host", first_step=2)
        eventually(lambda: loss_by_run("all.csv"), {"a": [1, 2, 3], "b": [5]})
        interrupt(process)


def test_the_training_goes_on_when_the_output_cannot_be_written(tmp_path):
    (tmp_path / "out").mkdir()
    with following("-", "--to", "tfevents", "-o", "out", stdin=subprocess.PIPE) as process:
        assert b"following" in process.stderr.readline()
        (tmp_path / "out" / "stdin").write_text("in the way")
        process.stdin.write(log(1, 3))
        process.stdin.flush()
        assert b"still following" in process.stderr.readline()
        shown, _ = process.communicate(log(4, 5), timeout=60)
    assert (shown, process.returncode) == (log(1, 5), 1)


def test_other_sources_and_targets_are_read_and_written_anew(tmp_path):
    (tmp_path / "runs").mkdir()
    table = tmp_path / "runs" / "a.csv"
    table.write_text("step,loss\n" + lines("{i},{v}", 3))
    with following("runs", "-o", "all.jsonl") as process:
        eventually(lambda: steps_in("all.jsonl"), [1, 2, 3])
        add(table, b"4,0.5\n")
        eventually(lambda: steps_in("all.jsonl"), [1, 2, 3, 4])
        interrupt(process)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"reduce": "mean"}, "--reduce needs the whole run"), ({"output": "-", "to_format": "csv"}, "give -o a file")],
)
def test_what_cannot_be_followed_is_refused(options, message):
    with pytest.raises(UsageError, match=message):
        tbbridge.convert("-", follow=True, **{"to_format": "tfevents"} | options)


def test_a_file_that_is_emptied_or_replaced_by_a_longer_copy(tmp_path):
    require_posix()
    path = tmp_path / "a.log"
    path.write_bytes(b"one\n")
    with contextlib.closing(GrowingFile(str(path))) as growing:
        assert growing.read(0) == b"one\n"
        path.write_bytes(b"two, longer\n")
        assert growing.read(0) == b"two, longer\n"
        (tmp_path / "copy").write_bytes(b"two, longer\nthree\n")
        (tmp_path / "copy").replace(path)
        assert growing.read(0) == b"three\n"
        assert growing.read(0) == b""


def test_a_bar_gives_its_point_only_when_it_is_done_with():
    follower = get("log").open_follower("train.log", Context(Reporter(), {}))
    follower.feed(b"Epoch 1/2\n2/2 [====] - loss: 0.5\nEpoch 2/2\n1/2 [=>..] - loss: 0.9\r2/2")
    assert follower.snapshot(Reporter()).series["loss"].values.tolist() == [0.5]
    follower.feed(b" [====] - loss: 0.25\n")
    assert follower.snapshot(Reporter()).series["loss"].values.tolist() == [0.5, 0.25]


def show(sink, **curves):
    sink.add(Run("a", curves))
    sink.checkpoint()
    return files_in("out")


def new_sink(joining=Joining.ALWAYS):
    return open_growing_sink(get("tfevents"), Output("out"), Context(Reporter(), {}), joining)


def test_points_are_appended_until_one_must_be_taken_back():
    sink = new_sink()
    ((name, first),) = show(sink, loss=curve([1, 2])).items()
    assert show(sink, loss=curve([1, 2, 3]))[name].startswith(first)
    (new_name,) = show(sink, loss=curve([1, 2, 3], steps=[10, 20, 30]))
    assert new_name > name
    assert steps_in("out") == [10, 20, 30]


def test_a_cut_tail_is_mended_and_equal_points_are_counted(tmp_path):
    (name,) = show(new_sink(), loss=curve([1, 1], steps=[5, 5]))
    add(tmp_path / "out" / name, b"\x30\0\0")
    show(new_sink(), loss=curve([1, 1, 1], steps=[5, 5, 5]))
    assert tbbridge.read("out", strict=True)["a"].series["loss"].steps.tolist() == [5, 5, 5]


def test_another_program_s_event_file_is_never_replaced(tmp_path):
    (name,) = show(new_sink(), loss=curve([1]))
    (tmp_path / "out" / name).rename(tmp_path / "out" / "a" / "events.out.tfevents.1.host")
    with pytest.raises(OutputError):
        show(new_sink(), loss=curve([2]))


def test_the_last_wrapped_message_arrives_without_another_after_it():
    with following("-", "--to", "tfevents", "-o", "out", stdin=subprocess.PIPE) as process:
        process.stdin.write(by_rich(reports()).encode())
        process.stdin.flush()
        eventually(lambda: steps_in("out", "val_loss"), [1, 2, 3, 4])


@pytest.mark.parametrize("has_room", [True, False])
def test_a_long_log_reads_the_same_with_its_numbers_on_disk(has_room, monkeypatch):
    monkeypatch.setattr("tbbridge.formats.log.shapes.packing._CHUNK_SIZE", 1000)
    files, make = [], tempfile.TemporaryFile
    monkeypatch.setattr(tempfile, "tempdir", "." if has_room else "missing")
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **options: files.append(make(**options)) or files[-1])
    follower = get("log").open_follower("train.log", Context(Reporter(), {}))
    for first in range(0, 3000, 500):
        follower.feed(log(first, first + 499))
        assert len(follower.snapshot(Reporter()).series["loss"]) >= first
    follower.close()
    loss = follower.snapshot(Reporter()).series["loss"]
    assert loss.steps.tolist() == list(range(3000))
    assert loss.values.tolist() == [float(f"{1 / (step + 1):.4f}") for step in range(3000)]
    assert [file.seek(0, os.SEEK_END) > 8 * 2000 for file in files] == [True] * has_room
