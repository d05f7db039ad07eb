import contextlib
import gc
import importlib
import os
import pkgutil
import signal
import sys
import types

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.server_fixtures"]

# Clients under test must never report home or look up a cloud's metadata service.
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    DO_NOT_TRACK="true",
    HF_HUB_DISABLE_UPDATE_CHECK="true",
    MLFLOW_DISABLE_TELEMETRY="true",
    NO_GCE_CHECK="true",
    WANDB_ERROR_REPORTING="false",
    WANDB_MODE="offline",
    WANDB_SILENT="false",  # a test reads what the client prints
)

# A shell starts background jobs with Ctrl-C ignored, and the commands under test would inherit that.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)

# With every peer imported, a full collection is slow, and tests that parse the source would cause many.
gc.set_threshold(20_000)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_collection_finish(session):
    """Hypothesis draws on the literals of the project's modules that are loaded, so load them all before any test.

    Otherwise a test's examples would depend on which tests ran before it.
    """
    if any(item.get_closest_marker("hypothesis") for item in session.items):
        for package in ("tbbridge", "benchmarks"):
            for module in pkgutil.walk_packages([str(session.config.rootpath / package)], f"{package}."):
                if not module.name.endswith("__main__"):
                    with contextlib.suppress(ModuleNotFoundError):  # an extra is not installed
                        importlib.import_module(module.name)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    """Default outputs land in the current folder, so every test gets its own."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def forgetful_visualdl():
    """All of VisualDL's readers fill one global store, which would carry runs from test to test."""
    if module := sys.modules.get("visualdl.server.data_manager"):
        module.default_data_manager.__init__()


@pytest.fixture(scope="session")
def _started_wandb_client():
    from tbbridge.formats.wandb.client import OfflineClient
    from tests.support import require_module, run_of

    require_module("wandb")
    with contextlib.closing(OfflineClient()) as client:
        list(client.record(run_of(loss=[1])))  # now, and not in a child that a test forks and kills
        yield client


@pytest.fixture
def one_wandb_client(_started_wandb_client, monkeypatch):
    """W&B's client takes a second to start, so the conversions of all tests share one."""
    lent = types.SimpleNamespace(record=_started_wandb_client.record, close=lambda: None)
    monkeypatch.setattr("tbbridge.formats.wandb.sink.OfflineClient", lambda: lent)


@pytest.fixture(autouse=True)
def _wandb_among_the_formats(request):
    """Tests that take each writable format as a parameter share the client too."""
    parameters = request.node.callspec.params if hasattr(request.node, "callspec") else {}
    if parameters.get("to_format") == "wandb" or "wandb" in (
        getattr(each, "name", None) for each in parameters.values()
    ):
        request.getfixturevalue("one_wandb_client")
