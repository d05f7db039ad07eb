"""One note for all that a store holds besides metrics and params."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from tbbridge import storage
from tbbridge.errors import SourceError
from tbbridge.formats.mlflow.store import (
    DEFAULT_EXPERIMENT,
    DIGEST_TAG,
    FINISHED,
    NAME_TAG,
    Extra,
    RunContent,
    StoredRun,
    time_span,
)
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import counted, listed

_NAMES_SHOWN = 2


class Carried(NamedTuple):
    """What the target keeps of a run besides metrics and params."""

    tracking: bool  # its status, times and tags
    experiment: bool


class UnreadInStore:
    """Counts what is not read. Whatever writing the runs to MLflow would bring back is not counted."""

    def __init__(self, only_experiment: str | None, carried: Carried) -> None:
        self._only_experiment = only_experiment
        self._carried = carried
        self._experiments: list[str] = []
        self._statuses: list[str] = []
        self._tags: list[str] = []
        self._artifacts: list[str] = []
        self._timed = self._unseen = 0

    def add(self, run: StoredRun, content: RunContent) -> None:
        is_ours = DIGEST_TAG in run.tags
        artifacts = _files_below(run.artifacts)
        self._artifacts += artifacts or ()
        self._unseen += artifacts is None and not is_ours
        if not self._carried.experiment and run.experiment not in (DEFAULT_EXPERIMENT, self._only_experiment):
            self._experiments.append(run.experiment)
        if self._carried.tracking:
            return
        if run.status not in (FINISHED, "") and not run.is_unfinished:
            self._statuses.append(run.status)
        times = zip((run.start_time, run.end_time), time_span(content), strict=True)
        # Where no point has a time, a run of ours has the times at which it was written.
        self._timed += any(stored and stored != implied and (implied or not is_ours) for stored, implied in times)
        self._tags += [tag for tag in run.tags if tag not in (NAME_TAG, DIGEST_TAG)]

    def report(self, extras: Iterable[Extra], label: str, reporter: Reporter) -> None:
        others = Counter[str]()
        for experiment, noun, count in extras:
            if self._only_experiment in (None, experiment):
                others[noun] += count
        # The user's own tags say more than those that MLflow sets.
        tags = sorted(self._tags, key=lambda tag: (tag.startswith("mlflow."), tag))
        parts = [
            *_part("the experiment of ", "run", self._experiments),
            *_part("the status of ", "run", self._statuses),
            *([f"the start and end times of {counted(self._timed, 'run')}"] if self._timed else []),
            *_part("", "tag", tags),
            *_part("", "artifact", self._artifacts),
            *([f"any artifacts of {counted(self._unseen, 'run')}"] if self._unseen else []),
            *(counted(count, noun) for noun, count in others.items() if count),
        ]
        if parts:
            names = dict.fromkeys((*self._experiments, *tags, *self._artifacts))
            read = "metrics, params, status, times and tags" if self._carried.tracking else "metrics and params"
            message = f"only {read} are read, not {', '.join(parts)}"
            reporter.notify(NoticeKind.PASSED_OVER, message, path=label, names=names)


def _part(lead: str, noun: str, names: list[str]) -> list[str]:
    return [f"{lead}{counted(len(names), noun)} ({listed(dict.fromkeys(names), _NAMES_SHOWN)})"] if names else []


def _files_below(folder: str | None) -> list[str] | None:
    """The names of the files. None if there is no folder to look in."""
    with contextlib.suppress(SourceError):
        if folder and (found := storage.stat(folder)) and found.is_folder:
            return [
                storage.base_name(file.location) for each in storage.walk(folder, Reporter()) for file in each.files
            ]
    return None
