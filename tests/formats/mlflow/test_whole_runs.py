"""A store that refuses a name, or fails midway, never shows half a run as a whole one."""

import itertools
import json
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tbbridge
from tbbridge.errors import DamageError, OutputError
from tbbridge.formats.mlflow.keys import KeyLimits, legal_key
from tbbridge.model import Run
from tbbridge.notices import NoticeKind, Reporter
from tests.formats.mlflow.gateway import HANG_UP, gateway
from tests.support import curve, require_module

require_module("mlflow")

from mlflow import MlflowClient  # noqa: E402


@pytest.fixture(autouse=True)
def settings(monkeypatch):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")


def run_of(*tags, values=(1, 2), **hparams):
    return Run("r", {tag: curve(values) for tag in tags}, hparams)


def write(run, uri, experiment="Default", **options):
    return tbbridge.write(run, uri, to_format="mlflow", experiment=experiment, reporter=Reporter(), **options)


def statuses(uri, experiment):
    client = MlflowClient(uri)
    return sorted(
        run.info.status for run in client.search_runs(client.get_experiment_by_name(experiment).experiment_id)
    )


def refusal(message):
    return 400, json.dumps({"error_code": "INVALID_PARAMETER_VALUE", "message": message}).encode()


def without_colons(asked):
    batch = json.loads(asked.body) if asked.path.endswith("log-batch") else {}
    keys = [entry["key"] for entry in batch.get("metrics", []) + batch.get("params", [])]
    return next((refusal(f"Invalid metric name: '{key}'.") for key in keys if ":" in key), None)


def old_behind_a_login(asked):
    if asked.path == "/version":
        return 200, b"2.9.2"
    return None if b"0" * 32 in asked.body else without_colons(asked)


@pytest.mark.parametrize("rule", [without_colons, old_behind_a_login])
def test_a_server_that_refuses_colons_gets_other_names(tracking_server, tmp_path, rule):
    run = run_of("val:acc", "val_acc", "loss", "loss/aux", **{"a:b": 1})
    with gateway(tracking_server, rule) as server:
        report = write(run, server.uri, tmp_path.name, verify=True)
        assert write(run, server.uri, tmp_path.name).runs[0].status == "unchanged"
    assert report.runs[0].renamed == {"val:acc": "val_acc-2"}
    assert any("'a:b'; written as 'a_b'" in notice.message for notice in report.notices)


def test_a_present_server_keeps_colons_and_nested_names(tracking_server, tmp_path):
    report = write(run_of("val:acc", "loss", "loss/aux"), tracking_server.uri, tmp_path.name, verify=True)
    assert report.runs[0].renamed == {}


def test_a_key_that_a_folder_cannot_hold_beside_another_is_renamed(tracking_server, tmp_path):
    def keeps_folders(asked):
        absent = 404, json.dumps({"message": f"Run '{'0' * 32}' not found"}).encode()
        return absent if asked.path.endswith("0" * 32) else None

    run = run_of("loss", "loss/aux", "val/acc", "val/acc/top/5", **{"opt": "adam", "opt/lr": 0.1})
    with gateway(tracking_server, keeps_folders) as server:
        for uri in ("mlruns", server.uri):
            report = write(run, uri, tmp_path.name, verify=True)
            assert report.runs[0].renamed == {"loss/aux": "loss_aux", "val/acc/top/5": "val/acc_top_5"}
            assert tbbridge.read(uri, from_experiment=tmp_path.name)["r"].hparams == {"opt": "adam", "opt_lr": 0.1}


@given(st.sets(st.text("aA:_/", min_size=1, max_size=5).map(legal_key), max_size=12))
def test_narrowed_keys_fit_side_by_side_as_files(keys):
    stored = [key.lower() for key in KeyLimits(True, True, True).narrow(keys).values()]
    assert not any(f"{one}/".startswith(f"{other}/") for one, other in itertools.permutations(stored, 2))
    assert all(legal_key(key) == key and ":" not in key for key in stored)


@pytest.mark.parametrize(("answer", "status"), [(refusal("over quota"), "FAILED"), (HANG_UP, "RUNNING")])
def test_a_run_that_a_server_cut_short_says_so_until_it_is_completed(tracking_server, tmp_path, answer, status):
    uri, experiment = tracking_server.uri, tmp_path.name
    write(run_of("loss"), uri, experiment)
    grown = run_of("loss", values=(1, 2, 3), lr=0.1)
    with (
        gateway(tracking_server, lambda asked: answer if b'"loss"' in asked.body else None) as server,
        pytest.raises(OutputError, match="'r' is marked as unfinished"),
    ):
        write(grown, server.uri, experiment)
    assert statuses(uri, experiment) == [status]
    with pytest.raises(DamageError, match=r"has not finished writing 1 run \('r'\)"):
        tbbridge.read(uri, from_experiment=experiment, strict=True)
    write(grown, uri, experiment, verify=True, strict=True)
    assert statuses(uri, experiment) == ["FINISHED"]


def test_a_replacement_that_was_cut_short_leaves_the_old_run_its_name(tracking_server, tmp_path):
    uri, experiment = tracking_server.uri, tmp_path.name
    old, new = run_of("loss"), run_of("loss", values=(3, 4))
    write(old, uri, experiment)
    with gateway(tracking_server) as server:
        for last in (b'"loss"', b"runs/delete"):
            server.rule = lambda asked, last=last: HANG_UP if last in asked.body + asked.path.encode() else None
            with pytest.raises(OutputError):
                write(new, server.uri, experiment, force=True)
            if last == b'"loss"':
                runs = tbbridge.read(uri, from_experiment=experiment, reporter=Reporter())
                assert runs["r"].series["loss"].values.tolist() == [1, 2]
                with pytest.raises(OutputError, match="--force"):
                    write(new, uri, experiment)
    assert write(new, uri, experiment, force=True, verify=True).runs[0].status == "written"
    assert statuses(uri, experiment) == ["FINISHED"]


def test_the_empty_twin_that_a_repeated_request_made_is_removed(tracking_server, tmp_path):
    uri, experiment = tracking_server.uri, tmp_path.name
    write(run_of("loss"), uri, experiment)
    client = MlflowClient(uri)
    where = client.get_experiment_by_name(experiment).experiment_id
    client.create_run(where, tags={"tbbridge.digest": "unfinished"}, run_name="r")
    write(run_of("loss", values=(1, 2, 3)), uri, experiment, verify=True)
    assert statuses(uri, experiment) == ["FINISHED"]


@pytest.mark.parametrize("values", [(1, 2, 3), (7, 8)], ids=["grown", "replaced"])
def test_a_folder_store_killed_at_any_rename_is_whole_or_says_so(values, monkeypatch):
    old, new = run_of("a", "b"), run_of("a", "b", "c", values=values)
    write(old, "mlruns")
    moments = []

    def copying_first(rename):
        def renaming(*paths):
            moments.append(shutil.copytree("mlruns", f"killed{len(moments)}/mlruns"))
            return rename(*paths)

        return renaming

    with monkeypatch.context() as patch:
        for name in ("rename", "replace"):
            patch.setattr(Path, name, copying_first(getattr(Path, name)))
        write(new, "mlruns", force=True)
    assert len(moments) > 1
    for store in moments:
        found = tbbridge.read(store, reporter=Reporter())
        points = [{tag: tuple(series.values) for tag, series in run.series.items()} for run in found.values()]
        is_whole = all(each in (dict.fromkeys("ab", (1, 2)), dict.fromkeys("abc", values)) for each in points)
        assert is_whole or NoticeKind.DAMAGED in [notice.kind for notice in found.notices]
        write(new, store, force=True, verify=True, strict=True)
        assert statuses(os.path.abspath(store), "Default") == ["FINISHED"]
        assert not list(Path(store).glob("0/.tbbridge*"))


def test_a_full_disk_leaves_a_folder_store_as_it_was(monkeypatch):
    def full(path, text):
        Path(path).touch()
        raise OSError(28, "No space left on device")

    write(run_of("a"), "mlruns")
    with monkeypatch.context() as patch, pytest.raises(OutputError, match="No space left"):
        patch.setattr("mlflow.store.tracking.file_store.append_to", full)
        write(run_of("b"), "mlruns", force=True)
    assert statuses(os.path.abspath("mlruns"), "Default") == ["FINISHED"]
    assert list(tbbridge.read("mlruns")["r"].series) == ["a"]
