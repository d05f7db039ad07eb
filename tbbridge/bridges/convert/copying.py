"""`convert` to the format that a log is in already: a rewrite into a copy, so that images and graphs come along."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from tbbridge import formats
from tbbridge.bridges.edit.plans import SurveyedRun, with_references
from tbbridge.bridges.output.report import count_by_kind
from tbbridge.bridges.output.writer import PreparedRun, Preparer
from tbbridge.bridges.sources.jobs import Job
from tbbridge.bridges.sources.pipeline import ReadTask
from tbbridge.bridges.transforms import Matches, Plan
from tbbridge.bridges.transforms.by_record import edit_curves
from tbbridge.errors import TbbridgeError
from tbbridge.formats.inputs import Context
from tbbridge.formats.legal_names import map_tags
from tbbridge.formats.rewriting import Edit, Survey, Tally, UnfitError
from tbbridge.model import HPARAMS, SCALAR, Originals
from tbbridge.notices import Reporter


@dataclass(frozen=True)
class CopyTask:
    """Copies each job that is one log of the target's format, and converts the others.

    The curves are read as well, so that names, notices, refusals and `--verify` are those of any conversion.
    """

    plan: Plan
    prepare: Preparer

    def __call__(self, job: Job, context: Context, matches: Matches) -> Iterator[tuple[str, PreparedRun]]:
        part, *others = job.parts
        if others or part.format != self.prepare.to_format or part.tag_prefix or not part.input.files:
            yield from ReadTask(self.plan, self.prepare)(job, context, matches)
            return
        target = formats.get(part.format)
        log = target.rewriter()(part.input)
        for number, (survey, stored) in enumerate(zip(log.survey(Reporter()), job.read(context), strict=False)):
            run, edit = self.plan.as_edit(stored, context.reporter, matches, log.reserved_tags)
            if run is None:
                continue
            surveyed = SurveyedRun(target, log.reserved_tags, survey)
            legalising = _legalising(surveyed, edit)
            (edit,) = with_references([surveyed], [replace(edit.then(legalising), repair=True)])
            run, tally = edit_curves(run, legalising), Tally()
            try:
                files = log.copier(number, edit, tally, context.reporter)
                run.originals = Originals(files, partial(_count_media, survey, tally))
                prepared = self.prepare(run, context)
            except UnfitError as error:
                raise TbbridgeError(f"{job.label}: {error}") from error
            prepared.account.renamed = dict(legalising.renames)
            yield run.name, prepared


def _legalising(run: SurveyedRun, edit: Edit) -> Edit:
    """Maps the new names that the format forbids. Tags that the log has already stay as they are."""
    new_names = set(edit.renames.values())
    tags = {edit.renames.get(tag, tag) for tag in run.tags if tag not in run.reserved_tags} if new_names else ()
    return Edit({name: legal for name, legal in map_tags(tags, run.format).items() if name in new_names})


def _count_media(survey: Survey, tally: Tally) -> dict[str, int]:
    kept = survey.counts - tally.dropped
    return count_by_kind((key.kind, count) for key, count in kept.items() if key.kind not in (SCALAR, HPARAMS))
