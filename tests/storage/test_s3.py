"""Against SeaweedFS, a real S3 server."""

import collections
import gzip
import itertools
import traceback
from pathlib import Path

import pytest

import tbbridge
from tbbridge import Run
from tbbridge.errors import OutputError, SourceError, TbbridgeError
from tbbridge.notices import Reporter
from tbbridge.storage import remote
from tests import servers
from tests.sample_runs import OUTPUTS, curves, made_runs, read_curves
from tests.servers import objects_in
from tests.support import curve, files_in


@pytest.fixture
def requests(s3, monkeypatch):
    """Counts the requests that reach any client, by operation."""
    from aiobotocore.client import AioBaseClient

    counts, real = collections.Counter(), AioBaseClient._make_api_call

    async def counting(client, operation, parameters):
        counts[operation] += 1
        return await real(client, operation, parameters)

    monkeypatch.setattr(AioBaseClient, "_make_api_call", counting)
    return counts


@pytest.mark.parametrize("to_format", OUTPUTS)
def test_every_format_gets_the_bytes_it_gets_on_disk(s3, prefix, to_format):
    runs = made_runs(["a", "lr=[0.1] é+#", "ns::b"], points=1200)
    url = f"s3://{prefix}/{OUTPUTS[to_format]}"
    tbbridge.write(runs, url, to_format=to_format, verify=True)
    tbbridge.write(runs, f"local/{OUTPUTS[to_format]}", to_format=to_format)
    assert objects_in(s3, prefix) == files_in("local")
    assert read_curves(url) == curves(runs)
    with pytest.raises(OutputError, match="--force"):
        tbbridge.write(runs, url, to_format=to_format)


def test_more_objects_than_a_page_are_listed_once_and_fetched_once(s3_server, prefix, requests):
    tbbridge.write(made_runs(["a"]), "one", to_format="tfevents")
    (file,) = Path("one/a").iterdir()
    names = [f"group{number % 7}/run{number}" for number in range(1010)]
    servers.put_quickly(s3_server, {f"{prefix}/{name}/{file.name}": file.read_bytes() for name in names})
    requests.clear()
    assert read_curves(f"s3://{prefix}") == dict.fromkeys(names, made_runs(["a"])["a"].series)
    assert requests.pop("GetObject") == len(names)
    assert requests.total() <= 5


def test_a_large_file_goes_up_without_a_copy_and_comes_down_in_large_blocks(s3, prefix, requests, monkeypatch):
    monkeypatch.setattr(remote, "BLOCK_SIZE", 2 << 20)
    runs = made_runs(["a"], points=50_000)
    tbbridge.write(runs, f"s3://{prefix}/big.csv")
    assert (requests["PutObject"], requests["CopyObject"]) == (1, 0)
    assert read_curves(f"s3://{prefix}/big.csv") == curves(runs)
    assert s3.size(f"{prefix}/big.csv") > remote.BLOCK_SIZE
    assert requests["GetObject"] <= 4


def test_odd_objects_read_as_the_files_they_stand_for(s3, prefix):
    table = b"step,loss\n1,0.5\n2,0.25\n"
    s3.pipe({f"{prefix}/packed.csv.gz": gzip.compress(table), f"{prefix}/why?.csv": table, f"{prefix}/empty.csv": b""})
    s3.call_s3("put_object", Bucket="lab", Key=f"{prefix.removeprefix('lab/')}/marker/", Body=b"")
    s3.pipe_file(f"{prefix}-neighbour/other.csv", table)
    assert sorted(tbbridge.read(f"s3://{prefix}/")) == ["packed", "why?"]


def test_a_zip_in_a_bucket_is_written_and_read(s3, prefix):
    url = f"zip://runs::s3://{prefix}/runs.zip"
    tbbridge.write(made_runs(), url, to_format="tfevents")
    assert list(objects_in(s3, prefix)) == ["runs.zip"]
    assert read_curves(url) == curves(made_runs())


@pytest.mark.parametrize("output", ["out", "out.parquet"])
def test_an_update_converts_only_the_objects_that_changed(s3, prefix, output):
    source, url = f"s3://{prefix}/logs", f"s3://{prefix}/{output}"
    options = {"to_format": "parquet" if "." in output else "visualdl", "update": True}
    tbbridge.write(made_runs(points=9000), source, to_format="tfevents")
    tbbridge.convert(source, url, **options)
    tbbridge.write(made_runs(["b"], points=30), source, to_format="tfevents", force=True)
    tbbridge.write(made_runs(["c"], points=30), source, to_format="tfevents")
    report = tbbridge.convert(source, url, reporter=Reporter(), **options)
    assert {run.name: run.status for run in report.runs} == {"a": "unchanged", "b": "kept", "c": "written"}
    tbbridge.convert(source, url, force=True, **options)
    assert read_curves(url) == read_curves(source)


def test_of_two_writers_of_one_object_the_later_is_refused(s3, prefix):
    url = f"s3://{prefix}/all.parquet"

    def overtaken():
        tbbridge.write(made_runs(["first"]), url)
        yield Run("second", {"loss": curve([1.0])})

    with pytest.raises(OutputError, match="something else wrote it meanwhile"):
        tbbridge.write(overtaken(), url)
    assert list(tbbridge.read(url)) == ["first"]


def test_a_swap_that_stopped_halfway_is_finished_by_the_next_command(s3, prefix, monkeypatch):
    url, moves, real_move = f"s3://{prefix}/out", itertools.count(), remote.RemoteBackend.move

    def move(backend, source, target):
        if next(moves) == 1:
            raise OSError("the server went away")
        real_move(backend, source, target)

    monkeypatch.setattr(remote.RemoteBackend, "move", move)
    with pytest.raises(OutputError, match="run the command again"):
        tbbridge.write(made_runs(["a", "b"]), url, to_format="visualdl1")
    with pytest.raises(SourceError, match="run it again"):
        tbbridge.read(url, strict=True)
    tbbridge.write(made_runs(["c"]), url, to_format="visualdl1")
    assert list(tbbridge.read(url, strict=True)) == ["a", "b", "c"]


def test_a_wrong_key_is_reported_and_not_shown(s3_server, use_s3):
    use_s3(s3_server.endpoint, AWS_SECRET_ACCESS_KEY="wrong-secret")
    for url in ("s3://lab/logs", "s3://name:hidden-word@lab/logs"):
        with pytest.raises(SourceError, match="s3://lab/logs: cannot read") as failure:
            tbbridge.read(url)
        said = "".join(traceback.format_exception(failure.value.with_traceback(None)))
        assert "@" in url or "access denied" in said
        assert not [secret for secret in ("wrong-secret", "hidden-word", servers.ACCESS_KEY) if secret in said]


class Killer(Reporter):
    def __init__(self, server):
        super().__init__()
        self._server = server

    def advance(self, size):
        self._server.kill()


@pytest.fixture
def doomed(s3_server, use_s3):
    with servers.gateway(s3_server) as server:
        # Not 1: a new store holds up an early upload for nearly as long as a client waits.
        use_s3(server.endpoint, AWS_MAX_ATTEMPTS="2")
        yield server


def test_a_server_that_stops_during_a_write_gives_an_error_and_only_whole_objects(
    doomed, s3_server, use_s3, prefix, monkeypatch
):
    runs = made_runs([f"run{number}" for number in range(30)])
    tbbridge.write(runs, "local", to_format="tfevents")
    moves, move = itertools.count(), remote.RemoteBackend.move

    def move_until_the_twentieth(*arguments):
        if next(moves) == 20:
            doomed.kill()
        move(*arguments)

    with monkeypatch.context() as patch, pytest.raises(OutputError, match=f"s3://{prefix}: cannot write"):
        patch.setattr(remote.RemoteBackend, "move", move_until_the_twentieth)
        tbbridge.write(runs, f"s3://{prefix}", to_format="tfevents")
    with pytest.raises(TbbridgeError, match="Could not connect"):
        tbbridge.write(runs, f"s3://{prefix}/all.csv")
    arrived = {name: data for name, data in objects_in(s3_server.fs, prefix).items() if not name.startswith(".")}
    assert 0 < len(arrived) < len(runs)
    assert arrived.items() <= files_in("local").items()

    use_s3(s3_server.endpoint)
    tbbridge.convert("local", f"s3://{prefix}", to_format="tfevents", update=True)
    assert read_curves(f"s3://{prefix}") == curves(runs)


def test_a_server_that_stops_during_a_read_gives_an_error_and_no_output(doomed, prefix, monkeypatch):
    tbbridge.write(made_runs(["long"], points=100_000), f"s3://{prefix}", to_format="tfevents")
    monkeypatch.setattr(remote, "BLOCK_SIZE", 1 << 16)
    with pytest.raises(SourceError, match="cannot read"):
        tbbridge.convert(f"s3://{prefix}", "long.csv", reporter=Killer(doomed))
    assert not Path("long.csv").exists()
