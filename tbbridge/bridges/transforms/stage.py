"""What every stage of a plan is given, and the helpers they share."""

from __future__ import annotations

import collections
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from tbbridge.arrays import falls
from tbbridge.errors import TbbridgeError
from tbbridge.model import SCALAR, TIMELESS, Key, Run, Series
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.patterns import Hint, Pattern, nothing_matches, warn_of_idle_items
from tbbridge.wording import counted, listed

if TYPE_CHECKING:
    from tbbridge.formats.rewriting import Edit


# Enough names to suggest the nearest from, and few enough to send back from a worker.
_MOST_NAMES = 2000


class Matches:
    """The patterns that have matched so far, across all the runs of a command.

    Patterns are told apart by their option, since each option sees the names that the options before it left.
    """

    def __init__(self) -> None:
        self._matched: set[tuple[str, str]] = set()
        self._idle_items: dict[tuple[str, str], list[str]] = {}  # of each pattern, those that have not matched
        self._names: dict[str, dict[str, None]] = {}

    def select(self, option: str, pattern: Pattern, names: Collection[str]) -> list[str]:
        """The `names` that `pattern` means, noting the outcome."""
        key, chosen = (option, pattern.text), pattern.select(names)
        if chosen:
            self._matched.add(key)
        if self._idle_items.get(key) != [] and self._narrow(key, pattern.idle_items(names)):
            self._remember(option, names)
        return chosen

    def saw_run(self, name: str) -> None:
        """Note a run that was skipped unread."""
        self._remember("runs", [name])

    def note(self, option: str, text: str, name: str, *, is_found: bool) -> None:
        """Note whether `text`, which is no `Pattern`, was found in `name`."""
        if is_found:
            self._matched.add((option, text))
        else:
            self._remember(option, [name])

    def names_if_unmatched(self, option: str, text: str) -> Collection[str] | None:
        """The names that `text` was tried on, if there were any and it matched none."""
        return None if (option, text) in self._matched else self._names.get(option)

    def update(self, other: Matches) -> None:
        self._matched |= other._matched
        for key, items in other._idle_items.items():
            self._narrow(key, items)
        for option, names in other._names.items():
            self._remember(option, names)

    def require(self, option: str, pattern: Pattern, noun: str, reporter: Reporter, hint: Hint) -> None:
        """Raise if `pattern` matched nothing and is not optional, and warn of each of its items that did not."""
        key, known = (option, pattern.text), self._names.get(option, ())
        if key not in self._matched and not pattern.optional_in:
            raise nothing_matches(pattern.text, known, noun, hint)
        warn_of_idle_items(pattern, self._idle_items.get(key, [pattern.text]), known, reporter, noun, hint)

    def _narrow(self, key: tuple[str, str], idle_here: list[str]) -> list[str]:
        """Keep and return the items that were idle before and are idle here too."""
        self._idle_items[key] = [item for item in self._idle_items.get(key, idle_here) if item in idle_here]
        return self._idle_items[key]

    def _remember(self, option: str, names: Iterable[str]) -> None:
        known = self._names.setdefault(option, {})
        unknown = (name for name in names if name and name not in known)
        known.update(dict.fromkeys(islice(unknown, _MOST_NAMES - len(known))))


class StageContext(NamedTuple):
    """What a stage gets besides the run.

    `whole` is the run before any tag was deselected or renamed, and `subject` is its name in errors. `reserved_tags`
    are the tags that a viewer looks up by name. `edits` collects what the by-record stages have decided.
    """

    whole: Run
    subject: str
    reporter: Reporter
    matches: Matches
    reserved_tags: frozenset[str]
    edits: list[Edit]

    def notify(self, kind: NoticeKind, message: str) -> None:
        self.reporter.notify(kind, message, run=self.whole.name)

    def error(self, message: str) -> TbbridgeError:
        return TbbridgeError(f"{self.subject}: {message}")


Stage = Callable[[Run, StageContext], Run]


def with_curves(run: Run, curves: Mapping[str, Series]) -> Run:
    """`run` with these curves in place of its own. Empty ones go, with their `contents` and `doubts`."""
    series = {tag: curve for tag, curve in curves.items() if len(curve)}
    gone = run.series.keys() - series.keys()
    contents = [entry for entry in run.contents if entry.kind != SCALAR or entry.tag not in gone]
    doubts = {tag: doubt for tag, doubt in run.doubts.items() if tag in series}
    return replace(run, series=series, contents=contents, doubts=doubts)


def stepped_media(run: Run) -> dict[Key, Series]:
    return {key: series for key, series in run.media.series.items() if key.kind not in TIMELESS}


def stepped(run: Run) -> dict[Key, Series]:
    """All that a change of steps concerns: the curves and the media that have points."""
    return {Key(tag, SCALAR): curve for tag, curve in run.series.items() if len(curve)} | stepped_media(run)


def with_stepped(run: Run, series: Mapping[Key, Series]) -> Run:
    """`run` with `series` in place of those that `stepped` gives."""
    curves = {key.tag: each for key, each in series.items() if key.kind == SCALAR}
    media = {key: each for key, each in run.media.series.items() if key.kind in TIMELESS}
    return with_media(with_curves(run, curves), media | {key: series[key] for key in series if key.kind != SCALAR})


def with_media(run: Run, media: Mapping[Key, Series]) -> Run:
    """`run` with these media in place of its own, and its `contents` in step with them."""
    lost = {key: len(series) - len(media.get(key, ())) for key, series in run.media.series.items()}
    contents = [
        entry._replace(records=entry.records - count)
        for entry in run.contents
        if not (count := lost.get(Key(entry.tag, entry.kind)) or 0) or count < entry.records
    ]
    return replace(run, media=run.media.with_series(media), contents=contents)


def on_each_curve(change: Callable[..., Series], *arguments: object) -> Stage:
    """The stage that replaces every curve by `change(*arguments, curve)`."""
    return partial(_change_curves, partial(change, *arguments))


def _change_curves(change: Callable[[Series], Series], run: Run, context: StageContext) -> Run:
    return with_curves(run, {tag: change(curve) for tag, curve in run.series.items() if len(curve)})


def points_lost(before: Run, after: Run) -> str:
    """`50 points of 'loss', 'lr' and 2 media records of 'samples'`, or an empty string."""
    curves = {tag: len(curve) - len(after.series.get(tag, ())) for tag, curve in before.series.items()}
    media = collections.Counter[str]()
    for key, series in before.media.series.items():
        media[key.tag] += len(series) - len(after.media.series.get(key, ()))
    return " and ".join(
        f"{counted(sum(lost.values()), noun)} of {listed(tag for tag in lost if lost[tag])}"
        for noun, lost in (("point", curves), ("media record", media))
        if any(lost.values())
    )


def leading_series(run: Run) -> Collection[Series]:
    """The series that show where a run starts and restarts: its curves, or its media if it has none."""
    return (run.series or stepped_media(run)).values()


def goes_back(curve: Series) -> bool:
    return bool(falls(curve.steps).any())
