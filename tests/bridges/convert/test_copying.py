"""`convert` to the format that the log is in."""

from pathlib import Path

import pytest

import tbbridge
from tbbridge import TbbridgeError
from tbbridge.formats.visualdl1.messages import Tablet
from tests.bridges.edit import logs
from tests.bridges.edit.logs import EVENTS, curves, sample, simple_run
from tests.support import SAMPLES, files_in

FORMATS = {"tf1_filewriter_graph": "tfevents", "vdl2_all_kinds": "visualdl", "vdl1_storage": "visualdl1"}


def stock(source, **options):
    return {(n, c.tag, c.kind): c.records for n, run in tbbridge.read(source, **options).items() for c in run.contents}


@pytest.mark.parametrize(
    "name", ["tf1_filewriter_graph", "vdl2_all_kinds", "resumed_overlap", "vdl2_resumed_two_files"]
)
def test_without_options_the_records_are_the_same_bytes(name):
    source = sample(name)
    report = tbbridge.convert(source, "out", to_format="visualdl" if "vdl" in name else "tfevents", verify=True)
    assert list(files_in("out").values()) == [b"".join(files_in(source).values())]
    assert not report.left_behind


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"rename": [("(.*)", r"a/\1"), ("a/(.*loss)", r"b/\1")], "rescale": ("b/.*", 0.25), "regex": True},
        {"tags": ["*loss;损*", "*pic*;*image*"], "exclude": "many*;损*"},
        {"steps": "0:1", "rename_run": ("*", "x{run}")},
    ],
)
@pytest.mark.filterwarnings("ignore:no tag matches")  # no sample has the tags of every item
def test_the_copy_holds_what_reading_with_those_options_gives(name, options):
    report = tbbridge.convert(SAMPLES / name, "out", to_format=FORMATS[name], verify=True, **options)
    expected = tbbridge.read(SAMPLES / name, **options)
    assert curves("out") == {(n, tag): curve for n, run in expected.items() for tag, curve in run.series.items()}
    copied = stock("out")
    assert report.copied["image"] == sum(count for key, count in copied.items() if key[2] == "image")
    if "steps" not in options:
        assert copied == stock(SAMPLES / name, **options)


def test_modes_of_two_folders_keep_their_own_images():
    for name, pixels in (("a", b"first"), ("b", b"second")):
        Path(sample("vdl1_storage", f"runs/{name}"), "binary_records/0").write_bytes(pixels)
    tbbridge.convert("runs", "out", to_format="visualdl1")
    for name, pixels in (("a", b"first"), ("b", b"second")):
        tablet = Tablet.FromString(Path(f"out/{name}_train%picture").read_bytes())
        assert Path("out/binary_records", tablet.records[0].data[0].y.decode()).read_bytes() == pixels


def test_a_run_of_images_alone_is_copied():
    report = tbbridge.convert(SAMPLES / "tf2_summary", "out", to_format="tfevents", tags="picture")
    assert report.copied == {"image": len(logs.values_in("out", "picture"))}


def test_options_on_values_keep_the_other_records():
    report = tbbridge.convert(SAMPLES / "tf1_filewriter_graph", "out", to_format="tfevents", smooth=0.5, verify=True)
    assert report.copied["graph"] and not report.left_behind
    assert stock("out") == stock(SAMPLES / "tf1_filewriter_graph")


@pytest.mark.parametrize("name", FORMATS)
def test_the_rules_on_replacing_hold(name):
    source = sample(name)
    before = files_in(source)
    tbbridge.convert(source, "out", to_format=FORMATS[name])
    first = files_in("out")
    with pytest.raises(TbbridgeError, match="--force"):
        tbbridge.convert(source, "out", to_format=FORMATS[name])
    tbbridge.convert(source, "out", to_format=FORMATS[name], force=True)
    with pytest.raises(TbbridgeError, match="is a source"):
        tbbridge.convert(source, source, to_format=FORMATS[name], force=True)
    assert (files_in("out"), files_in(source)) == (first, before)


def test_damage_is_left_out_of_the_copy():
    intact = simple_run("intact").read_bytes()
    logs.write_files("run", {EVENTS: intact + b"\xff" * 30 + intact})
    assert "damaged" in logs.messages(tbbridge.convert("run", "out", to_format="tfevents"))
    assert list(files_in("out").values()) == [intact * 2]


def test_a_new_name_that_the_format_forbids_is_mapped():
    report = tbbridge.convert(
        SAMPLES / "vdl2_appended", "out", to_format="visualdl", rename=("loss", "1%"), verify=True
    )
    assert report.runs[0].renamed == {"1%": "1pct"}
    assert list(logs.visualdl_view("out")) == ["1pct"]
