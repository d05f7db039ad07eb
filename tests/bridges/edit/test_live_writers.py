"""Jobs whose writers open the file anew for each record: TensorBoard's `EventFileWriter` and VisualDL's `LogWriter`."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import tbbridge
from tbbridge import Run, TbbridgeError
from tbbridge.storage.transaction import appended
from tests.bridges.edit import logs
from tests.bridges.edit.faults import before_each_operation, in_child
from tests.bridges.edit.logs import EVENTS, numbers, simple_run, visible_files
from tests.support import FIXTURES, SAMPLES, curve, files_in, require_posix

_EVENT_FILE_WRITER = """
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.event_file_writer import EventFileWriter
writer = EventFileWriter("run")
def log(step):
    summary = {"value": [{"tag": "loss", "simple_value": step}]}
    writer.add_event(Event(wall_time=time.time(), step=step, summary=summary))
"""
_LOG_WRITER = """
from visualdl import LogWriter
writer = LogWriter("run")
def log(step):
    writer.add_scalar("loss", step, step)
"""
_LOOP = """
for line in sys.stdin:
    for step in line.split():
        log(int(step))
    writer.flush() if line.strip() else writer.close()
    print(flush=True)
"""


@pytest.fixture(autouse=True)
def without_waiting(monkeypatch):
    monkeypatch.setattr(appended, "_LONGEST_APPEND_SECONDS", 0)


@contextlib.contextmanager
def running(writer):
    """A job, as a function that has it log some steps, or close its writer if given none."""
    command = [sys.executable, "-c", f"import sys, time{writer}{_LOOP}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:

        def log(*steps):
            print(*steps, file=job.stdin, flush=True)
            assert job.stdout.readline() == "\n"

        log.pid = job.pid
        yield log


def append(path, data):
    with open(path, "ab") as stream:
        stream.write(data)


def test_the_process_in_the_name_of_an_event_file_stops_an_edit_unless_it_is_forced():
    with running(_EVENT_FILE_WRITER) as log:
        log(50, 51)
        before = files_in("run")
        with pytest.raises(TbbridgeError, match=rf"process {log.pid} \(python.*still running.*add --force"):
            tbbridge.rescale("run", "loss", 2)
        assert "still running" in logs.messages(tbbridge.rescale("run", "loss", 2, dry_run=True))
        assert files_in("run") == before

        now, host = int(time.time()), socket.gethostname()
        for number, rest in enumerate(
            [
                f"{now - 3600}.{host}.{log.pid}.0",  # from an earlier process with this number
                f"{now}.{host}x.{log.pid}.0",
                f"{now}.{host}.{log.pid}.0.v2",
                f"{now}.{host}.{os.getpid()}.0",
                f"{now}.{host}.999999999.0",
                f"{now}.tbbridge",
            ]
        ):
            simple_run(f"others/{number}", f"events.out.tfevents.{rest}")
        assert len(tbbridge.rescale("others", "loss", 2).files) == 6

        assert "appended unedited" in logs.messages(tbbridge.rescale("run", "loss", 2, force=True))
        log(52)
        tbbridge.undo("run")
        log(53)
    tbbridge.rescale("run", "loss", 2)
    assert [value.simple_value for value in logs.values_in("run", "loss")] == [100, 102, 104, 106]


def test_undo_keeps_what_visualdl_appended_between_and_after_edits_and_to_a_removed_file():
    with running(_LOG_WRITER) as log:
        log(1, 2)
        assert "`tbbridge undo` keeps those records" in logs.messages(tbbridge.rescale("run", "loss", 10))
        log(3)
        assert numbers("run", "loss") == [10, 20, 3]
        tbbridge.rename("run", "loss", "cost")
        log(4)
        tbbridge.write(Run(".", {"other": curve([1])}), "later", to_format="visualdl")
        later = next(Path("later").rglob("vdlrecords*")).rename("run/vdlrecords.9999999999.log")
        tbbridge.repair("run", restarts="stitch")
        assert list(visible_files("run")) == [later.name]
        log(5)
        for _ in range(3):
            planned, report = tbbridge.undo("run", dry_run=True), tbbridge.undo("run")
            assert "a job has appended" in logs.messages(report)
            assert planned.files == report.files
            assert all(os.path.getsize(file.path) == file.bytes_after for file in report.files)
        log(6)
    later.unlink()
    assert logs.visualdl_view("run") == {"loss": [(step, step) for step in range(1, 7)]}
    assert len(os.listdir("run")) == 1


def test_a_visualdl_writer_of_this_process_stops_even_a_forced_edit_until_it_is_closed():
    from visualdl import LogWriter

    with LogWriter("run") as writer:
        writer.add_scalar("loss", 1, 1)
        writer.flush()
        with pytest.raises(TbbridgeError, match=r"close\(\) first"):
            tbbridge.rescale("run", "loss", 2, force=True)
    assert "is lost if" in logs.messages(tbbridge.rescale("run", "loss", 2, no_backup=True))


@pytest.mark.parametrize(
    "edit",
    [lambda: tbbridge.rename("run", "loss", "a longer name"), lambda: tbbridge.drop("run", steps="5:")],
    ids=["longer", "start of the original"],
)
def test_an_undo_beside_a_busy_job_keeps_each_record_once_and_in_order_wherever_it_is_killed(edit):
    require_posix()
    path = simple_run()
    path.chmod(0o640)
    os.link(path, "snapshot")
    original = path.read_bytes()

    def prepare():
        shutil.rmtree("run")
        os.mkdir("run")
        os.link("snapshot", path)
        edit()
        append(path, b"<first>")
        Path("written").write_bytes(b"<first>")

    def undo(last_operation=None):
        seen, opened = [], []

        def job(name, arguments):
            """Opens the log just before each of the first two swaps, and writes only afterwards."""
            if opened and not os.path.samestat(os.fstat(opened[0]), path.stat()):
                for record, descriptor in (b"late", opened.pop()), (b"next", os.open(path, os.O_WRONLY | os.O_APPEND)):
                    for each in (descriptor, os.open("written", os.O_WRONLY | os.O_APPEND)):
                        os.write(each, b"<%s %d>" % (record, len(seen)))
                        os.close(each)
            if name == "replace" and seen.count(name) < 2:
                opened.append(os.open(path, os.O_WRONLY | os.O_APPEND))
            if name in ("rename", "replace", "link", "remove", "write", "fsync"):
                if len(seen) == last_operation:
                    os._exit(9)
                seen.append(name)

        with before_each_operation(job):
            tbbridge.undo("run")
        return seen

    prepare()
    operations = undo()
    assert Path("written").read_bytes().count(b"late") == 2
    for number in range(len(operations)):
        assert files_in("run") == {EVENTS: original + Path("written").read_bytes()}
        prepare()
        assert in_child(lambda number=number: undo(number)) == 9
        try:
            tbbridge.undo("run")
        except TbbridgeError as error:
            assert "nothing to undo" in str(error)
    assert (path.stat().st_mode & 0o777, Path("snapshot").read_bytes()) == (0o640, original)


def test_a_record_that_arrives_once_the_undo_has_begun_is_kept():
    path = simple_run()
    original, waiting = path.read_bytes(), [b"more"]
    tbbridge.rescale("run", "loss", 2)
    with before_each_operation(lambda name, arguments: name == "rename" and waiting and append(path, waiting.pop())):
        tbbridge.undo("run")
    assert files_in("run") == {EVENTS: original + b"more"}


def test_an_edit_that_meets_a_job_in_its_swap_gives_the_file_back_whole():
    require_posix()
    path = simple_run()
    original, opened = path.read_bytes(), []

    def job(name, arguments):
        if name == "replace" and not opened:
            opened.append(os.open(path, os.O_WRONLY | os.O_APPEND))
        elif name == "fsync" and len(opened) == 1:
            opened.append(os.write(opened[0], b"late"))
            os.close(opened[0])
            append(path, b"next")

    with before_each_operation(job), pytest.raises(TbbridgeError, match="grew during the edit"):
        tbbridge.rescale("run", "loss", 2)
    assert files_in("run") == {EVENTS: original + b"latenext"}


def test_a_journal_of_the_first_release_keeps_appended_records_too():
    shutil.copytree(FIXTURES / "journal" / "version1" / "resumed_overlap", "run")
    path = max(Path("run").glob("*tfevents*"))
    for _ in range(2):
        append(path, b"more")
        tbbridge.undo("run")
    assert path.read_bytes() == (SAMPLES / "resumed_overlap" / path.name).read_bytes() + b"moremore"


@pytest.mark.parametrize("name", ["vdl1_storage", "vdl2_resumed_two_files"])
def test_a_removed_file_that_was_written_anew_from_its_start_is_not_taken_for_more_records(name):
    folder = logs.sample(name)
    before = files_in(folder)
    report = tbbridge.rename(folder, "loss", "cost") if "vdl1" in name else tbbridge.repair(folder, restarts="stitch")
    removed = Path(next(file.path for file in report.files if file.bytes_after is None))
    removed.write_bytes(b"other" if "vdl1" in name else before[removed.name][:-1])
    with pytest.raises(TbbridgeError, match="move it away and undo again"):
        tbbridge.undo(folder)
    removed.unlink()
    tbbridge.undo(folder)
    assert files_in(folder) == before
