"""search -> read -> transform each run -> (aggregate), for every command that reads curves."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tbbridge import storage
from tbbridge.bridges.sources.hparams import say_used
from tbbridge.bridges.sources.jobs import Job, formats_of, plan_jobs
from tbbridge.bridges.sources.joining import joined_by_name
from tbbridge.bridges.sources.request import Request
from tbbridge.bridges.sources.workers import Workers, workers_for
from tbbridge.bridges.transforms import Matches, Plan
from tbbridge.errors import (
    MissingExtraError,
    NoCurvesError,
    OutputError,
    RunsFailedError,
    SourceError,
    TbbridgeError,
    UsageError,
    is_out_of_memory,
    out_of_memory,
    reason,
)
from tbbridge.formats.inputs import Context
from tbbridge.model import Run
from tbbridge.notices import Notice, NoticeKind, Relay, Reporter, losses_in
from tbbridge.storage.locations import identity
from tbbridge.wording import counted, counted_kinds, listed

#: Does one job, yielding (run name, result). It runs in a worker, so it must pickle.
Task = Callable[[Job, Context, Matches], Iterator[tuple[str, Any]]]
#: Turns a transformed run into a result, in the worker that holds it.
Finish = Callable[[Run, Context], Any]


class Result(NamedTuple):
    job: Job | None  # None for a run made from several jobs, or from memory
    name: str
    value: Any


class Failure(NamedTuple):
    job: Job
    error: TbbridgeError


def _unchanged(run: Run, context: Context) -> Run:
    return run


@dataclass(frozen=True)
class ReadTask:
    """The work on one job: read its runs, apply the plan, and finish each."""

    plan: Plan
    finish: Finish = _unchanged

    def __call__(self, job: Job, context: Context, matches: Matches) -> Iterator[tuple[str, Any]]:
        for stored in job.read(context, matches):
            for run in self.plan.apply(stored, context.reporter, matches):
                yield run.name, self.finish(run, context)


#: What a job yields: (run name, result), and last the error that stopped it, if any.
_Yield = tuple[str, Any] | TbbridgeError


class _JobRunner(NamedTuple):
    task: Task
    options: Mapping[str, Any]
    strict: bool

    def run(self, job: Job, reporter: Reporter, matches: Matches) -> Iterator[_Yield]:
        """An error that concerns more than this job is raised instead."""
        try:
            yield from self.task(job, Context(Relay(reporter, strict=self.strict), self.options), matches)
        except (UsageError, OutputError, MissingExtraError, BrokenPipeError):
            raise
        except Exception as error:
            if os.environ.get("TBBRIDGE_DEBUG") and not isinstance(error, TbbridgeError):
                raise
            failure = _failure_of(job, error)
        else:
            return
        # Outside the handler, whose traceback holds on to all that the job has read.
        yield failure

    def run_batch(self, jobs: Sequence[Job]) -> tuple[list[tuple[list[_Yield], list[Notice]]], Matches]:
        """In a worker: what each job yields and says, and the patterns that matched."""
        matches, reporters = Matches(), [Reporter() for _ in jobs]
        pairs = zip(jobs, reporters, strict=True)
        return [(list(self.run(job, reporter, matches)), reporter.notices) for job, reporter in pairs], matches


def _failure_of(job: Job, error: Exception) -> TbbridgeError:
    if is_out_of_memory(error):
        return out_of_memory(job.label)
    if isinstance(error, TbbridgeError):
        return error
    fault = storage.redact(f"{type(error).__name__}: {reason(error)}")
    failure = SourceError(f"{job.label}: reading it as {job.parts[0].format} failed ({fault})")
    failure.__cause__ = error
    return failure


class Pipeline(contextlib.ExitStack):
    """One pass over a request's sources. Use it in a `with` block, and end with `raise_failures` or `completed`.

    Runs in memory have no jobs, and two of them may share a name only if the pipeline `allows_namesakes`.
    A job that fails does not stop the others: it is reported and kept in `failures`. Unless the pipeline
    `is_alone`, an option or pattern that it has no use for may be meant for another, and is let be.
    """

    def __init__(
        self, request: Request, reporter: Reporter, *, is_alone: bool = True, allows_namesakes: bool = False
    ) -> None:
        super().__init__()
        self.request = request
        self.reporter = reporter
        self.failures: list[Failure] = []
        self.losses: dict[Job, list[Notice]] = {}  # said while each job was read, and its runs were written
        self.matches = Matches()
        self._is_alone = is_alone
        self._allows_namesakes = allows_namesakes or request.plan.spans_runs
        self._origins: dict[str, Job] = {}
        self._saw_everything = True
        try:
            self.all_jobs = [] if request.held else plan_jobs(request, Relay(reporter, strict=request.strict), self)
            self.jobs = self._wanted_jobs()
            if is_alone and not request.held:
                self._note_idle_options()
        except BaseException:
            self.close()
            raise

    def _wanted_jobs(self) -> list[Job]:
        """The jobs that --run may select. Where paths show two runs of one name, they are refused before any work."""
        wanted, known = [], dict[str, Job]()
        for job in self.all_jobs:
            if job.is_one_known_run:
                if not self.request.plan.may_want(job.name):
                    self.matches.saw_run(job.name)
                    if job.join:
                        self.matches.select("join", job.join, [part.name for part in job.parts])
                    continue
                if job.files and known.setdefault(job.name, job) is not job:
                    raise _collision(job.name, known[job.name], job, renames_runs=False)
            wanted.append(job)
        return wanted

    def _note_idle_options(self) -> None:
        names = formats_of(self.all_jobs)
        for option, takers in self.request.reading_options:
            if set(takers).isdisjoint(names):
                message = (
                    f"{option.spelling} is for reading {', '.join(takers)}, and has no effect on {', '.join(names)}"
                )
                self.reporter.notify(NoticeKind.ADVICE, message)

    @property
    def source_identities(self) -> frozenset[str]:
        """The files that no output may replace."""
        return frozenset(identity(file.location) for job in self.all_jobs for file in (*job.files, *job.settings))

    @property
    def context(self) -> Context:
        return Context(self.reporter, self.request.format_options)

    def keep_only(self, jobs: list[Job]) -> None:
        """Leave the other jobs unread. A pattern may then match nothing, since it could have matched those."""
        self._saw_everything &= len(jobs) == len(self.jobs)
        self.jobs = jobs

    def reserve(self, name: str, job: Job) -> None:
        """Note that `job` gives the run `name`, which no other may."""
        if name in self._origins:
            raise _collision(name, self._origins[name], job, "rename_run" in self.request.plan.options)
        self._origins[name] = job

    def finished(self, finish: Finish = _unchanged, *, remote_output: bool = False) -> Generator[Result, None, None]:
        """Each transformed run, as `finish` leaves it."""
        plan = self.request.plan
        if not plan.spans_runs:
            yield from self._each_run(finish, remote_output)
            return
        for run in plan.across(self._all_or_none(), self.reporter):
            yield Result(None, run.name, finish(run, self.context))

    def _all_or_none(self) -> Iterator[Run]:
        """Every run, or an error if any input failed: a mean of fewer seeds would pass for the real one."""
        yield from (result.value for result in self._each_run(_unchanged))
        self.raise_failures()

    def _each_run(self, finish: Finish, remote_output: bool = False) -> Iterator[Result]:
        plan, names = self.request.plan, set[str]()
        if not self.request.held:
            yield from self.results(ReadTask(plan, finish), remote_output=remote_output)
            return
        held = self.request.held.runs(self.context)
        for given in joined_by_name(held, plan.join, self.reporter, self.matches) if plan.join else held:
            for run in plan.apply(given, self.reporter, self.matches):
                if run.name in names and not self._allows_namesakes:
                    raise UsageError(f"two runs are called {run.name!r}; the keys of a dict can name them")
                names.add(run.name)
                yield Result(None, run.name, finish(run, self.context))
        self._check_patterns()

    def results(self, task: Task, *, remote_output: bool = False) -> Generator[Result, None, None]:
        """What `task` yields for each job, in the jobs' order however many work at once."""
        runner = _JobRunner(task, self.request.format_options, self.request.strict)
        remote = remote_output or any(storage.is_url(source.location) for source in self.request.sources)
        with workers_for(self.request, self.jobs, self.reporter, remote=remote) as workers:
            self.reporter.begin("reading", sum(job.size for job in self.jobs))
            try:
                for job, yielded in self._on(workers, runner) if workers else self._in_turn(runner):
                    if isinstance(yielded, TbbridgeError):
                        self._fail(job, yielded)
                    else:
                        self.reserve(yielded[0], job)
                        yield Result(job, *yielded)
            finally:
                self.reporter.end()
        unused = {notice.path for losses in self.losses.values() for notice in losses}
        settings = (file.label for job in self._origins.values() for file in job.settings)
        say_used((label for label in settings if label not in unused), self.reporter)
        self._check_patterns()

    def _check_patterns(self) -> None:
        if self._is_alone and self._saw_everything and not self.failures:
            self.request.plan.check(self.matches, self.reporter)

    def _in_turn(self, runner: _JobRunner) -> Iterator[tuple[Job, _Yield]]:
        for job in self.jobs:
            with self._noting_losses(job):
                yield from ((job, yielded) for yielded in runner.run(job, self.reporter, self.matches))

    def _on(self, workers: Workers, runner: _JobRunner) -> Iterator[tuple[Job, _Yield]]:
        jobs = iter(self.jobs)
        sent = [job.with_absolute_paths() for job in self.jobs] if workers.is_foreign else self.jobs
        with contextlib.closing(workers.map_batches(runner.run_batch, sent)) as batches:
            for outcomes, matches in batches:
                self.matches.update(matches)
                for (yields, notices), job in zip(outcomes, jobs, strict=False):
                    with self._noting_losses(job):
                        for notice in notices:
                            self.reporter.add(notice)
                        self.reporter.advance(job.size)
                        yield from ((job, yielded) for yielded in yields)

    @contextlib.contextmanager
    def _noting_losses(self, job: Job) -> Iterator[None]:
        earlier = len(self.reporter.notices)
        yield
        if losses := losses_in(self.reporter.notices[earlier:]):
            self.losses[job] = losses

    def _fail(self, job: Job, error: TbbridgeError) -> None:
        if len(self.all_jobs) == 1:
            raise error
        self.failures.append(Failure(job, error))
        self.reporter.notify(NoticeKind.FAILED, str(error) if job.label in str(error) else f"{job.label}: {error}")

    def raise_failures(self, report: object = None) -> None:
        if self.failures:
            names = listed(failure.job.label for failure in self.failures)
            share, first = f"{len(self.failures):,} of {counted(len(self.jobs), 'input')}", self.failures[0].error
            raise RunsFailedError(f"{share} failed: {names}; the first: {first}", report) from first

    def completed(self, results: Iterable[Result], has_points: Callable[[Any], object]) -> Iterator[Result]:
        """The `results`, and after the last an error if any input failed or if no result `has_points`."""
        is_empty = True
        for result in results:
            is_empty = is_empty and not has_points(result.value)
            yield result
        self.raise_failures()
        if is_empty:
            raise self.no_curves()

    def no_curves(self, besides: Mapping[str, int] | None = None) -> NoCurvesError:
        """The error for a pass that gave no point. `besides` counts the other kinds of record that it met."""
        where = listed(storage.redact(source.location) for source in self.request.sources)
        if self.request.held:
            left = "" if self.request.plan.changes_nothing else " left after the options"
            return NoCurvesError(f"there are no points in the runs{left}")
        if not self.request.plan.changes_nothing:
            return NoCurvesError(f"no points in {where} are left after the options; `tbbridge ls` shows what it holds")
        only = f", only {counted_kinds(besides)}" if besides else ""
        return NoCurvesError(f"found no curves in {where}{only}")


def _collision(name: str, first: Job, second: Job, renames_runs: bool) -> TbbridgeError:
    if renames_runs:
        return SourceError(
            f"runs of {listed(dict.fromkeys([first.label, second.label]))} would share the name {name!r}; make "
            "--rename-run give each its own, or join them with --join or --as NAME PATH"
        )
    if first is second:
        return SourceError(f"{first.label}: two of its runs would both be called {name!r}; give them different names")
    one, other = first.parts[0].format, second.parts[0].format
    choice = f"choose one with --from {one} or --from {other}, or " if one != other else ""
    return SourceError(
        f"{first.label} ({one}) and {second.label} ({other}) would both be the run {name!r}; "
        f"{choice}name them with --as NAME PATH (the same NAME joins them)"
    )
