import json
import os
import shutil
from pathlib import Path

import h5py
import pytest

import tbbridge
from tbbridge import OutputError, Reporter, RunsFailedError, UsageError
from tbbridge.bridges.convert import update as update_module
from tests.bridges.trees import damage, event_log, messages, text_log
from tests.support import FIXTURES, require_posix

TARGETS = [
    ("columns", "out"),
    ("tfevents", "out"),
    ("visualdl1", "out"),
    ("parquet", "out.parquet"),
    ("csv", "out.csv"),
    ("json", "out.json"),
]


def update(to_format="columns", output="out", source="runs", **options):
    return tbbridge.convert(source, output, to_format=to_format, update=True, **{"reporter": Reporter()} | options)


def written(report):
    return [run.name for run in report.with_status("written")]


@pytest.fixture(autouse=True)
def three_runs(in_empty_folder):
    for name in "abc":
        event_log(f"runs/{name}")


@pytest.mark.parametrize(("to_format", "output"), TARGETS)
def test_only_new_and_changed_runs_are_read(to_format, output):
    assert written(update(to_format, output, verify=True)) == ["a", "b", "c"]
    again = update(to_format, output)
    assert (again.files_read, len(again.with_status("unchanged"))) == (0, 3)
    event_log("runs/b", [3.0, 2.0, 1.0, 0.5]), event_log("runs/d")
    third = update(to_format, output, verify=True)
    assert (written(third), third.files_read) == (["b", "d"], 2)
    assert tbbridge.diff("runs", output).same


@pytest.mark.parametrize(("to_format", "output"), TARGETS)
def test_a_run_whose_source_is_gone_stays_in_the_output(to_format, output):
    update(to_format, output)
    shutil.rmtree("runs/a")
    event_log("runs/d")
    update(to_format, output)
    assert sorted(tbbridge.read(output)) == ["a", "b", "c", "d"]


def test_after_a_plain_conversion_equal_runs_are_left_untouched():
    tbbridge.convert("runs", "out", to_format="columns")
    untouched = os.stat("out/a/loss.txt")
    event_log("runs/c", [3.0, 2.0, 1.0, 0.5])
    assert written(update()) == ["c"]
    assert os.stat("out/a/loss.txt").st_ino == untouched.st_ino


def test_other_options_and_lost_files_count_as_changes():
    update()
    os.remove("out/b/loss.txt")
    assert written(update()) == ["b"]
    assert written(update(columns="value,step")) == ["a", "b", "c"]


def test_a_one_file_output_that_was_replaced_is_not_trusted():
    update("csv", "out.csv")
    tbbridge.convert("runs", "out.csv", runs="a", force=True)
    update("csv", "out.csv")
    assert tbbridge.diff("runs", "out.csv").same


def test_an_interrupted_update_continues(monkeypatch):
    class Interrupter(Reporter):
        def show(self, notice):
            raise KeyboardInterrupt

    damage(event_log("runs/d"))
    monkeypatch.setattr(update_module, "_FIRST_CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(update_module, "_WORK_PER_CHECKPOINT", 0)
    with pytest.raises(KeyboardInterrupt):
        update(reporter=Interrupter())
    assert list(tbbridge.read("out")) == ["a", "b"]
    assert written(update()) == ["c", "d"]


def test_a_failed_run_is_tried_again():
    damage(event_log("runs/b"))
    for expected in (["a", "c"], []):
        with pytest.raises(RunsFailedError) as caught:
            update(strict=True, report="report.json")
        assert written(caught.value.report) == expected
    event_log("runs/b")
    assert written(update(strict=True)) == ["b"]


def test_files_that_are_not_ours_need_force():
    event_log("out/a"), text_log("a.log")
    Path("mine.csv").write_text("epoch,loss\n1,2\n")
    for to_format, output in (("tfevents", "out"), ("csv", "mine.csv")):
        with pytest.raises(OutputError, match="did not write"):
            update(to_format, output, "a.log")


def test_a_damaged_ledger_costs_only_time():
    update()
    next(Path("out").glob(".tbbridge-update*")).write_text("{")
    report = update()
    assert (report.files_read, written(report)) == (3, [])
    assert "is damaged" in messages(report)


@pytest.mark.parametrize(
    "options", [{"output": "-"}, {"output": os.devnull}, {"output": "out.csv", "aggregate": "mean"}]
)
def test_what_cannot_be_updated(options):
    with pytest.raises(UsageError, match="--update"):
        update("csv", **options)


def test_a_device_cannot_be_read_back():
    with pytest.raises(UsageError, match="--verify"):
        tbbridge.convert("runs", os.devnull, to_format="csv", verify=True)


@pytest.mark.parametrize(("to_format", "output"), TARGETS)
def test_a_run_from_another_source_is_not_replaced(to_format, output):
    event_log("other/a", [9.0]), event_log("more/z")
    update(to_format, output)
    update(to_format, output, "more")
    with pytest.raises(OutputError, match="another source"):
        update(to_format, output, "other")
    assert tbbridge.read(output)["a"].points == 3
    assert update(to_format, output).files_read == 0
    update(to_format, output, "other", force=True)
    assert tbbridge.read(output)["a"].points == 1


@pytest.mark.parametrize(("to_format", "output"), TARGETS)
def test_an_output_changed_behind_the_ledgers_back_is_made_right(to_format, output):
    update(to_format, output)
    tbbridge.convert("runs", output, to_format=to_format, steps="1:", force=True)
    update(to_format, output)
    assert tbbridge.diff("runs", output).same


def test_files_without_a_header_are_known_from_the_ledger():
    update(no_header=True)
    event_log("runs/a", [3.0, 2.0, 1.0, 0.5])
    assert written(update(no_header=True)) == ["a"]


def test_verify_covers_runs_that_an_earlier_update_did_not_verify():
    update()
    assert update(verify=True).files_read == 3
    again = update(verify=True)
    assert (again.files_read, again.verified) == (0, True)


def test_an_unchanged_run_keeps_its_account():
    damage(event_log("runs/b"))
    first, second = update(), update()
    assert [run.points for run in second.runs] == [3, 2, 3]
    assert second.notices == first.notices != []


def test_what_a_user_added_to_an_archive_is_not_dropped():
    update("hdf5", "out.h5")
    with h5py.File("out.h5", "a") as archive:
        archive["my/analysis"] = [1, 2]
    with pytest.raises(OutputError, match="more than an update can carry over"):
        update("hdf5", "out.h5")


def test_a_ledger_of_version_1_still_tells_whose_files_and_runs_these_are():
    require_posix()
    shutil.copytree(FIXTURES / "ledger" / "version1", "out")
    (job,) = json.loads(Path("out/.tbbridge-update-columns").read_text())["jobs"].values()
    modified = int(job["files"]["a/loss.txt"].split()[1])  # git does not keep it
    os.utime("out/a/loss.txt", ns=(modified, modified))
    shutil.rmtree("runs")
    for folder in ("runs", "other"):
        Path(folder).mkdir()
        Path(folder, "a.csv").write_text("step,loss\n1,0.5\n2,0.25\n3,0.125\n")
    with pytest.raises(OutputError, match="another source"):
        update(source="other", no_header=True)
    assert written(update(no_header=True)) == ["a"]
