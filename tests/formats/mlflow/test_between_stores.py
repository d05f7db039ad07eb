"""Runs go from store to store with their experiments, status, times and tags. MLflow's client judges both ends."""

import shutil
from pathlib import Path

import pytest

import tbbridge
from tbbridge.errors import OutputError
from tbbridge.notices import Reporter
from tests.support import require_module

require_module("mlflow")

from mlflow import MlflowClient  # noqa: E402
from mlflow.entities import Metric  # noqa: E402

PARENT = "mlflow.parentRunId"


@pytest.fixture
def store(empty_database, request, monkeypatch):
    """Makes a store of some kind, and returns its URI."""
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")

    def make(kind, name):
        if kind == "server":
            return request.getfixturevalue("tracking_server").uri
        if kind == "folder":
            return Path(name, "mlruns").resolve().as_uri()
        return f"sqlite:///{shutil.copy(empty_database, Path(f'{name}.db').resolve())}"

    return make


@pytest.fixture
def source(store):
    return store("folder", "old")


@pytest.fixture
def target(store):
    return store("folder", "new")


def log(uri, experiment, name, status=None, values=(0.5,), **tags):
    client = MlflowClient(uri)
    found = client.get_experiment_by_name(experiment)
    run = client.create_run(found.experiment_id if found else client.create_experiment(experiment), 1000, tags, name)
    client.log_batch(run.info.run_id, [Metric("loss", value, 5000 + step, step) for step, value in enumerate(values)])
    if status:
        client.set_terminated(run.info.run_id, status, 9000)
    return run.info.run_id


def runs_in(uri, experiment):
    client = MlflowClient(uri)
    return client.search_runs(client.get_experiment_by_name(experiment).experiment_id)


def shown(uri, experiment):
    """What MLflow shows of each run, with its parent's name in place of that one's ID."""
    runs = runs_in(uri, experiment)
    names = {run.info.run_id: run.info.run_name for run in runs}

    def facts(info, data):
        tags = data.tags | {"tbbridge.digest": None, PARENT: names.get(data.tags.get(PARENT))}
        return info.run_name, info.status, info.start_time, info.end_time, info.user_id, tags, data.metrics

    return sorted(facts(run.info, run.data) for run in runs)


def convert(source, target, **options):
    return tbbridge.convert(source, target, to_format="mlflow", verify=True, reporter=Reporter(), **options)


def not_carried(report):
    return " ".join(entry.message for entry in report.not_carried)


@pytest.mark.parametrize(("first", "second"), [("folder", "database"), ("database", "server"), ("server", "folder")])
def test_a_run_arrives_as_it_was_and_only_once(store, first, second, tmp_path):
    source, target, experiment = store(first, "old"), store(second, "new"), tmp_path.name
    sweep = log(source, experiment, "sweep", "KILLED", values=(), **{"mlflow.user": "ann", "note": "损\n007"})
    log(source, experiment, "child", **{PARENT: sweep})
    options = {"from_experiment": experiment} if first == "server" else {}
    report = convert(source, target, **options)
    assert shown(target, experiment) == shown(source, experiment)
    assert [
        word for word in ("the experiment", "the status", "end times", " tag (") if word in not_carried(report)
    ] == []
    assert {run.status for run in convert(source, target, **options).runs} == {"unchanged"}


def test_each_run_goes_to_its_own_experiment_unless_one_is_chosen(source, target):
    experiments = ("Default", "vision", "speech/en")
    for number, experiment in enumerate(experiments):
        log(source, experiment, "base", "FAILED", values=[number])
    assert convert(source, target).not_carried == []
    assert [shown(target, each) for each in experiments] == [shown(source, each) for each in experiments]
    assert "the experiment of 2 runs" in not_carried(convert(source, target, experiment="all"))
    assert [run[:2] for run in shown(target, "all")] == [
        (name, "FAILED") for name in ("base", "speech/en/base", "vision/base")
    ]


def test_a_run_that_has_ended_since_is_completed_in_place(source, target):
    run, client = log(source, "vision", "base"), MlflowClient(source)
    convert(source, target)
    (before,) = runs_in(target, "vision")
    client.set_tag(run, "best", "yes")
    client.set_terminated(run, "FAILED", 9000)
    convert(source, target)
    assert shown(target, "vision") == shown(source, "vision")
    assert [run.info.run_id for run in runs_in(target, "vision")] == [before.info.run_id]


def test_another_value_of_a_tag_needs_force_and_nested_runs_follow_the_new_parent(source, target):
    sweep = log(source, "vision", "sweep", "FINISHED", team="a")
    log(source, "vision", "child", **{PARENT: sweep})
    convert(source, target)
    MlflowClient(source).set_tag(sweep, "team", "b")
    with pytest.raises(OutputError, match="'sweep' with other data"):
        convert(source, target)
    convert(source, target, force=True)
    assert shown(target, "vision") == shown(source, "vision")


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda client, run: client.delete_tag(run, "team"), "the run tag 'team' is None, not 'a'"),
        (lambda client, run: client.update_run(run, "FINISHED"), "the status is 'FINISHED', not 'KILLED'"),
        (lambda client, run: client.set_terminated(run, "KILLED", 7), "the end time is 7, not 9000"),
    ],
)
def test_verify_finds_what_the_target_lacks(source, target, change, fault):
    log(source, "vision", "base", "KILLED", team="a")
    convert(source, target)
    change(MlflowClient(target), runs_in(target, "vision")[0].info.run_id)
    with pytest.raises(OutputError, match=fault):
        convert(source, target)


def test_tags_that_the_target_cannot_hold_are_reported(store, target):
    source = store("database", "old")
    log(source, "vision", "base", **{"data": "a", "data/split": "b"})
    assert "'data/split'; written as 'data_split'" in str(convert(source, target).notices)
    (tags,) = Path("new").glob("mlruns/*/*/tags")
    (tags / "long").write_text("x" * 9000)
    assert "8,000 characters of the run tag 'long'" in not_carried(convert(target, store("folder", "third")))


def test_two_runs_never_take_one_place(source, target):
    log(source, "vision", "base"), log(source, "vision", "other", values=[2]), log(source, "speech", "base")
    with pytest.raises(OutputError, match="would both be the run 'base' of the experiment 'vision'"):
        convert(source, target, rename_run={"vision/other": "base"}, force=True)
    assert [run.data.metrics for run in runs_in(target, "vision")] == [{"loss": 0.5}]
