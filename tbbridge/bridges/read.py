"""Curves for Python callers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from tbbridge.bridges.options_file import takes_options_file
from tbbridge.bridges.sources.pipeline import Pipeline
from tbbridge.bridges.sources.request import AnySources, Request
from tbbridge.model import Run
from tbbridge.notices import Notice, Relay, Reporter
from tbbridge.wording import clipped, counted, first_few, html_table, listed, nearest_hint

_MOST_SHOWN, _LONGEST_SHOWN = 6, 40  # of the tags, and of the hparams, of a run in a notebook


class Runs(Mapping[str, Run]):
    """Runs by name, in the order found. `notices` holds what was said while reading them."""

    def __init__(self, runs: Iterable[Run] = (), notices: Iterable[Notice] = ()) -> None:
        self._runs = {run.name: run for run in runs}
        self.notices = list(notices)

    def __getitem__(self, name: str) -> Run:
        if name not in self._runs:
            raise KeyError(f"there is no run {name!r}; {nearest_hint(str(name), self._runs)}")
        return self._runs[name]

    def __contains__(self, name: object) -> bool:
        return name in self._runs

    def __iter__(self) -> Iterator[str]:
        return iter(self._runs)

    def __len__(self) -> int:
        return len(self._runs)

    def __repr__(self) -> str:
        return f"<Runs {listed(self, 5)}: {counted(sum(run.points for run in self.values()), 'point')}>"

    def _repr_html_(self) -> str:
        return html_table(("run", "points", "steps", "tags", "hparams"), map(_overview, self.values()))

    def to_arrow(self, *, wide: bool = False, hparams: bool = False) -> Any:
        """A `pyarrow.Table`: `run, tag, step, wall_time, value`, or with `wide` a column for each tag.

        `hparams` adds a column for each hparam.
        """
        from tbbridge.formats.tables.write.frames import to_arrow

        return to_arrow(list(self.values()), wide=wide, hparams=hparams)

    def to_pandas(self, *, wide: bool = False, hparams: bool = False) -> Any:
        """The same table as a `pandas.DataFrame`."""
        from tbbridge.formats.tables.write.frames import to_pandas

        return to_pandas(list(self.values()), wide=wide, hparams=hparams)


def _overview(run: Run) -> tuple[str, ...]:
    steps = [series.steps for series in run.series.values() if len(series)]
    extent = f"{min(each.min() for each in steps)}:{max(each.max() for each in steps)}" if steps else ""
    settings = [f"{name}={value}" for name, value in run.hparams.items()]
    lists = (first_few(each, _MOST_SHOWN, partial(clipped, most=_LONGEST_SHOWN)) for each in (run.series, settings))
    return run.name, f"{run.points:,}", extent, *lists


@takes_options_file("read")
def iter_runs(source: AnySources, *, reporter: Reporter | None = None, **options: Any) -> Iterator[Run]:
    """Yield the runs in `source` one at a time. `options` are those of the command line, as keywords.

    If some inputs fail, the others are yielded first, and then `RunsFailedError` is raised.
    """
    relay = Relay(reporter)
    return _runs(Request.build(source, options, relay), relay)


def _runs(request: Request, reporter: Reporter) -> Iterator[Run]:
    with Pipeline(request, reporter) as pipeline:
        yield from (result.value for result in pipeline.completed(pipeline.finished(), lambda run: run.points))


@takes_options_file("read")
def read(source: AnySources, *, reporter: Reporter | None = None, **options: Any) -> Runs:
    """All runs in `source`: a path or URL, a list of them, a mapping from run name to paths, or runs in memory."""
    relay = Relay(reporter)
    return Runs(list(iter_runs(source, reporter=relay, **options)), relay.notices)
