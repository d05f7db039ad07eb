"""Whether what a cell printed is a training, and not an install, a prediction, a report or a data frame."""

from __future__ import annotations

import enum
import re

from tbbridge.formats.conventions.words import COUNTERS, Role, goal_of, mentions_metric
from tbbridge.formats.log.facts.number import Number
from tbbridge.formats.log.interpret import Interpretation

#: Without a step or an epoch, it takes so many values of a loss to tell a training from a comparison of models.
_FEWEST_UNCOUNTED = 5
_DIGITS_TO_BLANKS = str.maketrans("0123456789", " " * 10)
_DIGIT = re.compile(r"\d")


class Verdict(enum.Enum):
    TRAINED = enum.auto()
    LAST_STATE = enum.auto()  # it trained, but one state of a progress bar is all that was saved
    OTHER = enum.auto()


def may_have_trained(text: str) -> bool:
    """A quick look, which spares the log reader most cells."""
    return bool(_DIGIT.search(text)) and any(map(mentions_metric, set(text.translate(_DIGITS_TO_BLANKS).split())))


def judge(found: Interpretation) -> Verdict:
    if any(curve.field.pinned or _follows_training(curve, found) for curve in found.tags):
        return Verdict.TRAINED
    bars = (each for each in found.statements if each.is_bar and each.epoch)
    return Verdict.LAST_STATE if any(bars) else Verdict.OTHER


def _follows_training(curve: Number, found: Interpretation) -> bool:
    assert found.timeline is not None
    statement = curve.statement
    if curve.role is not Role.METRIC:
        return False
    counters = [c for each in (statement, *found.timeline.sources) for c in each.full_columns() if c.role in COUNTERS]
    if len(curve) == 1:
        return any(counter.totals is not None for counter in counters)
    if any(counter.varies for counter in counters):
        return True
    return len(curve) >= _FEWEST_UNCOUNTED and not statement.is_evaluation and goal_of(curve.field.name) == "min"
