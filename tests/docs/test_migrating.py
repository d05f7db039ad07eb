"""The commands of docs/migrating.md, in their order, on real servers."""

import gzip
import json
import shutil
from pathlib import Path

import pyarrow.parquet

import tbbridge
from tests import servers
from tests.docs.runner import INPUTS, Page
from tests.sample_runs import made_run, read_curves
from tests.support import FIXTURES, SAMPLES

page = Page("docs/migrating.md")
EVENT_LOGS = {"mlruns/baseline", "paddle", "resnet/train", "resnet/validation", "wandb/offline-run-1"}
ALL_RUNS = {*EVENT_LOGS, "fluid/train", "tables/history"}


def make_old_logs(root):
    shutil.copytree(SAMPLES / "keras_callback", root / "resnet", ignore=shutil.ignore_patterns("*.csv"))
    tbbridge.write(made_run("."), root / "paddle", to_format="visualdl")
    files = {
        "wandb/offline-run-1/run-1.wandb": (FIXTURES / "wandb" / "run-client-0.13.wandb").read_bytes(),
        "mlruns/0/abc/meta.yaml": b"experiment_id: '0'\nrun_name: baseline\nrun_uuid: abc\n",
        "mlruns/0/abc/metrics/loss": b"1700000000000 0.5 1\n1700000001000 0.25 2\n",
        "fluid/train.log.gz": gzip.compress((INPUTS / "train.log").read_bytes()),
        "tables/history.csv": b"epoch,loss,Acc@1\n1,0.9,51.5\n2,0.7,63.25\n",
    }
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


def original_points():
    runs = tbbridge.read("old", from_format="tfevents,visualdl,wandb,mlflow,log,csv")
    return {name: run.points for name, run in runs.items()}


def points_in_mlflow(uri, experiment):
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    return {
        run.info.run_name: sum(len(client.get_metric_history(run.info.run_id, key)) for key in run.data.metrics)
        for run in client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    }


@page.check("tbbridge ls")
def _(done):
    assert all(name in done.stdout for name in ALL_RUNS)


@page.check("--report report.json")
def _(done):
    report = json.loads(Path("report.json").read_text())
    assert report["verified"]
    assert report["left_behind"]["histogram"]
    assert {run["name"]: run["points"] for run in report["runs"]} == original_points()
    assert original_points().keys() == ALL_RUNS


@page.check("-o sqlite:///mlflow.db")
def _(done):
    assert "'Acc@1'; written as 'Acc_1'" in done.stderr
    assert points_in_mlflow(f"sqlite:///{Path('mlflow.db').resolve()}", "Default") == original_points()


@page.check("tbbridge diff")
def _(done):
    assert "same" in (done.stdout + done.stderr).lower()


@page.check("--experiment archive")
def _(done):
    assert points_in_mlflow(None, "archive") == original_points()


@page.check("--scheduler")
def _(done):
    assert read_curves("s3://lab/curves") == read_curves("old")


@page.check("get_executor")
def _(done):
    assert tbbridge.diff("s3://lab/boards", "old").same


def test_commands_and_checks_pair_up():
    assert page.unpaired() == []


def test_the_walk_from_a_bucket_to_parquet_and_mlflow(s3, tracking_server, scheduler, empty_database, monkeypatch):
    make_old_logs(Path("old"))
    shutil.copy(empty_database, "mlflow.db")
    s3.put("old", "lab/old", recursive=True)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_server.uri)
    monkeypatch.setenv("DASK_SCHEDULER_ADDRESS", scheduler.address)
    with servers.dask_workers(scheduler, []):
        for block in page.blocks:
            page.run(block)
    with s3.open("lab/archive.parquet") as archive:
        assert pyarrow.parquet.read_table(archive).num_rows == sum(original_points().values())
