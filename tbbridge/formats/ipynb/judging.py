"""Whether what a cell printed is a training, and not an install, a prediction, a report or a data frame."""

from __future__ import annotations

import enum
import functools
import re

import numpy as np

from tbbridge.arrays import falls
from tbbridge.formats.conventions.numbers import BYTES, MULTIPLES
from tbbridge.formats.conventions.words import (
    BATCHES,
    COUNTERS,
    EVERYDAY_WORDS,
    Role,
    Words,
    counter_word,
    goal_of,
    phase_named,
    words_of,
)
from tbbridge.formats.ipynb.document import NotebookCell
from tbbridge.formats.log.facts.number import Number
from tbbridge.formats.log.interpret import Interpretation
from tbbridge.formats.log.statements.column import FieldColumn
from tbbridge.formats.log.statements.redraws import POSITION
from tbbridge.formats.log.statements.statement import Statement
from tbbridge.formats.tables.roles.trends import trend_of

#: The fewest points of a training's curve: if its counter or its value has no known name, and if it has no counter.
_FEWEST_UNNAMED, _FEWEST_UNCOUNTED = 3, 5
#: The fewest counts of a training that goes back to a checkpoint within one cell.
_FEWEST_RESUMED = 10
#: By chance, one in forty series falls by so many standard deviations.
_SURE_DEVIATIONS = 1.96
#: More episodes than these are no demonstration.
_MOST_PLAYED = 100
#: What numbers the models of a comparison, and not the steps of one.
_COMPARED = Words("fold split cv run seed model degree depth estimators neighbors components clusters k c alpha size")
_DIGITS_TO_BLANKS = str.maketrans("0123456789", " " * 10)
_DIGIT = re.compile(r"\d")
_COUNT_WITH_TOTAL = re.compile(r"\d/\d")
#: `[10] valid-auc:0.81` or `10: learn: 0.4` of boosting libraries, and `[1, 2000] loss: 2.19` of PyTorch's tutorial.
_BRACKETED_COUNT = re.compile(r"(?m)^(?:\[\d+(?:, *\d+)?\]\s+[A-Za-z]|\d+:\tlearn: )")
_COMMENT = re.compile(r"#.*")
_TRAINING_CALL = re.compile(
    r"(?:fit|fit_(?!transform|resample|predict|on_)\w{1,30}|[tT]rain(?!_test|\w{0,30}(?:[lL]oader|set|args))\w{0,30}"
    r"|fine_?tune|learn|backward|minimize|apply_gradients|[dD]escent|nlp\.update|[oO]ptim\w{0,30}\.step)\("
    r"|for \w{0,20}epoch|\.run\(\[?(?:train|optim)|(?:!(?!=)|%run ).{0,200}train"
)
#: Such code may print one score for each model.
_FITS_SEVERAL = re.compile(r"(?i)\.fit\(|fold")
_PLAYING = re.compile(r"env\w{0,30}\.(?:step|render)\(|(?<![a-z])(?:test|eval|play|watch)\w{0,30}\(")
_LEARNING = re.compile(r"(?i)learn|update|replay|optim|remember|memory|buffer|alpha|agent\.step|train\w{0,9} ?= ?True")
_FIT_CALL = re.compile(r"[tT]rainer\w{0,30}\.(?:fit|train)\(")


class Verdict(enum.Enum):
    """From the least to the most that a cell shows of a training."""

    OTHER = 0
    LAST_STATE = 1  # it trained, but the last state of a progress bar is all that was saved
    TRAINED = 2


def calls_training(source: str) -> bool:
    """Whether a cell's code has `model.fit(`, `loss.backward(` or the like. This settles only what is in doubt."""
    return _TRAINING_CALL.search(_COMMENT.sub("", source)) is not None


def only_finds_rate(source: str) -> bool:
    """fastai's search for a learning rate displays the same table as a training."""
    return "lr_find(" in _COMMENT.sub("", source) and not calls_training(source)


def may_have_trained(cell: NotebookCell) -> bool:
    """A quick look, which spares the log reader most cells."""
    if not _DIGIT.search(cell.text) or cell.text.startswith("[t-SNE]"):
        return False
    tokens = set(cell.text.translate(_DIGITS_TO_BLANKS).split())
    words = {word for token in tokens for word in (token, *words_of(token))}
    if any(map(_names_counter, words)) or _counts_in_brackets(cell.text):
        return True
    is_hinted = calls_training(cell.source) or "train" in map(phase_named, words) or "loss" in words
    return is_hinted and (len(cell.text.splitlines()) >= _FEWEST_UNNAMED or bool(_COUNT_WITH_TOTAL.search(cell.text)))


@functools.lru_cache(maxsize=1)
def _counts_in_brackets(text: str) -> bool:
    return _BRACKETED_COUNT.search(text) is not None


def judge(cell: NotebookCell, found: Interpretation | None) -> Verdict:
    """`found` is the reading of what the cell printed, unless that was not worth reading."""
    trains = calls_training(cell.source)
    if found and _only_plays(cell, found):
        return Verdict.OTHER
    verdicts = {_judge_curve(curve, found, cell, trains) for curve in found.tags} if found else set()
    if cell.has_widget and _FIT_CALL.search(cell.source):
        verdicts.add(Verdict.LAST_STATE)
    if trains and found and any(each.is_bar and each.epoch for each in found.statements):
        verdicts.add(Verdict.LAST_STATE)
    return max(verdicts, key=lambda verdict: verdict.value, default=Verdict.OTHER)


def _judge_curve(curve: Number, found: Interpretation, cell: NotebookCell, trains: bool) -> Verdict:
    assert found.timeline is not None
    statement, is_metric = curve.statement, curve.role is Role.METRIC
    is_bare_schedule = curve.role is Role.RATE and not trains
    if _is_data_frame(statement) or is_bare_schedule or not (is_metric or _is_measured(curve)):
        return Verdict.OTHER
    counting = (statement, *found.timeline.sources)
    counters = [(each, column) for each in counting for column in each.full_columns() if _counts(column, each)]
    if len(curve) == 1:
        if not (trains and is_metric):
            return Verdict.OTHER
        is_first = any(column.values[0] <= 1 and not each.is_bar for each, column in counters)
        if (is_first and (not statement.is_bar or _is_finished(statement))) or _ends_epoch(found):
            return Verdict.TRAINED  # for one epoch
        is_redrawn = statement.is_bar or any(column.totals is not None for _, column in counters)
        return Verdict.LAST_STATE if is_redrawn else Verdict.OTHER
    advancing = [column for _, column in counters if column.varies and _is_orderly(column)]
    # A generation counts steps too: `step 3: probability 0.4`.
    is_counted = any(is_metric or trains or column.role is Role.EPOCH for column in advancing)
    is_counted |= any(each.counters.is_chosen for each in counting)
    is_hinted = trains or curve.phase == "train" or any(column.role is Role.EPOCH for _, column in counters)
    is_likely = is_counted or _looks_like_progress(curve, cell, is_hinted)
    return Verdict.TRAINED if is_likely else Verdict.OTHER


def _is_orderly(counter: FieldColumn) -> bool:
    """Whether a few counts fall only to start again, unlike the epochs at which several models stopped."""
    values = counter.values
    return len(values) >= _FEWEST_RESUMED or bool((values[1:][falls(values)] == values[0]).all())


def _ends_epoch(found: Interpretation) -> bool:
    """Whether a finished bar of an epoch is followed by that of its evaluation, and so was not used for others."""
    bars = {curve.statement for curve in found.tags if curve.statement.is_bar and curve.role is Role.METRIC}
    return {bar.is_evaluation for bar in bars if _is_finished(bar)} == {False, True}


def _is_finished(bar: Statement) -> bool:
    return bool(bar.extra("position")[-1] == bar.extra("total")[-1])


def _is_measured(curve: Number) -> bool:
    """Whether a value of unknown name moves as a metric does, unlike a duration, a size, a count or predictions."""
    is_other = curve.is_timing or curve.is_speed or curve.column.is_whole or curve.is_list_item
    is_other |= curve.field.unit in BYTES or curve.field.name in MULTIPLES  # `3.5 K` in a model's summary
    return len(curve) >= _FEWEST_UNNAMED and curve.column.varies and not is_other


def _names_counter(name: str) -> bool:
    """Batches are left out, since predictions and evaluations count them too."""
    found = counter_word(name)
    return found is not None and not (found.word in EVERYDAY_WORDS or found.word in BATCHES or found.word == "it")


def _counts(column: FieldColumn, statement: Statement) -> bool:
    is_pass = statement.is_evaluation and column.role is Role.STEP and column.totals is not None
    name = column.field.name
    if column.totals is not None and column.role is Role.OTHER:
        name = name.rpartition(" ")[2]  # `stage1 ep3/50`
    return _names_counter(name) and not is_pass


def _looks_like_progress(curve: Number, cell: NotebookCell, is_hinted: bool) -> bool:
    """`[10] valid-auc:0.81`, `batch 10 loss 0.3`, the states of one bar, or a loss that is printed again and again."""
    statement = curve.statement
    counter = statement.step or statement.outer
    is_counted, name = bool(counter and counter.varies), counter.field.name if counter else ""
    if _COMPARED.any_in(name) or (_is_listing(statement) and not counter_word(name)):
        return False
    if is_counted and _counts_in_brackets(cell.text):
        return curve.role is Role.METRIC or _improves(curve)
    is_loss = goal_of(curve.field.name) == "min" and not statement.is_evaluation
    if is_counted and len(curve) >= _FEWEST_UNNAMED:
        if not is_hinted:
            return is_loss and name != POSITION and _improves(curve)
        if name == POSITION or counter_word(name):
            return curve.role is Role.METRIC and not statement.is_evaluation
        if not name:
            return bool(curve.field.name) or _is_bare_loss(curve)
    if not (is_hinted and curve.column.varies) or statement.is_evaluation:
        return False
    if _FITS_SEVERAL.search(cell.source):
        return is_loss and _improves(curve)
    if is_loss:
        return len(curve) >= _FEWEST_UNCOUNTED or (len(curve) >= _FEWEST_UNNAMED and curve.column.falling == 1)
    return (curve.role is Role.METRIC or (not curve.field.name and _is_bare_loss(curve))) and _improves(curve)


def _improves(curve: Number) -> bool:
    """Whether a score rises, or any other value falls, more surely than chance would have it."""
    values = -curve.column.values if goal_of(curve.field.name) == "max" else curve.column.values
    return bool(trend_of(values) * np.sqrt(len(values) - 1) < -_SURE_DEVIATIONS)


def _is_bare_loss(curve: Number) -> bool:
    """`100 0.52`, if the values fall; but not `"3": 0.52` in a printed configuration."""
    values = curve.column.values
    return bool(values[-1] < values[0]) and '"' not in curve.statement.kinds[0].reading.example


def _only_plays(cell: NotebookCell, found: Interpretation) -> bool:
    """Whether an agent plays a few episodes and learns nothing, which prints what its training does."""
    code = _COMMENT.sub("", cell.source)
    if not _PLAYING.search(code) or _LEARNING.search(code) or calls_training(code):
        return False
    counters = [column for each in found.statements for column in each.full_columns() if column.role in COUNTERS]
    is_short = all(column.role is not Role.CYCLE or column.values.max() <= _MOST_PLAYED for column in counters)
    has_epochs = any(column.role is Role.EPOCH for column in counters)
    return is_short and not has_epochs and all(goal_of(curve.field.name) != "min" for curve in found.tags)


def _is_listing(statement: Statement) -> bool:
    """Whether the rows under a header were printed at once, and not one by one with a header each."""
    return bool(statement.header) and (len(statement) < _FEWEST_UNNAMED or 1 in np.diff(statement.lines))


def _is_data_frame(statement: Statement) -> bool:
    """pandas prints its index under no heading, and a backslash where it wraps."""
    header, row = statement.header.strip(), statement.kinds[0].reading.example
    first = next(iter(statement.full_columns()), None)
    has_index = first is not None and not first.field.name and len(row.split()) > len(header.split()) > 0
    return (has_index and _is_listing(statement)) or header.endswith("\\")
