"""Telling a table from a text log, and a training history from a data set."""

from __future__ import annotations

import collections
import functools
import itertools
import re

from tbbridge.formats.conventions import dates, numbers
from tbbridge.formats.conventions.encoding import head_text
from tbbridge.formats.conventions.words import phase_named, without_serials
from tbbridge.formats.inputs import HEAD_SIZE, Match, Probe
from tbbridge.formats.tables.parse import layout
from tbbridge.formats.tables.parse.layout import BLANKS, NUMBER, WORD, TextLayout
from tbbridge.formats.tables.roles import headings
from tbbridge.formats.tables.roles.histories import is_course_of_training
from tbbridge.formats.tables.roles.summaries import is_summary
from tbbridge.lazy import lazy_regex

_OUR_HEADER = lazy_regex(
    r"run([,\t])(?:tag\1step\1wall_time\1value\r?$|step\1wall_time(?=\1|\r?$)(?!.*\1tag(?:\1|\r?$)))", re.MULTILINE
)
_PRINTED_NAME = lazy_regex(r"[^\d\s][=:]\s*(?:[-\d.]|\Z)")
_JSON_OBJECT = lazy_regex(r'(?:\[\s*)?\{\s*\n\s*"')
_TABLE_SUFFIXES = (".csv", ".tsv")
_HISTORY = lazy_regex(r"log|hist|train|curve|progress|result|stats|monitor", re.IGNORECASE)
_NAME_AND_NUMBER = lazy_regex(r"""[A-Za-z]["']?(?:: ?|=| = )[-\d\[]|^\s*[{\[]""")
_MOST_TITLES = 12


def our_delimiter(start: str) -> str | None:
    """The delimiter, if the text starts with the very header that we write."""
    found = _OUR_HEADER.match(start)
    return found[1] if found else None


def recognise_table(probe: Probe) -> tuple[Match, str]:
    """How surely the file is a table of text, and its delimiter."""
    return _judge(probe.head, probe.name.lower(), probe.named)


@functools.lru_cache(maxsize=1)
def _judge(head: bytes, name: str, is_named: bool) -> tuple[Match, str]:
    text = head_text(head)
    # Indented JSON has a number on each line, as a column does.
    if not text or _JSON_OBJECT.match(text):
        return Match.NO, ""
    if delimiter := our_delimiter(text):
        return Match.OURS, delimiter
    lines = layout.lines_of(text, layout.SAMPLE_LINES + 1)
    if len(head) == HEAD_SIZE or len(lines) > layout.SAMPLE_LINES:
        lines.pop()
    by_name = name.endswith(_TABLE_SUFFIXES)
    found = layout.sniff(lines) if by_name or not _is_prose(lines) else None
    if found and _is_table(found, by_name) and (is_named or is_history(found, name) or "t_start" in text[:200]):
        return Match.LIKELY, found.delimiter
    # A header alone, or one too long for the head: reading it gives the better message, or the curves.
    if by_name and len(lines) < 2 and (is_named or not lines) and not re.search("[=:]", text):
        return Match.BY_NAME, "\t" if name.endswith(".tsv") else ","
    return Match.NO, ""


def _is_prose(lines: list[str]) -> bool:
    """Whether most lines are like `loss: 0.3`. This quick test spares most logs and JSON the search for a layout."""
    rows = [line for line in lines if not layout.NO_ROW.match(line)]
    return 2 * sum(_NAME_AND_NUMBER.search(line, 0, 300) is not None for line in rows) > len(rows) + 4


def _is_table(found: TextLayout, by_name: bool) -> bool:
    """Whether all that the file has to say is in the table. If not, it is a log with a table in it."""
    rows = [row for row in found.rows if len(row.cells) == found.width and NUMBER in row.kinds]
    wordy = [at for at in range(found.width) if 2 * sum(row.kinds[at] == WORD for row in rows) > len(rows)]
    if found.header is None and wordy:
        # `loss,1,0.5` is a long table, but `epoch,1,loss,0.5` is a log line.
        is_long = wordy == [0] and len(rows) > 1 and not any(re.search("[=: ]", row.cells[0]) for row in rows)
        return by_name and is_long
    if by_name:
        return len(found.misfits) <= max(len(found.rows) > 1, len(found.rows) // 3)
    # Prose is cut at blanks and bars as readily as a table is, so those need more proof.
    is_loose = found.delimiter in (BLANKS, "|")
    if _has_remarks(found, is_loose):
        return False
    if found.delimiter == BLANKS and _prints_names(found):
        return False
    # `step loss val_loss` is three names, though no row has the last; `step train loss` may be two.
    is_paired = bool(rows) or all(headings.is_known(name) and not phase_named(name) for name in found.header or ())
    if found.delimiter == BLANKS and found.header and not (found.header[-1] and is_paired):
        return False  # With fewer or more names than cells, only alignment pairs them, which the log reader goes by.
    if not wordy or found.header is None:
        return True
    if len(rows) > 1 and any(rows[0].cells[at] in found.header for at in wordy):
        return False
    known = sum(map(headings.is_known, found.header))
    return known > 2 or known >= 1 + is_loose * (1 + (2 * len(wordy) >= found.width))


def _prints_names(found: TextLayout) -> bool:
    """Whether names stand beside their values: `Config: lr=0.1`, `Epoch 1 loss 0.5`, `score 0.6` amid `[1] 0.5`."""
    first, header = found.rows[0], found.header or [""]
    is_sweep = headings.is_counter(header[0]) and header[0].isalpha()  # `step lr=0.1 lr=0.01`
    starts = collections.Counter(row.kinds[0] for row in found.rows if NUMBER in row.kinds)
    return (
        any(("=" in name and not is_sweep) or name.endswith(":") for name in header)
        or (first.kinds.startswith((WORD + NUMBER) * 2) and all(map(headings.is_known, first.cells[:4:2])))
        or min(starts[WORD], starts[NUMBER]) > max(1, len(found.rows) // 10)
    )


def _has_remarks(found: TextLayout, is_loose: bool) -> bool:
    """Whether lines above or between the rows say more than a title or a slip would."""
    misfits = found.misfits
    if len(misfits) > max(len(found.rows) > 2, len(found.rows) // 10) or len(found.titles) > _MOST_TITLES:
        return True
    remarks = [row for row in misfits + found.titles if WORD in row.kinds and re.search(r"\d", "".join(row.cells))]
    printing = sum(any(map(_PRINTED_NAME.search, row.cells)) for row in found.rows if WORD in row.kinds)
    if is_loose:
        return bool(printing) or len(remarks) > 2 or any(len(r.cells) != found.width for r in misfits if r in remarks)
    return 2 * printing > len(found.rows) or len(remarks) > 5


def is_history(found: TextLayout, name: str) -> bool:
    """Whether a table that a folder search found is a training history, and not a word list or a data set."""
    if found.header is not None:
        rows = [row.cells for row in found.rows if NUMBER in row.kinds and not is_summary(row.cells[0])]
        columns = {column: [row[at] for row in rows if at < len(row)] for at, column in enumerate(found.header)}
        is_first_epoch = len(rows) == 1 and "history" in name and "loss" in map(headings.key, columns)
        return is_first_epoch or is_course_of_training(columns)
    if headings.is_metric(without_serials(name)):
        return True
    firsts = [row.cells[0] for row in found.rows]
    if found.width < 2 or not all(map(numbers.is_plain, firsts)):
        # Each row may be a curve: `loss,0.9,0.7,0.6,0.5`.
        return found.width > 4 and len(set(firsts)) == len(firsts) and any(map(headings.is_measure, firsts))
    if found.width == 3 and re.fullmatch(dates.UNIX_TIME, firsts[0]):
        return True
    strides = [float(b) - float(a) for a, b in itertools.pairwise(firsts)]
    counts_up = len(firsts) > 2 and min(strides) > 0
    is_even = len(set(strides)) <= 2  # the image numbers in a list of detections are not
    has_fractions = any("." in cell for row in found.rows for cell in row.cells[1:])
    return counts_up and has_fractions and (found.width <= 3 or (is_even and _HISTORY.search(name) is not None))
