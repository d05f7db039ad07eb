"""One number of a line, and what the line says about it."""

from __future__ import annotations

import enum
from dataclasses import dataclass, replace
from typing import NamedTuple

from tbbridge.formats.conventions.words import Role


class Use(enum.Enum):
    """What a number is taken for."""

    CURVE = "curve"
    STEP = "step"
    EPOCH = "epoch"
    COUNTER = "counter"  # any other count
    TIME = "wall time"
    SETTING = "setting"
    LEFT_OUT = "left out"


class Decision(NamedTuple):
    """`rule` names the rule or dialect that decided. `doubt` says what was a guess, if anything."""

    use: Use
    rule: str
    doubt: str = ""


@dataclass
class Field:
    """A number of a line, with what the line says about it."""

    name: str
    slot: int
    role: Role
    place: int  # in the line
    suffix: str = ""  # tells the parts of one value apart: "/0", "/avg"
    total: int | None = None  # the slot of the 100 in `3/100`
    groups: int = 1  # how many masked numbers it takes: 2 for `1,024` or `0,5`
    unit: str = ""
    is_marked: bool = False  # by `:`, `=` or the like, so that its name is surely a name
    is_whole: bool = False  # as printed in the example
    is_prose: bool = False
    is_argument: bool = False  # of a call such as `Namespace(lr=0.1)`
    context: str = ""  # the words between the number before it and its name
    phase: str = ""  # goes in front of the tag
    hint: str = ""  # goes in front of the tag if another curve has the same name
    labels: tuple[int, ...] = ()  # slots of the numbers within its name
    terms: tuple[tuple[int, float], ...] = ()  # the slots and factors that add up to it: `1m 09s` in seconds
    doubt: str = ""  # if its name is a guess
    pinned: Decision | None = None  # by a dialect or --pattern; a curve's tag is then final

    @property
    def tag(self) -> str:
        return f"{self.phase}/{self.name}{self.suffix}" if self.phase else self.name + self.suffix

    def part(self, slot: int, suffix: str) -> Field:
        """The field for a further number under this name: the 0.4 of `loss 0.3 (0.4)`."""
        context = self.context if slot == self.slot else ""
        return replace(self, slot=slot, suffix=suffix, total=None, groups=1, is_whole=False, context=context)
