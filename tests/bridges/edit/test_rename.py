import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.compat.proto.summary_pb2 import Summary, SummaryMetadata
from tensorboard.plugins.custom_scalar import layout_pb2
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData
from tensorboard.plugins.mesh import metadata as mesh

import tbbridge
from tbbridge import TbbridgeError
from tests.bridges.edit import logs
from tests.bridges.edit.logs import EVENTS, curves, event, image, sample, scalar, simple_run, values_in, write_events
from tests.support import SAMPLES, files_in, slashed

LAYOUT = "custom_scalars__config__"


@pytest.mark.parametrize("name", sorted(path.name for path in SAMPLES.iterdir() if path.is_dir()))
def test_there_and_back_gives_the_same_bytes(name):
    folder = sample(name)
    before = files_in(folder)
    tbbridge.rename(folder, "(.*)", r"moved/\1", regex=True, no_backup=True)
    assert files_in(folder) != before
    if name != "vdl1_unfinished_record":
        assert curves(folder) == {(run, f"moved/{tag}"): curve for (run, tag), curve in curves(SAMPLES / name).items()}
    tbbridge.rename(folder, "moved/(.*)", r"\1", regex=True, no_backup=True)
    assert files_in(folder) == before


def test_tensorboard_finds_every_kind_under_its_new_name():
    folder = sample("torch_writer")
    before = EventAccumulator(str(folder)).Reload().Tags()
    tbbridge.rename(folder, "(.*)", r"x/\1", regex=True)
    after = EventAccumulator(str(folder)).Reload().Tags()
    for kind in ("scalars", "images", "histograms", "tensors"):
        assert before[kind]
        assert after[kind] == [tag if tag == LAYOUT else f"x/{tag}" for tag in before[kind]]


@pytest.mark.parametrize("new", ["n", "a" * 100, "损" * 50])
def test_lengths_may_cross_those_at_which_a_varint_grows(new):
    simple_run(steps=range(-3, 300))
    before = logs.tensorboard_view("run")
    report = tbbridge.rename("run", "loss", new)
    assert logs.tensorboard_view("run") == {(".", new): before[".", "loss"], (".", "acc"): before[".", "acc"]}
    assert report.tags == [("loss", "scalar", 303, 0, new)]


def test_unknown_fields_and_the_order_of_fields_are_kept():
    def odd(tag, step):
        value = b"\x15\0\0\x80?" + b"\xa8\x06%c" % step + b"\x0a\x01" + tag
        return b"\x2a%c\x0a%c" % (len(value) + 2, len(value)) + value + b"\xf8\x07\x01" + b"\x10%c" % step

    path = write_events(f"run/{EVENTS}", [odd(tag, step) for step in range(20) for tag in (b"a", b"c")])
    tbbridge.rename(path, "a", "b")
    assert logs.payloads(path)[1:] == [odd(tag, step) for step in range(20) for tag in (b"b", b"c")]


def test_a_file_with_nothing_to_change_is_not_touched():
    simple_run("runs/a")
    other = simple_run("runs/b", tags=["acc"])
    before = other.stat(), other.parent.stat()
    report = tbbridge.rename("runs", "loss", "cost")
    assert [slashed(file.path) for file in report.files] == [f"runs/a/{EVENTS}"]
    assert [(s.st_ino, s.st_mtime_ns) for s in before] == [
        (s.st_ino, s.st_mtime_ns) for s in (other.stat(), other.parent.stat())
    ]


@pytest.mark.parametrize("old", ["loss", "*"])
def test_landing_on_a_tag_needs_merge(old):
    simple_run()
    before = files_in("run")
    with pytest.raises(TbbridgeError, match="--merge"):
        tbbridge.rename("run", old, "acc")
    assert files_in("run") == before
    tbbridge.rename("run", old, "acc", merge=True)
    assert len(values_in("run", "acc")) == 20


def test_a_list_merges_by_itself_and_names_what_it_misses():
    simple_run()
    report = tbbridge.rename("run", "loss;acc;typo", "all")
    assert len(values_in("run", "all")) == 20
    assert "no tag matches 'typo'" in logs.messages(report)


def test_a_tag_in_another_run_is_no_obstacle():
    simple_run("runs/a", tags=["loss"])
    simple_run("runs/b", tags=["cost"])
    tbbridge.rename("runs", "loss", "cost")
    assert set(curves("runs")) == {("a", "cost"), ("b", "cost")}


def test_an_exact_name_in_one_run_is_no_glob_in_another():
    simple_run("runs/a", tags=["x*"])
    simple_run("runs/b", tags=["xy"])
    tbbridge.rename("runs", "x*", "z")
    assert set(curves("runs")) == {("a", "z"), ("b", "xy")}


def test_kinds_are_merged_only_by_force():
    write_events(f"run/{EVENTS}", [event(0, scalar("a", 1), image("b"))])
    with pytest.raises(TbbridgeError, match="scalar and image"):
        tbbridge.rename("run", "b", "a", merge=True)
    tbbridge.rename("run", "b", "a", merge=True, force=True)
    assert len(values_in("run", "a")) == 2


@pytest.mark.parametrize(
    ("name", "old", "new", "complaint"),
    [
        ("tensorboardx", "train/los", "x", "nearest: 'train/loss'"),
        ("tensorboardx", LAYOUT, "x", "looks up"),
        ("tensorboardx", "named", LAYOUT, "under one tag"),
        ("resumed_overlap", "loss", "_hparams_/experiment", "cannot hold"),
        ("resumed_overlap", "loss", "", "must be some text"),
        ("vdl2_appended", "loss", "top 1%", "'top 1pct' would do"),
        ("vdl2_appended", "loss", "hparam", "cannot hold"),
        ("vdl1_storage", "loss", "x" * 300, "cannot hold"),
        ("vdl1_storage", "count", "LOSS", "case-blind"),
        ("vdl1_storage", "count;loss", "both", "different types"),
    ],
)
def test_refusals_change_nothing(name, old, new, complaint):
    folder = sample(name)
    before = files_in(folder)
    with pytest.raises(TbbridgeError, match=complaint):
        tbbridge.rename(folder, old, new)
    assert files_in(folder) == before


@pytest.mark.parametrize(
    ("tag", "title", "new", "expected"),
    [
        ("loss", "loss", "cost", "cost"),
        ("pb_loss/scalar_summary", "pb_loss", "cost/scalar_summary", "cost"),
        ("scope/loss/scalar_summary", "loss", "train/cost", "train/cost"),
        ("lm_loss", "lm loss", "cost", "cost"),
        ("loss", "Pretty name", "cost", "Pretty name"),
    ],
)
def test_a_display_name_follows_unless_it_is_a_title_of_its_own(tag, title, new, expected):
    value = Summary.Value(tag=tag, simple_value=1, metadata=SummaryMetadata(display_name=title))
    write_events(f"run/{EVENTS}", [event(0, value)])
    tbbridge.rename("run", tag, new)
    assert values_in("run", new)[0].metadata.display_name == expected


def test_a_mesh_keeps_its_parts_together():
    def part(suffix, content_type):
        metadata = mesh.create_summary_metadata("shape", None, content_type, 6, [1, 1, 3])
        return Summary.Value(tag=f"shape_{suffix}", metadata=metadata, tensor={"dtype": 1})

    write_events(f"run/{EVENTS}", [event(0, part("VERTEX", 1), part("FACE", 2))])
    tbbridge.rename("run", "shape(_.*)", r"body\1", regex=True)
    for tag in ("body_VERTEX", "body_FACE"):
        assert mesh.parse_plugin_metadata(values_in("run", tag)[0].metadata.plugin_data.content).name == "body"


def test_the_metrics_of_an_experiment_follow_from_another_folder():
    content = HParamsPluginData(experiment={"metric_infos": [{"name": {"tag": "loss"}}, {"name": {"tag": "acc"}}]})
    metadata = SummaryMetadata(plugin_data={"plugin_name": "hparams", "content": content.SerializeToString()})
    write_events(f"runs/{EVENTS}", [event(0, Summary.Value(tag="_hparams_/experiment", metadata=metadata))])
    simple_run("runs/trial")
    tbbridge.rename("runs", "loss", "train/loss")
    (value,) = values_in("runs", "_hparams_/experiment")
    metrics = HParamsPluginData.FromString(value.metadata.plugin_data.content).experiment.metric_infos
    assert [metric.name.tag for metric in metrics] == ["train/loss", "acc"]


def renamed_chart(chart, tags, old, new):
    layout = layout_pb2.Layout(category=[{"chart": [chart]}])
    value = Summary.Value(
        tag=LAYOUT,
        tensor={"dtype": 7, "string_val": [layout.SerializeToString()]},
        metadata={"plugin_data": {"plugin_name": "custom_scalars"}},
    )
    write_events(f"runs/{EVENTS}", [event(0, value)])
    simple_run("runs/a", tags=tags)
    report = tbbridge.rename("runs", old, new)
    return layout_pb2.Layout.FromString(values_in("runs", LAYOUT)[0].tensor.string_val[0]).category[0].chart[0], report


@pytest.mark.parametrize(
    ("patterns", "tags", "expected"),
    [
        (["loss", "acc"], ["loss", "acc"], [r"cost \(ce\)", "acc"]),
        (["^loss$"], ["loss", "loss_1"], [r"^cost \(ce\)$"]),
        (["loss"], ["loss", "loss_1"], [r"cost \(ce\)", "loss"]),
        (["lo.*"], ["loss", "low"], ["lo.*", r"cost \(ce\)$"]),
        ([".*"], ["loss"], [".*"]),
    ],
)
def test_a_layout_shows_the_same_curves_afterwards(patterns, tags, expected):
    chart, _ = renamed_chart({"multiline": {"tag": patterns}}, tags, "loss", "cost (ce)")
    assert list(chart.multiline.tag) == expected


def test_a_margin_chart_follows():
    series = {"value": "loss", "lower": "acc", "upper": "loss"}
    chart, _ = renamed_chart({"margin": {"series": [series]}}, ["loss", "acc"], "loss", "a.b")
    assert chart.margin.series[0] == layout_pb2.MarginChartContent.Series(value="a.b", lower="acc", upper="a.b")


def test_a_pattern_that_could_run_for_ever_is_only_reported():
    chart, report = renamed_chart({"multiline": {"tag": ["(a+)+b"]}}, ["a" * 60], "a*", "b")
    assert list(chart.multiline.tag) == ["(a+)+b"]
    assert "check that it still finds them" in logs.messages(report)


def test_visualdl_shows_the_new_name_and_its_hparams_follow():
    from visualdl import LogWriter

    with LogWriter("run", file_name="vdlrecords.1.log") as writer:
        writer.add_hparams({"lr": 0.1}, ["loss"])
        for step in range(10):
            writer.add_scalar("loss", step, step)
    tbbridge.rename("run", "loss", "train/loss")
    assert logs.visualdl_view("run") == {"train/loss": [(step, step) for step in range(10)]}
    (hparams,) = [value.hparam for value in logs.visualdl_values("run/vdlrecords.1.log") if value.tag == "hparam"]
    assert [metric.name for metric in hparams.metricInfos] == ["train/loss"]


@pytest.mark.parametrize(
    ("new", "stored"),
    [("cmp/acc/dev", ("cmp/acc", "dev")), ("top1/val", ("top1", "val")), ("a/b", ("a", "b")), ("alone", ("alone", ""))],
)
def test_a_sub_tag_is_renamed_by_its_full_name(new, stored):
    from visualdl import LogWriter

    with LogWriter("run", file_name="vdlrecords.1.log") as writer:
        for step in range(20):
            writer.add_scalars("cmp/acc", {"train": 1.0, "val": float(step % 2)}, step)
    tbbridge.rename("run", "cmp/acc/val", new)
    names = {(value.tag, value.tag_value.tag) for value in logs.visualdl_values("run/vdlrecords.1.log")}
    assert names == {("meta_data_tag", ""), ("cmp/acc", "train"), stored}
    assert logs.numbers("run", new) == [0, 1] * 10


def test_one_tablet_is_renamed_together_with_its_entry_in_the_index():
    folder = sample("vdl1_storage")
    expected = curves(folder)
    expected["train", "a/b"] = expected.pop(("train", "loss"))
    tbbridge.rename(folder / "train%loss", "loss", "a/b")
    assert curves(folder) == expected
    assert b"train%loss" not in (folder / "storage.meta").read_bytes() + (folder / "train%a%b").read_bytes()


def test_tablets_merge_in_the_order_of_logging_and_can_change_places():
    series = {"ab": tbbridge.Series([0, 2], [10, 12], [1, 3]), "ba": tbbridge.Series([1, 3], [11, 13], [2, 4])}
    tbbridge.write(tbbridge.Run("train", series), "run", to_format="visualdl1")
    tbbridge.rename("run", "(.)(.)", r"\2\1", regex=True)
    assert (logs.numbers("run", "ab", "train"), logs.numbers("run", "ba", "train")) == ([2, 4], [1, 3])
    tbbridge.rename("run", "ab", "ba", merge=True)
    assert logs.numbers("run", "ba", "train") == [1, 2, 3, 4]
    assert sorted(logs.visible_files("run")) == ["storage.meta", "train%ba"]


def test_a_tablet_that_the_index_does_not_list_is_never_overwritten():
    folder = sample("vdl1_storage")
    (folder / "train%old").write_bytes((folder / "test%loss").read_bytes())
    before = files_in(folder)
    with pytest.raises(TbbridgeError, match="already exists"):
        tbbridge.rename(folder, "loss", "old")
    assert files_in(folder) == before


def test_many_tags_of_one_length_each_get_their_own_name_and_title():
    def logged(prefix):
        for step in (1, 2, 300):
            for number in range(10, 40):
                tag = f"{prefix}{number}"
                yield event(step, scalar(tag, number))
                yield event(step, logs.tensor(f"{tag}t", number, plugin="scalars"))
                # These differ only in their tags, and the title repeats just one of them.
                titled = SummaryMetadata(display_name=f"{prefix}25n" if number == 25 else "a25n")
                yield event(step, Summary.Value(tag=f"{tag}n", simple_value=1, metadata=titled))
                yield event(step, Summary.Value(node_name=f"{tag}_", simple_value=number))

    path = write_events(f"run/{EVENTS}", logged("a"))
    tbbridge.rename("run", "a(.*)", r"longer\1", regex=True)
    assert path.read_bytes() == write_events("expected", logged("longer")).read_bytes()
