"""What only some formats can do. A format has an ability by having its methods."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from tbbridge.formats.inputs import Context
from tbbridge.model import Run
from tbbridge.notices import Reporter
from tbbridge.storage import File


class Follower(Protocol):
    """Reads a source as it grows."""

    def feed(self, data: bytes, arrival: float | None = None) -> None:
        """Take the next bytes. `arrival` is when they were written, if that is known."""

    def close(self) -> None:
        """The source has ended, so an unfinished last record is complete."""

    def snapshot(self, reporter: Reporter) -> Run:
        """All that is known so far. Raises NoCurvesError while that is nothing."""


@runtime_checkable
class Followable(Protocol):
    def open_follower(self, label: str, context: Context) -> Follower: ...


@runtime_checkable
class Appendable(Protocol):
    """Stores a run as one file of records, which its viewer goes on reading as the file grows."""

    def file_name(self, start_time: int) -> str:
        """A later time gives a name that sorts later."""

    def encode_addition(self, run: Run, reporter: Reporter) -> Iterable[bytes]:
        """Records that add the points and hparams of `run` to such a file."""


class KindOfLine(NamedTuple):
    """`numbers` pairs the name of each number with what it was taken for."""

    lines: int
    example: str
    numbers: list[tuple[str, str]]
    steps: str = ""  # where they come from
    reasons: Sequence[str] = ()  # for each of `numbers`, the rule that decided and any doubt


class Explanation(NamedTuple):
    """How a text was read. `unread` lists the kinds of line with numbers that gave nothing, likeliest curves first."""

    label: str
    lines: int
    run: Run
    read: list[KindOfLine]
    unread: list[KindOfLine]
    #: An option that would read one of the unread kinds.
    suggestion: str
    #: The reading as the text of a dialect file.
    dialect: str = ""
    #: For a notebook, the explanation of each cell. The notebook's `run` then has tags such as `cell12/loss`.
    parts: Sequence[Explanation] = ()


@runtime_checkable
class Explainable(Protocol):
    def explain(self, file: File, context: Context) -> Explanation: ...
