"""The list of what sources hold beyond their curves as read: `--verify` did not carry it, `diff` did not compare it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from tbbridge.bridges.sources.request import Request
from tbbridge.bridges.transforms.options import LOSSLESS
from tbbridge.model import SCALAR, Media, Run
from tbbridge.notices import Notice, NoticeKind, losses_in
from tbbridge.options import SelectingOption
from tbbridge.wording import counted_names, counted_values, listed

HPARAM = "hparam"


def count_besides_curves(run: Run, *, hparams: bool, but_for: Media | None = None) -> dict[str, int]:
    """The run's records that are no scalars by kind, `but_for` some media, and its `hparams` if asked."""
    counts = Counter[str]()
    for content in run.contents:
        counts[content.kind] += content.records if content.kind != SCALAR else 0
    for key, series in but_for.series.items() if but_for else ():
        counts[key.kind] -= len(series)
    return dict(+counts) | ({HPARAM: len(run.hparams)} if hparams and run.hparams else {})


def of_runs(what: str, runs: Iterable[str], kind: NoticeKind = NoticeKind.LEFT_OUT) -> Notice:
    names = tuple(runs)
    return Notice(kind, f"{what} of {counted_names(names, 'run')}", names=names)


def records_omitted(counts_by_run: Mapping[str, Mapping[str, int]]) -> Iterator[Notice]:
    """An entry for each kind of record."""
    for kind in dict.fromkeys(kind for counts in counts_by_run.values() for kind in counts):
        amounts = {run: counts[kind] for run, counts in counts_by_run.items() if kind in counts}
        yield of_runs(counted_values(sum(amounts.values()), kind), amounts)


def omissions(records: Iterable[Notice], notices: Iterable[Notice], request: Request) -> list[Notice]:
    """The whole list: the options that change points, the `records`, and the losses among the `notices`."""
    entries = []
    selecting = [option for option, _ in request.reading_options if isinstance(option, SelectingOption)]
    if options := ", ".join(
        option.spelling for option in (*selecting, *request.plan.options_outside(LOSSLESS | {"join"}))
    ):
        entries.append(Notice(NoticeKind.LEFT_OUT, f"whatever the options select away or change ({options})"))
    alike: dict[tuple[NoticeKind, str, bool], list[Notice]] = {}
    for loss in dict.fromkeys(losses_in(notices)):
        alike.setdefault((loss.kind, loss.message, loss.path is None), []).append(loss)
    return [*entries, *records, *map(_as_one, alike.values())]


def _as_one(alike: list[Notice]) -> Notice:
    """One entry for the same words said of many files or runs."""
    first = alike[0]
    subjects = tuple(dict.fromkeys(filter(None, (notice.path or notice.run for notice in alike))))
    if len(subjects) < 2:
        return first
    return Notice(first.kind, f"{'' if first.path else 'runs '}{listed(subjects)}: {first.message}", names=subjects)
