"""Which locations stand for a tracking store. Finding out sends none of MLflow's credentials."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from tbbridge import storage
from tbbridge.errors import SourceError, reason
from tbbridge.formats.mlflow.store import is_database_uri
from tbbridge.storage.locations import is_web

if TYPE_CHECKING:
    import ssl

DATABASE_SUFFIX = ".db"
FOLDER_NAME = "mlruns"
#: The client's word for the default workspace. tbbridge adds `://`, so that no code takes the word for a path.
DATABRICKS = "databricks"
# DagsHub serves a repository's store at `https://HOST/OWNER/REPOSITORY.mlflow`.
_SERVER_SUFFIX = ".mlflow"
_QUESTION = "/api/2.0/mlflow/experiments/get-by-name?experiment_name=Default"
_CLIENT_CERTIFICATE = "MLFLOW_TRACKING_CLIENT_CERT_PATH"
_CREDENTIALS = (
    _CLIENT_CERTIFICATE,
    *(f"MLFLOW_TRACKING_{name}" for name in ("TOKEN", "USERNAME", "AUTH", "AWS_SIGV4")),
)
_REFUSED = (401, 403)
_ABSENT = (404, 410)


def is_databricks(location: str) -> bool:
    return location.partition("://")[0] == DATABRICKS


def is_service(location: str, *, named: bool) -> bool:
    """Whether `location` is the URI of a server or database. `named` says that the user gave it as MLflow's."""
    if is_web(location):
        return _is_server(location, named=named)
    if is_database_uri(location) or is_databricks(location):
        return True
    # A plug-in of MLflow may share its scheme with a file system, as `azureml://` does.
    return (named or not storage.is_url(location)) and _has_plugin(location)


def is_folder_store(output: str) -> bool:
    if storage.is_url(output):
        return False
    return os.path.isdir(output) or output.endswith(("/", os.sep, FOLDER_NAME))


def output_location(given: str) -> str:
    """An output as the client would understand it: `databricks` is a workspace, and `file:store` a folder."""
    if given == DATABRICKS:
        return f"{DATABRICKS}://"
    location = storage.normalise(given)
    is_folder = given.lower().startswith("file:") and not (
        location.endswith(DATABASE_SUFFIX) or os.path.isfile(location)
    )
    return os.path.join(location, "") if is_folder else location


def _has_plugin(location: str) -> bool:
    scheme = re.match(r"[a-z][\w+.-]+(?=:)", location)
    if not scheme:
        return False
    from importlib.metadata import entry_points

    return scheme[0] in entry_points(group="mlflow.tracking_store").names


def _is_server(url: str, *, named: bool) -> bool:
    """Whether an http(s) URL is a tracking server, as opposed to a file or a folder.

    The client sends its credentials to whatever passes for one, so a mere demand for a login is no proof.
    """
    url, name = url.rstrip("/"), storage.File(url, 0, url).name
    if url == os.environ.get("MLFLOW_TRACKING_URI", "").rstrip("/"):
        return True
    has_path = url.count("/") > 2
    named |= has_path and name.endswith(_SERVER_SUFFIX)
    if "?" in url or (has_path and (name.endswith(DATABASE_SUFFIX) or ("." in name and not named))):
        return False
    answer = _Answer(url + _QUESTION)
    if answer.is_mlflow:
        return True
    if named:
        # A page may be a folder's index, or the login in front of a server.
        itself = _Answer(url)
        return itself.status != 200 or (itself.is_page and answer.status not in _ABSENT)
    if answer.is_refusal and any(map(os.environ.get, _CREDENTIALS)) and (itself := _Answer(url)).is_refusal:
        raise SourceError(
            f"{storage.redact(url)}: {itself.reason}; if it is an MLflow server, add --from mlflow or --to mlflow "
            "to send it your MLflow credentials"
        )
    return False


class _Answer:
    """What a GET brings. A failure is an answer with the status 0, which the attempt to read will report."""

    def __init__(self, url: str) -> None:
        from http.client import HTTPException

        from tbbridge.storage.web import request

        self.status, self.reason = 0, ""
        self.is_mlflow = self.is_page = self.is_refusal = False
        try:
            with request(url, tls=_tls_settings(url)) as response:
                self.status, self.reason = response.status, f"the server answers {response.status} {response.reason}"
                self.is_refusal = response.status in _REFUSED
                self.is_page = response.headers.get_content_type() == "text/html"
                self.is_mlflow = 'realm="mlflow"' in response.headers.get("WWW-Authenticate", "") or bool(
                    re.match(rb'(?s)\{.*"(experiment_id|RESOURCE_DOES_NOT_EXIST)"', response.read(1000))
                )
        except (OSError, ValueError, HTTPException) as error:
            # A server turns away a client without a certificate by breaking off the connection.
            self.is_refusal, self.reason = _CLIENT_CERTIFICATE in os.environ, reason(error)


def _tls_settings(url: str) -> ssl.SSLContext | None:
    """The client's settings on which servers to trust, if there are any."""
    import ssl

    # A password in the URL goes with the question, and so only to a server that has been checked.
    if os.environ.get("MLFLOW_TRACKING_INSECURE_TLS", "").lower() in ("true", "1") and "@" not in urlsplit(url).netloc:
        context = ssl.create_default_context()
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context
    variables = ("MLFLOW_TRACKING_SERVER_CERT_PATH", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
    trusted = next(filter(None, map(os.environ.get, variables)), None)
    if trusted is None or not url.startswith("https:"):
        return None
    if os.path.isdir(trusted):
        return ssl.create_default_context(capath=trusted)
    return ssl.create_default_context(cafile=trusted)
