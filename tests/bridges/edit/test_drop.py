import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

import tbbridge
from tbbridge import TbbridgeError, UsageError
from tbbridge.formats.visualdl1.messages import Tablet
from tests.bridges.edit import logs
from tests.bridges.edit.logs import (
    EVENTS,
    curves,
    event,
    image,
    sample,
    scalar,
    simple_run,
    tensor,
    values_in,
    write_events,
)
from tests.support import files_in, slashed


def stock(folder):
    return {(name, c.tag, c.kind): c.records for name, run in tbbridge.read(folder).items() for c in run.contents}


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *(("tf1_filewriter_graph", kind) for kind in ("image", "histogram", "graph", "run_metadata")),
        *(("tf2_summary", kind) for kind in ("image", "histogram", "text")),
        *((name, kind) for name in ("vdl2_all_kinds", "vdl1_storage") for kind in ("image", "histogram", "text")),
    ],
)
def test_a_kind_goes_and_all_else_stays(name, kind):
    folder = sample(name)
    before, scalars, size = stock(folder), curves(folder), sum(map(len, files_in(folder).values()))
    report = tbbridge.drop(folder, kind=kind)
    assert stock(folder) == {key: count for key, count in before.items() if key[2] != kind} != before
    assert curves(folder) == scalars
    assert sum(tag.dropped for tag in report.tags) == sum(count for key, count in before.items() if key[2] == kind)
    assert report.bytes_before - report.bytes_after == size - sum(map(len, logs.visible_files(folder).values()))


def test_conditions_combine_within_events_of_several_values():
    steps = range(-5, 200)
    write_events(f"run/{EVENTS}", [event(step, scalar("a", step), scalar("b", -step), image("c")) for step in steps])
    before = logs.tensorboard_view("run")
    tbbridge.drop("run", tag=["b", "c"], kind="scalars", steps="-2:150")
    before[".", "b"] = [point for point in before[".", "b"] if not -2 <= point[0] <= 150]
    assert logs.tensorboard_view("run") == before


@pytest.mark.parametrize("name", ["estimator", "torch_writer", "vdl2_all_kinds", "vdl1_storage"])
def test_steps_spare_graphs_and_settings(name):
    folder = sample(name)
    before, kinds = tbbridge.read(folder), stock(folder)
    tbbridge.drop(folder, steps=":1")
    kept = {(n, tag): c.take(c.steps > 1) for n, run in before.items() for tag, c in run.series.items()}
    assert curves(folder) == {key: curve for key, curve in kept.items() if len(curve)}
    assert all(run.hparams == before[n].hparams for n, run in tbbridge.read(folder).items())
    assert {key: n for key, n in kinds.items() if key[2] in ("graph", "layout")}.items() <= stock(folder).items()


def test_keep_last_counts_across_files_and_leaves_scalars():
    for name, steps in ((EVENTS, range(8)), (EVENTS + "2", range(8, 10))):
        write_events(f"run/{name}", [event(step, scalar("loss", 1), image("a", b"%d" % step)) for step in steps])
    report = tbbridge.drop("run", keep_last=3)
    assert [value.image.encoded_image_string for value in values_in("run", "a")] == [b"7", b"8", b"9"]
    assert len(values_in("run", "loss")) == 10
    assert [slashed(file.path) for file in report.files] == [f"run/{EVENTS}"]


@pytest.mark.parametrize("first_kept", [3, 5, 12])
def test_metadata_moves_to_the_first_value_kept(first_kept):
    def events(steps):
        return [
            event(step, scalar("y", 1), tensor("x", step, plugin="scalars" * (step == 0) or None)) for step in steps
        ]

    write_events(f"run/{EVENTS}", events(range(5)))
    write_events(f"run/{EVENTS}2", events(range(5, 30)))
    tbbridge.drop("run", tag="x", steps=(None, first_kept - 1))
    accumulator = EventAccumulator("run")
    accumulator.Reload()
    assert set(accumulator.PluginTagToContent("scalars")) == {"x", "y"}
    assert [value.HasField("metadata") for value in values_in("run", "x")] == [True] + [False] * (29 - first_kept)


def test_each_file_keeps_its_own_metadata():
    for name, steps in ((EVENTS, [0, 1]), (EVENTS + "2", [2, 3])):
        write_events(f"run/{name}", [event(s, tensor("x", s, plugin=None if s % 2 else "scalars")) for s in steps])
    tbbridge.drop("run", steps=2)
    assert [value.metadata.plugin_data.plugin_name for value in values_in("run", "x")] == ["scalars", "", "scalars"]


def test_a_wildcard_spares_the_records_that_viewers_look_up():
    folder = sample("tensorboardx")
    tbbridge.drop(folder, tags="*")
    assert {tag.partition("/")[0] for _, tag in logs.tensorboard_view(folder)} == {
        "_hparams_",
        "custom_scalars__config__",
    }


def test_a_tablet_keeps_its_count_and_an_emptied_one_leaves_with_its_images():
    folder = sample("vdl1_storage")
    tbbridge.drop(folder, tag="loss", steps="1:")
    tablet = Tablet.FromString((folder / "train%loss").read_bytes())
    assert tablet.total_records == len(tablet.records) == 1
    tbbridge.drop(folder, tag="picture;empty")
    assert not {"train%picture", "train%empty", "binary_records/0"} & set(files_in(folder))
    assert not [notice for notice in tbbridge.repair(folder).notices if notice.is_warning]


def test_a_range_that_holds_nothing_touches_nothing():
    simple_run()
    assert tbbridge.drop("run", steps="100:").files == []
    assert list(files_in("run")) == [EVENTS]


@pytest.mark.parametrize(
    ("options", "error", "complaint"),
    [
        ({}, UsageError, "say what to drop"),
        ({"keep_last": -1}, UsageError, "from 0 up"),
        ({"keep_last": 1, "kind": "scalar"}, UsageError, "not scalars"),
        ({"steps": "5:1"}, UsageError, "ends before"),
        ({"keep_last": 1, "tag": "loss"}, TbbridgeError, "hold only scalar"),
        ({"kind": "imgae"}, TbbridgeError, "the logs hold scalar"),
        ({"tag": ["loss", "ac"]}, TbbridgeError, "nearest: 'acc'"),
        ({"tag": ""}, TbbridgeError, "no tag matches"),
    ],
)
def test_refusals(options, error, complaint):
    simple_run()
    before = files_in("run")
    with pytest.raises(error, match=complaint):
        tbbridge.drop("run", **options)
    assert files_in("run") == before


def test_a_kind_that_the_logs_lack_does_not_spare_the_others():
    write_events(f"run/{EVENTS}", [event(0, image("picture"), scalar("loss", 1))])
    assert "no value is of the kind 'audio'" in logs.messages(tbbridge.drop("run", kind=["audio", "images"]))
    assert stock("run") == {(".", "loss", "scalar"): 1}
