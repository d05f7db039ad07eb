"""All files or none: a fault, a full disk, Ctrl-C or a kill at each file operation in turn."""

import contextlib
import errno
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

import tbbridge
from tbbridge import Run, TbbridgeError
from tests.bridges.edit import logs
from tests.bridges.edit.faults import before_each_operation, failing, killed_at, operations_of
from tests.bridges.edit.logs import EVENTS, sample, simple_run, visible_files
from tests.support import COMMAND, cli, curve, files_in, require_posix


def two_runs():
    simple_run("runs/a")
    simple_run("runs/a", EVENTS + "2")
    simple_run("runs/b")


def two_tablets():
    tbbridge.write([Run(mode, {"loss": curve([1, 2])}) for mode in ("a", "b")], "runs", to_format="visualdl1")


EVERY_CHANGE = {
    "rename": ("acc", "top"),
    "rescale": ("loss", 2),
    "step_shift": 5,
    "set_hparam": "lr=0.1",
    "max_points": 4,
}
SCENARIOS = {
    "replace": (two_runs, lambda: tbbridge.rescale("runs", "loss", 2)),
    "edit": (two_runs, lambda: tbbridge.edit("runs", **EVERY_CHANGE)),
    "no backup": (two_runs, lambda: tbbridge.rescale("runs", "loss", 2, no_backup=True)),
    "create and remove": (two_tablets, lambda: tbbridge.rename("runs", "loss", "cost")),
    "join": (lambda: sample("vdl2_resumed_two_files", "runs"), lambda: tbbridge.repair("runs", restarts="stitch")),
}


class Scenario:
    def __init__(self, name):
        make, self.edit = SCENARIOS[name]
        self.has_backup = name != "no backup"
        make()
        self.before = files_in("runs")
        self.edit()  # so that no import counts as an operation
        self.after = visible_files("runs")
        self.reset()
        self.operations = operations_of(self.edit)

    def reset(self):
        shutil.rmtree("runs")
        logs.write_files("runs", self.before)

    def assert_each_file_is_whole(self):
        present = visible_files("runs")
        assert all(content in (self.before.get(name), self.after.get(name)) for name, content in present.items())
        assert self.before.keys() & self.after.keys() <= present.keys()
        private = [path.name for path in Path("runs").rglob("*") if ".tbbridge" in str(path)]
        assert not [name for name in private if "tfevents" in name or "vdlrecords" in name]

    def assert_undo_restores(self):
        finished = not self.has_backup and visible_files("runs") == self.after
        try:
            tbbridge.undo("runs")
        except TbbridgeError as error:
            assert "nothing to undo" in str(error)
        assert files_in("runs") == self.before or (finished and files_in("runs") == self.after)


@pytest.fixture(params=SCENARIOS)
def scenario(request):
    return Scenario(request.param)


def full_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize("fault", [full_disk, interrupt])
def test_one_fault_at_any_operation_gives_all_or_nothing(scenario, fault):
    failures = 0
    for number in range(len(scenario.operations)):
        scenario.reset()
        try:
            with before_each_operation(failing(number, fault)):
                scenario.edit()
        except TbbridgeError as error:
            failures += 1
            assert "No space left on device" in str(error)
            assert files_in("runs") == scenario.before
        except KeyboardInterrupt:
            failures += 1
            is_clearing_up = scenario.operations[number][0] in ("remove", "rmdir")
            assert visible_files("runs") == (scenario.after if is_clearing_up else scenario.before)
        else:
            assert visible_files("runs") == scenario.after
    assert failures > len(scenario.operations) / 2


@pytest.mark.parametrize("name", ["edit", "create and remove", "join"])
def test_a_disk_that_fails_for_good_leaves_what_undo_needs(name):
    scenario = Scenario(name)
    for number in range(len(scenario.operations)):
        scenario.reset()
        try:
            with before_each_operation(failing(number, full_disk, lasting=True)):
                scenario.edit()
        except TbbridgeError as error:
            assert visible_files("runs") == scenario.before or "tbbridge undo" in str(error)
        scenario.assert_each_file_is_whole()
        scenario.assert_undo_restores()


def test_a_kill_at_any_operation_is_told_and_undone(scenario):
    mixed = 0
    for number, (name, arguments) in enumerate(scenario.operations):
        if name in ("chmod", "fsync") or (name == "open" and ".tbbridge" not in str(arguments[0])):
            continue  # these leave the folder as the operation before did
        scenario.reset()
        killed_at(number, scenario.edit)
        scenario.assert_each_file_is_whole()
        if visible_files("runs") not in (scenario.before, scenario.after):
            mixed += 1
            with pytest.raises(TbbridgeError, match=r"was interrupted.*tbbridge undo"):
                tbbridge.rescale("runs", "*", 3, force=True)
        scenario.assert_undo_restores()
    assert mixed


@pytest.mark.parametrize("name", ["replace", "create and remove", "join"])
def test_an_undo_that_fails_or_is_killed_is_finished_by_the_next(name):
    def undo():
        tbbridge.undo("runs")

    scenario = Scenario(name)
    for number, (operation, _) in enumerate(operations_of(undo)):
        for is_killed in (False, True) if operation in ("rename", "replace", "rmdir") else (False,):
            scenario.reset()
            scenario.edit()
            if is_killed:
                killed_at(number, undo)
            else:
                with contextlib.suppress(TbbridgeError), before_each_operation(failing(number, full_disk)):
                    undo()
            scenario.assert_each_file_is_whole()
            scenario.assert_undo_restores()


def test_a_kill_during_staging_does_not_make_undo_take_the_edit_before():
    scenario = Scenario("replace")
    writing = [name for name, _ in scenario.operations].index("write")
    for then_edit in (False, True):
        killed_at(writing + 2, lambda: tbbridge.rename("runs", "acc", "top"))
        if then_edit:
            assert "was interrupted" in logs.messages(tbbridge.repair("runs"))
        else:
            assert tbbridge.undo("runs").files == []
        assert visible_files("runs") == scenario.after
        assert not list(Path("runs").rglob("*.new"))


def test_an_interrupted_edit_is_undone_in_a_copy_and_is_not_forgotten_by_accident():
    scenario = Scenario("replace")
    scenario.reset()
    killed_at([name for name, _ in scenario.operations].index("replace") + 1, scenario.edit)
    shutil.copytree("runs", "copy")
    tbbridge.undo("copy")
    assert files_in("copy") == scenario.before
    with pytest.raises(TbbridgeError, match="only its backups can mend that"):
        tbbridge.undo("runs", forget=True)
    half = visible_files("runs")
    tbbridge.undo("runs", forget=True, force=True)
    assert files_in("runs") == half


def test_everything_is_on_the_disk_before_the_first_swap():
    require_posix()
    two_runs()
    order = []

    def note(name, arguments):
        if name in ("fsync", "replace"):
            order.append(os.fstat(arguments[0]).st_ino if name == "fsync" else "swap")

    with before_each_operation(note):
        tbbridge.rescale("runs", "loss", 2)
    needed = [path for path in Path("runs").rglob("*") if path.suffix != ".old"]
    assert {path.stat().st_ino for path in needed} <= set(order[: order.index("swap")])


def test_without_hard_links_the_backup_is_a_copy(monkeypatch):
    two_runs()
    before = files_in("runs")
    monkeypatch.setattr(os, "link", lambda *paths: full_disk())
    tbbridge.rescale("runs", "loss", 2)
    assert logs.numbers("runs", "loss", "b")[0] == 2
    tbbridge.undo("runs")
    assert files_in("runs") == before


@pytest.mark.parametrize(
    "arguments", [["rescale", "runs", "loss", "2"], ["edit", "runs", "--step-shift", "5", "--jobs", "2"]]
)
def test_the_real_command_killed_in_mid_edit(arguments):
    content = simple_run("one").read_bytes()
    logs.write_files("runs", {f"{number:03}/{EVENTS}": content for number in range(60)})
    before = files_in("runs")
    process = subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE)
    deadline = time.monotonic() + 120
    while not os.path.exists("runs/010/.tbbridge-undo") and process.poll() is None and time.monotonic() < deadline:
        time.sleep(0.001)
    process.kill()
    process.communicate()  # the workers hold the pipe until they have followed
    assert "Undid" in cli("undo", "runs").stderr
    assert files_in("runs") == before
