"""VisualDL writes our input and judges our output."""

import numpy as np
import pytest
from visualdl import LogReader, LogWriter
from visualdl.proto.record_pb2 import Record
from visualdl.server import lib as server

import tbbridge
from tbbridge import Run
from tbbridge.formats.visualdl import FORMAT
from tbbridge.native.wire import sized
from tests.formats.records.logs import (
    RECORD_FILE,
    START,
    flipped,
    numbered,
    points,
    prefixed,
    read_as,
    record,
    save,
    scalar_record,
    version,
)
from tests.support import SAMPLES, curve


def test_what_its_writer_writes():
    with LogWriter("run") as writer:
        writer.add_hparams({"lr": 0.1, "batch": 8, "optimizer": "sgd"}, ["loss"])
        for step in range(3):
            writer.add_scalar("loss", step / 2, step, walltime=START * 1000 + 250 * step)
            writer.add_scalars("acc", {"train": step, "val": 0.0}, step)
    run = tbbridge.read("run")["."]
    steps = np.arange(3)
    assert run.series["loss"] == curve(steps / 2, steps, START + steps / 4)
    assert points(run, "acc/train") == [(0, 0), (1, 1), (2, 2)]
    assert points(run, "acc/val") == [(0, 0), (1, 0), (2, 0)]
    assert repr(run.hparams) == repr({"lr": 0.1, "batch": 8, "optimizer": "sgd"})


def test_its_reader_and_its_servers_answers():
    loss = curve([0.0, -1.5, np.inf], [0, -3, 2**60], [START + 0.125, START + 1, np.nan])
    tbbridge.write({"a": Run("a", {"train/损失": loss})}, "out", to_format="visualdl", reporter=tbbridge.Reporter())
    stored = LogReader(file_path=f"out/a/vdlrecords.{START}.tbbridge.log").get_data("scalar", "train/损失")
    assert [(value.id, value.timestamp, value.value) for value in stored] == [
        (0, START * 1000 + 125, 0.0),
        (-3, START * 1000 + 1000, -1.5),
        (2**60, 0, np.inf),
    ]


def test_settings_cross_from_tensorboard_to_its_hparams_page():
    trial = tbbridge.read(SAMPLES / "torch_writer" / "trial")["."]
    tbbridge.convert({"trial": SAMPLES / "torch_writer" / "trial"}, "out", to_format="visualdl")
    reader = LogReader("out")
    (row,) = server.get_hparam_list(reader)
    assert row["hparams"] == trial.hparams != {}
    assert row["metrics"] == {tag: series.values[-1] for tag, series in trial.series.items()} != {}
    assert {entry["name"] for entry in server.get_hparam_indicator(reader)["hparams"]} == set(trial.hparams)


def test_hparams_logged_twice_differ_from_its_page_and_a_warning_says_so():
    with LogWriter("logs/run") as writer:
        writer.add_scalar("loss", 0.5, 0)
        for rate in (0.5, 0.25):
            writer.add_hparams({"lr": rate, "batch": 8}, ["loss"])
    assert server.get_hparam_list(LogReader("logs"))[0]["hparams"] == {"lr": 0.5, "batch": 8}
    with pytest.warns(tbbridge.TbbridgeWarning, match=r"differ in 'lr' \(lr was 0.5, then 0.25\)"):
        assert tbbridge.read("logs")["run"].hparams == {"lr": 0.25, "batch": 8}


def test_seconds_and_milliseconds_are_told_apart_by_record():
    run, _ = read_as("visualdl", *(scalar_record(1, timestamp=time) for time in (1_999_999_999, 2_000_000_000, -5)))
    assert run.series["loss"].wall_times.tolist() == [1_999_999_999, 2_000_000, -5]


def test_several_values_and_unknown_fields():
    two = Record(values=[{"id": step, "tag": "loss", "value": step + 0.5} for step in (0, 1)]).SerializeToString()
    newer = prefixed(sized(1, sized(2, b"new") + sized(40, b"payload")))
    run, notices = read_as("visualdl", prefixed(two), prefixed(scalar_record(2)[8:] + sized(7, b"later")), newer)
    assert (points(run), notices) == (numbered(range(3)), [])
    assert [content[:3] for content in run.contents] == [("loss", "scalar", 3), ("new", "unknown", 1)]


@pytest.mark.parametrize(
    ("name", "content", "match"),
    [
        ("train.log", scalar_record(0), "CERTAIN"),
        ("train.log", record(0, image={"encoded_image_string": bytes(100_000)}), "CERTAIN"),
        ("train.log", flipped(scalar_record(0), 3) + scalar_record(1), "LIKELY"),
        ("vectors", prefixed(sized(1, sized(1, b"another message"))), "NO"),
        ("events", version(), "NO"),
        ("zeros", bytes(100), "NO"),
        (RECORD_FILE, bytes(100), "BY_NAME"),
        ("vdlrecords.txt", b"notes", "NO"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_recognition(name, content, match):
    save(name, content)
    assert FORMAT.recognise(tbbridge.Probe(tbbridge.File(name, len(content), name))).name == match
