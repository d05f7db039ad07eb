"""Windows and macOS, simulated: the module under test is told that it runs there."""

import concurrent.futures.process
import os
import sys
import tarfile
from pathlib import Path

import click
import psutil
import pytest

import tbbridge
from tbbridge import cli, wording
from tbbridge.bridges.sources import workers
from tbbridge.storage import local
from tests.sample_runs import made_runs, read_curves


class Disguised:
    def __init__(self, module, **attributes):
        self._module = module
        vars(self).update(attributes)

    def __getattr__(self, name):
        return getattr(self._module, name)


@pytest.fixture
def on_windows(monkeypatch, tmp_path):
    """Runs a command whose words no shell has expanded, and returns its status."""
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setattr(click.core, "os", Disguised(os, name="nt"))
    for module in (cli, workers, concurrent.futures.process):
        monkeypatch.setattr(module, "sys", Disguised(sys, platform="win32"))

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["tbbridge", *words])
        return cli._run()

    commands = [cli.commands.get_command(None, name) for name in ("convert", "diff", "rename")]
    yield run
    for parameter in (parameter for command in commands for parameter in command.params):
        if getattr(parameter.callback, "__module__", None) == "tbbridge.cli.windows":
            parameter.callback = None


def test_patterns_of_runs_and_tags_are_not_taken_for_files(on_windows):
    tbbridge.write(made_runs(["adam/a", "adam/b", "sgd/a"]), "runs", to_format="tfevents")
    Path("adam/notes").mkdir(parents=True)
    Path("accounts").touch()
    assert on_windows("rename", "r*", "acc*", "$HOME") == 0
    assert on_windows("convert", "runs", "--run", "adam/*", "-o", "out.csv") == 0
    assert {name: "$HOME" in tags for name, tags in read_curves("out.csv").items()} == {"adam/a": True, "adam/b": True}


def test_paths_are_expanded_as_a_shell_would(on_windows, capsys):
    Path("lr[1]").mkdir()
    for step, name in enumerate("ab"):
        Path(f"lr[1]/{name}.csv").write_text(f"step,loss\n{step},0.5\n")
    assert on_windows("convert", "~/lr[1]/*.csv", "--as", "both", "lr[1]/?.csv", "-o", "~/out.jsonl") == 0
    assert {name: len(tags["loss"]) for name, tags in read_curves("out.jsonl").items()} == {"a": 1, "b": 1, "both": 2}
    assert on_windows("diff", "out.*", "~/out.jsonl") == 0
    assert on_windows("diff", "lr[1]/*", "out.jsonl") == 2
    assert on_windows("convert", "*.log", "-o", "none.csv") == 1
    said = capsys.readouterr().err
    assert "lr[1]/* matches 2 paths" in said
    assert "*.log: no such file" in said


def test_a_suggested_command_is_quoted_for_the_shell_of_windows(monkeypatch):
    monkeypatch.setattr(wording, "sys", Disguised(sys, platform="win32"))
    assert wording.command_line("undo", r"C:\runs\a", "my runs", "a&b") == r'undo C:\runs\a "my runs" "a&b"'


def test_no_more_processes_are_asked_for_than_windows_allows(on_windows):
    request = Disguised(None, scheduler=None, executor="processes", jobs=128)
    with workers.workers_for(request, [Disguised(None, size=1)] * 128, None, remote=False) as pool:
        assert pool.width == 61


def test_an_archive_is_closed_after_reading_and_before_it_is_replaced(monkeypatch):
    def open_archives():
        return [file.path for file in psutil.Process().open_files() if Path(file.path).parent == Path.cwd()]

    def replace_as_windows_does(source, target):
        assert os.path.abspath(target) not in open_archives()
        replace(source, target)

    replace = os.replace
    monkeypatch.setattr(os, "replace", replace_as_windows_does)
    tbbridge.write(made_runs(), "zip://old::runs.zip", to_format="tfevents")
    tbbridge.convert("zip://old::runs.zip", "zip://new::runs.zip", to_format="visualdl", verify=True)
    tbbridge.convert("zip://new::runs.zip", "runs.csv")
    with tarfile.open("runs.tar", "w") as archive:
        archive.add("runs.csv")
    assert open_archives() == []
    tbbridge.read("tar://::runs.tar")
    assert open_archives() == []


def test_macos_empties_the_drives_cache_once_after_all_files_and_may_refuse(monkeypatch):
    fcntl, calls = pytest.importorskip("fcntl"), []

    def refuse(descriptor, command):
        calls.append(command)
        raise OSError("not supported")

    monkeypatch.setattr(local, "sys", Disguised(sys, platform="darwin"))
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", "drive", raising=False)
    monkeypatch.setattr(fcntl, "fcntl", refuse)
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append("file"))
    for name in "ab":
        Path(name).touch()
    local.flush_paths("ab")
    assert calls == ["file", "file", "drive"]
