"""Talking to a tracking store through MLflow's own client."""

from __future__ import annotations

import contextlib
import logging
import os
import threading
from collections.abc import Callable, Iterator
from http.client import HTTPException
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import numpy as np

from tbbridge import storage
from tbbridge.errors import SourceError, TbbridgeError, import_extra, reason
from tbbridge.formats.mlflow.store import NAME_TAG, POINT, StoredRun
from tbbridge.storage.locations import without_secrets

if TYPE_CHECKING:
    from numpy.typing import NDArray

_QUESTION = "/api/2.0/mlflow/experiments/get-by-name?experiment_name=Default"
_CREDENTIALS = ("MLFLOW_TRACKING_TOKEN", "MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_AUTH")
_LONGEST_REASON = 300
_ONE_USER = threading.RLock()  # of the client, so that each thread puts back what it muted


def is_tracking_server(url: str) -> bool:
    """Whether an http(s) URL is a tracking server, as opposed to a file or a folder."""
    from tbbridge.storage.web import request

    if url.rstrip("/") == os.environ.get("MLFLOW_TRACKING_URI", "").rstrip("/"):
        return True
    try:
        parts = urlsplit(url)
        if parts.query or "." in parts.path.rpartition("/")[2]:
            return False
        with request(url.rstrip("/") + _QUESTION) as response:
            if response.status in (401, 403):
                challenge = response.headers.get("WWW-Authenticate", "")
                return "mlflow" in challenge or any(name in os.environ for name in _CREDENTIALS)
            answer = response.read(1000)
    except (OSError, ValueError, HTTPException):
        return False  # the attempt to read it as a file will report the fault
    return answer.startswith(b"{") and (b'"experiment_id"' in answer or b'"RESOURCE_DOES_NOT_EXIST"' in answer)


@contextlib.contextmanager
def using_client(location: str, failure: type[TbbridgeError], doing: str) -> Iterator[Any]:
    """Yields the `mlflow` module. Its errors become a `failure` of one line without credentials."""
    mlflow = import_extra("mlflow", "mlflow")
    try:
        with _only_errors_logged():
            yield mlflow
    except TbbridgeError:
        raise
    except Exception as error:
        raise failure(f"{storage.redact(location)}: cannot {doing}: {_cause(error, location)}") from None


@contextlib.contextmanager
def _only_errors_logged() -> Iterator[None]:
    """By default the client logs to standard error, for example when it makes a database."""
    logger = logging.getLogger("mlflow")
    with _ONE_USER:
        level = logger.level
        logger.setLevel(logging.ERROR)
        try:
            yield
        finally:
            logger.setLevel(level)


def _cause(error: BaseException, location: str) -> str:
    # A refused connection comes wrapped in four layers, of which only the innermost says anything.
    inner: BaseException | None = error
    while inner:
        if isinstance(inner, (ConnectionError, TimeoutError)):
            error = inner
        inner = inner.__cause__ or inner.__context__
    return without_secrets(reason(error), location).strip().partition("\n")[0][:_LONGEST_REASON]


def every_page(search: Callable[..., Any], *arguments: Any, **options: Any) -> Iterator[Any]:
    page = search(*arguments, **options)
    yield from page
    while page.token:
        page = search(*arguments, **options, page_token=page.token)
        yield from page


def history(client: Any, run: str, key: str) -> NDArray[Any]:
    """All points of a metric; the client follows the pages."""
    return np.fromiter(((m.step, m.timestamp, m.value) for m in client.get_metric_history(run, key)), POINT)


class ServerStore:
    """A tracking server. If it has an experiment named `experiment`, only that one's runs are listed."""

    def __init__(self, uri: str, experiment: str | None) -> None:
        self._experiment = experiment
        self._uri = uri
        self._data: dict[str, Any] = {}

    @contextlib.contextmanager
    def _client(self) -> Iterator[Any]:
        with using_client(self._uri, SourceError, "read") as mlflow:
            yield mlflow.MlflowClient(self._uri)

    def runs(self) -> list[StoredRun]:
        everything = import_extra("mlflow.entities", "mlflow").ViewType.ALL
        runs = []
        with self._client() as client:
            experiments = list(every_page(client.search_experiments, everything))
            for experiment in [each for each in experiments if each.name == self._experiment] or experiments:
                for run in every_page(client.search_runs, [experiment.experiment_id], run_view_type=everything):
                    info = run.info
                    self._data[info.run_id] = run.data
                    is_deleted = "deleted" in (info.lifecycle_stage, experiment.lifecycle_stage)
                    name = info.run_name or run.data.tags.get(NAME_TAG, "")
                    runs.append(StoredRun(info.run_id, name, experiment.name, info.start_time or 0, is_deleted))
        return runs

    def params(self, run: str) -> dict[str, str]:
        return dict(self._data[run].params)

    def histories(self, run: str) -> Iterator[tuple[str, NDArray[Any]]]:
        with self._client() as client:
            return iter([(key, history(client, run, key)) for key in self._data[run].metrics])
