"""Every spelling of a store that MLflow's client takes, and who gets to see the client's credentials."""

import base64
import os
import shutil
from pathlib import Path

import pytest

import tbbridge
from tbbridge.errors import OutputError, SourceError, UsageError
from tests.formats.mlflow.gateway import gateway, self_signed
from tests.sample_runs import curves, made_runs, read_curves
from tests.support import require_module

require_module("mlflow")

RUNS = made_runs(["a"], points=3)


@pytest.fixture(autouse=True)
def no_settings(monkeypatch, tmp_path):
    """Nothing of the user's own reaches a client, which so knows no host but the test's."""
    for name in [name for name in os.environ if name.startswith(("MLFLOW_TRACKING", "DATABRICKS"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("DATABRICKS_CONFIG_FILE", str(tmp_path / ".databrickscfg"))
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")


def demanding(authorization, refusal=(401, b"who are you?")):
    return lambda asked: None if asked.authorization == authorization else refusal


def round_trip(uri, experiment, **named):
    tbbridge.write(RUNS, uri, experiment=experiment, verify=True, **named)
    assert read_curves(uri, from_experiment=experiment) == curves(RUNS)


def test_a_repositorys_server_is_known_by_its_name(tracking_server, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "ann")
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "hunter2")
    rule = demanding("Basic " + base64.b64encode(b"ann:hunter2").decode(), (404, b"<p>no such repository"))
    with gateway(tracking_server, rule, prefix="/ann/repo.mlflow") as server:
        round_trip(server.uri, tmp_path.name)


@pytest.mark.parametrize("refusal", [(401, b"no"), (403, b"no"), (200, b"<p>Sign in")])
def test_a_token_goes_to_a_server_only_once_it_is_named_as_mlflows(tracking_server, tmp_path, monkeypatch, refusal):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "hunter2")
    with gateway(tracking_server, demanding("Bearer hunter2", refusal), prefix="/runs") as server:
        with pytest.raises(SourceError, match=None if refusal[0] == 200 else "add --from mlflow"):
            tbbridge.read(server.uri)
        with pytest.raises((SourceError, UsageError), match="--to"):
            tbbridge.write(RUNS, server.uri)
        assert {asked.authorization for asked in server.asked} == {None}
        round_trip(server.uri, tmp_path.name, to_format="mlflow")
        tbbridge.write(RUNS, "runs", to_format="tfevents")
        tbbridge.convert("runs", server.uri, to_format="mlflow", experiment=tmp_path.name, update=True)


def test_a_database_on_a_web_server_is_a_file_and_gets_no_token(empty_database, monkeypatch):
    tbbridge.write(RUNS, shutil.copy(empty_database, "mlflow.db"))
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "hunter2")
    stored = Path("mlflow.db").read_bytes()
    with gateway(None, lambda asked: (403, b"no") if "/api/" in asked.path else (200, stored)) as server:
        for name in ("mlflow.db", "backup", "backup.sqlite"):
            assert read_curves(f"{server.uri}/{name}", from_format="mlflow") == curves(RUNS)
        with pytest.raises(OutputError, match="can only be read"):
            tbbridge.write(RUNS, f"{server.uri}/mlflow.db")
        assert {asked.authorization for asked in server.asked} == {None}


@pytest.mark.filterwarnings("ignore:Unverified HTTPS request")
@pytest.mark.parametrize(("setting", "value"), [("SERVER_CERT_PATH", "own.pem"), ("INSECURE_TLS", "true")])
def test_the_clients_trust_in_a_certificate_holds_for_the_probe(tracking_server, tmp_path, monkeypatch, setting, value):
    monkeypatch.delenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES")
    with gateway(tracking_server, tls=self_signed("own.pem")) as server:
        with pytest.raises(OutputError, match="certificate verify failed"):
            tbbridge.write(RUNS, server.uri, to_format="mlflow")
        monkeypatch.setenv(f"MLFLOW_TRACKING_{setting}", value)
        round_trip(server.uri, tmp_path.name)


def test_a_client_certificate_is_shown_only_to_a_server_named_as_mlflows(tracking_server, tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES")
    monkeypatch.setenv("MLFLOW_TRACKING_SERVER_CERT_PATH", "own.pem")
    monkeypatch.setenv("MLFLOW_TRACKING_CLIENT_CERT_PATH", "own.pem")
    with gateway(tracking_server, tls=self_signed("own.pem", demands_certificate=True)) as server:
        with pytest.raises(SourceError, match="add --from mlflow"):
            tbbridge.read(server.uri)
        assert not server.asked
        round_trip(server.uri, tmp_path.name, to_format="mlflow")


@pytest.mark.parametrize(("uri", "profile"), [("databricks", "DEFAULT"), ("databricks://team", "team")])
def test_databricks_is_a_workspace_and_no_file(tracking_server, tmp_path, uri, profile, monkeypatch):
    monkeypatch.setenv("MLFLOW_ENABLE_DB_SDK", "false")  # it takes seconds to import
    with gateway(tracking_server, demanding("Bearer dapi1")) as server:
        Path(".databrickscfg").write_text(f"[{profile}]\nhost = {server.uri}\ntoken = dapi1\n")
        with pytest.raises(UsageError, match="--experiment /"):
            tbbridge.write(RUNS, uri)
        round_trip(uri, f"/Shared/{tmp_path.name}")
        tbbridge.write(RUNS, "databricks", to_format="tfevents")
        assert read_curves("databricks").keys() == {"a"}
        report = tbbridge.convert("databricks", uri, experiment=f"/Shared/{tmp_path.name}", update=True, verify=True)
        assert [run.status for run in report.runs] == ["unchanged"]
    assert {path.name for path in Path().iterdir()} == {".databrickscfg", "databricks"}


@pytest.mark.parametrize(
    ("uri", "folder"),
    [
        ("file:./mlruns", "mlruns"),
        ("mlruns/", "mlruns"),
        ("file:store", "store"),
        ("file:{here}/a%20b%2541", "a b%41"),
        ("file://localhost{here}/store", "store"),
    ],
)
def test_a_file_uri_is_a_folder_store(uri, folder, monkeypatch):
    uri, named = uri.format(here=Path.cwd()), {} if folder == "mlruns" else {"to_format": "mlflow"}
    with pytest.raises(OutputError, match="MLFLOW_ALLOW_FILE_STORE"):
        tbbridge.write(RUNS, uri, **named)
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    round_trip(uri, "Default", **named)
    assert Path(folder, "0", "meta.yaml").is_file()


def test_an_update_restores_a_run_that_was_removed_from_a_folder_store(monkeypatch):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    tbbridge.write(RUNS, "runs", to_format="tfevents")
    for _ in range(2):
        tbbridge.convert("runs", "mlruns", to_format="mlflow", update=True)
        assert read_curves("mlruns").keys() == {"a"}
        shutil.rmtree(next(Path("mlruns").glob("0/*/metrics")).parent)


@pytest.mark.parametrize("uri", ["cloud://team/store", "cloud:region:store"])
def test_the_scheme_of_a_plugin_goes_to_the_client(uri, tracking_server, tmp_path, monkeypatch):
    import mlflow

    Path("cloud-1.dist-info").mkdir()
    Path("cloud-1.dist-info/METADATA").write_text("Name: cloud\nVersion: 1\n")
    Path("cloud-1.dist-info/entry_points.txt").write_text("[mlflow.tracking_store]\ncloud = cloud:Store\n")
    monkeypatch.syspath_prepend(tmp_path)
    clients = {uri: mlflow.MlflowClient(tracking_server.uri)}
    monkeypatch.setattr("mlflow.MlflowClient", clients.__getitem__)
    round_trip(uri, tmp_path.name, to_format="mlflow")
