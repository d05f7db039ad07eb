"""Running jobs, other edits, permissions and links."""

import os
import subprocess
import sys
import tempfile
import time
import types
from pathlib import Path

import pytest

import tbbridge
from tbbridge import TbbridgeError
from tbbridge.storage.transaction import guards
from tests.bridges.edit import logs
from tests.bridges.edit.faults import before_each_operation, in_child
from tests.bridges.edit.logs import EVENTS, event, numbers, scalar, simple_run, write_events
from tests.support import cli, files_in

fcntl, resource = pytest.importorskip("fcntl"), pytest.importorskip("resource")

NOBODY = 65534
IS_ROOT = os.geteuid() == 0

_JOB = """
import sys, tensorboardX
writer = tensorboardX.SummaryWriter("runs/live", flush_secs=1, max_queue=1)
for step, line in enumerate(sys.stdin):
    writer.add_scalar("loss", step + 1, step)
    writer.flush()
writer.close()
"""


@pytest.fixture
def quick():
    """Here nothing is left out."""


def test_beside_a_live_tensorboardx_writer_nothing_is_lost():
    simple_run("runs/finished")
    with subprocess.Popen([sys.executable, "-c", _JOB], stdin=subprocess.PIPE, bufsize=0) as job:
        logged, deadline = 0, time.monotonic() + 120
        while not any(run.name == "live" and run.points for run in logs.runs_if_any("runs")):
            assert time.monotonic() < deadline
            job.stdin.write(b"\n")
            logged += 1
            time.sleep(0.2)
        with pytest.raises(TbbridgeError, match=rf"process {job.pid} \(python.*open for writing"):
            tbbridge.rescale("runs", "loss", 2, force=True)
        assert numbers("runs", "loss", "finished")[0] == 1
        assert "open for writing" in logs.messages(tbbridge.rescale("runs", "loss", 2, dry_run=True))
        assert len(tbbridge.rescale("runs", "acc", 2).files) == 1
        job.stdin.write(b"\n\n")
    report = tbbridge.rescale("runs", "loss", 2)
    assert numbers("runs", "loss", "live") == [2 * (step + 1) for step in range(logged + 2)]
    assert "if a job is still writing it" in logs.messages(report)


def test_a_reader_is_no_obstacle_but_a_writer_stops_an_undo_too():
    path = simple_run()
    with path.open("rb"):
        tbbridge.rescale("run", "loss", 2)
    with path.open("ab"), pytest.raises(TbbridgeError, match="open for writing"):
        tbbridge.undo("run")


def test_a_writer_is_found_under_another_name_of_the_file():
    path = simple_run()
    os.link(path, "other-name")
    with open("other-name", "ab"), pytest.raises(TbbridgeError, match="open for writing"):
        tbbridge.rescale("run", "loss", 2)


def test_a_job_that_opens_a_file_just_before_the_swap_keeps_it():
    path = simple_run()
    before, opened = path.read_bytes(), []

    def start_job(name, arguments):
        if name == "replace" and not opened:
            opened.append(os.open(path, os.O_WRONLY | os.O_APPEND))

    with before_each_operation(start_job), pytest.raises(TbbridgeError, match="open for writing"):
        tbbridge.rescale("run", "loss", 2)
    os.write(opened[0], b"more")
    os.close(opened[0])
    assert files_in("run") == {EVENTS: before + b"more"}


def test_where_readers_cannot_be_told_from_writers_any_other_process_counts(monkeypatch):
    theirs, ours = simple_run("a"), simple_run("b")
    with theirs.open("rb") as stream:
        job = subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=[stream.fileno()])
    with ours.open("rb") as stream:
        viewer = subprocess.Popen(["tensorboard"], executable="cat", stdin=subprocess.PIPE, pass_fds=[stream.fileno()])
    with job, viewer, ours.open("rb"):
        monkeypatch.setattr(guards, "sys", types.SimpleNamespace(platform="darwin"))
        assert guards.writers_of([str(theirs), str(ours)]) == {str(theirs): (job.pid, "cat")}


@pytest.mark.parametrize("moment", ["write", "link", "replace"])
def test_a_file_that_grows_up_to_the_very_swap_keeps_all_its_records(moment):
    simple_run("runs/a")
    path = simple_run("runs/b")
    expected = files_in("runs")
    expected[f"b/{EVENTS}"] += b"more"
    waiting = [moment]

    def append(name, arguments):
        if name in waiting and "runs/b" in str(arguments[0]):
            waiting.clear()
            with path.open("ab") as stream:
                stream.write(b"more")

    with before_each_operation(append), pytest.raises(TbbridgeError, match="grew during the edit"):
        tbbridge.rescale("runs", "loss", 2)
    assert files_in("runs") == expected


@pytest.mark.parametrize(("age", "is_warned"), [(200, True), (86400, False)])
def test_a_recent_record_is_a_warning(age, is_warned):
    write_events(f"run/{EVENTS}", [event(0, scalar("loss", 1), time=time.time() - age)])
    assert ("is 3 minutes old" in logs.messages(tbbridge.rescale("run", "loss", 2))) == is_warned


@pytest.mark.parametrize("has_locks", [True, False])
def test_two_edits_exclude_each_other(has_locks, monkeypatch):
    simple_run("runs/a")
    simple_run("runs/b")
    if not has_locks:
        monkeypatch.setattr("fcntl.flock", lambda *arguments: None)
    refusals = []

    def intrude(name, arguments):
        if name == "replace":
            with pytest.raises(TbbridgeError, match="is running here" if has_locks else "interrupted") as refusal:
                tbbridge.rescale("runs/b", "loss", 3)
            refusals.append(refusal)

    with before_each_operation(intrude):
        tbbridge.rescale("runs", "loss", 2)
    assert len(refusals) == 2
    assert numbers("runs", "loss", "b")[0] == 2


def test_more_runs_than_files_may_be_open_are_edited_and_the_limit_stays():
    content = simple_run("one").read_bytes()
    logs.write_files("runs", {f"{number}/{EVENTS}": content for number in range(130)})

    def edit():
        limits = (100, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        assert len(tbbridge.rescale("runs", "loss", 2).files) == 130
        assert len(tbbridge.undo("runs").files) == 130
        assert resource.getrlimit(resource.RLIMIT_NOFILE) == limits

    assert in_child(edit) == 0


def test_the_command_raises_its_own_limit_to_lock_every_folder():
    content = simple_run("one").read_bytes()
    logs.write_files("runs", {f"{number:03}/{EVENTS}": content for number in range(130)})
    last = os.open("runs/129", os.O_RDONLY)
    fcntl.flock(last, fcntl.LOCK_EX)
    limits = (100, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    done = cli(
        "rescale", "runs", "loss", 2, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    )
    os.close(last)
    assert "runs/129: another tbbridge edit is running here" in done.stderr


def test_permissions_and_owner_are_kept():
    path = simple_run()
    owner = (NOBODY, NOBODY) if IS_ROOT else (os.geteuid(), os.getegid())
    for each in (path, path.parent):
        os.chown(each, *owner)
    path.chmod(0o440)
    tbbridge.rename("run", "loss", "cost")
    assert path.stat().st_mode & 0o7777 == 0o440
    assert {(each.stat().st_uid, each.stat().st_gid) for each in Path("run").rglob("*")} == {owner}


def test_extended_attributes_are_kept():
    path = simple_run()
    logs.require_extended_attributes(path)
    tbbridge.rename("run", "loss", "cost")
    assert os.getxattr(path, "user.colour") == b"red"


@pytest.fixture
def as_plain_user(monkeypatch):
    """Runs a check without root's rights, in a folder that the user can reach."""

    def run(check):
        def dropped():
            if IS_ROOT:
                os.setgid(NOBODY)
                os.setuid(NOBODY)
            check()

        assert in_child(dropped) == 0

    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        monkeypatch.chdir(folder)
        tbbridge.rescale(simple_run("imports").parent, "loss", 2)  # that user may not be able to read the code
        yield run


@pytest.mark.parametrize(("mode", "complaint"), [(0o555, "is read-only"), (0o000, "logs may be missed")])
def test_a_folder_that_cannot_be_written_or_read_stops_the_whole_edit(as_plain_user, mode, complaint):
    for path in (simple_run("runs/a"), simple_run("runs/b", tags=["loss"])):
        for each in (path, path.parent) if IS_ROOT else ():
            os.chown(each, NOBODY, NOBODY)
    before = files_in("runs")

    def check():
        with pytest.raises(TbbridgeError, match=complaint):
            tbbridge.rescale("runs", "loss", 2)
        assert files_in("runs/a") == {EVENTS: before[f"a/{EVENTS}"]}
        assert len(tbbridge.rescale("runs", "acc", 2, force=not mode).files) == 1

    os.chmod("runs/b", mode)
    as_plain_user(check)
    os.chmod("runs/b", 0o755)


@pytest.mark.skipif(not IS_ROOT, reason="needs a file that belongs to another user")
def test_a_file_changes_its_owner_only_by_force(as_plain_user):
    simple_run().parent.chmod(0o777)

    def check():
        with pytest.raises(TbbridgeError, match="its owner cannot be kept"):
            tbbridge.rescale("run", "loss", 2)
        assert "could not be kept" in logs.messages(tbbridge.rescale("run", "loss", 2, force=True))

    as_plain_user(check)
    assert numbers("run", "loss")[0] == 2


@pytest.mark.skipif(not IS_ROOT, reason="needs a file in a group that its owner is not in")
def test_a_group_is_given_up_without_force_only_if_it_has_no_rights_of_its_own(as_plain_user):
    for folder, mode in (("open", 0o644), ("guarded", 0o640)):
        path = simple_run(folder)
        path.chmod(mode)
        for each in (path, path.parent):
            os.chown(each, NOBODY, 4321)

    def check():
        assert "its group could not be kept" in logs.messages(tbbridge.rescale("open", "loss", 2))
        with pytest.raises(TbbridgeError, match="its group cannot be kept; edit as a member"):
            tbbridge.rescale("guarded", "loss", 2)

    as_plain_user(check)
    assert (numbers("open", "loss")[0], numbers("guarded", "loss")[0]) == (2, 1)


def test_the_target_of_links_is_edited_once():
    target = simple_run("store", "blob")
    before = target.read_bytes()
    for folder in ("runs/a", "runs/b"):
        os.makedirs(folder)
        Path(folder, EVENTS).symlink_to(target.absolute())
    os.symlink("a", "runs/latest")
    assert len(tbbridge.rescale(["runs", "runs/a", f"runs/b/{EVENTS}", "runs/latest"], "loss", 2).files) == 1
    assert Path("runs/a", EVENTS).is_symlink()
    assert numbers("store", "loss")[0] == 2
    tbbridge.undo("runs")
    assert files_in("store") == {"blob": before}


def test_an_edit_that_would_leave_a_link_dangling_is_refused():
    folder = logs.sample("vdl1_storage")
    (folder / "train%loss").rename("elsewhere")
    (folder / "train%loss").symlink_to("../elsewhere")
    with pytest.raises(TbbridgeError, match="is a link"):
        tbbridge.rename(folder, "loss", "cost")
    assert (folder / "train%loss").exists()


def test_hard_links_are_each_edited_once_and_one_outside_is_left():
    path = simple_run("runs/a")
    for folder in ("runs/b", "snapshot"):
        os.mkdir(folder)
        os.link(path, Path(folder, EVENTS))
    assert "hard links" in logs.messages(tbbridge.rescale("runs", "loss", 2))
    assert [numbers(folder, "loss")[0] for folder in ("runs/a", "runs/b", "snapshot")] == [2, 2, 1]
    tbbridge.undo("runs")
    assert path.stat().st_nlink == 3
