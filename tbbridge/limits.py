"""Limits on size, which keep a small file from filling the memory or the disk, and the option that lifts them.

The limits on expansion are here, each other one is beside the code that it protects, and docs/limits.md lists them all.
Whether they are lifted is a context variable, as they apply far below any options: in archives, while recognising.
"""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Generator, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar

from tbbridge.errors import LimitError
from tbbridge.options import Option
from tbbridge.wording import byte_size

P = ParamSpec("P")
T = TypeVar("T")

NO_LIMITS = Option("no_limits", "Lift the limits on size, for a file that you trust.", bool)

_are_lifted = ContextVar("are_lifted", default=False)


def allowed(most: int) -> int:
    """`most`, or more than any file holds if the limits are lifted."""
    return sys.maxsize // 2 if _are_lifted.get() else most


def check(label: str, subject: str, amount: int, most: int, unit: str = "bytes") -> None:
    """Raise `LimitError` if `amount` is too much: "a.csv: a line is over the limit of 2 MB; ..."."""
    if amount > allowed(most):
        raise LimitError(f"{label}: {refusal(subject, most, unit)}")


def refusal(subject: str, most: int, unit: str = "bytes") -> str:
    limit = byte_size(most) if unit == "bytes" else f"{most:,} {unit}"
    return f"{subject} is over the limit of {limit}; if you trust the file, {NO_LIMITS.spelling} reads it"


@dataclass
class Expansion:
    """What a file may unpack to: up to `size` bytes in any case, and beyond that up to `times` its stored size."""

    size: int
    times: int

    def check(self, label: str, unpacked_size: int, stored_size: float) -> None:
        if unpacked_size > self.times * stored_size:
            check(label, f"its content, which unpacks to over {self.times:,} times its size,", unpacked_size, self.size)


#: For bytes that are held, or that take more memory once they are parsed.
IN_MEMORY = Expansion(250 * 10**6, 250)
#: For bytes that pass through or go to disk, and for numbers that unpack straight into arrays.
IN_BULK = Expansion(2 * 10**9, 1000)


@contextlib.contextmanager
def lifted(is_asked: bool = True) -> Iterator[None]:
    """No limits within the block, if that `is_asked`. A generator must not yield in the block."""
    token = _are_lifted.set(is_asked or _are_lifted.get())
    try:
        yield
    finally:
        _are_lifted.reset(token)


def liftable(function: Callable[P, T]) -> Callable[P, T]:
    """Makes the keyword `no_limits` take effect in `function`, and in the generator that it may return."""

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if not keywords.get(NO_LIMITS.name):
            return function(*arguments, **keywords)
        result = _call_lifted(function, *arguments, **keywords)
        return _each_lifted(result) if isinstance(result, Generator) else result

    return call


def for_workers(function: Callable[..., T]) -> Callable[..., T]:
    """`function` under the caller's limits, in whichever thread or process it runs."""
    return functools.partial(_call_lifted, function) if _are_lifted.get() else function


def _call_lifted(function: Callable[..., T], /, *arguments: Any, **keywords: Any) -> T:
    with lifted():
        return function(*arguments, **keywords)


def _each_lifted(items: Generator[T, None, None]) -> Iterator[T]:
    """The caller's own code, between two items, keeps its limits."""
    with contextlib.closing(items), contextlib.suppress(StopIteration):
        while True:
            yield _call_lifted(next, items)
