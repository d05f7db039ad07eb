import io
import wave
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tensorboardX import SummaryWriter
from visualdl import LogWriter

import tbbridge
from tests.formats.records.logs import EVENT_FILE, event, flipped, plugin, save, scalar_event
from tests.support import SAMPLES, cli, files_in

PIXELS = np.arange(48, dtype=np.uint8).reshape(4, 4, 3)
PNG, WAV = b"\x89PNG and so on", b"RIFF....WAVE and so on"


def extract(source="run", **options):
    tbbridge.extract(source, "out", **options)
    return {path: data for path, data in files_in("out").items() if not path.startswith(".tbbridge")}


def image(step, tag="picture", data=PNG):
    return event(step, {"tag": tag, "image": {"encoded_image_string": data}})


def strings(tag, plugin_name, shape, *items):
    tensor = {"dtype": 7, "string_val": items, "tensor_shape": {"dim": [{"size": size} for size in shape]}}
    return {"tag": tag, "metadata": plugin(plugin_name) if plugin_name else None, "tensor": tensor}


def buckets(data):
    return np.loadtxt(io.BytesIO(data), delimiter=",", skiprows=1, ndmin=2)


def test_from_tensorboardx():
    with SummaryWriter("run/a") as writer:
        writer.add_image("val/sample", PIXELS, 7, dataformats="HWC")
        writer.add_text("note", "héllo", 1)
        writer.add_histogram("weights", np.array([-1.0, 0.5, 0.5, 3.0]), 2)
    files = extract()
    assert np.array_equal(Image.open(io.BytesIO(files["a/val~sample/00000007.png"])), PIXELS)
    assert files["a/note~text_summary/00000001.txt"].decode() == "héllo"
    table = buckets(files["a/weights/00000002.csv"])
    assert (table[0, 0], table[-1, 1], table[:, 2].sum()) == (-1, 3, 4)
    assert [count for left, right, count in table if left <= 0.5 < right] == [2]


def test_from_visualdl():
    with LogWriter("run") as writer:
        writer.add_image("sample", PIXELS, 7)
        writer.add_text("note", "héllo", 1)
        writer.add_histogram("weights", np.array([0.0, 1.0, 1.0, 4.0]), 2, buckets=2)
        writer.add_audio("speech", np.linspace(-1, 1, 80), 3, sample_rate=8000)
    files = extract()
    assert np.array_equal(Image.open(io.BytesIO(files["sample/00000007.png"])), PIXELS)
    assert files["note/00000001.txt"].decode() == "héllo"
    assert buckets(files["weights/00000002.csv"]).tolist() == [[0, 2, 3], [2, 4, 1]]
    with wave.open(io.BytesIO(files["speech/00000003.wav"])) as sound:
        assert sound.getframerate() == 8000


@pytest.mark.parametrize("sample", ["tf2_summary", "tf1_filewriter_graph", "vdl2_all_kinds"])
def test_every_stored_medium_becomes_a_file(sample):
    report = tbbridge.extract(SAMPLES / sample, "out")
    stock = {}
    for content in tbbridge.read(SAMPLES / sample, reporter=tbbridge.Reporter())["."].contents:
        stock[content.kind] = stock.get(content.kind, 0) + content.records
    del stock["scalar"]
    saved = report.written | report.left_behind
    assert saved.pop("image") >= stock.pop("image")
    assert saved == stock
    assert {Path(path).suffix for path in report.files} >= {".png", ".txt", ".csv"}


def test_tensors_with_several_items_and_repeated_steps():
    save(
        f"run/{EVENT_FILE}",
        event(1, {"tag": "loss", "simple_value": 1}, strings("grid", "images", [4], b"4", b"4", PNG, b"GIF89a")),
        event(1, strings("grid", None, [3], b"4", b"4", b"<script>"), strings("clip", "audio", [1, 2], WAV, b"label")),
        event(2, strings("table", "text", [2, 2], b"a", b"b", b"c", b"d")),
    )
    assert extract() == {
        "clip/00000001.wav": WAV,
        "grid/00000001.png": PNG,
        "grid/00000001_1.gif": b"GIF89a",
        "grid/00000001_2.bin": b"<script>",
        "table/00000002.txt": b"a\tb\nc\td",
    }


def test_tags_cannot_leave_the_output_or_collide():
    tags = ["../../up", "/root", "..", "", "Loss", "loss", "x" * 400]
    save(f"run/{EVENT_FILE}", *(image(0, tag) for tag in tags))
    assert len({path.casefold() for path in extract()}) == len(tags)
    assert sorted(path.name for path in Path().iterdir()) == ["out", "run"]


def test_selection():
    for run in "ab":
        save(f"run/{run}/{EVENT_FILE}", *(image(step, tag) for step in range(4) for tag in ("x/1", "x/2", "y")))
    chosen = extract(runs="b", tags="x/*", exclude="*2", steps="2:", kinds="Images")
    assert list(chosen) == ["b/x~1/00000002.png", "b/x~1/00000003.png"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tags": "pictur"}, "'picture'"),
        ({"runs": "other"}, "other"),
        ({"kinds": "video"}, "--kind takes image"),
        ({"kinds": "audio"}, "found no audio records"),
        ({"strict": True}, "damaged at bytes"),
    ],
)
def test_a_failure_leaves_nothing(options, message):
    save(f"run/{EVENT_FILE}", image(0), flipped(scalar_event(1), 150), image(2))
    with pytest.raises(tbbridge.TbbridgeError, match=message):
        extract(reporter=tbbridge.Reporter(), **options)
    assert not Path("out").exists()


def test_replacing_needs_force():
    save(f"run/{EVENT_FILE}", image(0), image(1))
    save("out/picture/00000001.png", b"mine")
    with pytest.raises(tbbridge.OutputError, match="--force"):
        extract()
    assert files_in("out") == {"picture/00000001.png": b"mine"}
    assert extract(force=True) == {"picture/00000000.png": PNG, "picture/00000001.png": PNG}


def test_the_command():
    save(f"run/{EVENT_FILE}", image(0), image(1), event(graph_def=b"graph"))
    done = cli("extract", "run", "-o", "out")
    assert done.stderr == "Wrote 2 image files to out.\nLeft behind: 1 graph record.\n"
