"""`convert` to the format that a log is in already: a rewrite into a copy, so that images and graphs come along."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from tbbridge import formats
from tbbridge.bridges.edit.plans import SurveyedRun, Within
from tbbridge.bridges.output.names import map_tags
from tbbridge.bridges.output.report import RunReport
from tbbridge.bridges.output.verify import fingerprint
from tbbridge.bridges.output.writer import Delivery, Packer, Parcel
from tbbridge.bridges.sources.jobs import Job
from tbbridge.bridges.sources.pipeline import Pipeline, ReadTask, Task
from tbbridge.bridges.transforms import Matches, Plan
from tbbridge.bridges.transforms.settings import Settings
from tbbridge.errors import TbbridgeError
from tbbridge.formats.base import Context
from tbbridge.formats.rewriting import (
    SCALAR,
    SETTINGS,
    TIMELESS,
    Copier,
    Copy,
    Edit,
    Key,
    Tally,
    UnfitError,
    drop_all,
)
from tbbridge.formats.sinks import StagedRun
from tbbridge.model import Run
from tbbridge.notices import Reporter
from tbbridge.patterns import StepRange
from tbbridge.storage.staging import stage_in

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from tbbridge.formats.rewriting import Cut, Integers

# The options that can be applied record by record. Any other needs the curves as a whole.
_BY_RECORD = frozenset({"runs", "rename_run", "tags", "exclude", "steps", "rename", "merge", "rescale", "regex"})


def copy_task(pipeline: Pipeline, delivery: Delivery) -> Task | None:
    """The task that copies each job it can and converts the others; None if the options rule out copying."""
    request = pipeline.request
    options = {
        name: value for name, value in request.transform_options.items() if (name, value) != ("restarts", "keep")
    }
    if not formats.get(delivery.pack.to_format).can_edit or not _BY_RECORD.issuperset(options):
        return None
    return _CopyTask(request.plan, options, delivery.pack)


@dataclass(frozen=True)
class _CopyTask:
    """The curves are read as well: that way names, notices, refusals and `--verify` are those of any conversion."""

    plan: Plan
    options: Mapping[str, Any]
    pack: Packer

    def __call__(self, job: Job, context: Context, matches: Matches) -> Iterator[tuple[str, Parcel]]:
        part, *others = job.parts
        if others or part.format != self.pack.to_format or part.tag_prefix or not part.input.files:
            yield from ReadTask(self.plan, self.pack)(job, context, matches)
            return
        target = formats.get(part.format)
        log = target.rewriter()(part.input)
        surveys = log.survey(Reporter())
        for number, (survey, stored) in enumerate(zip(surveys, job.read(context), strict=False)):
            for run in self.plan.apply(stored, context.reporter, matches):
                edit, renamed = _edit_for(SurveyedRun(target, log.reserved_tags, survey), Settings(self.options))
                run = replace(run, series={renamed.get(tag, tag): series for tag, series in run.series.items()})
                tally = Tally()
                try:
                    load = self._load(run, log.copier(number, edit, tally, context.reporter))
                except UnfitError as error:
                    raise TbbridgeError(f"{job.label}: {error}") from error
                copied = _media(survey.counts - tally.dropped)
                account = RunReport(run.name, curves=len(run.series), points=run.points, copied=copied, renamed=renamed)
                if run.points or copied or run.hparams:
                    yield run.name, Parcel(account, load, fingerprint(run, target) if self.pack.verify else None)
                else:
                    yield run.name, Parcel(replace(account, status="empty"), None)

    def _load(self, run: Run, copier: Copier) -> Run | StagedRun:
        if self.pack.stager is None:
            return Copy(run.name, run.series, copier=copier)
        folder = self.pack.stager.staging_folder
        return StagedRun(run.name, [(name, stage_in(folder, chunks)) for name, chunks in copier(run)])


def _media(counts: Mapping[Key, int]) -> dict[str, int]:
    media = collections.Counter[str]()
    for key, count in counts.items():
        if key.kind not in (SCALAR, "hparams"):
            media[key.kind] += count
    return dict(media)


def _edit_for(run: SurveyedRun, settings: Settings) -> tuple[Edit, dict[str, str]]:
    """The options as one edit, and the new names that the format could not take as they were given."""
    everything = dict.fromkeys(key.tag for key in run.keys)
    wanted = settings.all_patterns("tags")
    kept = {tag for pattern in wanted for tag in pattern.select(everything)} if wanted else set(everything)
    kept |= {key.tag for key in run.keys if key.kind in SETTINGS}
    kept -= {tag for pattern in settings.all_patterns("exclude") for tag in pattern.select(everything)}
    outside = _Outside(StepRange.parse(settings.given["steps"])) if settings.has("steps") else None
    cuts: dict[Key, Cut] = {key: outside for key in run.keys if outside and key.kind not in TIMELESS}
    cuts |= {key: drop_all for key in run.keys if key.tag not in kept}

    names = {tag: tag for tag in run.tags if tag in kept and tag not in run.reserved_tags}
    for old, new in settings.occurrences("rename"):
        chosen = set(old.select(dict.fromkeys(names.values())))
        names = {tag: old.replace(name, new) if name in chosen else name for tag, name in names.items()}
    factors: dict[str, float] = {}
    for pattern, factor in settings.occurrences("rescale"):
        chosen = set(pattern.select(dict.fromkeys(names.values())))
        factors |= {tag: factors.get(tag, 1.0) * float(factor) for tag, name in names.items() if name in chosen}
    new_names = {name for tag, name in names.items() if name != tag}
    mapped = map_tags(set(names.values()), run.format) if new_names else {}
    mapped = {name: legal for name, legal in mapped.items() if name in new_names}
    names = {tag: mapped.get(name, name) for tag, name in names.items()}
    renames = {tag: name for tag, name in names.items() if name != tag}
    return Edit(renames, names if renames else {}, factors, cuts, repair=True), mapped


@dataclass(frozen=True)
class _Outside:
    steps: StepRange

    def __call__(self, places: Integers, steps: Integers) -> NDArray[np.bool_]:
        return ~Within(self.steps)(places, steps)
