"""From what the user asked, and what the runs hold, to an `Edit` for each run: `drop` and `repair`."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tbbridge.formats.base import Format
from tbbridge.formats.rewriting import Cut, Edit, StepCut, Survey, drop_all
from tbbridge.model import SCALAR, TIMELESS, Key
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.patterns import NoMatchError, Pattern, StepRange, kind_named, nothing_matches, warn_of_idle_items
from tbbridge.wording import listed


class SurveyedRun(NamedTuple):
    """`names` are those by which --run selects it, if that is given. `edit` is what its survey alone has decided."""

    format: Format
    reserved_tags: frozenset[str]
    survey: Survey
    names: tuple[str, ...] = ()
    edit: Edit = Edit()

    @property
    def keys(self) -> Collection[Key]:
        return self.survey.counts

    @property
    def tags(self) -> dict[str, None]:
        return dict.fromkeys(key.tag for key in self.keys if key.has_tag)


def _tags_meant(patterns: Sequence[Pattern], runs: Sequence[SurveyedRun], reporter: Reporter) -> set[str]:
    """The tags that the patterns select in any run. A wildcard passes over those that a viewer looks up by name."""
    known = {tag: None for run in runs for tag in run.tags}
    reserved = {tag for run in runs for tag in run.reserved_tags}
    offered = [tag for tag in known if tag not in reserved]
    meant: set[str] = set()
    for pattern in patterns:
        tags = {tag: None for tag in pattern.select(known) if tag not in reserved or spells_out(pattern, tag)}
        if not tags:
            raise nothing_matches(pattern.text, offered)
        warn_of_idle_items(pattern, pattern.idle_items(tags), offered, reporter)
        meant.update(tags)
    return meant


def spells_out(pattern: Pattern, tag: str) -> bool:
    """Whether `pattern` names `tag` without a wildcard."""
    return tag in (pattern.text, *pattern.spelled) and pattern.matches(tag)


def with_references(runs: Sequence[SurveyedRun], edits: Sequence[Edit]) -> list[Edit]:
    """The edits, each knowing the new name of every tag, for the records that refer to tags of any run."""
    if not any(edit.renames for edit in edits):
        return list(edits)
    names = {
        key.tag: edit.renames.get(key.tag, key.tag)
        for run, edit in zip(runs, edits, strict=True)
        for key in run.keys
        if key.has_tag and edit.cuts.get(key) is not drop_all
    }
    return [replace(edit, names=names) for edit in edits]


def plan_repair(runs: Sequence[SurveyedRun], reporter: Reporter) -> list[Edit]:
    return [replace(run.edit, repair=True) for run in runs]


@dataclass(frozen=True)
class Dropping:
    """The plan of `drop`: a value goes if it meets every condition that is given."""

    tags: Sequence[Pattern]
    kinds: Sequence[str]
    steps: StepRange | None
    keep_last: int | None

    def __call__(self, runs: Sequence[SurveyedRun], reporter: Reporter) -> list[Edit]:
        kinds = self._known_kinds({key.kind: None for run in runs for key in run.keys}, reporter)
        tags = _tags_meant(self.tags, runs, reporter)
        edits = []
        for run in runs:
            chosen = [key for key in run.keys if (key.tag in tags or not tags) and self._wants(key.kind, kinds)]
            edits.append(Edit(cuts={key: self._cut(run.survey.counts[key]) for key in chosen}))
        if not any(edit.cuts for edit in edits):
            found = {key.kind: None for run in runs for key in run.keys if key.tag in tags or not tags}
            wanted = " or ".join(sorted(kinds)) or ("media" if self.keep_last is not None else "stepped")
            there = f"only {', '.join(found)}" if found else "nothing"
            raise NoMatchError(f"no {wanted} values to drop; {'those tags' if tags else 'the logs'} hold {there}")
        return edits

    def _known_kinds(self, present: Collection[str], reporter: Reporter) -> set[str]:
        found = {given: kind_named(given, present) for given in self.kinds}
        if absent := [given for given, kind in found.items() if kind is None]:
            message = f"no value is of the kind {listed(absent)}; the logs hold {', '.join(present) or 'none'}"
            if len(absent) == len(found):
                raise NoMatchError(message)
            reporter.notify(NoticeKind.CAUTION, message)
        return set(filter(None, found.values()))

    def _wants(self, kind: str, kinds: Collection[str]) -> bool:
        if kinds:
            return kind in kinds
        if self.keep_last is not None:
            return kind != SCALAR and kind not in TIMELESS
        return self.steps is None or kind not in TIMELESS

    def _cut(self, count: int) -> Cut:
        if self.keep_last is None:
            return drop_all if self.steps is None else StepCut(self.steps)
        return StepCut(self.steps or StepRange(), spared=count - self.keep_last)
