import json
import os
import shutil
from pathlib import Path

import pytest

import tbbridge
from tbbridge import TbbridgeError
from tbbridge.wording import byte_size
from tests.bridges.edit import logs
from tests.bridges.edit.logs import EVENTS, numbers, sample, simple_run, visible_files
from tests.support import FIXTURES, SAMPLES, cli, files_in, require_posix


@pytest.fixture
def before():
    simple_run("runs/a")
    simple_run("runs/a", EVENTS + "2")
    simple_run("runs/b", tags=["loss"])
    return files_in("runs")


def test_edits_are_undone_one_by_one_latest_first(before):
    states = [before]
    for edit in (
        lambda: tbbridge.rename("runs", "loss", "cost"),
        lambda: tbbridge.drop("runs", tag="acc"),
        lambda: tbbridge.rescale("runs/b", "cost", 5),
    ):
        report = edit()
        states.append(visible_files("runs"))
    assert report.held_bytes == 2 * len(before[f"b/{EVENTS}"])
    for state, command in zip(states[-2::-1], ["rescale cost 5", "drop --tag acc", "rename loss cost"], strict=True):
        assert tbbridge.undo("runs").command == command
        assert visible_files("runs") == state
    assert sorted(os.listdir("runs/b")) == [EVENTS]
    with pytest.raises(TbbridgeError, match="runs: nothing to undo"):
        tbbridge.undo("runs")


def rescale_file_by_file(factor, **options):
    for path in sorted(Path("runs").rglob("*tfevents*")):
        tbbridge.rescale(path, "loss", factor, **options)
    return visible_files("runs")


def test_one_command_given_to_each_file_in_turn_is_undone_as_one_edit(before):
    states = [before, rescale_file_by_file(2), rescale_file_by_file(2, force=True)]
    rescale_file_by_file(3)
    for state in reversed(states):
        report = tbbridge.undo("runs")
        assert (len(report.files), visible_files("runs")) == (3, state)
        assert "elsewhere" not in logs.messages(report)
    assert files_in("runs") == before


@pytest.mark.parametrize(("factor", "pause"), [(3, 0), (2, 4000)])
def test_another_command_or_a_long_pause_ends_such_a_series(before, factor, pause):
    tbbridge.rescale("runs/b", "loss", 2)
    (entry,) = Path("runs/b/.tbbridge-undo").iterdir()
    began, _, rest = entry.name.partition("-")
    entry.rename(entry.with_name(f"{int(began) - pause * 10**9}-{rest}"))
    first = visible_files("runs")
    tbbridge.rescale("runs/a", "loss", factor)
    tbbridge.undo("runs")
    assert visible_files("runs") == first


def test_an_edit_of_every_file_that_find_lists_spares_the_backups(before):
    tbbridge.rescale("runs", "loss", 2)
    with pytest.raises(TbbridgeError, match="holds the backups"):
        tbbridge.drop(next(Path("runs/b").rglob("0.old")), tag="loss", no_backup=True)
    tbbridge.undo("runs")
    assert files_in("runs") == before


def test_the_original_file_itself_comes_back(before):
    path = Path("runs/b", EVENTS)
    os.utime(path, (1e9, 1e9))
    inode = path.stat().st_ino
    tbbridge.rescale("runs", "loss", 2)
    assert path.stat().st_mtime > 1e9  # or rsync would not notice
    tbbridge.undo("runs")
    assert (path.stat().st_ino, path.stat().st_mtime) == (inode, 1e9)


def test_undo_of_one_file_then_one_folder_then_the_rest(before):
    tbbridge.rescale("runs", "loss", 2)
    report = tbbridge.undo(f"runs/a/{EVENTS}")
    assert "2 files elsewhere" in logs.messages(report)
    assert numbers("runs", "loss", "a")[::10] == [1, 2]
    tbbridge.undo("runs/b")
    assert numbers("runs", "loss", "b")[0] == 1
    assert len(tbbridge.undo("runs").files) == 1
    assert files_in("runs") == before


def test_tablets_that_changed_together_come_back_together():
    folder = sample("vdl1_storage")
    before = files_in(folder)
    tbbridge.rename(folder, "loss", "cost")
    tbbridge.undo(folder / "train%loss")
    assert files_in(folder) == before


def test_a_moved_tree_and_a_copy_are_undone_apart(before):
    tbbridge.rename("runs", "loss", "cost")
    edited = files_in("runs")
    logs.write_files("copy", edited)
    os.rename("runs", "moved")
    tbbridge.undo("copy")
    assert (files_in("copy"), files_in("moved")) == (before, edited)
    tbbridge.undo("moved")
    assert files_in("moved") == before


@pytest.mark.parametrize("change", ["cut", "flip", "delete", "link", "cut backup", "flip backup", "lose backup"])
def test_undo_refuses_to_lose_anything_and_then_restores_nothing(before, change):
    tbbridge.rescale("runs", "loss", 2)
    path = next(Path("runs/b").rglob("0.old")) if "backup" in change else Path("runs/b", EVENTS)
    data = path.read_bytes()
    path.unlink()
    if change == "link":
        Path("elsewhere").write_bytes(data)
        path.symlink_to("../../elsewhere")
    elif change not in ("delete", "lose backup"):
        path.write_bytes(data[:-1] if "cut" in change else b"x" + data[1:] + data)
    present = files_in("runs")
    with pytest.raises(TbbridgeError, match="missing or damaged" if "backup" in change else "changed since"):
        tbbridge.undo("runs")
    assert files_in("runs") == present


def test_records_that_a_job_wrote_to_the_replaced_file_are_rescued(before):
    require_posix()
    more = simple_run("more").read_bytes()
    with open(f"runs/b/{EVENTS}", "ab") as unseen_job:
        tbbridge.rescale("runs", "loss", 2)
        unseen_job.write(more)
    with pytest.raises(TbbridgeError, match="a job wrote to its backup"):
        tbbridge.undo("runs", forget=True)
    tbbridge.undo("runs")
    assert Path("runs/b", EVENTS).read_bytes() == before[f"b/{EVENTS}"] + more


def test_forget_frees_what_was_held(before):
    tbbridge.rescale("runs", "loss", 2)
    held = tbbridge.rescale("runs", "loss", 3).held_bytes
    assert held == 2 * sum(map(len, before.values()))
    edited = visible_files("runs")
    first = tbbridge.undo(f"runs/a/{EVENTS}", forget=True)
    assert first.freed_bytes == 2 * len(before[f"a/{EVENTS}"])
    assert tbbridge.undo("runs", forget=True).freed_bytes == held - first.freed_bytes
    assert files_in("runs") == edited


def test_dry_runs_tell_the_same_and_write_nothing(before):
    def same(first, second):
        return first.dry_run and (first.files, first.tags) == (second.files, second.tags) and first.files

    planned = tbbridge.drop("runs", steps="5:", dry_run=True)
    assert files_in("runs") == before
    assert same(planned, tbbridge.drop("runs", steps="5:"))
    edited = files_in("runs")
    assert tbbridge.undo("runs", forget=True, dry_run=True).freed_bytes
    planned = tbbridge.undo("runs", dry_run=True)
    assert files_in("runs") == edited
    assert same(planned, tbbridge.undo("runs"))


def test_a_clock_that_ran_ahead_does_not_change_the_order(before):
    tbbridge.rename("runs/b", "loss", "cost")
    (entry,) = Path("runs/b/.tbbridge-undo").iterdir()
    entry.rename(entry.with_name("9" + entry.name))
    tbbridge.rescale("runs/b", "cost", 2)
    assert tbbridge.undo("runs/b").command == "rescale cost 2"


def tamper(change):
    tbbridge.rescale("runs/b", "loss", 2)
    (path,) = Path("runs/b").rglob("journal.json")
    document = json.loads(path.read_text())
    path.write_text(change(document) or json.dumps(document))


@pytest.mark.parametrize("name", ["../victim", "{absolute}", "..", "", "a\0b", ".tbbridge-undo", "\ud800", 7, None])
def test_a_journal_cannot_name_a_file_outside_its_folder(before, name):
    if name == "\ud800":  # a legal name on Windows
        require_posix()
    victim = Path("runs/victim").absolute()
    name = name.format(absolute=victim) if isinstance(name, str) else name
    tamper(lambda document: document["changes"][0].update(name=name))
    shutil.copy(f"runs/b/{EVENTS}", victim)
    present = files_in("runs")
    with pytest.raises(TbbridgeError, match="cannot use this journal"):
        tbbridge.undo("runs")
    assert files_in("runs") == present


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda document: document.update(version=2), "version 2 journal.*upgrade"),
        (lambda document: document["changes"][0].update(slot="../../x"), "wrong type"),
        (lambda document: document["changes"].extend(document["changes"]), "twice"),
        (lambda document: "[" * 100_000, "damaged"),
        (lambda document: "[]", "damaged"),
        (lambda document: "{", "damaged"),
    ],
)
def test_a_journal_that_cannot_be_used_stops_only_the_undo(before, change, complaint):
    tamper(change)
    with pytest.raises(TbbridgeError, match=complaint):
        tbbridge.undo("runs")
    assert tbbridge.rescale("runs/b", "loss", 3).files
    tbbridge.undo("runs", forget=True, force=True)
    assert files_in("runs").keys() == before.keys()


@pytest.mark.parametrize("linked", [".tbbridge-undo", "*.done", "0.old", "journal.json"])
def test_links_among_the_backups_are_never_followed(before, linked):
    tbbridge.rescale("runs/b", "loss", 2)
    (path,) = Path("runs/b").rglob(linked)
    os.mkdir("outside")
    path.rename("outside/it")
    path.symlink_to(Path("outside/it").absolute())
    outside, edited = files_in("outside"), visible_files("runs")
    with pytest.raises(TbbridgeError):
        tbbridge.undo("runs")
    try:
        tbbridge.undo("runs", forget=True, force=True)
    except TbbridgeError as error:
        assert "is a link" in str(error)
    assert (files_in("outside"), visible_files("runs")) == (outside, edited)


def test_a_journal_of_the_first_release_is_undone():
    shutil.copytree(FIXTURES / "journal" / "version1", "runs")
    assert tbbridge.undo("runs").command == "rescale '*' 100"
    assert tbbridge.undo("runs").command == "rename loss cost"
    for name in ("resumed_overlap", "vdl1_default_mode_only"):
        original = files_in(SAMPLES / name)
        del original["expected.csv"]
        assert files_in(Path("runs", name)) == original


def test_the_list_shows_what_each_undo_in_turn_takes_back():
    paths = [simple_run(f"runs/{name}") for name in "ab"]
    assert "Nothing to undo" in cli("undo", "runs", "--list").stderr
    size = paths[0].stat().st_size
    for path in paths:
        tbbridge.rescale(path, "loss", 2)
    tbbridge.edit("runs", run="b", rename=("acc", "top 1"), step_shift=3)
    before = files_in("runs")
    history = tbbridge.undo("runs", list=True).history
    assert [(past.command, past.files, past.held_bytes) for past in history] == [
        ("edit --step-shift 3 --rename acc 'top 1'", [str(paths[1])], size),
        ("rescale loss 2", list(map(str, paths)), 2 * size),
    ]
    header, *rows = cli("undo", "runs", "--list", "-v").stdout.splitlines()
    assert header.split() == ["when", "files", "backups", "edit"]
    assert rows[2].split()[2:] == ["2", *byte_size(2 * size).split(), "rescale", "loss", "2"]
    assert [row.strip() for row in rows[3:]] == history[1].files
    assert [past.files for past in tbbridge.undo(paths[0], list=True).history] == [[str(paths[0])]]
    assert files_in("runs") == before
    assert [tbbridge.undo("runs").command for _ in history] == [past.command for past in history]


def test_the_list_marks_an_interrupted_edit_and_goes_past_a_damaged_journal():
    simple_run()
    for factor in (2, 3, 4):
        tbbridge.rescale("run", "loss", factor)
    _, middle, last = sorted(Path("run/.tbbridge-undo").iterdir())
    (middle / "journal.json").write_text("{")
    last.rename(last.with_suffix(".swapping"))
    report = tbbridge.undo("run", list=True)
    assert [(past.command, past.is_interrupted) for past in report.history] == [
        ("rescale loss 4", True),
        (None, False),
        ("rescale loss 2", False),
    ]
    assert "cannot use this journal" in logs.messages(report)
