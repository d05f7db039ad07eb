"""`map` on an executor: results in order, with only a few held at a time."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Callable, Generator, Iterable
from typing import TYPE_CHECKING, TypeVar

from tbbridge import limits

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

T = TypeVar("T")
R = TypeVar("R")


def in_order(
    executor: Executor, function: Callable[[T], R], items: Iterable[T], ahead: int
) -> Generator[R, None, None]:
    """As `Executor.map`, but only `ahead` items are under way beyond the one awaited. A failure cancels the rest."""
    waiting: collections.deque[Future[R]] = collections.deque()
    try:
        for item in items:
            waiting.append(executor.submit(limits.for_workers(function), item))
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()


def on_threads(function: Callable[[T], R], items: Iterable[T], threads: int) -> Generator[R, None, None]:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        yield from in_order(pool, function, items, threads)


def map_ahead(function: Callable[[T], R], items: Iterable[T]) -> Generator[R, None, None]:
    """As `map`, but two threads work on later items while the caller uses a result. They start at the third item."""
    items = iter(items)
    yield from map(function, itertools.islice(items, 2 if pools_take_work() else None))
    if third := list(itertools.islice(items, 1)):
        yield from on_threads(function, itertools.chain(third, items), 2)


def pools_take_work() -> bool:
    """False while Python shuts down, as in an `atexit` handler, where executors refuse."""
    import threading

    return threading.main_thread().is_alive()
