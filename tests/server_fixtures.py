"""The servers of `servers.py` as fixtures, each started once."""

import shutil

import pytest

from tbbridge.storage import remote
from tests import servers
from tests.support import require_module


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with servers.seaweed(tmp_path_factory.mktemp("seaweed")) as server:
        yield server


@pytest.fixture
def use_s3(monkeypatch):
    """Points tbbridge at an endpoint, as a user does: through the environment."""

    def use(endpoint, **overrides):
        for name, value in (servers.s3_environment(endpoint) | overrides).items():
            monkeypatch.setenv(name, value)
        remote._shared_connection.cache_clear()

    yield use
    remote._shared_connection.cache_clear()


@pytest.fixture
def s3(s3_server, use_s3):
    use_s3(s3_server.endpoint)
    return s3_server.fs


@pytest.fixture
def prefix(tmp_path):
    """A place in the bucket for this test alone."""
    return f"lab/{tmp_path.name}"


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """Made once, since MLflow takes seconds to build its tables."""
    require_module("mlflow")
    from mlflow import MlflowClient

    path = tmp_path_factory.mktemp("empty") / "mlflow.db"
    MlflowClient(f"sqlite:///{path}")
    return path


@pytest.fixture(scope="session")
def tracking_server(tmp_path_factory, empty_database):
    folder = tmp_path_factory.mktemp("mlflow")
    shutil.copy(empty_database, folder / "server.db")
    with servers.mlflow_server(folder) as server:
        yield server


@pytest.fixture(scope="session")
def scheduler(tmp_path_factory):
    with servers.dask_scheduler(tmp_path_factory.mktemp("dask")) as server:
        yield server
