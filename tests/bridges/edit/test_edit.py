"""`tbbridge edit`: several changes as one, with the meaning that they have in a conversion."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorboard.compat.proto.event_pb2 import Event, SessionLog

import tbbridge
from tbbridge import Reporter, Run, Series, TbbridgeError, UsageError
from tests.bridges.edit import logs
from tests.bridges.edit.logs import EVENTS, event, image, numbers, sample, scalar, simple_run, visible_files
from tests.support import cli, files_in, run_of, slashed

FORMATS = ["tfevents", "visualdl", "visualdl1"]
TAGS = ["loss", "acc", "train/loss", "val/loss"]
PATTERNS = st.sampled_from(["*", "*loss", "*/*", "loss;acc", "loss", "acc", "new"])
POINTS = st.lists(st.tuples(st.integers(0, 300), st.floats(-100, 100, width=32)), min_size=2, max_size=12)
STORED = st.fixed_dictionaries({name: st.dictionaries(st.sampled_from(TAGS), POINTS, min_size=3) for name in "ab"})
CHANGES = {
    "rename": st.lists(st.tuples(PATTERNS, st.sampled_from(["new", "loss", "val/new"])), min_size=1, max_size=2),
    "rescale": st.lists(st.tuples(PATTERNS, st.sampled_from([0.1, -3])), min_size=1, max_size=2),
    "step_scale": st.sampled_from([0.01, 1.5, 1000]),
    "step_shift": st.sampled_from([-200, 7, 2**40, "start"]),
    "max_points": st.integers(2, 6),
    "set_hparam": st.sampled_from(["lr=0.25", {"note": "007", "gpus": 8}]),
}


def write_runs(stored, folder, to_format):
    """No two points have the same time, so merged curves have one right order."""

    def curve(number, points):
        steps, values = zip(*points, strict=True)
        return Series(steps, 1.7e9 + number + 10 * np.arange(len(steps)), np.float32(values))

    runs = [
        Run(name, {tag: curve(number, points) for number, (tag, points) in enumerate(curves.items())}, hparams)
        for (name, curves), hparams in zip(stored.items(), [{"lr": 0.5, "seed": 1}, {}], strict=True)
    ]
    tbbridge.write(runs, folder, to_format=to_format, reporter=Reporter())


def read(source, **options):
    return dict(tbbridge.read(source, reporter=Reporter(), **options))


@pytest.mark.parametrize("own", FORMATS)
@settings(max_examples=15)
@given(
    stored=STORED,
    changes=st.fixed_dictionaries({}, optional=CHANGES).filter(bool),
    merge=st.sampled_from([True, True, True, False]),
    runs=st.sampled_from([None, None, "a", "b"]),
)
def test_editing_and_then_reading_equals_reading_with_the_options(own, stored, changes, merge, runs):
    if own == "visualdl1":
        changes = {name: value for name, value in changes.items() if name != "set_hparam"} or {"step_shift": 1}
    options = changes | {"runs": runs, "merge": merge and "rename" in changes}
    with tempfile.TemporaryDirectory(dir=".") as folder:
        write_runs(stored, path := Path(folder, "runs"), own)
        before = files_in(path)
        try:
            expected = read(path) | read(path, **options)
        except TbbridgeError:
            with pytest.raises(TbbridgeError):
                tbbridge.edit(path, reporter=Reporter(), **options)
        else:
            report = tbbridge.edit(path, reporter=Reporter(), **options)
            assert read(path) == expected
            if report.files:
                tbbridge.undo(path)
        assert files_in(path) == before


def steps_by_series(folder):
    return {key: [step for step, _, _ in values] for key, values in logs.tensorboard_view(folder).items()}


def test_media_and_restarts_move_with_the_curves_and_only_curves_are_thinned():
    restart = Event(wall_time=1.7e9, step=10, session_log=SessionLog(status=SessionLog.START))
    values = [event(step, scalar("loss", step), image("picture")) for step in range(10, 20)]
    logs.write_events(f"run/{EVENTS}", [Event(wall_time=1.7e9, graph_def=b"\n\0"), restart, *values])
    report = tbbridge.edit("run", step_scale=10, step_shift="start", max_points=2)
    assert steps_by_series("run") == {(".", "loss"): [0, 90], (".", "picture"): list(range(0, 100, 10))}
    assert [(each.WhichOneof("what"), each.step) for each in logs.events_in("run")[:3]] == [
        ("file_version", 0),
        ("graph_def", 0),
        ("session_log", 0),
    ]
    assert report.tags == [("loss", "scalar", 0, 8, None)]


@pytest.mark.parametrize("name", ["tf1_filewriter_graph", "tf2_summary", "vdl2_all_kinds", "vdl1_storage"])
def test_steps_moved_there_and_back_leave_the_bytes_that_the_writer_wrote(name):
    sample(name, "run")
    before = visible_files("run")
    assert tbbridge.edit("run", step_shift=1000).moved
    assert visible_files("run") != before
    tbbridge.edit("run", step_shift=-1000)
    assert visible_files("run") == before


def test_every_kind_of_visualdl_value_moves_but_those_of_the_whole_run():
    (path,) = sample("vdl2_all_kinds", "run").rglob("vdlrecords*")
    before = logs.visualdl_values(path)
    tbbridge.edit("run", step_shift=500)
    for value in before:
        value.id += 0 if value.WhichOneof("one_value") in ("embeddings", "hparam", "meta_data") else 500
    assert list(map(str, logs.visualdl_values(path))) == list(map(str, before))  # NaN equals itself only as text


def test_visualdl_values_of_one_record_each_keep_their_own_step():
    from visualdl.proto.record_pb2 import Record

    def framed(shift):
        def value(tag, step):
            return Record.Value(id=step + shift, tag=tag, timestamp=10**12, value=1)

        records = [Record(values=[value("a", step), value("b", 3 * step)]).SerializeToString() for step in range(99)]
        return {"vdlrecords.1.log": b"".join(len(record).to_bytes(8, "little") + record for record in records)}

    logs.write_files("run", framed(0))
    tbbridge.edit("run", step_shift=-30)
    assert visible_files("run") == framed(-30)


def test_a_mapping_from_a_file_is_one_edit_with_one_undo():
    tags = [f"old{number}" for number in range(30)]
    before = simple_run(tags=tags).read_bytes()
    Path("names.toml").write_text("[rename]\n" + "".join(f'{tag} = "new/{tag}"\n' for tag in [*tags, "absent"]))
    said = cli("edit", "run", "--options", "names.toml", "--rescale", "new/old0", "-2", "--step-shift", "-1").stderr
    for line in (
        "names.toml: rename: no tag matches 'absent'",
        "Moved 300 values to other steps.",
        "Renamed 'old0' to 'new/old0' (10 points).",
        "Renamed 20 more tags",
        "Rescaled 10 points of 'new/old0'.",
        f"Backups hold {len(before) / 1000:.1f} kB. To go back: tbbridge undo run.",
    ):
        assert line in said
    assert numbers("run", "new/old0")[0] == -2
    tbbridge.undo("run")
    assert files_in("run") == {EVENTS: before}


def test_a_dry_run_lists_each_change():
    simple_run()
    before = files_in("run")
    options = ["--rename", "acc", "top", "--max-points", "2", "--set-hparam", "lr=0.1", "--dry-run"]
    assert cli("edit", "run", *options).stdout.splitlines()[:-1] == [
        "rename 'acc' to 'top' (2 points)",
        "drop 8 points of 'top'",
        "drop 8 points of 'loss'",
        "set the hparam 'lr' to 0.1",
    ]
    assert files_in("run") == before


def test_runs_are_named_as_ls_names_them():
    for folder in ("x/adam/1", "x/sgd/1", "y/adam/1"):
        simple_run(folder)
    with pytest.raises(TbbridgeError, match="no run matches 'adam/1'; nearest: 'x/adam/1'"):
        tbbridge.edit(["x", "y"], run="adam/1", rescale=("loss", 2))
    report = tbbridge.edit(["x", "y"], run=r"./adam/\d", regex=True, rescale=("loss", 2))
    assert [slashed(file.path) for file in report.files] == [f"x/adam/1/{EVENTS}", f"y/adam/1/{EVENTS}"]


@pytest.mark.parametrize(
    ("first", "again"),
    [
        (lambda: tbbridge.edit("run", step_shift=5), {"step_shift": "5", "run": "."}),
        (lambda: tbbridge.rescale("run", "loss", 10), {"rescale": ("loss", "1e1")}),
    ],
)
def test_a_repeat_is_refused_in_any_spelling(first, again):
    simple_run()
    first()
    with pytest.raises(TbbridgeError, match="last edit did this already"):
        tbbridge.edit("run", **again)
    assert tbbridge.edit("run", force=True, **again).files


@pytest.mark.parametrize("folder", ["run", "copy"])
def test_a_mapping_that_has_gained_a_name_does_not_scale_the_steps_again(folder):
    simple_run()
    mapping = Path("mapping.toml")
    mapping.write_text('step_scale = 2\n[rename]\nloss = "train/loss"\n')
    tbbridge.edit("run", options=mapping)
    logs.write_files("copy", files_in("run"))
    mapping.write_text(mapping.read_text() + 'acc = "val/acc"\n')
    with pytest.raises(TbbridgeError, match=r"last edit did this already \(edit --step-scale 2\)"):
        tbbridge.edit(folder, options=mapping, reporter=Reporter())
    assert tbbridge.edit(folder, rename=("acc", "val/acc")).files


def test_a_force_that_a_file_means_for_its_output_allows_no_repeat():
    simple_run()
    Path("paper.toml").write_text('output = "paper.csv"\nforce = true\nstep_shift = 5\n')
    tbbridge.edit("run", options="paper.toml")
    with pytest.raises(TbbridgeError, match="last edit did this already"):
        tbbridge.edit("run", options="paper.toml")


def test_what_is_done_already_touches_no_file():
    simple_run(steps=range(5, 20))
    options = {"step_shift": "start", "max_points": 4, "set_hparam": "lr=1"}
    assert tbbridge.edit("run", **options).files
    assert not tbbridge.edit("run", **options).files


def test_points_that_come_to_share_a_step_are_told():
    simple_run()
    assert "now share a step" in logs.messages(tbbridge.edit("run", step_scale=0.1))


@pytest.mark.parametrize(
    ("options", "error", "complaint"),
    [
        ({}, UsageError, "say what to change"),
        ({"run": "a", "regex": True}, UsageError, "say what to change"),
        ({"smooth": 0.5}, UsageError, "edit cannot apply --smooth"),
        ({"tag": "loss", "step_shift": 1}, UsageError, "tbbridge drop"),
        ({"rescael": 1}, UsageError, "no option 'rescael'"),
        ({"max_points": 1}, UsageError, "at least 2"),
        ({"step_shift": 1, "jobs": 0}, UsageError, "--jobs"),
        ({"step_shift": 2**63 - 2}, TbbridgeError, "do not fit in 64 bits"),
        ({"rename": ("loss", "cost"), "rescale": ("loss", 2)}, TbbridgeError, "no tag matches 'loss'"),
        ({"rename": ("acc", "top"), "set_hparam": "lr=1"}, TbbridgeError, "visualdl1 holds no hparams"),
    ],
)
def test_mistakes_change_nothing(options, error, complaint):
    simple_run("runs/a")
    tbbridge.write(run_of("b", loss=[1, 2]), "runs/old", to_format="visualdl1")
    before = files_in("runs")
    with pytest.raises(error, match=complaint):
        tbbridge.edit("runs", **options)
    assert files_in("runs") == before


def mixed_tree(root):
    for name in ("tf2_summary", "vdl2_all_kinds", "vdl1_storage", "vdl2_resumed_two_files"):
        sample(name, f"{root}/{name}")
    simple_run(f"{root}/vdl2_all_kinds")
    simple_run(f"{root}/cut").write_bytes(Path(root, "cut", EVENTS).read_bytes()[:-3])


@pytest.mark.parametrize("executor", ["threads", "processes"])
@pytest.mark.parametrize(
    ("command", "options"),
    [
        (tbbridge.edit, {"rename": ("(.*loss)", r"x/\1"), "regex": True, "step_shift": 9, "max_points": 3}),
        (tbbridge.repair, {"restarts": "stitch"}),
        (tbbridge.drop, {"steps": "2:3"}),
    ],
)
def test_workers_give_the_same_bytes_and_the_same_report(command, options, executor):
    results = []
    for jobs in (1, 3):
        shutil.rmtree("runs", ignore_errors=True)
        mixed_tree("runs")
        before = files_in("runs")
        results.append((command("runs", jobs=jobs, executor=executor, **options), visible_files("runs")))
    assert results[0] == results[1]
    tbbridge.undo("runs")
    assert files_in("runs") == before


@pytest.mark.parametrize("executor", ["threads", "processes"])
def test_a_refusal_in_one_worker_clears_away_what_the_others_staged(executor):
    for name in "abcde":
        logs.write_events(f"runs/{name}/{EVENTS}", [event(0, scalar("loss", 1e30 if name == "d" else 1))])
    before = sorted(Path("runs").rglob("*")), files_in("runs")
    with pytest.raises(TbbridgeError, match=r"runs[/\\]+d[/\\]+events.*overflows"):
        tbbridge.edit("runs", rescale=("loss", 1e10), jobs=2, executor=executor)
    assert (sorted(Path("runs").rglob("*")), files_in("runs")) == before
