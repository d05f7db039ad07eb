"""MLflow's own client writes what we read and judges what we write, in databases and on a real server."""

import contextlib
import http.server
import logging
import math
import os
import shutil
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tbbridge
from tbbridge.errors import MissingExtraError, NoCurvesError, OutputError, SourceError
from tbbridge.formats.mlflow.keys import legal_key
from tbbridge.model import Run, Series
from tbbridge.notices import NoticeKind, Reporter
from tests import servers
from tests.sample_runs import curves, made_run, made_runs, read_curves
from tests.support import cli, files_in, require_module

require_module("mlflow")

from mlflow import MlflowClient, MlflowException  # noqa: E402
from mlflow.entities import Metric, Param, ViewType  # noqa: E402
from mlflow.utils import validation  # noqa: E402


@pytest.fixture
def database(empty_database, tmp_path):
    return f"sqlite:///{shutil.copy(empty_database, tmp_path)}"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    return str(tmp_path / "mlruns")


@pytest.fixture(params=["database", "tracking_server", "folder"])
def uri(request):
    store = request.getfixturevalue(request.param)
    return getattr(store, "uri", store)


@pytest.fixture
def experiment(tmp_path):
    return tmp_path.name


def held(uri, experiment="Default", view=ViewType.ACTIVE_ONLY):
    """[(run name, {key: [(step, time, value)]})], as MLflow's client sees them."""
    client = MlflowClient(uri)
    runs = client.search_runs([client.get_experiment_by_name(experiment).experiment_id], run_view_type=view)

    def history(run, key):
        return sorted((m.step, m.timestamp, m.value) for m in client.get_metric_history(run.info.run_id, key))

    return sorted(
        ((r.info.run_name, {key: history(r, key) for key in r.data.metrics}) for r in runs), key=lambda run: run[0]
    )


def as_held(runs):
    def points(series):
        return sorted(
            zip(series.steps.tolist(), (series.wall_times * 1000).tolist(), series.values.tolist(), strict=True)
        )

    return [(name, {tag: points(series) for tag, series in run.series.items()}) for name, run in sorted(runs.items())]


def log(uri, experiment, name, values=(0.5,), start=1000, **params):
    client = MlflowClient(uri)
    found = client.get_experiment_by_name(experiment)
    experiment_id = found.experiment_id if found else client.create_experiment(experiment)
    run = client.create_run(experiment_id, start, run_name=name).info.run_id
    metrics = [Metric("train/loss", value, 1_700_000_000_123 + step, step) for step, value in enumerate(values)]
    client.log_batch(run, metrics, [Param(key, str(value)) for key, value in params.items()])
    return run


def test_runs_arrive_whole_past_the_batch_limits_and_only_once(uri, experiment, capfd):
    runs = made_runs(["a/b", "it's"], points=30)
    runs["a/b"] = made_run("a/b", points=510)
    runs["a/b"].hparams = {f"p{number}": number for number in range(101)} | {"lr": 1e-5, "amp": True, "id": "007"}
    tbbridge.write(runs, uri, to_format="mlflow", experiment=experiment, verify=True)
    again = tbbridge.write(runs, uri, to_format="mlflow", experiment=experiment)
    assert [run.status for run in again.runs] == ["unchanged", "unchanged"]
    assert held(uri, experiment, ViewType.ALL) == as_held(runs)
    assert dict(tbbridge.read(uri, from_experiment=experiment)) == runs
    assert capfd.readouterr().out == ""


def test_awkward_names_and_numbers_are_kept_or_reported(uri, experiment):
    odd = Series([-5, 2**62, 1, 2, 2, 2], [1.5, 2, math.nan, 4, 4, 4], [math.nan, math.inf, -math.inf, 1, 1, 1e-320])
    one = Series([0], None, [0.1])
    run = Run("r", {"odd": odd, "Acc@1": one, "Acc_1": one, "../a//b": one}, {"top@k": 5, "long": "x" * 7000})
    report = tbbridge.write(run, uri, to_format="mlflow", experiment=experiment, verify=True, reporter=Reporter())
    back = tbbridge.read(uri, from_experiment=experiment)["r"]
    assert sorted(back.series) == ["Acc_1", "Acc_1-2", "_/a/_/b", "odd"]
    assert back.hparams == {"top_k": 5, "long": "x" * 6000}
    assert back.series["Acc_1"] == one
    order = np.lexsort((back.series["odd"].values, back.series["odd"].steps))
    assert back.series["odd"].take(order) == odd.take(np.array([0, 2, 5, 3, 1]))
    said = "\n".join(map(str, report.notices))
    assert [
        part for part in ("'Acc@1'", "'top@k'", "1 repeat", "6,000 characters", "infinit") if part not in said
    ] == []


@pytest.fixture(scope="module")
def log_a_point(empty_database, tmp_path_factory):
    client = MlflowClient(f"sqlite:///{shutil.copy(empty_database, tmp_path_factory.mktemp('names'))}")
    run = client.create_run("0").info.run_id
    with pytest.raises(MlflowException, match="Invalid value"):
        client.log_metric(run, "Acc@1", 1.0)
    return lambda key: client.log_metric(run, key, 1.0)


@given(st.text("./a@: \n\0é", max_size=8) | st.text(max_size=8), st.sampled_from([0, 245, 249]))
def test_mlflow_accepts_every_mapped_name(log_a_point, name, padding):
    key = legal_key("x" * padding + name)
    log_a_point(key)
    assert legal_key(key) == key


def test_long_names_and_params_keep_each_request_within_a_megabyte(database, monkeypatch):
    from mlflow.protos.service_pb2 import LogBatch
    from mlflow.utils.proto_json_utils import message_to_json

    sizes = []

    def measure(client, run_id, metrics=(), params=(), **options):
        request = LogBatch(
            run_id=run_id, metrics=[m.to_proto() for m in metrics], params=[p.to_proto() for p in params]
        )
        sizes.append(len(message_to_json(request).encode()))

    monkeypatch.setattr(MlflowClient, "log_batch", measure)
    series = Series(np.full(1000, -(2**62)), np.full(1000, 1.7e9), -np.arange(1000) / 3e300)
    tbbridge.write(Run("r", {"损" * 250: series}, {f"p{number}": "é" * 6000 for number in range(40)}), database)
    assert max(sizes) <= validation.MAX_BATCH_LOG_REQUEST_SIZE < sum(sizes) / 2


def test_an_interrupted_or_grown_run_is_completed_in_place(uri, experiment, monkeypatch):
    log_batch, calls = MlflowClient.log_batch, []

    def interrupted(*arguments, **options):
        if calls:
            raise KeyboardInterrupt
        calls.append(log_batch(*arguments, **options))

    run = made_run("a", points=700)
    start = Run("a", {tag: series.take(slice(600)) for tag, series in run.series.items()})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(MlflowClient, "log_batch", interrupted)
        tbbridge.write(start, uri, to_format="mlflow", experiment=experiment)
    for version in (start, run):
        tbbridge.write(version, uri, to_format="mlflow", experiment=experiment)
        assert held(uri, experiment, ViewType.ALL) == as_held({"a": version})


def test_other_data_is_replaced_only_by_force(database):
    first, second = {"a": made_run("a", seed=1)}, {"a": made_run("a", seed=2)}
    tbbridge.write(first, database)
    with pytest.raises(OutputError, match="--force"):
        tbbridge.write(second, database)
    assert held(database) == as_held(first)
    tbbridge.write(second, database, force=True, verify=True)
    assert held(database) == as_held(second)
    assert held(database, view=ViewType.DELETED_ONLY) == as_held(first)


def test_an_update_keeps_our_runs_until_forced_and_refuses_a_persons(database):
    for seed, force, kept_seed in ((1, False, 1), (2, False, 1), (2, True, 2)):
        tbbridge.write(made_run("a", seed=seed), "logs", to_format="tfevents", force=True)
        tbbridge.convert("logs", database, update=True, force=force, reporter=Reporter())
        assert held(database) == as_held({"a": made_run("a", seed=kept_seed)})
    assert tbbridge.convert("logs", database, update=True).files_read == 0
    assert tbbridge.convert("logs", database, update=True, experiment="other").files_read == 1
    log(database, "Default", "b")
    tbbridge.write(made_run("b"), "logs", to_format="tfevents")
    with pytest.raises(OutputError, match="'b' with other data"):
        tbbridge.convert("logs", database, update=True)


def test_a_new_database_is_made_quietly_and_only_for_curves():
    Path("empty").mkdir()
    with pytest.raises(NoCurvesError):
        tbbridge.convert("empty", "none.db")
    tbbridge.write(made_runs(), "runs", to_format="tfevents")
    done = cli("convert", "runs", "--to", "mlflow", "--verify")
    assert "INFO" not in done.stderr
    assert "mlflow ui --backend-store-uri sqlite:///runs.db" in done.stderr
    assert sorted(path.name for path in Path().iterdir()) == ["empty", "runs", "runs.db"]
    assert held(f"sqlite:///{Path('runs.db').resolve()}") == as_held(made_runs())


def test_our_own_database_is_not_taken_for_input_until_someone_logs_to_it(database):
    tbbridge.write(made_runs(), "logs", to_format="tfevents")
    for _ in range(2):
        assert [run.name for run in tbbridge.convert(".", "mlflow.db").runs] == ["logs/a", "logs/b"]
    log(database, "Default", "theirs")
    assert "mlflow/theirs" in tbbridge.read(".")


def test_a_database_in_a_bucket_gains_runs(s3, prefix, empty_database):
    s3.put_file(str(empty_database), f"{prefix}/mlflow.db")
    for run in made_runs().values():
        tbbridge.write(run, f"s3://{prefix}/mlflow.db")
    assert read_curves(f"s3://{prefix}/mlflow.db") == curves(made_runs())


@pytest.mark.parametrize("kind", ["database", "folder"])
def test_runs_are_named_by_experiment_name_and_id(kind, request):
    uri = request.getfixturevalue(kind)
    log(uri, "vision", "base", lr=0.1, note="1e-3")
    assert dict(tbbridge.read(uri)) == {
        "base": Run("base", {"train/loss": Series([0], [1_700_000_000.123], [0.5])}, {"lr": 0.1, "note": "1e-3"})
    }
    again = log(uri, "vision", "base", start=2000)
    log(uri, "speech", "base")
    log(uri, "Default", "plain")
    client = MlflowClient(uri)
    client.delete_run(log(uri, "speech", "mistake"))
    log(uri, "dropped", "gone")
    client.delete_experiment(client.get_experiment_by_name("dropped").experiment_id)
    runs = tbbridge.read(uri)
    assert list(runs) == ["plain", "speech/base", "vision/base", f"vision/base-{again[:8]}"]
    assert any("2 deleted runs" in notice.message for notice in runs.notices)
    assert list(tbbridge.read(uri, from_experiment="speech")) == ["base"]
    with pytest.raises(SourceError, match="'speech'"):
        tbbridge.read(uri, from_experiment="speach")


def test_what_is_not_read_is_named_once_unless_writing_would_bring_it_back(uri, experiment, tracking_server):
    def passed_over(**options):
        notices = tbbridge.read(uri, **options).notices
        return [notice.message for notice in notices if notice.kind is NoticeKind.PASSED_OVER]

    tbbridge.write(made_runs(points=2), uri, to_format="mlflow", experiment=experiment)
    report = tbbridge.convert(uri, "ours.parquet", from_experiment=experiment, verify=True, reporter=Reporter())
    assert [entry for entry in report.not_carried if entry.kind is NoticeKind.PASSED_OVER] == []
    client, run = MlflowClient(uri), log(uri, experiment, "theirs")
    client.set_tag(run, "team", "vision")
    client.set_experiment_tag(client.get_run(run).info.experiment_id, "owner", "ann")
    client.set_terminated(run, "KILLED")
    artifacts = "any artifacts of 1 run"
    if uri != tracking_server.uri:
        client.log_text(run, "seed 3", "notes/card.txt")
        artifacts = "1 artifact ('card.txt')"
        assert f"not the experiment of 3 runs ({experiment!r})" in passed_over()[0]
    assert passed_over(from_experiment=experiment) == [
        "only metrics and params are read, not the status of 1 run ('KILLED'), the start and end times of 1 run, "
        f"1 tag ('team'), {artifacts}, 1 experiment tag"
    ]
    report = tbbridge.convert(uri, "runs.parquet", from_experiment=experiment, verify=True, reporter=Reporter())
    assert [entry for entry in report.not_carried if "'KILLED'" in entry.message]


def test_a_server_is_read_through_all_its_pages(tracking_server, experiment, monkeypatch):
    values = [step / 4 for step in range(25_010)]  # the client asks for 25,000 at a time
    *_, last = (log(tracking_server.uri, experiment, name, values[:5]) for name in "abcde")
    with contextlib.closing(sqlite3.connect(tracking_server.folder / "server.db")) as connection, connection:
        connection.executemany(
            "INSERT INTO metrics (key, value, timestamp, run_uuid, step, is_nan) VALUES ('train/loss', ?, ?, ?, ?, 0)",
            [(value, 1_700_000_000_123 + step, last, step) for step, value in enumerate(values) if step >= 5],
        )
    search = MlflowClient.search_runs
    monkeypatch.setattr(MlflowClient, "search_runs", lambda *given, **options: search(*given, max_results=2, **options))
    runs = tbbridge.read(tracking_server.uri, from_experiment=experiment)
    found = {name: run.series["train/loss"].values.tolist() for name, run in runs.items()}
    assert found == dict.fromkeys("abcd", values[:5]) | {"e": values}


def test_the_callers_environment_logging_and_output_are_left_alone(tracking_server, experiment, monkeypatch, capsys):
    set_terminated, during = MlflowClient.set_terminated, []

    def beside_another_thread(*arguments):
        during.append(dict(os.environ))
        with ThreadPoolExecutor() as pool:
            pool.submit(print, "epoch 3")
        set_terminated(*arguments)

    monkeypatch.setattr(MlflowClient, "set_terminated", beside_another_thread)
    before = (dict(os.environ), logging.getLogger("mlflow").level, sys.stdout)
    tbbridge.write(made_runs(["a"]), tracking_server.uri, to_format="mlflow", experiment=experiment)
    assert (*during, logging.getLogger("mlflow").level, sys.stdout) == before
    assert capsys.readouterr().out == "epoch 3\n"


def test_a_database_that_replaced_another_is_the_one_written_to(database, empty_database):
    tbbridge.write(made_runs(["a"]), database)
    Path("mlflow.db").rename("old.db")
    shutil.copy(empty_database, "mlflow.db")
    tbbridge.write(made_runs(["b"]), database)
    assert (list(tbbridge.read("old.db")), list(tbbridge.read("mlflow.db"))) == (["a"], ["b"])


def test_a_server_that_is_gone_is_named_without_its_password(monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    address = f"127.0.0.1:{servers.free_ports(1)[0]}"
    with pytest.raises(OutputError) as failure:
        tbbridge.write(made_runs(), f"http://ann:hunter2@{address}", to_format="mlflow")
    assert str(failure.value) == f"http://{address}: cannot write: Connection refused"


@pytest.fixture
def without_client(monkeypatch):
    """With its default retries, the client would wait for minutes."""
    monkeypatch.delenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", raising=False)
    monkeypatch.setattr("mlflow.MlflowClient", lambda uri: pytest.fail("the client was used"))
    monkeypatch.setattr("time.sleep", lambda seconds: None)


def test_a_server_that_is_gone_fails_before_the_client_retries(without_client, monkeypatch):
    address = f"127.0.0.1:{servers.free_ports(1)[0]}"
    with pytest.raises(OutputError, match=f"^http://{address}: cannot write: Connection refused$"):
        tbbridge.write(made_runs(), f"http://ann:hunter2@{address}", to_format="mlflow")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{address}")
    with pytest.raises(SourceError, match="cannot read: Connection refused"):
        tbbridge.read(f"http://{address}")


def test_a_gateway_without_its_server_fails_before_the_client_retries(without_client):
    class Gateway(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(502)

    with http.server.HTTPServer(("127.0.0.1", 0), Gateway) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with pytest.raises(OutputError, match="502"):
            tbbridge.write(made_runs(), f"http://127.0.0.1:{server.server_port}", to_format="mlflow")
        server.shutdown()


def test_a_deleted_experiment_on_a_server_is_passed_over_with_a_note(tracking_server, experiment):
    log(tracking_server.uri, experiment, "gone")
    client = MlflowClient(tracking_server.uri)
    client.delete_experiment(client.get_experiment_by_name(experiment).experiment_id)
    reporter = Reporter()
    with contextlib.suppress(NoCurvesError):
        assert not tbbridge.read(tracking_server.uri, from_experiment=experiment, reporter=reporter)
    assert "passed over 1 deleted run" in [notice.message for notice in reporter.notices]


def test_a_token_that_cannot_be_sent_is_not_shown(tracking_server, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "hunter2\r")
    with pytest.raises(OutputError, match=r"Bearer \*\*\*") as failure:
        tbbridge.write(made_runs(), tracking_server.uri, to_format="mlflow")
    assert "hunter2" not in str(failure.value)


def test_a_database_whose_writer_was_killed_is_read_unchanged_and_written_again(database):
    tbbridge.write(made_runs(["a"]), database)
    Path("killed").mkdir()
    with contextlib.closing(sqlite3.connect("mlflow.db")) as writer:
        writer.execute("PRAGMA cache_size = 1")  # so that the change reaches the file before its commit
        writer.execute("DELETE FROM metrics")
        writer.execute("UPDATE tags SET value = zeroblob(1000000)")
        for name in ("mlflow.db", "mlflow.db-journal"):
            shutil.copy(name, "killed")
    before = files_in("killed")
    assert read_curves("killed/mlflow.db") == curves(made_runs(["a"]))
    assert files_in("killed") == before
    tbbridge.write(made_runs(), "killed/mlflow.db")
    assert read_curves("killed/mlflow.db") == curves(made_runs())


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_reading_changes_nothing_and_needs_no_client(database, journal, monkeypatch):
    tbbridge.write(made_runs(), database)
    with contextlib.closing(sqlite3.connect("mlflow.db")) as connection:
        connection.execute(f"PRAGMA journal_mode = {journal}")
    before = files_in(".")
    monkeypatch.setitem(sys.modules, "mlflow", None)
    for source in (database, "sqlite:///mlflow.db", "mlflow.db"):
        assert read_curves(source) == curves(made_runs())
    assert list(tbbridge.read(".")) == ["mlflow/a", "mlflow/b"]
    with pytest.raises(SourceError, match="No such file"):
        tbbridge.read("sqlite:///absent.db")
    with pytest.raises(MissingExtraError, match=r"pip install 'tbbridge\[mlflow\]'"):
        tbbridge.write(made_runs(), "new.db")
    assert files_in(".") == before


def test_the_first_schema_is_read_and_never_migrated():
    import sqlalchemy
    from mlflow.store.tracking.dbmodels import initial_models as old

    engine = sqlalchemy.create_engine("sqlite:///old.db")
    old.Base.metadata.create_all(engine)
    with sqlalchemy.orm.Session(engine) as session:
        session.add(old.SqlExperiment(experiment_id=1, name="old"))
        session.add(old.SqlRun(run_uuid="f" * 32, name="", experiment_id=1))
        session.add(old.SqlTag(run_uuid="f" * 32, key="mlflow.runName", value="first"))
        session.add(old.SqlMetric(run_uuid="f" * 32, key="loss", value=0.5, timestamp=1_550_000_000_000))
        session.commit()
    engine.dispose()
    before = files_in(".")
    assert read_curves("old.db") == {"first": {"loss": Series([0], [1_550_000_000], [0.5])}}
    with pytest.raises(OutputError, match="mlflow db upgrade"):
        tbbridge.write(made_runs(), "old.db", force=True)
    assert files_in(".") == before


def test_files_that_are_not_stores_are_left_alone():
    Path("notes.db").write_text("not a database")
    with contextlib.closing(sqlite3.connect("other.db")) as connection:
        connection.execute("CREATE TABLE runs (name)")
    before = files_in(".")
    for name, said in (("notes.db", "not an SQLite database"), ("other.db", "not MLflow's")):
        with pytest.raises(OutputError, match=said):
            tbbridge.write(made_runs(), name, force=True)
    with pytest.raises(OutputError, match="MLFLOW_ALLOW_FILE_STORE"):
        tbbridge.write(made_runs(), "mlruns", to_format="mlflow")
    assert files_in(".") == before


def test_a_folder_is_read_from_any_level_and_in_a_zip_with_its_artifacts_apart(folder):
    run = log(folder, "vision", "base")
    (run_folder,) = Path(folder).glob(f"*/{run}")
    for source in (folder + "/", run_folder.parent, run_folder):
        assert list(tbbridge.read(source)) == ["base"]
    tbbridge.write(made_runs(["board"]), run_folder / "artifacts", to_format="tfevents")
    shutil.make_archive("store", "zip", ".", "mlruns")
    board = run_folder.relative_to(Path.cwd()).as_posix() + "/artifacts/board"
    assert list(tbbridge.read(".")) == list(tbbridge.read("zip://::store.zip")) == ["mlruns/base", board]
    assert list(tbbridge.read(folder, from_format="mlflow")) == ["base"]


@pytest.mark.parametrize(
    "name", ["a: #1", "123", "null", "实验 é", 'tab\t"é" ' + "long words " * 12, "a b " * 40 + "c"]
)
def test_experiment_names_survive_their_yaml(folder, name):
    log(folder, name, "base")
    assert list(tbbridge.read(folder, from_experiment=name)) == ["base"]


def run_with_metadata(text):
    Path("mlruns/1/abc/metrics").mkdir(parents=True)
    Path("mlruns/1/abc/metrics/loss").write_text("1000 0.5 7\n")
    Path("mlruns/1/abc/meta.yaml").write_text(f"experiment_id: '1'\nrun_id: abc\n{text}")
    runs = tbbridge.read("mlruns", reporter=Reporter())
    (run,) = runs.values()
    assert run.series == {"loss": Series([7], [1], [0.5])}
    return run.name, [notice.kind for notice in runs.notices if notice.kind is not NoticeKind.PASSED_OVER]


@pytest.mark.parametrize("name", ["007", "1e3", "no", "2024-01-01", "1:30", "~"])
def test_a_name_that_yaml_could_take_for_a_value_stays_text(name):
    assert run_with_metadata(f"tags:\n- run_name: inner\nrun_name: {name}\n") == (name, [])


@pytest.mark.parametrize("value", ["null", "!!python/object/apply:os.mkdir [made]", "[" * 500 + "]" * 500])
def test_a_name_that_is_no_text_gives_the_id_and_runs_nothing(value):
    assert run_with_metadata(f"run_name: {value}\n") == ("abc", [])
    assert not Path("made").exists()


@pytest.mark.parametrize(("text", "name"), [("run_name: kept\nuser_id: 'cu", "kept"), ("\0\0\0\0", "abc")])
def test_a_run_with_damaged_metadata_keeps_its_points(text, name):
    assert run_with_metadata(text) == (name, [NoticeKind.DAMAGED])


def test_early_damaged_and_cut_metric_files_give_what_they_hold(folder):
    (metrics,) = Path(folder).glob(f"*/{log(folder, 'e', 'r')}/metrics")
    (metrics / "early").write_text("1550000000 0.5\n1550000001 0.25\n")
    (metrics / "hurt").write_bytes(b"1000 0.5 7 data digest\r\n\0\0\0 x\n2000 nan 8\n3000 0.25 1")
    runs = tbbridge.read(folder, reporter=Reporter())
    assert runs["r"].series["early"] == Series([0, 1], [1550000000, 1550000001], [0.5, 0.25])
    assert runs["r"].series["hurt"] == Series([7, 8], [1, 2], [0.5, math.nan])
    assert {notice.kind for notice in runs.notices} >= {NoticeKind.INFERRED, NoticeKind.DAMAGED, NoticeKind.CUT_TAIL}
