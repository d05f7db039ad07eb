"""An update never gives up what the output holds."""

import shutil
import sys
from pathlib import Path

import pytest

import tbbridge
from tbbridge import Reporter, Run, RunsFailedError
from tests.bridges.trees import WRITABLE, event_log, messages, output_for, text_log
from tests.support import SAMPLES, cli, curve, require

LATER = "events.out.tfevents.1700000100.host"


def update(to_format, source="runs", **options):
    output = output_for(to_format)
    return tbbridge.convert(source, output, to_format=to_format, update=True, reporter=Reporter(), **options)


def statuses(report):
    return {run.name: run.status for run in report.runs}


def points(to_format):
    return {name: run.points for name, run in tbbridge.read(output_for(to_format), reporter=Reporter()).items()}


@pytest.fixture
def older_file():
    event_log("runs/a", [0.5] * 7, name=LATER, first_step=14), event_log("runs/b")
    return event_log("runs/a", [0.1 * step for step in range(14)])


@pytest.mark.parametrize("to_format", WRITABLE)
def test_a_run_whose_older_file_was_purged_is_kept(to_format, older_file):
    update(to_format)
    older_file.unlink()
    event_log("runs/b", [0.5], name=LATER, first_step=3)
    report = update(to_format, verify=True)
    assert statuses(report) == {"a": "kept", "b": "written"}
    assert "would lose 14 of its 21 points (in 'loss')" in messages(report)
    with pytest.raises(RunsFailedError, match=r"1 run \('a'\) could not be updated without loss"):
        update(to_format, strict=True)
    assert points(to_format) == {"a": 21, "b": 4}
    update(to_format, force=True)
    assert points(to_format) == {"a": 7, "b": 4}


def test_the_command_warns_even_when_quiet_and_does_not_say_verified(older_file):
    words = ("convert", "runs/a", "-o", "all.parquet", "--update", "--verify")
    cli(*words)
    older_file.unlink()
    assert "Verified" not in cli(*words).stderr
    assert "was not updated, since all.parquet would lose" in cli(*words, "-q").stderr
    cli(*words, "--strict", status=1)


@pytest.mark.parametrize("to_format", ["tfevents", "visualdl1", "csv"])
def test_no_ledger_is_needed_to_tell_a_gain_from_a_loss(to_format, older_file):
    older_file.rename("aside")
    tbbridge.convert("runs", output_for(to_format), to_format=to_format)
    Path("aside").rename(older_file)
    event_log("runs/b", [9.0, 8.0, 7.0, 6.0])
    assert statuses(update(to_format)) == {"a": "written", "b": "kept"}
    assert points(to_format) == {"a": 21, "b": 3}


@pytest.mark.parametrize("options", [{"steps": "1:"}, {"smooth": 0.5}])
def test_other_options_do_not_replace_archived_points(options):
    event_log("runs/a")
    update("parquet")
    assert statuses(update("parquet", **options)) == {"a": "kept"}


@pytest.mark.parametrize("to_format", ["tfevents", "parquet"])
def test_an_option_may_rename_archived_curves_but_a_changed_source_may_not(to_format):
    event_log("runs/a")
    update(to_format)
    assert statuses(update(to_format, rename={"loss": "cost"})) == {"a": "written"}
    event_log("runs/a", tag="error")
    assert statuses(update(to_format, rename={"error": "other"})) == {"a": "kept"}


@pytest.mark.parametrize("to_format", ["columns", "parquet"])
def test_a_source_that_only_grows_may_be_thinned_anew(to_format):
    for size, status in ((20, "written"), (30, "written"), (25, "kept")):
        text_log("logs/a.log", [round(1 / (step + 1), 4) for step in range(size)])
        assert statuses(update(to_format, "logs", max_points=4)) == {"a": status}
    text_log("logs/a.log", [round(2 / (step + 1), 4) for step in range(40)])
    assert statuses(update(to_format, "logs", max_points=4)) == {"a": "kept"}
    assert tbbridge.read(output_for(to_format))["a"].series["loss"].steps[-1] == 29


@pytest.mark.parametrize(("to_format", "sample"), [("visualdl", "vdl2_all_kinds"), ("visualdl1", "vdl1_storage")])
def test_media_count_too(to_format, sample):
    shutil.copytree(SAMPLES / sample, "runs")
    update(to_format)
    Path(next(Path("out").glob(".tbbridge-update*"))).unlink()
    assert "kept" not in statuses(update(to_format)).values()
    tbbridge.drop("runs", kind="image", no_backup=True, reporter=Reporter())
    assert "image record" in messages(update(to_format))


def test_hparams_count_too():
    for hparams, status in (({"lr": 0.1}, "written"), ({"seed": 1}, "kept")):
        tbbridge.write(Run("a", {"loss": curve([1.0])}, hparams), "source.h5", force=True)
        report = update("parquet", "source.h5")
        assert statuses(report) == {"a": status}
    assert "would lose 1 hparam ('lr')" in messages(report)


@pytest.mark.parametrize("to_format", ["visualdl1", "columns"])
@pytest.mark.parametrize("other_is_gone", [False, True])
@pytest.mark.parametrize("growing", [0, 1])
def test_runs_that_compete_for_a_legal_name_keep_their_places(to_format, growing, other_is_gone):
    names = ["a/b", "a_b"] if to_format == "visualdl1" else ["A", "a"]
    require(to_format != "columns" or sys.platform == "linux", "folders that differ only in case")
    event_log(f"runs/{names[0]}", [1.0, 2.0]), event_log(f"runs/{names[1]}", [3.0, 4.0])
    stored = {run.name: run.stored_name for run in update(to_format).runs}
    event_log(f"runs/{names[growing]}", [0.5], name=LATER, first_step=2)
    if other_is_gone:
        shutil.rmtree(f"runs/{names[1 - growing]}")
    update(to_format)
    assert points(to_format) == {stored[names[growing]]: 3, stored[names[1 - growing]]: 2}


@pytest.mark.parametrize("to_format", ["tfevents", "parquet"])
def test_a_file_that_grew_but_was_damaged_further_up_is_kept(to_format):
    file = event_log("runs/a", [0.5] * 300)
    update(to_format)
    data = bytearray(file.read_bytes() + event_log("more", [0.25] * 50, first_step=300).read_bytes())
    data[1000:2000] = bytes(1000)
    file.write_bytes(data)
    assert statuses(update(to_format)) == {"a": "kept"}


@pytest.mark.parametrize("to_format", ["tfevents", "visualdl1", "parquet"])
def test_moving_the_source_needs_no_force(to_format, older_file):
    update(to_format)
    older_file.unlink()
    event_log("runs/b", [0.5], name=LATER, first_step=3)
    Path("runs").rename("moved")
    assert statuses(update(to_format, "moved")) == {"a": "kept", "b": "written"}
    assert points(to_format) == {"a": 21, "b": 4}
