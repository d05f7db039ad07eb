"""Naming and reading the runs of any kind of store."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence

from tbbridge import storage
from tbbridge.errors import SourceError
from tbbridge.formats.inputs import Input
from tbbridge.formats.mlflow.database import open_store
from tbbridge.formats.mlflow.store import DEFAULT_EXPERIMENT, Listing, RunContent, StoredRun, as_series, is_database_uri
from tbbridge.formats.mlflow.tracking import parents_first, tracking_of
from tbbridge.formats.mlflow.unread import Carried, UnreadInStore
from tbbridge.model import SCALAR, Content, HParam, Run, Tracking
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import counted, counted_names, listed


def read_runs(source: Input, experiment: str | None, carried: Carried, reporter: Reporter) -> Iterator[Run]:
    """The runs of `experiment`, or of all."""
    label = storage.redact(source.location)
    with _listing(source, experiment, reporter) as listing:
        # A run that was to replace another takes its name only when it is whole.
        runs = sorted(listing.runs, key=lambda run: (run.is_unfinished, run.start_time, run.id))
        if experiment is not None:
            experiments = sorted({run.experiment for run in runs})
            if experiment not in experiments:
                others = f"; those with runs are {listed(experiments, 10)}" if experiments else ""
                raise SourceError(f"{label}: holds no runs of an experiment {experiment!r}{others}")
            runs = [run for run in runs if run.experiment == experiment]
        if deleted := sum(run.is_deleted for run in runs):
            reporter.notify(NoticeKind.PASSED_OVER, f"passed over {counted(deleted, 'deleted run')}", path=label)
        named = _named([run for run in runs if not run.is_deleted], label, reporter)
        if unfinished := [name for name, run in named.items() if run.is_unfinished]:
            message = (
                f"tbbridge has not finished writing {counted_names(unfinished, 'run')}, "
                "so points may be missing; run that conversion again"
            )
            reporter.notify(NoticeKind.DAMAGED, message, path=label, names=unfinished)
        unread = UnreadInStore(experiment, carried)
        trackings = _trackings(named) if carried.tracking else {}
        for name in parents_first(trackings) or sorted(named):
            run = named[name]
            content = run.load()._replace(tracking=trackings.get(name))
            unread.add(run, content)
            yield as_run(name, content)
        unread.report(listing.extras, label, reporter)


def as_run(name: str, content: RunContent) -> Run:
    params, metrics, tracking = content
    return Run(
        name,
        {key: as_series(points) for key, points in sorted(metrics.items()) if len(points)},
        {key: _as_hparam(value) for key, value in sorted(params.items())},
        contents=[Content(key, SCALAR, len(points), points.nbytes) for key, points in metrics.items()],
        tracking=tracking,
    )


def _trackings(named: Mapping[str, StoredRun]) -> dict[str, Tracking]:
    prefixes = _prefixes(named.values())
    return {name: tracking_of(run, is_in_name=bool(prefixes[run.experiment])) for name, run in named.items()}


@contextlib.contextmanager
def _listing(source: Input, experiment: str | None, reporter: Reporter) -> Iterator[Listing]:
    if source.is_folder and source.files:
        from tbbridge.formats.mlflow.folders import listing_of_folder

        yield listing_of_folder(source, reporter)
    elif source.files or is_database_uri(source.location):
        with open_store(source, reporter) as database:
            yield database.listing()
    else:
        from tbbridge.formats.mlflow.server import listing_of_server

        yield listing_of_server(source.location, experiment)


def _prefixes(runs: Iterable[StoredRun]) -> dict[str, str]:
    """What goes in front of the names of each experiment's runs."""
    experiments = {run.experiment for run in runs}
    return {name: "" if len(experiments) == 1 or name == DEFAULT_EXPERIMENT else f"{name}/" for name in experiments}


def _named(runs: Sequence[StoredRun], label: str, reporter: Reporter) -> dict[str, StoredRun]:
    """The runs by distinct names. Of several with one name the earliest keeps it, so a new run renames no old one."""
    prefixes = _prefixes(runs)
    wanted = [(prefixes[run.experiment] + (run.name or run.id), run) for run in runs]
    named = dict(reversed(wanted))
    repeated = [(name, run) for name, run in wanted if named[name] is not run]
    for name, run in repeated:
        short = f"{name}-{run.id[:8]}"
        named[f"{name}-{run.id}" if short in named else short] = run
    if repeated:
        reporter.notify(
            NoticeKind.INFERRED,
            f"several runs are called {listed(dict(repeated))}; all but the first get the start of their ID added",
            path=label,
        )
    return named


def _as_hparam(text: str) -> HParam:
    """A param as a number or truth value if Python prints that as the same text: `0.1`, but not `007` or `1e-3`."""
    if text in ("True", "False"):
        return text == "True"
    for kind in (int, float):
        try:
            number = kind(text)
        except ValueError:
            continue
        if str(number) == text and text != "nan":
            return number
    return text
