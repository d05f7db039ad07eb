"""The shared options of one command, checked once and then applied to each run."""

from __future__ import annotations

import functools
import pkgutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from tbbridge.bridges.transforms.groups import JoinPattern
from tbbridge.bridges.transforms.options import (
    DERIVING_STAGES,
    FILTERS,
    HPARAM_STAGES,
    OPTIONS,
    RESHAPING_STAGES,
    SELECTING_STAGES,
    SPANNING_STAGES,
    GivenOptions,
)
from tbbridge.bridges.transforms.stage import Matches, Stage, StageContext, goes_back, leading_series, points_lost
from tbbridge.model import Run
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.options import Option
from tbbridge.wording import listed

if TYPE_CHECKING:
    from tbbridge.formats.rewriting import Edit

_NOUNS = {"join": "run", "runs": "run", "rename_run": "run", "keep_hparams": "hparam"}


class Plan:
    """Raises UsageError for options that make no sense. Can be pickled and sent to a worker."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        given = GivenOptions(options)
        self.options = dict(options)
        self._in_use = [option for option in OPTIONS if option.name in given]
        self.join = JoinPattern(given["join"]) if "join" in given else None
        if self.join:
            given.patterns.append(("join", self.join))
        self._restarts = given.get("restarts")
        self._runs = given.all_patterns("runs")
        self._on_hparams: list[Stage] = _load(HPARAM_STAGES, given)
        self._deriving: list[Stage] = _load(DERIVING_STAGES, given)
        self._filters = _load(FILTERS, given)
        self._selecting: list[Stage] = _load(SELECTING_STAGES, given)
        self._reshaping: list[Stage] = _load(RESHAPING_STAGES, given)
        self._across = _load(SPANNING_STAGES, given)
        self._patterns, self._checks = given.patterns, given.checks
        self.spans_runs = bool(self._across)
        self.changes_nothing = not self.first_option_outside({"regex"})

    def first_option_outside(self, allowed: Collection[str]) -> Option | None:
        """The first option in use that is not among the `allowed`."""
        return next(iter(self.options_outside(allowed)), None)

    def options_outside(self, allowed: Collection[str]) -> list[Option]:
        return [option for option in self._in_use if option.name not in allowed]

    def may_want(self, run_name: str) -> bool:
        """False only for a run that need not be read."""
        return not self._runs or self._restarts == "split" or any(pattern.matches(run_name) for pattern in self._runs)

    def wants_run(self, name: str, matches: Matches) -> bool:
        chosen = [matches.select("runs", pattern, [name]) for pattern in self._runs]
        return not chosen or any(chosen)

    def apply(self, run: Run, reporter: Reporter, matches: Matches) -> list[Run]:
        """What becomes of one run: nothing if it is deselected or emptied, several runs after a split."""
        return list(self._through_stages(StageContext(run, _subject(run), reporter, matches, frozenset(), [])))

    def as_edit(
        self, run: Run, reporter: Reporter, matches: Matches, reserved_tags: frozenset[str], subject: str = ""
    ) -> tuple[Run | None, Edit]:
        """For a plan of `BY_RECORD` options: what becomes of one run, and the edit that does the same to its records.

        The decisions need only the run's `contents`, so its curves may be left unread.
        """
        from tbbridge.formats.rewriting import Edit

        context = StageContext(run, subject or _subject(run), reporter, matches, reserved_tags, [])
        return next(self._through_stages(context), None), functools.reduce(Edit.then, context.edits, Edit())

    def across(self, runs: Iterable[Run], reporter: Reporter) -> Iterator[Run]:
        """The last stage, which needs every run."""
        for stage in self._across:
            runs = stage(runs, reporter)
        return iter(runs)

    def check(self, matches: Matches, reporter: Reporter, tag_noun: str = "tag", only: Collection[str] = ()) -> None:
        """After the last run, raise for the first pattern that matched nothing: of any option, or `only` of these.

        An item that matched nothing, as in `loss;typo`, gets a warning.
        """
        for check in () if only else self._checks:
            check(matches)
        for option, pattern in self._patterns:
            if option in only or not only:
                noun = _NOUNS.get(option, tag_noun)
                matches.require(option, pattern, noun, reporter, functools.partial(self._hint, option, noun))

    def _hint(self, option: str, noun: str, text: str, known: Collection[str]) -> str:
        from tbbridge.bridges.transforms.origins import hint_for

        return hint_for(self.options, option, noun, text, known)

    def _through_stages(self, stored: StageContext) -> Iterator[Run]:
        for stage in self._on_hparams if self.may_want(stored.whole.name) else ():
            stored = stored._replace(whole=stage(stored.whole, stored))
        for run in self._wanted_attempts(stored):
            context = stored if run is stored.whole else stored._replace(whole=run, subject=_subject(run))
            for stage in self._deriving:
                context = context._replace(whole=(run := stage(run, context)))
            verdicts = [holds(run, context) for holds in self._filters]  # each must see every run's names
            if not all(verdicts):
                continue
            for stage in self._selecting:
                run = stage(run, context)
            if self._selecting and not run.series and context.reserved_tags >= {entry.tag for entry in run.contents}:
                continue
            if not self._restarts:
                _advise_on_restarts(run, context)
            elif self._restarts == "stitch":
                _note_stitching(stored.whole, run, context)
            for stage in self._reshaping:
                run = stage(run, context)
            yield run

    def _wanted_attempts(self, context: StageContext) -> list[Run]:
        run = context.whole
        wholly_wanted = self.wants_run(run.name, context.matches)
        if not (self._restarts and self.may_want(run.name) and any(map(goes_back, leading_series(run)))):
            return [run] if wholly_wanted else []
        from tbbridge.bridges.transforms.restarts import RESOLUTIONS

        attempts = RESOLUTIONS[self._restarts](run, context)
        return [attempt for attempt in attempts if self.wants_run(attempt.name, context.matches) or wholly_wanted]


def _subject(run: Run) -> str:
    return f"run {run.name!r}"


def _load(table: Mapping[str, tuple[str, ...]], given: GivenOptions) -> list[Any]:
    """The stages that the options call for. The modules of the others are not imported."""
    makers = [maker for maker, options in table.items() if any(name in given for name in options)]
    return [stage for maker in makers for stage in pkgutil.resolve_name(f"{__package__}.{maker}")(given)]


def _note_stitching(stored: Run, selected: Run, context: StageContext) -> None:
    """Every curve helps to find the restarts, but only the selected tags concern the user."""
    curves = {tag: stored.series[tag] for tag in selected.series if tag in stored.series}
    media = stored.media.with_series({key: stored.media.series[key] for key in selected.media.series})
    if lost := points_lost(Run(stored.name, curves, media=media), context.whole):
        context.notify(NoticeKind.PASSED_OVER, f"later attempts replace {lost}")


def _advise_on_restarts(run: Run, context: StageContext) -> None:
    tags = [tag for tag, curve in run.series.items() if goes_back(curve)]
    if tags:
        context.notify(
            NoticeKind.ADVICE,
            f"steps go back in {listed(tags)}, and every point is kept; "
            "--restarts stitch, split or continue sorts out a restarted run",
        )
