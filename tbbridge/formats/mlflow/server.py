"""Talking to a tracking store through MLflow's own client."""

from __future__ import annotations

import contextlib
import functools
import logging
import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from tbbridge import storage
from tbbridge.errors import SourceError, TbbridgeError, import_extra, raise_if_out_of_memory
from tbbridge.formats.mlflow.addresses import DATABRICKS
from tbbridge.formats.mlflow.keys import KeyLimits
from tbbridge.formats.mlflow.store import (
    DIGEST_TAG,
    NAME_TAG,
    POINT,
    UNFINISHED,
    Extra,
    Listing,
    Points,
    RunContent,
    StoredRun,
    cause_of,
)
from tbbridge.storage.locations import is_web

_SECONDS_FOR_A_PROBE = 5
_NOT_NOW = (429, 502, 503)
_FIRST_WITH_COLONS = (2, 16)
_NO_RUN = "0" * 32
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
            raise_if_out_of_memory(error)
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


def limits_of_server(url: str) -> KeyLimits:
    """Ask a server which keys it refuses, so that none is refused halfway through a run. Nothing is stored."""
    settings = import_extra("mlflow.utils.credentials", "mlflow").get_default_host_creds(url)
    request = import_extra("mlflow.utils.rest_utils", "mlflow").http_request

    def answer(method: str, path: str, **content: Any) -> str:
        return str(request(settings, path, method, retry_codes=_NOT_NOW, **content).text)

    version = re.match(r"(\d+)\.(\d+)", answer("GET", "/version"))
    is_old = version is not None and tuple(map(int, version.groups())) < _FIRST_WITH_COLONS
    # A store checks keys before it looks for their run. A server with logins looks first, so its version counts too.
    trial = {"run_id": _NO_RUN, "metrics": [{"key": "a:b", "value": 1, "timestamp": 1, "step": 0}]}
    refusal = answer("POST", "/api/2.0/mlflow/runs/log-batch", json=trial)
    # A database words this as `Run with id=... not found`.
    is_folder = f"Run '{_NO_RUN}' not found" in answer("GET", "/api/2.0/mlflow/runs/get", params={"run_id": _NO_RUN})
    return KeyLimits(refuses_colons=is_old or "a:b" in refusal, keys_are_files=is_folder)


def every_page(search: Callable[..., Any], *arguments: Any, **options: Any) -> Iterator[Any]:
    page = search(*arguments, **options)
    yield from page
    while page.token:
        page = search(*arguments, **options, page_token=page.token)
        yield from page


def history(client: Any, run: str, key: str) -> Points:
    """All points of a metric; the client follows the pages."""
    return np.fromiter(((m.step, m.timestamp, m.value) for m in client.get_metric_history(run, key)), POINT)


def content_on_server(client: Any, run: Any) -> RunContent:
    return RunContent(run.data.params, {key: history(client, run.info.run_id, key) for key in run.data.metrics})


def is_unfinished(run: Any) -> bool:
    return bool(run.data.tags.get(DIGEST_TAG) == UNFINISHED)


def listing_of_server(uri: str, only_experiment: str | None) -> Listing:
    """The runs of the experiment of that name if the server has it, and else all runs."""

    def content(run: Any) -> RunContent:
        with using_client(uri, SourceError, "read"):
            return content_on_server(client, run)

    runs, extras = [], []
    with using_client(uri, SourceError, "read") as mlflow:
        client, everything = connect(mlflow, uri), mlflow.entities.ViewType.ALL
        chosen = client.get_experiment_by_name(only_experiment) if only_experiment else None
        for experiment in [chosen] if chosen else every_page(client.search_experiments, everything):
            found = list(every_page(client.search_runs, [experiment.experiment_id], run_view_type=everything))
            runs += [_stored_run(run, experiment, functools.partial(content, run)) for run in found]
            extras += _extras(experiment, found)
    return Listing(runs, extras)


def _stored_run(run: Any, experiment: Any, load: Callable[[], RunContent]) -> StoredRun:
    return StoredRun(
        id=run.info.run_id,
        name=run.info.run_name or run.data.tags.get(NAME_TAG, ""),
        experiment=experiment.name,
        status=run.info.status,
        start_time=run.info.start_time or 0,
        end_time=run.info.end_time or 0,
        is_deleted="deleted" in (run.info.lifecycle_stage, experiment.lifecycle_stage),
        tags=run.data.tags.keys(),
        is_unfinished=is_unfinished(run),
        artifacts=None,
        load=load,
        load_tags=run.data.tags.copy,
    )


def _extras(experiment: Any, runs: Sequence[Any]) -> list[Extra]:
    """Count the unread things that the listing of runs shows, which takes no further request."""
    data_sets = {
        (used.dataset.name, used.dataset.digest) for run in runs if run.inputs for used in run.inputs.dataset_inputs
    }
    models = {model.model_id for run in runs if run.outputs for model in run.outputs.model_outputs}
    found = {"experiment tag": experiment.tags, "data set": data_sets, "logged model": models}
    return [Extra(experiment.name, noun, len(things)) for noun, things in found.items()]
