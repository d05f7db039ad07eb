import bz2
import gzip
import lzma
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tbbridge
from tbbridge import NoticeKind, Run, Series, TbbridgeError
from tests.bridges.edit import logs
from tests.bridges.edit.logs import EVENTS, curves, event, image, numbers, sample, scalar, simple_run, write_events
from tests.support import SAMPLES, files_in, zstd

JUNK = b"\xde\xad" * 20


def damaged_run():
    """Junk between records, a record that is no event, and a cut tail. Returns what is intact too."""
    first = simple_run("parts", "1", range(3)).read_bytes()
    second = simple_run("parts", "2", range(3, 6)).read_bytes()
    invalid = write_events("parts/3", [b"\xff\xff\xff"]).read_bytes()[40:]
    logs.write_files("run", {EVENTS: first + JUNK + second + invalid + first[:50]})
    return Path("run", EVENTS), first + second + first[:40]


def test_other_edits_carry_damage_through_and_say_so():
    path, _ = damaged_run()
    before = path.read_bytes()
    report = tbbridge.rename("run", "acc", "top")
    assert numbers("run", "top") == [1, 2, 3, 4, 5, 6]
    assert [notice.kind for notice in report.notices] == [NoticeKind.DAMAGED]
    assert "carried through" in logs.messages(report)
    tbbridge.rename("run", "top", "acc")
    assert path.read_bytes() == before


def test_repair_leaves_exactly_the_intact_records():
    path, intact = damaged_run()
    tbbridge.repair("run")
    assert path.read_bytes() == intact
    assert len(logs.values_in("run", "loss")) == 6


@pytest.mark.parametrize("name", ["tf2_summary", "vdl2_appended"])
@settings(max_examples=20)
@given(place=st.floats(0.1, 0.99), cut=st.booleans())
def test_repair_keeps_all_that_reading_salvages(name, place, cut):
    shutil.rmtree("run", ignore_errors=True)
    (path,) = sample(name, "run").iterdir()
    data = bytearray(path.read_bytes())
    start = int(len(data) * place)
    data[start : None if cut else start + 9] = b"" if cut else b"\xff" * 9
    path.write_bytes(data)
    salvaged = {run.name: run.series for run in logs.runs_if_any("run")}
    tbbridge.repair("run", no_backup=True)
    reporter = tbbridge.Reporter()
    assert {run.name: run.series for run in logs.runs_if_any("run", reporter)} == salvaged
    assert not [notice for notice in reporter.notices if notice.kind in (NoticeKind.DAMAGED, NoticeKind.CUT_TAIL)]


def test_visualdl_loads_a_cut_log_after_its_repair():
    (path,) = sample("vdl2_beta_seconds", "run").iterdir()
    whole = logs.visualdl_view("run")
    path.write_bytes(path.read_bytes()[:-3])
    tbbridge.repair("run")
    assert sum(map(len, logs.visualdl_view("run").values())) == sum(map(len, whole.values())) - 1


def test_sound_logs_are_not_touched():
    shutil.copytree(SAMPLES, "all", ignore=shutil.ignore_patterns("vdl1_unfinished_record"))
    before = files_in("all")
    assert tbbridge.repair("all").files == []
    assert files_in("all") == before


def test_a_file_without_any_record_is_not_emptied():
    logs.write_files("run", {EVENTS: b"\0\1\2" * 100})
    assert "no intact record" in logs.messages(tbbridge.repair("run"))
    assert files_in("run") == {EVENTS: b"\0\1\2" * 100}


@pytest.mark.parametrize("harm", ["cut tablet", "missing tablet", "cut index", "empty index", "no index"])
def test_a_visualdl1_folder_is_made_sound(harm):
    folder = sample("vdl1_storage")
    path = folder / ("train%loss" if "tablet" in harm else "storage.meta")
    if harm.startswith(("missing", "no")):
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[: 50 if "cut" in harm else 0])
    salvaged = curves(folder)
    assert tbbridge.repair(folder).files
    reporter = tbbridge.Reporter()
    tbbridge.read(folder, reporter=reporter)
    assert not [notice for notice in reporter.notices if notice.is_warning]
    assert curves(folder) == salvaged
    assert tbbridge.repair(folder).files == []


def test_an_unfinished_visualdl1_record_goes_only_in_a_repair():
    folder = sample("vdl1_unfinished_record")
    assert tbbridge.rescale(folder, "loss", 2).files == []
    report = tbbridge.repair(folder)
    assert report.bytes_after < report.bytes_before


@pytest.mark.parametrize("name", ["resumed_overlap", "resumed_purge_step", "vdl2_resumed_two_files", "vdl2_appended"])
def test_stitching_leaves_what_convert_would(name):
    folder = sample(name)
    expected = tbbridge.read(folder, restarts="stitch")["."].series
    assert expected != tbbridge.read(folder)["."].series
    tbbridge.repair(folder, restarts="stitch")
    assert tbbridge.read(folder)["."].series == expected
    assert tbbridge.repair(folder, restarts="stitch").files == []


@settings(max_examples=20)
@given(
    attempts=st.lists(st.tuples(st.integers(0, 12), st.integers(1, 20)), min_size=1, max_size=4),
    to_format=st.sampled_from(["tfevents", "visualdl", "visualdl1"]),
    stride=st.sampled_from([1, 40]),
)
def test_stitching_agrees_with_convert_on_any_history(attempts, to_format, stride):
    steps = np.concatenate([np.arange(start * stride, (start + length) * stride) for start, length in attempts])
    dense = Series(steps, 1.7e9 + np.arange(len(steps)), np.arange(len(steps)))
    series = {
        "rare": dense.take(steps % (4 * stride) == 0),
        "dense": dense,
        "twice": dense.take(np.arange(len(steps)).repeat(2)),
    }
    shutil.rmtree("run", ignore_errors=True)
    tbbridge.write(Run("a", series), "run", to_format=to_format)
    expected = tbbridge.read("run", restarts="stitch")["a"].series
    tbbridge.repair("run", restarts="stitch", no_backup=True)
    assert tbbridge.read("run")["a"].series == expected


def test_stitching_takes_the_overlap_of_images_too():
    steps = [0, 1, 2, 3, 2, 3, 4]
    write_events(
        f"run/{EVENTS}", [event(s, scalar("x", 1), image("i", b"%d" % n), time=n) for n, s in enumerate(steps)]
    )
    tbbridge.repair("run", restarts="stitch")
    assert b"".join(value.image.encoded_image_string for value in logs.values_in("run", "i")) == b"01456"


@pytest.mark.parametrize("newest_is_empty", [False, True])
def test_visualdl_shows_all_of_a_joined_run(newest_is_empty):
    folder = sample("vdl2_resumed_two_files")
    if newest_is_empty:
        (folder / "vdlrecords.1798179999.log").touch()
    before = files_in(folder)
    loss = tbbridge.read(folder, restarts="stitch")["."].series["loss"]
    tbbridge.repair(folder, restarts="stitch")
    assert logs.visualdl_view(folder) == {"loss": list(zip(loss.steps.tolist(), loss.values.tolist(), strict=True))}
    assert list(logs.visible_files(folder)) == [max(before)]
    tbbridge.undo(folder / max(before))
    assert files_in(folder) == before


@pytest.mark.parametrize(("suffix", "codec"), [(".gz", gzip), (".bz2", bz2), (".xz", lzma), (".zst", zstd)])
def test_a_compressed_file_stays_compressed(suffix, codec):
    plain = simple_run("plain")
    logs.write_files("run", {EVENTS + suffix: codec.compress(plain.read_bytes())})
    tbbridge.rename(["run", "plain"], "acc", "top")
    assert codec.decompress(Path("run", EVENTS + suffix).read_bytes()) == plain.read_bytes()


def test_broken_compression_is_only_for_repair():
    packed = gzip.compress(simple_run("plain", steps=range(500)).read_bytes())[:-1000]
    logs.write_files("run", {EVENTS + ".gz": packed})
    salvaged = curves("run")
    with pytest.raises(TbbridgeError, match="cut or corrupt; `tbbridge repair`"):
        tbbridge.rename("run", "acc", "top")
    assert files_in("run") == {EVENTS + ".gz": packed}
    tbbridge.repair("run")
    assert gzip.decompress(Path("run", EVENTS + ".gz").read_bytes())
    assert curves("run") == salvaged
