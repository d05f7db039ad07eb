"""`--to wandb`. The records are judged by the client's own protobuf classes, and the layout by its `sync` command."""

import json
import math
import os
from pathlib import Path

import pytest

import tbbridge
from tbbridge import Reporter, Run, Series, storage
from tbbridge.errors import MissingExtraError, OutputError
from tbbridge.formats.records.leveldb import WANDB, intact_records
from tests.bridges.trees import event_log, messages
from tests.formats.wandb.client import job
from tests.sample_runs import made_run, made_runs
from tests.support import files_in, require_module, run_of

require_module("wandb")

from wandb.proto.wandb_internal_pb2 import Record  # noqa: E402


def write(runs, output="out", **options):
    return tbbridge.write(runs, output, to_format="wandb", reporter=Reporter(), **options)


def records(kind, pattern="out/*/*.wandb"):
    (file,) = Path().glob(pattern)
    found = map(Record.FromString, intact_records(storage.file_at(str(file)), WANDB, Reporter()))
    return [getattr(record, kind) for record in found if record.HasField(kind)]


def rows():
    logged = [{item.nested_key[0]: json.loads(item.value_json) for item in row.item} for row in records("history")]
    return [{key: value for key, value in row.items() if key not in ("_step", "_runtime")} for row in logged]


def test_each_curve_keeps_its_steps_times_and_order(one_wandb_client):
    curves = {"loss": Series([0, 10, 5], [1, 2, 4], [0.5, 0.25, 0.3]), "acc": Series([10, 20], [2, 3], [0.7, 0.8])}
    assert write(Run("sweep/a", curves, {"optim.lr": 0.1, "amp": True}), verify=True).not_carried == []
    assert rows() == [
        {"global_step": 0, "_timestamp": 1, "loss": 0.5},
        {"global_step": 10, "_timestamp": 2, "loss": 0.25, "acc": 0.7},
        {"global_step": 20, "_timestamp": 3, "acc": 0.8},
        {"global_step": 5, "_timestamp": 4, "loss": 0.3},
    ]
    assert ("*", "global_step") in [(metric.glob_name, metric.step_metric) for metric in records("metric")]
    (run,) = records("run")
    assert run.display_name == "sweep/a"
    assert {item.key: item.value_json for item in run.config.update} == {
        "_wandb": "{}",
        "optim.lr": "0.1",
        "amp": "true",
    }


def test_the_axis_gives_way_to_a_curve_and_is_none_itself(one_wandb_client):
    run = Run("a", {"global_step": Series([0, 0], [1, 2], [7, 8])})
    write(run)
    for source in ("out", *Path("out").glob("*/"), *Path("out").glob("*/*.wandb")):
        assert dict(back := tbbridge.read(source)) == {"a": run}
        assert [notice for notice in back.notices if "steps go back" not in notice.message] == []


def test_what_wandb_cannot_hold_is_changed_and_reported(one_wandb_client):
    hparams = {"--lr": 1, "lr": 2, "_wandb": 3, "clip": math.nan, "seed": 2**64, "from": "wandb-artifact://a/b/c:v0"}
    said = messages(write(run_of("a", hparams, _step=[1], _timestamp=[2]), verify=True))
    back = tbbridge.read("out")["a"]
    assert list(back.series) == ["step", "timestamp"]
    assert back.hparams == {"lr-2": 1, "lr": 2, "_wandb-2": 3, "clip": "nan", "seed": str(2**64)} | {
        "from": " wandb-artifact://a/b/c:v0"
    }
    assert [name for name in ("'--lr'", "'_wandb'", "'clip'", "'seed'", "'from'", "'_step'") if name not in said] == []


def test_steps_that_a_float_would_round_are_exact_with_a_warning(one_wandb_client):
    assert "may round" in messages(write(Run("a", {"loss": Series([2**60 + 1], None, [1])}), verify=True))
    assert rows()[0]["global_step"] == 2**60 + 1


def test_a_run_is_replaced_only_by_force_and_then_is_a_new_one_to_sync(one_wandb_client):
    write(made_run("a", 2))
    (file,), (first,) = Path("out").glob("*/*"), records("run")
    Path(f"{file}.synced").touch()
    before = files_in("out")
    assert write(made_run("a", 2), force=True).runs[0].status == "unchanged"
    with pytest.raises(OutputError, match="--force"):
        write([made_run("b", 2), made_run("a", 3)])
    assert files_in("out") == before
    assert "delete the old one there" in messages(write(made_run("a", 3), force=True, verify=True))
    assert list(Path("out").glob("*/*")) == [file]
    write(made_run("a", 2), "again")
    assert records("run")[0].run_id != first.run_id == records("run", "again/*/*")[0].run_id


def test_an_update_after_a_sync_writes_only_what_grew_and_mends_damage(one_wandb_client):
    def update():
        report = tbbridge.convert("runs", "out", to_format="wandb", update=True, verify=True, reporter=Reporter())
        return [run.status for run in report.runs]

    event_log("runs/a"), event_log("runs/b"), event_log("runs/c")
    update()
    a, _, c = sorted(Path("out").glob("*/*.wandb"))
    Path(f"{a}.synced").touch()
    event_log("runs/b", name="events.out.tfevents.1700000100.host", first_step=3)
    os.truncate(c, c.stat().st_size - 3)
    assert update() == ["unchanged", "written", "written"]
    assert Path(f"{a}.synced").exists()


def test_an_output_with_other_runs_in_it_is_read(one_wandb_client, projects):
    write(made_runs(points=2), "lab/wandb")
    (theirs,) = (projects / "extras").glob("wandb/offline-*/*.wandb")
    Path("lab/wandb/run-1").mkdir()
    Path("lab/wandb/run-1", theirs.name).write_bytes(theirs.read_bytes())
    assert sorted(tbbridge.read("lab", reporter=Reporter())) == ["wandb/a", "wandb/b", "wandb/run-1"]


CALLER = """
import os, pathlib, sys, tbbridge, wandb
from click.testing import CliRunner
from wandb.cli import cli

live = wandb.init(settings=wandb.Settings(console="off", silent=True, x_disable_stats=True, x_disable_meta=True))
live.log({"mine": 1})
# With any of these the client would store another run, or none.
os.environ.update(WANDB_MODE="disabled", WANDB_NAME="x", WANDB_TAGS="x", WANDB_ENTITY="x", WANDB_SWEEP_ID="x")
pathlib.Path("config-defaults.yaml").write_text("intruder: {value: 1}")
for place in ("settings", "wandb/settings"):
    pathlib.Path(place).write_text("[default]\\nmode = disabled\\nentity = x\\n")
before, started = dict(os.environ), []
sys.addaudithook(lambda event, arguments: event == "subprocess.Popen" and started.append(arguments))
runs = [tbbridge.Run(name, {"loss": tbbridge.Series([3], None, [1])}) for name in "ab"]
tbbridge.write(runs, "out", to_format="wandb")
((_, _, _, environment),) = started
assert (environment["WANDB_MODE"], environment["WANDB_ERROR_REPORTING"]) == ("offline", "false")
assert dict(os.environ) == before and wandb.run is live
live.log({"mine": 2})
live.finish()
print(CliRunner().invoke(cli.sync, ["--dry-run", "out"]).output)
"""


def test_the_users_settings_and_live_run_and_the_conversion_leave_each_other_alone(tmp_path, capfd):
    with job("-c", tmp_path, CALLER) as process:
        said = process.communicate(timeout=120)[0].decode() + capfd.readouterr().err
    assert "Would sync 2 run(s)" in said
    (live,) = tbbridge.read("wandb", reporter=Reporter()).values()
    assert {tag: series.values.tolist() for tag, series in live.series.items()} == {"mine": [1, 2]}
    (run,) = records("run", "out/*-a-*/*")
    assert (run.display_name, [item.key for item in run.config.update]) == ("a", ["_wandb"])
    assert not (run.entity or run.tags or run.sweep_id or run.host or run.HasField("git"))
    assert [kind for kind in ("environment", "stats", "files", "output_raw") if records(kind, "out/*-a-*/*")] == []


@pytest.mark.parametrize(
    ("client", "error", "said"),
    [
        ("raise ImportError('absent')", MissingExtraError, r"pip install 'tbbridge\[wandb\]'"),
        ("raise SystemExit('out of memory')", OutputError, "failed at the run 'a': out of memory"),
    ],
)
def test_a_missing_or_dying_client_leaves_nothing(client, error, said, monkeypatch):
    Path("packages").mkdir()
    Path("packages/wandb.py").write_text(client)
    monkeypatch.syspath_prepend("packages")
    with pytest.raises(error, match=said):
        write(made_run("a", points=5000))  # more than a pipe holds
    assert not Path("out").exists()
