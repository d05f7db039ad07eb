import gzip
import struct
import subprocess
import sys
import threading

import numpy as np
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import plugin_data_pb2
from tensorboardX import SummaryWriter
from tensorboardX.summary import hparams

import tbbridge
from tbbridge.formats.records import collecting
from tbbridge.formats.tfevents import FORMAT, SESSION_START_TAG
from tbbridge.native import compiled
from tbbridge.native.wire import sized
from tests.formats.records.logs import (
    EVENT_FILE,
    event,
    flipped,
    framed,
    numbered,
    plugin,
    points,
    read_as,
    save,
    scalar_event,
    version,
)


def tensor_value(tensor, plugin_name="scalars", tag="loss"):
    return {"tag": tag, "tensor": tensor, "metadata": plugin(plugin_name) if plugin_name else None}


def test_what_tensorboardx_writes():
    with SummaryWriter("runs/a") as writer:
        for step in range(5):
            writer.add_scalar("train/loss", 1 / 2**step, step, walltime=100.25 + step)
            writer.add_scalars("acc", {"val": step}, step)
        writer.add_image("sample", np.zeros((3, 4, 4)), 1)
        writer.add_hparams({"lr": 0.01, "batch": 32, "optimizer": "adam", "amp": True}, {"best": 0.5}, name="trial")
    runs = tbbridge.read("runs")
    steps = np.arange(5)
    assert runs["a"].series["train/loss"] == tbbridge.Series(steps, 100.25 + steps, 1 / 2**steps)
    assert runs["a"].series["train/loss"].values.dtype == np.float32
    assert points(runs["a/acc/val"], "acc") == [(step, step) for step in range(5)]
    assert repr(runs["a/trial"].hparams) == repr({"amp": True, "batch": 32, "lr": 0.01, "optimizer": "adam"})


@pytest.mark.parametrize(
    ("tensor", "number", "dtype"),
    [
        ({"dtype": 1, "float_val": [0.25]}, 0.25, np.float32),
        ({"dtype": 1, "tensor_content": struct.pack("<f", 2), "tensor_shape": {"dim": [{"size": 1}] * 2}}, 2, "f4"),
        ({"dtype": 2, "double_val": [0.1]}, 0.1, np.float64),
        ({"dtype": 19, "half_val": [0xC100]}, -2.5, np.float32),
        ({"dtype": 14, "tensor_content": b"\xc0\x3f"}, 1.5, np.float32),
        ({"dtype": 6, "int_val": [-7]}, -7, np.float64),
        ({"dtype": 9, "int64_val": [2**40 + 1]}, 2**40 + 1, np.float64),
        ({"dtype": 23, "uint64_val": [2**63]}, 2**63, np.float64),
        ({"dtype": 10, "bool_val": [True]}, 1, np.float64),
    ],
)
def test_tensor_encodings(tensor, number, dtype):
    run, _ = read_as("tfevents", event(3, tensor_value(tensor)))
    assert points(run) == [(3, number)]
    assert run.series["loss"].values.dtype == dtype


@pytest.mark.parametrize(
    "value",
    [
        tensor_value({"dtype": 7, "string_val": [b"0.5"]}),
        tensor_value({"dtype": 1}),
        tensor_value({"dtype": 1, "float_val": [1, 2]}),
        tensor_value({"dtype": 1, "float_val": [1], "tensor_shape": {"dim": [{"size": 2}]}}),
        tensor_value({"dtype": 1, "tensor_content": b"abc"}),
        tensor_value({"dtype": 1, "float_val": [1]}, "tensor"),
    ],
)
def test_other_tensors_are_counted_and_give_no_point(value):
    run, _ = read_as("tfevents", event(3, value))
    assert not run.series
    assert [content[:3] for content in run.contents] == [("loss", "tensor", 1)]


def test_a_tags_first_value_explains_later_ones_across_files():
    one = {"dtype": 1, "float_val": [1]}
    save("run/a.tfevents.1", event(0, tensor_value(one), tensor_value(one, "tensor", "weights")))
    save("run/a.tfevents.2", event(1, tensor_value(one, None), tensor_value(one, None, "weights")))
    run = tbbridge.read("run")["."]
    assert list(run.series) == ["loss"]
    assert points(run) == [(0, 1), (1, 1)]


def test_a_curve_widens_when_a_float64_comes_late():
    late = event(5000, tensor_value({"dtype": 2, "double_val": [0.1]}))
    run, _ = read_as("tfevents", scalar_event(1) * 30_000, late, scalar_event(2, tag="other"))
    assert points(run) == numbered([1] * 30_000) + [(5000, 0.1)]  # noqa: RUF005
    assert run.series["other"].values.dtype == np.float32


def test_whole_numbers_beyond_float64_are_reported():
    _, (notice,) = read_as("tfevents", event(1, tensor_value({"dtype": 9, "int64_val": [2**53 + 1]})))
    assert notice.kind is tbbridge.NoticeKind.PRECISION
    assert "'loss'" in notice.message


def test_unknown_fields_odd_order_and_foreign_tags_keep_their_place():
    value = sized(99, b"later") + b"\x15" + struct.pack("<f", 1.5) + sized(1, b"loss")
    unusual = framed(sized(5, sized(1, value)) + b"\x10\x01")
    latin = framed(sized(5, sized(1, sized(1, b"pr\xe9c") + b"\x15" + struct.pack("<f", 2))))
    run, notices = read_as("tfevents", scalar_event(0), unusual, latin, framed(b""), scalar_event(2))
    assert (points(run), points(run, "pr\\xe9c"), notices) == (numbered(range(3)), [(0, 2)], [])


def test_bytes_of_the_stock_list_add_up_to_the_file():
    image = {"tag": "picture", "image": {"encoded_image_string": bytes(5000)}}
    records = [event(1, {"tag": "loss", "simple_value": 1}, image), event(graph_def=bytes(300)), scalar_event(2)]
    run, _ = read_as("tfevents", version(), *records)
    assert [content[:3] for content in run.contents] == [
        ("loss", "scalar", 2),
        ("picture", "image", 1),
        ("", "graph", 1),
    ]
    assert sum(content.size for content in run.contents) == sum(map(len, records))
    assert 5000 < run.contents[1].size < 5050


@pytest.mark.parametrize("later", [0.5, 0.25])
def test_hparams_logged_twice_get_a_warning_if_tensorboard_shows_others(later):
    with SummaryWriter("run") as writer:
        writer.add_scalar("loss", 0.5, 0)
        for summary in (*hparams({"lr": 0.5}, {"loss": 0}), *hparams({"lr": later}, {"loss": 0})):
            writer.file_writer.add_summary(summary)
    stored = EventAccumulator("run").Reload().PluginTagToContent("hparams")[SESSION_START_TAG]
    assert plugin_data_pb2.HParamsPluginData.FromString(stored).session_start_info.hparams["lr"].number_value == 0.5
    runs = tbbridge.read("run", reporter=tbbridge.Reporter())
    assert runs["."].hparams == {"lr": later}
    assert ["differ in 'lr'" in notice.message for notice in runs.notices] == [True] * (later != 0.5)


def test_nested_settings_become_json():
    data = plugin_data_pb2.HParamsPluginData()
    data.session_start_info.hparams["sizes"].list_value.extend([64, 0.5, {"é": None}])
    value = {"tag": SESSION_START_TAG, "metadata": plugin("hparams", data.SerializeToString())}
    assert read_as("tfevents", event(0, value))[0].hparams == {"sizes": '[64, 0.5, {"é": null}]'}


def test_records_larger_than_a_block_in_a_compressed_file():
    large = event(1, {"tag": "picture", "image": {"encoded_image_string": bytes(3_000_000)}})
    save(f"run/{EVENT_FILE}.gz", gzip.compress(scalar_event(0) + large + scalar_event(1) + large, 1))
    run = tbbridge.read("run", strict=True)["."]
    assert (points(run), run.contents[1].records, run.host) == (numbered([0, 1]), 2, "host")


@pytest.mark.parametrize(
    ("name", "content", "match"),
    [
        ("renamed.log", version(), "CERTAIN"),
        ("renamed.log", scalar_event(1), "CERTAIN"),
        ("renamed.log", event(graph_def=bytes(100_000)), "CERTAIN"),
        ("renamed.log", flipped(version(), 3) + scalar_event(1), "LIKELY"),
        ("train.tfrecord", framed(sized(1, sized(1, sized(1, b"label")))), "NO"),
        ("lines.tfrecord", framed(b"* a line of text"), "NO"),
        ("archive", bytes(512) + version(), "NO"),
        (EVENT_FILE, b"", "BY_NAME"),
        (EVENT_FILE, b"<html>Sign in</html>", "BY_NAME"),
        ("tfevents_to_csv.sh", b"#!/bin/sh", "NO"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_recognition(name, content, match):
    save(name, content)
    assert FORMAT.recognise(tbbridge.Probe(tbbridge.File(name, len(content), name))).name == match


@pytest.mark.parametrize(
    ("rest", "host"),
    [
        (".gpu-1.example.org", "gpu-1.example.org"),
        (".gpu-1.example.org.4242.0", "gpu-1.example.org"),
        (".box.4242.17.v2", "box"),
        (".box.4242.0_suffix", "box"),
        (".box.v2", "box"),
        (".box.profile-empty", "box"),
        (".10.0.0.7", "10.0.0.7"),
        (".10.0.0.7.4242.0", "10.0.0.7"),
        (".tbbridge", None),
        ("", None),
    ],
)
def test_host_in_a_file_name(rest, host):
    name = f"events.out.tfevents.1700000000{rest}"
    assert FORMAT.origin(tbbridge.File(name, 0, name)) == (host, 1700000000)


def test_a_large_file_whose_tags_come_and_go():
    """Large enough to be sorted on a thread, into columns that must grow and shrink."""
    count = 150_000
    steps = np.arange(count)
    spans = {"early": slice(0, 3000), "always": slice(0, count), "late": slice(count // 2, count)}
    series = {tag: tbbridge.Series(steps[at], steps[at] + 1e9, np.float32(steps[at] / 7)) for tag, at in spans.items()}
    tbbridge.write(tbbridge.Run(".", series), "run", to_format="tfevents")
    assert tbbridge.ls("run")[0].size > collecting._WORTH_A_THREAD
    assert tbbridge.read("run")["."].series == series


def test_a_read_that_fails_midway_leaves_no_thread(monkeypatch):
    class Failing(tbbridge.Reporter):
        def advance(self, size):
            if set(threading.enumerate()) - before:
                raise ZeroDivisionError

    monkeypatch.setattr(collecting, "_WORTH_A_THREAD", 0)
    path = save(EVENT_FILE, scalar_event(1) * 100_000)
    source = tbbridge.Input(".", (tbbridge.File(str(path), path.stat().st_size, str(path)),))
    before = set(threading.enumerate())
    with pytest.raises(ZeroDivisionError) as held:  # its traceback keeps the reader's objects alive
        list(FORMAT.read(source, tbbridge.Context(Failing(), {})))
    assert set(threading.enumerate()) <= before, held


@pytest.mark.parametrize("name", ["tfevents", "visualdl"])
@pytest.mark.skipif(not compiled("_records"), reason="the Python twin leaves all decoding to protobuf")
def test_a_small_run_of_scalars_needs_neither_protobuf_nor_threads(name):
    tbbridge.write(tbbridge.Run(".", {"loss": tbbridge.Series([1], [1e9], [0.5])}), "run", to_format=name)
    program = "import sys, tbbridge; tbbridge.ls('run'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert f"tbbridge.formats.{name}.scanning" in loaded
    assert not {"google.protobuf", "concurrent.futures"} & set(loaded)
