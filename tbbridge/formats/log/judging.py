"""Reading a text file that a search turned up, unless it proves to be a data set or a dump of code."""

from __future__ import annotations

from collections.abc import Iterator

from tbbridge.errors import NoCurvesError
from tbbridge.formats.conventions.words import LEARNING_RATES, is_named_for_curves, mentions_metric, names_speed
from tbbridge.formats.inputs import Context
from tbbridge.formats.log.fields.phrases import mentions_time
from tbbridge.formats.log.reader import LogReader, read_file
from tbbridge.model import Run
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File

#: A file several times as large as this is judged by so much of its start.
_JUDGED_SIZE = 1 << 18
#: Prose and word lists give a stray point here and there.
_MOST_BYTES_PER_POINT = 20_000


def read_if_log(file: File, context: Context) -> Iterator[Run]:
    is_trusted = is_named_for_curves(file.name)
    if is_trusted or file.size < 4 * _JUDGED_SIZE or _starts_like_log(file, context):
        remarks = Reporter()
        run = read_file(file, context).snapshot(context.reporter if is_trusted else remarks)
        if is_trusted or _speaks_of_training(run, file.size):
            for notice in remarks.notices:
                context.reporter.add(notice)
            yield run
            return
    message = "looks like data or prose, and not like a log; to read it all the same, give its path"
    context.reporter.notify(NoticeKind.PASSED_OVER, message, path=file.label)


def _starts_like_log(file: File, context: Context) -> bool:
    reader = LogReader(file.label, context)
    reader.feed(file.head(_JUDGED_SIZE))
    try:
        return _speaks_of_training(reader.snapshot(Reporter()), _JUDGED_SIZE)
    except NoCurvesError:
        return False


def _speaks_of_training(run: Run, size: int) -> bool:
    """Curves with unknown names count if none of them was a guess."""
    known = (
        mentions_metric(tag) or mentions_time(tag) or names_speed(tag) or tag in LEARNING_RATES for tag in run.series
    )
    return size <= _MOST_BYTES_PER_POINT * run.points and (not run.doubts or any(known))
