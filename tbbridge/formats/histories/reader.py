"""Reading the files of one saved history, and saying what in them is no curve."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tbbridge.arrays import falls, rises
from tbbridge.errors import LimitError, MissingExtraError, NoCurvesError, SourceError
from tbbridge.formats.conventions.file_names import stem_of, training_and_tag
from tbbridge.formats.conventions.words import mentions_metric, phase_named
from tbbridge.formats.histories import names
from tbbridge.formats.histories.tidying import Tidier, tables_of
from tbbridge.formats.inputs import Context, Input
from tbbridge.formats.tables.parse.saved import Saved, TooLargeError
from tbbridge.formats.tables.roles import headings
from tbbridge.formats.tables.roles.runs import runs_of
from tbbridge.formats.tables.roles.trends import has_trend
from tbbridge.formats.tables.table import Table, joined
from tbbridge.model import Run, Series
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.storage.zips import BrokenZipError
from tbbridge.wording import byte_size, listed

Loader = Callable[[File, Reporter], Saved]

#: A search leaves larger files unread: one that is named like a history, and any other.
_LARGEST_FOUND_BY_NAME, _LARGEST_FOUND_BY_KEYS = 50 * 10**6, 5 * 10**6
_ONLY_PLAIN_DATA = "only plain data and NumPy's numbers are read from a pickle, and nothing in it is run"


class _NothingPlainError(ValueError):
    """All that a file holds was refused or is of the wrong shape."""


def read_history(source: Input, load: Loader, context: Context) -> list[Run]:
    values, remarks = {}, Reporter()
    for file in source.files:
        try:
            values[file] = _tidy_value(file, source, load, context.reporter, remarks)
        except (ValueError, BrokenZipError, LimitError, MissingExtraError) as error:
            problem = str(error).removeprefix(f"{file.label}: ")
            if source.named:
                kind = SourceError if isinstance(error, ValueError) else type(error)
                raise kind(f"{file.label}: {problem}") from error
            is_intact = isinstance(error, TooLargeError | LimitError | _NothingPlainError | MissingExtraError)
            is_loss = not is_intact and names.is_history(file.name)
            context.reporter.notify(NoticeKind.DAMAGED if is_loss else NoticeKind.PASSED_OVER, problem, path=file.label)
    if not values:
        return []
    file, value = next(iter(values.items()))
    title = names.title_of(file)
    if source.is_folder:
        value = _by_tag(values if source.named else _without_strays(values, remarks))
    try:
        runs = _runs_in(value, title, file, context._replace(reporter=remarks))
    except NoCurvesError:
        # What was refused may have been the curves.
        for notice in remarks.notices if source.named or names.is_history(title) else ():
            if notice.kind is NoticeKind.LEFT_OUT:
                context.reporter.add(notice)
        raise
    if not (source.named or _are_training_curves(runs, title, value)):
        message = "nothing in it is named like a training curve; to read it, give its own path"
        context.reporter.notify(NoticeKind.PASSED_OVER, message, path=file.label)
        return []
    for notice in dict.fromkeys(remarks.notices):
        context.reporter.add(notice)
    return runs


def _runs_in(value: Any, title: str, file: File, context: Context) -> list[Run]:
    tables = tables_of(value, "" if title == stem_of(file.name) else title, file.label, context)
    if not any(table.size for table in tables):
        raise NoCurvesError(f"{file.label}: holds no list or array of numbers")
    curves = [table for table in tables if not _is_data(table)] or tables
    if data := [name for table in tables if len(curves) < len(tables) and _is_data(table) for name in _names(table)]:
        message = f"not read as curves, being named like weights, samples or predictions: {listed(data)}"
        context.reporter.notify(NoticeKind.PASSED_OVER, message, path=file.label, names=data)
    return runs_of(curves, file, context)


def _names(table: Table) -> list[str]:
    return list(dict.fromkeys(joined(table.name, column.name) for column in table.columns))


def _is_data(table: Table) -> bool:
    found = _names(table)
    return any(map(names.is_data, found)) and not headings.speak_of_training(found)


def _tidy_value(file: File, source: Input, load: Loader, reporter: Reporter, remarks: Reporter) -> Any:
    """The plain data in a file. What else it holds goes to `remarks`, which matter only if it has curves."""
    largest = _LARGEST_FOUND_BY_NAME if names.is_history(file.name) else _LARGEST_FOUND_BY_KEYS
    if not source.named and file.size > largest:
        raise TooLargeError(f"is too large ({byte_size(file.size)}) to read on a guess; to read it, give its own path")
    saved, tidier = load(file, reporter), Tidier()
    value = tidier.tidy(saved.value)
    others = {path: what for path, what in tidier.unloaded.items() if what not in saved.refused}
    unloaded = [f"{path} ({what})" if path else what for path, what in others.items()]
    if saved.refused:
        message = f"refused {listed(dict.fromkeys(saved.refused))}: {_ONLY_PLAIN_DATA}"
        if not _has_rows(value):
            raise _NothingPlainError(f"{message}; save the numbers as a dict of lists of floats")
        if paths := [path for path in tidier.unloaded if path and path not in others]:
            message += f"; so {listed(paths)} cannot be read"
        remarks.notify(NoticeKind.LEFT_OUT, message, path=file.label, names=saved.refused)
    if unloaded:
        if not _has_rows(value):
            raise _NothingPlainError(f"holds no training curves, but {listed(unloaded)}")
        is_loss = any(map(names.is_curve, others))
        kind = NoticeKind.LEFT_OUT if is_loss else NoticeKind.PASSED_OVER
        remarks.notify(kind, f"not read as curves: {listed(unloaded)}", path=file.label, names=others)
    if tidier.turned:
        which = listed(filter(None, tidier.turned)) or "the array"
        message = f"took each row of {which} for a curve, as there are fewer rows than columns"
        remarks.notify(NoticeKind.INFERRED, message, path=file.label)
    return value


def _has_rows(value: Any, is_in_list: bool = False) -> bool:
    """Whether any number stands in an array or a list."""
    if isinstance(value, dict):
        return any(_has_rows(item, is_in_list) for item in value.values())
    if isinstance(value, list):
        return any(_has_rows(item, True) for item in value)
    if getattr(value, "ndim", 0):
        return bool(value.size)
    return is_in_list and value is not None and not isinstance(value, str)


def _without_strays(values: dict[File, Any], remarks: Reporter) -> dict[File, Any]:
    """`scores.npy` belongs with `loss.npy` only if it is about as long, since it may be of samples as well."""
    lengths = {file: len(value) if hasattr(value, "__len__") else 0 for file, value in values.items()}
    sure = {length for file, length in lengths.items() if names.is_curve(file.name)}
    strays = [file for file, length in lengths.items() if sure and sure.isdisjoint((length - 1, length, length + 1))]
    for file in strays:
        message = "is not as long as the curves beside it; to read it as one, give its own path"
        remarks.notify(NoticeKind.PASSED_OVER, message, path=file.label)
    return {file: value for file, value in values.items() if file not in strays}


def _by_tag(values: dict[File, Any]) -> dict[str, Any]:
    """The values of sibling files under the tags in their names. Where those are equal, the whole name is the tag."""
    tagged: dict[str, Any] = {}
    for file, value in values.items():
        tag = training_and_tag(file.name)[1]
        is_repeated = isinstance(value, dict) and list(value) == [tag]
        tagged[file.name if tag in tagged else tag] = value[tag] if is_repeated else value
    return tagged


def _shows_learning(series: Series) -> bool:
    """Scores that only ever fall, or only rise, were sorted."""
    return has_trend(series, beyond_doubt=True) and bool(rises(series.values).any() and falls(series.values).any())


def _are_training_curves(runs: list[Run], title: str, value: Any) -> bool:
    """Whether a search should list the runs, going by their tags and the file's title."""
    keys = value if isinstance(value, dict) else ()
    is_history = names.is_history(title)
    tags = [tag for run in runs for tag, series in run.series.items() if len(series) > 1 or is_history]
    if not tags or any(map(names.is_transition, keys)):
        return False
    if names.is_curve(title) or any(map(names.is_curve, tags)):
        return True
    likely = (run.series[tag] for run in runs for tag in run.series if names.may_be_curve(f"{title} {tag}"))
    if any(map(_shows_learning, likely)):
        return True
    if is_history:
        is_nameless = not isinstance(value, dict | list)
        return is_nameless or any(mentions_metric(tag) or phase_named(tag) for tag in tags)
    is_over_time = any(headings.is_counter(key) or names.is_history(key) for key in keys)
    return is_over_time and any(map(headings.is_metric, tags))
