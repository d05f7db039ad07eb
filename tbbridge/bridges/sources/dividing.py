"""A run for each training, where a project keeps several in one file or one cell of a notebook."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from tbbridge.bridges.transforms import restarts
from tbbridge.bridges.transforms.stage import Matches, StageContext
from tbbridge.formats.conventions.file_names import training_and_tag
from tbbridge.formats.conventions.words import mentions_metric
from tbbridge.formats.tables.table import joined
from tbbridge.model import Run
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import counted


def divided(runs: Iterable[Run], label: str, reporter: Reporter) -> Iterator[Run]:
    for run in runs:
        trainings = _by_tags(run) or _by_restarts(run, reporter) or [run]
        if trainings[1:]:
            message = f"took {run.name or 'it'} for {counted(len(trainings), 'training')}; its own path gives one run"
            reporter.notify(NoticeKind.INFERRED, message, path=label)
        yield from trainings


def _by_tags(run: Run) -> list[Run]:
    """`vgg/loss` and `resnet/loss` are of two trainings, but not `train/loss` and `val/loss`."""
    parts: dict[str, Run] = {}
    for tag, series in run.series.items():
        *folders, leaf = tag.split("/")
        depth = next((at for at, name in enumerate(folders) if _names_curve(name)), len(folders))
        name = "/".join(folders[:depth])
        empty = replace(run, name=joined(run.name, name), series={}, hparams=dict(run.hparams), contents=[], doubts={})
        parts.setdefault(name, empty).series["/".join([*folders[depth:], leaf])] = series
    shared = set.intersection(*(set(part.series) for part in parts.values())) if parts else set()
    return list(parts.values()) if "" not in parts and len(parts) > 1 and any(map(mentions_metric, shared)) else []


def _names_curve(name: str) -> bool:
    """As `val`, `losses` and `critic` do, which name no training."""
    return not training_and_tag(f"{name}_loss")[0]


def _by_restarts(run: Run, reporter: Reporter) -> list[Run]:
    if not restarts.starts_afresh(run):
        return []
    return restarts.split(run, StageContext(run, run.name, reporter, Matches(), frozenset(), []))
