"""Sending jobs to threads, processes or a Dask cluster."""

from __future__ import annotations

import contextlib
import itertools
import os
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar

from tbbridge import storage
from tbbridge.bridges.sources.request import Request
from tbbridge.errors import TbbridgeError, import_extra, is_out_of_memory, out_of_memory, reason
from tbbridge.notices import Notice, NoticeKind, Reporter
from tbbridge.parallel import in_order

if TYPE_CHECKING:
    from concurrent.futures import Executor


class Work(Protocol):
    @property
    def size(self) -> int:
        """The bytes to be read."""


Job = TypeVar("Job", bound=Work)
R = TypeVar("R")

# Below both of these, starting workers takes longer than they save.
_BYTES_WORTH_WORKERS = 16 << 20
_JOBS_WORTH_WORKERS = 200
# A smaller job is mostly Python, for which threads only wait on each other.
_JOB_BYTES_WORTH_THREADS = 1 << 20
# Small jobs travel together, since each hand-over costs about as much as reading a small run.
_BATCH_BYTES = 4 << 20
_BATCH_JOBS = 32
_REMOTE_THREADS = 8
_MOST_PROCESSES_ON_WINDOWS = 61  # ProcessPoolExecutor refuses more


class Workers(NamedTuple):
    executor: Executor
    width: int
    is_foreign: bool = False  # the workers may have another current folder

    def map_batches(self, function: Callable[[list[Job]], R], jobs: Sequence[Job]) -> Generator[R, None, None]:
        """`function` of each batch of jobs, in order."""
        from concurrent.futures import BrokenExecutor

        try:
            yield from in_order(self.executor, function, _batches(jobs, self.width), 2 * self.width - 1)
        except (TbbridgeError, BrokenPipeError):
            raise
        except BrokenExecutor as error:
            raise TbbridgeError(
                "a worker ended abruptly, most likely killed by the system because memory ran out; try --jobs 1"
            ) from error
        except Exception as error:
            if is_out_of_memory(error):
                raise out_of_memory() from error
            raise TbbridgeError(
                f"a worker failed ({type(error).__name__}: {reason(error)}); if memory ran out, try --jobs 1"
            ) from error


def each_result(
    task: Callable[[Job, Reporter], R], jobs: Sequence[Job], workers: Workers | None, reporter: Reporter
) -> Iterator[R]:
    """`task` of each job, in order. What a worker has to say reaches `reporter` with its result."""
    if workers is None:
        yield from (task(job, reporter) for job in jobs)
        return
    with contextlib.closing(workers.map_batches(partial(_with_notices, task), jobs)) as batches:
        for (result, notices), job in zip(itertools.chain.from_iterable(batches), jobs, strict=True):
            for notice in notices:
                reporter.add(notice)
            reporter.advance(job.size)
            yield result


def _with_notices(task: Callable[[Job, Reporter], R], jobs: list[Job]) -> list[tuple[R, list[Notice]]]:
    reporters = [Reporter() for _ in jobs]
    return [(task(job, reporter), reporter.notices) for job, reporter in zip(jobs, reporters, strict=True)]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@contextlib.contextmanager
def workers_for(
    request: Request, jobs: Sequence[Work], reporter: Reporter, *, remote: bool
) -> Iterator[Workers | None]:
    """The workers for these jobs, or None where doing them in turn is quickest."""
    if request.scheduler:
        with _cluster(request.scheduler, reporter) as workers:
            yield workers._replace(width=request.jobs or workers.width)
        return
    if not isinstance(request.executor, str):
        yield Workers(request.executor, request.jobs or max(_cores(), 16), is_foreign=True)
        return
    # Waiting on a network needs no core, and its clients do not survive a fork.
    use_processes = request.executor == "processes" and not remote
    size = sum(job.size for job in jobs)
    if use_processes:
        pays = size >= _BYTES_WORTH_WORKERS or len(jobs) >= _JOBS_WORTH_WORKERS
    else:
        pays = remote or size >= max(_BYTES_WORTH_WORKERS, len(jobs) * _JOB_BYTES_WORTH_THREADS)
    width = min(len(jobs), request.jobs or (1 if not pays else _REMOTE_THREADS if remote else _cores()))
    if use_processes and sys.platform == "win32":
        width = min(width, _MOST_PROCESSES_ON_WINDOWS)
    if width <= 1:
        yield None
        return
    from concurrent.futures import ThreadPoolExecutor

    with _processes(width) if use_processes else ThreadPoolExecutor(width) as executor:
        yield Workers(executor, width)


@contextlib.contextmanager
def _processes(width: int) -> Iterator[Executor]:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    others = set(multiprocessing.active_children())
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    executor = ProcessPoolExecutor(width, context, initializer=_serve_parent)
    try:
        yield executor
    except BaseException:
        # They must be gone before staged files are cleared away, and an 80 GB file is not worth waiting for.
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()
            worker.join()
        executor.shutdown(wait=False)
        raise
    executor.shutdown()


def _serve_parent() -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""
    import multiprocessing
    import signal
    import threading

    def exit_with_parent() -> None:
        parent = multiprocessing.parent_process()
        if parent:
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=exit_with_parent, daemon=True).start()


@contextlib.contextmanager
def _cluster(address: str, reporter: Reporter) -> Iterator[Workers]:
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, set_as_default=False, timeout=20)
    except (OSError, ValueError) as error:
        raise TbbridgeError(f"{storage.redact(address)}: no Dask scheduler answers: {reason(error)}") from error
    with client:
        threads = sum(client.nthreads().values())
        if not threads:
            reporter.notify(NoticeKind.CAUTION, "has no workers yet; waiting for one", path=storage.redact(address))
        yield Workers(client.get_executor(pure=False), max(2, threads), is_foreign=True)


def _batches(jobs: Sequence[Job], width: int) -> Iterator[list[Job]]:
    most = min(_BATCH_JOBS, max(1, len(jobs) // (4 * width)))
    batch: list[Job] = []
    size = 0
    for job in jobs:
        batch.append(job)
        size += job.size
        if len(batch) >= most or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
