"""Editing logs record by record: what a format must offer, and what it is asked to do.

A `Log` is surveyed first. From the surveys a bridge works out an `Edit` for each run, and the log answers with a `Step`
for each of its files. Formats write nothing themselves, so the same code serves an edit in place and a copy.
"""

from __future__ import annotations

import collections
import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tbbridge.arrays import HIGHEST_STEP, Integers, Mask
from tbbridge.errors import TbbridgeError
from tbbridge.formats.inputs import Input
from tbbridge.limits import IN_BULK
from tbbridge.model import SCALAR, TIMELESS, HParam, Key, Run, RunFiles
from tbbridge.notices import Notice, Relay, Reporter
from tbbridge.patterns import StepRange
from tbbridge.storage import File

#: Which values of one series to drop, given their places in it (from 0, across the run's files) and their steps.
Cut = Callable[[Integers, Integers], Mask]
#: From the stored steps of a run to its new steps. Raises UnfitError for a step that has no place.
StepChange = Callable[[Integers], Integers]
#: Sees the steps and wall times of a series, a stretch at a time, in stored order.
Watcher = Callable[["Survey", "Key", Integers, NDArray[np.float64]], None]

_BLOCK_SIZE = 1 << 20


class UnfitError(TbbridgeError):
    """A record cannot be edited as asked. The message lacks the file, which the caller knows."""


def drop_all(places: Integers, steps: Integers) -> Mask:
    """The `Cut` that removes a series altogether."""
    return places >= 0


@dataclass(frozen=True)
class StepCut:
    """The `Cut` of the values inside a range of steps, or outside it. Values from the place `spared` on stay."""

    steps: StepRange
    outside: bool = False
    spared: int = HIGHEST_STEP

    def __call__(self, places: Integers, steps: Integers) -> Mask:
        chosen: Mask = ((steps >= self.steps.first) & (steps <= self.steps.last)) != self.outside
        return chosen & (places < self.spared)


def drop_marked(marks: Mask, places: Integers, steps: Integers) -> Mask:
    """With `marks` bound, one for each value of a series, the `Cut` of those that are marked."""
    return marks.take(places, mode="clip")


def _either(first: Cut, second: Cut, places: Integers, steps: Integers) -> Mask:
    return first(places, steps) | second(places, steps)


def _at_new_steps(change: StepChange, cut: Cut, places: Integers, steps: Integers) -> Mask:
    return cut(places, change(steps))


def _in_turn(first: StepChange, second: StepChange, steps: Integers) -> Integers:
    return second(first(steps))


@dataclass(eq=False)
class Survey:
    """How many values each series of one run has. `name` is the run's name as it is stored, if it is."""

    label: str
    name: str = ""
    counts: collections.Counter[Key] = field(default_factory=collections.Counter)


@dataclass
class Condition:
    """How sound one file is. `damaged` counts bytes, and `first_damage` is the byte range of the first fault."""

    last_time: float | None = None
    has_records: bool = False
    damaged: int = 0
    first_damage: tuple[int, int] | None = None
    is_cut: bool = False  # an unfinished last record is all that is wrong
    is_badly_packed: bool = False  # it is compressed, and not all of it can be unpacked

    @property
    def is_sound(self) -> bool:
        return not (self.first_damage or self.is_badly_packed)

    @property
    def is_unreadable(self) -> bool:
        return not (self.is_sound or self.has_records or self.is_cut)

    def add_damage(self, start: int, end: int, *, is_cut: bool = False) -> None:
        self.is_cut = is_cut and not self.first_damage
        self.first_damage = self.first_damage or (start, end)
        self.damaged += end - start


@dataclass(frozen=True)
class Edit:
    """What to do to one run. Tags are given as they are stored, and `cuts` see the stored steps.

    `steps` moves the values of every kind but the `TIMELESS` ones.

    `names` maps every tag of the whole command to its name afterwards, for records that refer to tags of any run.
    Likewise, `declared` has the hparams that any run gets, for records that list the hparams of all runs.
    `repair` leaves damage out, and `join` asks for a run that the format's viewer shows whole.
    """

    renames: Mapping[str, str] = field(default_factory=dict)
    names: Mapping[str, str] = field(default_factory=dict)
    factors: Mapping[str, float] = field(default_factory=dict)
    cuts: Mapping[Key, Cut] = field(default_factory=dict)
    repair: bool = False
    join: bool = False
    steps: StepChange | None = None
    hparams: Mapping[str, HParam] = field(default_factory=dict)
    declared: Mapping[str, HParam] = field(default_factory=dict)

    def then(self, later: Edit) -> Edit:
        """This edit and then `later` as one. `later` sees the tags and steps that this edit leaves."""
        origins: dict[str, list[str]] = {}
        for old, new in self.renames.items():
            origins.setdefault(new, []).append(old)

        def stored(tag: str) -> list[str]:
            return origins.get(tag, []) + ([] if tag in self.renames else [tag])

        renames = {**self.renames, **{old: new for tag, new in later.renames.items() for old in stored(tag)}}
        factors = {old: self.factors.get(old, 1.0) * by for tag, by in later.factors.items() for old in stored(tag)}
        cuts = {Key(old, key.kind): cut for key, cut in later.cuts.items() for old in stored(key.tag)}
        steps = later.steps
        if self.steps:
            steps = partial(_in_turn, self.steps, steps) if steps else self.steps
            moved = {cut: partial(_at_new_steps, self.steps, cut) for cut in set(cuts.values()) - {drop_all}}
            cuts |= {key: moved.get(cut, cut) for key, cut in cuts.items() if self.moves(key)}
        both = {key: partial(_either, self.cuts[key], cuts[key]) for key in cuts.keys() & self.cuts.keys()}
        return replace(
            self,
            renames={old: new for old, new in renames.items() if old != new},
            factors={**self.factors, **factors},
            cuts={**self.cuts, **cuts, **both},
            steps=steps,
            hparams={**self.hparams, **later.hparams},
        )

    def scales(self, key: Key) -> bool:
        return key.kind == SCALAR and key.tag in self.factors

    def moves(self, key: Key) -> bool:
        return self.steps is not None and key.kind not in TIMELESS

    def changes(self, key: Key) -> bool:
        """Whether the values of this series that stay are renamed or rescaled."""
        return key.tag in self.renames or self.scales(key)


@dataclass
class Tally:
    """How many values of each series were renamed or rescaled and how many dropped, and which were rounded to zero.

    `moved` counts the values that got another step.
    """

    changed: collections.Counter[Key] = field(default_factory=collections.Counter)
    dropped: collections.Counter[Key] = field(default_factory=collections.Counter)
    vanished: set[str] = field(default_factory=set)
    moved: int = 0

    def update(self, other: Tally) -> None:
        self.changed.update(other.changed)
        self.dropped.update(other.dropped)
        self.vanished |= other.vanished
        self.moved += other.moved

    def add(self, key: Key, *, changed: int = 0, dropped: int = 0) -> None:
        if changed:
            self.changed[key] += changed
        if dropped:
            self.dropped[key] += dropped


class Piece(NamedTuple):
    """The next bytes of a rewritten file. The pieces before the first `changed` one equal the start of the old file."""

    data: bytes | memoryview
    changed: bool = True


class Keep(NamedTuple):
    file: File


class Replace(NamedTuple):
    file: File
    pieces: Iterator[Piece]


class Create(NamedTuple):
    """A new file called `name`, beside `file` and with its permissions."""

    file: File
    name: str
    pieces: Iterator[Piece]


class Remove(NamedTuple):
    file: File


Step = Keep | Replace | Create | Remove


class Log:
    """The files of one input. `files` lists every file that a rewrite may change or that a copy needs.

    A log can be pickled, also once it is surveyed.
    """

    files: Sequence[File]
    #: Tags that the viewer looks up by name.
    reserved_tags: frozenset[str]
    #: By file, once surveyed.
    conditions: dict[File, Condition]

    def survey(self, reporter: Reporter, watcher: Watcher | None = None) -> list[Survey]:
        """Read everything once, in bounded memory."""
        raise NotImplementedError

    def rewrite(self, edits: Sequence[Edit], tally: Tally, reporter: Reporter) -> Iterator[Step]:
        """The steps that carry out an edit for each survey, in an order that loses nothing if they are cut short.

        The caller must consume the pieces of one step before it asks for the next.
        """
        raise NotImplementedError

    def copier(self, survey: int, edit: Edit, tally: Tally, reporter: Reporter) -> Callable[[Run], RunFiles]:
        """What turns one surveyed run into the files of a copy.

        If the format's sink stages nothing in workers, the result must pickle, and `tally` be filled at once.
        """
        raise NotImplementedError


#: What `Format.rewriter()` returns. It may list folders, but reads no file yet.
Rewriter = Callable[[Input], Log]


class _Unpacking(Relay):
    """Passes progress on. The only notice that opening a file gives is of broken compression."""

    def __init__(self, reporter: Reporter, condition: Condition) -> None:
        super().__init__(reporter)
        self._condition = condition

    def add(self, notice: Notice) -> None:
        self._condition.is_badly_packed = True


def open_log(file: File, reporter: Reporter, condition: Condition | None = None) -> io.BufferedReader:
    """As `File.open`, but broken compression goes into `condition`, so that the caller reports it once."""
    return file.open(_Unpacking(reporter, condition or Condition()), limit=IN_BULK)


def plain_bytes(file: File, reporter: Reporter, most: int = 1 << 63) -> Iterator[bytes]:
    """The first `most` bytes of the file, decompressed, a block at a time."""
    with open_log(file, reporter) as stream:
        while block := stream.read(min(_BLOCK_SIZE, most)):
            most -= len(block)
            yield block
