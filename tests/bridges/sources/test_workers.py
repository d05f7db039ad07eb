from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace

import pytest

import tbbridge
from tbbridge import Reporter
from tbbridge.bridges.sources import workers
from tbbridge.storage.locations import absolute
from tests.bridges.trees import damage, event_log
from tests.support import cli, files_in, require_posix, slashed


@pytest.fixture
def runs():
    for number in range(12):
        file = event_log(f"runs/{number:02}", [float(number)] * (30 - number))
        if number % 5 == 0:
            damage(file)
    return "runs"


@pytest.mark.parametrize("to_format", ["columns", "csv", "tfevents"])
def test_processes_give_what_a_serial_run_gives(runs, to_format):
    serial = cli("convert", runs, "--to", to_format, "-o", "one/out", "--jobs", "1")
    parallel = cli("convert", runs, "--to", to_format, "-o", "two/out", "--jobs", "3")
    assert files_in("one") == files_in("two") != {}
    assert serial.stderr == parallel.stderr.replace("two/out", "one/out")


def test_threads_and_a_given_executor_do_too(runs):
    serial = tbbridge.read(runs, jobs=1, reporter=Reporter())
    with ThreadPoolExecutor(2) as executor:
        for options in ({"jobs": 3}, {"executor": executor}):
            parallel = tbbridge.read(runs, reporter=Reporter(), **options)
            assert list(parallel.items()) == list(serial.items())
            assert parallel.notices == serial.notices


def test_workers_in_another_folder_write_the_files_themselves(runs, monkeypatch):
    here = Path.cwd()
    monkeypatch.chdir(runs)
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        executor.submit(int).result()
        monkeypatch.chdir(here)
        tbbridge.convert(runs, "two", to_format="columns", executor=executor, reporter=Reporter())
    tbbridge.convert(runs, "one", to_format="columns", reporter=Reporter())
    assert files_in("one") == files_in("two")


def test_bad_runs_are_named_and_the_status_is_1(runs):
    done = cli("convert", runs, "-o", "out.csv", "--strict", "--jobs", "2", status=1)
    assert all(f"runs/{name}" in slashed(done.stderr) for name in ("00", "05", "10"))
    assert len(tbbridge.read("out.csv")) == 9


@pytest.mark.parametrize(
    ("location", "sent"),
    [
        ("zip://a::b.zip", "zip://a::{here}/b.zip"),
        ("zip://a::s3://b/c.zip", "zip://a::s3://b/c.zip"),
        ("sqlite:///m.db", "sqlite:///{here}/m.db"),
        ("sqlite:////m.db", "sqlite:////m.db"),
        ("http://[::1]/a", "http://[::1]/a"),
    ],
)
def test_paths_inside_urls_reach_workers_whole(location, sent):
    require_posix()
    assert absolute(location) == sent.format(here=Path.cwd())


@pytest.mark.parametrize(
    ("executor", "count", "size", "remote", "has_workers"),
    [
        ("threads", 2000, 30_000, False, False),
        ("threads", 20, 2_000_000, False, True),
        ("threads", 4, 2_000_000, False, False),
        ("threads", 4, 100, True, True),
        ("processes", 2000, 100, False, True),
        ("processes", 100, 200_000, False, True),
        ("processes", 100, 100, False, False),
    ],
)
def test_workers_start_only_where_they_pay(monkeypatch, executor, count, size, remote, has_workers):
    monkeypatch.setattr(workers, "_cores", lambda: 2)
    request = SimpleNamespace(scheduler=None, executor=executor, jobs=None)
    with workers.workers_for(request, [SimpleNamespace(size=size)] * count, Reporter(), remote=remote) as started:
        assert (started is not None) == has_workers
