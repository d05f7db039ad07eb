"""Every failure the library raises. A message names the file, the cause and what to do."""

from __future__ import annotations

import errno
import importlib
import re
from types import ModuleType
from typing import Any

#: What is raised by text that is no JSON, or by JSON of another shape than its reader expects.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)
#: How threads, the loader, Arrow, HDF5, protobuf, zlib and zstd say that memory ran out, where it is no MemoryError.
_NO_MEMORY = (
    r"can't start new thread|Failed to launch worker thread|failed to map segment|std::bad_alloc|"
    r"[mr]e?alloc of size \d+ failed|memory allocation failed|Arena alloc failed|^Error -4 |Allocation error"
)


class TbbridgeError(Exception):
    """Base of all errors that tbbridge raises on purpose."""


class UsageError(TbbridgeError, ValueError):
    """The options make no sense, whatever the files hold."""


class SourceError(TbbridgeError):
    """A source cannot be found or read."""


class NoCurvesError(SourceError):
    """The source was read and holds no curves."""


class DamageError(SourceError):
    """Damaged input, under `strict`."""


class LimitError(SourceError):
    """A source is over a limit on size, which `no_limits` lifts."""


class OutputError(TbbridgeError):
    """The output cannot be written, or writing it would destroy something."""


class RunsFailedError(TbbridgeError):
    """Some inputs failed and the others were done. After a conversion, `report` says which."""

    def __init__(self, message: str, report: Any = None) -> None:
        super().__init__(message)
        self.report = report


class OutOfMemoryError(TbbridgeError, MemoryError):
    """The machine ran out of memory, which is no fault of a source."""


class MissingExtraError(TbbridgeError, ImportError):
    """An optional package is needed."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import `module`, or say how to install the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise_if_out_of_memory(error)
        raise MissingExtraError(
            f"this needs the '{extra}' extra ({error}); install it with: pip install 'tbbridge[{extra}]'"
        ) from error


def is_out_of_memory(error: BaseException | None) -> bool:
    """Whether a lack of memory lies behind `error`, in whichever form a library reports it."""
    if error is None:
        return False
    if isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno == errno.ENOMEM):
        return True
    # Our own errors, and those about values, may quote a log that speaks of memory.
    is_said = not isinstance(error, TbbridgeError | ValueError) and re.search(_NO_MEMORY, str(error))
    return bool(is_said) or is_out_of_memory(error.__cause__)


def raise_if_out_of_memory(error: BaseException) -> None:
    """Call this before an error of a broad kind is put down to a file."""
    if is_out_of_memory(error):
        raise MemoryError(reason(error)) from error


def out_of_memory(label: str = "") -> OutOfMemoryError:
    """The error to show. `label` names the input that was being worked on, if that is known."""
    during = f" while working on {label}" if label else ""
    return OutOfMemoryError(f"ran out of memory{during}; try --jobs 1, fewer sources at a time, or a larger machine")


def reason(error: BaseException) -> str:
    """The cause of an error in a few words, without Python's decorations."""
    if isinstance(error, OSError) and error.strerror:
        may_be_open = getattr(error, "winerror", None) == 5  # what Windows says on replacing an open file too
        return f"{error.strerror.rstrip('.')}, or another program has it open" if may_be_open else str(error.strerror)
    return str(error) or type(error).__name__
