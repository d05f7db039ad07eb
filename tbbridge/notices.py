"""What the library has to say besides its result: typed notices, and progress."""

from __future__ import annotations

import enum
import warnings
from collections.abc import Iterable
from dataclasses import dataclass

from tbbridge.errors import DamageError


class NoticeKind(enum.Enum):
    DAMAGED = "damaged"  # bytes, rows or files that should hold data cannot be read
    UNREADABLE = "unreadable"  # a file or folder that may hold logs cannot be opened
    FAILED = "failed"  # one input gave an error, and the others go on
    CUT_TAIL = "cut-tail"  # the last record is unfinished, as it is while a job runs
    PASSED_OVER = "passed-over"  # something was not read, by rule
    OUTRANKED = "outranked"  # readable files were passed over for the event logs beside them
    INFERRED = "inferred"  # a guess was made; the message names the option that overrides it
    PRECISION = "precision"  # numbers changed on the way
    STEPS_GO_BACK = "steps-go-back"
    RENAMED = "renamed"  # the target forbids a name
    LEFT_OUT = "left-out"  # points or settings did not make it into the result
    CAUTION = "caution"  # the result is right, but may surprise or not show in a viewer
    ADVICE = "advice"


_NOTES = {NoticeKind.CUT_TAIL, NoticeKind.PASSED_OVER, NoticeKind.OUTRANKED, NoticeKind.INFERRED, NoticeKind.ADVICE}
#: The kinds which say that a source holds more than was read or written, each with its summary.
LOSSES = {
    NoticeKind.DAMAGED: "some input is damaged",
    NoticeKind.UNREADABLE: "some input cannot be read",
    NoticeKind.FAILED: "some input cannot be read",
    NoticeKind.CUT_TAIL: "some input is unfinished",
    NoticeKind.PASSED_OVER: "some input was passed over",
    NoticeKind.OUTRANKED: "some input was passed over",
    NoticeKind.LEFT_OUT: "some data was left behind",
    NoticeKind.PRECISION: "some numbers changed",
}


@dataclass(frozen=True)
class Notice:
    """One remark. `message` does not repeat `path` or `run`; `span` is a byte range, end excluded.

    Where `message` counts files, runs or the like and gives only the first, `names` may hold them all.
    """

    kind: NoticeKind
    message: str
    path: str | None = None
    run: str | None = None
    span: tuple[int, int] | None = None
    names: tuple[str, ...] = ()

    @property
    def is_warning(self) -> bool:
        return self.kind not in _NOTES

    def __str__(self) -> str:
        subject = self.path or (self.run and f"run {self.run!r}")
        return f"{subject}: {self.message}" if subject else self.message


def losses_in(notices: Iterable[Notice]) -> list[Notice]:
    return [notice for notice in notices if notice.kind in LOSSES]


class TbbridgeWarning(UserWarning):
    """How warnings reach Python callers who pass no reporter."""


class Reporter:
    """Collects notices in `notices`. Override `show`, `begin`, `advance` and `end` to display things."""

    def __init__(self) -> None:
        self.notices: list[Notice] = []
        self.said_once: set[str] = set()

    def notify(
        self,
        kind: NoticeKind,
        message: str,
        *,
        path: str | None = None,
        run: str | None = None,
        span: tuple[int, int] | None = None,
        names: Iterable[str] = (),
    ) -> None:
        self.add(Notice(kind, message, path, run, span, tuple(names)))

    def add(self, notice: Notice) -> None:
        self.notices.append(notice)
        self.show(notice)

    def show(self, notice: Notice) -> None:
        """Called once for each notice."""

    def begin(self, activity: str, total_bytes: int) -> None:
        """A stretch of work starts."""

    def advance(self, size: int) -> None:
        """`size` more bytes of it are done."""

    def end(self) -> None:
        """The stretch of work is over."""


class _AsWarnings(Reporter):
    def add(self, notice: Notice) -> None:
        if notice.is_warning:
            warnings.warn(str(notice), TbbridgeWarning, stacklevel=3)


class Relay(Reporter):
    """Keeps the notices of one call and passes everything on to the caller's reporter.

    With no reporter to pass to, warnings go to Python's `warnings`. Under `strict`, damage raises.
    """

    def __init__(self, target: Reporter | None, *, strict: bool = False) -> None:
        super().__init__()
        self._target = _AsWarnings() if target is None else target
        self._strict = strict
        self.said_once = self._target.said_once

    def add(self, notice: Notice) -> None:
        if self._strict and notice.kind in (NoticeKind.DAMAGED, NoticeKind.UNREADABLE):
            raise DamageError(f"{notice} (--strict makes this an error)")
        self.notices.append(notice)
        self._target.add(notice)

    def begin(self, activity: str, total_bytes: int) -> None:
        self._target.begin(activity, total_bytes)

    def advance(self, size: int) -> None:
        self._target.advance(size)

    def end(self) -> None:
        self._target.end()
