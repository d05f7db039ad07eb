"""Curves for Python callers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tbbridge.bridges.options_file import takes_options_file
from tbbridge.bridges.sources.pipeline import Pipeline
from tbbridge.bridges.sources.request import AnySources, Request
from tbbridge.model import Run
from tbbridge.notices import Notice, Relay, Reporter
from tbbridge.wording import counted, listed


class Runs(Mapping[str, Run]):
    """Runs by name, in the order found. `notices` holds what was said while reading them."""

    def __init__(self, runs: Iterable[Run] = (), notices: Iterable[Notice] = ()) -> None:
        self._runs = {run.name: run for run in runs}
        self.notices = list(notices)

    def __getitem__(self, name: str) -> Run:
        return self._runs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._runs)

    def __len__(self) -> int:
        return len(self._runs)

    def __repr__(self) -> str:
        return f"<Runs {listed(self, 5)}: {counted(sum(run.points for run in self.values()), 'point')}>"

    def to_arrow(self, *, wide: bool = False) -> Any:
        """A `pyarrow.Table`: `run, tag, step, wall_time, value`, or with `wide` a column for each tag."""
        from tbbridge.formats.tables.write.frames import to_arrow

        return to_arrow(list(self.values()), wide=wide)

    def to_pandas(self, *, wide: bool = False) -> Any:
        """The same table as a `pandas.DataFrame`."""
        from tbbridge.formats.tables.write.frames import to_pandas

        return to_pandas(list(self.values()), wide=wide)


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
