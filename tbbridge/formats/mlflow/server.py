"""Talking to a tracking store through MLflow's own client."""

from __future__ import annotations

import contextlib
import functools
import logging
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from tbbridge import storage
from tbbridge.errors import SourceError, TbbridgeError, import_extra
from tbbridge.formats.mlflow.addresses import DATABRICKS
from tbbridge.formats.mlflow.store import NAME_TAG, POINT, Points, RunContent, StoredRun, cause_of
from tbbridge.storage.locations import is_web

_SECONDS_FOR_A_PROBE = 5
_ONE_USER = threading.RLock()  # of the client, so that each thread puts back what it muted


@contextlib.contextmanager
def using_client(location: str, failure: type[TbbridgeError], doing: str) -> Iterator[Any]:
    """Yields the `mlflow` module. Its errors become a `failure` of one line without credentials."""
    mlflow = import_extra("mlflow", "mlflow")
    # By default they report, for example, each step of making a database.
    loggers = [logging.getLogger(name) for name in ("mlflow", "databricks.sdk")]
    with _ONE_USER, contextlib.ExitStack() as muted:
        for logger in loggers:
            muted.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        try:
            yield mlflow
        except TbbridgeError:
            raise
        except Exception as error:
            raise failure(f"{storage.redact(location)}: cannot {doing}: {cause_of(error, location)}") from None


def connect(mlflow: Any, uri: str) -> Any:
    """A client for the store at `uri`. Call it within `using_client`."""
    # The client takes its retries from the environment only, and by default waits four minutes for a dead server.
    if is_web(uri) and "MLFLOW_HTTP_REQUEST_MAX_RETRIES" not in os.environ:
        _probe(uri)
    return mlflow.MlflowClient(DATABRICKS if uri == f"{DATABRICKS}://" else uri)


def _probe(url: str) -> None:
    """Raise if no server is at `url`. It is asked through `requests`, with the client's proxy and certificates."""
    requests = import_extra("requests", "mlflow")
    settings = import_extra("mlflow.utils.credentials", "mlflow").get_default_host_creds(url)
    # A gateway answers 502 or 503 for a server that is gone.
    retries = requests.adapters.Retry(
        2, read=False, other=0, backoff_factor=1, status_forcelist=(502, 503), respect_retry_after_header=False
    )
    # A server that is slow is there.
    with requests.Session() as session, contextlib.suppress(requests.ReadTimeout):
        session.mount(f"{urlsplit(url).scheme}://", requests.adapters.HTTPAdapter(max_retries=retries))
        session.get(
            f"{url.rstrip('/')}/health",
            timeout=_SECONDS_FOR_A_PROBE,
            allow_redirects=False,
            verify=settings.verify,
            cert=settings.client_cert_path,
        )


def every_page(search: Callable[..., Any], *arguments: Any, **options: Any) -> Iterator[Any]:
    page = search(*arguments, **options)
    yield from page
    while page.token:
        page = search(*arguments, **options, page_token=page.token)
        yield from page


def history(client: Any, run: str, key: str) -> Points:
    """All points of a metric; the client follows the pages."""
    return np.fromiter(((m.step, m.timestamp, m.value) for m in client.get_metric_history(run, key)), POINT)


def runs_on_server(uri: str, only_experiment: str | None) -> list[StoredRun]:
    """The runs of the experiment of that name if the server has it, and else all runs."""

    def content(run: Any) -> RunContent:
        with using_client(uri, SourceError, "read"):
            metrics = {key: history(client, run.info.run_id, key) for key in run.data.metrics}
        return RunContent(run.data.params, metrics)

    runs = []
    with using_client(uri, SourceError, "read") as mlflow:
        client, everything = connect(mlflow, uri), mlflow.entities.ViewType.ALL
        chosen = client.get_experiment_by_name(only_experiment) if only_experiment else None
        for experiment in [chosen] if chosen else every_page(client.search_experiments, everything):
            for run in every_page(client.search_runs, [experiment.experiment_id], run_view_type=everything):
                info, load = run.info, functools.partial(content, run)
                is_deleted = "deleted" in (info.lifecycle_stage, experiment.lifecycle_stage)
                name = info.run_name or run.data.tags.get(NAME_TAG, "")
                runs.append(StoredRun(info.run_id, name, experiment.name, info.start_time or 0, is_deleted, load))
    return runs
