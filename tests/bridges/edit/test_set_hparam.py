"""Hparams set in place, as the viewers' own hparams pages get them."""

from pathlib import Path

import pytest
from tensorboard import context
from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins import base_plugin
from tensorboard.plugins.hparams import api_pb2, backend_context, list_session_groups, summary_v2

import tbbridge
from tests.bridges.edit import logs
from tests.bridges.edit.logs import EVENTS, event, scalar, simple_run
from tests.support import run_of, slashed


def tensorboard_page(folder):
    """The declared hparams by name, and each run's row."""
    runs = plugin_event_multiplexer.EventMultiplexer().AddRunsFromDirectory(folder).Reload()
    provider = data_provider.MultiplexerDataProvider(runs, folder)
    backend, asking = backend_context.Context(base_plugin.TBContext(data_provider=provider)), context.RequestContext()
    experiment = backend.experiment_from_metadata(asking, "", True, backend.hparams_metadata(asking, ""), None)
    request = api_pb2.ListSessionGroupsRequest(slice_size=99, allowed_statuses=api_pb2.Status.values())
    groups = list_session_groups.Handler(asking, backend, "", request).run().session_groups
    rows = {
        session.name: {name: getattr(value, value.WhichOneof("kind")) for name, value in group.hparams.items()}
        for group in groups
        for session in group.sessions
    }
    return {info.name: info for info in experiment.hparam_infos}, rows


def visualdl_page(folder):
    from visualdl import LogReader
    from visualdl.server import lib

    return {Path(row["name"]).name: row for row in lib.get_hparam_list(LogReader(logdir=folder))}


def summary_event(summary):
    return Event(wall_time=1.7e9, summary=summary)


def session(folder, hparams, name=EVENTS):
    logs.write_events(Path(folder, name), [summary_event(summary_v2.hparams_pb(hparams)), event(1, scalar("loss", 1))])


def test_tensorboard_shows_them_in_runs_with_no_hparams_and_with_several_sets():
    simple_run("runs/none")
    session("runs/twice", {"lr": 0.1, "seed": 1})
    session("runs/twice", {"lr": 0.2, "seed": 1}, EVENTS + "2")
    tbbridge.edit("runs", set_hparam=["lr=0.5", "name=adam", "amp=true"])
    new = {"lr": 0.5, "name": "adam", "amp": True}
    assert tensorboard_page("runs")[1] == {"none": new, "twice": new | {"seed": 1}}
    assert tbbridge.read("runs")["twice"].hparams == new | {"seed": 1}


def test_an_experiment_in_another_folder_admits_them_and_equal_sessions_part():
    declared = [
        summary_v2.HParam("lr", summary_v2.RealInterval(0.0, 0.2)),
        summary_v2.HParam("optimizer", summary_v2.Discrete(["sgd"])),
        summary_v2.HParam("depth", summary_v2.IntInterval(1, 4)),
    ]
    logs.write_events(f"runs/{EVENTS}", [summary_event(summary_v2.hparams_config_pb(declared, []))])
    old = {"lr": 0.1, "optimizer": "sgd", "depth": 2}
    session("runs/a", old)
    session("runs/b", old)
    new = {"lr": 0.5, "optimizer": "adam", "depth": "auto", "gpus": 8}
    report = tbbridge.edit("runs", run="b", set_hparam=new)
    infos, rows = tensorboard_page("runs")
    assert rows == {"a": old, "b": new}
    assert (infos["lr"].domain_interval.min_value, infos["lr"].domain_interval.max_value) == (0, 0.5)
    assert list(infos["optimizer"].domain_discrete) == ["sgd", "adam"]
    assert (infos["depth"].type, infos["depth"].WhichOneof("domain")) == (api_pb2.DATA_TYPE_STRING, None)
    assert infos["gpus"].type == api_pb2.DATA_TYPE_FLOAT64
    assert sorted(slashed(file.path) for file in report.files) == [f"runs/b/{EVENTS}", f"runs/{EVENTS}"]


def test_a_run_with_an_experiment_of_its_own_stays_unless_it_is_selected():
    for name in "ab":
        experiment = summary_event(summary_v2.hparams_config_pb([summary_v2.HParam("lr")], []))
        logs.write_events(f"runs/{name}/{EVENTS}2", [experiment])
        session(f"runs/{name}", {"lr": 0.1})
    report = tbbridge.edit("runs", run="b", set_hparam="gpus=8")
    assert {Path(file.path).parent.name for file in report.files} == {"b"}
    assert "leaves the lists of 'a' as they are; it may hide 'gpus'" in logs.messages(report)
    assert not tbbridge.edit("runs", set_hparam="gpus=8").notices
    assert "gpus" in tensorboard_page("runs")[0]


def test_a_new_record_comes_before_an_unfinished_one():
    path = simple_run("runs/a")
    path.write_bytes(path.read_bytes()[:-5])
    tbbridge.edit("runs", set_hparam="lr=0.5")
    assert tensorboard_page("runs")[1] == {"a": {"lr": 0.5}}


def test_visualdl_shows_them_though_it_loads_only_the_last_file():
    from visualdl import LogWriter

    def write(run, number, hparams=None):
        with LogWriter(f"runs/{run}", file_name=f"vdlrecords.{number}.log") as writer:
            if hparams:
                writer.add_hparams(hparams, ["loss"])
            writer.add_scalar("loss", number, number)

    write("own", 1, {"lr": 0.1, "seed": 1})
    write("none", 2)
    write("resumed", 3, {"lr": 0.1, "seed": 3})
    write("resumed", 4)
    tbbridge.edit("runs", set_hparam={"lr": 0.5, "name": "adam"}, rename=("loss", "cost"))
    new = {"lr": 0.5, "name": "adam"}
    assert {name: (row["hparams"], row["metrics"]) for name, row in visualdl_page("runs").items()} == {
        "own": (new | {"seed": 1}, {"cost": 1}),
        "none": (new, {"cost": 2}),
        "resumed": (new | {"seed": 3}, {"cost": 4}),
    }


def test_a_number_that_the_format_cannot_hold_becomes_text_with_a_warning():
    simple_run()
    assert "only as text: 'clip'" in logs.messages(tbbridge.edit("run", set_hparam={"clip": float("inf")}))
    assert tbbridge.read("run")["."].hparams == {"clip": "inf"}


@pytest.mark.parametrize("own", ["tfevents", "visualdl"])
def test_a_copy_gets_them_record_by_record(own):
    tbbridge.write([run_of("bs8", {"lr": 0.1}, loss=[1]), run_of("bs16", loss=[2])], "runs", to_format=own)
    options = {"set_hparam": "lr=0.5", "hparams_from": r"bs(?P<batch>\d+)"}
    tbbridge.convert("runs", "copy", to_format=own, verify=True, **options)
    assert {name: run.hparams for name, run in tbbridge.read("copy").items()} == {
        "bs8": {"lr": 0.5, "batch": 8},
        "bs16": {"lr": 0.5, "batch": 16},
    }
