"""Every failure the library raises. A message names the file, the cause and what to do."""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import Any

#: What is raised by text that is no JSON, or by JSON of another shape than its reader expects.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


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


class MissingExtraError(TbbridgeError, ImportError):
    """An optional package is needed."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import `module`, or say how to install the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"this needs the '{extra}' extra ({error}); install it with: pip install 'tbbridge[{extra}]'"
        ) from error


def reason(error: BaseException) -> str:
    """The cause of an error in a few words, without Python's decorations."""
    if isinstance(error, OSError) and error.strerror:
        return str(error.strerror)
    return str(error) or type(error).__name__
