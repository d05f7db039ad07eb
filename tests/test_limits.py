"""The limits on packed files, the option that lifts them, and running out of memory."""

import errno
import gzip
import os
import pickle
import re
import signal
import sys
import tarfile
import zipfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

import tbbridge
from tbbridge import LimitError, Reporter, limits, storage
from tbbridge.errors import is_out_of_memory
from tbbridge.formats.tfevents import FORMAT as TFEVENTS
from tbbridge.formats.tfevents.scanning import FRAMING
from tbbridge.native.wire import sized
from tests.support import cli, run_of

LINES = 20_000
TABLE = b"step,loss\n" + b"1,0.50000\n" * LINES
LOG = b"step 1 loss 0.5\nstep 2 loss 0.4\n" + b"waiting for the data loader\n" * LINES


@pytest.fixture
def low_limits(monkeypatch):
    monkeypatch.setattr("tbbridge.limits.IN_MEMORY.size", 100_000)
    monkeypatch.setattr("tbbridge.limits.IN_MEMORY.times", 50)
    monkeypatch.setattr("tbbridge.storage.files._LARGEST_PACKED_RECORD", 100_000)


def packed(name, content, how):
    path = f"{name}.{how}"
    if how == "gz":
        Path(path).write_bytes(gzip.compress(content))
    elif how == "zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(name, content)
    else:
        Path(name).write_bytes(content)
        with tarfile.open(path, "w:gz") as archive:
            archive.add(name)
    return path


def points(source, **options):
    return sum(run.points for run in tbbridge.read(source, reporter=Reporter(), **options).values())


@pytest.mark.parametrize("how", ["gz", "zip", "tgz"])
def test_a_table_that_unpacks_to_too_much_is_refused_and_a_log_streams(how, low_limits):
    path = packed("metrics.csv", TABLE, how)
    with pytest.raises(LimitError, match=rf"{re.escape(path)}.* limit of 100\.0 kB.*--no-limits"):
        points(path)
    assert points(path, no_limits=True) == LINES
    assert points(packed("train.log", LOG, how)) == 2


def test_a_long_table_that_compresses_as_usual_is_read(low_limits):
    table = b"step,loss\n" + b"".join(b"%d,%f\n" % (step, 1 / (step + 1)) for step in range(LINES))
    assert points(packed("metrics.csv", table, "gz")) == points(packed("metrics.csv", table, "zip")) == LINES


@pytest.mark.parametrize("how", ["gz", "zip"])
def test_a_huge_record_is_refused_only_if_it_is_compressed(how, low_limits):
    tbbridge.write([run_of(".", loss=[1, 2])], "run", to_format="tfevents")
    (file,) = Path("run").glob("events*")
    file.write_bytes(file.read_bytes() + FRAMING.frame(sized(4, bytes(3 << 20))))
    path = packed(file.name, file.read_bytes(), how)
    with pytest.raises(LimitError, match="a compressed record is over the limit"):
        points(path)
    assert points(path, no_limits=True) == points("run") == 2
    assert len(list(tbbridge.events(path, no_limits=True))) == len(list(tbbridge.events("run")))


def test_records_that_repeat_beyond_reason_are_refused(low_limits, monkeypatch):
    tbbridge.write([run_of(".", loss=[1, 2])], "run", to_format="tfevents")
    (file,) = Path("run").glob("events*")
    path = packed(file.name, file.read_bytes() * LINES, "gz")
    assert points(path) == 2 * LINES
    monkeypatch.setattr(limits.IN_BULK, "size", 100_000)
    monkeypatch.setattr(limits.IN_BULK, "times", 50)
    with pytest.raises(LimitError, match="unpacks to over 50 times its size"):
        points(path)
    assert points(path, no_limits=True) == 2 * LINES


def test_a_refusal_comes_before_the_reader_has_worked_up_to_the_limit(low_limits, monkeypatch):
    monkeypatch.setattr("tbbridge.storage.files._WORTH_MEASURING", 1000)
    with storage.file_at(packed("a", bytes(100_001), "gz")).open(Reporter()) as stream, pytest.raises(LimitError):
        stream.read(2000)
    assert storage.file_at(packed("b", bytes(100_000), "gz")).read(Reporter()) == bytes(100_000)


@pytest.mark.parametrize("path", ["history.npz", "history.npy.gz", "history.pkl.gz"])
def test_a_history_that_unpacks_to_too_much_is_refused_and_a_search_goes_on(path, low_limits):
    losses = np.ones(LINES)
    np.savez_compressed("history.npz", loss=losses)
    np.save("history.npy", losses)
    packed("history.npy", Path("history.npy").read_bytes(), "gz")
    packed("history.pkl", pickle.dumps({"loss": losses}), "gz")
    with pytest.raises(LimitError, match=rf"^{path}: its content.*--no-limits"):
        points(path)
    assert points(path, no_limits=True) == LINES
    tbbridge.write([run_of("a", loss=[1, 2])], "runs", to_format="tfevents")
    os.rename(path, f"runs/{path}")
    runs = tbbridge.read("runs", reporter=Reporter())
    assert list(runs) == ["a"]
    assert ["--no-limits" in notice.message for notice in runs.notices] == [True]


def test_narrow_numbers_count_as_the_points_that_they_become():
    with open("loss.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": (10**8,)})
    with pytest.raises(LimitError, match="over the limit of 500"):
        points("loss.npy")


@pytest.mark.parametrize("between", [",", ",\n"])
def test_a_compressed_json_document_has_the_limit_of_a_record(between, low_limits, monkeypatch):
    monkeypatch.setattr("tbbridge.formats.conventions.encoding._BLOCK_SIZE", 10_000)
    path = packed("history.json", f'{{"loss": [{between.join(map(str, range(50_000)))}]}}'.encode(), "gz")
    with pytest.raises(LimitError, match="a compressed record is over the limit"):
        points(path)
    assert points(path, no_limits=True) == 50_000


@pytest.mark.parametrize("name", ["zeros.parquet", "zeros.h5"])
def test_the_steps_and_times_of_a_lone_column_count_towards_the_limit(name, monkeypatch):
    monkeypatch.setattr("tbbridge.limits.IN_BULK.size", 2 * 10**6)
    monkeypatch.setattr("tbbridge.limits.IN_BULK.times", 10)
    pyarrow.parquet.write_table(pa.table({"loss": [0.0] * 100_000}), "zeros.parquet")
    with h5py.File("zeros.h5", "w") as file:
        file.create_dataset("loss", data=[0.5] * 100_000, compression="gzip")
    with pytest.raises(LimitError, match=r"limit of 2\.0 MB"):
        points(name)
    assert points(name, no_limits=True) == 100_000


@pytest.mark.parametrize("above", ["", "step,loss\n1,0.5\n2,0.4\n"])
def test_a_line_of_commas_is_refused(above):
    Path("t.csv").write_text(above + "," * 500_000 + "\n")
    with pytest.raises(LimitError, match="a line is over the limit of 500,000 cells"):
        points("t.csv")


def test_the_option_reaches_workers_and_a_file_of_options(low_limits):
    paths = [packed(name, TABLE, "gz") for name in ("a.csv", "b.csv")]
    Path("mine.toml").write_text("no_limits = true")
    assert points(paths, jobs=2, options="mine.toml") == 2 * LINES
    with pytest.raises(tbbridge.RunsFailedError, match="--no-limits"):
        points(paths, jobs=2)


def test_the_callers_own_code_keeps_its_limits(low_limits):
    paths = [packed(name, TABLE, "gz") for name in ("a.csv", "b.csv")]
    assert [limits.allowed(5) for _ in tbbridge.iter_runs(paths, no_limits=True, reporter=Reporter())] == [5, 5]


def test_the_command_line_has_the_option():
    with zipfile.ZipFile("deep.zip", "w") as archive:
        archive.writestr("a/" * 101 + "metrics.csv", "step,loss\n1,0.5\n2,0.4\n")
    assert "--no-limits" in cli("ls", "deep.zip", status=1).stderr
    assert "loss" in cli("ls", "deep.zip", "--no-limits").stdout


def failing_with(error):
    def fail(*arguments, **options):
        raise error

    return fail


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        pa.ArrowMemoryError("malloc of size 4096 failed"),
        pa.ArrowException("Unknown error: Failed to launch worker thread: Resource temporarily unavailable"),
        OSError(errno.ENOMEM, "Cannot allocate memory"),
        RuntimeError("can't start new thread"),
    ],
    ids=repr,
)
@pytest.mark.parametrize("source", ["data/metrics.parquet", "data"])
def test_a_lack_of_memory_is_not_blamed_on_the_file(error, source, monkeypatch):
    os.mkdir("data")
    pyarrow.parquet.write_table(pa.table({"step": [1, 2], "loss": [0.5, 0.4]}), "data/metrics.parquet")
    monkeypatch.setattr(pyarrow.parquet, "ParquetFile", failing_with(error))
    reporter = Reporter()
    with pytest.raises(MemoryError, match=r"^ran out of memory while working on data"):
        tbbridge.read(source, reporter=reporter)
    assert not reporter.notices


def test_a_lack_of_memory_while_recognising_skips_no_format(monkeypatch):
    Path("train.log").write_bytes(LOG)
    monkeypatch.setattr(type(TFEVENTS), "recognise", failing_with(MemoryError()))
    with pytest.raises(MemoryError):
        points("train.log")


def test_a_quoted_line_about_memory_is_no_lack_of_memory():
    assert not is_out_of_memory(pa.ArrowInvalid("Expected 2 columns, got 1: std::bad_alloc"))


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_killed_worker_is_put_down_to_memory(monkeypatch):
    tbbridge.write([run_of(name, loss=[1]) for name in "ab"], "runs", to_format="tfevents")
    monkeypatch.setattr(type(TFEVENTS), "read", lambda *_: os.kill(os.getpid(), signal.SIGKILL))
    with (
        ProcessPoolExecutor(1, get_context("fork")) as executor,
        pytest.raises(tbbridge.TbbridgeError, match=r"^a worker ended abruptly.*memory ran out"),
    ):
        points("runs", executor=executor)
