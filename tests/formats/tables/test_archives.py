"""What HDF5 and Parquet archives promise alike."""

import errno
import gzip
import io
import os
import random
import signal
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tbbridge
from tbbridge import Run, Series
from tbbridge.errors import OutputError, SourceError
from tbbridge.formats.hdf5 import layout
from tbbridge.formats.parquet import footer, writer
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage.local import LocalBackend
from tests.support import cli, curve, run_of

HPARAMS = {"lr": 1.0, "layers": 1, "amp": True, "name": "1", "seed": 2**80, "clip": float("inf"), "é/\0": ""}


@pytest.fixture(params=["runs.h5", "runs.parquet"])
def archive(request):
    return Path(request.param)


def noise(points):
    return curve(np.random.default_rng(0).random(points), times=1.7e9 + np.arange(points) / 7)


def some_runs():
    odd = Series([2**63 - 1, -(2**63), 5, 5], [np.nan, 0, np.inf, 1e9 + 1e-6], [np.nan, -0.0, -np.inf, 5e-324])
    return [
        Run("z", {"train/loss": curve([0.1, 0.2], dtype="f4"), "odd": odd, "train/acc": noise(3000)}, HPARAMS),
        Run("no curves", {}, {"lr": 0.1}),
        Run("a/b", {"narrow": curve([0.1], dtype="f4"), "empty": curve([], dtype="f4")}),
        Run(".", {"wide": curve([0.5])}),
    ]


def exactly(runs):
    return [
        (
            run.name,
            repr(run.hparams),
            [(tag, s.steps.tobytes(), s.wall_times.tobytes(), s.values.tobytes()) for tag, s in run.series.items()],
        )
        for run in runs
    ]


def read(source, **options):
    return tbbridge.read(source, reporter=Reporter(), **options)


def test_everything_comes_back_bit_for_bit_and_in_order(archive):
    tbbridge.write(some_runs(), archive)
    assert exactly(read(archive).values()) == exactly(some_runs())


def test_runs_and_curves_may_span_row_groups(monkeypatch):
    monkeypatch.setattr(writer, "ROW_GROUP_SIZE", 501)
    tbbridge.write(some_runs(), "runs.parquet")
    assert exactly(read("runs.parquet").values()) == exactly(some_runs())


def test_names_that_overlap_as_paths_stay_apart(archive):
    tags = ["b/value", "b", "b/c", "b/c/step/x", "value", "", ".", "..", "_", "a//b", "/a", "a/", "b~2", "/" * 500]
    names = ["a/b/c", ".", "a", "a/b", "b", "b/c", "x" * 70_000, "x" * 70_001]
    runs = [Run(name, {tag: curve([r, t]) for t, tag in enumerate(tags)}) for r, name in enumerate(names)]
    tbbridge.write(runs, archive)
    assert exactly(read(archive).values()) == exactly(runs)


def test_numpy_settings_are_stored_as_plain_ones(archive):
    tbbridge.write([run_of(hparams={"n": np.int64(3), "on": np.bool_(True)}, x=[1])], archive)
    assert repr(read(archive)["run"].hparams) == "{'n': 3, 'on': True}"


def test_a_later_process_and_a_pipe_get_the_same_bytes(archive):
    tbbridge.write(some_runs(), archive)
    name = {".h5": "hdf5", ".parquet": "parquet"}[archive.suffix]
    piped = cli("convert", "-", "--to", name, "-o", "-", input=gzip.compress(archive.read_bytes()), text=False)
    assert piped.stdout == archive.read_bytes()


def test_is_compressed(archive):
    tbbridge.write([Run("a", {"lr": curve(np.full(100_000, 0.1))})], archive)
    assert archive.stat().st_size < 100_000


def test_a_newer_layout_is_refused(archive, monkeypatch):
    with monkeypatch.context() as later_release:
        later_release.setattr(layout, "VERSION", 2)
        later_release.setattr(footer, "VERSION", 2)
        tbbridge.write(some_runs(), archive)
    with pytest.raises(SourceError, match=r"version 2 .* upgrade tbbridge"):
        read(archive)


def test_a_search_does_not_take_it_for_more_input(archive):
    Path("metrics.csv").write_text("step,loss\n1,0.5\n2,0.4\n")
    tbbridge.write([Run("copy", {"x": noise(20_000)})], archive)
    assert list(read(".")) == ["metrics"]


def test_a_cut_file_is_named(archive):
    tbbridge.write(some_runs(), archive)
    archive.write_bytes(archive.read_bytes()[:-2000])
    with pytest.raises(SourceError, match=rf"{archive}: cannot be read as .* cut short"):
        read(archive)


def test_damage_costs_only_the_part_it_hits(archive, monkeypatch):
    monkeypatch.setattr(writer, "ROW_GROUP_SIZE", 5000)
    tbbridge.write([Run(name, {"x": noise(5000)}) for name in "abc"], archive)
    data = bytearray(archive.read_bytes())
    data[len(data) // 2] ^= 1
    archive.write_bytes(data)
    runs = read(archive)
    assert runs["a"].series == runs["c"].series == {"x": noise(5000)} and not runs["b"].series
    assert [notice.kind for notice in runs.notices] == [NoticeKind.DAMAGED]


def test_damage_to_the_settings_does_not_pass_for_other_settings(archive):
    tbbridge.write([run_of("a", {"lr": 0.25}, x=[1]), run_of("b", x=[2])], archive)
    archive.write_bytes(archive.read_bytes().replace(b"0.25", b"0.35"))
    runs = read(archive)
    assert not any(run.hparams for run in runs.values()) and runs["b"].points == 1
    assert [notice.kind for notice in runs.notices] == [NoticeKind.DAMAGED]


def test_any_flipped_byte_gives_curves_or_our_error(archive):
    tbbridge.write([run_of("a", {"lr": 1}, x=range(100), y=[1, 2])], archive)
    data, chance, outcomes = archive.read_bytes(), random.Random(0), set()
    for _ in range(100):
        broken = bytearray(data)
        broken[chance.randrange(8, len(data))] ^= 1 << chance.randrange(8)
        archive.write_bytes(broken)
        try:
            outcomes.add("warned" if read(archive).notices else "read")
        except SourceError as error:
            assert archive.name in str(error)
            outcomes.add("refused")
    assert {"warned", "refused"} <= outcomes


def test_a_file_that_unpacks_beyond_reason_is_refused(archive, monkeypatch):
    tbbridge.write([Run("a", {"x": curve(np.zeros(100_000))})], archive)
    monkeypatch.setattr("tbbridge.limits.IN_BULK.size", 10**6)
    monkeypatch.setattr("tbbridge.limits.IN_BULK.times", 10)
    with pytest.raises(SourceError, match="over the limit of"):
        read(archive)


def disk_that(monkeypatch, fails, after):
    class Disk(io.FileIO):
        sound = False

        def write(self, data):
            if self.tell() + len(data) > after and not self.sound:
                self.sound = fails is press_ctrl_c  # which happens once, while a full disk stays full
                fails()
            return super().write(data)

    monkeypatch.setattr(LocalBackend, "create", lambda self, location: io.BufferedRandom(Disk(location, "x+")))


def press_ctrl_c():
    signal.raise_signal(signal.SIGINT)


def fill_up():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("room", [0, 3000, 10_000])
@pytest.mark.parametrize(
    ("fails", "error", "message"),
    [(fill_up, OutputError, "No space left"), (press_ctrl_c, KeyboardInterrupt, None)],
)
def test_a_full_disk_or_ctrl_c_leaves_nothing(archive, monkeypatch, capfd, room, fails, error, message):
    runs = [Run(name, {f"t{n}": noise(n * 20) for n in range(40)}) for name in "ab"]
    with monkeypatch.context() as patch, pytest.raises(error, match=message):
        disk_that(patch, fails, room)
        tbbridge.write(runs, archive)
    assert os.listdir() == [] and capfd.readouterr().err == ""
    tbbridge.write(runs, archive)
    assert read(archive)["b"] == runs[1]


def test_another_programs_cut_file_does_not_fail_a_search(archive):
    if archive.suffix == ".h5":
        with h5py.File(archive, "w") as file:
            file["kernel"] = np.ones((100, 100))
    else:
        pq.write_table(pa.table({"width": np.arange(9999.0)}), archive)
    archive.write_bytes(archive.read_bytes()[:9000])
    Path("history.csv").write_text("epoch,loss\n1,0.5\n")
    model = archive.rename(archive.with_stem("model"))
    assert list(tbbridge.read(".", strict=True)) == ["history"]
    model.rename(archive.with_stem("train_log"))
    with pytest.warns(tbbridge.TbbridgeWarning, match="cut short"):
        assert list(tbbridge.read(".")) == ["history"]
