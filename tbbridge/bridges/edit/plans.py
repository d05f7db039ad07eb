"""From what the user asked, and what the runs hold, to an `Edit` for each run.

Renaming and rescaling go through the same `Plan` as a conversion. What an edit in place refuses besides is here.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tbbridge.bridges.transforms import Matches, Plan
from tbbridge.errors import TbbridgeError, UsageError
from tbbridge.formats.base import Format
from tbbridge.formats.rewriting import TIMELESS, Cut, Edit, Key, StepCut, Survey, drop_all
from tbbridge.model import SCALAR, Content, Run
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.patterns import NoMatchError, Pattern, StepRange, nothing_matches, warn_of_idle_items
from tbbridge.wording import listed


class SurveyedRun(NamedTuple):
    format: Format
    reserved_tags: frozenset[str]
    survey: Survey

    @property
    def keys(self) -> Collection[Key]:
        return self.survey.counts

    @property
    def tags(self) -> dict[str, None]:
        return dict.fromkeys(key.tag for key in self.keys if key.has_tag)


class CommandMatches(Matches):
    """Reads a pattern against the tags of all runs at once, so that a mistake is found before any file changes."""

    def __init__(self, runs: Sequence[SurveyedRun], reporter: Reporter) -> None:
        super().__init__()
        self._known = {tag: None for run in runs for tag in run.tags}
        self._reserved = {tag for run in runs for tag in run.reserved_tags.intersection(run.tags)}
        self._reporter = reporter
        self._meant: dict[str, dict[str, None]] = {}

    def spelled_out(self, pattern: Pattern) -> set[str]:
        """The tags that `pattern` names without a wildcard."""
        return {tag for tag in (pattern.text, *pattern.spelled) if tag in self._known and pattern.matches(tag)}

    def meant(self, pattern: Pattern) -> dict[str, None]:
        """The tags that `pattern` selects in any run. A wildcard passes over those that a viewer looks up by name."""
        if pattern.text not in self._meant:
            passed_over = self._reserved - self.spelled_out(pattern)
            tags = self._meant[pattern.text] = {
                tag: None for tag in pattern.select(self._known) if tag not in passed_over
            }
            offered = [tag for tag in self._known if tag not in self._reserved]
            if not tags:
                raise nothing_matches(pattern.text, offered)
            warn_of_idle_items(pattern, pattern.idle_items(tags), offered, self._reporter)
        return self._meant[pattern.text]

    def select(self, option: str, pattern: Pattern, names: Collection[str]) -> list[str]:
        return list(filter(self.meant(pattern).__contains__, names))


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


def _edits_of(plan: Plan, runs: Sequence[SurveyedRun], matches: Matches, reporter: Reporter) -> list[Edit]:
    def edit_of(run: SurveyedRun) -> Edit:
        unread = Run(run.survey.name, contents=[Content(*key, count, 0) for key, count in run.survey.counts.items()])
        return plan.as_edit(unread, reporter, matches, run.reserved_tags, run.survey.label)[1]

    return with_references(runs, list(map(edit_of, runs)))


def plan_rename(
    runs: Sequence[SurveyedRun], reporter: Reporter, *, old: Pattern, new: str, merge: bool, regex: bool, force: bool
) -> list[Edit]:
    matches = CommandMatches(runs, reporter)
    meant = matches.meant(old)
    if "*" in new and "*" in old.text and not regex and not matches.spelled_out(old):
        raise UsageError(f"a * in the new name {new!r} is not filled in; use groups, as in --regex 'a/(.*)' 'b/\\1'")
    edits = _edits_of(Plan({"rename": (old.text, new), "merge": merge, "regex": regex}), runs, matches, reporter)
    for run, edit in zip(runs, edits, strict=True):
        if reserved := [tag for tag in run.tags if tag in run.reserved_tags and tag in meant]:
            raise TbbridgeError(f"{run.survey.label}: the viewer looks up {listed(reserved)} by name, so it must stay")
        for name in edit.renames.values():
            if (legal := run.format.legal_tag(name)) != name:
                raise TbbridgeError(f"{run.format.name} cannot hold the tag {name!r}; {legal!r} would do")
        if not force:
            _check_landing(run, edit.renames)
    return edits


def _check_landing(run: SurveyedRun, renames: Mapping[str, str]) -> None:
    """Viewers show one kind for each tag, and some formats keep no two names that differ only by case."""
    arriving = {run.format.name_key(name) for name in renames.values()}
    landings: dict[str, list[Key]] = {}
    for key in run.keys:
        place = run.format.name_key(renames.get(key.tag, key.tag))
        if place in arriving and key.tag:
            landings.setdefault(place, []).append(key)
    for keys in landings.values():
        tags = dict.fromkeys(key.tag for key in keys)
        names = dict.fromkeys(renames.get(tag, tag) for tag in tags)
        kinds = dict.fromkeys(key.kind for key in keys if run.survey.counts[key])
        if len(names) > 1:
            raise TbbridgeError(
                f"{run.survey.label}: {listed(names)} would be one file on a case-blind disk; --force allows that"
            )
        if len(tags) > 1 and len(kinds) > 1:
            raise TbbridgeError(
                f"{run.survey.label}: {listed(tags)} hold {' and '.join(kinds)} values, and a viewer shows only one "
                "kind under a tag; --force merges them all the same"
            )


def plan_rescale(
    runs: Sequence[SurveyedRun], reporter: Reporter, *, tags: Pattern, factor: float, regex: bool
) -> list[Edit]:
    matches = CommandMatches(runs, reporter)
    meant, spelled_out = matches.meant(tags), matches.spelled_out(tags)
    keys = [key for run in runs for key in run.keys if key.tag in meant]
    scalars = {key.tag for key in keys if key.kind == SCALAR}
    others = {key.tag: key.kind for key in keys if key.tag not in scalars}
    for tag, kind in others.items():
        if tag in spelled_out or not scalars:
            raise TbbridgeError(f"{tag!r} is not a scalar but holds {kind} values; only scalars can be rescaled")
    if others:
        reporter.notify(NoticeKind.PASSED_OVER, f"not rescaled, being no scalars: {listed(others)}")
    return _edits_of(Plan({"rescale": (tags.text, factor), "regex": regex}), runs, matches, reporter)


@dataclass(frozen=True)
class Dropping:
    """The plan of `drop`: a value goes if it meets every condition that is given."""

    tags: Sequence[Pattern]
    kinds: Sequence[str]
    steps: StepRange | None
    keep_last: int | None

    def __call__(self, runs: Sequence[SurveyedRun], reporter: Reporter) -> list[Edit]:
        kinds = self._known_kinds({key.kind: None for run in runs for key in run.keys}, reporter)
        matches = CommandMatches(runs, reporter)
        tags = {tag for pattern in self.tags for tag in matches.meant(pattern)}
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
        by_stem = {kind.removesuffix("s"): kind for kind in present}
        found = {given: by_stem.get(given.lower().removesuffix("s")) for given in self.kinds}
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
