"""A run as MLflow will hold it: params as text, each point once, and batches within the limits of a request."""

from __future__ import annotations

import hashlib
import itertools
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tbbridge.formats.legal_names import LegalNames
from tbbridge.formats.mlflow.keys import UNSTORABLE, KeyLimits, legal_key
from tbbridge.formats.mlflow.store import POINT, Points, RunContent, with_infinities
from tbbridge.model import HParam, Run, Series
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import counted, listed

# MLflow's documented limits for one request.
_MOST_METRICS = 1000
_MOST_TEXTS = 100
_MOST_BYTES = 1_000_000
# The JSON around one entry, with its longest numbers.
_ENTRY_BYTES = 160
_LATEST_TIME = 2.0**62
_LONGEST_PARAM = 6000


def _param_keys(names: Collection[str], limits: KeyLimits) -> dict[str, str]:
    legal = LegalNames(legal_key).claim_all({name: legal_key(name) for name in names})
    stored = limits.narrow(legal.values())
    return {name: stored[legal[name]] for name in names}


def as_params(hparams: Mapping[str, HParam], limits: KeyLimits) -> dict[str, str]:
    return as_texts(hparams, limits, _LONGEST_PARAM)


def as_texts(values: Mapping[str, HParam], limits: KeyLimits, longest: int) -> dict[str, str]:
    """Params or tags, as a store with these limits holds them."""
    keys = _param_keys(values, limits)
    return {keys[name]: UNSTORABLE.sub("\ufffd", str(value))[:longest] for name, value in values.items()}


def digest_of(content: RunContent) -> str:
    digest = hashlib.sha256(json.dumps(content.params, sort_keys=True).encode())
    for key, points in sorted(content.metrics.items()):
        digest.update(json.dumps([key, len(points)]).encode() + identities(points).tobytes())
    if tracking := content.tracking:
        facts = [tracking.status, tracking.start_time, tracking.end_time, tracking.tags]
        digest.update(json.dumps(facts, sort_keys=True).encode())
    return digest.hexdigest()


def text_batches(texts: Mapping[str, str]) -> Iterator[list[tuple[str, str]]]:
    """Lists of params or of tags, one for each request."""
    return _batches(iter(texts.items()), _MOST_TEXTS, texts=texts.items())


def metric_batches(metrics: Mapping[str, Points]) -> Iterator[list[tuple[str, float, int, int]]]:
    """Lists of (key, value, time, step), one for each request."""
    entries = (
        (key, value, time, step) for key, points in metrics.items() for step, time, value in map(np.void.item, points)
    )
    return _batches(entries, _MOST_METRICS, texts=metrics.keys())


def _batches(entries: Iterator[Any], most: int, texts: Iterable[object]) -> Iterator[list[Any]]:
    """`entries` in lists that would fit a request even if each entry held the longest of `texts`."""
    largest = _ENTRY_BYTES + max((len(json.dumps(text)) for text in texts), default=0)
    while batch := list(itertools.islice(entries, min(most, (_MOST_BYTES - _ENTRY_BYTES) // largest))):
        yield batch


def identities(points: Points) -> NDArray[Any]:
    """Bytes for each point, equal where a tracking database takes two points for the same."""
    plain = points.copy()
    values = plain["value"]
    with np.errstate(invalid="ignore"):
        plain["value"] = np.where(np.isnan(values), np.nan, with_infinities(values) + 0.0)
    return plain.view(f"V{POINT.itemsize}")


def content_of(run: Run, limits: KeyLimits, reporter: Reporter) -> RunContent:
    metrics: dict[str, Points] = {}
    repeats: dict[str, int] = {}
    for tag, series in run.series.items():
        if len(series):
            points = _points(series)
            metrics[tag] = points[np.sort(np.unique(identities(points), return_index=True)[1])]
            if len(metrics[tag]) < len(points):
                repeats[tag] = len(points) - len(metrics[tag])
    if repeats:
        left_out = f"{counted(sum(repeats.values()), 'repeat')} in {listed(repeats)}"
        reporter.notify(
            NoticeKind.LEFT_OUT, f"MLflow holds equal points once, which leaves out {left_out}", run=run.name
        )
    _report_changes(run, limits, reporter)
    return RunContent(as_params(run.hparams, limits), metrics)


def _report_changes(run: Run, limits: KeyLimits, reporter: Reporter) -> None:
    if tags := [tag for tag, series in run.series.items() if _is_unstorable_time(series.wall_times).any()]:
        message = f"MLflow cannot hold some times of {listed(tags)}, such as those before 1970; they are written as 0"
        reporter.notify(NoticeKind.PRECISION, message, run=run.name)
    if tags := [tag for tag, series in run.series.items() if np.isinf(series.values).any()]:
        message = f"MLflow shows the infinities in {listed(tags)} as ±1.8e308; tbbridge reads them back as infinite"
        reporter.notify(NoticeKind.CAUTION, message, run=run.name)
    if names := [name for name, value in run.hparams.items() if len(str(value)) > _LONGEST_PARAM]:
        message = f"MLflow holds only the first {_LONGEST_PARAM:,} characters of the hparam {listed(names)}"
        reporter.notify(NoticeKind.LEFT_OUT, message, run=run.name)
    for name, key in _param_keys(run.hparams, limits).items():
        message = f"mlflow cannot hold the hparam {name!r}; written as {key!r}"
        if key != name and message not in reporter.said_once:
            reporter.said_once.add(message)
            reporter.notify(NoticeKind.RENAMED, message)


def _is_unstorable_time(times: NDArray[Any]) -> NDArray[Any]:
    return (times < 0) | (times > _LATEST_TIME / 1000)


def _points(series: Series) -> Points:
    times = series.wall_times
    points = np.empty(len(series), POINT)
    points["step"] = series.steps
    points["time"] = np.rint(np.where(np.isnan(times) | _is_unstorable_time(times), 0, times) * 1000)
    with np.errstate(invalid="ignore"):
        points["value"] = series.values
    return points
