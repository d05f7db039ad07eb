"""What --verify did not carry, and what diff did not compare."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import tbbridge
from tbbridge import Reporter, Run
from tests.bridges.trees import damage, event_log, messages, text_log
from tests.support import SAMPLES, cli, curve, require_module, run_of, slashed


def verified(source="runs", output="out.parquet", **options):
    return tbbridge.convert(source, output, verify=True, reporter=Reporter(), **options)


def not_carried(*arguments, **options):
    return list(map(slashed, verified(*arguments, **options).not_carried))


def not_compared(*sources, **options):
    result = tbbridge.diff(*sources, reporter=Reporter(), **options)
    assert result.same
    return list(map(str, result.not_compared))


def put(path, content=b"\x80\x02\x00\x01"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content)


def cut_log(folder):
    file = event_log(folder)
    file.write_bytes(file.read_bytes()[:-3])


EXTRAS = {
    "runs/latest: a link to nothing": lambda: os.symlink("purged", "runs/latest"),
    "1 archive ('runs/old.zip')": lambda: shutil.make_archive("runs/old", "zip", "runs/a"),
    "1 archive ('runs/old.tar.gz')": lambda: shutil.make_archive("runs/old", "gztar", "runs/a"),
    "1 file ('runs/a/best.pt')": lambda: put("runs/a/best.pt"),
    "1 file ('runs/a/.secret')": lambda: put("runs/a/.secret"),
    "'runs/a/projector_config.pbtxt'": lambda: put("runs/a/projector_config.pbtxt", b'embeddings {\n name: "e"\n}\n'),
    "'runs/b.csv'": lambda: put("runs/b.csv", b"version https://git-lfs.github.com/spec/v1\n"),
    "1 file ('runs/train.log'): the same training": lambda: text_log("runs/train.log"),
    "1 folder ('runs/.git')": lambda: put("runs/.git/objects/ab"),
    "1 folder ('runs/a/.tbbridge-undo')": lambda: tbbridge.drop("runs/a", steps="0", force=True, reporter=Reporter()),
    "1 folder ('runs/copy')": lambda: tbbridge.convert("runs", "runs/copy", to_format="columns"),
    "runs/b/events": lambda: cut_log("runs/b"),
    "runs/z/events": lambda: damage(event_log("runs/z")),
}


@pytest.mark.parametrize("expected", EXTRAS)
def test_each_thing_left_is_named_once_and_again_when_runs_are_skipped(expected):
    event_log("runs/a")
    EXTRAS[expected]()
    first, again = verified(update=True), verified(update=True)
    (entry,) = first.not_carried
    assert expected in slashed(entry)
    assert not again.files_read
    assert again.not_carried == first.not_carried
    assert "keep them" in messages(again)
    assert not_compared("runs", "out.parquet") == [str(entry)]


@pytest.mark.parametrize(("output", "to_format"), [("runs/all.parquet", None), ("runs/copy", "tfevents")])
def test_a_whole_conversion_has_no_warning_even_inside_its_source(output, to_format):
    event_log("runs/a")
    put("runs/a/events.out.tfevents.1.h", b""), put("runs/DONE", b""), os.symlink("a", "runs/latest")
    for _ in range(2):
        report = verified("runs", output, to_format=to_format, update=True, report="runs/r.json", rename=("loss", "x"))
        assert report.not_carried == []
        assert not any(notice.is_warning for notice in report.notices)


def test_what_another_source_reads_is_carried():
    event_log("runs/a"), text_log("runs/logs/b.log"), event_log("old/c")
    shutil.make_archive("runs/old", "zip", "old")
    assert not_carried(["runs", "runs/logs", "zip://::runs/old.zip"]) == []


def test_skipped_folders_are_named_at_a_url():
    event_log("runs/a"), put("runs/.git/HEAD"), put("runs/.git/objects/ab"), put("runs/a/best.pt")
    shutil.make_archive("runs", "zip", "runs")
    files, folders = verified("zip://::runs.zip").not_carried
    assert (files.names, folders.names) == (("zip://a/best.pt::runs.zip",), ("zip://.git::runs.zip",))


def test_records_hparams_and_options_are_named():
    entries = not_carried(SAMPLES / "torch_writer", "out.csv", finite=True, exclude="double")
    assert entries[0].endswith("(--exclude, --finite)")
    assert {"1 image record of 1 run ('.')", "2 hparams of 1 run ('trial')"} <= set(entries)


def test_reading_one_experiment_is_not_the_whole_store():
    require_module("mlflow")
    for name in "ab":
        tbbridge.write(run_of(name, x=[1]), "store", to_format="mlflow", experiment=name, reporter=Reporter())
    assert not_carried("store", from_experiment="a")[0].endswith("(--from-experiment)")


def test_a_column_of_text_is_named():
    put("a.csv", b"step,loss,remark\n1,0.5,slow\n2,0.4,node died\n3,0.3,back up\n")
    assert not_carried("a.csv") == ["a.csv: passed over 1 column of text ('remark')"]


def test_files_of_other_formats_than_from_are_named():
    event_log("runs/a"), text_log("runs/train.log")
    (entry,) = not_carried(from_format="log")
    assert "tfevents.1700000000.host'): not recognised as log" in entry


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_loss_is_remembered_only_with_its_own_input(jobs):
    put("runs/a.txt", b"remember the milk\n"), put("runs/c.txt", b"and the bread\n"), text_log("runs/b.log")
    for _ in range(2):
        assert not_carried(update=True, jobs=jobs) == ["'runs/a.txt', 'runs/c.txt': holds no curves"]
    os.remove("runs/a.txt"), os.remove("runs/c.txt")
    assert not_carried(update=True, jobs=jobs) == []


def test_a_loss_that_the_sink_tells_last_is_remembered():
    tbbridge.write(Run("r", {"x": curve([1], times=[10.0]), "y": curve([2], times=[20.0])}), "in.parquet")
    for _ in range(2):
        report = tbbridge.convert("in.parquet", "out.csv", wide=True, update=True, reporter=Reporter())
        assert messages(report).count("one wall time") == 1


def test_without_verify_a_search_notes_only_archives_and_dangling_links():
    cut_log("runs/a"), put("runs/a/best.pt"), put("runs/.git/HEAD"), os.symlink("purged", "runs/latest")
    shutil.make_archive("runs/old", "zip", "runs/a")
    verified(update=True)
    report = tbbridge.convert("runs", "out.parquet", update=True)
    link, archive = report.notices
    assert report.not_carried is None
    assert slashed(link.path) == "runs/latest"
    assert list(tbbridge.read(archive.names[0])) == ["."]


def test_the_command_lists_under_quiet_and_gives_every_name_on_request():
    event_log("runs/a"), os.symlink("purged", "runs/latest")
    checkpoints = [f"runs/a/{epoch}.pt" for epoch in range(5)]
    for path in checkpoints:
        put(path)
    command = ("convert", "runs", "-o", "out.parquet", "--verify", "--update", "--report", "report.json")
    quiet, verbose = slashed(cli(*command, "-q").stderr), cli(*command, "--verbose").stderr
    assert "not carried: runs: passed over 5 files ('runs/a/0.pt'," in quiet
    assert "4.pt" not in quiet and "4.pt" in verbose
    assert quiet.count("a link to nothing") == verbose.count("a link to nothing") == 1
    assert "Verified only what was written" in verbose
    assert list(map(slashed, json.loads(Path("report.json").read_text())["not_carried"][1]["names"])) == checkpoints
    compared = slashed(cli("diff", "runs", "out.parquet").stderr)
    assert "not compared: runs/latest" in compared and "The same in what was compared" in compared


def test_notes_are_shown_if_the_command_fails_before_its_list():
    put("runs/old.zip")
    assert "1 archive" in cli("convert", "runs", "-o", "out.csv", "--verify", status=1).stderr


def test_diff_names_media_and_hparams_that_it_passes_over():
    shutil.copytree(SAMPLES / "torch_writer", "runs")
    verified(output="out.csv")
    expected = {"in B, 1 image record of 1 run ('.')", "in B, 2 hparams of 1 run ('trial')"}
    assert expected <= set(not_compared("out.csv", "runs"))


def test_diff_names_the_hparams_of_a_run_without_curves():
    for name, rate in (("a.parquet", 0.1), ("b.parquet", 0.2)):
        tbbridge.write([run_of("r", x=[1]), run_of("unstarted", {"lr": rate})], name)
    assert not_compared("a.parquet", "b.parquet") == [f"in {side}, 1 hparam of 1 run ('unstarted')" for side in "AB"]


@pytest.mark.parametrize(
    ("to_format", "options", "expected"),
    [
        ("hdf5", {}, []),
        ("hdf5", {"ignore_times": True}, ["the times"]),
        ("visualdl1", {}, ["the fractions of a second"]),
        ("mlflow", {}, ["the order and repeats"]),
    ],
)
def test_diff_names_what_it_overlooks_in_curves(to_format, options, expected):
    if to_format == "mlflow":
        require_module("mlflow")
    tbbridge.write(
        Run("r", {"x": curve([1, 2, 2], steps=[4, 5, 5], times=1.7e9 + np.array([0.25, 1, 1]))}), "a.parquet"
    )
    verified("a.parquet", "copy", to_format=to_format)
    entries = not_compared("a.parquet", "copy", **options)
    assert [entry[: len(start)] for entry, start in zip(entries, expected, strict=True)] == expected
