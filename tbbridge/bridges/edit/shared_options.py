"""The plan of `edit`, and so of `rename` and `rescale`: the same `Plan` as a conversion's, turned into `Edit`s.

Names are decided for all runs at once, so that a mistake is found before anything is written. Steps and thinning may
need a run's curves, and are left to the worker that rewrites it. What an edit in place refuses besides is here too.
"""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tbbridge.bridges.edit.applying import Command
from tbbridge.bridges.edit.finding import FoundLog, with_names
from tbbridge.bridges.edit.plans import SurveyedRun, spells_out, with_references
from tbbridge.bridges.edit.staging import Planned
from tbbridge.bridges.sources.jobs import Job
from tbbridge.bridges.transforms import OPTIONS, Matches, Plan
from tbbridge.bridges.transforms.by_record import edit_curves
from tbbridge.bridges.transforms.options import GivenOptions
from tbbridge.bridges.transforms.reduction import landmarks
from tbbridge.errors import TbbridgeError, UsageError
from tbbridge.formats.inputs import WITH_MEDIA, Context
from tbbridge.formats.rewriting import Cut, Edit, UnfitError, drop_marked
from tbbridge.model import SCALAR, SETTINGS, Content, Key, Run, Series
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.patterns import Pattern
from tbbridge.wording import listed

_STEP_OPTIONS = ("step_scale", "step_shift")
_CURVE_OPTIONS = (*_STEP_OPTIONS, "max_points")
_NAME_OPTIONS = ("rename", "rescale", "set_hparam")
_CHANGES = (*_NAME_OPTIONS, *_CURVE_OPTIONS)
#: The shared options that can be applied in place.
IN_PLACE = (*_CHANGES, "runs", "regex", "merge")
_GLOB_MARKS = frozenset("*?;\\")


def command_for(options: Mapping[str, Any], *, force: bool) -> Command:
    """The edit that applies these shared options. Raises UsageError for those that make no sense."""
    given = GivenOptions(options)
    Plan(given)  # checks the values
    if not any(given.get(name, ()) != () for name in _CHANGES):
        flags = [option.spelling for name in _CHANGES for option in OPTIONS if option.name == name]
        raise UsageError(f"say what to change, with {', '.join(flags)} or --options")
    naming = _Naming(given, force)
    return Command(
        _text(given),
        naming,
        select=naming.select if "runs" in given else None,
        complete=_Reshaping(given) if given.keys() & _CURVE_OPTIONS else None,
        compounding=_compounding(given),
    )


def _compounding(given: GivenOptions) -> str:
    """Only the factors and the shift, so that a mapping that has gained a name still counts as a repeat."""
    names = ("rescale", *_STEP_OPTIONS, *(["regex"] if "rescale" in given else []))
    options = {name: value for name, value in given.items() if name in names and value not in ("start", ())}
    return _text(GivenOptions(options)) if options else ""


def _text(given: GivenOptions) -> str:
    """The command in one spelling: its short form if it has one, and with no --run."""
    uses = list(_uses(given))
    changes = [use for use in uses if len(use) > 1]
    if len(changes) == 1 and changes[0][0] in ("--rename", "--rescale"):
        (flag, *words), switches = changes[0], sorted(use[0] for use in uses if len(use) == 1)
        return shlex.join([flag.removeprefix("--"), *words, *switches])
    return shlex.join(["edit", *(word for use in uses for word in use)])


def _uses(given: GivenOptions) -> Iterator[list[str]]:
    """The words of each use of an option that changes something."""
    for option in (option for option in OPTIONS if option.name in given and option.name != "runs"):
        for value in given[option.name] if option.repeatable else [given[option.name]]:
            if option.name == "rescale":
                value = (value[0], float(value[1]))
            values = () if option.type is bool else value if isinstance(value, tuple) else [value]
            words = [repr(each).removesuffix(".0") if type(each) is float else str(each) for each in values]
            yield [option.spelling, *(["=".join(words)] if option.arity == 1 and words else words)]


def _plan_of(given: GivenOptions, names: Sequence[str]) -> Plan:
    return Plan({name: given[name] for name in names if name in given})


def _is_selected(selection: Plan, names: Sequence[str], matches: Matches) -> bool:
    wanted = [name for name in names if selection.wants_run(name, matches)]
    return bool(wanted) or "runs" not in selection.options


def _unread(run: SurveyedRun, name: str) -> Run:
    return Run(name, contents=[Content(*key, count, 0) for key, count in run.survey.counts.items()])


class _CarefulMatches(Matches):
    """A tag such as `a*` that any run has is meant alone, and is not a glob in the other runs."""

    def __init__(self) -> None:
        super().__init__()
        self.odd_tags: set[str] = set()

    def select(self, option: str, pattern: Pattern, names: Collection[str]) -> list[str]:
        elsewhere = self.odd_tags.intersection([pattern.text, *pattern.spelled]).difference(names)
        if option == "runs" or not elsewhere:
            return super().select(option, pattern, names)
        return [name for name in super().select(option, pattern, [*names, *elsewhere]) if name not in elsewhere]


class _Naming:
    """Selects runs, and decides their renames, factors and hparams."""

    def __init__(self, given: GivenOptions, force: bool) -> None:
        self._given, self._force = given, force
        self._selection = _plan_of(given, ("runs", "regex"))
        self._plan = _plan_of(given, (*_NAME_OPTIONS, "regex", "merge"))
        self._matches = _CarefulMatches()

    def select(self, logs: list[FoundLog], locations: Sequence[str]) -> list[FoundLog]:
        """The logs that must be surveyed. Any of them may hold the list of hparams that TensorBoard goes by."""
        return [found for found in with_names(logs, locations) if self._may_want(found) or "set_hparam" in self._given]

    def _may_want(self, found: FoundLog) -> bool:
        names = [part.name for part in found.parts]
        return not Job(found.parts).is_one_known_run or _is_selected(self._selection, names, self._matches)

    def __call__(self, runs: Sequence[SurveyedRun], reporter: Reporter) -> list[Edit]:
        chosen = [run for run in runs if _is_selected(self._selection, run.names, self._matches)]
        self._selection.check(self._matches, reporter)
        self._matches.odd_tags = {tag for run in chosen for tag in run.tags if not _GLOB_MARKS.isdisjoint(tag)}
        self._check_renames(chosen)
        edits = with_references(chosen, [self._edit_of(run, reporter) for run in chosen])
        self._check_rescales(chosen, edits, reporter)
        self._plan.check(self._matches, reporter)
        by_survey = {run.survey: edit for run, edit in zip(chosen, edits, strict=True)}
        declared = {name: value for edit in edits for name, value in edit.hparams.items()}
        for format in dict.fromkeys(run.format for run in chosen) if declared else ():
            stored = format.stored_hparams(declared)
            if names := [
                name for name, value in declared.items() if isinstance(stored.get(name), str) > isinstance(value, str)
            ]:
                reporter.notify(
                    NoticeKind.PRECISION, f"{format.name} holds these hparams only as text: {listed(names)}"
                )
        # A log of settings alone serves all runs, so it follows whatever --run says.
        by_survey |= {run.survey: Edit() for run in runs if run.survey not in by_survey and _has_only_settings(run)}
        if declared:
            _warn_of_lists([run for run in runs if run.survey not in by_survey], declared, reporter)
        return [
            replace(by_survey[run.survey], declared=declared) if run.survey in by_survey else Edit() for run in runs
        ]

    def _edit_of(self, run: SurveyedRun, reporter: Reporter) -> Edit:
        label = run.survey.label
        _, edit = self._plan.as_edit(_unread(run, run.survey.name), reporter, self._matches, run.reserved_tags, label)
        if edit.hparams and not run.format.holds_hparams:
            raise TbbridgeError(f"{label}: {run.format.name} holds no hparams, so --set-hparam needs a conversion")
        for name in edit.renames.values():
            if (legal := run.format.legal_tag(name)) != name:
                raise TbbridgeError(f"{run.format.name} cannot hold the tag {name!r}; {legal!r} would do")
        if not self._force:
            _check_landing(run, edit.renames)
        return edit

    def _check_renames(self, runs: Sequence[SurveyedRun]) -> None:
        reserved = {tag: run for run in runs for tag in run.reserved_tags.intersection(run.tags)}
        for old, new in self._given.occurrences("rename"):
            is_glob = "*" in old.text and "regex" not in self._given
            if is_glob and "*" in new and not any(spells_out(old, tag) for tag in self._matches.odd_tags):
                raise UsageError(
                    f"a * in the new name {new!r} is not filled in; use groups, as in --regex 'a/(.*)' 'b/\\1'"
                )
            if named := [tag for tag in reserved if spells_out(old, tag)]:
                label = reserved[named[0]].survey.label
                raise TbbridgeError(f"{label}: the viewer looks up {listed(named)} by name, so it must stay")

    def _check_rescales(self, runs: Sequence[SurveyedRun], edits: Sequence[Edit], reporter: Reporter) -> None:
        kinds: dict[str, set[str]] = {}
        reserved = {tag for run in runs for tag in run.reserved_tags}
        for run, edit in zip(runs, edits, strict=True) if "rescale" in self._given else ():
            for key in (key for key in run.keys if key.has_tag):
                kinds.setdefault(edit.renames.get(key.tag, key.tag), set()).add(key.kind)
        for pattern, _ in self._given.occurrences("rescale"):
            meant = [tag for tag in pattern.select(kinds) if tag not in reserved or spells_out(pattern, tag)]
            others = [tag for tag in meant if SCALAR not in kinds[tag]]
            for tag in others:
                if spells_out(pattern, tag) or (others == meant and not pattern.optional_in):
                    kind = " and ".join(sorted(kinds[tag]))
                    raise TbbridgeError(
                        f"{tag!r} is not a scalar but holds {kind} values; only scalars can be rescaled"
                    )
            if others:
                reporter.notify(NoticeKind.PASSED_OVER, f"not rescaled, being no scalars: {listed(others)}")


def _has_only_settings(run: SurveyedRun) -> bool:
    return all(key.kind in SETTINGS for key in run.keys)


def _warn_of_lists(unchanged: Sequence[SurveyedRun], hparams: Collection[str], reporter: Reporter) -> None:
    if names := [name for run in unchanged if run.format.hparam_list_tag in run.tags for name in run.names]:
        reporter.notify(
            NoticeKind.CAUTION,
            f"the viewer shows the hparams that one run lists, and --run leaves the lists of {listed(names)} as they "
            f"are; it may hide {listed(hparams)} until they are set there too",
        )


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


class _Reshaping:
    """Adds the change of steps and the thinning to the edits of one log."""

    def __init__(self, given: GivenOptions) -> None:
        self._axis = _plan_of(given, _STEP_OPTIONS)
        self._selection = _plan_of(given, ("runs", "regex"))
        self._most = given.whole_number("max_points", 0)
        # Only the curves and media show where a run starts, and whether a scale makes points share a step.
        is_whole_scale = float(given.get("step_scale", 1)).is_integer()
        self._needs_curves = bool(self._most) or given.get("step_shift") == "start" or not is_whole_scale

    def __call__(self, found: FoundLog, planned: Planned, reporter: Reporter) -> list[Edit]:
        stored = found.format.read(found.input, Context(Reporter(), {WITH_MEDIA: True})) if self._needs_curves else ()
        curves = {run.name: run for run in stored}
        return [
            self._completed(run, curves.get(run.survey.name) or _unread(run, ""), edit, reporter)
            if _is_selected(self._selection, run.names, Matches())
            else edit
            for run, edit in planned
        ]

    def _completed(self, run: SurveyedRun, stored: Run, edit: Edit, reporter: Reporter) -> Edit:
        label, said = run.survey.label, Reporter()
        edit = replace(edit, steps=self._axis.as_edit(stored, said, Matches(), run.reserved_tags, label)[1].steps)
        for notice in (notice for notice in said.notices if notice.is_warning):
            reporter.notify(notice.kind, notice.message, path=label)
        try:
            cuts = _thinning(stored, edit, self._most) if self._most else {}
        except UnfitError as error:
            raise TbbridgeError(f"{label}: {error}") from error
        if unsure := [key.tag for key in cuts if len(stored.series[key.tag]) != run.survey.counts[key]]:
            raise TbbridgeError(f"{label}: cannot thin {listed(unsure)}, which is damaged or still being written")
        return replace(edit, cuts=cuts)


def _thinning(stored: Run, edit: Edit, most: int) -> dict[Key, Cut]:
    """The cuts of the stored curves that thin those which `edit` leaves.

    A merged curve is thinned as one. So the points are numbered, and the numbers are taken through the same edit.
    """
    ends = np.cumsum([len(curve) for curve in stored.series.values()], dtype=np.int64).tolist()
    spans = {tag: slice(end - len(curve), end) for (tag, curve), end in zip(stored.series.items(), ends, strict=True)}
    numbers = np.arange(stored.points, dtype=np.float64)
    numbered = {tag: Series(curve.steps, curve.wall_times, numbers[spans[tag]]) for tag, curve in stored.series.items()}
    origins = edit_curves(Run("", numbered), replace(edit, factors={})).series
    is_kept = np.zeros(stored.points, np.bool_)
    for tag, curve in edit_curves(stored, edit).series.items():
        is_kept[origins[tag].values[landmarks(curve.values, most)].astype(np.int64)] = True
    return {
        Key(tag, SCALAR): partial(drop_marked, ~is_kept[span]) for tag, span in spans.items() if not is_kept[span].all()
    }
