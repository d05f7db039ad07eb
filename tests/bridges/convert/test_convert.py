import errno
import json
import os
from pathlib import Path

import numpy as np
import pytest

import tbbridge
from tbbridge import DamageError, OutputError, Reporter, Run, RunsFailedError, TbbridgeWarning, UsageError, formats
from tbbridge.storage.local import LocalBackend
from tests.bridges.trees import damage, event_log, messages, text_log
from tests.support import SAMPLES, curve, files_in, run_of

FILE_FORMATS = ["tfevents", "visualdl", "visualdl1", "columns", "csv", "tsv", "json", "jsonl", "parquet", "hdf5"]


def convert(*arguments, **options):
    return tbbridge.convert(*arguments, reporter=Reporter(), **options)


@pytest.mark.parametrize(
    ("source", "to_format", "output"),
    [
        ("logs/train.log", "tfevents", "train-tfevents"),
        ("logs/train.log", "csv", "train.csv"),
        ("logs/", "columns", "logs-columns"),
        (["logs/train.log", "logs/other.log"], "parquet", "logs.parquet"),
    ],
)
def test_default_outputs(source, to_format, output):
    text_log("logs/train.log"), text_log("logs/other.log")
    assert convert(source, to_format=to_format).output == output
    assert set(os.listdir()) == {"logs", output}


def test_the_suffix_names_the_format():
    text_log("a.log")
    assert convert("a.log", "out/deep/a.TSV").to_format == "tsv"
    with pytest.raises(UsageError, match="--to"):
        convert("a.log", "somewhere")


@pytest.mark.parametrize("to_format", FILE_FORMATS)
def test_replacing_needs_force_and_gives_the_same_bytes(to_format):
    convert(SAMPLES / "keras_callback", to_format=to_format, verify=True)
    before = files_in(".")
    with pytest.raises(OutputError, match="--force"):
        convert(SAMPLES / "keras_callback", to_format=to_format)
    assert files_in(".") == before
    convert(SAMPLES / "keras_callback", to_format=to_format, force=True)
    assert files_in(".") == before


def test_force_removes_only_that_formats_files_of_the_run():
    old = event_log("out/a")
    kept = [event_log("out/a/eval"), event_log("out/b"), Path("out/a/model.ckpt"), text_log("out/a/notes.txt")]
    kept[2].write_bytes(b"weights")
    convert(text_log("a.log"), "out", to_format="tfevents", force=True)
    assert not old.exists()
    assert all(path.exists() for path in kept)
    assert len(tbbridge.read("out")["a"].series["loss"]) == 4


def test_new_runs_join_a_folder_without_colliding_by_case():
    tbbridge.write(run_of("base", loss=[1]), "out", to_format="tfevents")
    tbbridge.write(run_of("Base", loss=[2]), "out", to_format="tfevents")
    assert len({name.lower() for name in os.listdir("out")}) == 2
    assert {name: run.series["loss"].values[0] for name, run in tbbridge.read("out").items()} == {"base": 1, "Base": 2}


def test_a_source_is_never_replaced():
    event_log("runs/a")
    convert("runs", "runs.csv")
    os.symlink("runs", "alias")
    before = files_in(".")
    for source, output, to_format in [
        ("runs", "runs", "tfevents"),
        ("runs", "alias", "tfevents"),
        ("runs.csv", None, "csv"),
    ]:
        with pytest.raises(OutputError, match="is a source"):
            convert(source, output, to_format=to_format, force=True)
    assert files_in(".") == before


@pytest.mark.parametrize("to_format", ["tfevents", "columns", "visualdl"])
def test_run_names_cannot_leave_the_output(to_format):
    names = ["../up", "/abs", "a//b", "a/../../c", "x" * 300]
    tbbridge.write([run_of(name, loss=[1]) for name in names], "deep/out", to_format=to_format, verify=True)
    assert all(path.startswith("deep/out/") for path in files_in("."))
    assert sorted(tbbridge.read("deep/out")) == sorted(names)


def test_a_run_and_a_file_of_one_name_are_refused_before_anything_is_written():
    with pytest.raises(OutputError, match="both as a file and as a folder"):
        tbbridge.write([run_of(".", loss=[1]), run_of("loss.txt", a=[1])], "out", to_format="columns")
    assert not os.listdir()


@pytest.mark.parametrize("to_format", FILE_FORMATS)
@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_failure_leaves_nothing_behind(to_format, fault, monkeypatch):
    def fail(*arguments):
        raise fault

    monkeypatch.setattr(LocalBackend, "flush", fail)
    with pytest.raises(OutputError if isinstance(fault, OSError) else KeyboardInterrupt):
        convert(SAMPLES / "keras_callback", "new/out", to_format=to_format)
    assert not os.listdir()


def test_a_pattern_that_matches_nothing_writes_nothing():
    event_log("runs/a")
    with pytest.raises(tbbridge.TbbridgeError, match="nearest: 'loss'"):
        convert("runs", to_format="columns", tags=["loss", "los"])
    assert os.listdir() == ["runs"]


def test_damage_warns_and_strict_fails():
    damage(event_log("run"))
    with pytest.warns(TbbridgeWarning, match="events.out.tfevents"):
        assert tbbridge.read("run")["."].points == 2
    with pytest.raises(DamageError):
        convert("run", to_format="csv", strict=True)
    assert os.listdir() == ["run"]


def test_one_bad_run_does_not_stop_the_others():
    event_log("runs/a"), damage(event_log("runs/b")), event_log("runs/c")
    with pytest.raises(RunsFailedError, match=r"1 of 3 inputs failed: 'runs[/\\]+b'") as caught:
        convert("runs", "out.csv", strict=True, report="report.json")
    assert list(tbbridge.read("out.csv")) == ["a", "c"]
    assert caught.value.report.points == 6
    runs = {run["name"]: run for run in json.loads(Path("report.json").read_text())["runs"]}
    assert (runs["a"]["status"], runs["a"]["points"], runs["b"]["status"]) == ("written", 3, "failed")
    assert "damaged" in runs["b"]["error"]


def test_the_report_replaces_only_a_report():
    text_log("a.log")
    for _ in range(2):
        convert("a.log", "a.csv", force=True, report="report.json")
    Path("precious.json").write_text('{"mine": 1}')
    with pytest.raises(UsageError, match="not a report"):
        convert("a.log", "b.csv", report="precious.json")


def test_what_the_target_cannot_hold_is_counted():
    report = convert(SAMPLES / "torch_writer", "out.csv", verify=True)
    assert report.left_behind.items() >= {"image": 1, "histogram": 1, "text": 1, "hparam": 2}.items()
    assert report.verified
    assert "keep them" in messages(report)


@pytest.mark.parametrize("to_format", ["visualdl", "visualdl1"])
def test_forbidden_names_are_mapped_reported_and_kept_apart(to_format):
    taken = formats.get(to_format).legal_tag("top%")
    run = Run("r", {"top%": curve([1]), taken: curve([2])})
    report = tbbridge.write(run, "out", to_format=to_format, verify=True, reporter=Reporter())
    stored = report.runs[0].renamed["top%"]
    assert {tag: series.values[0] for tag, series in tbbridge.read("out")["r"].series.items()} == {stored: 1, taken: 2}
    assert repr(stored) in messages(report)


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda text: text.replace(",2\n", ",2.5\n"), "other values"),
        (lambda text: text.replace(",loss,1,", ",loss,7,"), "other steps"),
        (lambda text: text.replace("1700000001", "1700000009"), "other times"),
        (lambda text: text[: text.rindex("a,loss")], "2 points, not 3"),
        (lambda text: text.replace("a,loss", "b,loss"), "run 'a' is missing"),
    ],
)
def test_verify_catches_an_output_that_is_wrong(spoil, fault, monkeypatch):
    def move_and_spoil(self, source, target):
        Path(target).write_text(spoil(Path(source).read_text()))

    event_log("runs/a")
    monkeypatch.setattr(LocalBackend, "move", move_and_spoil)
    with pytest.raises(OutputError, match=fault):
        convert("runs", "out.csv", verify=True)


def test_write_takes_one_run_a_mapping_or_a_generator_and_applies_options():
    run = run_of("a", loss=[1, 2], acc=[3])
    tbbridge.write(run, "one.csv", tags="loss")
    tbbridge.write({"b": run}, "two.csv")
    tbbridge.write((run_of(name, loss=[1]) for name in "cd"), "three.csv")
    assert list(tbbridge.read("one.csv")["a"].series) == ["loss"]
    assert [list(tbbridge.read(name)) for name in ("two.csv", "three.csv")] == [["b"], ["c", "d"]]
    assert run == run_of("a", loss=[1, 2], acc=[3])
    with pytest.raises(UsageError, match="two runs"):
        tbbridge.write([run, run], "four.csv")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tagz": "x"}, "unknown option"),
        ({"wide": True}, "is for writing"),
        ({"jobs": 0}, "at least 1"),
        ({"tags": []}, "is empty"),
        ({"rename": "a"}, "OLD NEW"),
    ],
)
def test_wrong_keywords(options, message):
    with pytest.raises(UsageError, match=message):
        convert(text_log("a.log"), to_format="tfevents", **options)


def test_a_file_name_that_misleads():
    text_log("a.log")
    assert "named like parquet" in messages(convert("a.log", "a.parquet", to_format="csv"))
    with pytest.raises(UsageError, match="name the file"):
        convert("a.log", "new/", to_format="csv")


def test_missing_runs_neither_replace_a_file_nor_make_a_mean():
    event_log("runs/a"), event_log("runs/b")
    convert("runs", "all.csv")
    damage(event_log("runs/b"))
    before = files_in(".")
    for output, options in (("all.csv", {"force": True}), ("mean.csv", {"aggregate": "mean"})):
        with pytest.raises(RunsFailedError, match="damaged"):
            convert("runs", output, strict=True, **options)
    assert files_in(".") == before


def test_a_conversion_that_fails_whole_still_reports():
    with pytest.raises(tbbridge.SourceError):
        convert("absent", "a.csv", report="report.json")
    assert "no such file" in json.loads(Path("report.json").read_text())["error"]


@pytest.mark.parametrize("to_format", ["tfevents", "parquet"])
def test_settings_of_any_type_are_written(to_format):
    settings = {"lr": np.float32(0.5), "layers": [1, 2], "resume": None, "data": Path("a")}
    tbbridge.write(run_of("r", settings, x=[1]), "out", to_format=to_format)
    assert tbbridge.read("out")["r"].hparams == {"lr": 0.5, "layers": "[1, 2]", "resume": "None", "data": "a"}


@pytest.mark.parametrize("runs", [{"a": {"loss": [1]}}, Run("a", {"loss": [1]}), ["a"]])
def test_what_is_not_a_run_is_refused(runs):
    with pytest.raises(UsageError, match=r"tbbridge\.(Run|Series)"):
        tbbridge.write(runs, "a.csv")
