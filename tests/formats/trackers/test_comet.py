import json
import shutil
import zipfile
from pathlib import Path

import pytest

import tbbridge
from tbbridge.errors import SourceError
from tests.formats.trackers.offline import LOSSES, SETTINGS, STORES, points, read, said

STORE = STORES / "comet"
ADAM = STORE / f"{'61' * 16}.zip"
CURVES = {
    "no step": "0:0.5 1:0.75",
    "by epoch": "1:0.25 2:0.5",
    "train_loss": LOSSES,
    "validate_loss": "40:1.5",
    "précision/验证": "41:0.5",
}


def test_a_zip_is_a_run_and_each_guess_is_told():
    runs, notices = read(ADAM)
    assert list(runs) == ["adam"]
    assert points(runs["adam"]) == CURVES
    assert runs["adam"].hparams == SETTINGS | {"validate_batch": 64}
    assert 1.7e9 < runs["adam"].series["train_loss"].wall_times[0] < 1.9e9
    assert {each.tag: each.kind for each in runs["adam"].contents if each.kind != "scalar"} == {
        "note": "text",
        "sample": "image",
    }
    epoch, count, unread = said(notices)
    assert epoch == "in 1 curve ('by epoch'), a point with no step gets its epoch"
    assert count == "in 1 curve ('no step'), no point has a step, so they are numbered from 0"
    assert all(part in unread for part in ("1 run tag ('baseline')", "console lines", "1 other value ('group')"))


def test_a_resumed_run_is_one_and_a_killed_one_is_read_from_its_folder():
    runs, notices = read(STORE)
    assert list(runs) == ["adam", "killed"]
    assert points(runs["adam"]) == CURVES | {"train_loss": f"{LOSSES} 60:0.5"}
    assert points(runs["killed"]) == CURVES
    (warning,) = said(notices, warnings_only=True)
    assert warning.endswith(".zip: is empty, since its training still runs or was killed")


def test_an_unpacked_or_renamed_zip_gives_the_same_run_once():
    shutil.unpack_archive(ADAM, "store/copy")
    shutil.copy(ADAM, "store")
    shutil.copy(ADAM, "renamed.zip")
    for source in ("store", "store/copy", "store/copy/messages.json", "store/copy/experiment.json", "renamed.zip"):
        assert read(source)[0] == read(ADAM)[0]


def test_old_messages_and_bad_lines():
    def line(**payload):
        return json.dumps({"type": "ws_msg", "payload": payload | {"local_timestamp": 1500}}) + "\n"

    metrics = [line(metric={"metricName": name, "metricValue": 2, "step": 3}) for name in ("a", "sys.ram.used")]
    named = line(log_other={"key": "Name", "val": "old"})
    Path("messages.json").write_text("".join([named, "[]\n", *metrics, metrics[0][:30]]))
    runs, notices = read(".")
    assert points(runs["old"]) == {"a": "3:2"}
    assert runs["old"].series["a"].wall_times.tolist() == [1.5]
    assert said(notices) == [
        "line 5 is unfinished, and is skipped",
        "line 2: not a record, so skipped",
        "passed over 1 system value ('sys.ram.used')",
    ]


def test_a_cut_zip_fails_alone_and_costs_a_warning_among_others():
    cut = Path(f"{'c' * 32}.zip")
    cut.write_bytes(ADAM.read_bytes()[:-200])
    with pytest.raises(SourceError, match=r"cannot be unpacked .* it may be cut short"):
        read(cut)
    shutil.copy(ADAM, ".")
    runs, notices = read(".")
    assert list(runs) == ["adam"]
    assert "cut short" in said(notices, warnings_only=True)[0]


def test_another_file_is_refused_by_name():
    Path("a.txt").write_text("loss 1")
    with pytest.raises(SourceError, match=r"a\.txt: is no offline session of comet"):
        tbbridge.read("a.txt", from_format="comet")


def test_other_files_with_such_names_are_left_to_other_formats():
    with zipfile.ZipFile(f"{'d' * 32}.zip", "w") as archive:
        archive.writestr("locales/messages.json", "{}")
    Path("messages.json").write_text('{"step": 1, "loss": 0.5}\n{"step": 2, "loss": 0.25}\n')
    runs, notices = read(".")
    assert points(runs["messages"]) == {"loss": "1:0.5 2:0.25"}
    assert len(runs) == 1
    assert not said(notices, warnings_only=True)
