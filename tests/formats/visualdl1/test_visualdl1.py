import csv
import gzip
import json
import os
import shutil
import subprocess
import unicodedata
from pathlib import Path

import numpy as np
import pytest

import tbbridge
from tbbridge import Run, Series
from tbbridge.errors import DamageError, NoCurvesError, OutputError
from tbbridge.formats.visualdl1.messages import Storage, Tablet
from tbbridge.notices import NoticeKind, Reporter
from tests.support import SAMPLES, curve, files_in, require, run_of


def read(source, **options):
    return tbbridge.read(source, reporter=Reporter(), **options)


def write(runs, folder="out", **options):
    reporter = Reporter()
    tbbridge.write(runs, folder, to_format="visualdl1", reporter=reporter, **options)
    return reporter


def said(result, kind):
    return [notice.message for notice in result.notices if notice.kind is kind]


def tags(runs):
    return {name: list(run.series) for name, run in runs.items()}


def index_of(folder):
    return Storage.FromString(Path(folder, "storage.meta").read_bytes())


@pytest.fixture
def sample():
    folder = Path(shutil.copytree(SAMPLES / "vdl1_storage", "log", copy_function=shutil.copyfile))
    folder.chmod(0o755)
    (folder / "expected.csv").unlink()
    return folder


def folder_with(*entries):
    """One tablet, with a record for each entry; None makes a record without one."""
    records = [{"id": step, "timestamp": 9, "data": [] if e is None else [e]} for step, e in enumerate(entries)]
    os.mkdir("log")
    Path("log/train%x").write_bytes(Tablet(records=records, tag=b"train%x").SerializeToString())
    Path("log/storage.meta").write_bytes(Storage(tags=[b"train%x"]).SerializeToString())
    return "log"


@pytest.mark.parametrize("name", ["vdl1_storage", "vdl1_default_mode_only"])
def test_reads_what_the_real_writer_wrote(name):
    with open(SAMPLES / name / "expected.csv", encoding="utf-8") as table:
        expected = [(r, t, int(s), repr(float(w)), repr(float(v))) for r, t, s, w, v in list(csv.reader(table))[1:]]
    found = [
        (run.name, tag, step, repr(time), repr(value))
        for run in read(SAMPLES / name).values()
        for tag, series in run.series.items()
        for step, time, value in zip(
            series.steps.tolist(), series.wall_times.tolist(), series.values.tolist(), strict=True
        )
    ]
    assert sorted(found, key=lambda row: row[:2]) == sorted(expected, key=lambda row: row[:2])


def test_values_are_as_precise_as_the_tablet_and_media_are_listed(sample):
    train = read(sample)["train"]
    assert [train.series[tag].values.dtype for tag in ("loss", "precise", "count")] == ["f4", "f8", "f8"]
    kinds = {content.tag: content.kind for content in train.contents}
    assert [kinds[tag] for tag in ("weights", "picture", "notes", "empty")] == ["histogram", "image", "text", "scalar"]
    assert not {"weights", "picture", "notes"} & train.series.keys()


def test_a_lone_unfinished_record_is_not_a_zero():
    reporter = Reporter()
    with pytest.raises(NoCurvesError):
        tbbridge.read(SAMPLES / "vdl1_unfinished_record", reporter=reporter)
    assert "1 unfinished record" in said(reporter, NoticeKind.CUT_TAIL)[0]


@pytest.mark.parametrize(
    ("entries", "values", "notice"),
    [
        ([{"dtype": 2, "f": 1.5}, {"dtype": 2}, {}], [1.5, 0], NoticeKind.CUT_TAIL),
        ([{"dtype": 3, "d": 0.1}, None], [0.1], NoticeKind.CUT_TAIL),
        ([{}, {"i32": -4}, {}], [0, -4, 0], None),
        ([{"dtype": 1, "i64": 2**60}, {"dtype": 1}], [2**60, 0], None),
        ([{"dtype": 1, "i64": 2**60 + 1}], [2**60], NoticeKind.PRECISION),
        ([{"dtype": 2, "f": 1}, {"dtype": 6, "y": b"x"}], [1], NoticeKind.DAMAGED),
    ],
)
def test_zeros_are_told_from_remnants(entries, values, notice):
    runs = read(folder_with(*entries))
    assert runs["train"].series["x"].values.tolist() == values
    assert [each.kind for each in runs.notices] == ([notice] if notice else [])


def test_a_tablet_cut_anywhere_gives_only_true_points_and_says_so():
    whole = curve([1.5, 2.5, 3.5], steps=[1, 200, -3], times=[1e9] * 3, dtype="f4")
    write([Run("train", {"x": whole, "other": whole})])
    data = Path("out/train%x").read_bytes()
    counts = set()
    for size in range(1, len(data) - len(b"\x3a\x05train")):
        Path("out/train%x").write_bytes(data[:size])
        runs = read("out")
        found = runs["train"].series.get("x", whole.take(slice(0)))
        assert found == whole.take(slice(len(found)))
        assert len(said(runs, NoticeKind.DAMAGED)) == 1
        counts.add(len(found))
    assert counts == {0, 1, 2, 3}
    with pytest.raises(DamageError):
        read("out", strict=True)


def test_missing_and_unlisted_tablets_are_reported(sample):
    (sample / "test%loss").rename(sample / "old%loss")
    (sample / "top 5% runs.md").write_text("2 of them")
    runs = read(sample)
    assert "old" not in runs and "loss" not in runs["test"].series
    assert "'test%loss'" in said(runs, NoticeKind.DAMAGED)[0]
    assert said(runs, NoticeKind.LEFT_OUT)[0].startswith("does not list 'old%loss', perhaps")
    alone = read(sample / "old%loss")
    assert tags(alone) == {"old": ["loss"]} and not alone.notices


@pytest.mark.parametrize("index", [b"", b"\x0a\x05tra", bytes(40), b"\xff\xff", None])
def test_tablets_outlive_their_index(sample, index):
    expected = dict(read(sample))
    (sample / "storage.meta").unlink()
    if index is not None:
        (sample / "storage.meta").write_bytes(index)
    runs = read(sample)
    assert dict(runs) == expected
    assert any("storage.meta" in str(notice) and notice.is_warning for notice in runs.notices)


def test_the_index_cannot_point_outside_its_folder(sample):
    shutil.copy(sample / "train%loss", "up%loss")
    (sample / "storage.meta").write_bytes(Storage(tags=[b"../up%loss", b"test%loss"]).SerializeToString())
    assert tags(read(sample)) == {"test": ["loss"]}


def test_reads_the_same_by_its_index_compressed_or_copied_from_a_mac(sample):
    expected = dict(read(sample))
    assert dict(read(sample / "storage.meta")) == expected
    for path in [path for path in sample.iterdir() if path.is_file()]:
        data = path.read_bytes()
        path.unlink()
        (sample / unicodedata.normalize("NFD", path.name + ".gz")).write_bytes(gzip.compress(data))
    assert dict(read(sample)) == expected


def test_another_programs_storage_meta_is_not_a_log():
    Path("storage.meta").write_text("fileFormatVersion: 2\n")
    with pytest.raises(NoCurvesError):
        read(".", from_format="visualdl1")


def test_writes_the_very_bytes_of_the_real_writer(sample):
    write(read(sample))
    for name in ("train%loss", "train%steps", "train%layer1%grad%min", "default%no_mode", "train%损失%précision"):
        assert Path("out", name).read_bytes() == (sample / name).read_bytes()


def test_converting_to_the_same_format_brings_images_along(sample):
    tbbridge.convert(sample, "out", to_format="visualdl1", verify=True, reporter=Reporter())
    original, copy = read(sample), read("out")
    assert dict(copy) == dict(original)
    assert [content[:3] for content in copy["train"].contents] == [each[:3] for each in original["train"].contents]
    assert list(files_in("out/binary_records").values()) == list(files_in(sample / "binary_records").values())


def test_long_curves_cross_batches():
    series = curve(np.arange(20_000), times=np.arange(20_000.0), dtype="f4")
    write([Run("a", {"x": series})])
    assert read("out")["a"].series["x"] == series


def test_long_tablets_of_any_records_read_as_protobuf_reads_them():
    entries = [{"dtype": 2, "f": value} for value in (1.5, 0.0, -0.0, np.inf, np.nan)]
    entries += [{"dtype": 3, "d": 0.1}, {"dtype": 1, "i64": -7}, {"dtype": 2, "f": 2.0, "y": b"more"}]
    numbers = [0, 1, 127, 128, 0x18, 0x10, 2**31, 2**63 - 1, -1, -(2**63)]
    records = [{"data": [e], "id": step, "timestamp": time} for e in entries for step in numbers for time in numbers]
    records *= 21
    folder = folder_with()
    Path(folder, "train%x").write_bytes(Tablet(records=[{}, *records, {}], tag=b"train%x").SerializeToString())
    series = read(folder)["train"].series["x"]
    assert series.steps.tolist() == [record["id"] for record in records]
    assert series.wall_times.tolist() == [float(record["timestamp"]) for record in records]
    values = [float(list(record["data"][0].values())[1]) for record in records]
    assert list(map(repr, series.values.tolist())) == list(map(repr, values))


@pytest.mark.parametrize("step", [2**31, -(2**31) - 1])
def test_steps_beyond_32_bits_are_refused(step):
    with pytest.raises(OutputError, match=rf"'loss' has step {step}.*--step-scale"):
        write([run_of("fine", loss=[1]), Run("big", {"loss": curve([1], [step])})])
    assert not os.path.exists("out")


def test_forbidden_names_are_mapped_kept_apart_and_reported():
    names = ["acc%", "accpct", "embedding", "Loss", "loss", "a\0b", "a\\b", "é" * 200 + "1", "é" * 200 + "2", "../up"]
    run_names = ["a/b", "a_b", ".", "A_B", "x" * 300]
    reporter = write([Run(name, {tag: curve([n]) for n, tag in enumerate(names)}) for name in run_names])
    runs = read("out")
    assert len(runs) == len(run_names) and {"a_b", "default"} <= runs.keys()
    for run in runs.values():
        assert [series.values[0] for series in run.series.values()] == list(range(len(names)))
        assert run.series["accpct"].values[0] == 1
    files = os.listdir("out")
    assert len({name.casefold() for name in files}) == len(files) == len(names) * len(run_names) + 1
    assert "'acc%'" in " ".join(said(reporter, NoticeKind.RENAMED))


def test_a_new_mode_joins_a_folder(sample):
    before, created = files_in(sample), index_of(sample).timestamp
    write([run_of("extra", loss=[1])], sample)
    after = files_in(sample)
    assert {name for name in after if after[name] != before.get(name)} == {"storage.meta", "extra%loss"}
    assert set(read(sample)) == {"default", "train", "test", "extra"}
    assert index_of(sample).timestamp == created and b"extra" in index_of(sample).modes


def test_replacing_a_mode_needs_force_and_spares_the_others(sample):
    before = files_in(sample)
    with pytest.raises(OutputError, match="--force"):
        write([run_of("test", new=[1])], sample)
    assert files_in(sample) == before
    write([run_of("test", new=[1])], sample, force=True)
    changed = {name for name in files_in(sample).keys() ^ before.keys() if not name.startswith(".tbbridge-undo")}
    assert changed == {"test%loss", "test%layer1%grad%min", "test%new"}
    runs = read(sample)
    assert tags(runs)["test"] == ["new"] and not said(runs, NoticeKind.DAMAGED)
    tbbridge.undo(sample)
    assert files_in(sample) == before


def test_replacing_a_mode_removes_the_images_that_only_it_used(sample):
    image_of = {"train%image": b"0", "test%image": b"1"}
    for name, blob in image_of.items():
        records = [{"data": [{"y": blob}, {"y": b"shared"}]}]
        (sample / name).write_bytes(Tablet(component=2, records=records, tag=name.encode()).SerializeToString())
    (sample / "storage.meta").write_bytes(Storage(tags=[name.encode() for name in image_of]).SerializeToString())
    for tablet in sample.glob("*%*"):
        if tablet.name not in image_of:
            tablet.unlink()
    shutil.rmtree(sample / "binary_records")
    (sample / "binary_records").mkdir()
    for blob in ("0", "1", "shared", "stray"):
        (sample / "binary_records" / blob).write_bytes(b"pixels")
    before = files_in(sample)
    write(Run("train", {"loss": curve([1.0])}), sample, force=True)
    assert sorted(os.listdir(sample / "binary_records")) == [".tbbridge-undo", "1", "shared", "stray"]
    tbbridge.undo(sample)
    assert files_in(sample) == before


def test_an_update_replaces_only_the_modes_that_tbbridge_wrote(sample):
    def update(mode, *values, **options):
        tbbridge.write(Run(mode, {"loss": curve(values)}), "source.csv", force=True)
        tbbridge.convert("source.csv", sample, to_format="visualdl1", update=True, reporter=Reporter(), **options)

    before = files_in(sample)
    with pytest.raises(OutputError, match="tbbridge did not write this file; pass --force"):
        update("train", 1.0)
    assert files_in(sample) == before
    update("new", 1.0)
    update("new", 1.0, 2.25)
    assert read(sample)["new"].series["loss"].values.tolist() == [1.0, 2.25]
    with pytest.raises(OutputError, match="tbbridge did not write"):
        update("train", 1.0)
    update("train", 3.5, force=True)
    assert read(sample)["train"].series["loss"].values.tolist() == [3.5]


def test_copying_a_mode_again_keeps_its_images(sample):
    tbbridge.convert(sample, "out", to_format="visualdl1", reporter=Reporter())
    blobs = sorted(os.listdir("out/binary_records"))
    tbbridge.convert(sample, "out", to_format="visualdl1", force=True, reporter=Reporter())
    assert sorted(os.listdir("out/binary_records")) == blobs != []


def test_never_changes_a_source_a_look_alike_or_a_corrupt_index(sample):
    before = files_in(sample)
    with pytest.raises(OutputError, match="is a source"):
        tbbridge.convert(sample, sample, to_format="visualdl1", force=True, reporter=Reporter())
    with pytest.raises(OutputError, match="case-blind"):
        write([run_of("Test", loss=[1])], sample, force=True)
    assert files_in(sample) == before
    (sample / "storage.meta").write_bytes(before["storage.meta"][:9])
    with pytest.raises(OutputError, match="not a sound VisualDL index"):
        write([run_of("extra", loss=[1])], sample, force=True)
    assert sorted(os.listdir(sample)) == sorted({name.split("/")[0] for name in before})


# The functions that answer the requests of VisualDL's page.
_ASK_THE_SERVER = """
import json, sys
from visualdl import LogReader
from visualdl.server import lib
log = LogReader(sys.argv[1])
print(json.dumps({
    mode: {tag: lib.get_scalar(log, mode, tag) for tag in tags} for mode, tags in lib.get_scalar_tags(log).items()
}))
"""


def test_visualdl_1_3_0_reads_what_we_write():
    python = os.environ.get("TBBRIDGE_VISUALDL1_PYTHON")
    require(python, "TBBRIDGE_VISUALDL1_PYTHON, a Python 3.7 with visualdl==1.3.0 and protobuf<3.21")
    loss = Series([0, -1, 2**31 - 1, 5, 5], [1.7e9 + 0.6, np.nan, 3, 4, 5], [0.5, 0, np.inf, -2, 0.25])
    write([Run(".", {"损失/top 1%": loss}), run_of("seed1", x=[1])])
    write([run_of("seed10", embedding=[2])])
    done = subprocess.run(
        [python, "-c", _ASK_THE_SERVER, "out"], capture_output=True, check=True, timeout=120, encoding="utf-8"
    )
    points = [[1700000001, 0, 0.5], [0, -1, 0], [3, 2**31 - 1, np.inf], [4, 5, -2], [5, 5, 0.25]]
    assert json.loads(done.stdout) == {
        "default": {"损失/top 1pct": points},
        "seed1": {"x": [[0, 0, 1]]},
        "seed10": {"embedding_": [[0, 0, 2]]},
    }
