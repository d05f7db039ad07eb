"""What a run of one store takes along to another: its experiment, status, times and tags."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from tbbridge.formats.mlflow.content import as_texts
from tbbridge.formats.mlflow.keys import KeyLimits
from tbbridge.formats.mlflow.store import (
    DEFAULT_EXPERIMENT,
    DIGEST_TAG,
    FINISHED,
    NAME_TAG,
    PARENT_TAG,
    StoredRun,
)
from tbbridge.model import Run, Tracking
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import listed

_LONGEST_TAG = 8000


def tracking_of(run: StoredRun, *, is_in_name: bool) -> Tracking:
    """`is_in_name` says that the reader put the experiment in front of the run's name."""
    tags = {key: value for key, value in run.load_tags().items() if key not in (NAME_TAG, DIGEST_TAG)}
    experiment = run.experiment or DEFAULT_EXPERIMENT
    return Tracking(run.id, experiment, is_in_name, run.status or FINISHED, run.start_time, run.end_time, tags)


def parents_first(runs: Mapping[str, Tracking]) -> list[str]:
    """The names of the runs, in an order that lets the copy of a nested run point to the copy of its parent."""
    parents = {run.id: run.tags.get(PARENT_TAG) for run in runs.values()}

    def depth(name: str) -> int:
        line = {run := runs[name].id}
        while (parent := parents[run]) in parents and parent not in line:
            line.add(run := parent)
        return len(line)

    return sorted(runs, key=lambda name: (depth(name), name))


def name_in_experiment(run: Run) -> str:
    """`base` for the run `vision/base` of the experiment `vision`."""
    if run.tracking and run.tracking.is_in_name:
        return re.sub(rf"(?<![^/]){re.escape(run.tracking.experiment)}/(?=.)", "", run.name, count=1)
    return run.name


def stored_tracking(run: Run, copies: Mapping[str, str], limits: KeyLimits, reporter: Reporter) -> Tracking | None:
    """The run's tracking as the target will hold it. `copies` has the target's ID for each ID of the source."""
    if run.tracking is None:
        return None
    tags = dict(run.tracking.tags)
    if tags.get(PARENT_TAG) in copies:
        tags[PARENT_TAG] = copies[tags[PARENT_TAG]]
    stored = as_texts(tags, limits, _LONGEST_TAG)
    if renamed := [key for key in tags if key not in stored]:
        message = (
            f"this store cannot hold the run tag {listed(renamed)}; written as {listed(sorted(stored.keys() - tags))}"
        )
        reporter.notify(NoticeKind.RENAMED, message, run=run.name)
    if cut := [key for key, value in tags.items() if len(value) > _LONGEST_TAG]:
        message = f"MLflow holds only the first {_LONGEST_TAG:,} characters of the run tag {listed(cut)}"
        reporter.notify(NoticeKind.LEFT_OUT, message, run=run.name)
    return run.tracking._replace(tags=stored)


def contradicts(stored: Any, tracking: Tracking) -> bool:
    """Whether a run of the client has another start, or another value for a tag. Its parent may have been replaced."""
    tags = stored.data.tags
    differs = any(tags.get(key, value) != value for key, value in tracking.tags.items() if key != PARENT_TAG)
    return differs or tracking.start_time not in (0, stored.info.start_time)


def has_all(stored: Any, tracking: Tracking) -> bool:
    """Whether a run of the client has the status, the end and the tags of `tracking`."""
    has_ended_so = stored.info.status == tracking.status and tracking.end_time in (0, stored.info.end_time)
    return bool(has_ended_so and tracking.tags.items() <= stored.data.tags.items())
