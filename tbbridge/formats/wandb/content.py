"""A run as W&B will hold it: legal names, a config of plain values, and rows that carry their own step."""

from __future__ import annotations

import hashlib
import itertools
import json
import math
from collections.abc import Iterator, Mapping

import numpy as np

from tbbridge.arrays import canonical, rises
from tbbridge.formats.conventions.steps import LARGEST_STEP
from tbbridge.formats.legal_names import LegalNames
from tbbridge.model import HParam, Run
from tbbridge.wording import utf8_safe

# The name that W&B gives to TensorBoard's steps, so that converted and synced runs share charts.
_AXIS = "global_step"
_CLIENTS_OWN = "_wandb"
# The client would fetch a config value that starts so from the server, even when it is offline.
_ARTIFACT_LINK = "wandb-artifact://"
_ID_LENGTH = 16
_ROW = np.dtype([("attempt", np.int64), ("step", np.int64), ("time", np.float64)])


def as_config(hparams: Mapping[str, HParam]) -> dict[str, HParam]:
    keys = config_keys(hparams)
    return {keys[name]: config_value(value) for name, value in hparams.items()}


def config_keys(hparams: Mapping[str, HParam]) -> dict[str, str]:
    """The key of each hparam. The client strips dashes, so `--lr` is `lr`, or `lr-2` beside another `lr`."""
    return LegalNames(_legal_key, taken=[_CLIENTS_OWN]).claim_all({name: _legal_key(name) for name in hparams})


def _legal_key(name: str) -> str:
    return utf8_safe(name).strip("-") or "_"


def config_value(value: HParam) -> HParam:
    """Numbers that JSON cannot hold exactly become text, and a link to an artifact gets a space in front."""
    if isinstance(value, str):
        return utf8_safe(f" {value}" if value.startswith(_ARTIFACT_LINK) else value)
    is_exact = math.isfinite(value) if isinstance(value, float) else abs(value) <= LARGEST_STEP
    return value if is_exact else str(value)


def id_of(run: Run) -> str:
    """An ID that follows from the run's content, so that syncing it twice gives one run in W&B."""
    digest = hashlib.sha256(json.dumps([run.name, run.hparams], sort_keys=True).encode())
    for tag, series in sorted(run.series.items()):
        digest.update(json.dumps([tag, len(series)]).encode())
        for column in (series.steps, series.wall_times, series.values.astype(np.float64)):
            digest.update(canonical(column).tobytes())
    return digest.hexdigest()[:_ID_LENGTH]


def axis_of(run: Run) -> str:
    """The key that holds the step in each row. It gives way to a curve of the same name."""
    return next(name for number in itertools.count() if (name := _AXIS + "_" * number) not in run.series)


def rows_of(run: Run) -> Iterator[dict[str, float]]:
    """What to log, with each curve's points in their order. Points share a row if they share step and time."""
    if not run.series:
        return
    axis, tags = axis_of(run), list(run.series)
    places = np.empty(run.points, _ROW)
    # A step that repeats or goes back starts a new attempt, so sorting keeps the order within each curve.
    places["attempt"] = np.concatenate(
        [np.append(0, np.cumsum(~rises(series.steps))) for series in run.series.values()]
    )
    places["step"] = np.concatenate([series.steps for series in run.series.values()])
    places["time"] = np.concatenate([series.wall_times for series in run.series.values()])
    values = np.concatenate([series.values for series in run.series.values()])
    owners = np.repeat(np.arange(len(tags)), [len(series) for series in run.series.values()])
    order = np.lexsort((places["time"], places["step"], places["attempt"]))
    for (_, step, time), points in itertools.groupby(order, lambda point: places[point].item()):
        yield {axis: step, "_timestamp": time} | {tags[owners[point]]: float(values[point]) for point in points}
