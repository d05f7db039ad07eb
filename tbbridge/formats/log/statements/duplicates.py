"""Leaving out the copies of a line that a second log handler or other ranks print.

Equal values alone are no evidence. There must also be an equal step, a rank, or another logger's prefix.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from tbbridge.arrays import median, unequal
from tbbridge.formats.conventions.words import COUNTERS, Role
from tbbridge.formats.log.pieces import pieces
from tbbridge.formats.log.shapes.kinds import Kind, KindBatch
from tbbridge.formats.log.shapes.packing import WORTH_PACKING
from tbbridge.formats.log.statements import grouping
from tbbridge.formats.log.statements.column import FieldColumn
from tbbridge.formats.log.statements.statement import Statement

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from tbbridge.formats.log.pieces import Ints, Mask

    #: For each line, how many rows back a line with the same numbers stands; 0 if there is none.
    Distances = NDArray[np.uint8]

#: How many lines may lie between a line and its copy, by whether they have a count and whether ranks print them.
_REACH = {(True, True): 200, (True, False): 20, (False, True): 20, (False, False): 3}
#: How many seconds may, by whether ranks print them.
_DELAY = {True: 5, False: 1}
#: If this share of the lines repeat a step with its values, they are copies and not chance.
_LEAST_SHARE = 0.25
_NEARLY_ALL = 0.9


def without_duplicates(statements: list[Statement]) -> list[Statement]:
    """The statements without their copied lines. Empties those that have any."""
    found = [_without_copies(each) if _counters(each) else each for each in statements]
    prints_twice = any(2 * each.duplicates >= len(each) > 1 for each in found)
    return [_without_recap(each) if _counters(each) else _without_copies(each, prints_twice) for each in found]


def _without_copies(statement: Statement, prints_twice: bool = False) -> Statement:
    statement.duplicates += sum(kind.thinned for kind in statement.kinds)
    keep = _originals(statement, prints_twice)
    return statement if keep is None else _only(statement, keep)


def _without_recap(statement: Statement) -> Statement:
    """The statement without a last line that repeats an earlier one, as early stopping prints the best step again."""
    counter = _counters(statement)[-1]
    is_apart = len(statement) > 2 and statement.lines[-1] - statement.lines[-2] > 1
    if not is_apart or counter.values[-1] > counter.values[-2] or not statement.value_keys():
        return statement
    rows = np.flatnonzero(counter.values[:-1] == counter.values[-1])
    is_recap = len(rows) == 1 and all(c.values[rows[0]] == c.values[-1] for c in statement.full_columns())
    return _only(statement, np.arange(len(statement)) < len(statement) - 1) if is_recap else statement


def _only(statement: Statement, keep: Mask) -> Statement:
    count = len(keep) - int(np.count_nonzero(keep))
    return replace(statement.only(keep), duplicates=statement.duplicates + count) if count else statement


def thinned(batches: dict[Kind, KindBatch], block_number: int) -> dict[Kind, KindBatch]:
    """Replacements without copies for those of a block's batches that have many. Saves memory in a long log."""
    found = {}
    numerous = (
        Statement.of(kind, batch)
        for kind, batch in batches.items()
        if len(batch.lines) >= WORTH_PACKING and kind.values and not (kind.reading.bar or kind.reading.is_redrawn)
    )
    for statement in grouping.alike(numerous):
        keep = _originals(statement) if any(counter.role in COUNTERS for counter in _counters(statement)) else None
        if keep is not None and keep.mean() <= 1 - _LEAST_SHARE:
            origins = statement.kind_indexes(slice(None))
            for index, kind in enumerate(statement.kinds):
                # Never empty a kind of line that was first seen in this block.
                if (own := keep[origins == index]).any() or kind.last_line >= 0:
                    found[kind] = batches[kind].take(own)
                    found[kind].extras["thinned"] = np.full(own.sum(), 1 + block_number % 255, np.uint8)
                    kind.thinned += len(own) - int(own.sum())
    return found


def _counters(statement: Statement) -> list[FieldColumn]:
    return [column for column in (statement.outer, statement.step) if column and column.varies]


def _distances(statement: Statement) -> Distances | None:
    """The distance from each line back to an equal one, or None if no line can be a copy."""
    counters, is_ranked = _counters(statement), statement.has_rank
    if len(statement) < 2 or not statement.value_keys() or (counters and not is_ranked and counters[-1].changing == 1):
        return None
    # A bare number before the first count may be a rank.
    first = min((counter.field.slot for counter in counters), default=0)
    compared = [
        column.values
        for column in statement.full_columns()
        if column.role not in (Role.BEST_SO_FAR, Role.ID) and (column.field.name or column.field.slot >= first)
    ]
    reach, seconds = _REACH[bool(counters), is_ranked], statement.extra("seconds")
    back = np.zeros(len(statement), np.uint8)
    for part in pieces(len(statement)):
        start = max(0, part.start - reach)
        rows = np.arange(start, part.stop)
        if counters and is_ranked:
            rows = rows[np.lexsort([values[start : part.stop] for values in compared])]
        same = (rows[1:] >= part.start) & (np.diff(statement.lines[rows]) <= reach)
        same &= ~(np.abs(np.diff(seconds[rows])) > _DELAY[is_ranked])
        for values in compared:
            ordered = values[rows]
            same &= ~unequal(ordered[1:], ordered[:-1])
        back[rows[1:][same]] = np.diff(rows)[same]
    return back


def _pairs(back: Distances) -> Iterator[tuple[Ints, Ints]]:
    """The rows of the first lines and the rows of their copies, a piece of the log at a time."""
    for part in pieces(len(back)):
        later = np.flatnonzero(back[part]) + part.start
        yield later - back[later], later


def _originals(statement: Statement, prints_twice: bool = False) -> Mask | None:
    """Which lines are no copies; None if all. `prints_twice` says that other lines have shown a second handler."""
    back = _distances(statement)
    if back is None or not back.any():
        return None
    keep, seconds = np.ones(len(statement), bool), statement.extra("seconds")
    for earlier, later in _pairs(back * _are_copies(statement, back, prints_twice)):
        # Of a line and its copy, the one with a time is worth more.
        is_better = np.isfinite(seconds[later]) & ~np.isfinite(seconds[earlier])
        keep[np.where(is_better, earlier, later)] = False
    return keep


def _are_copies(statement: Statement, back: Distances, prints_twice: bool) -> Mask:
    """Which of the lines that equal an earlier one do so for a known cause, and not by chance."""
    same, counters = back > 0, _counters(statement)
    if "thinned" in statement.extras:
        return same & ~_in_one_thinned_block(statement, back)
    is_usual = same[1:].mean() >= _LEAST_SHARE
    if counters and is_usual:
        sharing_steps = (1 - counters[-1].changing) * (len(statement) - 1)
        if statement.has_rank or np.count_nonzero(same) >= _NEARLY_ALL * sharing_steps:
            return same
    is_copy = _changes_prefix(statement, back)
    if not counters:
        rows = np.flatnonzero(is_copy)
        is_copy[rows] = statement.lines[rows] - statement.lines[rows - 1] == 1
    has_cause = counters or prints_twice or statement.has_rank
    return is_copy | _evenly_repeated(same) if is_usual and has_cause else is_copy


def _in_one_thinned_block(statement: Statement, back: Distances) -> Mask:
    """The lines that `thinned` already checked. They became neighbours when the copies between them went."""
    blocks, together = statement.extras["thinned"], np.zeros(len(statement), bool)
    for earlier, later in _pairs(back):
        together[later] = (blocks[later] > 0) & (blocks[later] == blocks[earlier])
    return together


def _changes_prefix(statement: Statement, back: Distances) -> Mask:
    """Which lines repeat an earlier line under another logger's prefix."""
    texts = (kind.reading.example.removesuffix(kind.reading.message) for kind in statement.kinds)
    _, prefixes = np.unique(["".join(filter(str.isalpha, text)) for text in texts], return_inverse=True)
    differs = np.zeros(len(statement), bool)
    for earlier, later in _pairs(back):
        differs[later] = prefixes[statement.kind_indexes(earlier)] != prefixes[statement.kind_indexes(later)]
    return differs


def _evenly_repeated(same: Mask) -> Mask:
    """The copies, if nearly every line comes equally often."""
    starts = np.flatnonzero(~same)
    lengths = np.diff(starts, append=len(same))
    copies = int(median(lengths))
    if len(lengths) > 1 and (lengths[:-1] % copies == 0).mean() < _NEARLY_ALL:
        return np.zeros(len(same), bool)
    is_copy: Mask = (np.arange(len(same)) - np.repeat(starts, lengths)) % copies != 0
    return is_copy
