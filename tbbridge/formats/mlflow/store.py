"""What databases, servers and folders of MLflow have in common."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tbbridge.errors import reason
from tbbridge.model import Series, Tracking
from tbbridge.options import Option
from tbbridge.storage.locations import normalise, without_secrets

EXPERIMENT = Option(
    "experiment", "The MLflow experiment to write to. Default: an MLflow run's own, else Default.", metavar="NAME"
)
DEFAULT_EXPERIMENT = "Default"
#: Describes a run or an experiment in an `mlruns` folder.
RUN_FILE = "meta.yaml"
#: A metric's history is an array of these. Times are in milliseconds, and 0 where unknown.
POINT = np.dtype([("step", np.int64), ("time", np.int64), ("value", np.float64)])
Points = NDArray[np.void]
#: Where runs kept their name before MLflow 1.29.
NAME_TAG = "mlflow.runName"
#: Holds the ID of the run that a nested run belongs to.
PARENT_TAG = "mlflow.parentRunId"
#: Marks the runs that tbbridge wrote. It holds a digest of the run once all of it has arrived.
DIGEST_TAG = "tbbridge.digest"
#: Stands in place of the digest until then.
UNFINISHED = "unfinished"
FINISHED = "FINISHED"
#: The folder of a run's files in an `mlruns` folder.
ARTIFACTS = "artifacts"
_LONGEST_REASON = 300


class RunContent(NamedTuple):
    params: dict[str, str]
    metrics: dict[str, Points]
    tracking: Tracking | None = None


class StoredRun(NamedTuple):
    """A run as its store lists it. `load` and `load_tags` fetch its content, while the store is open."""

    id: str
    name: str
    experiment: str
    status: str
    start_time: int
    end_time: int
    is_deleted: bool
    tags: Collection[str]
    is_unfinished: bool  # tbbridge began to write the run, and has not ended
    artifacts: str | None  # their folder, if it can be listed without asking another host
    load: Callable[[], RunContent]
    load_tags: Callable[[], Mapping[str, str]]


class Extra(NamedTuple):
    """Things of one kind that a store holds besides its runs, such as traces."""

    experiment: str | None
    noun: str
    amount: int


class Listing(NamedTuple):
    runs: Sequence[StoredRun]
    extras: Sequence[Extra]


def local_folder(artifact_uri: str | None) -> str | None:
    """The path in a run's artifact URI, if it is one on this machine."""
    path = normalise(artifact_uri or "")
    is_local = os.path.isabs(path) and not re.match(r"[/\\]{2}", path)
    return path if is_local and os.path.basename(path) == ARTIFACTS else None


def time_span(content: RunContent) -> tuple[int | None, int | None]:
    """The first and last known time."""
    known = (points["time"][points["time"] > 0] for points in content.metrics.values())
    ends = [int(end) for times in known if len(times) for end in (times.min(), times.max())]
    return min(ends, default=None), max(ends, default=None)


def is_database_uri(location: str) -> bool:
    return re.match(r"(sqlite|postgresql|mysql|mssql)(\+\w+)?://", location) is not None


def cause_of(error: BaseException, location: str) -> str:
    """The error of a client or driver as one line, without the credentials of `location`."""
    from ssl import SSLError

    # A refused connection comes wrapped in four layers, of which only the innermost says anything.
    inner: BaseException | None = error
    while inner:
        if isinstance(inner, (ConnectionError, TimeoutError, SSLError)):
            error = inner
        inner = inner.__cause__ or inner.__context__
    return without_secrets(reason(error), location).strip().partition("\n")[0][:_LONGEST_REASON]


def describes_run(metadata: bytes) -> bool:
    """Whether the content of a meta.yaml is that of a run."""
    return all(re.search(key, metadata) for key in (rb"(?m)^run_uuid:|^run_id:", rb"(?m)^experiment_id:"))


def with_infinities(values: NDArray[Any]) -> NDArray[Any]:
    """`values` with infinity in place of the largest float, which is how MLflow's databases store it."""
    return np.where(np.abs(values) == sys.float_info.max, np.copysign(np.inf, values), values)


def as_series(points: Points) -> Series:
    times = np.where(points["time"] == 0, np.nan, points["time"] / 1000)
    return Series(points["step"].copy(), times, with_infinities(points["value"]))
