"""Sources that the caller holds in memory."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

from tbbridge.errors import UsageError
from tbbridge.formats.inputs import Context
from tbbridge.model import Run, Series, plain_hparam


class HasColumns(Protocol):
    """A pandas or Arrow table."""

    @property
    def columns(self) -> Any: ...


#: A run or a table, several, or a mapping whose keys become the names of the runs.
InMemory = Run | HasColumns | Iterable[Run | HasColumns] | Mapping[str, Run | HasColumns]


@dataclass(frozen=True)
class Held:
    """The caller's runs or tables. A generator of them is taken an item at a time, and once."""

    given: Any

    def runs(self, context: Context) -> Iterator[Run]:
        for name, item in _named_items(self.given):
            if _is_frame(item):
                yield from _runs_in_frame(item, name, context)
            else:
                yield _checked_copy(item, name)


def paths_or_held(source: Any) -> tuple[Any, Held | None]:
    """The paths in `source`, or else what it holds in memory. Its first item decides."""
    if isinstance(source, Held):
        return (), source
    if isinstance(source, Iterator):
        ahead = list(itertools.islice(source, 1))
        source = itertools.chain(ahead, source)
    else:
        ahead = [item for _, item in itertools.islice(_named_items(source), 1)]
    return ((), Held(source)) if any(map(_is_data, ahead)) else (source, None)


def _is_data(item: object) -> bool:
    return isinstance(item, Run) or _is_frame(item)


def _is_frame(item: object) -> bool:
    """A pandas series of paths is a list of sources, and one of numbers is a curve."""
    if hasattr(item, "to_frame"):
        return getattr(getattr(item, "dtype", None), "kind", "O") in "fiub"
    return hasattr(item, "columns") or hasattr(item, "read_next_batch")


def _runs_in_frame(frame: Any, name: str | None, context: Context) -> Iterator[Run]:
    """A lone run takes the `name`, and several go below it."""
    from tbbridge.formats.tables.memory import runs_in_frame

    runs = runs_in_frame(frame, "the table" if name is None else f"the table {name!r}", context)
    for run in runs:
        below = name if name is None or len(runs) == 1 else f"{name}/{run.name}".removesuffix("/")
        yield _checked_copy(run, below)


def _named_items(given: Any) -> Iterable[tuple[str | None, Any]]:
    if _is_data(given) or isinstance(given, str) or not isinstance(given, Iterable):
        return [(None, given)]
    return given.items() if isinstance(given, Mapping) else ((None, item) for item in given)


def _checked_copy(run: Run, name: str | None) -> Run:
    """The caller's run as the model has it. Settings such as lists, paths and None become text.

    It is a copy, since a generator may refill its arrays for the next run while a sink or --aggregate holds this one.
    """
    if not isinstance(run, Run):
        raise UsageError(f"expected a tbbridge.Run, or a pandas or Arrow table, not {type(run).__name__}")
    for tag, series in run.series.items():
        if not isinstance(tag, str) or not isinstance(series, Series):
            raise UsageError(
                f"run {run.name!r}: series must map text to tbbridge.Series, but has {tag!r}: {type(series).__name__}"
            )
    hparams = {str(key): plain_hparam(value) for key, value in run.hparams.items()}
    curves = {tag: copy.deepcopy(series) for tag, series in run.series.items()}
    name = str(run.name if name is None else name) or "."
    return replace(run, name=name, series=curves, hparams=hparams, doubts=dict(run.doubts))
