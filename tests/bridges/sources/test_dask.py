"""A real scheduler and two worker processes."""

import contextlib
import signal
import sys
from pathlib import Path

import pytest

import tbbridge
from tbbridge.errors import MissingExtraError
from tbbridge.storage.locations import SWAP_LIST, base_name
from tbbridge.storage.remote import RemoteBackend
from tests import servers
from tests.sample_runs import made_runs
from tests.support import files_in


@contextlib.contextmanager
def two_workers_of_which_one_dies(scheduler):
    with servers.dask_workers(scheduler, [], ["--preload", Path(__file__).with_name("doomed_worker.py")]) as workers:
        yield
        assert workers[1].process.wait(60) == -signal.SIGKILL


def logs(location):
    tbbridge.write(made_runs([f"group{n % 3}/run{n}" for n in range(8)], points=200), location, to_format="tfevents")


@pytest.mark.parametrize(("output", "to_format"), [("runs", "columns"), ("runs.parquet", "parquet")])
def test_with_a_worker_killed_midway_the_output_equals_a_local_one(scheduler, output, to_format):
    logs("logs")
    tbbridge.convert("logs", f"local/{output}", to_format=to_format, jobs=1)
    with two_workers_of_which_one_dies(scheduler):
        tbbridge.convert("logs", f"cluster/{output}", to_format=to_format, scheduler=scheduler.address, verify=True)
    assert files_in("cluster") == files_in("local")


def test_workers_read_and_write_a_bucket_themselves(scheduler, s3, prefix, monkeypatch):
    logs(f"s3://{prefix}/logs")
    tbbridge.convert(f"s3://{prefix}/logs", "local", to_format="visualdl")
    # From here on, this process can list its moves and make them, but neither read a run nor upload one.
    upload = {SWAP_LIST: RemoteBackend.create}
    monkeypatch.setattr(RemoteBackend, "open", None)
    monkeypatch.setattr(
        RemoteBackend, "create", lambda backend, location: upload[base_name(location)](backend, location)
    )
    with two_workers_of_which_one_dies(scheduler):
        options = {"to_format": "visualdl", "executor": scheduler.client.get_executor()}
        tbbridge.convert(f"s3://{prefix}/logs", f"s3://{prefix}/out", **options)
    assert servers.objects_in(s3, f"{prefix}/out") == files_in("local")


def test_without_dask_the_error_gives_the_command_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    tbbridge.write(made_runs(), "logs", to_format="tfevents")
    with pytest.raises(MissingExtraError, match=r"pip install 'tbbridge\[dask\]'"):
        tbbridge.convert("logs", "out.csv", scheduler="tcp://127.0.0.1:1")
