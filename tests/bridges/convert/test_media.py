"""Media from one format to another and through the options, judged by TensorBoard's and VisualDL's own readers."""

import gzip
import io
import json
import os
import shutil
import subprocess
import wave
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray, make_tensor_proto
from tensorboardX import SummaryWriter
from visualdl import LogReader, LogWriter

import tbbridge
from tbbridge import Reporter
from tbbridge.bridges.convert.follow import _add_all, _RereadingFeed
from tbbridge.bridges.output.report import Report
from tbbridge.bridges.output.writer import Writer
from tbbridge.bridges.sources.request import Request
from tbbridge.errors import DamageError, OutputError, UsageError
from tbbridge.formats import get
from tbbridge.formats.growing import open_growing_sink
from tbbridge.formats.tfevents import media as event_media
from tbbridge.storage import Output
from tests.bridges.test_extract import strings
from tests.formats.records.logs import EVENT_FILE, RECORD_FILE, START, event, plugin, record, save, scalar_event
from tests.support import SAMPLES, cli, files_in, require

PLUGINS = {"images": "image", "audio": "audio", "text": "text", "histograms": "histogram", "pr_curves": "pr_curve"}
BOTH = pytest.mark.parametrize("target", ["tfevents", "visualdl"])


def convert(source="run", output="out", target="visualdl", **options):
    return tbbridge.convert(source, output, to_format=target, reporter=Reporter(), **options)


def said(report):
    return "\n".join(notice.message for notice in report.notices)


def in_tensorboard(folder):
    """By tag and kind, the step and content of each medium."""
    reader = EventAccumulator(str(folder), tensor_size_guidance=dict.fromkeys(PLUGINS, 0)).Reload()
    found = {}
    for tag in reader.Tags()["tensors"]:
        if kind := PLUGINS.get(reader.SummaryMetadata(tag).plugin_data.plugin_name):
            for each in reader.Tensors(tag):
                array = make_ndarray(each.tensor_proto)
                content = array.flat[2 * (kind == "image")] if array.dtype == object else array.tolist()
                found.setdefault((tag, kind), []).append((each.step, content))
    return found


def in_visualdl(folder):
    (file,) = Path(folder).glob("vdlrecords*")
    reader = LogReader(file_path=str(file))
    found = {}
    for kind, tags in reader.get_tags().items():
        for tag in tags if kind in PLUGINS.values() else ():
            values = reader.get_data(kind, tag)
            found[tag, kind] = [(value.id, _visualdl_content(getattr(value, kind), kind)) for value in values]
    return found


def _visualdl_content(stored, kind):
    if kind == "histogram":
        return [list(row) for row in zip(stored.bin_edges, stored.bin_edges[1:], stored.hist, strict=False)]
    if kind == "pr_curve":
        return [list(getattr(stored, name)) for name in ("TP", "FP", "TN", "FN", "precision", "recall")]
    content = getattr(stored, f"encoded_{kind}_string")
    return content.encode() if kind == "text" else content


def shown(folder="out"):
    return in_visualdl(folder) if any(Path(folder).glob("vdlrecords*")) else in_tensorboard(folder)


def at_float32(media):
    """TensorBoard's reader narrows the histograms of TF1 and PyTorch."""
    return {
        key: [(step, np.float32(each).tolist() if key[1] == "histogram" else each) for step, each in values]
        for key, values in media.items()
    }


def picture(step, data=None, tag="picture", **fields):
    return event(step, {"tag": tag, "image": {"encoded_image_string": data or b"%d" % step}}, **fields)


def pictures(folder="out", tag="picture"):
    return shown(folder).get((tag, "image"), [])


def training(steps, name=b"", start=START):
    """A loss and an epoch at each step, and a picture at each even one."""
    for number, step in enumerate(steps):
        time = start + number
        yield scalar_event(step, wall_time=time) + scalar_event(step, 100 * step, "seen", wall_time=time)
        if step % 2 == 0:
            yield picture(step, name + b"%d" % step, wall_time=time)


def log_every_kind(writer, **image_options):
    random = np.random.default_rng(0)
    for step in (1, 2, 30):
        writer.add_scalar("loss", 1 / step, step)
        writer.add_image("val/sample", random.integers(0, 255, (4, 6, 3), np.uint8), step, **image_options)
        writer.add_audio("speech", random.uniform(-1, 1, 80), step, sample_rate=8000)
        writer.add_text("note", f"héllo **{step}**", step)
        writer.add_histogram("weights", random.normal(size=200), step)
        writer.add_pr_curve("pr", random.integers(0, 2, 50), random.random(50), step, num_thresholds=11)


def test_from_tensorboardx_and_back():
    with SummaryWriter("run") as writer:
        log_every_kind(writer, dataformats="HWC")
    report = convert(verify=True)
    convert("out", "back", "tfevents", verify=True)
    assert report.copied == dict.fromkeys(PLUGINS.values(), 3)
    assert not report.not_carried
    assert len(shown("run")) == 5
    assert shown("run") == at_float32(shown("out")) == at_float32(shown("back"))
    assert tbbridge.diff("run", "back", ignore_times=True).media == 15
    assert tbbridge.diff("run", "out").same


def test_from_visualdl_and_back(monkeypatch):
    monkeypatch.setattr(np, "float", float, raising=False)  # its PR curves still use this name
    with LogWriter("run") as writer:
        log_every_kind(writer)
        writer.add_embeddings("words", [[1.0, 2.0], [3.0, 4.0]], ["a", "b"])
    report = convert(target="tfevents", verify=True)
    convert("out", "back")
    assert report.left_behind == {"embedding": 1}
    assert len(shown("run")) == 5
    assert shown("run") == shown("out") == shown("back")
    (first, *_), (sound, *_) = (
        [
            each.summary.value[0]
            for each in tbbridge.events("out")
            if each.summary.value and each.summary.value[0].tag == tag
        ]
        for tag in ("val/sample", "speech")
    )
    assert (first.image.width, first.image.height, sound.audio.sample_rate, sound.audio.length_frames) == (
        6,
        4,
        8000,
        80,
    )


@pytest.mark.parametrize("sample", ["tf1_filewriter_graph", "tf2_summary", "keras_callback/train", "torch_writer"])
def test_each_writers_encoding(sample):
    convert(SAMPLES / sample, verify=True)
    original, converted = at_float32(shown(SAMPLES / sample)), at_float32(shown())
    assert original
    assert {key: converted[key] for key in original} == original


_WRITE_WITH_VISUALDL_1 = """
from visualdl import LogWriter
with LogWriter("run", sync_cycle=1).mode("train") as mode:
    image, sound = mode.image("pic", 3, 1), mode.audio("sound", 1, 1)
    text, weights = mode.text("note"), mode.histogram("w", 2)
    image.start_sampling()
    image.add_sample([2, 3, 3], [float(15 * i) for i in range(18)])
    image.add_sample([1, 2], [0.0, 255.0])
    image.finish_sampling()
    sound.start_sampling()
    sound.add_sample([8000, 2, 1], [1, 2, 3, 4])
    sound.finish_sampling()
    text.add_record(4, "h\\xe9llo")
    weights.add_record(5, [1.0, 0.0, 1.0, 4.0])
    weights.add_record(6, [1.0, 0.0, 1.0, 2.0])  # its reader passes over the last histogram
    mode.save()
import json
from visualdl import LogReader
from visualdl.server import lib
log = LogReader("run")
files = [lib.get_invididual_image(log, "train", "pic/%d" % i, 0) for i in (0, 1)]
print(json.dumps([[list(file.read()) for file in files], lib.get_histogram(log, "train", "w")[0][2]]))
"""


def test_out_of_visualdl_1():
    python = os.environ.get("TBBRIDGE_VISUALDL1_PYTHON")
    require(python, "TBBRIDGE_VISUALDL1_PYTHON, a Python 3.7 with visualdl==1.3.0 and protobuf<3.21")
    done = subprocess.run([python, "-c", _WRITE_WITH_VISUALDL_1], capture_output=True, check=True, timeout=120)
    files, buckets = json.loads(done.stdout)
    assert not convert(target="tfevents", verify=True).not_carried
    found = shown("out/train")
    for tag, file in zip(("pic", "pic/1"), files, strict=True):
        assert np.array_equal(Image.open(io.BytesIO(found[tag, "image"][0][1])), Image.open(io.BytesIO(bytes(file))))
    with wave.open(io.BytesIO(found["sound", "audio"][0][1])) as sound:
        assert (sound.getframerate(), sound.readframes(9)) == (8000, bytes([1, 2, 3, 4]))
    assert (found["note", "text"], found["w", "histogram"][0]) == ([(4, "héllo".encode())], (5, buckets))
    assert tbbridge.diff("run", "out").media == tbbridge.diff("out", "run").media == 6
    assert tbbridge.extract("run", "files", runs="train").written == {"image": 2, "audio": 1, "text": 1, "histogram": 2}


def test_a_missing_image_file_of_visualdl_1_is_damage():
    Path(shutil.copytree(SAMPLES / "vdl1_storage", "run"), "binary_records/0").unlink()
    report = convert(target="tfevents")
    assert "skipped 1 image record of 'picture'" in said(report)
    assert report.copied == {"histogram": 1, "text": 1}


def numbers(tag, plugin_name, rows):
    return {"tag": tag, "metadata": plugin(plugin_name), "tensor": make_tensor_proto(np.array(rows, np.float32))}


def test_what_the_target_holds_less_of_is_said():
    save(
        f"run/{EVENT_FILE}",
        scalar_event(1) + picture(1, tag="loss") + picture(1, b"own", "batch/1") + picture(1, tag="5%"),
        event(1, strings("batch", "images", [5], b"1", b"1", b"a", b"b", b"c")),
        event(1, strings("table", "text", [2, 2], b"a", b"b", b"c", b"\xff")),
        event(1, strings("clips", "audio", [1, 2], b"wav", b"label")),
        event(1, numbers("pr", "pr_curves", [[1.75], [2], [3], [4], [0.5], [0.25]])),
        event(1, numbers("gaps", "histograms", [[0, 1, 5], [2, 3, 6]])),
    )
    report = convert(verify=True)
    assert {tag: values[0][1] for (tag, _), values in shown().items()} == {
        "loss/image": b"1",
        "5pct": b"1",
        "batch": b"a",
        "batch/1": b"own",
        "batch/1_": b"b",
        "batch/2": b"c",
        "table": b"a\tb\nc\t\\xff",
        "clips": b"wav",
        "pr": [[2], [2], [3], [4], [0.5], [0.25]],
        "gaps": [[0, 1, 5], [1, 2, 0], [2, 3, 6]],
    }
    for words in ("'loss/image'", "'5pct'", "several samples", "lines with tabs", "UTF-8", "labels", "rounded"):
        assert words in said(report)
    assert tbbridge.diff("run", "out", reporter=Reporter()).same


def test_tensorboard_hides_images_at_one_step():
    save(f"run/{RECORD_FILE}", *[record(0, "picture", image={"encoded_image_string": b"x"})] * 3)
    assert "will hide 2 media records" in said(convert(target="tfevents"))


@BOTH
@pytest.mark.parametrize(
    ("options", "tag", "expected"),
    [
        ({"steps": "1:4", "finite": True}, "picture", {2: 2, 4: 4}),
        ({"rename": ("pic*", "image"), "smooth": 0.5, "max_points": 2, "bin": 4}, "image", {0: 0, 2: 2, 4: 4}),
        ({"step_scale": 10, "step_shift": 1, "steps": "2:"}, "picture", {21: 2, 41: 4}),
        ({"step_from": "seen", "tags": "picture"}, "picture", {0: 0, 200: 2, 400: 4}),
        ({"step_from": "index", "derive": "twice=2*loss"}, "picture", {0: 0, 1: 2, 2: 4}),
        ({"exclude": "picture", "smooth": 0.5}, "picture", {}),
        ({"exclude_kinds": "Images,audio"}, "picture", {}),
        ({"kinds": "scalar"}, "picture", {}),
    ],
)
def test_media_follow_the_options(target, options, tag, expected):
    save(f"run/{EVENT_FILE}", *training(range(6)))
    report = convert(target=target, verify=True, **options)
    assert pictures(tag=tag) == [(step, b"%d" % stored) for step, stored in expected.items()]
    assert (report.copied.get("image", 0), report.left_behind) == (len(expected), {})


@pytest.mark.parametrize("target", ["tfevents", "visualdl", "in place"])
@pytest.mark.parametrize(
    ("steps", "loss", "images"),
    [([101, 103], [5, 7], [0, 8]), ([91, 103], [0, 12], [5, 13]), ([], [], [0, 8])],
    ids=["an image first", "a point first", "no curve"],
)
def test_the_start_is_that_of_the_curves_or_media_but_not_of_those_without_a_step(target, steps, loss, images):
    config = event(0, strings("config", "text", [], b"lr: 1"))
    save(f"run/{EVENT_FILE}", config, picture(96), *map(scalar_event, steps), picture(104))
    if target == "in place":
        report = tbbridge.edit(shutil.copytree("run", "out"), step_shift="start", reporter=Reporter())
    else:
        report = convert(target=target, step_shift="start", verify=True)
    assert pictures() == list(zip(images, [b"96", b"104"], strict=True))
    assert shown()["config", "text"] == [(0, b"lr: 1")]
    assert not loss or tbbridge.read("out")["."]["loss"].steps.tolist() == loss
    assert ("media of 'picture', so its curves start at step 5" in said(report)) == (5 in loss)


def test_media_from_before_the_first_point_have_no_time_elapsed():
    save(f"run/{EVENT_FILE}", picture(0, wall_time=START - 60), *training([1, 2]))
    convert(step_from="elapsed")
    assert pictures() == [(0, b"0"), (1, b"2")]


@pytest.mark.parametrize("value", [0, -3])
def test_a_histogram_of_equal_values_has_a_width_in_visualdl_alone(value):
    with SummaryWriter("run") as writer:
        writer.add_histogram("bias", np.full(7, value), 1)
    convert(verify=True)
    ((_, [(left, right, count)]),) = shown()["bias", "histogram"]
    assert (left, count) == (value, 7)
    assert left < left + (right - left) / 30 < left + 1e-9  # its page walks from edge to edge in 30 strides
    convert("out", "back", "tfevents")
    assert shown("back")["bias", "histogram"] == [(1, [[value, value, 7]])]


@pytest.mark.parametrize(
    ("limits", "counts"),
    [([-1e308, 0, 1, 2, 3, 1e308], [0, 0, 4, 0, 1, 0]), ([0, 0.25, 1e308], [0, 0, 5]), ([1, 1e308], [0, 0])],
    ids=["empty ends", "empty buckets within the range", "no values"],
)
def test_tf1_histograms_get_the_edges_that_tensorboard_shows(limits, counts):
    stored = {"min": 0.125, "max": 3.5, "bucket_limit": limits, "bucket": counts}
    save(f"run/{EVENT_FILE}", event(1, {"tag": "w", "histo": stored}))
    convert(verify=True)
    assert shown() == shown("run")


@BOTH
@pytest.mark.parametrize("options", [{}, {"smooth": 0.5}, {"set_hparam": "seed=1"}], ids=str)
def test_hparams_are_left_out_as_a_kind(target, options):
    with LogWriter("run") as writer:
        writer.add_hparams({"lr": 0.1}, ["loss"])
        writer.add_scalar("loss", 1, 0)
        writer.add_text("note", "kept", 0)
    report = convert(target=target, exclude_kinds="hparams", verify=True, **options)
    assert report.copied == {"text": 1}
    assert tbbridge.read("run")["."].hparams == {"lr": 0.1}
    assert tbbridge.read("out")["."].hparams == {}


def test_the_summary_names_what_did_not_cross():
    save(f"run/curves/{EVENT_FILE}", scalar_event(1))
    save(f"run/pictures/{EVENT_FILE}", picture(1))
    Path("run/curves/projector_config.pbtxt").write_text('embeddings { tensor_name: "e" }')
    output = cli("convert", "run", "-o", "out.csv").stderr
    assert "Not written, having nothing that csv holds: 1 run ('pictures')." in output
    assert "projector_config.pbtxt'): the embeddings of TensorBoard's projector are not read" in output


def test_an_unknown_kind_is_refused():
    with pytest.raises(UsageError, match=r"--exclude-kind takes scalar, image.* not 'imgae'"):
        convert(SAMPLES / "tf2_summary", exclude_kinds="imgae")


def test_aggregates_and_tables_count_the_media():
    for name in "ab":
        save(f"run/{name}/{EVENT_FILE}", *training(range(4)))
    assert convert(output="out.csv", target="csv").left_behind == {"image": 4}
    report = convert(aggregate="mean")
    assert (report.copied, report.left_behind) == ({}, {"image": 4})


@BOTH
@pytest.mark.parametrize(
    ("restarts", "expected"),
    [
        ("stitch", {".": [(0, b"a0"), (2, b"b2"), (4, b"b4"), (6, b"b6")]}),
        ("continue", {".": [(0, b"a0"), (2, b"a2"), (4, b"a4"), (6, b"b2"), (8, b"b4"), (10, b"b6")]}),
        ("split", {"attempt1": [(0, b"a0"), (2, b"a2"), (4, b"a4")], "attempt2": [(2, b"b2"), (4, b"b4"), (6, b"b6")]}),
    ],
)
def test_joins_and_restarts(target, restarts, expected):
    save(f"job_2/{EVENT_FILE}", event(graph_def=b"\x22\x00"), *training(range(6), b"a"))
    save("first", *training(range(2, 7), b"b", START + 100))
    convert("first", "job_10", "visualdl")
    for output, sources, options in (
        ("as", {"job": ["job_2", "job_10"]}, {}),
        ("join", ["job_10", "job_2"], {"join": "job"}),
    ):
        report = convert(sources, output, target, restarts=restarts, verify=True, **options)
        assert {name: pictures(f"{output}/job/{name}") for name in expected} == expected
        assert (report.copied if target == "tfevents" else report.left_behind)["graph"] == len(expected)
    assert ("2 media records of 'picture'" in said(report)) == (restarts == "stitch")


@pytest.mark.parametrize("restarts", ["stitch", "split", "continue"])
def test_media_whose_steps_go_back_more_often_than_the_curves(restarts):
    numbered = [picture(step % 2, b"%d" % step, wall_time=START + step) for step in range(8)]
    save(f"run/{EVENT_FILE}", *training([1, 3, 5, 7, 3, 5, 7, 9]), *numbered)
    report = convert(restarts=restarts, verify=True)
    assert report.copied == {"image": 2 if restarts == "stitch" else 8}
    assert tbbridge.diff("out", tbbridge.read("run", restarts=restarts), reporter=Reporter()).same


@BOTH
def test_runs_of_media_alone_flattened_compressed_and_in_workers(target):
    save(f"run/a/{EVENT_FILE}.gz", gzip.compress(picture(2) + picture(4) + picture(2, b"again")))
    save(f"run/a/eval/{EVENT_FILE}", picture(3))
    save(f"run/b/{EVENT_FILE}", picture(5))
    cli("convert", "run", "--to", target, "-o", "out", "--flatten", "--restarts", "stitch", "--jobs", "2", "--verify")
    assert shown("out/a") == {("picture", "image"): [(2, b"again")], ("eval/picture", "image"): [(3, b"3")]}
    assert pictures("out/b") == [(5, b"5")]


def test_the_same_format_keeps_batches_and_the_metadata_of_a_dropped_value():
    later = event(2, strings("note", None, [], b"second"), strings("batch", "images", [4], b"1", b"1", b"a", b"b"))
    save(f"run/{EVENT_FILE}", event(1, strings("note", "text", [], b"first")), later)
    convert(target="tfevents", steps="2:", finite=True, verify=True)
    assert shown()["note", "text"] == [(2, b"second")]
    assert list(tbbridge.events("out"))[-1].summary.value[0].tensor.string_val[2:] == [b"a", b"b"]


def test_a_medium_that_does_not_decode_is_damage():
    save(f"run/{EVENT_FILE}", scalar_event(1), event(1, numbers("weights", "histograms", [1, 2])))
    assert "skipped 1 histogram record of 'weights'" in said(convert(verify=True))
    with pytest.raises(DamageError):
        convert(output="strict", strict=True)


def test_verify_and_diff_see_a_changed_image(monkeypatch):
    for name, data in (("a", b"one"), ("b", b"other")):
        save(f"{name}/{RECORD_FILE}", record(1, value=1), record(7, "picture", image={"encoded_image_string": data}))
    convert("a", "none", "tfevents", kinds="scalar")
    assert "at step 7 the image is another" in str(*tbbridge.diff("a", "b").differences)
    assert "1 image record only in B" in str(*tbbridge.diff("none", "b").differences)
    sound = event_media.payload
    monkeypatch.setattr(event_media, "payload", lambda medium, sample: sound(medium, sample[:-1]))
    with pytest.raises(OutputError, match="'picture' has other values"):
        convert("a", target="tfevents", verify=True)


def test_an_update_adds_media_and_gives_none_up():
    save(f"run/{EVENT_FILE}", *training(range(3)))
    convert(update=True, kinds="scalar")
    assert [run.status for run in convert(update=True).runs] == ["written"]
    assert [run.status for run in convert(update=True).runs] == ["unchanged"]
    before = files_in("out")
    assert "would lose 2 image records" in said(convert(update=True, exclude_kinds="image"))
    assert files_in("out") == before


def test_an_update_carries_what_an_earlier_release_left_behind(monkeypatch):
    save(f"run/{EVENT_FILE}", *training(range(3)))
    with monkeypatch.context() as earlier:
        earlier.setattr(Request, "asking_for_media", lambda self: self)
        assert convert(update=True).left_behind == {"image": 2}
    assert convert(update=True).copied == {"image": 2}


@BOTH
def test_follow_adds_each_medium_once_and_keeps_what_the_source_loses(target):
    def follow(*versions):
        request = Request.build("run", {}, Reporter(), get(target)).asking_for_media()
        feed = _RereadingFeed(request, Report("out", target))
        with Writer(get(target), Output("out"), tbbridge.Context(Reporter(), {}), open_sink=sink) as writer:
            for steps in versions:
                save(f"run/{EVENT_FILE}", *training(steps, start=START + steps[0]))
                _add_all(feed.runs(Reporter(), is_final=False), writer, Reporter())
                writer.checkpoint()
        return [step for step, _ in pictures()]

    def sink(output, context):
        return open_growing_sink(get(target), output, context)

    assert follow(range(3), range(5), range(6, 7)) == [0, 2, 4, 6]
    (file,) = Path("out").glob("*.tbbridge*")
    file.write_bytes(file.read_bytes() + b"\x09")  # a cut end, so that the file is written anew
    assert follow(range(6, 9)) == [0, 2, 4, 6, 8]
